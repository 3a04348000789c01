"""The soak's clients: most ask honestly, some stall, and some send garbage."""

import asyncio
import json
import random
import socket
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from harness import User
from harness.varlink import Client

# Root, and users who stay within the daemon's limit on connections for one of them.
USERS = (None, *(User(60000 + i, 60000 + i) for i in range(19)))
REPLY_LIMIT_BYTES = 1 << 28
PAUSE_S = (10, 50)  # within the time that an idle connection is allowed
HANG_UP_S = 180  # longer than every limit of the daemon's
GARBAGE = (b"\0", b"[]\0", b'{"method":7}\0', b"[" * 60000 + b"\0", b"x" * 100000, b"\xff\xfe\0")


def encode(method: str, **parameters: Any) -> bytes:
    return json.dumps({"method": f"io.profd.{method}", "parameters": parameters}).encode() + b"\0"


class Visitor:
    """One client, which connects again and again. It counts what became of each visit."""

    def __init__(self, path: Path, number: int, pids: list[int], outcomes: Counter[str]) -> None:
        self.path, self.pids, self.outcomes = path, pids, outcomes
        self.user = USERS[number % len(USERS)]
        self.random = random.Random(number)

    def request(self) -> bytes:
        selection = {"pid": self.random.choice(self.pids), "last_ns": 10**10}
        return self.random.choice(
            (
                encode("Status"),
                encode("Report", selection=selection, options={"abridged": True}),
                encode("Report", selection={"comm": "library*"}, options={"abridged": True}),
                encode("Stacks", selection=selection),
                encode("GetProfile", selection=selection),
                encode("ListProcesses", selection={"last_ns": 10**9}, options={"abridged": True}),
            )
        )

    async def ask(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
        requests = [self.request()]
        if self.random.random() < 0.1:
            requests.insert(0, encode("Attach", selection={"pid": self.pids[0]}, frequency_hz=199))
        for request in requests:
            await asyncio.sleep(self.random.uniform(*PAUSE_S) / len(requests))
            writer.write(request)
            reply = json.loads((await reader.readuntil(b"\0"))[:-1])
            error = reply.get("error", "").rpartition(".")[2]
            if error not in ("", "NoMatch", "PermissionDenied"):
                return f"wrong: {reply['parameters']['message']}"
        return "answered"

    async def stall(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
        if self.random.random() < 0.5:
            writer.write(self.request()[:20])
        else:
            # More replies than the socket holds, of which it reads none until it is too late.
            assert isinstance(writer.transport, asyncio.Transport)
            writer.transport.pause_reading()
            writer.write(encode("Status") * 400)
            await asyncio.sleep(PAUSE_S[1])
            writer.transport.resume_reading()
        await reader.read()
        return "hung up on"

    async def babble(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
        await asyncio.sleep(self.random.uniform(1, 8))
        writer.write(self.random.choice((*GARBAGE, self.random.randbytes(4096) + b"\0")))
        await reader.read()
        return "hung up on"

    async def visit(self, act: Callable[..., Awaitable[str]]) -> str:
        connected: socket.socket = Client(self.path, self.user).socket
        reader, writer = await asyncio.open_unix_connection(sock=connected, limit=REPLY_LIMIT_BYTES)
        try:
            return await asyncio.wait_for(act(reader, writer), HANG_UP_S)
        except (ConnectionError, asyncio.IncompleteReadError):
            return "wrong: hung up on" if act == self.ask else "hung up on"
        except asyncio.TimeoutError:
            return "wrong: left waiting"
        finally:
            writer.transport.abort()

    async def run(self, manner: str) -> None:
        while True:
            self.outcomes[f"{manner}, {await self.visit(getattr(self, manner))}"] += 1


async def crowd(path: Path, clients: int, pids: list[int]) -> None:
    """Until standard input ends; then it prints the outcomes as JSON."""
    outcomes: Counter[str] = Counter()
    manners = ("ask", "ask", "ask", "stall", "babble")
    visitors = [
        Visitor(path, i, pids, outcomes).run(manners[i // len(USERS) % len(manners)])
        for i in range(clients)
    ]
    tasks = [asyncio.create_task(visitor) for visitor in visitors]
    await asyncio.to_thread(sys.stdin.read)
    for task in [task for task in tasks if task.done()]:
        outcomes[f"wrong: {task.exception()!r}"] += 1
    print(json.dumps(outcomes), flush=True)


if __name__ == "__main__":
    asyncio.run(crowd(Path(sys.argv[1]), int(sys.argv[2]), [int(pid) for pid in sys.argv[3:]]))
