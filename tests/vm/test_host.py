"""The service while its host changes: CPUs, sysctls, quotas, units, the disk and the clock."""

import contextlib
import re

import pytest
from harness.times import unix

SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"
DAY_S = 86400
# By name, because journald cannot tell the unit of a process that ends before its line is read.
JOURNAL = "journalctl -t profd"


@pytest.fixture
def run_unit(guest):
    """Starts spin as a service, and gives its PID."""
    names = []

    def run_one(name, *properties):
        names.append(name)
        options = " ".join(f"-p {each}" for each in ("CPUWeight=1", *properties))
        guest(f"systemd-run --quiet --collect --service-type exec --unit {name} {options} spin")
        return int(guest.show("MainPID", name))

    yield run_one
    guest.run(f"systemctl stop {' '.join(names)}")


@contextlib.contextmanager
def sysctls(guest, **values):
    names = [f"kernel.{name}" for name in values]
    old = guest(f"sysctl -n {' '.join(names)}").split()

    def write(new):
        guest("sysctl -w " + " ".join(f"{name}={value}" for name, value in zip(names, new)))

    try:
        write(values.values())
        yield
    finally:
        write(old)


def stop_and_compare(guest, pid):
    """Stops a process, and checks its report against the kernel's accounts."""
    guest(f"kill -STOP {pid}")
    guest.wait_for(f"grep -q 'State:.T' /proc/{pid}/status")
    running_ns = int(guest(f"cat /proc/{pid}/schedstat").split()[0])
    report = guest.report(f"--pid {pid}")
    assert report["totals"]["running_ns"] == pytest.approx(running_ns, rel=0.05)
    return report


def test_cpu_hot_plug(guest, start):
    # The guest boots with one CPU, so the daemon has never seen the second.
    assert guest.json("status")["cpus"] == 1
    daemon = guest.show("MainPID")
    try:
        for _ in range(2):
            guest(f"echo 1 > {SECOND_CPU}")
            pid = start("taskset 2 spin")
            assert all(stack.frames[0] == "_start" for stack in guest.samples_in(pid, "inner"))
            assert guest.json("status")["cpus"] == 2

            guest(f"echo 0 > {SECOND_CPU}")
            guest.await_more_samples(pid)
            stop_and_compare(guest, pid)
    finally:
        guest(f"echo 0 > {SECOND_CPU}")
    assert guest.show("MainPID") == daemon


def test_lowest_sample_rate(guest, start):
    """The kernel then throttles any timer that is faster than its tick."""
    pid = start("spin")
    with sysctls(guest, perf_event_max_sample_rate=1):
        guest(f"profctl report --pid {pid} --freq 999 --duration 1s --brief")
        guest.await_more_samples(pid)
    stop_and_compare(guest, pid)


def test_cpu_quota(guest, run_unit):
    pid = run_unit("rationed", "CPUQuota=5%", "CPUWeight=100")
    statistics = "/sys/fs/cgroup/system.slice/rationed.service/cpu.stat"
    guest.samples_in(pid, "inner", 5)
    _, finding = guest.await_finding("report --unit rationed", "cpu-starvation", "throttled")
    assert "/system.slice/rationed.service" in finding["text"], finding
    guest(finding["next_command"])

    report = stop_and_compare(guest, pid)
    kernel = dict(line.split() for line in guest(f"cat {statistics}").splitlines())
    # Held back by a quota is not asleep.
    assert report["totals"]["runnable_ns"] >= 0.8 * 1000 * int(kernel["throttled_usec"])


@pytest.mark.kernel("6.1")
def test_units(guest, run_unit):
    pids = {name: run_unit(name) for name in ("web-1", "web-2")}
    for pid in pids.values():
        guest.samples_in(pid, "inner")
        guest(f"kill -KILL {pid}")
    guest.wait_for(" && ".join(f"[ ! -e /proc/{pid} ]" for pid in pids.values()))

    text = guest("profctl report --unit 'web-*' --group-by unit --last 1h --brief")
    for name, pid in pids.items():
        # systemd's child may be listed too, if it was sampled before its exec.
        rows = guest.json(f"ps --unit {name} --last 1h")["processes"]
        assert {row["pid"] for row in rows} == {pid}
        samples = guest.report(f"--unit {name}")["totals"]["samples"]
        assert samples >= 10 and re.search(rf"{name}\.service .* {samples} ", text), text


@pytest.mark.kernel("6.1")
def test_reload_excludes_and_includes(guest, configure, run_unit, start):
    daemon = guest.json("status")["pid"]
    configure("exclude_units = vault", "exclude_users = bob")
    vault, bobs, shown = run_unit("vault"), start("spin", "bob"), start("spin")
    guest.samples_in(shown, "inner")
    # It is root's until it has started.
    guest.wait_for(f"grep -qx spin /proc/{bobs}/comm")
    guest(f"kill -STOP {shown} {bobs}")
    for pid, setting in ((vault, "exclude_units = vault"), (bobs, "exclude_users = bob")):
        status, output = guest.run(f"profctl report --pid {pid}")
        assert status != 0 and setting in output, output
    assert "vault" not in guest("profctl report --all --group-by unit --threads all --brief")

    configure("include_cgroups = /system.slice/vault.service")
    guest.samples_in(vault, "inner")
    assert "include_" in guest.run(f"profctl report --pid {start('sleep 999')}")[1]
    assert guest.json("status")["pid"] == daemon


@pytest.mark.kernel("6.1")
def test_bad_reload_keeps_the_settings(guest):
    before = guest.json("status")
    guest("printf 'history_size = 66M\\nhistory_age = plenty\\n' >>/etc/profd.conf")
    try:
        place = "/etc/profd.conf:" + guest("wc -l </etc/profd.conf").strip()
        assert not guest.succeeds("systemctl reload profd")
    finally:
        guest("sed -i '/^history_size = 66M/,$d' /etc/profd.conf")
    guest.wait_for(f"{JOURNAL} | grep -F '{place}:'")
    after = guest.json("status")
    assert (after["pid"], after["store_max_bytes"]) == (before["pid"], before["store_max_bytes"])


@contextlib.contextmanager
def full_disk(guest):
    # What is left is reserved for root, which the daemon is not.
    guest("fallocate -l $(( $(stat -f -c '%a * %S' /var/lib/profd) + 1000000 )) /var/filler")
    try:
        yield
    finally:
        guest("rm /var/filler")


@contextlib.contextmanager
def stepped_clock(guest, seconds):
    guest(f"date -s '{seconds:+} seconds'")
    try:
        yield
    finally:
        guest(f"date -s '{-seconds:+} seconds'")


def await_store(guest, state):
    return guest.await_status(lambda status: status["store_state"] == state, f"a {state} store")


def assert_dated_now(guest):
    before = int(guest("echo $EPOCHSECONDS"))
    window = guest.json("report --all --last 1s --brief")["window"]
    until = unix(window["until"])
    assert before - 1 <= until <= int(guest("echo $EPOCHSECONDS")) + 1


@pytest.mark.kernel("6.12")
def test_full_disk(guest, history):
    """The test of an upgrade goes on to find all of `history` on the disk, here and in the next."""
    history.add("before the disk filled")
    with full_disk(guest):
        assert "full" in await_store(guest, "failing")["store_problem"]
        assert "full" in guest("profctl status")
        assert guest.checks()["history"]["state"] == "broken"
        history.add("on a full disk")
    await_store(guest, "writing")
    history.check()


@pytest.mark.kernel("6.12")
def test_steps_of_the_wall_clock(guest, history):
    history.add("before the clock's step")
    # Further than history_age, which must expire nothing.
    with stepped_clock(guest, 30 * DAY_S):
        history.add("a month ahead")
        assert_dated_now(guest)
        guest.await_window()
    history.add("after the step back")
    assert_dated_now(guest)
    history.check()


def test_doctor_on_a_healthy_host(guest):
    checks = guest.checks()
    assert not [check for check in checks.values() if check["state"] == "broken"]
    of_the_host = "kernel btf lockdown perf_event_max_sample_rate capabilities daemon history"
    assert [checks[name] for name in of_the_host.split() if checks[name]["state"] != "ok"] == []
    assert guest.checks("alice")["access"]["state"] != "ok"


@pytest.mark.kernel("6.1")
@pytest.mark.last
def test_doctor_on_a_spoiled_host(guest):
    """Nothing but a boot undoes a lockdown."""
    guest("systemctl stop profd; sysctl -w kernel.perf_event_max_stack=8")
    guest("echo confidentiality >/sys/kernel/security/lockdown")
    assert not guest.succeeds("systemctl start profd")
    guest("systemctl stop profd")
    guest.wait_for(f"{JOURNAL} | grep 'profd: .*\\(lockdown\\|doctor\\)'")

    checks = guest.checks()
    found = {name: checks[name]["state"] for name in ("lockdown", "daemon", "perf_event_max_stack")}
    assert found == dict(lockdown="broken", daemon="broken", perf_event_max_stack="warning")
    assert all(checks[name]["remedy"] for name in found)
