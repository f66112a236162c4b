"""The navigator of the challenge robot, whose base stack takes one waypoint a tick."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import TypeAdapter

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import OdomPose, TerrainMap, VLMInput, Waypoint, WaypointPathResponse
from xiao_hei_vln.navigation.floor_map import MAPPING, RANGE
from xiao_hei_vln.navigation.follower import Follower, Leg, Progress, Status

_STILL = 0.05  # metres a tick. Each stop command itself nudges the robot on by 2 cm.
_STEADY = 0.05  # radians a tick
_COMMAND_DELAY = 0.15  # seconds until a waypoint takes effect
_LONGEST_GUESS = 1.5  # seconds for which the last velocity is taken to have held


@dataclass
class Motion:
    """What the navigator remembers from tick to tick."""

    pose_at: float = -math.inf
    under_way: bool = False
    must_stop: bool = False
    turning: bool = False
    wild_poses: int = 0


class WaypointNavigator:
    """Turns the follower's goals into waypoints, and stops the robot when its senses fail."""

    def __init__(self) -> None:
        self.follower = Follower()
        self.pose: OdomPose | None = None
        self._snapshot: VLMInput | None = None
        self._terrain: TerrainMap | None = None
        self.motion = Motion()

    @property
    def leg(self) -> Leg | None:
        return self.follower.leg

    @property
    def status(self) -> Status:
        return self.follower.status

    @property
    def is_turning(self) -> bool:
        return self.motion.turning

    def follow(self, leg: Leg | None) -> None:
        self.follower.follow(leg)

    def save(self) -> dict[str, Any]:
        return {"progress": asdict(self.follower.progress), "motion": asdict(self.motion)}

    def restore(self, saved: dict[str, Any]) -> None:
        self.follower.progress = TypeAdapter(Progress).validate_python(saved["progress"])
        self.motion = TypeAdapter(Motion).validate_python(saved["motion"])

    def steer(self, snapshot: VLMInput, *, held: bool = False) -> WaypointPathResponse | None:
        """The waypoint for this tick, which is a stop if the robot is `held` or has no pose.

        None before terrain has come, which the converter needs.
        """
        now = snapshot.seconds
        if snapshot is not self._snapshot:  # a new leg may be steered by the same snapshot again
            self._snapshot = snapshot
            self._take_pose(snapshot.pose, now)
        self._terrain = snapshot.terrain_local or snapshot.terrain_ext or self._terrain
        if self.pose is None or self._terrain is None:
            return None
        if snapshot.pose is not self.pose and self.motion.under_way:
            self.pose = self._dead_reckoned(self.pose, now)
        if held or snapshot.pose is not self.pose:
            self.follower.hold(now)
            x, y = self.pose.xy
        else:
            x, y = self.follower.steer(self.pose, self._terrain, now)
        self.motion.under_way = (x, y) != self.pose.xy
        return None if self.at_rest else WaypointPathResponse(waypoints=[Waypoint(x=x, y=y)])

    def _dead_reckoned(self, pose: OdomPose, now: float) -> OdomPose:
        """Where a stop will find the robot. Sent its last pose, it would turn and drive back."""
        seconds = min(now - self.motion.pose_at, _LONGEST_GUESS) + _COMMAND_DELAY
        place = complex(*pose.xy) + self.follower.velocity * seconds
        return OdomPose.planar(place.real, place.imag, pose.yaw, z=pose.position.z)

    def _take_pose(self, pose: OdomPose | None, now: float) -> None:
        """A wild pose counts as none. Sent back as the command to stop, it would be a far goal."""
        moved = math.dist(self.pose.xy, pose.xy) if self.pose and pose else 0.0
        self.motion.wild_poses = 0 if moved < RANGE else self.motion.wild_poses + 1
        self.motion.must_stop = self.motion.under_way or _STILL < moved < RANGE
        turned = wrap_angle(pose.yaw - self.pose.yaw) if self.pose and pose else 0.0
        self.motion.turning = abs(turned) > _STEADY
        if pose and not 0 < self.motion.wild_poses < MAPPING.jump_poses:
            self.motion.pose_at = self.motion.pose_at if pose == self.pose else now
            self.pose = pose

    @property
    def at_rest(self) -> bool:
        return not (self.motion.under_way or self.motion.must_stop)
