"""Processes that a test starts. It waits for what they have done, never for a fixed time."""

import ctypes
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it can allow for a machine that is busy with other work.
PATIENCE_S = 60.0

NICE = -15
# Before a command, with Process.favour(): it then runs nearly as on an idle machine.
FAVOURED = ("nice", "-n", NICE)


def wait_until(condition: Callable[[], T | None], what: str, interval_s: float = 0.02) -> T:
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(interval_s)
    return value


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def cpu_ns(pid: int) -> int:
    """The kernel's account of all the threads that a process has had."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"PID {pid}: {os.strerror(error)}")
    return time.clock_gettime_ns(clock.value)


def descendants(pid: int) -> list[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
        except (FileNotFoundError, ProcessLookupError):
            continue
    found = [pid]
    for parent in found:
        found.extend(child for child, its_parent in parents.items() if its_parent == parent)
    return found[1:]


def tree_cpu_ns(root: int) -> int:
    """Of a process and its descendants, living or reaped."""
    total = 0
    for pid in (root, *descendants(root)):
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            reaped_ticks = int(fields[13]) + int(fields[14])
            total += cpu_ns(pid) + reaped_ticks * 10**9 // os.sysconf("SC_CLK_TCK")
        except OSError:
            continue
    return total


class Process:
    """A child in a process group of its own. `options` are those of subprocess.Popen."""

    def __init__(self, *argv: object, **options: Any) -> None:
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        self.argv = [str(arg) for arg in argv]
        self.popen = subprocess.Popen(self.argv, bufsize=0, start_new_session=True, **options)
        self.pid = self.popen.pid

    def read_line(self) -> str:
        assert self.popen.stdout
        if not select.select([self.popen.stdout], [], [], PATIENCE_S)[0]:
            raise TimeoutError(f"{self.argv} printed nothing")
        line = os.fsdecode(self.popen.stdout.readline())
        assert line, f"{self.argv} ended with status {self.wait()}"
        return line.rstrip("\n")

    def wait_ready(self) -> "Process":
        """A workload prints "ready" as it enters the state that it exists to show."""
        line = self.read_line()
        assert line == "ready", f"{self.argv} printed {line!r}"
        return self

    def cpu_ns(self) -> int:
        return cpu_ns(self.pid)

    def burn(self, seconds: float) -> "Process":
        """Waits until it has used this much more CPU time, which sets the number of samples."""
        goal_ns = self.cpu_ns() + seconds * 1e9

        def has_burnt() -> bool:
            assert self.popen.poll() is None, f"{self.argv} ended: {self.popen.returncode}"
            return self.cpu_ns() >= goal_ns

        wait_until(has_burnt, f"{self.argv} to use {seconds} s of CPU")
        return self

    def tids(self) -> dict[str, int]:
        """Its threads, by name."""
        return {
            (task / "comm").read_text(errors="replace")[:-1]: int(task.name)
            for task in Path(f"/proc/{self.pid}/task").iterdir()
        }

    def favour(self) -> "Process":
        """Puts its session ahead of other load, where the kernel shares the CPUs by session."""
        if (session := Path(f"/proc/{self.pid}/autogroup")).exists():
            session.write_text(str(NICE))
        return self

    def send(self, number: signal.Signals) -> None:
        self.popen.send_signal(number)

    def freeze(self) -> "Process":
        """Stops it, so that it stays alive but leaves the CPU to the daemon."""
        self.send(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return self

    def wait(self) -> int:
        return self.popen.wait(PATIENCE_S)

    def kill(self) -> "Process":
        # Once it has been reaped, its number may be someone else's.
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.wait()
        for pipe in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if pipe:
                pipe.close()
        return self


class Processes:
    """Starts processes, and kills those that are left at the end of a `with` block."""

    def __init__(self) -> None:
        self._started: list[Process] = []
        self._farewells: dict[Process, signal.Signals] = {}

    def __call__(self, *argv: object, **options: Any) -> Process:
        self._started.append(Process(*argv, **options))
        return self._started[-1]

    def stop_with(self, process: Process, number: signal.Signals) -> None:
        """For a server whose children leave its process group, so that it must end them itself."""
        self._farewells[process] = number

    def __enter__(self) -> "Processes":
        return self

    def __exit__(self, *exception: object) -> None:
        for process in reversed(self._started):
            if process in self._farewells:
                process.send(self._farewells[process])
                process.wait()
            process.kill()
