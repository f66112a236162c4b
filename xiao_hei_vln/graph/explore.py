"""The third node: watch the drive, and at a decision point ask the policy what to do."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.exploration.offers import Effort, offer_viewpoints
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.modes import mode_of
from xiao_hei_vln.graph.state import State, save_point
from xiao_hei_vln.mission.answers import best_answer
from xiao_hei_vln.mission.goals import head_for_next_step
from xiao_hei_vln.mission.progress import evidence
from xiao_hei_vln.mission.state import Trigger, Update, merged
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.policy import rules
from xiao_hei_vln.policy.attention import can_go_on, is_agreed, is_named, is_touring
from xiao_hei_vln.policy.briefing import brief
from xiao_hei_vln.policy.counting import tally_here
from xiao_hei_vln.policy.doors import offer_every_door
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.base import ToolContext, run_tool
from xiao_hei_vln.tools.navigation import go_to_viewpoint


def explore(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    update = merged(State(), mode_of(context).monitor(context.workspace(state)))
    state = merged(state, update)
    return merged(update, _decide(state, context)) if _is_ready(state, context) else update


def would_decide(state: State, context: Context) -> bool:
    """Whether `explore` would reach a decision in this tick. Asking changes nothing."""
    return _is_ready(merged(state, mode_of(context).monitor(context.workspace(state))), context)


def _is_ready(state: State, context: Context) -> bool:
    """Whether a decision is due, and the latest look has reached the map."""
    space = context.workspace(state)
    if not state["trigger"] or state.get("ticks_to_settle"):
        return False
    if space.observations.in_flight and (state.get("awaits_look") or state["exhausted"]):
        return False
    if state["exhausted"] and space.task:
        return bool(space.looks)  # blind, the robot may as well wait for the deadline
    return mode_of(context).is_ready(space)


def _decide(state: State, context: Context) -> State:
    space, policy = context.workspace(state), context.policy
    if space.task is None:
        return _give_up(space, context, "The question names no object")

    update = merged(State(), _gather_evidence(space, context))
    space = space.after(update)
    situation = brief(space, policy)
    by_rules = rules.decide(_without_settled_doubts(space, situation))
    if move := _unaided_move(space, context, situation, by_rules):
        return merged(update, move)
    # A model is always told of the boxes that it has drawn. The rules may go on without them.
    if space.observations.in_flight and (policy.model or not can_go_on(situation, by_rules)):
        return {"awaits_look": True}
    # A model that became ready during this tick has yet to read the question, and to look.
    if (policy.is_warming or state["provisional"]) and not space.state["exhausted"]:
        if by_rules is None or by_rules.name != "go_to_viewpoint":
            return merged(update, {"goal": None})  # never answer for a model that is on its way
        by_rules.args["rationale"] += " The model is warming up."

    choice = policy.choose_move(space, situation, by_rules)
    if choice.call is None:
        return merged(
            update, choice.update, _give_up(space, context, "Nothing that fits was found")
        )
    chosen = State(
        call=choice.call,
        situation=situation.model_dump(mode="json"),
        receipt=choice.receipt.model_dump(mode="json") if choice.receipt else None,
    )
    return merged(update, choice.update, chosen)


def _gather_evidence(space: Workspace, context: Context) -> Update:
    """The viewpoints on offer, the labels to search by, and this place's tally."""
    state, settings = space.state, context.settings
    exhausted = state["exhausted"] or state["decisions"] + 1 >= context.policy.most_decisions
    update: Update = {"exhausted": exhausted, "viewpoints": []}
    if not exhausted:
        offer = offer_every_door if context.policy.sees else offer_viewpoints
        update |= offer(
            space, settings.exploration, Effort(settings.patience, context.has_slow_looks)
        )
    if space.task and space.task.kind == "numerical":
        update["tallies"] = tally_here(space)
    return merged(update, mode_of(context).take_stock(space))


def _without_settled_doubts(space: Workspace, situation: Situation) -> Situation:
    """Between the steps of a route that a model has spelt out, no look is called for."""
    is_chosen = space.state["trigger"] == Trigger.STEP_MET and is_named(
        space, space.state["route"]["done"] + 1
    )
    return situation.model_copy(update={"viewpoints": []}) if is_chosen else situation


def _unaided_move(
    space: Workspace, context: Context, situation: Situation, by_rules: ToolCall | None
) -> State:
    """A move that only carries an earlier decision on, if there is one."""
    state, wanted = space.state, by_rules.name if by_rules else None
    if state.get("held_call"):
        return {}
    if wanted != "go_to_viewpoint" and (retry := mode_of(context).last_resort(space)):
        return merged(State(), retry)
    move: Update = {}
    if wanted == "follow_route" and state["trigger"] == Trigger.STEP_MET:
        if not context.policy.model or is_agreed(space, state["route"]["done"] + 1):
            move = _drive_on(space)
    elif by_rules and wanted == "go_to_viewpoint" and is_touring(space):
        may_go = not space.observations.in_flight or can_go_on(situation, by_rules)
        move = _look_on(space, by_rules) if may_go else {}
    return merged(save_point(context.tick.seconds), move) if move else {}


def _drive_on(space: Workspace) -> Update:
    update = head_for_next_step(space, space.state["route"])
    update["trigger"] = None if update["goal"] else Trigger.NO_STEP_LEFT.value
    return merged(update, {"evidence_at_decision": evidence(space.after(update))})


def _look_on(space: Workspace, call: ToolCall) -> Update:
    _, move = run_tool(go_to_viewpoint, ToolContext(space), call.args)
    settled: Update = {"trigger": None, "evidence_at_decision": evidence(space.after(move))}
    return merged(move, settled) if move.get("goal") else {}


def _give_up(space: Workspace, context: Context, reason: str) -> State:
    return {"proposal": best_answer(space, reason, context.kind_hint).model_dump(), "trigger": None}
