"""The probability that a track exists, and that of each name for it.

The detector's record says how far it is of each of a few kinds, from precise to noisy. Each kind
has its own weights for a track's cues, in log odds.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from xiao_hei_vln.perception.mapping.tracking.cues import gather_cues
from xiao_hei_vln.perception.mapping.tracking.track import Track
from xiao_hei_vln.perception.mapping.tracking.weights import WEIGHTS

CORRECTED = 0.95  # the least belief in a thing that `relabel` has named


@dataclass(frozen=True)
class Belief:
    """The probabilities that a track's cues give.

    Attributes:
        exists: The probability that there is a thing, by whatever name.
        confidence: That it is also one of the things asked for.
        labels: If so, the probability of each name, likeliest first.
    """

    exists: float
    confidence: float
    labels: dict[str, float]


def weigh(item: Track, floor_z: float) -> Belief:
    """A track's belief: a logistic model of its existence, and a softmax over its labels."""
    cues, kind = gather_cues(item, floor_z), kind_shares(item.context.record)
    exists = float(expit(np.array(cues.existence) @ WEIGHTS.existence @ kind))
    if item.named:
        return Belief(max(exists, CORRECTED), max(exists, CORRECTED), {item.named: 1.0})
    odds = np.exp(cues.naming @ WEIGHTS.naming @ kind)
    shares = zip(cues.labels, (odds / odds.sum()).tolist(), strict=True)
    labels = dict(sorted(shares, key=lambda pair: (-pair[1], pair[0])))
    return Belief(exists, exists * float(odds.sum() / (1 + odds.sum())), labels)


def kind_shares(record: tuple[float, ...]) -> np.ndarray:
    """The probability of each kind of detector, given its record. Uniform with no record."""
    odds = np.exp(np.array(record or np.zeros(len(WEIGHTS.kind))) @ WEIGHTS.kind)
    return odds / odds.sum()
