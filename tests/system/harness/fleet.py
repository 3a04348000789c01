"""Batches with known figures, for the fleet's reports."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

from .clickhouse import ClickHouse

SECOND_NS = 10**9
STATES = ("running", "spinning", "runnable", "blocked", "waiting")
TABLES = ("frames", "stacks", "samples", "windows")


def number(*names: object) -> int:
    return zlib.crc32(repr(names).encode()) * 0x9E3779B97F4A7C15 % 2**64


class Batches:
    """Rows as profctl push writes them. The first minute ends at a midnight, UTC."""

    START = 1767225540

    def __init__(self) -> None:
        self.rows: dict[str, list[dict[str, Any]]] = {table: [] for table in TABLES}

    def add(
        self,
        host: str,
        minute: int,
        seconds: Mapping[str, float],
        labels: Mapping[str, str] = {},
        **who: str,
    ) -> None:
        """`seconds` is by stack, such as "main;work" or "main;poll blocked"; 100 samples each."""
        time, who = self.START + 60 * minute, {"comm": "app", "thread": "app", **who}
        source = number(host) >> 32
        origin = {"time": str(time), "source": source, "batch": number(host, minute), "host": host}
        times = {stack: round(amount * SECOND_NS) for stack, amount in seconds.items()}
        counts = [ns // 10**7 for ns in times.values()]
        totals = dict.fromkeys(STATES, 0)
        stacks = []
        for stack, ns in times.items():
            path, _, state = stack.partition(" ")
            totals[state or "running"] += ns
            stacks.append(self._name(time, source, path, state or "running", who))
        totals["running"] += totals["spinning"]
        totals["blocked"] += totals["waiting"]
        self.rows["samples"].append(
            {**origin, **who, **{f"{state}_ns": ns for state, ns in totals.items()}}
            | {"samples": sum(counts), "entry_stacks": stacks, "entry_samples": counts}
            | {"entry_ns": list(times.values())}
        )
        self._count_row(origin, time * SECOND_NS, labels)

    def _name(self, time: int, source: int, path: str, state: str, who: dict[str, str]) -> int:
        day = {"time": str(time - time % 86400), "source": source}
        names = path.split(";")
        self.rows["frames"] += [{**day, "id": number(name), "function": name} for name in names]
        stack = number(path, state, who["comm"], who["thread"])
        self.rows["stacks"].append(
            {**day, "id": stack, "comm": who["comm"], "thread": who["thread"]}
            | {"state": STATES.index(state), "frames": [number(name) for name in names]}
        )
        return stack

    def _count_row(self, origin: dict[str, Any], since: int, labels: Mapping[str, str]) -> None:
        for window in self.rows["windows"]:
            if window["batch"] == origin["batch"]:
                window["sample_rows"] += 1
                return
        until = since + 60 * SECOND_NS
        self.rows["windows"].append(
            {**origin, "label_names": list(labels), "label_values": list(labels.values())}
            | {"begin_ns": since, "end_ns": until, "since_unix_ns": since, "until_unix_ns": until}
            | {"covered_ns": until - since, "cpus": 4, "sample_rows": 1, "pushed": origin["time"]}
        )

    def send(self, server: ClickHouse, database: str) -> None:
        for table, rows in self.rows.items():
            lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
            server.query(f"INSERT INTO {database}.{table} FORMAT JSONEachRow\n{lines}")

    @classmethod
    def period(cls, first: int, count: int, prefix: str = "") -> tuple[str, ...]:
        since = cls.START + 60 * first
        return f"--{prefix}since", f"@{since}", f"--{prefix}until", f"@{since + 60 * count}"
