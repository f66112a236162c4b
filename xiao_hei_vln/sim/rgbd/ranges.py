"""The depth camera and the 2D scanner. The same pose and sweep always give the same reading."""

from __future__ import annotations

import math

import numpy as np

from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.furnished.view import ray_grid
from xiao_hei_vln.sim.rgbd.pinhole import Pinhole
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.solids.paint import is_black
from xiao_hei_vln.sim.solids.stage import Surfaces, yaw_matrix

DEPTH_WIDTH = 160
DEPTH_LEFT = 0.015  # Metres from the colour camera, as on a D435.
DEPTH_NOISE = 0.004  # One standard deviation at 1 m. It grows with the square of the depth.
EDGE_STEP = 1.1  # The ratio of neighbouring depths beyond which the farther is in shadow.
EDGE_LOSS = 0.7
LEAST_BLACK_LOSS = 0.5
GRAZING = (0.05, 0.17)  # The sines of the angles at which all and none of a surface is lost.

SCAN_RAYS = 360
SCAN_RANGE = (0.12, 12.0)
SCAN_STEP = math.tau / SCAN_RAYS
SCAN_ANGLES = np.arange(SCAN_RAYS) * SCAN_STEP - math.pi


class _Draws:
    """Drawing afresh would cost as much as the rays, so each reading takes a slice of a pool."""

    def __init__(self, faults: Faults, name: str, count: int) -> None:
        self._faults, self._name, self._count = faults, name, count
        rng = np.random.default_rng(faults.dice(name).getrandbits(64))
        self._normal = rng.standard_normal(8 * count, np.float32)
        self._uniform = rng.random(8 * count, np.float32)

    def at(self, sweep: int) -> tuple[np.ndarray, np.ndarray]:
        start = self._faults.dice(self._name, sweep).randrange(7 * self._count)
        return self._normal[start:][: self._count], self._uniform[start:][: self._count]


def _black_owners(stage: Surfaces) -> np.ndarray:
    return np.array([*map(is_black, stage.objects), False, False], bool)


class DepthCamera:
    def __init__(
        self, stage: Surfaces, faults: Faults, lens: Pinhole, limits: tuple[float, float]
    ) -> None:
        self._stage, self._faults, self._lens, self._limits = stage, faults, lens, limits
        self._rays = ray_grid(lens, 1)
        self._forward = self._rays @ lens.axes[0].astype(np.float32)
        self._black_loss = _black_owners(stage) * np.float32(
            max(LEAST_BLACK_LOSS, faults.black_loss)
        )
        self._draws = _Draws(faults, "depth", len(self._rays))
        self._latest: tuple[Pose, np.ndarray, np.ndarray | None] | None = None

    def read(self, pose: Pose, sweep: int) -> np.ndarray:
        """Metres along the optical axis, with NaN where there is no reading."""
        if self._latest is None or self._latest[0] != pose:
            self._latest = pose, *self._cast(pose)
        _, metres, loss = self._latest
        kept = np.ones(len(metres), bool)
        if loss is not None:
            normal, uniform = self._draws.at(sweep)
            kept = (uniform >= loss) & (metres < 2 * self._limits[1])
            metres = metres + DEPTH_NOISE * metres * metres * normal
        kept &= (metres >= self._limits[0]) & (metres <= self._limits[1])
        return np.where(kept, metres, np.float32(np.nan)).reshape(self._lens.height, -1)

    def _cast(self, pose: Pose) -> tuple[np.ndarray, np.ndarray | None]:
        """Each pixel's true depth and, with faults, the chance that it is a hole."""
        rays = self._rays @ yaw_matrix(pose[2])
        origin = np.array(self._lens.pose(pose).position.as_tuple(), np.float32)
        hits = self._stage.hits(np.broadcast_to(origin, rays.shape), rays)
        metres = np.minimum(hits["tfar"], 3 * self._limits[1]) * self._forward
        missed = hits["primID"] < 0
        metres[missed] = 3 * self._limits[1]
        if not self._faults.on:
            return metres, None
        normals = hits["Ng"]
        normals[missed] = 1  # Embree leaves them unset.
        lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals)) + 1e-20
        sines = np.abs(np.einsum("ij,ij->i", normals, rays)) / lengths
        owners = self._stage.owners_of(hits)
        loss = np.maximum(
            (GRAZING[1] - sines) / (GRAZING[1] - GRAZING[0]), self._black_loss.take(owners)
        )
        shape = self._lens.height, self._lens.width
        shadowed = _shadowed(metres.reshape(shape), owners.reshape(shape)).ravel()
        return metres, np.maximum(loss, shadowed * np.float32(EDGE_LOSS))


def _shadowed(metres: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The pixels that lie just behind another object's outline, which one imager cannot see."""
    shadowed = np.zeros(metres.shape, bool)
    for depth, owner, marks in ((metres, owners, shadowed), (metres.T, owners.T, shadowed.T)):
        differs = owner[1:] != owner[:-1]
        marks[1:] |= differs & (depth[1:] > EDGE_STEP * depth[:-1])
        marks[:-1] |= differs & (depth[:-1] > EDGE_STEP * depth[1:])
    return shadowed


class Scanner:
    def __init__(self, stage: Surfaces, faults: Faults, height: float) -> None:
        self._stage, self._faults, self.height = stage, faults, height
        flat = np.cos(SCAN_ANGLES), np.sin(SCAN_ANGLES), np.zeros(SCAN_RAYS)
        self._rays = np.column_stack(flat).astype(np.float32)
        self._black, self._draws = _black_owners(stage), _Draws(faults, "scan", SCAN_RAYS)

    def read(self, pose: Pose, sweep: int) -> np.ndarray:
        """A range for each of SCAN_ANGLES: +inf where nothing came back, NaN where too near."""
        origin = pose[0], pose[1], self.height
        rows, ranges = self._stage.cast(origin, self._rays @ yaw_matrix(pose[2]))
        normal, uniform = self._draws.at(sweep)
        ranges = ranges + self._faults.range_noise * normal
        swallowed = self._black[self._stage.owner[rows]] & (uniform < self._faults.black_loss)
        ranges[swallowed | (ranges > SCAN_RANGE[1])] = np.inf
        ranges[ranges < SCAN_RANGE[0]] = np.nan
        return ranges
