"""Calls of Python functions, through the USDT probes of Debian's python3."""

import json
import re
import shutil

import pytest
from harness import Daemon, wait_until
from harness.binaries import WORKLOADS, tool
from harness.tracing import ask, code_of, counts, rows_by_name
from harness.varlink import Client

PYTHON = "/usr/bin/python3"
SCRIPT = WORKLOADS / "python/calls.py"
ROUNDS = 50


@pytest.fixture(scope="module")
def semaphores():
    """Their addresses, by probe. The interpreter is not position-independent."""
    found = re.findall(r"Name: (\w+)\n.*Semaphore: (\w+)", tool("readelf", "--notes", PYTHON))
    if "function__entry" not in dict(found):
        pytest.skip(f"{PYTHON} has no function__entry probe")
    return {name: int(address, 16) for name, address in found}


@pytest.fixture(scope="module")
def daemon(build, semaphores):
    with Daemon(build, config="trace_max_functions = 20\ntrace_max_cost = 100") as started:
        yield started


@pytest.fixture
def target(spawn):
    return spawn(PYTHON, SCRIPT).wait_ready()


def trace(client, target, action, *globs, **options):
    client.call("StartTrace", pid=target.pid, functions=globs, **options)
    answer = json.loads(ask(target, action))
    return client.call("StopTrace"), answer


def raised(pid, semaphores):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        return {name for name, at in semaphores.items() if memory.seek(at) and any(memory.read(2))}


def test_a_chain_has_exact_counts_and_its_own_times(client, target):
    ask(target, "chain")  # From now on its bytecode is specialized.
    reply, slept_ns = trace(client, target, "chain", "a", "b", "c")
    rows = rows_by_name(reply)
    assert counts(reply) == dict.fromkeys("abc", ROUNDS)
    assert {(row["kind"], row["module"]) for row in rows.values()} == {("python", "calls.py")}

    # Whatever the load, each took its sleep and at most the time that nobody slept.
    awake_ns = slept_ns["all"] - sum(slept_ns[name] for name in "abc")
    for name, own_ms, callees in (("a", 1, "abc"), ("b", 2, "bc"), ("c", 4, "c")):
        assert ROUNDS * own_ms * 1e6 <= slept_ns[name] <= rows[name]["exclusive_ns"]
        assert rows[name]["exclusive_ns"] <= slept_ns[name] + awake_ns
        assert rows[name]["inclusive_ns"] == sum(rows[each]["exclusive_ns"] for each in callees)
    for name, ms in (("a", 7), ("b", 6), ("c", 4)):
        assert ms * 1e6 <= rows[name]["min_ns"] <= rows[name]["inclusive_ns"] / ROUNDS


def test_a_command_is_counted_from_its_start(profctl):
    options = ("--format", "json", "--function", "calls.py::?")
    document = json.loads(profctl("calls", *options, "--", PYTHON, SCRIPT, "now"))
    found = {row["name"]: row["count"] for row in document["functions"]}
    assert found == dict.fromkeys("abc", ROUNDS)


def test_exceptions_unwind_and_each_resumption_is_a_call(client, target):
    reply, answer = trace(client, target, "tangle", "python/c*.py::*", "python*.py::*")
    assert answer == 3
    assert counts(reply) == {"tangle": 1, "fails": 5, "yields": 4, "awaits": 2}
    assert not {"abandoned", "unmatched", "unclosed"} & reply["calls"]["trace"].keys()


def test_threads_have_their_own_stacks(client, target):
    reply, _ = trace(client, target, "threads", "c", "nap", per_thread=True)
    rows = [row for row in reply["calls"]["rows"] if row["name"] == "c"]
    assert len({row["tid"] for row in rows} - {target.pid}) == 3
    assert all(row["count"] == 1 and row["exclusive_ns"] < row["inclusive_ns"] for row in rows)


def test_a_frame_that_ran_before_the_trace_is_not_counted(client, target):
    ask(target, "waits")
    reply, _ = trace(client, target, "go on", "waits")
    assert counts(reply) == {} and reply["calls"]["trace"]["unmatched"] == 1


def test_wildcards_reach_native_code_only_through_a_module(client, target):
    def start(*globs):
        started = client.call("StartTrace", pid=target.pid, functions=globs)
        client.call("StopTrace")
        return started["functions"], started["python"]

    assert start("*") == (0, True)
    assert start("getppid") == (1, True)
    assert start("libc.so*::getppi?") == (1, False)


def test_functions_beyond_the_limit_are_counted_as_lost(client, target):
    reply, _ = trace(client, target, "many", "made_*")
    assert counts(reply) == {f"made_{number}": 1 for number in range(20)}
    assert reply["calls"]["trace"]["lost"] == 80
    assert "trace_max_functions" in reply["calls"]["notes"][0]


def test_a_build_without_probes_is_refused(client, spawn, scratch):
    shutil.copy(PYTHON, scratch / "python3")
    image = (scratch / "python3").read_bytes()
    (scratch / "python3").write_bytes(image.replace(b"\0function__entry\0", b"\0function__other\0"))
    target = spawn(scratch / "python3", SCRIPT).wait_ready()
    client.send("StartTrace", pid=target.pid, functions=["a"])
    assert "--with-dtrace" in client.receive_error()[1]


def test_slow_bytecode_ends_a_trace_and_a_crash_leaves_nothing(start_daemon, spawn, semaphores):
    daemon = start_daemon(config="trace_max_cost = 1")
    busy, idle = (spawn(PYTHON, SCRIPT).wait_ready() for _ in range(2))
    before = code_of(idle.pid)
    with Client(daemon.socket) as client:
        client.call("StartTrace", pid=busy.pid, functions=["a"])
        busy.favour().popen.stdin.write(b"spins\n")
        wait_until(lambda: not client.call("CheckTrace")["running"], "the guard")
        assert "of its time" in client.call("StopTrace")["calls"]["trace"]["ending_detail"]
        assert not raised(busy.pid, semaphores)
        busy.kill()

        client.call("StartTrace", pid=idle.pid, functions=["a"])
        assert raised(idle.pid, semaphores) == {"function__entry", "function__return", "line"}
        daemon.kill()
    wait_until(lambda: code_of(idle.pid) == before, "the probes to go")
    wait_until(lambda: not raised(idle.pid, semaphores), "the semaphores to fall")
