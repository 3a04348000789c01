"""What the kernel alone charges for samples and sweeps under pgbench, at profd's default rates."""

import time
from dataclasses import dataclass

import cost
import meter
from harness import Daemon, Processes
from harness.binaries import tool
from meter import CPUS
from overhead import start_pgbench
from rates import FAST_HZ
from scenario import FREQUENCY_HZ, Row, Settings, table

SWEEP_HZ = 19


@dataclass(frozen=True)
class Bare:
    """Each for one second."""

    snapshots: float
    snapshot_bytes: float
    snapshots_ns: float
    sweeps: float
    sweeps_ns: float


def measure(settings: Settings, hz: int, seconds: float) -> Bare:
    program = settings.build.directory / "tests/bench/bare/bare"
    totals = tool(program, program.with_suffix(".bpf.o"), str(hz), str(SWEEP_HZ), str(seconds))
    return Bare(*(int(total) / seconds for total in totals.split()))


def percent(ns_per_s: float) -> float:
    return 100 * ns_per_s / (1e9 * CPUS)


def measure_without_stalls(settings: Settings) -> float:
    """profd's own share, were it to give up blocked stalls of under 1.6 s."""
    with cost.bpf_statistics(), Daemon(settings.build, config="sweep_frequency = 1") as daemon:
        time.sleep(settings.seconds / 2)
        usage = meter.watch(daemon, settings.seconds / 2)
    return usage.percent(usage.total_ns)


def run(settings: Settings) -> list[str]:
    with Processes() as spawn:
        start_pgbench(spawn)
        slow = measure(settings, FREQUENCY_HZ, settings.seconds / 3)
        fast = measure(settings, FAST_HZ, settings.seconds / 6)
        without_stalls = measure_without_stalls(settings)

    extra_ns = (fast.snapshots_ns - slow.snapshots_ns) / (fast.snapshots - slow.snapshots)
    rows = [
        Row(f"  a snapshot at {FREQUENCY_HZ} Hz", "us", slow.snapshots_ns / slow.snapshots / 1e3),
        Row("    its size", "kB", slow.snapshot_bytes / slow.snapshots / 1e3),
        Row("  one more snapshot", "us", extra_ns / 1e3),
        Row(f"  a sweep at {SWEEP_HZ} Hz, with waking", "us", slow.sweeps_ns / slow.sweeps / 1e3),
        Row("  CPU, of the machine", "%", percent(slow.snapshots_ns + slow.sweeps_ns)),
        Row("    snapshots", "%", percent(slow.snapshots_ns)),
        Row("    sweeps", "%", percent(slow.sweeps_ns)),
        Row("  profd itself, with one sweep a second", "%", without_stalls),
    ]
    return [
        *table("Bare programs in place of profd, under pgbench", rows, rival=""),
        "  The bare programs identify, unwind, name and store nothing, and take no sleeper's stack.",
    ]
