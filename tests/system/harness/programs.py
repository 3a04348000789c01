"""Debian's own programs, unmodified, under a load that keeps them busy."""

import os
import pwd
import re
import signal
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .binaries import tool
from .elf import Elf
from .folded import Stack, weight
from .process import Process, Processes, descendants, free_port, tree_cpu_ns, wait_until
from .sandbox import make_directory
from .users import User

LOADER = Path("/lib64/ld-linux-x86-64.so.2")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

PYTHON_SCRIPT = """
import json, re, zlib
records = [{"id": i, "name": f"name {i * 7919 % 1000}", "tags": [i, [i / 3]]} for i in range(2000)]
while True:
    text = json.dumps(sorted(records, key=lambda record: record["name"]))
    json.loads(text), re.findall(r"name (\\d+)", text), zlib.compress(text.encode(), 1)
"""

CXX_SOURCE = """
#include <map>
#include <regex>
std::map<std::string, int> count_words(const std::string &text) {
    static const std::regex word("[a-z]+");
    std::map<std::string, int> counts;
    for (std::sregex_iterator i(text.begin(), text.end(), word), end; i != end; ++i)
        counts[i->str()]++;
    return counts;
}
"""


@dataclass(frozen=True)
class Program:
    """What to profile: `root` and its descendants. The load comes from other processes."""

    root: Process
    executables: Sequence[Path]

    def pids(self) -> list[int]:
        return [self.root.pid, *descendants(self.root.pid)]

    def burn(self, seconds: float) -> None:
        goal_ns = tree_cpu_ns(self.root.pid) + seconds * 1e9
        wait_until(lambda: tree_cpu_ns(self.root.pid) >= goal_ns, f"{self.root.argv} to work", 0.1)

    def entry_points(self) -> set[str]:
        """The names that the outermost frame of a whole stack can have."""
        names = {"_start", "_dl_start_user", "clone", "clone3"}
        for path in (*self.executables, LOADER):
            names.add(f"{path.resolve().name}+{Elf(path).entry:#x}")
        return names

    def broken(self, stacks: Sequence[Stack]) -> list[Stack]:
        entry_points = self.entry_points()
        return [s for s in stacks if s.marker or (s.user and s.user[0] not in entry_points)]

    def whole_share(self, stacks: Sequence[Stack]) -> float:
        """In exec and exit a thread has no user stack, so those samples count neither way."""
        user_stacks = [stack for stack in stacks if stack.user or stack.marker]
        return 1 - weight(self.broken(user_stacks)) / weight(user_stacks)


class Postgres:
    """A new cluster with pgbench's tables, listening on a Unix socket alone."""

    def __init__(self, spawn: Processes, *settings: str, scale: int = 1) -> None:
        versions = Path("/usr/lib/postgresql").glob("*/bin/postgres")
        self.bin = max(versions, key=lambda path: float(path.parts[-3])).parent
        account = pwd.getpwnam("postgres")
        as_postgres = {**User(account.pw_uid, account.pw_gid).options, **QUIET}
        directory = make_directory("postgres")
        os.chown(directory, account.pw_uid, account.pw_gid)
        self._spawn = spawn
        self.connection = ("-h", directory, "-p", "5432", "-U", "postgres")

        data = ("-D", directory / "data")
        init = spawn(self.bin / "initdb", *data, "--no-sync", "--no-locale", **as_postgres)
        assert init.wait() == 0, "initdb failed"
        defaults = ("listen_addresses=", "port=5432", "dynamic_shared_memory_type=mmap")
        options = [f"--{setting}" for setting in (*defaults, *settings)]
        self.server = spawn(self.bin / "postgres", *data, "-k", directory, *options, **as_postgres)
        spawn.stop_with(self.server, signal.SIGQUIT)
        wait_until(self._is_ready, "PostgreSQL to listen", 0.1)
        tool(self.bin / "pgbench", *self.connection, "--initialize", "--scale", scale, "postgres")

    def _is_ready(self) -> bool:
        return self._spawn(self.bin / "pg_isready", *self.connection, **QUIET).wait() == 0

    def start_pgbench(self, clients: int, *options: str) -> Program:
        load = ("--client", clients, "--jobs", min(clients, 2), "--time", 9000, "--no-vacuum")
        self._spawn(self.bin / "pgbench", *self.connection, *load, *options, "postgres", **QUIET)
        wait_until(lambda: self._count_clients() == clients, "pgbench to connect", 0.1)
        return Program(self.server, [self.bin / "postgres"])

    def _count_clients(self) -> int:
        query = "select count(*) from pg_stat_activity where application_name = 'pgbench'"
        return int(tool(self.bin / "psql", *self.connection, "-XAtc", query))


def start_postgres(spawn: Processes) -> Program:
    return Postgres(spawn).start_pgbench(clients=2)


class Redis:
    """An empty one on the loopback address, which saves nothing."""

    PROGRAM = Path("/usr/bin/redis-server")

    def __init__(self, spawn: Processes, *settings: object, prefix: Sequence[object] = ()) -> None:
        self.port = free_port()
        self.address = ("-h", "127.0.0.1", "-p", self.port)
        options = ("--bind", "127.0.0.1", "--port", self.port, "--save", "", *settings)
        self.server = spawn(*prefix, self.PROGRAM, *options, cwd=make_directory("redis"))
        while not re.search("ready to accept connections", self.server.read_line(), re.IGNORECASE):
            pass


def start_redis(spawn: Processes) -> Program:
    redis = Redis(spawn)
    # All of its tests in a loop, each short enough that a few seconds meet every one.
    spawn("redis-benchmark", *redis.address, "-n", 5000, "-l", "-q", **QUIET)
    return Program(redis.server, [Redis.PROGRAM])


def start_python(spawn: Processes) -> Program:
    program = Path("/usr/bin/python3")
    return Program(spawn(program, "-c", PYTHON_SCRIPT), [program])


def gxx_command() -> list[str]:
    source = make_directory("gxx") / "words.cpp"
    source.write_text(CXX_SOURCE)
    return ["/usr/bin/g++", "-O2", "-pipe", "-c", str(source), "-o", str(source.with_suffix(".o"))]


def gxx_executables() -> list[Path]:
    compiler = tool("/usr/bin/g++", "-print-prog-name=cc1plus").strip()
    return [Path(path) for path in ("/usr/bin/g++", compiler, "/usr/bin/as")]


def start_gxx(spawn: Processes) -> Program:
    root = spawn("/bin/sh", "-c", 'while "$@"; do :; done', "sh", *gxx_command())
    return Program(root, [Path("/bin/sh"), *gxx_executables()])


PROGRAMS: dict[str, Callable[[Processes], Program]] = {
    "redis": start_redis,
    "postgres": start_postgres,
    "python3": start_python,
    "g++": start_gxx,
}
