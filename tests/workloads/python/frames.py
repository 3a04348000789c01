"""Python stacks of known shape: frames.py CASE. It imports little, to start fast in a guest."""

from __future__ import annotations

import os
import sys
import time
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator


def spin(rounds: int = 1 << 60) -> int:
    total = 0
    for i in range(rounds):  # spin's first line
        total += i * i % 7  # spin's last line
    return total


def ready() -> None:
    print("ready", flush=True)


class Worker:
    def __init__(self) -> None:
        def inner() -> None:
            spin(20000)

        inner()

    @staticmethod
    def nap() -> None:
        time.sleep(1000)  # the nap


def methods() -> None:
    while True:
        Worker()


def lambdas() -> None:
    one: Callable[[], object] = lambda: 7 ** (4000 + len(sys.argv))  # one
    another: Callable[[], object] = lambda: 5 ** (4000 + len(sys.argv))  # another
    while True:
        one()
        another()


def compress() -> None:
    data = os.urandom(1 << 18)
    while True:
        zlib.compress(data)


def callback() -> None:
    """Through libc's qsort, and so through libffi twice."""
    import ctypes

    def compare(left: int, right: int) -> int:
        return spin()

    pointer = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ready()
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, pointer)


def générer() -> Iterator[int]:
    while True:
        yield 計算()


def 計算() -> int:
    return 𐐨()


def 𐐨() -> int:
    return spin(20000)


def generator() -> None:
    sum(générer())


def coroutine() -> None:
    import asyncio

    async def leaf() -> None:
        await asyncio.sleep(0)
        ready()
        spin()

    async def handler() -> None:
        await leaf()

    asyncio.run(handler())


def descend(depth: int) -> int:
    return descend(depth - 1) if depth > 1 else spin()


def recursion() -> None:
    sys.setrecursionlimit(10000)
    descend(int(sys.argv[2]))


def threads() -> None:
    import threading

    threading.Thread(target=Worker.nap).start()
    threading.Thread(target=compress).start()
    ready()
    spin()


def asleep() -> None:
    Worker.nap()


def forked() -> None:
    """A child for each line of input, too brief for the daemon to have looked at it."""
    for _ in sys.stdin:
        if not os.fork():
            brief()
            os._exit(0)
        print(os.wait()[0], flush=True)


def brief() -> None:
    until = time.process_time() + 0.05
    while time.process_time() < until:
        spin(20000)


def call_even(function: Callable[[], None]) -> None:
    function()


def call_odd(function: Callable[[], None]) -> None:
    function()


def discarded() -> None:
    """Each function is freed before the next is made. Its caller tells what it must be called."""
    addresses = set()
    for number in range(100, 400):
        scope: dict[str, Callable[[], None]] = {}
        source = f"def made_{number}():\n for i in range(40000): i * i"
        exec(compile(source, f"<{number}>", "exec"), scope)
        function = scope.pop(f"made_{number}")
        addresses.add(id(function.__code__))
        (call_odd if number % 2 else call_even)(function)
        del function
    print(len(addresses), flush=True)


def cycle() -> None:
    for _ in sys.stdin:
        discarded()


def no_rules() -> None:
    """Machine code that clears its frame pointer and stack top, so that no walk gets past it."""
    import ctypes
    import mmap

    page = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex("31ed 55 ebfe"))  # xor ebp, ebp; push rbp; jmp .
    ready()
    ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()


def main() -> None:
    case = globals()[sys.argv[1]]
    if case not in (callback, coroutine, threads, no_rules):
        ready()
    case()


main()
