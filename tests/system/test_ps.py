"""profctl ps lists processes by the time that they used, living or not."""

import csv
import io
import json
import os
import signal
import time

import pytest
from harness import NOBODY, wait_until
from harness.process import cpu_ns
from harness.times import unix


def listed(profctl, *args):
    return json.loads(profctl("ps", "--format", "json", *args))["processes"]


def clock_time(text):
    return time.strftime("%T", time.localtime(unix(text)))


def test_the_busiest_come_first_and_the_dead_are_there(start_daemon, workload):
    profctl = start_daemon().profctl
    dead = workload("spin", "--argument").burn(1.0).freeze()
    used_ns = dead.cpu_ns()
    dead.kill()
    living = workload("threads").burn(0.4).freeze()

    rows = [row for row in listed(profctl) if row["comm"] in ("spin", "threads")]
    assert [(row["pid"], row["exited"], row["n_threads"]) for row in rows] == [
        (dead.pid, True, 1),
        (living.pid, False, 3),
    ]
    assert rows[0]["running_ns"] == pytest.approx(used_ns, rel=0.05)
    assert rows[0]["cmdline"].endswith("spin --argument")

    text = profctl("ps", "--top", "1").splitlines()
    assert text[3].split()[0] == str(dead.pid)
    assert f" {clock_time(rows[0]['ended'])} " in text[3] and text[3].endswith(" spin --argument")
    assert "not shown" in text[4]

    records = csv.DictReader(io.StringIO(profctl("ps", "--comm", "spin", "--format", "csv")))
    assert [(r["pid"], r["exited"]) for r in records] == [(str(dead.pid), "true")]

    # That order counts runnable time too, of which a busy machine gave the dead one plenty.
    dead_ns = rows[0]["blocked_ns"] + rows[0]["runnable_ns"]
    chosen = ("--pid", living.pid, "--comm", "threads")
    wait_until(lambda: listed(profctl, *chosen)[0]["blocked_ns"] > dead_ns + 50e6, "a longer wait")
    assert listed(profctl, "--sort", "blocked", "--comm", "[st][ph]*")[0]["pid"] == living.pid


def test_a_reused_pid_has_a_row_for_each_holder(build, workload, profctl):
    pid = 30000
    for seconds in (0.1, 0.5):
        parent = workload("with_pid", pid, build.workload("spin"))
        wait_until(lambda: cpu_ns(pid) > seconds * 1e9, "spin to run")
        os.kill(pid, signal.SIGKILL)
        assert parent.wait() == 0

    rows = listed(profctl, "--pid", pid, "--comm", "spin", "--since", "-1h")
    earlier, later = sorted(rows, key=lambda row: row["started"])
    assert earlier["running_ns"] >= 0.09e9 and later["running_ns"] >= 0.49e9


def test_the_program_before_an_exec_is_marked_however_long_it_ran(build, spawn, profctl):
    process = spawn("sh", "-c", f"sleep 1; exec {build.workload('spin')}").wait_ready().freeze()
    replaced = {row["comm"]: row["replaced"] for row in listed(profctl, "--pid", process.pid)}
    assert (replaced["sh"], replaced["spin"]) == (True, False)


def test_the_list_outlives_the_daemon(start_daemon, workload, scratch):
    first = start_daemon("--state-dir", scratch / "state")
    process = workload("spin").burn(0.3).kill()
    first.stop()
    profctl = start_daemon("--state-dir", scratch / "state").profctl
    [row] = listed(profctl, "--since", "-1h", "--comm", "spin")
    assert (row["pid"], row["exited"]) == (process.pid, True)
    assert row["running_ns"] >= 0.29e9


def test_start_and_end_tell_a_process_from_its_successor(start_daemon, workload, scratch):
    first = start_daemon("--state-dir", scratch / "state")
    marks = [time.time()]
    old = workload("spin").burn(0.1)
    marks.append(time.time())
    old.kill()
    new = workload("spin").freeze()
    marks.append(time.time())

    def check(profctl):
        rows = {row["pid"]: row for row in listed(profctl, "--comm", "spin")}
        before, after = rows[old.pid], rows[new.pid]
        assert marks[0] < unix(before["started"]) < marks[1] < unix(before["ended"])
        assert unix(before["ended"]) < unix(after["started"]) < marks[2]
        assert after["ended"] is None
        records = csv.DictReader(io.StringIO(profctl("ps", "--comm", "spin", "--format", "csv")))
        ends = {int(record["pid"]): record["ended"] for record in records}
        assert unix(ends[old.pid]) == pytest.approx(unix(before["ended"]), abs=0.001)
        assert ends[new.pid] == ""

    check(first.profctl)
    first.stop()
    check(start_daemon("--state-dir", scratch / "state").profctl)


def test_a_process_that_ended_after_a_stored_period_is_marked(start_daemon, workload, scratch):
    first = start_daemon("--state-dir", scratch / "state")
    old, survivor = workload("spin").freeze(), workload("spin").freeze()
    first.stop()
    period = ("--comm", "spin", "--until", f"@{time.time()}")
    old.kill()
    profctl = start_daemon("--state-dir", scratch / "state").profctl
    marks = {row["pid"]: row.get("gone") for row in listed(profctl, *period)}
    assert marks == {old.pid: True, survivor.pid: None}
    assert " gone " in profctl("ps", "--pid", old.pid, *period)


def test_a_user_sees_only_their_own(workload, profctl):
    theirs = workload("spin", **NOBODY.options).burn(0.1).freeze()
    roots = workload("twin").burn(0.1).freeze()
    pids = {row["pid"] for row in listed(profctl.as_user(NOBODY))}
    assert theirs.pid in pids and roots.pid not in pids
