"""What depends on the kernel's version."""

import json

from harness.paths import assert_mostly, matching, through
from harness.waits import by_name, identity, mentions

# The guest has no debug file for libc.
LIBC = r"libc\.so\.6\+0x[0-9a-f]+"
MAIN = ("_start", "__libc_start_main", LIBC, "main")
THREAD = (LIBC, LIBC)


def test_running_stack(guest, start):
    stacks = guest.samples_in(start("big_stack deep"), "bottom")
    assert matching(stacks, *MAIN, "descend", "(deep;){700}bottom(;.*)?") == stacks


def test_stack_walked_in_the_kernel(guest, start):
    goal = guest.json("status")["walked_samples"] + 20
    pid = start("prologue_fp")
    guest.wait_until(lambda: guest.json("status")["walked_samples"] >= goal, "walked samples")
    # Some of the kernel's functions that an exec runs have that word in their names.
    stacks = through(guest.samples_in(pid, "caller"), "caller")
    path = "_start;main;caller(;slow_prologue|;frameless_leaf)?"
    assert stacks and matching(stacks, path) == stacks


def test_blocked_stacks(guest, older_threads):
    guest(f"kill -CONT {older_threads}")
    try:
        guest.samples_in(older_threads, "busy_main")
        stacks = guest.folded(f"--pid {older_threads} --state blocked")
    finally:
        # Without the wait, the shell would tell of its death in some later command's output.
        guest.run(f"kill -KILL {older_threads}; wait {older_threads}")

    reading = through(stacks, "reader_main")
    assert reading == matching(stacks, *THREAD, "reader_main", "read")
    assert any("pipe_read" in stack.kernel for stack in reading)
    joining = matching(stacks, *MAIN, f"{LIBC}(;{LIBC})*")
    assert any("futex_wait" in stack.kernel for stack in joining)


def test_alternate_signal_stack(guest, start):
    path = (*MAIN, "provoke", "faults_at_entry", LIBC, "on_signal", "inner")
    asleep, running = start("signal_handler alternate blocked"), start("signal_handler alternate")
    stacks = guest.samples_in(running, "inner")
    guest(f"kill -STOP {running}")
    assert matching(stacks, *path) == stacks

    def pausing():
        return matching(guest.folded(f"--pid {asleep} --state blocked"), *path, "pause")

    guest.wait_until(pausing, "the pause")


def test_python_frames(guest, start):
    running, asleep = (start(f"/usr/bin/python3 -I -S /frames.py {c}") for c in ("spin", "asleep"))
    top = (r"_start;.*;<module>_\[j\]", r"main_\[j\]")
    stacks = guest.samples_in(running, "spin_[j]")
    guest(f"kill -STOP {running}")
    assert_mostly(matching(stacks, *top, r"spin_\[j\]"), stacks)

    def napping():
        stacks = guest.folded(f"--pid {asleep} --state blocked")
        return matching(stacks, *top, r"asleep_\[j\]", r"Worker\.nap_\[j\]", "clock_nanosleep")

    guest.wait_until(napping, "the nap")


def test_native_calls(guest):
    options = "--function survive escape --format json -- call_shapes longjmp"
    table = json.loads(guest(f"profctl calls -o /tmp/out {options} 2>>/tmp/log && cat /tmp/out"))
    assert {row["name"]: row["count"] for row in table["functions"]} == dict(survive=30, escape=20)


def test_python_calls(guest, start):
    loop = "[(lambda: time.sleep(0.2))() for _ in range(9999)]"
    pid = start(f"/usr/bin/python3 -I -S -c \"import time; open('/tmp/ticking', 'w'); {loop}\"")
    guest.wait_for("rm /tmp/ticking")
    options = "--function '<string>::<lambda>' --duration 3s --format json"
    output = guest(f"profctl calls --pid {pid} {options} >/tmp/out 2>>/tmp/log && cat /tmp/out")
    (row,) = json.loads(output)["functions"]
    assert row["name"] == "<lambda>" and row["min_ns"] >= 0.2e9


def test_calls_leave_no_forked_python_slow(guest):
    # In a probe's ELF note, the address of its semaphore comes right before its names.
    script = r"""import os, time
image = open('/proc/self/exe', 'rb').read()
names = image.index(b'python\0line\0')
def raised():
    with open('/proc/self/mem', 'rb', 0) as memory:
        memory.seek(int.from_bytes(image[names - 8 : names], 'little'))
        return any(memory.read(2))
if os.fork() == 0:
    os._exit(all(time.sleep(0.1) or raised() for _ in range(300)))
print('child', os.wait()[1], 'parent', raised())"""
    guest.write("/tmp/forks.py", script)
    options = "--function forks.py::raised -- /usr/bin/python3 -I -S /tmp/forks.py"
    assert "child 0 parent True" in guest(f"profctl calls -o /tmp/out {options} 2>&1")


def test_calls_end_with_the_main_thread(guest):
    options = "--function step_one --format json -- on_request"
    # The kernel wakes the successor while the main thread is still on its way out.
    gone = "grep -qsF '(on_request) Z' /proc/[0-9]*/stat"
    pause = f"for _ in {{1..300}}; do {gone} && break; sleep 0.3; done"
    requests = f"(echo 4; echo -1; {pause}; echo 3)"
    guest(f"{requests} | profctl calls -o /tmp/out {options} 2>>/tmp/log")
    table = json.loads(guest("cat /tmp/out"))
    assert [row["count"] for row in table["functions"]] == [4]
    assert "main thread exited" in table["ended"]["detail"]


def test_kernel_names_despite_kptr_restrict(guest, start):
    assert guest("head -n 1000 /proc/kallsyms | cut -c 1-16 | uniq") == "0" * 16 + "\n"
    stacks = guest.samples_in(start("read_file /dev/zero"), "vfs_read_[k]")
    # The loader reads files too, before main.
    reading = through(stacks, "main")
    assert reading and reading == matching(reading, *MAIN, "read_again", "pread(64)?")
    assert all(stack.kernel[0].startswith("entry_SYSCALL_64") for stack in reading)


def test_kernel_frames_are_for_the_privileged(guest, start):
    own = start("read_file /dev/zero", "alice")
    # Root asks first, because the process is root's until it has started.
    assert any(stack.kernel for stack in guest.samples_in(own, "pread"))
    assert not any(stack.kernel for stack in guest.samples_in(own, "pread", user="alice"))


def test_module_loaded_after_the_daemon(guest, start):
    guest("insmod /brd.ko rd_nr=1 rd_size=1000000000")
    pid = start("dd if=/dev/ram0 of=/dev/null bs=1M iflag=direct")
    assert guest.samples_in(pid, "brd_submit_bio_[k]")


def test_bpf_program_loaded_after_the_daemon(guest, start):
    assert guest.samples_in(start("bpf_loop"), "late_program_[k]")


def test_deadlock(guest, start):
    answer, _ = guest.await_finding(f"stacks --pid {start('deadlock two')}", "deadlock")
    threads = by_name(answer)
    assert identity(threads["first"]["lock"]) == ("mutex", "lock_b", threads["second"]["tid"])
    assert identity(threads["second"]["lock"]) == ("mutex", "lock_a", threads["first"]["tid"])


def test_write_to_a_frozen_file_system(guest, start):
    guest("[ -e /dev/ram0 ] || insmod /brd.ko")
    guest("mke2fs -F /dev/ram0 4096 && mkdir -p /frozen && mount -t ext4 /dev/ram0 /frozen")
    guest("exec 3>/frozen/journal && fsfreeze --freeze /frozen")
    try:
        pid = start("sh -c 'echo entry >&3'")
        answer, finding = guest.await_finding(f"stacks --pid {pid}", "uninterruptible")
        guest(finding["next_command"] + " >/dev/null")
    finally:
        guest("fsfreeze --unfreeze /frozen; exec 3>&-")

    [thread] = by_name(answer).values()
    assert identity(thread["lock"]) == ("file", "/frozen/journal", None)
    assert mentions(finding["text"], "/frozen/journal"), finding
