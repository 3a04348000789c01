"""The installed service, under a real systemd."""

import pytest

pytestmark = pytest.mark.kernel("6.1")


def test_restart_after_a_kill(guest):
    first = guest.show("MainPID")
    guest(f"kill -KILL {first}")
    guest.wait_until(lambda: guest.show("MainPID") not in (first, "0"), "a restart")
    guest.wait_for("systemctl is-active profd")
    guest("profctl status && systemctl stop profd")
    assert (guest.show("Result"), guest.show("ExecMainStatus")) == ("success", "0")
    assert not guest.succeeds("pidof profd profd-symbolizer")
