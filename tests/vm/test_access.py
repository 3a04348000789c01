"""Who may see what, once the package is installed."""

import json
import re
from pathlib import Path

import pytest

DENIED = "io.profd.PermissionDenied"
HOUR_NS = 3600 * 10**9


@pytest.fixture(scope="module")
def pids(installed):
    """Processes that were sampled, then stopped. Those that alice may not see are secret."""
    guest = installed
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


@pytest.fixture(scope="module")
def methods(installed):
    """The parameters of each method that the daemon says it has, but for Varlink's own."""
    installed.put({"/call.py": Path(__file__).with_name("call.py")})
    info, described = call(
        installed,
        "alice",
        ("org.varlink.service.GetInfo", {}),
        ("org.varlink.service.GetInterfaceDescription", {"interface": "io.profd"}),
    )
    assert set(info["parameters"]["interfaces"]) == {"io.profd", "org.varlink.service"}
    text = re.sub(r"#.*", "", described["parameters"]["description"])
    found = re.findall(r"\bmethod\s+(\w+)\s*\((.*?)\)\s*->", text, re.DOTALL)
    return {name: set(re.findall(r"(\w+):", parameters)) for name, parameters in found}


def selecting(methods, selection):
    """A call of each method that takes a selection. Attach is last, as it changes the period."""
    names = [name for name, parameters in methods.items() if "selection" in parameters]
    return [(name, {"selection": selection}) for name in sorted(names, key="Attach".__eq__)]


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


def test_the_same_requests_are_granted_to_those_with_the_right(guest, pids, methods):
    for user, process, name in (("alice", "own", "spin"), ("carol", "setuid", "secret-setuid")):
        calls = selecting(methods, {"pid": pids[process], "last_ns": HOUR_NS})
        replies = call(guest, user, *calls)
        assert not any(errors(replies)), replies
        naming = {method for (method, _), reply in zip(calls, replies) if name in json.dumps(reply)}
        assert naming >= {"Report", "Stacks", "ListProcesses", "GetProfile"}


def test_every_method_refuses_what_is_not_the_users(guest, pids, methods):
    moment = {"at_unix_ns": int(guest("date +%s%N"))}
    naming = []
    for pid in (pids["another's"], pids["setuid"]):
        for selection in ({"pid": pid}, {"tid": pid}, {"pid": pid, "children": True}):
            calls = selecting(methods, selection)
            naming += calls
            naming += [(name, each | moment) for name, each in calls if methods[name] >= {*moment}]
        naming.append(("StartTrace", {"pid": pid, "functions": ["inner"]}))
    naming.append(("GetWindows", {"partial": True}))
    # These name no process: they tell of the lease or the trace that the connection was given.
    following = [(name, {}) for name in methods if not methods[name] and name != "Status"]
    assert {name for name, _ in naming + following} | {"Status"} == set(methods)

    *replies, status = call(guest, "alice", *naming, *following, ("Status", {}))
    assert errors(replies[: len(naming)]) == [DENIED] * len(naming)
    assert all(errors(replies[len(naming) :])), "a refusal left a lease or a trace behind"
    assert not status["parameters"]["privileged"] and "processes" not in status["parameters"]
    assert "secret" not in json.dumps([replies, status])


@pytest.mark.kernel("6.1")
def test_wider_selections_leave_it_out(guest, pids, methods):
    # The three processes share a unit, so that selection has something to show.
    *asking, _attach = selecting(methods, {"unit": "shell", "last_ns": HOUR_NS})
    shown = call(guest, "alice", *asking)
    assert sum("spin" in json.dumps(reply) for reply in shown) >= 4 and not any(errors(shown))
    assert "secret" not in json.dumps(shown)

    def ask_by_name(glob):
        calls = selecting(methods, {"comm": glob, "last_ns": HOUR_NS})
        replies = call(guest, "alice", *calls, ("CheckLease", {}), calls[0])
        return re.sub(r"(from|in the last) \d[^;]*", "PERIOD", json.dumps(replies))

    # Nothing tells them from processes that do not exist.
    assert ask_by_name("sec*") == ask_by_name("nil*")
