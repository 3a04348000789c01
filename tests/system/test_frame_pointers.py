"""Programs that keep frame pointers throughout are walked in the kernel, and stay right."""

import pytest
from harness import weight
from harness.paths import assert_mostly, assert_path, matching, through

GO_MAIN = (r"runtime\.goexit", r"runtime\.main", r"main\.main", r"main\.outer")


@pytest.fixture
def walk(workload, profctl):
    """Runs a workload past the warm-up, and gives its stacks and the share walked since."""

    def run(name):
        process = workload(name).burn(0.5)
        # A query waits for the unwind rules, which the daemon needs to judge the program.
        profctl.samples("--pid", process.pid)
        process.burn(0.3)
        before = profctl.status()["walked_samples"]
        samples_before = weight(profctl.samples("--pid", process.pid))
        process.burn(0.5).freeze()
        stacks = profctl.samples("--pid", process.pid)
        walked = profctl.status()["walked_samples"] - before
        return stacks, walked / (weight(stacks) - samples_before)

    return run


def test_c_with_frameless_leaves_and_half_built_frames(walk):
    stacks, walked_share = walk("prologue_fp")
    assert walked_share > 0.8
    for leaf in ("slow_prologue", "frameless_leaf"):
        assert_path(stacks, ("_start", "main", "caller", leaf), share=0.1)


def test_go(walk):
    stacks, walked_share = walk("spin_go")
    assert walked_share > 0.8

    # The runtime preempts by a signal, so its frames can follow any of the program's.
    direct = matching(stacks, *GO_MAIN, r"main\.inner(;.*)?")
    indirect = matching(stacks, *GO_MAIN, r"main\.framed", r"main\.inner(;.*)?")
    in_leaf = [stack for stack in through(stacks, "main.inner") if stack.user[-1] == "main.inner"]
    assert [stack for stack in in_leaf if stack not in direct + indirect] == []
    assert_mostly(direct, stacks, 0.3)
    assert_mostly(indirect, stacks, 0.3)


def test_program_without_frame_pointers_is_never_walked(walk):
    _, walked_share = walk("callback")
    assert walked_share == 0
