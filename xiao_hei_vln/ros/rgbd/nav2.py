"""The rules for Nav2's goals, with no ROS in them: one at a time, and none left running."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from xiao_hei_vln.messages import FollowPath, GoalStatus, OdomPose, Spin, Waypoint
from xiao_hei_vln.ros.logs import Throttle

log = logging.getLogger(__name__)

Action = Literal["follow_path", "spin"]
GoalState = Literal["pending", "running", "rejected", "succeeded", "aborted", "canceled"]

# For a server to appear, to accept a goal, or to confirm that the last one is cancelled.
REPLY_SECONDS = 3.0
# Nav2 sends feedback at 10 Hz or more. Nothing else tells a client that its server has died.
SILENCE_SECONDS = 3.0
RECANCEL_SECONDS = 0.5
# A silent goal is taken to be gone after this long: once it is unwanted, or if never accepted.
FORGET_SECONDS, PENDING_SECONDS = 5.0, 60.0


class Goal(Protocol):
    """One that was sent. `feedbacks` counts its feedback, and `error` is Nav2's reason."""

    feedbacks: int
    error: str

    def state(self) -> GoalState: ...
    def cancel(self) -> None: ...


class Servers(Protocol):
    def problem(self, action: Action) -> str | None:
        """Why no goal can be sent now."""

    def follow_path(self, waypoints: Sequence[Waypoint]) -> Goal: ...
    def spin(self, radians: float) -> Goal: ...


@dataclass(eq=False)
class _Order:
    command: FollowPath | Spin
    given_at: float
    status: GoalStatus = "active"
    sent: bool = False

    @property
    def action(self) -> Action:
        return "spin" if isinstance(self.command, Spin) else "follow_path"


@dataclass(eq=False)
class _Flight:
    order: _Order
    goal: Goal
    heard_at: float
    feedbacks: int = 0
    stale_since: float = -math.inf
    unwanted: bool = False
    cancelled_at: float = -math.inf


class Nav2Client:
    """Any thread says what is wanted. `poll` alone talks to the servers, as rclpy requires.

    Args:
        pose: The base's newest, from which a Spin's angle is measured.
    """

    def __init__(
        self, servers: Servers, pose: Callable[[], OdomPose | None], clock: Callable[[], float]
    ) -> None:
        self._servers, self._pose, self._clock = servers, pose, clock
        self._lock = threading.Lock()
        self._order: _Order | None = None
        self._flights: list[_Flight] = []
        self._reminders = Throttle(10.0)

    @property
    def status(self) -> GoalStatus:
        """Of the newest goal alone, so one that was replaced is never seen to abort."""
        return order.status if (order := self._order) else "idle"

    @property
    def is_quiet(self) -> bool:
        """Whether every goal that was sent is known to have ended."""
        with self._lock:
            return not self._flights

    def send(self, command: FollowPath | Spin) -> None:
        with self._lock:
            self._order = _Order(command, self._clock())

    def stop(self) -> None:
        with self._lock:
            self._order = None

    def abort(self, reason: str, status: GoalStatus = "aborted") -> None:
        """A stop that the agent did not ask for. It sees `status`, and tries again."""
        with self._lock:
            if self._order:
                self._end(self._order, status, reason)

    def poll(self) -> None:
        with self._lock:
            now, order = self._clock(), self._order
            self._flights = [flight for flight in self._flights if self._follow(flight, now)]
            if order and order.status == "active" and not order.sent:
                self._dispatch(order, now)
            for flight in reversed(self._flights):  # Nav2 stops for the newest goal's cancel
                if not self._is_wanted(flight):
                    flight.unwanted = True
                    due = now - flight.cancelled_at >= RECANCEL_SECONDS
                    if due and flight.goal.state() == "running":
                        flight.cancelled_at = now
                        flight.goal.cancel()

    def _follow(self, flight: _Flight, now: float) -> bool:
        """Pass a goal's news on to its order. False once there will be no more."""
        order, goal, state = flight.order, flight.goal, flight.goal.state()
        if goal.feedbacks != flight.feedbacks:
            flight.feedbacks, flight.heard_at = goal.feedbacks, now
        if state == "succeeded":
            self._end(order, "succeeded")
        elif state == "rejected":
            self._end(order, "rejected", "the server refused it. Is Nav2 active yet?")
        elif state in ("aborted", "canceled"):
            self._end(order, "aborted", goal.error or f"Nav2 reports it {state}")
        elif state == "pending" and now - flight.heard_at > REPLY_SECONDS:
            self._end(order, "rejected", "the server does not reply")
        elif self._servers.problem(order.action):
            self._end(order, "aborted", "the server has gone")
        elif goal.feedbacks and now - flight.heard_at > SILENCE_SECONDS:
            self._end(order, "aborted", "the server has fallen silent")
        if state == "pending":  # a server that was stuck may yet accept it, and drive
            flight.stale_since = now
            return now - flight.heard_at < PENDING_SECONDS
        if order is self._order and order.status == "active":
            flight.stale_since = now
        return (
            state == "running" and now - max(flight.stale_since, flight.heard_at) < FORGET_SECONDS
        )

    def _is_wanted(self, flight: _Flight) -> bool:
        """A path is left for the next to replace, since a cancel would stop the robot."""
        order = self._order
        if order is None or order.status != "active" or flight.unwanted:
            return False
        replaced = flight.order.action == order.action == "follow_path"
        return flight.order is order or (replaced and flight.order.status == "active")

    def _dispatch(self, order: _Order, now: float) -> None:
        obstacle, pose = self._servers.problem(order.action), self._pose()
        # A late cancel would end the new goal too, and two actions would both send velocities.
        alive = [
            f for f in self._flights if f.goal.state() == "running" or f.order.status == "active"
        ]
        if not all(map(self._is_wanted, alive)):
            obstacle = obstacle or "the last goal has not ended"
        if obstacle or pose is None:
            if now - order.given_at > REPLY_SECONDS:
                self._end(order, "rejected", obstacle or "the robot's pose is not known")
            return
        if isinstance(order.command, Spin):
            turn = math.remainder(order.command.waypoints[0].heading - pose.yaw, math.tau)
            goal = self._servers.spin(turn)
        else:
            goal = self._servers.follow_path(order.command.waypoints)
        order.sent = True
        self._flights.append(_Flight(order, goal, now))

    def _end(self, order: _Order, status: GoalStatus, reason: str = "") -> None:
        if order.status != "active":
            return
        order.status = status
        if reason and order is self._order and self._reminders.due(reason, self._clock()):
            log.warning("The %s goal is %s: %s", order.action, status, reason)
