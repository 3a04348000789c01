"""What a profile of many distinct stacks costs to export, to import and to use in a browser."""

import random
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scenario import Row, Settings, table, time_ms

SMALL, LARGE = 10_000, 100_000
FORMATS = ("html", "pprof", "speedscope", "folded", "profd")
IMPORTED = ("pprof", "speedscope", "folded", "profd")
N_FUNCTIONS = 20_000
N_THREADS = 16
EXPORT_TARGET_S = 2
GROWTH_TARGET = 15  # for ten times the stacks: more than 10, since the larger leaves the caches
LOAD_TARGET_MS = 2000
ACTION_TARGET_MS = 500

# Times an action in the page, until the frame after it is on the screen.
TIMED = """
const done = arguments[0], start = performance.now();
const byId = (id) => document.getElementById(id);
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
ACTIONS = {
    "zoom": """const {left, top} = byId("flame-graph").getBoundingClientRect();
        byId("flame-graph").dispatchEvent(
            new MouseEvent("click", {clientX: left + 3, clientY: top + 200}));
        if (byId("flame-reset").disabled) throw new Error("no zoom")""",
    "reset the zoom": 'byId("flame-reset").click()',
    "search": """byId("flame-search").value = "step_1";
        byId("flame-search").dispatchEvent(new Event("input"));
        if (!byId("flame-found").textContent.startsWith("Matched")) throw new Error("no match")""",
    "invert": 'byId("flame-invert").click()',
    "invert back": 'byId("flame-invert").click()',
}


def generate(path: Path, n_stacks: int) -> float:
    """Writes folded stacks, each a new branch off an earlier one. Gives their mean depth."""
    chance = random.Random(1)
    names = [f"server::part_{i % 97}::Handler::step_{i}" for i in range(N_FUNCTIONS)]
    trunk = ("_start", "__libc_start_main", "main", "serve", "poll_once", "dispatch")
    stacks: list[tuple[str, ...]] = [trunk]
    seen = set(stacks)
    while len(stacks) < n_stacks:
        other = chance.choice(stacks)
        kept = other[: chance.randint(max(len(other) // 2, len(trunk)), len(other))]
        stack = kept + tuple(chance.choices(names, k=chance.randint(1, 19)))
        if stack not in seen:
            seen.add(stack)
            stacks.append(stack)
    with path.open("w") as out:
        for stack in stacks:
            state = chance.choices(("", ";read_[k];[blocked]", ";[runnable]"), (8, 1, 1))[0]
            weight = 10_101 * int(chance.paretovariate(1.5))
            out.write(f"worker-{chance.randrange(N_THREADS)};{';'.join(stack)}{state} {weight}\n")
    return statistics.mean(map(len, stacks))


def median_s(action: Callable[[], object], runs: int) -> float:
    return statistics.median(time_ms(action) for _ in range(runs)) / 1000


def time_commands(settings: Settings, folded: Path) -> dict[str, float]:
    """Exports start from a saved profile, and imports end in the first screen of a report."""

    def profctl(*arguments: str | Path) -> None:
        command = [settings.build.directory / "bin/profctl", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    saved = folded.with_suffix(".saved")
    profctl("export", "--input", folded, "--format", "profd", "-o", saved)
    seconds = {}
    for name in FORMATS:
        path = folded.with_suffix(f".{name}")
        export = partial(profctl, "export", "--input", saved, "--format", name, "-o", path)
        seconds[f"export as {name}"] = median_s(export, settings.runs)
    for name in IMPORTED:
        report = partial(profctl, "report", "--brief", "--input", folded.with_suffix(f".{name}"))
        seconds[f"import from {name}"] = median_s(report, settings.runs)
    return seconds


def time_page(page: Path, runs: int) -> list[str]:
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        return ["The page was not timed: chromium or chromedriver is not installed."]
    from harness.browser import Browser  # which needs Selenium, unlike the other scenarios

    times: dict[str, list[float]] = {name: [] for name in ("load", *ACTIONS)}
    browser = Browser(chromium, driver)
    try:
        for _ in range(runs):
            browser.open(page)
            times["load"].append(
                browser.script('return performance.getEntriesByType("navigation")[0].duration')
            )
            for name, action in ACTIONS.items():
                times[name].append(browser.driver.execute_async_script(TIMED % action))
            browser.check()
    finally:
        browser.quit()
    targets = {"load": LOAD_TARGET_MS}
    rows = [
        Row(name, "ms", statistics.median(each), below=targets.get(name, ACTION_TARGET_MS))
        for name, each in times.items()
    ]
    return table(f"Its page of {page.stat().st_size / 2**20:.1f} MiB in Chromium", rows, rival="")


def run(settings: Settings) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        few, many = Path(directory, "few.txt"), Path(directory, "many.txt")
        generate(few, SMALL)
        depth = generate(many, LARGE)
        small, large = time_commands(settings, few), time_commands(settings, many)
        page = time_page(many.with_suffix(".html"), settings.runs)
    times = [
        Row(label, "s", seconds, below=EXPORT_TARGET_S if label.startswith("export") else None)
        for label, seconds in large.items()
    ]
    growth = [Row(label, "x", large[label] / small[label], below=GROWTH_TARGET) for label in large]
    return [
        *table(f"{LARGE:,} distinct stacks of {depth:.0f} frames", times, rival=""),
        "",
        *table(f"The same, over the time for {SMALL:,}", growth, rival=""),
        "",
        *page,
    ]
