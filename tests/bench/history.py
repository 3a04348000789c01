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


def measure_week(settings: Settings, state: Path) -> list[Row]:
    generator = settings.build.directory / "tests/generate-history"
    with Processes() as spawn:
        process = spawn(generator, state, DAYS)
        end = int(process.popen.communicate()[0])
    rows = [Row("  on disk", "MiB", disk_bytes(state) / MIB, below=512)]
    with Daemon(settings.build, "--state-dir", state, config="history_size = 64G") as daemon:

        def report_ms(hours: int) -> float:
            period = ("--since", f"@{end - hours * HOUR_S}", "--until", f"@{end}")
            return median(
                time_ms(lambda: daemon.profctl("report", "--pid", SERVICE_PID, *period))
                for _ in range(settings.runs)
            )

        rows.append(Row("  report on the last hour of one process", "ms", report_ms(1), below=200))
        after_hour = memory_bytes(daemon.pid)
        rows.append(Row("  report on its last day", "ms", report_ms(24), below=2000))
        rows.append(Row("  report on its week", "ms", report_ms(24 * DAYS)))
        rows.append(Row("  memory after the hour", "MiB", after_hour / MIB))
        rows.append(Row("  memory after the week", "MiB", memory_bytes(daemon.pid) / MIB))
    return rows


def run_pgbench(settings: Settings) -> list[str]:
    return table(f"history of {settings.seconds:g} s of pgbench", measure_pgbench(settings))


def run_week(settings: Settings) -> list[str]:
    with tempfile.TemporaryDirectory(dir=settings.build.directory) as state:
        return table("a generated week of 64 busy cores", measure_week(settings, Path(state)))
