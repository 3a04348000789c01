"""The installed service: what it can still do under its confinement, and how systemd keeps it."""

import os
from pathlib import Path

import pytest
from guest import IDLE_PAUSE_S
from harness.binaries import Elf, split_debug
from harness.sandbox import make_directory

WORKLOADS = Path(os.environ["PROFD_BUILD"]) / "workloads"
ONE_KERNEL = pytest.mark.kernel("6.1")
NOBODY = "65534"


def status_of(guest, pid):
    lines = guest.run(f"cat /proc/{pid}/status 2>/dev/null")[1].splitlines()
    return {key: value.split() for key, value in (line.split(":", 1) for line in lines)}


def stripped(program):
    """The two halves of a workload."""
    directory = make_directory("split")
    debug_file = directory / f"{program.name}.debug"
    return split_debug(program, directory / program.name, debug_file, link=True), debug_file


def wait_for_name(guest, options, name):
    export = f"profctl export --format folded {options}"
    guest.wait_until(lambda: f";{name}" in guest.run(export)[1], f"{name} in {export}")


def test_names_and_calls_in_a_private_home(guest, start):
    program, debug_file = stripped(WORKLOADS / "counted")
    guest.put({"/home/alice/counted": program, "/home/alice/counted.debug": debug_file})
    guest("chown -R alice: /home/alice && chmod -R go= /home/alice")
    pid = start("/home/alice/counted", "alice")
    # Not by PID, which was first the shell's child, with a main of its own.
    wait_for_name(guest, "--comm counted", "main")
    # A busy guest may not run it in the second that is traced.
    calls = f"calls --pid {pid} --function step --duration 1s"
    (row,) = guest.wait_until(lambda: guest.json(calls)["functions"], "a call")
    assert row["name"] == "step" and row["count"] > 0


@ONE_KERNEL
def test_perf_map_in_a_private_tmp(guest):
    guest.put({"/usr/local/bin/generated": WORKLOADS / "generated"})
    options = "--unit jit --uid bob -p PrivateTmp=yes -p StandardOutput=truncate:/run/jit.out"
    guest(f"systemd-run {options} bash -c 'exec generated < <(yes a)'")
    try:
        # systemd-run returns before the unit's process has made the file.
        guest.wait_for("[ -s /run/jit.out ]")
        address = guest("head -n 1 /run/jit.out").strip()
        pid = guest.show("MainPID", "jit")
        path = f"/proc/{pid}/root/tmp/perf-{pid}.map"
        guest(f"umask 77; echo {address} 11 made_at_run_time >{path}", "bob")
        assert not guest.succeeds(f"[ -e /tmp/perf-{pid}.map ]")
        wait_for_name(guest, f"--pid {pid}", "made_at_run_time")
    finally:
        guest("systemctl stop jit")


@ONE_KERNEL
def test_who_runs_as_whom(guest, start):
    wait_for_name(guest, f"--pid {start('spin')}", "inner")
    pid, uid = guest.show("MainPID"), guest("id -u profd").strip()
    daemon = status_of(guest, pid)
    assert daemon["Uid"] == [uid] * 4 and daemon["Seccomp"] == ["2"]
    assert int(daemon["CapBnd"][0], 16).bit_count() == 6
    assert guest(f"readlink /proc/{pid}/ns/net") != guest("readlink /proc/1/ns/net")
    # Other threads come and go meanwhile.
    capture = guest.run(f"grep -sh '(profd-capture)' /proc/{pid}/task/*/stat")[1]
    assert capture.split()[18] == "-10"

    def confined_worker():
        """A worker is briefly the daemon's user as it starts, and leaves when it is idle."""
        statuses = (status_of(guest, each) for each in guest.json("status")["worker_pids"])
        confined = (each for each in statuses if each and each["Seccomp_filters"] != filters)
        return next(confined, None)

    filters = daemon["Seccomp_filters"]
    worker = guest.wait_until(confined_worker, "a worker in its sandbox")
    assert worker["Uid"] == worker["Gid"] == [NOBODY] * 4 and not worker["Groups"]
    assert int(worker["CapPrm"][0], 16) == 0

    # Not even the group, which may ask for anything, gets past the socket.
    for command in ("ls /var/lib/profd", f"kill -0 {pid}", "test -w /run/profd-fetch.sock"):
        assert guest.succeeds(command) and guest.run(command, "carol")[0] != 0


@ONE_KERNEL
def test_the_oom_killer_takes_only_a_worker(guest, start):
    pid = guest.show("MainPID")
    wait_for_name(guest, f"--pid {start('spin')}", "inner")
    guest("pidof profd-symbolizer && echo f >/proc/sysrq-trigger")
    guest.wait_for("journalctl -u profd | grep 'killed by the OOM killer'")
    wait_for_name(guest, f"--pid {start('big_stack wide')}", "wide")
    assert (guest.show("MainPID"), guest.show("ActiveState")) == (pid, "active")


@pytest.fixture
def served(guest, start):
    """A stripped program, whose debug file the daemon is to fetch from its next start on."""
    program, debug_file = stripped(WORKLOADS / "spin")
    path = f"/srv/buildid/{Elf(program).build_id}/debuginfo"
    guest.put({"/usr/local/bin/nameless": program, path: debug_file})
    start("httpd -f -p 127.0.0.1:8002 -h /srv")
    # Each file that is asked for starts a unit, so only bob's are.
    size = int(guest("stat -c %s /etc/profd.conf"))
    added = "debuginfod_urls = http://127.0.0.1:8002\ninclude_users = bob\n"
    guest(f"printf %s '{added}' >>/etc/profd.conf")
    yield "nameless"
    guest(f"truncate -s {size} /etc/profd.conf && systemctl stop profd")


@ONE_KERNEL
def test_watchdog_history_and_fetching(guest, start, served):
    """In one test, because each start of the daemon takes an emulated guest seconds."""
    first, earlier = guest.show("MainPID"), start("spin", "bob")
    wait_for_name(guest, f"--pid {earlier}", "inner")
    guest(f"kill -KILL {earlier}; wait {earlier}; true")
    # One may have been on its way already.
    for _ in range(2):
        guest.await_window()
    pinged, ready = "WatchdogTimestampMonotonic", "ActiveEnterTimestampMonotonic"
    guest.wait_until(lambda: int(guest.show(pinged)) > int(guest.show(ready)) + 10**6, "a ping")

    # The files become as a daemon run by root leaves them, and the timeout is cut short.
    guest(f"kill -STOP {first} && chown root: /var/lib/profd/*")
    notify = f"systemd-notify --no-block --pid={first} WATCHDOG_USEC=1000000"
    guest(f"NOTIFY_SOCKET=/run/systemd/notify {notify}")
    guest.wait_until(lambda: guest.show("MainPID") not in (first, "0"), "a restart", IDLE_PAUSE_S)
    guest.wait_until(lambda: guest.show("ActiveState") == "active", "its start", IDLE_PAUSE_S)
    assert "Failed with result 'watchdog'" in guest("journalctl -u profd")
    assert guest.json("status")["store_state"] == "writing"
    assert ";inner" in guest(f"profctl export --format folded --pid {earlier} --last 15m")

    wait_for_name(guest, f"--pid {start(served, 'bob')}", "inner")

    guest("systemctl stop profd")
    assert (guest.show("Result"), guest.show("ExecMainStatus")) == ("success", "0")
    assert not guest.succeeds("pidof profd profd-symbolizer")
