"""Whether a saved floor map is of the place, and in the frame, that the sensors show."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xiao_hei_vln.navigation.floor_map import MAPPING, FloorMap

_TOLERANCE = 5  # cells across, within which two obstacles are one
_LEAST_CELLS = 25
# Walls stay. Furniture is moved, but never most of it.
_MOST_WALL_CONFLICT, _MOST_CONFLICT, _LEAST_MATCHED = 0.15, 0.3, 0.7
# Rooms of one size match in their walls. So of the obstacles that the saved map can judge, few may
# be new. It errs towards refusing, which harms no memory.
_MOST_NEW = 0.2


class Agreement(NamedTuple):
    """Shares of the freshly seen obstacles: on saved ones, and on saved open floor."""

    cells: int
    matched: float
    conflict: float
    wall_conflict: float

    @property
    def is_decisive(self) -> bool:
        return self.cells >= _LEAST_CELLS

    @property
    def is_contradicted(self) -> bool:
        return self.conflict > _MOST_CONFLICT or self.wall_conflict > _MOST_WALL_CONFLICT

    @property
    def is_same_place(self) -> bool:
        is_alike = self.conflict <= _MOST_NEW * (self.conflict + self.matched)
        is_covered = self.is_decisive and self.matched >= _LEAST_MATCHED
        return is_covered and is_alike and not self.is_contradicted


def compare(fresh: FloorMap, saved: FloorMap) -> Agreement:
    cells = np.argwhere(fresh.occupied)
    if not len(cells) or not saved.open.size:
        return Agreement(len(cells), 0.0, 0.0, 0.0)
    there = saved.grid.index(fresh.grid.centers(cells))
    matched = ndimage.maximum_filter(saved.occupied, _TOLERANCE)[there]
    conflict = saved.open[there] & ~matched
    is_wall = fresh.height[fresh.occupied] > MAPPING.wall_height
    # A saved wall that the beams now pass through speaks against the map just as much.
    walls = saved.occupied & (saved.height > MAPPING.wall_height)
    here = fresh.grid.index(saved.grid.centers(np.argwhere(walls)))
    is_clear = ndimage.minimum_filter(fresh.open & ~fresh.occupied, _TOLERANCE)
    wrong = int((conflict & is_wall).sum() + is_clear[here].sum())
    # A 2D scan tells no height, so it is enough that one of the maps knows a wall for one.
    right = matched & (is_wall | ndimage.maximum_filter(walls, _TOLERANCE)[there])
    wall_conflict = wrong / max(wrong + int(right.sum()), _LEAST_CELLS)
    return Agreement(len(cells), float(matched.mean()), float(conflict.mean()), wall_conflict)
