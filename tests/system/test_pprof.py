"""pprof files, with go tool pprof as the oracle in both directions."""

import gzip
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from harness.errors import error_line

FIXTURE = Path(__file__).parent / "fixtures" / "version-1.profd"


@pytest.fixture
def pprof(require, scratch):
    def run(*args):
        argv = [require("go"), "tool", "pprof", *map(str, args)]
        env = {"HOME": str(scratch), "PATH": "/usr/bin:/bin"}
        result = subprocess.run(argv, capture_output=True, text=True, check=True, env=env)
        assert not result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="module")
def go_profiles(build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    subprocess.run([build.workload("self_profile_go"), directory], check=True)
    return directory


def their_top(pprof, file, *args, unit="ns"):
    text = pprof("-top", "-nodefraction=0", "-nodecount=0", f"-unit={unit}", *args, file)
    row = r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$"
    rows = re.findall(row, text, re.MULTILINE)
    assert rows, text
    return {name: (int(own), int(total)) for own, total, name in rows}


def our_flat(profctl, file, *args, unit="ns"):
    view = ("--section", "flat", "--group-by", "all", "--cutoff", 0)
    [thread] = profctl.threads("--input", file, *view, *args)
    own, total = Counter(), Counter()
    for row in thread["flat"]:
        own[row["name"]] += row[f"self_{unit}"]
        total[row["name"]] += row[f"total_{unit}"]
    return {name: (own[name], total[name]) for name in total if total[name]}


def test_pprof_agrees_with_flat_on_a_live_program(workload, profctl, offline, pprof, scratch):
    process = workload("inlines")
    since = f"@{time.time()}"
    process.burn(0.3).freeze()
    saved, exported = scratch / "saved.profd", scratch / "exported.pb.gz"
    profctl("export", "--pid", process.pid, "--since", since, "-o", saved)
    offline("export", "--input", saved, "-o", exported)

    ours = our_flat(offline, saved, "--state", "running")
    assert "inlined_inner" in ours
    assert their_top(pprof, exported) == ours
    assert "inlined_inner (inline)" in pprof("-top", exported)
    assert re.search(r"inlined_inner \S*inlines\.c:\d+", pprof("-top", "-lines", exported))
    assert re.match(r"File: inlines\nBuild ID: [0-9a-f]{40}\nType: cpu\n", pprof("-top", exported))


def test_pprof_sees_waits_threads_and_states(offline, pprof, scratch):
    file = scratch / "waits.pprof"
    offline("export", "--input", FIXTURE, "-o", file)

    choices = {"state=^waiting$": "--state=waiting", "thread=^first$": "--thread=first"}
    for tag, chosen in choices.items():
        theirs = their_top(pprof, file, "-sample_index=wall", f"-tagfocus={tag}")
        ours = our_flat(offline, FIXTURE, chosen)
        assert theirs["first_main"][1] == ours["first_main"][1] > 0
        assert "inlined_inner" not in theirs
    assert "Duration: 4s" in pprof("-top", file)


def test_a_program_that_only_waited_opens_on_wall_time(offline, pprof, scratch):
    offline("export", "--input", FIXTURE, "--state", "blocked", "-o", scratch / "a.pprof")
    assert "Type: wall" in pprof("-top", scratch / "a.pprof")


def test_pprof_leaves_our_names_alone(offline, pprof, scratch):
    names = ["std::vector<int>::at(unsigned long)", "_ZN3foo3barEv", "runtime.goexit", "malloc"]
    folded = f"t;{';'.join(names)} 7\n"
    offline("export", "--input", "-", "-o", scratch / "a.pprof", input=folded)
    assert set(their_top(pprof, scratch / "a.pprof", unit="count")) == set(names)


def test_flat_agrees_with_pprof_on_a_go_program(offline, pprof, go_profiles):
    ours = our_flat(offline, go_profiles / "cpu")
    assert ours["main.inlined"][0] > 0
    assert ours == their_top(pprof, go_profiles / "cpu")
    result = offline.run("report", "--input", go_profiles / "cpu")
    assert not result.stderr and "0s blocked" not in result.stdout


def test_a_heap_profile_is_not_shown_as_time(offline, pprof, go_profiles):
    heap = go_profiles / "heap"
    assert our_flat(offline, heap, unit="samples")["main.allocate"] == (
        their_top(pprof, heap, unit="B")["main.allocate"]
    )
    result = offline.run("report", "--input", heap)
    assert "'inuse_space' (unit: bytes), not time" in result.stderr
    assert "[inuse_space, bytes]" in result.stdout
    assert not re.search(r"\d\.\d+s\b", result.stdout)
    assert "no times" in error_line(offline.run("report", "--input", heap, "--weight", "us"), 1)


def test_a_block_profile_is_waiting_time(offline, pprof, go_profiles):
    block = go_profiles / "block"
    assert our_flat(offline, block, "--state", "waiting") == their_top(pprof, block)


def varint(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """From pairs of a field's number and its value, which is a number or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def sample(locations, *values):
    return 2, message((1, bytes(locations)), *((2, value) for value in values))


def profile(*fields, types=("cpu/nanoseconds",)):
    """Location 1 is in the function "work". Strings 2 and 3 are "cpu" and "nanoseconds"."""
    strings = ["", "work", "cpu", "nanoseconds", "/lib/libz.so", *"/".join(types).split("/")]
    return message(
        *((1, message((1, 5 + 2 * i), (2, 6 + 2 * i))) for i in range(len(types))),
        (5, message((1, 1), (2, 1))),
        (4, message((1, 1), (4, message((1, 1))))),
        *fields,
        *((6, text.encode()) for text in strings),
    )


@pytest.fixture
def read(offline, scratch):
    def run(content):
        (scratch / "in.pb.gz").write_bytes(gzip.compress(content))
        return offline.run("export", "--input", scratch / "in.pb.gz", "--no-thread-frame")

    return run


@pytest.mark.parametrize(
    "types, values, folded, warning",
    [
        (["cpu/milliseconds"], [2], "work 2000\n", ""),
        (["cpu/microseconds", "alloc_space/bytes"], [2, 9], "work 2\n", ""),
        (["off_cpu/us"], [2], "work;[blocked] 2\n", ""),
        (["wall/us"], [2], "work 2\n", "shown as running"),
        (["cpu-time/us", "wall-time/us"], [2, 9], "work 2\nwork;[blocked] 7\n", "shown as blocked"),
        (["samples/count"], [2], "work 2\n", ""),
        (["goroutine/count"], [2], "work 2\n", "not time"),
    ],
)
def test_sample_types(read, types, values, folded, warning):
    result = read(profile(sample([1], *values), types=types))
    assert result.stdout == folded
    assert warning in result.stderr and bool(warning) == bool(result.stderr)


def test_samples_with_a_cpu_period_are_time(read):
    period = (11, message((1, 2), (2, 3))), (12, 10_000_000)
    assert read(profile(sample([1], 3), *period, types=["samples/count"])).stdout == "work 30000\n"


def test_a_location_without_a_name_is_an_offset_in_its_file(read):
    mapping = 3, message((1, 70), (2, 0x7000), (3, 0x9000), (4, 0x1000), (5, 4))
    location = 4, message((1, 9), (2, 70), (3, 0x7040))
    result = read(profile(mapping, location, sample([9, 1], 5000)))
    assert result.stdout == "work;libz.so+0x1040 5\n"
    assert "1 of its locations have no name" in result.stderr


LONG_LOCATION = 4, message((1, 2), *[(4, message((1, 1)))] * 20000)
DAMAGE = {
    r"byte \d+ \(there is no location with the ID 7": [sample([7], 1)],
    r"byte \d+ \(there is no function with the ID 3": [(4, message((1, 2), (4, message((1, 3)))))],
    r"byte \d+ \(there is no mapping with the ID 3": [(4, message((1, 2), (2, 3)))],
    r"byte \d+ \(there is no string number -1": [(3, message((1, 1), (5, -1)))],
    r"byte \d+ \(two functions have the ID 1": [(5, message((1, 1)))],
    r"byte \d+ \(a sample has 2 values for 1": [sample([1], 1, 2)],
    r"byte \d+ \(a sample is malformed": [(2, b"\x0a\x7f")],
    r"byte \d+: a sample is negative": [sample([1], -1)],
    r"byte \d+ \(the values add up": [sample([1], 1 << 62)] * 2,
    r"more than 100000000 frames": [LONG_LOCATION, sample([2] * 100000, 1)],
    r"a string is over 1 MiB": [(6, b"x" * (2 << 20))],
    r"no samples": [],
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage(read, cause):
    assert re.search(f"in.pb.gz: .*{cause}", error_line(read(profile(*DAMAGE[cause])), 1))
