"""Answers made from the workspace, and the best one so far for when time runs out."""

from __future__ import annotations

from pydantic import TypeAdapter

from xiao_hei_vln.messages import (
    NumericalResponse,
    ObjectReferenceResponse,
    QuestionType,
    Vector3,
    VLMOutput,
    Waypoint,
    WaypointPathResponse,
)
from xiao_hei_vln.mission.failures import failing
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
