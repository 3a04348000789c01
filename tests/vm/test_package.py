"""The package's life after its installation."""

import re

import pytest
from harness.binaries import tool
from harness.sandbox import make_directory

pytestmark = pytest.mark.kernel("6.12")

# All that is named after either program, on the disk and in memory.
FIND = "find /etc /usr /var /run /sys/fs/bpf /sys/fs/cgroup -name '*profd*' -o -name '*profctl*'"


def with_version(package, version):
    directory = make_directory("upgrade")
    tool("dpkg-deb", "--raw-extract", package, directory / "tree")
    control = directory / "tree/DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", f"Version: {version}", control.read_text()))
    tool("dpkg-deb", "-Znone", "--build", directory / "tree", directory / "profd.deb")
    return directory / "profd.deb"


@pytest.mark.last
def test_upgrade_keeps_history_and_settings(guest, package, history):
    """The new daemon has only the disk to answer from, also for what earlier tests left there."""
    guest("echo 'history_size = 77M' >>/etc/profd.conf")
    history.add("before the upgrade")
    settings, old_daemon = guest("cat /etc/profd.conf"), guest.show("MainPID")

    guest.put({"/root/newer.deb": with_version(package, "999")})
    guest("dpkg -i /root/newer.deb")

    assert guest("dpkg-query --show profd").split() == ["profd", "999"]
    assert guest("cat /etc/profd.conf") == settings
    status = guest.json("status")
    assert status["pid"] != int(old_daemon) and status["store_max_bytes"] == 77 << 20
    history.check()


@pytest.mark.last
def test_remove_and_purge(guest):
    programs = guest("dpkg --listfiles profd | grep '^/usr/.*prof[dc]'").split()
    guest("dpkg --remove profd")
    assert not guest.succeeds("pidof profd profd-symbolizer")
    left = guest(FIND).split()
    assert len(programs) > 5 and not set(programs) & set(left)
    assert "/etc/profd.conf" in left and guest.succeeds("test -s /var/lib/profd/history.db")

    guest("dpkg --purge profd")
    assert guest(FIND) == ""
    assert guest("systemctl list-units --all --no-legend '*profd*'") == ""
