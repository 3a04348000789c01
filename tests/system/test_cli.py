"""profctl's usage, errors and output, on files and so without a daemon."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import NOBODY, Profctl, wait_until
from harness.errors import error_line
from harness.terminal import Terminal

FOLDED = "worker;main;compute 750000\nworker;main;read;[blocked] 250000\nidle;poll;[blocked] 9\n"
COLOUR = re.compile(r"\x1b\[[0-9;]+m")


@pytest.fixture
def profctl(build):
    return Profctl(build.profctl)


@pytest.fixture
def small(scratch):
    (scratch / "small.folded").write_text(FOLDED)
    return scratch / "small.folded"


@pytest.fixture
def large(scratch):
    """Its export is more than a pipe holds."""
    lines = (f"worker;main;function_{i};[blocked] {i + 1}\n" for i in range(10_000))
    (scratch / "large.folded").write_text("".join(lines))
    return scratch / "large.folded"


@pytest.fixture
def terminal(profctl):
    def start(*args, **env):
        return Terminal(profctl.program, *args, env={"PATH": os.environ["PATH"], **env})

    return start


def test_help_and_version(profctl):
    assert profctl("--help").startswith("Usage: profctl COMMAND")
    assert re.fullmatch(r"profctl \d+\.\d+\.\d+\n", profctl("--version"))
    for command in ("report", "export", "status"):
        text = profctl(command, "--help")
        assert text == profctl("help", command) and f"\n  {command} " in profctl("--help")
        assert text.startswith(f"Usage: profctl {command}") and "Examples:" in text
        assert max(map(len, text.split("\n"))) <= 100


@pytest.mark.parametrize(
    "line, named",
    [
        ("report", "--pid N"),
        ("export --state running", "--pid N"),
        ("reprot", "report"),
        ("--pid 1", "report"),
        ("report 4711", "--pid 4711"),
        ("report --pid nginx", "nginx"),
        ("report --all --colour", "--colour"),
        ("report --all --format xml", "json"),
        ("report --all --section nope", "functions"),
        ("report --all --cutoff much", "--cutoff"),
        ("export --all --format xml", "folded"),
        ("status --format xml", "json"),
        ("status --pid 1", "--pid"),
        ("status -- ls", "report"),
    ],
)
def test_wrong_usage(profctl, line, named):
    assert named in error_line(profctl.run(*line.split()), 2)


def test_an_error_is_one_line_whatever_the_name(profctl):
    assert "\x1b" not in error_line(profctl.run("report", "--input", "a\nb\x1b[2J"), 1)


def test_a_file_needs_no_daemon_and_no_privilege(profctl, small):
    (thread,) = profctl.as_user(NOBODY).threads("--input", small, "--thread", "work*")
    assert (thread["running_ns"], thread["blocked_ns"]) == (750_000_000, 250_000_000)


def test_standard_input(profctl):
    exported = profctl("export", "--input", "-", input=FOLDED)
    assert sorted(exported.splitlines()) == sorted(FOLDED.splitlines())


def test_nothing_matched(profctl, small):
    error_line(profctl.run("report", "--input", small, "--thread", "absent"), 3)


def test_table_options_reach_the_report(profctl, small):
    text = profctl("report", "--input", small, "--section", "paths", "--threads", 1)
    assert text.count("Hot Call Paths") == 1 and "Function Summary" not in text
    assert len(profctl.threads("--input", small, "--group-by", "all")) == 1


def test_without_a_daemon_the_remedy_is_given(profctl):
    assert "systemctl start profd" in error_line(profctl.run("status"), 1)
    assert "sudo" in error_line(profctl.as_user(NOBODY).run("report", "--all"), 1)


def test_the_option_comes_before_the_variable_and_that_before_the_default(profctl):
    env = {"PROFD_SOCKET": "/run/variable"}
    assert "/run/profd/profd.sock" in profctl.run("status").stderr
    assert "/run/variable" in profctl.run("status", env=env).stderr
    assert "/run/option" in profctl.run("status", "--socket", "/run/option", env=env).stderr
    assert "/run/option" in profctl.run("--socket", "/run/option", "status", env=env).stderr


def test_output_replaces_a_file_through_a_link_and_keeps_its_mode(profctl, small, scratch):
    (scratch / "old").write_text("x" * 100_000)
    (scratch / "old").chmod(0o640)
    (scratch / "link").symlink_to("old")
    assert profctl("report", "--input", small, "--format", "json", "-o", scratch / "link") == ""
    assert json.loads((scratch / "old").read_text())["version"] == 1
    assert (scratch / "old").stat().st_mode & 0o777 == 0o640


def test_a_failed_run_leaves_the_file_as_it_was(profctl, large, scratch):
    kept = scratch / "kept"
    kept.write_text("precious")
    error_line(profctl.run("export", "--input", large, "--thread", "absent", "-o", kept), 3)
    limited = ["prlimit", "--fsize=4096", profctl.program, "export", "--input", large, "-o", kept]
    assert str(kept) in error_line(subprocess.run(limited, capture_output=True, text=True), 1)
    assert kept.read_text() == "precious"
    assert sorted(os.listdir(scratch)) == ["kept", large.name]


def test_a_bad_destination_is_noticed_before_the_command_runs(profctl, scratch):
    result = profctl.run("report", "-o", scratch / "absent/out", "--", "touch", scratch / "ran")
    assert "absent/out" in error_line(result, 1)
    assert not os.listdir(scratch)


def test_a_full_disk_is_reported(profctl, small):
    assert "No space" in error_line(profctl.run("report", "--input", small, "-o", "/dev/full"), 1)
    with open("/dev/full", "w") as full:
        argv = [profctl.program, "export", "--input", small]
        result = subprocess.run(argv, stdout=full, stderr=subprocess.PIPE, text=True)
    assert "standard output" in error_line(result, 1)


def test_a_reader_that_leaves_is_no_error(profctl, large, spawn):
    process = spawn(profctl.program, "export", "--input", large, stderr=subprocess.PIPE)
    process.read_line()
    process.popen.stdout.close()
    assert process.wait() == 0 and process.popen.stderr.read() == b""


def test_a_pipe_gets_neither_colour_nor_pager(profctl, small):
    text = profctl("report", "--input", small, env={"TERM": "xterm", "PAGER": "sed s/^/paged/"})
    assert "Thread Summary" in text and "paged" not in text and "\x1b" not in text


@pytest.mark.parametrize(
    "flags, env, paged, coloured",
    [
        ([], {}, True, True),
        ([], {"NO_COLOR": "1"}, True, False),
        ([], {"TERM": "dumb"}, False, False),
        ([], {"PAGER": ""}, False, True),
        ([], {"PAGER": "no-such-pager"}, False, True),
        (["--no-pager"], {}, False, True),
        (["--format", "json"], {}, True, False),
    ],
    ids=str,
)
def test_pager_and_colour_on_a_terminal(terminal, small, flags, env, paged, coloured):
    with terminal("report", "--input", small, *flags, **{"PAGER": "sed s/^/paged/", **env}) as tty:
        screen = tty.finish()
    assert "compute" in screen
    assert ("paged" in screen, bool(COLOUR.search(screen))) == (paged, coloured)


def test_a_file_written_from_a_terminal_has_no_colour(terminal, small, scratch):
    with terminal("report", "--input", small, "-o", scratch / "out") as tty:
        assert tty.finish() == ""
    assert "\x1b" not in (scratch / "out").read_text()


@pytest.mark.skipif(not shutil.which("less"), reason="less is not installed")
def test_less_is_the_default_and_outlives_ctrl_c(terminal, large):
    with terminal("report", "--input", large, "--cutoff", 0) as tty:
        tty.wait_for("Thread Summary")
        tty.wait_for("\n:")
        tty.type("\x03")
        tty.wait_for("\a")
        assert tty.process.popen.poll() is None
        # less discards keys while it repaints after an interrupt.
        wait_until(lambda: tty.type("q") or tty.process.popen.poll() is not None, "less", 0.2)
        assert "Call Graph" not in tty.finish()


def test_the_threads_not_listed_say_where_they_ran(profctl):
    folded = "".join(f"r{i};main;parse_{i} 1\nr{i};main;render_[j] 9000\n" for i in range(40))
    text = profctl("report", "--input", "-", "--brief", input=folded)
    assert "running 100% render" in text.partition(" others")[2]
