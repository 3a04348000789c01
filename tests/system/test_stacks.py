"""Stacks that are hard to walk come out whole, with exactly the right frames."""

import itertools
import time

import pytest
from conftest import TEST_HZ
from harness import wait_until, weight
from harness.paths import (
    MAIN,
    THREAD,
    assert_leaf_path,
    assert_mostly,
    assert_path,
    matching,
    through,
)
from harness.waits import settle

IN_HANDLER = (*MAIN, "provoke", "faults_at_entry", "__restore_rt", "on_signal", "inner")
BIG_STACKS = {"deep": ["deep"] * 700, "wide": ["wide"] * 30, "untouched": ["untouched"]}


def paused_stacks(profctl, pid):
    settle(pid)
    return wait_until(
        lambda: through(profctl.folded("--pid", pid, "--state", "blocked"), "pause"), "a sweep", 0.1
    )


@pytest.mark.parametrize("layout", ["", "_static", "_static_pie", "_no_pie", "_lld", "_mold"])
def test_callback_from_libc(sample, layout):
    stacks = sample("callback" + layout)
    # qsort jumps to qsort_r, whose merge sort halves the eight numbers three times.
    merges = [r"msort_with_tmp(\.part\.0)?"] * 3
    whole = matching(stacks, *MAIN, "sort_numbers", "qsort_r", *merges, "compare")
    assert whole == through(stacks, "compare")
    assert_mostly(whole, stacks)


@pytest.mark.parametrize("shape", BIG_STACKS)
@pytest.mark.parametrize("where, root", [("main", MAIN), ("thread", THREAD)])
def test_big_stack(sample, shape, where, root):
    stacks = sample("big_stack", shape, where)
    assert_path(stacks, (*root, "descend", *BIG_STACKS[shape], "bottom"))


@pytest.mark.parametrize("shape", BIG_STACKS)
def test_big_stack_while_blocked(workload, profctl, shape):
    stacks = paused_stacks(profctl, workload("big_stack", shape, "blocked").pid)
    assert_leaf_path(stacks, (*MAIN, "descend", *BIG_STACKS[shape], "bottom", "pause"))


@pytest.mark.parametrize("args", [(), ("alternate",)], ids=["own stack", "alternate stack"])
def test_signal_handler(sample, args):
    assert_leaf_path(sample("signal_handler", *args), IN_HANDLER)


def test_blocked_on_the_alternate_stack(workload, profctl):
    stacks = paused_stacks(profctl, workload("signal_handler", "alternate", "blocked").pid)
    assert_path(stacks, (*IN_HANDLER, "pause"))


def test_makecontext_stack(sample):
    assert_leaf_path(sample("coroutine"), ("__start_context", "coroutine_main", "inner"))


def test_vdso(workload, profctl):
    process, since = workload("vdso"), f"@{time.time()}"
    pid = process.burn(0.3).freeze().pid
    stacks = profctl.samples("--pid", pid, "--since", since)
    assert_path(stacks, (*MAIN, "read_clock"))

    in_vdso = r"((__vdso_)?clock_gettime|\[vdso\]\+0x[0-9a-f]+)"
    below_libc = matching(stacks, *MAIN, "read_clock", f"clock_gettime(;{in_vdso})+")
    assert below_libc == [s for s in through(stacks, "read_clock") if len(s.physical) > 6]
    assert_mostly(below_libc, stacks, 0.3)
    [thread] = profctl.threads("--pid", pid, "--comm", "vdso")
    assert "[vdso]" in [module["name"] for module in thread["modules"]]


@pytest.mark.parametrize("offset", [0, 11], ids=["before the push", "after the push"])
def test_plt(sample, offset):
    assert_leaf_path(sample("plt", offset), (*MAIN, "call_through_plt", "getppid@plt"))


def test_prologue_and_epilogue(sample):
    stacks = sample("prologue")
    whole = matching(stacks, *MAIN, "caller(;slow_prologue|;frameless_leaf)?")
    assert_mostly(whole, stacks)
    assert_path(stacks, (*MAIN, "caller", "slow_prologue"), share=0.2)


def test_from_user_code_into_the_kernel(sample):
    stacks = sample("read_file", "/dev/zero")
    assert_path(stacks, (*MAIN, "read_again"))

    # The loader reads files too, before main.
    reading = [stack for stack in through(stacks, "main") if "vfs_read" in stack.kernel]
    assert reading == matching(reading, *MAIN, "read_again", "pread(64)?")
    assert_mostly(reading, stacks, 0.7)
    for stack in reading:
        assert stack.frames[: len(stack.user)] == stack.user
        assert stack.kernel[0].startswith("entry_SYSCALL_64")


def test_call_as_the_last_instruction(sample):
    assert_leaf_path(sample("last_call"), (*MAIN, "ends_in_call", "spins_at_entry"))


@pytest.mark.parametrize(
    "name, root", [("many_stacks", MAIN), ("many_stacks_fp", ("_start", "main"))]
)
def test_thousands_of_stacks_stay_apart(start_daemon, workload, name, root):
    profctl = start_daemon("--freq", 4999).profctl
    paths = itertools.product(["left", "right"], repeat=11)
    expected = {(*root, *turns, "leaf") for turns in paths}
    process = workload(name)

    # Each round gives a path five samples on average, so chance cannot hide one for ten rounds.
    for _ in range(10):
        process.burn(2)
        seen = {s.physical for s in through(profctl.samples("--pid", process.pid), "leaf")}
        if len(seen) >= len(expected):
            break
    assert not seen - expected
    assert not expected - seen


def test_work_in_step_with_the_sampling_timer(sample):
    stacks = sample("lockstep", TEST_HZ, seconds=3)
    # A sampler in lockstep sees one function alone. Successive samples of one that drifts are not
    # independent, so binomial bounds do not apply.
    assert 0.15 < weight(through(stacks, "on_tick")) / weight(stacks) < 0.45
