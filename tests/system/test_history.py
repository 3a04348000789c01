"""History on disk: what outlives the daemon, and what happens when the disk lets it down."""

import contextlib
import errno
import os
import random
import shutil
import sqlite3
import time
from collections import Counter

import pytest
from harness import Daemon, wait_until
from harness.errors import error_line
from harness.times import unix
from harness.users import ALICE, BOB

QUICK = "history_window = 50ms\n"
KILLS = 100


@pytest.fixture
def state(scratch):
    return scratch / "state"


@pytest.fixture
def start(start_daemon, state):
    """start(config) gives a daemon on this test's one state directory."""
    return lambda config="": start_daemon("--state-dir", state, "--freq", 999, config=config)


def wait_for_windows(daemon, more=1):
    wanted = daemon.profctl.status().get("store_windows", 0) + more
    return wait_until(lambda: daemon.profctl.status().get("store_windows", 0) >= wanted, "windows")


def running_ns(profctl, *args):
    return sum(process["running_ns"] for process in profctl.report(*args)["processes"])


def samples(profctl, pid):
    counts = Counter()
    for stack in profctl.samples("--pid", pid):
        counts[repr(stack).rpartition(" ")[0]] += stack.weight
    return counts


def test_a_report_outlives_the_process_its_binary_and_the_daemon(start, state, workload, build):
    program = state.parent / "gone"
    shutil.copy(build.workload("inlines"), program)
    first = start("history_window = 60s")
    # Split between two windows, rows of one sample could change places across a cutoff.
    wait_until(lambda: time.time() % 60 < 57, "the window's edge to pass")
    pid = workload(program).burn(0.4).kill().pid
    program.unlink()
    question = ("--pid", pid, "--state", "running", "--section", "functions,paths,details")
    before, stacks = first.profctl.report(*question), samples(first.profctl, pid)
    first.stop()
    assert state.stat().st_mode & 0o777 == 0o700

    second = start()
    after = second.profctl.report(*question)
    assert samples(second.profctl, pid) == stacks
    assert any("inlined_inner" in stack for stack in stacks)
    assert without_times(after["processes"]) == without_times(before["processes"])
    assert "'line'" in repr(after["processes"])
    assert running_ns(second.profctl, *question) == pytest.approx(
        sum(process["running_ns"] for process in before["processes"]), abs=1e5
    )
    assert len(after["window"]["gaps"]) == 1


def without_times(value):
    """Each window shares out its own time, which can change the order of rows by a hair."""
    if isinstance(value, list):
        return sorted((without_times(item) for item in value), key=repr)
    if not isinstance(value, dict):
        return value
    kept = (key for key in value if not key.endswith(("ns", "percent", "start", "started")))
    return {key: without_times(value[key]) for key in kept}


def test_locks_holders_and_titles_are_kept(start, workload):
    first = start(QUICK)
    process = workload("contended", "short").burn(0.5)
    pid = process.pid

    def has_holder(profctl):
        locks = [lock for thread in profctl.threads("--pid", pid) for lock in thread["locks"]]
        return any(lock["name"] == "ledger_lock" and lock["holder_tid"] for lock in locks)

    def has_its_stack(profctl):
        return "update_ledger" in profctl("report", "--pid", pid, "--section", "locks")

    wait_until(lambda: has_holder(first.profctl) and has_its_stack(first.profctl), "a holder")
    process.kill()
    first.stop()
    profctl = start().profctl
    assert has_holder(profctl) and has_its_stack(profctl)
    assert profctl.report("--cmdline", "*contended short")["processes"][0]["pid"] == pid


def test_titles_stay_off_the_disk_when_they_are_not_recorded(start, workload):
    first = start("record_command_lines = no")
    pid = workload("spin", "hunter2").burn(0.1).kill().pid
    first.stop()
    assert "hunter2" not in start().profctl("report", "--format", "json", "--pid", pid)


def test_a_process_is_one_across_restarts_and_a_reused_pid_is_not(start, workload, spawn, build):
    first = start(QUICK)
    survivor = workload("spin").burn(0.1).freeze()
    assert spawn(build.workload("with_pid"), 30000, "/bin/sleep", 0.1).wait() == 0
    first.stop()
    second = start(QUICK)
    parent = spawn(build.workload("with_pid"), 30000, "/bin/sleep", 0.1)
    assert parent.wait() == 0
    assert len(second.profctl.report("--pid", survivor.pid, "--comm", "spin")["processes"]) == 1
    assert len(second.profctl.report("--pid", 30000, "--comm", "sleep")["processes"]) == 2
    second.stop()
    family = start().profctl.report("--pid", parent.pid, "--children", "--comm", "sleep")
    assert len(family["processes"]) == 1


def test_store_and_timeline_join_without_hole_or_overlap(start, state, workload):
    daemon = start(QUICK + "timeline_memory = 1M")
    idler = workload("spin").freeze()
    time.sleep(0.3)
    since = time.time()
    crowd = workload("many_stacks")

    def has_forgotten():
        return daemon.profctl.status()["history_ns"] / 1e9 < time.time() - since - 0.5

    wait_until(has_forgotten, "the timeline to drop its oldest part", 0.1)
    crowd.kill()
    report = daemon.profctl.report("--pid", idler.pid, "--since", f"@{since}")
    window = report["window"]
    # The period is widened to a whole window, and a writer that is late makes a longer one.
    with contextlib.closing(sqlite3.connect(state / "history.db")) as database:
        sql = "SELECT end_ns - begin_ns FROM windows WHERE until_unix_ns > ? ORDER BY begin_ns"
        [first_ns] = database.execute(sql, [int(since * 1e9)]).fetchone()
    assert window["gaps"] == []
    assert unix(window["since"]) == pytest.approx(since, abs=max(first_ns / 1e9, 0.05) + 0.01)
    assert report["processes"][0]["blocked_ns"] / 1e9 == pytest.approx(
        unix(window["until"]) - unix(window["since"]), abs=0.005
    )


def test_the_access_rule_holds(start, workload):
    first = start(QUICK)
    own = workload("read_file", "/dev/zero", **ALICE.options).burn(0.3).kill().pid
    other = workload("spin", "bobs-secret", **BOB.options).burn(0.1).kill().pid
    first.stop()
    root = start().profctl
    alice = root.as_user(ALICE)
    assert any("read_again" in stack.user for stack in alice.samples("--pid", own))
    assert not any(stack.kernel for stack in alice.folded("--all"))
    assert any(stack.kernel for stack in root.samples("--pid", own))
    assert "permission denied" in error_line(alice.run("report", "--pid", other), 1)
    for command in ("report", "ps"):
        assert "bobs-secret" in root(command, "--all", "--format", "json")
        assert "bobs-secret" not in alice(command, "--all", "--format", "json")


def test_each_sigkill_loses_at_most_the_open_window(build, state, workload):
    idler = workload("spin").freeze()
    chance = random.Random(5)
    stored = 0
    for _ in range(KILLS):
        daemon = Daemon(build, "--state-dir", state, config=QUICK)
        try:
            status = daemon.profctl.status()
            assert status["store_state"] == "writing" and "store_set_aside" not in status
            assert status["store_windows"] >= stored
            wait_for_windows(daemon)
            stored = daemon.profctl.status()["store_windows"]
            time.sleep(chance.uniform(0, 0.05))
        finally:
            daemon.kill()

    with contextlib.closing(sqlite3.connect(state / "history.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        [(written_ns,)] = database.execute("SELECT sum(end_ns - begin_ns) FROM windows")
    with Daemon(build, "--state-dir", state) as daemon:
        report = daemon.profctl.report("--pid", idler.pid, "--last", "1h")
        assert daemon.profctl.status()["store_windows"] >= stored
    assert len(report["window"]["gaps"]) == KILLS
    assert report["processes"][0]["blocked_ns"] >= 0.99 * written_ns


def fill(path):
    with pytest.raises(OSError) as raised, path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert raised.value.errno == errno.ENOSPC


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_full_disk_stops_only_the_writing(start, mount, workload, from_the_start):
    disk = mount("state", "-t", "tmpfs", "-o", "size=4m", "small")
    if from_the_start:
        fill(disk / "ballast")
    daemon = start(QUICK)
    if not from_the_start:
        fill(disk / "ballast")
    wait_until(lambda: daemon.profctl.status()["store_state"] == "failing", "a failed write")
    assert "the disk is full" in daemon.profctl("status")
    pid = workload("spin").burn(0.2).kill().pid
    seen_ns = running_ns(daemon.profctl, "--pid", pid)
    assert seen_ns >= 0.2e9

    (disk / "ballast").unlink()
    wait_until(lambda: daemon.profctl.status()["store_state"] == "writing", "writing to resume")
    daemon.stop()
    assert running_ns(start().profctl, "--pid", pid) == pytest.approx(seen_ns, rel=0.01)


def test_a_daemon_started_on_a_full_disk_reads_the_history(start, mount, workload):
    disk = mount("state", "-t", "tmpfs", "-o", "size=4m", "small")
    daemon = start(QUICK)
    pid = workload("spin").burn(0.2).kill().pid
    daemon.stop()
    fill(disk / "ballast")
    daemon = start(QUICK)
    wait_until(lambda: daemon.profctl.status()["store_state"] == "failing", "a failed write")
    assert running_ns(daemon.profctl, "--pid", pid) >= 0.2e9

    (disk / "ballast").unlink()
    wait_until(lambda: daemon.profctl.status()["store_state"] == "writing", "writing to resume")
    assert running_ns(daemon.profctl, "--pid", pid) >= 0.2e9


def overwrite_header(path):
    with path.open("r+b") as file:
        file.write(b"no database" * 10)


def cut_short(path):
    os.truncate(path, 6000)


@pytest.mark.parametrize("harm", [overwrite_header, cut_short])
def test_a_damaged_store_is_set_aside(start, state, harm):
    start().stop()
    harm(state / "history.db")
    damaged = (state / "history.db").read_bytes()
    daemon = start()
    assert daemon.profctl.report("--all")["processes"]
    aside = wait_until(lambda: daemon.profctl.status().get("store_set_aside"), "a new store")
    assert aside in daemon.profctl("status")
    daemon.stop()
    with open(aside, "rb") as file:
        assert file.read() == damaged
    assert start().profctl.status()["store_windows"] > 0


def test_a_damaged_window_is_a_gap(start, state):
    daemon = start(QUICK)
    wait_for_windows(daemon, 3)
    daemon.stop()
    with contextlib.closing(sqlite3.connect(state / "history.db")) as database, database:
        database.execute("UPDATE parts SET data = zeroblob(length(data)) WHERE rowid = 2")
    daemon = start()
    assert len(daemon.profctl.report("--all", "--last", "1h")["window"]["gaps"]) == 2
    status = daemon.profctl.status()
    assert status["store_damaged_windows"] == 1 and "store_set_aside" not in status
    assert "damaged windows" in daemon.profctl("status")


def test_a_newer_store_is_refused_untouched(start, state):
    start().stop()
    with contextlib.closing(sqlite3.connect(state / "history.db")) as database:
        database.execute("PRAGMA user_version = 2")

    def files():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in state.iterdir()}

    before = files()
    daemon = start(QUICK)
    assert "newer profd" in daemon.profctl("status")
    assert daemon.profctl.report("--all")["processes"]
    daemon.stop()
    assert files() == before


def test_a_second_daemon_waits_for_the_directory(start):
    first, second = start(QUICK), start(QUICK)
    assert "another profd" in second.profctl.status()["store_problem"]
    wait_for_windows(first, 3)
    first.stop()
    wait_until(lambda: second.profctl.status()["store_state"] == "writing", "the handover")
    report = second.profctl.report("--pid", os.getpid())
    process, window = report["processes"][0], report["window"]
    lived_ns = process["running_ns"] + process["runnable_ns"] + process["blocked_ns"]
    assert lived_ns / 1e9 <= unix(window["until"]) - unix(window["since"]) + 0.005


@pytest.mark.parametrize("flags, config", [((), "history = no"), (("--on-demand",), "")])
def test_history_can_be_off(start_daemon, state, flags, config):
    daemon = start_daemon("--state-dir", state, *flags, config=config)
    assert daemon.profctl.status()["store_state"] == "off"
    daemon.stop()
    assert not state.exists()


def test_history_ages_out(start):
    daemon = start(QUICK + "history_age = 1s")
    wait_for_windows(daemon)
    first_ns = daemon.profctl.status()["store_since_unix_ns"]
    wait_until(lambda: daemon.profctl.status()["store_since_unix_ns"] > first_ns, "expiry", 0.1)


def test_children_include_orphans_after_a_restart(start, spawn, build):
    first = start(QUICK)
    parent = spawn("/bin/sh", "-c", f"timeout 1 {build.workload('spin')} &")
    assert parent.wait() == 0
    parent.popen.stdout.read()
    family = ("--pid", parent.pid, "--children", "--comm", "spin")
    before = running_ns(first.profctl, *family)
    first.stop()
    assert running_ns(start().profctl, *family) == pytest.approx(before, rel=0.02)
