"""Native calls are counted and timed exactly, and the program computes what it would untraced."""

import json
import re
import subprocess

import pytest
from harness import Daemon, wait_until
from harness.tracing import ask, code_of
from harness.varlink import Client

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


def test_calls_beyond_the_room_for_frames_are_counted_as_too_deep(trace):
    rows, left_out, (calls, *_) = trace("recurse", "call_shapes", "abyss")
    too_deep = left_out.pop("too_deep")
    assert too_deep >= 135_000 - 14 - 131_072 and not any(left_out.values())
    assert counts(rows) == {"recurse": calls - too_deep} and calls == 135_000 + ROUNDS - 1


def test_calls_beyond_the_room_for_stacks_are_counted_as_lost(trace):
    rows, left_out, (calls,) = trace("main.meet", "recursive_go", "crowd")
    assert left_out["lost"] >= calls - 32_768 > 0
    assert counts(rows) == {"main.meet": calls - left_out["lost"]}


def test_a_conditional_tail_jump_ends_a_call_only_when_it_is_taken(trace):
    rows, left_out, printed = trace("if_* taken", "exits", "conditions")
    found = counts(rows)
    assert [found.pop("taken")] == printed == [16 * 16]
    assert list(found.values()) == [32] * 16 and not any(left_out.values())


def test_each_of_many_functions_has_its_own_count(trace):
    rows, left_out, _ = trace("crowd_*", "exits", "crowd")
    assert [rows[name]["count"] for name in sorted(rows)] == list(range(1, 201))
    assert not any(left_out.values())


def test_clones_that_share_a_piece_keep_their_own_calls(profctl, build):
    words = ("--format", "json", "--function", "split", "--", build.workload("exits"), "clones")
    table = json.loads(profctl("calls", *words))
    assert sorted(row["count"] for row in table["functions"]) == [ROUNDS, 2 * ROUNDS, 3 * ROUNDS]
    assert not any(table["left_out"].values())


def test_probes_that_cost_too_much_are_taken_out(start_daemon, workload, spawn):
    # So low that even a process that hardly gets a CPU exceeds it.
    profctl = start_daemon(config="trace_max_cost = 1").profctl
    process = workload("timed_calls")
    untouched = code_of(process.pid)
    words = f"calls --format json --duration 1h --function traced --pid {process.pid}"
    client = spawn(profctl.program, *words.split(), env=profctl.env, stderr=subprocess.DEVNULL)
    wait_until(lambda: code_of(process.pid) != untouched, "the probes")

    # Traced, these would take many minutes.
    ask(process, 100_000_000)
    table = json.loads(client.read_line())
    assert table["ended"]["reason"] == "cost" and table["cost_per_call_ns"] > 0
    assert code_of(process.pid) == untouched


def test_a_child_that_its_client_does_not_hold_is_guarded(start_daemon, workload):
    process = workload("timed_calls")
    with Client(start_daemon(config="trace_max_cost = 1").socket) as client:
        client.call("StartTrace", pid=process.pid, functions=["traced"])
        ask(process, 100_000_000)
        assert "of its time" in client.call("StopTrace")["calls"]["trace"]["ending_detail"]


def test_a_command_may_be_slowed_and_is_told_the_cost(start_daemon, build):
    profctl = start_daemon(config="trace_max_cost = 1").profctl
    words = ("--format", "json", "--function", "step", "--", build.workload("counted"), 40_000)
    result = profctl.run("calls", *words)
    table = json.loads(result.stdout)
    assert [row["count"] for row in table["functions"]] == [40_000]
    assert table["cost_per_call_ns"] > 0
