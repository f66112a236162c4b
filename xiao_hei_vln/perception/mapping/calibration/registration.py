"""Keeps the map in one frame while the odometry drifts or jumps.

Each sweep is matched to the remembered returns, point to plane, in x, y and yaw. Inputs are moved
into the map's frame by the result, and answers back into the odometry's, where they are judged.

A registration library such as small_gicp solves for all six degrees of freedom. Here height, roll
and pitch must stay the odometry's, and the matching reads the voxel memory that the map has anyway.
"""

from __future__ import annotations

import cmath
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.perception.mapping.geometry.voxels import VoxelMemory
from xiao_hei_vln.perception.panorama import Camera

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RegistrationConfig:
    """Lengths are in metres.

    Attributes:
        spacing: A sweep is matched once the robot has moved this far, or turned by `turn` radians.
        reach, lowest: Returns are used within this range, and from this height above the floor.
        renewal: The remembered returns are indexed afresh after a drive of this length.
        points, voxels: The most that are used of a sweep, and of the memory.
        noise: How far from its plane a matched return lies.
        lever: The range at which a turn is judged as a displacement.
        tolerance: The odometry is taken as exact until the sweeps disagree with it by this much.
        jump: A correction of this size at once is a jump.
        lost: A jump is looked for when fewer than this share of the returns match.
        basins: The search for a jump pairs returns with planes this far off, in turn.
    """

    spacing: float = 0.3
    turn: float = 0.04
    reach: float = 8.0
    lowest: float = 0.3
    renewal: float = 2.0
    points: int = 400
    voxels: int = 16_000
    noise: float = 0.02
    lever: float = 4.0
    tolerance: float = 0.015
    jump: float = 0.12
    lost: float = 0.7
    basins: tuple[float, ...] = (0.8, 0.6, 0.4, 0.2, 0.1, 0.05)


CONFIG = RegistrationConfig()
_NEIGHBOURS = 8
_LEAST_MATCHES = 40


@dataclass(frozen=True)
class Shift:
    """A turn about the origin and then a move, on the level."""

    move: complex = 0j
    turn: float = 0.0

    def __call__(self, xy: Vec2) -> Vec2:
        moved = complex(*xy) * cmath.rect(1, self.turn) + self.move
        return moved.real, moved.imag

    def then(self, other: Shift) -> Shift:
        return Shift(complex(*other((self.move.real, self.move.imag))), self.turn + other.turn)

    def inverse(self) -> Shift:
        return Shift(-self.move * cmath.rect(1, -self.turn), -self.turn)

    def apart(self, other: Shift, xy: Vec2) -> float:
        """How differently the two move the things around a place."""
        return math.dist(self(xy), other(xy)) + CONFIG.lever * abs(self.turn - other.turn)

    @property
    def rotation(self) -> np.ndarray:
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    def points(self, points: np.ndarray) -> np.ndarray:
        if self == Shift():
            return points
        return points @ self.rotation.T + (self.move.real, self.move.imag, 0)

    def box(self, box: Box) -> Box:
        return Box((*self(box.xy), box.center[2]), box.size, box.heading + self.turn)

    def camera(self, camera: Camera) -> Camera:
        return Camera(self.points(camera.origin), self.rotation @ camera.rotation)


class Registration:
    """The running estimate.

    Attributes:
        shift: From the odometry's frame to the map's.
        jumps: How many jumps of the odometry have been absorbed, and `jumped_at` when the last was.
        reported: The shift by which the objects are reported. It follows in steps.
        matched_at: The place and heading of the last sweep that was matched.
        index: Where the remembered returns were last indexed, and their tree.
    """

    def __init__(self, shift: Shift | None = None, jumps: int = 0) -> None:
        self.shift, self.jumps = shift or Shift(), jumps
        self.reported, self.jumped_at = self.shift, -math.inf
        self.matched_at: tuple[Vec2, float] | None = None
        self.index: tuple[Vec2, cKDTree] | None = None

    def match(
        self, points: np.ndarray, xy: Vec2, yaw: float, memory: VoxelMemory, floor_z: float
    ) -> bool:
        """Update `shift` from a sweep in the odometry's frame. True if the odometry has jumped."""
        before, heading = self.matched_at or ((math.inf, 0.0), yaw)
        if math.dist(before, xy) < CONFIG.spacing and abs(yaw - heading) < CONFIG.turn:
            return False
        self.matched_at = xy, yaw
        points = points[:: 1 + len(points) // (8 * CONFIG.points)]
        ranges = np.hypot(points[:, 0] - xy[0], points[:, 1] - xy[1])
        points = points[(ranges < CONFIG.reach) & (points[:, 2] > floor_z + CONFIG.lowest)]
        points = points[:: 1 + len(points) // CONFIG.points].astype(float)
        tree = self._tree(self.shift(xy), memory, floor_z)
        if tree is None or len(points) < _LEAST_MATCHES:
            return False

        found, matched = _refined(self.shift, points, xy, tree, CONFIG.basins[-1])
        if matched < CONFIG.lost:
            # A new room also leaves few matches, and the far face of its wall would pass for a
            # jump. But it does match the sweep before.
            self.index = None
            if (leap := _leap(self.shift, points, xy, memory.latest.T)) is None:
                return False
            found, _ = _refined(leap, points, xy, tree, CONFIG.basins[-1])
        size = found.apart(self.shift, xy)
        if size > CONFIG.jump:
            self.jumps += 1
            log.warning(
                "The odometry jumped by %.2f m and %.1f degrees; the object map follows it",
                math.dist(found(xy), self.shift(xy)),
                math.degrees(self.shift.turn - found.turn),
            )
        if size > CONFIG.tolerance or self.shift != Shift():
            self.shift = found
        return size > CONFIG.jump

    def to_arrays(self) -> dict[str, np.ndarray]:
        """What `shift` and `jumps` leave out."""
        move = self.reported.move
        arrays = {"reported": np.array([move.real, move.imag, self.reported.turn, self.jumped_at])}
        if self.matched_at:
            arrays["matched_at"] = np.array([*self.matched_at[0], self.matched_at[1]])
        if self.index:
            arrays["indexed_at"] = np.array(self.index[0])
            arrays["indexed"] = self.index[1].data.astype(np.float32)  # as the voxels are
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        x, y, turn, self.jumped_at = arrays["reported"].tolist()
        self.reported = Shift(complex(x, y), turn)
        if "matched_at" in arrays:
            x, y, yaw = arrays["matched_at"].tolist()
            self.matched_at = (x, y), yaw
        if "indexed" in arrays:
            x, y = arrays["indexed_at"].tolist()
            self.index = (x, y), _tree_of(arrays["indexed"])

    def _tree(self, xy: Vec2, memory: VoxelMemory, floor_z: float) -> cKDTree | None:
        if self.index is None or math.dist(self.index[0], xy) > CONFIG.renewal:
            reach = CONFIG.reach + CONFIG.renewal
            low = np.array([xy[0] - reach, xy[1] - reach, floor_z + CONFIG.lowest])
            voxels, _ = memory.within(low, low + 2 * reach)
            if len(voxels) < CONFIG.points:
                return None
            voxels = voxels[:: 1 + len(voxels) // CONFIG.voxels]
            self.index = xy, _tree_of(voxels)
        return self.index[1]


def _tree_of(points: np.ndarray) -> cKDTree:
    return cKDTree(points, balanced_tree=False, compact_nodes=False)


def _leap(shift: Shift, points: np.ndarray, xy: Vec2, before: np.ndarray) -> Shift | None:
    """The shift after a jump, if the sweep matches the one before only after one."""
    if len(before) < CONFIG.points:
        return None
    tree = _tree_of(before)
    _, matched = _refined(shift, points, xy, tree, CONFIG.basins[-1])
    if matched >= CONFIG.lost:
        return None
    for basin in CONFIG.basins:
        shift, rematched = _refined(shift, points, xy, tree, basin)
    return shift if rematched > max(CONFIG.lost, matched + 0.2) else None


def _refined(
    shift: Shift, points: np.ndarray, xy: Vec2, tree: cKDTree, basin: float
) -> tuple[Shift, float]:
    """A better shift, and the share of the returns near upright planes that then lie on them."""
    points, centre = shift.points(points), complex(*shift(xy))
    gaps, nearest = tree.query(points, _NEIGHBOURS)
    patches = tree.data[nearest]
    middles = patches.mean(axis=1)
    patches -= middles[:, None]
    spreads, axes = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches / _NEIGHBOURS)
    normals = axes[..., 0]
    upright = (np.abs(normals[:, 2]) < 0.3) & (spreads[:, 0] < 0.15 * spreads[:, 1])
    upright &= gaps[:, 0] < CONFIG.basins[0]
    if np.count_nonzero(upright) < _LEAST_MATCHES:
        return shift, 0.0
    points, normals = points[upright], normals[upright]
    misses = ((points - middles[upright]) * normals).sum(axis=1)
    x, y = points[:, 0] - centre.real, points[:, 1] - centre.imag
    levers = (normals[:, 1] * x - normals[:, 0] * y) / CONFIG.lever
    rows = np.column_stack([normals[:, :2], levers])
    step = np.zeros(3)
    for _ in range(4):
        weighted = rows.T / (1 + (2 * (misses + rows @ step) / basin) ** 2) ** 2
        # The damping holds what the walls leave free, as along a corridor.
        step = -np.linalg.solve(weighted @ rows + 3 * np.eye(3), weighted @ misses)
    turn = float(step[2]) / CONFIG.lever
    about_centre = Shift(centre * (1 - cmath.rect(1, turn)) + complex(*step[:2]), turn)
    return shift.then(about_centre), float((np.abs(misses + rows @ step) < 2 * CONFIG.noise).mean())
