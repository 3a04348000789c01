"""Tab after profctl, in real shells, and that what it offers is what profctl takes."""

import itertools
import re
import shutil
from pathlib import Path

import pytest
from harness.binaries import tool
from harness.help import commands, options
from harness.sandbox import SOURCE
from harness.terminal import Terminal

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
SHOW = """show() { printf '<%s>' "${@:2}"; printf '#%s#' $1; }; PS1='$ '"""


@pytest.fixture(params=["bash", "zsh"])
def tab(request, build, scratch, require):
    """tab(line) presses Tab at its end, and gives the words that a program would then get."""
    scripts = SOURCE / "client/completion"
    if request.param == "bash":
        if not BASH_COMPLETION.exists():
            pytest.skip("bash-completion is not installed")
        argv = [require("bash"), "--norc", "-i"]
        setup = f". {BASH_COMPLETION}; . '{scripts}/profctl.bash'"
    else:
        shutil.copy(scripts / "profctl.zsh", scratch / "_profctl")
        argv = [require("zsh"), "-f", "-i"]
        setup = f"bindkey -e; fpath=({scratch} $fpath); autoload compinit; compinit -u -D"
    (scratch / "rc").write_text(f"{setup}\n{SHOW}\n")
    env = {"PATH": f"{build.profctl.parent}:/usr/bin:/bin", "HOME": str(scratch), "HISTFILE": ""}
    turns = itertools.count()

    with Terminal(*argv, env=env, cwd=scratch) as terminal:

        def press(line):
            turn, start = next(turns), len(terminal.screen)
            terminal.type(f"{line}\t\x01show {turn} \r")
            terminal.wait_for(f"#{turn}#")
            return re.findall(r"<([^<>]*)>", terminal.screen[start:])[1:]

        terminal.type(". ./rc; show ready\r")
        terminal.wait_for("#ready#")
        yield press


def offered(build, *words):
    kind, *lines = tool(build.profctl, "--complete", *words).splitlines()
    assert kind == "words"
    return [line.partition("\t")[0] for line in lines]


def test_commands_options_and_choices(tab):
    assert tab("profctl rep") == ["report"]
    assert tab("profctl --socket /x exp") == ["--socket", "/x", "export"]
    assert tab("profctl report --gro") == ["report", "--group-by"]
    assert tab("profctl export --format sp") == ["export", "--format", "speedscope"]
    assert tab("profctl report --format sp") == ["report", "--format", "sp"]
    assert tab("profctl report --format=j") == ["report", "--format=json"]
    assert tab("profctl report --section=locks,pa")[-1] == "--section=locks,paths"
    assert tab("profctl report --state running,run")[-1] == "running,runnable"
    assert tab("profctl report --since 03:12 --bri")[-2:] == ["03:12", "--brief"]


def test_files_and_the_command_to_run(tab, scratch):
    (scratch / "an incident.profd").touch()
    assert tab("profctl report --input an")[-1] == "an incident.profd"
    assert tab("profctl diff --base-input=an")[-1] == "--base-input=an incident.profd"
    assert tab("profctl export -o an")[-1] == "an incident.profd"
    assert tab("profctl report --format=csv -- sha256s")[-1] == "sha256sum"
    assert tab("profctl report -- cat an")[-1] == "an incident.profd"


def test_names_of_processes_arrive_as_they_are(tab, spawn, scratch):
    names = ["q1 $(touch x)", "q2:it's", "q3@a\\b=c"]
    for name in names:
        (scratch / name).symlink_to(shutil.which("cat"))
        spawn(scratch / name)
    for name in names:
        assert tab(f"profctl report --comm {name[:2]}")[-1] == name
        assert tab(f"profctl report --comm '{name[:2]}")[-1] == name
    assert tab("profctl report --comm q1\\ ")[-1] == names[0]
    assert tab("profctl report --comm q2:i")[-1] == names[1]
    assert tab("profctl report --comm=q3@")[-1] == "--comm=" + names[2]
    assert not (scratch / "x").exists()


def test_a_thread_of_the_chosen_process(tab, spawn):
    pid = str(spawn("cat").pid)
    assert tab(f"profctl stacks --pid {pid} --tid ")[-2:] == ["--tid", pid]


def test_pids_come_with_names_that_cannot_drive_the_terminal(build, spawn, scratch):
    (scratch / "evil\x1b[2J").symlink_to(shutil.which("cat"))
    plain, evil = spawn("cat"), spawn(scratch / "evil\x1b[2J")
    lines = tool(build.profctl, "--complete", "diff", "--base-pid", "").splitlines()
    assert f"{plain.pid}\tcat" in lines and str(evil.pid) in lines
    assert offered(build, "report", "--comm", "evil") == []


def test_units_cgroups_and_containers(build, scratch):
    paths = ["/system.slice/db@15-main.service/a", f"/system.slice/docker-{'ab' * 32}.scope"]
    for pid, path in enumerate(paths, 100_000):
        (scratch / str(pid)).mkdir()
        (scratch / f"{pid}/cgroup").write_text(f"1:cpu:/v1.service\n0::{path}\n")

    def with_that_proc(option, start):
        script = 'mount --bind "$0" /proc && exec "$@"'
        argv = [build.profctl, "--complete", "report", option, start]
        return tool("unshare", "--mount", "sh", "-c", script, scratch, *argv).split()[1:]

    assert with_that_proc("--unit", "db") == ["db@15-main.service"]
    assert with_that_proc("--unit", "v1") == []
    assert sorted(with_that_proc("--cgroup", "")) == paths
    assert with_that_proc("--container", "") == ["ab" * 6]


def test_every_command_and_option_is_offered(build):
    assert offered(build, "") == commands(build.profctl)
    for command in commands(build.profctl):
        assert offered(build, command, "--") == list(options(build.profctl, command))


def test_profctl_alone_has_its_options_offered(build):
    assert {"--last", "--around", "--fail-on", "--help", "--version"} <= set(offered(build, "--"))
    assert offered(build, "--format", "") == ["text", "json"]
    assert offered(build, "--fail-on=dead") == ["--fail-on=deadlock"]
    assert offered(build, "--last", "5m", "--for") == ["--format"]
    assert offered(build, "--last", "5m", "rep") == []
    assert offered(build, "--help", "rep") == ["report"]


def test_the_choices_offered_are_those_that_a_refusal_lists(build, offline, scratch):
    (scratch / "stacks").write_text("thread;main 1\n")
    compared = 0
    for command in commands(build.profctl):
        known = options(build.profctl, command)
        source = ("--input", scratch / "stacks") if "--input" in known else ()
        for option, value in known.items():
            if value not in ("FORMAT", "KEY", "KINDS", "LIST", "WHOLE", "us|samples"):
                continue
            refusal = offline.run(command, option, "nonsense", *source).stderr
            listed = re.search(r"; (?:choose from|use) (.*)", refusal)
            assert listed, refusal
            remedy = f"correct the row for {command} {option} in client/completion/values.c"
            taken = set(re.split(", | or ", listed[1]))
            assert set(offered(build, command, option, "")) == taken, remedy
            compared += 1
    assert compared > 20
