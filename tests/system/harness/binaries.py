"""Variants of the workloads, for tests whose subject is how a program was built or shipped."""

import shutil
import subprocess
from pathlib import Path

from .elf import Elf
from .process import PATIENCE_S
from .sandbox import SOURCE

WORKLOADS = SOURCE / "tests/workloads"


def tool(*argv: object, cwd: Path | None = None) -> str:
    """The output of a command that must succeed."""
    words = [str(arg) for arg in argv]
    result = subprocess.run(words, cwd=cwd, capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode == 0, f"{words}: {result.stderr}"
    return result.stdout


def install(file: Path, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, path)
    return path


def compile_workload(source: str, directory: Path, compiler: str, *flags: str) -> Path:
    program = directory / Path(source).stem
    tool(compiler, "-O2", "-c", *flags, WORKLOADS / source, "-o", "unit.o", cwd=directory)
    tool(compiler, *flags, "unit.o", "-o", program, cwd=directory)
    return program


def split_debug(program: Path, stripped: Path, debug_file: Path, link: bool = False) -> Path:
    """Writes both halves of `program`, and returns the stripped one."""
    for path in (stripped, debug_file):
        path.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", program, debug_file)
    link_flags = [f"--add-gnu-debuglink={debug_file}"] if link else []
    tool("objcopy", "--strip-all", *link_flags, program, stripped)
    return stripped


def build_id_path(debug_directory: Path, program: Path) -> Path:
    build_id = Elf(program).build_id
    return debug_directory / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"


def nameless(program: Path, module: str, *functions: str) -> tuple[str, ...]:
    """How the `functions` of `program` read in a stripped copy called `module`."""
    symbols = (line.split() for line in tool("nm", "--defined-only", program).splitlines())
    addresses = {name: int(address, 16) for address, _, name in symbols}
    return tuple(f"{module}+{addresses[function]:#x}" for function in functions)


def in_container(image: Path, root: Path, *argv: object) -> list[object]:
    """A command that runs `argv` in PID and mount namespaces whose root is a copy of `image`."""
    root.mkdir(exist_ok=True)
    script = 'mount -t tmpfs image "$1" && cp -a "$0/." "$1" && exec chroot "$@"'
    unshare = ("unshare", "--mount", "--pid", "--fork", "--kill-child")
    return [*unshare, "sh", "-c", script, image, root, *argv]


def with_tmp(directory: Path, *argv: object) -> list[object]:
    """A command that becomes `argv`, with `directory` as its /tmp.

    A perf map is named for a PID alone, so those of two PID namespaces would collide in one /tmp.
    """
    script = 'mount --bind "$0" /tmp && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, directory, *argv]
