"""Servers that stall at known times, and how a report's stalls compare with that truth."""

import contextlib
import re
import socket
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .binaries import WORKLOADS, install, with_tmp
from .process import PATIENCE_S, Process, Processes
from .programs import QUIET, Redis
from .sandbox import make_directory
from .times import unix

KINDS = ("running", "sleeping", "mutex", "pipe", "child")
# Each answer from memory is dated by a new reading of the two clocks.
CLOCK_NOISE_NS = 5_000_000


@dataclass(frozen=True)
class Absence:
    """From a thread's idle wait, by the program's own clock."""

    kind: str  # one of KINDS, or "unplanned" where the machine held the thread up
    tid: int
    start_ns: int
    duration_ns: int
    delay_ns: int = 0  # before its start, for which the thread may have been waiting for a CPU

    @classmethod
    def parse(cls, line: str) -> "Absence":
        kind, *numbers = line.split()
        return cls(kind, *map(int, numbers))

    def overlaps(self, stall: Any) -> bool:
        since_ns, until_ns = self.start_ns - self.delay_ns, self.start_ns + self.duration_ns
        begin_ns = start_ns(stall)
        end_ns: int = begin_ns + stall["duration_ns"]
        return self.tid == stall["tid"] and begin_ns < until_ns and end_ns > since_ns

    def is_within(self, stall: Any, slack_ns: int = 0) -> bool:
        """Whether both its start and its duration are inside the stated uncertainty."""
        errors = (start_ns(stall) - self.start_ns, stall["duration_ns"] - self.duration_ns)
        return all(abs(error) <= stall["uncertainty_ns"] + slack_ns for error in errors)


def start_ns(stall: Any) -> int:
    return round(unix(stall["start"]) * 1e9)


def stalls_of(report: Any) -> list[Any]:
    """Those of all its threads in order of time, each with `comm`, `tid` and `thread` added."""
    rows = [
        {**stall, "comm": process["comm"], "tid": thread["tid"], "thread": thread["name"]}
        for process in report["processes"]
        for thread in process["threads"]
        for stall in thread["stalls"]
    ]
    return sorted(rows, key=start_ns)


def describe(stall: Any) -> str:
    return (
        f"{stall['comm']} {stall['tid']} ({stall['thread']}) at {start_ns(stall) / 1e9:.3f}, "
        f"{stall['duration_ns'] / 1e6:.0f} ± {stall['uncertainty_ns'] / 1e6:.0f} ms "
        f"{stall['state']}{', ongoing' * stall['ongoing']}: {' < '.join(stall['frames'][:16])}"
    )


def stall_findings(report: Any) -> list[Any]:
    return [finding for finding in report["findings"] if finding["kind"] == "stall"]


def pair(truth: Sequence[Absence], stalls: Sequence[Any]) -> list[tuple[Absence, Any]]:
    """The planned absences that were found, each as exactly one stall."""
    planned = [absence for absence in truth if absence.kind != "unplanned"]
    views = [(absence, [s for s in stalls if absence.overlaps(s)]) for absence in planned]
    return [(absence, found[0]) for absence, found in views if len(found) == 1]


def unfounded(truth: Sequence[Absence], stalls: Sequence[Any]) -> list[Any]:
    return [stall for stall in stalls if not any(absence.overlaps(stall) for absence in truth)]


def stated_period_s(text: str) -> float | None:
    match = re.search(r"every\s+([\d.]+)\s*(ms|s)\b", text)
    return float(match[1]) / (1000 if match[2] == "ms" else 1) if match else None


def begin_injecting(process: Process) -> None:
    assert process.popen.stdin
    process.popen.stdin.write(b"\n")


def read_truth(process: Process) -> list[Absence]:
    """Waits until the workload `stalling` has had all its stalls."""
    return [Absence.parse(line) for line in iter(process.read_line, "done")]


def start_stalling_node(spawn: Processes, period_s: float, *prefix: object) -> Process:
    """With a perf map. It prints an Absence after each execFileSync."""
    directory = make_directory("node")
    script = install(WORKLOADS / "stalling.js", directory / "stalling.js")
    flags = ("--perf-basic-prof", "--interpreted-frames-native-stack")
    argv = with_tmp(directory, "node", *flags, script, period_s * 1000)
    return spawn(*prefix, *argv, cwd=directory).wait_ready()


class StallingRedis:
    """Under light load, and with so many keys that KEYS takes about 250 ms of CPU time."""

    KEYS_NS = 250e6

    def __init__(self, spawn: Processes, *prefix: object) -> None:
        redis = Redis(spawn, "--enable-debug-command", "local", prefix=prefix)
        self.server, self._port = redis.server, redis.port
        n_keys, share = 200_000.0, 0.0
        while share < 0.85:
            self._ask(f"DEBUG POPULATE {n_keys:.0f}")
            before_ns = self.server.cpu_ns()
            self.keys()
            share = (self.server.cpu_ns() - before_ns) / self.KEYS_NS
            # The time grows faster than the table, which misses the caches ever more.
            n_keys /= share**0.7
        spawn("redis-cli", *redis.address, "-r", -1, "-i", 0.01, "GET", "key:1", **QUIET)

    def _ask(self, command: str) -> None:
        with socket.create_connection(("127.0.0.1", self._port), PATIENCE_S) as connection:
            connection.sendall(f"{command}\r\n".encode())
            reply = connection.recv(4096)
        assert reply in (b"+OK\r\n", b"*0\r\n"), f"{command}: {reply!r}"

    def keys(self) -> Absence:
        """As its client saw it."""
        asked_ns = time.time_ns()
        self._ask("KEYS session:*")
        return Absence("running", self.server.pid, asked_ns, time.time_ns() - asked_ns)

    def keys_every(self, period_s: float, count: int) -> list[Absence]:
        """On multiples of the period, so that one call carries on where another left off."""
        truth = []
        for _ in range(count):
            time.sleep(period_s - time.monotonic() % period_s)
            truth.append(self.keys())
        return truth


def age_store(state: Path, hours: float) -> None:
    """Puts the clock of a stopped daemon's store ahead. Its windows keep their dates."""
    with contextlib.closing(sqlite3.connect(state / "history.db")) as database, database:
        ahead = "UPDATE boots SET clock_offset_ns = clock_offset_ns + ?"
        assert database.execute(ahead, (round(hours * 3600e9),)).rowcount


def tiers_until(state: Path, unix_s: float) -> set[int]:
    """Of the stored windows that begin before that time."""
    address = f"file:{state / 'history.db'}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        query = "SELECT tier FROM windows WHERE since_unix_ns < ?"
        return {tier for (tier,) in database.execute(query, (round(unix_s * 1e9),))}
