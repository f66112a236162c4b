"""The object map of a drive that has already happened, and the rules' answer from it."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.errors import DetectorError, InputError, XiaoHeiError
from xiao_hei_vln.evals.replay.ground import Ground
from xiao_hei_vln.geometry import Vec3
from xiao_hei_vln.graph.events import Listener, Look
from xiao_hei_vln.graph.perceive import SAME_PLACE
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import (
    ImageFrame,
    NumericalResponse,
    ObjectReferenceResponse,
    OdomPose,
    VLMInput,
)
from xiao_hei_vln.mission.workspace import Maps, Workspace
from xiao_hei_vln.tools.answers import object_answer

log = logging.getLogger(__name__)

_MOST_FAILURES_IN_A_ROW = 3
_MOST_NAMED = 10


class Survey:
    """It does what the agent's `perceive` does, but has no say in where the robot goes.

    Args:
        spacing: The least distance, in metres, between two places that are looked from.
        has_terrain: Without terrain maps, the floor is found in the lidar.
    """

    def __init__(
        self,
        detector: Detector,
        labels: Sequence[str],
        camera_offset: Vec3,
        *,
        task: Task | None = None,
        spacing: float = SAME_PLACE,
        has_terrain: bool = True,
    ) -> None:
        self.space = Workspace(Maps.empty(camera_offset))
        self.space.task = task
        self.seconds = 0.0
        self.listeners: list[Listener] = []
        self._detector, self._labels, self._spacing = detector, labels, spacing
        self._ground = None if has_terrain else Ground()
        self._failures = 0
        self._outage: DetectorError | None = None
        self._has_scan = False
        self._last_stamp: float | None = None

    def run(self, snapshots: Iterable[VLMInput]) -> None:
        """Raises DetectorError or InputError if it could not look, which is not seeing nothing."""
        last = None
        for last in snapshots:
            self._add(last)
        if self._outage and not self.space.looks:
            raise self._outage
        if last is None or not self.space.looks:
            raise InputError(f"no image could be used, as {self._obstacle()}")
        self._tell(last)

    def answer(self) -> NumericalResponse | ObjectReferenceResponse:
        space, task, target = self.space, self.space.task, self.space.solution.target
        assert task and task.target and target
        if task.kind == "numerical":
            items = [space.known[each.object_ids[0]] for each in target.chosen]
            names = [f"{item.label} {item.object_id}" for item in items[:_MOST_NAMED]]
            counted = ", ".join(names + ["..."] * (len(items) > _MOST_NAMED)) or "nothing"
            unseen = f" Never seen: {', '.join(target.missing)}." if target.missing else ""
            rationale = f"Counted {counted}, from {len(space.looks)} places.{unseen}"
            return NumericalResponse(value=len(items), rationale=rationale)
        if not target.candidates:
            raise XiaoHeiError(f"no {task.target.noun} was seen from {len(space.looks)} places")
        best = (target.chosen or target.candidates)[0]
        rationale = f"The best fit, at {best.score:.2f}: {best.why}."
        return object_answer(space.known[best.object_ids[0]], rationale)

    def _add(self, snapshot: VLMInput) -> None:
        space, scan, pose = self.space, snapshot.registered_scan, snapshot.pose
        if pose is None:
            return
        self.seconds = snapshot.seconds
        if self._ground and scan:
            terrain = self._ground.terrain(scan, pose)
            snapshot = snapshot.model_copy(update={"terrain_local": terrain})
        space.maps.add(snapshot)
        space.move_to(pose)
        self._has_scan |= bool(scan and len(scan.points))
        frame, taken_at = snapshot.image, snapshot.image_pose or pose
        if frame and self._wants_look(frame, taken_at):
            self._look(frame, taken_at, snapshot.tick_id)
        self._tell(snapshot)

    def _wants_look(self, frame: ImageFrame, pose: OdomPose) -> bool:
        ready = self._has_scan and self.space.maps.floor.floor_z is not None
        repeated = bool(self._last_stamp) and frame.header.seconds == self._last_stamp
        return ready and not repeated and self.space.distance_to_looks(pose.xy) >= self._spacing

    def _look(self, frame: ImageFrame, pose: OdomPose, tick_id: int) -> None:
        space = self.space
        try:
            detections = self._detector.detect(frame, self._labels)
        except DetectorError as error:
            self._failures, self._outage = self._failures + 1, error
            if self._failures == _MOST_FAILURES_IN_A_ROW:
                raise
            if space.looks:
                log.warning("The image at %.1f s is left out: %s", self.seconds, error)
            return
        self._failures, self._outage, self._last_stamp = 0, None, frame.header.seconds
        space.maps.objects.observe(frame, pose, detections, self._labels, tick_id)
        space.looks.append(pose.xy)
        space.solve()
        for listener in self.listeners:
            listener.looked(Look(self.seconds, frame, pose, detections), space)

    def _tell(self, snapshot: VLMInput) -> None:
        target = self.space.solution.target
        state = State(question="", outage=str(self._outage) if self._outage else None)
        if target:
            state["candidates"] = [{"id": each.object_ids[0]} for each in target.chosen]
            state["confidence"] = round(float(target.confidence), 2)
        for listener in self.listeners:
            listener.ticked(snapshot, state, self.space)

    def _obstacle(self) -> str:
        if self.space.pose is None:
            return "no odometry was recorded at the time of any"
        if not self._has_scan:
            return "no lidar sweep could be read"
        if self.space.maps.floor.floor_z is None:
            return "no floor was found"
        return "none could be read, or none is stamped within the odometry's times"
