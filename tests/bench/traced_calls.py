"""What a traced call costs its target, beside bpftrace's uprobe and uretprobe."""

import shutil
import signal
import subprocess
from statistics import median

from harness import Daemon, Process, Processes, wait_until
from harness.tracing import ask, code_of
from scenario import Row, Settings, table

CALLS = 100_000
ROUNDS = 9

# The least that gives a count, a minimum, a maximum and a sum; it cannot follow recursion.
BPFTRACE = """
uprobe:PATH:traced { @start[tid] = nsecs; }
uretprobe:PATH:traced /@start[tid]/ {
    $took = nsecs - @start[tid];
    @all = stats($took); @least = min($took); @most = max($took); @spread = hist($took);
    delete(@start[tid]);
}
"""


def call_us(target: Process) -> float:
    return median(float(ask(target, CALLS)) for _ in range(ROUNDS)) / 1000


def traced_call_us(target: Process, *tracer: object, env: dict[str, str] | None = None) -> float:
    untouched = code_of(target.pid)
    with Processes() as spawn:
        process = spawn(*tracer, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: code_of(target.pid) != untouched, "the probes")
        ask(target, CALLS)
        cost_us = call_us(target)
        assert process.popen.poll() is None, "the tracer gave up"
        process.popen.send_signal(signal.SIGINT)
        process.popen.wait()
    wait_until(lambda: code_of(target.pid) == untouched, "the probes to go")
    return cost_us


def run(settings: Settings) -> list[str]:
    if not shutil.which("bpftrace"):
        return ["Traced calls: SKIPPED, since bpftrace is not on PATH"]
    program = settings.build.workload("timed_calls")
    script = BPFTRACE.replace("PATH", str(program))
    with Daemon(settings.build, config="trace_max_cost = 100") as daemon, Processes() as spawn:
        target = spawn(program).wait_ready()
        client = daemon.profctl
        words = f"calls --duration 10m --function traced --pid {target.pid}".split()
        ours, theirs = [], []
        for _ in range(settings.runs):
            ours.append(traced_call_us(target, client.program, *words, env=client.env))
            theirs.append(traced_call_us(target, "bpftrace", "-p", target.pid, "-e", script))
    row = Row("a traced call", "us", median(ours), median(theirs), below=round(median(theirs), 2))
    return table("Traced calls", [row], "bpftrace")
