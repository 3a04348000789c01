"""pgbench at raised rates, with the governor off: one sample's cost, and a large host's load."""

import math
import time

import cost
import meter
from harness import Daemon, Processes
from harness.binaries import tool
from meter import CPUS
from overhead import start_pgbench
from scenario import FREQUENCY_HZ, Row, Settings, table

FAST_HZ = 999
MAX_HZ = 10000
LARGE_HOST_SAMPLES_PER_S = 128 * FREQUENCY_HZ
TIMELINE_BYTES = 64 << 20


def run_per_sample(settings: Settings) -> list[str]:
    interrupt_us = float(tool(settings.build.workload("timer_cost"))) / 1e3
    with Processes() as spawn, cost.bpf_statistics():
        start_pgbench(spawn)
        with Daemon(settings.build, config=f"frequency = {FAST_HZ}") as daemon:
            time.sleep(settings.seconds / 6)
            fast = meter.watch(daemon, settings.seconds / 6)
            daemon.reload(f"frequency = {FREQUENCY_HZ}")
            slow = meter.watch(daemon, settings.seconds / 6)

    def extra_us(fast_ns: int, slow_ns: int) -> float:
        extra_samples = fast.samples / fast.wall_ns - slow.samples / slow.wall_ns
        return (fast_ns / fast.wall_ns - slow_ns / slow.wall_ns) / extra_samples / 1e3

    total_us, bpf_us = extra_us(fast.total_ns, slow.total_ns), extra_us(fast.bpf_ns, slow.bpf_ns)
    rows = [
        Row("  one more sample", "us", total_us, below=10),
        Row("    BPF programs", "us", bpf_us),
        Row("    daemon and workers", "us", total_us - bpf_us),
        Row(f"  BPF programs at {FREQUENCY_HZ} Hz, each", "us", slow.bpf_ns / slow.samples / 1e3),
        Row("  the timer interrupt, besides", "us", interrupt_us),
    ]
    return [
        *table("CPU for each running sample, under pgbench", rows, rival=""),
        f"  One more is the difference in CPU between {FREQUENCY_HZ} and {FAST_HZ} Hz, over that in"
        " samples.",
    ]


def run_flood(settings: Settings) -> list[str]:
    hz = min(MAX_HZ, math.ceil(LARGE_HOST_SAMPLES_PER_S / CPUS))
    with Processes() as spawn, cost.bpf_statistics():
        start_pgbench(spawn)
        with Daemon(settings.build, config=f"frequency = {hz}") as daemon:
            # An idle CPU takes no samples, so the rate has to make up for pgbench's pauses.
            trial = meter.watch(daemon, settings.seconds / 12)
            shortfall = LARGE_HOST_SAMPLES_PER_S / (trial.samples / trial.wall_ns * 1e9)
            hz = min(MAX_HZ, math.ceil(hz * shortfall * 1.1))
            daemon.reload(f"frequency = {hz}")

            before = meter.read(daemon)
            peak_mb = max(meter.watch_memory_mb(daemon.pid, settings.seconds / 2))
            whole = meter.read(daemon)
            room_mb = (TIMELINE_BYTES - meter.read_status(daemon)["timeline_bytes"]) / 1e6

    usage = whole - before
    rate = usage.samples / usage.wall_ns * 1e9
    rows = [
        Row("  samples", "/s", rate, at_least=LARGE_HOST_SAMPLES_PER_S),
        whole.lost_row(),
        Row("  memory, highest reading", "MB", peak_mb, below=128),
        Row("    plus the room left in the timeline", "MB", peak_mb + room_mb, below=128),
        Row("  CPU, of one core", "%", usage.percent(usage.total_ns, cpus=1)),
        *usage.part_rows(cpus=1),
    ]
    title = f"pgbench at {hz} Hz for {settings.seconds / 2:g} s"
    return [*table(title, rows, rival=""), whole.describe_losses()]
