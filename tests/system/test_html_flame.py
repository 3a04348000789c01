"""The flame graph of an exported page, used as a person would in Chromium."""

import json
import re
import subprocess

import pytest
from harness import wait_until

Keys = pytest.importorskip("selenium.webdriver.common.keys").Keys

GRAPH = "#flame-graph"
ROW_PX = 19

# Microseconds: 1 s running, and 9 s idle.
SERVER = """\
web;main;serve;parse;copy_[i] 400000
web;main;serve;walk;walk;walk 200000
web;main;serve;send;tcp_sendmsg_[k] 100000
jobs;main;compact;copy_[i] 250000
jobs;main;script_[j] 50000
web;main;poll;schedule_[k];[blocked] 4000000
idle;main;sleep;schedule_[k];[waiting] 5000000
"""


@pytest.fixture
def run(build):
    def profctl(*args):
        command = [build.directory / "bin/profctl", *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    return profctl


@pytest.fixture
def show(run, browser, scratch):
    """show(folded) opens its page, and show(folded, base=folded) that of their difference."""

    def open_page(folded, base=None, **options):
        (scratch / "new").write_text(folded)
        (scratch / "old").write_text(base or "")
        command = ("diff", "--base-input", scratch / "old") if base else ("export",)
        run(*command, "--input", scratch / "new", "-o", scratch / "page.html")
        return browser.open(scratch / "page.html", **options)

    return open_page


def place(browser, across, row):
    width = browser.script("return document.querySelector('#flame canvas').clientWidth")
    return across * width, (row + 0.5) * ROW_PX


def tooltip(browser):
    facts = dict(zip(browser.texts("#flame-tooltip dt"), browser.texts("#flame-tooltip dd")))
    return {"name": browser.text("#flame-tooltip strong"), **facts}


def frame_at(browser, across, row):
    browser.hover(GRAPH, at=place(browser, across, row))
    return tooltip(browser) if browser.find("#flame-tooltip").is_displayed() else None


def colour_at(browser, across, row):
    """Near the top of the row, above any label."""
    x, y = place(browser, across, row)
    source = """const context = new OffscreenCanvas(1, 1).getContext("2d");
        context.drawImage(document.querySelector("#flame canvas"), -arguments[0], -arguments[1]);
        return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)]"""
    return browser.script(source, int(x), int(y) - 6)


def search(browser, query):
    browser.press("/", query)
    found = browser.text("#flame-found")
    browser.press(Keys.ESCAPE)
    return found


def find(browser, name):
    browser.press("/", f'"{name}"', Keys.ENTER)
    return tooltip(browser)


def choose(browser, select, label):
    [option] = [o for o in browser.find_all(f"{select} option") if o.text == label]
    option.click()


def test_idle_time_is_left_out_until_asked_for(show):
    page = show(SERVER)
    assert frame_at(page, 0.5, 0)["Total"] == "100.0% (1.000s)"
    assert page.text("#flame-note").startswith("90.0% ")
    page.click("#flame-states [data-state='3']")
    poll = frame_at(page, 0.1, 2)
    assert (poll["name"], poll["Total"]) == ("poll", "80.0% (4.000s)")
    assert page.text("#flame-legend").split()[:2] == ["running", "blocked"]


def test_a_click_zooms_and_the_address_keeps_the_view(show, scratch):
    page = show(SERVER)
    assert frame_at(page, 0.1, 2)["name"] == "serve"
    page.click(GRAPH, at=place(page, 0.8, 2))
    assert frame_at(page, 0.1, 2)["name"] == "compact"
    page.press("/", "copy")
    page.open(scratch / "page.html", fragment=page.script("return location.hash.slice(1)"))
    assert frame_at(page, 0.1, 2)["Total"] == "25.0% (250ms)"
    assert page.text("#flame-found") == "Matched 65.0% (650ms)"
    page.click("#flame-reset")
    assert frame_at(page, 0.1, 2)["name"] == "serve"
    page.open(scratch / "page.html", fragment="zoom=x.-1.9999&thread=tid:1&mode=y")
    assert frame_at(page, 0.1, 2)["name"] == "serve"


def test_a_search_counts_each_sample_once(show):
    page = show(SERVER)
    assert search(page, "WALK") == "Matched 20.0% (200ms)"
    assert search(page, "/^(serve|parse|script)$/") == "Matched 75.0% (750ms)"
    assert search(page, '"serv"') == "No match"
    assert search(page, "sleep") == "No match in this selection"
    assert "Invalid regular expression" in search(page, "/(/")
    page.press("/", "parse")
    red, green, blue = colour_at(page, 0.3, 3)
    assert min(red, blue) > green + 50 and colour_at(page, 0.55, 3) != [red, green, blue]


def test_inversion_merges_leaves_and_starts_waits_in_user_code(show):
    page = show(SERVER)
    page.click("#flame-invert")
    copy = frame_at(page, 0.1, 1)
    assert (copy["name"], copy["Self"]) == ("copy", "65.0% (650ms)")
    assert [frame_at(page, x, 2)["name"] for x in (0.1, 0.5)] == ["parse", "compact"]
    choose(page, "#flame-thread", "idle")
    assert frame_at(page, 0.5, 1)["name"] == "sleep"


def test_kinds_of_frame_are_told_apart(show):
    page = show(SERVER)
    kinds = {name: find(page, name).get("Frame") for name in ("copy", "tcp_sendmsg", "script")}
    assert kinds == {"copy": "inlined", "tcp_sendmsg": "kernel", "script": "JIT"}
    page.press(Keys.ESCAPE)
    assert colour_at(page, 0.69, 4) != colour_at(page, 0.69, 3)
    assert {"kernel [k]", "JIT [j]", "inlined [i]"} <= set(page.texts("#flame-legend > span"))


def test_the_keyboard_alone_will_do(show):
    page = show(SERVER)

    def after(*keys):
        page.press(*keys)
        return page.text("#flame-live").split(";")[0]

    page.press("/", Keys.ESCAPE)
    assert page.focused == page.find(GRAPH)
    assert after(Keys.DOWN, Keys.DOWN) == "serve"
    assert after(Keys.RIGHT) == "compact"
    assert after(Keys.ENTER) == "Zoomed to compact"
    assert after(Keys.LEFT, Keys.DOWN) == "copy"
    assert after(Keys.ESCAPE, Keys.UP, Keys.LEFT) == "serve"
    assert after("/", "copy", Keys.ENTER) == "Match: copy"
    totals = [(page.press("n"), tooltip(page)["Total"])[1] for _ in range(2)]
    assert totals == ["25.0% (250ms)", "40.0% (400ms)"]
    assert after("i", Keys.DOWN) == "copy"


def test_other_parts_of_the_page_can_reach_hidden_time(show):
    page = show(SERVER)
    page.script("Page.selectThread({name: 'jobs'})")
    assert frame_at(page, 0.5, 0)["Total"] == "100.0% (300ms)"
    page.script("Page.searchFunction('poll')")
    assert page.text("#flame-found") == "Matched 80.0% (4.000s)"


def test_a_rare_deep_stack_of_counts_is_reachable(show):
    deep = ";".join(f"f{i}" for i in range(700))
    page = show(f"t;main;hot 99999\nt;main;{deep} 1\n")
    assert frame_at(page, 0.5, 0)["Total"] == "100.0% (100,000 samples)"
    assert find(page, "f699")["Total"] == "<0.01% (1 sample)"
    assert page.text("#flame-live").endswith("Depth 701")
    height = page.script("return document.querySelector('#flame canvas').height")
    assert height < 1000 and colour_at(page, 0.5, height // ROW_PX - 1) != [0, 0, 0]


def test_a_label_keeps_the_end_of_a_qualified_name(show):
    shorten = "return FlameText.shorten('db::Table<std::string>::insert(Row&&)', arguments[0])"
    page = show(SERVER)
    labels = [page.script(shorten, room) for room in (30, 12, 5)]
    assert labels == ["db::Table<…>::insert(…)", "…insert(…)", "…ins…"]


def test_the_canvas_follows_size_density_and_theme(show):
    page = show(SERVER)
    light = colour_at(page, 0.5, 1)
    page.click("#theme")
    assert sum(colour_at(page, 0.5, 1)) < sum(light) - 150
    metrics = {"width": 700, "height": 600, "deviceScaleFactor": 2, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    page.settle()
    source = "const c = document.querySelector('#flame canvas'); return [c.width, c.clientWidth]"
    pixels, width = page.script(source)
    assert 600 < width < 700 and pixels == 2 * width
    assert frame_at(page, 0.8, 2)["name"] == "compact"


@pytest.mark.parametrize("base", [None, "t;main 1\n"], ids=["profile", "diff"])
def test_hostile_names_stay_text(show, base):
    names = {
        "</script><script>document.body.remove()</script>": None,
        "<!--<script>": None,
        '<img src=x onerror="document.body.remove()">': None,
        "{{data}}\\u003c\\": None,
        "a\x1b[2Jb": "a\\x1b[2Jb",
        "a\u2028b\u202ec": "a\\u{2028}b\\u{202e}c",
    }
    page = show("".join(f"</script>;{name} {90 - i}\n" for i, name in enumerate(names)), base)
    for name, spelled in names.items():
        page.script("Page.searchFunction(arguments[0])", spelled or name)
        page.press("n")
        assert tooltip(page)["name"] == (spelled or name)
    assert len(page.find_all("script")) == 2 and not page.find_all("img")


def test_the_policy_admits_no_other_script(show):
    page = show(SERVER)
    refused = page.script("try { document.body.innerHTML = '<b>' } catch (e) { return e.name }")
    assert refused == "TypeError" and page.driver.get_log("browser")
    policy = page.attribute("meta[http-equiv]", "content")
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy


def test_a_difference_mutes_noise_and_keeps_what_vanished(show):
    page = show(
        "t;main;same 4020\nt;main;slower 4980\nt;main;added 1000\n",
        base="t;main;same 2000\nt;main;slower 1500\nt;main;removed 1500\n",
    )
    rows = [frame_at(page, x, 2) for x in (0.2, 0.6, 0.9, 0.98)]
    assert [(row["name"], row["Total"], row["Change"]) for row in rows] == [
        ("same", "40.0% → 40.2%", "+0.20 points, noise"),
        ("slower", "30.0% → 49.8%", "+19.8 points, grew"),
        ("removed", "30.0% → 0.0%", "−30.0 points, shrank"),
        ("added", "0.0% → 10.0%", "+10.0 points, grew"),
    ]
    same, slower, removed = (colour_at(page, x, 2) for x in (0.3, 0.7, 0.94))
    assert max(same) - min(same) < 15 and slower[0] > slower[2] and removed[2] > removed[0] + 50
    choose(page, "#flame-mode", "current")
    assert [frame_at(page, x, 2)["name"] for x in (0.2, 0.85, 0.95)] == ["slower", "same", "added"]


def test_a_state_that_one_profile_lacks_is_not_compared(show):
    page = show("t;main;poll;[blocked] 500\n", base="t;main;work 900\nt;main;poll;[blocked] 100\n")
    assert frame_at(page, 0.5, 2)["name"] == "poll"
    page.click("#flame-states [data-state=running]")
    page.press("/", Keys.ESCAPE, Keys.ENTER)
    assert page.text("#flame-note") == "Only one of the profiles has this state."
    assert page.find("#flame-empty").is_displayed() and "NaN" not in page.text("#flame")


def test_threads_that_are_held_up_are_shown_at_first(workload, profctl, browser, scratch):
    process = workload("deadlock", "two")

    def is_held_up():
        profctl("export", "--pid", process.pid, "-o", scratch / "page.html")
        shown = browser.open(scratch / "page.html").texts("#flame-states [aria-pressed=true]")
        return any(chip.startswith("waiting, held up") for chip in shown)

    wait_until(is_held_up, "the deadlock to be in the graph")
    assert "waiting, held up" in frame_at(browser, 0.5, 0)["State"]


def test_real_profiles_agree_with_the_text_diff(workload, profctl, browser, scratch):
    for name, seconds in (("old", 0.3), ("new", 0.6)):
        process = workload("shares").burn(seconds).kill()
        profctl("export", "--pid", process.pid, "-o", scratch / f"{name}.profd")
    inputs = ("--base-input", scratch / "old.profd", "--input", scratch / "new.profd")
    diff = json.loads(profctl("diff", *inputs, "--format", "json"))
    [row] = [row for row in diff["states"][0]["inclusive"] if row["name"] == "sixty"]
    (scratch / "diff.html").write_text(profctl("diff", *inputs, "--format", "html"))

    sixty = find(browser.open(scratch / "diff.html"), "sixty")
    shown = [float(n) for n in re.findall(r"[\d.]+", sixty["Total"] + sixty["Noise"])]
    assert diff["measure"] == "rate" and sixty["Change"].endswith(row["verdict"])
    assert shown == pytest.approx([row["base_percent"], row["percent"], row["noise"]], abs=0.06)

    profctl("export", "--pid", process.pid, "-o", scratch / "live.html")
    sixty = find(browser.open(scratch / "live.html"), "sixty")
    assert sixty["Module"] == "shares" and sixty["File"].endswith("shares.c")
    assert "shares" in browser.texts("#flame-legend > span")
