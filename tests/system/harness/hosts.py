"""The hosts of a fleet, and the way between them and their server."""

import contextlib
import ctypes
import http.client
import http.server
import socket
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .clickhouse import ClickHouse
from .daemon import Daemon
from .process import PATIENCE_S, Process, Processes, descendants
from .sandbox import Build, make_directory

CLONE_NEWPID = 0x20000000


def _put_children_in(namespace: str) -> None:
    with open(namespace) as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWPID):
            raise OSError(ctypes.get_errno(), f"setns {namespace}")


class Host:
    """A daemon in a PID namespace of its own. `flags` and `config` are the daemon's."""

    def __init__(self, build: Build, name: str, *flags: object, config: str = "") -> None:
        self.name = name
        self.state = make_directory("state")
        self._build, self._flags, self._config = build, flags, config
        self._processes = Processes()
        unshare = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
        self._holder = Process(*unshare, "sh", "-c", "echo ready; read _").wait_ready()
        self._namespaces = f"/proc/{descendants(self._holder.pid)[0]}/ns"
        self._prefix = ("nsenter", f"--mount={self._namespaces}/mnt")
        self.start()

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        _put_children_in(f"{self._namespaces}/pid")
        try:
            yield
        finally:
            _put_children_in("/proc/self/ns/pid")

    def start(self) -> None:
        """Again after daemon.stop(), with the same history and socket."""
        with self._inside():
            self.daemon = Daemon(
                self._build,
                *(*self._flags, "--state-dir", self.state),
                config=self._config,
                socket_path=self.state / "socket",
                prefix=self._prefix,
            )

    def restart(self) -> None:
        """All that it has sampled is then stored, and reports come from the store."""
        self.daemon.stop()
        self.start()

    def spawn(self, *argv: object, **options: Any) -> Process:
        """Its `pid` is that outside the host."""
        with self._inside():
            return self._processes(*self._prefix, *argv, env=self.daemon.profctl.env, **options)

    def run(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs profctl, whatever its exit status."""
        process = self.spawn(self._build.profctl, *args, stderr=subprocess.PIPE, **options)
        out, err = process.popen.communicate(timeout=PATIENCE_S)
        return subprocess.CompletedProcess(process.argv, process.wait(), out.decode(), err.decode())

    def profctl(self, *args: object) -> str:
        """The output of a command that must succeed."""
        result = self.run(*args)
        assert result.returncode == 0, f"profctl {args}: {result.stderr}"
        return result.stdout

    def start_pushing(self, url: str, *args: object, **options: Any) -> Process:
        push = ("push", "--to", url, "--host", self.name)
        return self.spawn(self._build.profctl, *push, *args, **options)

    def push(self, url: str, *args: object) -> None:
        self.profctl("push", "--to", url, "--host", self.name, "--once", *args)

    def __enter__(self) -> "Host":
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._processes.__exit__()
            self.daemon.stop()
        finally:
            self._holder.kill()


class _Handler(http.server.BaseHTTPRequestHandler):
    server: "Relay"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.paths.append(self.path)
        if self.server.location:
            self._answer(307, b"", Location=self.server.location)
            return
        table, share, action = self.server.cut or ("", 1.0, None)
        is_cut = action and f".{table} (" in unquote(self.path)
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=PATIENCE_S)
        with contextlib.closing(upstream), contextlib.suppress(OSError, http.client.HTTPException):
            sent = body[: int(len(body) * share)] if is_cut else body
            upstream.request("POST", self.path, sent, dict(self.headers))
            if action and is_cut:
                self.server.cut = None
                if share == 1:
                    upstream.getresponse().read()
                action()
                self.server.was_cut.set()
            else:
                response = upstream.getresponse()
                self._answer(response.status, self.server.meddle(body, response.read()))

    def _answer(self, status: int, body: bytes, **headers: str) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: Any) -> None:
        pass


class Relay(http.server.ThreadingHTTPServer):
    """A proxy on loopback. `certificate` is a file that also has its key."""

    def __init__(self, server: ClickHouse, certificate: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = server.http_port
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.paths: list[str] = []
        self.location = ""  # if set, every request is redirected there
        self.cut: tuple[str, float, Callable[[], object]] | None = None
        self.meddle: Callable[[bytes, bytes], bytes] = lambda _query, answer: answer
        self.was_cut = threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket: socket.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def cut_next(self, table: str, share: float, action: Callable[[], object]) -> None:
        """Passes on that share of the next INSERT into `table`, calls `action`, and hangs up."""
        self.was_cut.clear()
        self.cut = (table, share, action)

    def await_cut(self) -> None:
        assert self.was_cut.wait(PATIENCE_S), "the INSERT never came"

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()
