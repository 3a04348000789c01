"""The GIL as a lock with a holder, and the names of Python's threads, on real interpreters."""

import ast

import pytest
from harness import wait_until
from harness.binaries import WORKLOADS
from harness.process import FAVOURED
from harness.waits import (
    STUCK_S,
    age,
    by_name,
    cue,
    finding,
    kinds,
    main_lock,
    mentions,
    settle,
    snapshot,
)

SCRIPT = WORKLOADS / "python/gil.py"
IDLERS = ("in-queue", "in-event", "in-sleep")
LOCK_FINDINGS = {"gil", "contention", "deadlock"}
DEBIAN = "/usr/bin/python3"

every_version = pytest.mark.parametrize("python", [DEBIAN, "python3.12", "python3.13"])


@pytest.fixture
def scene(spawn, find_python):
    """It runs ahead of other load, under which a waiter that wakes would mostly be runnable."""
    return lambda name, python=DEBIAN: spawn(*FAVOURED, find_python(python), SCRIPT, name).favour()


def watch(profctl, process):
    """A report with sweeps at a high rate."""
    return profctl.report("--pid", process.pid, "--duration", "1.5s", "--freq", 199)


def gil_ns(thread):
    return sum(lock["blocked_ns"] for lock in thread["locks"] if lock["kind"] == "gil")


def wait_for_names(profctl, pid, *names):
    def find():
        threads = by_name(snapshot(profctl, "--pid", pid))
        return threads.keys() >= set(names) and threads

    return wait_until(find, f"threads named {names}")


@every_version
def test_a_thread_that_computes_starves_another(scene, profctl, python):
    process = scene("hog", python).wait_ready()
    wait_for_names(profctl, process.pid, "hog", "heartbeat")
    report = watch(profctl, process)
    threads = by_name(report)
    hog, heartbeat = threads["hog"], threads["heartbeat"]

    # It sleeps for 1 ms, then waits for 5 ms at least: waking so often must not lose that time.
    assert gil_ns(heartbeat) > 0.6 * heartbeat["blocked_ns"]
    lock = main_lock(heartbeat)
    assert (lock["label"], lock["holder_tid"]) == ("gil", hog["tid"])
    assert "crunch" in lock["holders"][0]["frames"] and lock["holders"][0]["name"] == "hog"
    assert [gil_ns(threads[name]) for name in IDLERS] == [0, 0, 0]

    assert LOCK_FINDINGS & set(kinds(report)) == {"gil"}
    holder, starved = finding(report, "gil")["text"].split("starves")
    assert mentions(holder, hog["tid"], "hog", "crunch", "gil.py")
    assert mentions(starved, heartbeat["tid"], "heartbeat")
    summary = profctl("report", "--pid", process.pid, "--thread", "heartbeat", "--section", "threads")
    assert "% gil, " in summary


def test_stacks_says_who_holds_it_and_fails_on_it(scene, profctl):
    pid = scene("regex").wait_ready().pid
    tid = wait_for_names(profctl, pid, "hog")["hog"]["tid"]

    def shows_the_holder():
        result = profctl.run("stacks", "--pid", pid, "--last", "3s", "--fail-on", "gil")
        return result.returncode == 4 and "holds gil" in result.stdout and result.stdout

    text = wait_until(shows_the_holder, "a gil finding", interval_s=0.2)
    assert f"gil, held by {tid}" in text and mentions(text, "backtrack")


def test_rivals_take_turns(scene, profctl):
    process = scene("rivals").wait_ready()
    wait_for_names(profctl, process.pid, "rival-0")
    report = watch(profctl, process)
    assert LOCK_FINDINGS & set(kinds(report)) == {"gil"}
    assert mentions(finding(report, "gil")["text"], "rival-0", "rival-1", "rival-2", "crunch")


def test_a_healthy_program_raises_no_alarm(scene, profctl):
    process = scene("healthy").wait_ready()
    wait_for_names(profctl, process.pid, "server-7")
    assert not LOCK_FINDINGS & set(kinds(watch(profctl, process)))


def test_a_holder_that_sleeps_in_native_code(scene, profctl):
    pid = scene("sleeper").wait_ready().pid
    age(STUCK_S)

    def find():
        answer = snapshot(profctl, "--pid", pid)
        texts = (found["text"] for found in answer["findings"])
        return [text for text in texts if mentions(text, "has slept", "heartbeat")]

    [text] = wait_until(find, "a finding about the sleeper")
    assert mentions(text, "dozer", "sleep", "doze")


def test_a_cycle_through_the_gil_is_a_deadlock(scene, profctl):
    pid = scene("deadlock").wait_ready().pid
    age(STUCK_S)

    def find():
        answer = snapshot(profctl, "--pid", pid)
        return "deadlock" in kinds(answer) and answer

    answer = wait_until(find, "a deadlock")
    assert LOCK_FINDINGS & set(kinds(answer)) == {"deadlock"}
    assert mentions(finding(answer, "deadlock")["text"], "has-gil", "has-mutex", "gil")


@every_version
def test_threads_have_the_names_that_python_has_for_them(scene, profctl, python):
    process = scene("names", python)

    def check(*names):
        truth = ast.literal_eval(process.read_line())
        del truth[process.pid]
        settle(process.pid)
        found = wait_for_names(profctl, process.pid, *names, *truth.values()).values()
        assert {t["tid"]: t["name"] for t in found if t["tid"] != process.pid} == truth

    check("before", "ThreadPoolExecutor-0_1", "crowded", "snake-🐍")
    process.popen.stdin.write(b"\n")
    check("after")
    pool = profctl.threads("--pid", process.pid, "--thread", "ThreadPoolExecutor-0_*")
    assert len(pool) == 2


def test_threads_that_are_gone_keep_their_names(scene, profctl):
    process = scene("brief").wait_ready()
    wait_until(lambda: "gil.py::brief" in profctl("stacks", "--pid", process.pid), "its frames")
    cue(process)
    threads = profctl.threads("--pid", process.pid, "--thread", "brief-*")
    assert {t["name"] for t in threads} == {f"brief-{number}" for number in range(10)}


def test_names_and_the_gil_reach_history(scene, start_daemon, scratch):
    flags = ("--state-dir", scratch / "state")
    daemon = start_daemon(*flags)
    process = scene("hog").wait_ready()
    wait_for_names(daemon.profctl, process.pid, "hog")
    watch(daemon.profctl, process)
    process.kill()
    daemon.stop()

    report = start_daemon(*flags).profctl.report("--pid", process.pid, "--last", "5m")
    threads = by_name(report)
    lock = main_lock(threads["heartbeat"])
    assert (lock["kind"], lock["holder_tid"]) == ("gil", threads["hog"]["tid"])
    assert "crunch" in lock["holders"][0]["frames"]


def test_an_unsupported_version_says_so(scene, profctl):
    pid = scene("healthy", "python3.14").wait_ready().pid

    def find():
        report = profctl.report("--pid", pid)
        return "native-python" in kinds(report) and report

    assert mentions(finding(wait_until(find, "a finding"), "native-python")["text"], "3.14", pid)
