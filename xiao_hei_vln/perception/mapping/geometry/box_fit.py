"""The oriented box that best explains an object's measurements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.language.lexicon import has_trait
from xiao_hei_vln.perception.mapping.geometry.faces import (
    FACE_ROWS,
    FACES,
    FREE,
    MIN_HALF,
    Rows,
    turns,
)
from xiao_hei_vln.perception.mapping.geometry.measurement import PLANES, Measurement
from xiao_hei_vln.perception.mapping.geometry.size_prior import expected_depth
from xiao_hei_vln.perception.mapping.geometry.surfaces import Contacts, Surroundings, find_contacts
from xiao_hei_vln.perception.panorama import PIXELS_PER_RADIAN


@dataclass(frozen=True)
class FitConfig:
    """Costs are in units of the rows' loss, and lengths in metres.

    Attributes:
        round_bonus: What a cylinder gains for a thing that is round by its name.
        askew: What a heading costs that is not the walls'.
        small_first: The cost of the footprint's logarithm: a box is no larger than it need be.
        false_wall: What seating a box against a wall may cost before the wall is disbelieved.
        box_spill: The share of the measured spill that holds for a plain box, whose corners let
            background in however tight it is.
        range_noise: How far the outermost returns lie outside a thing.
        depth_leeway: The standard deviation of a hidden depth, as a share of its kind's range.
        square: The least that one side of a square or round footprint is of the other.
    """

    round_bonus: float = 3.0
    askew: float = 1.5
    small_first: float = 3.5
    false_wall: float = 4.0
    box_spill: float = 0.4
    range_noise: float = 0.006
    depth_leeway: float = 0.08
    square: float = 0.85


CONFIG = FitConfig()

_HEADINGS = np.radians(np.arange(0, 90, 10))
_SEATING = (1e4, 100, 3, 1)

# The layout of the system. One range row and eight silhouette rows follow for each measurement.
_RETURNS, _CONTACTS, _DEPTHS = slice(0, 6), slice(6, 12), slice(12, 14)
_WALLS, _SHAPE = slice(6, 10), slice(14, 16)
_FIXED = 16


@dataclass(frozen=True)
class Fit:
    """A box, and how far to trust it.

    Attributes:
        quality: About the IoU to expect.
        slack: How far off the centre may be, in metres.
        misfit: How badly the silhouettes disagree with it: the mean loss of their planes.
        flush: Whether the lidar finds only bare wall there.
        seated: Whether it was found to stand, lie or hang on something.
    """

    box: Box
    quality: float
    slack: float
    misfit: float = 0.0
    flush: bool = False
    seated: bool = True


def rough_fit(measurement: Measurement) -> Fit:
    """A box that faces the camera, at almost no cost, until there is time for a proper one."""
    width, height = np.maximum(measurement.size, 2 * MIN_HALF).tolist()
    depth = 0.7 * min(width, height)
    x, y, z = (measurement.position + measurement.ray * depth / 3).tolist()
    heading = math.atan2(measurement.ray[1], measurement.ray[0])
    return Fit(Box((x, y, z), (depth, width, height), heading), 0.1, measurement.spread + depth / 2)


def fit_box(measurements: Sequence[Measurement], around: Surroundings, label: str) -> Fit:
    """Try the box at several headings and as a cylinder, then seat the best on its surfaces."""
    views = _Views(measurements, around.spill, label)
    points = _agreed_points(measurements, views)
    headings = around.heading + np.concatenate([[0.0], _HEADINGS, [0.0]])
    if len(points) >= 6:
        headings[-1] = _main_direction(points)
    askew = np.arange(len(headings)) >= 2
    if views.depth and not views.depth.square:  # then it matters which side is the short one
        headings, askew = (
            np.append(headings, headings[1:] + math.pi / 2),
            np.append(askew, askew[1:]),
        )
    axes = turns(headings)
    rows, start = _system(views, points, axes, round_first=True)
    boxes, costs, information = rows.solve(start, (10, 3, 1, 1))

    smallest = 0.8 * min(views.half_depth, views.depth.usual / 2 if views.depth else math.inf)
    costs += CONFIG.small_first * np.log(np.maximum(boxes[:, 3:5], smallest)).sum(axis=1)
    costs[1:] += _raggedness(points, axes[1:], views.size.min())
    costs += CONFIG.askew * askew
    costs[0] -= CONFIG.round_bonus * views.is_round
    best = int(costs.argmin())
    box, heading = boxes[best : best + 1], float(headings[best])
    # The belief in an object must not jump when two headings that nearly tie change places.
    misfits, likelihood = _misfits(rows, boxes, len(measurements)), np.exp(costs[best] - costs)
    runners_up = float(misfits @ likelihood / likelihood.sum() - misfits[best])

    contacts = find_contacts(box[0], heading, measurements, around, label)
    if contacts.heading != heading or contacts.thin:
        turned = turns(np.array([contacts.heading]))
        box[0, :3] = axes[best] @ box[0, :3] @ turned[0]
        rows, _ = _system(views, points, turned, round_first=False)
        heading, axes, best = contacts.heading, turned, 0
    rows = rows.only(best)
    if contacts.faces:
        box, information = _seat(rows, box, contacts)
    else:
        information = information[best : best + 1]

    (x, y, z), size = (axes[best] @ box[0, :3]).tolist(), 2 * box[0, 3:]
    doubt = np.sqrt(np.abs(np.linalg.inv(information[0]).diagonal()))
    quality = float(np.prod(size / (size + 0.8 * (doubt[:3] + doubt[3:])))) * views.coverage()
    length, width, height = size.tolist()
    misfit = max(float(_misfits(rows, box, len(measurements))[0]) + runners_up, 0.0)
    if contacts.ceiling is not None and (cord := contacts.ceiling - z - height / 2) > 0:
        z, height = z + cord / 2, height + cord
    fitted = Box((x, y, z), (length, width, height), heading)
    return Fit(fitted, quality, float(doubt[:3].max()), misfit, contacts.flush, contacts.seated)


def _misfits(rows: Rows, boxes: np.ndarray, views: int) -> np.ndarray:
    return rows.losses(boxes)[:, _FIXED + views :].sum(axis=1) / (4 * views)


def _seat(rows: Rows, box: np.ndarray, contacts: Contacts) -> tuple[np.ndarray, np.ndarray]:
    """The box against its surfaces, and its information matrix."""
    if min(contacts.faces) < 4:  # a wall says more of its depth than its kind does
        rows.long[0, _DEPTHS] *= 3
    before = rows.losses(box).sum()
    for face, (reach, short, long) in contacts.faces.items():
        row = _CONTACTS.start + face
        rows.target[0, row], rows.short[0, row], rows.long[0, row] = reach, short, long
    if contacts.thin:
        rows.short[0, _DEPTHS] = rows.long[0, _DEPTHS] = FREE
    seated, cost, information = rows.solve(box, _SEATING)
    if not contacts.thin and cost[0] > before + CONFIG.false_wall and min(contacts.faces) < 4:
        # The views speak against that wall. It may be a row of chair backs, or stand well clear.
        rows.short[0, _WALLS] = rows.long[0, _WALLS] = FREE
        free, free_cost, free_information = rows.solve(box, _SEATING)
        if cost[0] > free_cost[0] + CONFIG.false_wall:
            return free, free_information
    return seated, information


class _Views:
    """The measurements' fields, stacked."""

    def __init__(self, measurements: Sequence[Measurement], spill: float, label: str) -> None:
        self.spill = spill / PIXELS_PER_RADIAN
        self.origin = np.array([item.origin for item in measurements])
        self.ray = np.array([item.ray for item in measurements])
        self.normals = np.array([item.normals for item in measurements])
        self.open = np.array([item.open for item in measurements])
        self.distance, self.spread, self.masked, self.ranged = np.array(
            [(item.distance, item.spread, item.masked, item.ranged) for item in measurements]
        ).T
        self.sizes = np.array([item.extent for item in measurements]) * self.distance[:, None]
        self.size = np.sort(self.sizes, axis=0)[len(measurements) * 2 // 3]
        # What no view measures is taken to be about as deep as the object is wide or high.
        width, height = self.size.tolist()
        self.half_depth = 0.4 * min(width, max(height, 0.3 * width))
        widest = self.sizes[self.sizes[:, 0] <= 1.3 * width, 0].max()
        self.depth = expected_depth(label, float(widest), height)
        self.is_round = has_trait(label, "round")
        self.offsets = (self.normals @ self.origin[..., None])[..., 0]

    def coverage(self) -> float:
        """From 0.6 for one bearing to 1 for bearings at right angles."""
        x, y = self.ray[:, 0], self.ray[:, 1]
        return 0.6 + 0.4 * min(float(np.abs(x[:, None] * y - y[:, None] * x).max()) / 0.8, 1.0)


def _agreed_points(measurements: Sequence[Measurement], views: _Views) -> np.ndarray:
    """The returns that the other silhouettes do not rule out."""
    trusted = [item.points for item in measurements if item.ranged]
    if not trusted:
        return np.empty((0, 3))
    points = np.concatenate(trusted).astype(float)
    if len(measurements) == 1:
        return points
    closed = views.normals * ~views.open[..., None]
    outside = (closed @ points.T - (views.offsets * ~views.open)[..., None]).max(axis=1)
    margin = (0.02 + 0.008 * views.distance + 0.25 * views.sizes.min(1) * (1 - views.masked))[
        :, None
    ]
    against = (outside > margin).sum(0) + 0.5 * (outside > margin + 0.5 * views.size.max()).sum(0)
    keep = against < 0.5 * len(measurements) + 0.01
    return points[keep] if np.count_nonzero(keep) >= 0.2 * len(points) else points


def _system(
    views: _Views, points: np.ndarray, axes: np.ndarray, *, round_first: bool
) -> tuple[Rows, np.ndarray]:
    """The rows for each of the K x 3 x 3 `axes`, and boxes to start from."""
    count = len(views.ray)
    rows = Rows.blank(len(axes), _FIXED + count * (1 + PLANES))
    rows.matrix[:, _RETURNS] = rows.matrix[:, _CONTACTS] = FACE_ROWS
    width, height = views.size.tolist()

    depth = views.half_depth
    rows.matrix[:, _DEPTHS, 3:5] = np.eye(2)
    rows.target[:, _DEPTHS] = depth
    rows.short[:, _DEPTHS], rows.long[:, _DEPTHS] = 0.4 * depth + 0.005, 0.8 * depth + 0.01

    if (known := views.depth) and not known.square:  # its first axis is the short one
        leeway = 0.005 + CONFIG.depth_leeway * (known.most - known.least)
        rows.target[:, _DEPTHS] = known.usual / 2, max(width, known.usual) / 2
        rows.short[:, _DEPTHS] = leeway, 0.005 + 0.25 * width
        rows.long[:, _DEPTHS] = 1.2 * leeway, 0.01 + 0.5 * width
    if views.is_round or (known and known.square):
        rows.matrix[:, _SHAPE, 3:5] = [[1, -CONFIG.square], [-CONFIG.square, 1]]
        rows.short[:, _SHAPE] = 0.002 + 0.007 * min(width, height)

    # The centre lies a little behind the visible surface.
    ranges = slice(_FIXED, _FIXED + count)
    rays = views.ray @ axes
    rows.matrix[:, ranges, :3] = rays
    rows.target[:, ranges] = (views.origin * views.ray).sum(1) + views.distance + 0.6 * depth
    rows.short[:, ranges] = rows.long[:, ranges] = (views.spread + 0.5 * width) * math.sqrt(count)

    _add_silhouettes(rows, slice(_FIXED + count, None), views, axes, round_first)
    start = np.empty((len(axes), 6))
    if len(points):
        reach = _add_returns(rows, views, points, axes, rays)
        start[:, :3] = (reach[:, 0::2] - reach[:, 1::2]) / 2
        start[:, 3:] = np.maximum((reach[:, 0::2] + reach[:, 1::2]) / 2, MIN_HALF)
    else:
        best = views.spread.argmin()
        start[:, :3] = (views.origin[best] + views.ray[best] * views.distance[best]) @ axes
        start[:, 3:] = depth, depth, height / 2
    return rows, start


def _add_silhouettes(
    rows: Rows, where: slice, views: _Views, axes: np.ndarray, round_first: bool
) -> None:
    normals = views.normals.reshape(-1, 3) @ axes
    rows.matrix[:, where, :3] = normals
    rows.matrix[:, where, 3:] = np.abs(normals)
    level = np.hypot(views.normals[..., 0], views.normals[..., 1])
    if round_first:
        rows.matrix[0, where, 3:5] = normals[0, :, :2] ** 2 / (level.reshape(-1, 1) + 1e-9)
    measured = views.normals.any(axis=2)
    distance = views.distance[:, None]
    spill = views.spill * np.where(views.masked, 1, CONFIG.box_spill)[:, None]
    spill = np.minimum(spill * distance, 0.15 * views.sizes.min(1, keepdims=True))
    rows.target[:, where] = (views.offsets - spill * measured).ravel()

    # An object need not fill its box: least of all at the corners, or seen from above or below.
    width, height = views.sizes[:, :1], views.sizes[:, 1:]
    loose = (0.012 + 0.015 * (1 - views.masked))[:, None]
    short = 0.003 + distance * (1.5 / PIXELS_PER_RADIAN)
    short = short + loose * (level * width + np.abs(views.normals[..., 2]) * height)
    long = short * 1.2
    long[:, 2:4] += 0.09 * level[:, 2:4] * width
    long[:, 4:] += 0.25 * np.minimum(width, 4 * height)
    rows.short[:, where] = short.ravel()
    rows.long[:, where] = np.where(views.open, long + 0.7 * views.size.max(), long).ravel()


def _add_returns(
    rows: Rows, views: _Views, points: np.ndarray, axes: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """The box holds the returns, and a face turned to a camera lies on them. Gives their reach."""
    local = np.sort(axes.transpose(0, 2, 1) @ points.T, axis=2)
    skip = len(points) // 25
    reach = np.stack([local[..., -1 - skip], -local[..., skip]], axis=2).reshape(-1, 6)
    size = views.size.max()
    facing = (-(rays @ FACES.T) * views.ranged[:, None]).max(axis=1)
    snug = 0.008 + views.size.min() * (0.04 + 0.3 / len(points))
    rows.target[:, _RETURNS] = reach - CONFIG.range_noise * min(len(points) / 10, 1)
    rows.short[:, _RETURNS] = 0.025 + 0.01 * size
    rows.long[:, _RETURNS] = np.where(facing > 0.15, snug, 2 * size)
    rows.long[:, 4:6] = 2 * size
    return reach


def _main_direction(points: np.ndarray) -> float:
    x, y = (points[:, :2] - points[:, :2].mean(axis=0)).T
    return 0.5 * math.atan2(2 * (x @ y), x @ x - y @ y)


def _raggedness(points: np.ndarray, axes: np.ndarray, size: float) -> np.ndarray | float:
    """A cost for each heading: how far the returns lie inside their bounding rectangle.

    At the right heading, they line up along its sides.
    """
    if len(points) < 8:
        return 0.0
    local = axes[:, :2, :2].transpose(0, 2, 1) @ points[:, :2].T
    inset = np.minimum(local - local.min(2, keepdims=True), local.max(2, keepdims=True) - local)
    cap = 0.04 + 0.1 * size
    ragged = np.minimum(inset.min(axis=1), cap).mean(axis=1) / cap
    return (ragged - ragged.min()) * min(len(points), 60) * 0.25
