"""The `tools` node: run the call that was decided on, and write it into the rationale log."""

from __future__ import annotations

import logging

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.events import Decision
from xiao_hei_vln.graph.perceive import assess
from xiao_hei_vln.graph.state import Call, State, merged
from xiao_hei_vln.mission.goals import Update
from xiao_hei_vln.mission.progress import basis
from xiao_hei_vln.policy.counting import drift
from xiao_hei_vln.prompts.situation import Note
from xiao_hei_vln.tools.base import Bench, run_tool
from xiao_hei_vln.tools.registry import tool_named

log = logging.getLogger(__name__)

_MOST_RATIONALE = 1000  # characters
_MOST_NOTES = 100


def act(state: State, runtime: Runtime[Context]) -> Update:
    context, space, call = runtime.context, runtime.context.space, state["call"]
    assert call is not None
    result, effect = run_tool(tool_named(call["tool"]), Bench(space, state), call["args"])
    update: Update = {"call": None, "inspecting": None, "decisions": state["decisions"] + 1}
    update |= effect
    update |= assess(merged(state, update), space)
    moving = effect.get("goal") is not None
    update |= {
        "due": None if moving or "proposal" in effect else f"{call['tool']} has returned",
        "due_at": context.now(),
        "basis": basis(merged(state, update), space),
    }
    return update | note_decision(merged(state, update), context, call, result)


def note_decision(state: State, context: Context, call: Call, result: str) -> Update:
    arguments, situation = dict(call["args"]), context.situation
    rationale = str(arguments.pop("rationale", ""))[:_MOST_RATIONALE]
    warning = call["fallback"] and f"The rules decided, because {call['fallback']}."
    if call["by"] == "model" and situation and situation.count:
        warning = drift(rationale, situation.count, call["tool"])
        if warning:
            log.warning("The model's rationale drifts from the tally: %s", warning)
    note = Note(
        tick=situation.tick if situation else 0,
        seconds=round(context.now(), 1),
        by=call["by"],
        tool=call["tool"],
        args=arguments,
        rationale=rationale,
        result=result,
        warning=warning,
    )
    for listener in context.listeners:
        listener.decided(Decision(note, situation, context.receipt, context.look), context.space)
    log_so_far = state.get("rationales", [])[-_MOST_NOTES:]
    return {"rationales": [*log_so_far, note.model_dump(exclude_none=True)], **save_point(context)}


def save_point(context: Context) -> Update:
    """Ask for the maps to be saved beside this tick's checkpoint."""
    return {"save": f"{round(context.tick.seconds * 100):07d}"}
