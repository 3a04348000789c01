"""Each target, briefly: its seeds, the inputs that once broke it, and a fixed run of mutations."""

import os
from pathlib import Path

import pytest
from campaign import TARGETS, fuzz

# The runs, and the edges that they must reach: about four fifths of what they do. Fewer mean that
# the seeds have gone stale.
PLANS = {
    "binaries": (2000, 1400),
    "fleet": (1000, 1950),
    "gopclntab": (2000, 330),
    "importers": (1000, 4200),
    "jitdump": (2000, 290),
    "perf_map": (2000, 230),
    "replies": (2000, 280),
    "requests": (1000, 1500),
    "unwinder": (2000, 480),
    "windows": (500, 2400),
}
# Left to learn from compared values, libFuzzer would copy addresses and times into its inputs.
REPEATABLE = ["-seed=1", "-use_cmp=0", "-use_memmem=0"]


@pytest.mark.parametrize("target", TARGETS)
def test_target(target):
    runs, edges = PLANS[target]
    outcome = fuzz(Path(os.environ["PROFD_BUILD"]), target, [*REPEATABLE, f"-runs={runs}"])
    print(outcome.summary())
    assert outcome.status == 0, outcome.finding()
    assert outcome.executions >= runs
    assert outcome.edges >= edges
