"""How a camera's pixels map to directions in the robot's axes, and where the camera is."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.messages import Intrinsics
from xiao_hei_vln.sim.sensors.masks import Mask

CAMERA_HEIGHT = 0.85
PIXELS_PER_RADIAN = PANORAMA_WIDTH / math.tau


class Lens(ABC):
    """Rows and columns are measured from the picture's top left corner.

    Attributes:
        mount_height: Metres above the floor, over the robot's centre.
        pixels_per_radian: At the middle of the picture.
        share: Of the horizon that is in view.
    """

    width: int
    height: int
    mount_height: float
    pixels_per_radian: float
    share: float
    intrinsics: Intrinsics | None

    @abstractmethod
    def rays(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A unit ray for each pair of the two arrays, once they are broadcast."""

    @abstractmethod
    def pixel_of(self, x: float, y: float, z: float, yaw: float) -> tuple[float, float] | None:
        """The column and row of a direction in the map's axes, or None if it is out of view."""

    @abstractmethod
    def panorama_area(self, mask: Mask) -> float:
        """How many pixels something of the same angular size has in the panorama."""

    @abstractmethod
    def crop(self, mask: Mask) -> Mask:
        """Without the part that has been grown or drawn past the picture's edge."""


class Panorama(Lens):
    width, height, mount_height = PANORAMA_WIDTH, PANORAMA_HEIGHT, CAMERA_HEIGHT
    pixels_per_radian, share, intrinsics = PIXELS_PER_RADIAN, 1.0, None

    def rays(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        azimuth = (PANORAMA_WIDTH / 2 - columns) / PIXELS_PER_RADIAN
        elevation = (PANORAMA_HEIGHT / 2 - rows) / PIXELS_PER_RADIAN
        flat = np.cos(elevation)
        xyz = np.broadcast_arrays(flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation))
        return np.stack(xyz, axis=-1).astype(np.float32)

    def pixel_of(self, x: float, y: float, z: float, yaw: float) -> tuple[float, float]:
        column = PANORAMA_WIDTH / 2 - PIXELS_PER_RADIAN * (math.atan2(y, x) - yaw)
        row = PANORAMA_HEIGHT / 2 - PIXELS_PER_RADIAN * math.atan2(z, math.hypot(x, y))
        return column % PANORAMA_WIDTH, row

    def panorama_area(self, mask: Mask) -> float:
        return mask.area

    def crop(self, mask: Mask) -> Mask:
        return mask


PANORAMA = Panorama()
