"""A real `node --prof` log gives the numbers that `node --prof-process` finds in it."""

import csv
import json
import re
import subprocess
from collections import Counter

import pytest
from harness import Profctl

# Two methods share a name, and collections move and discard code.
SCRIPT = """
const fs = require('fs');
class A { run(n) { let s = 0; while (n--) s += Math.sqrt(n) | 0; return s; } }
class B { run(n) { let s = 1; while (n--) s = s * 31 % 1009; return s; } }
const pattern = /(a|b)+,c/, text = 'ab'.repeat(150);
for (let i = 0; process.cpuUsage().user < 900000; i++) {
  new A().run(20000);
  new B().run(10000);
  [3000].forEach(n => { while (n--) Math.atan2(n, i); });
  new Function('n', `let s = ${i}; while (n--) s ^= n; return s`)(500);
  pattern.test(text);
  fs.readFileSync(__filename);
  if (i % 200 == 0) gc();
}
"""


@pytest.fixture
def log(require, scratch):
    (scratch / "a, b.js").write_text(SCRIPT)
    flags = ["--prof", "--expose-gc", "--logfile=v8.log", "--no-logfile-per-isolate"]
    subprocess.run([require("node"), *flags, "a, b.js"], cwd=scratch, check=True)
    return scratch / "v8.log"


def process_with_node(node, log):
    """For each section, its rows as (name, ticks)."""
    command = [node, "--prof-process", log]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    parts = re.split(r"^ \[(.*)\]:$", text, flags=re.M)
    row = re.compile(r"^ +(\d+)(?: +[\d.]+%)+ +(.*)$", re.M)
    return {
        title: [(name, int(ticks)) for ticks, name in row.findall(rows)]
        for title, rows in zip(parts[1::2], parts[2::2])
    }


def in_our_terms(name):
    """The function and its file for a row of node's."""
    if name.startswith("RegExp: "):
        return re.sub(r" \{\d+\}$", "", name).replace(" ", "", 1), None
    tier, function, file, position = re.fullmatch(
        r"\w+: ([~^+*]?)(.*?) (/.*|node:.*|)(:\d+:\d+)", name
    ).groups()
    if function == "<anonymous>":
        function = f"(anonymous{position})"
    return tier + function, file + position if file else None


def test_rows_equal_those_of_prof_process(build, log, require):
    theirs = process_with_node(require("node"), log)
    profctl = Profctl(build.profctl)
    options = ("report", "--input", log, "--section", "functions,entries", "--cutoff", "0")
    thread = json.loads(profctl(*options, "--format", "json"))["processes"][0]["threads"][0]

    expected, ours = Counter(), Counter()
    # Node counts V8's builtins as C++, as JavaScript or not at all, depending on its build.
    for name, ticks in theirs["JavaScript"]:
        if not name.startswith(("Builtin", "BytecodeHandler")):
            expected[in_our_terms(name)] += ticks
    for row in thread["functions"]:
        if re.match(r"[~^+*]|RegExp:", row["name"]) and row["module"] != "node":
            ours[row["name"], row.get("file")] += row["samples"]
    assert ours == expected
    assert len({file for name, file in ours if name[1:] == "run"}) == 2
    assert thread["samples"] == log.read_bytes().count(b"\ntick,")

    total, *entries = thread["entries"]
    assert total["name"] == "TOTAL"
    assert total["total_samples"] == sum(row["total_samples"] for row in entries)
    assert any(row["name"].startswith(("node::", "v8::")) for row in entries)
    # Node has no entries in a file that its nm could not list.
    assert total["total_samples"] >= sum(ticks for _, ticks in theirs["C++ entry points"])

    records = list(csv.DictReader(profctl(*options, "--format", "csv").splitlines()))
    listed = [int(r["total_samples"]) for r in records if r["section"] == "entries"]
    assert listed == [row["total_samples"] for row in thread["entries"]]
    assert re.search(r"Native Entry Points.*\n.*\n.* 100\.00 +TOTAL\n", profctl(*options))
