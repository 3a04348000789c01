"""speedscope's files, against the schema in its own package."""

import gzip
import json
from pathlib import Path

import pytest
from harness.errors import error_line

FIXTURE = Path(__file__).parent / "fixtures" / "version-1.profd"


@pytest.fixture
def read(offline, scratch):
    def run(content):
        (scratch / "in.json").write_bytes(content)
        return offline.run("export", "--input", scratch / "in.json")

    return run


def document(*profiles):
    frames = [{"name": "main", "file": "a.py", "line": 3}, {"name": "do work"}]
    return json.dumps({"profiles": profiles, "shared": {"frames": frames}}, indent=1).encode()


def sampled(samples, weights, unit="milliseconds"):
    return {"type": "sampled", "name": "t", "samples": samples, "weights": weights, "unit": unit}


def evented(*events, end=0):
    rows = [dict(zip(("type", "frame", "at"), event)) for event in events]
    return {"type": "evented", "name": "t", "events": rows, "unit": "microseconds", "endValue": end}


@pytest.mark.parametrize("weight", ["us", "samples"])
def test_our_file_fits_the_schema(build, offline, scratch, weight):
    jsonschema = pytest.importorskip("jsonschema")
    schema = build.directory / "speedscope" / "file-format-schema.json"
    if not schema.exists():
        pytest.skip(f"{schema} is missing; ./dev test fetches it")
    file = scratch / "a.speedscope.json"
    offline("export", "--input", FIXTURE, "--weight", weight, "-o", file)

    ours = json.loads(file.read_text())
    jsonschema.validate(ours, json.loads(schema.read_text()))
    assert len(ours["profiles"]) == 9 and ours["profiles"][0]["thread"] == "inlines"
    for profile in ours["profiles"]:
        assert sum(profile["weights"]) == profile["endValue"]


def test_a_sampled_profile_however_it_was_saved(read):
    clean = document(sampled([[0], [0, 1], [0, 1]], [1, 0.25, 0.5]))
    windows = b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n\r\n")
    for content in (clean, windows, gzip.compress(clean)):
        result = read(content)
        assert result.stdout == "t;main 1000\nt;main;do work 750\n"
        assert "no thread states" in result.stderr


def test_events_leave_idle_time_out_and_end_with_the_profile(read):
    events = ("O", 0, 10), ("O", 1, 12), ("C", 1, 17), ("C", 0, 18), ("O", 1, 50)
    result = read(document(evented(*events, end=54)))
    assert result.stdout == "t;do work 4\nt;main 3\nt;main;do work 5\n"


def test_bytes_are_never_time(read):
    heap = sampled([[1]], [4096], "bytes")
    alone, mixed = read(document(heap)), read(document(heap, sampled([[0]], [1])))
    assert alone.stdout == "t;do work 4096\n" and "bytes, not time" in alone.stderr
    assert mixed.stdout == "t;main 1000\n" and "1 of its 2 profiles" in mixed.stderr


DAMAGE = {
    "no frame number 2": document(sampled([[2]], [1])),
    "1 samples and 2 weights": document(sampled([[0]], [1, 2])),
    "negative": document(sampled([[0]], [-1])),
    "add up": document(sampled([[0]], [1e300])),
    "no unit": document(sampled([[0]], [1], "furlongs")),
    "innermost": document(evented(("O", 0, 1), ("C", 1, 2))),
    "earlier": document(evented(("O", 0, 2), ("C", 0, 1))),
    "ends": document(sampled([[0]], [1]))[:70],
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage(read, cause):
    line = error_line(read(DAMAGE[cause]), 1)
    assert "in.json: line " in line and cause in line
