"""Times are right: shares within sampling error, and totals as the kernel counts them."""

import os
import time
from pathlib import Path

import pytest
from harness import binomial_bounds, wait_until, weight
from harness.paths import MAIN, THREAD, assert_mostly, matching, through
from harness.waits import forget_start, schedules

STATES = ("running_ns", "runnable_ns", "blocked_ns")
TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")


def kernel_accounts(pid):
    """The nanoseconds that a thread has run, and has waited for a CPU."""
    path = Path(f"/proc/{pid}/schedstat")
    if not path.exists():
        pytest.skip("this kernel keeps no scheduler statistics")
    running_ns, runnable_ns, _ = map(int, path.read_text().split())
    return running_ns, runnable_ns


def stolen_ns():
    """What a hypervisor has taken from all CPUs, rounded down to a tick."""
    return int(Path("/proc/stat").read_text().split()[8]) * TICK_NS


def total(report, key):
    return sum(process[key] for process in report["processes"])


def test_shares_of_three_functions(workload, profctl):
    pid = workload("shares").burn(3).freeze().pid
    [thread] = profctl.threads("--pid", pid, "--comm", "shares", "--state", "running")
    running_ns = {function["name"]: function["running_ns"] for function in thread["functions"]}

    for name, share in (("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)):
        low, high = binomial_bounds(share, thread["samples"])
        assert low < running_ns[name] / thread["running_ns"] < high, name


def test_a_burst_of_short_waits_is_not_given_to_the_first_of_them(workload, start_daemon):
    profctl = start_daemon().profctl
    selection = ("--pid", workload("mixed_waits").pid, "--state", "blocked", "--last", "5m")

    def weigh(*options):
        stacks = profctl.folded(*selection, *options)
        return [weight(s for s in stacks if f"wait_{name}" in s.user) for name in ("early", "late")]

    # Until a sweep has found it asleep, there are no samples to weigh by.
    by_samples = ("export", *selection, "--weight", "samples")
    wait_until(lambda: profctl.run(*by_samples).stdout, "a sweep", 0.1)
    wait_until(lambda: sum(weigh("--weight", "samples")) >= 50, "enough sweeps", 1)
    early, late = weigh()
    # Sweeps stand for unequal times, so they are worth fewer samples.
    assert early / (early + late) < binomial_bounds(80 / 280, 40)[1]


def test_thread_that_runs_a_quarter_of_the_time(workload, profctl):
    pid = workload("duty").burn(1).pid
    [thread] = profctl.threads("--pid", pid, "--comm", "duty")

    # Time spent waiting for a CPU depends on what else the machine does, so it is left out.
    low, high = binomial_bounds(0.25, thread["samples"])
    assert low < thread["running_ns"] / (thread["running_ns"] + thread["blocked_ns"]) < high

    running = profctl.folded("--pid", pid, "--state", "running")
    assert_mostly(matching(running, *MAIN, "work(;.*)?"), running)
    blocked = profctl.folded("--pid", pid, "--state", "blocked")
    assert_mostly(matching(blocked, *MAIN, "rest", "clock_nanosleep"), blocked)


def test_join_older_than_the_daemon(workload, start_daemon):
    process = workload("threads").burn(0.05)
    profctl = start_daemon().profctl
    process.burn(0.3)

    stacks = profctl.folded("--tid", process.pid)
    # pthread_join jumps to the function that waits, and so has no frame of its own.
    joining = matching(stacks, *MAIN, "(__pthread_clockjoin_ex|pthread_join)", r"\w*futex\w*")
    assert joining == stacks
    for stack in stacks:
        assert stack.state in ("blocked", "waiting")
        assert any("futex" in frame for frame in stack.kernel)
    [thread] = profctl.threads("--tid", process.pid)
    assert thread["blocked_ns"] >= 0.3e9
    assert thread["running_ns"] == 0


def test_each_thread_has_its_own_state_and_start_routine(workload, profctl):
    process = workload("threads")
    reader = process.tids()["reader"]
    wait_until(lambda: schedules(process.pid)[reader][0] == "S", "the reader to sleep")
    since = ("--since", forget_start(profctl, process.pid))
    process.burn(0.55)
    threads = {thread["name"]: thread for thread in profctl.threads("--pid", process.pid, *since)}

    assert threads["busy"]["start_routine"] == "busy_main"
    assert threads["busy"]["running_ns"] >= 0.5e9
    assert threads["reader"]["start_routine"] == "reader_main"
    assert threads["reader"]["blocked_ns"] >= 0.45e9
    assert threads["reader"]["waiting_ns"] < threads["reader"]["blocked_ns"] / 10
    assert threads["reader"]["functions"][0]["name"] == "read"
    stacks = profctl.folded("--tid", reader, "--state", "blocked", *since)
    assert_mostly(matching(stacks, *THREAD, "reader_main", "read"), stacks)


def test_totals_are_the_kernels_even_at_a_low_rate(start_daemon, workload):
    profctl = start_daemon("--freq", 7).profctl
    one_cpu = min(os.sched_getaffinity(0))
    started_ns, stolen_before_ns = time.monotonic_ns(), stolen_ns()
    first, second = (workload("spin") for _ in range(2))
    ready_ns = time.monotonic_ns()
    for process in (first, second):
        os.sched_setaffinity(process.pid, {one_cpu})
    first.burn(0.7).freeze()
    second.freeze()

    running_ns, runnable_ns = kernel_accounts(first.pid)
    asked_ns = time.monotonic_ns()
    report = profctl.report("--pid", first.pid)
    answered_ns = time.monotonic_ns()

    assert runnable_ns > 0.3e9
    assert total(report, "running_ns") == pytest.approx(running_ns, rel=0.01)
    # Stolen time is in neither of the kernel's accounts, and counts as runnable.
    theft_ns = stolen_ns() - stolen_before_ns + TICK_NS
    assert 0.99 * runnable_ns <= total(report, "runnable_ns") <= 1.01 * runnable_ns + theft_ns
    lifetime_ns = sum(total(report, state) for state in STATES)
    assert 0.99 * (asked_ns - ready_ns) < lifetime_ns < 1.01 * (answered_ns - started_ns)


def test_total_of_a_process_that_no_sweep_met(build, spawn, profctl):
    process = spawn(build.workload("brief"), 5)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    running_ns = process.cpu_ns()
    process.wait()
    # The kernel goes on counting through the end of exit(), after its tracepoint.
    assert 5e6 <= total(profctl.report("--pid", process.pid), "running_ns") <= running_ns


def test_folded_weights_add_up_to_the_report(workload, profctl):
    pid = workload("duty").burn(0.2).kill().pid
    report = profctl.report("--pid", pid)
    lifetime_ns = sum(total(report, state) for state in STATES)
    assert weight(profctl.folded("--pid", pid)) * 1000 == pytest.approx(lifetime_ns, rel=0.001)


def test_last_leaves_out_what_is_older(workload, profctl):
    process = workload("spin").burn(0.2).freeze()
    frozen_s = time.monotonic()
    wait_until(lambda: time.monotonic() > frozen_s + 1.5, "the run to age")

    recent = profctl.report("--pid", process.pid, "--last", "1s")
    assert total(recent, "running_ns") == 0
    assert total(recent, "blocked_ns") == pytest.approx(1e9, rel=0.02)
    assert through(profctl.samples("--pid", process.pid, "--last", "5m"), "inner")
