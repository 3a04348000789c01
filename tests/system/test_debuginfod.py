"""Debug files from a server. Debian's debuginfod listens on every address, so these tests run in a
network namespace that has nothing but a loopback device."""

import contextlib
import ctypes
import errno
import os
import re
import select
import shutil
import socket
import struct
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
    links = []
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed since it was listed
            links.append(os.readlink(fd))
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


@pytest.fixture
def fetch_service(build, spawn, require, scratch):
    """As profd-fetch.socket would run it. The environment that tells a daemon so."""
    path, home = scratch / "fetch.sock", scratch / "home"
    home.mkdir()
    home.chmod(0o777)
    listen = (require("systemd-socket-activate"), "--accept", "--inetd", "--listen", path)
    program = build.root / "libexec/profd/profd-fetch"
    spawn(*listen, program, "--serve", cwd=home, stderr=subprocess.DEVNULL)
    wait_until(path.exists, "the socket")
    return os.environ | {"PROFD_FETCH_SOCKET": str(path)}


def test_a_daemon_without_a_network_asks_the_service(start_daemon, workload, served, fetch_service):
    config = f"debuginfod_urls = {served.url}"
    daemon = start_daemon(config=config, env=fetch_service, prefix=("unshare", "--net"))
    target = workload(served.program).burn(0.2)
    wait_until(lambda: has_names(daemon, target), "the fetched names", interval_s=0.2)
    fetched = daemon.directory / "state/debuginfod" / served.build_id / "debuginfo"
    assert fetched.read_bytes() == served.debug_file.read_bytes()


def test_the_service_ends_when_the_daemon_gives_up(
    start_daemon, workload, served, silent_server, fetch_service
):
    # The service must start and send its request within the limit, even on a busy machine.
    config = f"debuginfod_urls = {url_of(silent_server)}\ndebuginfod_timeout = 3"
    daemon = start_daemon(config=config, env=fetch_service)
    assert not has_names(daemon, workload(served.program).burn(0.2))
    with silent_server.accept()[0] as connection:
        wait_until(lambda: "took too long" in daemon.log(), "the download to be given up")
        connection.settimeout(PATIENCE_S)
        assert connection.makefile("rb").read().startswith(b"GET /buildid/")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (struct.pack("q", 1025) + bytes(1025), "File too large"),
        (struct.pack("q", 100) + bytes(99), "ended early"),
        (struct.pack("q", -errno.ECONNREFUSED), "Connection refused"),
        (struct.pack("q", -(2**63)), "profd-fetch failed"),
        (None, "is profd-fetch.socket running?"),
    ],
    ids=["large", "short", "failed", "nonsense", "absent"],
)
def test_a_bad_service_leaves_no_file(start_daemon, workload, served, scratch, reply, cause):
    path = str(scratch / "fetch.sock")
    config = f"debuginfod_urls = {served.url}\ndebuginfod_cache_size = 1K"
    with socket.create_server(path, family=socket.AF_UNIX) as service:
        daemon = start_daemon(config=config, env=os.environ | {"PROFD_FETCH_SOCKET": path})
        service.settimeout(PATIENCE_S)
        if not reply:
            service.close()
        assert not has_names(daemon, workload(served.program).burn(0.2))
        if reply:
            with service.accept()[0] as connection:
                assert connection.recv(4096).endswith(f" 1024 {served.url}\n".encode())
                connection.sendall(reply)
        wait_until(lambda: cause in daemon.log(), "the failure")
    assert not list((daemon.directory / "state/debuginfod").glob("*/debuginfo"))
