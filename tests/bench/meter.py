"""What a daemon spends over a stretch of time, and what it samples and loses in it."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cost
from harness import Daemon
from harness.process import cpu_ns
from harness.varlink import Client
from scenario import Row, Settings

CPUS = os.cpu_count() or 1
MEMORY_READINGS = 6
# The harness turns the governor off unless the configuration names its budget.
DEFAULTS = "cpu_budget = 1%"
# The counters of what never reached the timeline.
DROPS = ("samples", "events", "mappings", "threads")


@dataclass(frozen=True)
class Usage:
    """Counters since the daemon started, or the difference of two such readings."""

    wall_ns: int
    busy_ns: int  # of the whole machine
    bpf_ns: int = 0
    daemon_ns: int = 0
    workers_ns: int = 0
    samples: int = 0
    sweeps: int = 0
    losses: Counter[str] = field(default_factory=Counter)

    def __sub__(self, earlier: "Usage") -> "Usage":
        return Usage(**{name: value - vars(earlier)[name] for name, value in vars(self).items()})

    @property
    def total_ns(self) -> int:
        return self.bpf_ns + self.daemon_ns + self.workers_ns

    def percent(self, ns: float, cpus: int = CPUS) -> float:
        return 100 * ns / (self.wall_ns * cpus)

    def part_rows(self, cpus: int = CPUS) -> list[Row]:
        return [
            Row("    BPF programs", "%", self.percent(self.bpf_ns, cpus)),
            Row("    daemon, with its sweeps", "%", self.percent(self.daemon_ns, cpus)),
            Row("    workers", "%", self.percent(self.workers_ns, cpus)),
        ]

    def lost_row(self) -> Row:
        return Row("  samples and events lost", "", sum(self.losses[n] for n in DROPS), below=1)

    def describe_losses(self) -> str:
        counts = ", ".join(f"{name} {count}" for name, count in self.losses.items() if count)
        return f"  Loss counters that rose: {counts or 'none'}."


def read_machine() -> Usage:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    busy_ns = (user + nice + system + irq + softirq) * 10**9 // os.sysconf("SC_CLK_TCK")
    return Usage(time.monotonic_ns(), busy_ns)


def read_status(daemon: Daemon) -> Any:
    """Not through profctl, since one more process would give the daemon work."""
    with Client(daemon.socket) as client:
        return client.call("Status")


def read(daemon: Daemon) -> Usage:
    status, machine, daemon_ns = read_status(daemon), read_machine(), cpu_ns(daemon.pid)
    return Usage(
        machine.wall_ns,
        machine.busy_ns,
        cost.bpf_run_ns(daemon.pid),
        daemon_ns,
        # Its reading of the kernel's accounts. Ours has only whole ticks for a worker that ended.
        status["worker_cpu_ns"],
        status["cpu_samples"],
        status["sweeps"],
        Counter({loss["name"]: loss["value"] for loss in status["losses"]}),
    )


def watch(daemon: Daemon, seconds: float) -> Usage:
    before = read(daemon)
    time.sleep(seconds)
    return read(daemon) - before


def watch_memory_mb(pid: int, seconds: float) -> list[float]:
    readings = []
    for _ in range(MEMORY_READINGS):
        time.sleep(seconds / MEMORY_READINGS)
        readings.append(cost.memory_bytes(pid) / 1e6)
    return readings


@contextlib.contextmanager
def default_daemon(settings: Settings) -> Iterator[Daemon]:
    """A figure is void if the governor paid for it with a lower rate."""
    with cost.bpf_statistics(), Daemon(settings.build, config=DEFAULTS) as daemon:
        yield daemon
        assert not read_status(daemon)["rate_reductions"], "the governor lowered a rate"
