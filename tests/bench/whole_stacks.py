"""The share of user stacks that reach an entry point, with both profilers on one run."""

import time

from harness import Daemon, Processes, weight
from harness.programs import PROGRAMS
from perf import Perf
from scenario import Row, Settings, table

# Enough samples to tell 99% from 100% in a few seconds.
FREQUENCY_HZ = 499


def measure(settings: Settings, name: str, seconds: float) -> Row:
    perf = Perf(FREQUENCY_HZ)
    with Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon, Processes() as spawn:
        program = PROGRAMS[name](spawn)
        perf.attach(spawn, program)
        time.sleep(seconds)
        period = ("--last", f"{seconds * 1000:.0f}ms")
        stacks = daemon.profctl.samples("--pid", program.root.pid, "--children", *period)
        perf.detach()
    ours, theirs = program.whole_share(stacks), perf.whole_share(program)
    perf.data.unlink()
    return Row(f"  {name}, {weight(stacks)} samples", "%", 100 * ours, 100 * theirs, at_least=99)


def run(settings: Settings) -> list[str]:
    seconds = max(settings.seconds / len(PROGRAMS), 1)
    rows = [measure(settings, name, seconds) for name in PROGRAMS]
    return table(f"Whole user stacks, {seconds:g} s each at {FREQUENCY_HZ} Hz", rows)
