"""The mecanum base and its path follower. It has exact odometry and no collision physics."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.sim.base_stack.planner import Path

HALF_WIDTH = 0.25
TOP_SPEED = 0.875  # Its paths are too short to allow more than 0.78 m/s.
ACCELERATION = 2.0
YAW_GAIN = 3.0
MAX_YAW_RATE = math.radians(80)
LOOK_AHEAD = 0.5
SLOW_DOWN_DISTANCE = 0.875
STOP_DISTANCE = 0.3
HEADING_TOLERANCE, SLIDE_TOLERANCE = 0.3, 1.5
# The pose is a whole number of these parts of a metre or radian, so it is saved exactly.
RESOLUTION = 10_000
_PATH_STEP = 0.01


def snap(value: float) -> float:
    return round(value * RESOLUTION) / RESOLUTION


@dataclass
class Vehicle:
    position: complex = 0j
    yaw: float = 0.0
    velocity: complex = 0j
    yaw_rate: float = 0.0

    def follow(self, path: Path | None, seconds: float, *, may_drive: bool = True) -> None:
        """Turn in place until it faces the path, then drive. With no path, brake.

        It always moves towards the path, so a robot that is braking for a turn slides sideways.
        """
        wanted, direction, self.yaw_rate = 0.0, cmath.phase(self.velocity), 0.0
        if path is not None:
            distance, direction = cmath.polar(self._target(path) - self.position)
            error = wrap_angle(direction - self.yaw)
            tolerance = SLIDE_TOLERANCE if distance < LOOK_AHEAD - 1e-6 else HEADING_TOLERANCE
            if distance > STOP_DISTANCE and abs(error) > 1e-3:
                self.yaw_rate = max(-MAX_YAW_RATE, min(MAX_YAW_RATE, YAW_GAIN * error))
            if may_drive and distance > STOP_DISTANCE and abs(error) < tolerance:
                left = abs(path.point(path.length) - self.position)
                wanted = TOP_SPEED * path.rate * min(1.0, left / SLOW_DOWN_DISTANCE)
        before, most = abs(self.velocity), ACCELERATION * seconds
        speed = max(before - most, min(before + most, wanted))
        self.velocity = cmath.rect(speed, direction)
        moved = self.position + cmath.rect((before + speed) / 2 * seconds, direction)
        self.position = complex(snap(moved.real), snap(moved.imag))
        self.yaw = snap(wrap_angle(self.yaw + self.yaw_rate * seconds))

    def _target(self, path: Path) -> complex:
        """The first point of the path that is a look-ahead away, or else its end."""
        reach = LOOK_AHEAD
        while reach < path.length and abs(path.point(reach) - self.position) < LOOK_AHEAD - 1e-6:
            reach += _PATH_STEP
        return path.point(min(reach, path.length))
