"""Whether a thing's outline is round or has corners, which its box cannot say."""

from __future__ import annotations

import numpy as np
import shapely

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.perception.mapping.geometry.voxels import VOXEL, VoxelMemory

_LEAST_WIDTH = 8 * VOXEL  # a narrower thing's corners are lost in the voxels
_RIM = 0.12  # metres below the top: a table's edge, without its legs and the seats under it
_MARGIN = 0.1  # metres by which the box may be too small
_LEAST_VOXELS = 30
# The share of its rectangle that an outline fills: pi / 4 if round, a half if seen from one side.
_PARTLY_SEEN, _ROUND, _SQUARE = 0.72, 0.84, 0.92


def roundness(box: Box, voxels: VoxelMemory) -> float | None:
    """From 0 for square corners to 1. None until the lidar has seen enough of its rim."""
    if min(box.size[:2]) < _LEAST_WIDTH:
        return None
    low, high = np.array(box.bounds()) + np.array([[-_MARGIN], [_MARGIN]])
    low[2] = box.top - _RIM
    points, _ = voxels.within(low, high)
    points = points[box.distance_xy(points) <= _MARGIN, :2]
    if len(points) < _LEAST_VOXELS:
        return None
    outline = shapely.MultiPoint(points).convex_hull
    rectangle = shapely.oriented_envelope(outline)
    if rectangle.area < 0.7 * box.footprint.area or outline.area < _PARTLY_SEEN * rectangle.area:
        return None
    return float(np.interp(outline.area / rectangle.area, [_ROUND, _SQUARE], [1.0, 0.0]))
