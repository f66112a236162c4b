"""A true scene, and a question about it whose answer is known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xiao_hei_vln.messages import QuestionType
from xiao_hei_vln.scene_graph import SceneObject


@dataclass(frozen=True, eq=False)
class Scene:
    """True boxes in the map frame. The robot starts at the origin, facing +x, on a floor at z 0."""

    name: str
    objects: tuple[SceneObject, ...]


@dataclass(frozen=True)
class Case:
    """One benchmark row. `answer` is a count, `{"object_id", "label"}` or `{"steps", "avoid"}`."""

    id: str
    scene: str
    type: QuestionType
    question: str
    answer: Any
    source: str = ""
