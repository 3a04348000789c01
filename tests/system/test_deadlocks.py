"""A cycle of waits is reported whole, and nothing else is called a deadlock."""

import pytest
from harness import Daemon, Processes
from harness.process import descendants
from harness.waits import (
    STUCK_S,
    age,
    by_name,
    finding,
    identity,
    main_lock,
    mentions,
    settle,
    snapshot,
    steady_kinds,
)

# Who waits, on what kind of lock, for whom.
CYCLES = {
    "two": {"first": ("mutex", "second"), "second": ("mutex", "first")},
    "three": {
        "first": ("mutex", "second"),
        "second": ("mutex", "third"),
        "third": ("mutex", "first"),
    },
    "self": {"first": ("mutex", "first")},
    "rwlock": {"first": ("rwlock", "second"), "second": ("mutex", "first")},
    "join": {"first": ("join", "second"), "second": ("mutex", "first")},
}
MUTEX_OF = {"first": "lock_a", "second": "lock_b", "third": "lock_c"}


@pytest.fixture(scope="module")
def stuck(build):
    """The PID of the workload in each mode. "contained" has a PID namespace of its own."""
    with Processes() as spawn:
        modes = (*CYCLES, "chain", "timed", "abandoned")
        pids = {mode: spawn(build.workload("deadlock"), mode).wait_ready().pid for mode in modes}
        unshare = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
        argv = (*unshare, build.workload("deadlock"), "two")
        [pids["contained"]] = descendants(spawn(*argv).wait_ready().pid)
        for pid in pids.values():
            settle(pid)
        yield pids


@pytest.fixture(scope="module")
def daemon(build, stuck):
    """It starts after the deadlocks, so it sees no lock being taken."""
    with Daemon(build) as started:
        age(STUCK_S)
        yield started


def assert_cycle(profctl, pid, cycle):
    now, report = snapshot(profctl, "--pid", pid), profctl.report("--pid", pid)
    threads = by_name(now)
    tids = {name: thread["tid"] for name, thread in threads.items()}
    evidence = []

    for name, (kind, holder) in cycle.items():
        lock = threads[name]["lock"]
        assert (lock["kind"], lock["holder_tid"]) == (kind, tids[holder])
        assert kind != "mutex" or lock["name"] == MUTEX_OF[holder]
        assert f"{name}_main" in threads[name]["frames"]
        assert identity(main_lock(by_name(report)[name])) == identity(lock)
        evidence += [tids[name], lock["name"]] if kind != "join" else [tids[name]]

    for answer in (now, report):
        deadlock = finding(answer, "deadlock")
        assert answer["findings"][0] == deadlock
        assert deadlock["pid"] == pid and deadlock["tid"] in [tids[name] for name in cycle]
        assert mentions(deadlock["text"], *evidence), deadlock

    for command in (("stacks",), ("report", "--brief")):
        text = profctl(*command, "--pid", pid)
        assert mentions(text, *evidence, *(f"{name}_main" for name in cycle)), text


@pytest.mark.parametrize("mode", CYCLES)
def test_cycle_older_than_the_daemon(stuck, profctl, mode):
    assert_cycle(profctl, stuck[mode], CYCLES[mode])


def test_cycle_in_a_container_is_told_in_our_tids(stuck, profctl):
    with open(f"/proc/{stuck['contained']}/status") as status:
        assert f"NSpid:\t{stuck['contained']}\t1\n" in status
    assert_cycle(profctl, stuck["contained"], CYCLES["two"])


def test_cycle_without_debug_files(stuck, start_daemon, scratch):
    profctl = start_daemon(config=f"debug_dirs = {scratch}\n").profctl
    age(STUCK_S)
    assert_cycle(profctl, stuck["two"], CYCLES["two"])


def test_cycle_that_forms_under_the_daemon(workload, profctl):
    pid = workload("deadlock", "two").pid
    settle(pid)
    age(STUCK_S)
    assert_cycle(profctl, pid, CYCLES["two"])


def test_bystander_waits_for_the_cycle_but_is_not_in_it(stuck, profctl):
    now = snapshot(profctl, "--pid", stuck["two"])
    threads = by_name(now)
    assert identity(threads["bystander"]["lock"]) == ("mutex", "lock_a", threads["first"]["tid"])
    assert finding(now, "deadlock")["tid"] != threads["bystander"]["tid"]


def test_each_process_has_its_own_cycle(stuck, profctl):
    findings = snapshot(profctl, "--cmdline", "*/deadlock two")["findings"]
    pids = [each["pid"] for each in findings if each["kind"] == "deadlock"]
    assert sorted(pids) == sorted(stuck[mode] for mode in ("two", "contained"))


@pytest.mark.parametrize("mode", ["chain", "timed"])
def test_waits_that_can_still_end_are_contention(stuck, profctl, mode):
    pid = stuck[mode]
    for answer in (snapshot(profctl, "--pid", pid), profctl.report("--pid", pid)):
        assert set(steady_kinds(answer)) == {"contention"}


def test_mutex_whose_owner_has_ended_is_not_blamed_on_the_living(stuck, profctl):
    now = snapshot(profctl, "--pid", stuck["abandoned"])
    threads = by_name(now)
    kind, name, holder = identity(threads["bystander"]["lock"])

    assert (kind, name) == ("mutex", "lock_a")
    assert holder not in [thread["tid"] for thread in threads.values()]
    assert mentions(finding(now, "deadlock")["text"], "lock_a", "gone")


@pytest.mark.parametrize("mode", ["nested", "turns"])
def test_heavy_contention_is_no_deadlock(workload, profctl, mode):
    """Owners are read one after another, so stale ones can form a cycle that never existed."""
    pid = workload("contended", mode).pid
    answers = [profctl.report("--pid", pid, "--duration", "1s")]
    for _ in range(20):
        answers += [snapshot(profctl, "--pid", pid), profctl.report("--pid", pid)]

    [process] = [each for each in answers[-1]["processes"] if each["comm"] == "contended"]
    holders = {lock["holder_tid"] for t in process["threads"] for lock in t["locks"]} - {None}
    assert holders, "no holder was seen, so no cycle could have been"
    assert not [each for a in answers for each in a["findings"] if each["kind"] == "deadlock"]
