"""What a stall tells of other processes, and to whom."""

import json
import shutil

from harness import NOBODY, Daemon, wait_until
from harness.process import FAVOURED
from harness.stalls import begin_injecting, stalls_of
from harness.users import AS_NOBODY


def start_waiting_for_children(spawn, build, *prefix):
    server = spawn(*FAVOURED, *prefix, build.workload("stalling"), "loop", 1, 100, "child")
    begin_injecting(server.wait_ready().favour())
    return server


def stalls(profctl, server):
    answer = profctl.run("report", "--pid", server.pid, "--last", "1h", "--format", "json")
    return stalls_of(json.loads(answer.stdout)) if answer.returncode == 0 else []


def commands(profctl, server):
    return [stall["child"].get("command") for stall in stalls(profctl, server) if "child" in stall]


def test_anothers_child_and_holder_are_hidden_now_and_in_history(build, spawn, scratch):
    # A program that its user may run but not read is not theirs to see.
    shutil.copy(shutil.which("sleep") or "sleep", scratch / "sleep")
    (scratch / "sleep").chmod(0o711)
    flags = ("--state-dir", scratch / "state")

    def assert_hidden(user):
        assert commands(user, parent) and "sleep" not in str(commands(user, parent))
        assert [stall for stall in stalls(user, waiter) if "lock" in stall]
        for pid in (parent.pid, waiter.pid):
            for form in ("text", "json"):
                report = user("report", "--pid", pid, "--last", "1h", "--format", form)
                assert "secret" not in report and "sleep 0." not in report

    def root_sees_several(root):
        held = [s for s in stalls(root, waiter) if "hold_in_secret" in s.get("holder_frames", ())]
        return len(held) > 2 and str(commands(root, parent)).count("sleep 0.") > 2

    with Daemon(build, *flags, config="history_window = 1s") as daemon:
        daemon.process.favour()
        parent = start_waiting_for_children(spawn, build, *AS_NOBODY, "env", f"PATH={scratch}")
        waiter = spawn(*FAVOURED, build.workload("foreign_holder"), NOBODY.uid)
        waiter.wait_ready().favour()
        # A user is not given the window in which the process became theirs.
        wait_until(lambda: root_sees_several(daemon.profctl), "children and holders", 0.3)
        assert_hidden(daemon.profctl.as_user(NOBODY))
        parent.kill(), waiter.kill()
    with Daemon(build, *flags) as daemon:
        assert_hidden(daemon.profctl.as_user(NOBODY))


def test_without_command_lines_a_child_has_only_its_name(build, spawn, start_daemon):
    profctl = start_daemon(config="record_command_lines = no").profctl
    server = start_waiting_for_children(spawn, build)
    wait_until(lambda: "sleep" in commands(profctl, server), "a stall", 0.3)
    assert set(commands(profctl, server)) <= {"sleep", "stalling", "loop"}
