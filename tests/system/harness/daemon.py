"""A real profd, with a directory of its own for its socket, state, configuration and log."""

import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .process import Process, wait_until
from .profctl import Profctl
from .sandbox import Build, make_directory


class Daemon:
    """Listens once constructed. `config` is the text of its file; `prefix` is a wrapper command."""

    def __init__(
        self,
        build: Build,
        *flags: object,
        config: str = "",
        socket_path: Path | None = None,
        prefix: Sequence[object] = (),
        poll_s: float = 0.02,
        **options: Any,
    ) -> None:
        self.directory = make_directory("daemon")
        self.socket = socket_path or self.directory / "profd.sock"
        self.profctl = Profctl(build.profctl, self.socket)
        self._write_config(config)
        with (self.directory / "log").open("wb") as log:
            self.process = Process(
                *(*prefix, build.profd, "--socket", self.socket),
                *("--state-dir", self.directory / "state"),
                *("--config", self.directory / "profd.conf", *flags),
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options},
            )
        self.pid = self.process.pid
        self._ended = False
        wait_until(self._is_listening, "profd to listen", poll_s)

    def _write_config(self, config: str) -> None:
        # Bounds and benchmarks assume the configured rate, which the governor would lower.
        if "cpu_budget" not in config:
            config += "\ncpu_budget = off\n"
        (self.directory / "profd.conf").write_text(config)

    def _is_listening(self) -> bool:
        status = self.process.popen.poll()
        assert status is None, f"profd ended with status {status}:\n{self.log()}"
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def reload(self, config: str) -> None:
        """Rewrites the file, and returns once the daemon has taken or refused it."""
        before = self.log().count("reloaded")
        self._write_config(config)
        self.process.send(signal.SIGHUP)
        wait_until(lambda: self.log().count("reloaded") > before, "profd to reload")

    def stop(self) -> None:
        """Checks that it was still running, and that it ends cleanly."""
        if self._ended:
            return
        try:
            status = self.process.popen.poll()
            assert status is None, f"profd had ended with status {status}:\n{self.log()}"
            self.process.send(signal.SIGTERM)
            status = self.process.wait()
            assert status == 0, f"profd answered SIGTERM with status {status}:\n{self.log()}"
            assert "-CRITICAL" not in self.log(), f"profd misused GLib:\n{self.log()}"
        finally:
            self.kill()

    def kill(self) -> None:
        """For tests of what a crash leaves behind."""
        self._ended = True
        self.process.kill()

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
