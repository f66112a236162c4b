"""What the camera takes in, as its frames and poses show."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from xiao_hei_vln.detection import PANORAMA_WIDTH
from xiao_hei_vln.messages import ImageFrame, OdomPose
from xiao_hei_vln.perception.cameras import camera_of
from xiao_hei_vln.perception.panorama import rotation_matrix

_SAME_HEADING = 0.25  # of the field's width
_OVERLAP = 0.15  # of the field's width, between neighbouring views of a sweep
_MOST_SHARPNESS = 1.5  # detectors shrink a large picture, and depth grows noisy with range


class FieldOfView(NamedTuple):
    """Angles are in radians.

    Attributes:
        lowest, highest: Elevations above the horizon.
        camera_z: In the map frame.
        sharpness: Pixels to a degree, against a panorama's. A sharper camera sees from farther off.
    """

    width: float = math.tau
    lowest: float = -math.pi / 2
    highest: float = math.pi / 2
    camera_z: float = 0.0
    sharpness: float = 1.0

    @classmethod
    def of(cls, frame: ImageFrame, pose: OdomPose) -> FieldOfView:
        if frame.intrinsics is None:
            return cls()
        width, height = camera_of(frame).field
        pitch = math.asin(float(np.clip(rotation_matrix(pose.orientation)[2, 0], -1, 1)))
        sharpness = min(frame.width / width / (PANORAMA_WIDTH / math.tau), _MOST_SHARPNESS)
        return cls(width, pitch - height / 2, pitch + height / 2, pose.position.z, sharpness)

    @property
    def is_narrow(self) -> bool:
        return self.width < math.tau

    @property
    def stride(self) -> float:
        """The turn from one view of a sweep to the next."""
        return (1 - _OVERLAP) * self.width

    def holds(self, heading: ArrayLike, bearing: ArrayLike) -> np.ndarray:
        """Whether a camera that faces `heading` has `bearing` in its picture."""
        return np.cos(np.subtract(bearing, heading)) >= math.cos(self.width / 2)

    def repeats(self, heading: float, others: ArrayLike) -> np.ndarray:
        """Whether views with the other headings show about the same, from one place."""
        alike = math.cos(_SAME_HEADING * self.width) if self.is_narrow else -1.0
        return np.cos(np.subtract(others, heading)) >= alike

    def share_between(self, bottom: ArrayLike, top: ArrayLike, metres: ArrayLike) -> np.ndarray:
        """How much of an upright span is in the picture, from so far off."""
        if not self.is_narrow:
            return np.ones(np.broadcast(bottom, top, metres).shape)
        angles = np.clip((self.lowest, self.highest), -1.5, 1.5)
        low, high = (self.camera_z + np.multiply(metres, math.tan(each)) for each in angles)
        shown = np.minimum(high, top) - np.maximum(low, bottom)
        return np.clip(shown / np.maximum(np.subtract(top, bottom), 1e-3), 0, 1)
