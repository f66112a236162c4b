"""What each look says of each object: that it was found, or should have been."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.perception.mapping.tracking.evidence import Look
from xiao_hei_vln.perception.mapping.tracking.places import Places
from xiao_hei_vln.perception.mapping.tracking.track import Track, boxes_of

_IN_SIGHT = 0.05  # exposure


def look_at(
    item: Track,
    places: Places,
    slot: int,
    exposure: float,
    votes: dict[str, float],
    *,
    excused: bool = False,
) -> None:
    """Add to a track the look from one place: its `votes`, or a miss if there are none."""
    x, y, _ = places.origin[slot].tolist()
    distance = math.dist((x, y), item.fit.box.xy)
    look = Look(x, y, distance, exposure, votes, places.asked[slot], excused)
    item.note(int(places.number[slot]), look)


def note_exposure(
    items: Sequence[Track],
    places: Places,
    slots: list[int],
    excused: Sequence[Track] = (),
) -> list[Track]:
    """Record which of these places should have seen each object. Gives those that any should."""
    if not items:
        return []
    exposure = places.exposure(boxes_of(items), slots)
    for row, column in np.argwhere(exposure > _IN_SIGHT).tolist():
        item = items[column]
        look_at(item, places, slots[row], float(exposure[row, column]), {}, excused=item in excused)
    return [items[column] for column in np.flatnonzero((exposure > _IN_SIGHT).any(axis=0)).tolist()]
