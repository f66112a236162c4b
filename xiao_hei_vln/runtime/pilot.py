"""The steering side of the agent, which never waits for the graph."""

from __future__ import annotations

import math
from dataclasses import dataclass

from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import OdomPose, TerrainMap, VLMInput, Waypoint, WaypointPathResponse
from xiao_hei_vln.navigation.floor_map import MAPPING, RANGE
from xiao_hei_vln.navigation.follower import Follower

_STILL = 0.05  # metres a tick. Each stop command itself nudges the robot on by 2 cm.
_STEADY = 0.05  # radians a tick
_STALE_TERRAIN = 3.0  # seconds


@dataclass
class Motion:
    """What the pilot remembers from tick to tick."""

    terrain_at: float = -math.inf
    under_way: bool = False
    must_stop: bool = False
    turning: bool = False
    wild_poses: int = 0


class Pilot:
    """Turns the follower's goals into waypoints, and stops the robot when its senses fail."""

    def __init__(self) -> None:
        self.follower = Follower()
        self.pose: OdomPose | None = None
        self._snapshot: VLMInput | None = None
        self._terrain: TerrainMap | None = None
        self.motion = Motion()

    def steer(self, snapshot: VLMInput) -> WaypointPathResponse | None:
        """The waypoint for this tick. None before terrain has come, which the converter needs."""
        now = snapshot.seconds
        if snapshot is not self._snapshot:  # a new leg may be steered by the same snapshot again
            self._snapshot = snapshot
            self._take_pose(snapshot.pose)
        if terrain := snapshot.terrain_local or snapshot.terrain_ext:
            self._terrain, self.motion.terrain_at = terrain, now
        if self.pose is None or self._terrain is None:
            return None
        sensing = snapshot.pose is self.pose and now - self.motion.terrain_at <= _STALE_TERRAIN
        x, y = self.follower.steer(self.pose, self._terrain, now) if sensing else self.pose.xy
        self.motion.under_way = (x, y) != self.pose.xy
        return None if self.at_rest else WaypointPathResponse(waypoints=[Waypoint(x=x, y=y)])

    def _take_pose(self, pose: OdomPose | None) -> None:
        """A wild pose counts as none. Sent back as the command to stop, it would be a far goal."""
        moved = math.dist(self.pose.xy, pose.xy) if self.pose and pose else 0.0
        self.motion.wild_poses = 0 if moved < RANGE else self.motion.wild_poses + 1
        self.motion.must_stop = self.motion.under_way or moved > _STILL
        turned = wrap_angle(pose.yaw - self.pose.yaw) if self.pose and pose else 0.0
        self.motion.turning = abs(turned) > _STEADY
        if pose and not 0 < self.motion.wild_poses < MAPPING.jump_poses:
            self.pose = pose

    @property
    def at_rest(self) -> bool:
        return not (self.motion.under_way or self.motion.must_stop)
