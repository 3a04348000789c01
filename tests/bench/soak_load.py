"""The soak's troubles. Each keeps its own count of what happened, to hold the daemon's against."""

import contextlib
import json
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from harness import Build, Daemon, Process, Processes
from harness.paths import through
from harness.process import descendants
from harness.sandbox import make_directory

THREADS = 10_000
STORM_EXECS = 1000


@dataclass
class Ledger:
    """What was done, and how much of it the daemon reported."""

    storms: int = 0
    processes: int = 0
    processes_seen: int = 0
    storm_cpu_ns: int = 0
    storm_cpu_seen_ns: int = 0
    pools: int = 0
    threads_missed: int = 0
    workers_killed: int = 0
    library_samples: int = 0
    library_misnamed: int = 0
    library_unnamed: int = 0


class Load:
    def __init__(self, build: Build, daemon: Daemon, spawn: Processes) -> None:
        self.build, self.daemon, self.spawn = build, daemon, spawn
        self.ledger = Ledger()
        libraries = (build.workload("first.so"), build.workload("second.so"))
        self.churner = spawn(build.workload("library_churn"), make_directory("churn"), *libraries)
        self.churner.wait_ready()
        self.pool: Process | None = None
        self.replace_threads()

    def replace_threads(self) -> None:
        if self.pool:
            stacks = self.daemon.profctl("stacks", "--pid", self.pool.pid, "--format", "json")
            [process] = json.loads(stacks)["processes"]
            self.ledger.threads_missed += abs(THREADS + 1 - len(process["threads"]))
            self.pool.kill()
        self.pool = self.spawn(self.build.workload("pool"), THREADS).wait_ready()
        self.ledger.pools += 1

    def storm(self) -> None:
        since = f"@{time.time() - 1:.3f}"
        argv = (self.build.workload("storm"), STORM_EXECS, self.build.workload("brief"), 1)
        storm = Process(*argv)
        _, status, usage = os.wait4(storm.pid, 0)
        storm.popen.returncode = status
        storm.kill()
        assert status == 0, f"the storm ended with status {status}"
        # A thread's last accounts arrive when the kernel frees it.
        time.sleep(1)
        selection = ("--pid", storm.pid, "--children", "--since", since)
        rows = json.loads(self.daemon.profctl("ps", *selection, "--format", "json"))["processes"]
        self.ledger.storms += 1
        self.ledger.processes += 2 * STORM_EXECS
        self.ledger.processes_seen += len({row["pid"] for row in rows} - {storm.pid})
        self.ledger.storm_cpu_ns += round((usage.ru_utime + usage.ru_stime) * 1e9)
        self.ledger.storm_cpu_seen_ns += sum(row["running_ns"] for row in rows)

    def kill_worker(self) -> None:
        workers = self.daemon.profctl.status()["worker_pids"]
        if not workers:
            return
        pid = workers[self.ledger.workers_killed % len(workers)]
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            is_alive = b") Z " not in Path(f"/proc/{pid}/stat").read_bytes()
            if is_alive and pid in descendants(self.daemon.pid):
                os.kill(pid, signal.SIGKILL)
                self.ledger.workers_killed += 1

    def check_library_names(self, seconds: float) -> None:
        stacks = self.daemon.profctl.samples("--pid", self.churner.pid, "--last", f"{seconds}s")
        for name, other in (("first", "second"), ("second", "first")):
            for stack in through(stacks, f"run_{name}"):
                self.ledger.library_samples += stack.weight
                if f"{other}_work" in stack.user:
                    self.ledger.library_misnamed += stack.weight
                elif f"{name}_work" not in stack.user:
                    self.ledger.library_unnamed += stack.weight
