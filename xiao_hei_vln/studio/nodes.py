"""Studio's nodes. Five run the agent's own, and hand it nothing but its state and context."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from langchain_core.messages import AnyMessage

from xiao_hei_vln.episode import SimulatedWorld, check_understood, run_episode
from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.evals.replay.recorded import RecordedRun
from xiao_hei_vln.graph import classify, commit, explore, perceive, tools
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.language.parse import check_question, parse_question
from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.mission.state import merged
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.studio import edits, transcript
from xiao_hei_vln.studio.corrections import Node, Update
from xiao_hei_vln.studio.registry import Registry
from xiao_hei_vln.studio.state import EpisodeState, Refused, Setup, cleared
from xiao_hei_vln.studio.stepper import Stepper
from xiao_hei_vln.studio.worlds import is_recorded_run

# The agent's state after the step, and what Studio shows of it.
Step = Callable[[State, Stepper], tuple[State, Update]]


def start(state: EpisodeState) -> Update:
    """Check the input, and clear away the thread's last episode."""
    try:
        return cleared(state) | _start(state)
    except XiaoHeiError as error:
        return cleared(state) | transcript.failure(str(error))


def _start(state: EpisodeState) -> Update:
    if unknown := state.get("unknown_fields"):
        fields = ", ".join(Setup.model_fields)
        raise InputError(f"{unknown[0][:60]!r} is not an input field; they are {fields}")
    setup = Setup.of(state)
    if setup.run and setup.scene:
        raise InputError("give a run or a scene, not both")
    if setup.run and is_recorded_run(setup.run):
        recorded = RecordedRun.open(Path(setup.run)).question
        if setup.question in ("", recorded):
            return {"question": recorded, "played": 0}
    question, settings = check_question(setup.question), setup.settings()
    if settings.provider == "rules":
        parse_question(question)  # a model may understand what the grammar cannot
    if settings.responder != "dummy":
        return {"question": question}
    # It has no graph to step through.
    result = run_episode(open_scene(setup.scene), question, settings, faults=setup.faults)
    assert result.answer is not None
    figures = {"sim_seconds": result.sim_seconds, "collisions": int(result.collisions)}
    return {"question": question} | _ending(result.answer) | figures


def as_node(step: Step, registry: Registry) -> Node:
    """Run a step on the stepper of the checkpoint's moment, and save the moment after it."""

    def node(stored: EpisodeState) -> Update:
        moment = stored.get("moment")
        stepper, state = registry.take(moment, Setup.of(stored), stored)
        try:
            after, shown = _with_edits(step, state, stepper, stored.get("rationale"))
        except Refused:
            registry.put(stepper, unchanged_since=moment)
            raise
        except BaseException:
            stepper.release()
            raise
        before: Update = dict(stored)
        update = {k: v for k, v in after.items() if k not in before or v != before[k]} | shown
        if stored.get("rationale"):
            update["rationale"] = None
        if "answer" in update:
            stepper.release()
            return update
        stepper.task, stepper.call = after.get("task"), after.get("call")
        return update | {"moment": registry.put(stepper)}

    return node


def _with_edits(
    step: Step, state: State, stepper: Stepper, rationale: str | None
) -> tuple[State, Update]:
    """A new task voids the step that was due. A new call replaces the chosen one."""
    edited: list[AnyMessage] = []
    if stepper.is_in_tick and state.get("task") != stepper.task:
        before = merged(state, {"task": stepper.task})
        if step is run_perceive:
            before = merged(before, stepper.perceived or {})
        update = edits.adopt_task(before, stepper.responder.context, state.get("task"), rationale)
        state = merged(before, update)
        edited = transcript.logged_call(state["rationales"][-1])
        if step is not simulate:
            return state, {"messages": edited}
    elif state.get("call") and state["call"] != stepper.call:
        call = edits.checked_call(state, stepper.responder.context, stepper.call, rationale)
        state = {**state, "call": call}
        edited = [transcript.tool_call(call, stepper.call_id)]  # in the old one's place
    after, shown = step(state, stepper)
    return after, shown | {"messages": [*edited, *shown.get("messages", ())]}


def simulate(state: State, stepper: Stepper) -> tuple[State, Update]:
    after, answer = stepper.advance(state)
    world, shown = stepper.world, _ending(answer) if answer else {}
    if not isinstance(world, SimulatedWorld):
        if answer:
            end = f"The recording ends here, at {world.seconds:.1f} s."
            shown["messages"].insert(0, transcript.remark(end, "recording"))
        return after, shown
    seconds = world.simulator.time
    if answer:
        check_understood(after)
        if not stepper.responder.workspace().looks:
            raise XiaoHeiError(answer.rationale)  # a blind guess, which `xiao-hei ask` refuses too
        shown = _ending(world.simulator.drift.true_answer(answer) or answer)
        world.come_to_rest(answer)
    return after, shown | {"sim_seconds": seconds, "collisions": int(world.simulator.collisions)}


def run_classify(state: State, stepper: Stepper) -> tuple[State, Update]:
    stepper.receipt = None
    update = classify.classify(state, stepper.runtime)
    if "rationales" not in update:
        return merged(state, update), {}
    prompt = transcript.prompt(stepper.responder.context, state, stepper.receipt)
    made = transcript.logged_call(update["rationales"][-1], stepper.receipt)
    return merged(state, update), {"messages": [*prompt, *made]}


def run_perceive(state: State, stepper: Stepper) -> tuple[State, Update]:
    return merged(state, stepper.perceived or perceive.perceive(state, stepper.runtime)), {}


def run_explore(state: State, stepper: Stepper) -> tuple[State, Update]:
    stepper.receipt, context = None, stepper.responder.context
    update = explore.explore(state, stepper.runtime)
    state = merged(state, update)
    if call := update.get("call"):
        stepper.call_id = transcript.new_id()
        floor = transcript.floor_map(context.workspace(state))
        prompt = transcript.prompt(context, state, stepper.receipt)
        made = transcript.tool_call(call, stepper.call_id, stepper.receipt)
        return state, {"messages": [floor, *prompt, made]}
    if update.get("goal") and "save" in update:
        going_on = transcript.remark("The robot drives on, with no new decision.", "rules")
        return state, {"messages": [going_on, transcript.floor_map(context.workspace(state))]}
    return state, {}


def run_tools(state: State, stepper: Stepper) -> tuple[State, Update]:
    state = merged(state, tools.tools(state, stepper.runtime))
    return state, {"messages": [transcript.tool_result(state["rationales"][-1], stepper.call_id)]}


def run_commit(state: State, stepper: Stepper) -> tuple[State, Update]:
    return merged(state, commit.commit(state, stepper.runtime)), {}


def _ending(answer: VLMOutput) -> Update:
    return {"answer": answer.model_dump(mode="json"), "messages": [transcript.answer(answer)]}
