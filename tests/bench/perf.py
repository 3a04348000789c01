"""The rival: perf with DWARF call graphs, recording only the processes that it is given."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import Process, Processes, wait_until
from harness.elf import Elf
from harness.programs import LOADER, Program
from harness.sandbox import make_directory
from scenario import FREQUENCY_HZ

ENTRY_SYMBOL = re.compile(r"_start|_dl_start_user|_*(GI___)?clone3?")
FRAME = re.compile(r"^\t *([0-9a-f]+) (.*) \((.*)\)$", re.MULTILINE)
KERNEL_START = 1 << 63
# The length of glibc's _start, which has no symbol in a stripped program.
START_BYTES = 0x30


def entry_offsets(path: Path) -> range:
    """perf prints file offsets."""
    elf = Elf(path)
    text = elf.sections[".text"]
    start = elf.entry - text.address + text.offset
    return range(start, start + START_BYTES)


class Perf:
    def __init__(self, frequency_hz: int = FREQUENCY_HZ) -> None:
        directory = make_directory("perf")
        self.data = directory / "perf.data"
        self.recorder: Process
        self._log = directory / "log"
        self._perf = ["perf", "--buildid-dir", str(directory / "cache")]
        sampling = ["-e", "cpu-clock", "-F", str(frequency_hz), "--call-graph", "dwarf"]
        self._record = [*self._perf, "record", *sampling, "-o", str(self.data)]

    def attach(self, spawn: Processes, program: Program, pids: Sequence[int] = ()) -> None:
        """To `pids`, or else to all of the program. perf 6.1 spins once any of them has exited."""
        # perf would miss the mappings of a child that was forked while it was starting.
        os.killpg(program.root.pid, signal.SIGSTOP)
        wait_until(lambda: self._try_to_attach(spawn, pids or program.pids()), "perf to attach")
        os.killpg(program.root.pid, signal.SIGCONT)

    def _try_to_attach(self, spawn: Processes, pids: Sequence[int]) -> bool:
        target = ("--inherit", "--pid", ",".join(map(str, pids)))
        with self._log.open("w") as log:
            self.recorder = spawn(*self._record, *target, "--control", "fd:0,1", stderr=log)
        assert self.recorder.popen.stdin and self.recorder.popen.stdout
        # It answers once it is recording, and gives up if one of the processes has exited.
        self.recorder.popen.stdin.write(b"ping\n")
        if self.recorder.popen.stdout.readline():
            return True
        assert "No such process" in self._log.read_text(), self._log.read_text()
        return False

    def detach(self) -> None:
        self.recorder.send(signal.SIGINT)
        self.recorder.wait()

    def record(self, spawn: Processes, command: Sequence[str]) -> None:
        with self._log.open("w") as log:
            self.recorder = spawn(*self._record, "--", *command, stderr=log)
        assert self.recorder.wait() == 0, self._log.read_text()

    def _read(self, *arguments: str) -> str:
        command = [*self._perf, *arguments, "-i", str(self.data)]
        return subprocess.run(command, check=True, capture_output=True, errors="replace").stdout

    def report(self) -> str:
        return self._read("report", "--stdio")

    def _outermost_frames(self) -> Iterator[tuple[int, str, str]]:
        """Of each sample that has a user stack: the offset, the symbol and the file."""
        script = self._read("script", "-F", "tid,ip,sym,dso", "--no-inline", "--max-stack=1024")
        for sample in script.split("\n\n")[:-1]:
            frames = [(int(at, 16), symbol, file) for at, symbol, file in FRAME.findall(sample)]
            # A sample in user code that perf could not begin to unwind has no frame at all.
            frames = frames or [(0, "", "")]
            yield from [frame for frame in frames if frame[0] < KERNEL_START][-1:]

    def whole_share(self, program: Program) -> float:
        """By the same rule as Program.whole_share()."""
        entries = {path.resolve(): entry_offsets(path) for path in (*program.executables, LOADER)}
        whole = [
            bool(ENTRY_SYMBOL.fullmatch(symbol)) or offset in entries.get(Path(file), ())
            for offset, symbol, file in self._outermost_frames()
        ]
        return sum(whole) / len(whole)
