"""How likely an object is to exist, and what it is, from the places that saw or missed it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.perception.hypothesis import Hypothesis, Look

_KEPT_SCORES = 400


class ScoreScale:
    """Turns a detector's scores, on whatever scale, into strengths from 0 to 1 by their rank."""

    def __init__(self, recent: Sequence[float] = ()) -> None:
        self.recent = list(recent)

    def strengths(self, scores: Sequence[float]) -> list[float]:
        self.recent = [*self.recent, *scores][-_KEPT_SCORES:]
        ranked = np.sort(self.recent)
        ranks = (ranked.searchsorted(scores, "left") + ranked.searchsorted(scores, "right")) / 2
        return ((ranks + 3) / (len(ranked) + 6)).tolist()  # a few scores say little about the scale


@dataclass(frozen=True)
class Belief:
    """`labels` holds the probability that each applies, likeliest first."""

    confidence: float
    labels: dict[str, float]


def weigh(hypothesis: Hypothesis) -> Belief:
    names = hypothesis.labels
    looks = [
        look
        for look in hypothesis.looks.values()
        if look.votes or (not look.excused and look.asked & names)
    ]
    hits = [look for look in looks if look.votes]
    misses = [look for look in looks if not look.votes]
    novelty = _novelty(hits)
    labels = _labels(hits, novelty)

    found = sum(
        w * (1.0 + 1.6 * max(hit.votes.values())) for hit, w in zip(hits, novelty, strict=True)
    )
    missed = sum(w * miss.exposure for miss, w in zip(misses, _novelty(misses), strict=True))
    ranged = any(item.ranged for item in hypothesis.sightings)
    odds = -1.5 + found - 1.3 * missed - (0 if ranged else 0.7)
    confidence = _probability(odds) * _substance(hypothesis)
    if hypothesis.named:
        rivals = {
            label: share * 0.02 for label, share in labels.items() if label != hypothesis.named
        }
        return Belief(max(confidence, 0.95), {hypothesis.named: 1.0} | rivals)
    return Belief(confidence, labels)


def _probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -8), 5)))


def _substance(hypothesis: Hypothesis) -> float:
    """The chance that it is not a mistake that the detector makes from everywhere.

    More views cannot refute such a mistake, but it shows no edge, in colour or in depth.
    """
    sightings, fit = hypothesis.sightings, hypothesis.fit
    edge = sum(max(item.contrast, item.relief) for item in sightings) / len(sightings)
    strength = sum(max(item.votes.values()) for item in sightings) / len(sightings)
    return _probability(
        10 * (edge - 0.33) + 4 * (strength - 0.5) - 1.5 * fit.flush - 0.5 * fit.misfit
    )


def _novelty(looks: Sequence[Look]) -> list[float]:
    """Looks from close together repeat each other's mistakes, so they share one look's weight."""
    if len(looks) < 2:
        return [1.0] * len(looks)
    x, y, distance = np.array([(look.x, look.y, look.distance) for look in looks]).T
    reach = 0.3 + 0.05 * distance
    alike = np.exp(-((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2) / (2 * reach**2))
    return (1 / alike.sum(axis=1)).tolist()


def _labels(hits: Sequence[Look], novelty: Sequence[float]) -> dict[str, float]:
    """Each label's share of the vote, among the looks that could have given it.

    A detector that misreads something from afar does so every time, so far looks add up to no
    more than the best of them, and a near look overrules any number.
    """
    votes: dict[str, float] = {}
    clearest: dict[str, float] = {}
    for hit, weight in zip(hits, novelty, strict=True):
        clarity = 1 / (1 + (hit.distance / 2.2) ** 4) + 0.02
        best = max(hit.votes.values())
        for label, strength in hit.votes.items():
            share = (strength / best) ** 4
            votes[label] = votes.get(label, 0) + weight * clarity * share * (0.3 + strength)
            clearest[label] = max(clearest.get(label, 0), clarity * share)
    support = {label: math.sqrt(votes[label] * clearest[label]) for label in votes}
    shares = {}
    for label, own in support.items():
        rivals = {name for hit in hits if label in hit.asked for name in hit.votes} | {label}
        doubt = 0.8 + 0.19 * min(1.5 * clearest[label], 1)
        shares[label] = doubt * own**2 / sum(support[name] ** 2 for name in sorted(rivals))
    return dict(sorted(shares.items(), key=lambda item: (-item[1], item[0])))
