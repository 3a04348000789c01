"""The shares of a threaded Python program's functions, by profd and by py-spy at the same time."""

import math
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Daemon, Processes, Stack, parse_folded
from harness.process import FAVOURED
from scenario import FREQUENCY_HZ, Settings

SCRIPT = Path(__file__).parents[1] / "workloads/python_mix.py"
FUNCTIONS = ("count_primes", "hash_words", "encode_records", "scan_text")
OTHER = "(none of these)"
SIGMAS = 3


def count_by_function(stacks: list[Stack]) -> Counter[str]:
    """py-spy writes "name (file:line)", and profd "name_[j]"."""
    counts: Counter[str] = Counter()
    for stack in stacks:
        frames = (stack.thread, *stack.frames)
        names = (frame.partition(" (")[0].removesuffix("_[j]") for frame in frames)
        counts[next((name for name in names if name in FUNCTIONS), OTHER)] += stack.weight
    return counts


def compare(name: str, ours: Counter[str], theirs: Counter[str]) -> str:
    """By the standard error of the difference of two proportions."""
    mine, other = ours[name] / ours.total(), theirs[name] / theirs.total()
    pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
    error = SIGMAS * math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
    verdict = "met" if abs(mine - other) <= error else "MISSED"
    return f"  {name:<44}{mine:>12.1%}{other:>14.1%}{mine - other:>+16.1%}  < {error:.1%}: {verdict}"


def run(settings: Settings) -> list[str]:
    if not shutil.which("py-spy"):
        return ["Python's functions: SKIPPED, since py-spy is not on PATH"]
    seconds = math.ceil(settings.seconds)
    with (
        Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon,
        Processes() as spawn,
        TemporaryDirectory() as directory,
    ):
        process = spawn(*FAVOURED, "/usr/bin/python3", SCRIPT).favour().wait_ready().burn(1)
        output = Path(directory) / "py-spy.folded"
        # py-spy samples the GIL's holder and profd what runs: the same, while it has a CPU.
        spy = spawn(
            *(*FAVOURED, "py-spy", "record", "--gil", "--nonblocking", "--format", "raw"),
            *("--rate", FREQUENCY_HZ, "--duration", seconds, "--output", output),
            *("--pid", process.pid),
            stdout=subprocess.DEVNULL,
        )
        assert spy.favour().popen.wait() == 0, "py-spy failed"
        stacks = daemon.profctl.samples("--pid", process.pid, "--last", f"{seconds}s")
        ours, theirs = map(count_by_function, (stacks, parse_folded(output.read_text())))

    title = f"Python's functions, {seconds} s"
    return [
        f"{title:<46}{'profd':>12}{'py-spy':>14}{'difference':>16}  target",
        f"  {'samples':<44}{ours.total():>12}{theirs.total():>14}",
        *(compare(name, ours, theirs) for name in (*FUNCTIONS, OTHER)),
    ]
