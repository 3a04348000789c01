"""Each way to choose picks what it names, and nothing beside it."""

import os
import secrets
import time
from pathlib import Path

import pytest
from harness import wait_until
from harness.paths import SPIN, assert_path

NOTHING_MATCHED = 3
NO_COMMAND_LINES = "record_command_lines = no\n"


def pids(profctl, *options):
    return {process["pid"] for process in profctl.report(*options)["processes"]}


def test_tid_and_thread(workload, profctl):
    process = workload("threads").burn(0.1)
    tids = process.tids()

    assert [t["tid"] for t in profctl.threads("--tid", tids["busy"])] == [tids["busy"]]
    chosen = profctl.threads("--pid", process.pid, "--thread", "r?ad*")
    assert [thread["tid"] for thread in chosen] == [tids["reader"]]
    prefix = profctl.run("report", "--pid", process.pid, "--thread", "read")
    assert prefix.returncode == NOTHING_MATCHED


def test_comm(workload, profctl):
    names = ("apple-1", "apple-2", "pineapple-1")
    first, second, _ = (workload("named", name).burn(0.05).freeze().pid for name in names)
    assert pids(profctl, "--comm", "apple-*") == {first, second}


def test_all(workload, profctl):
    started = {workload(name).burn(0.05).freeze().pid for name in ("spin", "twin")}
    assert started | {1, os.getpid()} <= pids(profctl, "--all")


def test_children_are_all_descendants(build, workload, profctl):
    stranger = workload("twin").burn(0.05).freeze()
    nested = ("-c", 'sh -c \'"$0"; :\' "$0"; :', build.workload("spin"))
    shell = workload(Path("/bin/sh"), *nested)
    # Three programs have started by now, for a time that depends on the machine.
    since_ready = ("--pid", shell.pid, "--children", "--since", f"@{time.time()}")

    def has_run():
        processes = profctl.report(*since_ready)["processes"]
        return any(p["comm"] == "spin" and p["samples"] > 200 for p in processes)

    wait_until(has_run, "the grandchild's samples", 0.1)
    family = pids(profctl, "--pid", shell.pid, "--children")
    assert len(family) == 3 and stranger.pid not in family
    assert_path(profctl.samples(*since_ready), SPIN)
    assert pids(profctl, "--pid", shell.pid) == {shell.pid}
    assert "--children" in profctl("report", "--pid", shell.pid)


@pytest.mark.parametrize(
    "states, expected",
    [
        ("running", {"running"}),
        ("runnable", {"runnable"}),
        ("blocked", {"blocked"}),
        ("running,blocked", {"running", "blocked"}),
    ],
)
def test_state(workload, profctl, states, expected):
    process, rival = workload("threads"), workload("spin")
    for tid in (process.tids()["busy"], rival.pid):
        os.sched_setaffinity(tid, {min(os.sched_getaffinity(0))})
    process.burn(0.2)

    stacks = profctl.folded("--pid", process.pid, "--state", states)
    assert {stack.state.replace("waiting", "blocked") for stack in stacks} == expected


def test_a_state_left_out_is_not_shown_as_zero(workload, profctl):
    process = workload("threads").burn(0.1)

    text = profctl.run("report", "--pid", process.pid, "--state", "running", "--brief").stdout
    [time] = [line for line in text.splitlines() if line.startswith("Time")]
    assert "running" in time and "blocked" not in time


def test_cmdline(workload, profctl):
    wanted = workload("spin", "--tenant", "north").burn(0.05).freeze()
    workload("spin", "--tenant", "south").burn(0.05).freeze()

    [process] = profctl.report("--cmdline", f"{wanted.argv[0]} --tenant n*")["processes"]
    assert (process["pid"], process["cmdline"]) == (wanted.pid, " ".join(wanted.argv))


def test_command_lines_can_be_kept_out(start_daemon, workload):
    earlier = workload("spin", "--password=swordfish").freeze()
    profctl = start_daemon("--freq", 999, config=NO_COMMAND_LINES).profctl
    later = workload("spin", "--password=swordfish").burn(0.1).freeze()

    assert {earlier.pid, later.pid} <= pids(profctl, "--all")
    for grouping in ("thread", "title"):
        assert "swordfish" not in str(profctl.report("--all", "--group-by", grouping))
    assert profctl.run("report", "--cmdline", "*swordfish*").returncode != 0


@pytest.fixture
def run_in(build, workload, cgroups):
    """Starts spin as a service manager would: forked outside its cgroup, then moved, then run."""

    def run(path):
        script = 'echo $$ > "$0" && exec "$1"'
        argv = ("-c", script, cgroups.procs_file(path), build.workload("spin"))
        return workload(Path("/bin/sh"), *argv).burn(0.1).freeze()

    return run


def test_unit(run_in, profctl):
    web = run_in("system.slice/shop-web.service").pid
    delegated = run_in("system.slice/shop-web.service/worker").pid
    mail = run_in("system.slice/shop-mail.service").pid

    assert pids(profctl, "--unit", "shop-web.service") == {web, delegated}
    assert pids(profctl, "--unit", "shop-web") == {web, delegated}
    assert pids(profctl, "--unit", "shop-*") == {web, delegated, mail}
    assert profctl.run("report", "--unit", "shop").returncode == NOTHING_MATCHED
    assert "shop-mail.service" in profctl("report", "--pid", mail).split("Thread Summary")[0]


def test_cgroup_includes_those_below_it(run_in, cgroups, profctl):
    inside, below, _ = (run_in(path).pid for path in ("batch", "batch/night", "batch2"))
    assert pids(profctl, "--cgroup", f"{cgroups.name}/batch") == {inside, below}


def test_deep_cgroup_is_known_by_its_innermost_levels(run_in, cgroups, profctl):
    paths = ["deep.service" + "/x" * n for n in (21, 22, 23)]  # 23, 24 and 25 levels in all
    whole, marked, cut = (run_in(path).pid for path in paths)

    shown = [profctl.report("--pid", pid)["processes"][0]["cgroup"] for pid in (whole, marked, cut)]
    assert shown == [
        f"{cgroups.name}/{paths[0]}",
        f"...{cgroups.name}/{paths[1]}",
        f".../{paths[2]}",
    ]
    assert pids(profctl, "--cgroup", f"{cgroups.name}/deep.service") == {whole}
    assert pids(profctl, "--unit", "deep") == {whole, marked, cut}


def test_cgroup_that_is_gone(run_in, cgroups, profctl):
    pid = run_in("system.slice/backup.service").kill().pid
    (cgroups.top / "system.slice/backup.service").rmdir()
    assert pids(profctl, "--unit", "backup") == {pid}


def test_process_that_moves_while_it_runs(workload, cgroups, profctl):
    process = workload("spin").burn(0.05)
    cgroups.procs_file("system.slice/adopted.service").write_text(str(process.pid))
    process.burn(0.2).freeze()
    assert pids(profctl, "--unit", "adopted") == {process.pid}


@pytest.mark.parametrize(
    "layout",
    [
        "system.slice/docker-{}.scope",
        "docker/{}",
        "kubepods.slice/kubepods-pod12.slice/cri-containerd-{}.scope",
        "machine.slice/libpod-{}.scope/container",
    ],
)
def test_container(run_in, profctl, layout):
    container, other = secrets.token_hex(32), secrets.token_hex(32)
    pid = run_in(layout.format(container)).pid
    run_in(layout.format(other))

    assert pids(profctl, "--container", container) == {pid}
    assert pids(profctl, "--container", container[:12]) == {pid}
    assert container[:12] in profctl("report", "--pid", pid).split("Thread Summary")[0]
