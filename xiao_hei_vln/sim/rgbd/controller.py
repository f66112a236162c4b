"""Nav2's FollowPath and Spin: regulated pure pursuit, with the default goal and progress checks.

It never replans or swerves, and of obstacles it knows only what the latest 2D scan shows.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import GoalStatus
from xiao_hei_vln.sim.base_stack.stack import BEAT
from xiao_hei_vln.sim.rgbd.drive import ACCELERATION, YAW_ACCELERATION, Drive
from xiao_hei_vln.sim.sensors.lidar import Pose

XY_TOLERANCE = YAW_TOLERANCE = 0.25
SPIN_TOLERANCE = 0.01
PROGRESS_METRES, PROGRESS_SECONDS = 0.5, 10.0
PATIENCE_SECONDS = 0.3
LOCAL_REACH = 1.5  # Half the local costmap. No more of the path is searched for the robot.
LOOK_AHEAD = 0.4
TURN_RATE, SPIN_RATE = 1.5, 1.0
# Radians off the path beyond which it turns on the spot, when standing and when driving.
STANDING_ERROR, DRIVING_ERROR = 0.25, 0.785
SLOW_RADIUS = 0.6  # It slows in tighter curves, and within this of the path's end.
CREEP = 0.1
MARGIN = 0.02
_SPACING = 0.025

# FollowPath's error codes.
UNKNOWN, INVALID_PATH, PATIENCE_EXCEEDED, FAILED_TO_MAKE_PROGRESS = 100, 103, 104, 105

Velocities = tuple[float, float]
_STILL: Velocities = (0.0, 0.0)


@dataclass
class Goal:
    """The latest goal. It is a path if it has `points`, and otherwise a spin.

    Attributes:
        yaw: The path's final yaw, or the radians that the spin has left to turn.
        index: Of the nearest point of the evenly spaced path.
        arrived: It has been within the tolerance of the path's end, and now only turns.
        anchor: Where the robot was `stalled` beats ago, when it last made progress.
    """

    status: GoalStatus = "idle"
    error_code: int = 0
    points: list[list[float]] = field(default_factory=list)
    yaw: float = 0.0
    index: int = 0
    arrived: bool = False
    anchor: list[float] | None = None
    stalled: int = 0
    blocked: int = 0


class Controller:
    """Args:
    obstacles: Gives the latest scan's points in the scene's frame, as complex numbers.
    """

    def __init__(self, radius: float, speed: float, obstacles: Callable[[], np.ndarray]) -> None:
        self._radius, self._speed, self._obstacles = radius, speed, obstacles
        self.drive, self.goal = Drive(), Goal()
        self._path = np.empty(0, complex)

    def follow(self, points: np.ndarray, final_yaw: float) -> None:
        old, self.goal = self.goal, Goal("active", points=points.tolist(), yaw=final_yaw)
        if old.status == "active":  # A replacement does not reset the progress check.
            self.goal.anchor, self.goal.stalled = old.anchor, old.stalled
        self._path = _evenly_spaced(points)
        if not len(points):
            self.abort(INVALID_PATH)

    def spin(self, radians: float) -> None:
        self.goal = Goal("active", yaw=radians)

    def abort(self, error_code: int) -> Velocities:
        if self.goal.status == "active":
            self.goal = Goal("aborted", error_code)
        return _STILL

    def beat(self, believed: Pose) -> None:
        """`believed` is the robot's pose in its own map frame, which the path is in."""
        goal, drive, wanted = self.goal, self.drive, _STILL
        if goal.status == "active":
            wanted = self._follow(believed) if goal.points else self._spin()
        drive.move(*wanted, BEAT)
        if goal.status == "active" and not goal.points:
            goal.yaw -= drive.yaw_rate * BEAT

    def _succeed(self) -> Velocities:
        self.goal = Goal("succeeded")
        return _STILL

    def _spin(self) -> Velocities:
        if self.drive.speed:
            return _STILL
        left = self.goal.yaw
        if abs(left) < SPIN_TOLERANCE and abs(self.drive.yaw_rate) < 2 * YAW_ACCELERATION * BEAT:
            return self._succeed()
        return _turn(left, SPIN_RATE)

    def _follow(self, believed: Pose) -> Velocities:
        goal, path, here, yaw = self.goal, self._path, complex(*believed[:2]), believed[2]
        if not self._makes_progress():
            return self.abort(FAILED_TO_MAKE_PROGRESS)
        # As in Nav2, a path that passes its own end is over there.
        goal.arrived = goal.arrived or bool(abs(path[-1] - here) <= XY_TOLERANCE)
        if goal.arrived:
            error = wrap_angle(goal.yaw - yaw)
            return self._succeed() if abs(error) <= YAW_TOLERANCE else _turn(error, TURN_RATE)
        distances = np.abs(path[goal.index :][: round(LOCAL_REACH / _SPACING)] - here)
        nearest = int(distances.argmin())
        if distances[nearest] > LOCAL_REACH:
            return self.abort(INVALID_PATH)
        beyond = np.flatnonzero(distances[nearest:] >= LOOK_AHEAD)
        target = path[goal.index + (nearest + beyond[0] if len(beyond) else len(distances) - 1)]
        goal.index += nearest
        left = (len(path) - 1 - goal.index) * _SPACING + float(distances[nearest])
        return self._pursue(complex(target - here) * cmath.rect(1, -yaw), left)

    def _pursue(self, target: complex, left: float) -> Velocities:
        """`target` is in the robot's axes, and `left` is the metres to the path's end."""
        distance, error = cmath.polar(target)
        if abs(error) > (DRIVING_ERROR if self.drive.speed else STANDING_ERROR):
            return _turn(error, TURN_RATE)
        curvature = 2 * math.sin(error) / max(distance, _SPACING)
        radius = 1 / max(abs(curvature), 1e-6)
        speed = max(self._speed * min(1.0, radius / SLOW_RADIUS, left / SLOW_RADIUS), CREEP)
        speed = min(speed, self._speed, TURN_RATE * radius)
        braking = self.drive.speed**2 / (2 * ACCELERATION) + CREEP
        if self._is_blocked(curvature, max(braking, min(distance, speed, left - XY_TOLERANCE))):
            self.goal.blocked += 1
            patient = self.goal.blocked * BEAT <= PATIENCE_SECONDS
            return _STILL if patient else self.abort(PATIENCE_EXCEEDED)
        self.goal.blocked = 0
        return speed, speed * curvature

    def _is_blocked(self, curvature: float, reach: float) -> bool:
        """Whether the arc leads too near a point of the scan. It may always lead away from one."""
        drive, limit = self.drive, self._radius + MARGIN
        points = self._obstacles() - complex(drive.x, drive.y)
        points = points[np.abs(points) < reach + limit]
        if not len(points):
            return False
        along = np.linspace(0, reach, math.ceil(reach / 0.05) + 1)
        arc = along * np.exp(1j * (drive.yaw + curvature * along / 2))
        gaps = np.abs(points - arc[:, None]).min(1)
        return bool(gaps[1:].min() < min(limit, gaps[0]))

    def _makes_progress(self) -> bool:
        goal, here = self.goal, [self.drive.x, self.drive.y]
        goal.stalled += 1
        if goal.anchor is None or math.dist(goal.anchor, here) > PROGRESS_METRES:
            goal.anchor, goal.stalled = here, 0
        return goal.stalled * BEAT <= PROGRESS_SECONDS

    def state(self) -> dict[str, Any]:
        return {"drive": asdict(self.drive), "goal": asdict(self.goal)}

    def restore(self, state: dict[str, Any]) -> None:
        self.drive, self.goal = Drive(**state["drive"]), Goal(**state["goal"])
        self._path = _evenly_spaced(np.array(self.goal.points, float).reshape(-1, 2))


def _turn(error: float, top_rate: float) -> Velocities:
    """On the spot, and slowly enough to stop in time."""
    rate = min(top_rate, math.sqrt(YAW_ACCELERATION * abs(error)), abs(error) / (2 * BEAT))
    return 0.0, math.copysign(rate, error)


def _evenly_spaced(points: np.ndarray) -> np.ndarray:
    path = points[:, 0] + 1j * points[:, 1]
    if not len(path):
        return path
    along = np.append(0, np.abs(np.diff(path)).cumsum())
    return np.interp(np.append(np.arange(0, along[-1], _SPACING), along[-1]), along, path)
