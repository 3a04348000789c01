"""Each kind of finding fires on a process that deserves it, and a healthy server gets none."""

import contextlib
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Processes, wait_until
from harness.binaries import tool
from harness.errors import error_line
from harness.process import NICE, descendants
from harness.programs import Postgres, Redis
from harness.waits import (
    STUCK_S,
    age,
    by_name,
    finding,
    identity,
    mentions,
    schedules,
    settle,
    snapshot,
    steady_findings,
    steady_kinds,
)

FIRST_SCREEN = 24

NODE_SERVER = """
require("http").createServer((request, response) => response.end("ok"))
    .listen(0, "127.0.0.1", () => console.log("ready"));
"""


def assert_finding(profctl, pid, kind, *evidence):
    """It has its evidence, shows in text, leads to a command that works, and trips --fail-on."""
    found = finding(profctl.report("--pid", pid), kind)
    assert found["pid"] == pid and found["severity"]
    assert mentions(found["text"], *evidence), found

    brief = profctl.run("report", "--pid", pid, "--brief", "--fail-on", kind)
    assert brief.returncode == 4, brief.stderr
    assert mentions(brief.stdout, kind, *evidence), brief.stdout

    env = profctl.env | {"PATH": f"{profctl.program.parent}:{os.environ['PATH']}"}
    argv = shlex.split(found["next_command"])
    assert argv[0] == "profctl"
    result = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0 and result.stdout, f"{argv}: {result.stderr}"


@pytest.fixture(scope="module")
def stuck(build, daemon):
    """Workloads by their command lines, which grow old together."""
    with Processes() as spawn:
        processes = {}
        for line in ("deadlock two", "deadlock three", "handover", "vfork_parent", "pool 2"):
            name, *args = line.split()
            processes[line] = spawn(build.workload(name), *args).wait_ready()
            settle(processes[line].pid)
        processes["pool 2"].freeze()
        age(STUCK_S)
        yield processes


def test_deadlock(stuck, profctl):
    assert_finding(profctl, stuck["deadlock two"].pid, "deadlock", "lock_a", "lock_b")


def test_contention_behind_one_holder(stuck, profctl):
    pid = stuck["handover"].pid
    assert_finding(profctl, pid, "contention", "baton", pid)


def test_contention_in_short_critical_sections(workload, profctl):
    pid = workload("contended", "short").burn(1.5).kill().pid
    assert_finding(profctl, pid, "contention", "ledger_lock", "update_ledger")
    assert re.search(r"\d%", finding(profctl.report("--pid", pid), "contention")["text"])


def test_spinning(workload, profctl):
    process = workload("columns").burn(1.2).kill()
    assert_finding(profctl, process.pid, "spinning", "spinner_main")


def test_cpu_starvation(workload, profctl):
    rivals = [workload("spin") for _ in range(4)]
    for rival in rivals:
        os.sched_setaffinity(rival.pid, {max(os.sched_getaffinity(0))})
    rivals[0].burn(0.5)
    for rival in rivals:
        rival.kill()
    assert_finding(profctl, rivals[0].pid, "cpu-starvation")


def test_uninterruptible(stuck, profctl):
    pid = stuck["vfork_parent"].pid
    assert schedules(pid)[pid][0] == "D"
    assert_finding(profctl, pid, "uninterruptible", "launch")
    now = snapshot(profctl, "--pid", pid)
    assert finding(now, "uninterruptible")["tid"] == pid
    assert identity(by_name(now)["vfork_parent"]["lock"]) == ("child", "vfork", None)


def test_stopped(stuck, profctl):
    assert_finding(profctl, stuck["pool 2"].pid, "stopped")


def test_hot_function(workload, profctl):
    assert_finding(profctl, workload("spin").burn(0.8).kill().pid, "hot-function", "inner")


def test_poor_data(build, workload, profctl, scratch):
    tool("objcopy", "--strip-all", build.workload("spin"), scratch / "nameless")
    pid = workload(scratch / "nameless").burn(1).kill().pid
    assert_finding(profctl, pid, "poor-data", "without names")


def test_fail_on_heeds_only_its_kind_and_still_prints(stuck, profctl):
    pid = stuck["deadlock two"].pid

    for command in ("report", "stacks"):
        for kind, status in (("deadlock", 4), ("spinning", 0), ("spinning,deadlock", 4)):
            result = profctl.run(command, "--pid", pid, "--fail-on", kind, "--format", "json")
            assert result.returncode == status and '"deadlock"' in result.stdout, result.stderr

    fail_on = ("report", "--pid", pid, "--fail-on")
    assert profctl.run(*fail_on, "deadlock", "--section", "modules").returncode == 4
    assert "deadlock" in error_line(profctl.run(*fail_on, "dedlock"), 2)


def test_brief_is_the_first_screen_alone(stuck, profctl):
    pid = stuck["deadlock three"].kill().pid
    brief, whole = profctl("report", "--pid", pid, "--brief"), profctl("report", "--pid", pid)

    assert brief.index("lock_a") < brief.index("Thread Summary")
    assert "Function Summary" in whole and "Function Summary" not in brief
    assert max(map(len, brief.splitlines())) <= 100, brief


@pytest.fixture(scope="module")
def postgres(daemon):
    with Processes() as spawn:
        yield Postgres(spawn)


def connect(spawn, postgres, statement):
    """A session that has been sent `statement`, and stays open."""
    session = spawn(postgres.bin / "psql", *postgres.connection, "-XAtq")
    session.popen.stdin.write(f"select pg_backend_pid();\n{statement};\n".encode())
    return session, int(session.read_line())


def favour_family(pid):
    """On a loaded machine, even a server that only wakes for its timers can be starved."""
    for member in (pid, *descendants(pid)):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for tid in os.listdir(f"/proc/{member}/task"):
                os.setpriority(os.PRIO_PROCESS, int(tid), NICE)
            Path(f"/proc/{member}/autogroup").write_text(str(NICE))


def test_idle_servers_have_no_finding(postgres, workload, spawn, profctl, require):
    require("redis-server")
    redis = Redis(spawn).server
    for _ in range(3):
        connect(spawn, postgres, "select 'ready'")[0].wait_ready()
    servers = {
        "pool": workload("pool", 20),
        "redis": redis,
        "node": spawn(require("node"), "-e", NODE_SERVER).wait_ready(),
        "postgres": postgres.server,
    }

    def watch(server):
        """Once its start is over."""
        favour_family(server.pid)
        target = ("--pid", server.pid, "--children")
        report = profctl.report(*target, "--duration", f"{2 * STUCK_S}s")
        assert report["processes"]
        return steady_findings(report) + steady_findings(snapshot(profctl, *target))

    with ThreadPoolExecutor(len(servers)) as threads:
        found = dict(zip(servers, threads.map(watch, servers.values())))
    assert found == dict.fromkeys(servers, [])


def test_postgres_backends_queued_behind_alter_table(postgres, spawn, profctl):
    def await_queue(length):
        count = ("-XAtc", "select count(*) from pg_locks where not granted")
        psql = postgres.bin / "psql"
        wait_until(lambda: int(tool(psql, *postgres.connection, *count)) == length, "the queue")

    select = "select 'ready' from pgbench_branches"
    session, holder = connect(spawn, postgres, f"begin; {select}")
    session.wait_ready()
    queue = [connect(spawn, postgres, "alter table pgbench_branches add note text")[1]]
    await_queue(1)
    queue += [connect(spawn, postgres, select)[1] for _ in range(6)]
    await_queue(7)
    age(2 * STUCK_S)

    target = ("--pid", postgres.server.pid, "--children")
    screen = " ".join(" ".join(profctl("report", *target).splitlines()[:FIRST_SCREEN]).split())
    assert re.search(r"\b(7|[Ss]even) (backends|processes)\b.* lock\b", screen), screen
    assert "ProcSleep" in screen, screen
    # A backend wakes once, after deadlock_timeout, which must not start its wait anew.
    assert float(re.search(r"for ([\d.]+) s so far", screen)[1]) > 2 * STUCK_S - 0.5, screen

    now = snapshot(profctl, *target)
    states = {process["pid"]: process["threads"][0]["state"] for process in now["processes"]}
    assert [pid for pid in sorted(states) if states[pid] == "waiting"] == sorted(queue)
    assert states[holder] == "blocked"
    assert steady_kinds(now) == ["contention"]
