"""How likely an object is to exist, and what it is: two logistic models over its cues.

benchmarks/fit_belief.py fits the weights.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from xiao_hei_vln.language.lexicon import is_kind_of
from xiao_hei_vln.perception.mapping.cues import Existence, Naming, gather_cues
from xiao_hei_vln.perception.mapping.hypothesis import Hypothesis


@dataclass(frozen=True)
class BeliefConfig:
    """The weights of the cues, in log odds, and the limits on what they may conclude.

    Attributes:
        unsupported: The most belief in a thing that neither the lidar nor a second place bears out.
        corrected: The least belief in a thing that `relabel` has named.
        near_tie: A general name with this share of a special one's belief is reported in its place.
    """

    existence: Existence
    naming: Naming
    unsupported: float = 0.45
    corrected: float = 0.95
    near_tie: float = 0.6


CONFIG = BeliefConfig(
    Existence(
        bias=-0.42,
        places=0.76,
        parallax=0.82,
        missed=-1.79,
        score=0.27,
        lone_trust=-0.08,
        cut_off=-0.69,
        relief=1.78,
        flush=-1.12,
        unranged=-1.51,
        misfit=-1.4,
        covered=-1.34,
        in_line=-3.07,
        enclosed=-1.18,
        outshone=-1.81,
        afloat=-0.38,
        quality=1.71,
    ),
    Naming(
        given=-0.61,
        not_given=-2.46,
        rivals=-0.22,
        akin=2.49,
        share=-2.18,
        near_share=2.99,
        score=1.1,
        record=0.83,
        suits=0.59,
        belies=1.01,
        resembles=0.32,
        own_score=1.29,
        outshone=-1.81,
        defies=-0.56,
    ),
)


@dataclass(frozen=True)
class Belief:
    """What the evidence comes to.

    Attributes:
        exists: The probability that there is a thing, by whatever name.
        confidence: That it is also one of the things asked for.
        labels: If so, the probability of each name, likeliest first.
    """

    exists: float
    confidence: float
    labels: dict[str, float]


def weigh(item: Hypothesis, floor_z: float) -> Belief:
    cues = gather_cues(item, floor_z)
    exists = float(expit(np.dot(cues.existence, CONFIG.existence)))
    if not item.supported:
        exists = min(exists, CONFIG.unsupported)
    odds = np.exp(cues.naming @ CONFIG.naming)
    labels = _generalised(dict(zip(cues.labels, (odds / odds.sum()).tolist(), strict=True)))
    labels = dict(sorted(labels.items(), key=lambda pair: (-pair[1], pair[0])))
    if item.named:
        rivals = {label: share * 0.02 for label, share in labels.items() if label != item.named}
        exists = max(exists, CONFIG.corrected)
        return Belief(exists, exists, {item.named: 1.0} | rivals)
    return Belief(exists, exists * float(odds.sum() / (1 + odds.sum())), labels)


def _generalised(shares: dict[str, float]) -> dict[str, float]:
    """Between "photo" and "picture" in a near tie, "picture" is true either way."""
    best = max(shares, key=shares.__getitem__)
    for general, share in shares.items():
        if share > CONFIG.near_tie * shares[best] and is_kind_of(best, general):
            kinds = sum(value for label, value in shares.items() if is_kind_of(label, general))
            return shares | {general: min(share + kinds, 1.0)}
    return shares
