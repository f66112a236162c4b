"""What the tools work on: the maps, and the robot's movements during one question."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry import Vec2, Vec3
from xiao_hei_vln.grounding.solution import Solution
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import OdomPose, VLMInput
from xiao_hei_vln.mission.keep_outs import zones_of
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.planner import Planner
from xiao_hei_vln.navigation.viewpoints import View
from xiao_hei_vln.navigation.zones import KeepOut
from xiao_hei_vln.perception.mapping.object_map import ObjectMap
from xiao_hei_vln.scene_graph import SceneObject

_PLACE_LISTS = ("track", "looks", "tried", "snags")


@dataclass
class Maps:
    """They outlive a question."""

    floor: FloorMap
    objects: ObjectMap

    @classmethod
    def empty(cls, camera_offset: Vec3) -> Maps:
        return cls(FloorMap(), ObjectMap(camera_offset))

    def add(self, snapshot: VLMInput) -> None:
        """Fold in a snapshot's range data."""
        if snapshot.pose is None:
            return
        terrain, scan = snapshot.terrain_local or snapshot.terrain_ext, snapshot.registered_scan
        self.floor.update(snapshot.pose, scan, terrain)
        if self.floor.floor_z is not None:
            self.objects.floor_z = self.floor.floor_z
        if scan is not None:
            self.objects.add_scan(scan, snapshot.pose)


class Workspace:
    """Everything about one question that is too large or too live for a checkpoint.

    Attributes:
        track: Where the robot has driven.
        looks: Where the detector has looked from, for this task's nouns.
        tried: Viewpoints already set out for.
        snags: Where the robot stalled, although the map showed a way.
        searched: How many `looks` belong to earlier searches that failed to find a noun.
        views: The viewpoints on offer. A viewpoint's id is its place here, from 1.
    """

    def __init__(self, maps: Maps) -> None:
        self.maps = maps
        self.pose: OdomPose | None = None
        self.track: list[Vec2] = []
        self.looks: list[Vec2] = []
        self.tried: list[Vec2] = []
        self.snags: list[Vec2] = []
        self.searched = 0
        self.look_again = False
        self.task: Task | None = None
        self.known: dict[int, SceneObject] = {}
        self.solution = Solution()
        self.views: list[View] = []
        self.leg: Leg | None = None
        self.last_planner: Planner | None = None
        self._planner: Planner | None = None

    @property
    def xy(self) -> Vec2:
        return self.pose.xy if self.pose else (0.0, 0.0)

    @property
    def origin(self) -> Vec2:
        """Where the robot stood when it was asked."""
        return self.track[0] if self.track else self.xy

    @property
    def floor_z(self) -> float:
        return self.maps.floor.floor_z or 0.0

    def move_to(self, pose: OdomPose) -> None:
        self.pose, self._planner = pose, None
        if not self.track or math.dist(self.track[-1], pose.xy) > 0.1:
            self.track.append(pose.xy)

    def add_snag(self, xy: Vec2) -> None:
        self.snags.append(xy)
        self._planner = None

    def solve(self) -> None:
        """Solve the task afresh against the object map."""
        objects = self.maps.objects.objects()
        self.known = {item.object_id: item for item in objects}
        self.solution, self._planner = Solution(), None
        if self.task:
            self.solution = solve(self.task, objects, floor_z=self.floor_z, robot_xy=self.origin)

    def is_out_of_date(self) -> bool:
        """Whether the object map has changed since `solve`."""
        objects = self.maps.objects.objects()
        return len(objects) != len(self.known) or any(
            self.known.get(item.object_id) is not item for item in objects
        )

    def item(self, object_id: int) -> SceneObject | None:
        """The object, even if it has since been merged into another."""
        resolved = self.maps.objects.resolve(object_id)
        return None if resolved is None else self.known.get(resolved)

    def distance_to_looks(self, xy: Vec2) -> float:
        return min((math.dist(xy, look) for look in self.looks), default=math.inf)

    def keep_outs(self) -> list[KeepOut]:
        parts = zip(self.task.avoid if self.task else (), self.solution.avoid, strict=False)
        return [zone for step, part in parts for zone in zones_of(step, part, self.known)]

    def planner(self) -> Planner:
        """Costs from where the robot stands, shared by all that asks within one tick."""
        if self._planner is None:
            self._planner = Planner(self.maps.floor, self.xy, self.keep_outs(), self.snags)
            self.last_planner = self._planner
        return self._planner

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Copies, so that they can be written while the robot drives on."""
        arrays = {name: places(getattr(self, name)) for name in _PLACE_LISTS}
        arrays["searched"] = np.array(self.searched)
        if self.pose:
            arrays["pose"] = np.array([*self.pose.position.as_tuple(), self.pose.yaw])
        if self.leg:
            heading = np.nan if self.leg.heading is None else self.leg.heading
            arrays |= {
                "path": self.leg.path,
                "leg": np.array([self.leg.serial, heading, self.leg.slack]),
            }
        arrays |= {f"floor.{k}": v for k, v in self.maps.floor.to_arrays().items()}
        return arrays | {f"objects.{k}": v.copy() for k, v in self.maps.objects.to_arrays().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], camera_offset: Vec3) -> Workspace:
        def under(prefix: str) -> dict[str, np.ndarray]:
            return {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}

        objects = ObjectMap.from_arrays(under("objects."), camera_offset)
        space = cls(Maps(FloorMap.from_arrays(under("floor.")), objects))
        for name in _PLACE_LISTS:
            setattr(space, name, [(x, y) for x, y in arrays[name].tolist()])
        space.searched = int(arrays["searched"])
        if "pose" in arrays:
            x, y, z, yaw = arrays["pose"].tolist()
            space.pose = OdomPose.planar(x, y, yaw, z=z)
        if "leg" in arrays:
            serial, heading, slack = arrays["leg"].tolist()
            heading = None if math.isnan(heading) else heading
            space.leg = Leg(int(serial), arrays["path"], heading, slack=slack)
        return space


def places(points: list[Vec2]) -> np.ndarray:
    """N x 2, even when N is 0."""
    return np.array(points, dtype=float).reshape(-1, 2)
