"""Steering along a path, one waypoint a tick, through a base stack that has ideas of its own."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from xiao_hei_vln.geometry import Vec2, wrap_angle
from xiao_hei_vln.messages import OdomPose, TerrainMap
from xiao_hei_vln.navigation.local_planner import CRUISE_SPEED, TURN_RATE, Motion
from xiao_hei_vln.navigation.steering import Steering, obstacles_around
from xiao_hei_vln.navigation.zones import KeepOut

Status = Literal["idle", "driving", "arrived", "stalled"]


@dataclass(frozen=True)
class FollowerConfig:
    """Lengths are in metres, and times in seconds.

    Attributes:
        look_ahead: The robot should face the point of the path that lies this far on.
        short_look_ahead: Once it has been `stuck` that long, it first gets back on to the path.
            After twice that it also cuts a corner, if there is no other way on.
        off_path_cost: How many metres along the path one metre off it is worth.
        astray: This far off its path, the robot has gone another way.
        finishing: Within this of the end, near goals are tried before far ones.
        least_step: The robot cannot be moved by less, so an end this near is reached.
        facing: Radians. The lidar sees low things well within this of the heading.
        patience: How long it may go without progress, and `final_patience` when finishing.
    """

    look_ahead: float = 0.65
    short_look_ahead: float = 0.25
    stuck: float = 1.5
    off_path_cost: float = 2.5
    astray: float = 0.8
    finishing: float = 2.2
    least_step: float = 0.15
    facing: float = 0.7
    patience: float = 5.0
    final_patience: float = 2.5


FOLLOWING = FollowerConfig()
_METRES_A_RADIAN = CRUISE_SPEED / TURN_RATE  # what it could have driven while it turned
_SPACING = 0.04


@dataclass(frozen=True, eq=False)
class Leg:
    """A path to drive, or an empty one to halt.

    Attributes:
        serial: Tells a new leg from an old one.
        slack: How far from the end will do, if the robot cannot be brought nearer.
        hazards: N x 2, obstacles beside the path that the base stack may not see.
    """

    serial: int
    path: np.ndarray
    heading: float | None = None
    keep_outs: Sequence[KeepOut] = ()
    slack: float = 0.15
    hazards: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))


@dataclass
class Progress:
    """All that the follower remembers of a leg. It is plain data, so that it can be saved.

    Attributes:
        index: How far along the path the robot is, in steps of 4 cm.
        best: The least that has remained so far, and `best_at` when that was.
        passed: The low obstacles around the robot.
    """

    status: Status = "idle"
    index: int = 0
    best: float = math.inf
    best_at: float | None = None
    at_end: bool = False
    last_xy: Vec2 | None = None
    last_at: float = 0.0
    has_twist: bool = False
    passed: list[list[float]] = field(default_factory=list)


class Follower:
    """It reads only the latest pose and terrain, so it never waits for the maps.

    A leg ends as `arrived` only if the robot is at its end. Any other end is `stalled`.
    """

    def __init__(self) -> None:
        self.leg: Leg | None = None
        self.progress = Progress()
        self._line = np.empty(0, complex)  # the path, evenly spaced and run on past its end
        self._end = 0
        self.velocity = 0j  # at the last pose that it steered by

    @property
    def status(self) -> Status:
        return self.progress.status

    def follow(self, leg: Leg | None) -> None:
        if leg and self.leg and leg.serial == self.leg.serial:
            return
        self.leg, self.progress = leg, Progress("driving" if leg and len(leg.path) else "idle")
        if leg and len(leg.path):
            self._line, self._end = _line_along(leg.path)

    def steer(self, pose: OdomPose, terrain: TerrainMap, now: float) -> Vec2:
        """The waypoint to publish. The robot's own position is the command to stop."""
        leg, progress = self.leg, self.progress
        if leg is None or self.status != "driving":
            return pose.xy
        motion = self._motion(pose, now)
        progress.index, off_path = self._project(motion.position)
        if off_path > FOLLOWING.astray:
            progress.status = "stalled"
            return pose.xy
        ahead = self._line[progress.index : progress.index + 40]
        points = np.column_stack([ahead.real, ahead.imag])
        binding = [
            zone
            for zone in leg.keep_outs
            if zone.certain and zone.place.distance_xy(points).min() >= zone.radius
        ]
        passed = np.reshape(progress.passed, (-1, 2)) @ (1, 1j)
        seen, low = obstacles_around(terrain, motion.position, passed)
        progress.passed = np.column_stack([low.real, low.imag]).tolist()
        solid = np.concatenate([seen, low, leg.hazards @ (1, 1j)])
        steering = Steering(terrain, motion, ahead[:24:4], solid, binding)
        goal = None if progress.at_end else self._drive(steering, motion, now)
        if progress.at_end:
            goal = self._turn(steering, motion, leg.heading, now)
        return pose.xy if goal is None else (goal.real, goal.imag)

    def hold(self, now: float) -> None:
        """In place of `steer`, while the robot is kept still. That time is no stall."""
        progress = self.progress
        if progress.best_at is not None:
            progress.best_at += now - progress.last_at
        progress.last_xy, progress.last_at = None, now

    def _drive(self, steering: Steering, motion: Motion, now: float) -> complex | None:
        assert self.leg is not None
        progress, coasting, slack = self.progress, motion.after_delay(), self.leg.slack
        left, short = self._left(progress.index), abs(self._line[self._end] - coasting.rest)
        finishing = left < FOLLOWING.finishing
        waited = self._waited(self._cost(FOLLOWING.look_ahead, coasting), now)
        stuck = waited > FOLLOWING.stuck
        bold = waited > 2 * FOLLOWING.stuck
        look_ahead = FOLLOWING.short_look_ahead if stuck else FOLLOWING.look_ahead
        cost = partial(self._cost, look_ahead)
        staying, choice = cost(coasting), None
        at_end = finishing and short < max(FOLLOWING.least_step, slack / 2)
        if not at_end:
            # Half a second gains 0.39 m at best. The approach to a step is worth a full search.
            exacting = finishing and slack <= FOLLOWING.least_step
            good_enough = staying - (math.inf if exacting else 0.3)
            bearing = cmath.phase(self._carrot(progress.index, look_ahead) - motion.position)
            choice = steering.best(bearing, cost, good_enough, near=finishing, bold=bold)
        no_gain = choice is None or choice.cost > staying - 0.02
        if at_end or (finishing and no_gain and short < slack + FOLLOWING.least_step):
            progress.at_end, progress.best = True, math.inf
            return None
        if waited > (FOLLOWING.final_patience if left < 1 else FOLLOWING.patience):
            progress.status = "stalled"
            return None
        # A step back often frees it, since the local planner's vote changes as it turns.
        return choice.goal if choice and (stuck or choice.cost < staying + 0.15) else None

    def _turn(
        self, steering: Steering, motion: Motion, heading: float | None, now: float
    ) -> complex | None:
        """The converter ignores a waypoint's heading, but the robot turns before it drives."""
        error = 0.0 if heading is None else wrap_angle(heading - motion.after_delay().yaw)
        if heading is None or abs(error) < FOLLOWING.facing or self._waited(abs(error), now) > 1:
            self.progress.status = "arrived"
            return None
        rest = motion.after_delay().rest

        def cost(then: Motion) -> float:
            return abs(wrap_angle(heading - then.yaw)) + 4 * abs(then.rest - rest)

        aside = motion.yaw + math.copysign(2.1, error)
        choice = steering.best(aside, cost, abs(error) - 0.5, near=False)
        return choice.goal if choice and choice.cost < abs(error) else None

    def _cost(self, look_ahead: float, motion: Motion) -> float:
        """What remains to be driven from where a motion comes to rest, with turning counted in."""
        rest = motion.rest
        index, off_path = self._project(rest)
        left = self._left(index)
        turn = abs(wrap_angle(cmath.phase(self._carrot(index, look_ahead) - rest) - motion.yaw))
        turn *= min(max(left, 0) / (2 * FOLLOWING.least_step), 1)
        return abs(left) + FOLLOWING.off_path_cost * off_path + _METRES_A_RADIAN * turn

    def _project(self, point: complex) -> tuple[int, float]:
        """The nearest point of the stretch around the robot, and how far off it is."""
        start = max(self.progress.index - 8, 0)
        offsets = np.abs(self._line[start : start + 50] - point)
        return start + int(offsets.argmin()), float(offsets.min())

    def _left(self, index: int) -> float:
        return (self._end - index) * _SPACING

    def _carrot(self, index: int, look_ahead: float) -> complex:
        return self._line[min(index + round(look_ahead / _SPACING), len(self._line) - 1)]

    def _motion(self, pose: OdomPose, now: float) -> Motion:
        """From the odometry's twist. Some SLAM leaves that empty, and then the last pose serves."""
        progress, position = self.progress, complex(*pose.xy)
        linear, angular = pose.linear_velocity, pose.angular_velocity
        velocity = complex(linear.x, linear.y) * cmath.rect(1, pose.yaw) if linear else 0j
        progress.has_twist |= bool(velocity)
        if not progress.has_twist and progress.last_xy and now > progress.last_at:
            moved = (position - complex(*progress.last_xy)) / (now - progress.last_at)
            velocity = moved if abs(moved) > CRUISE_SPEED / 2 else 0j  # or it has braked since
        progress.last_xy, progress.last_at = pose.xy, now
        velocity *= CRUISE_SPEED / max(abs(velocity), CRUISE_SPEED)
        self.velocity = velocity
        return Motion(position, pose.yaw, velocity, angular.z if angular else 0.0)

    def _waited(self, remaining: float, now: float) -> float:
        """Seconds since what remains last shrank."""
        if self.progress.best_at is None or remaining < self.progress.best - 0.1:
            self.progress.best, self.progress.best_at = remaining, now
        return now - self.progress.best_at


def _line_along(path: np.ndarray) -> tuple[np.ndarray, int]:
    """The line, and the index of the path's end in it."""
    points = path @ (1, 1j)
    along = np.append(0, np.abs(np.diff(points)).cumsum())
    end = math.ceil(along[-1] / _SPACING)
    line = np.interp(np.linspace(0, along[-1], end + 1), along, points)
    onward = cmath.rect(_SPACING, cmath.phase(line[-1] - line[max(end - 12, 0)]))
    return np.append(line, line[-1] + onward * np.arange(1, 40)), end
