"""Which measurements are of which tracks, and which tracks are of one object."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from xiao_hei_vln.detection import PANORAMA_WIDTH
from xiao_hei_vln.perception.mapping.geometry.measurement import LEFT, RIGHT, Measurement
from xiao_hei_vln.perception.mapping.geometry.regions import overlaps
from xiao_hei_vln.perception.mapping.tracking.same_object import UNRELATED, log_odds
from xiao_hei_vln.perception.mapping.tracking.track import Track
from xiao_hei_vln.perception.mapping.tracking.weights import WEIGHTS

MATCH = -0.3  # log odds from which a measurement joins a track
MERGE = 1.0  # higher, since a merge is seldom undone
_SPLIT = 3  # frames
_SENIORITY = 0.5
_EXCUSED = -1.5  # a measurement that fits a track this well and went to another is no miss
_TOUCHING = np.array([-3, -3, 3, 3])  # pixels


class MergeCues(NamedTuple):
    """Cues to whether two tracks are of one object. The weaker has fewer measurements.

    Attributes:
        weaker_fits, stronger_fits: The mean log odds of each one's measurements under the other.
        apart, touching, nested: The logarithm of one plus the frames that had a detection of
            each: separate or differently named, side by side, or one in the other.
        support: The logarithm of the number of the weaker's measurements.
    """

    bias: float
    weaker_fits: float
    stronger_fits: float
    apart: float
    touching: float
    nested: float
    support: float


def match(
    measurements: Sequence[Measurement], tracks: Sequence[Track]
) -> tuple[dict[int, Track], list[Track]]:
    """The track of each of a frame's measurements that has one, and the tracks that are excused.

    No track gets two, since separate detections in one frame are separate objects until other
    frames say otherwise.
    """
    if not measurements or not tracks:
        return {}, []
    odds = log_odds(measurements, tracks)
    # Where a duplicate fits as well as its original, the original should get the measurement.
    seniority = _SENIORITY * np.log([len(item.measurements) for item in tracks])
    merit = np.where(odds > MATCH, odds - MATCH + seniority, 0)
    pairs = zip(*linear_sum_assignment(merit, maximize=True), strict=True)
    matches = {int(row): tracks[column] for row, column in pairs if odds[row, column] > MATCH}
    return matches, list(compress(tracks, odds.max(axis=0) > _EXCUSED))


def duplicates(item: Track, others: Sequence[Track]) -> list[tuple[float, Track]]:
    """The tracks that may be of the same object as `item`, each with the log odds of that."""
    return [(float(WEIGHTS.merge @ cues), other) for other, cues in merge_cues(item, others)]


def merge_cues(item: Track, others: Sequence[Track]) -> list[tuple[Track, MergeCues]]:
    """For each of `others` that one of `item`'s measurements could be of."""
    others = [
        other
        for other in others
        if other is not item and not (item.named and other.named and item.named != other.named)
    ]
    outward = log_odds(item.measurements, others)
    columns = np.flatnonzero(outward.max(axis=0) > UNRELATED / 1.5).tolist()
    theirs = [each for column in columns for each in others[column].measurements]
    inward, found = log_odds(theirs, [item])[:, 0], []
    for column in columns:
        other = others[column]
        own, inward = np.split(inward, [len(other.measurements)])
        if item.standing < other.standing:
            found.append((other, _merge_cues(item, other, outward[:, column], own)))
        else:
            found.append((other, _merge_cues(other, item, own, outward[:, column])))
    return found


def _merge_cues(
    weaker: Track, stronger: Track, weaker_fits: np.ndarray, stronger_fits: np.ndarray
) -> MergeCues:
    apart, touching, nested = _frames_with_both(weaker, stronger)
    return MergeCues(
        bias=1.0,
        weaker_fits=float(weaker_fits.mean()),
        stronger_fits=float(stronger_fits.mean()),
        apart=math.log1p(apart),
        touching=math.log1p(touching),
        nested=math.log1p(nested),
        support=math.log(len(weaker.measurements)),
    )


def _frames_with_both(a: Track, b: Track) -> tuple[int, int, int]:
    theirs = {outline.frame: outline for outline in b.outlines}
    pairs = [(each, theirs[each.frame]) for each in a.outlines if each.frame in theirs]
    if not pairs:
        return 0, 0, 0
    boxes = np.array([(x.bbox, y.bbox) for x, y in pairs])
    common = np.maximum(*overlaps(boxes[:, 0] + _TOUCHING, boxes[:, 1])[1:])
    common *= [x.label == y.label for x, y in pairs]
    apart, nested = int((common == 0).sum()), int((common > 0.5).sum())
    return apart, len(pairs) - apart - nested, nested


def second_object(item: Track) -> list[Measurement]:
    """Where most frames have found a track as two things, the measurements of one of them.

    Two things that were merged from afar would otherwise stay one, since their box takes in both.
    """
    frames = Counter(each.frame for each in item.outlines)
    pairs = [(a, b) for a, b in combinations(item.measurements, 2) if a.frame == b.frame]
    if not pairs or sum(count > 1 for count in frames.values()) < max(_SPLIT, len(frames) / 2):
        return []
    seeds = np.array([each.position for each in min(pairs, key=lambda p: p[0].ray @ p[1].ray)])

    def points_at(each: Measurement) -> int:
        offsets = seeds - each.origin
        return int((offsets @ each.ray / np.linalg.norm(offsets, axis=1)).argmax())

    return [each for each in item.measurements if points_at(each) == 1]


def open_cuts(measurements: Sequence[Measurement]) -> None:
    """Mark as open the sides where two detections of one label meet: it may be one object."""
    boxes = np.array([item.bbox for item in measurements]).reshape(-1, 4)
    between = (boxes[None, :, 0] - boxes[:, None, 2] + 9) % PANORAMA_WIDTH
    for i, j in np.argwhere(between < 11).tolist():
        left, right = measurements[i], measurements[j]
        shared = min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1])
        level = shared > 0.7 * (boxes[[i, j], 3] - boxes[[i, j], 1]).max()
        near = abs(left.distance - right.distance) < max(left.size.max(), right.size.max())
        if i != j and level and near and left.label == right.label:
            left.open[[RIGHT, 5, 7]] = right.open[[LEFT, 4, 6]] = True
