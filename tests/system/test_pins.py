"""pin_sweep: a unit is swept at its own rate, whatever the rest of the host gets."""

from pathlib import Path

import pytest
from harness import wait_until

SLOW_HOST = "sweep_frequency = 1\n"
PINNED_HZ = 99
# Far above the host's one sweep a second, and far below the pin even on a loaded machine.
CLEARLY_PINNED_HZ = 15


@pytest.fixture
def run_in(workload, cgroups):
    """Starts, in a cgroup, a shell that keeps waking and going back to sleep."""

    def run(path):
        script = 'echo $$ > "$0" && echo ready && while :; do read -t 0.002; done'
        return workload(Path("/bin/bash"), "-c", script, cgroups.procs_file(path))

    return run


def await_pins(profctl, counts):
    def processes():
        return [pin["processes"] for pin in profctl.status()["pins"]]

    wait_until(lambda: processes() == counts, f"pins with {counts} processes", 0.1)


def sweep_hz(profctl, process):
    return profctl.report("--pid", process.pid, "--last", "1s")["quality"]["sweep_hz"]


def test_a_unit_that_starts_later_is_pinned_until_a_reload(start_daemon, run_in):
    pins = f"pin_sweep = shop-* 2\npin_sweep = shop-web {PINNED_HZ}\n"
    daemon = start_daemon(config=SLOW_HOST + pins)
    profctl = daemon.profctl
    assert "shop-web at 99 Hz: no process" in profctl("status")
    assert profctl.status()["pinned_sweeps"] == 0

    web, other = (run_in(f"system.slice/{name}.service") for name in ("shop-web", "mail"))
    await_pins(profctl, [0, 1])
    wait_until(lambda: profctl.status()["pinned_sweeps"] > 150, "pinned sweeps", 0.2)
    assert sweep_hz(profctl, web) > CLEARLY_PINNED_HZ > sweep_hz(profctl, other)
    status = profctl.status()
    assert status["pinned_cpu_ns"] > 0 and status["pins"][1]["achieved_hz"] > CLEARLY_PINNED_HZ
    assert "shop-web at 99 Hz: 1 process, swept at" in profctl("status")

    daemon.reload(SLOW_HOST + f"pin_sweep = mail.service {PINNED_HZ}\n")
    await_pins(profctl, [1])
    wait_until(
        lambda: sweep_hz(profctl, other) > CLEARLY_PINNED_HZ > sweep_hz(profctl, web),
        "the rates to change places",
        0.3,
    )
    other.kill()
    await_pins(profctl, [0])


def test_the_governor_spares_a_pin(start_daemon, run_in):
    budget = "cpu_budget = 0.00001%\nbudget_window = 1s\n"
    profctl = start_daemon(config=budget + f"pin_sweep = db {PINNED_HZ}\n").profctl
    process = run_in("system.slice/db.service")

    wait_until(lambda: profctl.status()["sweep_slowdown"] >= 4, "slower sweeps", 0.2)
    wait_until(lambda: sweep_hz(profctl, process) > 2 * CLEARLY_PINNED_HZ, "the pin's rate", 0.3)
