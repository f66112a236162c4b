"""Tools that open and close a question."""

from __future__ import annotations

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.parse import task_from_clauses
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import (
    NumericalResponse,
)
from xiao_hei_vln.mission.answers import object_answer, stop_answer
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, names_an_object, tool
from xiao_hei_vln.tools.schemas import CommitCount, CommitObject, FinishRoute, SetTask


def _task(_: ToolContext, arguments: SetTask) -> Task:
    try:
        return task_from_clauses(arguments.kind, arguments.target, arguments.steps, arguments.avoid)
    except InputError as error:
        raise Refusal(str(error)) from None


@tool(SetTask, _task)
def set_task(context: ToolContext, arguments: SetTask) -> Result:
    """State the question's kind and its clauses."""
    task = _task(context, arguments)
    return task.describe(), {"task": task.model_dump(mode="json", exclude_defaults=True)}


@tool(CommitCount)
def commit_count(_: ToolContext, arguments: CommitCount) -> Result:
    """Give the final count."""
    answer = NumericalResponse(value=arguments.value, rationale=arguments.rationale)
    return f"The answer is {arguments.value}.", {"proposal": answer.model_dump()}


@tool(CommitObject, names_an_object)
def commit_object(context: ToolContext, arguments: CommitObject) -> Result:
    """Give the final object."""
    item = context.item(arguments.object_id)
    answer = object_answer(item, arguments.rationale)
    return f"The answer is {item.label} {item.object_id}.", {"proposal": answer.model_dump()}


@tool(FinishRoute)
def finish_route(context: ToolContext, arguments: FinishRoute) -> Result:
    """End the instruction where the robot stands."""
    answer = stop_answer(context.space, arguments.rationale)
    return "The route is finished.", {"proposal": answer.model_dump()}
