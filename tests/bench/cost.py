"""What a profiler costs, from the kernel's accounts and not from its own."""

import array
import contextlib
import ctypes
import os
import resource
from collections.abc import Iterator
from pathlib import Path

from harness.process import descendants

SYS_BPF_X86_64 = 321
BPF_ENABLE_STATS = 32
BPF_MAP_TYPE_RINGBUF = "27"
BPF_PROG_TYPE_PERF_EVENT = "7"

PAGE_BYTES = resource.getpagesize()
PAGEMAP_PRESENT = 1 << 63
PAGEMAP_FRAME = (1 << 55) - 1


@contextlib.contextmanager
def bpf_statistics() -> Iterator[None]:
    """The kernel times BPF programs while this descriptor is open, so no setting is left behind."""
    kind = ctypes.c_uint32(0)
    libc = ctypes.CDLL(None, use_errno=True)
    fd = libc.syscall(SYS_BPF_X86_64, BPF_ENABLE_STATS, ctypes.byref(kind), ctypes.sizeof(kind))
    if fd < 0:
        raise OSError(ctypes.get_errno(), "BPF_ENABLE_STATS failed")
    try:
        yield
    finally:
        os.close(fd)


def descriptors(pid: int) -> Iterator[dict[str, str]]:
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = (line.partition(":") for line in path.read_text().splitlines())
            yield {key: value.strip() for key, _, value in fields}


def bpf_run_ns(pid: int) -> int:
    """Iterators are left out: they run in the daemon's read(), so its CPU time has them."""
    infos = list(descriptors(pid))
    iterators = {info["prog_id"] for info in infos if info.get("link_type") == "iter"}
    times = {info["prog_id"]: int(info["run_time_ns"]) for info in infos if "run_time_ns" in info}
    return sum(ns for program, ns in times.items() if program not in iterators)


def sampler_runs(pid: int) -> int:
    samplers = (i for i in descriptors(pid) if i.get("prog_type") == BPF_PROG_TYPE_PERF_EVENT)
    return sum(int(info["run_cnt"]) for info in samplers)


def bpf_map_bytes(pid: int) -> int:
    sizes = {}
    for info in descriptors(pid):
        if "map_type" in info:
            # Before Linux 6.4, a ring's memlock leaves out its data.
            ring_bytes = int(info["max_entries"]) if info["map_type"] == BPF_MAP_TYPE_RINGBUF else 0
            sizes[info["map_id"]] = max(int(info["memlock"]), ring_bytes)
    return sum(sizes.values())


def resident_frames(pid: int, start: int, end: int) -> Iterator[int]:
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        data = os.pread(pagemap.fileno(), (end - start) // PAGE_BYTES * 8, start // PAGE_BYTES * 8)
    return (entry & PAGEMAP_FRAME for entry in array.array("Q", data) if entry & PAGEMAP_PRESENT)


def memory_bytes(root: int) -> int:
    """Of a process and its descendants, with their BPF maps and perf rings. Each page once."""
    frames: set[int] = set()
    ring_bytes = 0
    for pid in (root, *descendants(root)):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
                start, end = (int(address, 16) for address in line.split()[0].split("-"))
                if line.endswith("[perf_event]"):
                    ring_bytes += end - start
                elif not line.endswith(("bpf-map", "[vsyscall]")):
                    frames.update(resident_frames(pid, start, end))
    return len(frames) * PAGE_BYTES + ring_bytes + bpf_map_bytes(root)
