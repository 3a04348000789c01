"""Folded stacks, parsed strictly: a malformed line fails the test that reads it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

STATES = ("[runnable]", "[blocked]", "[waiting]", "[spinning]")
MARKERS = ("[truncated]", "[unsampled]", "[stack unavailable]")


@dataclass(frozen=True)
class Stack:
    thread: str
    marker: str | None
    frames: tuple[str, ...]  # root first, with their _[k] and _[i] suffixes
    state: str  # "running", or one of STATES without its brackets
    weight: int

    @property
    def user(self) -> tuple[str, ...]:
        return tuple(frame for frame in self.frames if not frame.endswith("_[k]"))

    @property
    def physical(self) -> tuple[str, ...]:
        """The user frames that are not inlined."""
        return tuple(frame for frame in self.user if not frame.endswith("_[i]"))

    @property
    def kernel(self) -> tuple[str, ...]:
        return tuple(frame[:-4] for frame in self.frames if frame.endswith("_[k]"))

    def __repr__(self) -> str:
        frames = self.frames
        if len(frames) > 40:
            frames = (*frames[:20], f"({len(frames) - 40} more)", *frames[-20:])
        path = ";".join((self.thread, *filter(None, [self.marker]), *frames))
        return f"{path} ({self.state}) {self.weight}"


def parse_folded(text: str) -> list[Stack]:
    stacks = []
    for line in text.split("\n")[:-1]:
        match = re.fullmatch(r"([^\x00-\x1f\x7f-\x9f]+) (\d+)", line)
        assert match, f"not a folded stack: {line!r}"
        thread, *frames = match[1].split(";")
        marker = frames.pop(0) if frames and frames[0] in MARKERS else None
        state = frames.pop()[1:-1] if frames and frames[-1] in STATES else "running"
        stacks.append(Stack(thread, marker, tuple(frames), state, int(match[2])))
    return stacks


def weight(stacks: Iterable[Stack]) -> int:
    return sum(stack.weight for stack in stacks)
