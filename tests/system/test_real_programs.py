"""Debian's programs have no frame pointers, and their stacks still reach an entry point."""

import pytest
from harness import wait_until, weight
from harness.programs import PROGRAMS, Postgres

LANDMARKS = {
    "redis": "aeMain",
    "postgres": "PostgresMain",
    "python3": "<module>_[j]",
    "g++": "toplev::main",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_stacks_are_whole(profctl, spawn, name):
    program = PROGRAMS[name](spawn)
    program.burn(3)
    stacks = profctl.samples("--pid", program.root.pid, "--children")

    assert weight(stacks) > 2000
    assert program.whole_share(stacks) >= 0.99, program.broken(stacks)[:10]
    landmarked = [s for s in stacks if any(f.startswith(LANDMARKS[name]) for f in s.user)]
    assert weight(landmarked) > weight(stacks) / 2


def test_postgres_titles_divide_a_backend_by_what_it_was_doing(profctl, spawn):
    postgres = Postgres(spawn, "cluster_name=shop")
    backend = spawn(postgres.bin / "psql", *postgres.connection, "-XAtq")

    def ask(statement):
        backend.popen.stdin.write(f"{statement}; select pg_backend_pid();\n".encode())
        return int(backend.read_line())

    half_a_second = "while clock_timestamp() < now() + interval '0.5 s' loop end loop"
    ask(f"create procedure work() language plpgsql as $$ begin {half_a_second}; end $$")
    ask("call work()")
    pid = ask(f"do $$ begin {half_a_second}; end $$")

    title = "postgres: shop: postgres postgres [local] "

    def rows():
        found = {row["name"]: row for row in profctl.threads("--pid", pid, "--group-by", "title")}
        return found if found.get(title + "idle", {}).get("blocked_ns") else None

    by_title = wait_until(rows, "a wait under the idle title", 0.1)
    assert by_title[title + "CALL"]["running_ns"] > 0
    assert by_title[title + "DO"]["running_ns"] > 0

    # The backend has had another title since.
    processes = profctl.report("--cmdline", "postgres: shop: * CALL")["processes"]
    assert [process["pid"] for process in processes] == [pid]
    stacks = profctl.samples("--cmdline", "postgres: shop: * CALL")
    assert any("ExecuteCallStmt" in stack.user for stack in stacks)
    assert not any("ExecuteDoStmt" in stack.user for stack in stacks)
