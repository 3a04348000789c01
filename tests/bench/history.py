"""What history takes on disk, and how soon a week of it answers."""

import tempfile
import time
from pathlib import Path
from statistics import median

from cost import memory_bytes
from harness import Daemon, Processes
from harness.programs import Postgres
from scenario import FREQUENCY_HZ, Row, Settings, table, time_ms

MIB = 2**20
DAYS = 7
HOUR_S = 3600
SERVICE_PID = 1000
PERIODS = (("hour", 1, 200), ("day", 24, 2000), ("week", 24 * DAYS, None))
IDLE_WRITER_NS = 20_000_000
RESET_PEAK = "5"  # proc_pid_clear_refs(5)
SLACK_MIB = 8  # for the code that a first query pages in, and the samples taken meanwhile


def disk_bytes(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.iterdir())


def writer_cpu_ns(pid: int) -> int:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    writer = next(task for task in tasks if (task / "comm").read_text() == "history\n")
    return int((writer / "schedstat").read_text().split()[0])


def measure_pgbench(settings: Settings) -> list[Row]:
    with Processes() as spawn:
        Postgres(spawn, scale=10).start_pgbench(clients=8)
        with Daemon(settings.build, "--freq", FREQUENCY_HZ) as daemon:
            time.sleep(settings.seconds)
            status = daemon.profctl.status()
            share = writer_cpu_ns(daemon.pid) / status["uptime_ns"] / status["cpus"]
    per_sample = disk_bytes(daemon.directory / "state") / status["cpu_samples"]
    return [
        Row("  on disk, per CPU sample", "B", per_sample, below=32),
        Row("  the writer's share of the machine", "%", 100 * share, below=0.15),
    ]


def status_mib(pid: int, key: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:")) / 1024


def await_rest(pid: int) -> None:
    """Until the writer has folded the windows that came of age before the daemon started."""
    before = -IDLE_WRITER_NS
    while (now := writer_cpu_ns(pid)) - before >= IDLE_WRITER_NS:
        before = now
        time.sleep(2)


def measure_report(daemon: Daemon, runs: int, since: int, until: int) -> tuple[float, float, float]:
    """Its milliseconds, and the MiB of all of profd at their peak and afterwards."""
    period = ("--since", f"@{since}", "--until", f"@{until}")
    Path(f"/proc/{daemon.pid}/clear_refs").write_text(RESET_PEAK)
    ms = median(
        time_ms(lambda: daemon.profctl("report", "--pid", SERVICE_PID, *period))
        for _ in range(runs)
    )
    time.sleep(0.5)
    after = memory_bytes(daemon.pid) / MIB
    return ms, after + status_mib(daemon.pid, "VmHWM") - status_mib(daemon.pid, "VmRSS"), after


def measure_reports(settings: Settings, state: Path, end: int) -> list[Row]:
    with Daemon(settings.build, "--state-dir", state, config="history_size = 64G") as daemon:
        time.sleep(1)
        await_rest(daemon.pid)
        resting = memory_bytes(daemon.pid) / MIB
        rows = [Row("  memory at rest", "MiB", resting)]
        for name, hours, limit_ms in PERIODS:
            ms, peak, after = measure_report(daemon, settings.runs, end - hours * HOUR_S, end)
            rows += [
                Row(f"  report on the last {name} of one process", "ms", ms, below=limit_ms),
                Row("    memory at its peak", "MiB", peak),
                Row("    memory afterwards", "MiB", after, below=round(resting + SLACK_MIB)),
            ]
    return rows


def measure_week(settings: Settings, state: Path) -> list[Row]:
    generator = settings.build.directory / "tests/generate-history"
    with Processes() as spawn:
        process = spawn(generator, state, DAYS)
        end = int(process.popen.communicate()[0])
    size = Row("  on disk", "MiB", disk_bytes(state) / MIB, below=512)
    return [size, *measure_reports(settings, state, end)]


def run_pgbench(settings: Settings) -> list[str]:
    return table(f"history of {settings.seconds:g} s of pgbench", measure_pgbench(settings))


def run_week(settings: Settings) -> list[str]:
    with tempfile.TemporaryDirectory(dir=settings.build.directory) as state:
        return table("a generated week of 64 busy cores", measure_week(settings, Path(state)))
