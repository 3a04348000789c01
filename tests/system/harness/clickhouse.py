"""Real ClickHouse servers on loopback, each with a directory of its own."""

import http.client
import json
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from .process import PATIENCE_S, Process, wait_until
from .sandbox import make_directory

CLUSTER = "fleet"
# Besides "default", which has no password.
USER, PASSWORD = "pusher", "s3cret:with 'quotes'"

SETTINGS = "wait_end_of_query=1&insert_distributed_sync=1&output_format_json_quote_64bit_integers=0"
CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http_port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <path>{directory}/data/</path>
  <tmp_path>{directory}/data/tmp/</tmp_path>
  <users_config>users.xml</users_config>
  <mark_cache_size>268435456</mark_cache_size>
  <timezone>Asia/Kolkata</timezone>
  <remote_servers><{cluster}>{shards}</{cluster}></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
ACCOUNT = """<{0}><password>{1}</password><networks><ip>127.0.0.1</ip></networks>
  <profile>default</profile><quota>default</quota></{0}>"""
USERS = f"""<yandex>
  <profiles><default>
    <max_threads>2</max_threads>
    <background_pool_size>2</background_pool_size>
    <background_schedule_pool_size>1</background_schedule_pool_size>
    <max_memory_usage>2000000000</max_memory_usage>
    <connect_timeout_with_failover_ms>30000</connect_timeout_with_failover_ms>
    {{settings}}
  </default></profiles>
  <users>{ACCOUNT.format("default", "")}{ACCOUNT.format(USER, PASSWORD)}</users>
  <quotas><default/></quotas>
</yandex>"""


class ClickHouseError(Exception):
    pass


class ClickHouse:
    """A server that is not started yet. Its ports stay reserved while it is down."""

    def __init__(self) -> None:
        self.directory = make_directory("clickhouse")
        self._reservations = [socket.socket(), socket.socket()]
        for reservation in self._reservations:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
        self.http_port, self.tcp_port = (int(r.getsockname()[1]) for r in self._reservations)
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.process: Process | None = None
        self.join([self])

    def join(self, shards: Sequence["ClickHouse"], settings: str = "") -> None:
        """From its next start `shards` are CLUSTER, and its accounts have `settings`, in XML."""
        (self.directory / "users.xml").write_text(USERS.format(settings=settings))
        (self.directory / "config.xml").write_text(
            CONFIG.format(
                http_port=self.http_port,
                tcp_port=self.tcp_port,
                directory=self.directory,
                cluster=CLUSTER,
                shards="".join(SHARD.format(shard.tcp_port) for shard in shards),
            )
        )

    def launch(self) -> None:
        with (self.directory / "log").open("ab") as log:
            self.process = Process(
                *("/usr/sbin/clickhouse-server", f"--config-file={self.directory}/config.xml"),
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log},
                cwd=self.directory,
            )

    def start(self) -> "ClickHouse":
        """Returns once it answers. After kill(), it has the data that it had."""
        if not self.process:
            self.launch()
        wait_until(self._answers, "ClickHouse to answer")
        return self

    def _answers(self) -> bool:
        assert self.process and self.process.popen.poll() is None, self.log()
        try:
            return self.query("SELECT 1") == "1\n"
        except OSError:
            return False

    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def query(self, sql: str | bytes) -> str:
        """An INSERT has its data after the statement and a newline."""
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=PATIENCE_S)
        try:
            body = sql.encode() if isinstance(sql, str) else sql
            connection.request("POST", f"/?{SETTINGS}", body)
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        finally:
            connection.close()
        if response.status != 200:
            raise ClickHouseError(text)
        return text

    def rows(self, sql: str) -> list[dict[str, Any]]:
        lines = self.query(sql + " FORMAT JSONEachRow").split("\n")
        return [json.loads(line) for line in lines if line]

    def kill(self) -> None:
        if self.process:
            self.process.kill()
        self.process = None

    def __enter__(self) -> "ClickHouse":
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        for reservation in self._reservations:
            reservation.close()


def start_cluster(stack: ExitStack, settings: str = "") -> list[ClickHouse]:
    """Two servers that know each other as CLUSTER, and end with `stack`. They have no schema."""
    shards = [stack.enter_context(ClickHouse()) for _ in range(2)]
    for shard in shards:
        shard.join(shards, settings)
        shard.launch()
    return [shard.start() for shard in shards]


def counted(database: str = "profd") -> str:
    """The condition for the rows that count, as docs/fleet.md gives it."""
    return f"""batch GLOBAL IN (
        SELECT id FROM (
            SELECT groupArray(batch) AS ids, groupArray(begin_ns) AS begins,
                   groupArray(end_ns) AS ends
            FROM {database}.windows GROUP BY source, intDiv(toUInt32(time), 600))
        ARRAY JOIN ids AS id, begins AS b, ends AS e
        WHERE NOT arrayExists((id2, b2, e2) -> b2 < e AND e2 > b AND
            (e2 - b2 > e - b OR (e2 - b2 = e - b AND id2 > id)), ids, begins, ends))"""
