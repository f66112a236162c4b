"""A model of the challenge's waypoint converter, which moves any goal that it finds illegal."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.messages import TerrainMap
from xiao_hei_vln.navigation.grid import Grid

OBSTACLE_HEIGHT = 0.05  # the robot's own threshold; a higher one plans where it will not drive
GOAL_CLEARANCE = 0.75
REACHED_RADIUS = 0.3
ADJUST_RANGE = 5.0  # a goal farther than this passes through unchanged
_RESOLUTION = 0.1
_COLUMN = 0.02


class Converter:
    """The goals that the converter leaves alone, given one terrain frame: `legal` is N x 2."""

    def __init__(self, terrain: TerrainMap, vehicle: Vec2) -> None:
        side = round(2 * (ADJUST_RANGE + GOAL_CLEARANCE) / _RESOLUTION)
        x, y = np.floor(np.array(vehicle) / _RESOLUTION).astype(int) - side // 2
        grid = Grid(_RESOLUTION, (x, y), (side, side))
        points = terrain.points
        obstacle = points[:, 3] >= OBSTACLE_HEIGHT
        xs, ys = grid.index(points)
        cells = xs * side + ys
        clear = np.ones((side, side), bool)
        clear.put(cells.compress(obstacle), False)
        clear[0, 0] = False  # the distance transform needs one obstacle, and this is out of range
        clearance = ndimage.distance_transform_edt(clear) * _RESOLUTION
        near = (points[:, 0] - vehicle[0]) ** 2 + (points[:, 1] - vehicle[1]) ** 2 < ADJUST_RANGE**2
        room = clearance.take(cells) * (near & ~obstacle)
        # The legal strip of an aisle may be thinner than a cell, so its edge is measured exactly.
        doubtful = np.abs(room - GOAL_CLEARANCE) < 1.5 * _RESOLUTION
        if doubtful.any() and obstacle.any():
            # Only the rim of an obstacle can be the nearest part of it.
            rim = obstacle & ndimage.binary_dilation(clear, np.ones((3, 3), bool)).take(cells)
            # Returns stacked up a wall are one obstacle, and the tree needs only one of them.
            tree = cKDTree(_one_per_column(points.compress(rim, 0)), 32, balanced_tree=False)
            places = points.compress(doubtful, 0)[:, :2]
            room[doubtful] = tree.query(places, distance_upper_bound=GOAL_CLEARANCE)[0]
        self.legal: np.ndarray = points.compress(room >= GOAL_CLEARANCE, 0)[:, :2].astype(float)


def _one_per_column(points: np.ndarray) -> np.ndarray:
    x, y = (np.floor(points[:, axis] / _COLUMN).astype(np.int64) for axis in (0, 1))
    return points.take(np.unique((x << 32) + y, return_index=True)[1], 0)[:, :2]
