"""Ways that were seen open and have since been shut, such as a doorway with someone in it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.navigation.floor_map import RESOLUTION, FloorMap
from xiao_hei_vln.navigation.planner import PLANNING

_LEAST_AREA = 1.0  # square metres of floor that must have been cut off
_ROOMY = 0.8  # metres of clearance somewhere on it, which a pocket between furniture lacks
_INSIDE = 2.0  # metres past the doorway, from where the room beyond is in view
_LEAST_WIDTH = 0.5  # metres of new obstacle


@dataclass(frozen=True)
class Closure:
    """`near_side` and `far_side` are N x 2: the known floor that can be reached, and that cannot.

    Attributes:
        xy: The middle of what blocks the way.
        beyond: A place on the far side.
    """

    xy: Vec2
    beyond: Vec2
    near_side: np.ndarray
    far_side: np.ndarray

    def cuts_off(self, box: Box) -> bool:
        return bool(box.distance_xy(self.far_side).min() < box.distance_xy(self.near_side).min())


def find_closures(floor: FloorMap, start: Vec2) -> list[Closure]:
    """Each stretch of known floor that only new obstacles keep the robot from."""
    window = floor.known_window()
    grid, occupied, seen = floor.grid.part(window), floor.occupied[window], floor.open[window]
    new = floor.new_obstacles()[window]
    if new.sum() * RESOLUTION < _LEAST_WIDTH:
        return []
    room = ndimage.distance_transform_edt(~occupied) * RESOLUTION
    room_before = ndimage.distance_transform_edt(~occupied | new) * RESOLUTION
    regions = ndimage.label(seen & (room >= PLANNING.squeeze), np.ones((3, 3)))[0]
    free = np.argwhere(regions)
    if not len(free):
        return []
    here = tuple(free[np.hypot(*(grid.centers(free) - start).T).argmin()])
    near = regions == regions[here]
    # A way counts as having been open only if it had room to spare.
    joined = ndimage.label((regions > 0) | (seen & (room_before >= PLANNING.clearance)))[0]
    sizes = np.bincount(regions[(joined == joined[here]) & ~near], minlength=1)

    closures = []
    for label in np.flatnonzero(sizes[1:] * RESOLUTION**2 >= _LEAST_AREA) + 1:
        far = regions == label
        if room[far].max() < _ROOMY:
            continue
        across = ndimage.distance_transform_edt(~near) + ndimage.distance_transform_edt(~far)
        doors = new & (room_before >= PLANNING.clearance)
        if not doors.any():
            continue
        cells = np.argwhere(doors)
        door = grid.centers(cells[(across[doors] - room_before[doors]).argmin()])
        far_side = grid.centers(np.argwhere(far))
        misfit = abs(np.hypot(*(far_side - door).T) - _INSIDE) - 3 * room[far].clip(0, 0.8)
        (x, y), (far_x, far_y) = door.tolist(), far_side[misfit.argmin()].tolist()
        closures.append(Closure((x, y), (far_x, far_y), grid.centers(np.argwhere(near)), far_side))
    return closures
