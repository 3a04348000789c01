"""A real `node --prof` log gives the numbers that `node --prof-process` finds in it."""

import bisect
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


def process_with_node(node, log, *options):
    """For each section, its rows as (name, ticks)."""
    command = [node, "--prof-process", *options, log]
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


def write_short_nm(nm, log):
    """An nm that lists just the sampled C++ functions, since node reads only 1 MiB from it."""
    text = log.read_text(errors="replace")
    ticks = "".join(re.findall(r"^tick,.*\n", text, re.M))
    addresses = {int(word, 16) for word in re.findall(r"0x[0-9a-f]+", ticks)}
    for path, start in dict(re.findall(r"^shared-library,(/.*?),(\w+),", text, re.M)).items():
        sampled = sorted(addresses | {address - int(start, 16) for address in addresses})
        command = [nm, "-C", "-n", "-S", *(["-D"] if ".so" in path else []), path]
        symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        kept = []
        for row in re.finditer(r"^(\w{16}) (\w{16}) [tTwW] (?!Builtins_).*\n", symbols, re.M):
            first, size = int(row[1], 16), int(row[2], 16)
            if bisect.bisect_left(sampled, first) < bisect.bisect_left(sampled, first + size):
                kept.append(row[0])
        log.with_name(path.rsplit("/", 1)[1] + ".nm").write_text("".join(kept))
    script = log.with_name("nm")
    script.write_text(
        '#!/bin/sh\ncase "$*" in *"-D "*) exit;; esac\n'
        'for file; do :; done\ncat "${0%/*}/${file##*/}.nm"\n'
    )
    script.chmod(0o755)
    return script


def check_javascript(rows, theirs):
    expected, ours = Counter(), Counter()
    # Node counts V8's builtins as C++, as JavaScript or not at all, depending on its build.
    for name, ticks in theirs:
        if not name.startswith(("Builtin", "BytecodeHandler")):
            expected[in_our_terms(name)] += ticks
    for row in rows:
        if re.match(r"[~^+*]|RegExp:", row["name"]):
            ours[row["name"], row.get("file")] += row["samples"]
    assert ours == expected
    assert len({file for name, file in ours if name[1:] == "run"}) == 2


def check_entries(rows, theirs):
    """Only V8's own gates are compared: nm spells other names differently, or lacks them."""
    total, *ours = [(row["name"], row["total_samples"]) for row in rows]
    gates = re.compile(r"v8::internal::(Runtime|Builtin)_\w+")
    expected, found = (
        {gate[0]: ticks for name, ticks in side if (gate := gates.match(name))}
        for side in (theirs, ours)
    )
    assert found == expected != {}
    assert total == ("TOTAL", sum(ticks for _, ticks in ours))


def test_rows_equal_those_of_prof_process(build, log, require):
    nm = write_short_nm(require("nm"), log)
    # With objdump's help, node shifts the symbols of a binary that is linked at a fixed address.
    theirs = process_with_node(require("node"), log, f"--nm={nm}", "--objdump=true")
    profctl = Profctl(build.profctl)
    profctl("export", "--input", log, "-o", log.with_suffix(".profd"))
    options = ("report", "--input", log.with_suffix(".profd"), "--section", "functions,entries")
    options += ("--cutoff", "0")
    thread = json.loads(profctl(*options, "--format", "json"))["processes"][0]["threads"][0]

    assert thread["samples"] == log.read_bytes().count(b"\ntick,")
    check_javascript(thread["functions"], theirs["JavaScript"])
    check_entries(thread["entries"], theirs["C++ entry points"])
    records = csv.DictReader(profctl(*options, "--format", "csv").splitlines())
    listed = [int(r["total_samples"]) for r in records if r["section"] == "entries"]
    assert listed == [row["total_samples"] for row in thread["entries"]]
    assert re.search(r"Native Entry Points.*\n.*\n.* 100\.00 +TOTAL\n", profctl(*options))
