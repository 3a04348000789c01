"""The users that tests run programs as."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class User:
    """Needs no entry in /etc/passwd."""

    uid: int
    gid: int
    groups: tuple[int, ...] = ()

    @property
    def options(self) -> dict[str, Any]:
        """For subprocess.run() and for Process."""
        return {"user": self.uid, "group": self.gid, "extra_groups": self.groups, "cwd": "/"}


NOBODY = User(65534, 65534)
ALICE = User(61001, 61001)
BOB = User(61002, 61002)
# For the setting `group`, and a member of it.
GROUP = 61000
OPERATOR = User(61003, 61003, (GROUP,))

# Before a command, where what comes earlier on its line needs root.
AS_NOBODY = ("setpriv", "--reuid", NOBODY.uid, "--regid", NOBODY.gid, "--clear-groups")
