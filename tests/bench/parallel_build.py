"""Compilers on every CPU, which start after the daemon: whole stacks, losses and cost."""

import time
from pathlib import Path

import meter
from harness import Processes, weight
from harness.programs import Program, gxx_command, gxx_executables
from meter import CPUS
from perf import Perf
from scenario import Row, Settings, table

JOBS = CPUS + 1


def start_build(spawn: Processes) -> Program:
    script = 'while "$@"; do :; done & ' * JOBS + "wait"
    root = spawn("/bin/sh", "-c", script, "sh", *gxx_command())
    return Program(root, [Path("/bin/sh"), *gxx_executables()])


def measure_perf(spawn: Processes, build: Program, seconds: float) -> float:
    """Its share of whole stacks. Its CPU time says nothing, since it spins once a compiler exits."""
    perf = Perf()
    perf.attach(spawn, build)
    time.sleep(seconds)
    perf.detach()
    build.root.kill()
    whole = perf.whole_share(build)
    perf.data.unlink()
    return whole


def run(settings: Settings) -> list[str]:
    seconds = settings.seconds * 2 / 3
    with Processes() as spawn:
        with meter.default_daemon(settings) as daemon:
            time.sleep(settings.seconds / 20)
            before = meter.read(daemon)
            build = start_build(spawn)
            time.sleep(seconds)
            usage = meter.read(daemon) - before
            stacks = daemon.profctl.samples("--pid", build.root.pid, "--children")
        their_whole = measure_perf(spawn, build, settings.seconds / 6)

    whole = 100 * build.whole_share(stacks)
    rows = [
        Row("  machine busy", "%", usage.percent(usage.busy_ns)),
        Row(f"  whole stacks, of {weight(stacks)}", "%", whole, 100 * their_whole, at_least=99.5),
        usage.lost_row(),
        Row("  CPU, of the machine", "%", usage.percent(usage.total_ns), below=1),
        *usage.part_rows(),
    ]
    return [
        *table(f"{JOBS} g++ jobs at once, {seconds:g} s", rows),
        usage.describe_losses(),
        "  profd's CPU includes its first reading of the compiler.",
    ]
