"""Threads that divide their time among a few functions, for comparing profilers."""

import hashlib
import json
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable

RECORDS = [{"id": number, "tags": ["a", "b"], "text": "x" * 40} for number in range(1500)]
TEXT = "lorem ipsum 12345 dolor " * 2000
spent_ns: Counter[str] = Counter()


def count_primes() -> int:
    found = 0
    for number in range(2, 6000):
        divisor = 2
        while divisor * divisor <= number and number % divisor:
            divisor += 1
        found += divisor * divisor > number
    return found


def encode_records() -> int:
    return len(json.dumps(RECORDS))


def scan_text() -> int:
    return len(re.findall(r"\d+|\w+m", TEXT))


def hash_words() -> None:
    for word in TEXT.split()[:3000]:
        hashlib.md5(word.encode()).digest()


def clock(function: Callable[[], object]) -> None:
    start_ns = time.thread_time_ns()
    function()
    took_ns = time.thread_time_ns() - start_ns
    spent_ns[function.__name__] += took_ns


def compute() -> None:
    while True:
        clock(count_primes)
        clock(hash_words)


def serve() -> None:
    while True:
        clock(encode_records)
        clock(scan_text)
        time.sleep(0.002)


for target in (compute, serve, serve):
    threading.Thread(target=target).start()
print("ready", flush=True)
for _ in sys.stdin:
    print(json.dumps(dict(spent_ns)), flush=True)
