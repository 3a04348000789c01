"""Each line of the input names a function to run. It answers with what that returns, as JSON."""

import asyncio
import json
import sys
import threading
import time
from collections.abc import Iterator

ROUNDS = 50
slept_ns = {"a": 0, "b": 0, "c": 0}


def nap(name: str, ms: int) -> None:
    start_ns = time.monotonic_ns()
    time.sleep(ms / 1000)
    slept_ns[name] += time.monotonic_ns() - start_ns


def c() -> None:
    nap("c", 4)


def b() -> None:
    nap("b", 2)
    c()


def a() -> None:
    nap("a", 1)
    b()


def chain() -> dict[str, int]:
    slept_ns.update(a=0, b=0, c=0)
    start_ns = time.monotonic_ns()
    for _ in range(ROUNDS):
        a()
    return {**slept_ns, "all": time.monotonic_ns() - start_ns}


def fails(depth: int) -> None:
    if depth == 0:
        raise ValueError
    fails(depth - 1)


def yields() -> Iterator[int]:
    yield from range(3)


async def awaits() -> None:
    await asyncio.sleep(0)


def tangle() -> int:
    try:
        fails(4)
    except ValueError:
        asyncio.run(awaits())
    return sum(yields())


def threads() -> None:
    started = [threading.Thread(target=c) for _ in range(3)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def waits() -> str:
    print('"waiting"', flush=True)
    return sys.stdin.readline()


def many() -> None:
    for number in range(100):
        exec(f"def made_{number}(): pass\nmade_{number}()")


def spins() -> int:
    total = 0
    while True:
        total += 1


if len(sys.argv) > 1:
    chain()
else:
    print("ready", flush=True)
    while line := sys.stdin.readline():
        print(json.dumps(globals()[line.strip()]()), flush=True)
