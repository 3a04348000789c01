"""profctl without a command: the host's findings and busiest services, on one screen."""

import json
import shlex
from pathlib import Path

from harness import NOBODY, wait_until
from harness.errors import error_line


def overview(profctl, *args):
    return json.loads(profctl("--format", "json", *args))


def services(profctl):
    return {(row["kind"], row["name"]): row for row in overview(profctl)["services"]}


def screen(profctl):
    lines = profctl().splitlines()
    assert sum(max(len(line) - 1, 0) // 80 + 1 for line in lines) <= 23
    assert all(len(line) <= 80 for line in lines if "Next: " not in line)
    return "\n".join(lines)


def test_services_are_units_and_else_names(start_daemon, build, workload, cgroups):
    profctl = start_daemon().profctl
    procs = cgroups.procs_file("system.slice/shop.service")
    script = 'echo $$ > "$0" && exec "$1"'
    for _ in range(2):
        workload(Path("/bin/sh"), "-c", script, procs, build.workload("spin")).burn(0.3).freeze()
    loner = workload("spin", **NOBODY.options).burn(0.1).freeze()

    running = [row["running_ns"] for row in overview(profctl)["services"]]
    assert running == sorted(running, reverse=True)
    shop = services(profctl)["unit", "shop.service"]
    assert shop["n_processes"] >= 2 and shop["running_ns"] > 0.5e9
    assert shop["next_command"] == "profctl report --unit shop.service --last 15m"
    assert "inner" in profctl(*shlex.split(shop["next_command"])[1:])
    assert "of yours" not in screen(profctl)

    theirs = profctl.as_user(NOBODY)
    assert "shop" not in json.dumps(overview(theirs))
    text = screen(theirs)
    assert "of yours" in text and "% inner" in text
    # The tests themselves may run in a unit or a container.
    (process,) = theirs.report("--pid", loner.pid, "--comm", "spin")["processes"]
    kind = next(key for key in ("container", "unit", "comm") if process.get(key))
    assert services(theirs)[kind, process[kind]]["running_ns"] > 0.08e9


def test_many_findings_fit_one_screen_each_with_its_command(start_daemon, workload):
    profctl = start_daemon().profctl
    assert "deadlock" not in screen(profctl)
    for case in ("two", "three", "join", "rwlock", "timed"):
        workload("deadlock", case)
    for _ in range(2):
        workload("spin").freeze()

    def is_crowded():
        found = overview(profctl)
        kinds = {finding["kind"] for finding in found["findings"]}
        return kinds >= {"deadlock", "stopped"} and found.get("findings_omitted")

    wait_until(is_crowded, "more findings than there is room for", 0.3)
    text = screen(profctl)
    shown = text.partition("Findings")[2].split("\n\n")[0].split("\n")[1:]
    assert shown[0].startswith("deadlock") and "more not shown" in text and "% CPU" in text
    commands = [line.partition("Next: ")[2] for line in shown if "Next: " in line]
    assert len(commands) == sum(not line.startswith((" ", "Next: ")) for line in shown) > 1
    assert "deadlock" in profctl(*shlex.split(commands[0])[1:])
    assert profctl.run("--fail-on", "deadlock").returncode == 4


def test_without_a_daemon(offline):
    assert "systemctl start profd" in error_line(offline.as_user(NOBODY).run(), 1)
    result = offline.run("--duration", "200ms")
    assert result.returncode == 0 and "private" in result.stderr
    assert "systemctl start profd" in result.stdout and "profctl --help" in result.stdout


def test_wrong_usage(offline):
    for line, named in (("--format csv", "json"), ("--last 5m ps", "before"), ("-- true", "report")):
        assert named in error_line(offline.run(*line.split()), 2)
