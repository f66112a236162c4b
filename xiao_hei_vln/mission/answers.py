"""Answers made from the workspace, and the best one so far for when time runs out."""

from __future__ import annotations

import shapely
from pydantic import TypeAdapter

from xiao_hei_vln.messages import (
    NotFoundResponse,
    NumericalResponse,
    ObjectReferenceResponse,
    QuestionType,
    Vector3,
    VLMOutput,
    Waypoint,
    WaypointPathResponse,
)
from xiao_hei_vln.mission.failures import failing
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.recall import searched_keyframes
from xiao_hei_vln.mission.route import shortcomings, skipped_steps
from xiao_hei_vln.mission.state import MissionState
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.scene_graph import SceneObject

OUTPUT: TypeAdapter[VLMOutput] = TypeAdapter(VLMOutput)


def best_answer(space: Workspace, reason: str, kind_hint: QuestionType | None = None) -> VLMOutput:
    """There is always an answer, and its rationale admits it when that is a guess."""
    state, task, target = space.state, space.task, space.solution.target
    kind = task.kind if task else kind_hint or "numerical"
    blind = task is not None and not space.looks
    if blind:
        reason = _why_blind(state)
    guess, informed = f"{reason}, so this is a guess.", f"{reason}, so the rules answered."
    if kind == "instruction_following":
        route = state.get("route")
        met = route["done"] - len(skipped_steps(route)) if route else 0
        steps = f" Steps met: {met} of {len(route['picks'])}." if route else ""
        return stop_answer(space, f"{reason}, so the robot stops here.{steps}")
    if kind == "numerical":
        if blind or target is None:
            # Not 0, which would pass for having looked and found none.
            return NumericalResponse(value=1, rationale=guess)
        return NumericalResponse(value=len(target.chosen), rationale=informed)
    if target and target.candidates:
        best = (target.chosen or target.candidates)[0]
        return object_answer(space.known[best.object_ids[0]], informed)
    return ObjectReferenceResponse(
        label=task.target.noun if task and task.target else "object",
        object_id=-1,
        center=Vector3.of((*space.xy, space.floor_z + 0.25)),
        size=Vector3.of((0.5, 0.5, 0.5)),
        rationale=guess,
    )


def is_not_found(answer: VLMOutput, space: Workspace) -> bool:
    """Whether the answer is a guess at a thing of which the robot has seen no sign."""
    task, target = space.task, space.solution.target
    if isinstance(answer, ObjectReferenceResponse):
        is_missing = bool(task and task.target and target and task.target.noun in target.missing)
        chosen = next((row for row in space.state.get("rationales", ())[-1:]), None)
        by_model = chosen is not None and (chosen["by"], chosen["tool"]) == (
            "model",
            "commit_object",
        )
        is_made_up = answer.object_id == -1 and space.item(-1) is None
        return is_made_up or (is_missing and not by_model)
    route = space.state.get("route")
    is_route = isinstance(answer, WaypointPathResponse) and bool(route and route["picks"])
    return is_route and route is not None and not any(route["picks"]) and bool(space.looks)


def not_found(space: Workspace) -> NotFoundResponse:
    """It says what was sought, and where."""
    missing = [noun for part in space.solution.parts for noun in part.missing]
    nouns = " or ".join(dict.fromkeys(missing or (space.task.things() if space.task else ())))
    return NotFoundResponse(
        rationale=f"No {nouns or 'such thing'} was found. {where_looked(space)}"
    )


def where_looked(space: Workspace) -> str:
    earlier = [each.about.pose.xy for each in searched_keyframes(space)]
    spots = places([*space.looks, *earlier])
    if not len(spots):
        return "The robot could not look."
    rooms = [room for room in space.rooms() if not room.nook]
    visited = [room for room in rooms if shapely.contains_xy(room.outline, *spots.T).any()]
    names = sorted({room.name for room in visited} - {"room"})
    (x1, y1), (x2, y2) = spots.min(axis=0), spots.max(axis=0)
    return (
        f"The robot looked {len(space.looks)} times"
        + f", and through {len(earlier)} earlier pictures" * bool(earlier)
        + f", in {len(visited)} of the {len(rooms)} rooms that it knows" * bool(visited)
        + f" ({', '.join(names)})" * bool(names)
        + f", from x = {x1:.0f} to {x2:.0f} m and y = {y1:.0f} to {y2:.0f} m."
    )


def objects_used(answer: VLMOutput, space: Workspace) -> list[int]:
    """The ids that an answer rests on, anchors included."""
    chosen = [each for part in space.solution.parts for each in part.chosen]
    own = [answer.object_id] if isinstance(answer, ObjectReferenceResponse) else []
    return [*own, *(i for each in chosen for i in (*each.object_ids, *each.anchor_ids))]


def _why_blind(state: MissionState) -> str:
    if outage := state.get("outage"):
        return f"Vision outage ({outage})"
    return "Vision outage" if "camera" in failing(state) else "An outage allowed no look"


def object_answer(item: SceneObject, rationale: str) -> ObjectReferenceResponse:
    return ObjectReferenceResponse(
        label=item.label,
        object_id=item.object_id,
        center=Vector3.of(item.box.center),
        size=Vector3.of(item.box.size),
        heading=float(item.box.heading),
        rationale=rationale,
    )


def stop_answer(space: Workspace, rationale: str) -> WaypointPathResponse:
    x, y = space.xy
    rationale = " ".join([rationale, *shortcomings(space)])
    return WaypointPathResponse(waypoints=[Waypoint(x=x, y=y)], rationale=rationale)
