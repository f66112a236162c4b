"""A reactive local planner: the best free path of a small fan, with no memory and no search.

Points in the plane are complex numbers, x + iy.
"""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

import numpy as np

HORIZONS = (3.5, 2.5, 1.5, 0.8)
WIDE_CLEARANCE, TIGHT_CLEARANCE = 0.39, 0.30
BEYOND_GOAL = 0.35
FIRST_LEGS = (0.8, 0.4)  # Like the real planner's paths, ours shrink when all are blocked.
# A path is a first leg within 90 degrees of the goal's bearing, then a bend.
_HEADINGS = np.radians(np.arange(-90, 91, 5))
_BENDS = np.radians([0, -20, 20, -45, 45])
_FIRST = np.exp(1j * _HEADINGS).astype(np.complex64)
_SECOND = np.exp(1j * (_HEADINGS[:, None] + _BENDS)).astype(np.complex64)
_WIDEST_MISS = math.radians(55)
_TIGHT_COST = math.radians(20)


class Course(NamedTuple):
    """Which way to drive, and how much path lies ahead."""

    direction: float
    length: float


def _free_length(relative: np.ndarray, clearance: float) -> np.ndarray:
    """How far a disc gets along +x before it meets a point of the last axis."""
    along, room = relative.real, clearance**2 - relative.imag**2
    contact = along - np.sqrt(np.maximum(room, 0))
    # Only points ahead count, so a robot that is already too near may still draw away.
    return np.where((room > 0) & (along > 0), contact, np.inf).min(axis=-1, initial=np.inf)


def plan(position: complex, yaw: float, goal: complex, obstacles: np.ndarray) -> Course | None:
    """The way to go for now, or None if no path is free."""
    distance, bearing = cmath.polar(goal - position)
    reach = min(distance, HORIZONS[0])
    points = (obstacles - position) * cmath.rect(1, -bearing)
    points = points[np.abs(points) < reach + BEYOND_GOAL]
    if _free_length(points, WIDE_CLEARANCE) >= reach:
        return Course(bearing, reach)
    for first_leg in FIRST_LEGS:
        if course := _best_path(points, min(first_leg, reach), reach, yaw - bearing):
            return Course(bearing + course.direction, course.length)
    return None


def _best_path(points: np.ndarray, knee: float, reach: float, yaw: float) -> Course | None:
    """In a frame with the robot at the origin and the goal along +x."""
    first = points[np.abs(points) < knee + WIDE_CLEARANCE] * _FIRST.conj()[:, None]
    usable = np.flatnonzero(_free_length(first, TIGHT_CLEARANCE) >= knee)
    if not len(usable):
        return None
    knees, onward = knee * _FIRST[usable, None], _SECOND[usable]
    second = (points - knees[..., None]) * onward.conj()[..., None]
    tight = knee + np.maximum(_free_length(second, TIGHT_CLEARANCE), 0)
    wide = knee + np.maximum(_free_length(second, WIDE_CLEARANCE), 0)
    wide[_free_length(first[usable], WIDE_CLEARANCE) < knee] = 0

    headings = _HEADINGS[usable, None]
    # Preferring the present heading keeps it to one side of an obstacle.
    turn = np.abs(np.angle(np.exp(1j * (headings - yaw))))
    for horizon in sorted({min(horizon, reach) for horizon in HORIZONS}, reverse=True):
        miss = np.abs(np.angle(knees + (horizon - knee) * onward))
        cost = miss + 0.2 * np.abs(headings) + 0.25 * turn + _TIGHT_COST * (wide < horizon)
        cost[(tight < horizon - 1e-6) | (miss > _WIDEST_MISS)] = np.inf
        if np.isfinite(cost.min()):
            return Course(float(headings[cost.argmin() // len(_BENDS), 0]), horizon)
    return None
