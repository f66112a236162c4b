"""Frames that show nothing of the robot's surroundings, and so are no evidence of absence."""

from __future__ import annotations

import math

import numpy as np

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import ImageFrame, OdomPose

BLANK, FROZEN = "went black or blank", "froze"

_LEAST_CONTRAST = 5.0  # levels of 255, between the means of blocks
_DARK = 10.0  # levels of 255
_MOVE_METRES, _MOVE_RADIANS = 0.2, 0.2


def is_blank(frame: ImageFrame) -> bool:
    """Whether it is black, or of one colour, apart from noise.

    Raises:
        ValueError: if it cannot be read.
    """
    pixels = frame.rgb()[::4, ::4]
    rows, columns = pixels.shape[0] // 8, pixels.shape[1] // 8
    if rows * columns < 2:
        return bool(pixels.max() < _DARK)
    strips = pixels[: 8 * rows, : 8 * columns].reshape(rows, 8, -1).sum(axis=1, dtype=np.uint16)
    blocks = strips.reshape(rows, columns, 8, 3).sum(axis=2).reshape(-1, 3) / 64
    # Percentiles, since a dead camera may still draw a caption or have hot pixels.
    low, high = np.percentile(blocks, [1, 99], axis=0)
    # A narrow camera shows one colour whenever it faces a bare wall.
    is_flat = frame.intrinsics is None and (high - low).max() < _LEAST_CONTRAST
    return bool(high.max() < _DARK or is_flat)


def has_moved(before: OdomPose | None, after: OdomPose | None) -> bool:
    """Whether a working sensor must show something else from the second pose."""
    if before is None or after is None:
        return False
    turned = abs(wrap_angle(after.yaw - before.yaw))
    return math.dist(before.xy, after.xy) > _MOVE_METRES or turned > _MOVE_RADIANS
