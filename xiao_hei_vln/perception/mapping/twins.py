"""Neighbouring hypotheses: one object found twice or in pieces, or two objects that touch?

Each frame votes. Two separate detections speak for two objects, and one that takes in both for one.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.perception.mapping.faces import turns
from xiao_hei_vln.perception.mapping.hypothesis import Hypothesis, Outline, boxes_of
from xiao_hei_vln.perception.mapping.places import Boxes
from xiao_hei_vln.perception.mapping.regions import overlaps
from xiao_hei_vln.perception.mapping.sighting import Sighting

FILL = np.indices((4, 4, 4)).reshape(3, -1).T / 4 - 0.375
_MOST_GLIMPSES = 4
_LONG = 1.0  # metres


def find_twin(item: Hypothesis, others: Sequence[Hypothesis]) -> Hypothesis | None:
    """One of `others` that is the same object as `item`, or the rest of it.

    A neighbour that proves to be another object is disentangled from `item` on the way.
    """
    others = [o for o in others if not (item.named and o.named and item.named != o.named)]
    if not others:
        return None
    if not any(sighting.ranged for sighting in item.sightings):
        for other in others:
            if _glimpse_of(item, other):
                return other
    own, boxes = boxes_of([item]), boxes_of(others)
    margin = 0.03 + 0.1 * sorted(item.fit.box.size)[1]
    gaps = boxes.distance(own.points(FILL)[0])
    for index in np.flatnonzero(gaps.min(axis=1) < 3 * margin + 0.15 * own.size.max()).tolist():
        other = others[index]
        theirs = boxes_of([other])
        back = own.distance(theirs.points(FILL)[0])
        shares = float((gaps[index] < margin).mean()), float((back < margin).mean())
        apart = _apart(item, other)
        if _rivals(item, other) or item.rejected != other.rejected:
            # Only the very same box will do, or a pillow would join its sofa.
            if apart == 0 and min(shares) > 0.6:
                return other
            continue
        if _run_into_each_other(item, other):
            return other
        whole_a, piece_a = _covering(item, own, other, theirs)
        whole_b, piece_b = _covering(other, theirs, item, own)
        apart += len(piece_a) + len(piece_b) + 2 * item.differs_in_color(other.sightings)
        overlap = max(shares) * (2.0 if apart < 1 else 1.2)  # one merged mask can cause it
        if apart == 0 and max(shares) > 0 and _by_turns(item, other):
            return other
        if len(whole_a) + len(whole_b) + overlap - 0.9 > 1.5 * apart:
            return other
        if apart >= 2:
            strays_a, strays_b = _strays(item, other, theirs), _strays(other, item, own)
            item.drop(whole_a + piece_a + strays_a)
            other.drop(whole_b + piece_b + strays_b)
    return None


def covered_shares(items: Sequence[Hypothesis], others: Sequence[Hypothesis]) -> list[float]:
    """For each item, the share of its sightings that lie in a better-seen other of its label.

    A piece of an object is seldom seen again as a piece, so no frame would ever vote on it.
    """
    settled = [other for other in others if len(other.sightings) > 1]
    named = [(other.labels, _standing(other), other) for other in settled if not other.rejected]
    shares = []
    for item in items:
        label, standing = item.usual_label, _standing(item)
        better = [other for names, rank, other in named if label in names and rank > standing]
        if not better:
            shares.append(0.0)
            continue
        gaps = boxes_of(better).distance(np.array([each.middle for each in item.sightings]))
        inside = (gaps < 0.06).mean(axis=1)
        # Many frames with a detection of each show that it is the other's box that is too large.
        apart = _apart(item, better[inside.argmax()]) if inside.any() else 0
        shares.append(float((gaps < 0.06).any(axis=0).mean()) / max(apart / 2, 1))
    return shares


def in_line_shares(items: Sequence[Hypothesis], others: Sequence[Hypothesis]) -> list[float]:
    """For each item, the share of its sightings that may be glimpses of a better-seen other.

    The little that shows of a half-hidden thing has few returns of its own, and is easily lifted on
    to what hides it, or the wall behind. Its bearing still leads to the thing.
    """
    settled = [other for other in others if len(other.sightings) > 2 and not other.rejected]
    named = [(other.labels, {each.frame for each in other.outlines}, other) for other in settled]
    shares = []
    for item in items:
        glimpses, count = 0, len(item.sightings)
        for sighting in item.sightings if count <= _MOST_GLIMPSES else ():
            unfound = [
                other
                for names, frames, other in named
                if sighting.frame not in frames and len(other.sightings) > count
                if not names.isdisjoint(sighting.votes)
            ]
            glimpses += bool(unfound) and _leads_to(sighting, boxes_of(unfound))
        shares.append(glimpses / count)
    return shares


def _leads_to(sighting: Sighting, boxes: Boxes) -> bool:
    """Whether its middle ray passes through a box that looks at least as large from there."""
    start = ((sighting.origin - boxes.centre)[:, None] @ boxes.axes)[:, 0]
    half, along = 0.55 * boxes.size + 0.02, sighting.ray @ boxes.axes + 1e-9
    first, second = (-half - start) / along, (half - start) / along
    enters, leaves = np.minimum(first, second).max(1), np.maximum(first, second).min(1)
    fits = sighting.extent.max() * enters < 1.3 * boxes.size.max(1)
    return bool(((enters > 0) & (enters < leaves) & fits).any())


def _standing(item: Hypothesis) -> tuple[int, float]:
    return len(item.sightings), item.fit.box.volume


def _rivals(a: Hypothesis, b: Hypothesis) -> bool:
    """Whether they go by different names."""
    return not (a.usual_label in b.labels and b.usual_label in a.labels)


def _apart(a: Hypothesis, b: Hypothesis) -> float:
    """The vote of the frames that have a detection of each."""
    theirs = {outline.frame: outline for outline in b.outlines}
    pairs = [(each, theirs[each.frame]) for each in a.outlines if each.frame in theirs]
    if not pairs:
        return 0.0
    boxes = np.array([(x.bbox, y.bbox) for x, y in pairs])
    _, of_a, of_b = overlaps(boxes[:, 0] + np.array([-3, -3, 3, 3]), boxes[:, 1])
    common = np.maximum(of_a, of_b).tolist()
    return sum(_separation(x, y, share) for (x, y), share in zip(pairs, common, strict=True))


def _separation(a: Outline, b: Outline, common: float) -> float:
    if common == 0 or a.label != b.label:
        return 2.0
    return 0.3 if common > 0.8 and not (a.masked and b.masked) else 1.0


def _by_turns(a: Hypothesis, b: Hypothesis) -> bool:
    """Whether each was found where the other showed and was not, as are the ends of one table."""

    def alone(found: Hypothesis, missed: Hypothesis) -> int:
        return sum(
            look.exposure > 0.5 and not look.votes and bool(found.looks[place].votes)
            for place, look in missed.looks.items()
            if place in found.looks
        )

    counts = alone(a, b), alone(b, a)
    return min(counts) >= 1 and sum(counts) >= 3


def _run_into_each_other(a: Hypothesis, b: Hypothesis) -> bool:
    """Whether they are stretches of one long piece of furniture, however often seen apart.

    A detector boxes a sideboard by its doors, and each frame cuts it elsewhere. Two real pieces
    may stand end to end, but they cannot share a good part of their length.
    """
    one, two = a.fit.box, b.fit.box
    (depth, length), (other_depth, other_length) = sorted(one.size[:2]), sorted(two.size[:2])
    shorter, height = min(length, other_length), max(one.size[2], two.size[2])
    if shorter < _LONG or max(depth / length, other_depth / other_length) > 0.6:
        return False
    if max(abs(one.top - two.top), abs(one.bottom - two.bottom)) > 0.2 * height:
        return False
    heading = one.heading + math.pi / 2 * (one.size[1] > one.size[0])
    axes = turns(np.array([heading]))[0, :2, :2]
    own, theirs = one.corners_xy @ axes, two.corners_xy @ axes
    along, across = np.minimum(own.max(0), theirs.max(0)) - np.maximum(own.min(0), theirs.min(0))
    parallel = np.ptp(theirs[:, 1]) < other_depth + 0.25 * other_length
    return bool(parallel and along > 0.3 * shorter and across > 0.3 * min(depth, other_depth))


def _strays(a: Hypothesis, b: Hypothesis, theirs: Boxes) -> list[Sighting]:
    """The sightings of `a` that lie in `b`, and nearer to where `b` is usually seen."""
    if len(a.sightings) < 3 or len(b.sightings) < 2:
        return []
    middles = np.array([item.middle for item in a.sightings])
    usual = np.median([item.middle for item in b.sightings], axis=0), np.median(middles, axis=0)
    to_b, to_a = (np.linalg.norm(middles - each, axis=1) for each in usual)
    astray = (to_b < 0.7 * to_a) & (theirs.distance(middles)[0] < 0.04)
    return [item for item, stray in zip(a.sightings, astray, strict=True) if stray]


def _covering(
    a: Hypothesis, own: Boxes, b: Hypothesis, theirs: Boxes
) -> tuple[list[Sighting], list[Sighting]]:
    """The sightings of `a` that take in `b`: those alone in their frame, and those that are not."""
    frames = {item.frame for item in b.outlines}
    pieces = Counter(item.frame for item in a.sightings)
    found: tuple[list[Sighting], list[Sighting]] = [], []
    for item in a.sightings:
        if item.frame in frames or len(item.points) < 3 or item.outside(theirs.centre[0]).max() > 0:
            continue
        on_b = theirs.distance(item.points)[0]
        if ((on_b < 0.04) & (on_b <= own.distance(item.points)[0] + 0.02)).mean() > 0.15:
            found[pieces[item.frame] > 1].append(item)
    return found


def _glimpse_of(item: Hypothesis, other: Hypothesis) -> bool:
    """Whether every bearing of `item`, which has no sure range, leads to `other`."""
    frames = {outline.frame for outline in other.outlines}
    if item.named or item.rejected or other.rejected or item.labels.isdisjoint(other.labels):
        return False
    box = boxes_of([other])
    for sighting in item.sightings:
        if sighting.frame in frames or sighting.size.max() > 1.5 * box.size.max():
            return False
        ranges = sighting.distance + sighting.spread * np.linspace(-1.5, 1.5, 31)
        if box.distance(sighting.origin + ranges[:, None] * sighting.ray).min() > 0.04:
            return False
    return True
