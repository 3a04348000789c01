"""The socket, as a client other than profctl uses it, and as a faulty one does."""

import re

import pytest
from harness import sandbox, wait_until
from harness.varlink import Client

SECOND_NS = 10**9


def describe(client, interface):
    reply = client.call("org.varlink.service.GetInterfaceDescription", interface=interface)
    return reply["description"]


def test_introspection_gives_the_interface_files(client):
    interfaces = client.call("org.varlink.service.GetInfo")["interfaces"]
    assert sorted(interfaces) == ["io.profd", "org.varlink.service"]
    for name in interfaces:
        path = sandbox.SOURCE / f"daemon/server/{name}.varlink"
        assert describe(client, name) == path.read_text()


def test_the_interface_file_matches_the_methods(client, workload):
    text = describe(client, "io.profd")
    methods = re.findall(r"^method (\w+)\((.*?)\) -> \((.*?)\)", text, re.M | re.S)
    # Attach has to come before CheckLease, and StartTrace before the rest of a trace.
    methods.sort(key=lambda method: (method[0] != "StartTrace", method[0]))
    required = {"StartTrace": {"pid": workload("on_request").pid, "functions": ["step_one"]}}
    assert len(methods) == len(re.findall(r"^method ", text, re.M)) >= 6
    for name, inputs, outputs in methods:
        parameters = dict.fromkeys(re.findall(r"(\w+):", inputs)) | required.get(name, {})
        reply = client.call(name, **parameters)
        assert set(reply) <= set(re.findall(r"(\w+):", outputs)), name
        assert set(reply) >= set(re.findall(r"(\w+): [^?]", outputs)), name


def test_pipelined_and_oneway_calls(client, workload):
    selection = {"pid": workload("spin").burn(0.1).pid}
    client.send("Report", selection=selection)
    client.send("Status", oneway=True)
    client.send("GetProfile", selection=selection)
    client.send("Status")
    assert client.receive()["parameters"]["report"]["processes"][0]["comm"] == "spin"
    assert "inner" in client.receive()["parameters"]["profile"]["strings"]
    assert client.receive()["parameters"]["cpu_samples"] > 0


@pytest.mark.parametrize(
    "method, parameters, culprit",
    [
        ("Report", {"selection": {"pid": "1"}}, "selection"),
        ("Report", {"selection": {"pdi": 1}}, "selection"),
        ("Report", {"options": {"sort": "luck"}}, "options"),
        ("GetProfile", {"selection": [1]}, "selection"),
        ("Attach", {"frequency_hz": 0}, "frequency_hz"),
        ("Attach", {"frequency_hz": 2**32 + 99}, "frequency_hz"),
        ("Status", {"verbose": True}, "verbose"),
    ],
)
def test_a_bad_parameter_is_named(client, method, parameters, culprit):
    client.send(method, **parameters)
    reply = client.receive()
    assert reply["error"] == "org.varlink.service.InvalidParameter"
    assert reply["parameters"]["parameter"] == culprit
    client.call("Status")


def test_a_lease_sets_the_period_and_the_rate_and_ends_with_its_connection(
    daemon, profctl, client, workload
):
    target = workload("spin").burn(1)
    selection = {"pid": target.pid}
    before_ns = target.cpu_ns()
    assert client.call("Attach", selection=selection, frequency_hz=2000) == {"frequency_hz": 2000}
    assert client.refusal("Attach", selection=selection) == "LimitExceeded"
    wait_until(lambda: profctl.status()["frequency_hz"] == 2000, "the rate to rise")
    target.burn(0.2).freeze()

    (process,) = client.call("Report", selection=selection)["report"]["processes"]
    assert 0.1 * SECOND_NS < process["running_ns"] < target.cpu_ns() - before_ns + SECOND_NS / 2
    client.close()
    wait_until(lambda: profctl.status()["leases"] == 0, "the lease to end")
    wait_until(lambda: profctl.status()["frequency_hz"] == 999, "the rate to fall")


def test_a_lease_tells_when_its_target_has_gone(client, workload):
    assert client.refusal("CheckLease") == "Failed"
    target = workload("spin")
    client.call("Attach", selection={"pid": target.pid})
    assert client.call("CheckLease") == {"alive": True}
    target.kill()
    wait_until(lambda: not client.call("CheckLease")["alive"], "the lease to notice")


@pytest.mark.parametrize("method", ["Report", "GetProfile", "Attach"])
def test_a_pid_that_does_not_exist(client, method):
    assert client.refusal(method, selection={"pid": 4_000_000}) == "NoMatch"


@pytest.mark.parametrize(
    "sent, error, cause",
    [
        (b"GET / HTTP/1.0\r\n\r\n\0", "MalformedRequest", "malformed request"),
        (b'{"method": 7}\0', "MalformedRequest", 'no "method" string'),
        (b" " * 65536, "LimitExceeded", "larger than the limit"),
        (b'{"method": "io.pro', "LimitExceeded", "request stalled"),
    ],
    ids=["not JSON", "no method", "oversized", "stalled"],
)
def test_a_faulty_request_gets_one_line_and_the_daemon_goes_on(start_daemon, sent, error, cause):
    daemon = start_daemon(config="client_timeout = 1")
    with Client(daemon.socket) as faulty:
        faulty.socket.sendall(sent)
        name, message = faulty.receive_error()
        assert name == error and cause in message
        assert faulty.receive() is None
    assert daemon.log().count(message) == 1
    daemon.profctl.status()


def test_a_client_that_never_reads_is_cut_off(start_daemon):
    daemon = start_daemon(config="client_timeout = 1")
    request = b'{"method": "io.profd.Status"}\0'
    with Client(daemon.socket) as deaf:
        deaf.socket.sendall(request * 2000)
        wait_until(lambda: "stalled while reading" in daemon.log(), "the daemon to give up")
    daemon.profctl.status()


def test_clients_that_vanish_are_logged_within_a_ration(start_daemon):
    daemon = start_daemon()
    for _ in range(50):
        with Client(daemon.socket) as vanishing:
            vanishing.socket.sendall(b'{"method": "io.profd.Status"}\0' * 2000)
    daemon.profctl.status()
    wait_until(lambda: daemon.log().count("went away") == 20, "the ration to be used up")
    daemon.stop()
    assert daemon.log().count("went away") == 20
    assert "left out of the log" in daemon.log()
