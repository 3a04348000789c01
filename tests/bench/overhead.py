"""With pgbench filling every CPU: what each profiler costs, and how soon it answers."""

import contextlib
import os
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import cost
import meter
from harness import Processes
from harness.process import descendants, tree_cpu_ns
from harness.programs import Postgres, Program
from meter import CPUS, Usage
from perf import Perf
from scenario import FREQUENCY_HZ, Row, Settings, table, time_ms

REPORTS = 11
# In periods: with one of a minute, the timeline has begun to drop its oldest.
SETTLING_PERIODS = 16


@dataclass(frozen=True)
class Reports:
    wall_ms: list[float]
    cpu_ms: float  # the median


@dataclass(frozen=True)
class Run:
    usage: Usage
    memory_mb: float
    reports: Reports


def start_pgbench(spawn: Processes) -> Program:
    return Postgres(spawn, scale=10).start_pgbench(clients=4 * CPUS)


def children_cpu_ns() -> int:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return int((usage.ru_utime + usage.ru_stime) * 1e9)


def time_reports(report: Callable[[], object], spent_ns: Callable[[], int], runs: int) -> Reports:
    wall_ms, cpu_ms = [], []
    for _ in range(runs):
        before_ns = spent_ns()
        wall_ms.append(time_ms(report))
        cpu_ms.append((spent_ns() - before_ns) / 1e6)
    return Reports(wall_ms, median(cpu_ms))


def measure_profd(settings: Settings, program: Program) -> tuple[Usage, Run, float]:
    """Its first period from exec on, its second, and its memory after the reports."""
    before = meter.read_machine()
    with meter.default_daemon(settings) as daemon:
        time.sleep(settings.seconds)
        warm = meter.read(daemon)
        memory_mb = median(meter.watch_memory_mb(daemon.pid, settings.seconds))
        steady = meter.read(daemon) - warm

        period = ("--last", f"{settings.seconds * 1000:.0f}ms")
        command = ("report", "--pid", program.root.pid, "--children", *period)
        reports = time_reports(
            # With a timeout, Python would poll for the exit.
            lambda: daemon.profctl(*command, timeout=None),
            lambda: tree_cpu_ns(daemon.pid) + children_cpu_ns(),
            REPORTS,
        )
        return warm - before, Run(steady, memory_mb, reports), cost.memory_bytes(daemon.pid) / 1e6


def list_lasting_pids() -> list[int]:
    """The server's and pgbench's. Later autovacuum workers are followed as children."""
    pids = []
    for pid in descendants(os.getpid()):
        with contextlib.suppress(OSError):
            command = Path(f"/proc/{pid}/cmdline").read_text()
            if command and "autovacuum worker" not in command:
                pids.append(pid)
    return pids


def measure_perf(settings: Settings, spawn: Processes, program: Program) -> tuple[Run, float]:
    """Its run, with the recorder as the daemon, and the megabytes that it wrote."""
    perf = Perf()
    perf.attach(spawn, program, list_lasting_pids())
    before, before_ns = meter.read_machine(), perf.recorder.cpu_ns()
    memory_mb = median(meter.watch_memory_mb(perf.recorder.pid, settings.seconds))
    machine = meter.read_machine() - before
    usage = Usage(machine.wall_ns, machine.busy_ns, daemon_ns=perf.recorder.cpu_ns() - before_ns)
    perf.detach()
    reports = time_reports(perf.report, children_cpu_ns, settings.runs)
    written_mb = perf.data.stat().st_size / 1e6
    perf.data.unlink()
    return Run(usage, memory_mb, reports), written_mb


def cpu_rows(first: Usage, ours: Run, theirs: Run) -> list[Row]:
    us, them = ours.usage, theirs.usage
    sampling, recording = us.percent(us.total_ns), them.percent(them.total_ns)
    our_sum = sampling + us.percent(ours.reports.cpu_ms * 1e6)
    their_sum = recording + them.percent(theirs.reports.cpu_ms * 1e6)
    return [
        Row("  machine busy", "%", us.percent(us.busy_ns), them.percent(them.busy_ns)),
        Row("  CPU", "%", sampling, recording, below=0.25),
        *us.part_rows(),
        Row("    sweeps", "Hz", us.sweeps / us.wall_ns * 1e9),
        Row("    all of it, for each CPU sample", "us", us.total_ns / us.samples / 1e3),
        Row("  the same with one report", "%", our_sum, their_sum, below=their_sum / 3),
        Row("  CPU in the first period, start included", "%", first.percent(first.total_ns)),
        *first.part_rows(),
    ]


def report_rows(ours: Reports, theirs: Reports) -> list[Row]:
    our_ms, their_ms = median(ours.wall_ms), median(theirs.wall_ms)
    return [
        Row("  first report", "ms", ours.wall_ms[0], theirs.wall_ms[0]),
        Row("  report, median", "ms", our_ms, their_ms, below=30),
        Row("    times faster than perf's", "", their_ms / our_ms, at_least=10),
        Row("    its CPU time, in all processes", "ms", ours.cpu_ms, theirs.cpu_ms),
    ]


def run(settings: Settings) -> list[str]:
    with Processes() as spawn:
        program = start_pgbench(spawn)
        first, ours, reported_mb = measure_profd(settings, program)
        theirs, written_mb = measure_perf(settings, spawn, program)

    rows = [
        *cpu_rows(first, ours, theirs),
        Row("  memory", "MB", ours.memory_mb, theirs.memory_mb, below=40),
        Row("  memory just after the reports", "MB", reported_mb),
        Row("  written to disk", "MB", None, written_mb),
        *report_rows(ours.reports, theirs.reports),
    ]
    return [
        *table(f"PostgreSQL under pgbench, {settings.seconds:g} s at {FREQUENCY_HZ} Hz", rows),
        f"  CPU is a share of all {CPUS} CPUs. The figures are of the daemon's second period.",
        "  perf's figures leave out its copying of stacks in the interrupt; profd's include it.",
    ]


def run_settled(settings: Settings) -> list[str]:
    with Processes() as spawn:
        start_pgbench(spawn)
        with meter.default_daemon(settings) as daemon:
            early_mb = [
                median(meter.watch_memory_mb(daemon.pid, settings.seconds))
                for _ in range(SETTLING_PERIODS)
            ]
            before = meter.read(daemon)
            readings_mb = meter.watch_memory_mb(daemon.pid, 2 * settings.seconds)
            usage = meter.read(daemon) - before

    rows = [
        Row("  CPU", "%", usage.percent(usage.total_ns), below=0.25),
        *usage.part_rows(),
        Row("  memory", "MB", median(readings_mb), below=40),
        Row("    its highest reading", "MB", max(readings_mb)),
    ]
    return [
        *table(f"pgbench, after {SETTLING_PERIODS * settings.seconds:g} s", rows, rival=""),
        f"  MB in each period before: {' '.join(f'{mb:.0f}' for mb in early_mb)}.",
    ]
