"""The trees, the flat views, --focus and --skip, on a daemon's data and on files."""

import csv
import json
import math

import pytest
from harness.waits import STUCK_S, age, settle, steady_findings


def rows(report, section):
    return report["processes"][0]["threads"][0][section]


@pytest.fixture
def shares(workload):
    process = workload("shares").burn(1).freeze()
    return ("--pid", process.pid, "--state", "running")


def test_the_views_show_the_true_shares(shares, profctl):
    report = profctl.report(*shares, "--section", "all")
    flat = {row["name"]: row for row in rows(report, "flat")}
    sampled = flat["main"]
    bound = 5 * math.sqrt(0.25 / sampled["total_samples"])
    assert abs(flat["sixty"]["total_ns"] / sampled["total_ns"] - 0.6) < bound

    down = {row["name"]: row for row in rows(report, "top-down")}
    assert down["sixty"]["depth"] == down["main"]["depth"] + 1
    up = [(row["depth"], row["name"]) for row in rows(report, "bottom-up")]
    assert up[up.index((0, "sixty")) + 1] == (1, "main")
    text = profctl("report", *shares, "--section", "top-down", "--format", "csv")
    table = csv.DictReader(text.splitlines())
    assert ("main", "sixty") in {(row["parent"], row["name"]) for row in table}


def test_focus_and_skip_agree_between_the_daemon_and_a_file(shares, profctl, scratch):
    profctl("export", *shares, "-o", scratch / "all.profd")
    whole = profctl.report("--input", scratch / "all.profd", "--section", "all")
    expected = {row["name"]: row["total_ns"] for row in rows(whole, "flat")}

    for source in (shares, ("--input", scratch / "all.profd")):
        focus = ("--focus", "shares::thirty", "--focus", "t?n")
        report = profctl.report(*source, *focus, "--section", "all")
        roots = {r["name"]: r["total_ns"] for r in rows(report, "top-down") if r["depth"] == 0}
        wanted = {name: ns for name, ns in expected.items() if name in ("thirty", "ten")}
        assert roots == pytest.approx(wanted, rel=0.1)
        assert report["pruning"]["percent"] == pytest.approx(
            100 * sum(roots.values()) / whole["totals"]["running_ns"], rel=0.1
        )
        # Within the focus, thirty would be a hot function.
        assert not any("thirty" in finding["text"] for finding in steady_findings(report))
        [process] = json.loads(profctl("ps", *source, *focus, "--format", "json"))["processes"]
        assert process["running_ns"] == pytest.approx(sum(roots.values()), rel=0.1)

        skipped = profctl("export", *source, "--skip", "sixty")
        assert ";sixty" not in skipped and ";main " in skipped and ";main;thirty" in skipped
        missing = profctl.run("report", *source, "--focus", "sixt")
        assert missing.returncode == 3 and "try sixty" in missing.stderr


def test_a_saved_profile_and_a_diff_say_what_was_cut(shares, profctl, scratch):
    saved = scratch / "cut.profd"
    profctl("export", *shares, "--focus", "sixty", "-o", saved)
    report = profctl.report("--input", saved)
    assert report["exported_with"].endswith("--focus sixty") and report["exported_pruned"]
    assert "hot-function" not in {finding["kind"] for finding in report["findings"]}

    profctl("export", *shares, "-o", saved)
    text = profctl("diff", "--base-input", saved, *shares, "--focus", "sixty", "--top", "all")
    assert "only what lies under sixty" in text and "thirty" not in text


def running_rates(profctl, *args):
    diff = json.loads(profctl("diff", *args, "--format", "json"))
    [state] = [state for state in diff["states"] if state["state"] == "running"]
    return {row["name"]: (row["base_percent"], row["percent"]) for row in state["inclusive"]}


def test_a_focus_leaves_the_rates_of_a_diff_as_they_are(profctl, scratch):
    """A process that has exited was alive for longer than it was in the focus."""
    script = "import time; time.sleep(0.5); sum(range(10**7))"
    whole, cut = scratch / "whole.profd", scratch / "cut.profd"
    profctl("export", "-o", whole, "--", "/usr/bin/python3", "-c", script)
    profctl("export", "--input", whole, "-o", scratch / "whole.folded")
    stacks = (scratch / "whole.folded").read_text().splitlines()
    running = [line.rsplit(" ", 1) for line in stacks if "]" not in line.split(";")[-1]]
    leaf = max(running, key=lambda pair: int(pair[1]))[0].split(";")[-1]
    profctl("export", "--input", whole, "--focus", leaf, "-o", cut)

    files = ("--base-input", whole, "--input", whole)
    expected = running_rates(profctl, *files)[leaf]
    assert running_rates(profctl, *files, "--focus", leaf)[leaf] == expected
    saved = running_rates(profctl, "--base-input", cut, "--input", cut)[leaf]
    assert saved == pytest.approx(expected, rel=0.2)


def test_a_diff_can_focus_on_a_function_that_one_side_lacks(profctl, scratch):
    old, new = scratch / "old", scratch / "new"
    old.write_text("app;main;serve 500\n")
    new.write_text("app;main;serve 500\napp;main;audit;hash 300\n")
    focus = ("--focus", "audit")
    assert running_rates(profctl, "--base-input", old, "--input", new, *focus)["hash"] == (0, 100)
    assert running_rates(profctl, "--base-input", new, "--input", old, *focus)["hash"] == (100, 0)


def test_a_diff_with_perfs_cpu_time_compares_no_waits(profctl, scratch):
    perf, ours = scratch / "perf", scratch / "ours"
    perf.write_text("app 7 1.0: 1000000 cpu-clock:\n\t          401000 main+0x1 (/app)\n")
    ours.write_text("app;main 1000\napp;main;[blocked] 9000\n")
    diff = json.loads(profctl("diff", "--base-input", perf, "--input", ours, "--format", "json"))
    assert [(row["state"], row["change"]) for row in diff["states"]] == [("running", 0)]


def test_a_deadlock_is_found_whatever_is_cut(workload, profctl):
    process = workload("deadlock", "two")
    settle(process.pid)
    age(STUCK_S)
    cut = ("--pid", process.pid, "--focus", "main", "--skip", "libc*::*")
    snapshot = json.loads(profctl("stacks", *cut, "--format", "json"))
    [thread] = snapshot["processes"][0]["threads"]
    assert thread["tid"] == process.pid
    assert snapshot["findings"][0]["kind"] == "deadlock"
    assert profctl.report(*cut)["findings"][0]["kind"] == "deadlock"


def test_deep_and_bushy_trees_fit_the_terminal(profctl, scratch):
    forks = ["t;main;" + "step;" * depth + "leaf 10" for depth in range(60)]
    (scratch / "deep").write_text("\n".join([*forks, "t;main;" + "again;" * 700 + "end 100"]))
    text = profctl("report", "--input", scratch / "deep", "--section", "top-down,bottom-up")
    assert max(len(line) for line in text.splitlines()) <= 100
    assert text.count("again") < 30 and "691 frames, 691 of again" in text
    assert text.count("leaf") == 61
