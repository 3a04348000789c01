"""Runs the fuzz targets, one at a time, and prints a table of what each did."""

import argparse
import math
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
TARGETS = sorted(path.stem for path in SOURCE.glob("*.c"))

# GLib's own allocator would hide overflows and leaks.
ENVIRONMENT = {"G_SLICE": "always-malloc", "UBSAN_OPTIONS": "print_stacktrace=1"}
# No input of this size has a reason to take so much. libFuzzer's timeout is by the wall clock, so
# it is only for an input that blocks: the targets limit their own CPU time.
LIMITS = ["-max_len=16384", "-timeout=1800", "-malloc_limit_mb=512", "-rss_limit_mb=2048"]
ROW = "{:<10} {:>11} {:>12} {:>8} {:>9}"
HEADING = ROW.format("Target", "CPU seconds", "Executions", "Edges", "Findings")


@dataclass
class Outcome:
    target: str
    status: int
    log: str
    cpu_seconds: float
    program: Path

    def figure(self, pattern: str) -> int:
        return int(([0] + re.findall(pattern, self.log))[-1])

    @property
    def executions(self) -> int:
        return self.figure(r"number_of_executed_units: (\d+)")

    @property
    def edges(self) -> int:
        return self.figure(r" cov: (\d+)")

    def summary(self) -> str:
        figures = f"{self.cpu_seconds:.1f}", f"{self.executions:,}", f"{self.edges:,}"
        return ROW.format(self.target, *figures, 1 if self.status else 0)

    def finding(self) -> str:
        """The end of the log, and the command that shows it again."""
        lines = [line for line in self.log.splitlines() if not re.match(r"#\d+\t", line)]
        report = "\n".join(line[:200] for line in lines[-80:])
        inputs = re.findall(r"Test unit written to (.*)", self.log)
        settings = [f"{name}={value}" for name, value in ENVIRONMENT.items()]
        command = shlex.join([*settings, str(self.program), *LIMITS, *inputs])
        return f"{report}\nTo reproduce it: {command}" if inputs else report


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def process_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stop_after(fuzzer: "subprocess.Popen[bytes]", cpu_seconds: float) -> int:
    """On SIGUSR1 libFuzzer finishes its input, prints its figures and exits with 0."""
    while fuzzer.poll() is None:
        if process_cpu_seconds(fuzzer.pid) >= cpu_seconds:
            fuzzer.send_signal(signal.SIGUSR1)
            break
        time.sleep(0.05)
    return fuzzer.wait()


def fuzz(build: Path, target: str, arguments: list[str], cpu_seconds: float = math.inf) -> Outcome:
    """Runs a target on its seeds and on the inputs that once broke it, then on mutations."""
    home = build.resolve() / "tests/fuzz"
    program, findings = home / "bin" / target, home / "findings"
    findings.mkdir(exist_ok=True)
    log = home / (f"{target}.log" if cpu_seconds < math.inf else f"{target}.test.log")
    start = children_cpu_seconds()

    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        environment = {**os.environ, **ENVIRONMENT, "TMPDIR": scratch}

        def run(*argv: str) -> int:
            child = subprocess.Popen(argv, env=environment, stdout=output, stderr=output)
            return stop_after(child, cpu_seconds)

        seeds = Path(scratch, "seeds")
        seeds.mkdir()
        status = run(str(program), f"--seeds={seeds}")
        inputs = sorted(seeds.iterdir()) + sorted((SOURCE / "regressions" / target).glob("*"))
        listing = Path(scratch, "inputs")
        listing.write_text(",".join(map(str, inputs)))
        # Addresses order hash tables, and so steer a run.
        status = status or run(
            "setarch", "--addr-no-randomize", str(program), *LIMITS, "-print_final_stats=1",
            "-print_funcs=0", "-reload=0", "-report_slow_units=1800", f"-seed_inputs=@{listing}",
            f"-artifact_prefix={findings}/{target}-", *arguments,
        )
    text = log.read_text(errors="replace")
    return Outcome(target, status, text, children_cpu_seconds() - start, program)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument(
        "--seconds", type=int, default=600, help="of CPU time for each target (default: 600)"
    )
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be 1 or more")
    for target in set(options.targets) - set(TARGETS):
        parser.error(f"there is no target '{target}'; choose from {', '.join(TARGETS)}")

    build = Path(os.environ["PROFD_BUILD"])
    status = 0
    print(HEADING, flush=True)
    for target in options.targets or TARGETS:
        corpus = build / "tests/fuzz/corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        outcome = fuzz(build, target, [str(corpus)], options.seconds)
        if outcome.status:
            print(outcome.finding(), file=sys.stderr, flush=True)
            status = 1
        print(outcome.summary(), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
