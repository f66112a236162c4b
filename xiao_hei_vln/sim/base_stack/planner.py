"""The base stack's local planner: a vote among a library of paths, with no memory and no search.

The library has 343 paths, 3 units long, in 7 groups that each share their first unit. It is tried
at 36 rotations. Every free path that ends towards the goal votes for its group, and the robot is
given the winner's first unit. Only when no path votes does the planner look less far ahead, so it
takes a long way round sooner than a short way on.

Points in the plane are complex numbers, x + iy. Angles of the library are in degrees.
"""

from __future__ import annotations

import cmath
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

RANGE = 3.5
# Metres a unit, and how far obstacles count, in the order in which they are tried.
ATTEMPTS = ((0.875, RANGE), (0.775, 3.1), (0.675, 2.7), (0.675, 2.1), (0.675, 1.5), (0.675, 0.9))
ATTEMPTS_AT_REST = ((0.675, 0.8),)
PATH_RADIUS = 0.45  # units
BEYOND_GOAL = 0.35  # metres past the goal at which obstacles stop counting
GOAL_BEHIND = 0.35  # a goal this near and behind gives no path
SLIDING_RANGE = 0.5  # for a nearer goal, a straight path counts for more than the present heading
WIDEST_ROTATION = 90
WIDEST_MISS = 50
FEW_PATHS, SLOW_RATE = 5, 0.75

_GROUPS, _GROUP_SIZE = 7, 49
_BENDS = np.arange(-3, 4) * 9.0
_SHRINK = 0.65  # each unit bends this much less than the one before
_ROTATIONS = np.arange(-180, 180, 10)
_HEADING_WEIGHT = (np.abs(np.abs(_ROTATIONS) - 90) / 10 + 1) ** 4
_STRAIGHT_WEIGHT = (4 - np.abs(np.arange(_GROUPS) - 3)) ** 2
# The table of which paths a point touches is a trapezium that widens from abreast of the robot.
_VOXEL, _TABLE_LENGTH, _TABLE_HALF_WIDTH = 0.02, 3.2, 4.5
_COLUMNS, _ROWS = 161, 451


class Path(NamedTuple):
    """The first unit of a group, laid down where the robot stood.

    Attributes:
        heading: The way it sets out, in the map frame.
        bend: Radians from there to the bearing of its full end.
        length: Less than `scale` if the goal is nearer.
        rate: The share of full speed that it allows.
    """

    x: float
    y: float
    heading: float
    bend: float
    scale: float
    length: float
    rate: float

    def point(self, reach: float) -> complex:
        """Its point that lies `reach` metres from its start."""
        turned = self.heading + self.bend * reach / self.scale
        return complex(self.x, self.y) + cmath.rect(reach, turned)


class _Library(NamedTuple):
    touched: np.ndarray  # by cell of the table: one bit for each path. The last row is empty.
    end_direction: np.ndarray


@cache
def _library() -> _Library:
    first, second, third = (each.ravel() for each in np.meshgrid(*[_BENDS] * 3, indexing="ij"))
    second = first + _SHRINK * second
    third = second + _SHRINK**2 * third
    start = np.linspace(0, 1, 101)
    bearing_at = CubicSpline(
        [*start, 2, 2.999, 3], np.vstack([start[:, None] * first, second, third, third])
    )
    reach = np.linspace(0, 3, 101)
    paths = (reach[:, None] * np.exp(1j * np.radians(bearing_at(reach)))).astype(np.complex64)
    touched = np.zeros((_COLUMNS + 1, _ROWS, 48), np.uint8)
    for column in range(_COLUMNS):
        x = _TABLE_LENGTH - _VOXEL * column
        y = (_widening(x) * (_TABLE_HALF_WIDTH - _VOXEL * np.arange(_ROWS)[:, None])).astype("f4")
        room = PATH_RADIUS**2 - (paths.real - x) ** 2
        half = np.where(room > 0, np.sqrt(np.abs(room)), -np.inf)
        low, high = (paths.imag - half).min(axis=0), (paths.imag + half).max(axis=0)
        touched[column, :, :43] = np.packbits((y >= low) & (y <= high), axis=1)
    return _Library(touched.view(np.uint64).reshape(-1, 6), 2 * third)


def _widening(x: Any) -> Any:
    narrowest = PATH_RADIUS / _TABLE_HALF_WIDTH
    return narrowest + (1 - narrowest) * x / _TABLE_LENGTH


def plan(
    position: complex, yaw: float, goal: complex, obstacles: np.ndarray, *, at_rest: bool = False
) -> Path | None:
    """The path to follow for now, or None if there is none. `obstacles` are thinned to 0.2 m."""
    to_robot = cmath.rect(1, -yaw)
    distance, bearing = cmath.polar((goal - position) * to_robot)
    distance, bearing = round(distance, 6), round(math.degrees(bearing), 6)
    if abs(bearing) > 90 and distance < GOAL_BEHIND:
        return None
    turns = np.flatnonzero(np.abs((_ROTATIONS - bearing + 180) % 360 - 180) <= WIDEST_ROTATION)
    miss = (bearing - _ROTATIONS[turns] + 180) % 360 - 180
    miss = np.abs(miss[:, None] - _library().end_direction)
    votes = np.maximum(1 - np.sqrt(np.sqrt(miss / WIDEST_MISS)), 0)
    weights = _STRAIGHT_WEIGHT if distance < SLIDING_RANGE else _HEADING_WEIGHT[turns, None]

    points = (obstacles - position) * to_robot
    ranges = np.abs(points)
    for scale, horizon in ATTEMPTS_AT_REST if at_rest else ATTEMPTS:
        counted = ranges < min(horizon, distance + BEYOND_GOAL)
        cast = votes * _free_paths(points[counted] / scale, _ROTATIONS[turns])
        cast = cast.reshape(len(turns), _GROUPS, _GROUP_SIZE)
        tally = cast.sum(axis=2) * weights
        turn, group = divmod(int(tally.argmax()), _GROUPS)
        if tally[turn, group] > 0:
            rotation = int(_ROTATIONS[turns[turn]])
            straight_on = rotation == 0 and abs(group - _GROUPS // 2) <= 1
            narrow = np.count_nonzero(cast[turn, group]) < FEW_PATHS and not straight_on
            return Path(
                x=position.real,
                y=position.imag,
                heading=yaw + math.radians(rotation),
                bend=math.radians(_BENDS[group]),
                scale=scale,
                length=min(scale, distance),
                rate=SLOW_RATE if narrow else 1.0,
            )
    return None


def _free_paths(points: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """By rotation and path. It takes two points to block a path."""
    turned = points[:, None] * np.exp(-1j * np.radians(rotations)).astype(np.complex64)
    x, y = turned.real, turned.imag
    column = ((_TABLE_LENGTH - x) / _VOXEL + 0.5).astype(np.intp)
    across = y / _widening(np.maximum(x, -_VOXEL))
    row = ((_TABLE_HALF_WIDTH - across) / _VOXEL + 0.5).astype(np.intp)
    inside = (column >= 0) & (column < _COLUMNS) & (row >= 0) & (row < _ROWS)
    hits = _library().touched.take(np.where(inside, column * _ROWS + row, -1), axis=0)
    once = np.bitwise_or.accumulate(hits[:-1], axis=0)
    twice = np.bitwise_or.reduce(hits[1:] & once, axis=0)
    return np.unpackbits(~twice.view(np.uint8), axis=1, count=_GROUPS * _GROUP_SIZE)
