"""The daemon's side of a trace: who may have one, its limits, and what it leaves behind."""

import shutil
from pathlib import Path

import pytest
from harness import Daemon, wait_until
from harness.tracing import ask, code_of, counts
from harness.users import ALICE, GROUP, OPERATOR
from harness.varlink import Client

CONFIG = f"group = {GROUP}\nmax_traces = 2\ntrace_max_functions = 3\ntrace_max_cost = 100"


@pytest.fixture(scope="module")
def daemon(build):
    with Daemon(build, config=CONFIG) as started:
        yield started


def refusal(client, pid, *globs):
    client.send("StartTrace", pid=pid, functions=globs)
    return client.receive_error()


def test_a_trace_counts_in_the_program_and_its_libraries(client, workload):
    target = workload("on_request")
    before = code_of(target.pid)
    started = client.call("StartTrace", pid=target.pid, functions=["step_*", "libc.so*::getppid"])
    assert started["functions"] == 3
    ask(target, 5)
    assert counts(client.call("GetCalls")) == {"step_one": 5, "step_two": 5, "getppid": 5}
    assert client.refusal("StartTrace", pid=target.pid, functions=["main"]) == "LimitExceeded"
    ask(target, 2)
    assert client.call("CheckTrace") == {"running": True}
    assert counts(client.call("StopTrace")) == {"step_one": 7, "step_two": 7, "getppid": 7}
    assert code_of(target.pid) == before
    assert client.refusal("GetCalls") == "Failed"


def test_the_table_outlives_a_process_whose_file_was_deleted(client, workload, build, scratch):
    shutil.copy(build.workload("on_request"), scratch / "copy")
    target = workload(scratch / "copy")
    (scratch / "copy").unlink()
    client.call("StartTrace", pid=target.pid, functions=["copy::step_one"])
    ask(target, 4)
    target.kill()
    wait_until(lambda: not client.call("CheckTrace")["running"], "the trace to end")
    assert counts(client.call("StopTrace")) == {"step_one": 4}


def test_a_trace_ends_with_the_main_thread_and_says_so(client, workload):
    target = workload("on_request")
    client.call("StartTrace", pid=target.pid, functions=["step_one"])
    ask(target, 4)
    ask(target, -1)
    # The kernel wakes the successor before it announces the exit.
    status = Path(f"/proc/{target.pid}/status")
    wait_until(lambda: "State:\tZ" in status.read_text(), "the main thread to exit")
    ask(target, 3)
    wait_until(lambda: not client.call("CheckTrace")["running"], "the trace to end")
    reply = client.call("StopTrace")
    assert counts(reply) == {"step_one": 4}
    assert "main thread exited" in reply["calls"]["trace"]["ending_detail"]
    assert "main thread" in refusal(client, target.pid, "step_one")[1]


def test_a_process_that_exits_with_threads_has_exited(client, spawn):
    script = "import os, threading; threading.Thread(target=threading.Event().wait).start(); "
    script += "print('ready', flush=True); input(); os._exit(0)"
    target = spawn("/usr/bin/python3", "-c", script).wait_ready()
    client.call("StartTrace", pid=target.pid, functions=["libc.so*::getppid"])
    target.popen.stdin.write(b"\n")
    wait_until(lambda: not client.call("CheckTrace")["running"], "the trace to end")
    assert client.call("StopTrace")["calls"]["trace"]["ending"] == 1


def test_a_program_in_a_container_is_traced(client, spawn, build, scratch):
    script = f'mount -t tmpfs none {scratch} && cp "$0" {scratch}/inside && exec {scratch}/inside'
    target = spawn("unshare", "-m", "sh", "-c", script, build.workload("on_request")).wait_ready()
    client.call("StartTrace", pid=target.pid, functions=["step_two"])
    ask(target, 3)
    assert counts(client.call("StopTrace")) == {"step_two": 3}


def test_only_root_and_the_group_may_trace(daemon, workload):
    target = workload("on_request", **ALICE.options)
    with Client(daemon.socket, ALICE) as owner:
        assert refusal(owner, target.pid, "step_one")[0] == "PermissionDenied"
    with Client(daemon.socket, OPERATOR) as member:
        member.call("StartTrace", pid=target.pid, functions=["step_one"])
        ask(target, 1)
        assert counts(member.call("StopTrace")) == {"step_one": 1}


def test_profd_is_never_traced(daemon, client):
    workers = wait_until(lambda: client.call("Status")["worker_pids"], "a worker")
    for pid in (daemon.pid, *workers):
        assert "part of profd" in refusal(client, pid, "malloc")[1]


@pytest.mark.parametrize(
    "glob, error, words",
    [
        ("get*", "LimitExceeded", "the limit is 3"),
        ("step_", "NoMatch", "step_one, step_two"),
        ("libm.so.6::step_one", "NoMatch", "no function"),
        ("never_returns", "Failed", "never_returns cannot be traced"),
    ],
)
def test_a_refusal_says_why_and_touches_nothing(client, workload, glob, error, words):
    target = workload("on_request")
    before = code_of(target.pid)
    name, message = refusal(client, target.pid, glob)
    assert name == error and words in message, message
    assert code_of(target.pid) == before


def test_bad_parameters_are_refused(client, workload):
    pid = workload("on_request").kill().pid
    assert refusal(client, pid, "main")[0] == "NoMatch"
    for wrong in ({"pid": None}, {"functions": []}, {"functions": [1]}, {"per_thread": 1}):
        parameters = {"pid": pid, "functions": ["main"], **wrong}
        assert client.refusal("StartTrace", **parameters) == "InvalidParameter"


def test_traces_at_once_are_limited(daemon, client, workload):
    target = workload("on_request")
    request = {"pid": target.pid, "functions": ["step_one"]}
    with Client(daemon.socket) as second, Client(daemon.socket) as third:
        client.call("StartTrace", **request)
        second.call("StartTrace", **request)
        assert third.refusal("StartTrace", **request) == "LimitExceeded"
        ask(target, 2)
        assert counts(second.call("StopTrace")) == {"step_one": 2}
        third.call("StartTrace", **request)
        ask(target, 1)
        assert counts(third.call("StopTrace")) == {"step_one": 1}
    assert counts(client.call("StopTrace")) == {"step_one": 3}


def test_one_setting_turns_tracing_off(start_daemon, workload):
    with Client(start_daemon(config="tracing = no").socket) as client:
        name, message = refusal(client, workload("on_request").pid, "step_one")
    assert name == "PermissionDenied" and "tracing = yes" in message


@pytest.mark.parametrize("victim", ["client", "daemon"])
def test_probes_go_when_either_end_is_killed(daemon, start_daemon, build, spawn, workload, victim):
    server = start_daemon() if victim == "daemon" else daemon
    target = workload("on_request")
    before = code_of(target.pid)
    options = ("--pid", target.pid, "--function", "step_*", "--duration", "10m")
    client = spawn(build.profctl, "calls", "--socket", server.socket, *options)
    wait_until(lambda: code_of(target.pid) != before, "the probes")
    assert ask(target, 10) == "ready"
    (server if victim == "daemon" else client).kill()
    wait_until(lambda: code_of(target.pid) == before, "the probes to go")
    assert ask(target, 10) == "ready"
