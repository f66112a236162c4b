"""The cues that come from comparing an object with its neighbours."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.perception.mapping.calibration import Calibration
from xiao_hei_vln.perception.mapping.cues import borne_out
from xiao_hei_vln.perception.mapping.hypothesis import Hypothesis, boxes_of
from xiao_hei_vln.perception.mapping.shapes import measures, shape_odds
from xiao_hei_vln.perception.mapping.twins import FILL, covered_shares, in_line_shares

_ERRORS = 0.5  # standard errors by which each of two mean scores is doubted
_LEAST_PART = 0.3  # of the whole's width


def compare(
    changed: Sequence[Hypothesis],
    nearby: Sequence[Hypothesis],
    calibration: Calibration,
    floor_z: float,
) -> None:
    """Count the detections that the latest look bore out or refuted, and tell the objects."""
    for item in changed:
        if not item.tested and (outcome := borne_out(item)) is not None:
            item.tested = True
            calibration.repeated += outcome
            calibration.refuted += not outcome
    record = naming_record(nearby, floor_z)
    for item, *cues, resembles in zip(
        changed,
        covered_shares(changed, nearby),
        in_line_shares(changed, nearby),
        enclosed_shares(changed, nearby),
        outshining(changed, nearby),
        resemblances(changed, nearby, floor_z),
        strict=True,
    ):
        item.covered, item.in_line, item.enclosed, item.outshone = cues
        item.resembles, item.trust, item.record = resembles, calibration.trust, record


def naming_record(items: Sequence[Hypothesis], floor_z: float) -> float:
    """The log odds that a well-seen object's shape suits its name, over a middling detector's."""
    suited = [
        shape_odds(measures(item.fit.box, floor_z), item.fit.quality, [item.usual_label])[0] > -1
        for item in items
        if len(item.sightings) >= 3
    ]
    return math.log((sum(suited) + 8) / (len(suited) - sum(suited) + 2) / 4)


def resemblances(
    items: Sequence[Hypothesis], others: Sequence[Hypothesis], floor_z: float
) -> list[dict[str, float]]:
    """For each item, by label: furniture comes in matching sets."""
    peers = [other for other in others if len(other.sightings) >= 3 and not other.rejected]
    if not peers:
        return [{} for _ in items]
    shapes = np.array([measures(peer.fit.box, floor_z) for peer in peers])
    places = np.array([peer.fit.box.xy for peer in peers])
    found = []
    for item in items:
        unlike = (((measures(item.fit.box, floor_z) - shapes) / (0.2, 0.35, 0.12, 0.15)) ** 2).sum(
            1
        )
        alike = np.exp(-0.5 * (unlike + ((places - item.fit.box.xy) ** 2).sum(1) / 4.0**2))
        order = [row for row in np.argsort(alike) if alike[row] > 0.05 and peers[row] is not item]
        found.append({peers[row].usual_label: float(alike[row]) for row in order})
    return found


def outshining(items: Sequence[Hypothesis], others: Sequence[Hypothesis]) -> list[float]:
    """For each item, how far its score is surely under the best of its label.

    Scales differ by label. Some detectors' scores for one thing vary too much to tell anything.
    """
    settled = [other for other in others if len(other.sightings) > 1 and not other.rejected]
    if not settled:
        return [0.0] * len(items)
    scatter = math.sqrt(np.mean([np.var(other.scores, ddof=1) for other in settled]))

    def bound(item: Hypothesis, side: int) -> float:
        return statistics.fmean(item.scores) + side * _ERRORS * scatter / math.sqrt(
            len(item.sightings)
        )

    best: dict[str, float] = {}
    for other in settled:
        best[other.usual_label] = max(best.get(other.usual_label, 0.0), bound(other, -1))
    return [max(best.get(item.usual_label, 0.0) - bound(item, 1), 0.0) for item in items]


def enclosed_shares(items: Sequence[Hypothesis], others: Sequence[Hypothesis]) -> list[float]:
    """For each item, the share of it in a larger object with the same underside or the same top.

    So lie a plant's pot and a chair's headrest. What stands on a shelf or a seat does not. A cup
    may, as a table's box often takes it in, but it is too small to be a part.
    """
    settled = [other for other in others if len(other.sightings) > 1 and not other.rejected]
    if not settled:
        return [0.0] * len(items)
    boxes = boxes_of(settled)
    scores = np.array([statistics.fmean(other.scores) for other in settled])
    ends = boxes.centre[:, 2:] + boxes.size[:, 2:] * (-0.5, 0.5)
    shares = []
    for item in items:
        box = item.fit.box
        level = np.abs(ends - (box.bottom, box.top)).min(axis=1) < 0.02 + 0.1 * box.size[2]
        whole = level & (boxes.size.prod(axis=1) > 1.5 * box.volume)
        whole &= max(box.size[:2]) > _LEAST_PART * boxes.size[:, :2].min(axis=1)
        whole &= scores > statistics.fmean(item.scores)
        inside = (boxes.distance(boxes_of([item]).points(FILL)[0]) < 0.03).mean(axis=1)
        shares.append(float((inside**2 * whole).max()))
    return shares
