"""Whatever a target calls its threads, functions and files, no output is broken or steered."""

import csv
import io
import json
import os
import re

import pytest
from harness.binaries import tool
from harness.paths import MAIN, SPIN, assert_mostly
from harness.terminal import Terminal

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

# Each name, and how a reader sees it. These too fit a thread's name.
SPELLINGS = {
    "</script>": "</script>",
    "<img onerror=x>": "<img onerror=x>",
    "=cmd()": "=cmd()",
    "\x1b[2J\x1b]0\x07": r"\x1b[2J\x1b]0\x07",
}
UNCHANGED = ("<!--<script>", "<img src=x onerror=alert(1)>", "&lt{{data}}", "__proto__")
IMPORTED_SPELLINGS = SPELLINGS | dict(zip(UNCHANGED, UNCHANGED)) | {"a\u202eb": r"a\u{202e}b"}
TREES = ("top-down", "bottom-up", "flat", "top")


def check_formats(profctl, pid, depth):
    text = profctl("report", "--pid", pid, "--section", "all")
    assert "evil" in text
    assert not STEERS_A_TERMINAL.search(text)
    assert not re.search("^forged", text, re.MULTILINE)

    assert "evil" in str(profctl.report("--pid", pid))

    table = profctl("report", "--pid", pid, "--section", "all", "--format", "csv")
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


def check_text_and_csv(profctl, command, spellings):
    text = profctl(*command)
    assert not STEERS_A_TERMINAL.search(text)
    assert not [spelled for spelled in spellings if spelled not in text], text

    table = profctl(*command, "--format", "csv")
    cells = {cell for row in csv.reader(io.StringIO(table), strict=True) for cell in row}
    assert not STEERS_A_TERMINAL.search("".join(cells))
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]
    assert {f"'{spelled}" if spelled[0] == "=" else spelled for spelled in spellings} <= cells


def check_report(profctl, chosen, spellings):
    report = ("report", *chosen, "--threads", "all", "--cutoff", "0,100,100")
    for sections in ("functions,paths,graph", *TREES):
        check_text_and_csv(profctl, (*report, "--section", sections), spellings)

    # Colours are profctl's own escape sequences.
    argv = (profctl.program, *report, "--section", "all", "--no-pager")
    with Terminal(*argv, env=profctl.env | {"TERM": "xterm"}) as terminal:
        screen = re.sub("\x1b\\[[0-9;]*m", "", terminal.finish()).replace("\r\n", "\n")
    assert not STEERS_A_TERMINAL.search(screen)
    assert all(spelled in screen for spelled in spellings)


def check_page(browser, page, spellings):
    """Every table has the names as text, and they lead to their boxes in the flame graph."""
    browser.open(page)
    for tab in ("paths", "graph", "functions"):
        for button in browser.find_all(f"#section-{tab}, #running-{tab}"):
            browser.click(button)
            assert set(spellings) <= set(browser.texts('[role="tabpanel"] .pn-function'))
            assert not STEERS_A_TERMINAL.search(
                browser.script("return document.title") + browser.text().replace("\t", "")
            )
    shown = browser.texts("#tables .pn-function")
    for spelled in list(spellings)[:: len(SPELLINGS) - 1]:
        browser.click(browser.find_all("#tables .pn-function")[shown.index(spelled)])
        assert browser.find("#flame-search").get_property("value") == f'"{spelled}"'
        assert re.search(r"[1-9][\d.]*%", browser.text("#flame-found"))
    assert not browser.find_all("img, main script, header script, [onerror]")


@pytest.mark.parametrize("name", SPELLINGS, ids=ascii)
def test_a_live_thread_and_function_stay_text(browser, build, scratch, workload, profctl, name):
    program = scratch / "renamed"
    rename = ("--strip-debug", f"--redefine-sym=main={name}")
    tool("objcopy", *rename, build.workload("named"), program)
    chosen = ("--pid", workload(program, name).burn(0.1).freeze().pid)
    check_report(profctl, chosen, [SPELLINGS[name]])

    profctl("export", *chosen, "-o", scratch / "page.html")
    check_page(browser, scratch / "page.html", [SPELLINGS[name]])
    for place in ("h1", '[data-fact="Command"]', "#timeline", ".pn-thread", "#flame-thread"):
        assert SPELLINGS[name] in browser.text(place), place
    assert SPELLINGS[name] in browser.driver.title


def as_folded(names):
    return "".join(f"{names[0]};main;{name} 100\n" for name in names)


def as_cpuprofile(names):
    leaves = list(range(2, len(names) + 2))
    nodes = [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": leaves}]
    nodes += [{"id": i, "callFrame": {"functionName": name}} for i, name in zip(leaves, names)]
    times = {"startTime": 0, "endTime": 1000 * (len(names) + 1), "timeDeltas": [1000] * len(names)}
    return json.dumps({"nodes": nodes, "samples": leaves, **times})


def as_trace(names):
    thread = {"pid": 1, "tid": 1}
    events = [{"ph": "M", "name": "thread_name", "args": {"name": names[0]}, **thread}]
    for i, name in enumerate(names):
        events.append({"ph": "X", "name": name, "ts": 1000 * i, "dur": 1000, **thread})
    return json.dumps(events)


def as_perf_script(names):
    return "".join(
        f"{names[0]} 7 {i + 1}.000000: 1000000 cpu-clock:\n\t 1040 {name}+0x4 (/bin/app)\n\n"
        for i, name in enumerate(names)
    )


WRITERS = {"folded": as_folded, "V8": as_cpuprofile, "trace": as_trace, "perf": as_perf_script}


@pytest.fixture(params=[*WRITERS, "pprof", "speedscope"])
def imported(request, profctl, scratch):
    """A file in which one thread spends as long in each of the names."""
    path, converted = scratch / "input", scratch / "converted"
    path.write_text(WRITERS.get(request.param, as_folded)(list(IMPORTED_SPELLINGS)))
    if request.param in WRITERS:
        return path
    profctl("export", "--input", path, "--format", request.param, "-o", converted)
    return converted


def test_imported_names_stay_text(browser, profctl, scratch, imported):
    check_report(profctl, ("--input", imported), IMPORTED_SPELLINGS.values())
    profctl("export", "--input", imported, "-o", scratch / "page.html")
    check_page(browser, scratch / "page.html", IMPORTED_SPELLINGS.values())


def test_names_stay_text_in_a_difference(browser, profctl, scratch):
    (scratch / "base").write_text("t;main;plain 900\n")
    (scratch / "current").write_text(as_folded(list(IMPORTED_SPELLINGS)))
    diff = ("diff", "--base-input", scratch / "base", "--input", scratch / "current", "--top", 20)
    check_text_and_csv(profctl, diff, IMPORTED_SPELLINGS.values())
    profctl(*diff, "-o", scratch / "page.html")
    check_page(browser, scratch / "page.html", IMPORTED_SPELLINGS.values())
