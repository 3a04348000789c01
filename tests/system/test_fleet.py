"""--fleet, on two ClickHouse shards whose accounts are set to skip one that is down."""

import csv
import io
import json
import re
import shlex
import sqlite3
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import ExitStack, closing

import pytest
from harness.binaries import tool
from harness.clickhouse import CLUSTER, start_cluster
from harness.fleet import SECOND_NS, Batches
from harness.hosts import Host, Relay
from harness.sandbox import make_directory

TIMES = ("samples", "running_ns", "runnable_ns", "blocked_ns", "spinning_ns", "waiting_ns")
EVIL = "e'\\\t\n\") --"
HOUR_AS_JSON = ("--last", "1h", "--format", "json")
FIVE_MINUTES = Batches.period(0, 5)


@pytest.fixture(scope="module")
def shards():
    with ExitStack() as stack:
        yield start_cluster(stack, "<skip_unavailable_shards>1</skip_unavailable_shards>")


def make_database(offline, shards, name):
    for shard in shards:
        url = f"{shard.url}/?database={name}"
        offline("push", "--to", url, "--cluster", CLUSTER, "--create-schema")
    return url


@pytest.fixture(scope="module")
def known(offline, shards):
    """web-1 and web-2 use 30% of a CPU; web-3 uses 80%, in the two minutes that it pushed."""
    url, batches = make_database(offline, shards, "known"), Batches()
    usual = {"main;serve;parse": 12, "main;serve;reply": 6, "main;poll blocked": 42}
    odd = usual | {"main;serve;retry;hash": 30, "main;poll blocked": 12}
    app = {"unit": "app.service", "cgroup": "/system.slice/app.service", "cmdline": "app --port 80"}
    for minute in range(5):
        batches.add("web-1", minute, usual, {"zone": "eu-1"}, **app)
        batches.add("web-2", minute, usual, {"zone": "us-1"}, **app)
        for thread, path in ("writer", "main;hash"), ("checkpointer-of", "main;lock spinning"):
            seconds = {path: 3 + minute * (thread == "writer"), "main runnable": 9}
            batches.add("db", minute, seconds, comm="db", thread=thread, container="abc123")
    for minute in 3, 4:
        batches.add("web-3", minute, odd, {"zone": "eu-2"}, **app)
    batches.add("gone", -10, usual, **app)
    batches.send(shards[0], "known")
    return url


@pytest.fixture
def ask(offline, known):
    def run(command, *arguments, period=FIVE_MINUTES):
        words = (command, "--fleet", known, *period, *arguments)
        return json.loads(offline(*words, "--format", "json"))

    return run


def test_report_adds_up_hosts_and_takes_rates_over_what_each_covers(ask, offline, known):
    report = ask("report", "--unit", "app")
    fleet, running_s = report["fleet"], 10 * 18 + 2 * 48
    assert report["window"]["duration_ns"] == 300 * SECOND_NS
    assert report["totals"]["running_ns"] == running_s * SECOND_NS
    assert report["totals"]["cpu_percent"] == pytest.approx(100 * running_s / 720, abs=1e-3)
    [thread] = [t for process in report["processes"] for t in process["threads"]]
    assert thread["cpu_percent"] == report["totals"]["cpu_percent"]
    assert [(h["name"], h["cpu_percent"], h["partial"]) for h in fleet["hosts"]] == [
        ("web-1", 30, False),
        ("web-2", 30, False),
        ("web-3", 80, True),
    ]
    assert [host["name"] for host in fleet["silent"]] == ["gone"] and fleet["n_unmatched"] == 1

    screen = offline("report", "--fleet", known, *FIVE_MINUTES).splitlines()[:24]
    for line in (
        r"Fleet +4 hosts: db, web-1, web-2 and 1 more$",
        r"Partial +1 host pushed only part of the period: web-3 \(2m\)",
        r"Silent +1 host pushed none of the period: gone",
        r" +26\.9 +8\.3 +85\.00s +hash",  # in two programs
    ):
        assert any(re.match(line, shown) for shown in screen), "\n".join(screen)


def test_findings_name_no_process_and_lead_back_to_the_fleet(ask, offline):
    findings = ask("report", "--comm", "db", "--host", "d?")["findings"]
    assert {finding["kind"] for finding in findings} == {"spinning", "cpu-starvation", "hot-function"}
    for finding in findings:
        assert " of db " in finding["text"] and not re.search(r"PID|\d thread", finding["text"])
        assert offline(*shlex.split(finding["next_command"])[1:]).startswith("Fleet    1 host: db")


@pytest.mark.parametrize(
    "selectors, seconds",
    [
        ("--unit '*' --host 'web-[!1]' --label 'zone=eu-*'", 96),
        ("--container abc --thread checkpointer-of-all", 15),
        ("--cgroup /sys/fs/cgroup/system.slice/ --cmdline '*port 8[0-9]' --focus retry", 60),
        ("--comm 'd[[:alpha:]]' --state spinning", 15),
    ],
)
def test_selectors_choose_the_same_for_report_and_ps(ask, selectors, seconds):
    words = shlex.split(selectors)
    assert ask("report", *words)["totals"]["running_ns"] == seconds * SECOND_NS
    assert sum(host["running_ns"] for host in ask("ps", *words)["hosts"]) == seconds * SECOND_NS


def test_units_are_kept_apart_on_request(ask):
    processes = ask("report", "--group-by", "unit")["processes"]
    rows = {t["name"]: t["running_ns"] // SECOND_NS for p in processes for t in p["threads"]}
    assert rows == {"app.service": 276, "[no unit]": 40}


def test_ps_ranks_hosts_by_their_rates(ask, offline, known):
    listed = ask("ps", "--top", 3)
    assert [host["name"] for host in listed["hosts"]] == ["web-3", "web-1", "web-2"]
    assert listed["totals"]["n_hosts"] == 4 and listed["totals"]["median_cpu_percent"] == 30

    command = ("ps", "--fleet", known, *FIVE_MINUTES)
    assert re.search(r"50\.00 +0\.00 +4 +2m +web-3\n +8\.33 .* db\n", offline(*command, "--focus=hash"))
    table = csv.DictReader(io.StringIO(offline(*command, "--sort", "blocked", "--format", "csv")))
    assert [row["name"] for row in table] == ["web-1", "web-2", "web-3", "db"]


def running_functions(diff):
    rows = diff["states"][0]["functions"]
    return {row["name"]: (row["base_percent"], row["percent"], row["verdict"]) for row in rows}


def test_diff_compares_a_host_with_the_others_or_with_its_past(ask):
    diff = ask("diff", "--host", "web-3", "--unit", "app")
    assert [host["name"] for host in diff["base"]["fleet"]["hosts"]] == ["web-1", "web-2"]
    assert running_functions(diff) == {
        "hash": (0, 50, "grew"),
        "parse": (20, 20, "noise"),
        "reply": (10, 10, "noise"),
    }
    base = Batches.period(0, 1, "base-")
    past = ask("diff", "--host", "db", *base, period=Batches.period(3, 1))
    assert running_functions(past)["hash"] == (5, 10, "grew")


def test_an_export_says_what_it_is_and_what_it_lacks(offline, known, scratch):
    command = ("export", "--fleet", known, *FIVE_MINUTES, "--unit", "app")
    result = offline.run(*command, "-o", scratch / "fleet.profd")
    assert result.returncode == 0 and "only part of the period: web-3" in result.stderr
    saved = offline.report("--input", scratch / "fleet.profd")
    assert saved["totals"]["running_ns"] == 276 * SECOND_NS and "--fleet" in saved["exported_with"]
    # Its rates are those of three hosts together.
    mixed = offline.run("diff", *command[1:], "--base-input", scratch / "fleet.profd")
    assert mixed.returncode == 1 and "all hosts together" in mixed.stderr


@pytest.mark.parametrize(
    "words, status, reason",
    [
        ("--pid 1", 2, "something else on each host"),
        ("--duration 1s", 2, "only the past"),
        ("--group-by process", 2, "added up"),
        ("--section paths,timeline", 2, "added up"),
        ("--fail-on deadlock", 2, "about one process"),
        ("--label zone", 2, "NAME=GLOB"),
        ("--host web", 3, "no such host has pushed"),
        ("--cgroup /system", 3, "on the 4 hosts"),
    ],
)
def test_refusals(offline, known, words, status, reason):
    result = offline.run("report", "--fleet", known, *FIVE_MINUTES, *words.split())
    assert (result.returncode, result.stdout) == (status, "") and reason in result.stderr


def test_what_the_store_has_lost_is_shown(offline, shards, known):
    batches = Batches()
    for host, function in ("lost", "a"), ("twice", "a"), ("nameless", "b"), ("whole", "a"):
        batches.add(host, 100, {function: 6})
    rows = batches.rows
    rows["samples"][0] = rows["samples"][1]
    rows["windows"].append(rows["windows"][3])
    del rows["frames"][2]
    batches.send(shards[0], "known")
    report = offline.report("--fleet", known, *Batches.period(100, 1))
    assert report["totals"]["running_ns"] == 12 * SECOND_NS
    assert report["totals"]["cpu_percent"] == 10
    assert (report["fleet"]["n_damaged"], report["fleet"]["stackless_ns"]) == (2, 6 * SECOND_NS)
    result = offline.run("report", "--fleet", known, *Batches.period(100, 1), "--host", "lost")
    assert result.returncode == 1 and "1 damaged batch" in result.stderr


def test_more_new_batches_than_can_be_listed_are_an_error(offline, shards, known):
    batches = Batches()
    batches.add("host", 300, {"main": 6})
    batches.send(shards[0], "known")
    shards[0].query(
        "INSERT INTO known.windows (time, batch, pushed) "
        f"SELECT toDateTime({batches.rows['windows'][0]['time']}), number + 1000000, now() + 3600 "
        "FROM numbers(12000)"
    )
    result = offline.run("report", "--fleet", known, *Batches.period(300, 1))
    assert (result.returncode, result.stdout) == (1, "") and "clocks" in result.stderr


def test_a_batch_that_arrives_between_two_queries_is_in_neither(offline, shards, known):
    early, late = Batches(), Batches()
    for batches, minute in (early, 200), (late, 201):
        batches.add("host", minute, {"main": 6})
        batches.rows["windows"][0]["pushed"] = str(int(time.time()) + 3600)
    early.send(shards[0], "known")

    def meddle(query, answer):
        if b"groupUniqArray(comm)" in query:
            late.send(shards[0], "known")
        return answer

    with Relay(shards[0]) as relay:
        relay.meddle = meddle
        report = offline.report("--fleet", f"{relay.url}/?database=known", *Batches.period(200, 2))
    assert report["totals"]["running_ns"] == 6 * SECOND_NS
    later = offline.report("--fleet", known, *Batches.period(200, 2))
    assert later["totals"]["running_ns"] == 12 * SECOND_NS


@pytest.mark.parametrize(
    "tail", [b"", b"Code: 241. DB::Exception".ljust(25)], ids=["cut", "error under status 200"]
)
def test_half_an_answer_is_an_error(offline, shards, known, tail):
    with Relay(shards[0]) as relay:
        relay.meddle = lambda query, answer: answer[:50] + tail if b"entry_ns" in query else answer
        result = offline.run("report", "--fleet", f"{relay.url}/?database=known", *FIVE_MINUTES)
    assert (result.returncode, result.stdout) == (1, "")
    assert ("breaks off" if tail else "do not add up") in result.stderr


@pytest.fixture(scope="module")
def hosts(build):
    """Each has run a program with evil names. The second goes to the second shard."""
    program = make_directory("fleet") / EVIL
    tool("objcopy", "--strip-debug", f"--redefine-sym=inner={EVIL}", build.workload("spin"), program)
    with ExitStack() as stack:
        three = [stack.enter_context(Host(build, name, "--freq", 999)) for name in ("a", "b", EVIL)]
        for source, host in enumerate(three, 2):
            host.spawn(program).wait_ready().burn(0.15).kill()
            # A query waits longer for names than a daemon that is stopping does.
            host.profctl("report", "--comm", EVIL)
            host.daemon.stop()
            with closing(sqlite3.connect(host.state / "history.db")) as store, store:
                store.execute("UPDATE sources SET id = ?", (source,))
            host.start()
        yield three


def stacks_of(profctl, *arguments):
    report, totals = json.loads(profctl("report", "--format", "json", *arguments)), Counter()
    for thread in (thread for process in report["processes"] for thread in process["threads"]):
        for path in thread["paths"]:
            totals.update({(thread["name"], *path["frames"], key): path[key] for key in TIMES})
    return totals


@pytest.fixture(scope="module")
def real(offline, shards, hosts):
    """All three have pushed, after a pusher and a server were killed in mid-send."""
    url, victim = make_database(offline, shards, "real"), shards[1]
    with Relay(shards[0]) as relay:
        for host, table, share, interrupt in (
            (hosts[0], "samples", 1, lambda: None),
            (hosts[0], "windows", 1, lambda: None),
            (hosts[1], "windows", 0.5, victim.kill),
        ):
            started = Future()
            relay.cut_next(table, share, lambda: (started.result().kill(), interrupt()))
            started.set_result(host.start_pushing(f"{relay.url}/?database=real", "--once"))
            relay.await_cut()
    victim.start()
    for host in hosts:
        host.push(url, "--label", f"{EVIL}={host.name}")
    return url


def test_the_fleet_is_the_sum_of_its_hosts_after_crashes_in_mid_send(offline, shards, hosts, real):
    who = ("--comm", EVIL, "--last", "1h")
    local = [stacks_of(host.profctl, *who) for host in hosts]
    assert all(sum(stacks.values()) for stacks in local)
    assert +stacks_of(offline, "--fleet", real, *who) == sum(local, Counter())

    # What a sum of all rows would have counted twice is there, and each shard has a part.
    rows = "SELECT sum(running_ns) AS ns FROM real.samples_local WHERE comm LIKE 'e%--'"
    parts = [shard.rows(rows)[0]["ns"] for shard in shards]
    running_ns = sum(ns for each in local for key, ns in each.items() if key[-1] == "running_ns")
    assert all(parts) and sum(parts) > running_ns


@pytest.mark.parametrize("glob", [EVIL, "e'\\\\\t[\n']\")*"], ids=["name", "glob"])
def test_names_stay_data(offline, hosts, real, glob):
    names = ("--host", glob, "--label", f"{EVIL}={glob}", "--comm", glob, "--thread", glob)
    who = ("--fleet", real, "--last", "1h", *names, "--cmdline", "*/e'\\\\\t\n\"*", "--focus", glob)
    local = json.loads(hosts[2].profctl("report", "--focus", EVIL, "--comm", EVIL, *HOUR_AS_JSON))
    report = offline.report(*who)
    [listed] = json.loads(offline("ps", *who, "--format", "json"))["hosts"]
    assert listed["name"] == report["processes"][0]["threads"][0]["name"] == EVIL
    assert listed["running_ns"] == report["totals"]["running_ns"] == local["totals"]["running_ns"] > 0
    for command in "report", "ps":
        assert not re.search('\t|^"', offline(command, *who), re.MULTILINE)


def test_names_that_would_widen_a_query_match_nothing(offline, real):
    for option in "--host", "--unit", "--container", "--cgroup", "--cmdline":
        result = offline.run("ps", "--fleet", real, option, "\\' OR 1 OR '\t\n' = '")
        assert result.returncode == 3, result.stderr
    others = ("diff", "--fleet", real, "--host", EVIL, *HOUR_AS_JSON)
    base = json.loads(offline(*others))["base"]["fleet"]["hosts"]
    assert [host["name"] for host in base] == ["a", "b"]


def test_a_shard_that_is_down_is_an_error(offline, shards, known):
    shards[0].kill()
    try:
        # Left to its own settings, the server would answer for the one shard.
        assert shards[1].query("SELECT count() FROM known.windows")
        for command in "report", "ps", "diff", "export":
            result = offline.run(command, "--fleet", known, *FIVE_MINUTES)
            assert (result.returncode, result.stdout) == (1, "") and "shard" in result.stderr
    finally:
        shards[0].start()
