"""Functions get their names however a program was built and stripped, and never a wrong one."""

import lzma
import re
from pathlib import Path

import pytest
from harness import wait_until
from harness.binaries import (
    WORKLOADS,
    build_id_path,
    compile_workload,
    install,
    nameless,
    split_debug,
    tool,
)
from harness.elf import ELFCOMPRESS_ZLIB, ELFCOMPRESS_ZSTD, Elf
from harness.paths import (
    ENOUGH_S,
    MAIN,
    SPIN,
    assert_leaf_path,
    assert_mostly,
    assert_path,
    matching,
    through,
)

INLINES = ("main", "host", "inlined_outer_[i]", "inlined_inner_[i]")


def hot_line(source):
    lines = (WORKLOADS / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if "the hot line" in line]
    return number


def stripped_spin(build, module):
    start, *inner = nameless(build.workload("spin"), module, "_start", "main", "outer", "inner")
    return (start, *MAIN[1:3], *inner)


@pytest.fixture
def debug_directory(scratch):
    """An empty layer over /usr/lib/debug, which only this mount namespace sees."""
    system, upper, work = Path("/usr/lib/debug"), scratch / "upper", scratch / "work"
    upper.mkdir()
    work.mkdir()
    layers = f"lowerdir={system},upperdir={upper},workdir={work}"
    tool("mount", "-t", "overlay", "-o", layers, "none", system)
    yield system
    tool("umount", "--lazy", system)


@pytest.fixture
def check_inlines(workload, profctl):
    def check(program):
        pid = workload(program).burn(ENOUGH_S).freeze().pid
        stacks = profctl.samples("--pid", pid)
        assert_leaf_path(stacks, (*MAIN, "host"))
        assert {stack.user[-4:] for stack in through(stacks, "host")} == {INLINES}

        [thread] = profctl.threads("--pid", pid, "--comm", program.name, "--state", "running")
        hottest = thread["details"][0]
        line = max(hottest["lines"], key=lambda row: row["samples"])
        assert hottest["name"] == "inlined_inner"
        assert Path(line["file"]).resolve() == WORKLOADS / "inlines.c"
        assert line["line"] == hot_line("inlines.c")

    return check


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
def test_debug_link(build, scratch, sample, place):
    program = split_debug(build.workload("spin"), scratch / "app", scratch / place, link=True)
    assert_leaf_path(sample(program), SPIN)


def test_debug_link_to_another_build_is_ignored(build, scratch, sample):
    program = split_debug(build.workload("spin"), scratch / "app", scratch / "dbg", link=True)
    tool("objcopy", "--only-keep-debug", build.workload("twin"), scratch / "dbg")
    assert_leaf_path(sample(program), stripped_spin(build, "app"))


def test_build_id_file(build, scratch, debug_directory, check_inlines):
    program = build.workload("inlines")
    check_inlines(split_debug(program, scratch / "app", build_id_path(debug_directory, program)))


def test_mini_debug_info(build, scratch, sample):
    program = split_debug(build.workload("spin"), scratch / "app", scratch / "mini")
    tool("objcopy", "--strip-debug", scratch / "mini")
    (scratch / "mini.xz").write_bytes(lzma.compress((scratch / "mini").read_bytes()))
    tool("objcopy", f"--add-section=.gnu_debugdata={scratch}/mini.xz", program)
    assert_leaf_path(sample(program), SPIN)


def test_stripped_function_is_not_named_after_its_exported_neighbour(build, scratch, sample):
    program = build.workload("neighbour")
    symbols = tool("nm", "--numeric-sort", "--just-symbols", program).split()
    assert symbols[symbols.index("hidden") - 1] == "exported_neighbour"

    tool("strip", program, "-o", scratch / "app")
    hidden = nameless(program, "app", "hidden")
    assert_leaf_path(sample(scratch / "app"), (*MAIN, "exported_caller", *hidden))


def test_missing_names_are_explained_and_can_be_supplied_later(
    build, scratch, debug_directory, workload, profctl
):
    program = split_debug(build.workload("spin"), scratch / "legacy", scratch / "held-back")
    pid = workload(program).burn(ENOUGH_S).freeze().pid
    build_id = Elf(program).build_id

    assert_leaf_path(profctl.samples("--pid", pid), stripped_spin(build, "legacy"))
    report = profctl.report("--pid", pid)
    assert report["quality"]["unnamed"] > 100
    [module] = report["unnamed_modules"]
    assert (module["name"], module["build_id"]) == ("legacy", build_id)
    text = profctl("report", "--pid", pid)
    assert build_id in text and str(build_id_path(debug_directory, program)) in text

    install(scratch / "held-back", build_id_path(debug_directory, program))
    wait_until(lambda: through(profctl.samples("--pid", pid), "inner"), "the new names", 0.3)
    assert_leaf_path(profctl.samples("--pid", pid), SPIN)
    assert build_id not in profctl("report", "--pid", pid)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("split", [False, True], ids=["whole", "split"])
def test_inlines_and_lines(scratch, check_inlines, compiler, version, split):
    flags = ["-g", f"-gdwarf-{version}", *["-gsplit-dwarf"] * split]
    program = compile_workload("inlines.c", scratch, compiler, *flags)
    assert (scratch / "unit.dwo").exists() == split
    check_inlines(program)


def test_dwz(build, scratch, check_inlines):
    programs = [install(build.workload("inlines"), scratch / name) for name in ("app", "sibling")]
    tool("dwz", "--multifile", scratch / "common.debug", *programs)
    assert b"inlined_inner" not in programs[0].read_bytes()
    check_inlines(programs[0])


@pytest.mark.parametrize("method, code", [("zlib", ELFCOMPRESS_ZLIB), ("zstd", ELFCOMPRESS_ZSTD)])
def test_compressed_sections(build, scratch, check_inlines, method, code):
    program = scratch / "app"
    tool("objcopy", f"--compress-debug-sections={method}", build.workload("inlines"), program)
    assert Elf(program).read(".debug_info")[:4] == code.to_bytes(4, "little")
    check_inlines(program)


@pytest.mark.parametrize("strip", [[], ["--strip-debug"]], ids=["DWARF", "symbols alone"])
def test_cxx(build, scratch, sample, strip):
    tool("objcopy", *strip, build.workload("mangled"), scratch / "app")
    stacks = sample(scratch / "app")
    path = (r"shop::Till::operator\(\)(\(.*\))?", r"shop::Basket<long>::weigh(\(long\) const)?")
    assert_mostly(matching(stacks, *MAIN, *path), stacks)


@pytest.mark.parametrize(
    "flags, symbol",
    [([], r"_ZN7mangled4shop6Basket5weigh"), (["-Csymbol-mangling-version=v0"], r"_R\w+5weigh")],
    ids=["legacy", "v0"],
)
def test_rust(require, scratch, sample, flags, symbol):
    tool(require("rustc"), "-O", *flags, WORKLOADS / "mangled.rs", "-o", scratch / "app")
    if not re.search(symbol, tool("nm", scratch / "app")):
        pytest.skip("this rustc does not mangle that way")
    stacks = sample(scratch / "app")
    path = (".*", "mangled::main", "<?mangled::shop::Basket>?::weigh")
    assert_mostly(matching(stacks, *MAIN, *path), stacks)


def test_alias_is_the_one_that_people_know(sample):
    stacks = sample("vdso")
    assert_path(stacks, (*MAIN, "read_clock"))
    callees = {stack.physical[5] for stack in stacks if stack.physical[4:-1][:1] == ("read_clock",)}
    assert callees - {"clock_gettime@plt"} == {"clock_gettime"}


def test_function_details(workload, profctl):
    pid = workload("spin").burn(ENOUGH_S).freeze().pid
    [thread] = profctl.threads("--pid", pid, "--comm", "spin", "--state", "running")
    function = thread["details"][0]
    [line] = function["lines"]
    assert (function["name"], line["line"]) == ("inner", hot_line("spin.c"))
    assert sum(row["samples"] for row in line["instructions"]) == function["samples"]

    listing = tool("objdump", "-Mintel", "--disassemble=inner", function["module_path"])
    mnemonics = dict(re.findall(r"^ +([0-9a-f]+):\t.*\t(\w+)", listing, re.MULTILINE))
    start = int(next(iter(mnemonics)), 16)
    for row in line["instructions"]:
        assert int(row["address"], 16) == start + row["offset"]
        assert row["text"].startswith(mnemonics[row["address"][2:]])

    text = profctl("report", "--pid", pid, "--section", "details")
    assert "SPIN(); /* the hot line */" in text
    assert max(line["instructions"], key=lambda row: row["samples"])["text"] in text
