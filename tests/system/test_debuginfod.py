"""Debug files from a server. Debian's debuginfod listens on every address, so these tests run in a
network namespace that has nothing but a loopback device."""

import ctypes
import os
import re
import select
import shutil
import socket
import subprocess
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import NOBODY, Processes, free_port, sandbox, wait_until
from harness.process import PATIENCE_S, descendants

CLONE_NEWNET = 0x40000000


@pytest.fixture(scope="module", autouse=True)
def private_network(require):
    libc = ctypes.CDLL(None)
    ip = require("ip")
    with open("/proc/self/ns/net") as original:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("cannot make a network namespace")
        subprocess.run([ip, "link", "set", "lo", "up"], check=True)
        yield
        assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@dataclass
class Served:
    program: Path  # stripped
    debug_file: Path
    build_id: str
    url: str


@pytest.fixture(scope="module")
def served(private_network, build, require):
    home, archive = sandbox.make_directory("stripped"), sandbox.make_directory("archive")
    program, debug_file = home / "spin", archive / "spin.debug"
    subprocess.run(["objcopy", "--only-keep-debug", build.workload("spin"), debug_file], check=True)
    subprocess.run(["strip", "-o", program, build.workload("spin")], check=True)
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_indexed():
        try:
            return direct.open(f"{url}/buildid/{build_id}/debuginfo").read()
        except OSError:
            return None

    with Processes() as spawn:
        argv = (require("debuginfod"), "-p", port, "-d", ":memory:", "-c", 1, "-F", archive)
        spawn(*argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(is_indexed, "debuginfod to index the file")
        yield Served(program, debug_file, build_id, url)


@pytest.fixture
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        yield server


def url_of(server):
    return f"http://127.0.0.1:{server.getsockname()[1]}"


def has_names(daemon, target):
    return "main;outer;inner" in daemon.profctl("export", "--pid", target.pid)


def sockets_of(pid):
    links = (os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())
    return {link[8:-1] for link in links if link.startswith("socket:")}


def test_names_arrive_without_a_restart_and_outlive_one(start_daemon, workload, served, scratch):
    daemon = start_daemon(config=f"debuginfod_urls = {served.url}")
    target = workload(served.program).burn(0.2)
    wait_until(lambda: has_names(daemon, target), "the fetched names", interval_s=0.2)
    state = daemon.directory / "state"
    fetched = state / "debuginfod" / served.build_id / "debuginfo"
    assert fetched.read_bytes() == served.debug_file.read_bytes()
    daemon.stop()

    offline = start_daemon("--state-dir", state, config=f"debuginfod_urls = file://{scratch}")
    assert has_names(offline, target.burn(0.2))


def test_it_is_off_unless_configured(start_daemon, workload, served, silent_server):
    daemon = start_daemon(env=os.environ | {"DEBUGINFOD_URLS": url_of(silent_server)})
    witness = start_daemon(config=f"debuginfod_urls = {served.url}")
    target = workload(served.program).burn(0.2)
    assert not has_names(daemon, target)
    wait_until(lambda: has_names(witness, target), "a daemon that does fetch", interval_s=0.2)
    assert not has_names(daemon, target)
    assert not select.select([silent_server], [], [], 0)[0]


def test_a_silent_server_holds_up_only_an_unprivileged_program(
    start_daemon, workload, served, silent_server
):
    daemon = start_daemon(config=f"debuginfod_urls = {url_of(silent_server)}")
    target = workload(served.program).burn(0.2)
    assert not has_names(daemon, target)
    with silent_server.accept()[0]:
        assert not has_names(daemon, target)
        statuses = {p: Path(f"/proc/{p}/status").read_text() for p in descendants(daemon.pid)}
        ((pid, status),) = [item for item in statuses.items() if "\tprofd-fetch\n" in item[1]]
        assert f"Uid:\t{NOBODY.uid}\t{NOBODY.uid}\t{NOBODY.uid}" in status
        assert "CapPrm:\t0000000000000000" in status and "NoNewPrivs:\t1" in status

        tcp = {line.split()[9] for line in Path("/proc/self/net/tcp").read_text().splitlines()}
        assert sockets_of(pid) & tcp and not sockets_of(daemon.pid) & tcp
        daemon.stop()
        assert "without waiting" not in daemon.log() and not Path(f"/proc/{pid}").exists()


def test_a_download_has_a_time_limit(start_daemon, workload, served, silent_server):
    config = f"debuginfod_urls = {url_of(silent_server)}\ndebuginfod_timeout = 1"
    daemon = start_daemon(config=config)
    assert not has_names(daemon, workload(served.program).burn(0.2))
    wait_until(lambda: "took too long" in daemon.log(), "the download to be given up")


def test_a_download_has_a_size_limit(start_daemon, workload, served):
    daemon = start_daemon(config=f"debuginfod_urls = {served.url}\ndebuginfod_cache_size = 1K")
    target = workload(served.program).burn(0.2)
    assert not has_names(daemon, target)
    wait_until(lambda: "cannot fetch" in daemon.log(), "the download to be refused")
    assert not (daemon.directory / "state/debuginfod" / served.build_id).exists()


def test_the_wrong_file_gives_no_names(start_daemon, workload, build, served, scratch):
    (scratch / "buildid" / served.build_id).mkdir(parents=True)
    shutil.copy(build.workload("twin"), scratch / "buildid" / served.build_id / "debuginfo")
    daemon = start_daemon(config=f"debuginfod_urls = file://{scratch}")
    target = workload(served.program).burn(0.2)
    assert not has_names(daemon, target)
    wait_until(lambda: served.build_id in daemon.log(), "the download")
    assert "twin" not in daemon.profctl("export", "--pid", target.pid)
