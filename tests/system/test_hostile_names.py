"""Whatever a target calls its threads, functions and files, no output is broken or steered."""

import csv
import io
import os
import re

import pytest
from harness.binaries import tool
from harness.paths import MAIN, SPIN, assert_mostly

# All fit the 15 bytes of a thread's name, and all have "evil" in them to be found by.
NAMES = {
    "parenthesis": b"evil) R 1 (x",
    "semicolon": b"evil;main;x 9",
    "newline": b"evil\nforged 99",
    "carriage return": b"evil\rforged",
    "escape": b"evil\x1b[2J\x1b]0;\x07",
    "C1 escape": "evil\u009b2J".encode(),
    "bidi override": "evil\u202egnp.".encode(),
    "cut UTF-8": b"evil\xe2\x82",
    "quotes": b'evil","\\',
    "HTML": b"<b>evil</b>",
    "formula": b"=evil(A1)",
    "formula with plus": b"+evil(A1)",
    "formula with at": b"@evil(A1)",
}

STEERS_A_TERMINAL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def check_formats(profctl, pid, depth):
    text = profctl("report", "--pid", pid)
    assert "evil" in text
    assert not STEERS_A_TERMINAL.search(text)
    assert not re.search("^forged", text, re.MULTILINE)

    assert "evil" in str(profctl.report("--pid", pid))

    table = profctl("report", "--pid", pid, "--format", "csv")
    cells = [cell for row in csv.reader(io.StringIO(table), strict=True) for cell in row]
    assert any("evil" in cell for cell in cells)
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@", "forged"))]
    assert not STEERS_A_TERMINAL.search("".join(cells))

    stacks = profctl.samples("--pid", pid)
    named = [stack for stack in stacks if "evil" in stack.thread + "".join(stack.frames)]
    assert_mostly([stack for stack in named if len(stack.user) == depth], stacks, 0.8)


@pytest.mark.parametrize("kind", NAMES)
def test_thread_name_and_command_line(workload, profctl, kind):
    pid = workload("named", os.fsdecode(NAMES[kind])).burn(0.1).freeze().pid
    check_formats(profctl, pid, len(MAIN))


@pytest.mark.parametrize("kind", NAMES)
def test_function_and_file_name(build, scratch, workload, profctl, kind):
    name = os.fsdecode(NAMES[kind])
    program = scratch / name.replace("/", "")
    rename = ("--strip-debug", f"--redefine-sym=inner={name}")
    tool("objcopy", *rename, build.workload("spin"), program)
    check_formats(profctl, workload(program).burn(0.1).freeze().pid, len(SPIN))


def test_thread_name_is_read_whole_from_a_process_older_than_the_daemon(workload, start_daemon):
    process = workload("named", NAMES["parenthesis"].decode())
    profctl = start_daemon().profctl
    process.burn(0.1)
    [found] = profctl.report("--pid", process.pid)["processes"]
    assert found["comm"] == found["threads"][0]["name"] == "evil) R 1 (x"
