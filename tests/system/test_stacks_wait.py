"""profctl stacks --wait-for-stall: what it prints, and each way in which the wait can end."""

import json
import signal
import subprocess
import time

import pytest
from harness import Profctl, wait_until
from harness.process import PATIENCE_S
from harness.stalls import Absence, begin_injecting, start_ns
from harness.waits import by_name, identity, settle, snapshot


@pytest.fixture
def watch(spawn):
    """watch(profctl, *args) gives a running command that has begun to wait."""

    def start(profctl, *args):
        argv = (profctl.program, "stacks", "--format", "json", *args)
        popen = spawn(*argv, env=profctl.env, stderr=subprocess.PIPE).popen
        for line in popen.stderr:
            if b"waiting for a stall" in line:
                return popen
        pytest.fail("it did not wait")

    return start


def outcome(popen):
    out, err = popen.communicate(timeout=PATIENCE_S)
    return popen.returncode, out.decode(), err.decode()


def test_a_stall_is_shown_from_inside_and_again_from_history(
    start_daemon, workload, watch, scratch
):
    first = start_daemon("--state-dir", scratch / "state")
    server = workload("stalling", "loop", 1, 1000, "mutex")
    tid = server.tids()["loop"]
    begin_injecting(server)

    def catch():
        """None if it was the machine that held the thread up, even in part."""
        status, out, err = outcome(watch(first.profctl, "--tid", tid, "--wait-for-stall", "200ms"))
        assert status == 0, err
        caught = json.loads(out)
        at = caught["at"]
        while Absence.parse(server.read_line()).start_ns < start_ns({"start": at}):
            pass
        ended = snapshot(first.profctl, "--tid", tid, "--at", at)
        rows = [by_name(caught)["loop"], *caught["stalls"], *ended["stalls"]]
        return len(rows) == 3 and all("stall_mutex" in row["frames"] for row in rows) and caught

    answer = wait_until(catch, "a stall on the mutex")
    [stall] = answer["stalls"]
    assert stall["tid"] == tid and stall["start"] < answer["at"]
    assert stall["duration_ns"] + stall["uncertainty_ns"] >= 200e6
    assert by_name(answer)["loop"]["stalled"]

    first.stop()
    profctl = start_daemon("--state-dir", scratch / "state").profctl
    later = snapshot(profctl, "--tid", tid, "--at", answer["at"])
    loop = by_name(later)["loop"]
    assert later["from_sums"] and loop["basis"] == "stall" and "stall_mutex" in loop["frames"]
    assert identity(loop["lock"]) == ("mutex", "table_lock", server.pid)


def test_a_stall_that_does_not_end_and_no_daemon(build, workload, watch):
    server = workload("stalling", "loop", 1, 1, "mutex")
    waiting = watch(Profctl(build.profctl), "--pid", server.pid, "--wait-for-stall", "10ms")
    # It says what it cannot see once it has watched for a while, and by then knows the threads.
    line = waiting.stderr.readline().decode()
    if not line:
        pytest.skip("the machine stalled the workload first")
    assert "still waiting" in line
    if "can go unseen" not in line:
        pytest.skip("the machine is too busy for the workload to have habits")
    server.freeze()
    status, out, err = outcome(waiting)
    assert status == 0, err
    assert json.loads(out)["stalls"]


def test_the_wait_ends_without_a_stall(profctl, workload, watch):
    process = workload("pool", 1)
    settle(process.pid)
    args = ("--pid", process.pid, "--wait-for-stall", "1h")

    started = time.monotonic()
    status, out, err = outcome(watch(profctl, *args, "--duration", "300ms"))
    assert time.monotonic() - started >= 0.3
    assert (status, out) == (3, "") and "no stall of 1 h or more" in err and "idle wait" in err

    waiting = watch(profctl, *args)
    assert profctl.status()["leases"] >= 1
    waiting.send_signal(signal.SIGINT)
    status, out, err = outcome(waiting)
    assert (status, out) == (3, "") and "interrupted" in err

    waiting = watch(profctl, *args)
    process.kill()
    status, out, err = outcome(waiting)
    assert (status, out) == (3, "") and "the target exited" in err
