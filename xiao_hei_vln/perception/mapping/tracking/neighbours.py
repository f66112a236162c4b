"""The cues that come from comparing an object with its neighbours."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.perception.mapping.geometry.size_prior import measures
from xiao_hei_vln.perception.mapping.tracking.same_object import shares_within
from xiao_hei_vln.perception.mapping.tracking.sensor_model import Record
from xiao_hei_vln.perception.mapping.tracking.track import Context, Track

_ERRORS = 0.5  # standard errors by which each of two mean scores is doubted


def add_context(
    changed: Sequence[Track], nearby: Sequence[Track], record: Record, floor_z: float
) -> None:
    """Give each of the `changed` tracks what the others and the detector's record say about it."""
    for item, deficit, resembles, shadowed in zip(
        changed,
        score_deficits(changed, nearby),
        resemblances(changed, nearby, floor_z),
        shadow_shares(changed, nearby),
        strict=True,
    ):
        duplicate = item.context.duplicate
        item.context = Context(tuple(record), duplicate, deficit, resembles, shadowed)


def resemblances(
    items: Sequence[Track], others: Sequence[Track], floor_z: float
) -> list[dict[str, float]]:
    """For each item, by label: from 0 to 1, how like it in shape a nearby track of that label is.

    Furniture comes in matching sets.
    """
    peers = [other for other in others if len(other.measurements) >= 3 and not other.rejected]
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


def shadow_shares(items: Sequence[Track], others: Sequence[Track]) -> list[float]:
    """For each item, how much of its outlines lay in line with better-seen tracks of its name.

    The back of a chair that shows over a table takes the table's range, and starts a track there.
    """
    settled = [other for other in others if len(other.measurements) > 2 and not other.rejected]
    within = shares_within([each for item in items for each in item.measurements], settled)
    hits, shares = np.array([len(other.evidence.hits) for other in settled]), []
    for item in items:
        own, within = np.split(within, [len(item.measurements)])
        is_namesake = np.array([item.usual_label in other.vote_shares for other in settled], bool)
        better = is_namesake & (hits > len(item.evidence.hits))
        shares.append(float(own[:, better].max(axis=1, initial=0.0).mean()))
    return shares


def score_deficits(items: Sequence[Track], others: Sequence[Track]) -> list[float]:
    """For each item, how far its score is surely under the best of its label.

    Scales differ by label. Some detectors' scores for one thing vary too much to tell anything.
    """
    settled = [other for other in others if len(other.measurements) > 1 and not other.rejected]
    if not settled:
        return [0.0] * len(items)
    scatter = math.sqrt(np.mean([np.var(other.scores, ddof=1) for other in settled]))

    def bound(item: Track, side: int) -> float:
        return statistics.fmean(item.scores) + side * _ERRORS * scatter / math.sqrt(
            len(item.measurements)
        )

    best: dict[str, float] = {}
    for other in settled:
        best[other.usual_label] = max(best.get(other.usual_label, 0.0), bound(other, -1))
    return [max(best.get(item.usual_label, 0.0) - bound(item, 1), 0.0) for item in items]
