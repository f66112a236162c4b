"""A forecast of what the challenge's local planner and path follower will do with a goal.

The planner has a fan of paths. Each free one that ends towards the goal votes for its first
stretch, and votes near the present heading weigh most. Obstacles beyond the goal are ignored. So
the robot seldom drives straight at its goal, and the goal that takes it along a path has to be
searched for. The numbers are those of the base stack's launch files.

Points in the plane are complex numbers, x + iy.
"""

from __future__ import annotations

import cmath
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.navigation.converter import OBSTACLE_HEIGHT, REACHED_RADIUS

CRUISE_SPEED = 0.78
TURN_RATE = math.radians(80)
BRAKING = 2.0
# Scale of the fan and range of obstacles. It falls back on the next only if no path votes.
_FANS = ((0.875, 3.5), (0.775, 3.1), (0.675, 2.7), (0.675, 2.1), (0.675, 1.5), (0.675, 0.9))
_PATH_HALF_WIDTH = 0.45  # times the scale
_PAST_GOAL = 0.35
_VOXEL = 0.2
_RING = 0.025
_LOOK_AHEAD = 0.5
_DRIVES_WITHIN, _SLIDES_WITHIN = 0.3, 1.5  # radians of heading error
_DELAY = 0.15  # seconds until a waypoint takes effect
_STEP, _STEPS, _STEPS_A_PLAN = 0.1, 5, 2
_NOTCH = 9  # degrees between neighbouring first stretches


class Motion(NamedTuple):
    """`aim` is the unit direction in which the robot has been told to go, or 0."""

    position: complex
    yaw: float
    velocity: complex = 0j
    yaw_rate: float = 0.0
    aim: complex = 0j

    @property
    def rest(self) -> complex:
        """Where it comes to rest, if it brakes now."""
        return self.position + self.velocity * abs(self.velocity) / (2 * BRAKING)

    def after_delay(self) -> Motion:
        """The motion by the time that a waypoint sent now takes effect."""
        position, yaw = self.position + self.velocity * _DELAY, self.yaw + self.yaw_rate * _DELAY
        return self._replace(position=position, yaw=yaw)


@cache
def _fan() -> tuple[np.ndarray, np.ndarray]:
    """Which paths a point touches, as bits by ring and degree, and each path's vote by degree."""
    notches = (np.indices((7, 7, 7)).reshape(3, -1) - 3) * _NOTCH
    at_one, at_two, at_three = np.cumsum(notches * np.array([[1], [0.65], [0.65**2]]), axis=0)
    reach = np.linspace(0.01, 3, 60)[:, None]
    bearings = np.select(
        [reach < 1, reach < 2],
        [at_one * reach, at_one + (at_two - at_one) * (reach - 1)],
        at_two + (at_three - at_two) * (reach - 2),
    )
    degrees = np.arange(-90, 91)[:, None]
    bits = np.zeros((round(4.1 / _RING), 360, 48), np.uint8)
    for ring in range(round((3 + _PATH_HALF_WIDTH) / _RING)):
        radius = (ring + 0.5) * _RING
        cosine = ((radius**2 + reach**2 - _PATH_HALF_WIDTH**2) / (2 * radius * reach)).ravel()
        spread = np.degrees(np.arccos(cosine[cosine < 1].clip(-1)))[:, None]
        right = (bearings[cosine < 1] - spread).min(axis=0)
        left = (bearings[cosine < 1] + spread).max(axis=0)
        bits[ring, degrees[:, 0], :43] = np.packbits((right <= degrees) & (degrees <= left), axis=1)
    votes = 1 - (np.abs(degrees - 2 * at_three) / 50) ** 0.25
    return bits.view(np.uint64).reshape(-1, 6), votes.clip(0).astype(np.float32)


class LocalPlanner:
    """For one terrain frame, given as rows of x, y, z and height above the ground."""

    def __init__(self, terrain: np.ndarray) -> None:
        high = terrain.compress(terrain[:, 3] > OBSTACLE_HEIGHT, 0)
        x, y, z = np.floor(high[:, :3].T / _VOXEL).astype(np.int64) & 0xFFFF
        keys, voxel, count = np.unique((x << 32) + (y << 16) + z, False, True, True)
        centroids = (np.bincount(voxel, high[:, 0]) + 1j * np.bincount(voxel, high[:, 1])) / count
        # Two points block a path, so a third of the same column tells nothing more.
        needed = np.ones(len(keys), bool)
        needed[2:] = keys[2:] >> 16 != keys[:-2] >> 16
        self._obstacles = centroids[needed]

    def stretch(
        self, position: complex, yaw: float, goal: complex, room: float = 0.0
    ) -> np.ndarray | None:
        """Points along the first stretch that wins the vote, or None if none is free.

        `room` moves every obstacle so many metres aside from the robot's heading.
        """
        bits, votes = _fan()
        to_goal, bearing = cmath.polar((goal - position) / cmath.rect(1, yaw))
        bearing = round(math.degrees(bearing))
        rotations = 10 * np.arange(math.ceil(bearing / 10 - 9), math.floor(bearing / 10 + 9) + 1)
        ballots = votes[bearing - rotations + 90]
        if to_goal < _LOOK_AHEAD:
            weight = np.array([1, 4, 9, 16, 9, 4, 1])
        else:
            weight = (np.abs(rotations[:, None] % 180 / 10 - 9) + 1) ** 4
        seen = (self._obstacles - position) / cmath.rect(1, yaw)
        seen += 1j * room * np.sign(seen.imag)
        ranges = np.abs(seen)
        sectors = (np.rint(np.angle(seen, deg=True)).astype(np.intp)[:, None] - rotations) % 360
        for scale, horizon in _FANS:
            near = ranges < min(horizon, to_goal + _PAST_GOAL)
            rings = (ranges[near] / (scale * _RING)).astype(np.intp)
            touched = bits.take(360 * rings[:, None] + sectors[near], axis=0)
            before = np.bitwise_or.accumulate(touched[:-1])
            blocked = np.bitwise_or.reduce(before & touched[1:]).view(np.uint8)
            free = np.unpackbits(~blocked, axis=1, count=ballots.shape[1])
            tally = (ballots * free).reshape(-1, 7, 49).sum(axis=2) * weight
            if tally.any():
                rotation, notch = divmod(int(tally.argmax()), 7)
                reach = np.linspace(0, min(scale, to_goal), 30)
                turned = rotations[rotation] + (notch - 3) * _NOTCH * reach / scale
                return position + reach * np.exp(1j * (yaw + np.radians(turned)))
        return None

    def sets_off(self, position: complex, yaw: float, goal: complex, room: float) -> complex:
        """The unit direction in which it would drive at once, or 0 if it would turn or stay."""
        then = _followed(self.stretch(position, yaw, goal, room), position, yaw, 0j)
        return then.aim if then.velocity else 0j

    def forecast(self, now: Motion, goal: complex) -> list[Motion]:
        """The motion over the half second for which a goal holds. The converter must keep it."""
        motions, stretch = [now.after_delay()], None
        for step in range(_STEPS):
            position, yaw, velocity, *_ = motions[-1]
            if abs(goal - position) < REACHED_RADIUS:
                stretch = None
            elif step % _STEPS_A_PLAN == 0:
                stretch = self.stretch(position, yaw, goal)
            motions.append(_followed(stretch, position, yaw, velocity))
        return motions


def _followed(
    stretch: np.ndarray | None, position: complex, yaw: float, velocity: complex
) -> Motion:
    speed, turning, way = abs(velocity), 0.0, cmath.phase(velocity)
    target_speed = 0.0
    if stretch is not None:
        beyond = np.abs(stretch - position) >= _LOOK_AHEAD
        way = cmath.phase(stretch[beyond.argmax() if beyond.any() else -1] - position)
        error = wrap_angle(way - yaw)
        turning = math.copysign(min(2.7 * abs(error), TURN_RATE), error)
        if abs(error) < (_DRIVES_WITHIN if beyond.any() else _SLIDES_WITHIN):
            target_speed = min(CRUISE_SPEED, abs(stretch[-1] - position))
    change = math.copysign(min(abs(target_speed - speed), BRAKING * _STEP), target_speed - speed)
    position += cmath.rect((speed + change / 2) * _STEP, way)
    aim = 0j if stretch is None else cmath.rect(1, way)
    return Motion(position, yaw + turning * _STEP, cmath.rect(speed + change, way), turning, aim)
