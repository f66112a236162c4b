"""Odometry that drifts, and with it the robot's whole map frame."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.geometry import Box, wrap_angle
from xiao_hei_vln.messages import ObjectReferenceResponse, Vector3, VLMOutput
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.sensors.lidar import Pose


@dataclass(frozen=True)
class Drift:
    """The rigid motion from the scene's frame to the frame that the robot believes in."""

    turn: float = 0.0
    shift: complex = 0j

    def believed(self, point: complex) -> complex:
        return point * cmath.rect(1, self.turn) + self.shift

    def true(self, point: complex) -> complex:
        return (point - self.shift) * cmath.rect(1, -self.turn)

    def believed_pose(self, pose: Pose) -> Pose:
        if self == Drift():
            return pose
        at = self.believed(complex(*pose[:2]))
        return at.real, at.imag, wrap_angle(pose[2] + self.turn)

    def believed_points(self, points: np.ndarray) -> np.ndarray:
        """Rows that start with x and y."""
        moved, turn = points.copy(), cmath.rect(1, self.turn)
        x, y = points[:, 0], points[:, 1]
        moved[:, 0] = x * turn.real - y * turn.imag + self.shift.real
        moved[:, 1] = x * turn.imag + y * turn.real + self.shift.imag
        return moved

    def true_box(self, box: Box) -> Box:
        at = self.true(complex(*box.xy))
        return replace(
            box, center=(at.real, at.imag, box.center[2]), heading=box.heading - self.turn
        )

    def true_answer(self, answer: VLMOutput | None) -> VLMOutput | None:
        """The answer with its box, if it has one, in the scene's frame."""
        if not isinstance(answer, ObjectReferenceResponse):
            return answer
        box = self.true_box(Box(answer.center.as_tuple(), answer.size.as_tuple(), answer.heading))
        return answer.model_copy(update={"center": Vector3.of(box.center), "heading": box.heading})


class Odometry:
    """The drift at each sweep. It follows from the true poses, so it need not be saved."""

    def __init__(self, faults: Faults, poses: Sequence[Pose] = ()) -> None:
        self._scale, self._turn = faults.odometry_scale, faults.odometry_turn
        self._position = 0j
        self.drifts: list[Drift] = []
        for pose in poses:
            self.add(pose)

    def add(self, pose: Pose) -> None:
        drift = self.drifts[-1] if self.drifts else Drift()
        position = complex(*pose[:2])
        step = position - self._position
        if step and (self._scale or self._turn):
            believed = drift.believed(position + self._scale * step)
            turn = drift.turn + self._turn * abs(step)
            drift = Drift(turn, believed - position * cmath.rect(1, turn))
        self._position = position
        self.drifts.append(drift)


def pose_between(poses: Sequence[Pose], place: float) -> Pose:
    """The pose at a fractional index, which is held within the list."""
    place = min(max(place, 0), len(poses) - 1)
    index, share = int(place), place % 1
    if not share:
        return poses[index]
    (x, y, yaw), (next_x, next_y, next_yaw) = poses[index : index + 2]
    turned = share * wrap_angle(next_yaw - yaw)
    return x + share * (next_x - x), y + share * (next_y - y), yaw + turned
