"""Runs tests/workloads/churn.js, and checks the names in its stacks against their markers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .binaries import WORKLOADS, install, with_tmp
from .folded import Stack
from .process import Process, Processes

MARKERS = 61
# Every function gets machine code at once, and keeps a frame of its own.
FLAGS = ("--expose-gc", "--always-sparkplug", "--no-opt", "--no-compilation-cache")


@dataclass
class Verdicts:
    """Samples in a marker, by the name of its caller."""

    right: int = 0
    stale: int = 0
    unnamed: int = 0

    @property
    def total(self) -> int:
        return self.right + self.stale + self.unnamed


def start_churn(spawn: Processes, flag: str, directory: Path, run_ms: int, rest_ms: int) -> Process:
    """Its perf map or jitdump goes in `directory`."""
    argv = ("node", flag, *FLAGS, install(WORKLOADS / "churn.js", directory / "churn.js"))
    return spawn(*with_tmp(directory, *argv, run_ms, rest_ms), cwd=directory).wait_ready()


def judge(stacks: Sequence[Stack]) -> Verdicts:
    verdicts = Verdicts()
    for stack in stacks:
        # A sample in a marker's prologue lacks the frame of its caller.
        calls = re.search(r"runJob_\[j\];([^;]+);[~^]marker_(\d+)_\[j\]", ";".join(stack.user))
        if not calls:
            continue
        job = re.fullmatch(r"[~^]job_(\d+)_\[j\]", calls[1])
        if job and int(job[1]) % MARKERS == int(calls[2]):
            verdicts.right += stack.weight
        elif job or calls[1].endswith("_[j]"):
            verdicts.stale += stack.weight
        else:
            verdicts.unnamed += stack.weight
    return verdicts


def count_jobs(perf_map: Path) -> tuple[int, int]:
    """How many functions were compiled to be discarded, and at how many addresses."""
    starts = re.findall(r"^(\w+) \w+ JS:\^(?:job|litter)_", perf_map.read_text(), re.MULTILINE)
    return len(starts), len(set(starts))
