"""Stalls of real servers and of workloads that know the truth, as they happen and from history."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from harness import NOBODY, Daemon, Processes, User, wait_until
from harness.process import FAVOURED
from harness.programs import start_gxx
from harness.sandbox import make_directory
from harness.stalls import (
    CLOCK_NOISE_NS,
    KINDS,
    Absence,
    StallingRedis,
    age_store,
    begin_injecting,
    pair,
    read_truth,
    stall_findings,
    stalls_of,
    start_ns,
    start_stalling_node,
    stated_period_s,
    tiers_until,
    unfounded,
)
from harness.users import AS_NOBODY
from harness.waits import mentions

PERIOD_S = 2
N_PERIODS = 6
SHAPES = ("loop", "pool")
CONFIG = "history_window = 1s"


@dataclass
class Target:
    pid: int
    truth: list[Absence]
    selection: tuple[object, ...]


class Scene:
    """One daemon has watched all the targets stall at the same time. They have ended."""

    def __init__(self, build):
        self.build, self.state = build, make_directory("stalls") / "state"
        self.daemon = None

    def start_daemon(self, config=CONFIG):
        if self.daemon:
            self.daemon.stop()
        self.daemon = Daemon(self.build, "--state-dir", self.state, config=config)
        self.daemon.process.favour()

    def play(self, spawn):
        redis = StallingRedis(spawn, *FAVOURED)
        self.start_daemon()
        program = self.build.workload("stalling")
        servers = {
            "redis": redis.server,
            "node": start_stalling_node(spawn, PERIOD_S, *FAVOURED),
            "loop": spawn(*FAVOURED, *AS_NOBODY, program, "loop", 1, 10, *KINDS).wait_ready(),
            "pool": spawn(*FAVOURED, program, "pool", 2, 10, *KINDS).wait_ready(),
        }
        for server in servers.values():
            server.favour()
        with ThreadPoolExecutor() as threads:
            keys = threads.submit(redis.keys_every, PERIOD_S, N_PERIODS + 1)
            truth = {"node": [Absence.parse(servers["node"].read_line())]}
            for shape in SHAPES:
                begin_injecting(servers[shape])
            truth |= {shape: read_truth(servers[shape]) for shape in SHAPES}
            truth["node"] += [Absence.parse(servers["node"].read_line()) for _ in range(N_PERIODS)]
            truth["redis"] = keys.result()
        # The last stall ends only when its thread is seen to be idle again.
        time.sleep(0.5)
        period = ("--last", "2d")
        self.targets = {
            name: Target(server.pid, truth[name], ("--pid", server.pid, *period))
            for name, server in servers.items()
        }

    def report(self, name, user=None):
        return self.daemon.profctl.as_user(user).report(*self.targets[name].selection)

    def first_screen(self, name):
        text = self.daemon.profctl("report", "--brief", *self.targets[name].selection)
        print(text)
        return " ".join(text.split())

    def found(self, name, kind=None):
        pairs = pair(self.targets[name].truth, stalls_of(self.report(name)))
        return [(absence, stall) for absence, stall in pairs if kind in (None, absence.kind)]

    def injected(self, kind):
        """Four of each kind were."""
        stalls = [stall for shape in SHAPES for _, stall in self.found(shape, kind)]
        assert len(stalls) >= 2
        return stalls


@pytest.fixture(scope="module")
def scene(build, require):
    require("redis-server"), require("node")
    played = Scene(build)
    try:
        with Processes() as spawn:
            played.play(spawn)
        yield played
    finally:
        if played.daemon:
            played.daemon.stop()


def most(values):
    """A busy machine may rob any one stall of its samples."""
    values = list(values)
    return 2 * sum(map(bool, values)) >= len(values) > 0


def assert_first_screen(scene, name, *words):
    screen = scene.first_screen(name)
    texts = [" ".join(finding["text"].split()) for finding in stall_findings(scene.report(name))]
    texts = [text for text in texts if all(word in text for word in words)]
    assert texts and texts[0] in screen
    assert stated_period_s(texts[0]) == pytest.approx(PERIOD_S, rel=0.15)


def assert_real_programs(scene):
    assert_first_screen(scene, "redis", "keysCommand")
    assert_first_screen(scene, "node", "sleep 0.3", "rotateLogs")


def test_the_first_screens_of_redis_and_node(scene):
    assert_real_programs(scene)


def test_a_script_can_fail_on_a_stall(scene):
    arguments = ("report", "--fail-on", "stall", *scene.targets["redis"].selection)
    assert scene.daemon.profctl.run(*arguments).returncode == 4


@pytest.mark.parametrize("shape", SHAPES)
def test_the_truth_is_inside_the_uncertainty(scene, shape):
    pairs = scene.found(shape)
    assert len(pairs) >= 7, stalls_of(scene.report(shape))
    wrong = [(a, stall) for a, stall in pairs if not a.is_within(stall, slack_ns=a.delay_ns)]
    assert len(wrong) <= 1, wrong
    assert most(stall["uncertainty_ns"] < absence.duration_ns for absence, stall in pairs)


@pytest.mark.parametrize("kind", KINDS)
def test_state_and_path(scene, kind):
    stalls = scene.injected(kind)
    states = ("running", "runnable") if kind == "running" else ("blocked", "waiting")
    assert most(stall["state"] in states for stall in stalls), stalls
    assert most(f"stall_{kind}" in stall["frames"] for stall in stalls), stalls
    others = {f"stall_{other}" for other in KINDS if other != kind}
    assert not [stall for stall in stalls if others & set(stall["frames"])]


def test_a_lock_and_its_holder(scene):
    def names_both(stall, holder):
        lock = stall.get("lock", {})
        return (lock.get("name"), lock.get("holder_tid")) == ("table_lock", holder)

    held = [(s, scene.targets[name].pid) for name in SHAPES for _, s in scene.found(name, "mutex")]
    assert most(names_both(stall, holder) for stall, holder in held), held
    assert most("hold_table" in stall.get("holder_frames", ()) for stall, _ in held), held


def test_a_descriptor(scene):
    stalls = scene.injected("pipe")
    assert most(stall.get("lock", {}).get("kind") == "pipe" for stall in stalls), stalls


def test_a_child_and_its_command(scene):
    stalls = scene.injected("child")
    assert most(mentions(s.get("child", {}).get("command", ""), "sleep") for s in stalls), stalls
    assert not [s for kind in KINDS[:-1] for s in scene.injected(kind) if "child" in s]


@pytest.mark.parametrize("shape", SHAPES)
def test_no_stall_is_invented(scene, shape):
    """A busy machine holds up threads in earnest, but only the server's own log that."""
    stalls = [s for s in stalls_of(scene.report(shape)) if s["thread"] in ("loop", "worker")]
    invented = unfounded(scene.targets[shape].truth, stalls)
    assert stalls and not [stall for stall in invented if stall["state"] != "runnable"]


def assert_users_view(scene):
    roots, theirs = stalls_of(scene.report("loop")), stalls_of(scene.report("loop", NOBODY))
    # History gives a user only the windows throughout which the process was theirs.
    durations = [[stall["duration_ns"] for stall in view[-5:]] for view in (roots, theirs)]
    assert durations[0] and durations[0] == durations[1]
    assert "do_syscall_64" in str(roots) and "do_syscall_64" not in str(theirs)
    stranger = scene.daemon.profctl.as_user(User(4242, 4242))
    answer = stranger.run("report", "--all", "--last", "2d", "--format", "json")
    assert answer.returncode in (0, 3), answer.stderr
    assert "stall_" not in answer.stdout and "sleep 0." not in answer.stdout


def test_a_user_sees_their_own_stalls_without_kernel_frames(scene):
    assert_users_view(scene)


def test_history_gives_the_same_answers_as_its_windows_merge(scene):
    def answers():
        keys = ("duration_ns", "uncertainty_ns", "state", "frames", "lock", "child")
        found = {name: scene.found(name) for name in scene.targets}
        stalls = [stall for pairs in found.values() for _, stall in pairs]
        assert all(found.values())
        return [[stall.get(key) for key in keys] for stall in stalls], list(map(start_ns, stalls))

    facts, starts_ns = answers()
    for tier, hours in enumerate((0, 1.1, 24)):
        scene.daemon.stop()
        stopped_s = time.time()
        age_store(scene.state, hours)
        scene.start_daemon("history_window = 100ms")
        wait_until(lambda: min(tiers_until(scene.state, stopped_s)) >= tier, "a merge", 0.1)
        assert answers() == (facts, pytest.approx(starts_ns, abs=CLOCK_NOISE_NS))
        assert_real_programs(scene)
        assert_users_view(scene)


def test_a_private_daemon_gives_the_command_of_a_child_that_it_does_not_sample(
    offline, spawn, build
):
    server = spawn(*FAVOURED, build.workload("stalling"), "loop", 1, 100, "child")
    begin_injecting(server.wait_ready().favour())

    def commands():
        stalls = stalls_of(offline.report("--pid", server.pid, "--duration", "3s"))
        found = [stall["child"]["command"] for stall in stalls if "child" in stall]
        return [command for command in found if command.startswith("sleep")]

    assert all(command.startswith("sleep 0.") for command in wait_until(commands, "a stall"))


def test_a_loop_that_only_waits_for_children_states_what_could_be_missed(start_daemon, spawn, require):
    require("node")
    profctl = start_daemon().profctl
    script = "setInterval(() => require('child_process').execFileSync('sleep', ['0.3']), 1500)"
    node = spawn(*FAVOURED, "node", "-e", script).favour()

    def summary():
        stalls = profctl.report("--pid", node.pid, "--tid", node.pid, "--last", "5m")["stalls"]
        return stalls if stalls["count"] else None

    assert wait_until(summary, "a stall", 0.3)["shortest_visible_ns"]


def test_steady_work_and_rest_are_no_stalls(start_daemon, workload, spawn):
    daemon = start_daemon()
    workload("pool", 4)
    workload("stalling", "loop", 1, 0, "running")
    compiler = start_gxx(spawn)
    compiler.root.favour()
    compiler.burn(2)
    report = daemon.profctl.report("--all")
    assert report["stalls"]["shortest_visible_ns"]
    ours = ("pool", "stalling", "sh", "g++", "cc1plus", "as")
    stalls = [stall for stall in stalls_of(report) if stall["comm"] in ours]
    # A busy machine can keep any thread from a CPU.
    assert not [stall for stall in stalls if stall["state"] != "runnable"]
