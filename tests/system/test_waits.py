"""What a thread waits for: the kind of primitive or descriptor, its name, and who holds it."""

import fcntl
import json
import os
import re
import socket
from pathlib import Path

import pytest
from harness import NOBODY, Daemon, Processes, sandbox
from harness.binaries import tool
from harness.elf import Elf
from harness.waits import (
    STUCK_S,
    age,
    by_name,
    cue,
    finding,
    forget_start,
    identity,
    main_lock,
    mentions,
    schedules,
    settle,
    steady_findings,
)

# By thread of the workload: the kind, a pattern for the name, and whether a holder is recorded.
# Except in a mutex, the futex word lies somewhere inside the object.
INSIDE = r"(\+0x[0-9a-f][0-9a-f]?)?"
PRIMITIVES = {
    "plain": ("mutex", "plain_mutex", True),
    "timed": ("mutex", "timed_mutex", True),
    "recursive": ("mutex", "recursive_mutex", True),
    "checked": ("mutex", "checked_mutex", True),
    "adaptive": ("mutex", "adaptive_mutex", True),
    "robust": ("mutex", "robust_mutex", True),
    "inheriting": ("mutex", "inheriting_mutex", True),
    "shared": ("mutex", "shared_mutex", True),
    "member": ("mutex", r"table\+0x28", True),
    "heap": ("mutex", "0x[0-9a-f]+", True),
    "condition": ("condition", "condition" + INSIDE, False),
    "timed-condition": ("condition", "timed_condition" + INSIDE, False),
    "reader": ("rwlock", "write_locked" + INSIDE, True),
    "writer": ("rwlock", "write_locked" + INSIDE, True),
    "timed-writer": ("rwlock", "write_locked" + INSIDE, True),
    "after-readers": ("rwlock", "read_locked" + INSIDE, False),
    "semaphore": ("semaphore", "semaphore", False),
    "timed-semaphore": ("semaphore", "semaphore", False),
    "barrier": ("barrier", "barrier" + INSIDE, False),
    "join": ("join", "thread {holder}", True),
    "lookalike": ("futex", "lookalike", False),
}

DESCRIPTORS = {
    "tcp-read": ("socket", "tcp 127.0.0.1:{peer_port}"),
    "tcp-recv": ("socket", "tcp 127.0.0.1:{peer_port}"),
    "accept": ("socket", "tcp listening on 127.0.0.1:{port}"),
    "unix": ("socket", "unix {directory}/socket (PID {peer_pid})"),
    "pipe-read": ("pipe", "pipe:[{empty}]"),
    "pipe-write": ("pipe", "pipe:[{full}]"),
    "fifo": ("pipe", "{directory}/fifo"),
    "terminal": ("file", "{terminal}"),
    "flock": ("file-lock", "{directory}/flocked"),
    "fcntl": ("file-lock", "{directory}/ranged"),
    "epoll": ("poll", "epoll fd {epoll}"),
    "poll": ("poll", None),
    "child": ("child", "PID {child} (descriptors)"),
    "any-child": ("child", "any child"),
}


@pytest.fixture(scope="module")
def bare_daemon(build):
    """It finds no debug files, as on a host without libc6-dbg."""
    with Daemon(build, config=f"debug_dirs = {sandbox.make_directory('empty')}\n") as started:
        yield started


def observe(profctl, pid):
    """By name, each thread in a report on a process at rest."""
    settle(pid)
    forget_start(profctl, pid)
    return by_name(profctl.report("--pid", pid, "--duration", "300ms"))


def observe_primitives(profctl, program):
    with Processes() as spawn:
        process = spawn(program).wait_ready()
        return observe(profctl, process.pid)


@pytest.fixture(scope="module", params=["primitives", "primitives_static"])
def primitives(request, build, daemon):
    build_id = Elf(Path("/lib/x86_64-linux-gnu/libc.so.6")).build_id
    debug_file = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    if request.param == "primitives" and not os.path.exists(debug_file):
        pytest.skip("libc6-dbg is not installed")
    return observe_primitives(daemon.profctl, build.workload(request.param))


@pytest.fixture(scope="module")
def bare_primitives(build, bare_daemon):
    threads = observe_primitives(bare_daemon.profctl, build.workload("primitives"))
    assert threads["plain"]["paths"][0]["frames"][0].startswith("libc.so.6+0x")
    return threads


def assert_primitive(threads, name):
    kind, pattern, has_holder = PRIMITIVES[name]
    holder = threads["holder"]["tid"]
    [lock] = threads[name]["locks"]
    assert (lock["kind"], lock["holder_tid"]) == (kind, holder if has_holder else None)
    assert re.fullmatch(pattern.format(holder=holder), lock["name"] or lock["address"])
    assert lock["waiting_ns"] == threads[name]["waiting_ns"] == threads[name]["blocked_ns"] > 0


@pytest.mark.parametrize("name", PRIMITIVES)
def test_primitive(primitives, name):
    assert_primitive(primitives, name)


@pytest.mark.parametrize("name", PRIMITIVES)
def test_primitive_without_debug_files_is_vague_at_worst(bare_primitives, name):
    [lock] = bare_primitives[name]["locks"]
    if lock["kind"] == "futex":
        assert lock["holder_tid"] is None
        assert lock["waiting_ns"] == bare_primitives[name]["blocked_ns"] > 0
    else:
        assert_primitive(bare_primitives, name)


def test_plain_mutex_needs_no_debug_files(bare_primitives):
    assert_primitive(bare_primitives, "plain")


def test_sleep_is_not_waiting(primitives):
    holder = primitives["holder"]
    assert holder["blocked_ns"] > 0
    assert (holder["waiting_ns"], holder["locks"]) == (0, [])


def test_lock_without_a_symbol_is_named_by_its_address(build, workload, profctl, scratch):
    tool("objcopy", "--strip-all", build.workload("primitives"), scratch / "stripped")
    process = workload(scratch / "stripped")
    addresses = process.read_line().split()
    threads = observe(profctl, process.pid)

    for name, address in zip(("heap", "plain"), addresses, strict=True):
        [lock] = threads[name]["locks"]
        assert identity(lock) == ("mutex", None, threads["holder"]["tid"])
        assert lock["address"] == address
        assert f"mutex@{address}" in profctl("stacks", "--tid", threads[name]["tid"])


def test_text_says_unknown_where_no_holder_is_recorded(workload, profctl):
    process = workload("primitives")
    settle(process.pid)
    forget_start(profctl, process.pid)
    tids = process.tids()

    def section(name):
        return profctl("report", "--tid", tids[name], "--section", "locks", "--duration", "200ms")

    for name, lock in (("after-readers", "rwlock@read_locked"), ("lookalike", "futex@lookalike")):
        text = section(name)
        assert lock in text and "unknown" in text and "hold_everything" not in text, text
    text = section("writer")
    assert mentions(text, "lock_to_write", tids["holder"], "hold_everything"), text


def test_standard_library_of_cxx(workload, profctl):
    pid = workload("std_mutex").pid
    locks = {name: main_lock(t) for name, t in observe(profctl, pid).items() if t["tid"] != pid}

    assert identity(locks["mutex"]) == ("mutex", "shop::orders", pid)
    assert (locks["shared"]["kind"], locks["shared"]["holder_tid"]) == ("rwlock", pid)
    assert re.fullmatch("shop::catalogue" + INSIDE, locks["shared"]["name"])
    assert locks["condition"]["kind"] == "condition"
    assert re.fullmatch("shop::restocked" + INSIDE, locks["condition"]["name"])


@pytest.fixture(scope="module", params=["daemon", "bare_daemon"])
def descriptors(request, build):
    """The threads, and the values for the names in DESCRIPTORS."""
    profctl = request.getfixturevalue(request.param).profctl
    directory = sandbox.make_directory("descriptors")
    os.mkfifo(directory / "fifo")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(directory / "socket"), family=socket.AF_UNIX),
        open(directory / "flocked", "w") as flocked,
        open(directory / "ranged", "w") as ranged,
        Processes() as spawn,
    ):
        fcntl.flock(flocked, fcntl.LOCK_EX)
        fcntl.lockf(ranged, fcntl.LOCK_EX)
        port = tcp.getsockname()[1]
        process = spawn(build.workload("descriptors"), port, cwd=directory).wait_ready()
        values = {"directory": directory, "peer_port": port, "peer_pid": os.getpid()}
        return observe(profctl, process.pid), values | json.loads(process.read_line())


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_descriptor(descriptors, name):
    threads, values = descriptors
    kind, template = DESCRIPTORS[name]
    [lock] = threads[name]["locks"]

    assert lock["kind"] == kind
    if template:
        assert lock["name"] == template.format(**values)
    assert lock["blocked_ns"] == threads[name]["blocked_ns"] > 0
    assert threads[name]["waiting_ns"] == 0


@pytest.mark.parametrize("which", ["daemon", "bare_daemon"])
def test_time_lands_in_the_right_columns(request, workload, which):
    profctl = request.getfixturevalue(which).profctl
    process = workload("columns").burn(0.1)
    threads = by_name(profctl.report("--pid", process.pid, "--duration", "1s"))
    holder, waiter, spinner, sleeper = map(threads.get, ("holder", "waiter", "spinner", "sleeper"))

    # Time spent waiting for a CPU depends on what else the machine does, so it is left out.
    assert holder["running_ns"] > 20 * holder["blocked_ns"]
    assert (holder["spinning_ns"], holder["waiting_ns"]) == (0, 0)

    assert waiter["waiting_ns"] > 0.9 * waiter["blocked_ns"] > 20 * waiter["running_ns"]
    assert waiter["spinning_ns"] == 0
    assert identity(main_lock(waiter)) == ("mutex", "mutex", holder["tid"])

    assert spinner["spinning_ns"] > 0.9 * spinner["running_ns"] > 20 * spinner["blocked_ns"]
    assert spinner["spinning_ns"] <= spinner["running_ns"]
    assert spinner["waiting_ns"] == 0
    assert identity(main_lock(spinner)) == ("spinlock", "spinlock", None)

    assert sleeper["blocked_ns"] > 20 * sleeper["running_ns"]
    assert (sleeper["spinning_ns"], sleeper["waiting_ns"]) == (0, 0)

    for state, name in (("waiting", "waiter"), ("spinning", "spinner")):
        stacks = profctl.folded("--tid", threads[name]["tid"], "--state", state)
        assert stacks and all(stack.state == state for stack in stacks)


def test_holder_changes_while_the_waiter_sleeps(workload, profctl):
    process = workload("handover")
    settle(process.pid)
    settle(cue(process).pid)
    tids = process.tids()
    before = observe(profctl, process.pid)["waiter"]
    asleep = schedules(process.pid)[tids["waiter"]]

    settle(cue(process).pid)
    after = by_name(profctl.report("--pid", process.pid, "--duration", "300ms"))["waiter"]
    assert schedules(process.pid)[tids["waiter"]] == asleep
    assert identity(main_lock(before)) == ("mutex", "baton", process.pid)
    assert identity(main_lock(after)) == ("mutex", "baton", tids["heir"])


def test_call_path_of_a_holder_that_sleeps(primitives):
    for name in ("plain", "robust", "inheriting", "writer"):
        [path] = main_lock(primitives[name])["holders"]
        assert (path["tid"], path["state"]) == (primitives["holder"]["tid"], "blocked")
        assert path["frames"][:3] == ["pause", "hold_everything", "holder_main"]


def test_call_path_of_a_holder_with_short_critical_sections(workload, profctl):
    pid = workload("contended", "short").burn(1).kill().pid
    query = ("--pid", pid, "--thread", "worker", "--group-by", "thread-name")
    [workers] = profctl.threads(*query)
    lock = main_lock(workers)
    assert (lock["kind"], lock["name"]) == ("mutex", "ledger_lock")

    def samples_in(function):
        return sum(path["samples"] for path in lock["holders"] if function in path["frames"])

    # A fifth of the CPU time goes to prepare_entry, which never runs with the lock held.
    assert samples_in("update_ledger") > 100
    assert samples_in("prepare_entry") < samples_in("update_ledger") / 20
    text = profctl("report", *query, "--section", "locks")
    assert mentions(text, "Blocking Primitives", "mutex@ledger_lock", "update_ledger"), text


def test_holder_in_another_process_is_shown_only_to_who_may_see_it(workload, profctl, scratch):
    (scratch / "mutex").touch()
    (scratch / "mutex").chmod(0o666)
    holder = workload("shared_mutex", scratch / "mutex").pid
    waiter = workload("shared_mutex", scratch / "mutex", **NOBODY.options).pid
    kind, _, holder_tid = identity(main_lock(observe(profctl, waiter)["shared_mutex"]))
    assert (kind, holder_tid) == ("mutex", holder)

    section = ("report", "--pid", waiter, "--section", "locks")
    assert "take_first" in profctl(*section)
    text = profctl.as_user(NOBODY)(*section)
    assert "queue_behind" in text and "take_first" not in text, text


def test_rules_from_the_configuration(start_daemon, workload, profctl):
    rules = "wait_rule = turnstile_* lock turnstile\nwait_rule = await_work idle\n"
    configured = start_daemon(config=rules).profctl
    pid = workload("own_waits").pid
    settle(pid)
    age(STUCK_S)

    plain = profctl.report("--pid", pid)
    assert main_lock(by_name(plain)["customer"])["kind"] == "pipe"
    assert by_name(plain)["customer"]["waiting_ns"] == 0
    assert "leader_lock" in finding(plain, "contention")["text"]

    ruled = configured.report("--pid", pid)
    assert identity(main_lock(by_name(ruled)["customer"])) == ("lock", "turnstile", None)
    assert by_name(ruled)["customer"]["waiting_ns"] > 0
    assert "turnstile" in finding(ruled, "contention")["text"]
    assert "leader_lock" not in json.dumps(steady_findings(ruled))
