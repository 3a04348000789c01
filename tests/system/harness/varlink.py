"""A bare client of the daemon's socket, which can also say things that profctl never would."""

import json
import os
import socket
from pathlib import Path
from typing import Any

from .process import PATIENCE_S
from .users import User


class Client:
    """With `user`, it connects under that user's credentials, which is all the daemon sees."""

    def __init__(self, path: Path, user: User | None = None) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        self._received = b""
        gid, groups = os.getegid(), os.getgroups()
        try:
            if user:
                os.setgroups(user.groups)
                os.setegid(user.gid)
                os.seteuid(user.uid)
            self.socket.connect(str(path))
        finally:
            os.seteuid(0)
            os.setegid(gid)
            os.setgroups(groups)

    def send(self, method: str, oneway: bool = False, **parameters: Any) -> None:
        """A method without a dot is one of io.profd."""
        name = method if "." in method else f"io.profd.{method}"
        request = {"method": name, "parameters": parameters, "oneway": oneway}
        self.socket.sendall(json.dumps(request).encode() + b"\0")

    def receive(self) -> Any:
        """The next message, or None if the daemon has hung up."""
        while b"\0" not in self._received:
            try:
                more = self.socket.recv(1 << 20)
            except ConnectionResetError:
                more = b""
            if not more:
                return None
            self._received += more
        message, _, self._received = self._received.partition(b"\0")
        return json.loads(message)

    def call(self, method: str, **parameters: Any) -> Any:
        """The parameters of a reply that must be no error."""
        self.send(method, **parameters)
        reply = self.receive()
        assert reply and "error" not in reply, reply
        return reply["parameters"]

    def receive_error(self) -> tuple[str, str]:
        """The last part of its name, and its message: one line that goes on to a remedy."""
        reply = self.receive()
        assert reply and "error" in reply, reply
        message = reply["parameters"]["message"]
        assert "\n" not in message and "; " in message, message
        return reply["error"].rpartition(".")[2], message

    def refusal(self, method: str, **parameters: Any) -> str:
        """The name of the error that a call must get."""
        self.send(method, **parameters)
        return self.receive_error()[0]

    def close(self) -> None:
        self.socket.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
