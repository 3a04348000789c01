"""--since, --until and --around pick what ran then, and the header says what was covered."""

import time
from datetime import datetime, timedelta, timezone

import pytest
from harness.times import unix

INDIA = timezone(timedelta(hours=5, minutes=30))


def names(report):
    return {process["comm"] for process in report["processes"]} & {"spin", "twin"}


@pytest.fixture
def succession(profctl, workload):
    """spin runs and ends, then twin runs. Gives the times before and between them."""
    before = time.time()
    workload("spin").burn(0.3).kill()
    time.sleep(0.3)
    between = time.time()
    time.sleep(0.3)
    workload("twin").burn(0.3).kill()
    return before, between


def test_a_period_has_only_what_ran_in_it(profctl, succession):
    before, between = succession
    first = profctl.report("--all", "--since", f"@{before}", "--until", f"@{between}")
    assert names(first) == {"spin"}
    assert unix(first["window"]["since"]) == pytest.approx(before, abs=0.01)
    assert unix(first["window"]["until"]) == pytest.approx(between, abs=0.01)
    assert first["window"]["gaps"] == []

    assert names(profctl.report("--all", "--since", f"@{between}")) == {"twin"}
    assert names(profctl.report("--all", "--until", f"@{between}")) == {"spin"}
    assert names(profctl.report("--all", "--around", f"@{between}")) == {"spin", "twin"}
    assert names(profctl.report("--all", "--around", f"@{between}", "--last", "100ms")) == set()
    assert names(profctl.report("--all", "--since", "-2h")) == {"spin", "twin"}
    exported = profctl("export", "--all", "--since", f"@{between}")
    assert "twin;" in exported and "spin;" not in exported

    local = datetime.fromtimestamp(between, INDIA)
    env = profctl.env | {"TZ": "IST-5:30"}
    text = profctl("ps", "--since", f"{local:%H:%M:%S.%f}", env=env)
    assert f"from {local:%F %T} to" in text and " IST\n" in text
    assert " twin" in text and " spin" not in text


def test_the_header_shows_the_period_covered_and_not_the_one_asked_for(start_daemon, workload):
    started = time.time()
    profctl = start_daemon().profctl
    process = workload("spin").burn(0.1).freeze()
    window = profctl.report("--pid", process.pid, "--since", "yesterday")["window"]
    assert started - 1 <= unix(window["since"]) <= unix(window["until"]) <= time.time()


def test_time_without_a_daemon_is_a_gap(start_daemon, workload, scratch):
    process = workload("duty")
    first = start_daemon("--state-dir", scratch / "state")
    process.burn(0.1)
    first.stop()
    time.sleep(0.6)
    absent = time.time()
    time.sleep(0.6)
    profctl = start_daemon("--state-dir", scratch / "state").profctl
    process.burn(0.1)

    window = profctl.report("--pid", process.pid, "--since", "-1h")["window"]
    [gap] = window["gaps"]
    assert unix(gap["since"]) < absent < unix(gap["until"])
    assert window["duration_ns"] - window["covered_ns"] >= 1e9
    assert "\nGaps " in profctl("report", "--pid", process.pid, "--since", "-1h", "--brief")
    assert "\nGaps " in profctl("ps", "--since", "-1h")


def test_a_period_before_all_history_matches_nothing(profctl):
    result = profctl.run("ps", "--around", "2001-02-03 04:05")
    assert (result.returncode, result.stdout) == (3, "")


@pytest.mark.parametrize("command", ["report", "export", "ps", "diff"])
def test_an_ambiguous_date_is_refused(profctl, command):
    result = profctl.run(command, "--all", "--since", "01/02/2026")
    assert result.returncode == 2
    assert "2026-01-02 or 2026-02-01" in result.stderr


def test_a_private_daemon_is_no_substitute_for_the_past(profctl, scratch):
    result = profctl.run("report", "--all", "--since", "-1h", "--socket", scratch / "none")
    assert result.returncode == 1
    assert "only the daemon knows the past" in result.stderr
