"""The navigator of a Nav2 robot: our own path, a few metres at a time, through FollowPath and Spin.

Nav2's controller knows only its 2D scan, and drives on if we die. So each piece is short, and is
checked at every tick against what the depth camera has shown.
"""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from scipy.spatial.distance import cdist

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import (
    FollowPath,
    OdomPose,
    Spin,
    Stop,
    VLMInput,
    Waypoint,
    WaypointPathResponse,
)
from xiao_hei_vln.navigation.floor_map import solid_points
from xiao_hei_vln.navigation.follower import Leg, Status
from xiao_hei_vln.robot.depth import SCAN_HEIGHT
from xiao_hei_vln.robot.profile import RobotProfile


@dataclass(frozen=True)
class Nav2Config:
    """Lengths are in metres, angles in radians and times in seconds.

    Attributes:
        spacing: Between a path's poses, since MPPI counts its look-ahead in them.
        piece: The most that is sent, and so the most that is driven after a crash.
        renew: A piece is replaced with this much left, before the controller aims for its end.
        tolerance: Nav2's default at a goal. A path that must be driven to its end runs on by it.
        turn_first: A larger turn is made on the spot, so that the camera sees the way first.
        facing: A heading that is this near is reached.
        guard, margin: The robot is stopped if so much of the path ahead has less room than this.
        astray: How far the controller may leave the path, where it knows nothing of table tops.
        patience: How long it may go without progress, and `retry` between rejected goals.
        least_returns: A depth image with fewer shows nothing, and the robot only turns.
    """

    spacing: float = 0.05
    piece: float = 2.5
    renew: float = 1.5
    tolerance: float = 0.25
    turn_first: float = 0.6
    facing: float = 0.25
    guard: float = 0.9
    margin: float = 0.03
    astray: float = 0.5
    patience: float = 7.0
    retry: float = 1.0
    least_returns: int = 100


NAV2 = Nav2Config()


@dataclass
class Progress:
    """All that is remembered of a leg.

    Attributes:
        index: How far along the path the robot is, and `sent_to` where the piece in hand ends.
        doing: The kind of goal that Nav2 has now: "path", "spin" or none.
        turns: How many spins have been sent at this `index`.
    """

    status: Status = "idle"
    index: int = 0
    sent_to: int = 0
    sent_at: float = -math.inf
    moved_at: float | None = None
    doing: str = ""
    turns: int = 0
    obstacles: list[list[float]] = field(default_factory=list)


class Nav2Navigator:
    """Arrival is judged by the pose, since Nav2 also reports success short of a blocked goal."""

    def __init__(self, profile: RobotProfile) -> None:
        self._radius = profile.radius
        self.leg: Leg | None = None
        self.pose: OdomPose | None = None
        self.is_turning = False
        self._progress, self._line, self._end = Progress(), np.empty((0, 2)), 0
        self._scanned = np.empty((0, 2))
        self._snapshot: VLMInput | None = None
        self._command: WaypointPathResponse | None = None

    @property
    def status(self) -> Status:
        return self._progress.status

    @property
    def at_rest(self) -> bool:
        return not self._progress.doing

    def follow(self, leg: Leg | None) -> None:
        if leg and self.leg and leg.serial == self.leg.serial:
            return
        before, drives = self._progress, leg is not None and len(leg.path) > 0
        self.leg = leg
        self._progress = Progress("driving" if drives else "idle", doing=before.doing and "old")
        if before.status != "stalled":  # or a person who has left would bar every new path
            self._progress.obstacles = before.obstacles
        if leg and drives:
            self._line, self._end = _line_along(leg)

    def save(self) -> dict[str, Any]:
        return {"progress": asdict(self._progress)}

    def restore(self, saved: dict[str, Any]) -> None:
        self._progress = TypeAdapter(Progress).validate_python(saved["progress"])

    def steer(self, snapshot: VLMInput, *, held: bool = False) -> WaypointPathResponse | None:
        if snapshot is not self._snapshot:  # a new leg may be steered by the same snapshot again
            self._snapshot, self._command = snapshot, None
            self._take_in(snapshot)
        if self.pose is None:
            return None
        if held := held or snapshot.pose is None:
            self._progress.moved_at = None  # that time is no stall
        drives = self.status == "driving" and not held
        command = self._drive(self.pose, snapshot) if drives else self._stop(self.pose)
        self._command = command or self._command
        return self._command

    def _take_in(self, snapshot: VLMInput) -> None:
        """Remember the obstacles nearby, which the camera loses as the robot comes up to them."""
        before, self.pose = self.pose, snapshot.pose or self.pose
        self.is_turning = bool(
            before and self.pose and abs(wrap_angle(self.pose.yaw - before.yaw)) > 0.05
        )
        if snapshot.pose and (terrain := snapshot.terrain_local):
            old = np.reshape(self._progress.obstacles, (-1, 2))
            floor = terrain.points[terrain.points[:, 3] == 0, :2]
            old = old[~np.isin((old @ (1, 1j)).round(1), (floor @ (1, 1j)).round(1))]
            solid = solid_points(terrain.points, None)
            is_scan = solid[:, 3] == SCAN_HEIGHT  # it sees all round, so it needs no memory
            self._scanned = solid[is_scan, :2]
            points = np.vstack([solid[~is_scan, :2], old])
            points = points[np.hypot(*(points - snapshot.pose.xy).T) < NAV2.piece]
            first = np.unique((2 * points @ (1, 1j)).round(1), return_index=True)[1]
            self._progress.obstacles = points[first].round(3).tolist()

    def _drive(self, pose: OdomPose, snapshot: VLMInput) -> WaypointPathResponse | None:
        assert self.leg is not None
        progress, now = self._progress, snapshot.seconds
        off_path = self._advance(pose, now)
        assert progress.moved_at is not None
        outcome = snapshot.goal_status if progress.doing in ("path", "spin") else "idle"
        was_driving = progress.doing == "path"
        if outcome in ("succeeded", "aborted", "rejected"):
            progress.doing = ""
        if progress.doing == "spin" and self.is_turning:
            progress.moved_at = now
        progress.turns -= outcome == "rejected" and not was_driving
        if now - progress.moved_at > NAV2.patience or off_path > NAV2.astray:
            return self._end_as("stalled", pose)
        if progress.doing == "spin" or (
            outcome == "rejected" and now < progress.sent_at + NAV2.retry
        ):
            return None

        left = max(
            math.dist(pose.xy, self._line[self._end]), (self._end - progress.index) * NAV2.spacing
        )
        has_ended = was_driving and outcome == "succeeded" and progress.sent_to >= self._end
        is_there = left <= self.leg.slack / 2 or progress.index >= self._end or has_ended
        is_blocked = not is_there and self._is_blocked(pose)
        if is_there or (
            (is_blocked or outcome == "aborted") and left < self.leg.slack + NAV2.tolerance
        ):
            progress.index = self._end
            heading = self.leg.heading
            return self._turn(pose, heading, NAV2.facing, now) or self._end_as("arrived", pose)
        if not progress.doing or progress.doing == "old":
            ahead = self._line[min(progress.index + 10, self._end)] - pose.xy
            bearing = math.atan2(ahead[1], ahead[0])
            if turn := self._turn(pose, bearing, NAV2.turn_first, now):
                return turn
            is_blocked |= math.cos(bearing - pose.yaw) < 0  # the controller might reverse, blind
        scan = snapshot.registered_scan
        is_blind = scan is None or len(scan.points) < NAV2.least_returns
        if is_blocked or is_blind or (was_driving and outcome == "aborted"):
            return self._end_as("stalled", pose)
        runs_out = (progress.sent_to - progress.index) * NAV2.spacing < NAV2.renew
        if progress.doing != "path" or (runs_out and progress.sent_to < len(self._line) - 1):
            return self._send_piece(now)
        return None

    def _advance(self, pose: OdomPose, now: float) -> float:
        """Move the index on to the robot. Gives how far it is off the path."""
        progress = self._progress
        offsets = np.hypot(*(self._line[progress.index :][:30] - pose.xy).T)
        if (steps := int(offsets.argmin())) or progress.moved_at is None:
            progress.index, progress.moved_at, progress.turns = progress.index + steps, now, 0
        return float(offsets.min())

    def _is_blocked(self, pose: OdomPose) -> bool:
        """A robot that is too near to something already may still draw away."""
        index = self._progress.index
        ahead = self._line[index + 2 : self._end + 1][: round(NAV2.guard / NAV2.spacing)]
        if math.dist(pose.xy, self._line[index]) > self._radius:  # it is on a course of its own
            course = self._radius * np.array([math.cos(pose.yaw), math.sin(pose.yaw)])
            ahead = np.vstack([ahead, pose.xy + course])
        here = self._room_at(np.array([pose.xy]))
        return self._room_at(ahead) < min(self._radius + NAV2.margin, here - NAV2.margin)

    def _room_at(self, points: np.ndarray) -> float:
        obstacles = np.vstack([np.reshape(self._progress.obstacles, (-1, 2)), self._scanned])
        return float(cdist(obstacles, points).min(initial=np.inf))

    def _send_piece(self, now: float) -> FollowPath:
        progress = self._progress
        progress.sent_to = min(
            progress.index + round(NAV2.piece / NAV2.spacing), len(self._line) - 1
        )
        progress.doing, progress.sent_at = "path", now
        last = progress.sent_to  # a tight goal tolerance would let it drive all of the overrun
        while (
            last > self._end and self._room_at(self._line[last:][:1]) < self._radius + NAV2.margin
        ):
            last -= 1
        points = self._line[progress.index : last + 1]
        steps = np.gradient(points, axis=0) if len(points) > 1 else np.ones((1, 2))
        rows = np.column_stack([points, np.arctan2(steps[:, 1], steps[:, 0])]).tolist()
        return FollowPath(waypoints=[Waypoint(x=x, y=y, heading=yaw) for x, y, yaw in rows])

    def _turn(
        self, pose: OdomPose, heading: float | None, within: float, now: float
    ) -> Spin | None:
        """None if it faces that way, or has tried twice: something may be too close to turn."""
        progress = self._progress
        if heading is None or abs(wrap_angle(heading - pose.yaw)) < within or progress.turns >= 2:
            return None
        progress.doing, progress.sent_at, progress.turns = "spin", now, progress.turns + 1
        return Spin(waypoints=[Waypoint(x=pose.xy[0], y=pose.xy[1], heading=heading)])

    def _end_as(self, status: Status, pose: OdomPose) -> Stop | None:
        self._progress.status = status
        return self._stop(pose)

    def _stop(self, pose: OdomPose) -> Stop | None:
        was_doing, self._progress.doing = self._progress.doing, ""
        here = Waypoint(x=pose.xy[0], y=pose.xy[1], heading=pose.yaw)
        return Stop(waypoints=[here]) if was_doing else None


def _line_along(leg: Leg) -> tuple[np.ndarray, int]:
    """The path, evenly spaced, and the index of its end."""
    points = leg.path @ (1, 1j)
    along = np.append(0, np.abs(np.diff(points)).cumsum())
    end = math.ceil(along[-1] / NAV2.spacing)
    line = np.interp(np.linspace(0, along[-1], end + 1), along, points)
    if end and leg.slack < NAV2.tolerance:
        onward = np.exp(1j * np.angle(line[-1] - line[max(end - 8, 0)])) * NAV2.spacing
        line = np.append(
            line, line[-1] + onward * np.arange(1, round(NAV2.tolerance / NAV2.spacing))
        )
    return np.column_stack([line.real, line.imag]), end
