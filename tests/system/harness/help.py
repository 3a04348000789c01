"""What a program's --help lists."""

import re
from pathlib import Path

from .binaries import tool


def commands(program: Path) -> list[str]:
    listed = tool(program, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


def options(program: Path, *command: str) -> dict[str, str]:
    """Each long option, with the name of its value or else ""."""
    text = tool(program, *command, "--help")
    return dict(re.findall(r"^  (?:-\w, )?(--[\w-]+)(?: (\S+))?", text, re.M))
