"""Steering along a path, one waypoint a tick, through a converter that moves careless goals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from xiao_hei_vln.geometry import Vec2, wrap_angle
from xiao_hei_vln.messages import OdomPose, TerrainMap
from xiao_hei_vln.navigation.converter import ADJUST_RANGE, Converter
from xiao_hei_vln.navigation.zones import KeepOut

Status = Literal["idle", "driving", "arrived", "stalled"]

_LOOK_AHEAD = 0.9
_ARRIVED = 0.4  # the robot coasts 0.2 m, and covers 0.44 m between ticks
_STOPS_SHORT = 0.25
_FACING = 0.7  # radians; the lidar sees low things well within this of the heading
_PATIENCE = 3.0  # seconds without progress before another way of steering is tried
_STALLED = 8.0
_ASTRAY = 0.65  # metres off the path: the local planner has chosen another way


@dataclass(frozen=True, eq=False)
class Leg:
    """A path to drive, or an empty one to halt.

    Attributes:
        serial: Tells a new leg from an old one.
        slack: How far the converter may move the end before the robot goes round it.
    """

    serial: int
    path: np.ndarray
    heading: float | None = None
    keep_outs: Sequence[KeepOut] = ()
    slack: float = 0.15


@dataclass
class Progress:
    """All that the follower remembers of a leg. It is plain data, so that it can be saved.

    Attributes:
        index: The path's nearest point.
        best: The least that has remained so far, and `best_at` when that was.
    """

    status: Status = "idle"
    index: int = 0
    best: float = math.inf
    best_at: float | None = None
    at_end: bool = False
    to_end: float = math.inf
    last_xy: Vec2 | None = None


class Follower:
    """Pure pursuit. It reads only the latest pose and terrain, so it never waits for the maps."""

    def __init__(self) -> None:
        self.leg: Leg | None = None
        self.progress = Progress()
        self._along = np.zeros(1)

    @property
    def status(self) -> Status:
        return self.progress.status

    def follow(self, leg: Leg | None) -> None:
        if leg and self.leg and leg.serial == self.leg.serial:
            return
        self.leg, self.progress = leg, Progress("driving" if leg and len(leg.path) else "idle")
        if leg:
            self._along = np.append(0, np.hypot(*np.diff(leg.path, axis=0).T).cumsum())

    def steer(self, pose: OdomPose, terrain: TerrainMap, now: float) -> Vec2:
        """The waypoint to publish. The robot's own position is the command to stop."""
        if self.leg is None or self.status != "driving":
            return pose.xy
        path = self.leg.path
        ahead = path[self.progress.index : self.progress.index + 12]
        offsets = np.hypot(*(ahead - pose.xy).T)
        self.progress.index += int(offsets.argmin())
        left, off_path = self._along[-1] - self._along[self.progress.index], float(offsets.min())
        to_end = math.dist(pose.xy, path[-1])
        passed = left == 0 and to_end < _ASTRAY and to_end > self.progress.to_end
        self.progress.to_end = to_end
        close = to_end < min(_ARRIVED, self.leg.slack + 0.15)
        if not self.progress.at_end and left < 2 * _ARRIVED and (close or passed):
            self.progress.at_end, self.progress.best = True, math.inf
        if self.progress.at_end:
            return self._turn(pose, self.leg.heading, now)

        x, y = self._carrot(path) - pose.xy
        bearing = math.atan2(y, x)
        # Turning on the spot is progress too.
        waited = self._waited(left + off_path + 0.3 * abs(wrap_angle(bearing - pose.yaw)), now)
        astray = off_path > _ASTRAY or self._is_trespassing(pose, bearing, ahead)
        if astray or waited > (_STALLED if left > 1 else _PATIENCE):
            self.progress.status = "stalled" if to_end > 1 else "arrived"
            return pose.xy
        converter = Converter(terrain, pose.xy)
        # The robot stops short of its goal, so the goal lies that much beyond the end.
        x, y = _beyond(path, _STOPS_SHORT).tolist()
        end = converter.convert((x, y))
        if left < 1.5 and math.dist(end, (x, y)) < self.leg.slack + _STOPS_SHORT:
            if math.dist(end, pose.xy) > 0.35:
                return end
            self.progress.at_end, self.progress.best = True, math.inf
            return self._turn(pose, self.leg.heading, now)
        return _goal_towards(
            converter, bearing, path[self.progress.index :], int(waited // _PATIENCE)
        )

    def _carrot(self, path: np.ndarray) -> np.ndarray:
        """The point to steer for. Near the end it lies beyond, so that the bearing holds steady."""
        wanted = self._along[self.progress.index] + _LOOK_AHEAD
        if wanted < self._along[-1]:
            return path[self._along.searchsorted(wanted)]
        return _beyond(path, wanted - self._along[-1])

    def _is_trespassing(self, pose: OdomPose, bearing: float, ahead: np.ndarray) -> bool:
        """Whether the robot is swerving into a keep-out that its path stays clear of."""
        assert self.leg is not None
        moving = (
            self.progress.last_xy is not None and math.dist(self.progress.last_xy, pose.xy) > 0.1
        )
        self.progress.last_xy = pose.xy
        if not moving or abs(wrap_angle(bearing - pose.yaw)) < 0.3:
            return False
        soon = pose.xy + 0.55 * np.array([math.cos(pose.yaw), math.sin(pose.yaw)])
        return any(
            zone.place.distance_xy(soon) < zone.radius - 0.05
            and zone.place.distance_xy(ahead).min() >= zone.radius
            for zone in self.leg.keep_outs
            if zone.certain
        )

    def _turn(self, pose: OdomPose, heading: float | None, now: float) -> Vec2:
        """The converter ignores a waypoint's heading, but the robot turns before it drives.

        So the goal is kept far round to the side, and withdrawn once the robot faces the right way.
        """
        error = 0.0 if heading is None else wrap_angle(heading - pose.yaw)
        if abs(error) < _FACING or self._waited(abs(error), now) > 0.5:
            self.progress.status = "arrived"
            return pose.xy
        return _far_goal(np.array(pose.xy), pose.yaw + math.copysign(2.1, error))

    def _waited(self, remaining: float, now: float) -> float:
        """Seconds since what remains last shrank."""
        if self.progress.best_at is None or remaining < self.progress.best - 0.1:
            self.progress.best, self.progress.best_at = remaining, now
        return now - self.progress.best_at


def _beyond(path: np.ndarray, distance: float) -> np.ndarray:
    step = path[-1] - path[max(len(path) - 5, 0)]
    return path[-1] + distance * step / max(np.hypot(*step), 1e-6)


def _far_goal(origin: np.ndarray, bearing: float) -> Vec2:
    """Too far off for the converter to move, so it gives a pure direction."""
    x, y = origin + (ADJUST_RANGE + 1.5) * np.array([math.cos(bearing), math.sin(bearing)])
    return float(x), float(y)


def _goal_towards(converter: Converter, bearing: float, path: np.ndarray, attempt: int) -> Vec2:
    """A goal that starts the robot along `bearing`.

    A legal point close by is best, since the local planner ignores whatever lies beyond its goal.
    With a far goal it swerves for a wall that the path turns away from in good time.
    """
    here, legal = converter.vehicle, converter.legal
    distance = np.hypot(*(legal - here).T)
    error = np.abs((np.arctan2(*(legal - here).T[::-1]) - bearing + np.pi) % (2 * np.pi) - np.pi)
    useful = np.flatnonzero((distance > 0.6) & (error < 0.6))
    if attempt == 1 or not len(useful):
        if attempt == 2:
            # Aim at the path beyond the trouble, and leave the way there to the local planner.
            x, y = path[min(12, len(path) - 1)].tolist()
            return converter.convert((x, y))
        return _far_goal(here, bearing)
    room = converter.clearance(np.linspace(here, legal[useful], 16)[2:]).min(axis=0)
    price = error[useful] + 0.08 * np.abs(distance[useful] - 1.4) + 1.5 * np.maximum(0.4 - room, 0)
    if attempt == 0 and price.min() > 0.35:
        straight = np.linspace(here, _far_goal(here, bearing), 33)[2:18]
        if converter.clearance(straight).min() >= 0.35 or price.min() > 0.7:
            return _far_goal(here, bearing)
    x, y = legal[useful[price.argmin()]].tolist()
    return x, y
