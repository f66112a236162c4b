"""Levelling a map frame whose z is not up, as when SLAM starts from a tilted lidar's first pose."""

from __future__ import annotations

import math

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from xiao_hei_vln.messages import LidarScan, OdomPose, Quaternion, Vector3, VLMInput

_Z = np.array([0.0, 0.0, 1.0])
_VOXEL = 0.1
_NEIGHBOURS = 16
_MOST_PATCHES, _MOST_CANDIDATES, _FEWEST_FLAT = 4000, 300, 40
_TOLERANCE = math.radians(5)
# Beyond 45 degrees from the camera's up, a wall would pass for the floor.
_CAMERA_TILT = math.radians(44)
# At 5 m this is 13 cm, about where the floor starts to pass for an obstacle.
_LEAST_TILT = math.radians(1.5)


def levelling(points: np.ndarray, camera_up: np.ndarray) -> Rotation | None:
    """The least rotation that levels N x 3 lidar points. None if they are level, or do not tell.

    Up is the direction, near `camera_up`, to which most surfaces are flat or upright. Walls count
    too, so a ramp or a sloping ceiling is outvoted.
    """
    normals = _normals(points)
    facing_up = normals * np.sign(normals @ camera_up)[:, None]
    candidates = facing_up[facing_up @ camera_up > math.cos(_CAMERA_TILT)][:_MOST_CANDIDATES]
    if not len(candidates):
        return None

    def support(up: np.ndarray) -> int:
        return sum(len(each) for each in _flat_and_upright(normals, up))

    up = max(candidates, key=support)
    if camera_up[2] > 0.5 and support(_Z) >= 0.8 * support(up):
        up = _Z
    for _ in range(3):
        flat, upright = _flat_and_upright(normals, up)
        if len(flat) < _FEWEST_FLAT:
            return None
        fitted = np.linalg.eigh(upright.T @ upright - flat.T @ flat)[1][:, 0]
        up = fitted * np.sign(fitted @ up)
    rotation = Rotation.align_vectors([_Z], [up])[0]
    return rotation if rotation.magnitude() > _LEAST_TILT else None


def levelled(snapshot: VLMInput, rotation: Rotation) -> VLMInput:
    """Turned about the map's origin."""

    def turned(pose: OdomPose | None) -> OdomPose | None:
        if pose is None:
            return None
        q = pose.orientation
        x, y, z, w = (rotation * Rotation.from_quat([q.x, q.y, q.z, q.w])).as_quat().tolist()
        position = Vector3.of(rotation.apply(pose.position.as_tuple()).tolist())
        orientation = Quaternion(x=x, y=y, z=z, w=w)
        return pose.model_copy(update={"position": position, "orientation": orientation})

    if scan := snapshot.registered_scan:
        points = np.column_stack([scan.points[:, :3] @ rotation.as_matrix().T, scan.points[:, 3]])
        scan = LidarScan(header=scan.header, points=points)
    poses = {"pose": turned(snapshot.pose), "image_pose": turned(snapshot.image_pose)}
    return snapshot.model_copy(update={**poses, "registered_scan": scan})


def _flat_and_upright(normals: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    along = np.abs(normals @ up)
    return normals[along > math.cos(_TOLERANCE)], normals[along < math.sin(_TOLERANCE)]


def _normals(points: np.ndarray) -> np.ndarray:
    """Of flat patches, in a random order. A stretch of one lidar ring is a line, and gives none."""
    points = points[np.unique(np.floor(points / _VOXEL), axis=0, return_index=True)[1]]
    if len(points) < _NEIGHBOURS:
        return np.empty((0, 3))
    seeds = np.random.default_rng(0).permutation(points)[:_MOST_PATCHES]
    patches = points[cKDTree(points).query(seeds, _NEIGHBOURS)[1]].astype(float)
    patches -= patches.mean(axis=1, keepdims=True)
    spread, axes = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)
    is_plane = (spread[:, 0] < 0.05 * spread[:, 1]) & (spread[:, 1] > 0.1 * spread[:, 2])
    return axes[is_plane, :, 0]
