"""The mecanum base and its path follower. It has exact odometry and no collision physics."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.sim.planner import Course

SPEED = 0.875
ACCELERATION = 2.0
YAW_GAIN = 3.0
MAX_YAW_RATE = math.radians(80)
SLOW_DOWN_DISTANCE = 0.875
SLIDE_DISTANCE = 0.6
HEADING_TOLERANCE, SLIDE_TOLERANCE = 0.3, 1.5
# The pose is a whole number of these parts of a metre or radian, so it is saved exactly.
RESOLUTION = 10_000


def _snap(value: float) -> float:
    return round(value * RESOLUTION) / RESOLUTION


@dataclass
class Vehicle:
    position: complex = 0j
    yaw: float = 0.0
    velocity: complex = 0j
    yaw_rate: float = 0.0

    def follow(self, course: Course | None, seconds: float) -> None:
        """Turn in place until it faces the course, then drive. With no course, brake."""
        wanted, self.yaw_rate = 0j, 0.0
        if course is not None:
            error = wrap_angle(course.direction - self.yaw)
            self.yaw_rate = max(-MAX_YAW_RATE, min(MAX_YAW_RATE, YAW_GAIN * error))
            sliding = course.length < SLIDE_DISTANCE
            if abs(error) < (SLIDE_TOLERANCE if sliding else HEADING_TOLERANCE):
                speed = SPEED * min(1.0, course.length / SLOW_DOWN_DISTANCE)
                wanted = cmath.rect(speed, course.direction)
        change, most = wanted - self.velocity, ACCELERATION * seconds
        self.velocity = (
            wanted if abs(change) <= most else self.velocity + change * most / abs(change)
        )
        moved = self.position + self.velocity * seconds
        self.position = complex(_snap(moved.real), _snap(moved.imag))
        self.yaw = _snap(wrap_angle(self.yaw + self.yaw_rate * seconds))
