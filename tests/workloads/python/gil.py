"""Threads that compete for the GIL, or only seem to, and threads with names. argv[1] picks one."""

import ctypes
import queue
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

NAMES = ["a-name-of-well-over-fifteen-bytes", "größe", "作業者", "snake-🐍", "new\nline"]


def start(name: str, target: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=target, name=name, daemon=True)
    thread.start()
    return thread


def ready() -> None:
    print("ready", flush=True)


def rest() -> None:
    threading.Event().wait()


def crunch() -> None:
    while True:
        pass


def backtrack() -> None:
    while True:
        re.compile("(a+)+b").match("a" * 20)


def heartbeat() -> None:
    while True:
        time.sleep(0.001)


def start_idlers() -> None:
    start("in-queue", queue.Queue[int]().get)
    start("in-event", rest)
    start("in-sleep", lambda: time.sleep(1000))


def hog(work: Callable[[], None] = crunch) -> None:
    start_idlers()
    start("heartbeat", heartbeat)
    start("hog", work)
    ready()


def rivals() -> None:
    for number in range(3):
        start(f"rival-{number}", crunch)
    ready()


def serve() -> None:
    while True:
        sum(range(2000))
        time.sleep(0.02)


def healthy() -> None:
    start_idlers()
    for number in range(8):
        start(f"server-{number}", serve)
    ready()


def doze() -> None:
    """PyDLL keeps the GIL during a call, and CDLL lets it go."""
    libc = ctypes.PyDLL(None)
    libc.write(1, b"ready\n", 6)
    libc.sleep(1000)


def sleeper() -> None:
    start("heartbeat", heartbeat)
    start("dozer", doze)


def deadlock() -> None:
    mutex = ctypes.create_string_buffer(64)
    keeping, releasing = ctypes.PyDLL(None), ctypes.CDLL(None)
    locked = threading.Event()

    def lock_then_run() -> None:
        releasing.pthread_mutex_lock(mutex)
        locked.set()
        heartbeat()

    def run_then_lock() -> None:
        locked.wait()
        keeping.write(1, b"ready\n", 6)
        keeping.pthread_mutex_lock(mutex)

    start("has-mutex", lock_then_run)
    start("has-gil", run_then_lock)


class Crowded(threading.Thread):
    """With too many attributes to share its keys, and the name after them."""

    def __init__(self) -> None:
        for number in range(40):
            setattr(self, f"attribute_{number}", number)
        super().__init__(target=rest, name="crowded", daemon=True)


def names() -> None:
    threads = [start(name, rest) for name in NAMES]
    threads.append(start("with-dict", rest))
    vars(threads[-1])["extra"] = 1
    threads.append(Crowded())
    threads[-1].start()
    pool, both = ThreadPoolExecutor(2), threading.Barrier(2)
    list(pool.map(lambda _: both.wait(), range(2)))
    renamed = start("before", rest)
    for _ in range(2):
        print(ascii({t.native_id: t.name for t in threading.enumerate()}), flush=True)
        sys.stdin.readline()
        renamed.name = "after"
    rest()


def work_briefly() -> None:
    until = time.thread_time() + 0.03
    while time.thread_time() < until:
        pass


def brief() -> None:
    ready()
    sys.stdin.readline()
    for number in range(10):
        start(f"brief-{number}", work_briefly).join()
    ready()


SCENES: dict[str, Callable[[], None]] = {
    "hog": hog,
    "regex": lambda: hog(backtrack),
    "rivals": rivals,
    "healthy": healthy,
    "sleeper": sleeper,
    "deadlock": deadlock,
    "names": names,
    "brief": brief,
}

SCENES[sys.argv[1]]()
rest()
