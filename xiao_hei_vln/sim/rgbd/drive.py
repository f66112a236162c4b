"""A differential drive, with the limits of Nav2's velocity smoother."""

from __future__ import annotations

import cmath
from dataclasses import dataclass

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.sim.base_stack.vehicle import snap

ACCELERATION = 2.5
YAW_ACCELERATION = 3.2


@dataclass
class Drive:
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0
    speed: float = 0.0
    yaw_rate: float = 0.0

    def move(self, speed: float, yaw_rate: float, seconds: float) -> None:
        """Approach these velocities as fast as the limits allow."""
        self.speed = _towards(self.speed, speed, ACCELERATION * seconds)
        self.yaw_rate = _towards(self.yaw_rate, yaw_rate, YAW_ACCELERATION * seconds)
        turn = self.yaw_rate * seconds
        step = cmath.rect(self.speed * seconds, self.yaw + turn / 2)
        self.x, self.y = snap(self.x + step.real), snap(self.y + step.imag)
        self.yaw = snap(wrap_angle(self.yaw + turn))


def _towards(value: float, wanted: float, most: float) -> float:
    return max(value - most, min(value + most, wanted))
