"""What it costs to see threads that wait: a dump of many, and a pair that switch all the time."""

import os
from statistics import median

from harness import Daemon, Processes, Profctl
from harness.binaries import tool
from harness.waits import settle
from scenario import FREQUENCY_HZ, Row, Settings, table, time_ms

THREADS = 1000
ROUND_MS = 500


def dump_ms(profctl: Profctl, pid: int) -> float:
    def dump() -> None:
        text = profctl("stacks", "--pid", pid)
        assert f"{THREADS:,} threads" in text and "take_job" in text, text

    return time_ms(dump)


def eu_stack_ms(pid: int) -> float:
    def dump() -> None:
        assert tool("eu-stack", "--pid", pid).count("take_job") == THREADS

    return time_ms(dump)


def measure_dump(settings: Settings) -> list[str]:
    runs = range(settings.runs)
    with Processes() as spawn:
        pid = spawn(settings.build.workload("pool"), THREADS).wait_ready().pid
        settle(pid)
        private = median(dump_ms(Profctl(settings.build.profctl), pid) for _ in runs)
        theirs = median(eu_stack_ms(pid) for _ in runs)
        settle(pid)
        with Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon:
            first = dump_ms(daemon.profctl, pid)
            ours = median(dump_ms(daemon.profctl, pid) for _ in runs)

    rows = [
        Row("  stacks", "ms", ours, theirs, below=round(theirs / 5)),
        Row("  the first, from a daemon just started", "ms", first, theirs),
        Row("  with a private daemon", "ms", private, theirs),
    ]
    return table(f"{THREADS} idle threads, median of {settings.runs}", rows, rival="eu-stack")


def round_trips(settings: Settings) -> float:
    """A second, on one CPU: across two, the time goes to waking a CPU and not to switching."""
    cpu = max(os.sched_getaffinity(0))
    program = settings.build.workload("ping_pong")
    return float(tool("taskset", "--cpu-list", cpu, program, ROUND_MS))


def round_trips_profiled(settings: Settings) -> float:
    with Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon:
        # A daemon reads each file once in its life, which is no part of its steady cost.
        round_trips(settings)
        rate = round_trips(settings)
        assert daemon.profctl.samples("--comm", "ping_pong"), "profd did not see the ping-pong"
        return rate


def measure_ping_pong(settings: Settings) -> list[str]:
    rounds = max(2, round(settings.seconds * 1000 / ROUND_MS / 2))
    alone, profiled = [], []
    for _ in range(rounds):
        round_trips(settings)
        alone.append(round_trips(settings))
        profiled.append(round_trips_profiled(settings))

    losses = sorted(100 * (1 - ours / bare) for bare, ours in zip(alone, profiled))
    rows = [
        Row("  round trips without profd", "k/s", median(alone) / 1000),
        Row("  round trips with profd", "k/s", median(profiled) / 1000),
        Row("  throughput lost, median of the pairs", "%", median(losses), below=2),
        Row("    lower quartile", "%", losses[rounds // 4]),
        Row("    upper quartile", "%", losses[-1 - rounds // 4]),
    ]
    return table(f"Pipe ping-pong, {rounds} alternating pairs", rows)


def run(settings: Settings) -> list[str]:
    return [*measure_dump(settings), "", *measure_ping_pong(settings)]
