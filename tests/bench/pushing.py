"""What a busy host takes in ClickHouse, and what pushing costs both ends."""

import contextlib
import resource
import sqlite3
import time

from harness import Daemon, Processes
from harness.clickhouse import ClickHouse
from harness.programs import Postgres
from scenario import FREQUENCY_HZ, Row, Settings, table

TIMED = ("samples", "stalls", "windows")
NAMES = ("stacks", "frames")
N_COPIES = 40


def table_bytes(server: ClickHouse, names: tuple[str, ...]) -> int:
    for name in names:
        server.query(f"OPTIMIZE TABLE profd.{name} FINAL")
    return int(
        server.query(
            "SELECT sum(bytes_on_disk) FROM system.parts "
            f"WHERE active AND database = 'profd' AND table IN {names}"
        )
    )


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_size(server: ClickHouse) -> list[Row]:
    def ask(what: str, source: str) -> float:
        return float(server.query(f"SELECT {what} FROM profd.{source}"))

    minutes = ask("sum(covered_ns)", "windows") / 60e9
    on_cpu = "(SELECT id FROM profd.stacks WHERE state < 2)"
    entries = "samples ARRAY JOIN entry_stacks AS stack, entry_samples AS n"
    cpu_samples = ask("sum(n)", f"{entries} WHERE stack IN {on_cpu}")
    timed, names = table_bytes(server, TIMED), table_bytes(server, NAMES)
    return [
        Row("CPU samples a minute", "", cpu_samples / minutes),
        Row("  entries a minute", "", ask("count()", entries) / minutes),
        Row("  samples, stalls and windows, per CPU sample", "B", timed / cpu_samples),
        Row("  the same, per entry", "B", timed / ask("count()", entries)),
        Row("  stacks and frames, per CPU sample", "B", names / cpu_samples),
        Row("  the same, per distinct stack", "B", names / ask("count()", "stacks")),
    ]


def measure_cost(server: ClickHouse, daemon: Daemon) -> list[Row]:
    """The same history again and again, as if from other hosts."""
    assert server.process
    n_before = int(server.query("SELECT count() FROM profd.windows"))
    before = (server.process.cpu_ns(), daemon.process.cpu_ns(), children_cpu_s())
    for source in range(1, N_COPIES + 1):
        path = daemon.directory / "state/history.db"
        with contextlib.closing(sqlite3.connect(path)) as store, store:
            store.execute("UPDATE sources SET id = ?", (source,))
        daemon.profctl("push", "--once", "--to", server.url, "--host", f"host{source}")
    count = int(server.query("SELECT count() FROM profd.windows")) - n_before
    return [
        Row("CPU per batch: ClickHouse", "ms", (server.process.cpu_ns() - before[0]) / 1e6 / count),
        Row("  profd", "ms", (daemon.process.cpu_ns() - before[1]) / 1e6 / count),
        Row("  profctl push", "ms", (children_cpu_s() - before[2]) * 1e3 / count),
    ]


def run(settings: Settings) -> list[str]:
    with contextlib.ExitStack() as stack:
        with Processes() as spawn:
            Postgres(spawn, scale=10).start_pgbench(clients=8)
            daemon = stack.enter_context(Daemon(settings.build, "--freq", FREQUENCY_HZ))
            time.sleep(settings.seconds)
        server = stack.enter_context(ClickHouse()).start()
        daemon.profctl("push", "--once", "--to", server.url)
        rows = measure_size(server) + measure_cost(server, daemon)
        version = server.query("SELECT version()").strip()
    return table(f"push: {settings.seconds:g} s of pgbench, to ClickHouse {version}", rows, "")
