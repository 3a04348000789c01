"""Fixtures for the system tests. docs/testing.md describes them."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Build, Daemon, Processes, Profctl, sandbox  # noqa: E402
from harness.binaries import tool  # noqa: E402
from harness.cgroups import Cgroups, find_mount_point  # noqa: E402
from harness.paths import ENOUGH_S  # noqa: E402
from harness.varlink import Client  # noqa: E402

# High, so that a fraction of a second yields enough samples.
TEST_HZ = 999


def pytest_configure():
    try:
        sandbox.require_isolation()
    except RuntimeError as error:
        raise pytest.UsageError(error)
    if "PROFD_BUILD" not in os.environ:
        raise pytest.UsageError("PROFD_BUILD is not set: set it to the build directory")
    os.umask(0o022)
    os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture(scope="session")
def build():
    return Build(Path(os.environ["PROFD_BUILD"]))


@pytest.fixture
def scratch():
    """Like tmp_path, but every user can read it, and its name is short enough for a socket."""
    path = sandbox.make_directory("test")
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(scope="module")
def daemon(build):
    """One daemon for all the tests of a file."""
    with Daemon(build, "--freq", TEST_HZ) as started:
        yield started


@pytest.fixture(scope="module")
def offline(build):
    """A client with no daemon, for files."""
    return Profctl(build.profctl)


@pytest.fixture
def profctl(daemon):
    """Root's client of `daemon`."""
    already_logged = len(daemon.log())
    yield daemon.profctl
    print(daemon.log()[already_logged:], end="")


@pytest.fixture
def client(daemon):
    """Root's connection to the socket of `daemon`."""
    with Client(daemon.socket) as connected:
        yield connected


@pytest.fixture
def start_daemon(build):
    """start_daemon(*flags, config="...") gives a daemon for this test alone."""
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            started = Daemon(build, *flags, **options)
            stack.callback(lambda: print(started.log(), end=""))
            return stack.enter_context(started)

        yield start


@pytest.fixture
def spawn():
    """spawn(*argv, **popen_options) gives a Process that is killed after the test."""
    with Processes() as processes:
        yield processes


@pytest.fixture
def workload(build, spawn):
    """workload(name, *args) starts a program of tests/workloads and waits until it is ready."""

    def start(name, *args, **options):
        program = name if isinstance(name, Path) else build.workload(name)
        return spawn(program, *args, **options).wait_ready()

    return start


@pytest.fixture
def sample(workload, profctl):
    """sample(name, *args) runs a workload for a while, and gives the stacks that it ran in."""

    def run(name, *args, seconds=ENOUGH_S, **options):
        process = workload(name, *args, **options)
        # How long a program takes to start, and where, depends on the machine.
        since = f"@{time.time()}"
        process.burn(seconds).freeze()
        return profctl.samples("--pid", process.pid, "--children", "--since", since)

    return run


@pytest.fixture
def mount(scratch):
    """mount(name, *arguments) mounts on a new directory of `scratch`, for this test alone."""
    with contextlib.ExitStack() as stack:

        def mount_at(name, *arguments):
            (scratch / name).mkdir()
            tool("mount", *arguments, scratch / name)
            stack.callback(tool, "umount", "--lazy", scratch / name)
            return scratch / name

        yield mount_at


@pytest.fixture(scope="module")
def cgroups():
    """A cgroup of this file's own, to make others in."""
    tree = Cgroups(find_mount_point() or pytest.skip("no writable cgroup2 mount"))
    yield tree
    tree.remove()


@pytest.fixture(scope="session")
def require():
    """require(program) gives its path, or skips the test."""

    def find(program):
        return shutil.which(program) or pytest.skip(f"{program} is not installed")

    return find


@pytest.fixture(scope="session")
def find_python(require):
    """Skips unless it runs. pyenv's stubs run only the version that is selected."""

    def find(name):
        argv = [require(name), "-c", "import sys; print(sys.executable)"]
        env = {**os.environ, "PYENV_VERSION": name.removeprefix("python")}
        asked = subprocess.run(argv, capture_output=True, text=True, env=env)
        if asked.returncode:
            pytest.skip(f"{name} does not run")
        return Path(asked.stdout.strip())

    return find


@pytest.fixture(scope="session")
def chromium(require):
    pytest.importorskip("selenium", reason="python3-selenium is not installed")
    from harness.browser import Browser

    started = Browser(require("chromium"), require("chromedriver"))
    yield started
    started.quit()


@pytest.fixture
def browser(chromium):
    """A Browser. The test fails if a page logs an error or requests anything."""
    yield chromium
    chromium.check()
