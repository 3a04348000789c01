"""Who may see what, once the package is installed."""

import json
import re
from pathlib import Path

import pytest

SELECTING = ("Report", "Stacks", "ListProcesses", "GetProfile", "Attach")
# These name no process: they tell of the lease or the trace that the connection was given.
FOLLOWING = ("CheckLease", "CheckTrace", "GetCalls", "StopTrace")
DESCRIBING = ("org.varlink.service.GetInfo", "org.varlink.service.GetInterfaceDescription")
DENIED = "io.profd.PermissionDenied"


@pytest.fixture(scope="module")
def pids(installed):
    """Processes that were sampled, then stopped. Those that alice may not see are secret."""
    guest = installed
    guest.put({"/call.py": Path(__file__).with_name("call.py")})
    guest("systemctl start profd; cp /usr/local/bin/spin /usr/local/bin/secret-bob")
    guest("install -m 4755 /usr/local/bin/spin /usr/local/bin/secret-setuid")
    started = {
        "own": guest.start("spin", "alice"),
        "another's": guest.start("secret-bob", "bob"),
        "setuid": guest.start("secret-setuid", "alice"),
    }
    listed = " ".join(map(str, started.values()))
    try:
        for pid in started.values():
            guest.samples_in(pid, "inner")
        guest(f"kill -STOP {listed}")
        assert guest(f"grep Uid: /proc/{started['setuid']}/status").split()[1:3] == ["1000", "0"]
        yield started
    finally:
        guest.run(f"kill -KILL {listed}; wait {listed}")


def call(guest, user, *calls):
    """The replies to (method, parameters) pairs, made on one connection."""
    requests = (
        {"method": method if "." in method else f"io.profd.{method}", "parameters": parameters}
        for method, parameters in calls
    )
    guest.write("/tmp/requests", "".join(json.dumps(request) + "\n" for request in requests))
    output = guest("python3 -I -S /call.py </tmp/requests", user)
    replies = [json.loads(line) for line in output.splitlines()]
    assert len(replies) == len(calls)
    return replies


def errors(replies):
    return [reply.get("error") for reply in replies]


@pytest.mark.parametrize(
    "user, process", [("root", "setuid"), ("carol", "another's"), ("alice", "own")]
)
def test_report(guest, pids, user, process):
    text = guest(f"profctl report --pid {pids[process]} --last 1h", user)
    assert f"PID {pids[process]}" in text and "inner" in text and "outer" in text


@pytest.mark.parametrize("process", ["another's", "setuid"])
def test_report_is_refused(guest, pids, process):
    status, output = guest.run(f"profctl report --pid {pids[process]}", "alice")
    assert status != 0 and "group" in output and "secret" not in output, output


def test_every_method_is_checked_here(guest, pids):
    (info,) = call(guest, "alice", (DESCRIBING[0], {}))
    interfaces = info["parameters"]["interfaces"]
    texts = call(guest, "alice", *((DESCRIBING[1], {"interface": each}) for each in interfaces))
    offered = {
        f"{interface}.{method}".removeprefix("io.profd.")
        for interface, text in zip(interfaces, texts)
        for method in re.findall(r"^method (\w+)", text["parameters"]["description"], re.MULTILINE)
    }
    assert offered == {*SELECTING, *FOLLOWING, *DESCRIBING, "StartTrace", "Status"}


def test_the_same_requests_are_granted_to_those_with_the_right(guest, pids):
    for user, process, name in (("alice", "own", "spin"), ("carol", "setuid", "secret-setuid")):
        selection = {"selection": {"pid": pids[process], "last_ns": 3600 * 10**9}}
        *answers, attached = call(guest, user, *((method, selection) for method in SELECTING))
        assert not any(errors([*answers, attached]))
        assert all(name in json.dumps(answer) for answer in answers)


def test_every_method_refuses_what_is_not_the_users(guest, pids):
    naming = []
    for pid in (pids["another's"], pids["setuid"]):
        for selection in ({"pid": pid}, {"tid": pid}, {"pid": pid, "children": True}):
            naming += [(method, {"selection": selection}) for method in SELECTING]
        naming.append(("StartTrace", {"pid": pid, "functions": ["inner"]}))
    following = [(method, {}) for method in FOLLOWING]

    *replies, status = call(guest, "alice", *naming, *following, ("Status", {}))
    assert errors(replies[: len(naming)]) == [DENIED] * len(naming)
    assert all(errors(replies[len(naming) :])), "a refusal left a lease or a trace behind"
    assert not status["parameters"]["privileged"] and "processes" not in status["parameters"]
    assert "secret" not in json.dumps([replies, status])


def test_wider_selections_leave_it_out(guest, pids):
    # The three processes share a unit, so that selection has something to show.
    asking = [method for method in SELECTING if method != "Attach"]
    unit = {"selection": {"unit": "shell", "last_ns": 3600 * 10**9}}
    shown = call(guest, "alice", *((method, unit) for method in asking))
    assert all("spin" in json.dumps(reply) for reply in shown) and not any(errors(shown))
    assert "secret" not in json.dumps(shown)

    def ask_by_name(glob):
        selection = {"selection": {"comm": glob, "last_ns": 3600 * 10**9}}
        calls = [(method, selection) for method in SELECTING]
        replies = call(guest, "alice", *calls, ("CheckLease", {}), ("Report", selection))
        return re.sub(r"(from|in the last) \d[^;]*", "PERIOD", json.dumps(replies))

    # Nothing tells them from processes that do not exist.
    assert ask_by_name("sec*") == ask_by_name("nil*")
