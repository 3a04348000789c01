"""What call paths should be."""

import re
from collections.abc import Sequence

from .folded import Stack, weight

# glibc's inner functions have these names only where libc6-dbg is installed.
MAIN = ("_start", "__libc_start_main", "__libc_start_call_main", "main")
THREAD = ("clone3", "start_thread")
SPIN = (*MAIN, "outer", "inner")
TWIN = (*MAIN, "twin_outer", "twin_inner")

# With the default rate of the tests, this much CPU time gives 200 samples.
ENOUGH_S = 0.2


def through(stacks: Sequence[Stack], function: str) -> list[Stack]:
    return [stack for stack in stacks if function in stack.user]


def assert_mostly(part: Sequence[Stack], stacks: Sequence[Stack], share: float = 0.9) -> None:
    """The rest allows for a program's start, and for the tick that ends a short run."""
    others = sorted((s for s in stacks if s not in part), key=lambda stack: -stack.weight)
    assert part and weight(part) >= share * weight(stacks), f"unexpected: {others[:5]}"


def assert_path(stacks: Sequence[Stack], path: Sequence[str], share: float = 0.9) -> None:
    """Nearly all of `stacks` reach the last function of `path`, and only ever by that path."""
    reaching = through(stacks, path[-1])
    for stack in reaching:
        assert (stack.marker, stack.physical[: len(path)]) == (None, tuple(path)), stack
    assert_mostly(reaching, stacks, share)


def assert_leaf_path(stacks: Sequence[Stack], path: Sequence[str]) -> None:
    """As assert_path(), where that function calls nothing."""
    assert_path(stacks, path)
    for stack in through(stacks, path[-1]):
        assert stack.physical == tuple(path), stack


def matching(stacks: Sequence[Stack], *patterns: str) -> list[Stack]:
    """The whole stacks whose physical frames, joined by ";", match the patterns so joined."""
    pattern = re.compile(";".join(patterns))
    return [s for s in stacks if not s.marker and pattern.fullmatch(";".join(s.physical))]
