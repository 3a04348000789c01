"""The pings that keep systemd from restarting the daemon. The tests play systemd's part."""

import contextlib
import ctypes
import os
import select
import socket
from pathlib import Path

import pytest
from harness import wait_until
from harness.process import PATIENCE_S

TIMEOUT_S = 1.6
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_ALL = 0x40000000


@pytest.fixture
def manager(scratch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(scratch / "notify"))
        listener.settimeout(PATIENCE_S)
        yield listener


@pytest.fixture
def watched(start_daemon, manager):
    asked = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": str(int(TIMEOUT_S * 1e6))}
    daemon = start_daemon(config="history_window = 1s", env=os.environ | asked)
    assert b"READY=1" in manager.recv(256)
    return daemon


@contextlib.contextmanager
def held(daemon, thread_name):
    """Stops one thread, as a deadlock or a dead disk would."""
    tasks = Path(f"/proc/{daemon.pid}/task").iterdir()
    tid = min(int(task.name) for task in tasks if (task / "comm").read_text() == thread_name + "\n")
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, tid, None, None) == ptrace(PTRACE_INTERRUPT, tid, None, None) == 0
    os.waitpid(tid, WAIT_ALL)
    try:
        yield
    finally:
        assert ptrace(PTRACE_DETACH, tid, None, None) == 0


def pings_within(manager, seconds):
    return select.select([manager], [], [], seconds)[0] and manager.recv(256) == b"WATCHDOG=1"


@pytest.mark.parametrize("thread_name", ["profd", "profd-capture"])
def test_pings_stop_with_a_vital_thread(watched, manager, thread_name):
    assert pings_within(manager, PATIENCE_S)
    with held(watched, thread_name):
        wait_until(lambda: not pings_within(manager, TIMEOUT_S), "the pings to stop")
    assert pings_within(manager, PATIENCE_S)


def test_pings_go_on_without_the_threads_that_wait_for_a_disk_or_a_target(watched, manager):
    with held(watched, "history"), held(watched, "profd-sweep"):
        while pings_within(manager, 0):
            pass
        assert all(pings_within(manager, PATIENCE_S) for _ in range(5))
