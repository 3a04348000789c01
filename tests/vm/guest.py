"""A QEMU guest that holds busybox and a build's programs. It has no disk and no network."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import pytest
from harness import Build, Process, Stack, parse_folded
from harness.binaries import WORKLOADS, install, tool
from harness.sandbox import make_directory

QEMU = "qemu-system-x86_64"
BUSYBOX = Path("/bin/busybox")


def shared_libraries(program: Path) -> list[Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [Path(path) for path in re.findall(r"(/\S+) \(0x", listing)]


def add_libraries(root: Path, program: Path) -> None:
    for library in shared_libraries(program):
        install(library, root / library.relative_to("/"))


def make_root() -> Path:
    root = make_directory("guest")
    install(Path(__file__).with_name("init"), root / "init")
    install(BUSYBOX, root / "bin/busybox")
    return root


def pack(root: Path) -> Path:
    archive = root.with_suffix(".cpio")
    tool("sh", "-c", 'chmod -R a+rX . && find . | cpio -o -H newc > "$0"', archive, cwd=root)
    return archive


def add_python(root: Path) -> None:
    """Debian's, with the few modules that it needs to start and are not built into it."""
    install(Path(sys.executable), root / "usr/bin/python3")
    add_libraries(root, Path(sys.executable))
    library = Path(os.__file__).parent
    for name in "os __future__ encodings/__init__ encodings/aliases encodings/utf_8".split():
        install(library / f"{name}.py", root / library.relative_to("/") / f"{name}.py")
    install(WORKLOADS / "python/frames.py", root / "frames.py")


def make_initramfs(build: Build, kernel: Path, workloads: Iterable[str]) -> Path:
    root = make_root()
    add_python(root)
    install(kernel / "brd.ko", root / "brd.ko")
    helpers = (build.root / "libexec").glob("*/*")
    for program in (build.profd, build.profctl, *helpers, *map(build.workload, workloads)):
        install(program, root / "profd" / program.relative_to(build.root))
        add_libraries(root, program)
    return pack(root)


def find_kernel() -> Path:
    """That of $PROFD_KERNEL. Skips the test if anything that a guest needs is missing."""
    kernel = Path(os.environ["PROFD_KERNEL"])
    if not (shutil.which(QEMU) and shutil.which("cpio") and BUSYBOX.exists()):
        pytest.skip("QEMU, cpio or busybox is not installed")
    if not kernel.exists():
        pytest.skip(f"no kernel in {kernel}: run tests/vm/fetch-kernels {kernel.parent}")
    return kernel


class Guest:
    def __init__(self, kernel: Path, initramfs: Path, boot_options: str = "") -> None:
        # The self-tests and mitigations take most of an emulated boot.
        quick = "quiet panic=-1 mitigations=off cryptomgr.notests"
        self._console = initramfs.with_suffix(".console")
        self._qemu = Process(
            *(QEMU, "-accel", "tcg", "-smp", 2, "-m", 1024),
            *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
            *("-kernel", kernel / "vmlinuz", "-initrd", initramfs),
            *("-append", f"console=ttyS0 {quick} {boot_options}"),
            *("-serial", f"file:{self._console}", "-serial", "stdio"),
        )
        self._read_answer()

    def _read_answer(self) -> tuple[int, str]:
        output = ""
        try:
            while not (end := re.search(r"@@ (\d+)$", line := self._qemu.read_line())):
                output += line + "\n"
        except (AssertionError, TimeoutError) as error:
            raise RuntimeError(f"the guest fell silent:\n{output}{self.console()}") from error
        return int(end[1]), output + line[: end.start()]

    def console(self) -> str:
        return self._console.read_text(errors="replace")

    def run(self, command: str) -> tuple[int, str]:
        """The exit status and both outputs of one line of shell."""
        assert self._qemu.popen.stdin
        self._qemu.popen.stdin.write(command.encode() + b"\n")
        return self._read_answer()

    def __call__(self, command: str) -> str:
        status, output = self.run(command)
        assert status == 0, f"{command}: {status}: {output}"
        return output

    def start(self, command: str) -> int:
        """The PID of a command that is left running."""
        return int(self(f"{command} >/dev/null 2>>/tmp/log & echo $!"))

    def folded(self, options: str, user: str = "root") -> list[Stack]:
        """Nothing, if nothing matches or has been sampled yet."""
        export = f"/profd/bin/profctl export --format folded {options}"
        status, output = self.run(f"su {user} -c '{export}'")
        assert status in (0, 3) or "no samples" in output, output
        return parse_folded(output) if status == 0 else []

    def close(self) -> None:
        self._qemu.kill()
