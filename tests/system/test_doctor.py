"""profctl doctor, on a real daemon and real programs. Spoiled kernels are in the unit tests."""

import json
import os
import signal

import pytest
from harness import NOBODY, Profctl, User
from harness.binaries import WORKLOADS, build_id_path, install, split_debug, tool, with_tmp
from harness.process import wait_until
from harness.users import AS_NOBODY

# Without the second, the interpreted code of Node's start can be enough for a finding.
NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")


def examine(profctl, *args):
    """The worst row of each name."""
    result = profctl.run("doctor", "--format", "json", *args)
    document = json.loads(result.stdout)
    broken = any(row["state"] == "broken" for row in document["checks"])
    assert (result.returncode, document["healthy"]) == (int(broken), not broken)
    return {row["name"]: row for row in reversed(document["checks"])}


def assert_one_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 100, text


def test_a_healthy_daemon(start_daemon):
    profctl = start_daemon().profctl
    checks = examine(profctl)
    for name in "kernel btf daemon version capabilities access losses workers".split():
        assert checks[name]["state"] == "ok", checks[name]
    assert profctl("doctor").startswith("Nothing is broken")


@pytest.mark.parametrize("user", [None, NOBODY], ids=["root", "nobody"])
def test_without_a_daemon(build, scratch, user):
    profctl = Profctl(build.profctl, scratch / "none.sock", user)
    checks = examine(profctl)
    assert checks["daemon"]["state"] == "broken" and "systemctl" in checks["daemon"]["remedy"]
    assert (checks["kernel"]["state"], checks["names"]["state"]) == ("ok", "unchecked")
    assert_one_screen(profctl.run("doctor").stdout)
    assert "profctl doctor" in profctl.run("status").stderr
    assert not list(scratch.iterdir())


def test_a_killed_daemon(start_daemon):
    daemon = start_daemon()
    daemon.kill()
    assert "killed or crashed" in examine(daemon.profctl)["daemon"]["text"]


def test_bad_usage(offline):
    for args in (["--format", "csv"], ["--last", "soon"], ["--", "true"]):
        result = offline.run("doctor", *args)
        assert (result.returncode, result.stdout) == (2, "")


def test_access_goes_by_the_daemons_group(build, scratch, start_daemon, spawn):
    daemon = start_daemon(config="group = 4242\n")
    member = User(NOBODY.uid, NOBODY.gid, (4242,))
    assert examine(daemon.profctl.as_user(member))["access"]["state"] == "ok"
    outsider = examine(daemon.profctl.as_user(NOBODY))["access"]
    assert outsider["state"] == "note" and "4242" in outsider["remedy"]

    (scratch / "group").write_text("oncall:x:4242:nobody\n")
    spawn(
        *("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/group && exec "$@" >"$0.out"'),
        *(scratch / "group", *AS_NOBODY),
        *(build.profctl, "doctor", "--socket", daemon.socket),
    ).wait()
    assert "Log in again, or run newgrp oncall" in (scratch / "group.out").read_text()


def test_a_daemon_short_of_a_capability(start_daemon):
    daemon = start_daemon(prefix=("setpriv", "--bounding-set=-dac_override,-dac_read_search"))
    row = examine(daemon.profctl.as_user(NOBODY))["capabilities"]
    assert row["state"] == "warning" and "CAP_DAC_READ_SEARCH" in row["text"]


def test_history_off_or_short_of_disk(start_daemon, mount):
    assert examine(start_daemon(config="history = no\n").profctl)["history"]["state"] == "note"
    small = mount("small", "-t", "tmpfs", "-o", "size=100m", "tmpfs")
    profctl = start_daemon("--state-dir", small / "state").profctl
    wait_until(lambda: "store_free_bytes" in profctl.status(), "the store to open")
    row = examine(profctl)["history"]
    assert row["state"] == "warning" and "history_size" in row["remedy"]


def test_dying_workers(build, scratch, start_daemon, workload):
    profctl = start_daemon().profctl
    for i in range(20):
        process = workload(install(build.workload("spin"), scratch / f"spin{i}")).burn(0.05)
        profctl.report("--pid", process.freeze().pid)
        if examine(profctl)["workers"]["state"] == "warning":
            return
        for pid in profctl.status()["worker_pids"]:
            os.kill(pid, signal.SIGKILL)
    pytest.fail("the deaths of workers went unnoticed")


def test_a_stripped_program_and_its_remedy(build, scratch, start_daemon, workload):
    profctl = start_daemon().profctl
    program = split_debug(build.workload("spin"), scratch / "legacy", scratch / "held-back")
    workload(program).burn(0.8).freeze()
    row = examine(profctl)["names"]
    assert row["state"] == "warning" and str(program) in row["text"]
    wanted = str(build_id_path(scratch, program)).replace(str(scratch), "/usr/lib/debug")
    assert wanted in row["remedy"] and "debuginfod_urls" in row["remedy"]

    text = profctl("doctor")
    assert wanted in text
    assert_one_screen(text)
    assert "legacy" not in profctl.as_user(NOBODY)("doctor")


@pytest.mark.parametrize("flags", [(), NODE_FLAGS], ids=["bare", "with_map"])
def test_node(require, scratch, start_daemon, spawn, flags):
    profctl = start_daemon("--freq", 999).profctl
    script = install(WORKLOADS / "paths.js", scratch / "paths.js")
    argv = with_tmp(scratch, require("node"), *flags, script, "spin")
    node = spawn(*argv, cwd=scratch).wait_ready().burn(0.8).freeze()
    checks = examine(profctl)
    if flags:
        assert checks["runtimes"]["state"] == "ok"
    else:
        assert f"PID {node.pid}" in checks["unnamed-jit"]["text"]
        assert "--perf-basic-prof" in checks["unnamed-jit"]["remedy"]
    assert "[anon]" not in checks["names"]["text"]


def test_code_without_unwind_rules(scratch, start_daemon, spawn):
    source = "volatile long n; int main(void) { volatile char a[999]; for (;;) a[n++ & 511]++; }"
    (scratch / "bare.c").write_text(source)
    flags = ("-O2", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables")
    tool("gcc", *flags, scratch / "bare.c", "-o", scratch / "bare")
    profctl = start_daemon().profctl
    spawn(scratch / "bare").burn(1).freeze()
    row = examine(profctl)["truncation"]
    assert row["state"] == "warning" and "as in bare" in row["text"]
    assert "-fasynchronous-unwind-tables" in row["remedy"]


def test_exclusions_and_a_failed_reload(start_daemon):
    daemon = start_daemon(config="exclude_units = vault.service\n")
    assert "vault.service" in examine(daemon.profctl)["exclusions"]["text"]
    assert "vault" not in examine(daemon.profctl.as_user(NOBODY))["exclusions"]["text"]

    daemon.reload("\nfrequency = often\n")
    wait_until(lambda: "config_error" in daemon.profctl.status(), "the reload to fail")
    row = examine(daemon.profctl)["configuration"]
    assert row["state"] == "broken" and "profd.conf:2" in row["text"]


def test_over_the_cpu_budget(start_daemon, workload):
    profctl = start_daemon(config="cpu_budget = 0.001%\nbudget_window = 1s\n").profctl
    workload("spin")
    wait_until(lambda: "cpu_limited_since_unix_ns" in profctl.status(), "lower rates")
    row = examine(profctl)["governor"]
    assert row["state"] == "warning" and "cpu_budget" in row["remedy"]
