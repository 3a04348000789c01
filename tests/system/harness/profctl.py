"""Runs profctl as a user would."""

import json
import os
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .folded import Stack, parse_folded
from .process import PATIENCE_S
from .users import User


@dataclass(frozen=True)
class Profctl:
    program: Path
    socket: Path | None = None  # None: the default, where no daemon listens
    user: User | None = None  # None: root

    def as_user(self, user: User) -> "Profctl":
        return replace(self, user=user)

    @property
    def env(self) -> dict[str, str]:
        env = {**os.environ, "LC_ALL": "C.UTF-8"}
        env.pop("PROFD_SOCKET", None)
        return {**env, "PROFD_SOCKET": str(self.socket)} if self.socket else env

    def run(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        """Whatever its exit status. Output that is not UTF-8 fails the test."""
        defaults: dict[str, Any] = {"env": self.env, "timeout": PATIENCE_S}
        if self.user:
            defaults.update(self.user.options)
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        argv = [str(arg) for arg in (self.program, *args)]
        return subprocess.run(argv, capture_output=True, encoding="utf-8", **defaults | options)

    def __call__(self, *args: object, **options: Any) -> str:
        """The output of a command that must succeed."""
        result = self.run(*args, **options)
        assert result.returncode == 0, f"profctl {args}: {result.returncode}: {result.stderr}"
        return result.stdout

    def report(self, *args: object) -> Any:
        return json.loads(self("report", "--format", "json", *args))

    def threads(self, *args: object) -> list[Any]:
        """The threads of all the processes in a report."""
        return [t for process in self.report(*args)["processes"] for t in process["threads"]]

    def status(self) -> Any:
        return json.loads(self("status", "--format", "json"))

    def folded(self, *args: object) -> list[Stack]:
        """Weighted in microseconds."""
        return parse_folded(self("export", "--format", "folded", *args))

    def samples(self, *args: object) -> list[Stack]:
        """The stacks that were sampled on a CPU, weighted by their number of samples."""
        stacks = self.folded("--state", "running", "--weight", "samples", *args)
        return [stack for stack in stacks if stack.weight]
