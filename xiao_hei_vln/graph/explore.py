"""The third node: watch the drive, and at a decision point ask the policy what to do."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.exploration.offers import offer_viewpoints
from xiao_hei_vln.exploration.vocabulary import labels_to_search_by
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State, save_point
from xiao_hei_vln.mission.answers import best_answer
from xiao_hei_vln.mission.budget import is_out_of_time
from xiao_hei_vln.mission.doorways import go_round_again, note_doorways, try_doorway_again
from xiao_hei_vln.mission.goals import head_for_next_step
from xiao_hei_vln.mission.looks import has_looked_here
from xiao_hei_vln.mission.progress import check_progress, evidence
from xiao_hei_vln.mission.replay import watch_recording
from xiao_hei_vln.mission.state import Trigger, Update, merged, triggered
from xiao_hei_vln.mission.watchdog import is_overdue, time_standstill
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.policy import rules
from xiao_hei_vln.policy.attention import can_go_on, carries_on
from xiao_hei_vln.policy.briefing import brief
from xiao_hei_vln.policy.counting import tally_here
from xiao_hei_vln.policy.doors import offer_every_door
from xiao_hei_vln.tools.base import ToolContext, run_tool
from xiao_hei_vln.tools.navigation import go_to_viewpoint


def explore(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    update = merged(State(), _monitor(state, context))
    state = merged(state, update)
    return merged(update, _decide(state, context)) if _is_ready(state, context) else update


def would_decide(state: State, context: Context) -> bool:
    """Whether `explore` would reach a decision in this tick. Asking changes nothing."""
    return _is_ready(merged(state, _monitor(state, context)), context)


def _monitor(state: State, context: Context) -> Update:
    """The part that runs on every tick. It calls no model."""
    space, tick, now = context.workspace(state), context.tick, context.clock.now()
    if context.replay:
        return watch_recording(space, ended=tick.ended, now=now)
    status = tick.status if space.leg and space.leg.serial == tick.leg else "driving"
    waits = space.observations.in_flight is not None and status != "driving"
    excused = tick.held or waits or now < state.get("wait_until", 0.0)
    update = time_standstill(space, now, excused=excused)
    if not tick.held:
        has_image = tick.snapshots[-1].image is not None
        progress = check_progress(space.after(update), status, has_image=has_image, now=now)
        update = merged(update, progress)
    if not state["exhausted"] and is_out_of_time(space.after(update), context.settings, now):
        return merged(update, {"exhausted": True}, triggered(Trigger.EXHAUSTED, now))
    return update


def _is_ready(state: State, context: Context) -> bool:
    """A decision waits for the look from where the robot has stopped, and for its boxes."""
    space = context.workspace(state)
    if not state["trigger"] or state.get("ticks_to_settle"):
        return False
    if space.observations.in_flight and (state.get("awaits_look") or state["exhausted"]):
        return False
    if space.task is None:
        return not context.replay and (not state["provisional"] or state["exhausted"])
    if state["exhausted"]:
        return bool(space.looks)  # blind, the robot may as well wait for the deadline
    if context.replay:  # the last decision is kept for the end of the recording
        return bool(space.looks) and state["decisions"] + 1 < context.policy.most_decisions
    if context.tick.held or context.clock.now() < state.get("wait_until", 0.0):
        return False
    if space.maps.floor.floor_z is None:
        return False
    return bool(state["goal"]) or has_looked_here(space) or _goes_on_without_look(space)


def _goes_on_without_look(space: Workspace) -> bool:
    """A search is no use while vision is out, but a route whose objects are known can be driven."""
    if not space.looks or not is_overdue(space.state):
        return False
    picks = space.state["route"]["picks"]
    return not space.state.get("outage") or (bool(picks) and all(picks))


def _decide(state: State, context: Context) -> State:
    space, policy = context.workspace(state), context.policy
    if space.task is None:
        return _give_up(space, context, "The question names no object")

    update = merged(State(), _gather_evidence(space, context))
    now = context.clock.now()
    if not context.replay:
        update = merged(update, note_doorways(space, now))
    space = space.after(update)
    situation = brief(space, policy)
    by_rules = rules.decide(situation)

    looks_on = by_rules is not None and by_rules.name == "go_to_viewpoint"
    if not looks_on and (retry := _try_a_doorway(space, context)):
        return merged(update, retry)
    if by_rules and by_rules.name == "follow_route" and state["trigger"] == Trigger.STEP_MET:
        # The route was decided on already, and nothing speaks against its next step.
        return merged(update, _drive_on(space), save_point(context.tick.seconds))
    if space.observations.in_flight and not can_go_on(situation, by_rules):
        return {"awaits_look": True}
    if by_rules and carries_on(space, situation, by_rules) and (move := _look_on(space, by_rules)):
        return merged(update, move, save_point(context.tick.seconds))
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
    state, strategy = space.state, context.settings.exploration
    exhausted = state["exhausted"] or state["decisions"] + 1 >= context.policy.most_decisions
    update: Update = {"exhausted": exhausted, "viewpoints": []}
    if not exhausted:
        offer = offer_every_door if context.policy.sees else offer_viewpoints
        update |= offer(space, strategy, patience=context.settings.patience)
    if strategy != "sweep" and not context.replay:
        update["labels"] = labels_to_search_by(space)
    if space.task and space.task.kind == "numerical":
        update["tallies"] = tally_here(space)
    return update


def _try_a_doorway(space: Workspace, context: Context) -> Update:
    """Before the search ends. It takes none of the policy's decisions."""
    if space.state["exhausted"] or context.replay:
        return {}
    now = context.clock.now()
    retry = try_doorway_again(space, now) or go_round_again(space, now)
    return retry and merged(retry, {"evidence_at_decision": evidence(space.after(retry))})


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
