"""With pgbench filling every CPU: what each profiler costs, and how soon it answers."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import cost
from harness import Daemon, Processes
from harness.process import cpu_ns, tree_cpu_ns
from harness.programs import Postgres, Program
from perf import Perf
from scenario import FREQUENCY_HZ, Row, Settings, table, time_ms

CPUS = os.cpu_count() or 1
SLICES = 5
REPORTS = 11
WARM_UP_S = 3


@dataclass(frozen=True)
class Slice:
    cpu_percent: dict[str, float]  # of the whole machine, by meter
    memory_mb: float


def busy_ns() -> int:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) * 10**9 // os.sysconf("SC_CLK_TCK")


def watch(pid: int, meters: dict[str, Callable[[], int]], seconds: float) -> list[Slice]:
    time.sleep(WARM_UP_S)
    slices = []
    for _ in range(SLICES):
        start_ns = time.monotonic_ns()
        before = {name: meter() for name, meter in meters.items()}
        time.sleep(seconds / SLICES)
        used = {name: meter() - before[name] for name, meter in meters.items()}
        capacity_ns = (time.monotonic_ns() - start_ns) * CPUS
        percents = {name: 100 * ns / capacity_ns for name, ns in used.items()}
        slices.append(Slice(percents, cost.memory_bytes(pid) / 1e6))
    return slices


def cpu(slices: list[Slice], *meters: str) -> float:
    return median(sum(part.cpu_percent[meter] for meter in meters) for part in slices)


def memory(slices: list[Slice]) -> float:
    return median(part.memory_mb for part in slices)


def measure_profd(settings: Settings, program: Program) -> tuple[list[Slice], list[float], float]:
    """Its cost while it samples, the time of each report, and its memory after them."""
    with cost.bpf_statistics(), Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon:
        meters: dict[str, Callable[[], int]] = {
            "machine": busy_ns,
            "bpf": lambda: cost.bpf_run_ns(daemon.pid),
            "daemon": lambda: cpu_ns(daemon.pid),
            "processes": lambda: tree_cpu_ns(daemon.pid),
        }
        slices = watch(daemon.pid, meters, settings.seconds)
        period = ("--last", f"{settings.seconds * 1000:.0f}ms")
        report = ("report", "--pid", program.root.pid, "--children", *period)
        reports_ms = [time_ms(lambda: daemon.profctl(*report)) for _ in range(REPORTS)]
        return slices, reports_ms, cost.memory_bytes(daemon.pid) / 1e6


def run(settings: Settings) -> list[str]:
    perf = Perf()
    with Processes() as spawn:
        program = Postgres(spawn, scale=10).start_pgbench(clients=4 * CPUS)
        ours, our_ms, reported_mb = measure_profd(settings, program)

        perf.attach(spawn, program)
        pid = perf.recorder.pid
        theirs = watch(pid, {"machine": busy_ns, "perf": lambda: cpu_ns(pid)}, settings.seconds)
        perf.detach()
        their_ms = [time_ms(perf.report) for _ in range(settings.runs)]

    workers = median(s.cpu_percent["processes"] - s.cpu_percent["daemon"] for s in ours)
    rows = [
        Row("  machine busy", "%", cpu(ours, "machine"), cpu(theirs, "machine")),
        Row("  profiler's CPU", "%", cpu(ours, "bpf", "processes"), cpu(theirs, "perf"), below=1),
        Row("    BPF programs", "%", cpu(ours, "bpf")),
        Row("    daemon, with its sweeps", "%", cpu(ours, "daemon")),
        Row("    workers", "%", max(workers, 0)),
        Row("  memory while sampling", "MB", memory(ours), memory(theirs), below=64),
        Row("  memory just after the reports", "MB", reported_mb, below=64),
        Row("  written to disk", "MB", None, perf.data.stat().st_size / 1e6),
        Row("  first report", "ms", our_ms[0], their_ms[0]),
        Row("  report, median", "ms", median(our_ms), median(their_ms), below=100),
    ]
    perf.data.unlink()
    return [
        *table(f"PostgreSQL under pgbench, {settings.seconds:g} s at {FREQUENCY_HZ} Hz", rows),
        f"  CPU is a share of all {CPUS} CPUs, the median of {SLICES} slices. perf's leaves out",
        "  unwinding, which waits for its report, and copying stacks, which its target pays for.",
    ]
