"""The rules for what goes out: when a waypoint may be sent, stopping, and repeating the answer."""

from __future__ import annotations

import math
from typing import Any, Protocol

from xiao_hei_vln.messages import (
    NumericalResponse,
    ObjectReferenceResponse,
    OdomPose,
    VLMOutput,
    Waypoint,
    WaypointPathResponse,
)
from xiao_hei_vln.ros.sensors import SensorCache

Answer = NumericalResponse | ObjectReferenceResponse

# A little under a second, so that it falls on every second tick at 2 Hz.
REPEAT_SECONDS = 0.9
ARRIVED_METRES = 0.5
# A waypoint this near to the last pose is the agent's own stop, made after the odometry had died.
BLIND_STOP_METRES = 0.8
# After this many tries the node lets go, so that a person can drive the robot away.
MOST_REPEATS = 20


class Publishers(Protocol):
    """The topics, as the loop sees them."""

    def waypoint(self, waypoint: Waypoint) -> None: ...

    def answer(self, answer: Answer) -> None: ...

    def report(self, report: dict[str, Any]) -> None:
        """The JSON of `xiao_hei/answer`, which a competition run does not have."""

    def withdraw_answer(self) -> None:
        """Make sure that no later subscriber gets the last answer."""

    def watched(self) -> bool:
        """Whether anyone, such as RViz, listens to `view`."""

    def view(self, view: Any) -> None: ...


class Outputs:
    """`send`, `finish` and `stop` say what is wanted, and `flush` publishes what is due.

    Attributes:
        driving: The last waypoint was the agent's, and no stop has been asked for since.
    """

    def __init__(self, publishers: Publishers, sensors: SensorCache) -> None:
        self._publishers, self._sensors = publishers, sensors
        self.driving = False
        self._waypoint: Waypoint | None = None
        self._sends_left = self._stops_left = 0
        self._stop_even_blind = False
        self._answer: Answer | None = None
        self._answered_at = -math.inf

    @property
    def stopping(self) -> bool:
        return self._stops_left > 0

    def send(self, output: VLMOutput) -> None:
        if isinstance(output, WaypointPathResponse):
            self._waypoint, self._sends_left, self._stops_left = output.waypoints[0], 1, 0
        elif isinstance(output, NumericalResponse | ObjectReferenceResponse):
            self._answer, self._answered_at = output, -math.inf

    def finish(self, answer: VLMOutput | None) -> None:
        """An instruction ends where the robot stands, unless its last waypoint lies elsewhere."""
        self.stop()
        if answer is None:
            return
        if not isinstance(answer, WaypointPathResponse):
            self.send(answer)
        elif not self._is_at(answer.waypoints[0]):
            self.send(answer)
            self._sends_left = MOST_REPEATS

    def stop(self) -> None:
        self._sends_left, self._stops_left = 0, MOST_REPEATS
        self._stop_even_blind |= self.driving
        self.driving = False

    def forget_answer(self) -> None:
        if self._answer is not None:
            self._answer = None
            self._publishers.withdraw_answer()

    def flush(self, now: float) -> None:
        # A subscriber with the default QoS gets nothing that was sent before it connected.
        if self._answer is not None and now - self._answered_at >= REPEAT_SECONDS:
            self._publishers.answer(self._answer)
            self._answered_at = now
        # The converter searches its terrain on every waypoint, without checking that it has any.
        if not self._sensors.has_arrived("terrain"):
            return
        if self._waypoint is not None and self._sends_left:
            self._publishers.waypoint(self._waypoint)
            self.driving, self._stop_even_blind = True, False
            done = self._is_at(self._waypoint) or self._sensors.pose(now) is None
            self._sends_left = 0 if done else self._sends_left - 1
        elif self._stops_left:
            self._send_stop(self._sensors.pose(now))

    def _send_stop(self, pose: OdomPose | None) -> None:
        """The robot's own position. It coasts, so one stop may leave it outside the goal."""
        # Without odometry, where it was last seen is safer than wherever it was heading.
        stopped = self._waypoint is not None and self._is_at(self._waypoint, BLIND_STOP_METRES)
        blind = self._stop_even_blind and not stopped
        place = pose or (self._sensors.last_pose() if blind else None)
        if place is not None:
            self._publishers.waypoint(Waypoint(x=place.xy[0], y=place.xy[1], heading=place.yaw))
            self._stop_even_blind = False
            self._stops_left = 0 if pose and self._sensors.at_rest() else self._stops_left - 1

    def _is_at(self, waypoint: Waypoint, metres: float = ARRIVED_METRES) -> bool:
        pose = self._sensors.last_pose()
        return pose is not None and math.dist(pose.xy, (waypoint.x, waypoint.y)) < metres
