"""How profd starts, refuses to start, and stops."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import NOBODY, wait_until
from harness.errors import error_line
from harness.process import PATIENCE_S, descendants
from harness.varlink import Client


@pytest.fixture
def run_profd(build, scratch):
    """For a daemon that is not expected to start."""

    def run(*flags, prefix=(), **options):
        argv = [*prefix, build.profd, "--config", "/dev/null", "--socket", scratch / "s", *flags]
        return subprocess.run(argv, capture_output=True, text=True, timeout=PATIENCE_S, **options)

    return run


def test_help_and_version(run_profd):
    assert "--state-dir DIR" in run_profd("--help").stdout
    assert re.fullmatch(r"profd \d+\.\d+\.\d+\n", run_profd("--version").stdout)


@pytest.mark.parametrize("flags", [["--fork"], ["stray"], ["--freq"], ["--freq", "0"]], ids=str)
def test_wrong_usage(run_profd, flags):
    assert flags[0] in error_line(run_profd(*flags), 2)


def test_a_bad_setting_is_reported_with_its_line(run_profd, scratch):
    path = scratch / "profd.conf"
    assert str(path) in error_line(run_profd("--config", path), 1)
    path.write_text("# fine\nfrequency = 49\nsweep_frequency = often\n")
    assert f"{path}:3: sweep_frequency" in error_line(run_profd("--config", path), 1)


def test_the_flag_overrides_the_setting(start_daemon):
    assert start_daemon(config="frequency = 49").profctl.status()["frequency_hz"] == 49
    both = start_daemon("--freq", 199, config="frequency = 49")
    assert both.profctl.status()["frequency_hz"] == 199


def test_command_lines_can_be_left_unrecorded(start_daemon, workload):
    recording, discreet = start_daemon(), start_daemon(config="record_command_lines = no")
    query = ("report", "--format", "json", "--pid", workload("spin", "hunter2").burn(0.2).pid)
    assert "hunter2" in recording.profctl(*query)
    assert "hunter2" not in discreet.profctl(*query)


def test_without_privileges(run_profd, scratch):
    scratch.chmod(0o777)
    assert "root" in error_line(run_profd(**NOBODY.options), 1)
    assert not os.listdir(scratch)


def test_without_the_right_to_make_its_socket(run_profd):
    assert "root" in error_line(run_profd(**NOBODY.options), 1)


def test_on_a_kernel_that_is_too_old(run_profd, require, scratch):
    result = run_profd(prefix=[require("setarch"), "--uname-2.6"])
    assert "6.1" in error_line(result, 1)
    assert not os.listdir(scratch)


def test_on_a_kernel_without_btf(run_profd):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    result = run_profd(prefix=["unshare", "--mount", "sh", "-c", hide, "sh"])
    assert "BTF" in error_line(result, 1)


def test_a_second_daemon_is_refused_before_it_needs_privileges(start_daemon, run_profd, require):
    first = start_daemon()
    powerless = [require("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    result = run_profd("--socket", first.socket, prefix=powerless)
    assert "already running" in error_line(result, 1)
    assert first.profctl.status()["pid"] == first.pid


def test_a_stale_socket_is_replaced(start_daemon):
    crashed = start_daemon()
    crashed.kill()
    assert crashed.socket.is_socket()
    second = start_daemon(socket_path=crashed.socket)
    wait_until(lambda: "listening" in second.log(), "the second daemon")
    assert second.profctl.status()["pid"] == second.pid


def test_nothing_else_at_the_path_is_touched(run_profd, scratch):
    path = scratch / "s"
    path.write_text("precious")
    assert "not a socket" in error_line(run_profd(), 1)
    assert path.read_text() == "precious"

    path.unlink()
    with socket.socket(socket.AF_UNIX) as other_service:
        other_service.bind(str(path))
        other_service.listen()
        assert "already running" in error_line(run_profd(), 1)
    assert os.listdir(scratch) == ["s"]


def test_a_path_too_long_for_a_socket(run_profd, scratch):
    assert "too long" in error_line(run_profd("--socket", scratch / ("s" * 108)), 1)


def test_systemd_is_told_when_the_daemon_is_ready(build, spawn, scratch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(scratch / "notify"))
        manager.settimeout(PATIENCE_S)
        path = scratch / "new/directory/s"
        env = {**os.environ, "NOTIFY_SOCKET": str(scratch / "notify")}
        daemon = spawn(build.profd, "--config", "/dev/null", "--socket", path, env=env, umask=0o77)
        assert manager.recv(100) == b"READY=1"
        with Client(path, NOBODY) as client:
            assert client.call("Status")["sweeps"] > 0
        daemon.send(signal.SIGTERM)
        assert manager.recv(100) == b"STOPPING=1"
        assert daemon.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda n: n.name)
def test_it_stops_cleanly_with_queries_in_progress(start_daemon, workload, scratch, number):
    daemon = start_daemon("--freq", 999, socket_path=scratch / "s")
    workload("spin").burn(0.2)
    clients = [Client(daemon.socket) for _ in range(8)]
    for client in clients:
        client.call("Attach")
    for client in clients:
        for _ in range(50):
            client.send("Report")
    assert clients[0].receive()
    workers = descendants(daemon.pid)

    daemon.process.send(number)
    assert daemon.process.wait() == 0
    daemon.kill()
    assert "without waiting" not in daemon.log()
    assert not os.listdir(scratch)
    assert workers
    wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in workers), "the workers")


def test_it_cannot_dump_core_and_has_descriptors_to_spare(start_daemon, require):
    daemon = start_daemon(prefix=[require("prlimit"), "--nofile=256:4096"])
    limits = Path(f"/proc/{daemon.pid}/limits").read_text()
    assert re.search(r"Max core file size +0 +0 ", limits)
    assert re.search(r"Max open files +4096 +4096 ", limits)


def test_on_demand_it_samples_only_what_is_attached_to(start_daemon, workload):
    daemon = start_daemon("--on-demand")
    target = workload("spin").burn(0.3)
    assert daemon.profctl.status()["cpu_samples"] == 0
    with Client(daemon.socket) as client:
        client.call("Attach", selection={"pid": target.pid})
        wait_until(lambda: client.call("Status")["cpu_samples"], "a sample")
