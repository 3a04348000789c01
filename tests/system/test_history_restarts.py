"""Processes and names keep their identity in history, across daemons and boots."""

import json
import os
import signal
import time
import uuid

import pytest
from harness import wait_until
from harness.varlink import Client

# A question waits 4 s for names, and a worker is given up after 10 s.
LATE_S = 5


@pytest.fixture
def start(start_daemon, scratch):
    def on_one_store(**options):
        flags = ("--state-dir", scratch / "state", "--freq", 999)
        return start_daemon(*flags, config="history_window = 100ms", **options)

    return on_one_store


def test_names_that_come_late_are_stored(start, workload):
    first = start()
    assert first.profctl.samples("--pid", workload("spin").burn(0.1).kill().pid)
    namer = first.profctl.status()["worker_pids"][-1]
    os.kill(namer, signal.SIGSTOP)
    try:
        pid = workload("inlines").burn(0.3).kill().pid
        time.sleep(LATE_S)
    finally:
        os.kill(namer, signal.SIGCONT)
    windows = first.profctl.status()["store_windows"]
    wait_until(lambda: first.profctl.status()["store_windows"] > windows + 10, "the backlog")
    first.stop()

    stacks = start().profctl.samples("--pid", pid, "--comm", "inlines")
    assert any("inlined_inner" in repr(stack) for stack in stacks)
    assert not [name for stack in stacks for name in stack.user if name.startswith("inlines+0x")]


def test_the_same_pid_and_start_in_another_boot_is_another_process(start, workload, scratch):
    """Early processes are like that. Here one lives on, and a daemon is shown another boot ID."""
    pid = workload("spin").freeze().pid

    def ids(daemon):
        reply = Client(daemon.socket).call("GetProfile", selection={"pid": pid})
        daemon.stop()
        return reply["profile"]["processes"]["id"]

    [known] = ids(start())
    assert ids(start()) == [known]

    (scratch / "boot_id").write_text(f"{uuid.uuid4()}\n")
    script = f'mount --bind {scratch}/boot_id /proc/sys/kernel/random/boot_id && exec "$@"'
    both = ids(start(prefix=("unshare", "--mount", "sh", "-c", script, "sh")))
    assert len(set(both)) == 2 and known in both


def test_the_programs_of_a_pid_stay_apart_across_a_restart(start, spawn, build):
    first = start()
    process = spawn("sh", "-c", f"echo ready; read line; exec {build.workload('spin')}")
    process.wait_ready()
    time.sleep(0.2)
    first.stop()
    process.popen.stdin.write(b"\n")
    process.wait_ready()
    profctl = start().profctl
    process.burn(0.2).freeze()

    chosen = ("--pid", process.pid)
    listed = json.loads(profctl("ps", "--format", "json", *chosen))["processes"]
    rows = {row["comm"]: row for row in listed}
    assert (rows["sh"]["replaced"], rows["spin"]["replaced"]) == (True, False)
    assert rows["sh"]["running_ns"] < 0.1e9 < rows["spin"]["running_ns"]
    heading = profctl.report(*chosen)["totals"]["process"]
    assert heading["comm"] == "spin" and "sh" in heading["earlier_images"]


def test_children_counted_in_both_store_and_memory_are_a_lower_bound(start, spawn, build):
    """Each child runs three programs, and is still one process."""
    child = f"env env {build.workload('spin')}"
    script = f"while read line; do {child} & read line; kill $!; wait; done"
    first = start()
    parent = spawn("sh", "-c", script)

    def run_child():
        parent.popen.stdin.write(b"\n")
        parent.wait_ready()
        time.sleep(0.3)
        parent.popen.stdin.write(b"\n")

    run_child()
    children = first.profctl.report("--pid", parent.pid)["busy_children"]
    assert (children["n_processes"], children["at_least"]) == (1, False)
    first.stop()
    profctl = start().profctl
    run_child()
    assert profctl.report("--pid", parent.pid)["busy_children"]["at_least"]
    assert "at least 1 child process ran" in profctl("report", "--pid", parent.pid)
