"""Measures profd beside perf, on the same workloads in one run. ./dev bench starts it."""

import argparse
import os
import platform
import re
from collections.abc import Callable
from pathlib import Path

import churn
import export
import first_report
import history
import overhead
import python_shares
import symbols
import traced_calls
import waits
import whole_stacks
from harness import Build
from harness.binaries import tool
from scenario import Settings

SCENARIOS: dict[str, Callable[[Settings], list[str]]] = {
    "stacks": whole_stacks.run,
    "overhead": overhead.run,
    "first-report": first_report.run,
    "waits": waits.run,
    "history": history.run_pgbench,
    "week": history.run_week,
    "symbols": lambda settings: symbols.run(settings.build.directory),
    "export": export.run,
    "calls": traced_calls.run,
    "churn": churn.run,
    "python": python_shares.run,
}


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), "
        f"{memory_gib:.0f} GiB, Linux {platform.release()}, {tool('perf', '--version').strip()}, "
        f"load {os.getloadavg()[0]:.1f} at the start"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}; default: all")
    parser.add_argument("--seconds", type=float, default=60, help="of load, for each profiler")
    parser.add_argument("--runs", type=int, default=3, help="of each slow step, for its median")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario {', '.join(unknown)}; there are {', '.join(SCENARIOS)}")
    if arguments.seconds < 1 or arguments.runs < 1:
        parser.error("--seconds and --runs must be at least 1")

    settings = Settings(Build(Path(os.environ["PROFD_BUILD"])), arguments.seconds, arguments.runs)
    print(describe_machine(), flush=True)
    for name in arguments.scenarios or SCENARIOS:
        print("", *SCENARIOS[name](settings), sep="\n", flush=True)


if __name__ == "__main__":
    main()
