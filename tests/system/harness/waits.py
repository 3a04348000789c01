"""What the kernel says of sleeping threads, and what profctl says they wait for."""

import json
import re
import time
from pathlib import Path
from typing import Any

from .process import Process, wait_until
from .profctl import Profctl

# A wait this long is no longer a passing one, and can make a finding.
STUCK_S = 1.5


def schedules(pid: int) -> dict[int, tuple[str, int]]:
    """Each thread's state letter, and how often it has left a CPU."""
    found = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        status = (task / "status").read_text(errors="replace")
        [state] = re.findall(r"^State:\t(.)", status, re.MULTILINE)
        switches = re.findall(r"_ctxt_switches:\t(\d+)", status)
        found[int(task.name)] = state, sum(map(int, switches))
    return found


def settle(pid: int) -> None:
    """Waits until all its threads sleep at once. Unless it has timers, they then stay asleep."""

    def is_at_rest() -> bool:
        try:
            before = schedules(pid)
            return all(state in "SD" for state, _ in before.values()) and schedules(pid) == before
        except (FileNotFoundError, ProcessLookupError):
            return False

    wait_until(is_at_rest, f"every thread of PID {pid} to sleep")


def age(seconds: float) -> None:
    """Lets a wait grow at least this long. Sleeping uses no CPU time that `burn` could count."""
    time.sleep(seconds)


def cue(process: Process) -> Process:
    """Lets a workload take its next step."""
    assert process.popen.stdin
    process.popen.stdin.write(b"\n")
    return process.wait_ready()


def snapshot(profctl: Profctl, *args: object) -> Any:
    return json.loads(profctl("stacks", "--format", "json", *args))


def forget_start(profctl: Profctl, pid: int) -> str:
    """Has it swept, which ends any wait that was last seen as it started. Gives a --since."""
    snapshot(profctl, "--pid", pid)
    return f"@{time.time()}"


def by_name(answer: Any) -> dict[str, Any]:
    """The threads of a report or of a snapshot."""
    return {t["name"]: t for process in answer["processes"] for t in process["threads"]}


def steady_findings(answer: Any) -> list[Any]:
    """All but stalls, which a loaded machine gives any program, at a CPU or at its disk."""
    return [finding for finding in answer["findings"] if finding["kind"] != "stall"]


def kinds(answer: Any) -> list[str]:
    return [finding["kind"] for finding in answer["findings"]]


def steady_kinds(answer: Any) -> list[str]:
    return [finding["kind"] for finding in steady_findings(answer)]


def finding(answer: Any, kind: str) -> Any:
    """The one finding of that kind."""
    found = [each for each in answer["findings"] if each["kind"] == kind]
    assert len(found) == 1, f"wanted one {kind} finding: {answer['findings']}"
    return found[0]


def identity(lock: Any) -> tuple[str, str | None, int | None]:
    assert lock, "it waits for nothing"
    return lock["kind"], lock["name"], lock["holder_tid"]


def main_lock(thread: Any) -> Any:
    """What a thread of a report waited for longest."""
    assert thread["locks"], f"{thread['name']} waited for nothing"
    locks: list[Any] = thread["locks"]
    return max(locks, key=lambda lock: int(lock["blocked_ns"] + lock["spinning_ns"]))


def mentions(text: str, *words: object) -> bool:
    """As whole words, so that TID 12 is not found in 3.12 s or in TID 120."""
    return all(re.search(rf"(?<![\w.]){re.escape(str(w))}(?!\w|\.\d)", text) for w in words)
