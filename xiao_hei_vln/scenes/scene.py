"""A true scene, and a question about it whose answer is known."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from xiao_hei_vln.messages import QuestionType
from xiao_hei_vln.scene_graph import SceneObject, floor_height


@dataclass(frozen=True, eq=False)
class Scene:
    """True boxes in the map frame. The robot starts at the origin, facing +x."""

    name: str
    objects: tuple[SceneObject, ...]

    @cached_property
    def floor_z(self) -> float:
        return floor_height(self.objects)

    @cached_property
    def levelled(self) -> Scene:
        """The same scene with its floor at z 0, where the simulator has it."""

        def lowered(item: SceneObject) -> SceneObject:
            center = *item.box.xy, item.box.center[2] - self.floor_z
            return replace(item, box=replace(item.box, center=center))

        return Scene(self.name, tuple(map(lowered, self.objects))) if self.floor_z else self


@dataclass(frozen=True)
class Case:
    """One benchmark row. `answer` is a count, `{"object_id", "label"}` or `{"steps", "avoid"}`."""

    id: str
    scene: str
    type: QuestionType
    question: str
    answer: Any
    source: str = ""
