"""Whether stalls are found, with their true times, and whether history still has them later."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from harness import Build, Daemon, Processes, Profctl, wait_until
from harness.process import FAVOURED
from harness.sandbox import make_directory
from harness.stalls import (
    CLOCK_NOISE_NS,
    KINDS,
    Absence,
    StallingRedis,
    age_store,
    begin_injecting,
    describe,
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
from meter import DEFAULTS
from scenario import Row, Settings, table

N_INJECTED = 50
# For a thread's habits to be known before its first stall, and for its last one to be seen to end.
MARGIN_S = 3


@dataclass(frozen=True)
class Question:
    arguments: tuple[object, ...]
    stalls: list[Any]
    findings: list[str]

    @classmethod
    def ask(cls, profctl: Profctl, *arguments: object) -> "Question":
        report = profctl.report(*arguments)
        return cls(arguments, stalls_of(report), [f["text"] for f in stall_findings(report)])

    @classmethod
    def about(cls, profctl: Profctl, pid: int, since_s: float) -> "Question":
        period = ("--since", f"@{since_s}", "--until", f"@{time.time()}")
        return cls.ask(profctl, "--pid", pid, *period)


def score(title: str, truth: Sequence[Absence], stalls: Sequence[Any]) -> list[str]:
    planned = [absence for absence in truth if absence.kind != "unplanned"]
    pairs = pair(truth, stalls)
    right = [absence for absence, stall in pairs if absence.is_within(stall)]
    # A thread that causes a stall leaves its own usual wait to do so, and keeps no log.
    logged = {absence.tid for absence in truth}
    others = [stall for stall in stalls if stall["tid"] not in logged]
    false = [stall for stall in unfounded(truth, stalls) if stall["tid"] in logged]
    goal = 48 if len(planned) == N_INJECTED else None
    rows = [
        Row(f"  found, of {len(planned)}", "", len(pairs), at_least=goal),
        Row("  start and duration inside the uncertainty", "", len(right), at_least=goal),
        Row("  false", "", len(false), below=1),
        Row("  in other threads, not judged", "", len(others)),
    ]
    if pairs:
        errors = [abs(stall["duration_ns"] - absence.duration_ns) for absence, stall in pairs]
        uncertainties = [stall["uncertainty_ns"] for _, stall in pairs]
        rows.append(Row("  median uncertainty", "ms", median(uncertainties) / 1e6))
        rows.append(Row("  median error of the duration", "ms", median(errors) / 1e6))
    lines = table(title, rows, rival="")
    for absence in planned:
        if absence not in right:
            seen = [describe(stall) for stall in stalls if absence.overlaps(stall)]
            lines.append(f"  {absence}: {'; '.join(seen) or 'missed'}")
    lines += [f"  false: {describe(stall)}" for stall in false]
    return [*lines, *(f"  other: {describe(stall)}" for stall in others)]


def judge_screen(daemon: Daemon, question: Question, period_s: float, *words: str) -> list[str]:
    screen = daemon.profctl("report", "--brief", *question.arguments)
    periods = [stated_period_s(text) or 0 for text in question.findings]
    checks = {
        "a stall finding": bool(question.findings),
        f"a period of {period_s:g} s": any(abs(p / period_s - 1) < 0.05 for p in periods),
        **{word: word in " ".join(screen.split()) for word in words},
    }
    verdicts = [f"  first screen, {name}: {'met' if checks[name] else 'MISSED'}" for name in checks]
    return [*verdicts, *(f"  | {line}" for line in screen.splitlines())]


def measure_redis(settings: Settings, daemon: Daemon) -> tuple[list[str], Question]:
    with Processes() as spawn:
        # On a busy machine KEYS would otherwise outlast its period.
        redis = StallingRedis(spawn, *FAVOURED)
        redis.server.favour()
        # Filling it was a stall too, which is over before the period begins.
        time.sleep(MARGIN_S)
        since_s = time.time()
        truth = redis.keys_every(2, max(round(settings.seconds / 2), 5))
        time.sleep(1)
        question = Question.about(daemon.profctl, redis.server.pid, since_s)
        title = f"Redis, KEYS of {median(a.duration_ns for a in truth) / 1e6:.0f} ms every 2 s"
        screen = judge_screen(daemon, question, 2, "keysCommand")
    return [*score(title, truth, question.stalls), *screen], question


def measure_node(settings: Settings, daemon: Daemon) -> tuple[list[str], Question]:
    with Processes() as spawn:
        node = start_stalling_node(spawn, 4)
        since_s = time.time()
        count = max(round(settings.seconds / 4), 5)
        truth = [Absence.parse(node.read_line()) for _ in range(count)]
        time.sleep(1)
        question = Question.about(daemon.profctl, node.pid, since_s)
        screen = judge_screen(daemon, question, 4, "sleep 0.3", "rotateLogs")
    title = "Node, execFileSync of 300 ms every 4 s"
    return [*score(title, truth, question.stalls), *screen], question


def measure_injected(settings: Settings, daemon: Daemon, shape: str) -> tuple[list[str], Question]:
    seed = time.time_ns() % 10_000
    with Processes() as spawn:
        server = spawn(settings.build.workload("stalling"), shape, seed, N_INJECTED, *KINDS)
        server.wait_ready()
        since_s = time.time()
        time.sleep(MARGIN_S)
        begin_injecting(server)
        truth = read_truth(server)
        time.sleep(1)
        question = Question.about(daemon.profctl, server.pid, since_s)
    return score(f"Injected into the {shape}, seed {seed}", truth, question.stalls), question


def are_alike(stall: Any, other: Any) -> bool:
    """Merged windows give a dead thread no TID."""
    keys = (stall.keys() | other.keys()) - {"start", "group", "tid"}
    is_same_time = abs(start_ns(stall) - start_ns(other)) < CLOCK_NOISE_NS
    return is_same_time and all(stall.get(key) == other.get(key) for key in keys)


def ask_again(build: Build, state: Path, tier: int, questions: Sequence[Question]) -> list[Row]:
    """A period in history is widened to whole windows, which may bring more stalls with it."""
    began_s = time.time()
    # Short windows, because only a few old ones are merged after each.
    with Daemon(build, "--state-dir", state, config="history_window = 100ms") as daemon:
        wait_until(lambda: min(tiers_until(state, began_s)) >= tier, "the windows to merge", 0.2)
        again = [Question.ask(daemon.profctl, *question.arguments) for question in questions]

    before = [stall for question in questions for stall in question.stalls]
    after = [stall for question in again for stall in question.stalls]
    same = sum(any(are_alike(stall, other) for other in after) for stall in before)
    with_findings = sum(bool(question.findings) for question in again)
    return [
        Row(f"    stalls unchanged, of {len(before)}", "", same, at_least=max(len(before), 1)),
        Row("    targets with a stall finding", "", with_findings, at_least=len(questions)),
    ]


def measure_history(build: Build, state: Path, questions: Sequence[Question]) -> list[str]:
    rows = []
    for tier, (label, hours) in enumerate((("at once", 0), ("an hour on", 1.1), ("a day on", 24))):
        age_store(state, hours)
        rows += [Row(f"  {label}", "", None), *ask_again(build, state, tier, questions)]
    return table("From history, with a new daemon", rows, rival="")


def run(settings: Settings) -> list[str]:
    measures: list[Callable[[Settings, Daemon], tuple[list[str], Question]]] = [
        measure_redis,
        measure_node,
        lambda settings, daemon: measure_injected(settings, daemon, "loop"),
        lambda settings, daemon: measure_injected(settings, daemon, "pool"),
    ]
    state = make_directory("stalls") / "state"
    with Daemon(settings.build, "--state-dir", state, config=DEFAULTS) as daemon:
        results = [measure(settings, daemon) for measure in measures]
    history = measure_history(settings.build, state, [question for _, question in results])
    return [*(line for lines, _ in results for line in (*lines, "")), *history]
