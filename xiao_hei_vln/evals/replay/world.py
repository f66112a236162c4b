"""A drive that has already happened, as a world for the agent's own loop."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

from xiao_hei_vln.errors import DetectorError, InputError, XiaoHeiError
from xiao_hei_vln.evals.replay.ground import Ground
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import ChallengeQuestion, Stamp, VLMInput, VLMOutput
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.settings import Settings

log = logging.getLogger(__name__)

_TICKS_TO_ANSWER = 6
_SECONDS_TO_ANSWER = 600.0
_MOST_FAILURES_IN_A_ROW = 3


class RecordedWorld:
    """It ignores waypoints. After its last snapshot the robot stands still, to give its answer.

    Args:
        has_terrain: Without terrain maps, the floor is found in the lidar.
        on_end: Called once the recording has no more to show.
    """

    def __init__(
        self,
        snapshots: Iterable[VLMInput],
        question: str,
        *,
        has_terrain: bool,
        on_end: Callable[[], None],
    ) -> None:
        self._snapshots, self._question, self._on_end = iter(snapshots), question, on_end
        self._ground, self._has_terrain = Ground(), has_terrain
        self._ticks = self._ticks_after_end = 0
        self.seconds = 0.0
        self._last = VLMInput(tick_id=0, tick_time=Stamp())
        self._present: VLMInput | None = None

    def sense(self) -> VLMInput | None:
        if self._present is None and self._ticks_after_end < _TICKS_TO_ANSWER:
            question = ChallengeQuestion(text=self._question)
            self._present = self._next().model_copy(update={"question": question})
        return self._present

    def act(self, output: VLMOutput | None, *, final: bool) -> None:
        self._ticks, self._present = self._ticks + 1, None

    def state(self) -> dict[str, Any]:
        return {"ticks": self._ticks}

    def restore(self, state: dict[str, Any]) -> None:
        """Play a new world forward to a saved tick."""
        for _ in range(state["ticks"]):
            self.sense()
            self.act(None, final=False)

    def _next(self) -> VLMInput:
        snapshot = next(self._snapshots, None)
        if snapshot is None:
            self._on_end()
            self._ticks_after_end += 1
            now = Stamp.from_seconds(self.seconds + self._ticks_after_end)
            return VLMInput(tick_id=self._last.tick_id, tick_time=now, pose=self._last.pose)
        scan, pose = snapshot.registered_scan, snapshot.pose
        if scan and pose and not self._has_terrain:
            terrain = self._ground.terrain(scan, pose)
            snapshot = snapshot.model_copy(update={"terrain_local": terrain})
        self.seconds = snapshot.seconds
        self._last = snapshot if pose else self._last
        return snapshot


class OutageWatch(Listener):
    """A robot must answer whatever happens. A replay had better stop and say what is wrong."""

    def __init__(self) -> None:
        self._failures = 0
        self._failed_at: float | None = None

    def ticked(self, snapshot: VLMInput, state: State, space: Workspace) -> None:
        if not (outage := state.get("outage")):
            self._failures = 0
        elif state["look_failed_at"] != self._failed_at:
            self._failures, self._failed_at = self._failures + 1, state["look_failed_at"]
            if self._failures == _MOST_FAILURES_IN_A_ROW:
                raise DetectorError(outage)
            if space.looks:
                log.warning("The image at %.1f s is left out: %s", snapshot.seconds, outage)


def replay_task(question: str) -> Task:
    task = parse_question(question)
    if task.kind == "instruction_following":
        raise InputError("a recording cannot be driven; ask for a count or for an object")
    return task


def with_time_for(settings: Settings, seconds: float) -> Settings:
    """A recording is played to its end, however long it is."""
    return settings.model_copy(update={"time_limit": seconds + _SECONDS_TO_ANSWER})


def check_seen(space: Workspace) -> None:
    """Raises if nothing could be looked at, or the object was never seen: both are no answer."""
    if not space.looks:
        if outage := space.state.get("outage"):
            raise DetectorError(outage)
        raise InputError(f"no image could be used, as {_obstacle(space)}")
    task, target = space.task, space.solution.target
    if (
        task
        and task.target
        and task.kind == "object_reference"
        and target
        and not target.candidates
    ):
        raise XiaoHeiError(f"no {task.target.noun} was seen from {len(space.looks)} places")


def _obstacle(space: Workspace) -> str:
    if space.pose is None:
        return "no odometry was recorded at the time of any"
    if not space.observations.has_scan:
        return "no lidar sweep or depth image could be read"
    if space.maps.floor.floor_z is None:
        return "no floor was found"
    return "none could be read, or none is stamped within the odometry's times"
