"""How far a sampled share may stray from the truth."""

import math

# Two-sided, a correct profiler falls outside five standard deviations once in 1.7 million runs.
SIGMAS = 5


def binomial_bounds(share: float, samples: int) -> tuple[float, float]:
    """The range in which a true `share` is measured, given that many independent samples."""
    assert samples * min(share, 1 - share) >= 10, f"{samples} samples are too few to judge"
    error = SIGMAS * math.sqrt(share * (1 - share) / samples)
    return share - error, share + error
