"""The third node: watch the drive, and at a decision point ask the policy what to do."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.commit import best_answer
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.perceive import has_looked_here
from xiao_hei_vln.graph.state import State, merged
from xiao_hei_vln.graph.tools import save_point
from xiao_hei_vln.mission.goals import Update, halt, head_for_next_step
from xiao_hei_vln.mission.interest import labels_to_search_by, offer_views
from xiao_hei_vln.mission.progress import STEP_MET, basis, check_progress
from xiao_hei_vln.policy import rules
from xiao_hei_vln.policy.briefing import brief
from xiao_hei_vln.policy.counting import tally_here
from xiao_hei_vln.policy.model import ask_for_move

# How long to stand blind before answering from what was seen earlier.
_BLIND_PATIENCE = 60.0
_SECONDS_A_STEP = 30.0
_MOST_DECISIONS = 200


def explore(state: State, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    update = monitor(state, context)
    state = merged(state, update)
    return update | decide(state, context) if is_ready_to_decide(state, context) else update


def monitor(state: State, context: Context) -> Update:
    """The part of `explore` that runs on every tick. It calls no model."""
    update = {} if state["due"] and not state["goal"] else check_progress(state, context)
    if not state["exhausted"] and _is_out_of_time(merged(state, update), context):
        update |= {"exhausted": True, "due": "the budget is exhausted", "due_at": context.now()}
    return update


def is_ready_to_decide(state: State, context: Context) -> bool:
    """A decision waits for the look from where the robot has stopped, and for its boxes."""
    space = context.space
    if not state["due"] or context.cancelled or state.get("digesting"):
        return False
    if space.task is None:
        return not state["provisional"] or state["exhausted"]
    if state["exhausted"]:
        return bool(space.looks)  # blind, the robot may as well wait for the deadline
    return space.maps.floor.floor_z is not None and bool(state["goal"] or has_looked_here(space))


def decide(state: State, context: Context) -> Update:
    space, task = context.space, context.space.task
    if task is None:
        return _give_up(state, context, "The question names no object")
    last_tick = context.settings.qwen_max_ticks if context.model else _MOST_DECISIONS
    update: Update = {"exhausted": state["exhausted"] or state["decisions"] + 1 >= last_tick}
    space.views = (
        [] if update["exhausted"] else offer_views(state, space, context.settings.exploration)
    )
    if context.settings.exploration != "sweep":
        update["labels"] = labels_to_search_by(state, space)
    if task.kind == "numerical":
        update["tallies"] = tally_here(state, space)
    state = merged(state, update)
    situation = brief(state, context)
    by_rules = rules.decide(situation)

    if by_rules and by_rules.name == "follow_route" and state["due"] == STEP_MET:
        # The route was decided on already, and nothing speaks against its next step.
        update |= head_for_next_step(space, state["route"]) | save_point(context)
        due = None if update["goal"] else "no step is left that can be driven"
        return update | {"due": due, "basis": basis(merged(state, update), space)}
    if context.model_is_warming and not state["exhausted"]:
        if by_rules is None or by_rules.name != "go_to_viewpoint":
            return update | halt(space)  # never answer over the head of a model that is on its way
        by_rules.args["rationale"] += " The model is warming up."
    call, asked = ask_for_move(state, context, situation, by_rules)
    if call is None:
        return update | asked | _give_up(state, context, "Nothing that fits was found")
    return update | asked | {"call": call}


def _give_up(state: State, context: Context, reason: str) -> Update:
    return {"proposal": best_answer(state, context, reason).model_dump(), "due": None}


def _is_out_of_time(state: State, context: Context) -> bool:
    settings, space, now = context.settings, context.space, context.now()
    steps_left = len(state["route"]["picks"]) - state["route"]["done"]
    reserve = min(
        max(0.2 * settings.time_limit, _SECONDS_A_STEP * steps_left), 0.6 * settings.time_limit
    )
    blind = state["due"] and not state["goal"] and space.looks and not has_looked_here(space)
    gave_up_waiting = bool(blind) and now > state["due_at"] + _BLIND_PATIENCE
    return gave_up_waiting or now >= min(
        settings.exploration_max_seconds, settings.time_limit - reserve
    )
