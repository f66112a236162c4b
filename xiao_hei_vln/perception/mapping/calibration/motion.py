"""The robot's recent poses, which tell where it was a little before or after an image's stamp."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import OdomPose

_KEPT = 64
_SAME_MOMENT = 0.05  # seconds
_LONGEST_GAP = 1.1  # seconds; poses farther apart say nothing of the motion between them
_LONGEST_PAUSE = 3.0


class RecentMotion:
    """Odometry's twist is exact but brief, and may be absent. The next pose tells what followed."""

    def __init__(self) -> None:
        self.poses: deque[OdomPose] = deque(maxlen=_KEPT)

    def add(self, pose: OdomPose) -> None:
        if not self.poses or pose.header.stamp != self.poses[-1].header.stamp:
            self.poses.append(pose)

    def is_recent(self, pose: OdomPose) -> bool:
        """Whether the pose follows on from the last one."""
        last = self.poses[-1].header.seconds if self.poses else -math.inf
        return pose.header.seconds - last < _LONGEST_PAUSE

    def clear(self) -> None:
        self.poses.clear()

    def moves(self, pose: OdomPose, delays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the robot had moved from `pose` after each of N delays, in seconds.

        Returns:
            N x 3 of x, y and yaw, and the standard deviation of each turn.
        """
        sides = [self._mean_rate(pose, side) for side in (-1, 1)]
        twist = self._twist(pose)
        if twist is None:
            twist = np.mean([side[1] for side in sides if side] or [np.zeros(3)], axis=0)
        moves, doubt = np.zeros((len(delays), 3)), np.zeros(len(delays))
        for side, chosen in zip(sides, (delays < 0, delays > 0), strict=True):
            gap, mean = side or (_LONGEST_GAP, twist)
            seconds = delays[chosen, None]
            moves[chosen] = seconds * (twist + (mean - twist) * np.minimum(abs(seconds) / gap, 1))
            unsteady = abs(mean[2] - twist[2]) if side else abs(twist[2])
            doubt[chosen] = np.abs(delays[chosen]) * (0.5 * unsteady + 0.1 * abs(twist[2]))
        return moves, doubt

    def _twist(self, pose: OdomPose) -> np.ndarray | None:
        """None for all zeros too, which is what odometry without a twist publishes."""
        now = pose.header.seconds
        for each in (pose, *self.poses):
            linear, angular = each.linear_velocity, each.angular_velocity
            if linear and angular and abs(each.header.seconds - now) < _SAME_MOMENT:
                velocity = complex(linear.x, linear.y) * np.exp(1j * each.yaw)
                twist = np.array([velocity.real, velocity.imag, angular.z])
                return twist if twist.any() and np.isfinite(twist).all() else None
        return None

    def _mean_rate(self, pose: OdomPose, side: int) -> tuple[float, np.ndarray] | None:
        """The seconds to the nearest pose on one side of it, and the mean twist over them."""
        gaps = [(side * (each.header.seconds - pose.header.seconds), each) for each in self.poses]
        usable = [pair for pair in gaps if _SAME_MOMENT < pair[0] < _LONGEST_GAP]
        if not usable:
            return None
        gap, other = min(usable, key=lambda pair: pair[0])
        step = complex(*other.xy) - complex(*pose.xy)
        return gap, np.array([step.real, step.imag, wrap_angle(other.yaw - pose.yaw)]) / gap * side
