"""How likely an object is to exist, and what it is, from the places that saw or missed it."""

from __future__ import annotations

import cmath
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.perception.hypothesis import Hypothesis, Look

_SPECK = 0.07**2  # square radians, or about 20 x 20 pixels


@dataclass(frozen=True)
class Belief:
    """`labels` holds the probability that each applies, likeliest first."""

    confidence: float
    labels: dict[str, float]


def weigh(hypothesis: Hypothesis) -> Belief:
    hits, misses = _looks(hypothesis)
    novelty = _novelty(hits)
    labels = _labels(hits, novelty)
    strengths = [max(hit.votes.values()) for hit in hits]
    found = sum(w * (0.8 + 2.0 * strength) for strength, w in zip(strengths, novelty, strict=True))
    odds = found - 1.5 - 1.5 * _missed(hypothesis, hits, misses) + 0.5 * hypothesis.trust
    if not any(item.ranged for item in hypothesis.sightings):
        odds -= 0.7
    if max(item.extent.prod() for item in hypothesis.sightings) < _SPECK:
        odds -= 0.5
    odds -= 1.0 * hypothesis.odd_size + 1.0 * hypothesis.fit.flush
    confidence = _probability(odds) * _substance(hypothesis)
    if hypothesis.named:
        rivals = {
            label: share * 0.02 for label, share in labels.items() if label != hypothesis.named
        }
        return Belief(max(confidence, 0.95), {hypothesis.named: 1.0} | rivals)
    return Belief(confidence, labels)


def borne_out(hypothesis: Hypothesis) -> bool | None:
    """Whether another place found it too. None until one has had the chance."""
    hits, misses = _looks(hypothesis)
    if len(hits) > 1:
        return True
    return False if _missed(hypothesis, hits, misses) > 1.0 and not hypothesis.unfitted else None


def usual_sizes(hypotheses: Sequence[Hypothesis]) -> dict[str, float]:
    """For each label, the median length of the objects that several places have seen."""
    lengths: dict[str, list[float]] = {}
    for item in hypotheses:
        if len(item.sightings) > 1:
            lengths.setdefault(item.usual_label, []).append(item.length)
    return {label: statistics.median(values) for label, values in lengths.items()}


def _looks(hypothesis: Hypothesis) -> tuple[list[Look], list[Look]]:
    """The hits, and the misses that count."""
    names, looks = hypothesis.labels, hypothesis.looks.values()
    misses = [look for look in looks if not (look.votes or look.excused) and look.asked & names]
    return [look for look in looks if look.votes], misses


def _missed(hypothesis: Hypothesis, hits: Sequence[Look], misses: Sequence[Look]) -> float:
    """How many plain views missed it.

    A miss says most from the side and distance that found it. From behind, it may be hidden by
    something too close to it for the lidar to tell.
    """
    centre = complex(*hypothesis.fit.box.xy)
    bearings = [cmath.phase(complex(hit.x, hit.y) - centre) for hit in hits]
    farthest = max(hit.distance for hit in hits)
    total = 0.0
    for miss, weight in zip(misses, _novelty(misses), strict=True):
        bearing = cmath.phase(complex(miss.x, miss.y) - centre)
        alike = max(0.0, *(math.cos(bearing - other) for other in bearings))
        reach = min(1.3 * farthest / (miss.distance + 1e-6), 1.0)
        total += weight * miss.exposure * (0.2 + 0.8 * alike) * reach
    return total


def _probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -8), 5)))


def _substance(hypothesis: Hypothesis) -> float:
    """The chance that it is not a mistake that the detector makes from everywhere.

    More views cannot refute such a mistake, but it shows no edge, in colour or in depth.
    """
    sightings, fit = hypothesis.sightings, hypothesis.fit
    contrast, relief, strength = np.mean(
        [(item.contrast, item.relief, max(item.votes.values())) for item in sightings], axis=0
    ).tolist()
    edge = contrast + (0.0 if fit.flush else 0.3 * relief)
    odds = 9 * (edge - 0.42) + 4 * (strength - 0.5) - 0.5 * fit.misfit
    return _probability(odds + 2.0 * max(hypothesis.trust, 0))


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
