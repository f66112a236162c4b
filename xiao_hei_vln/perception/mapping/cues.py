"""What speaks for and against an object and each name for it, as numbers for `belief` to weigh."""

from __future__ import annotations

import cmath
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.language.lexicon import noun_match
from xiao_hei_vln.perception.mapping.hypothesis import Hypothesis, Look
from xiao_hei_vln.perception.mapping.shapes import measures, shape_odds

# After a few places, what is left is the mistake that a detector makes from everywhere.
_MOST_PLACES = 5.0


class Existence(NamedTuple):
    """Cues to whether there is a thing here, and one that the map does not hold already.

    Attributes:
        places: The logarithm of how many separate places saw it.
        parallax: From 0 if they all saw it along one line, to 1.
        missed: The logarithm of one plus the plain views that missed it, for each that saw it.
        score: The detector's, as a rank from -0.5 to 0.5.
        lone_trust: For a thing seen from one place: how often such sightings are borne out.
        cut_off: The share of its outlines that end at something nearer, divided by the places.
        relief: From 0 if the lidar finds one plane in and around it, to 1.
        flush: 1 if the lidar finds only bare wall there.
        unranged: 1 if the lidar never settled its range.
        misfit: How badly its outlines disagree with its box.
        covered: The share of its sightings that lie in a better-seen object of its name.
        in_line: The share whose bearing leads to one that was not otherwise detected then.
        enclosed: The share of it that is the foot or the top of a larger object.
        outshone: By how much the detector prefers another of its label nearby.
        afloat: 1 if the lidar finds it, and nothing that it stands, lies or hangs on.
        quality: Of its box.
    """

    bias: float
    places: float
    parallax: float
    missed: float
    score: float
    lone_trust: float
    cut_off: float
    relief: float
    flush: float
    unranged: float
    misfit: float
    covered: float
    in_line: float
    enclosed: float
    outshone: float
    afloat: float
    quality: float


class Naming(NamedTuple):
    """Cues to whether a name is right, against the chance that none of those asked for is.

    Shares are of the looks, so that a mistake gains nothing by being repeated.

    Attributes:
        given, not_given: Whether the detector ever gave it the name.
        rivals: If not, the logarithm of how many names it was asked for.
        akin: If not, whether it gave a kindred name.
        share, near_share: The name's share of all the looks, and of the nearest ones.
        score: Its share, times the detector's score for it, which says more the more looks agree.
        record: Its share, times the log odds that this detector's names suit their shapes.
        suits, belies: The log odds that its shape gives the name, where above and below 0.
        resembles: From 0 to 1, how like it is to a well-seen object of that name nearby.
        own_score: The detector's score for it, in the looks that gave it, whatever their share.
        outshone: As in `Existence`, times its share.
        defies: `belies` again, as far as it is past what an unusual piece of furniture gives.
    """

    given: float
    not_given: float
    rivals: float
    akin: float
    share: float
    near_share: float
    score: float
    record: float
    suits: float
    belies: float
    resembles: float
    own_score: float
    outshone: float
    defies: float


class Cues(NamedTuple):
    """`naming` has a row for each of `labels`, with the columns of `Naming`."""

    existence: Existence
    labels: list[str]
    naming: np.ndarray


def gather_cues(item: Hypothesis, floor_z: float) -> Cues:
    hits, misses = _looks(item)
    novelty = _novelty(hits)
    return Cues(_existence(item, hits, misses, novelty), *_naming(item, hits, novelty, floor_z))


def borne_out(item: Hypothesis) -> bool | None:
    """Whether another place found it too. None until one has had the chance."""
    hits, misses = _looks(item)
    if len(hits) > 1:
        return True
    return False if _missed(item, hits, misses) > 1.0 and not item.unfitted else None


def _existence(
    item: Hypothesis, hits: Sequence[Look], misses: Sequence[Look], novelty: np.ndarray
) -> Existence:
    sightings, places = item.sightings, float(novelty.sum())
    rays = np.array([each.ray for each in sightings])
    ranged = any(each.ranged for each in sightings)
    return Existence(
        bias=1.0,
        places=math.log(min(places, _MOST_PLACES)),
        parallax=min(math.acos(np.clip((rays @ rays.T).min(), -1, 1)) / 0.6, 1.0),
        missed=math.log1p(_missed(item, hits, misses) / places),
        score=float(novelty @ [max(hit.votes.values()) for hit in hits]) / places - 0.5,
        lone_trust=item.trust / places,
        cut_off=statistics.fmean(each.open[:4].mean() for each in sightings) / places,
        relief=statistics.fmean(each.relief for each in sightings),
        flush=float(item.fit.flush),
        unranged=float(not ranged),
        misfit=min(item.fit.misfit, 2.0),
        covered=item.covered,
        in_line=item.in_line,
        enclosed=item.enclosed,
        outshone=item.outshone,
        afloat=float(ranged and not item.fit.seated),
        quality=item.fit.quality - 0.5,
    )


def _naming(
    item: Hypothesis, hits: Sequence[Look], novelty: np.ndarray, floor_z: float
) -> tuple[list[str], np.ndarray]:
    labels = sorted(frozenset().union(*(hit.asked.union(hit.votes) for hit in hits)))
    scores = np.array([[hit.votes.get(label, 0.0) for label in labels] for hit in hits])
    asked = np.array([[label in hit.asked for label in labels] for hit in hits]) | (scores > 0)
    votes = scores**2 / (scores**2).sum(axis=1, keepdims=True)

    def share(weights: np.ndarray) -> np.ndarray:
        """Among the looks that could have given each name."""
        return weights @ votes / (weights @ asked)

    weights = novelty * (0.2 + scores.max(axis=1))
    shares, given = share(weights), scores.any(axis=0)
    ranges = np.array([math.dist((hit.x, hit.y), item.fit.box.xy) for hit in hits])
    score = novelty @ scores / np.maximum(novelty @ (scores > 0), 1e-9) - 0.5
    usual = labels[int(shares.argmax())]
    akin = np.array([max(noun_match(usual, name), noun_match(name, usual)) > 0 for name in labels])
    odds = shape_odds(measures(item.fit.box, floor_z), item.fit.quality, labels)
    columns = {
        "given": given,
        "not_given": ~given,
        "rivals": ~given * math.log(len(labels)),
        "akin": ~given & akin,
        "share": shares,
        "near_share": share(weights / (1 + ranges**2) ** 2),
        "score": shares * score * math.sqrt(min(novelty.sum(), _MOST_PLACES)),
        "record": shares * item.record,
        "suits": np.maximum(odds, 0),
        "belies": np.minimum(odds, 0),
        "resembles": [item.resembles.get(label, 0.0) for label in labels],
        "own_score": score * np.sqrt(np.minimum(novelty @ (scores > 0), 2 * _MOST_PLACES)),
        "outshone": shares * item.outshone,
        "defies": np.minimum(odds + 2, 0),
    }
    return labels, np.array([columns[name] for name in Naming._fields], float).T


def _looks(item: Hypothesis) -> tuple[list[Look], list[Look]]:
    """The hits, and the misses that count."""
    names, looks = item.labels, item.looks.values()
    misses = [look for look in looks if not (look.votes or look.excused) and look.asked & names]
    return [look for look in looks if look.votes], misses


def _missed(item: Hypothesis, hits: Sequence[Look], misses: Sequence[Look]) -> float:
    """How many plain views missed it.

    A miss says most from the side and distance that found it. From behind, it may be hidden by
    something too close to it for the lidar to tell.
    """
    centre = complex(*item.fit.box.xy)
    bearings = [cmath.phase(complex(hit.x, hit.y) - centre) for hit in hits]
    farthest = max(hit.distance for hit in hits)
    total = 0.0
    for miss, weight in zip(misses, _novelty(misses).tolist(), strict=True):
        bearing = cmath.phase(complex(miss.x, miss.y) - centre)
        alike = max(0.0, *(math.cos(bearing - other) for other in bearings))
        reach = min(1.3 * farthest / (miss.distance + 1e-6), 1.0)
        total += weight * miss.exposure * (0.2 + 0.8 * alike) * reach
    return total


def _novelty(looks: Sequence[Look]) -> np.ndarray:
    """Looks from close together repeat each other's mistakes, so they share one look's weight."""
    if len(looks) < 2:
        return np.ones(len(looks))
    x, y, distance = np.array([(look.x, look.y, look.distance) for look in looks]).T
    reach = 0.3 + 0.05 * distance
    alike = np.exp(-((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2) / (2 * reach**2))
    return 1 / alike.sum(axis=1)
