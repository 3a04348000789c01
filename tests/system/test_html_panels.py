"""The page's header, findings, timeline and tables, used in Chromium and held against the JSON."""

import json
import re
import shlex
import signal
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from harness import Daemon, Processes, sandbox, wait_until
from harness.binaries import tool
from harness.stalls import begin_injecting, read_truth
from harness.times import unix
from harness.waits import STUCK_S, age, main_lock, settle, steady_findings

Keys = pytest.importorskip("selenium.webdriver").Keys

SUMMARY = "Thread Summary"
FUNCTIONS = "Function Summary"
STALL_TRACK = '.pn-track[data-state="stalls"]'


@dataclass
class Saved:
    profile: Path
    page: Path
    report: dict

    @property
    def threads(self):
        threads = [thread for process in self.report["processes"] for thread in process["threads"]]
        return sorted(threads, key=lambda thread: thread["rank"])


def load(offline, profile, *options):
    page = profile.with_suffix(".html")
    offline("export", "--input", profile, "-o", page, *options)
    return Saved(profile, page, offline.report("--input", profile, *options))


@pytest.fixture(scope="module")
def saved(build, offline):
    """Profiles that no longer change, so that a page and its report are of the same data."""
    directory = sandbox.make_directory("pages")
    with Daemon(build, "--freq", 999) as daemon, Processes() as spawn:
        stuck = spawn(build.workload("deadlock"), "two").wait_ready()
        settle(stuck.pid)
        age(STUCK_S)
        shares = spawn(build.workload("shares")).wait_ready()
        # What a sample of its start would add to the tables is chance.
        periods = {"deadlock": (), "shares": ("--since", f"@{time.time()}")}
        shares.burn(0.4).freeze()
        profiles = {}
        for name, process in {"deadlock": stuck, "shares": shares}.items():
            chosen = ("--pid", process.pid, "--comm", name, *periods[name])
            daemon.profctl("export", *chosen, "-o", directory / f"{name}.profd")
            profiles[name] = load(offline, directory / f"{name}.profd")
    return profiles


@pytest.fixture
def folded(offline, scratch):
    def write(text, *options, name="stacks"):
        (scratch / f"{name}.folded").write_text(text)
        return load(offline, scratch / f"{name}.folded", *options)

    return write


def table(label):
    return f'table[aria-label="{label}"]'


def headings(browser, label):
    return browser.texts(f"{table(label)} th")


def heading(browser, label, title):
    return browser.find_all(f"{table(label)} th")[headings(browser, label).index(title)]


def rows(browser, label):
    """Each row's text, by heading."""
    lines = browser.script(
        "return [...document.querySelectorAll(arguments[0])]"
        ".map(row => [...row.cells].map(cell => cell.innerText.trim()))",
        f"{table(label)} .pn-row",
    )
    titles = headings(browser, label)
    return [dict(zip(titles, line, strict=True)) for line in lines]


def names(browser, label):
    return browser.texts(f"{table(label)} .pn-row .pn-function")


def link(browser, selector, text):
    return browser.find_all(selector)[browser.texts(selector).index(text)]


def fact(browser, label):
    return browser.text(f'[data-fact="{label}"]')


def assert_figure(text, value):
    """The text is the value, to as many decimals as it has."""
    if text == "–":
        assert value == 0
        return
    digits = text.strip("<s").replace(",", "")
    half = 10 ** -len(digits.partition(".")[2]) / 2 + 1e-9
    assert abs((0 if text[0] == "<" else float(digits)) - value) <= half, f"{text} is not {value}"


def assert_times(row, record, runnable_apart=False):
    blocked = record["blocked_ns"] + (0 if runnable_apart else record["runnable_ns"])
    assert_figure(row["Samples"], record["samples"])
    assert_figure(row["Running"], record["running_ns"] / 1e9)
    assert_figure(row.get("Blocked", "–"), blocked / 1e9)


def test_the_header_says_who_when_and_how_well(browser, saved):
    report = saved["shares"].report
    totals, quality = report["totals"], report["quality"]
    browser.open(saved["shares"].page)
    who = f"shares, PID {totals['process']['pid']}"
    assert browser.text("h1").startswith(who) and who in browser.driver.title
    assert fact(browser, "Command") == totals["process"]["cmdline"]
    assert_figure(fact(browser, "Period").split(",")[0], report["window"]["duration_ns"] / 1e9)
    running, cpu = re.match(r"(\S+) running \((\S+)% of one CPU", fact(browser, "Time")).groups()
    assert_figure(running, totals["running_ns"] / 1e9)
    assert_figure(cpu, totals["cpu_percent"])
    assert fact(browser, "Quality").startswith(f"{quality['samples']:,} samples")
    assert f", {quality['lost']:,} lost, {quality['truncated']:,} trunc" in fact(browser, "Quality")


def test_times_of_day_are_the_readers_and_name_their_zone(browser, saved):
    since = datetime.fromisoformat(saved["shares"].report["window"]["since"])
    browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
    try:
        period = fact(browser.open(saved["shares"].page), "Period")
    finally:
        browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})
    assert f"from {since + timedelta(hours=5.5):%F %T} to " in period
    assert period.endswith("UTC+05:30")


def test_a_deadlock_is_on_the_first_screen_with_a_command_that_works(browser, saved, offline):
    [finding] = steady_findings(saved["deadlock"].report)
    shown = browser.open(saved["deadlock"].page, dark=True).text(".pn-finding")
    assert finding["text"] in shown and "second_main" in shown
    assert browser.find(".pn-finding").rect["y"] < 300
    browser.click(".pn-finding .pn-command button")
    command = browser.script("return getSelection().toString()")
    assert command == finding["next_command"]
    assert "mutex@lock_a" in offline(*shlex.split(command)[1:])


def test_a_thread_is_chosen_in_the_summary(browser, saved):
    threads = saved["deadlock"].threads
    listed = rows(browser.open(saved["deadlock"].page), SUMMARY)
    assert [int(row["TID"]) for row in listed] == [thread["tid"] for thread in threads]
    for row, thread in zip(listed, threads):
        assert_times(row, thread, runnable_apart=True)
        assert_figure(row["% CPU"], thread["cpu_percent"])

    browser.click("#section-locks")
    for name, holder in (("second", "first"), ("first", "second")):
        [thread] = [thread for thread in threads if thread["name"] == name]
        # A sweep may also have found it at the barrier where it starts.
        lock = main_lock(thread)
        browser.click(link(browser, ".pn-thread", f"{name}@{name}_main"))
        row, *others = rows(browser, "Blocking Primitives")
        assert len(others) == len(thread["locks"]) - 1
        assert row["Primitive"] == f"{lock['label']}, held by {lock['holder_tid']} ({holder})"
        assert_figure(row["Waiting"], lock["waiting_ns"] / 1e9)
        paths = browser.text("#section")
        assert re.search(f"(?s)waiter.*{name}_main.*holder.*{holder}_main", paths)
        assert row["Primitive"] in browser.text('tbody[aria-current="true"]')


@pytest.mark.parametrize(
    "section, label",
    [("modules", "Load Module Summary"), ("functions", FUNCTIONS), ("details", "Function Details")],
)
def test_figures_are_those_of_the_json(browser, saved, section, label):
    [thread] = saved["shares"].threads
    browser.open(saved["shares"].page).click(f"#section-{section}")
    listed = rows(browser, label)
    assert listed
    for row, record in zip(listed, thread[section]):
        assert record["name"] in row.get("Function", row.get("Module"))
        assert_figure(row["% Total"], record["percent"])
        assert_times(row, record)
    if section == "details":
        [sixty] = [record for record in thread[section] if record["name"] == "sixty"]
        line = max(sixty["lines"], key=lambda line: line["percent"])
        hottest = max(line["instructions"], key=lambda instruction: instruction["percent"])
        assert f"shares.c:{line['line']}" in browser.text("#section")
        assert f"+0x{hottest['offset']:03x} {hottest['text']}" in browser.text("#section")


def test_paths_are_those_of_the_json(browser, saved):
    [thread] = saved["shares"].threads
    browser.open(saved["shares"].page).click("#section-paths")
    listed = rows(browser, "Hot Call Paths")
    assert len(listed) >= 3
    for row, path in zip(listed, thread["paths"]):
        assert_figure(row["% Total"], path["percent"])
        assert_figure(row["% Run"], path["running_percent"])
        assert re.search(".*".join(map(re.escape, path["frames"][:8])), row["Path, leaf first"])


def test_call_graph_entries_link_to_each_other(browser, folded):
    profile = folded("t;main;parse;lex 60\nt;main;parse 10\nt;main;emit;lex 30\n")
    entries = {entry["name"]: entry for entry in profile.threads[0]["graph"]}
    lex, emit = entries["lex"]["index"], entries["emit"]["index"]
    browser.open(profile.page).click(link(browser, "#section .pn-entry", f"[{lex}]"))
    assert browser.attribute("#section-graph", "aria-selected") == "true"
    assert browser.attribute(browser.focused, "id") == f"entry-{lex}"
    callers = re.findall(r"caller\s+(\S+)\s+(\w+)", browser.text(browser.focused))
    assert callers == [("66.67", "parse"), ("33.33", "emit")]

    browser.click(link(browser, f"#entry-{lex} .pn-entry", f"[{emit}]"))
    assert browser.attribute(browser.focused, "id") == f"entry-{emit}"
    for row, entry in zip(rows(browser, "Call Graph"), entries.values(), strict=True):
        assert row["Function"] == entry["name"]
        assert_figure(row["% Total"], entry["percent"])
        assert_figure(row["% Self"], entry["self_percent"])


def test_a_column_sorts_both_ways_and_then_not_at_all(browser, folded):
    browser.open(folded("t;b 1000\nt;c 200\nt;a 30\n").page)
    for title, order, expected in (
        ("Samples", "descending", "bca"),
        ("Samples", "ascending", "acb"),
        ("Function", "ascending", "abc"),
        ("Function", "descending", "cba"),
        ("Function", None, "bca"),
    ):
        browser.click(heading(browser, FUNCTIONS, title))
        assert names(browser, FUNCTIONS) == list(expected)
        assert browser.attribute(heading(browser, FUNCTIONS, title), "aria-sort") == order
        assert len(browser.find_all("th[aria-sort]")) == bool(order)
        assert "Total" in browser.texts(f"{table(FUNCTIONS)} tr")[-1]


def test_tables_work_by_keyboard(browser, folded):
    browser.open(folded("one;x 50\ntwo;b 20\ntwo;a 10\n").page)
    browser.script("document.getElementById('thread-picker').focus()")
    browser.press(Keys.ARROW_DOWN, Keys.TAB, Keys.TAB, Keys.END)
    assert "*ROOT*" in names(browser, "Call Graph")
    browser.press(Keys.ARROW_RIGHT, Keys.TAB)
    assert names(browser, FUNCTIONS) == ["b", "a"] and browser.text(browser.focused) == "% Total"
    browser.press(Keys.ENTER, Keys.SPACE)
    assert names(browser, FUNCTIONS) == ["a", "b"]
    browser.press(*[Keys.TAB] * len(headings(browser, FUNCTIONS)), Keys.ENTER)
    assert browser.find("#flame-search").get_property("value") == '"a"'


def test_a_name_and_a_thread_lead_to_the_flame_graph(browser, saved):
    browser.open(saved["deadlock"].page).click(link(browser, ".pn-thread", "second@second_main"))
    browser.click(".pn-chooser button")
    assert "second" in browser.text("#flame-thread option:checked")
    browser.click(link(browser, "#tables .pn-function", "second_main"))
    assert browser.find("#flame-search").get_property("value") == '"second_main"'
    assert float(re.search(r"([\d.]+)%", browser.text("#flame-found"))[1]) > 50


def test_what_is_left_out_is_counted(browser, folded):
    small = "".join(f"big;f{i} 1\n" for i in range(300))
    others = "".join(f"t{i};g{i} 10\n" for i in range(30))
    browser.open(folded(f"big;hot 1000\n{small}{others}").page)
    assert len(rows(browser, FUNCTIONS)) == 5
    assert "Cutoff 0.1%, cumulative 100%, minimum 5: 296 functions not" in browser.text("#section")
    assert len(rows(browser, SUMMARY)) == 24
    assert browser.texts(f"{table(SUMMARY)} tfoot td")[::2] == ["7 other threads", "70"]


def test_the_middle_of_a_deep_path_opens(browser, folded):
    frames = [f"f{i}" for i in range(100)]
    browser.open(folded(f"t;{';'.join(frames)} 5\n").page).click("#section-paths")
    browser.click(link(browser, "#section button", "90 more frames"))
    assert names(browser, "Hot Call Paths") == frames[::-1]


@pytest.mark.parametrize(
    "stacks, figures, quality",
    [
        ("t;main;a 7\n", ["Samples"], "7 samples; counts only, without times"),
        ("t;main;a;[blocked] 7000\n", ["Blocked"], "times only, without sample counts"),
    ],
)
def test_what_an_import_lacks_is_left_out(browser, folded, stacks, figures, quality):
    browser.open(folded(stacks).page)
    assert headings(browser, SUMMARY) == ["Thread", "% Total", *figures, "Mostly in"]
    assert headings(browser, FUNCTIONS) == ["% Total", "Cumul %", *figures, "Function"]
    assert fact(browser, "Quality") == quality
    assert not re.search(r"Period|PID|running|lost|\b0s", browser.text("#header"))
    assert not browser.find("#timeline").is_displayed()
    for tab in browser.find_all('[role="tab"]'):
        browser.click(tab)
        assert not re.search("NaN|undefined|null", browser.text("#tables"))


def test_a_state_that_was_not_selected_has_no_figure(browser, saved, offline, scratch):
    page = scratch / "blocked.html"
    offline("export", "--input", saved["deadlock"].profile, "--state", "blocked", "-o", page)
    assert "Running" not in headings(browser.open(page), SUMMARY)
    assert "running" not in fact(browser, "Time") and "blocked" in fact(browser, "States")


def test_the_header_says_what_focus_and_skip_did(browser, folded):
    browser.open(folded("t;main;a;x 30\nt;main;b 70\n", "--focus", "a", "--skip", "x").page)
    assert fact(browser, "Focus") == "only what lies under a, which is 30.0% of the whole"
    assert fact(browser, "Skip").startswith("x:") and names(browser, FUNCTIONS) == ["a"]


def test_processes_of_one_program_are_told_apart(browser, scratch, start_daemon, workload):
    processes = [workload("named", "twin") for _ in range(2)]
    profctl = start_daemon("--freq", 999).profctl
    for process in processes:
        process.burn(0.1).freeze()
    profctl("export", "--comm", "twin", "-o", scratch / "page.html")
    assert browser.open(scratch / "page.html").text("h1").startswith("twin, 2 processes")
    assert {int(row["TID"]) for row in rows(browser, SUMMARY)} == {p.pid for p in processes}


def test_the_commands_of_a_live_page_name_its_period(browser, scratch, start_daemon, workload):
    profctl = start_daemon().profctl
    # Stopped, it could get a finding about the present, whose command has no period.
    process = workload("spin").burn(1.5).kill()
    profctl("export", "--pid", process.pid, "-o", scratch / "page.html")
    commands = browser.open(scratch / "page.html").texts(".pn-finding .pn-command")
    assert commands and all(" --since @" in command for command in commands)


def test_a_module_without_names_is_noted(browser, build, scratch, workload, start_daemon):
    profctl = start_daemon("--freq", 999).profctl
    tool("strip", "-o", scratch / "bare", build.workload("spin"))
    chosen = ("--pid", workload(scratch / "bare").burn(0.2).kill().pid, "--comm", "bare")
    profctl("export", *chosen, "-o", scratch / "page.html")
    [module] = [m for m in profctl.report(*chosen)["unnamed_modules"] if m["name"] == "bare"]
    notes = browser.open(scratch / "page.html").text("#header")
    assert "bare lacks names for" in notes and f"{module['build_id'][2:]}.debug" in notes


def test_a_finding_replaces_the_note_on_unnamed_javascript(browser, scratch, profctl, require):
    script = "let i; while (process.cpuUsage().user < 8e5) for (let j = 0; j < 1e7; j++) i ^= j"
    command = ("--no-runtime-flags", "--", require("node"), "-e", script)
    profctl("export", "-o", scratch / "page.html", *command)
    page = browser.open(scratch / "page.html")
    assert any("JavaScript without names" in text for text in page.texts(".pn-finding"))
    assert "[anon] lacks names" not in page.text("#header")


def test_the_timeline_shows_peaks_and_gaps_and_selects_a_moment(
    browser, offline, scratch, start_daemon, workload
):
    def start():
        flags = ("--state-dir", scratch / "state", "--freq", 999)
        return start_daemon(*flags, config="history_window = 100ms")

    process = workload("spin").freeze()
    first = start()
    process.send(signal.SIGCONT)
    process.burn(0.3).freeze()
    first.stop()
    time.sleep(1.5)
    profctl = start().profctl
    time.sleep(0.5)
    profctl("export", "--pid", process.pid, "-o", scratch / "spin.profd")
    profile = load(offline, scratch / "spin.profd")
    timeline = profile.report["timeline"]
    lines = [line for thread in timeline["threads"] for line in thread["states"]]
    assert lines[0]["state"] == "running"
    peaks = lines[0]["peaks"]
    top, gap = peaks.index(lines[0]["peak_percent"]), peaks.index(None)

    browser.open(profile.page)
    assert "not recorded" in fact(browser, "Gaps")
    bars = browser.find_all(".pn-track")[0].find_elements("css selector", "i")
    drawn = browser.script(
        "return arguments[0].map(bar => bar.matches('.pn-gap') ? null"
        " : parseFloat(getComputedStyle(bar, '::before').height) / bar.offsetHeight * 100)",
        bars,
    )
    assert drawn == [peak and pytest.approx(peak, abs=6) for peak in peaks]

    browser.hover(bars[gap])
    assert "not recorded" in browser.text(".pn-tip") and "--around" not in browser.text(".pn-tip")
    browser.hover(bars[top])
    tip = browser.text(".pn-tip")
    assert f"running, peak {peaks[top]}%" in tip
    browser.click(bars[top])
    options = browser.text(".pn-chosen code")
    assert options in tip
    _, around, _, last = options.split()
    width = timeline["bucket_ns"] / 1e9
    middle = unix(timeline["since"]) + (top + 0.5) * width
    assert abs(unix(around) - middle) + width / 2 < int(last[:-1]) / 2
    assert profctl.report("--pid", process.pid, *options.split())["totals"]["running_ns"] > 0

    browser.press(Keys.HOME, *[Keys.ARROW_RIGHT] * gap)
    assert "not recorded" in browser.text(".pn-chosen")


def test_stalls_have_marks_and_a_table(browser, workload, profctl, offline, scratch):
    process = workload("stalling", "loop", 1, 3, "child")
    wait_until(
        lambda: profctl.report("--pid", process.pid)["stalls"]["n_threads_watched"], "its habits"
    )
    begin_injecting(process)
    read_truth(process)
    profctl("export", "--pid", process.pid, "-o", scratch / "stalling.profd")
    profile = load(offline, scratch / "stalling.profd")
    groups = profile.report["stalls"]["groups"]

    listed = rows(browser.open(profile.page), "Stalls")
    assert groups and [int(row["Count"]) for row in listed] == [each["count"] for each in groups]
    for group in groups:
        assert all(name in browser.text("#stalls") for name in group["where"][:2])

    longest_ms = profile.report["timeline"]["stalls_ms"]
    bars = browser.find_all(STALL_TRACK)[0].find_elements("css selector", "i")
    drawn = browser.script("return arguments[0].map(bar => bar.style.length > 0)", bars)
    assert drawn == [ms > 0 for ms in longest_ms]
    browser.hover(bars[longest_ms.index(max(longest_ms))])
    assert "a stall of" in browser.text(".pn-tip")


def test_the_timeline_unfolds_to_every_line(browser, saved):
    def n_shown():
        return len(browser.find_all(f".pn-lanes .pn-lane:not([hidden], :has({STALL_TRACK}))"))

    timeline = saved["deadlock"].report["timeline"]
    n_lines = ("running" in timeline) + sum(len(thread["states"]) for thread in timeline["threads"])
    browser.open(saved["deadlock"].page)
    assert 0 < n_shown() < n_lines
    browser.click("#timeline .pn-footnote button")
    assert n_shown() == n_lines


def test_a_difference_has_the_figures_of_its_json(browser, folded, offline, scratch):
    base = folded("t;main;steady 5000\nt;main;old 2000\nt;main;grows 3000\n", name="base")
    current = folded("t;main;steady 5010\nt;main;fresh 990\nt;main;grows 4000\n", name="current")
    pair = ("diff", "--base-input", base.profile, "--input", current.profile)
    offline(*pair, "-o", scratch / "diff.html")
    state = json.loads(offline(*pair, "--format", "json"))["states"][0]

    label = "running: By function"
    listed = rows(browser.open(scratch / "diff.html"), label)
    assert "10,000 samples" in browser.text('[data-side="Base"]')
    assert "shares" in browser.text("#findings")
    for row, record in zip(listed, state["functions"], strict=True):
        for title, key in {"Base": "base_percent", "Current": "percent", "Noise": "noise"}.items():
            assert_figure(row[title], record[key])
    assert {row["Function"]: (row["Change"], row["Verdict"]) for row in listed} == {
        "old": ("-20.0", "gone"),
        "grows": ("+10.0", "grew"),
        "fresh": ("+9.9", "new"),
        "steady": ("+0.1", "noise"),
    }
    browser.click(heading(browser, label, "Change"))
    assert names(browser, label) == ["grows", "fresh", "steady", "old"]
    browser.click("#running-paths")
    assert names(browser, "running: By call path")[:2] == ["old", "main"]


def test_a_side_with_nothing_in_the_focus_has_no_samples(browser, profctl, workload, scratch):
    base, current = (workload(name).burn(0.2).freeze() for name in ("spin", "shares"))
    pair = ("diff", "--base-pid", base.pid, "--pid", current.pid, "--focus", "sixty")
    profctl(*pair, "-o", scratch / "diff.html")
    assert "sixty" in names(browser.open(scratch / "diff.html"), "running: By function")[0]
    assert "0 samples" in browser.text('[data-side="Base"]')


@pytest.mark.parametrize("name", ["shares", "deadlock"])
def test_nothing_is_wider_than_a_phone(browser, saved, name):
    browser.open(saved[name].page, width=375)
    for tab in browser.find_all('[role="tab"]'):
        browser.click(tab)
        assert not browser.script(
            "return [document.documentElement, ...document.querySelectorAll('.pn-scroll')]"
            ".filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText)"
        )
