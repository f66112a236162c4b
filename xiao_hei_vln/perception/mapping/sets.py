"""Furniture comes in matching sets, so three like chairs tell how large the fourth must be."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.perception.mapping.hypothesis import Hypothesis

_LEAST_MEMBERS = 3
REACH = 3.0  # metres within which others are of its set


@dataclass(frozen=True)
class MatchingSet:
    """Its members' longer side, and the height of their tops above the floor at `floor_z`."""

    members: Sequence[Hypothesis]
    length: float
    height: float
    floor_z: float

    @classmethod
    def around(
        cls, item: Hypothesis, others: Sequence[Hypothesis], floor_z: float
    ) -> MatchingSet | None:
        """The well-seen things of its label that stand on the floor near it, if they match."""
        label = item.usual_label
        peers = [
            other
            for other in others
            if other is not item and len(other.sightings) >= 3 and not other.rejected
            if other.fit.box.bottom < floor_z + 0.1 and other.usual_label == label
            if math.dist(other.fit.box.xy, item.fit.box.xy) < REACH
        ]
        if len(peers) < _LEAST_MEMBERS:
            return None
        length = statistics.median_low(max(each.fit.box.size[:2]) for each in peers)
        height = statistics.median(each.fit.box.top - floor_z for each in peers)
        members = [
            each
            for each in peers
            if abs(each.fit.box.top - floor_z - height) < 0.06 * height
            and abs(max(each.fit.box.size[:2]) - length) < 0.2 * length
        ]
        return cls(members, length, height, floor_z) if len(members) >= _LEAST_MEMBERS else None

    def is_fragment(self, item: Hypothesis) -> bool:
        """Whether it touches a member and is well short of one, as a seat or a table's edge is."""
        box = item.fit.box
        outline = np.vstack([box.corners_xy, box.xy])
        touches = any(each.fit.box.distance_xy(outline).min() < 0.15 for each in self.members)
        # With another name as well, it may be the table that they stand at.
        return touches and self._rise(item) < 0.87 and len(item.labels) == 1

    def are_two(self, a: Hypothesis, b: Hypothesis) -> bool:
        """Whether both are of a member's height, and too far apart to be one."""
        apart = math.dist(a.fit.box.xy, b.fit.box.xy) > 0.75 * self.length
        return apart and all(abs(self._rise(each) - 1) < 0.1 for each in (a, b))

    def split(self, item: Hypothesis, object_id: int) -> Hypothesis | None:
        """If it is two members in a row, and each has been seen, take one of them out of it."""
        box = item.fit.box
        short, long = sorted(box.size[:2])
        if long < 1.6 * self.length or short > 1.3 * self.length or abs(self._rise(item) - 1) > 0.1:
            return None
        axis = box.axes[int(box.size[1] > box.size[0])]
        along = {each: float((each.middle[:2] - box.xy) @ axis) for each in item.sightings}
        # A hypothesis is weighed by its looks, and only so many of those are kept.
        single = [
            each
            for each in item.sightings
            if each.size[0] < 1.55 * self.length and each.place in item.looks
        ]
        ahead = [each for each in single if along[each] > 0.2 * self.length]
        behind = [each for each in single if along[each] < -0.2 * self.length]
        if not (ahead and behind):
            return None
        item.drop([each for each in item.sightings if each not in ahead + behind])
        other = item.part_with(ahead, object_id)
        for half, sign in ((other, 1), (item, -1)):
            x, y = (box.xy + sign * axis * long / 4).tolist()
            size = (long / 2, short, box.size[2])
            halved = Box((x, y, box.center[2]), size, math.atan2(axis[1], axis[0]))
            half.fit = replace(half.fit, box=halved)
        return other

    def _rise(self, item: Hypothesis) -> float:
        return (item.fit.box.top - self.floor_z) / self.height
