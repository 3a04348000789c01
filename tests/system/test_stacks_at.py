"""profctl stacks --at: what every thread did at a moment of the past, and how that is known."""

import time

from harness import NOBODY
from harness.errors import error_line
from harness.waits import age, by_name, cue, identity, settle, snapshot

# The kernel's clock for scheduling may lag the monotonic one by a tick.
SLACK_NS = 20e6


def spell(unix_ns):
    return f"@{unix_ns // 10**9}.{unix_ns % 10**9:09}"


def mark(profctl, pid):
    """A moment between two sweeps of the process, so that its waits are known to cover it."""
    snapshot(profctl, "--pid", pid)
    unix_ns = time.time_ns()
    age(0.01)
    snapshot(profctl, "--pid", pid)
    return unix_ns


def test_waits_and_samples_of_a_process_that_has_exited(workload, profctl):
    process = workload("columns").burn(0.3)
    tids = process.tids()
    moment = spell(mark(profctl, process.pid))
    process.burn(0.1).kill()

    answer = snapshot(profctl, "--pid", process.pid, "--at", moment)
    threads = by_name(answer)
    assert {name: thread["tid"] for name, thread in threads.items()} == tids
    assert "from_sums" not in answer
    waiter = threads["waiter"]
    assert (waiter["state"], waiter["basis"], waiter["offset_ns"]) == ("waiting", "wait", 0)
    assert identity(waiter["lock"]) == ("mutex", "mutex", tids["holder"])
    assert waiter["frames"][-3] == "waiter_main"
    # On a busy machine it may have waited for a CPU all around the moment.
    holder = threads["holder"]
    assert holder["state"] in ("running", "runnable", "unknown")
    assert (holder["basis"] == "sample") == (holder["state"] == "running")
    assert "no such thread" in error_line(
        profctl.run("stacks", "--pid", process.pid, "--at", "now"), 3
    )


def test_time_waited_is_up_to_the_moment_and_begins_anew_on_waking(workload, profctl):
    started_ns = time.time_ns()
    age(SLACK_NS / 1e9)
    process = workload("pool", 1)
    settle(process.pid)
    asleep_ns = time.time_ns()
    age(0.5)
    first_ns = mark(profctl, process.pid)
    woken_ns = time.time_ns()
    settle(cue(process).pid)
    second_ns = mark(profctl, process.pid)
    age(0.3)

    first = by_name(snapshot(profctl, "--pid", process.pid, "--at", spell(first_ns)))
    second = by_name(snapshot(profctl, "--pid", process.pid, "--at", spell(second_ns)))
    for thread in first.values():
        assert thread["waited_ns"] > first_ns - asleep_ns - SLACK_NS
        assert thread["waited_ns"] < first_ns - started_ns + SLACK_NS
    assert second["pool"]["waited_ns"] < second_ns - woken_ns + SLACK_NS
    assert second["worker"]["waited_ns"] > second_ns - asleep_ns - SLACK_NS
    before = profctl.run("stacks", "--pid", process.pid, "--at", spell(started_ns))
    assert "no such thread" in error_line(before, 3)


def test_sums_are_not_passed_off_as_the_moment(start_daemon, workload, offline, scratch):
    def start():
        return start_daemon("--state-dir", scratch / "state")

    first = start()
    theirs, own = workload("pool", 1).pid, workload("pool", 1, **NOBODY.options).pid
    settle(theirs)
    settle(own)
    moment = spell(mark(first.profctl, theirs))
    first.profctl("export", "--pid", theirs, "--format", "profd", "-o", scratch / "saved")
    first.stop()
    age(0.6)
    gap = spell(time.time_ns())
    age(0.6)
    profctl = start().profctl

    for client, source in (profctl, ["--pid", theirs]), (offline, ["--input", scratch / "saved"]):
        answer = snapshot(client, *source, "--at", moment)
        worker = by_name(answer)["worker"]
        assert answer["from_sums"]
        assert (worker["state"], worker["basis"], worker["frames"]) == ("unknown", "period", [])
        assert worker["commonest"]["frames"]
        assert "unknown at that moment" in client("stacks", *source, "--at", moment)
    assert "nothing was recorded" in error_line(profctl.run("stacks", "--all", "--at", gap), 3)
    after = offline.run("stacks", "--input", scratch / "saved", "--at", gap)
    assert "only reaches" in error_line(after, 3)

    user = profctl.as_user(NOBODY)
    for when in moment, spell(mark(profctl, own)):
        assert "permission denied" in user.run("stacks", "--pid", theirs, "--at", when).stderr
        assert theirs not in [p["pid"] for p in snapshot(user, "--all", "--at", when)["processes"]]


def test_refusals(offline):
    def refusal(status, *args):
        return error_line(offline.run("stacks", "--pid", 1, *args), status)

    assert "still to come" in refusal(2, "--at", f"@{time.time() + 3600}")
    assert "--at cannot be" in refusal(2, "--at", "25:00")
    assert "only the daemon knows the past" in refusal(1, "--at", "-1.5s")
    assert "do not go together" in refusal(2, "--at", "now", "--wait-for-stall", "1s")
    assert "add --wait-for-stall" in refusal(2, "--duration", "1s")
    assert "length of time" in refusal(2, "--wait-for-stall", "long")
