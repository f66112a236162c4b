"""Estimates the camera's delay and yaw by lining up the lidar's depth edges with the image's.

Every look scores each pair of delay and yaw, and the scores add up over the run. A robot at rest
shows the yaw. Driving shows the delay, as parallax, and turning shows it as more yaw.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from xiao_hei_vln.detection import PANORAMA_WIDTH
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.perception.mapping.calibration.motion import RecentMotion
from xiao_hei_vln.perception.mapping.geometry.depth import CELL, COLUMNS, ROWS, UNKNOWN, DepthImage
from xiao_hei_vln.perception.panorama import PIXELS_PER_RADIAN, Camera, rays_to_pixels


@dataclass(frozen=True)
class AlignmentConfig:
    """Angles are in degrees, and scores in standard deviations of what chance would give.

    Attributes:
        max_delay, max_yaw: The search's limits, either way.
        max_slip: How far one frame of a turning robot may be from the run's estimate.
        depth_step: An edge is where the range grows by this share, and by `least_step` metres.
        inset: Pixels by which the last return on a thing lies inside its outline.
        edge_points: The most edge points that one look uses.
        blur: Pixels by which the image's edges are widened.
        chance: A look whose scores stay under this says next to nothing.
        change_cost: The score that any estimate but zero must gain to be believed.
        memory: The share of the scores that each look keeps.
    """

    max_delay: float = 0.4
    delay_step: float = 0.025
    max_yaw: float = 7.5
    max_slip: float = 9.0
    depth_step: float = 0.12
    least_step: float = 0.15
    inset: float = 2.0
    edge_points: int = 600
    blur: float = 3.0
    chance: float = 4.0
    change_cost: float = 1.5
    memory: float = 0.95


CONFIG = AlignmentConfig()

_STRIDE = 2  # pixels between the columns of the edge image, and so between the yaws tried
_STEP = _STRIDE / PIXELS_PER_RADIAN
_YAW_STEPS = round(math.radians(CONFIG.max_yaw) / _STEP)
_SLIP_STEPS = round(math.radians(CONFIG.max_slip) / _STEP)
_DELAY_STEPS = round(CONFIG.max_delay / CONFIG.delay_step)
_DELAYS = np.arange(-_DELAY_STEPS, _DELAY_STEPS + 1) * CONFIG.delay_step
_YAWS = np.arange(-_YAW_STEPS, _YAW_STEPS + 1) * _STEP
_SLIPS = np.arange(-_SLIP_STEPS, _SLIP_STEPS + 1) * _STEP
_PRIOR = -CONFIG.change_cost * (
    np.sqrt(np.abs(_DELAYS) / 0.1)[:, None] + np.sqrt(np.abs(_YAWS) / math.radians(1))
)
_POINTS_AN_EDGE = 6  # points on one edge err together


@dataclass(frozen=True)
class CameraEstimate:
    """What the looks so far say of the camera.

    Attributes:
        delay: Seconds by which an image's stamp is later than the moment that it shows.
        yaw: Degrees by which the camera points left of its configured rotation.
        looks: How many looks this rests on.
        moving_looks: How many of them were taken on the move. Without one the delay is unknown.
    """

    delay: float
    yaw: float
    looks: int
    moving_looks: int

    def differs_from(self, other: CameraEstimate) -> bool:
        known = (self.delay, self.yaw, self.looks > 0, self.moving_looks > 0)
        return known != (other.delay, other.yaw, other.looks > 0, other.moving_looks > 0)

    def __str__(self) -> str:
        delay = f"{self.delay:+.2f} s" if self.moving_looks else "unknown until the robot drives"
        return f"yaw {self.yaw:+.1f} degrees, delay {delay} (images used: {self.looks})"


class CameraAlignment:
    """`scores` has a row for each delay and a column for each yaw."""

    def __init__(self) -> None:
        self.scores = np.zeros(_PRIOR.shape)
        self.looks = self.moving_looks = 0

    @property
    def estimate(self) -> CameraEstimate:
        row, column = self._best()
        return CameraEstimate(
            delay=0.0 - float(_DELAYS[row]),
            yaw=math.degrees(_YAWS[column]),
            looks=self.looks,
            moving_looks=self.moving_looks,
        )

    def predict(self, stamped: Camera, pose: OdomPose, motion: RecentMotion) -> Camera:
        """Where the camera really was, from where its stamp and mounting put it."""
        row, column = self._best()
        (move,), _ = motion.moves(pose, _DELAYS[row : row + 1])
        return _moved(stamped, move, _YAWS[column])

    def update(
        self,
        stamped: Camera,
        pose: OdomPose,
        motion: RecentMotion,
        depth: DepthImage,
        rgb: np.ndarray,
    ) -> Camera:
        """Learn from one image, and give its camera. `depth` may be from any camera near that."""
        points = _depth_edges(depth)
        if len(points) < 5 * _POINTS_AN_EDGE:
            return self.predict(stamped, pose, motion)
        moves, doubt = motion.moves(pose, _DELAYS)
        distinct, rows = np.unique(moves.round(3), axis=0, return_inverse=True)
        cameras = [_moved(stamped, move, 0.0) for move in distinct]
        fits = _overlaps(points, cameras, _image_edges(rgb))[rows.ravel()]
        # Delays x yaws x slips. A turn that is not known exactly lets this frame slip.
        slipped = sliding_window_view(fits, len(_SLIPS), axis=1)
        slipped = slipped - 0.5 * (_SLIPS / (doubt[:, None, None] + 0.2 * _STEP)) ** 2
        evidence = np.logaddexp(slipped.max(axis=2) - CONFIG.chance, 0)
        self.scores = CONFIG.memory * self.scores + evidence
        self.looks += 1
        self.moving_looks += bool(np.abs(moves).max() > 0.05)
        row, column = self._best()
        return _moved(stamped, moves[row], _YAWS[column] + _SLIPS[slipped[row, column].argmax()])

    def _best(self) -> tuple[int, int]:
        return divmod(int((self.scores + _PRIOR).argmax()), len(_YAWS))


def _moved(camera: Camera, move: np.ndarray, yaw: float) -> Camera:
    x, y, turn = move.tolist()
    cos, sin = math.cos(turn + yaw), math.sin(turn + yaw)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ camera.rotation
    return Camera(camera.origin + np.array([x, y, 0]), rotation)


def _depth_edges(depth: DepthImage) -> np.ndarray:
    """N x 3 map points on the upright outlines of whatever stands in front of something else."""
    left, right = depth.surface[:, :COLUMNS], depth.surface[:, 1 : COLUMNS + 1]
    near, far = np.minimum(left, right), np.maximum(left, right)
    stepped = far > near * (1 + CONFIG.depth_step) + CONFIG.least_step
    rows, columns = np.nonzero(stepped & (far < UNKNOWN))
    every = 1 + len(rows) // CONFIG.edge_points
    rows, columns = rows[::every], columns[::every]
    outwards = np.sign(right[rows, columns] - left[rows, columns])
    rays = depth.camera.rays((columns + 1) * CELL + outwards * CONFIG.inset, (rows + 0.5) * CELL)
    return depth.camera.origin + rays * near[rows, columns, None]


def _image_edges(rgb: np.ndarray) -> np.ndarray:
    """How much more each spot shows an upright edge than the spots beside it do."""
    height, width = rgb.shape[:2]
    columns = PANORAMA_WIDTH // _STRIDE
    small = rgb.take(((np.arange(ROWS) + 0.5) * (height / ROWS)).astype(int), axis=0)
    small = small.take((np.arange(columns) * width) // columns, axis=1).astype(np.int16)
    change = np.abs(small - np.roll(small, 1, axis=1))
    # The root keeps one bright window frame from outvoting the rest of the room.
    edges = np.sqrt((change[..., 0] + change[..., 1] + change[..., 2]).astype(np.float32))
    edges = ndimage.gaussian_filter1d(edges, CONFIG.blur / _STRIDE, mode="wrap", truncate=2.5)
    edges -= ndimage.uniform_filter1d(edges, 25, mode="wrap")
    return edges / (edges.std() + 1e-3)


def _overlaps(points: np.ndarray, cameras: list[Camera], edges: np.ndarray) -> np.ndarray:
    """For each camera, and each further turn to the left: how well the points lie on edges."""
    reach = _YAW_STEPS + _SLIP_STEPS
    windows = sliding_window_view(np.pad(edges, ((0, 0), (reach, reach)), "wrap"), 2 * reach + 1, 1)
    u, v = rays_to_pixels([(points - each.origin) @ each.rotation for each in cameras])
    rows = np.clip(v / CELL, 0, ROWS - 1).astype(int)
    columns = np.rint(u / _STRIDE + 0.25).astype(int) % edges.shape[1]
    sums = np.array([windows[each].sum(axis=0) for each in zip(rows, columns, strict=True)])
    return sums / math.sqrt(_POINTS_AN_EDGE * len(points))
