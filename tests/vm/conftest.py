"""One boot serves every test of a kernel, so each test leaves the guest as it found it."""

import contextlib
import os
from pathlib import Path

import pytest
from guest import Guest, History, boot, what_is_missing
from harness.binaries import WORKLOADS, tool
from harness.sandbox import SOURCE, make_directory

BUILD = Path(os.environ["PROFD_BUILD"]).resolve()
KERNEL = Path(os.environ["PROFD_KERNEL"])
IMAGE = BUILD / "guest/root.img"

PROGRAMS = (
    *("big_stack", "bpf_loop", "call_shapes", "deadlock", "prologue_fp", "read_file", "spin"),
    *("on_request", "signal_handler", "threads"),
)

# Emulated, a sample costs far more, and the daemon would be over any budget.
SETTINGS = ("frequency = 49", "sweep_frequency = 5", "cpu_budget = off")


def reload_with(guest, *lines):
    reloads = guest.json("status")["config_reloads"]
    guest.write("/root/added.conf", "".join(f"{line}\n" for line in (*SETTINGS, *lines)))
    guest("cat /root/shipped.conf /root/added.conf >/etc/profd.conf && systemctl reload profd")
    guest.await_status(lambda status: status["config_reloads"] > reloads, "the reload")


def pytest_configure(config):
    config.addinivalue_line("markers", "kernel(series): runs only there, as any kernel would do")
    config.addinivalue_line("markers", "last: leaves the guest unfit for other tests")


def pytest_collection_modifyitems(config, items):
    def belongs(item):
        mark = item.get_closest_marker("kernel")
        return not mark or mark.args[0] == KERNEL.name

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = sorted(filter(belongs, items), key=lambda item: "last" in item.keywords)


@pytest.fixture(scope="session")
def machine():
    """A guest with the workloads on its PATH."""
    with contextlib.ExitStack() as stack:
        if kept := os.environ.get("PROFD_GUEST"):
            directory = Path(kept)
        elif missing := what_is_missing(KERNEL, IMAGE):
            pytest.skip(missing)
        else:
            directory = make_directory("guest")
            stack.callback(boot(KERNEL, IMAGE, directory).kill)
        guest = stack.enter_context(contextlib.closing(Guest(directory, booting=not kept)))
        assert guest("uname -r").startswith(KERNEL.name + ".")
        # Busy workloads must not take half of the CPU from the daemon and systemd.
        for unit in ("shell.service", "system.slice"):
            guest(f"systemctl set-property --runtime {unit} CPUWeight=20")
        guest.put(
            {f"/usr/local/bin/{name}": BUILD / "workloads" / name for name in PROGRAMS}
            | {"/frames.py": WORKLOADS / "python/frames.py", "/brd.ko": KERNEL / "brd.ko"}
        )
        yield guest
        log = guest("dmesg")
        assert not any(sign in log for sign in ("BUG:", "kernel/bpf/", "kernel/events/")), log


@pytest.fixture(scope="session")
def package():
    return Path(tool(SOURCE / "systemd/debian/make-deb", BUILD, make_directory("deb")).strip())


@pytest.fixture(scope="session")
def older_threads(machine):
    """The PID of a process that is older than the daemon. It is stopped."""
    pid = machine.start("threads")
    # The reader must be past its barrier, and asleep in read(), which is system call 0.
    tasks = f"/proc/{pid}/task/*"
    machine.wait_for(f"grep -q reader {tasks}/comm && grep -q '^0 ' {tasks}/syscall")
    machine(f"kill -STOP {pid}")
    return pid


@pytest.fixture(scope="session")
def installed(package, machine, older_threads):
    """After dpkg -i. Of the users alice, bob and carol, only carol is in the group profd."""
    # The strictest settings. The first hides the addresses in /proc/kallsyms even from root.
    strict = ("kptr_restrict=2", "perf_event_paranoid=3", "unprivileged_bpf_disabled=1")
    machine("sysctl -w " + " ".join(f"kernel.{each}" for each in (*strict, "dmesg_restrict=1")))
    machine.put({"/root/profd.deb": package})
    machine("dpkg -i /root/profd.deb && systemctl is-active profd && usermod -aG profd carol")
    machine("cp -n /etc/profd.conf /root/shipped.conf")
    reload_with(machine)
    return machine


@pytest.fixture
def guest(installed, request):
    """With the service running. A test that fails shows the journal."""
    failures = request.session.testsfailed
    installed("[ -S /run/profd/profd.sock ] || systemctl start profd")
    yield installed
    if request.session.testsfailed > failures:
        print(installed.run("journalctl -n 30 -o short-monotonic; cat /tmp/log")[1])
        print(installed.console())


@pytest.fixture
def start(guest):
    """Starts a command, which is killed after the test, and gives its PID."""
    pids = []

    def start_one(command, user="root"):
        pids.append(guest.start(command, user))
        return pids[-1]

    yield start_one
    for pid in pids:
        guest.run(f"kill -KILL {pid}; wait {pid}")


@pytest.fixture(scope="session")
def history(installed):
    return History(installed)


@pytest.fixture
def configure(guest):
    """Adds lines to /etc/profd.conf and reloads it, until the next call or the test's end."""
    yield lambda *lines: reload_with(guest, *lines)
    reload_with(guest)
