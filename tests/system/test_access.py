"""Who may see what, with real users."""

import os
import shutil
import subprocess
import time

import pytest
from harness import Daemon, User, wait_until
from harness.errors import error_line
from harness.users import ALICE, BOB, GROUP
from harness.varlink import Client

OPERATOR = User(61003, 61003, (60999, GROUP))
WITH_CAP_KILL = ("--inh-caps=+kill", "--ambient-caps=+kill")
METHODS = ("Report", "GetProfile", "Attach", "Stacks", "FindStall")


@pytest.fixture(scope="module")
def daemon(build):
    with Daemon(build, "--freq", 999, config=f"group = {GROUP}") as started:
        yield started


def assert_hidden(daemon, user, pid):
    for method in METHODS:
        for selection in ({"pid": pid}, {"tid": pid}):
            with Client(daemon.socket, user) as client:
                refusal = client.refusal(method, selection=selection)
                assert refusal == "PermissionDenied", (method, selection)
    with Client(daemon.socket, user) as client:
        refusal = client.refusal("Stacks", selection={"pid": pid}, at_unix_ns=time.time_ns())
        assert refusal == "PermissionDenied"


def test_users_see_their_own_processes_without_kernel_frames(profctl, workload):
    target = workload("read_file", "/dev/zero", **ALICE.options).burn(0.3).freeze()
    own = profctl.as_user(ALICE).samples("--pid", target.pid)
    assert any("read_again" in stack.user for stack in own)
    assert not any(stack.kernel for stack in profctl.as_user(ALICE).folded("--pid", target.pid))
    assert any(stack.kernel for stack in profctl.samples("--pid", target.pid))


@pytest.mark.parametrize("member", [OPERATOR, User(61004, GROUP)], ids=["supplementary", "primary"])
def test_members_of_the_group_see_everything(profctl, workload, member):
    target = workload("read_file", "/dev/zero").burn(0.3).freeze()
    assert any(stack.kernel for stack in profctl.as_user(member).samples("--pid", target.pid))


def test_the_group_is_profd_by_default(start_daemon, scratch):
    (scratch / "group").write_text(f"root:x:0:\nprofd:x:{GROUP}:\n")
    script = f'mount --bind {scratch}/group /etc/group && exec "$@"'
    profctl = start_daemon(prefix=["unshare", "--mount", "sh", "-c", script, "sh"]).profctl
    assert profctl.as_user(OPERATOR).status()["privileged"]
    assert not profctl.as_user(ALICE).status()["privileged"]


def test_anothers_process_is_refused_by_every_method(daemon, profctl, workload):
    target = workload("spin", "bobs-secret", **BOB.options).burn(0.1).freeze()
    assert_hidden(daemon, ALICE, target.pid)
    line = error_line(profctl.as_user(ALICE).run("report", "--pid", target.pid), 1)
    assert str(target.pid) in line and "secret" not in line
    target.kill()
    error_line(profctl.as_user(ALICE).run("report", "--pid", target.pid), 1)


def test_a_wide_selection_leaves_others_out(daemon, profctl, workload):
    own = workload("spin", **ALICE.options).burn(0.1).freeze()
    bobs = workload("twin", "bobs-secret", **BOB.options).burn(0.1).freeze()
    alice = profctl.as_user(ALICE)
    pids = {process["pid"] for process in alice.report("--all")["processes"]}
    assert own.pid in pids and not pids & {bobs.pid, os.getpid()}
    assert "twin" not in alice("export", "--all")
    error_line(alice.run("report", "--comm", "twin"), 3)
    with Client(daemon.socket, ALICE) as client:
        assert client.refusal("Report", selection={"cmdline": "*twin bobs-secret"}) == "NoMatch"


@pytest.mark.parametrize(
    "credentials",
    [
        [f"--ruid={ALICE.uid}", f"--euid={BOB.uid}", f"--regid={ALICE.gid}"],
        [f"--reuid={ALICE.uid}", f"--regid={BOB.gid}"],
        [f"--reuid={ALICE.uid}", f"--regid={ALICE.gid}", *WITH_CAP_KILL],
    ],
    ids=["another UID", "another GID", "a capability"],
)
def test_a_process_with_more_rights_than_its_user_is_refused(
    daemon, build, spawn, require, credentials
):
    target = spawn(require("setpriv"), "--clear-groups", *credentials, build.workload("spin"))
    assert_hidden(daemon, ALICE, target.wait_ready().burn(0.1).freeze().pid)


def test_a_users_own_setuid_program_is_refused(daemon, build, workload, scratch):
    program = scratch / "setuid"
    shutil.copy(build.workload("spin"), program)
    program.chmod(0o4755)
    target = workload(program, **ALICE.options).burn(0.1).freeze()
    if os.stat(f"/proc/{target.pid}").st_uid != 0:
        pytest.skip("set-user-ID programs have no effect here")
    with Client(daemon.socket, ALICE) as client:
        assert client.refusal("Attach", selection={"pid": target.pid}) == "PermissionDenied"
    # What the process did as Alice, before its exec, is hers to see.
    assert "inner" not in daemon.profctl.as_user(ALICE).run("export", "--pid", target.pid).stdout
    assert "inner" in daemon.profctl("export", "--pid", target.pid)


def test_a_user_profiles_a_command_at_a_capped_rate(profctl, build):
    command = (build.workload("brief"), 100)
    result = profctl.as_user(ALICE).run("export", "--freq", 5000, "--", *command)
    assert result.returncode == 0 and "main;brief_work" in result.stdout
    assert "sampling at 999 Hz" in result.stderr


def test_only_the_privileged_get_any_rate(daemon):
    for user, granted in ((ALICE, 999), (OPERATOR, 5000)):
        with Client(daemon.socket, user) as client:
            assert client.call("Attach", frequency_hz=5000) == {"frequency_hz": granted}


def test_status_says_nothing_of_others_processes(profctl):
    census = {"processes", "threads", "modules", "leases", "worker_pids"}
    assert census <= set(profctl.status())
    assert not census & set(profctl.as_user(ALICE).status())


def test_a_user_at_the_limit_locks_out_nobody_else(daemon, profctl):
    # A new user, since the daemon may not have seen the end of another's last connection yet.
    hoarder = User(61005, 61005)
    hoard = [Client(daemon.socket, hoarder) for _ in range(16)]
    assert "16 connections" in error_line(profctl.as_user(hoarder).run("status"), 1)
    profctl.as_user(BOB).status()
    profctl.report("--all")
    for client in hoard:
        client.close()
    wait_until(lambda: profctl.as_user(hoarder).run("status").returncode == 0, "a free connection")


def test_a_client_in_an_inner_pid_namespace_is_refused(profctl):
    argv = ["unshare", "--pid", "--fork", profctl.program, "report", "--pid", "1"]
    result = subprocess.run(argv, env=profctl.env, capture_output=True, text=True)
    assert "PID namespace" in error_line(result, 1)


def test_a_client_in_an_outer_pid_namespace_is_refused(start_daemon):
    inner = start_daemon(prefix=["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"])
    result = inner.profctl.run("report", "--pid", 1)
    inner.kill()
    assert "PID namespace" in error_line(result, 1)
