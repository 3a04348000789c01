"""The timeline shows a spike, and says what to type to select it."""

import re
import signal
import time

import pytest


@pytest.fixture
def spike(start_daemon, workload):
    """A process that rests, runs briefly and rests again."""
    process = workload("spin").freeze()
    profctl = start_daemon().profctl
    started = time.time()
    time.sleep(2)
    process.send(signal.SIGCONT)
    process.burn(0.6).freeze()
    # The rests are what is usual, however long a busy machine made the spike last.
    time.sleep(time.time() - started)
    return profctl, process


def test_a_spike_can_be_found_and_selected(spike):
    profctl, process = spike
    report = profctl.report("--pid", process.pid)
    [thread] = report["timeline"]["threads"]
    lines = {line["state"]: line for line in thread["states"]}
    peaks = lines["running"]["peaks"]
    assert len(peaks) == 60 and peaks[0] == peaks[-1] == 0 and 10 < max(peaks) <= 101
    assert lines["blocked"]["peaks"][5] > 50

    first_screen = profctl("report", "--pid", process.pid, "--brief")
    assert re.search(r"^Recent +·+[▁-█]+·+ CPU, last ", first_screen, re.MULTILINE)
    assert "Timeline" not in first_screen

    text = profctl("report", "--pid", process.pid, "--section", "timeline")
    assert max(map(len, text.splitlines())) <= 100
    options = re.search(r"--since \S+ --until \S+", text)[0].split()
    selected = profctl.report("--pid", process.pid, *options)
    assert selected["totals"]["cpu_percent"] > 1.3 * report["totals"]["cpu_percent"]

    plain = profctl("report", "--pid", process.pid, env=profctl.env | {"LC_ALL": "C"})
    assert plain.isascii() and re.search(r"running +_+[-.:=+*#@]+_+ ", plain)
