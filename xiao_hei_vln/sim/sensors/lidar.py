"""The challenge's lidar: 41 x 259 rays, pitched nose-down, so blind to the floor behind."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.solids.paint import is_black
from xiao_hei_vln.sim.solids.stage import Surfaces, yaw_matrix

ROWS, COLUMNS = 41, 259
PITCH = math.radians(20.1)
RAY_HEIGHT = 0.60
SENSOR_HEIGHT = 0.75  # What odometry reports, although the rays start lower.
MAX_RANGE = 40.0
Pose = tuple[float, float, float]


def _ray_pattern() -> np.ndarray:
    # Rows are 1.5 degrees apart at the scanner's horizon, closing to 0.9 at +30.
    degrees = np.linspace(-7.1, 38.3, 1000)
    row = np.cumsum(1 / (1.5 - 0.02 * np.maximum(degrees, 0)))
    elevation = np.radians(np.interp(np.linspace(row[0], row[-1], ROWS), row, degrees))[:, None]
    azimuth = np.arange(COLUMNS) * math.tau / COLUMNS
    x, y = np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth)
    z = np.broadcast_to(np.sin(elevation), x.shape)
    cos, sin = math.cos(PITCH), math.sin(PITCH)
    return np.dstack([x * cos + z * sin, y, z * cos - x * sin]).reshape(-1, 3).astype(np.float32)


RAYS = _ray_pattern()


class Sweep(NamedTuple):
    """One row for each ray, in the map frame. Only rows that are `returned` mean anything."""

    points: np.ndarray  # x, y, z and an intensity of 0
    returned: np.ndarray
    firm: np.ndarray  # Returned, and not from outer leaves.


class Lidar:
    def __init__(self, stage: Surfaces, faults: Faults) -> None:
        self._stage, self._faults = stage, faults
        self._pose: Pose | None = None
        # Drawing afresh for each sweep costs a tenth of the sweep, so each takes a slice of this.
        rng = np.random.default_rng(faults.dice("noise").getrandbits(64))
        self._noise = rng.normal(0, faults.range_noise, 8 * len(RAYS)).astype(np.float32)
        self._swallowed = rng.random(8 * len(RAYS)) < faults.black_loss
        self._black = np.array([*map(is_black, stage.objects), False, False], bool)[stage.owner]

    def sweep(self, pose: Pose, number: int) -> Sweep:
        """The same pose and number always give the same sweep."""
        origin = (pose[0], pose[1], RAY_HEIGHT)
        if pose != self._pose:
            self._pose, self._rays = pose, RAYS @ yaw_matrix(pose[2])
            self._blocks, ranges = self._stage.cast(origin, self._rays)
            self._ranges = np.minimum(ranges, MAX_RANGE)
        start = self._faults.dice("noise", number).randrange(7 * len(RAYS))
        ranges = self._ranges + self._noise[start : start + len(RAYS)]
        points = np.zeros((len(RAYS), 4), np.float32)
        for axis in range(3):
            points[:, axis] = self._rays[:, axis] * ranges + origin[axis]
        lost = self._black.take(self._blocks) & self._swallowed[start : start + len(RAYS)]
        returned = (self._ranges < MAX_RANGE) & ~lost
        return Sweep(points, returned, returned & ~self._stage.soft.take(self._blocks))
