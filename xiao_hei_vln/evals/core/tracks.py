"""Where a driven track meets the steps and keep-outs of an instruction."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from xiao_hei_vln.evals.core.answers import Constraint
from xiao_hei_vln.geometry import Box

NEAR = 1.5  # our guess at the organisers' tolerance
STRICT = 1.0  # and a stricter one, at which reports also give the points
KEEP_OUT = 1.0
_SPACING = 0.02
_MAX_SAMPLES = 500_000


def positions(track: ArrayLike) -> np.ndarray:
    """N x 2, from rows of x, y or of t, x, y."""
    rows = np.asarray(track, dtype=float)
    return rows[:, -2:] if rows.size else np.empty((0, 2))


def length(track: ArrayLike) -> float:
    return float(np.linalg.norm(np.diff(positions(track), axis=0), axis=1).sum())


def resampled(track: ArrayLike) -> np.ndarray:
    """The track with a point every 2 cm, so that no result depends on how often it was logged."""
    points = positions(track)
    if len(points) < 2:
        return points
    along = np.r_[0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    samples = min(_MAX_SAMPLES, math.ceil(along[-1] / _SPACING) + 1)
    at = np.union1d(along, np.linspace(0, along[-1], samples))
    return np.column_stack([np.interp(at, along, points[:, axis]) for axis in (0, 1)])


def distance(part: Constraint, boxes: Mapping[int, Box], points: np.ndarray) -> np.ndarray:
    """From each point to the nearest footprint that the constraint names."""
    return np.min([boxes[object_id].distance_xy(points) for object_id in part.object_ids], axis=0)


def closest_approach(part: Constraint, boxes: Mapping[int, Box], points: np.ndarray) -> float:
    """How near a track comes to a step's object. For a stop, only its end counts."""
    return float(distance(part, boxes, points[-1:] if part.kind == "stop" else points).min())


def gates(part: Constraint, boxes: Mapping[int, Box]) -> list[np.ndarray]:
    """The segments, each 2 x 2, that join the centres of a passage's two sides."""
    return [np.array([boxes[a].xy, boxes[b].xy]) for a, b in product(*part.sides) if a != b]


def side(gate: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Positive to the left of the gate's line, in proportion to the distance from it."""
    (dx, dy), offset = gate[1] - gate[0], points - gate[0]
    return dx * offset[:, 1] - dy * offset[:, 0]


def crosses(gate: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Which of the moves from `starts` to `ends` pass through the gate."""
    before, after = side(gate, starts), side(gate, ends)
    changed = np.flatnonzero((before > 0) != (after > 0))
    share = before[changed] / (before[changed] - after[changed])
    meeting = starts[changed] + share[:, None] * (ends[changed] - starts[changed])
    span = gate[1] - gate[0]
    along = (meeting - gate[0]) @ span
    through = np.zeros(len(starts), bool)
    through[changed] = (along >= 0) & (along <= span @ span)
    return through


def moments(
    part: Constraint, boxes: Mapping[int, Box], points: np.ndarray, radius: float
) -> np.ndarray:
    """The indices of the points, in order, at which the track meets the constraint."""
    if part.kind == "between":
        found = [np.empty(0, int)]
        for gate in gates(part, boxes):
            # Touching the line and turning back is no crossing.
            off = np.flatnonzero(np.abs(side(gate, points)) > 1e-9)
            found.append(off[1:][crosses(gate, points[off[:-1]], points[off[1:]])])
        return np.unique(np.concatenate(found))
    within = np.flatnonzero(distance(part, boxes, points) <= radius)
    return within[within == len(points) - 1] if part.kind == "stop" else within


def steps_met(
    steps: Sequence[Constraint],
    boxes: Mapping[int, Box],
    points: np.ndarray,
    tolerance: float = NEAR,
) -> tuple[bool, ...]:
    """Which steps belong to the longest run of them that the track meets in the right order.

    Any visit may serve, not only the first. Passing a later step early costs nothing if the robot
    comes back to it, and a missed step does not forfeit those after it.
    """
    # For each number of steps met: the earliest point at which that is so, and by which steps.
    best: list[tuple[int, tuple[int, ...]]] = [(0, ())]
    for index, step in enumerate(steps):
        met_at = moments(step, boxes, points, tolerance)
        for count, (since, taken) in reversed(list(enumerate(best))):
            # One crossing cannot serve two steps through the same passage.
            repeated = step.kind == "between" and bool(taken) and steps[taken[-1]] == step
            later = met_at[np.searchsorted(met_at, since + repeated) :]
            if len(later) and (count + 1 == len(best) or later[0] < best[count + 1][0]):
                best[count + 1 : count + 2] = [(int(later[0]), (*taken, index))]
    return tuple(index in best[-1][1] for index in range(len(steps)))
