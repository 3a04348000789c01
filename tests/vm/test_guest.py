"""What needs another kernel, or changes that only a machine of our own may suffer."""

import contextlib
import json
import os
from pathlib import Path

import pytest
from guest import Guest, find_kernel, make_initramfs
from harness import Build, wait_until, weight
from harness.paths import assert_mostly, matching, through
from harness.waits import by_name, identity, mentions

WORKLOADS = (
    *("big_stack", "bpf_loop", "call_shapes", "deadlock", "prologue_fp", "read_file", "spin"),
    "threads",
)

# The guest has no debug file for libc.
LIBC = r"libc\.so\.6\+0x[0-9a-f]+"
MAIN = ("_start", "__libc_start_main", LIBC, "main")
THREAD = (LIBC, LIBC)

SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"


@pytest.fixture(scope="module")
def machine():
    kernel = find_kernel()
    initramfs = make_initramfs(Build(Path(os.environ["PROFD_BUILD"])), kernel, WORKLOADS)
    with contextlib.closing(Guest(kernel, initramfs)) as guest:
        assert guest("uname -r").startswith(kernel.name + ".")
        yield guest


@pytest.fixture(scope="module")
def older_threads(machine):
    pid = machine.start("threads")
    wait_until(lambda: "reader" in machine(f"cat /proc/{pid}/task/*/comm"), "the threads")
    machine(f"kill -STOP {pid}")
    return pid


@pytest.fixture(scope="module")
def daemon(machine, older_threads):
    # The strictest setting hides the addresses in /proc/kallsyms even from root.
    machine("sysctl -w kernel.kptr_restrict=2")
    pid = machine.start("profd")
    started = f"[ -S /run/profd/profd.sock ] || ! kill -0 {pid}"
    wait_until(lambda: machine.run(started)[0] == 0, "profd to listen", 0.2)
    assert machine.run(f"kill -0 {pid}")[0] == 0, machine("cat /tmp/log")
    yield
    assert machine.run(f"kill {pid}; wait {pid}")[0] == 0, machine("cat /tmp/log")
    assert machine("cat /proc/sys/kernel/kptr_restrict") == "2\n"
    assert not any(sign in machine("dmesg") for sign in ("BUG:", "kernel/bpf/", "kernel/events/"))


@pytest.fixture
def guest(machine, daemon):
    yield machine
    print(machine("cat /tmp/log"), machine.console())


@pytest.fixture
def start(guest):
    pids = []

    def start_one(command):
        pids.append(guest.start(command))
        return pids[-1]

    yield start_one
    for pid in pids:
        guest.run(f"kill -KILL {pid}; wait {pid}")


def samples_in(guest, pid, function, count=50, user="root"):
    """The running stacks that hold `function`, once they have that many samples."""

    def collect():
        stacks = guest.folded(f"--pid {pid} --state running --weight samples", user)
        found = [stack for stack in stacks if any(function in frame for frame in stack.frames)]
        return found if weight(found) >= count else None

    return wait_until(collect, f"samples in {function}", 1)


def test_running_stack(guest, start):
    stacks = samples_in(guest, start("big_stack deep"), "bottom")
    assert matching(stacks, *MAIN, "descend", "(deep;){700}bottom(;.*)?") == stacks


def test_stack_walked_in_the_kernel(guest, start):
    pid = start("prologue_fp")
    walked = "profctl status --format json | grep -Eq '\"walked_samples\": *[0-9]{3}'"
    wait_until(lambda: guest.run(walked)[0] == 0, "a hundred walked samples", 1)
    stacks = samples_in(guest, pid, "caller")
    assert matching(stacks, "_start;main;caller(;slow_prologue|;frameless_leaf)?") == stacks


def test_blocked_stacks(guest, older_threads):
    guest(f"kill -CONT {older_threads}")
    try:
        samples_in(guest, older_threads, "busy_main")
        stacks = guest.folded(f"--pid {older_threads} --state blocked")
    finally:
        guest(f"kill -KILL {older_threads}")

    reading = through(stacks, "reader_main")
    assert reading == matching(stacks, *THREAD, "reader_main", "read")
    assert any("pipe_read" in stack.kernel for stack in reading)
    joining = matching(stacks, *MAIN, f"{LIBC}(;{LIBC})*")
    assert any("futex_wait" in stack.kernel for stack in joining)


def test_python_frames(guest, start):
    running, asleep = (start(f"/usr/bin/python3 -I -S /frames.py {c}") for c in ("spin", "asleep"))
    top = (r"_start;.*;<module>_\[j\]", r"main_\[j\]")
    stacks = samples_in(guest, running, "spin_[j]")
    guest(f"kill -STOP {running}")
    assert_mostly(matching(stacks, *top, r"spin_\[j\]"), stacks)

    def napping():
        stacks = guest.folded(f"--pid {asleep} --state blocked")
        return matching(stacks, *top, r"asleep_\[j\]", r"Worker\.nap_\[j\]", "clock_nanosleep")

    wait_until(napping, "the nap", 1)


def test_native_calls(guest):
    options = "--function survive escape --format json -- call_shapes longjmp"
    table = json.loads(guest(f"profctl calls -o /tmp/out {options} 2>>/tmp/log && cat /tmp/out"))
    assert {row["name"]: row["count"] for row in table["functions"]} == dict(survive=30, escape=20)


def test_python_calls(guest, start):
    loop = "[(lambda: time.sleep(0.2))() for _ in range(9999)]"
    pid = start(f"/usr/bin/python3 -I -S -c \"import time; open('/tmp/ticking', 'w'); {loop}\"")
    wait_until(lambda: guest.run("[ -e /tmp/ticking ]")[0] == 0, "Python to start", 0.2)
    options = "--function '<string>::<lambda>' --duration 1s --format json"
    output = guest(f"profctl calls --pid {pid} {options} >/tmp/out 2>>/tmp/log && cat /tmp/out")
    (row,) = json.loads(output)["functions"]
    assert row["name"] == "<lambda>" and row["min_ns"] >= 0.2e9


def test_kernel_names_despite_kptr_restrict(guest, start):
    assert guest("head -n 1000 /proc/kallsyms | cut -c 1-16 | uniq") == "0" * 16 + "\n"
    stacks = samples_in(guest, start("read_file /dev/zero"), "read_again")
    reading = [stack for stack in stacks if "vfs_read" in stack.kernel]
    assert_mostly(matching(reading, *MAIN, "read_again", "pread(64)?"), stacks, 0.7)
    assert all(stack.kernel[0].startswith("entry_SYSCALL_64") for stack in reading)


def test_access_rule(guest, start):
    own = start("su alice -c 'exec /profd/workloads/read_file /dev/zero'")
    assert not any(stack.kernel for stack in samples_in(guest, own, "pread", user="alice"))
    assert any(stack.kernel for stack in samples_in(guest, own, "pread"))

    roots = start("spin")
    samples_in(guest, roots, "inner", count=10)
    status, output = guest.run(f"su alice -c '/profd/bin/profctl report --pid {roots}'")
    assert status != 0 and "inner" not in output
    assert not through(guest.folded("--all", user="alice"), "inner")


def test_module_loaded_after_the_daemon(guest, start):
    guest("insmod /brd.ko rd_nr=1 rd_size=1000000000")
    pid = start("dd if=/dev/ram0 of=/dev/null bs=1M iflag=direct")
    assert samples_in(guest, pid, "brd_submit_bio_[k]", count=10)


def test_bpf_program_loaded_after_the_daemon(guest, start):
    assert samples_in(guest, start("bpf_loop"), "late_program_[k]", count=10)


def await_finding(guest, command, kind):
    """The first answer to that profctl command with such a finding, and the finding."""

    def ask():
        # On the serial port itself, profctl would start a pager.
        status, output = guest.run(f"profctl {command} --format json >/tmp/out && cat /tmp/out")
        assert status in (0, 3) or "no samples" in output, output
        answer = json.loads(output) if status == 0 else {"findings": []}
        return next(((answer, each) for each in answer["findings"] if each["kind"] == kind), None)

    return wait_until(ask, f"a {kind} finding", 1)


def test_deadlock(guest, start):
    answer, _ = await_finding(guest, f"stacks --pid {start('deadlock two')}", "deadlock")
    threads = by_name(answer)
    assert identity(threads["first"]["lock"]) == ("mutex", "lock_b", threads["second"]["tid"])
    assert identity(threads["second"]["lock"]) == ("mutex", "lock_a", threads["first"]["tid"])


def test_cgroup_throttling(guest, start):
    group = "/sys/fs/cgroup/rationed"
    guest(f"echo +cpu > /sys/fs/cgroup/cgroup.subtree_control && mkdir {group}")
    guest(f"echo 10000 100000 > {group}/cpu.max")
    pid = start(f"sh -c 'echo $$ > {group}/cgroup.procs && exec /profd/workloads/spin'")
    samples_in(guest, pid, "inner")

    _, finding = await_finding(guest, f"report --pid {pid}", "cpu-starvation")
    assert "throttl" in finding["text"] and "rationed" in finding["text"], finding
    guest(finding["next_command"] + " >/dev/null")


def test_write_to_a_frozen_file_system(guest, start):
    guest("[ -e /dev/ram0 ] || insmod /brd.ko")
    guest("mke2fs /dev/ram0 4096 && mkdir /frozen && mount -t ext4 /dev/ram0 /frozen")
    guest("exec 3>/frozen/journal && fsfreeze --freeze /frozen")
    try:
        pid = start("sh -c 'echo entry >&3'")
        answer, finding = await_finding(guest, f"stacks --pid {pid}", "uninterruptible")
        guest(finding["next_command"] + " >/dev/null")
    finally:
        guest("fsfreeze --unfreeze /frozen; exec 3>&-")

    [thread] = by_name(answer).values()
    assert identity(thread["lock"]) == ("file", "/frozen/journal", None)
    assert mentions(finding["text"], "/frozen/journal"), finding


def test_cpu_taken_offline_and_brought_back(guest, start):
    guest(f"echo 0 > {SECOND_CPU}")
    try:
        assert samples_in(guest, start("taskset 1 spin"), "inner", count=10)
    finally:
        guest(f"echo 1 > {SECOND_CPU}")
    assert samples_in(guest, start("taskset 2 spin"), "inner")
