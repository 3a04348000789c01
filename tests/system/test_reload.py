"""SIGHUP, and profd --check-config."""

import os
import signal
import socket
import subprocess

import pytest
from harness import NOBODY, Daemon, wait_until
from harness.errors import error_line
from harness.users import GROUP, OPERATOR
from harness.varlink import Client


@pytest.fixture(scope="module")
def daemon(build):
    with Daemon(build) as started:
        yield started


def test_rates_change_and_the_timeline_stays(daemon, profctl, workload):
    daemon.reload("frequency = 200")
    # A host where nothing wakes often is swept slowly whatever the setting.
    workload("mixed_waits")
    process = workload("spin").burn(0.4).freeze()
    wait_until(lambda: profctl.status()["sweep_hz"] > 2, "sweeps to speed up")
    before = profctl.samples("--pid", process.pid)
    daemon.reload("frequency = 2000\nsweep_frequency = 2")
    assert profctl.samples("--pid", process.pid) == before

    process.send(signal.SIGCONT)
    process.burn(0.2).freeze()
    report = profctl.report("--pid", process.pid)
    assert report["totals"]["running_ns"] == pytest.approx(process.cpu_ns(), rel=0.05)
    assert sum(stack.weight for stack in profctl.samples("--pid", process.pid)) > 300
    assert profctl.status()["frequency_hz"] == 2000
    wait_until(lambda: profctl.status()["sweep_hz"] <= 2, "sweeps to slow down")


def test_a_bad_file_changes_nothing_and_shows_until_a_good_one(daemon, profctl):
    daemon.reload("frequency = 50\nexclude_users = 61001")
    daemon.reload("frequency = 60\n\nexclude_users = no-such-user")
    status = profctl.status()
    assert (status["frequency_hz"], status["filter_rule_count"]) == (50, 1)
    assert status["config_error"].startswith(f"{daemon.directory}/profd.conf:3: ")
    assert status["config_error"] in profctl("status") and status["config_error"] in daemon.log()
    assert "no-such-user" not in profctl.as_user(NOBODY)("status")

    daemon.reload("frequency = 60")
    assert "config_error" not in profctl.status()
    assert profctl.status()["config_reloads"] == status["config_reloads"] + 1


def test_settings_that_need_a_restart_are_named(daemon, profctl):
    daemon.reload("history = no\ndebug_dirs = /opt/debug\nfrequency = 70")
    status = profctl.status()
    assert status["config_needs_restart"] == ["history", "debug_dirs"]
    assert (status["frequency_hz"], status["store_state"]) == (70, "writing")
    for text in (profctl("status"), daemon.log()):
        assert "restart profd to change history, debug_dirs" in text
    daemon.reload("")
    assert profctl.status()["config_needs_restart"] == []


def test_history_takes_new_limits(daemon, profctl):
    windows = profctl.status()["store_windows"]
    daemon.reload("history_window = 50ms\nhistory_size = 7M")
    wait_until(lambda: profctl.status()["store_windows"] > windows + 10, "short windows")
    assert profctl.status()["store_max_bytes"] == 7 << 20


def test_a_former_member_of_the_group_is_hung_up_on(daemon, profctl):
    daemon.reload(f"group = {GROUP}")
    with Client(daemon.socket, OPERATOR) as member, Client(daemon.socket) as root:
        assert member.call("Status")["privileged"] and root.call("Status")["privileged"]
        daemon.reload(f"group = {GROUP + 1}")
        assert member.receive() is None
        assert root.call("Status")["privileged"]
    assert not profctl.as_user(OPERATOR).status()["privileged"]


def test_turning_tracing_off_ends_a_trace(daemon, workload):
    daemon.reload("")
    request = {"pid": workload("on_request").pid, "functions": ["step_one"]}
    with Client(daemon.socket) as client:
        client.call("StartTrace", **request)
        daemon.reload("tracing = no")
        wait_until(lambda: not client.call("CheckTrace")["running"], "the trace to end")
        assert "turned off" in client.call("StopTrace")["calls"]["trace"]["ending_detail"]
        assert client.refusal("StartTrace", **request) == "PermissionDenied"


def test_command_lines_and_wait_rules_reach_a_sleeper(daemon, profctl, workload):
    daemon.reload("")
    pid = workload("on_request", "hunter2").pid
    assert "hunter2" in profctl("stacks", "--pid", pid)
    daemon.reload("record_command_lines = no\nwait_rule = main lock the ledger")
    stacks = profctl("stacks", "--pid", pid)
    assert "hunter2" not in stacks and "the ledger" in stacks
    daemon.reload("")
    stacks = profctl("stacks", "--pid", pid)
    assert "hunter2" in stacks and "the ledger" not in stacks


def test_flags_keep_precedence_and_systemd_is_told(start_daemon, scratch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(scratch / "notify"))
        manager.settimeout(60)
        env = {**os.environ, "NOTIFY_SOCKET": str(scratch / "notify")}
        daemon = start_daemon("--freq", 77, env=env)
        assert manager.recv(100) == b"READY=1"
        for config in ("frequency = 33", "frequency = many"):
            daemon.reload(config)
            assert manager.recv(100).startswith(b"RELOADING=1\n")
            assert manager.recv(100) == b"READY=1"
            assert daemon.profctl.status()["frequency_hz"] == 77


def test_check_config_needs_no_privilege(build, scratch):
    def check(text):
        (scratch / "conf").write_text(text)
        argv = [build.profd, "--check-config", "--config", scratch / "conf"]
        return subprocess.run(argv, capture_output=True, text=True, **NOBODY.options)

    good = check("exclude_units = vault")
    assert (good.returncode, good.stdout, good.stderr) == (0, "", "")
    assert f"{scratch}/conf:2: " in error_line(check("\nexclude_units = a,b"), 1)
