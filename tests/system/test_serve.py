"""profctl serve, with go tool pprof and Prometheus's parser as its clients."""

import contextlib
import gzip
import http.client
import re
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import NOBODY, Daemon, Processes
from harness.binaries import tool
from harness.errors import error_line
from harness.process import PATIENCE_S, wait_until

PROFILE = "/debug/pprof/profile"
TOKEN = "correct-horse-battery-staple"


class Server:
    def __init__(self, spawn, client, *flags, listen="127.0.0.1:0"):
        self.process = spawn(
            *(client.program, "serve", "--listen", listen, *flags),
            **(client.user.options if client.user else {}),
            env=client.env,
            stderr=subprocess.STDOUT,
        )
        self.banner = self.process.read_line()
        self.url, self.address = re.search(r"serving on (http://(\S+))", self.banner).groups()

    def connect(self):
        return http.client.HTTPConnection(self.address, timeout=PATIENCE_S)

    def begin(self, target, method="GET", **headers):
        connection = self.connect()
        connection.request(method, target, headers=headers)
        return connection

    def get(self, target, method="GET", **headers):
        with contextlib.closing(self.begin(target, method, **headers)) as connection:
            response = connection.getresponse()
            response.body = response.read()
        return response

    def n_threads(self):
        return len(list(Path(f"/proc/{self.process.pid}/task").iterdir()))

    def stop(self):
        """Gives the rest of its log."""
        self.process.send(signal.SIGTERM)
        assert self.process.wait() == 0
        return self.process.popen.stdout.read().decode()


@pytest.fixture(scope="module")
def server(daemon):
    with Processes() as spawn:
        started = Server(spawn, daemon.profctl)
        yield started
        assert "CRITICAL" not in started.stop()


def fields(message):
    """The values of a protocol buffer, by field number."""
    found, stream = {}, iter(message)

    def varint(byte):
        return byte if byte < 128 else byte - 128 + (varint(next(stream)) << 7)

    for byte in stream:
        key, value = varint(byte), varint(next(stream))
        if key & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        found.setdefault(key >> 3, []).append(value)
    return found


class Pprof:
    def __init__(self, body):
        self.fields = fields(gzip.decompress(body))
        self.strings = [text.decode() for text in self.fields[6]]
        self.types = [self.strings[fields(row)[1][0]] for row in self.fields[1]]
        self.functions = {self.strings[fields(row)[2][0]] for row in self.fields.get(5, [])}
        self.n_samples = len(self.fields.get(2, []))
        self.since_ns = self.fields[9][0]
        self.until_ns = self.since_ns + self.fields[10][0]


def fetch(server, query):
    response = server.get(f"{PROFILE}?{query}")
    assert response.status == 200, response.body
    return Pprof(response.body)


def test_go_tool_pprof_shows_the_functions_of_a_workload(server, workload, require, scratch):
    def pprof(query):
        argv = [require("go"), "tool", "pprof", "-top", f"{server.url}{PROFILE}?{query}"]
        env = {"HOME": str(scratch), "PATH": "/usr/bin:/bin"}
        return subprocess.run(argv, capture_output=True, text=True, env=env, timeout=PATIENCE_S)

    process = workload("spin").favour().burn(0.1)

    def top():
        result = pprof(f"seconds=1&pid={process.pid}")
        assert result.returncode == 0, result.stderr
        return re.search(r" inner$", result.stdout, re.M) and result.stdout

    # A starved workload may get no sample in one second.
    text = wait_until(top, "a second in which the workload ran")
    assert "File: spin\n" in text and "Type: cpu\n" in text
    assert re.search(r" outer$", text, re.M) and re.search(r" main$", text, re.M)
    assert 'no parameter "pdi"' in pprof("pdi=1").stderr


def test_selectors_and_the_shape_that_parca_requires(server, workload):
    process = workload("spin").burn(0.2).freeze()
    whole = fetch(server, f"last=1m&pid={process.pid}&children&comm=sp*")
    assert whole.types == ["samples", "cpu"] and whole.functions >= {"main", "outer", "inner"}
    assert whole.fields[12][0] > 0
    for table in (3, 4, 5):
        ids = [fields(row)[1][0] for row in whole.fields[table]]
        assert ids == list(range(1, len(ids) + 1))

    pruned = fetch(server, f"since=-1m&tid={process.pid}&focus=outer&skip=inner&skip=other")
    assert "outer" in pruned.functions and not pruned.functions & {"main", "inner"}
    waits = fetch(server, f"last=1m&pid={process.pid}&state=running,blocked")
    assert waits.types == ["samples", "cpu", "wall"]

    idle = fetch(server, f"last=1m&pid={process.pid}&focus=never_called")
    assert idle.types == ["samples", "cpu"] and idle.n_samples == 0
    for selector in ("comm", "cmdline", "thread", "unit", "cgroup", "container"):
        assert server.get(f"{PROFILE}?last=1m&{selector}=abcdef123456").status == 404


def test_scrapes_on_one_connection_join_up_and_take_no_lease(server, profctl):
    def scrape(connection):
        connection.request("GET", f"{PROFILE}?seconds=1")
        assert profctl.status()["leases"] == 0
        return Pprof(connection.getresponse().read())

    def two_in_time():
        with contextlib.closing(server.connect()) as connection:
            began_ns = time.time_ns()
            first = scrape(connection)
            time.sleep(0.1)
            second = scrape(connection)
        assert first.since_ns > began_ns - 10**7
        # Scrapes that are more than three seconds apart are not joined.
        return time.time_ns() - began_ns < 4.9e9 and (first, second)

    first, second = wait_until(two_in_time, "two scrapes in a row")
    assert first.until_ns - first.since_ns == pytest.approx(1e9, abs=1e7)
    assert second.since_ns == pytest.approx(first.until_ns, abs=5e7)


def test_a_client_that_hangs_up_frees_its_lease(server, profctl):
    with contextlib.closing(server.begin(f"{PROFILE}?seconds=600&freq=500&pid=1")):
        wait_until(lambda: profctl.status()["leases"] == 1, "the lease")
    wait_until(lambda: profctl.status()["leases"] == 0, "the end of the lease")


def test_metrics(server):
    parser = pytest.importorskip("prometheus_client.parser")
    response = server.get("/metrics")
    assert response.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    families = parser.text_string_to_metric_families(response.body.decode())
    values = {sample.name: sample.value for family in families for sample in family.samples}
    assert values["profd_sweeps_total"] > 0


def test_a_bad_parameter_is_named(server, scratch):
    queries = (
        *("seconds=0", "seconds=601", "seconds=1.5", "seconds", "seconds=1&seconds=2", "freq=1000"),
        *("pid=x", "tid=-1", "comm=", "comm=a%00b", "comm=%ff", "state=asleep", "children=2"),
        *("children", "last=1m&seconds=1", "last=1m&freq=9", "since=soon", "until=%ff%0a"),
        *("input=" + str(scratch), f"output={scratch}/file", "socket=x", "duration=1", "--=true"),
    )
    for query in queries:
        response = server.get(f"{PROFILE}?{query}")
        assert response.status == 400 and response.getheader("X-Go-Pprof"), query
        [line] = response.body.decode().splitlines()
        assert query.partition("=")[0] in line and not line.startswith("--"), query
    assert server.get(f"{PROFILE}?last=1m&comm=--input").status == 404
    assert not list(scratch.iterdir())
    assert server.get("/metrics?pid=1").status == 400
    assert server.get("/debug/pprof/heap").status == 404
    assert server.get("/metrics", "POST").status == 405


def test_a_host_header_that_is_not_loopback_is_refused(server):
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]", "[::1]:6161"):
        assert server.get("/metrics", Host=host).status == 200, host
    for host in ("example.test", "localhost.example.test:6161", "127.0.0.1.example.test", "6161"):
        assert server.get("/metrics", Host=host).status == 403, host


def test_the_token(profctl, spawn, scratch):
    (scratch / "token").write_text(f"\ufeff{TOKEN} \r\n")
    (scratch / "token").chmod(0o600)
    server = Server(spawn, profctl, "--token-file", scratch / "token")
    wrong = ("Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN)
    for target in ("/metrics", f"{PROFILE}?last=1m"):
        for headers in (*({"Authorization": header} for header in wrong), {}):
            response = server.get(target, **headers)
            assert response.status == 401
            assert response.getheader("WWW-Authenticate").startswith("Bearer")
        assert server.get(target, Authorization=f"bearer {TOKEN}", Host="proxy.test").status == 200
    log = server.banner + server.stop()
    assert "401 for /metrics" in log and TOKEN[:-1] not in log


def test_refusals_to_start(offline, scratch, server):
    def refusal(status, *flags):
        # In a network of its own, a mistake would still listen on nothing real.
        argv = ["unshare", "--net", offline.program, "serve", *flags]
        result = subprocess.run(argv, capture_output=True, text=True, timeout=PATIENCE_S)
        assert result.returncode == status, result.stderr
        return result.stderr

    for address in ("0.0.0.0:6161", "[::]:6161", "192.0.2.1:6161", "[::ffff:0.0.0.0]:6161"):
        assert "--token-file" in refusal(2, "--listen", address)
    for address in ("example.test:80", "127.0.0.1", "127.0.0.1:65536", "::1:80", "[::1]"):
        assert "--listen cannot be" in refusal(2, "--listen", address)
    for text in ("", "short", f"{TOKEN}\n{TOKEN}", f"{TOKEN}\0", TOKEN * 200):
        (scratch / "token").write_text(text)
        message = refusal(1, "--token-file", scratch / "token")
        assert "must hold one word" in message and TOKEN not in message
    assert "No such file" in refusal(1, "--token-file", scratch / "none")
    assert "in use" in error_line(offline.run("serve", "--listen", server.address), 1)


def test_ipv6(profctl, spawn):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("loopback has no IPv6 address")
    assert Server(spawn, profctl, listen="[::1]:0").get("/metrics").status == 200


def test_it_shows_only_what_its_user_may_see(profctl, spawn):
    server = Server(spawn, profctl.as_user(NOBODY))
    assert server.get(f"{PROFILE}?last=1m&pid=1").status == 403
    assert server.get(f"{PROFILE}?last=1m&pid={server.process.pid}").status == 200


def test_waiting_and_slow_clients_hold_up_nobody_and_sigterm_ends_them(profctl, spawn):
    server = Server(spawn, profctl)
    quick = f"{PROFILE}?last=1s"
    with contextlib.ExitStack() as stack:
        slow = stack.enter_context(contextlib.closing(server.connect()))
        slow.send(b"GET /metrics HTTP/1.1\r\nHo")
        with contextlib.ExitStack() as crowd:
            waiting = [server.begin(f"{PROFILE}?seconds=600") for _ in range(33)]
            for connection in waiting:
                crowd.callback(connection.close)
            [extra, *_] = select.select([each.sock for each in waiting], [], [], PATIENCE_S)[0]
            assert extra.recv(100).startswith(b"HTTP/1.1 429")
            assert server.get("/metrics").status == 200
        wait_until(lambda: server.n_threads() <= 3, "the threads of those who left to end")
        assert server.get(quick).status == 200

        stack.callback(server.begin(f"{PROFILE}?seconds=600&freq=99").close)
        wait_until(lambda: profctl.status()["leases"] == 1, "the lease")
        server.stop()
    wait_until(lambda: profctl.status()["leases"] == 0, "the end of the lease")


def test_it_outlives_the_daemon(build, offline, spawn, scratch):
    server = Server(spawn, offline, "--socket", scratch / "s")

    def statuses():
        return {server.get(target).status for target in ("/metrics", f"{PROFILE}?last=1m")}

    assert statuses() == {503}
    with Daemon(build, socket_path=scratch / "s"):
        wait_until(lambda: statuses() == {200}, "answers")
    assert statuses() == {503}
    assert "503 for /metrics: no daemon" in server.stop()


def test_plain_profctl_loads_no_network_library(build):
    assert not re.search("curl|microhttpd|gnutls|ssl", tool("ldd", build.profctl))
