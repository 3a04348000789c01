"""Node's functions are named from its perf map or its jitdump."""

from pathlib import Path

import pytest
from harness.binaries import WORKLOADS, install, with_tmp
from harness.churn import count_jobs, judge, start_churn
from harness.paths import MAIN, THREAD, assert_mostly, matching
from harness.process import cpu_ns, descendants, wait_until
from harness.waits import settle

MAP, DUMP = "--perf-basic-prof", "--perf-prof"
# Inlined functions have no name of their own in either file.
FRAMES = ("--interpreted-frames-native-stack", "--no-turbo-inlining")
# Node's main() leaves no frame: it jumps to node::Start().
START = (*MAIN[:-1], "node::Start")
OUTER, INNER = r"[~^*]outer_\[j\]", r"[~^*]inner_\[j\]"


@pytest.fixture
def node(require, spawn, scratch):
    def start(mode, *flags, prefix=()):
        script = install(WORKLOADS / "paths.js", scratch / "paths.js")
        argv = with_tmp(scratch, require("node"), *flags, *FRAMES, script, mode)
        return spawn(*prefix, *argv, cwd=scratch).wait_ready()

    return start


def in_script(stacks):
    """Leaves out the runtime's start, and its compiler's threads."""
    return [stack for stack in stacks if any("JSEntry" in frame for frame in stack.user)]


def hot_samples(profctl, process):
    return in_script(profctl.samples("--pid", process.freeze().pid))


def assert_on_path(stacks, root=START):
    hot = [stack for stack in stacks if any("outer" in frame for frame in stack.user)]
    assert_mostly(hot, stacks, 0.5)
    assert_mostly(matching(hot, *root, ".*", OUTER, INNER + "(;.*)?"), hot, 0.95)


@pytest.mark.parametrize("flags", [(MAP,), (MAP, DUMP)], ids=["map", "both"])
def test_running(node, profctl, flags):
    assert_on_path(hot_samples(profctl, node("spin", *flags).burn(0.4)))


def test_worker_thread(node, profctl):
    stacks = hot_samples(profctl, node("worker", MAP).burn(0.4))
    assert_on_path([stack for stack in stacks if "_start" not in stack.user], THREAD)


def test_blocked(node, profctl):
    process = node("block", MAP)
    settle(process.pid)
    profctl("stacks", "--pid", process.pid)
    stacks = profctl.folded("--tid", process.pid, "--state", "blocked")
    stacks = [stack for stack in stacks if any("pipe_read" in frame for frame in stack.kernel)]
    path = (r"~outerRead_\[j\]", r"~innerRead_\[j\]", r"~readSync_\[j\]", ".*", "[^;]*read")
    assert_mostly(matching(stacks, *START, ".*", *path), stacks, 0.95)


def test_blocked_on_a_child(node, profctl):
    process = node("exec", MAP)
    wait_until(lambda: descendants(process.pid), "the child to start")
    # Until the child's exec, it sleeps on a pipe.
    wait_until(lambda: "poll" in Path(f"/proc/{process.pid}/wchan").read_text(), "its event loop")
    settle(process.pid)
    profctl("stacks", "--pid", process.pid)
    stacks = profctl.folded("--tid", process.pid, "--state", "blocked")
    stacks = [stack for stack in stacks if any("epoll" in frame for frame in stack.user)]
    path = (r"~innerRead_\[j\]", r"~execFileSync_\[j\]", ".*", "[^;]*epoll.*")
    assert_mostly(matching(stacks, *START, ".*", *path), stacks, 0.95)
    rows = profctl.threads("--tid", process.pid, "--state", "blocked", "--section", "entries")
    names = " ".join(row["name"] for row in rows[0]["entries"])
    assert "SyncProcessRunner" in names or "ApiCall" in names


def test_in_a_container(node, profctl, scratch):
    process = node("spin", MAP, prefix=("unshare", "--pid", "--fork", "--kill-child"))
    (pid,) = descendants(process.pid)
    assert (scratch / "perf-1.map").exists()
    wait_until(lambda: cpu_ns(pid) > 0.6e9, "node to run")
    assert_on_path(in_script(profctl.samples("--pid", pid)))


@pytest.mark.parametrize("flag", [MAP, DUMP])
def test_names_outlive_the_process_and_its_files(node, profctl, scratch, flag):
    """V8 writes the end of its jitdump only as it exits, which names the samples before."""
    process = node("brief", flag)
    profctl.samples("--pid", process.pid)
    for file in (*scratch.glob("perf-*.map"), *scratch.glob("jit-*.dump")):
        file.unlink()
    assert process.wait() == 0
    assert_on_path(in_script(profctl.samples("--pid", process.pid)))


def test_jitdump_gives_lines(node, profctl, scratch):
    process = node("brief", DUMP)
    assert process.wait() == 0
    script = scratch / "paths.js"
    lines = script.read_text().splitlines()
    hot_line = next(n for n, text in enumerate(lines, 1) if "the hot line" in text)
    threads = profctl.threads("--pid", process.pid)
    (inner,) = (d for t in threads for d in t.get("details", []) if d["name"] == "*inner")
    assert inner["module"] == "paths.js"
    assert (inner["lines"][0]["file"], inner["lines"][0]["line"]) == (str(script), hot_line)


def test_without_flags_addresses_do_not_flood_the_tables(node, profctl):
    process = node("spin").burn(0.3).freeze()
    stacks = profctl.samples("--pid", process.pid, "--comm", "node")
    frames = {frame for stack in stacks for frame in stack.user}
    assert not any(frame.endswith("_[j]") for frame in frames)
    assert 1 <= sum(frame.startswith("[anon]+0x") for frame in frames) <= 3


@pytest.mark.parametrize("flag", [MAP, DUMP])
def test_discarded_functions_leave_no_stale_names(require, spawn, profctl, scratch, flag):
    require("node")
    process = start_churn(spawn, flag, scratch, run_ms=20, rest_ms=0).burn(1.5)
    verdicts = judge(profctl.samples("--pid", process.pid))
    if flag == MAP:
        jobs, addresses = count_jobs(scratch / f"perf-{process.pid}.map")
        assert addresses < jobs / 2
    assert verdicts.stale == 0 and verdicts.right >= max(200, verdicts.total / 2)
