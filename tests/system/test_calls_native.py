"""Native calls are counted and timed exactly, and the program computes what it would untraced."""

import json
import re
import subprocess

import pytest
from harness import Daemon, wait_until
from harness.tracing import ask, code_of

ROUNDS = 30


@pytest.fixture(scope="module")
def daemon(build):
    with Daemon(build, config="trace_max_cost = 100") as unguarded:
        yield unguarded


@pytest.fixture
def trace(profctl, build):
    """The rows by name, what was left out, and the numbers that the program printed."""

    def run(functions, name, *args):
        words = ("--function", *functions.split(), "--", build.workload(name), *args)
        result = profctl.run("calls", "--format", "json", *words)
        printed = re.search(r"^result (.*)", result.stderr, re.MULTILINE)
        assert result.returncode == 0 and printed, result.stderr
        table = json.loads(result.stdout)
        rows = {row["name"]: row for row in table["functions"]}
        return rows, table["left_out"], [int(word) for word in printed[1].split()]

    return run


def counts(rows):
    return {name: row["count"] for name, row in rows.items()}


def test_a_chain_has_exact_counts_and_its_own_times(trace):
    rows, left_out, (_, all_ns, *slept_ns) = trace("a b c", "call_shapes", "chain")
    assert counts(rows) == dict.fromkeys("abc", ROUNDS) and not any(left_out.values())

    # Whatever the load, each took its sleep and at most the time that nobody slept.
    awake_ns = all_ns - sum(slept_ns)
    for name, own_ms, own_ns, callees in zip("abc", (1, 2, 4), slept_ns, ("abc", "bc", "c")):
        row = rows[name]
        assert ROUNDS * own_ms * 1e6 <= own_ns <= row["exclusive_ns"] <= own_ns + awake_ns
        assert row["inclusive_ns"] == sum(rows[each]["exclusive_ns"] for each in callees)
        assert row["min_ns"] <= row["median_ns"] <= row["p99_ns"] <= row["max_ns"]
        # Of 30 calls, the 99th percentile is the longest.
        assert row["p99_ns"] == pytest.approx(row["max_ns"], rel=0.02)


def test_recursion_and_a_tail_call(trace):
    rows, left_out, printed = trace("recurse jump_on", "call_shapes", "recursion")
    assert counts(rows) == {"recurse": 100 * ROUNDS, "jump_on": ROUNDS}
    assert printed[0] == 100 * ROUNDS and not any(left_out.values())


def test_calls_left_by_longjmp_are_counted_apart(trace):
    rows, left_out, printed = trace("survive escape", "call_shapes", "longjmp")
    assert counts(rows) == {"survive": ROUNDS, "escape": 20}
    assert printed[0] == 20 and left_out["abandoned"] == 10


def test_children_are_neither_counted_nor_harmed(trace):
    rows, _, printed = trace("recurse", "call_shapes", "fork")
    assert counts(rows) == {"recurse": ROUNDS} and printed[0] == 8 * ROUNDS


def test_exceptions_pass_through_traced_frames(trace):
    rows, left_out, printed = trace("inner middle outer", "throwing")
    assert counts(rows) == {"outer": 100, "middle": 50, "inner": 50}
    assert printed == [50 * 1001] and left_out["abandoned"] == 100


def test_deep_recursion_on_moving_go_stacks(trace):
    rows, left_out, printed = trace("main.descend", "recursive_go")
    assert counts(rows) == {"main.descend": 15000}
    assert printed == [15000] and not any(left_out.values())


def test_probes_that_cost_too_much_are_taken_out(start_daemon, workload, spawn):
    profctl = start_daemon().profctl
    process = workload("timed_calls")
    untouched = code_of(process.pid)
    words = f"calls --format json --duration 50s --function traced --pid {process.pid}"
    client = spawn(profctl.program, *words.split(), env=profctl.env, stderr=subprocess.DEVNULL)
    wait_until(lambda: code_of(process.pid) != untouched, "the probes")

    # Traced, these would take many minutes.
    ask(process, 300_000_000)
    table = json.loads(client.read_line())
    assert table["ended"]["reason"] == "cost" and table["cost_per_call_ns"] > 0
    assert code_of(process.pid) == untouched
