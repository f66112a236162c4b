"""Means with 95% intervals, where repeats of one case are not independent evidence."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from scipy.special import stdtrit

_Z = 1.959964
Sample = tuple[Hashable, float]  # its cluster, and its value


class Estimate(NamedTuple):
    mean: float | None
    low: float | None
    high: float | None
    n: int


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are known."""
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def bounded_mean(samples: Iterable[Sample], top: float = 1.0) -> Estimate:
    """For values from 0 to `top`: Wilson's interval at the clusters' effective sample size.

    Unlike a mean plus or minus its error, it stays in range, and stays wide when a few cases
    all pass.
    """
    centre, variance, clusters, n = _clustered(samples)
    if not n:
        return Estimate(None, None, None, 0)
    share = min(1.0, max(0.0, centre / top))
    size = min(n, share * (1 - share) * top**2 / variance) if variance > 1e-12 else clusters
    size = max(size, 1)
    middle = share + _Z**2 / (2 * size)
    half = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
    scale = top / (1 + _Z**2 / size)
    low, high = max(0.0, (middle - half) * scale), min(top, (middle + half) * scale)
    return Estimate(centre, min(low, centre), max(high, centre), n)


def open_mean(samples: Iterable[Sample]) -> Estimate:
    """For any values, such as paired differences: Student's interval over the clusters."""
    centre, variance, clusters, n = _clustered(samples)
    if clusters < 2:
        return Estimate(centre if n else None, None, None, n)
    half = float(stdtrit(clusters - 1, 0.975)) * math.sqrt(variance)
    return Estimate(centre, centre - half, centre + half, n)


def _clustered(samples: Iterable[Sample]) -> tuple[float, float, int, int]:
    """The mean, its cluster-robust variance, and the numbers of clusters and of values."""
    groups = defaultdict(list)
    for cluster, value in samples:
        groups[cluster].append(value)
    n, clusters = sum(map(len, groups.values())), len(groups)
    centre = mean(value for group in groups.values() for value in group) or 0.0
    if clusters < 2:
        return centre, 0.0, clusters, n
    squares = math.fsum((math.fsum(g) - centre * len(g)) ** 2 for g in groups.values())
    return centre, squares / n**2 * clusters / (clusters - 1), clusters, n
