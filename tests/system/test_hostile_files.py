"""A hostile file costs at most its own names. Everyone else's profile goes on."""

import os
import random
import signal
import stat
import struct
import time
import zlib
from pathlib import Path

import pytest
from harness import NOBODY, wait_until, weight
from harness.binaries import (
    compile_workload,
    in_container,
    install,
    nameless,
    split_debug,
    tool,
)
from harness.elf import Elf
from harness.paths import (
    ENOUGH_S,
    MAIN,
    SPIN,
    TWIN,
    assert_leaf_path,
    assert_mostly,
    matching,
    through,
)
from harness.process import cpu_ns, descendants

PARSED_SECTIONS = (
    *(".eh_frame", ".eh_frame_hdr", ".symtab", ".strtab", ".shstrtab", ".note.gnu.build-id"),
    *(".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges", ".debug_rnglists"),
)


@pytest.fixture(autouse=True)
def bystander(build, scratch, profctl, sample):
    """After each test, a program that the daemon has never seen is still unwound and named."""
    yield
    program = scratch / "bystander"
    program.write_bytes(build.workload("twin").read_bytes() + bytes(scratch))
    program.chmod(0o755)
    assert_leaf_path(sample(program), TWIN)


def assert_unnamed_spin(stacks, program, module):
    [inner] = nameless(program, module, "inner")
    assert_mostly(through(stacks, inner), stacks)


def peak_rss_bytes(pid):
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").open())
    return int(fields["VmHWM"].split()[0]) * 1024


def test_file_cut_after_its_last_segment(build, scratch, sample):
    elf = Elf(build.workload("spin"))
    del elf.data[elf.sections[".comment"].offset :]
    stacks = sample(elf.write(scratch / "cut"))
    # The program headers still lead to the unwind rules.
    assert_unnamed_spin(stacks, build.workload("spin"), "cut")
    assert_mostly([stack for stack in stacks if not stack.marker], stacks)


@pytest.mark.parametrize("part", ["section table", *PARSED_SECTIONS])
def test_corrupt_file(build, scratch, workload, profctl, part):
    for seed in range(3):
        elf, noise = Elf(build.workload("inlines")), random.Random(seed)
        if part == "section table":
            span = range(elf.section_table, len(elf.data))
        else:
            section = elf.sections[part]
            span = range(section.offset, section.offset + section.size)
        for offset in noise.sample(span, 1 + len(span) // 16):
            elf.data[offset] = noise.choice([0, 0x7F, 0x80, 0xFF, noise.randrange(256)])

        pid = workload(elf.write(scratch / f"corrupt{seed}")).burn(0.05).freeze().pid
        assert weight(profctl.samples("--pid", pid)) > 20
        profctl("report", "--pid", pid)


def test_compression_bomb(build, scratch, sample, daemon):
    megabyte, megabytes = bytes(1 << 20), 8192
    deflater = zlib.compressobj(9)
    first, repeatable = (
        deflater.compress(megabyte) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2)
    )
    # Over zeroes, Adler-32 counts the bytes in its upper half.
    checksum = struct.pack(">2H", (megabytes << 20) % 65521, 1)
    stream = first + repeatable * (megabytes - 1) + deflater.flush()[:-4] + checksum
    elf = Elf(build.workload("spin"))
    elf.replace_compressed(".debug_info", stream, megabytes << 20)

    assert weight(sample(elf.write(scratch / "bomb"))) > 100
    for pid in (daemon.pid, *daemon.profctl.status()["worker_pids"]):
        assert peak_rss_bytes(pid) < 1 << 30


def test_cyclic_dwarf(sample):
    stacks = sample("cyclic_dwarf")
    path = (r"[^;]+", *MAIN[1:3], r"[^;]+", r"(ends_in_call|cyclic_dwarf\+0x[0-9a-f]+)")
    assert_mostly(matching(stacks, *path), stacks)


def doubling_name(levels):
    """f(A<int, int>, A<that, that>, ...): each parameter prints twice as long as the last."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    numbers = [*digits, *("1" + digit for digit in digits)]
    return "_Z1f1AIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in numbers[:levels])


@pytest.mark.parametrize(
    "name",
    [doubling_name(60), "_Z1f" + "P" * 100000 + "i", "_R" + "Nv" * 50000 + "C1a"],
    ids=["exponential", "deep C++", "deep Rust"],
)
def test_name_that_explodes_the_demangler(build, scratch, sample, name):
    rename = ("--strip-debug", f"--redefine-sym=inner={name}")
    tool("objcopy", *rename, build.workload("spin"), scratch / "app")
    stacks = sample(scratch / "app")
    assert_mostly([stack for stack in stacks if len(stack.physical) == len(SPIN)], stacks)
    assert max(len(frame) for stack in stacks for frame in stack.frames) < 1 << 16


@pytest.mark.parametrize("named_before", [False, True], ids=["unread", "half read"])
def test_file_truncated_while_mapped(build, scratch, workload, profctl, named_before):
    library = install(build.workload("first.so"), scratch / "shrinking.so")
    process = workload("mappings", 0, library).burn(0.01)
    if named_before:
        profctl.samples("--pid", process.pid)
    process.burn(ENOUGH_S).freeze()
    os.truncate(library, 0)

    assert weight(profctl.samples("--pid", process.pid)) > 100
    profctl("report", "--pid", process.pid)


def test_binary_that_carries_anothers_build_id(scratch, sample):
    programs, renames = {}, ["-Dinner=twin_inner", "-Douter=twin_outer"]
    for name, flags in (("victim", []), ("forger", renames)):
        (scratch / name).mkdir()
        build_id = "-Wl,--build-id=0x" + "ab" * 20
        programs[name] = compile_workload("spin.c", scratch / name, "gcc", "-g", build_id, *flags)

    assert_leaf_path(sample(programs["forger"], **NOBODY.options), TWIN)
    assert_leaf_path(sample(programs["victim"]), SPIN)


def test_binary_that_carries_libcs_build_id(scratch, sample):
    build_id = Elf(Path("/lib/x86_64-linux-gnu/libc.so.6")).build_id
    program = compile_workload("spin.c", scratch, "gcc", f"-Wl,--build-id=0x{build_id}")
    assert_leaf_path(sample(program, **NOBODY.options), SPIN)


def assert_sweeps_go_on(profctl, workload):
    """Now and then a thread wakes during its copy, so this takes many sweeps."""
    asleep = ("--pid", workload("duty").burn(0.2).pid, "--state", "blocked")
    wait_until(lambda: sum(t["samples"] for t in profctl.threads(*asleep)) >= 30, "sweeps", 0.4)
    blocked = profctl.folded(*asleep)
    assert_mostly(matching(blocked, *MAIN, "rest", "clock_nanosleep"), blocked, 0.8)


def test_stack_page_that_never_arrives(build, spawn, workload, profctl):
    hostile = spawn(build.workload("missing_page"))
    if hostile.read_line() != "ready":
        pytest.skip("this kernel has no userfaultfd")

    assert_sweeps_go_on(profctl, workload)
    stacks = profctl.folded("--pid", hostile.pid, "--state", "blocked")
    assert_mostly([s for s in stacks if "nanosleep" in "".join(s.kernel)], stacks, 0.8)


@pytest.fixture
def only_daemon(daemon, start_daemon):
    """The second to fault on a page waits for its lock, and there not even SIGKILL reaches it."""
    daemon.process.freeze()
    try:
        yield start_daemon()
    finally:
        daemon.process.send(signal.SIGCONT)


def test_stack_page_on_a_dead_file_system(build, only_daemon, spawn, workload, scratch):
    profctl = only_daemon.profctl
    hostile = spawn(build.workload("dead_file_system"), scratch)
    if hostile.read_line() != "ready":
        pytest.skip("this kernel has no FUSE")
    wait_until(lambda: "hung_copies" in profctl("status"), "a copy to overrun its deadline", 0.1)

    since = f"@{time.time()}"
    assert_sweeps_go_on(profctl, workload)
    stacks = profctl.folded("--pid", hostile.pid, "--state", "blocked", "--since", since)
    sleeping = [s for s in stacks if "nanosleep" in "".join(s.kernel)]
    assert_mostly([s for s in sleeping if s.marker == "[stack unavailable]"], stacks, 0.8)
    # It must stop cleanly while its thread is still stuck.
    only_daemon.stop()


@pytest.fixture
def linked(build, scratch):
    """A stripped program, and its debug file where the link points."""
    debug_file = scratch / "app.debug"
    return split_debug(build.workload("spin"), scratch / "app", debug_file, link=True), debug_file


def test_debug_link_to_a_fifo(build, linked, spawn, sample):
    program, debug_file = linked
    debug_file.unlink()
    os.mkfifo(debug_file)
    # It stays in open() until someone opens the other end.
    writer = spawn("sh", "-c", ': > "$0"', debug_file)

    assert_unnamed_spin(sample(program), build.workload("spin"), "app")
    assert writer.popen.poll() is None


def test_debug_link_to_a_device(build, linked, sample):
    program, debug_file = linked
    debug_file.unlink()
    os.mknod(debug_file, stat.S_IFCHR | 0o644, os.stat("/dev/zero").st_rdev)
    assert_unnamed_spin(sample(program), build.workload("spin"), "app")


@pytest.mark.parametrize("mode", [0o600, 0o644], ids=["private", "public"])
def test_debug_link_is_opened_with_the_targets_rights(build, linked, sample, mode):
    program, debug_file = linked
    debug_file.chmod(mode)
    stacks = sample(program, **NOBODY.options)
    if mode & stat.S_IROTH:
        assert_leaf_path(stacks, SPIN)
    else:
        assert_unnamed_spin(stacks, build.workload("spin"), "app")


@pytest.mark.parametrize("prefix", ["", "../" * 8], ids=["absolute", "relative"])
def test_debug_link_out_of_the_container(build, scratch, spawn, profctl, prefix):
    program, image, outside = build.workload("spin_static"), scratch / "image", scratch / "dbg"
    split_debug(program, image / "app", outside, link=True)
    (image / "dbg").symlink_to(f"{prefix}{outside}")

    launcher = spawn(*in_container(image, scratch / "root", "/app")).wait_ready()
    [pid] = descendants(launcher.pid)
    wait_until(lambda: cpu_ns(pid) > ENOUGH_S * 1e9, "the container to run")
    assert_unnamed_spin(profctl.samples("--pid", pid, "--comm", "app"), program, "app")


def test_killed_workers_are_replaced(workload, sample, profctl):
    process = workload("spin").burn(ENOUGH_S)
    # Each is a file that the daemon has not met, so each needs the workers.
    leaves = {"shares": "sixty", "last_call": "spins_at_entry", "coroutine": "inner"}
    for name, leaf in leaves.items():
        assert through(sample(name), leaf)
        workers = profctl.status()["worker_pids"]
        assert workers
        for pid in workers:
            assert Path(f"/proc/{pid}/exe").resolve().name == "profd-symbolizer"
            os.kill(pid, signal.SIGKILL)
    assert_leaf_path(profctl.samples("--pid", process.pid), SPIN)


def test_a_process_with_many_files_leaves_room_for_others(start_daemon, workload):
    daemon = start_daemon("--freq", 999, prefix=("prlimit", "--nofile=600"))
    workload("many_files", 700)
    wait_until(lambda: daemon.profctl.status()["modules"] >= 100, "the files to be opened")
    process = workload("spin").burn(ENOUGH_S).freeze()
    assert_leaf_path(daemon.profctl.samples("--pid", process.pid), SPIN)


def test_a_worker_that_cannot_start_is_tried_again(build, start_daemon, workload):
    daemon = start_daemon("--freq", 999)
    worker = build.root / "libexec/profd/profd-symbolizer"
    assert daemon.profctl.report("--all")["processes"]
    worker.rename(worker.with_suffix(".away"))
    try:
        for pid in daemon.profctl.status()["worker_pids"]:
            os.kill(pid, signal.SIGKILL)
        process = workload("spin").burn(ENOUGH_S)
        assert not through(daemon.profctl.samples("--pid", process.pid), "inner")
    finally:
        worker.with_suffix(".away").rename(worker)
    wait_until(lambda: through(daemon.profctl.samples("--pid", process.pid), "inner"), "names", 0.2)
