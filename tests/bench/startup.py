"""The time from starting a profiler until it samples."""

import time
from statistics import median

import cost
import meter
from harness import Daemon, Processes, wait_until
from harness.process import tree_cpu_ns
from harness.programs import Program
from perf import Perf
from scenario import Row, Settings, table, time_ms

POLL_S = 0.001


def measure_profd(settings: Settings) -> tuple[float, float]:
    """Wall and CPU time, to a sample after the socket listens: a report would omit earlier ones."""
    start = time.perf_counter()
    with Daemon(settings.build, config=meter.DEFAULTS, poll_s=POLL_S) as daemon:
        earlier = cost.sampler_runs(daemon.pid)
        wait_until(lambda: cost.sampler_runs(daemon.pid) > earlier, "a sample", POLL_S)
        return (time.perf_counter() - start) * 1000, tree_cpu_ns(daemon.pid) / 1e6


def measure_perf(spawn: Processes, program: Program) -> tuple[float, float]:
    """Only until it says that it records."""
    perf = Perf()
    times_ms = time_ms(lambda: perf.attach(spawn, program)), perf.recorder.cpu_ns() / 1e6
    perf.detach()
    return times_ms


def run(settings: Settings) -> list[str]:
    runs = range(2 * settings.runs + 1)
    with Processes() as spawn, cost.bpf_statistics():
        program = Program(spawn(settings.build.workload("spin")).wait_ready(), [])
        our_wall, our_cpu = zip(*(measure_profd(settings) for _ in runs))
        their_wall, their_cpu = zip(*(measure_perf(spawn, program) for _ in runs))
    rows = [
        Row("  start to first sample", "ms", median(our_wall), median(their_wall), below=300),
        Row("    its CPU time", "ms", median(our_cpu), median(their_cpu)),
    ]
    return table(f"Starting beside a busy thread, median of {len(runs)}", rows)
