"""The share of user stacks that reach an entry point, with both profilers on one run."""

import time

from harness import Daemon, Processes, Stack, weight
from harness.programs import PROGRAMS, Program, gxx_command, gxx_executables
from perf import Perf
from scenario import Row, Settings, table

# Enough samples to tell 99% from 100% in a few seconds.
FREQUENCY_HZ = 499


def compare(name: str, program: Program, stacks: list[Stack], perf: Perf) -> Row:
    ours, theirs = program.whole_share(stacks), perf.whole_share(program)
    perf.data.unlink()
    return Row(f"  {name}, {weight(stacks)} samples", "%", 100 * ours, 100 * theirs, at_least=99)


def measure_running(daemon: Daemon, name: str, seconds: float) -> Row:
    perf = Perf(FREQUENCY_HZ)
    with Processes() as spawn:
        program = PROGRAMS[name](spawn)
        perf.attach(spawn, program)
        time.sleep(seconds)
        period = ("--last", f"{seconds * 1000:.0f}ms")
        stacks = daemon.profctl.samples("--pid", program.root.pid, "--children", *period)
        perf.detach()
    return compare(name, program, stacks, perf)


def measure_gxx(daemon: Daemon) -> Row:
    perf = Perf(FREQUENCY_HZ)
    with Processes() as spawn:
        perf.record(spawn, gxx_command())
    family = daemon.profctl.samples("--pid", perf.recorder.pid, "--children")
    stacks = [stack for stack in family if stack.thread in ("g++", "cc1plus", "as")]
    return compare("g++", Program(perf.recorder, gxx_executables()), stacks, perf)


def run(settings: Settings) -> list[str]:
    seconds = max(settings.seconds / len(PROGRAMS), 1)
    with Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon:
        rows = [measure_running(daemon, name, seconds) for name in PROGRAMS if name != "g++"]
        # In some runs perf 6.1 unwinds next to nothing in cc1plus, so it gets its best one.
        compilations = [measure_gxx(daemon) for _ in range(settings.runs)]
        rows.append(max(compilations, key=lambda row: row.perf or 0))
    return table(f"Whole user stacks at {FREQUENCY_HZ} Hz", rows)
