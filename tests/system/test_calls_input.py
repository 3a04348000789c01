"""`calls --input`: real XRay logs give llvm-xray's figures, and made-up ones the known answers."""

import csv
import gzip
import json
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness.binaries import tool

SOURCE = Path(__file__).parent / "fixtures" / "xray_program.cpp"
SECOND = 10**9
TIMES = {"min": "min_ns", "median": "median_ns", "90%ile": "p90_ns", "99%ile": "p99_ns"}
TIMES |= {"max": "max_ns", "sum": "inclusive_ns"}
ENTER, EXIT, TAIL_EXIT = range(3)


@pytest.fixture
def calls(offline):
    return lambda *args: json.loads(offline("calls", "--format", "json", "--input", *args))


@pytest.fixture
def refusal(offline):
    def run(*args, command="calls"):
        result = offline.run(command, "--input", *args)
        assert result.returncode > 0 and not result.stdout
        assert result.stderr.count("\n") == 1
        return result.stderr

    return run


@pytest.fixture
def write(scratch):
    def save(content, name="log"):
        (scratch / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return scratch / name

    return save


@pytest.fixture(scope="module")
def program(require, tmp_path_factory):
    require("llvm-xray")
    path = tmp_path_factory.mktemp("xray") / "shop"
    only_marked = ["-fxray-instruction-threshold=100000", "-fxray-ignore-loops"]
    tool(require("clang++"), "-O1", "-g", "-fxray-instrument", *only_marked, SOURCE, "-o", path)
    return path


@pytest.fixture
def record(program, scratch):
    def run(mode, buffers=100, **switches):
        options = f"xray_logfile_base={scratch}/xray."
        every_call = "func_duration_threshold_us=0"
        argv = [program]
        if mode == "basic":
            options += " patch_premain=true xray_mode=xray-basic"
        else:
            argv.append(f"{every_call}:buffer_size=4096:buffer_max={buffers}:grace_period_ms=0")
        env = {"XRAY_OPTIONS": options, "XRAY_BASIC_OPTIONS": every_call, **switches}
        subprocess.run(argv, env=env, check=True, capture_output=True)
        (log,) = scratch.glob("xray.*")
        return log

    return run


def llvm_xray(*args):
    return subprocess.run(["llvm-xray", *args], check=True, capture_output=True, text=True).stdout


def as_yaml(log, *flags):
    """In order of time, and of version 1, without which llvm-xray cannot account for it."""
    text = llvm_xray("convert", "--output-format=yaml", "--sort", *flags, log)
    path = log.with_name("converted.yaml")
    path.write_text(re.sub(r"version: +\d+", "version: 1", text, count=1))
    return path


def assert_same_as_llvm(document, log, *flags):
    """llvm-xray prints seven digits, and we round to a nanosecond."""
    theirs = list(csv.DictReader(llvm_xray("account", "--format=csv", *flags, log).splitlines()))
    ours = {row["id"]: row for row in document["functions"]}
    assert theirs and set(ours) == {int(row["funcid"]) for row in theirs}
    for expected in theirs:
        row = ours[int(expected["funcid"])]
        assert row["count"] == int(expected["count"])
        for column, key in TIMES.items():
            assert row[key] == pytest.approx(float(expected[column]) * SECOND, rel=6e-7, abs=0.6)


def column(document, key):
    return {row["name"]: row[key] for row in document["functions"]}


COUNTS = {"shop::work": 1, "tail": 150, "with_argument": 150, "recurse": 373, "leaf": 673}


@pytest.mark.parametrize("mode", ["basic", "fdr"])
def test_every_figure_equals_llvm_xrays(mode, record, program, calls, write):
    log = record(mode)
    document = calls(log, "--instr-map", program)
    assert_same_as_llvm(document, log)
    assert column(document, "count") == COUNTS
    assert document["totals"]["exclusive_ns"] == pytest.approx(
        column(document, "inclusive_ns")["shop::work"], abs=len(COUNTS)
    )
    assert_same_as_llvm(calls(log, "--recursive-calls-only"), log, "--recursive-calls-only")
    assert_same_as_llvm(calls(as_yaml(log)), log)
    assert calls(write(gzip.compress(log.read_bytes())), "--instr-map", program) == document


@pytest.mark.parametrize(
    "flags",
    ["--keep-going", "--deduce-sibling-calls", "--deduce-sibling-calls --recursive-calls-only"],
)
def test_an_exception_is_accounted_as_llvm_xray_does(flags, record, program, calls, refusal):
    log = record("fdr", THROW="1")
    assert_same_as_llvm(calls(log, *flags.split()), log, *flags.split())
    message = refusal(log, "--instr-map", program)
    assert re.search(r"byte \d+: thread \d+ exits catcher, .* thrower < catcher < shop::", message)


@pytest.mark.parametrize("mode", ["basic", "fdr"])
def test_threads_have_their_own_stacks_and_rows(mode, record, program, calls):
    log = record(mode, THREADS="1")
    assert_same_as_llvm(calls(log), as_yaml(log))
    rows = calls(log, "--instr-map", program, "--per-thread", "--function", "rec*")["functions"]
    assert [(row["name"], row["count"]) for row in rows] == [("recurse", 373)] * 2
    assert rows[0]["tid"] != rows[1]["tid"]


def test_a_recorder_that_reused_its_buffers(record, calls, refusal):
    log = record("fdr", buffers=3)
    assert "with an empty stack; add --keep-going" in refusal(log)
    document = calls(log, "--keep-going")
    assert_same_as_llvm(document, as_yaml(log), "--keep-going")
    assert document["left_out"]["unmatched"] > 0


def test_where_names_come_from(record, program, calls, refusal, write, scratch):
    log = record("basic")
    bare = calls(log)
    assert "#1" in column(bare, "count") and "--instr-map" in bare["notes"][-1]
    named = write(llvm_xray("extract", "--symbolize", program))
    assert column(calls(log, "--instr-map", named), "count")["leaf(int)"] == 673
    symbolized = as_yaml(log, "--symbolize", f"--instr_map={program}")
    assert column(calls(symbolized), "count")["leaf(int)"] == 673
    unnamed = write(llvm_xray("extract", program))
    assert "extract --symbolize" in calls(log, "--instr-map", unnamed)["notes"][-1]
    other = write("- {id: 1, function-name: f}")
    assert "lacks 4 of the log's functions" in calls(log, "--instr-map", other)["notes"][-1]
    tool("strip", program, "-o", scratch / "stripped")
    stripped = calls(log, "--instr-map", scratch / "stripped")
    assert column(stripped, "count") == column(bare, "count")
    assert "not stripped" in stripped["notes"][-1]
    assert "no section xray_instr_map" in refusal(log, "--instr-map", shutil.which("true"))
    assert "past its end" in refusal(log, "--instr-map", write(program.read_bytes()[:9000]))
    assert "missing: No such file" in refusal(log, "--instr-map", scratch / "missing")


def yaml_log(events, hz=1):
    """Events are (action, function, ticks)."""
    kinds = ["function-enter", "function-exit", "function-tail-exit"]
    lines = ["---", "header:", "  version: 1", f"  cycle-frequency: {hz}", "records:"]
    for action, function, ticks in events:
        lines += [f"  - {{ func-id: {function}, thread: 7, kind: {kinds[action]}, tsc: {ticks} }}"]
    return "\n".join([*lines, "...", ""])


def one_after_another(*spans):
    """Spans are (function, duration)."""
    now = 1
    for function, duration in spans:
        yield from [(ENTER, function, now), (EXIT, function, now + duration)]
        now += duration + 1


def basic_log(events):
    records = [struct.pack("<HBBIQII8x", 0, 0, *event, 7, 7) for event in events]
    return struct.pack("<HHIQ16x", 3, 0, 3, 1) + b"".join(records)


@pytest.mark.parametrize("form", [yaml_log, basic_log])
def test_sums_and_their_order(form, calls, write):
    log = write(form(one_after_another(*[(1, 99)] * 3, *[(2, 1)] * 2)))
    assert column(calls(log), "inclusive_ns") == {"#1": 297 * SECOND, "#2": 2 * SECOND}
    for key in ["funcid", "count", "min", "med", "90p", "99p", "max", "sum", "func"]:
        assert list(column(calls(log, "--sort", key), "count")) == ["#1", "#2"]
        assert list(column(calls(log, "--sort", key, "--reverse"), "count")) == ["#2", "#1"]
    assert column(calls(log, "--sort", "sum", "--reverse", "--top", 1), "count") == {"#2": 2}


def test_percentile_indexes(calls, write):
    log = write(yaml_log(one_after_another(*[(1, n * 37 % 101) for n in range(1, 101)]), SECOND))
    (row,) = calls(log)["functions"]
    assert [row[key] for key in TIMES.values()] == [1, 51, 91, 100, 100, 5050]


def test_ticks_are_rounded_once(calls, write):
    events = [*one_after_another(*[(1, 1)] * 300), (ENTER, 2, 2**63), (EXIT, 2, 2**64 - 1)]
    sums = column(calls(write(yaml_log(events, 3 * SECOND))), "inclusive_ns")
    assert sums == {"#1": 100, "#2": (2**63 - 1) // 3}


def test_exclusive_time_and_unclosed_calls(calls, write):
    events = [(ENTER, 9, 0), (ENTER, 1, 0), (ENTER, 2, 1), (ENTER, 3, 3), (TAIL_EXIT, 3, 7)]
    document = calls(write(yaml_log([*events, (EXIT, 2, 7), (EXIT, 1, 7)], SECOND)))
    assert column(document, "inclusive_ns") == {"#1": 7, "#2": 6, "#3": 4}
    assert column(document, "exclusive_ns") == {"#1": 1, "#2": 2, "#3": 4}
    assert document["left_out"]["unclosed"] == 1


def metadata(kind, layout, *values):
    return struct.pack(f"<B{layout}", kind << 1 | 1, *values).ljust(16, b"\0")


def function_record(action, function, delta):
    return struct.pack("<II", function << 4 | action << 1, delta)


def fdr_log(version, *buffers):
    """Buffers are (microseconds, ticks, records)."""
    log = struct.pack("<HHIQQ8x", version, 1, 3, SECOND, 256)
    for microseconds, ticks, records in buffers:
        body = metadata(0, "I", 7) + metadata(4, "QI", 5, microseconds)
        body += metadata(2, "HQ", 0, ticks) + records
        if version == 1:
            log += (body + metadata(1, "")).ljust(256, b"\xee")
        else:
            log += metadata(7, "Q", len(body)) + body
    return log


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_wraps_events_and_buffers_out_of_order(version, calls, write):
    wrap = metadata(3, "Q", 2**40)
    event = metadata(5, "II", 3, 20) + b"abc"
    first = function_record(ENTER, 1, 0) + wrap + function_record(ENTER, 2, 0) + event
    first += function_record(EXIT, 2, 5)
    log = fdr_log(version, (2, 2**41, function_record(EXIT, 1, 0)), (1, 100, first))
    expected = {"#1": 2**41 - 100, "#2": 25 if version == 5 else 5}
    assert column(calls(write(log)), "inclusive_ns") == expected


TWO_CALLS = list(one_after_another((1, 5), (1, 5)))
YAML = yaml_log(TWO_CALLS)
FDR = fdr_log(5, (1, 1, (function_record(ENTER, 1, 1) + function_record(EXIT, 1, 5)) * 2))
DAMAGE = {
    "it is empty": "",
    "it is damaged, or no log of calls": "main;f 1\n",
    "byte 0: the log ends within its header": FDR[:20],
    "byte 0: this is version 6": b"\6" + FDR[1:],
    "byte 32: a buffer should start here": FDR[:32] + FDR[48:],
    "byte 96: a metadata record of kind 127": FDR[:96] + b"\xff" + FDR[97:],
    "byte 96: 7 is no kind of entry or exit": FDR[:96] + b"\x1e" + FDR[97:],
    "byte 96: this record runs past": fdr_log(5, (1, 1, metadata(5, "I", 2**32 - 1))),
    "byte 160: this record is blank": basic_log(TWO_CALLS) + bytes(32),
    "line 7: tsc is '-6', not a whole number": YAML.replace("tsc: 6", "tsc: -6"),
    "line 6: kind is 'enter', not": YAML.replace("function-enter", "enter"),
    "line 6: this record has no func-id": YAML.replace("func-id: 1,", ""),
    "line 2: the header has no cycle-frequency": YAML.replace("cycle-", ""),
    "line 6: the YAML is damaged": YAML.replace("}", "]"),
    "line 6: aliases are not read": YAML.replace("thread: 7", "thread: *a"),
    "line 6: this is nested more than 16": YAML.replace("thread: 7", "args: " + "[" * 10**6, 1),
    "line 11: a second document": YAML * 2,
    "at 1 ticks a second its calls add up": yaml_log(one_after_another((1, 2**40))),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_gets_its_place_and_cause(message, refusal, write):
    log = write(DAMAGE[message])
    assert f"{log}: {message}" in refusal(log)


def test_too_many_functions_are_refused(refusal, write):
    log = write(basic_log((ENTER, function, 1) for function in range(250001)))
    assert "more than 250000 rows" in refusal(log)


@pytest.mark.parametrize("whole", [FDR, basic_log(TWO_CALLS)], ids=["fdr", "basic"])
def test_a_cut_log_is_read_only_on_request(whole, calls, refusal, write):
    log = write(whole[:-3])
    assert "the log ends within" in refusal(log)
    document = calls(log, "--keep-going")
    assert column(document, "count") == {"#1": 1}
    assert document["left_out"]["unclosed"] == 1 and "cut short" in document["notes"][0]


@pytest.mark.parametrize("content", [FDR, YAML], ids=["fdr", "yaml"])
def test_report_points_to_calls(content, refusal, write):
    assert "use profctl calls --input" in refusal(write(content), command="report")


def test_a_chrome_trace(calls, write):
    def event(phase, name, ts, tid=1, **more):
        return {"ph": phase, "name": name, "ts": ts, "pid": 5, "tid": tid, **more}

    events = [event("X", "c", -2, dur=4), event("B", "a", -5), event("X", "b", -4, dur=6)]
    events += [event("E", "a", 2), event("E", "early", -9), event("B", "open", 3)]
    events += [event("X", "c", 0, 2, dur=0.5), event("M", "thread_name", 0, 2, args={"name": "io"})]
    log = write(json.dumps({"traceEvents": events}))
    document = calls(log)
    assert column(document, "inclusive_ns") == {"a": 7000, "b": 6000, "c": 4500}
    assert column(document, "exclusive_ns") == {"a": 1000, "b": 2000, "c": 4500}
    assert document["left_out"]["unclosed"] == document["left_out"]["unmatched"] == 1
    rows = calls(log, "--per-thread", "--function", "c")["functions"]
    assert {(row["thread"], row["max_ns"]) for row in rows} == {(None, 4000), ("io", 500)}


@pytest.mark.parametrize(
    "glob, chosen",
    [
        ("Map[int]*", "Map[int]"),
        ("a\\*", "a\\b"),
        ("*Request*", "parseRequest(char)"),
        ("serve(Req*", "serve(Request&) const"),
        ("*::operator()", "(anonymous namespace)::F::operator()(int)"),
        ("*main*", "Layout (main)"),
    ],
)
def test_globs_mean_what_they_do_in_a_live_trace(glob, chosen, calls, write):
    names = ["Map[int]", "Mapi", "a\\b", "a*", "parseRequest(char)", "serve(Request&) const"]
    names += ["(anonymous namespace)::F::operator()(int)", "Layout (main)"]
    events = [dict(ph="X", name=n, ts=2 * i, dur=1, pid=1, tid=1) for i, n in enumerate(names)]
    assert column(calls(write(json.dumps(events)), "--function", glob), "count") == {chosen: 1}
