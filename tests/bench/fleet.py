"""An hour of one unit on 1,000 generated hosts, from one ClickHouse server on this machine."""

import json
import random
import resource
import statistics
import time
from functools import partial

from harness import Profctl
from harness.clickhouse import ClickHouse
from scenario import Row, Settings, table, time_ms

N_HOSTS, N_MINUTES = 1000, 60
N_FUNCTIONS = 5000
TARGET_S = 2

# A row of `samples` has its thread name's `hot` stacks, and `rare` more, each one of SPREAD.
SPREAD = 100
APP_THREADS, APP_HOT, APP_RARE = 4, 25, 50
OTHER_UNITS, OTHER_HOT, OTHER_RARE = 20, 3, 2
GOLDEN = 0x9E3779B97F4A7C15  # spreads numbers over 64 bits, as the real hashes are
BATCH = f"""intDiv(number, {{per_batch}}) AS b, b % {N_HOSTS} AS h, intDiv(b, {N_HOSTS}) AS m,
    toDateTime({{start}} + 60 * m) AS time, intHash64(h) AS source, intHash64(b) AS batch,
    concat('web-', toString(h)) AS host"""
WINDOWS = f"""INSERT INTO profd.windows (time, source, batch, host, begin_ns, end_ns, since_unix_ns,
        until_unix_ns, covered_ns, cpus, sample_rows, pushed)
    SELECT time, source, batch, host, ns, ns + 60000000000, ns, ns + 60000000000, 60000000000, 8,
        {APP_THREADS + OTHER_UNITS}, time + 70
    FROM (SELECT {BATCH}, toInt64(toUInt32(time)) * 1000000000 AS ns
          FROM numbers({N_HOSTS * N_MINUTES}))"""
# A thread name's first stack is its idle wait.
SAMPLES = f"""INSERT INTO profd.samples (time, source, batch, host, unit, comm, thread, samples,
        running_ns, blocked_ns, entry_stacks, entry_samples, entry_ns)
    SELECT time, source, batch, host, concat(comm, '.service'), comm, concat('t', toString(t)),
        arraySum(counts), arraySum(times) - times[1], times[1], stacks, counts, times
    FROM (SELECT {BATCH}, number % {{per_batch}} + {{first}} AS t, {{comm}} AS comm,
        arrayMap(k -> intHash64(number * 128 + k), range({{hot}} + {{rare}})) AS dice,
        arrayMap((k, die) -> toUInt64(t * 100000 + 1 + if(k < {{hot}}, toUInt64(k),
                                      k * {SPREAD} + die % {SPREAD})) * {GOLDEN},
                 range({{hot}} + {{rare}}), dice) AS stacks,
        arrayMap((k, die) -> toUInt32(1 + intDiv(die, 1000) % (2 + intDiv(800, (k + 1) * (k + 1)))),
                 range({{hot}} + {{rare}}), dice) AS counts,
        arrayMap((n, die) -> toUInt64(n * 10101010 + die % 999983), counts, dice) AS times
        FROM numbers({N_HOSTS * N_MINUTES} * {{per_batch}}))
    SETTINGS max_block_size = 8192"""


def insert(server: ClickHouse, name: str, rows: list[dict[str, object]]) -> None:
    server.query(f"INSERT INTO profd.{name} FORMAT JSONEachRow\n" + "\n".join(map(json.dumps, rows)))


def generate_names(server: ClickHouse, start: int) -> None:
    """Each stack is a new branch off an earlier one. Every name is there once, as after a merge."""
    chance = random.Random(1)
    ids = [(i + 1) * GOLDEN % 2**64 for i in range(N_FUNCTIONS)]
    paths = [ids[:6]]
    stacks: list[dict[str, object]] = []
    for thread in range(APP_THREADS + OTHER_UNITS):
        is_app = thread < APP_THREADS
        hot, rare = (APP_HOT, APP_RARE) if is_app else (OTHER_HOT, OTHER_RARE)
        for k in (*range(hot), *range(hot * SPREAD, (hot + rare) * SPREAD)):
            other = chance.choice(paths)
            kept = other[: chance.randint(max(len(other) // 2, 6), len(other))]
            paths.append(kept + chance.choices(ids, k=chance.randint(1, 12)))
            stacks.append(
                {
                    "id": (thread * 100000 + 1 + k) * GOLDEN % 2**64,
                    "comm": "app" if is_app else f"other{thread}",
                    "thread": f"t{thread}",
                    "state": 0 if k else 3,
                    "frames": paths[-1],
                }
            )
    frames: list[dict[str, object]] = [
        {"id": id_, "function": f"server::part_{i % 97}::Handler::step_{i}", "module": "app"}
        for i, id_ in enumerate(ids)
    ]
    for day in {start // 86400, (start + 60 * N_MINUTES) // 86400}:
        insert(server, "stacks", [{"time": str(day * 86400), **row} for row in stacks])
        insert(server, "frames", [{"time": str(day * 86400), **row} for row in frames])


def generate(server: ClickHouse, start: int) -> None:
    generate_names(server, start)
    samples = partial(SAMPLES.format, start=start)
    others = "concat('other', toString(t))"
    server.query(samples(per_batch=APP_THREADS, first=0, comm="'app'", hot=APP_HOT, rare=APP_RARE))
    server.query(
        samples(
            per_batch=OTHER_UNITS, first=APP_THREADS, comm=others, hot=OTHER_HOT, rare=OTHER_RARE
        )
    )
    server.query(WINDOWS.format(start=start, per_batch=1))
    while server.query("SELECT count() FROM system.merges") != "0\n":
        time.sleep(0.5)


def client_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(settings: Settings) -> list[str]:
    profctl = Profctl(settings.build.profctl)
    start = int(time.time()) // 60 * 60 - 60 * N_MINUTES - 120
    with ClickHouse() as server:
        process = server.start().process
        assert process
        profctl("push", "--to", server.url, "--create-schema")
        generate(server, start)
        hour = ("--fleet", server.url, "--since", f"@{start}", "--until", "+1h", "--unit", "app")
        report = profctl.report(*hour, "--section", "threads")
        (stored,) = server.rows(
            """SELECT sum(running_ns) AS ns, sum(length(entry_stacks)) AS entries,
               uniqExactArray(entry_stacks) AS stacks FROM profd.samples WHERE comm = 'app'"""
        )
        assert report["fleet"]["n_hosts"] == N_HOSTS and not report["fleet"]["stackless_ns"]
        assert report["totals"]["running_ns"] == stored["ns"]
        rows = []
        for label, *command in (
            ("report", "report"),
            ("ps", "ps"),
            ("ps --focus", "ps", "--focus", "*step_77"),
            ("diff --host", "diff", "--host", "web-7"),
        ):
            ask = partial(profctl, *command, *hour)
            server_ns, client_s = process.cpu_ns(), client_cpu_s()
            seconds = statistics.median(time_ms(ask) for _ in range(settings.runs)) / 1000
            rows.append(Row(label, "s", seconds, below=TARGET_S if label == "report" else None))
            server_s = (process.cpu_ns() - server_ns) / 1e9
            rows.append(Row("  CPU of ClickHouse", "s", server_s / settings.runs))
            rows.append(Row("  CPU of profctl", "s", (client_cpu_s() - client_s) / settings.runs))
    return [
        *table(f"An hour of one unit on {N_HOSTS:,} hosts", rows, rival=""),
        f"The unit has {stored['entries']:,} entries, of {stored['stacks']:,} distinct stacks; "
        f"{OTHER_UNITS} other units are stored beside it.",
    ]
