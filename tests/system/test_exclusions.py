"""The include and exclude rules, as the kernel applies them to real users and cgroups."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from harness import User, wait_until
from harness.errors import error_line
from harness.users import ALICE, BOB
from harness.varlink import Client

DAEMON = User(1, 1)  # every Debian system has it


@pytest.fixture
def sleep_in(workload, cgroups):
    """Starts a program as a service manager would: forked outside its cgroup, moved, then run."""

    def start(path):
        script = 'echo $$ > "$0" && exec sh -c "echo ready; read line"'
        return workload(Path("/bin/sh"), "-c", script, cgroups.procs_file(path)).pid

    return start


def refusal(profctl, *args):
    return error_line(profctl.run(*args), 1)


def listed(profctl):
    rows = json.loads(profctl("ps", "--format", "json", "--top", "all"))["processes"]
    # Until it changes its user, a child is a copy of this process, and no rule covers it.
    own_name = Path("/proc/self/comm").read_text().strip()
    return {row["pid"] for row in rows if row["comm"] != own_name}


def is_excluded(profctl, pid):
    result = profctl.run("report", "--pid", pid)
    assert result.returncode == 0 or "excluded from profiling" in result.stderr, result.stderr
    return result.returncode != 0


def test_nothing_of_an_excluded_user_is_read_or_stored(start_daemon, workload):
    earlier = workload("spin", **DAEMON.options).burn(0.05).freeze()
    daemon = start_daemon("--freq", 999, config="\nexclude_users = daemon")
    later = workload("threads", **DAEMON.options).burn(0.3).freeze()
    seen = workload("spin", **ALICE.options).burn(0.1).freeze()
    hidden = {earlier.pid, later.pid}

    assert seen.pid in listed(daemon.profctl) and not hidden & listed(daemon.profctl)
    assert daemon.profctl.samples("--pid", seen.pid)
    status = daemon.profctl.status()
    rule = f"exclude_users = daemon ({daemon.directory}/profd.conf:2)"
    assert status["filter_rules"] == [rule]
    assert (status["filter_processes"], status["filter_threads"]) == (2, 1 + len(later.tids()))
    assert 0.5 < status["filter_running_ns"] / later.cpu_ns() < 2
    assert rule in daemon.profctl("status")
    for command in (("report", "--all"), ("stacks", "--all"), ("ps",)):
        assert "2 processes now, by 1 rule" in daemon.profctl(*command)

    daemon.stop()
    for process in (earlier, later, seen):
        process.kill()
    stored = listed(start_daemon("--state-dir", daemon.directory / "state").profctl)
    assert seen.pid in stored and not hidden & stored


def test_every_way_to_ask_names_the_rule(daemon, profctl, workload):
    daemon.reload(f"exclude_users = {ALICE.uid}")
    pid = workload("on_request", **ALICE.options).pid
    for args in (
        ("report", "--pid", pid),
        ("report", "--tid", pid),
        ("report", "--comm", "on_request"),
        ("report", "--pid", pid, "--duration", "0.1"),
        ("stacks", "--pid", pid),
        ("export", "--pid", pid, "--format", "folded"),
        ("calls", "--pid", pid, "--duration", "0.1", "--function", "step_one"),
    ):
        assert f"exclude_users = {ALICE.uid}" in refusal(profctl, *args), args
    assert "exclude_users" in refusal(profctl.as_user(ALICE), "report", "--pid", pid)
    assert "exclude_users" not in refusal(profctl.as_user(BOB), "report", "--pid", pid)
    assert "filter_rules" not in profctl.as_user(BOB).status()


def test_a_lease_on_the_host_does_not_override_a_rule(daemon, profctl, workload):
    daemon.reload(f"exclude_users = {ALICE.uid}")
    hidden, seen = workload("spin", **ALICE.options), workload("spin", **BOB.options)
    report = profctl.report("--all", "--duration", "0.3", "--freq", 1999)
    pids = {process["pid"] for process in report["processes"]}
    assert seen.pid in pids and hidden.pid not in pids


def test_units(daemon, profctl, sleep_in):
    daemon.reload("exclude_units = vault getty@.service db-?-*.scope\nexclude_units = hr.slice cpu")
    expected = {
        "system.slice/vault.service": True,
        "system.slice/vault.service/worker": True,
        "system.slice/vault2.service": False,
        "system.slice/my-vault.service": False,
        "system.slice/system-getty.slice/getty@tty1.service": True,
        "user.slice/user-7.slice/user@7.service/app.slice/vault.service": True,
        "user.slice/user-7.slice/user@7.service/app.slice/editor.service": False,
        "db-1-a.scope.scope": True,
        "db-12-a.scope": False,
        "hr.slice/hr-pay.slice/payroll.service": True,
        "system.slice/_cpu.service": True,
    }
    assert {path: is_excluded(profctl, sleep_in(path)) for path in expected} == expected
    assert "exclude_units = hr.slice" in refusal(profctl, "report", "--unit", "payroll")


def test_cgroups_and_which_rule_wins(daemon, profctl, sleep_in, cgroups):
    top = cgroups.name
    daemon.reload(f"include_cgroups = {top}/a/ {top}/b*/c\nexclude_cgroups = {top}/a/secret")
    expected = {
        "a": False,
        "a/x/y": False,
        "a/secret": True,
        "a/secret/below": True,
        "a/x/secret": False,
        "a2": True,
        "x/a": True,
        "b1": True,
        "b1/c": False,
        "a" + "/deep" * 31: True,
    }
    assert {path: is_excluded(profctl, sleep_in(path)) for path in expected} == expected
    outside = refusal(profctl, "report", "--pid", os.getpid())
    assert f"only for include_cgroups = {top}/a/" in outside


def test_a_new_unit_is_left_out_from_its_start(daemon, profctl, workload, cgroups, build):
    daemon.reload("exclude_units = later-*")
    script = 'echo $$ > "$0" && exec "$1"'
    argv = ("-c", script, cgroups.procs_file("later-1.service"), build.workload("inlines"))
    workload(Path("/bin/sh"), *argv).burn(0.1).kill()
    daemon.reload("")
    assert "nothing matched" in profctl.run("report", "--comm", "inlines").stderr


def test_a_process_that_moves_out_and_back(start_daemon, workload, cgroups):
    daemon = start_daemon("--freq", 999, config="exclude_units = hideout")
    profctl = daemon.profctl
    process = workload("spin").burn(0.1).freeze()
    cgroups.procs_file("hideout.service").write_text(str(process.pid))
    left_ns = process.cpu_ns()
    process.send(signal.SIGCONT)
    process.burn(0.6).freeze()
    hidden_ns = process.cpu_ns() - left_ns
    assert is_excluded(profctl, process.pid)

    cgroups.procs_file("open.service").write_text(str(process.pid))
    process.send(signal.SIGCONT)
    process.burn(0.1).freeze()
    report = profctl.report("--pid", process.pid)
    seen_ns = process.cpu_ns() - hidden_ns
    assert (report["totals"]["n_processes"], report["totals"]["n_threads"]) == (1, 1)
    assert "spin" not in report["totals"]["process"]["earlier_images"]
    assert report["totals"]["running_ns"] == pytest.approx(seen_ns, abs=0.05e9)
    samples = sum(stack.weight for stack in profctl.samples("--pid", process.pid))
    assert 0.6 < samples / (seen_ns * 999e-9) < 1.5

    process.kill()
    daemon.stop()
    stored = start_daemon("--state-dir", daemon.directory / "state").profctl
    totals = stored.report("--pid", process.pid)["totals"]
    assert (totals["n_processes"], totals["n_threads"]) == (1, 1)
    assert totals["running_ns"] == pytest.approx(seen_ns, abs=0.05e9)


def test_a_process_that_changes_its_user(daemon, profctl, workload):
    daemon.reload(f"exclude_users = {ALICE.uid}")
    script = f"""if True:
        import os, time
        def in_the_open(until):
            while time.process_time() < until: pass
        def in_secret(until):
            while time.process_time() < until: pass
        in_the_open(0.3); os.seteuid({ALICE.uid}); in_secret(0.6); os.seteuid(0); in_the_open(0.8)
        print("ready", flush=True); input()"""
    pid = workload(Path(sys.executable), "-c", script).pid
    folded = profctl("export", "--format", "folded", "--pid", pid)
    assert "in_the_open" in folded and "in_secret" not in folded


def test_a_sleeper_comes_and_goes_with_a_reload(daemon, profctl, workload):
    daemon.reload(f"exclude_users = {BOB.uid}")
    pid = workload("on_request", **BOB.options).pid
    daemon.reload("")
    assert "main" in profctl("stacks", "--pid", pid)
    assert "on_request" in profctl.report("--pid", pid)["totals"]["process"]["cmdline"]
    daemon.reload(f"exclude_users = {BOB.uid}")
    assert "on_request" not in profctl("stacks", "--all")


def test_a_trace_ends_when_its_process_is_excluded(daemon, workload):
    daemon.reload("")
    target = workload("on_request", **BOB.options)
    with Client(daemon.socket) as client:
        client.call("StartTrace", pid=target.pid, functions=["step_one"])
        daemon.reload(f"exclude_users = {BOB.uid}")
        wait_until(lambda: not client.call("CheckTrace")["running"], "the trace to end")
        assert "excludes" in client.call("StopTrace")["calls"]["trace"]["ending_detail"]
