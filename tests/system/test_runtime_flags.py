"""Stacks across the code of Node and the JVM, the flags that profctl sets, and their findings."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import parse_folded, wait_until
from harness.binaries import WORKLOADS, tool
from harness.paths import assert_mostly

POINTERS = "-XX:+PreserveFramePointer"
FOLDED = ("export", "--format", "folded", "--weight", "samples", "--state", "running")
BUSY_JS = """
function inner() { let x = 0; for (let i = 0; i < 1e6; i++) x ^= i * i; return x; }
function outer() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 400000) inner();
}
outer();
"""
SAY_PID = "fs.writeSync(1, `pid ${process.pid}\\n`);"


def on_path(stacks, pattern):
    return [s for s in stacks if not s.marker and re.search(pattern, ";".join(s.frames))]


def findings(profctl, pid):
    return {f["kind"]: f["text"] for f in profctl.report("--pid", pid)["findings"]}


def has_map(pid):
    return Path(f"/tmp/perf-{pid}.map").exists()


def printed_pids(text):
    return [int(pid) for pid in re.findall(r"^pid (\d+)$", text, re.MULTILINE)]


@pytest.fixture
def node(require, spawn, scratch):
    def start(mode, *flags):
        argv = (require("node"), *flags, WORKLOADS / "crossings.js", mode)
        return spawn(*argv, cwd=scratch).wait_ready()

    return start


@pytest.fixture(scope="module")
def classes(require, tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    tool(require("javac"), "-d", directory, WORKLOADS / "Crossings.java")
    return directory


@pytest.fixture
def java(require, spawn, classes):
    def start(mode, *flags):
        return spawn(require("java"), *flags, "-cp", classes, "Crossings", mode).wait_ready()

    return start


@pytest.mark.parametrize("mode, callee", [("regexp", r"\[anon\]"), ("kernel", r"vfs_read_\[k\]")])
def test_node_without_flags_has_whole_stacks_and_a_finding(node, profctl, mode, callee):
    process = node(mode).burn(1.5).freeze()
    stacks = profctl.samples("--tid", process.pid)
    assert_mostly([s for s in stacks if not s.marker], stacks, 0.99)
    reaching = [s for s in stacks if re.search(callee, ";".join(s.frames))]
    assert_mostly(on_path(reaching, rf"^_start;.*node::Start.*{callee}"), reaching, 0.95)
    found = findings(profctl, process.pid)
    assert "--perf-basic-prof" in found["unnamed-jit"] and "poor-data" not in found


def test_node_behind_a_shell_is_named_and_leaves_nothing(require, profctl, scratch):
    require("node")
    ending = "const fs = require('fs'); console.log(process.env.NODE_OPTIONS);" + SAY_PID
    (scratch / "app.js").write_text(BUSY_JS + ending)
    (scratch / "sub").mkdir()
    (scratch / "isolate-0x1-1-v8.log").touch()
    before = set(scratch.rglob("*"))
    killed = f"node -e '{SAY_PID} process.kill(process.pid, 9)'"
    script = f"node --no-turbo-inlining app.js && cd sub && {killed}"
    env = {**profctl.env, "NODE_OPTIONS": "--no-warnings"}
    result = profctl.run(*FOLDED, "--", "sh", "-c", script, cwd=scratch, env=env)
    assert " --no-warnings\n" in result.stderr
    stacks = [s for s in parse_folded(result.stdout) if re.search(r"\Winner_\[j", repr(s.frames))]
    assert_mostly(on_path(stacks, r"^_start;.*node::Start.*;\W?outer_\[j\]"), stacks, 0.95)
    assert [has_map(pid) for pid in printed_pids(result.stderr)] == [False, False]
    assert set(scratch.rglob("*")) == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_files_go_however_profctl_ends(require, profctl, spawn, scratch, ending):
    script = SAY_PID + "setTimeout(() => {}, 3000)"
    argv = (profctl.program, "report", "--", require("node"), "-e", script)
    process = spawn(*argv, cwd=scratch, env=profctl.env, stderr=subprocess.STDOUT)
    (pid,) = printed_pids(process.read_line())
    assert has_map(pid)
    os.kill(process.pid, ending)
    wait_until(lambda: not has_map(pid) and not list(scratch.iterdir()), "the files to go")


def test_a_map_that_the_user_asked_for_stays(require, profctl, scratch):
    argv = (require("node"), "--perf-basic-prof", "-p", "process.pid")
    pid = int(profctl.run("report", "--", *argv, cwd=scratch).stderr.split()[0])
    assert has_map(pid)
    os.unlink(f"/tmp/perf-{pid}.map")


@pytest.mark.parametrize("flags", ["--title=server --log-deopt", "--log_deopt"])
def test_a_log_that_the_user_asked_for_stays(require, profctl, scratch, flags):
    script = f"{require('node')} {flags} -e 'setTimeout(() => {{}}, 200)'"
    profctl.run("report", "--", "sh", "-c", script, cwd=scratch)
    assert list(scratch.glob("isolate-*-v8.log"))


def test_a_link_in_place_of_the_directory_is_not_followed(require, profctl, scratch):
    for name in ("work", "other"):
        (scratch / name).mkdir()
    script = """
    setTimeout(() => {
      fs.writeFileSync(`../other/isolate-0x1-${process.pid}-v8.log`, '');
      fs.renameSync('../work', '../moved');
      fs.symlinkSync('other', '../work');
    }, 300);
    """
    profctl.run("report", "--", require("node"), "-e", script, cwd=scratch / "work")
    assert list((scratch / "other").iterdir())


def test_no_runtime_flags(profctl):
    command = ("--", "sh", "-c", "echo options=$NODE_OPTIONS$PROFCTL_RUN.")
    assert "options=.\n" in profctl.run("report", "--no-runtime-flags", *command).stderr
    assert "options=--perf" in profctl.run("report", *command).stderr


def test_a_shell_command_with_prof_gets_no_flags(profctl):
    script = "echo options=$NODE_OPTIONS.; : node --prof app.js"
    assert "options=.\n" in profctl.run("report", "--", "sh", "-c", script).stderr


def test_jvm_is_named_by_following_the_finding(java, require, profctl):
    process = java("library", POINTERS).burn(1.5)
    found = findings(profctl, process.pid)
    assert not {"contention", "deadlock", "jvm-frame-pointers"} & set(found)
    command = re.search(r"jcmd (\d+) (Compiler\.perfmap)", found["unnamed-jit"])
    for _ in range(2):
        tool(require("jcmd"), *command.groups())
        process.burn(0.3)
        assert "unnamed-jit" not in findings(profctl, process.pid)
    os.unlink(f"/tmp/perf-{process.pid}.map")

    stacks = [s for s in profctl.samples("--pid", process.pid) if "deflate" in s.user]
    path = r"^clone3;.*JavaMain.*_\[j\];Java_java_util_zip_Deflater_deflateBytesBytes;.*deflate"
    assert_mostly(on_path(stacks, path), stacks, 0.95)
    parked = profctl.folded("--pid", process.pid, "--thread", "sleeper", "--last", "1s")
    parked = [s for s in parked if s.state == "waiting"]
    assert_mostly(on_path(parked, r"^clone3;.*Unsafe\.park.*pthread_cond_timedwait"), parked, 0.95)


def test_jvm_without_frame_pointers_is_truncated_not_shortened(java, profctl):
    # C1 never uses rbp, so it always points at a sound frame further out.
    process = java("calls", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC").burn(2).freeze()
    stacks = [s for s in profctl.samples("--pid", process.pid) if s.user]
    in_java = [s for s in stacks if s.user[-1].startswith("[anon]")]
    assert_mostly([s for s in in_java if s.marker], in_java, 0.9)
    found = findings(profctl, process.pid)
    assert POINTERS in found["jvm-frame-pointers"] and "poor-data" not in found


def test_java_as_a_command(require, profctl, classes, scratch):
    argv = (require("java"), "-cp", classes, "Crossings", "calls", 8000)
    saved = scratch / "java.profd"
    profctl("export", "-o", saved, "--", *argv)
    stacks = profctl.samples("--input", saved)
    stacks = [s for s in stacks if s.user and s.user[-1].startswith("Crossings.fibonacci")]
    assert_mostly(on_path(stacks, r"^clone3;.*JavaMain.*;Crossings\.fibonacci"), stacks, 0.95)
    assert not has_map(profctl.report("--input", saved)["processes"][0]["pid"])


@pytest.mark.parametrize("flag", ["--no-turbo-inlining", "--max-lazy --no-opt --no-sparkplug"])
def test_a_tiny_function_keeps_its_caller(require, profctl, scratch, flag):
    script = """
    function tiny(x) { return x + 1 & 255; }
    function caller() { let x = 0; for (let i = 0; i < 1e5; i++) x = tiny(x); return x; }
    for (const start = process.cpuUsage(); process.cpuUsage(start).user < 1000000;) caller();
    """
    argv = (require("node"), *flag.split(), "-e", script)
    # Interpreted, 2% of them lose the caller. It takes over 1,000 samples to tell that from 5%.
    stacks = parse_folded(profctl(*FOLDED, "--freq", 4999, "--", *argv, cwd=scratch))
    stacks = [s for s in stacks if re.search(r"\Wtiny_", repr(s.frames))]
    assert_mostly(on_path(stacks, r"^_start;.*;\W?caller_\[j\];.*tiny_"), stacks, 0.95)
