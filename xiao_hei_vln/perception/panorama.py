"""The 360 x 120 degree equirectangular camera: pixels, rays, and the map frame.

Forward is the middle column, left is a quarter of the way across, and the seam is directly behind.
Pixel coordinates are continuous, so pixel (i, j) has its centre at (i + 0.5, j + 0.5). They are
those of a 1920 x 640 image unless `size` says otherwise.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import OdomPose, Quaternion

SIZE = (PANORAMA_WIDTH, PANORAMA_HEIGHT)
VERTICAL_FIELD = math.radians(120)
PIXELS_PER_RADIAN = PANORAMA_WIDTH / math.tau

# Pairs of indices into Box.corners().
_EDGES = np.array(
    [(i + level, (i + 1) % 4 + level) for level in (0, 4) for i in range(4)]
    + [(i, i + 4) for i in range(4)]
)


def pixels_to_rays(u: ArrayLike, v: ArrayLike, size: tuple[int, int] = SIZE) -> np.ndarray:
    """Unit directions (..., 3) in sensor axes: x forward, y left, z up. Columns wrap."""
    azimuth = (0.5 - np.asarray(u, dtype=float) / size[0]) * math.tau
    elevation = (0.5 - np.asarray(v, dtype=float) / size[1]) * VERTICAL_FIELD
    level = np.cos(elevation)
    parts = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def rays_to_pixels(rays: ArrayLike, size: tuple[int, int] = SIZE) -> tuple[np.ndarray, np.ndarray]:
    """Columns and rows of (..., 3) directions. Rows out of view fall outside 0 to the height."""
    rays = np.asarray(rays)
    x, y, z = rays[..., 0], rays[..., 1], rays[..., 2]
    u = (0.5 - np.arctan2(y, x) / math.tau) * size[0]
    v = (0.5 - np.arctan2(z, np.sqrt(x * x + y * y)) / VERTICAL_FIELD) * size[1]
    return np.where(u >= size[0], u - size[0], u), v


def rotation_matrix(orientation: Quaternion) -> np.ndarray:
    """3 x 3, from sensor axes to map axes. An all-zero quaternion is taken as no rotation."""
    x, y, z, w = orientation.x, orientation.y, orientation.z, orientation.w
    scale = 2 / ((x * x + y * y + z * z + w * w) or 1.0)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + scale * (w * cross + cross @ cross)


@dataclass(frozen=True, eq=False)
class Camera:
    """The camera at one moment. `rotation` turns sensor axes into map axes."""

    origin: np.ndarray
    rotation: np.ndarray

    @classmethod
    def at(cls, pose: OdomPose, camera_offset: ArrayLike) -> Camera:
        """`camera_offset` is the camera's x, y, z in the sensor frame, so it turns with the robot.

        Its roll, pitch and yaw in that frame may follow, in degrees.
        """
        rotation = rotation_matrix(pose.orientation)
        offset, angles = np.split(np.asarray(camera_offset, dtype=float), [3])
        origin = pose.position.as_tuple() + rotation @ offset
        if angles.any():
            rotation = rotation @ Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
        return cls(origin, rotation)

    def rays(self, u: ArrayLike, v: ArrayLike, size: tuple[int, int] = SIZE) -> np.ndarray:
        """Unit directions (..., 3) in the map frame."""
        return pixels_to_rays(u, v, size) @ self.rotation.T

    def project(
        self, points: ArrayLike, size: tuple[int, int] = SIZE
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The column, row and range of (..., 3) map points."""
        local = (np.asarray(points) - self.origin) @ self.rotation
        return *rays_to_pixels(local, size), np.sqrt(np.einsum("...i,...i", local, local))

    def project_edges(self, box: Box, size: tuple[int, int] = SIZE, steps: int = 17) -> np.ndarray:
        """12 x `steps` x 2 pixels along the box's edges, which a panorama shows as curves."""
        ends = box.corners()[_EDGES]
        along = np.linspace(0, 1, steps)[:, None]
        u, v, _ = self.project(ends[:, :1] * (1 - along) + ends[:, 1:] * along, size)
        return np.stack([u, v], axis=-1)

    def project_box(
        self, box: Box, size: tuple[int, int] = SIZE
    ) -> tuple[float, float, float, float] | None:
        """The box's x1, y1, x2, y2, with x2 past the width across the seam. None if out of view."""
        width, height = size
        u, v = self.project_edges(box, size).reshape(-1, 2).T
        top, bottom = max(float(v.min()), 0.0), min(float(v.max()), float(height))
        if top >= bottom:
            return None
        if box.distance_xy(self.origin) == 0:  # over, under or inside it: it is all around
            top = 0.0 if box.top > self.origin[2] else top
            bottom = float(height) if box.bottom < self.origin[2] else bottom
            return 0.0, top, float(width), bottom
        u = np.sort(u)
        gaps = np.diff(u, prepend=u[-1] - width)
        first = int(gaps.argmax())
        return float(u[first]), top, float(u[first] + width - gaps[first]), bottom
