"""profctl stacks: what every thread is doing at this instant, and for how long it has waited."""

import os
import re
import time

from harness import NOBODY, Profctl, wait_until
from harness.errors import error_line
from harness.waits import (
    age,
    by_name,
    cue,
    finding,
    identity,
    mentions,
    schedules,
    settle,
    snapshot,
)

# The kernel's clock for scheduling may lag the monotonic one by a tick.
SLACK_NS = 20e6


def test_state_and_stack_of_each_thread(workload, profctl):
    process = workload("columns").burn(0.3)
    tids = process.tids()

    # On a busy machine a thread that wants the CPU may not have it at this instant. If it gets
    # one while its stack is being copied, the copy is dropped.
    def while_spinning():
        answer = snapshot(profctl, "--pid", process.pid)
        spinner, holder = map(by_name(answer).get, ("spinner", "holder"))
        raced = holder["state"] == "runnable" and len(holder["frames"]) < 2
        return answer if spinner["state"] != "runnable" and not raced else None

    answer = wait_until(while_spinning, "the spinner to have a CPU")
    threads = by_name(answer)
    assert answer["version"] == 1
    assert [(p["pid"], p["comm"]) for p in answer["processes"]] == [(process.pid, "columns")]
    assert {name: thread["tid"] for name, thread in threads.items()} == tids

    assert threads["holder"]["state"] in ("running", "runnable")
    assert threads["spinner"]["state"] == "spinning"
    assert threads["waiter"]["state"] == "waiting"
    assert threads["sleeper"]["state"] == "blocked"
    assert identity(threads["waiter"]["lock"]) == ("mutex", "mutex", tids["holder"])
    assert threads["holder"]["lock"] is None and threads["sleeper"]["lock"] is None
    for name in ("holder", "spinner", "waiter", "sleeper"):
        assert threads[name]["frames"][-3] == f"{name}_main", threads[name]


def test_waited_time_lies_between_what_the_test_saw(workload, profctl):
    started_ns = time.monotonic_ns()
    pid = workload("pool", 1).pid
    settle(pid)
    asleep_ns = time.monotonic_ns()
    age(1)
    asked_ns = time.monotonic_ns()
    worker = by_name(snapshot(profctl, "--pid", pid))["worker"]
    answered_ns = time.monotonic_ns()

    assert worker["waited_ns"] > asked_ns - asleep_ns - SLACK_NS
    assert worker["waited_ns"] < answered_ns - started_ns + SLACK_NS


def test_waking_starts_the_wait_anew(workload, profctl):
    process = workload("pool", 1)
    settle(process.pid)
    age(1)
    woken_ns = time.monotonic_ns()
    settle(cue(process).pid)
    threads = by_name(snapshot(profctl, "--pid", process.pid))

    assert threads["pool"]["waited_ns"] < time.monotonic_ns() - woken_ns + SLACK_NS
    assert threads["worker"]["waited_ns"] > threads["pool"]["waited_ns"] + 0.5e9


def test_wait_older_than_the_daemon_is_a_lower_bound(workload, start_daemon):
    started_ns = time.monotonic_ns()
    older = workload("pool", 1).pid
    settle(older)
    profctl = start_daemon().profctl
    listening_ns = time.monotonic_ns()
    younger = workload("pool", 1).pid
    settle(younger)
    age(0.5)
    asked_ns = time.monotonic_ns()

    waited_ns = by_name(snapshot(profctl, "--pid", older))["worker"]["waited_ns"]
    assert waited_ns > asked_ns - listening_ns - SLACK_NS
    assert waited_ns < time.monotonic_ns() - started_ns + SLACK_NS
    assert "at least" in profctl("stacks", "--pid", older)
    assert "at least" not in profctl("stacks", "--pid", younger)


def test_identical_stacks_are_grouped(workload, profctl):
    pid = workload("pool", 300).pid
    settle(pid)

    text = profctl("stacks", "--pid", pid)
    assert text.count("take_job") == 1 and "300 threads" in text, text
    assert mentions(text, "main") and "condition@queue_filled" in text, text
    assert len(text.splitlines()) < 40 and max(map(len, text.splitlines())) <= 100, text

    [process] = snapshot(profctl, "--pid", pid)["processes"]
    assert sorted(thread["tid"] for thread in process["threads"]) == sorted(schedules(pid))
    assert sum("take_job" in thread["frames"] for thread in process["threads"]) == 300


def test_same_stack_on_another_lock_is_not_lost_in_a_group(workload, profctl):
    pid = workload("primitives").pid
    settle(pid)
    text = profctl("stacks", "--pid", pid)
    assert mentions(text, "plain_mutex", "recursive_mutex", "checked_mutex", "table+0x28"), text


def test_selection_of_threads(workload, profctl):
    process = workload("deadlock", "chain")
    settle(process.pid)
    assert list(by_name(snapshot(profctl, "--tid", process.tids()["second"]))) == ["second"]
    assert list(by_name(snapshot(profctl, "--pid", process.pid, "--thread", "th*"))) == ["third"]


def test_stopped_process(workload, profctl):
    pid = workload("spin").burn(0.05).freeze().pid
    [thread] = by_name(snapshot(profctl, "--pid", pid)).values()
    assert thread["state"] == "blocked" and "inner" in thread["frames"]
    assert "stopped" in profctl("stacks", "--pid", pid)


def test_process_that_has_ended_matches_nothing(workload, profctl):
    pid = workload("spin").burn(0.05).kill().pid
    assert "profctl report" in error_line(profctl.run("stacks", "--pid", pid), 3)


def test_target_is_neither_stopped_nor_woken(build, workload, profctl):
    pid = workload("primitives").pid
    settle(pid)
    before = schedules(pid)

    for client in (profctl, Profctl(build.profctl)):
        assert "hold_everything" in client("stacks", "--pid", pid)
    profctl("report", "--pid", pid, "--duration", "200ms")
    assert schedules(pid) == before


def test_private_daemon_finds_a_deadlock_and_leaves_nothing(build, workload, scratch):
    pid = workload("deadlock", "two").pid
    settle(pid)
    alone = Profctl(build.profctl)
    result = alone.run("stacks", "--pid", pid, env=alone.env | {"TMPDIR": str(scratch)})

    assert result.returncode == 0 and "private" in result.stderr, result.stderr
    assert re.search("(?i)deadlock", result.stdout.split("\n", 1)[1]), result.stdout
    assert mentions(result.stdout, "lock_a", "lock_b", "first_main", "second_main"), result.stdout
    assert finding(snapshot(alone, "--pid", pid), "deadlock")["pid"] == pid
    assert not os.listdir(scratch)


def test_unprivileged_user_sees_their_own_locks_and_no_one_elses(workload, profctl):
    own = workload("deadlock", "two", **NOBODY.options).pid
    roots = workload("deadlock", "three").pid
    settle(own)
    settle(roots)
    nobody = profctl.as_user(NOBODY)

    threads, roots_view = (by_name(snapshot(who, "--pid", own)) for who in (nobody, profctl))
    assert identity(threads["first"]["lock"]) == ("mutex", "lock_b", threads["second"]["tid"])
    assert "first_main" in threads["first"]["frames"]
    assert "futex" in roots_view["first"]["wait_site"]
    assert not threads["first"].get("wait_site")

    refused = nobody.run("stacks", "--pid", roots)
    assert refused.returncode in (1, 3) and not refused.stdout
    everything = snapshot(nobody, "--comm", "deadlock")
    assert {each["pid"] for each in everything["processes"] + everything["findings"]} == {own}
