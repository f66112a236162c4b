"""The fourth node: run the call that was decided on, and write it into the rationale log."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.modes import mode_of
from xiao_hei_vln.graph.state import State, save_point
from xiao_hei_vln.mission.progress import evidence
from xiao_hei_vln.mission.state import Trigger, Update, merged, triggered
from xiao_hei_vln.mission.task import assess
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.policy.decisions import Decision
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.base import ToolContext, run_tool
from xiao_hei_vln.tools.registry import tool_named

_HELD = "It stands if a check of the close-ups agrees."


def tools(state: State, runtime: Runtime[Context]) -> State:
    context, space, call = runtime.context, runtime.context.workspace(state), state["call"]
    assert call is not None
    is_held = state.get("held_call") == call
    result, effect = _HELD, Update()
    if not is_held:
        result, effect = run_tool(tool_named(call["tool"]), ToolContext(space), call["args"])
    now = context.clock.now()

    update = State(call=None, situation=None, receipt=None, inspecting=None, checking=[])
    update = merged(update, {"decisions": state["decisions"] + (not is_held)}, effect)
    update = merged(update, assess(space.after(update)), triggered(Trigger.TOOL_RETURNED, now))
    update["evidence_at_decision"] = evidence(space.after(update))
    if effect.get("corrections"):
        update["ticks_to_settle"] = 1  # the next `perceive` applies them
    if effect.get("goal") or effect.get("proposal"):
        update = merged(update, {"trigger": None, "zoom": None, "marked": []})
        result, instead = mode_of(context).carry_out(space, result, effect)
        update = merged(update, instead)

    situation = Situation.model_validate(state["situation"])
    receipt = Receipt.model_validate(state["receipt"]) if state["receipt"] else None
    decision = Decision.of(call, result, space, now, situation=situation, receipt=receipt)
    context.decisions.append(decision)
    return merged(update, decision.update, save_point(context.tick.seconds))
