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
MALLOC_CALLS = ("9", "10", "11", "12", "28")  # mmap, mprotect, munmap, brk, madvise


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


def find_thread(daemon, name):
    """None until it has run, since a thread names itself."""
    for tid in sorted(map(int, os.listdir(f"/proc/{daemon.pid}/task"))):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{tid}/comm").read_text() == name + "\n":
                return tid


@contextlib.contextmanager
def held(daemon, thread_name):
    """Stops one thread, as a deadlock or a dead disk would."""
    tid = wait_until(lambda: find_thread(daemon, thread_name), f"the thread {thread_name}")
    ptrace = ctypes.CDLL(None).ptrace

    def stop_in_a_system_call():
        """Anywhere else it may hold a lock that no wait of its own would keep from the others."""
        assert ptrace(PTRACE_SEIZE, tid, None, None) == 0
        assert ptrace(PTRACE_INTERRUPT, tid, None, None) == 0
        os.waitpid(tid, WAIT_ALL)
        if Path(f"/proc/{tid}/syscall").read_text().split()[0] not in ("-1", *MALLOC_CALLS):
            return True
        assert ptrace(PTRACE_DETACH, tid, None, None) == 0

    wait_until(stop_in_a_system_call, f"{thread_name} to wait")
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
