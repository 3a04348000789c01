"""profctl top, as a user sees it in tmux."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import Profctl, wait_until
from harness.process import descendants
from harness.tmux import Tmux

FOLDED = "worker;main;parse;leaf 30\nworker;main;print;leaf 10\nother[1];main;idle 60\n"


@pytest.fixture
def tmux(build, scratch, require):
    require("tmux")
    server = Tmux(scratch, {**Profctl(build.profctl).env, "TMPDIR": str(scratch)})
    yield server
    server.close()


@pytest.fixture
def top(tmux, build, daemon):
    def start(*args, before=""):
        tmux.run(build.profctl, "top", "--socket", daemon.socket, *args, before=before)

    return start


@pytest.fixture
def folded(scratch):
    (scratch / "stacks").write_text(FOLDED)
    return scratch / "stacks"


def choose(tmux, text):
    tmux.enter(f"/{text}")
    tmux.wait_for(rf"^>.* {re.escape(text)}")
    tmux.press("Enter")


def in_pane(tmux, comm):
    pids = descendants(int(tmux.variable("pane_pid")))
    return [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == comm + "\n"]


def test_from_a_process_to_a_caller_and_its_exit(tmux, top, workload):
    spin = workload("spin").burn(0.2)
    top("--last", "2s")
    tmux.wait_for(rf" *{spin.pid} .* spin +inner$")
    choose(tmux, "spin")
    tmux.wait_for(r"^>.* all threads")
    tmux.press("Down", "Enter")
    assert float(tmux.wait_for(r"^> *([\d.]+) .* inner +spin")[1]) > 50
    tmux.press("Enter")
    tmux.wait_for(r"^> *100\.0 .* outer")
    tmux.press("Enter")
    tmux.wait_for(r"inner < outer(.*\n)+> *100\.0 .* main")
    spin.kill()
    tmux.wait_for("has exited; these are its last figures")
    tmux.press("q")
    tmux.wait_for("^status=0")


def test_an_image_from_before_an_exec_is_marked(tmux, top, profctl, scratch):
    script = 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; exec sleep 0.3'
    profctl("export", "-o", scratch / "exec.profd", "--", "sh", "-c", script)
    top("--input", scratch / "exec.profd")
    pid = tmux.wait_for(r"^. *(\d+) .* sh -c.* before exec")[1]
    assert "before exec" not in tmux.wait_for(rf"^. *{pid} .* sleep 0.3 .*")[0]


def test_a_deadlock_comes_before_a_busy_process(tmux, top, workload):
    workload("spin")
    stuck = workload("deadlock", "two")
    top()
    tmux.wait_for(rf"Command.*\n[>!] *{stuck.pid} .* deadlock: waiting")
    tmux.press("Home")
    tmux.wait_for(r"^ deadlock .*lock_[ab]")
    tmux.press("Enter")
    tmux.wait_for(r"^!.* first +waiting .* mutex@lock_b, held by \d+")


def test_the_selection_follows_its_row_and_a_pause_holds(tmux, top, workload):
    first = workload("named", "row-first").burn(0.2)
    top("--comm", "row-*", "--last", "1s")
    tmux.wait_for(rf"^> *{first.pid} ")
    tmux.press("s", "Home", "p")
    tmux.wait_for("PAUSED")
    second = workload("named", "row-second")
    first.freeze()
    time.sleep(2)
    assert "row-second" not in tmux.screen()
    tmux.press("p")
    tmux.wait_for(rf"^ +{second.pid} .*\n> *{first.pid} ")
    tmux.press("+")
    tmux.wait_for("last 2 s")


@pytest.mark.parametrize(
    "locale, shown", [("C.UTF-8", "日本e\u0301"), ("C", r"\u{65e5}\u{672c}e\u{301}")]
)
def test_names_stay_text(tmux, top, workload, locale, shown):
    process = workload("named", "\x1b]2;x\a日本e\u0301").burn(0.1)
    tmux.resize(160, 30)
    top("--pid", process.pid, before=f"LC_ALL={locale}")
    tmux.wait_for(r"Running(.*\n)+.*" + re.escape(r"\x1b]2;x"))
    tmux.wait_for(re.escape(shown))
    assert tmux.variable("pane_title") != "x"


def test_a_file_on_standard_input(tmux, top, folded):
    top("--input", "-", "--weight", "samples", before=f"cat {folded} |")
    tmux.wait_for(r"^> *100\.0 +100 ")
    tmux.press("Enter")
    tmux.wait_for(r"60\.0 +60 +other\[1\]")
    choose(tmux, "worker")
    tmux.wait_for(r"^> *100\.0 +100\.0 +40 +leaf")
    assert not re.search(r"\d  idle", tmux.screen())
    tmux.press("Enter")
    tmux.wait_for(r"^> *75\.0 .* parse\n +25\.0 .* print")
    tmux.press("Left", "t", "t")
    tmux.wait_for("No time in this state")
    tmux.press("?")
    tmux.wait_for("go back")


def test_focus_and_skip_apply(tmux, top, folded):
    top("--input", folded, "--focus", "parse", "--skip", "leaf", "--weight", "samples")
    tmux.wait_for(r"--focus(.*\n)+> *100\.0 +30 ")
    tmux.press("Enter")
    choose(tmux, "all threads")
    tmux.wait_for(r"^> *100\.0 +100\.0 +30 +parse")


def test_a_command(tmux, top, build):
    top("--", "timeout", "0.5", build.workload("spin"))
    tmux.wait_for(r" spin +exited: inner")


def test_a_past_period(tmux, top, workload):
    since = time.time()
    spin = workload("spin").burn(0.3).kill()
    top("--since", f"@{since}", "--comm", "spin")
    tmux.wait_for(rf" *{spin.pid} .* exited: inner")
    assert "pause" not in tmux.screen()


def test_every_size(tmux, top, workload):
    process = workload("threads").burn(0.1)
    top("--pid", process.pid)
    tmux.wait_for("all threads")
    for columns, lines in [(1, 1), (2, 2), (9, 3), (200, 4), (3, 50), (30, 6), (80, 24)]:
        tmux.resize(columns, lines)
        tmux.press("?", "x", "End", "Home")
        if columns >= 9:
            tmux.wait_for(r"^>.*all")
    tmux.wait_for(r"\A(.*\n){23}q quit")
    tmux.wait_for(r"reader +read")


@pytest.mark.parametrize("variable, coloured", [("", True), ("NO_COLOR=1", False)])
def test_colours(tmux, top, folded, variable, coloured):
    top("--input", folded, "--weight", "us", before=variable)
    tmux.wait_for("^>")
    assert bool(re.search(r"\x1b\[3[1-6]m", tmux.screen(with_attributes=True))) == coloured


@pytest.mark.parametrize("ending, status", [("q", 0), ("C-c", 0), ("TERM", 143), ("C-z", 148)])
def test_the_terminal_is_restored(tmux, top, folded, ending, status):
    def modes():
        return os.popen(f"stty -g -F {tmux.variable('pane_tty')}").read()

    at_the_prompt = modes()
    top("--input", folded)
    tmux.wait_for("^>")
    assert tmux.variable("alternate_on") == "1"
    if ending == "TERM":
        os.kill(in_pane(tmux, "profctl")[0], signal.SIGTERM)
    else:
        tmux.press(ending)
    tmux.wait_for(rf"status={status}\nprompt")
    assert (tmux.variable("alternate_on"), tmux.variable("cursor_flag")) == ("0", "1")
    assert modes() == at_the_prompt
    if ending == "C-z":
        tmux.enter("fg")
        tmux.wait_for("^>")
        tmux.press("Enter")
        tmux.wait_for("all threads")


def test_errors(tmux, top, profctl):
    result = profctl.run("top")
    assert result.returncode == 2 and "profctl ps" in result.stderr
    top("--pid", 999999)
    tmux.wait_for(r"999999(.*\n)+status=3")
    assert tmux.variable("alternate_on") == "0"


def test_a_daemon_that_goes_away_or_hangs(tmux, build, start_daemon, scratch, workload):
    socket = scratch / "profd.sock"
    first = start_daemon(socket_path=socket)
    tmux.run(build.profctl, "top", "--socket", socket)
    tmux.wait_for("^>")
    first.stop()
    tmux.wait_for("trying again: no daemon")
    second = start_daemon(socket_path=socket)
    workload("named", "newcomer")
    tmux.wait_for("newcomer")
    assert "trying again" not in tmux.screen()

    second.process.freeze()
    try:
        tmux.press("t")
        tmux.wait_for("Waiting for an answer")
        tmux.press("?")
        tmux.wait_for("go back")
        tmux.press("x", "q")
        tmux.wait_for("^status=0")
    finally:
        second.process.send(signal.SIGCONT)


def test_a_private_daemon_slides_and_leaves_nothing(tmux, build, scratch, workload):
    spin = workload("spin")
    tmux.run(build.profctl, "top", "--last", "1s")
    tmux.wait_for(rf"private daemon(.*\n)+. *{spin.pid} .* inner")
    (private,) = in_pane(tmux, "profd")
    spin.kill()
    wait_until(lambda: not re.search(rf"^. *{spin.pid} ", tmux.screen(), re.M), "its row to go")
    tmux.press("q")
    tmux.wait_for("^status=0")
    assert not Path(f"/proc/{private}").exists()
    assert not list(scratch.glob("profctl-*"))
