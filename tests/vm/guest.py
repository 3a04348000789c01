"""A QEMU guest: Debian with systemd as PID 1, no network, and a shell on a serial port.

As a program, it keeps a guest running in a directory, for tests that find it by $PROFD_GUEST.
"""

import io
import json
import os
import re
import shlex
import shutil
import socket
import sys
import tarfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from harness import Process, Stack, parse_folded, wait_until, weight
from harness.binaries import tool

T = TypeVar("T")

QEMU = "qemu-system-x86_64"

# Emulation on a busy host can be a hundred times slower than the real thing.
PATIENCE_S = 240.0

# Between questions to a guest that is otherwise idle: each one costs CPU time, and waiting none.
IDLE_PAUSE_S = 1.5

# The guest's clock and timers run on while it waits for a CPU, so waiting adds to its work.
NICE = -5

# The disk goes on past its file system, and what is too long for the serial port is left there.
MIB = 1 << 20
HATCH_OFFSET_MIB = 1024
HATCH_SIZE_MIB = 256


def what_is_missing(kernel: Path, image: Path) -> str | None:
    if not shutil.which(QEMU):
        return "QEMU is not installed"
    if not kernel.exists():
        return f"no kernel in {kernel}: run tests/vm/fetch-kernels {kernel.parent}"
    if not image.exists():
        return f"no disk for the guest: run tests/vm/make-root {image}"
    return None


def boot(kernel: Path, image: Path, directory: Path) -> Process:
    """Starts QEMU on a copy of `image`. Its disk, console and serial port are in `directory`."""
    tool("cp", "--sparse=always", image, directory / "disk")
    os.truncate(directory / "disk", (HATCH_OFFSET_MIB + HATCH_SIZE_MIB) * MIB)
    (directory / "shell").unlink(missing_ok=True)
    # The self-tests and mitigations take most of an emulated boot.
    quick = "quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check tsc=reliable"
    # Two emulated CPUs spend much of their time spinning for each other, so the second is offline
    # until a test wants it.
    quick += " maxcpus=1"
    # QEMU translates code anew for each address that it is loaded at.
    quick += " norandmaps"
    # These kernels have NVMe and ext4 built in, so they need no initramfs.
    root = "root=/dev/nvme0n1 rootwait rw init=/lib/systemd/systemd"
    qemu = Process(
        *("nice", "-n", NICE, QEMU, "-accel", "tcg", "-smp", 2, "-m", 1024),
        *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-kernel", kernel / "vmlinuz", "-append", f"console=ttyS0 {quick} {root}"),
        *("-drive", f"file={directory}/disk,format=raw,if=none,id=disk,cache=unsafe"),
        *("-device", "nvme,drive=disk,serial=root"),
        *("-serial", f"file:{directory}/console"),
        *("-serial", f"unix:{directory}/shell,server=on,wait=on"),
    )
    if (session := Path(f"/proc/{qemu.pid}/autogroup")).exists():
        session.write_text(str(NICE))
    wait_until((directory / "shell").exists, "QEMU to listen")
    return qemu


def as_user(user: str, command: str) -> str:
    """A simple command, run with that user's groups. It keeps its PID."""
    if user == "root":
        return command
    return f"setpriv --reuid {user} --regid {user} --init-groups {command}"


class Guest:
    """One bash, as root. Variables, descriptors and background jobs outlive a command."""

    def __init__(self, directory: Path, booting: bool) -> None:
        self._directory = directory
        self._port = socket.socket(socket.AF_UNIX)
        self._port.settimeout(PATIENCE_S)
        wait_until(lambda: self._port.connect_ex(f"{directory}/shell") == 0, "the serial port")
        self._answers = self._port.makefile(errors="replace", newline="\n")
        self._silent_since: str | None = None
        if booting:
            self._read_answer("the boot")
        else:
            # An interrupted run may have left an answer on its way.
            mark = str(time.time_ns())
            answer = self.run(f"echo {mark}")
            while mark not in answer[1]:
                answer = self._read_answer("an earlier run")

    def _read_answer(self, command: str) -> tuple[int, str]:
        output = ""
        try:
            while line := self._answers.readline():
                if end := re.search(r"@@ (\d+)( \d+)?$", line):
                    if end[2]:
                        return int(end[1]), self._read_hatch(int(end[2])).decode(errors="replace")
                    return int(end[1]), output + line[: end.start()]
                output += line
        except TimeoutError:
            pass
        self._silent_since = command
        raise RuntimeError(f"the guest fell silent in {command}:\n{output}{self.console()}")

    def _read_hatch(self, size: int) -> bytes:
        with open(self._directory / "disk", "rb") as disk:
            disk.seek(HATCH_OFFSET_MIB * MIB)
            return disk.read(size)

    def console(self) -> str:
        return (self._directory / "console").read_text(errors="replace")

    def run(self, command: str, user: str = "root") -> tuple[int, str]:
        """The exit status and both outputs of some lines of shell."""
        if self._silent_since:
            raise RuntimeError(f"the guest has been silent since {self._silent_since}")
        if user != "root":
            command = as_user(user, f"sh -c {shlex.quote(command)}")
        self._port.sendall(command.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n")
        return self._read_answer(command)

    def __call__(self, command: str, user: str = "root") -> str:
        """The output of a command that must succeed."""
        status, output = self.run(command, user)
        assert status == 0, f"{command}: {status}: {output}"
        return output

    def succeeds(self, command: str) -> bool:
        return self.run(command)[0] == 0

    def start(self, command: str, user: str = "root") -> int:
        """The PID of a command that is left running, on what CPU time the others leave."""
        return int(self(f"nice -n 19 {as_user(user, command)} >/dev/null 2>>/tmp/log & echo $!"))

    def write(self, path: str, text: str) -> None:
        self(f"printf %s {shlex.quote(text)} >{path}")

    def put(self, files: Mapping[str, Path]) -> None:
        """Copies the host's files or directories to these paths, where every user can read them."""

        def share(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.mode |= 0o555 if member.mode & 0o100 else 0o444
            return member

        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for path, source in files.items():
                tar.add(source, path.lstrip("/"), filter=share)
        size_mib = archive.tell() // MIB + 1
        assert size_mib <= HATCH_SIZE_MIB
        with open(self._directory / "disk", "r+b") as disk:
            disk.seek(HATCH_OFFSET_MIB * MIB)
            disk.write(archive.getbuffer())
        read = f"dd if=/dev/nvme0n1 iflag=direct bs=1M skip={HATCH_OFFSET_MIB} count={size_mib}"
        self(f"{read} status=none | tar -xm --no-same-owner -C /")

    def wait_until(self, condition: Callable[[], T | None], what: str, pause_s: float = 0.3) -> T:
        """The first true value that `condition` returns."""
        deadline = time.monotonic() + PATIENCE_S
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up waiting for {what}")
            time.sleep(pause_s)
        return value

    def wait_for(self, command: str) -> None:
        """Repeats a command until it succeeds."""
        self.wait_until(lambda: self.succeeds(command), command)

    def show(self, name: str, unit: str = "profd") -> str:
        """A property of a unit."""
        return self(f"systemctl show {unit} --value --property {name}").strip()

    def _ask(self, arguments: str, user: str) -> str:
        status, output = self.run(as_user(user, f"profctl {arguments} 2>/run/stderr"))
        if status != 0:
            error = self("cat /run/stderr")
            assert status == 3 or "no samples" in error, f"{arguments}: {status}: {error}"
            return ""
        return output

    def json(self, arguments: str, user: str = "root") -> Any:
        """profctl's answer, or None if nothing matches or has been sampled yet."""
        return json.loads(self._ask(f"{arguments} --format json", user) or "null")

    def folded(self, options: str, user: str = "root") -> list[Stack]:
        """Nothing, if nothing matches or has been sampled yet."""
        return parse_folded(self._ask(f"export --format folded {options}", user))

    def report(self, selection: str) -> Any:
        """The first screen of a report on all of the guest's life."""
        return self.json(f"report {selection} --last 1h --brief")

    def samples_of(self, pid: int) -> int:
        return int(self.report(f"--pid {pid}")["totals"]["samples"])

    def await_more_samples(self, pid: int) -> None:
        """Of spin, in its loop."""
        self.samples_in(pid, "inner", weight(self.samples_in(pid, "inner", 1)) + 10)

    def samples_in(
        self, pid: int, function: str, count: int = 10, user: str = "root"
    ) -> list[Stack]:
        """The running stacks that hold `function`, once they have that many samples."""

        def collect() -> list[Stack] | None:
            stacks = self.folded(f"--pid {pid} --last 1h --state running --weight samples", user)
            found = [stack for stack in stacks if any(function in frame for frame in stack.frames)]
            return found if weight(found) >= count else None

        return self.wait_until(collect, f"samples in {function}")

    def await_status(self, condition: Callable[[Any], bool], what: str) -> Any:
        """The daemon's first status that meets `condition`."""

        def ask() -> Any:
            status = self.json("status")
            return status if condition(status) else None

        return self.wait_until(ask, what, IDLE_PAUSE_S)

    def await_window(self) -> None:
        """Until the daemon has written history once more."""
        windows = int(self.json("status")["store_windows"])
        self.await_status(lambda status: int(status["store_windows"]) > windows, "another window")

    def await_finding(self, arguments: str, kind: str, word: str = "") -> tuple[Any, Any]:
        """profctl's first answer with such a finding, and the finding."""

        def ask() -> tuple[Any, Any] | None:
            answer = self.json(arguments) or {"findings": []}
            found = [f for f in answer["findings"] if f["kind"] == kind and word in f["text"]]
            return (answer, found[0]) if found else None

        return self.wait_until(ask, f"a {kind} finding")

    def checks(self, user: str = "root") -> dict[str, Any]:
        """The worst result of each of profctl doctor's checks."""
        status, output = self.run("profctl doctor --last 5s --format json 2>/dev/null", user)
        answer = json.loads(output)
        assert status == (0 if answer["healthy"] else 1)
        return {check["name"]: check for check in reversed(answer["checks"])}

    def close(self) -> None:
        self._answers.close()
        self._port.close()


class History:
    """Processes that have ended, and the samples that the daemon must go on having of each."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._left: dict[tuple[str, int], int] = {}

    def add(self, occasion: str) -> None:
        pid = self._guest.start("spin")
        try:
            self._guest.samples_in(pid, "inner", 5)
        finally:
            self._guest.run(f"kill -KILL {pid}; wait {pid}")
        self._left[occasion, pid] = self._guest.samples_of(pid)

    def check(self) -> None:
        found = {(occasion, pid): self._guest.samples_of(pid) for occasion, pid in self._left}
        assert found == self._left, f"had {self._left}, has {found}"


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit("Usage: guest.py KERNEL-DIRECTORY IMAGE DIRECTORY")
    kernel, image, directory = (Path(argument).resolve() for argument in sys.argv[1:])
    if missing := what_is_missing(kernel, image):
        sys.exit(missing)
    directory.mkdir(mode=0o700, exist_ok=True)
    qemu = boot(kernel, image, directory)
    try:
        Guest(directory, booting=True).close()
        print(f"PROFD_GUEST={directory}", flush=True)
        qemu.popen.wait()
    finally:
        qemu.kill()


if __name__ == "__main__":
    main()
