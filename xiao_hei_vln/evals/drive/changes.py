"""Things that are moved, added and removed between the questions of a series."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from random import Random
from typing import Literal, NamedTuple

from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene

Kind = Literal["moved", "added", "removed"]
KINDS: tuple[Kind, ...] = ("removed", "added", "moved")

_SMALL = 0.6  # metres along the longest side
_SURFACES = ("table", "desk", "counter", "nightstand", "cabinet", "dresser")
_GAP = 0.08  # metres between a thing that is put down and any other
_TRIES = 60


class Change(NamedTuple):
    scene: Scene
    kind: Kind
    label: str
    object_ids: frozenset[int]


def changes(scene: Scene, kind: Kind, labels: Collection[str], rng: Random) -> Iterator[Change]:
    """Possible changes to an object with one of these labels, in a random order.

    Small things move between table tops. Chairs and stools too may be taken away.
    """
    things = [item for item in scene.objects if item.label in labels and _is_loose(item, scene)]
    for item in rng.sample(things, len(things)):
        others = tuple(each for each in scene.objects if each is not item)
        if kind == "removed":
            yield Change(Scene(scene.name, others), kind, item.label, frozenset([item.object_id]))
        elif _rests_on_a_surface(item, scene) and (put := _put_down(item, scene, rng)):
            if kind == "added":
                put = replace(put, object_id=max(each.object_id for each in scene.objects) + 1)
            kept = scene.objects if kind == "added" else others
            yield Change(
                Scene(scene.name, (*kept, put)), kind, item.label, frozenset([put.object_id])
            )


def _is_loose(item: SceneObject, scene: Scene) -> bool:
    is_seat = item.label.endswith(("chair", "stool"))
    bears = (_lies_on(other, item) for other in scene.objects if other is not item)
    is_small = max(item.box.size) < _SMALL and _rests_on_a_surface(item, scene)
    return (is_seat or is_small) and not any(bears)


def _lies_on(item: SceneObject, base: SceneObject) -> bool:
    is_over = base.box.distance_xy(item.box.xy) == 0 and item.box.volume < base.box.volume
    return bool(is_over and base.box.bottom + 0.1 < item.box.bottom < base.box.top + 0.05)


def _rests_on_a_surface(item: SceneObject, scene: Scene) -> bool:
    return any(base.label.endswith(_SURFACES) and _lies_on(item, base) for base in scene.objects)


def _put_down(item: SceneObject, scene: Scene, rng: Random) -> SceneObject | None:
    """The same thing at a free spot of another surface, or at least 0.5 m from where it was."""
    surfaces = [
        each for each in scene.objects if each.label.endswith(_SURFACES) and each.box.top < 1.1
    ]
    for _ in range(_TRIES):
        base = rng.choice(surfaces).box
        room = [side / 2 - max(item.box.size[:2]) / 2 for side in base.size[:2]]
        x, y = (base.xy + [rng.uniform(-half, half) for half in room] @ base.axes).tolist()
        box = replace(item.box, center=(x, y, base.top + item.box.size[2] / 2))
        level = (
            o.box for o in scene.objects if o.box.top > box.bottom + 0.01 and o.box.bottom < box.top
        )
        is_free = all(other.footprint.distance(box.footprint) > _GAP for other in level)
        if min(room) > 0 and is_free and item.box.distance_xy((x, y)) > 0.5:
            return replace(item, box=box)
    return None
