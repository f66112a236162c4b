"""A pinhole lens that is pitched down."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.detection import PANORAMA_WIDTH
from xiao_hei_vln.messages import Intrinsics, OdomPose, Quaternion
from xiao_hei_vln.robot.profile import SimulatedCamera
from xiao_hei_vln.sim.sensors.lens import PIXELS_PER_RADIAN, Lens
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.sensors.masks import Mask


@dataclass(unsafe_hash=True)
class Pinhole(Lens):
    """`left` is how many metres it is mounted to the left of the robot's centre."""

    mount: SimulatedCamera
    width: int
    height: int
    left: float = 0.0

    def __post_init__(self) -> None:
        self.mount_height, self.share = self.mount.camera_height, self.mount.camera_fov / 360
        self.pitch = math.radians(self.mount.camera_pitch)
        focal = self.width / 2 / math.tan(math.radians(self.mount.camera_fov) / 2)
        self.pixels_per_radian = focal
        self.intrinsics: Intrinsics = Intrinsics(
            fx=focal, fy=focal, cx=(self.width - 1) / 2, cy=(self.height - 1) / 2
        )
        cos, sin = math.cos(self.pitch), math.sin(self.pitch)
        self.axes = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])  # Forward, left and up.

    def rays(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        parts = self.pixels_per_radian, self.width / 2 - columns, self.height / 2 - rows
        rays = np.stack(np.broadcast_arrays(*parts), axis=-1) @ self.axes
        return (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).astype(np.float32)

    def pixel_of(self, x: float, y: float, z: float, yaw: float) -> tuple[float, float] | None:
        cos, sin = math.cos(yaw), math.sin(yaw)
        forward, left, up = (self.axes @ (x * cos + y * sin, y * cos - x * sin, z)).tolist()
        if forward <= 0:
            return None
        column = self.width / 2 - self.pixels_per_radian * left / forward
        row = self.height / 2 - self.pixels_per_radian * up / forward
        return (column, row) if 0 <= column < self.width and 0 <= row < self.height else None

    def panorama_area(self, mask: Mask) -> float:
        height, width = mask.pixels.shape
        across, down = mask.left + (width - self.width) / 2, mask.top + (height - self.height) / 2
        focal = self.pixels_per_radian
        steradians_a_pixel = focal / math.hypot(focal, across, down) ** 3
        return mask.area * steradians_a_pixel * PIXELS_PER_RADIAN**2

    def crop(self, mask: Mask) -> Mask:
        # A mask keeps a column that is left of the picture as one just before the panorama's seam.
        left = mask.left - PANORAMA_WIDTH * (mask.left > self.width)
        pixels = mask.pixels[: self.height - mask.top, max(0, -left) : self.width - left]
        return Mask(pixels, max(0, left), mask.top)

    def pose(self, base: Pose, *, floor_z: float = 0.0, seconds: float = 0.0) -> OdomPose:
        """The camera's, with x forward, y left and z up, when the base is at `base`."""
        x, y, yaw = base
        x, y = x - self.left * math.sin(yaw), y + self.left * math.cos(yaw)
        pose = OdomPose.planar(x, y, yaw, z=floor_z + self.mount_height, seconds=seconds)
        turn, cos, sin = pose.orientation, math.cos(self.pitch / 2), math.sin(self.pitch / 2)
        pose.orientation = Quaternion(
            x=-turn.z * sin, y=turn.w * sin, z=turn.z * cos, w=turn.w * cos
        )
        pose.child_frame_id = "camera"
        return pose
