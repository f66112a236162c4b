"""An RGB-D robot's depth images and 2D scans, as the clouds from which the maps are built."""

from __future__ import annotations

import logging
import math

import numpy as np

from xiao_hei_vln.messages import (
    DepthFrame,
    LaserScan,
    LidarScan,
    OdomPose,
    TerrainMap,
    Vector3,
    VLMInput,
)
from xiao_hei_vln.navigation.floor_map import DEPTH_RANGE, MAPPING, RESOLUTION
from xiao_hei_vln.perception.cameras import Pinhole
from xiao_hei_vln.perception.panorama import rotation_matrix
from xiao_hei_vln.robot.floor import FloorLevel, Tilt
from xiao_hei_vln.robot.profile import RobotProfile

log = logging.getLogger(__name__)

SCAN_HEIGHT = np.float32(MAPPING.raised)  # that terrain gives every return of the 2D scan

_COLUMNS = 160  # of a depth image that are used
_FLYING = 0.05  # a reading this share off its neighbours' median lies between two surfaces
_LEAST_RETURNS = 3  # in a cell, for an obstacle: a reflection gives stray ones
_TILT_NOISE = 0.012  # metres by which the floor may seem raised, for each metre of range
_HEADROOM = 0.05  # metres
_DROP = 0.08  # metres below the floor, from which a return shows a step down
_STALE_SCAN = 1.5  # seconds before the depth image
_UNDERFOOT = np.array(
    [(x, y) for x in np.linspace(-0.6, 0.6, 5) for y in np.linspace(-0.6, 0.6, 5)]
)


class DepthSensing:
    """Gives a snapshot the `registered_scan` and `terrain_local` of its depth and its 2D scan."""

    def __init__(self, profile: RobotProfile) -> None:
        self._profile, self._floor, self._tilt = profile, FloorLevel(), Tilt()
        self._has_lost_scan = False
        self._depth: DepthFrame | None = None
        self._clouds: dict[str, LidarScan | TerrainMap] = {}

    def __call__(self, snapshot: VLMInput) -> VLMInput:
        """The pose is raised to the depth camera's height, as that of a range sensor."""
        depth, pose, last = snapshot.depth, snapshot.pose, self._depth
        if depth is None or pose is None:
            return snapshot
        laser = self._fresh(snapshot.laser_scan, depth)
        if last is None or depth.header != last.header or not depth.header.seconds:
            self._depth, self._clouds = depth, self._convert(depth, pose, laser)
        x, y = pose.xy
        raised = pose.model_copy(update={"position": Vector3(x=x, y=y, z=depth.pose.position.z)})
        sensed = {**self._clouds, "pose": raised, "depth": None, "laser_scan": laser}
        return snapshot.model_copy(update=sensed)

    def _fresh(self, laser: LaserScan | None, depth: DepthFrame) -> LaserScan | None:
        """The scan is optional, so the robot goes on by its camera if that stops."""
        stamp = laser.header.seconds if laser else 0
        is_lost = 0 < stamp < depth.header.seconds - _STALE_SCAN
        if is_lost and not self._has_lost_scan:
            log.warning("The 2D scan has stopped. Only what the camera sees is mapped.")
        self._has_lost_scan = is_lost
        return None if is_lost else laser

    def _convert(
        self, depth: DepthFrame, base: OdomPose, laser: LaserScan | None
    ) -> dict[str, LidarScan | TerrainMap]:
        points = depth_points(depth, self._profile.depth_range)
        # Only the terrain is levelled: the cloud has to match the colour image, as TF places it.
        cos, sin = math.cos(base.yaw), math.sin(base.yaw)
        local, level = (points[:, :2] - base.xy) @ ((cos, -sin), (sin, cos)), points.copy()
        level[:, 2] -= self._tilt.rise(local, points[:, 2])
        floor_z = self._floor.update(level[:, 2], base.position.z)
        # The robot stands on floor, which also keeps a cloud from being empty before a wall.
        underfoot = np.insert(base.xy + _UNDERFOOT * self._profile.radius, 2, floor_z, axis=1)
        reach = np.hypot(*(points[:, :2] - base.xy).T)
        near = (reach > self._profile.radius) & (reach < DEPTH_RANGE)
        rows = [
            np.insert(underfoot, 3, 0, axis=1),
            self._terrain(level[near], reach[near], floor_z),
            _drops(level[near], reach[near], floor_z, depth.pose.position),
        ]
        if laser is not None:
            hits = laser_points(laser, floor_z + MAPPING.raised)
            reach = np.hypot(*(hits[:, :2] - base.xy).T)
            hits = hits[(reach > self._profile.radius) & (reach < MAPPING.terrain_range)]
            rows.append(np.insert(hits, 3, SCAN_HEIGHT, axis=1))
        cloud = np.insert(np.vstack([points, underfoot]), 3, 0, axis=1)
        return {
            "registered_scan": LidarScan(
                header=depth.header, points=cloud, source="depth", origin=depth.pose.position
            ),
            "terrain_local": TerrainMap(header=depth.header, points=np.vstack(rows)),
        }

    def _terrain(self, points: np.ndarray, reach: np.ndarray, floor_z: float) -> np.ndarray:
        """A row for each cell of floor or obstacle, but for what the robot passes under."""
        above = points[:, 2] - floor_z
        is_floor = np.abs(above) < MAPPING.obstacle_height / 2 + _TILT_NOISE * reach
        solid = (
            ~is_floor
            & (above > MAPPING.obstacle_height)
            & (above < self._profile.height + _HEADROOM)
        )
        ground = _one_a_cell(points[is_floor], 1)
        ground[:, 2] = floor_z
        obstacles = _one_a_cell(points[solid], _LEAST_RETURNS, RESOLUTION / 2)
        heights = np.minimum(obstacles[:, 2] - floor_z, MAPPING.overhead - RESOLUTION)
        return np.vstack([np.insert(ground, 3, 0, axis=1), np.column_stack([obstacles, heights])])


def _drops(points: np.ndarray, reach: np.ndarray, floor_z: float, camera: Vector3) -> np.ndarray:
    """Terrain rows of low obstacles, where a ray has passed through the plane of the floor."""
    below, eye = points[points[:, 2] < floor_z - _DROP - _TILT_NOISE * reach], camera.as_tuple()
    share = (eye[2] - floor_z) / np.maximum(eye[2] - below[:, 2:], 1e-6)
    holes = _one_a_cell(eye + (below - eye) * share, _LEAST_RETURNS)
    return np.insert(holes, 3, 2 * MAPPING.obstacle_height, axis=1)


def depth_points(depth: DepthFrame, limits: tuple[float, float]) -> np.ndarray:
    """N x 3 map points, thinned and smoothed. An unknown reading gives none."""
    height, width = depth.metres.shape
    step = math.ceil(width / _COLUMNS)
    metres = depth.metres[step // 2 :: step, step // 2 :: step]
    metres = np.nan_to_num(metres, nan=0, posinf=0, neginf=0).astype(np.float32)
    smooth = _median(metres)
    valid = (
        (np.abs(metres - smooth) < _FLYING * smooth) & (smooth >= limits[0]) & (smooth <= limits[1])
    )
    rows, columns = (each * step + step // 2 + 0.5 for each in np.nonzero(valid))
    local = Pinhole(depth.intrinsics, width, height).rays(columns, rows) * smooth[valid][:, None]
    return local @ rotation_matrix(depth.pose.orientation).T + depth.pose.position.as_tuple()


def _median(image: np.ndarray) -> np.ndarray:
    """The median of three along each axis in turn, at a tenth of the cost of a 3 x 3 median."""
    padded = np.pad(image, 1, "edge")
    for _ in range(2):
        a, b, c = padded[:-2], padded[1:-1], padded[2:]
        padded = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)).T
    return padded


def laser_points(scan: LaserScan, z: float) -> np.ndarray:
    """N x 3 map points of the returns, all at the height `z`."""
    hit = np.flatnonzero(np.isfinite(scan.ranges) & (scan.ranges > 0))
    angles, ranges = scan.angle_min + hit * scan.angle_increment, scan.ranges[hit]
    local = np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), np.zeros(len(hit))])
    points = local @ rotation_matrix(scan.pose.orientation).T + scan.pose.position.as_tuple()
    points[:, 2] = z
    return points


def _one_a_cell(points: np.ndarray, least: int, side: float = RESOLUTION) -> np.ndarray:
    """The mean of the points in each cell that holds at least so many."""
    x, y = np.floor(points[:, :2] / side).astype(np.int64).T
    _, cell, counts = np.unique((x << 32) + y, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(cell, column, len(counts)) for column in points.T])
    return (sums / counts[:, None])[counts >= least]
