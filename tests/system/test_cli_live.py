"""profctl with a daemon: status, sampling afresh, commands, and the private daemon."""

import csv
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Profctl, parse_folded, wait_until
from harness.errors import error_line
from harness.process import PATIENCE_S, descendants
from harness.terminal import Terminal


@pytest.fixture
def start(spawn):
    """Starts profctl, for a test that acts while it runs."""

    def run(profctl, *args, **env):
        return spawn(profctl.program, *args, env=profctl.env | env, stderr=subprocess.PIPE)

    return run


@pytest.fixture
def alone(build):
    """A client that finds no daemon."""
    return Profctl(build.profctl)


def finish(process):
    stdout, stderr = process.popen.communicate(timeout=PATIENCE_S)
    status = process.popen.returncode
    return subprocess.CompletedProcess(process.argv, status, stdout.decode(), stderr.decode())


def wait_until_sampling(process):
    """From then on, it takes SIGINT for the end of the period."""

    def blocks_sigint():
        mask = Path(f"/proc/{process.pid}/status").read_text().partition("SigBlk:")[2].split()[0]
        return int(mask, 16) == 1 << signal.SIGINT - 1 | 1 << signal.SIGTERM - 1

    wait_until(blocks_sigint, "profctl to start sampling")


def test_status_in_each_format(daemon, profctl, workload):
    profctl.report("--pid", workload("spin").burn(0.1).pid)
    status = profctl.status()
    assert (status["version"], status["pid"], status["frequency_hz"]) == (1, daemon.pid, 999)
    for key in ("cpu_samples", "daemon_cpu_ns", "worker_cpu_ns", "daemon_rss_bytes"):
        assert status[key] > 0, key
    assert f"PID {daemon.pid}" in profctl("status") and "999 Hz" in profctl("status")
    rows = dict(csv.reader(profctl("status", "--format", "csv").splitlines()))
    assert rows["frequency_hz"] == "999" and f"losses.{status['losses'][0]['name']}" in rows


@pytest.mark.parametrize("when", [[], ["--duration", "1h"]], ids=str)
def test_a_pid_that_does_not_exist(profctl, alone, when):
    for client in (profctl, alone):
        assert "4000000" in error_line(client.run("report", "--pid", 4_000_000, *when), 3)


def test_a_duration_covers_that_long_and_draws_nothing_on_a_pipe(profctl, workload):
    target = workload("spin")
    result = profctl.run("export", "--pid", target.pid, "--duration", "0.5s")
    assert (result.returncode, result.stderr) == (0, "")
    assert sum(stack.weight for stack in parse_folded(result.stdout)) > 400_000


def test_a_duration_ends_with_its_target(profctl, start, workload):
    target = workload("spin")
    client = start(profctl, "export", "--pid", target.pid, "--duration", "1h")
    wait_until_sampling(client)
    target.burn(0.2).kill()
    result = finish(client)
    assert result.returncode == 0 and "exited after" in result.stderr
    assert "main;outer;inner" in result.stdout


def test_a_progress_bar_and_ctrl_c_on_a_terminal(profctl, workload):
    target = workload("spin")
    argv = (profctl.program, "export", "--pid", target.pid, "--duration", "1h")
    with Terminal(*argv, env=profctl.env | {"TERM": "xterm"}) as tty:
        tty.wait_for("0% of 1 h")
        target.burn(0.2)
        tty.type("\x03")
        after_the_bar = tty.finish().rpartition("\r\x1b[K")[2]
    assert after_the_bar.startswith("profctl: interrupted") and "outer;inner" in after_the_bar


def test_a_command_is_profiled_with_its_children_and_without_profctl(profctl, build):
    script = f"echo said; {build.workload('brief')} 100; true"
    result = profctl.run("export", "--", "sh", "-c", script)
    assert (result.returncode, result.stderr) == (0, "said\n")
    stacks = parse_folded(result.stdout)
    assert any(stack.thread == "brief" and "brief_work" in stack.user for stack in stacks)
    assert not any(stack.thread == "profctl" for stack in stacks)


def test_a_command_keeps_stdin_and_inherits_nothing_else(profctl, alone):
    script = "cat; ls /proc/$$/fd; grep -E 'SigBlk|SigIgn' /proc/self/status"
    plain = subprocess.run(["sh", "-c", script], input="in\n", capture_output=True, text=True)
    for client in (profctl, alone):
        result = client.run("export", "--", "sh", "-c", script, input="in\n")
        lines = [line for line in result.stderr.splitlines() if "profctl: " not in line]
        assert lines == plain.stdout.splitlines()


@pytest.mark.parametrize(
    "script, told", [("exit 7", "exited with status 7"), ("kill -9 $$", "signal 9")]
)
def test_a_command_that_fails_is_still_reported(profctl, script, told):
    result = profctl.run("report", "--", "sh", "-c", script)
    assert result.returncode == 0 and "Thread Summary" in result.stdout
    assert told in result.stderr


@pytest.mark.parametrize("command", ["no-such-command", "/etc/passwd"])
def test_a_command_that_cannot_be_run(profctl, alone, command):
    for client in (profctl, alone):
        assert f"cannot run {command}" in error_line(client.run("report", "--", command), 1)


def test_a_signal_to_profctl_alone_reaches_the_command(profctl, start, build):
    client = start(profctl, "report", "--", build.workload("spin"))
    assert client.popen.stderr.readline() == b"ready\n"
    client.send(signal.SIGTERM)
    result = finish(client)
    assert result.returncode == 0 and "signal 15" in result.stderr


def test_a_command_that_ignores_the_signal_does_not_hold_up_the_report(profctl, start):
    script = "trap '' INT; echo ready; exec sleep 1000 >&- 2>&-"
    client = start(profctl, "report", "--", "sh", "-c", script)
    assert client.popen.stderr.readline() == b"ready\n"
    (command,) = [p for p in descendants(client.pid) if os.getsid(p) == os.getsid(client.pid)]
    client.send(signal.SIGINT)
    result = finish(client)
    os.kill(command, signal.SIGKILL)
    assert result.returncode == 0 and f"still running, as PID {command}" in result.stderr


def test_a_daemon_that_dies_in_the_middle(start_daemon, start):
    daemon = start_daemon()
    client = start(daemon.profctl, "report", "--all", "--duration", "1h")
    wait_until_sampling(client)
    daemon.kill()
    assert "went away" in error_line(finish(client), 1)


def test_a_daemon_that_hangs(start_daemon):
    daemon = start_daemon()
    daemon.process.freeze()
    result = daemon.profctl.run("report", "--all")
    daemon.process.send(signal.SIGCONT)
    assert "did not answer" in error_line(result, 1)


def test_the_private_daemon_says_so_and_leaves_nothing(alone, start, workload, scratch):
    target = workload("spin")
    client = start(alone, "export", "--pid", target.pid, TMPDIR=str(scratch))
    assert b"private one samples the next 10 s" in client.popen.stderr.readline()
    daemon = descendants(client.pid)[0]
    target.burn(0.3)
    client.send(signal.SIGINT)
    assert "main;outer;inner" in finish(client).stdout
    assert not os.listdir(scratch) and not Path(f"/proc/{daemon}").exists()


def test_ctrl_c_ends_the_command_and_spares_the_private_daemon(alone, build):
    argv = (alone.program, "report", "--no-pager", "--", build.workload("spin"))
    with Terminal(*argv, env=alone.env) as tty:
        tty.wait_for("ready")
        tty.type("\x03")
        screen = tty.finish()
    assert "signal 2" in screen and "Thread Summary" in screen


@pytest.mark.parametrize("moment", ["starting", "sampling"])
def test_the_private_daemon_dies_with_profctl(alone, start, scratch, moment):
    client = start(alone, "report", "--all", "--duration", "1h", TMPDIR=str(scratch))
    family = wait_until(lambda: descendants(client.pid), "the private daemon", interval_s=0.001)
    if moment == "sampling":
        wait_until_sampling(client)
        family = descendants(client.pid)
    client.send(signal.SIGKILL)
    wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in family), "it to die")
    assert not os.listdir(scratch)


def test_a_private_daemon_that_cannot_start_says_why(alone, require, scratch):
    argv = [require("setarch"), "--uname-2.6", alone.program, "report", "--all"]
    env = alone.env | {"TMPDIR": str(scratch)}
    assert "6.1" in error_line(subprocess.run(argv, env=env, capture_output=True, text=True), 1)
    assert not os.listdir(scratch)


def test_profctl_without_profd_beside_it(alone, scratch):
    orphan = Profctl(shutil.copy(alone.program, scratch))
    assert f"{scratch}/profd" in error_line(orphan.run("report", "--all"), 1)
