"""Whether healthy programs, busy or idle, go without a stall finding."""

import time
from collections.abc import Callable
from typing import Any

from harness import Daemon, Processes
from harness.programs import QUIET, Postgres, Redis, start_gxx
from harness.stalls import describe, stall_findings, stalls_of
from meter import DEFAULTS
from scenario import Row, Settings, table

DEFAULT_SECONDS = 300
# The period of a report, unless it is given another.
REPORT_S = 60


def saturate_redis(spawn: Processes) -> None:
    spawn("redis-benchmark", *Redis(spawn).address, "-l", "-q", **QUIET)


def select_from_postgres(spawn: Processes) -> None:
    Postgres(spawn, scale=10).start_pgbench(8, "--select-only", "--time", "86400")


def start_idle_servers(spawn: Processes) -> None:
    Redis(spawn)
    Postgres(spawn)
    spawn("node", "-e", "require('http').createServer().listen(0, '127.0.0.1')")
    spawn("/usr/bin/python3", "-m", "http.server", "--bind", "127.0.0.1", 0, cwd="/run", **QUIET)
    spawn("/bin/sh", "-c", "while sleep 7; do date; done", **QUIET)


LOADS: dict[str, Callable[[Processes], object]] = {
    "redis": saturate_redis,
    "postgres": select_from_postgres,
    "compiler": start_gxx,
    "idle": start_idle_servers,
}


def findings_of(report: Any) -> set[str]:
    return {finding["text"] for finding in stall_findings(report)}


def run(settings: Settings, load: str) -> list[str]:
    """Judges every process, the load's clients and the daemon among them."""
    findings: set[str] = set()
    with Processes() as spawn:
        LOADS[load](spawn)
        with Daemon(settings.build, config=DEFAULTS) as daemon:
            since_s = time.time()
            while (left_s := since_s + settings.seconds - time.time()) > 0:
                time.sleep(min(left_s, REPORT_S))
                findings |= findings_of(daemon.profctl.report("--all"))
            report = daemon.profctl.report("--all", "--since", f"@{since_s}")
    findings |= findings_of(report)
    stalls, shortest_ns = stalls_of(report), report["stalls"]["shortest_visible_ns"]
    busy = sum(process["running_ns"] for process in report["processes"]) / settings.seconds / 1e7
    rows = [
        Row("  stall findings", "", len(findings), below=1),
        Row("  stalls listed", "", len(stalls)),
        Row("  shortest that could be seen", "ms", shortest_ns and shortest_ns / 1e6),
        Row("  CPU used, of one core", "%", busy),
    ]
    return [
        *table(f"No stalls: {load}, {settings.seconds:g} s", rows, rival=""),
        *(f"  finding: {text}" for text in sorted(findings)),
        *(f"  stall: {describe(stall)}" for stall in stalls),
    ]
