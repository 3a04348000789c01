"""What it costs to watch threads that do nothing, at the default settings."""

import os
import time

import cost
import meter
from harness import Processes
from harness.process import descendants
from harness.programs import Postgres, Redis
from scenario import Row, Settings, table

IDLE_THREADS = 200
THREADS_PER_PROCESS = 10
SLEEPERS = 10000
# Until then its WAL writer wakes five times a second, as it does after any write.
POSTGRES_HIBERNATES_S = 30


def count_threads() -> int:
    return sum(len(os.listdir(f"/proc/{pid}/task")) for pid in (1, *descendants(1)))


def measure(settings: Settings, title: str, target_percent: float | None) -> list[str]:
    with meter.default_daemon(settings) as daemon:
        time.sleep(settings.seconds / 4)
        usage = meter.watch(daemon, settings.seconds / 2)
        memory_mb = cost.memory_bytes(daemon.pid) / 1e6

    rows = [
        Row("  CPU, of one core", "%", usage.percent(usage.total_ns, cpus=1), below=target_percent),
        *usage.part_rows(cpus=1),
        Row("  sweeps", "Hz", usage.sweeps / usage.wall_ns * 1e9),
        Row("  memory", "MB", memory_mb),
    ]
    return table(f"{title}, {settings.seconds / 2:g} s", rows, rival="")


def run_idle(settings: Settings) -> list[str]:
    with Processes() as spawn:
        # Its background processes wake on timers, as some do on any host.
        Postgres(spawn, "autovacuum=off")
        while (missing := IDLE_THREADS - count_threads()) > 0:
            workers = min(missing, THREADS_PER_PROCESS) - 1
            spawn(settings.build.workload("pool"), workers).wait_ready()
        time.sleep(POSTGRES_HIBERNATES_S)
        idle = measure(settings, f"An idle host of {IDLE_THREADS} threads", 0.15)
        Redis(spawn)
        return [*idle, *measure(settings, "With a Redis that wakes 10 times a second", None)]


def run_sleepers(settings: Settings) -> list[str]:
    with Processes() as spawn:
        spawn(settings.build.workload("pool"), SLEEPERS).wait_ready()
        return measure(settings, f"{SLEEPERS:,} sleeping threads", 1.5)
