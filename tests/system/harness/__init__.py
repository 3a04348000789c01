"""What the system tests and the benchmark need to drive a real daemon. It does not use pytest."""

from .daemon import Daemon
from .folded import Stack, parse_folded, weight
from .process import Process, Processes, free_port, wait_until
from .profctl import Profctl
from .sampling import binomial_bounds
from .sandbox import Build
from .users import NOBODY, User

__all__ = [
    "NOBODY",
    "Build",
    "Daemon",
    "Process",
    "Processes",
    "Profctl",
    "Stack",
    "User",
    "binomial_bounds",
    "free_port",
    "parse_folded",
    "wait_until",
    "weight",
]
