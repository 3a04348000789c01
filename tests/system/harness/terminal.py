"""Runs a program in the foreground of a terminal of its own."""

import fcntl
import os
import select
import struct
import termios
from typing import Any

from .process import PATIENCE_S, Process


class Terminal:
    """`screen` is all that the program has written so far, escape sequences included."""

    def __init__(self, *argv: object, env: dict[str, str], **options: Any) -> None:
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 100, 0, 0))
        self.process = Process(
            *argv,
            **{"stdin": slave, "stdout": slave, "stderr": slave, **options},
            env={"TERM": "xterm", **env},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self._written = b""

    @property
    def screen(self) -> str:
        return self._written.decode(errors="replace")

    def _read(self) -> bool:
        assert select.select([self._master], [], [], PATIENCE_S)[0], f"stuck at {self.screen!r}"
        try:
            self._written += os.read(self._master, 1 << 16)
        except OSError:  # EIO, once every program has closed the terminal
            return False
        return True

    def wait_for(self, text: str) -> None:
        while text not in self.screen:
            assert self._read(), f"{text!r} never appeared in {self.screen!r}"

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def finish(self) -> str:
        """Waits for the program to succeed, and gives the screen."""
        while self._read():
            pass
        assert self.process.wait() == 0, self.screen
        return self.screen

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        os.close(self._master)
