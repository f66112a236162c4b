"""What speaks for and against a track and each name for it, as numbers for `belief` to weigh."""

from __future__ import annotations

import math
import statistics
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.language.lexicon import noun_match
from xiao_hei_vln.perception.mapping.geometry.size_prior import measures, size_log_odds
from xiao_hei_vln.perception.mapping.tracking.track import Track

_ALIKE = 8.0  # looks from which further scores of one thing tell less and less


class Existence(NamedTuple):
    """Cues to whether there is a thing here, and one that the map does not hold already.

    Attributes:
        hits: The logarithm of how many independent views found it.
        misses: The logarithm of one plus the plain views that missed it.
        miss_rate: Their share of both.
        parallax: From 0 if they all saw it along one line, to 1.
        score: The detector's, as a rank from -0.5 to 0.5.
        lone: For a thing that one place saw, the logarithm of all the places that might have.
        relief: From 0 if the lidar finds one plane in and around it, to 1.
        flush: 1 if the lidar finds only bare wall there.
        unranged: 1 if the lidar never settled its range.
        misfit: How badly its outlines disagree with its box.
        duplicate: Minus the logarithm of the chance that it is no duplicate.
        score_deficit, shadowed: As in `track.Context`.
        unsupported: 1 if the lidar finds it, and nothing that it stands, lies or hangs on.
        quality: Of its box.
    """

    bias: float
    hits: float
    misses: float
    miss_rate: float
    parallax: float
    score: float
    lone: float
    relief: float
    flush: float
    unranged: float
    misfit: float
    duplicate: float
    score_deficit: float
    shadowed: float
    unsupported: float
    quality: float


class Naming(NamedTuple):
    """Cues to whether a name is right, against the chance that none of those asked for is.

    Attributes:
        given, not_given: Whether the detector ever gave it the name.
        rivals: If not, the logarithm of how many names it was asked for.
        akin: If not, whether it gave a kindred name.
        lasting: If not, `Existence.hits`, since a detector may misname a thing from every side.
        share, near_share: The name's share of all the looks, and of the nearest ones.
        votes: The logarithm of one plus the independent views that gave it.
        score: The detector's mean score for it, as a rank from -0.5 to 0.5.
        score_trend: The sum of those ranks over the views, damped where there are many.
        miss_rate, score_deficit: As in `Existence`, times the name's share.
        usual_size, odd_size: The log odds that its size gives the name, where above and below 0.
        resembles: From 0 to 1, how like it is to a well-seen object of that name nearby.
    """

    given: float
    not_given: float
    rivals: float
    akin: float
    lasting: float
    share: float
    near_share: float
    votes: float
    score: float
    score_trend: float
    miss_rate: float
    score_deficit: float
    usual_size: float
    odd_size: float
    resembles: float


class Cues(NamedTuple):
    """`naming` has a row for each of `labels`, with the columns of `Naming`."""

    existence: Existence
    labels: list[str]
    naming: np.ndarray


def gather_cues(item: Track, floor_z: float) -> Cues:
    existence = _existence(item)
    return Cues(existence, *_naming(item, existence.miss_rate, floor_z))


def _existence(item: Track) -> Existence:
    (hits, weights, missed), seen = item.evidence, item.measurements
    views, rays = float(weights.sum()), np.array([each.ray for each in seen])
    ranged = any(each.ranged for each in seen)
    return Existence(
        bias=1.0,
        hits=math.log(views),
        misses=math.log1p(missed),
        miss_rate=missed / (missed + views),
        parallax=min(math.acos(max(min((rays @ rays.T).min(), 1), -1)) / 0.6, 1.0),
        score=float(weights @ [max(hit.votes.values()) for hit in hits]) / views - 0.5,
        lone=math.log(len(item.looks)) * (len(hits) == 1),
        relief=statistics.fmean(each.relief for each in seen),
        flush=float(item.fit.flush),
        unranged=float(not ranged),
        misfit=min(item.fit.misfit, 2.0),
        duplicate=-math.log1p(-item.context.duplicate),
        score_deficit=item.context.score_deficit,
        shadowed=item.context.shadowed**2,
        unsupported=float(ranged and not item.fit.seated),
        quality=item.fit.quality - 0.5,
    )


def _naming(item: Track, miss_rate: float, floor_z: float) -> tuple[list[str], np.ndarray]:
    hits, weights, _ = item.evidence
    labels = sorted(frozenset().union(*(hit.asked.union(hit.votes) for hit in hits)))
    scores = np.array([[hit.votes.get(label, 0.0) for label in labels] for hit in hits])
    asked = np.array([[label in hit.asked for label in labels] for hit in hits]) | (scores > 0)
    votes = scores**2 / (scores**2).sum(axis=1, keepdims=True)

    def share(weights: np.ndarray) -> np.ndarray:
        """Among the looks that could have given each name."""
        return weights @ votes / (weights @ asked)

    strengths = weights * (0.2 + scores.max(axis=1))
    shares, given, views = share(strengths), scores.any(axis=0), weights @ (scores > 0)
    ranges = np.array([math.dist((hit.x, hit.y), item.fit.box.xy) for hit in hits])
    excess = weights @ scores - 0.5 * views
    usual = labels[int(shares.argmax())]
    akin = np.array([max(noun_match(usual, name), noun_match(name, usual)) > 0 for name in labels])
    measured = measures(item.fit.box, floor_z)
    size = size_log_odds(measured, item.fit.quality, labels)
    columns = {
        "given": given,
        "not_given": ~given,
        "rivals": ~given * math.log(len(labels)),
        "akin": ~given & akin,
        "lasting": ~given * math.log(weights.sum()),
        "share": shares,
        "near_share": share(strengths / (1 + ranges**2) ** 2),
        "votes": np.log1p(weights @ votes),
        "score": excess / (views + 0.5),
        "score_trend": excess * np.sqrt(_ALIKE / (views + _ALIKE)),
        "miss_rate": shares * miss_rate,
        "score_deficit": shares * item.context.score_deficit,
        "usual_size": np.maximum(size, 0),
        "odd_size": np.minimum(size, 0),
        "resembles": [item.context.resembles.get(label, 0.0) for label in labels],
    }
    return labels, np.array([columns[name] for name in Naming._fields], float).T
