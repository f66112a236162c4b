"""The state and the observations read together: the task, its solution, and the planner."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, TypeVar

from xiao_hei_vln.floor_plan import FloorPlan
from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.grounding.solution import Solution
from xiao_hei_vln.grounding.solve import rooms_of, solve
from xiao_hei_vln.language.task import Step, Task
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.mission.field_of_view import FieldOfView
from xiao_hei_vln.mission.furniture import standing
from xiao_hei_vln.mission.keep_outs import from_outside, zones_of
from xiao_hei_vln.mission.legs import leg_of
from xiao_hei_vln.mission.observations import Maps, Observations
from xiao_hei_vln.mission.state import MissionState, Update, merged
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.planner import CHALLENGE_BODY, Body, Planner
from xiao_hei_vln.navigation.rooms import plan_of
from xiao_hei_vln.navigation.zones import KeepOut
from xiao_hei_vln.scene_graph import Room, SceneObject

T = TypeVar("T")
_TRACK_POINTS_A_PLAN = 5
_WRONGLY_EXCLUDED = 0.1  # a model errs too, so what it rules out remains a last resort


class Memo:
    """The latest result of each costly calculation, kept for as long as its inputs stay."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[tuple[object, ...], object, Any]] = {}

    def get(self, name: str, make: Callable[[], T], *, same: tuple = (), equal: object = None) -> T:
        """`same` are compared by identity, and `equal` by value."""
        kept = self._kept.get(name)
        if (
            not kept
            or kept[1] != equal
            or any(a is not b for a, b in zip(kept[0], same, strict=True))
        ):
            kept = self._kept[name] = same, equal, make()
        return kept[2]

    def forget(self, *names: str) -> None:
        for name in names:
            self._kept.pop(name, None)

    def latest(self, name: str) -> Any:
        kept = self._kept.get(name)
        return kept[2] if kept else None


@dataclass(frozen=True)
class Workspace:
    """A read-only view. To change anything, return an update; `after` shows what it would do."""

    observations: Observations
    state: MissionState = field(default_factory=MissionState)
    memo: Memo = field(default_factory=Memo, repr=False)
    body: Body = CHALLENGE_BODY

    def after(self, *updates: Update) -> Workspace:
        return replace(self, state=merged(self.state, *updates))

    @property
    def maps(self) -> Maps:
        return self.observations.maps

    @property
    def known(self) -> dict[int, SceneObject]:
        """The objects, and the rooms and spots that the solution names, which are `is_place`."""
        objects, places = self.observations.known, self.solution.places
        if not places:
            return objects
        return self.memo.get("known", lambda: {**objects, **places}, same=(objects, places))

    @property
    def has_objects(self) -> bool:
        return bool(self.observations.known)

    @property
    def pose(self) -> OdomPose | None:
        return self.observations.pose

    @property
    def xy(self) -> Vec2:
        return self.pose.xy if self.pose else (0.0, 0.0)

    @property
    def track(self) -> list[Vec2]:
        return self.observations.track

    @property
    def origin(self) -> Vec2:
        """Where the robot stood when it was asked."""
        return self.track[0] if self.track else self.xy

    @property
    def floor_z(self) -> float:
        return self.maps.floor.floor_z or 0.0

    @property
    def looks(self) -> list[Vec2]:
        """Where the detector has looked from, for this task's nouns.

        One in flight counts too, unless it is the first: until that lands, the robot is blind.
        """
        seen = self.observations
        looks = seen.looks[self.state.get("first_look", 0) :]
        return [*looks, seen.in_flight.pose.xy] if looks and seen.in_flight else looks

    @property
    def headings(self) -> list[float]:
        """Which way each of the `looks` faced."""
        seen = self.observations
        headings = seen.headings[self.state.get("first_look", 0) :]
        return [*headings, seen.in_flight.pose.yaw] if headings and seen.in_flight else headings

    @property
    def field_of_view(self) -> FieldOfView:
        return self.observations.field_of_view

    @property
    def leg(self) -> Leg | None:
        goal = self.state.get("goal")
        return self.memo.get("leg", lambda: leg_of(goal), equal=goal and goal["leg"])

    @property
    def task(self) -> Task | None:
        stored = self.state.get("task")
        return self.memo.get("task", lambda: Task(**stored) if stored else None, equal=stored)

    @property
    def solution(self) -> Solution:
        # Rooms take shape as the robot drives, even while it sees no new object.
        driven = len(self.track) // _TRACK_POINTS_A_PLAN if self.task and self.task.rooms() else 0
        same = self.task, self.observations.known
        verdicts = self.state.get("verdicts")
        equal = self.origin, self.observations.start_yaw, driven, self.excluded, verdicts
        return self.memo.get("solution", self._solve, same=same, equal=equal)

    @property
    def excluded(self) -> frozenset[int | None]:
        return frozenset(map(self.maps.objects.resolve, self.state.get("excluded", ())))

    def _solve(self) -> Solution:
        if self.task is None:
            return Solution()
        excluded = self.excluded
        doubt = 0.0 if self.task.kind == "numerical" else _WRONGLY_EXCLUDED  # a count may be 0
        objects = [
            replace(item, confidence=item.confidence * doubt) if i in excluded else item
            for i, item in self.observations.known.items()
        ]
        said: dict[int | None, dict[str, bool]] = {}
        for verdict in self.state.get("verdicts", ()):
            heir = self.maps.objects.resolve(verdict["object_id"])
            said.setdefault(heir, {})[verdict["words"]] = verdict["holds"]
        objects = [
            replace(o, verdicts=said[o.object_id]) if o.object_id in said else o for o in objects
        ]
        if self.task.names_a_shape():
            measure = self.maps.objects.roundness
            live = (
                item for item in objects if self.maps.objects.resolve(item.object_id) is not None
            )
            objects = [replace(item, roundness=measure(item.object_id)) for item in live]
        return solve(
            self.task,
            objects,
            floor_z=self.floor_z,
            robot_xy=self.origin,
            robot_yaw=self.observations.start_yaw,
            plan=self.floor_plan(),
        )

    def conditions(self) -> list[str]:
        """The words of the task on which a model may give a verdict."""
        return self.task.conditions() if self.task else []

    def floor_plan(self) -> FloorPlan | None:
        return self.memo.get("floor plan", lambda: plan_of(self.maps.floor), same=(self.pose,))

    def rooms(self) -> list[Room]:
        """The rooms seen so far. Only furniture that the detector was asked for can name one."""
        objects, plan = self.observations.known, self.floor_plan()
        if plan is None:
            return []
        return self.memo.get(
            "rooms",
            lambda: rooms_of(list(objects.values()), floor_z=self.floor_z, plan=plan),
            same=(objects, plan),
        )

    def item(self, object_id: int) -> SceneObject | None:
        """The object, even if it has since been merged into another."""
        resolved = object_id if object_id < 0 else self.maps.objects.resolve(object_id)
        return None if resolved is None else self.known.get(resolved)

    def distance_to_looks(self, xy: Vec2, heading: float | None = None) -> float:
        """With a `heading`, only those looks count that showed what a view that way would."""
        looks = self.looks
        if heading is not None and self.field_of_view.is_narrow:
            looks = list(compress(looks, self.field_of_view.repeats(heading, self.headings)))
        return min((math.dist(xy, look) for look in looks), default=math.inf)

    def keep_outs(self) -> list[KeepOut]:
        return [zone for _, zone in self.named_keep_outs()]

    def named_keep_outs(self) -> list[tuple[Step, KeepOut]]:
        """Each with the words that it comes from."""
        parts = zip(self.task.avoid if self.task else (), self.solution.avoid, strict=False)
        return [
            (step, from_outside(zone, self.origin))
            for step, part in parts
            for zone in zones_of(step, part, self.known)
        ]

    def furniture(self) -> list[Box]:
        """The boxes that block the way, whether or not the lidar shows them."""
        return self.memo.get(
            "furniture",
            lambda: standing(self.known.values(), self.floor_z, self.track),
            same=(self.known,),
        )

    def planner(self) -> Planner:
        """Costs from where the robot stands, shared by all that asks within one tick."""
        stalls = [(x, y) for x, y in self.state.get("stall_points", ())]
        return self.memo.get(
            "planner",
            lambda: Planner(
                self.maps.floor,
                self.xy,
                self.keep_outs(),
                stalls,
                self.furniture(),
                self.track,
                self.body,
            ),
            same=(self.pose, self.solution),
            equal=(stalls, self.state.get("seconds")),
        )
