"""A shell in a private tmux server, for programs that take the whole screen."""

import re
import shlex
import subprocess
from pathlib import Path

from .process import PATIENCE_S, wait_until


class Tmux:
    def __init__(self, directory: Path, env: dict[str, str]) -> None:
        self._socket = directory / "tmux.sock"
        self._env = {**env, "HISTFILE": "/dev/null"}
        self._env.pop("NO_COLOR", None)
        shell = ("env", "PS1=prompt$ ", "bash", "--norc", "--noprofile")
        self._call("new-session", "-d", "-x", 120, "-y", 30, *shell)
        self.wait_for(r"prompt\$")

    def _call(self, *args: object) -> str:
        argv = [str(arg) for arg in ("tmux", "-u", "-f", "/dev/null", "-S", self._socket, *args)]
        return subprocess.check_output(argv, env=self._env, encoding="utf-8", timeout=PATIENCE_S)

    def close(self) -> None:
        self._call("kill-server")

    def press(self, *keys: str) -> None:
        """By tmux's names for them, such as Enter and C-c."""
        self._call("send-keys", *keys)

    def enter(self, text: str) -> None:
        self._call("send-keys", "-l", text)
        self.press("Enter")

    def run(self, *argv: object, before: str = "") -> None:
        """When the command ends, the shell prints status=N."""
        self.enter(f"clear; {before} {shlex.join(map(str, argv))}; echo status=$?")

    def resize(self, columns: int, lines: int) -> None:
        self._call("resize-window", "-x", columns, "-y", lines)

    def screen(self, with_attributes: bool = False) -> str:
        return self._call("capture-pane", "-pe" if with_attributes else "-p")

    def variable(self, name: str) -> str:
        return self._call("display-message", "-p", f"#{{{name}}}").strip()

    def wait_for(self, pattern: str) -> re.Match[str]:
        """^ and $ match at each line of the screen."""
        try:
            return wait_until(lambda: re.search(pattern, self.screen(), re.M), pattern, 0.05)
        finally:
            print(self.screen().rstrip())
