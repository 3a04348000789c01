"""What the scenarios share: their settings, a stopwatch and the table that they print."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness import Build

# profd's default. perf is given the same.
FREQUENCY_HZ = 99


@dataclass(frozen=True)
class Settings:
    build: Build
    seconds: float
    runs: int


@dataclass(frozen=True)
class Row:
    label: str
    unit: str
    profd: float | None
    perf: float | None = None
    below: float | None = None  # profd's target: one of these two
    at_least: float | None = None

    def _value(self, value: float | None) -> str:
        if value is None:
            return ""
        decimals = 0 if isinstance(value, int) else 3 if abs(value) < 1 else 2
        return f"{value:.{decimals}f} {self.unit}".rstrip()

    def _target(self) -> str:
        if self.profd is not None and self.below is not None:
            return f"< {self.below:.4g}: {'met' if self.profd < self.below else 'MISSED'}"
        if self.profd is not None and self.at_least is not None:
            return f">= {self.at_least:g}: {'met' if self.profd >= self.at_least else 'MISSED'}"
        return ""

    def cells(self) -> tuple[str, ...]:
        ratio = f"{self.perf / self.profd:.2f}" if self.profd and self.perf else ""
        return self.label, self._value(self.profd), self._value(self.perf), ratio, self._target()


def table(title: str, rows: Sequence[Row], rival: str = "perf") -> list[str]:
    heading = (title, "profd", rival, rival and f"{rival}/profd", "target")
    lines = [heading, *(row.cells() for row in rows)]
    return ["{:<46}{:>12}{:>14}{:>16}  {}".format(*cells).rstrip() for cells in lines]


def time_ms(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000
