"""The namespaces that `isolate` makes, and the build under test as seen from inside them."""

import os
import shutil
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]


def is_isolated() -> bool:
    return os.environ.get("PROFD_ISOLATED") == os.readlink("/proc/self/ns/pid")


def require_isolation() -> None:
    if not is_isolated():
        raise RuntimeError(
            "this would profile and signal processes that it did not start: "
            f"run it under {SOURCE}/tests/system/isolate"
        )


def make_directory(prefix: str) -> Path:
    """A new directory that every user can enter. It lasts as long as the namespace."""
    require_isolation()
    path = Path(tempfile.mkdtemp(prefix=prefix + "-", dir="/run"))
    path.chmod(0o755)
    return path


class Build:
    """A copy of a build's programs, because other users may be unable to reach the checkout."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.root = make_directory("build")
        for part in ("bin", "libexec", "workloads"):
            if (self.directory / part).is_dir():
                shutil.copytree(self.directory / part, self.root / part)
        for path in self.root.rglob("*"):
            path.chmod(0o755)
        self.profd = self.root / "bin/profd"
        self.profctl = self.root / "bin/profctl"

    def workload(self, name: str) -> Path:
        path = self.root / "workloads" / name
        if not path.exists():
            raise FileNotFoundError(f"{name}: not in {self.directory}; build with PROFD_TESTS=ON")
        return path
