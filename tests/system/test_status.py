"""profctl status as Prometheus reads it, and what it says of the daemon's own resources."""

import contextlib
import os
import select
import signal
import stat

import pytest
from harness import NOBODY
from harness.process import PATIENCE_S
from harness.varlink import Client


def parse(text):
    """The families by name, and the values by (name, label values)."""
    parser = pytest.importorskip("prometheus_client.parser")
    families = list(parser.text_string_to_metric_families(text))
    samples = [sample for family in families for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert len({family.name for family in families}) == len(families)
    assert len(values) == len(samples)
    return families, values


def test_prometheus_text_agrees_with_json(profctl, workload):
    workload("shares").burn(0.2)
    before = profctl.status()
    families, values = parse(profctl("status", "--format", "prometheus"))
    after = profctl.status()

    for family in families:
        assert family.documentation and family.type in ("counter", "gauge"), family.name
    for metric, key, per_unit in (
        (("profd_uptime_seconds",), "uptime_ns", 1e9),
        (("profd_cpu_seconds_total", "daemon"), "daemon_cpu_ns", 1e9),
        (("profd_cpu_seconds_total", "bpf"), "bpf_timed_ns", 1e9),
        (("profd_cpu_samples_total",), "cpu_samples", 1),
        (("profd_base_frequency_hertz",), "base_frequency_hz", 1),
        (("profd_governor_memory_budget_bytes",), "memory_budget_bytes", 1),
        (("profd_history_max_bytes",), "store_max_bytes", 1),
    ):
        assert 0 < before[key] <= round(values[metric] * per_unit) <= after[key], metric
    for earlier, later in zip(before["losses"], after["losses"]):
        assert earlier["value"] <= values["profd_losses_total", later["name"]] <= later["value"]
    assert values["profd_build_info", before["daemon_version"]] == 1
    assert values["profd_history_state", "writing"] == 1
    assert values["profd_governor_limited", "cpu"] == 0


def test_ordinary_user_gets_no_census(profctl):
    _, values = parse(profctl.as_user(NOBODY)("status", "--format", "prometheus"))
    assert ("profd_uptime_seconds",) in values
    assert not {("profd_processes",), ("profd_open_fds",)} & set(values)


def test_file_for_the_textfile_collector(profctl, scratch):
    path = scratch / "profd.prom"
    profctl("status", "--format", "prometheus", "-o", path)
    first = path.read_text()
    with path.open() as being_scraped:
        profctl("status", "--format", "prometheus", "-o", path)
        assert being_scraped.read() == first != path.read_text()

    second = path.read_text()
    failed = profctl.run("status", "--format", "prometheus", "-o", path, "--socket", scratch / "no")
    assert failed.returncode == 1 and path.read_text() == second
    assert os.listdir(scratch) == [path.name]
    assert stat.S_IMODE(path.stat().st_mode) == 0o644


def test_descriptors_are_those_of_the_daemon(start_daemon):
    daemon = start_daemon(config="history = no")
    before = len(os.listdir(f"/proc/{daemon.pid}/fd"))
    status = daemon.profctl.status()
    after = len(os.listdir(f"/proc/{daemon.pid}/fd"))
    # The connection, the sweeps' iterators and mapped files come and go.
    assert min(before, after) - 20 <= status["open_descriptors"] <= max(before, after) + 20
    assert f"descriptors open, of {status['max_descriptors']}" in daemon.profctl("status")


def test_status_does_not_queue_behind_queries(start_daemon, workload):
    daemon = start_daemon()
    workload("shares").burn(0.1)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(daemon.socket)) for _ in range(200)]
        latecomer = stack.enter_context(Client(daemon.socket))
        latecomer.call("Status")
        daemon.process.freeze()
        for client in clients:
            client.send("Report", selection={})
        latecomer.send("Status")
        # It lists sockets in the order in which they became readable, however late it is asked.
        arrivals = stack.enter_context(select.epoll())
        for client in (*clients, latecomer):
            arrivals.register(client.socket, select.EPOLLIN)
        daemon.process.send(signal.SIGCONT)
        assert select.select([latecomer.socket], [], [], PATIENCE_S)[0]
        order = [fd for fd, _ in arrivals.poll(0)]
        assert order.index(latecomer.socket.fileno()) < len(clients)
        assert "error" not in latecomer.receive()
        assert "error" not in clients[0].receive()
