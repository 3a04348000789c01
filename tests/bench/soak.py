"""Keeps one daemon under every kind of trouble at once, and judges it. ./dev soak starts it."""

import argparse
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import cost
from harness import Build, Daemon, Processes
from harness.process import tree_cpu_ns
from harness.varlink import Client
from soak_load import STORM_EXECS, THREADS, Ledger, Load

CLIENTS = 200
ROUND_S = 20  # a storm and a killed worker
ROUNDS_PER_POOL = 6
STATUS_EVERY_S = 0.5
READING_EVERY_S = 5
STATUS_LIMIT_MS = 1000
# The timeline fills for 15 minutes, so growth is judged between the last two quarters of the run.
GROWTH = 1.05
SLACK = {"memory_mb": 2, "descriptors": 10, "threads": 2}


@dataclass(frozen=True)
class Reading:
    memory_mb: float
    descriptors: int
    threads: int


class Monitor(threading.Thread):
    """Times `Status` on a new connection each time, and reads the daemon's size from /proc."""

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon=True)
        self.watched = daemon
        self.status_ms: list[float] = []
        self.readings: list[Reading] = []
        self.stopping = threading.Event()
        self.finished = False

    def run(self) -> None:
        proc = Path(f"/proc/{self.watched.pid}")
        read_at = 0.0
        while not self.stopping.wait(STATUS_EVERY_S):
            start = time.monotonic()
            with Client(self.watched.socket) as client:
                client.call("Status")
            self.status_ms.append((time.monotonic() - start) * 1000)
            if start - read_at >= READING_EVERY_S:
                read_at = start
                counts = (len(os.listdir(proc / part)) for part in ("fd", "task"))
                self.readings.append(Reading(cost.memory_bytes(self.watched.pid) / 1e6, *counts))
        self.finished = True


def keep_troubling(load: Load, monitor: Monitor, seconds: float) -> None:
    start = time.monotonic()
    rounds = 0
    while time.monotonic() - start < seconds:
        rounds += 1
        load.kill_worker()
        load.storm()
        load.check_library_names(ROUND_S)
        if rounds % ROUNDS_PER_POOL == 0:
            load.replace_threads()
            minutes = (time.monotonic() - start) / 60
            print(f"{minutes:4.1f} min: {monitor.readings[-1]}", file=sys.stderr, flush=True)
        time.sleep(max(0, start + rounds * ROUND_S - time.monotonic()))


Verdict = tuple[bool, str]


def judge_growth(readings: Sequence[Reading], field: str) -> Verdict:
    values = [getattr(reading, field) for reading in readings]
    n = len(values)
    quarters = [median(values[n * i // 4 : n * (i + 1) // 4]) for i in range(4)]
    shown = ", ".join(f"{value:.0f}" for value in quarters)
    is_flat = quarters[3] <= quarters[2] * GROWTH + SLACK[field]
    return is_flat, f"{field}: medians of the quarters {shown}; peak {max(values):.0f}"


def judge_status(monitor: Monitor) -> Verdict:
    times = sorted(monitor.status_ms)
    return monitor.finished and times[-1] < STATUS_LIMIT_MS, (
        f"status: {len(times)} answers, median {median(times):.1f} ms, "
        f"99th percentile {times[len(times) * 99 // 100]:.0f} ms, worst {times[-1]:.0f} ms"
    )


def judge_losses(ledger: Ledger, losses: dict[str, int]) -> list[Verdict]:
    """Whatever is missing from the reports must be in a counter."""
    missing = ledger.processes - ledger.processes_seen
    counted = losses["events"] + losses["threads"]
    seen_share = ledger.storm_cpu_seen_ns / ledger.storm_cpu_ns
    unreadable = losses["files"] + losses["hurried"] + losses["worker_restarts"]
    return [
        (
            0 <= missing <= counted,
            f"storms: {ledger.storms} of {STORM_EXECS} execs and as many forks; "
            f"{missing} of {ledger.processes} processes missing, {counted} counted as lost",
        ),
        (
            abs(seen_share - 1) <= 0.02 + missing / ledger.processes,
            f"their CPU time: {100 * seen_share:.1f}% of the {ledger.storm_cpu_ns / 1e9:.0f} s "
            "that the kernel gave their parents",
        ),
        (
            ledger.threads_missed <= counted,
            f"threads: {ledger.pools} pools of {THREADS}; {ledger.threads_missed} missing",
        ),
        (
            0 < ledger.workers_killed <= losses["worker_restarts"],
            f"workers: {ledger.workers_killed} killed, {losses['worker_restarts']} counted",
        ),
        (
            ledger.library_samples > 0 == ledger.library_misnamed
            and (ledger.library_unnamed == 0 or unreadable > 0),
            f"libraries: of {ledger.library_samples} samples, {ledger.library_misnamed} misnamed "
            f"and {ledger.library_unnamed} unnamed",
        ),
    ]


def judge_clients(outcomes: dict[str, int]) -> Verdict:
    is_right = "ask, answered" in outcomes and not any("wrong" in kind for kind in outcomes)
    return is_right, "clients: " + "; ".join(f"{k} {n}" for k, n in sorted(outcomes.items()))


def soak(build: Build, seconds: float, say: Callable[[str], None]) -> list[Verdict]:
    with Daemon(build, config="cpu_budget = 1%") as daemon, Processes() as spawn:
        load = Load(build, daemon, spawn)
        pids = (load.churner.pid, spawn(build.workload("pool"), 8).wait_ready().pid)
        script = Path(__file__).with_name("soak_clients.py")
        crowd = spawn(sys.executable, script, daemon.socket, CLIENTS, *pids)
        monitor = Monitor(daemon)
        monitor.start()
        try:
            keep_troubling(load, monitor, seconds)
        except BaseException:
            say(daemon.log()[-4000:])
            raise
        monitor.stopping.set()
        monitor.join()
        outcomes = json.loads(crowd.popen.communicate()[0])

        status: dict[str, Any] = daemon.profctl.status()
        losses = {loss["name"]: loss["value"] for loss in status["losses"]}
        cpu_percent = 100 * tree_cpu_ns(daemon.pid) / status["uptime_ns"] / status["cpus"]
        say(f"{status['cpu_samples']} samples; {cpu_percent:.1f}% of the machine, queries included")
        say("losses: " + ", ".join(f"{name} {n}" for name, n in losses.items() if n))
    return [
        (True, "the daemon ran throughout, and stopped cleanly"),
        judge_status(monitor),
        *(judge_growth(monitor.readings, field) for field in SLACK),
        *judge_losses(load.ledger, losses),
        judge_clients(outcomes),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="memory is not flat before 30")
    minutes = parser.parse_args().minutes
    if minutes < 1:
        parser.error("--minutes must be at least 1")

    verdicts = soak(Build(Path(os.environ["PROFD_BUILD"])), minutes * 60, print)
    for passed, text in verdicts:
        print("ok    " if passed else "FAILED", text)
    return 0 if all(passed for passed, _ in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
