"""profd-serve.service under its confinement."""

import pytest

pytestmark = pytest.mark.kernel("6.12")

DROP_IN = """[Service]
LoadCredential=token:/root/token
ExecStart=
ExecStart=profctl serve --token-file %d/token
"""
TOKEN = "correct-horse-battery-staple"


def test_it_is_off_until_started_and_then_sees_every_process(guest, start):
    assert guest.show("UnitFileState", "profd-serve") == "disabled"
    assert guest.show("ActiveState", "profd-serve") == "inactive"
    pid = start("spin", "alice")
    directory = "/run/systemd/system/profd-serve.service.d"
    guest(f"mkdir {directory} && ip link set lo up && (umask 077; echo {TOKEN} >/root/token)")
    guest.write(f"{directory}/token.conf", DROP_IN)
    url = f"http://127.0.0.1:6161/debug/pprof/profile?last=1m&pid={pid}"
    try:
        guest("systemctl daemon-reload && systemctl start profd-serve")
        header = f"--header 'Authorization: Bearer {TOKEN}'"
        guest.wait_for(f"wget -qO- {header} '{url}' | gunzip | grep -aq outer")
        assert " 401 " in guest.run(f"wget -qO- '{url}' 2>&1")[1]
    finally:
        guest(f"systemctl stop profd-serve; rm -r {directory} /root/token")
    assert guest.show("Result", "profd-serve") == "success"
