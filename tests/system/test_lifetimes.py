"""Names stay right when files, mappings and processes change or vanish under the profiler."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import pytest
from conftest import TEST_HZ
from harness import wait_until, weight
from harness.binaries import build_id_path, in_container, install, split_debug
from harness.paths import (
    ENOUGH_S,
    MAIN,
    SPIN,
    THREAD,
    TWIN,
    assert_leaf_path,
    assert_path,
    through,
)
from harness.process import cpu_ns, descendants


@pytest.fixture(params=["daemon first", "target first"])
def observe(request, start_daemon):
    """
    observe(process) gives its stacks. A daemon that was there first learns of mappings from the
    kernel's records; one that comes later has to read /proc.
    """
    early = request.getfixturevalue("profctl") if request.param == "daemon first" else None

    def run(process):
        profctl = early or start_daemon("--freq", TEST_HZ).profctl
        since = f"@{time.time()}"
        process.burn(ENOUGH_S).freeze()
        return profctl.samples("--pid", process.pid, "--since", since)

    return run


def test_binary_deleted_while_it_runs(build, scratch, workload, observe):
    program = install(build.workload("spin"), scratch / "app")
    process = workload(program)
    program.unlink()
    assert_leaf_path(observe(process), SPIN)


def test_binary_replaced_while_it_runs(build, scratch, workload, observe):
    program = install(build.workload("spin"), scratch / "app")
    old = workload(program)
    install(build.workload("twin"), scratch / "app.new").rename(program)
    new = workload(program)
    assert_leaf_path(observe(old), SPIN)
    assert_leaf_path(observe(new), TWIN)


def test_binary_in_a_memfd(build, workload, observe):
    with open(os.memfd_create("app"), "wb") as file:
        file.write(build.workload("spin").read_bytes())
        file.flush()
        readable = open(f"/proc/self/fd/{file.fileno()}", "rb")
    with readable:
        process = workload(Path(f"/proc/{os.getpid()}/fd/{readable.fileno()}"))
    assert_leaf_path(observe(process), SPIN)


def test_process_and_binary_gone_before_the_report(build, scratch, workload, profctl):
    program = install(build.workload("spin"), scratch / "app")
    pid = workload(program).burn(0.5).kill().pid
    program.unlink()

    assert_leaf_path(profctl.samples("--pid", pid), SPIN)
    [process] = profctl.report("--pid", pid, "--comm", "app")["processes"]
    assert (process["exe"], process["exited"]) == (str(program), True)


def test_binary_overwritten_in_place_between_runs(build, scratch, workload, profctl):
    program = install(build.workload("spin"), scratch / "app")
    old = workload(program).burn(0.5).kill()
    program.write_bytes(build.workload("twin").read_bytes())
    new = workload(program).burn(ENOUGH_S).kill()

    assert_leaf_path(profctl.samples("--pid", new.pid), TWIN)
    # The old names may be lost with the old content, but the new ones must not stand in for them.
    assert not through(profctl.samples("--pid", old.pid), "twin_inner")


def test_processes_that_live_12_ms(build, scratch, spawn, profctl):
    program = install(build.workload("brief"), scratch / "mayfly")
    assert spawn("sh", "-c", 'for i in $(seq 50); do "$0" 12; done', program).wait() == 0

    processes = profctl.report("--comm", "mayfly")["processes"]
    assert len(processes) == 50
    assert min(process["running_ns"] for process in processes) >= 12e6
    # What it costs to start and end them depends on the machine, but their work does not.
    working = through(profctl.samples("--comm", "mayfly"), "brief_work")
    assert_path(working, (*MAIN, "brief_work"))
    assert weight(working) >= 0.8 * 50 * 0.012 * TEST_HZ


def test_exec(build, workload, profctl):
    pid = workload("brief", 200, build.workload("spin")).burn(ENOUGH_S).freeze().pid

    assert_path(profctl.samples("--pid", pid, "--comm", "brief"), (*MAIN, "brief_work"))
    assert_leaf_path(profctl.samples("--pid", pid, "--comm", "spin"), SPIN)
    programs = {Path(process["exe"]).name for process in profctl.report("--pid", pid)["processes"]}
    assert {"brief", "spin"} <= programs


def test_exec_from_a_second_thread(build, workload, profctl):
    pid = workload("thread_exec", build.workload("spin")).burn(ENOUGH_S).freeze().pid

    assert_leaf_path(profctl.samples("--pid", pid), SPIN)
    assert [thread["tid"] for thread in profctl.threads("--pid", pid, "--comm", "spin")] == [pid]


def test_a_thread_that_execs_is_not_taken_for_its_sleeping_leader(workload, profctl):
    process = workload("heir")

    def stacks():
        return profctl("stacks", "--pid", process.pid)

    wait_until(lambda: "pause" in stacks(), "the leader to sleep")
    assert "as_heir" not in stacks()
    process.popen.stdin.write(b"\n")
    process.wait_ready()
    wait_until(lambda: all(name in stacks() for name in ("pause", "as_heir")), "its heir's stack")


def test_reused_pid(build, workload, profctl):
    pid = 30000
    for name in ("spin", "twin"):
        parent = workload("with_pid", pid, build.workload(name))
        wait_until(lambda: cpu_ns(pid) > ENOUGH_S * 1e9, f"{name} to run")
        os.kill(pid, signal.SIGKILL)
        assert parent.wait() == 0

    assert_leaf_path(profctl.samples("--pid", pid, "--comm", "spin"), SPIN)
    assert_leaf_path(profctl.samples("--pid", pid, "--comm", "twin"), TWIN)


def test_children_of_an_earlier_owner_of_the_pid_are_left_out(build, workload, spawn, profctl):
    pid = 30100
    parent = spawn(build.workload("with_pid"), pid, "/bin/sh", "-c", "sleep 5 &")
    assert parent.wait() == 0
    workload("with_pid", pid, build.workload("spin"))
    wait_until(lambda: cpu_ns(pid) > ENOUGH_S * 1e9, "spin to run")

    def commands(last):
        report = profctl.report("--pid", pid, "--children", "--last", last)
        return {process["comm"] for process in report["processes"]}

    assert commands("50ms") == {"spin"}
    assert {"spin", "sleep"} <= commands("60s")
    os.kill(pid, signal.SIGKILL)


def test_library_replaced_under_the_same_inode_and_address(build, workload, profctl, tmp_path):
    libraries = build.workload("first.so"), build.workload("second.so")
    process = workload("replace_library", tmp_path / "plugin.so", *libraries)
    assert process.wait() == 0
    stacks = profctl.samples("--pid", process.pid)
    assert [stack for stack in stacks if any("plugin" in frame for frame in stack.user)]
    assert not through(stacks, "second_work")


def test_main_thread_has_exited(workload, observe):
    process = workload("leader_exits")
    wait_until(lambda: not Path(f"/proc/{process.pid}/maps").read_text(), "the maps to empty")
    assert_path(observe(process), (*THREAD, "survivor_main"))


def test_another_library_at_the_same_address(build, sample):
    stacks = sample("reload", build.workload("first.so"), build.workload("second.so"), seconds=0.6)
    for name in ("first", "second"):
        path = (*MAIN, f"run_{name}", "run_library", "plugin_run", f"{name}_work")
        assert_path(stacks, path, share=0.35)


def test_text_remapped_onto_anonymous_huge_pages(workload, observe):
    process = workload("huge_text")
    maps = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    assert not [line for line in maps if " r-xp " in line and line.endswith("huge_text")]
    assert_leaf_path(observe(process), SPIN)


def test_unloaded_libraries_are_let_go(build, scratch, workload, daemon):
    libraries = (build.workload("first.so"), build.workload("second.so"))
    process = workload("library_churn", scratch, *libraries).burn(0.1).freeze()

    def copies(paths):
        return {name for path in paths for name in re.findall(r"copy\d+\.so", path)}

    def held():
        paths = []
        for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                paths.append(os.readlink(link))
        return copies(paths)

    mapped = copies(Path(f"/proc/{process.pid}/maps").read_text().splitlines())
    assert held() - mapped
    wait_until(lambda: held() <= mapped, "the unloaded libraries to be closed", 0.2)
    stacks = daemon.profctl.samples("--pid", process.pid)
    assert through(stacks, "first_work") and through(stacks, "second_work")


def test_60000_mappings(build, workload, observe):
    stacks = observe(workload("mappings", 60000, build.workload("first.so")))
    after_mapping = [stack for stack in stacks if "mmap" not in "".join(stack.frames)]
    assert_path(after_mapping, (*MAIN, "plugin_run", "first_work"))


def test_mappings_are_followed_beside_other_profilers(build, workload, start_daemon):
    """Most kernels pad a notice of new BPF code with stale bytes when it has several listeners."""
    profctl = start_daemon("--freq", TEST_HZ).profctl
    on_one_cpu = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    # These go round that CPU's buffer, in steps that fit into it.
    for _ in range(6):
        filler = workload("mappings", 500, build.workload("first.so"), **on_one_cpu).kill()
        profctl.samples("--pid", filler.pid)
    start_daemon()
    start_daemon(**on_one_cpu)

    process = workload("spin", **on_one_cpu).burn(ENOUGH_S).freeze()
    assert_leaf_path(profctl.samples("--pid", process.pid, "--comm", "spin"), SPIN)


@pytest.mark.parametrize("found_by", ["build ID", "debug link"])
def test_own_namespaces_with_debug_files_inside(build, scratch, spawn, profctl, found_by):
    program, image = build.workload("spin_static"), scratch / "image"
    path = scratch / "app"
    inside = image / path.relative_to("/")
    if found_by == "build ID":
        split_debug(program, inside, build_id_path(image / "usr/lib/debug", program))
    else:
        split_debug(program, inside, inside.with_suffix(".debug"), link=True)
    # The host has another program at the same path.
    install(build.workload("twin"), path)

    launcher = spawn(*in_container(image, scratch / "root", path)).wait_ready()
    [pid] = descendants(launcher.pid)
    wait_until(lambda: cpu_ns(pid) > 0.5e9, "the container to run")
    assert_leaf_path(profctl.samples("--pid", pid, "--comm", "app"), SPIN)


def test_one_inode_number_on_two_devices(build, mount, workload, profctl):
    programs = []
    for name in ("spin", "twin"):
        program = install(build.workload(name), mount(name, "-t", "tmpfs", "none") / "app")
        os.truncate(program, 1 << 16)
        programs.append(program)
    if programs[0].stat().st_ino != programs[1].stat().st_ino:
        pytest.skip("this kernel's tmpfs does not number inodes per mount")

    pids = [workload(program).burn(ENOUGH_S).freeze().pid for program in programs]
    assert_leaf_path(profctl.samples("--pid", pids[0]), SPIN)
    assert_leaf_path(profctl.samples("--pid", pids[1]), TWIN)


def test_binary_on_overlayfs(build, scratch, mount, workload, observe):
    if "overlay" not in Path("/proc/filesystems").read_text().split():
        pytest.skip("this kernel has not loaded overlayfs")
    install(build.workload("spin"), scratch / "lower/app")
    (scratch / "empty").mkdir()
    layers = f"lowerdir={scratch}/lower:{scratch}/empty"
    merged = mount("merged", "-t", "overlay", "-o", layers, "none")
    assert_leaf_path(observe(workload(merged / "app")), SPIN)
