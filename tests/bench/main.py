"""Measures profd beside perf, on the same workloads in one run. ./dev bench starts it."""

import argparse
import os
import platform
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import churn
import export
import first_report
import fleet
import floor
import history
import no_stalls
import overhead
import parallel_build
import pushing
import python_shares
import quiet_hosts
import rates
import stalls
import startup
import symbols
import traced_calls
import waits
import whole_stacks
from harness import Build
from harness.binaries import tool
from scenario import Settings

Scenario = Callable[[Settings], list[str]]

COSTS: dict[str, Scenario] = {
    "overhead": overhead.run,
    "per-sample": rates.run_per_sample,
    "floor": floor.run,
    "idle": quiet_hosts.run_idle,
    "sleepers": quiet_hosts.run_sleepers,
    "build": parallel_build.run,
    "flood": rates.run_flood,
    "start": startup.run,
}
SCENARIOS: dict[str, Scenario] = {
    "stacks": whole_stacks.run,
    **COSTS,
    "settled": overhead.run_settled,
    "first-report": first_report.run,
    "waits": waits.run,
    "history": history.run_pgbench,
    "week": history.run_week,
    "symbols": lambda settings: symbols.run(settings.build.directory),
    "export": export.run,
    "calls": traced_calls.run,
    "churn": churn.run,
    "fleet": fleet.run,
    "push": pushing.run,
    "python": python_shares.run,
    "stalls": stalls.run,
    **{f"no-stalls:{load}": partial(no_stalls.run, load=load) for load in no_stalls.LOADS},
}


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), "
        f"{memory_gib:.0f} GiB, Linux {platform.release()}, {tool('perf', '--version').strip()}, "
        f"load {os.getloadavg()[0]:.1f} at the start"
    )


def chosen_by(word: str) -> list[str]:
    """The name before a colon stands for all the scenarios that share it."""
    if word == "costs":
        return list(COSTS)
    return [name for name in SCENARIOS if word in (name, name.partition(":")[0])]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    choices = f"{', '.join(SCENARIOS)}; costs stands for {', '.join(COSTS)}"
    parser.add_argument("scenarios", nargs="*", help=f"any of {choices}; default: all")
    parser.add_argument("--seconds", type=float, help="of each load: 60, or 300 for no-stalls")
    parser.add_argument("--runs", type=int, default=3, help="of each slow step, for its median")
    arguments = parser.parse_args()
    names = [n for word in arguments.scenarios for n in chosen_by(word) or [word]]
    if unknown := set(names) - set(SCENARIOS):
        parser.error(f"no scenario {', '.join(unknown)}; there are {choices}")
    if (arguments.seconds is not None and arguments.seconds < 1) or arguments.runs < 1:
        parser.error("--seconds and --runs must be at least 1")

    build = Build(Path(os.environ["PROFD_BUILD"]))
    print(describe_machine(), flush=True)
    for name in names or SCENARIOS:
        usual_s = no_stalls.DEFAULT_SECONDS if name in chosen_by("no-stalls") else 60
        settings = Settings(build, arguments.seconds or usual_s, arguments.runs)
        print("", *SCENARIOS[name](settings), sep="\n", flush=True)


if __name__ == "__main__":
    main()
