"""profctl diff compares periods, processes and files."""

import csv
import io
import json
import shutil
import signal
import time

import pytest
from harness.varlink import Client


def compare(profctl, *args):
    return json.loads(profctl("diff", "--format", "json", *args))


def table(diff, state):
    [found] = [row for row in diff["states"] if row["state"] == state]
    return {row["name"]: row for row in found["functions"]}


def test_a_process_against_its_own_past(daemon, workload, profctl):
    process = workload("spin").burn(0.05).freeze()
    # Running time is spread back to the last sweep. What fell in the base would widen the noise.
    with Client(daemon.socket) as client:
        client.call("Attach", selection={"pid": process.pid}, frequency_hz=999)
        time.sleep(0.7)
        woken = time.time()
        time.sleep(0.05)
        process.send(signal.SIGCONT)
        process.burn(0.5).freeze()
    period = ("--pid", process.pid, "--since", f"@{woken}")

    diff = compare(profctl, *period, "--base-last", "500ms")
    assert diff["measure"] == "rate"
    assert diff["base"]["window"]["until"] == diff["current"]["window"]["since"]
    inner = table(diff, "running")["inner"]
    assert (inner["base_percent"], inner["verdict"]) == (0, "grew")
    assert table(diff, "blocked")["inner"]["verdict"] == "shrank"

    spelled = ("--base-since", f"@{woken - 0.5}", "--base-until", f"@{woken}")
    assert " new     spin::inner\n" in profctl("diff", *period, *spelled)
    records = csv.DictReader(io.StringIO(profctl("diff", *period, *spelled, "--format", "csv")))
    paths = [r for r in records if (r["section"], r["state"]) == ("paths", "running")]
    assert paths[0]["frames"].startswith("inner <- outer <- main") and paths[0]["verdict"] == "grew"


def test_a_dead_process_against_its_renamed_successor(build, workload, profctl, scratch):
    old = workload("shares").burn(0.9).kill()
    shutil.copy(build.workload("shares"), scratch / "shares-2")
    new = workload(scratch / "shares-2").burn(0.3).kill()

    diff = compare(profctl, "--pid", new.pid, "--base-pid", old.pid)
    sixty = table(diff, "running")["sixty"]
    assert sixty["base_samples"] > 0 and sixty["samples"] > 0 and sixty["module"] == "shares-2"
    # How its life divides between the two depends on the machine's load, but they fill it.
    for side in ("base_percent", "percent"):
        busy = sum(state[side] for state in diff["states"] if state["state"] != "blocked")
        assert busy == pytest.approx(100, abs=15)


def test_a_command_against_a_saved_profile(workload, profctl, build, scratch):
    process = workload("spin").burn(0.3).kill()
    profctl("export", "--pid", process.pid, "-o", scratch / "before.profd")
    command = (build.workload("brief"), 300)
    functions = table(
        compare(profctl, "--base-input", scratch / "before.profd", "--", *command), "running"
    )
    assert (functions["inner"]["verdict"], functions["brief_work"]["verdict"]) == ("shrank", "grew")


def test_counts_compare_as_shares_without_a_daemon(profctl, scratch):
    (scratch / "a").write_text("t;main;parse 1000\nt;main;write 1000\nt;main;rare 2\n")
    (scratch / "b").write_text("t;main;parse 300\nt;main;write 100\nt;main;rare 1\n")
    files = ("--base-input", scratch / "a", "--input", scratch / "b", "--socket", scratch / "none")
    diff = compare(profctl, *files)
    assert diff["measure"] == "share"
    verdicts = {name: row["verdict"] for name, row in table(diff, "running").items()}
    assert verdicts == {"parse": "grew", "write": "shrank", "rare": "noise"}


def test_a_base_that_is_missing_is_named(workload, profctl):
    process = workload("spin").burn(0.1).freeze()
    result = profctl.run("diff", "--pid", process.pid, "--base-pid", 31999)
    assert result.returncode == 3 and result.stderr.startswith("profctl: the base: ")
    assert profctl.run("diff", "--", "true").returncode == 2


def test_rates_hold_when_a_parent_exits_before_its_child(build, spawn, profctl):
    parent = spawn("/bin/sh", "-c", f"{build.workload('brief')} 500 & sleep 0.02")
    parent.popen.stdout.read()
    base = ("--base-pid", spawn(build.workload("spin")).wait_ready().burn(0.1).freeze().pid)
    diff = compare(profctl, "--pid", parent.pid, "--children", *base)
    assert 0 < table(diff, "running")["brief_work"]["percent"] <= 101
