"""What cmake --install installs, started by a real systemd."""

import contextlib
import os
from pathlib import Path

import pytest
from guest import Guest, add_libraries, find_kernel, make_root, pack
from harness import wait_until
from harness.binaries import install, tool

SYSTEMD = Path("/lib/systemd/systemd")
UNITS = {
    **dict.fromkeys(("sysinit.target", "basic.target", "multi-user.target"), "[Unit]\n"),
    "shell.service": "[Service]\nExecStart=/init\n",
    "busy.service": "[Service]\nExecStart=/usr/bin/spin\n",
}


@pytest.fixture(scope="module")
def guest():
    kernel, build, root = find_kernel(), Path(os.environ["PROFD_BUILD"]), make_root()
    if not SYSTEMD.exists():
        pytest.skip("systemd is not installed")
    tool("env", f"DESTDIR={root}", "cmake", "--install", build, "--prefix", "/usr")
    install(build / "workloads/spin", root / "usr/bin/spin")
    for program in (SYSTEMD, Path("/bin/systemctl"), Path("/bin/systemd-sysusers")):
        install(program, root / "usr/bin" / program.name)
    for program in (*root.glob("usr/bin/*"), *root.glob("usr/libexec/*/*")):
        add_libraries(root, program)
    (root / "etc/systemd/system").mkdir(parents=True)
    for name, text in UNITS.items():
        (root / "etc/systemd/system" / name).write_text(text)

    boot = "rdinit=/usr/bin/systemd systemd.unit=shell.service"
    with contextlib.closing(Guest(kernel, pack(root), boot)) as started:
        yield started


def show(guest, name):
    return guest(f"systemctl show profd --value --property {name}").strip()


def test_service(guest):
    guest("systemd-sysusers && grep ^profd: /etc/group")
    # With Type=notify, the socket must answer as soon as this returns.
    guest("systemctl enable --now profd && profctl status && systemctl start busy")
    report = "profctl report --unit busy --brief"
    text = wait_until(lambda: "inner" in (text := guest.run(report)[1]) and text, "a report", 1)
    assert "busy.service" in text

    first = show(guest, "MainPID")
    guest(f"kill -KILL {first}")
    wait_until(lambda: show(guest, "MainPID") not in (first, "0"), "a restart", 0.5)
    wait_until(lambda: show(guest, "ActiveState") == "active", "it to be ready", 0.5)
    guest("profctl status && systemctl stop profd")
    assert (show(guest, "Result"), show(guest, "ExecMainStatus")) == ("success", "0")
    assert guest.run("pidof profd profd-symbolizer")[0] != 0
