"""`profctl calls -- node app.js` counts JavaScript calls exactly, without a daemon."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from harness import NOBODY, Profctl
from harness.binaries import WORKLOADS, install
from harness.process import NICE, descendants, wait_until

ABC = {"a": 40, "b": 40, "c": 40}


class Counter:
    """Runs profctl in a directory that is also its TMPDIR, so that a stray file shows."""

    def __init__(self, program, node, directory):
        self.profctl = Profctl(program)
        self.node = node
        self.directory = directory
        self.env = {**self.profctl.env, "TMPDIR": str(directory)}
        self.files = {install(WORKLOADS / "calls.js", directory / "calls.js")}

    def write(self, name, text):
        self.files.add(self.directory / name)
        (self.directory / name).write_text(text)
        return self.directory / name

    def words(self, flags, *args):
        return ("calls", "--format", "json", *flags, "--", self.node, *args)

    def run(self, *args, flags=(), **env):
        words = self.words(flags, *args)
        return self.profctl.run(*words, env=self.env | env, cwd=self.directory)

    def start(self, spawn, ending, flags=(), **options):
        words = self.words(flags, "calls.js", ending)
        options |= {"env": self.env, "cwd": self.directory, "stderr": subprocess.PIPE}
        process = spawn(self.profctl.program, *words, **options)
        while (line := process.popen.stderr.readline()) != b"ready\n":
            assert line
        return process

    def is_clean(self):
        return set(self.directory.iterdir()) == self.files


@pytest.fixture(autouse=True)
def favoured():
    """V8's sampler is a thread that must run on time. What a test starts inherits this."""
    before = os.getpriority(os.PRIO_PROCESS, 0)
    os.setpriority(os.PRIO_PROCESS, 0, NICE)
    yield
    os.setpriority(os.PRIO_PROCESS, 0, before)


@pytest.fixture
def counter(build, require, scratch):
    directory = scratch / 'a "b'
    directory.mkdir()
    directory.chmod(0o777)
    counter = Counter(build.profctl, require("node"), directory)
    yield counter
    wait_until(counter.is_clean, "the script to be removed")


def rows(output):
    return json.loads(output)["functions"]


def counts(output):
    return {row["name"]: row["count"] for row in rows(output)}


def finish(process):
    output, errors = process.popen.communicate(timeout=30)
    assert process.popen.returncode == 0, errors
    return counts(output), errors.decode()


def test_counts_are_exact_and_times_add_up(counter):
    counter.profctl = counter.profctl.as_user(NOBODY)
    result = counter.run("calls.js", flags=("--function", "?"))
    assert counts(result.stdout) == ABC, result.stderr
    a, b, c = sorted(rows(result.stdout), key=lambda row: row["name"])
    # spin() is not selected, so its time is its callers' own.
    assert c["exclusive_ns"] == c["inclusive_ns"] > 40e6
    assert b["exclusive_ns"] == b["inclusive_ns"] - c["inclusive_ns"] > 0
    assert a["exclusive_ns"] == a["inclusive_ns"] - b["inclusive_ns"] > 0


@pytest.mark.parametrize(
    "ending, said", [("return", ""), ("exit", "status 7"), ("throw", "Error: on purpose")]
)
def test_endings(counter, ending, said):
    result = counter.run("calls.js", ending)
    assert result.returncode == 0 and said in result.stderr
    assert counts(result.stdout).items() >= {**ABC, "spin": 120, "farewell": 1}.items()
    assert {row["module"] for row in rows(result.stdout)} == {"calls.js"}


def test_globs_mean_what_they_do_in_a_live_trace(counter):
    script = "const o = { '[x]y'() {}, xy() {}, other() {} }; for (const f in o) o[f]();"
    counter.write("xyz.js", script)
    for glob, name in (("[x]*", "[x]y"), ("xy*", "xy"), ("x*.js::o*", "other")):
        assert counts(counter.run("xyz.js", flags=("--function", glob)).stdout) == {name: 1}
    counter.write("own.js", "require('querystring').escape('a b');")
    for glob in ("node:query*", "node:querystring::qsEscape"):
        assert counts(counter.run("own.js", flags=("--function", glob)).stdout)["qsEscape"] == 1


def test_killed(counter):
    result = counter.run("calls.js", "kill")
    assert (result.returncode, result.stdout) == (1, "")
    assert "signal 9" in result.stderr and "gave no counts" in result.stderr


def test_hot_functions_generators_and_namesakes_in_a_module(counter):
    counter.write(
        "hot.mjs",
        """const leaf = (x) => x + 1;
        function twice(x) { return leaf(x) + leaf(x); }
        function* three() { yield 1; yield 2; yield 3; }
        async function later() { await 0; await 0; }
        class A { run() {} }
        class B { run() {} }
        for (let i = 0; i < 5e6; i++) twice(i);
        [...three()], await later(), new A().run(), new B().run(), new B().run();""",
    )
    result = counter.run("--trace-turbo-inlining", "--no-concurrent-recompilation", "hot.mjs")
    assert any("Inlining" in line and "leaf" in line for line in result.stderr.splitlines())
    expected = {"leaf": 10_000_000, "twice": 5_000_000, "three": 1, "later": 1}
    assert counts(result.stdout).items() >= expected.items()
    runs = {row["line"]: row["count"] for row in rows(result.stdout) if row["name"] == "run"}
    assert runs == {5: 1, 6: 2}


def test_own_options_workers_and_children(counter):
    counter.write("first.js", "(function first() {})();")
    counter.write(
        "family.js",
        """const { Worker, isMainThread } = require("worker_threads");
        (function greet() { console.log(isMainThread, process.env.NODE_OPTIONS); })();
        if (isMainThread && !process.send)
          new Worker(__filename).on("exit", () => require("child_process").fork(__filename));""",
    )
    result = counter.run("family.js", NODE_OPTIONS="-r ./first.js")
    assert counts(result.stdout).items() >= {"first": 1, "greet": 1}.items()
    greetings = sorted(line for line in result.stderr.splitlines() if "first.js" in line)
    assert greetings == ["false -r ./first.js", "true -r ./first.js", "true -r ./first.js"]
    assert "worker threads are not counted; it started 1" in result.stdout
    assert "child processes are not counted; it started 1" in result.stdout


@pytest.mark.parametrize(
    "ending, said",
    [("idle", "signal 2"), ("busy", "signal 2"), ("unhandle", "signal 2"), ("handle", "status 40")],
)
def test_ctrl_c(counter, spawn, ending, said):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        process = counter.start(
            spawn, ending, stdin=stdin, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        )
        keys.write(b"\x03")
        found, errors = finish(process)
    assert found.items() >= ABC.items()
    assert said in errors and len(errors.splitlines()) == 1


def test_sigterm_is_passed_on_and_no_port_is_open(counter, spawn):
    process = counter.start(spawn, "busy")
    held = set()
    for pid in descendants(process.pid):
        for fd in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                held.add(os.readlink(fd))
    sockets = {link[len("socket:[") : -1] for link in held if link.startswith("socket:")}
    unix = {line.split()[6] for line in Path("/proc/net/unix").read_text().splitlines()}
    assert sockets and sockets <= unix
    process.send(signal.SIGTERM)
    found, errors = finish(process)
    assert found.items() >= ABC.items() and "signal 15" in errors


def test_duration_leaves_the_program_running(counter, spawn):
    counter.write("loop.js", "function turn() {} for (;;) turn();")
    words = counter.words(("--duration", "2s"), "loop.js")
    options = {"env": counter.env, "cwd": counter.directory, "stderr": subprocess.PIPE}
    process = spawn(counter.profctl.program, *words, **options).favour()
    line = process.popen.stderr.readline().decode()
    assert "still running, as PID" in line
    pid = int(line.split()[-1])
    try:
        output = process.popen.stdout.read()
        assert counts(output)["turn"] > 0
        assert {row["module"] for row in rows(output)} == {"loop.js"}
        assert not counter.is_clean()  # a new worker thread would need the script
    finally:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "reply",
    [
        '{"functions":[["f","",1,1,1]],"nodes":[[0,0,1]]}',
        '{"functions":[],"nodes":[[-1,0,1]]}',
        '{"functions":[[1]]}',
        '{"functions":[["f","",1,1,1e30]]}',
        '{"functions":[',
    ],
)
def test_damaged_reply(counter, reply):
    fd = "$(echo $PROFCTL_CALLS | grep -o 'fd\":[0-9]*' | cut -d: -f2)"
    counter.node = counter.write("node", f"#!/bin/bash\necho '{reply}' >&{fd}\n")
    counter.node.chmod(0o755)
    result = counter.run()
    assert result.returncode == 1 and "cannot read the counts" in result.stderr


def test_running_node_gets_advice(counter, spawn):
    process = spawn(counter.node, counter.directory / "calls.js", "idle").wait_ready()
    result = counter.profctl.run("calls", "--pid", process.pid, "--function", "no_such_function")
    assert result.returncode != 0 and "profctl calls -- node" in result.stderr
