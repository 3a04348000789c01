"""Files written by real Node and real perf load, and give the numbers that they hold."""

import json
import re
import subprocess
from collections import Counter

import pytest
from harness import Profctl

SCRIPT = """
const session = new (require('inspector').Session)();
session.connect();
if (process.argv[2]) { session.post('Profiler.enable'); session.post('Profiler.start'); }
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
for (let i = 0; i < 20; i++) fib(28);
require('fs').readFileSync(__filename);
if (process.argv[2]) session.post('Profiler.stop');
"""
PROGRAM = r"""
#include <sys/prctl.h>
#include <time.h>
volatile long sum;
namespace {
struct Work {
    __attribute__((noinline)) void operator()(int n) { while (n--) sum += n; }
};
}
int main() {
    prctl(PR_SET_NAME, "my work 12");
    while (clock() < 150000) Work()(100000);
}
"""


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def leaves(build, path, weight):
    """The weight of each innermost function."""
    result = Counter()
    for line in Profctl(build.profctl)("export", "--input", path, "--weight", weight).splitlines():
        stack, count = line.rsplit(" ", 1)
        leaf = stack.removesuffix(";[blocked]").split(";")[-1]
        result[re.sub(r"_\[[kij]\]$", "", leaf)] += int(count)
    return result


@pytest.fixture
def node(require, scratch):
    (scratch / "a b.js").write_text(SCRIPT)
    return lambda *arguments: run(require("node"), *arguments, cwd=scratch)


def count_fib(nodes, samples):
    ids = {node["id"] for node in nodes if node["callFrame"]["functionName"] == "fib"}
    return sum(sample in ids for sample in samples)


def test_nodes_cpu_profile(build, node, scratch):
    node("--cpu-prof", "--cpu-prof-name=out", "a b.js")
    written = json.loads((scratch / "out").read_text())

    samples = leaves(build, scratch / "out", "samples")
    assert samples["fib"] == count_fib(written["nodes"], written["samples"]) > 0
    assert samples.total() == len(written["samples"])
    after_first_sample = written["endTime"] - written["startTime"] - written["timeDeltas"][0]
    assert leaves(build, scratch / "out", "us").total() == pytest.approx(after_first_sample, 0.01)


def test_nodes_trace_events(build, node, scratch):
    node("--trace-event-categories", "v8,node,node.fs.sync", "a b.js")
    path = scratch / "node_trace.1.log"
    reads = [e for e in json.loads(path.read_text())["traceEvents"] if e["name"] == "fs.sync.open"]

    expected = sum(e["ts"] if e["ph"] == "E" else -e["ts"] for e in reads)
    assert leaves(build, path, "us")["fs.sync.open"] == expected > 0


def test_samples_in_nodes_trace(build, node, scratch):
    node("--trace-event-categories", "v8,disabled-by-default-v8.cpu_profiler", "a b.js", "profile")
    path = scratch / "node_trace.1.log"
    events = [e for e in json.loads(path.read_text())["traceEvents"] if e["ph"] == "P"]
    chunks = [e["args"]["data"].get("cpuProfile", {}) for e in events if e["id"] == events[0]["id"]]
    nodes, samples = ([x for c in chunks for x in c.get(key, [])] for key in ("nodes", "samples"))

    assert leaves(build, path, "samples")["fib"] == count_fib(nodes, samples) > 0


@pytest.mark.parametrize("recording", [["-g"], ["--sample-cpu"]], ids=["graph", "flat"])
def test_perf_script_agrees_with_perf_report(build, require, scratch, recording):
    def perf(*arguments):
        return run(require("perf"), *arguments, cwd=scratch)

    (scratch / "work.cc").write_text(PROGRAM)
    run(require("g++"), "-O1", "-fno-omit-frame-pointer", "work.cc", "-o", "work", cwd=scratch)
    perf("record", "-No", "perf.data", "-e", "cpu-clock", "-c", "1000000", *recording, "./work")
    report = perf("report", "-iperf.data", "--stdio", "--no-children", "-gnone", "-Fsample,sym")
    expected = Counter()
    for count, name in re.findall(r"^ *(\d+) +\[.\] (.*?) *$", report, re.MULTILINE):
        expected["[unknown]" if re.fullmatch("(0x)?[0-9a-f]{16}", name) else name] += int(count)
    assert expected["(anonymous namespace)::Work::operator()"] > 0

    text = scratch / "out"
    for fields in ("ip,sym", "comm,pid,tid,ip,sym,dso", "tid,time,ip,sym", "+srcline", "+pid"):
        text.write_text(perf("script", "-iperf.data", "--header", "--no-inline", "-F", fields))
        assert leaves(build, text, "samples") == expected, fields
    assert leaves(build, text, "us").total() == expected.total() * 1000
    assert "my work 12" in {t["name"] for t in Profctl(build.profctl).threads("--input", text)}


def test_a_trace_that_only_gets_deeper_is_refused(build, scratch):
    events = [{"ph": "B", "name": "f", "ts": ts} for ts in range(15_000)]
    (scratch / "deep").write_text(json.dumps(events))
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        run(build.profctl, "report", "--input", "deep", cwd=scratch)
    assert "deep: its stacks have more than 100000000 frames" in refusal.value.stderr


def test_a_long_pprof_function_can_be_named_many_times(build, scratch):
    """To unpack it for each line would take minutes."""

    def field(number, body):
        size = len(body)
        varint = [size & 127 | 128, size >> 7 & 127 | 128, size >> 14]
        return bytes([number << 3 | 2, *varint]) + body

    first = b"\x08\x01"
    (scratch / "long").write_bytes(
        field(1, first + b"\x10\x02")
        + b"".join(field(6, text) for text in (b"", b"samples", b"count", b"f"))
        + field(5, first + b"\x10\x03" * 400_000)
        + field(4, first + field(4, first) * 100_000)
        + field(2, first + b"\x10\x07")
    )
    assert leaves(build, scratch / "long", "samples") == {"f": 7}
