"""Cgroups that a test makes for itself."""

import contextlib
import os
import secrets
from pathlib import Path

from .process import wait_until


def find_mount_point() -> Path | None:
    """Of the cgroup2 hierarchy, if it can be written."""
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    found = [Path(fields[1]) for fields in mounts if fields[2] == "cgroup2"]
    return found[0] if found and os.access(found[0], os.W_OK) else None


class Cgroups:
    """A subtree of the cgroup2 hierarchy."""

    def __init__(self, mount_point: Path) -> None:
        self.name = f"/profd-test-{secrets.token_hex(4)}"
        self.top = mount_point / self.name[1:]
        self.top.mkdir()

    def procs_file(self, path: str) -> Path:
        (self.top / path).mkdir(parents=True, exist_ok=True)
        return self.top / path / "cgroup.procs"

    def remove(self) -> None:
        def try_to_remove() -> bool:
            for directory, _, _ in os.walk(self.top, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(directory)
            return not self.top.exists()

        wait_until(try_to_remove, f"{self.top} to empty")
