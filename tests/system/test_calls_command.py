"""profctl calls as a command: its options, and how a live trace starts and ends."""

import csv
import io
import json
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from harness import NOBODY, wait_until


def counts(output):
    return {row["name"]: row["count"] for row in json.loads(output)["functions"]}


@pytest.mark.parametrize(
    "words, complaint",
    [
        ("--function f", "nothing is chosen to trace"),
        ("--pid 1", "add --function"),
        ("--pid 1 --input x", "more than one source"),
        ("--pid 1 --function f --keep-going", "--keep-going is only for a log"),
        ("--input x --duration 1s", "do not go together"),
        ("--input x --sort p99", "choose from funcid, count"),
        ("--input x --function f --top 1 g", 'unexpected argument "g"'),
        ("--sort 99p -- node app.js", "Node does not give"),
    ],
)
def test_wrong_usage_is_explained(profctl, words, complaint):
    result = profctl.run("calls", *words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_functions_are_named_in_any_way_and_csv_tells_what_it_leaves_out(profctl):
    events = [{"ph": "X", "name": n, "ts": 10 * i, "dur": i + 1} for i, n in enumerate("abcd")]
    events.append({"ph": "B", "name": "open", "ts": 50})
    trace = json.dumps([{"pid": 1, "tid": 1, **event} for event in events])
    words = "calls --function=a b --input - --function d z --format csv"
    result = profctl.run(*words.split(), input=trace)
    rows = [(row["name"], row["max_ns"]) for row in csv.DictReader(io.StringIO(result.stdout))]
    assert rows == [("d", "4000"), ("b", "2000"), ("a", "1000")]
    assert "1 call still open" in result.stderr
    assert result.stderr.count("has a name that matches") == 1 and "matches z." in result.stderr
    assert profctl.run("calls", "--input", "-", "--function", "z", input=trace).returncode == 3


@pytest.mark.parametrize("launcher, name", [((), "counted_static"), (("env", "nice"), "counted")])
def test_a_command_is_counted_from_its_first_call(profctl, build, launcher, name):
    words = "calls --format json --function main step *getppid --"
    result = profctl.run(*words.split(), *launcher, build.workload(name), 25)
    assert result.returncode == 0, result.stderr
    found = counts(result.stdout)
    assert sorted(found.values()) == [1, 25, 25] and (found["main"], found["step"]) == (1, 25)
    assert "exited with status 7" in result.stderr


def test_a_command_that_cannot_be_traced_does_not_run(profctl, scratch):
    mark = scratch / "ran"
    assert profctl.run("calls", "--function", "no_such_name", "--", "touch", mark).returncode == 3
    assert not mark.exists()
    missing = profctl.run("calls", "--function", "main", "--", "no-such-program")
    assert missing.returncode == 1 and "check its name and $PATH" in missing.stderr


def test_a_setuid_command_is_not_run_without_its_privilege(profctl, build, scratch):
    program = Path(shutil.copy(build.workload("counted"), scratch))
    program.chmod(0o4755)
    result = profctl.as_user(NOBODY).run("calls", "--function", "step", "--", program, 1)
    assert result.returncode == 1 and "is privileged" in result.stderr


@pytest.mark.parametrize(
    "ending, number", [("interrupt", signal.SIGINT), ("exit", signal.SIGKILL)]
)
def test_a_trace_that_ends_early_prints_what_there_is(daemon, workload, spawn, ending, number):
    profctl = daemon.profctl
    target = workload("counted")
    words = f"calls --pid {target.pid} --function step getppid --duration 1h --format json"
    client = spawn(profctl.program, *words.split(), env=profctl.env, stderr=subprocess.PIPE)
    wait_until(lambda: f"traces calls in process {target.pid}\n" in daemon.log(), "the trace")
    target.burn(0.02)
    (client if ending == "interrupt" else target).send(number)
    output, errors = client.popen.communicate(timeout=30)
    assert client.popen.returncode == 0, errors
    assert counts(output)["step"] > 0
    if ending == "interrupt":
        assert b"interrupted after" in errors and target.popen.poll() is None
    else:
        assert json.loads(output)["ended"]["reason"] == "exited"


def test_root_needs_no_daemon_and_one_function_has_a_histogram(profctl, workload, scratch):
    alone = replace(profctl, socket=scratch / "absent.sock")
    pid = workload("counted").favour().pid
    result = alone.run("calls", "--pid", pid, "--function", "step", "--duration", "1s")
    assert result.returncode == 0, result.stderr
    assert "a private one traces" in result.stderr
    assert "\nLatency\n" in result.stdout and "to each call" in result.stdout
