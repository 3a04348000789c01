"""profd-push.service under its confinement. The guest has no ClickHouse, so a script answers."""

import pytest

pytestmark = pytest.mark.kernel("6.12")

DROP_IN = """[Service]
Environment=PUSH_TO=http://localhost:8123
Environment="PUSH_OPTIONS=--label zone=moon --every 1s"
LoadCredential=clickhouse:/root/secret
Environment=PROFD_FLEET_CREDENTIALS=%d/clickhouse
"""
# It has version 1 of the schema and no rows, and keeps every request.
SERVER = r"""
import re, socket
listener = socket.create_server(("127.0.0.1", 8123))
while True:
    with listener.accept()[0] as peer, peer.makefile("rb") as stream:
        head = b"".join(iter(stream.readline, b"\r\n"))
        body = stream.read(int(re.search(rb"Content-Length: (\d+)", head)[1]))
        with open("/tmp/pushed", "ab") as log:
            log.write(head + body)
        answer = b"\1\0\0\0\0" if b"schema_version" in body else b""
        peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + answer)
"""


def test_it_is_off_until_started_and_then_sends_the_history(guest):
    assert guest.show("UnitFileState", "profd-push") == "disabled"
    assert guest.show("ActiveState", "profd-push") == "inactive"
    directory = "/run/systemd/system/profd-push.service.d"
    guest(f"mkdir {directory} && ip link set lo up && (umask 077; echo a:b >/root/secret)")
    guest.write(f"{directory}/server.conf", DROP_IN)
    guest.write("/run/server.py", SERVER)
    try:
        guest("systemd-run --collect --unit=answer python3 -I -S /run/server.py")
        guest("systemctl daemon-reload && systemctl start profd-push")
        guest.wait_for("grep -aq moon /tmp/pushed")
        guest("grep -aq 'Authorization: Basic YTpi' /tmp/pushed")
        guest.wait_for("grep -aq profd.service /tmp/pushed")
    finally:
        guest("systemctl stop profd-push; systemctl stop answer")
        guest(f"rm -rf {directory} /root/secret /run/server.py /tmp/pushed")
    assert guest.show("Result", "profd-push") == "success"
