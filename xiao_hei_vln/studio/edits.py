"""What a person may change at an interrupt: the task, or the call that is about to run."""

from __future__ import annotations

from typing import Any

from pydantic import ValidationError

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import STATE_VERSION, State, save_point
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.mission.state import merged
from xiao_hei_vln.mission.task import assess, start_task
from xiao_hei_vln.models.parsing.repair import BadReply, FoundCall
from xiao_hei_vln.models.parsing.validation import validate
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.policy.decisions import Call, Decision
from xiao_hei_vln.policy.reading import task_arguments
from xiao_hei_vln.studio.state import Refused
from xiao_hei_vln.tools.base import ToolContext, refusal
from xiao_hei_vln.tools.registry import tool_named

_NO_REASON = "The user gave no reason."


def adopt_task(state: State, context: Context, edit: Any, rationale: str | None) -> State:
    """Start on the user's task, as `classify` would on its own."""
    task, now = _checked_task(edit), context.clock.now()
    if context.replay and task.steps:
        raise Refused("task: a recording cannot be driven; ask for a count or for an object")
    space = context.workspace(state)
    arguments = {**task_arguments(task), "rationale": rationale or _NO_REASON}
    call = Call(tool="set_task", args=arguments, by="user", fallback=None)
    fresh = State(state_version=STATE_VERSION, provisional=False, call=None, output=None)
    update = merged(fresh, start_task(space, task, now))
    logged = Decision.of(call, task.describe(), space, now).update
    return merged(update, assess(space.after(update)), logged, save_point(context.tick.seconds))


def _checked_task(edit: Any) -> Task:
    try:
        if isinstance(edit, str):
            return parse_question(edit)
        task = Task.model_validate(edit, extra="forbid")
    except InputError as error:
        raise Refused(f"task: {error}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refused(
            f"{'.'.join(map(str, ('task', *problem['loc'])))}: {problem['msg']}"
        ) from None
    if task.kind == "instruction_following" and (task.target or not task.steps):
        raise Refused("task: an instruction has steps, and no target")
    if task.kind != "instruction_following" and (task.steps or task.avoid or not task.target):
        raise Refused("task: a count or a reference has a target, and no steps or keep-outs")
    return task


def checked_call(
    state: State, context: Context, chosen: Call | None, rationale: str | None
) -> Call:
    """The state's call, which the user has put in place of `chosen`, judged as a model's is."""
    edit: Any = state["call"]
    if chosen is None or not (situation := state.get("situation")):
        raise Refused("call: there is none to replace here; interrupt before tools")
    if not (isinstance(edit, dict) and isinstance(edit.get("args", {}), dict)):
        raise Refused('call: should be {"tool": ..., "args": {...}}')
    arguments = dict(edit.get("args", {}))
    if rationale or arguments.get("rationale") in (None, "", chosen["args"].get("rationale")):
        arguments["rationale"] = rationale or _NO_REASON  # never the policy's, as if the user's
    tool_context = ToolContext(context.workspace(state))

    def check(call: ToolCall) -> str | None:
        return refusal(tool_named(call.name), tool_context, call.args)

    offered = [tool_named(name) for name in dict.fromkeys([*situation["tools"], chosen["tool"]])]
    try:
        request = ModelRequest("", "", offered, check=check)
        call = validate(FoundCall(edit.get("tool"), arguments), request)
    except BadReply as reason:
        raise Refused(f"call: {reason}") from None
    return Call(tool=call.name, args=call.args, by="user", fallback=None)
