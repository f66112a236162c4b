"""A stand-in for the robot's terrain map, for recordings that have only its lidar."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.messages import LidarScan, OdomPose, TerrainMap

_RANGE = 5.0
_STEP = 0.02
_DEPTHS = np.arange(0.1, 2.5, _STEP)  # how far below the sensor a floor may lie
_USUAL_DEPTH = 0.75
_ENOUGH_RETURNS = 50


class Ground:
    """Takes the floor to be level: the lowest height that a good share of all returns come from.

    Table tops may return more, but lie higher. Reflections lie lower, but are few.
    """

    def __init__(self) -> None:
        self._returns = np.zeros(len(_DEPTHS) - 1)

    def terrain(self, scan: LidarScan, pose: OdomPose) -> TerrainMap:
        reach = np.hypot(*(scan.points[:, :2] - pose.xy).T)
        points = scan.points[(reach > 0.3) & (reach < _RANGE)]
        self._returns += np.histogram(pose.position.z - points[:, 2], _DEPTHS)[0]
        points[:, 3] = np.maximum(points[:, 2] - (pose.position.z - self._depth()), 0)
        return TerrainMap(header=scan.header, points=points)

    def _depth(self) -> float:
        bands = np.convolve(self._returns, np.ones(3), "same")
        if bands.max() < _ENOUGH_RETURNS:
            return _USUAL_DEPTH
        lowest = np.flatnonzero(bands >= 0.3 * bands.max())[-1]
        near = slice(max(lowest - 3, 0), lowest + 2)
        return float(np.average(_DEPTHS[:-1][near] + _STEP / 2, weights=self._returns[near]))
