"""Puts sweeps and images where they were really taken, and objects where the odometry has them."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.perception.mapping.calibration.registration import Shift
from xiao_hei_vln.perception.mapping.geometry.depth import DepthImage
from xiao_hei_vln.perception.mapping.storage import MapState
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.scene_graph import SceneObject

log = logging.getLogger(__name__)

_REPORT_STEP = 0.01  # metres of drift after which the reported boxes move, and are solved afresh
_OLDEST_IMAGE = 5.0  # seconds


class Locator:
    """Its estimates are kept in `state`, and so are saved with the map."""

    def __init__(self, state: MapState, camera_offset: Sequence[float]) -> None:
        self._state, self._camera_offset = state, np.array(camera_offset, dtype=float)
        self._moved: dict[int, tuple[SceneObject, SceneObject]] = {}

    def add_sweep(self, points: np.ndarray, pose: OdomPose, floor_z: float) -> None:
        """Match N x 3 returns in the odometry's frame to the memory, and add them to it."""
        memory, registration = self._state.memory, self._state.registration
        # Sweeps that are far apart in time are a survey's, whose poses do not drift.
        streaming = self._state.motion.is_recent(pose)
        if streaming and registration.match(points, pose.xy, pose.yaw, memory, floor_z):
            self._state.motion.clear()
            registration.jumped_at = pose.header.seconds
        self._state.motion.add(pose)
        shift = registration.shift
        memory.add(shift.points(points), shift.points(np.array(pose.position.as_tuple())), floor_z)
        if shift.apart(registration.reported, pose.xy) > _REPORT_STEP:
            registration.reported = shift
            self._moved.clear()

    def can_place(self, pose: OdomPose) -> bool:
        """False for a wild pose, and for one from before a jump, whose frame is gone."""
        before_jump = 0 < self._state.registration.jumped_at - pose.header.seconds < _OLDEST_IMAGE
        return not before_jump and bool(np.isfinite(self._stamped(pose).origin).all())

    def camera_at(self, pose: OdomPose) -> Camera:
        """In the odometry's frame."""
        stamped = Camera.at(pose, self._camera_offset)
        return self._state.alignment.predict(stamped, pose, self._state.motion)

    def depth_at(self, pose: OdomPose, rgb: np.ndarray | None = None) -> DepthImage:
        """The lidar's memory as the camera saw it. An image first has its say on from where."""
        alignment, stamped = self._state.alignment, self._stamped(pose)
        returns, before = self._state.memory.around(stamped.origin), alignment.estimate
        guess = alignment.predict(stamped, pose, self._state.motion)
        depth = DepthImage.render(guess, returns)
        if rgb is None:
            return depth
        camera = alignment.update(stamped, pose, self._state.motion, depth, rgb)
        if alignment.estimate.differs_from(before):
            log.info("The camera against the lidar: %s", alignment.estimate)
        if np.allclose(camera.origin, guess.origin) and np.allclose(
            camera.rotation, guess.rotation
        ):
            return depth
        return DepthImage.render(camera, returns)

    def in_odometry(self, report: SceneObject) -> SceneObject:
        """The report in the odometry's frame.

        The same instance comes back while nothing changes, so callers can compare by identity.
        """
        shift = self._state.registration.reported.inverse()
        if shift == Shift():
            return report
        if self._moved.get(report.object_id, (None,))[0] is not report:
            seen_from = tuple(map(shift, report.seen_from))
            moved = replace(report, box=shift.box(report.box), seen_from=seen_from)
            self._moved[report.object_id] = report, moved
        return self._moved[report.object_id][1]

    def _stamped(self, pose: OdomPose) -> Camera:
        return self._state.registration.shift.camera(Camera.at(pose, self._camera_offset))
