"""Node compiles and discards functions: are any names stale, and does profd's memory stay flat?"""

import time
from pathlib import Path

from cost import memory_bytes
from harness import Daemon, Process, Processes
from harness.churn import Verdicts, count_jobs, judge, start_churn
from scenario import Settings

STEPS = 10
FLAGS = {"perf map": "--perf-basic-prof", "jitdump": "--perf-prof"}
RUN_MS, REST_MS = 40, 60
# The timeline keeps the names of its samples, so memory levels off only once it is full.
TIMELINE = "2M"
MIB = 2**20


def describe(verdicts: Verdicts) -> str:
    unnamed = 100 * verdicts.unnamed / max(verdicts.total, 1)
    return f"{verdicts.total:>18}{verdicts.stale:>7}{unnamed:>8.1f}%"


def run(settings: Settings) -> list[str]:
    """Lasts STEPS times --seconds."""
    columns = "".join(f"{source + ' samples':>18}{'stale':>7}{'unnamed':>9}" for source in FLAGS)
    lines = [
        f"Node's churn, with timeline_memory = {TIMELINE}",
        f"{'until':>7}{columns}{'timeline':>12}{'daemon heap':>13}{'all memory':>12}",
    ]
    config = f"timeline_memory = {TIMELINE}\n"
    with Daemon(settings.build, config=config) as daemon, Processes() as spawn:
        nodes = [start_churn(spawn, f, daemon.directory, RUN_MS, REST_MS) for f in FLAGS.values()]
        begun = time.monotonic()
        for step in range(1, STEPS + 1):
            time.sleep(max(0, begun + step * settings.seconds - time.monotonic()))
            lines.append(f"{step * settings.seconds:>5.0f} s" + measure(daemon, nodes, settings))
        jobs, addresses = count_jobs(daemon.directory / f"perf-{nodes[0].pid}.map")
        lines.append(f"The first process compiled {jobs} functions, at {addresses} addresses.")
    return lines


def measure(daemon: Daemon, nodes: list[Process], settings: Settings) -> str:
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    heap_mib = int(status.partition("RssAnon:")[2].split()[0]) / 1024
    all_mib = memory_bytes(daemon.pid) / MIB
    timeline_mib = daemon.profctl.status()["timeline_bytes"] / MIB
    last = f"{settings.seconds:g}s"
    verdicts = (judge(daemon.profctl.samples("--pid", n.pid, "--last", last)) for n in nodes)
    memory = f"{timeline_mib:>8.1f} MiB{heap_mib:>9.1f} MiB{all_mib:>8.1f} MiB"
    return "".join(map(describe, verdicts)) + memory
