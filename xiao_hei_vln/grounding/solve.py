"""Solves a task against the objects that are known so far, doubtful or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from xiao_hei_vln.floor_plan import FloorPlan
from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.grounding.distribution import Grounder
from xiao_hei_vln.grounding.matching.fit import HOLDS
from xiao_hei_vln.grounding.matching.matcher import Matcher
from xiao_hei_vln.grounding.places.boxes import spot, whole_room
from xiao_hei_vln.grounding.places.ids import START_ID
from xiao_hei_vln.grounding.places.rooms import find_rooms
from xiao_hei_vln.grounding.places.walls import plan_from_boxes
from xiao_hei_vln.grounding.routes import RouteSolver
from xiao_hei_vln.grounding.solution import Grounding, Solution
from xiao_hei_vln.grounding.spatial.layout import Layout
from xiao_hei_vln.grounding.worlds import DRAWS, ROUTE_DRAWS, Hypothesis, Worlds, hypotheses_of
from xiao_hei_vln.language.task import START, Phrase, Task
from xiao_hei_vln.scene_graph import Room, SceneObject, floor_height

UNREAD = 0.6  # what each stretch of unread words leaves of the confidence
_OTHER_TARGET = 0.6  # how likely a rival target is, beside the one that the wording favours


def solve(
    task: Task,
    objects: Sequence[SceneObject],
    *,
    floor_z: float | None = None,
    robot_xy: Vec2 = (0.0, 0.0),
    robot_yaw: float = 0.0,
    plan: FloorPlan | None = None,
) -> Solution:
    """Ground each part of a task.

    Args:
        floor_z: The height of the floor in the map frame. By default, the objects tell.
        robot_xy: Where the robot stood when it was asked. Routes and "the nearest" start here.
        robot_yaw: Which way it faced then, for "on your left" and "forward".
        plan: The walls, from the floor map. By default, those among the objects.
    """
    scene, worlds = _lay_out(task, objects, floor_z, robot_xy, robot_yaw, plan)
    counting = task.kind == "numerical"
    matcher = Matcher(scene, [phrase.noun for phrase in task.phrases()], counting=counting)
    grounder = Grounder(matcher, worlds)
    places = {item.object_id: item for item in scene.objects if item.is_place}
    if task.target:
        solution = Solution(target=_target(grounder, task))
    else:
        solution = RouteSolver(grounder, places).solve(task)
    ids = {i for part in solution.parts for each in part.candidates for i in each.object_ids}
    # An answer that leaves words out may be to another question.
    heeded = UNREAD ** (min(len(task.unparsed), 3) / max(len(solution.parts), 1))

    return Solution(
        target=solution.target and solution.target.scaled(heeded),
        steps=tuple(part.scaled(heeded) for part in solution.steps),
        avoid=tuple(part.scaled(heeded) for part in solution.avoid),
        places={place_id: item for place_id, item in places.items() if place_id in ids},
    )


def ground(
    phrase: Phrase,
    objects: Sequence[SceneObject],
    *,
    floor_z: float | None = None,
    robot_xy: Vec2 = (0.0, 0.0),
    robot_yaw: float = 0.0,
    plan: FloorPlan | None = None,
) -> Grounding:
    """Ground one phrase. A plural chooses every object that fits, and a singular the best one.

    The candidates are always among `objects`, so a room has none. `solve` gives rooms too.
    """
    task = Task(kind="numerical" if phrase.plural else "object_reference", target=phrase)
    found = solve(task, objects, floor_z=floor_z, robot_xy=robot_xy, robot_yaw=robot_yaw, plan=plan)
    assert found.target is not None
    if found.places:
        return replace(found.target, candidates=(), chosen=())
    return found.target


def rooms_of(
    objects: Sequence[SceneObject], *, floor_z: float | None = None, plan: FloorPlan | None = None
) -> list[Room]:
    """The rooms of a floor plan, or of the objects' own walls, named by what is in them."""
    objects = _likely(objects)
    floor_z, plan = _shell(objects, floor_z, plan)
    return find_rooms(Layout(objects, floor_z, (0.0, 0.0), plan=plan))


def _lay_out(
    task: Task,
    objects: Sequence[SceneObject],
    floor_z: float | None,
    robot_xy: Vec2,
    robot_yaw: float,
    plan: FloorPlan | None,
) -> tuple[Layout, Worlds]:
    """A row for each name that an object may have, and then the places that the task names."""
    objects = [item for item in objects if not item.is_place]
    floor_z, plan = _shell(_likely(objects), floor_z, plan)
    rows = list(hypotheses_of(objects))

    def lay_out(rows: list[Hypothesis]) -> tuple[Layout, Worlds]:
        worlds = Worlds(rows, DRAWS if task.target else ROUTE_DRAWS)
        items = [each.item for each in rows]
        return Layout(items, floor_z, robot_xy, robot_yaw, plan, worlds.likeliest), worlds

    rooms = find_rooms(lay_out(rows)[0]) if task.rooms() else []
    places = [Hypothesis(whole_room(room, floor_z), room.chance) for room in rooms]
    if any(phrase.noun == START for phrase in task.phrases()):
        places.append(Hypothesis(spot(START_ID, START, robot_xy, floor_z), 1.0))
    scene, worlds = lay_out([*rows, *places])
    scene.rooms = dict(enumerate(rooms, len(rows)))
    return scene, worlds


def _likely(objects: Sequence[SceneObject]) -> list[SceneObject]:
    return [item for item in objects if item.is_confirmed]


def _shell(
    objects: Sequence[SceneObject], floor_z: float | None, plan: FloorPlan | None
) -> tuple[float, FloorPlan | None]:
    """The floor's height and the walls, from the objects where they are not given."""
    if floor_z is not None and plan is not None:
        return floor_z, plan
    floor_z, own_plan = _shell_of(tuple(objects), floor_z)
    return floor_z, plan or own_plan


@lru_cache(maxsize=4)
def _shell_of(
    objects: tuple[SceneObject, ...], floor_z: float | None
) -> tuple[float, FloorPlan | None]:
    """The floor's height and the walls. Cached, since a benchmark asks much of one scene."""
    floor_z = floor_height(objects) if floor_z is None else floor_z
    return floor_z, plan_from_boxes(Layout(objects, floor_z, (0.0, 0.0)))


def _target(grounder: Grounder, task: Task) -> Grounding:
    assert task.target is not None
    if task.kind == "numerical":
        return grounder.every(task.target)
    matcher = grounder.matcher
    matcher.mentioned = task.mentioned
    found = grounder.one(task.target, target=True)
    if not task.other_targets:
        return found

    def merit(phrase: Phrase) -> float:
        """The best label fit of a possible target, halved unless several objects have its noun.

        People describe a thing at length when there are several of its kind.
        """
        label_fit = matcher.fit(Phrase(noun=phrase.noun)).label_fit
        return float(label_fit.max(initial=0.0)) * (1.0 if (label_fit >= HOLDS).sum() > 1 else 0.5)

    rival = max(task.other_targets, key=merit)
    if _OTHER_TARGET * merit(rival) <= merit(task.target):
        return found
    other = grounder.one(rival, target=True)
    missing = tuple(dict.fromkeys(found.missing + other.missing))
    return replace(other.scaled(0.5), missing=missing)
