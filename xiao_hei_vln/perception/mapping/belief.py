"""How likely an object is to exist, and what it is, from the places that saw or missed it."""

from __future__ import annotations

import cmath
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from xiao_hei_vln.language.lexicon import is_kind_of
from xiao_hei_vln.perception.mapping.hypothesis import Hypothesis, Look

_NEAR_TIE = 0.6


@dataclass(frozen=True)
class Belief:
    """`labels` holds the probability that each applies, likeliest first."""

    confidence: float
    labels: dict[str, float]


def weigh(hypothesis: Hypothesis) -> Belief:
    hits, misses = _looks(hypothesis)
    novelty = _novelty(hits)
    labels = _labels(hypothesis, hits, novelty)
    places = sum(novelty)
    strength = np.dot(novelty, [max(hit.votes.values()) for hit in hits]) / places
    # Chance seldom puts two false boxes on one spot, so the second place says most. After a few,
    # what is left is the mistake that a detector makes from everywhere, which more cannot refute.
    odds = 0.2 + 2.8 * math.log(min(places, 5)) + 1.4 * (strength - 0.5) + 0.4 * hypothesis.trust
    odds -= 2.0 * math.log1p(_missed(hypothesis, hits, misses) / places)
    confidence = _probability(odds + _substance(hypothesis))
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


def wavering(hypotheses: Sequence[Hypothesis]) -> float:
    """How often the detector gives an object another name at its next look."""
    changes = [a.label != b.label for item in hypotheses for a, b in pairwise(item.outlines)]
    return sum(changes) / (len(changes) + 20)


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
    """Log odds from what was seen there, whoever saw it.

    A mistake shows no edge in colour or in depth, fits no box, or is a piece of something else.
    """
    sightings, fit = hypothesis.sightings, hypothesis.fit
    contrast = statistics.fmean(item.contrast for item in sightings)
    relief = statistics.fmean(item.relief for item in sightings)
    plain = 6.3 * max(0.75 - contrast, 0) * (1 - 0.3 * max(hypothesis.trust, 0))
    return (
        1.4 * (relief - 0.5)
        - plain
        - 3.2 * fit.flush
        - 1.4 * min(fit.misfit, 2)
        - 1.5 * (not any(item.ranged for item in sightings))
        - 1.6 * hypothesis.odd_size / len(sightings)
        - 2.4 * hypothesis.covered
    )


def _novelty(looks: Sequence[Look]) -> list[float]:
    """Looks from close together repeat each other's mistakes, so they share one look's weight."""
    if len(looks) < 2:
        return [1.0] * len(looks)
    x, y, distance = np.array([(look.x, look.y, look.distance) for look in looks]).T
    reach = 0.3 + 0.05 * distance
    alike = np.exp(-((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2) / (2 * reach**2))
    return (1 / alike.sum(axis=1)).tolist()


def _labels(
    hypothesis: Hypothesis, hits: Sequence[Look], novelty: Sequence[float]
) -> dict[str, float]:
    """Each label's share of the vote, among the looks that could have given it.

    A steady detector that misreads something from afar does so every time, so far looks add up to
    no more than the best of them, and a near look overrules any number. One that wavers from look
    to look errs near by as well, so its looks count more alike.
    """
    least = float(np.interp(hypothesis.wavering, [0.07, 0.15], [0.02, 1.0]))
    votes: dict[str, float] = {}
    clearest: dict[str, float] = {}
    for hit, weight in zip(hits, novelty, strict=True):
        # From its middle, since the near end of a long thing shows little of the whole.
        clarity = 1 / (1 + (math.dist((hit.x, hit.y), hypothesis.fit.box.xy) / 2.2) ** 4)
        best = max(hit.votes.values())
        for label, strength in hit.votes.items():
            share = (strength / best) ** 2
            vote = weight * (clarity + least) * share * (0.2 + strength) ** 2
            votes[label] = votes.get(label, 0) + vote
            clearest[label] = max(clearest.get(label, 0), clarity * share)
    support = {label: votes[label] * (clearest[label] + least) for label in votes}
    shares = {}
    for label, own in support.items():
        rivals = {name for hit in hits if label in hit.asked for name in hit.votes} | {label}
        unclear = 1 - min(1.5 * (clearest[label] + 0.02), 1)
        doubt = 0.99 - unclear * (0.4 if hypothesis.odd_size else 0.19)
        shares[label] = doubt * own / sum(support[name] for name in sorted(rivals))
    return dict(sorted(_generalised(shares).items(), key=lambda item: (-item[1], item[0])))


def _generalised(shares: dict[str, float]) -> dict[str, float]:
    """Between "photo" and "picture" in a near tie, "picture" is true either way."""
    best = max(sorted(shares), key=shares.__getitem__)
    for general, share in shares.items():
        if is_kind_of(best, general) and share > _NEAR_TIE * shares[best]:
            kinds = sum(value for label, value in shares.items() if is_kind_of(label, general))
            return shares | {general: min(share + kinds, 0.99)}
    return shares
