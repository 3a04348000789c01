"""profctl push, from real daemons to real servers. What arrived is checked by SQL."""

import contextlib
import json
import queue
import shutil
import signal
import sqlite3
import subprocess
import threading
from collections import Counter
from urllib.parse import unquote

import pytest
from harness import NOBODY, wait_until
from harness.binaries import tool
from harness.clickhouse import CLUSTER, PASSWORD, USER, ClickHouseError, counted, start_cluster
from harness.errors import error_line
from harness.fleet import STATES
from harness.folded import parse_folded
from harness.hosts import Host, Relay
from harness.sandbox import SOURCE
from harness.stalls import age_store, stalls_of, tiers_until

CONFIG = "history_window = 200ms"
ODD = "a'\"\\\t\n\\N);--é"
TIMES = ("samples", *(f"{state}_ns" for state in STATES))
WORKLOADS = ("contended", "inlines", "spin", ODD)


@pytest.fixture(scope="module")
def shards():
    with contextlib.ExitStack() as stack:
        yield start_cluster(stack)


@pytest.fixture(scope="module")
def hosts(build):
    with contextlib.ExitStack() as stack:
        names = ("web1", "web2", ODD)
        yield [stack.enter_context(Host(build, name, config=CONFIG)) for name in names]


def store_run(state, sql, *values):
    with contextlib.closing(sqlite3.connect(state / "history.db")) as database, database:
        return database.execute(sql, values).fetchall()


def work(build, host, name, *args):
    host.spawn(build.workload(name), *args).wait_ready().burn(0.15).kill()


def local_times(host):
    report = json.loads(host.profctl("report", "--all", "--last", "2d", "--format", "json"))
    times = Counter()
    for process in report["processes"]:
        for thread in process["threads"] if process["comm"] in WORKLOADS else ():
            times.update({(host.name, thread["name"], key): thread[key] for key in TIMES})
    return +times


def pushed_times(server, database, condition=None):
    columns = ", ".join(("host", "comm", "thread", *TIMES))
    condition = condition or counted(database)
    times = Counter()
    for row in server.rows(f"SELECT {columns} FROM {database}.samples WHERE {condition}"):
        if row["comm"] in WORKLOADS:
            times.update({(row["host"], row["thread"], key): row[key] for key in TIMES})
    return +times


def local_stacks(host, comm):
    text = host.profctl("export", "--comm", comm, "--last", "2d", "--weight", "samples")
    stacks = Counter()
    for stack in parse_folded(text):
        stacks[stack.thread, stack.state, *filter(None, [stack.marker]), *stack.frames] += (
            stack.weight
        )
    return +stacks


def pushed_stacks(server, comm):
    frames = {
        row["id"]: row["function"] + ("_[k]" if row["kind"] == 1 else "_[i]" * row["inlined"])
        for row in server.rows("SELECT * FROM profd.frames")
    }
    names = {
        row["id"]: (row["thread"], STATES[row["state"]], *map(frames.get, row["frames"]))
        for row in server.rows("SELECT * FROM profd.stacks")
    }
    stacks = Counter()
    for row in server.rows(f"SELECT * FROM profd.samples WHERE comm = '{comm}' AND {counted()}"):
        assert sum(row["entry_ns"]) == row["running_ns"] + row["runnable_ns"] + row["blocked_ns"]
        for stack, samples in zip(row["entry_stacks"], row["entry_samples"], strict=True):
            stacks[names[stack]] += samples
    return +stacks


def push_through_crashes(hosts, server):
    """The first host's pusher is killed in each table, and then the server under the second's."""
    pushers = queue.Queue()
    with Relay(server) as relay:
        for table, share in (("stacks", 0.5), ("samples", 0.5), ("samples", 1), ("windows", 0.5)):
            relay.cut_next(table, share, lambda: pushers.get().kill())
            pushers.put(hosts[0].start_pushing(relay.url))
            relay.await_cut()
        assert server.rows("SELECT * FROM profd.samples")
        assert not server.rows(f"SELECT * FROM profd.samples WHERE {counted()}")

        # The server dies with half a batch; later it stores one, and its answer is lost.
        relay.cut_next("samples", 0.5, server.kill)
        pusher = hosts[1].start_pushing(relay.url, "--every", "300ms", stderr=subprocess.STDOUT)
        relay.await_cut()
        assert "trying again" in pusher.read_line()
        relay.cut_next("windows", 1, lambda: None)
        server.start()
        relay.await_cut()
        assert "caught up" in pusher.read_line()
        pusher.send(signal.SIGTERM)
        assert pusher.wait() == 0


def test_three_hosts_add_up_on_two_shards_whatever_is_killed(build, hosts, shards, offline):
    first, second = shards
    for shard in shards:
        offline("push", "--to", shard.url, "--cluster", CLUSTER, "--create-schema")
    contended = hosts[0].spawn(build.workload("contended"), "short").wait_ready().burn(0.15)
    wait_until(lambda: any(key == "waiting_ns" for *_, key in local_times(hosts[0])), "a wait")
    contended.kill()
    work(build, hosts[1], "inlines")
    work(build, hosts[2], "named", ODD)
    for source, host in enumerate(hosts, 1):
        host.daemon.stop()
        # These choose the shards.
        store_run(host.state, "UPDATE sources SET id = ?", source)
        host.start()

    push_through_crashes(hosts, first)

    second.kill()
    assert "shard" in error_line(hosts[0].run("push", "--to", first.url, "--once"), 1)
    with pytest.raises(ClickHouseError):
        pushed_times(first, "profd")
    second.start()

    for host in hosts:
        host.push(second.url, "--label", f"{ODD}={ODD}=", "--label", "empty=")
    expected = sum(map(local_times, hosts), Counter())
    assert expected[ODD, ODD, "running_ns"]
    assert pushed_times(first, "profd") == expected
    assert pushed_stacks(first, "contended") == local_stacks(hosts[0], "contended")
    assert pushed_stacks(second, "inlines") == local_stacks(hosts[1], "inlines")
    sources = [shard.rows("SELECT DISTINCT source FROM profd.windows_local") for shard in shards]
    assert [sorted(row["source"] for row in rows) for rows in sources] == [[2], [1, 3]]
    labels = "SELECT DISTINCT label_names AS n, label_values AS v FROM profd.windows WHERE source=3"
    assert first.rows(labels) == [{"n": [ODD, "empty"], "v": [ODD + "=", ""]}]


def test_a_lost_cursor_and_folded_windows_count_nothing_twice(build, hosts, shards):
    host, server = hosts[1], shards[0]
    url = f"{server.url}/?database=again"
    work(build, host, "spin")
    host.restart()
    host.push(url)
    expected = local_times(host)
    first_batches = "SELECT count() AS n FROM again.windows GROUP BY begin_ns ORDER BY begin_ns"
    host.push(url)
    assert server.rows(first_batches)[0] == {"n": 1}

    server.query("RENAME TABLE again.windows TO again.hidden")
    server.query("CREATE TABLE again.windows AS again.hidden")
    host.push(url)
    server.query("INSERT INTO again.windows SELECT * FROM again.hidden")
    assert pushed_times(server, "again", "1") != expected
    assert pushed_times(server, "again") == expected

    # Part of a minute is sent. A day later, that part and the rest are one window.
    spin = host.spawn(build.workload("spin")).wait_ready().burn(0.5)
    host.push(url)
    spin.burn(0.1).kill()
    host.daemon.stop()
    ((until_ns,),) = store_run(host.state, "SELECT max(until_unix_ns) FROM windows")
    age_store(host.state, 25)
    host.start()
    wait_until(lambda: tiers_until(host.state, until_ns / 1e9) == {2}, "the windows to fold")
    host.push(url)
    assert pushed_times(server, "again") == local_times(host)


def test_a_database_that_was_emptied_unseen_is_filled_again(hosts, shards):
    host, server = hosts[0], shards[0]
    first = "SELECT begin_ns FROM emptied.windows ORDER BY begin_ns LIMIT 1"
    resting = threading.Event()

    def empty_after_a_batch(query, answer):
        if ".windows (" in unquote(relay.paths[-1]) and not resting.is_set():
            for table in "windows", "samples", "stacks":
                server.query(f"TRUNCATE TABLE emptied.{table}")
        elif b" AND batch = " in query:
            resting.set()
        return answer

    with Relay(server) as relay:
        relay.meddle = empty_after_a_batch
        url = f"{relay.url}/?database=emptied"
        pusher = host.start_pushing(url, "--every", "100ms", stderr=subprocess.STDOUT)
        assert "lost the last batch" in pusher.read_line()
        wait_until(lambda: server.rows(first), "a batch")
        pusher.kill()
    [(oldest_ns,)] = store_run(host.state, "SELECT min(begin_ns) FROM windows")
    assert server.rows(first) == [{"begin_ns": oldest_ns}]
    used = "SELECT DISTINCT arrayJoin(entry_stacks) AS id FROM emptied.samples"
    assert not server.rows(f"SELECT id FROM ({used}) WHERE id NOT IN (SELECT id FROM emptied.stacks)")


def test_a_page_with_the_status_200_is_no_receipt(hosts, shards):
    wait_until(lambda: store_run(hosts[0].state, "SELECT * FROM windows"), "a window")
    with Relay(shards[0]) as relay:
        relay.meddle = lambda _, answer: b"Back soon" if "INSERT" in relay.paths[-1] else answer
        result = hosts[0].run("push", "--to", f"{relay.url}/?database=paged", "--once")
    assert "proxy" in error_line(result, 1)


def test_history_that_expired_unsent_is_told(build, shards):
    url = f"{shards[0].url}?database=expired"
    with Host(build, "brief", config=CONFIG) as host:
        wait_until(lambda: store_run(host.state, "SELECT * FROM windows"), "a window")
        host.push(url)
        host.daemon.stop()
        age_store(host.state, 24 * 8)
        host.start()
        sent_ns = int(shards[0].query("SELECT max(end_ns) FROM expired.windows"))
        oldest = "SELECT * FROM (SELECT min(begin_ns) AS ns FROM windows) WHERE ns > ?"
        wait_until(lambda: store_run(host.state, oldest, sent_ns + 3600 * 10**9), "windows to expire")
        result = host.run("push", "--to", url, "--once")
        assert result.returncode == 0 and "expired before it could be sent" in result.stderr


@pytest.fixture
def push_fixture(shards, start_daemon, scratch):
    """Pushes a store from before sources. Gives its report, and the names of its stacks."""

    def push(name, database):
        shutil.copy(SOURCE / "tests/unit/store/fixtures" / name, scratch / "history.db")
        profctl = start_daemon("--state-dir", scratch, config=CONFIG).profctl
        until = ("--comm", "app", "--since", "@1", "--until", "2025-01-01T00:00:00Z")
        wait_until(lambda: has_sources(scratch), "a window")
        profctl("push", "--once", "--to", f"{shards[0].url}/?database={database}")
        frames = {r["id"]: r["function"] for r in shards[0].rows(f"SELECT * FROM {database}.frames")}
        stacks = {
            row["id"]: (row["thread"], row["lock_name"], *map(frames.get, row["frames"]))
            for row in shards[0].rows(f"SELECT * FROM {database}.stacks")
        }
        return profctl.report(*until), stacks

    return push


def has_sources(state):
    return store_run(state, "SELECT * FROM sqlite_schema WHERE name = 'sources'")


def test_stalls_arrive(shards, push_fixture):
    report, stacks = push_fixture("format-1-stalls.db", "stalled")
    rows = shards[0].rows("SELECT * FROM stalled.stalls WHERE comm = 'app' ORDER BY start_unix_ns")
    local = stalls_of(report)
    assert local and [(r["tid"], r["duration_ns"], r["child_command"]) for r in rows] == [
        (stall["tid"], stall["duration_ns"], stall["child"]["command"]) for stall in local
    ]
    assert {stacks[row["stack"]] for row in rows} == {("loop", "ledger", "main", "serve")}
    assert {stacks[row["idle_stack"]] for row in rows} == {("loop", "", "main", "poll")}
    assert {stacks[row["holder_stack"]][0] for row in rows} == {local[0]["lock"]["holder_name"]}


def test_holders_and_titles_arrive(shards, push_fixture):
    _, stacks = push_fixture("format-1.db", "held")
    rows = shards[0].rows("SELECT * FROM held.samples WHERE comm = 'app'")
    holdings = {(r["thread"], stacks[stack]) for r in rows for stack in r["holding_stacks"]}
    assert holdings == {("waiter", ("app", "ledger", "main", "serve", "crc"))}
    titled = sum(row["running_ns"] for row in rows if row["cmdline"] == "app: SELECT")
    assert titled == sum(sum(row["holding_ns"]) for row in rows) > 0


def test_credentials_come_from_a_file_and_show_nowhere(shards, offline, scratch):
    secret = scratch / "secret"
    with Relay(shards[0]) as relay:
        create = ("push", "--create-schema", "--to", f"{relay.url}/?database=guarded")
        secret.write_text(f"\ufeff{USER}:{PASSWORD}\r\n \r\n")
        offline(*create, "--credentials", secret)
        assert relay.paths and not any("s3cret" in path or USER in path for path in relay.paths)

        secret.write_text(f"{USER}:s3cret-wrong")
        env = offline.env | {"PROFD_FLEET_CREDENTIALS": str(secret)}
        line = error_line(offline.run(*create, env=env), 1)
        assert "--credentials" in line and "s3cret" not in line
        secret.write_text(f"{USER}:{PASSWORD} \n")
        assert "ends with a space" in error_line(offline.run(*create, env=env), 1)
        for text in ("", "s3cret", ":s3cret", "a:s3cret\nb:c", "a:s3cret\0", "a:s3cret" * 600):
            secret.write_text(text)
            line = error_line(offline.run(*create, "--credentials", secret), 1)
            assert "USER:PASSWORD" in line and "s3cret" not in line
        assert "No such file" in error_line(offline.run(*create, "--credentials", scratch / "x"), 1)

        address = relay.url.removeprefix("http://")
        for url in (f"http://u:s3cret@{address}", f"{relay.url}/?password=s3cret"):
            assert "s3cret" not in error_line(offline.run("push", "--once", "--to", url), 2)


def test_tls_is_verified_and_redirects_are_not_followed(shards, offline, scratch, require):
    def certify(name, subject):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        names = ("-subj", f"/CN={name}", "-addext", f"subjectAltName={subject}")
        files = ("-keyout", scratch / name, "-out", scratch / name)
        tool(require("openssl"), "req", "-x509", *key, *names, *files)
        return scratch / name

    def create(relay, *args):
        return offline.run("push", "--create-schema", "--to", f"{relay.url}?database=tls", *args)

    right, other = certify("right", "IP:127.0.0.1"), certify("other", "DNS:other.invalid")
    with Relay(shards[0], right) as relay, Relay(shards[0], other) as misnamed:
        assert "certificate" in error_line(create(relay), 1)
        assert "certificate" in error_line(create(relay, "--ca-file", other), 1)
        assert "certificate" in error_line(create(misnamed, "--ca-file", other), 1)
        assert not relay.paths and not misnamed.paths
        assert create(relay, "--ca-file", right).returncode == 0

    with Relay(shards[0]) as relay, Relay(shards[0]) as target:
        relay.location = target.url
        assert "redirect" in error_line(create(relay), 1)
        assert not target.paths


def test_the_schema_can_be_made_by_hand_and_has_a_version(shards, offline):
    server = shards[0]
    push = ("push", "--to", f"{server.url}/?database=by_hand")
    for statement in offline(*push, "--print-schema").split(";\n")[:-1]:
        server.query(statement.replace("toUInt32(1) AS version", "toUInt32(2) AS version"))
    assert "version 2" in error_line(offline.run(*push, "--once"), 1)
    server.query("DROP TABLE by_hand.schema_version")
    offline(*push, "--create-schema")
    assert "single server" in error_line(offline.run(*push, "--once", "--cluster", CLUSTER), 1)


def test_it_needs_history_and_the_right_to_all_of_it(shards, start_daemon):
    profctl = start_daemon(config="history = no").profctl
    push = ("push", "--to", f"{shards[0].url}/?database=refused", "--once")
    assert "history = yes" in error_line(profctl.run(*push), 1)
    assert "group profd" in error_line(profctl.as_user(NOBODY).run(*push), 1)


def test_wrong_usage(shards, offline):
    url = shards[0].url
    error_line(offline.run("push"), 2)
    for bad in ("", url.removeprefix("http://"), "file:///x", f"{url}/?database=a;b", f"{url}#x"):
        error_line(offline.run("push", "--once", "--to", bad), 2)
    for args in (
        ("--label", "zone"),
        ("--label", "=a"),
        ("--label", "a=1", "--label", "a=2"),
        ("--host", ""),
        ("--host", "\udcff"),
        ("--label", "a=\udcff"),
        ("--once", "--every", "1s"),
        ("--every", "2h"),
    ):
        error_line(offline.run("push", "--to", url, *args), 2)
