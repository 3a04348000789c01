"""The shares of a threaded Python program's functions, by profd and by py-spy at the same time."""

import json
import math
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Daemon, Process, Processes, Stack, parse_folded
from scenario import FREQUENCY_HZ, Settings

SCRIPT = Path(__file__).parents[1] / "workloads/python/mix.py"
FUNCTIONS = ("count_primes", "hash_words", "encode_records", "scan_text")
OTHER = "(none of these)"
SIGMAS = 3


def has_gil(stack: Stack) -> bool:
    """Threads also use a little CPU to sleep and to queue for the GIL, which py-spy leaves out."""
    return not any(re.search("pthread_(cond|mutex)_|nanosleep", frame) for frame in stack.user)


def count_by_function(stacks: list[Stack]) -> Counter[str]:
    """py-spy writes "name (file:line)", and profd "name_[j]"."""
    counts: Counter[str] = Counter()
    for stack in stacks:
        frames = (stack.thread, *stack.frames)
        names = (frame.partition(" (")[0].removesuffix("_[j]") for frame in frames)
        counts[next((name for name in names if name in FUNCTIONS), OTHER)] += stack.weight
    return counts


def read_cpu_times(process: Process) -> Counter[str]:
    """Of each function, by the program's own reading of its threads' clocks."""
    assert process.popen.stdin
    process.popen.stdin.write(b"\n")
    return Counter(json.loads(process.read_line()))


def compare(name: str, ours: Counter[str], theirs: Counter[str]) -> str:
    """By the standard error of the difference of two proportions."""
    mine, other = ours[name] / ours.total(), theirs[name] / theirs.total()
    pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
    error = SIGMAS * math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
    verdict = "met" if abs(mine - other) <= error else "MISSED"
    shares = f"{mine:>12.1%}{other:>14.1%}{mine - other:>+16.1%}"
    return f"  {name:<44}{shares}  < {error:.1%}: {verdict}"


def run(settings: Settings) -> list[str]:
    if not shutil.which("py-spy"):
        return ["Python's functions: SKIPPED, since py-spy is not on PATH"]
    seconds = math.ceil(settings.seconds)
    with (
        Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon,
        Processes() as spawn,
        TemporaryDirectory() as directory,
    ):
        # py-spy samples the GIL's holder and profd what runs: the same, unless it is preempted.
        process = spawn("chrt", "--rr", 1, "/usr/bin/python3", SCRIPT).wait_ready().burn(1)
        output = Path(directory) / "py-spy.folded"
        spent_before = read_cpu_times(process)
        # Behind its target, py-spy would get a CPU just when that gives one up.
        spy = spawn(
            *("chrt", "--rr", 2, "py-spy", "record", "--gil", "--idle", "--nonblocking"),
            *("--rate", FREQUENCY_HZ, "--duration", seconds, "--output", output),
            *("--format", "raw", "--pid", process.pid),
            stdout=subprocess.DEVNULL,
        )
        assert spy.popen.wait() == 0, "py-spy failed"
        spent = read_cpu_times(process) - spent_before
        stacks = daemon.profctl.samples("--pid", process.pid, "--last", f"{seconds}s")
        ours = count_by_function([stack for stack in stacks if has_gil(stack)])
        theirs = count_by_function(parse_folded(output.read_text()))

    title = f"Python's functions, {seconds} s"
    return [
        f"{title:<46}{'profd':>12}{'py-spy':>14}{'difference':>16}  target",
        f"  {'samples':<44}{ours.total():>12}{theirs.total():>14}",
        *(compare(name, ours, theirs) for name in (*FUNCTIONS, OTHER)),
        "  by its own clocks: "
        + ", ".join(f"{name} {spent[name] / spent.total():.1%}" for name in FUNCTIONS),
    ]
