"""What the tests of the tracing methods share."""

from typing import Any

from .process import Process


def ask(process: Process, line: object) -> str:
    """Sends a workload a line, and gives its answer."""
    assert process.popen.stdin
    process.popen.stdin.write(f"{line}\n".encode())
    return process.read_line()


def rows_by_name(reply: Any) -> dict[str, Any]:
    """Of the functions that were called, from a reply to GetCalls or StopTrace."""
    return {row["name"]: row for row in reply["calls"]["rows"] if row.get("count")}


def counts(reply: Any) -> dict[str, int]:
    return {name: row["count"] for name, row in rows_by_name(reply).items()}


def code_of(pid: int) -> list[bytes]:
    """The bytes of each executable mapping of a file, as the process has them."""
    pieces = []
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in maps:
            span, rights, *_, path = line.split(maxsplit=5)
            if "x" in rights and path.startswith("/"):
                start, end = (int(address, 16) for address in span.split("-"))
                memory.seek(start)
                pieces.append(memory.read(end - start))
    return pieces
