"""A saved profile gives the daemon's reports again, on a host without one."""

import gzip
import json
import shutil
import time
from pathlib import Path

import pytest
from harness import NOBODY, Profctl
from harness.errors import error_line
from harness.waits import STUCK_S, age, settle

FIXTURE = Path(__file__).parent / "fixtures" / "version-1.profd"


@pytest.fixture
def offline(build):
    return Profctl(build.profctl, user=NOBODY)


def test_the_report_is_the_same(workload, profctl, offline, scratch):
    since = time.time()
    process = workload("inlines").burn(0.3).kill()
    time.sleep(0.2)
    chosen = ("--pid", process.pid, "--since", f"@{since}", "--until", f"@{time.time()}")
    profctl("export", *chosen, "--format", "profd", "-o", scratch / "saved")

    live, saved = profctl.report(*chosen), offline.report("--input", scratch / "saved")
    assert any(f.get("inlined") for p in saved["processes"] for f in p["threads"][0]["functions"])
    for key in ("window", "quality", "totals", "processes", "timeline"):
        assert saved[key] == live[key], key
    assert [f["text"] for f in saved["findings"]] == [f["text"] for f in live["findings"]]
    assert "recent" in saved


def test_a_deadlock_is_kept_and_its_next_command_works(workload, profctl, offline, scratch):
    process = workload("deadlock", "two")
    settle(process.pid)
    age(STUCK_S)
    profctl("export", "--pid", process.pid, "-o", scratch / "stuck.profd")
    process.kill()

    finding = offline.report("--input", scratch / "stuck.profd")["findings"][0]
    assert finding["kind"] == "deadlock"
    assert "mutex@lock_a" in offline(*finding["next_command"].split()[1:])


def test_selectors_apply_to_the_file(build, spawn, workload, profctl, offline, scratch):
    shell = spawn("sh", "-c", f"{build.workload('duty')}; true").wait_ready()
    other = workload("twin").burn(0.2).freeze()
    profctl("export", "--all", "-o", scratch / "host.profd")
    file = ("--input", scratch / "host.profd")

    family = offline.report(*file, "--pid", shell.pid, "--children")
    names = {process["comm"] for process in family["processes"]}
    assert "duty" in names and "twin" not in names
    assert other.pid not in {thread["pid"] for thread in family["timeline"]["threads"]}
    [row] = json.loads(offline("ps", *file, "--comm", "twin", "--format", "json"))["processes"]
    assert row["pid"] == other.pid
    [thread] = offline.report(*file, "--comm", "twin")["timeline"]["threads"]
    assert thread["states"][0]["state"] == "running"


def test_a_file_says_what_it_was_limited_to(workload, profctl, offline, scratch):
    since = time.time()
    pid = workload("duty").burn(0.2).freeze().pid
    period = ("--pid", pid, "--since", f"@{since}", "--until", f"@{time.time()}")
    part, whole, less = (scratch / f"{name}.profd" for name in ("part", "whole", "less"))
    profctl("export", *period, "--state", "running", "-o", part)
    profctl("export", "--pid", pid, "-o", whole)
    options = f"--pid {pid} --state running"

    saved = offline.report("--input", part)
    assert saved["exported_with"] == options
    [live] = profctl.threads(*period, "--state", "running", "--comm", "duty")
    [thread] = offline.threads("--input", part, "--comm", "duty")
    assert thread["cpu_percent"] == pytest.approx(live["cpu_percent"], abs=0.01)
    assert "of one CPU)\n" in offline("report", "--input", part), "it has no other times to give"
    assert "exported_with" not in profctl.report(*period, "--state", "running")
    for command in (("report",), ("ps",), ("diff", "--base-input", whole)):
        assert f"the file holds only what matched {options}\n" in offline(*command, "--input", part)
    assert f"only what matched --pid {pid}\n" in offline("stacks", "--input", whole)
    assert options in error_line(offline.run("report", "--input", part, "--state", "blocked"), 3)

    # Blocked time that one side left out has not shrunk.
    diff = json.loads(offline("diff", "--base-input", whole, "--input", part, "--format", "json"))
    assert [state["state"] for state in diff["states"]] == ["running"]
    refused = offline.run("diff", "--base-input", part, "--input", whole, "--state", "blocked")
    assert "no state is left" in error_line(refused, 1)

    profctl("export", "--input", part, "--thread", "du*", "-o", less)
    assert offline.report("--input", less)["exported_with"] == f"{options} --thread 'du*'"


@pytest.mark.parametrize("option", ["--since", "--until", "--around", "--last"])
def test_a_file_is_never_passed_off_as_a_period(offline, scratch, option):
    file = shutil.copy(FIXTURE, scratch)
    value = "2s" if option == "--last" else "-2s"
    for command in ("report", "ps", "export", "diff", "stacks"):
        line = error_line(offline.run(command, "--input", file, option, value), 2)
        assert f"{option} cannot cut" in line or (command == "stacks" and "one instant" in line)
    base = offline.run("diff", "--input", file, "--base-input", file, f"--base{option[1:]}", value)
    assert "just its own period" in error_line(base, 2)


def test_stacks_sends_a_question_about_the_past_to_report(offline):
    line = error_line(offline.run("stacks", "--pid", 1, "--since", "03:12"), 2)
    assert "no --since" in line and "profctl report" in line
    assert "--since" not in offline("stacks", "--help")


def test_a_file_of_version_1_still_opens(offline, scratch):
    """The fixture is never made again. It is of: deadlock two & sleep 1; timeout 1 inlines."""
    file = ("--input", shutil.copy(FIXTURE, scratch))
    report = offline.report(*file)
    assert report["window"]["duration_ns"] == 4 * 10**9
    assert (report["totals"]["n_processes"], report["quality"]["samples"]) == (5, 576)
    assert report["findings"][0]["kind"] == "deadlock"
    assert "exported_with" not in report and " exited " in offline("ps", *file)
    assert report["timeline"]["running"]["peak_percent"] == 62

    [process] = offline.report(*file, "--pid", 100, "--children", "--comm", "inlines")["processes"]
    hottest = process["threads"][0]["details"][0]
    assert (hottest["name"], hottest["inlined"]) == ("inlined_inner", True)
    assert hottest["lines"][0]["file"] == "/src/tests/workloads/inlines.c"


def test_damage_and_later_versions_are_explained(offline, scratch):
    whole = FIXTURE.read_bytes()
    plain = gzip.decompress(whole)
    for content, reason in (
        (whole[:-100], "damaged"),
        (whole[:500] + bytes([whole[500] ^ 1]) + whole[501:], "damaged"),
        (plain[:-1], "damaged"),
        (plain[:8] + (99).to_bytes(4, "little") + plain[12:], "upgrade"),
    ):
        (scratch / "bad").write_bytes(content)
        result = offline.run("report", "--input", scratch / "bad")
        assert (result.returncode, result.stdout) == (1, "")
        assert reason in result.stderr and result.stderr.count("\n") == 1
