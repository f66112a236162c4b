"""Tools that open and close a question."""

from __future__ import annotations

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.parse import task_from_clauses
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import (
    NumericalResponse,
    ObjectReferenceResponse,
    Vector3,
    Waypoint,
    WaypointPathResponse,
)
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.tools.base import Bench, Refusal, Result, names_an_object, tool
from xiao_hei_vln.tools.schemas import CommitCount, CommitObject, FinishRoute, SetTask


def _task(_: Bench, arguments: SetTask) -> Task:
    try:
        return task_from_clauses(arguments.kind, arguments.target, arguments.steps, arguments.avoid)
    except InputError as error:
        raise Refusal(str(error)) from None


@tool(SetTask, _task)
def set_task(bench: Bench, arguments: SetTask) -> Result:
    """State the question's kind and its clauses."""
    task = _task(bench, arguments)
    return task.describe(), {"task": task.model_dump(mode="json", exclude_defaults=True)}


@tool(CommitCount)
def commit_count(_: Bench, arguments: CommitCount) -> Result:
    """Give the final count."""
    answer = NumericalResponse(value=arguments.value, rationale=arguments.rationale)
    return f"The answer is {arguments.value}.", {"proposal": answer.model_dump()}


@tool(CommitObject, names_an_object)
def commit_object(bench: Bench, arguments: CommitObject) -> Result:
    """Give the final object."""
    item = bench.item(arguments.object_id)
    answer = object_answer(item, arguments.rationale)
    return f"The answer is {item.label} {item.object_id}.", {"proposal": answer.model_dump()}


@tool(FinishRoute)
def finish_route(bench: Bench, arguments: FinishRoute) -> Result:
    """End the instruction where the robot stands."""
    answer = stop_answer(bench.space, arguments.rationale)
    return "The route is finished.", {"proposal": answer.model_dump()}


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
    return WaypointPathResponse(waypoints=[Waypoint(x=x, y=y)], rationale=rationale)
