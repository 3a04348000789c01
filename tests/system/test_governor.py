"""Past a budget profd slows down or sheds, says so, keeps its totals right, and recovers."""

import os
import time
from pathlib import Path

import pytest
from harness import wait_until, weight
from harness.varlink import Client

FAST_HZ = 9999


def cpu_config(cores, hz=FAST_HZ):
    percent = 100 * cores / os.cpu_count()
    return f"frequency = {hz}\ncpu_budget = {percent:.6f}%\nbudget_window = 1s\n"


def await_status(daemon, condition, what):
    with Client(daemon.socket) as client:
        return wait_until(lambda: condition(s := client.call("Status")) and s, what, 0.1)


def is_slowed(status):
    return "cpu_limited_since_unix_ns" in status


def losses(status):
    return {loss["name"]: loss["value"] for loss in status["losses"]}


def assert_running_time_is_the_kernels(daemon, pid):
    threads = daemon.profctl.threads("--pid", pid, "--last", "5m")
    kernel_ns = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
    assert sum(thread["running_ns"] for thread in threads) == pytest.approx(kernel_ns, rel=0.01)


def test_rates_fall_totals_hold_and_rates_return(start_daemon, workload):
    daemon = start_daemon(config=cpu_config(0.025))
    # Several, so that they get enough of a machine that is busy with other work.
    processes = [workload("shares") for _ in range(8)]
    status = await_status(daemon, lambda s: s["base_frequency_hz"] < FAST_HZ, "a lower rate")
    assert status["configured_frequency_hz"] == FAST_HZ
    assert status["cpu_limited_percent"] > status["cpu_budget_percent"]
    assert time.time() - 60 < status["cpu_limited_since_unix_ns"] / 1e9 <= time.time()
    assert status["bpf_timed_ns"] > 0

    processes[0].burn(0.1)
    for process in processes:
        process.freeze()
    assert_running_time_is_the_kernels(daemon, processes[0].pid)

    await_status(daemon, lambda s: not is_slowed(s) and s["frequency_hz"] == FAST_HZ, "recovery")
    assert "over the CPU budget" in daemon.log() and "full rates again" in daemon.log()


def test_at_the_floor_reports_state_the_rate_and_leases_get_theirs(start_daemon, workload):
    daemon = start_daemon(config=cpu_config(0.00001, hz=99) + "history_window = 500ms\n")
    process = workload("shares")
    status = await_status(daemon, lambda s: s["base_frequency_hz"] <= 49, "a lower rate")
    text = daemon.profctl("status")
    assert "Slowed    since" in text and "Hz instead of 99" in text
    assert 'profd_governor_limited{budget="cpu"} 1' in daemon.profctl(
        "status", "--format", "prometheus"
    )

    later = workload("shares").burn(1.5).freeze()
    live = daemon.profctl.report("--pid", later.pid)
    # At the floor there are only some 20 samples, so it is the achieved rate that can be exact.
    samples = weight(daemon.profctl.samples("--pid", later.pid))
    achieved_hz = samples / (live["totals"]["running_ns"] / 1e9)
    assert live["quality"]["cpu_hz"] == pytest.approx(achieved_hz, rel=0.01)
    assert 0 < achieved_hz < 65
    leased = daemon.profctl.report("--pid", process.pid, "--duration", "1s", "--freq", 999)
    assert leased["quality"]["cpu_hz"] > 600
    assert daemon.log().count("over the CPU budget") == 1
    assert daemon.profctl.status()["rate_reductions"] >= status["rate_reductions"] > 0

    daemon.stop()
    successor = start_daemon("--state-dir", daemon.directory / "state")
    stored = successor.profctl.report("--pid", later.pid, "--last", "5m")
    assert stored["quality"]["cpu_hz"] == pytest.approx(live["quality"]["cpu_hz"], rel=0.05)


def test_reload_lifts_the_budget(start_daemon, workload):
    daemon = start_daemon(config=cpu_config(0.00001))
    workload("shares")
    await_status(daemon, lambda s: s["frequency_hz"] < FAST_HZ, "a lower rate")
    daemon.reload(f"frequency = {FAST_HZ}\ncpu_budget = off\n")
    await_status(daemon, lambda s: not is_slowed(s) and s["frequency_hz"] == FAST_HZ, "recovery")


def test_what_a_client_asks_for_is_not_charged(start_daemon, workload):
    # Writing a window and reading new modules are rightly charged, and may outweigh a lease.
    daemon = start_daemon(config="budget_window = 1s\nhistory = no\n")
    process = workload("shares").burn(0.3)
    daemon.profctl.report("--all", "--duration", "0.2s", "--freq", FAST_HZ)
    daemon.profctl.report("--all")
    charged_ns = daemon.profctl.status()["cpu_charged_ns"]
    before = await_status(daemon, lambda s: s["cpu_charged_ns"] > charged_ns, "a review")
    daemon.profctl.report("--pid", process.pid, "--duration", "2s", "--freq", FAST_HZ)
    after = daemon.profctl.status()

    parts = ("daemon_cpu_ns", "worker_cpu_ns", "bpf_timed_ns")
    spent_ns = sum(after[part] - before[part] for part in parts)
    assert 0 < after["cpu_charged_ns"] - before["cpu_charged_ns"] < spent_ns / 2


def test_private_daemon_is_not_governed(start_daemon):
    daemon = start_daemon("--on-demand", config=cpu_config(0.00001) + "memory_budget = 1M\n")
    status = daemon.profctl.status()
    assert (status["cpu_budget_percent"], status["memory_budget_bytes"]) == (0, 0)


def test_shedding_memory_leaves_no_hole(start_daemon, workload):
    # Windows are written more rarely than the timeline would be shed if it did not wait for them.
    daemon = start_daemon(config="memory_budget = 1M\nbudget_window = 1s\nhistory_window = 2s\n")
    process = workload("shares").burn(2).freeze()
    frozen_s = time.monotonic()
    status = await_status(
        daemon,
        lambda s: s["history_ns"] / 1e9 < time.monotonic() - frozen_s and losses(s)["shed_tables"],
        "the samples to leave memory",
    )
    assert losses(status)["shed_timeline"] > 0
    assert status["memory_limited_bytes"] > status["memory_budget_bytes"] == 1 << 20
    assert "Shedding  since" in daemon.profctl("status")

    assert_running_time_is_the_kernels(daemon, process.pid)
    assert "sixty" in daemon.profctl("report", "--pid", process.pid, "--last", "5m")
    assert daemon.log().count("over the memory budget") == 1

    daemon.reload("memory_budget = 1G\n")
    await_status(daemon, lambda s: "memory_limited_since_unix_ns" not in s, "recovery")
