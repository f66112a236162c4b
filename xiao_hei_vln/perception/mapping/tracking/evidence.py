"""The looks that found a track or should have, and how much each adds to the others."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.geometry import Vec2


@dataclass(frozen=True)
class Look:
    """What the detector reported of one object from one place.

    Attributes:
        exposure: How plainly it would have shown from there, from 0 to 1.
        votes: The strength of each label that it was detected under. Empty for a miss.
        asked: The labels that the detector was given there.
        excused: It was part of a detection that went to another object, so this is no miss.
    """

    x: float
    y: float
    distance: float
    exposure: float
    votes: dict[str, float]
    asked: frozenset[str]
    excused: bool = False


class Evidence(NamedTuple):
    """`weights` has one entry for each hit, and `missed` counts plain, independent views."""

    hits: list[Look]
    weights: np.ndarray
    missed: float


def gather_evidence(looks: Collection[Look], labels: Collection[str], center: Vec2) -> Evidence:
    """A track's hits with their weights, and its misses where one of `labels` was asked for."""
    hits = [look for look in looks if look.votes]
    misses = [
        look for look in looks if not (look.votes or look.excused or look.asked.isdisjoint(labels))
    ]
    return Evidence(hits, independence(hits), _missed(hits, misses, center) if misses else 0.0)


def independence(looks: Sequence[Look]) -> np.ndarray:
    """A weight up to 1 for each look. Those from close together share one look's weight.

    They repeat each other's mistakes.
    """
    x, y, distance = np.array([(look.x, look.y, look.distance) for look in looks]).T
    reach = 0.3 + 0.05 * distance
    alike = np.exp(-((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2) / (2 * reach**2))
    return 1 / alike.sum(axis=1)


def _missed(hits: Sequence[Look], misses: Sequence[Look], center: Vec2) -> float:
    """The weighted number of misses. Those from the side and distance of a hit weigh most.

    From behind, it may be hidden by something too close to it for the lidar to tell.
    """
    found, missed = (
        np.angle([complex(look.x - center[0], look.y - center[1]) for look in looks])
        for looks in (hits, misses)
    )
    alike = np.cos(missed[:, None] - found).max(axis=1).clip(0)
    exposure, distance = np.array([(look.exposure, look.distance) for look in misses]).T
    reach = np.minimum(1.3 * max(look.distance for look in hits) / (distance + 1e-6), 1.0)
    return float(independence(misses) @ (exposure * (0.2 + 0.8 * alike) * reach))
