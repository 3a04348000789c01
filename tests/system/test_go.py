"""Stripped Go has names, lines and whole stacks.

These run with the `go` on PATH, and with each that PROFD_TEST_GO names, separated by colons.
"""

import functools
import os
import random
import re
import shutil
import subprocess
import time

import pytest
from harness import weight
from harness.binaries import WORKLOADS
from harness.paths import assert_mostly, through
from harness.waits import settle

SOURCES = WORKLOADS / "go"
TOOLCHAINS = ["go", *filter(None, os.environ.get("PROFD_TEST_GO", "").split(":"))]

MAIN = r"runtime\.goexit;runtime\.main;main\.main"
# The stub that cgo writes in C has no name in a stripped program, and may leave no frame.
INTO_C = r"main\._Cfunc_c_outer;runtime\.cgocall;runtime\.asmcgocall;([^;]+;)?c_outer;c_inner"
BACK = r"[^;]+;crosscall2;runtime\.cgocallback;(runtime\.cgocallbackg1?;)+[^;]+;main\.goCallback"


def output(*argv, **options):
    result = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module", params=TOOLCHAINS)
def go(request, require, build, tmp_path_factory):
    """go(package, *flags) builds a package of tests/workloads/go, once."""
    compiler = require(request.param)
    cache = build.directory / "tests/workloads/go-cache"

    @functools.cache
    def make(package, *flags):
        program = tmp_path_factory.mktemp("go") / package
        env = {"PATH": os.environ["PATH"], "HOME": str(program.parent), "GOCACHE": str(cache)}
        env |= {"CC": "gcc", "CGO_ENABLED": "1", "GOFLAGS": "-mod=mod", "GOPROXY": "off"}
        output(compiler, "build", *flags, "-o", program, f"./{package}", cwd=SOURCES, env=env)
        return program

    return make


@pytest.fixture
def stripped(go):
    """The C functions are exported, so that they have names with no symbol table."""
    exported = " -linkmode=external -extldflags=-rdynamic"
    return lambda package: go(package, "-ldflags=-s -w" + (exported if package == "cgo" else ""))


def on_path(stacks, pattern):
    """The whole stacks that start with `pattern`."""
    return [s for s in stacks if not s.marker and re.match(pattern + "(;|$)", ";".join(s.physical))]


def assert_whole(stacks):
    assert_mostly([stack for stack in stacks if not stack.marker], stacks, 0.98)


@pytest.mark.parametrize(
    ("package", "mode", "path"),
    [
        ("pure", "compute", rf"{MAIN};main\.compute;main\.leaf"),
        ("cgo", "compute", rf"{MAIN};{INTO_C};read"),
        ("cgo", "callback", rf"{MAIN};{INTO_C};{BACK};main\.leaf"),
        ("cgo", "nested", rf"{MAIN};{INTO_C};{BACK};{INTO_C};read"),
        ("cgo", "thread", rf"[^;]+;[^;]+;c_thread;c_inner;{BACK};main\.leaf"),
    ],
    ids=["plain", "cgo", "callback", "nested", "c-thread"],
)
def test_running(sample, stripped, package, mode, path):
    stacks = sample(stripped(package), mode, seconds=0.5)
    # The runtime's monitor has a thread of its own.
    stacks = [stack for stack in stacks if "runtime.sysmon" not in stack.user]
    # On a loaded machine, the scheduler and the crossings themselves take 5% of the samples.
    reaching = through(stacks, "read" if path.endswith("read") else "main.leaf")
    assert_whole(stacks)
    assert_mostly(reaching, stacks, 0.75)
    assert_mostly(on_path(reaching, path), reaching, 0.98)
    if path.endswith("read"):
        assert_mostly([stack for stack in reaching if stack.kernel], reaching)
    if package == "pure":
        inlines = ("main.compute", "main.inlined_[i]", "main.leaf", "main.mix_[i]")
        assert_mostly([stack for stack in stacks if stack.user[3:7] == inlines], stacks, 0.5)


@pytest.mark.parametrize(
    ("mode", "function", "path"),
    [
        ("clock", "time.Now", rf"{MAIN};main\.clock;time\.Now"),
        (
            "trace",
            "runtime.Stack.func1",
            rf"{MAIN};main\.trace;runtime\.Stack;runtime\.systemstack",
        ),
        (
            "grow",
            "runtime.copystack",
            r"runtime\.goexit;main\.grow\.func1;(main\.descend;)+runtime\.morestack",
        ),
        (
            "interrupt",
            "runtime.sigtramp",
            rf"{MAIN};main\.interrupt;syscall\.Tgkill;([^;]+;)+runtime\.sigtramp",
        ),
    ],
    ids=["vdso", "systemstack", "morestack", "signal"],
)
def test_across_a_change_of_stack(sample, stripped, mode, function, path):
    stacks = sample(stripped("pure"), mode, seconds=0.8)
    reaching = through(stacks, function)
    assert_whole(stacks)
    assert weight(reaching) >= 10
    assert_mostly(on_path(reaching, path), reaching, 0.9 if mode == "interrupt" else 0.95)


def test_the_standard_library_calls_libc_through_stubs_without_rules(sample, stripped):
    stacks = sample(stripped("lookup"), seconds=0.5)
    in_libc = through(stacks, "getpwnam_r")
    path = rf"{MAIN};([^;]+;)+runtime\.cgocall;runtime\.asmcgocall;[^;]+;getpwnam_r"
    assert weight(in_libc) >= 50
    assert_mostly(on_path(in_libc, path), in_libc, 0.95)


@pytest.mark.parametrize(
    ("package", "path"),
    [
        ("pure", rf"{MAIN};main\.block;(syscall\.Read;)?syscall\.read"),
        ("cgo", rf"{MAIN};{INTO_C};pause"),
    ],
    ids=["plain", "cgo"],
)
def test_blocked(workload, profctl, stripped, package, path):
    pid = workload(stripped(package), "block").pid
    # A single sweep that met the runtime's start would weigh more than the bounds allow.
    settle(pid)
    since = f"@{time.time()}"
    report = profctl("report", "--pid", pid, "--duration", "1s")
    stacks = profctl.folded("--pid", pid, "--state", "blocked,waiting", "--since", since)
    stacks = [stack for stack in stacks if stack.frames]
    in_main = through(stacks, "main.main")

    assert_whole(stacks)
    assert_mostly([stack for stack in on_path(in_main, path) if stack.kernel], in_main, 0.95)
    assert through(stacks, "runtime.sysmon")
    assert f"{package} lacks names" not in report
    # A busy machine may starve or stall it, but the scheduler's idle threads wait for no lock.
    kinds = {finding["kind"] for finding in profctl.report("--pid", pid)["findings"]}
    assert kinds <= {"cpu-starvation", "poor-data", "stall"}
    routines = {thread["start_routine"] for thread in profctl.threads("--pid", pid)}
    assert {"main", "runtime.sysmon", "runtime.schedule"} <= routines


def chains(text):
    """llvm-symbolizer's format, as a list of (function, file:line) for each address."""
    blocks = [block.split("\n") for block in text.strip().split("\n\n")]
    place = re.compile(r"([^/:]*:\d+)(:\d+)?$")
    return [
        [(re.sub(r"\.abi0$|\[.*\]", "", f), place.search(p)[1]) for f, p in zip(b[::2], b[1::2])]
        for b in blocks
    ]


@pytest.mark.parametrize(
    ("package", "flags"),
    [
        ("pure", ()),
        ("pure", ("-buildmode=pie",)),
        ("cgo", ()),
        ("cgo", ("-buildmode=pie", "-ldflags=-extldflags=-fuse-ld=lld")),
        ("cgo", ("-buildmode=c-shared",)),
    ],
    ids=["plain", "pie", "external", "lld-pie", "c-shared"],
)
def test_names_are_those_of_dwarf(go, build, require, scratch, package, flags):
    oracle = require("llvm-symbolizer")
    program, bare = go(package, *flags), scratch / "bare"
    shutil.copy(program, bare)
    output("strip", bare)
    symbols = [line.split(maxsplit=3) for line in output("nm", "-S", program).splitlines()]
    functions = [
        (int(each[0], 16), int(each[1], 16))
        for each in symbols
        if len(each) == 4 and each[2] in "tT" and re.match(r"(runtime|main|os|time)\.", each[3])
    ]
    chance = random.Random(1)
    picks = chance.choices(functions, weights=[size for _, size in functions], k=4000)
    addresses = "".join(f"{low + chance.randrange(size):#x}\n" for low, size in picks)
    symbolize = build.directory / "tests/symbolize"

    ours = output(symbolize, bare, input=addresses)
    assert ours == output(symbolize, program, input=addresses)
    theirs = chains(output(oracle, "--obj", program, input=addresses))
    pairs = list(zip(chains(ours), theirs, strict=True))
    different = [(mine, other) for mine, other in pairs if mine != other]
    print(f"{len(different)} of {len(pairs)} differ", *different[:6], sep="\n")
    assert sum(len(mine) > 1 for mine, _ in pairs) > 400
    assert len(different) <= len(pairs) // 100
