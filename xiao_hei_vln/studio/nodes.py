"""The episode's nodes. Five run the agent's own, and hand it nothing but its state and context."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import Any

from xiao_hei_vln import episode
from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.graph import classify, commit, explore, perceive
from xiao_hei_vln.graph import tools as act
from xiao_hei_vln.graph.state import Call, State, merged
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.mission.goals import Update
from xiao_hei_vln.models.repair import BadReply, Candidate
from xiao_hei_vln.models.request import ModelRequest, ToolCall
from xiao_hei_vln.models.validation import validate
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.settings import load_settings
from xiao_hei_vln.studio import transcript
from xiao_hei_vln.studio.registry import Registry
from xiao_hei_vln.studio.simulation import Simulation
from xiao_hei_vln.studio.state import EpisodeState, Setup, agent_view, cleared
from xiao_hei_vln.tools.base import Bench, refusal
from xiao_hei_vln.tools.registry import tool_named

Step = Callable[[State, Simulation], Update]


def start(state: EpisodeState) -> Update:
    """Check the input, and clear away the thread's last episode."""
    try:
        setup = Setup.of(state)
        settings = load_settings(responder=setup.responder)
        if settings.provider == "rules":
            parse_question(setup.question)  # a model may understand what the grammar cannot
        update = cleared(state) | {"question": setup.question}
        if settings.responder != "dummy":
            return update
        scene = open_scene(setup.scene)
        result = episode.run_episode(  # it has no graph to step through
            scene, setup.question, settings, faults=setup.faults, seed=setup.seed
        )
    except XiaoHeiError as error:
        return cleared(state) | _failure(error)
    assert result.answer is not None
    return update | _ending(result.answer, result.sim_seconds, result.collisions)


def as_node(step: Step, registry: Registry) -> Callable[..., Update]:
    """Run a step on the simulation of the checkpoint's moment, and save the moment after it."""

    def node(state: EpisodeState) -> Update:
        simulation, view, moment = None, agent_view(state), state.get("moment")
        try:
            simulation = registry.take(moment, Setup.of(state), view)
            unchanged = step is run_perceive and simulation.perceived is not None
            update = step(view, simulation)
            if "answer" not in update:
                update["moment"] = registry.put(simulation, moment if unchanged else None)
                simulation = None
            return update
        except XiaoHeiError as error:
            return _failure(error)
        finally:
            if simulation:
                simulation.close()

    return node


def simulate(state: State, simulation: Simulation) -> Update:
    after, answer = simulation.advance(state)
    before: dict[str, Any] = dict(state)
    update = {k: v for k, v in after.items() if k not in before or v != before[k]}
    world, seconds = simulation.world, simulation.world.time
    if answer is None:
        return update | {"sim_seconds": seconds, "collisions": int(world.collisions)}
    episode.check_understood(after)
    if not simulation.context.space.looks:
        raise XiaoHeiError(answer.rationale)  # a blind guess, which `xiao-hei ask` refuses too
    episode.come_to_rest(world, answer)
    return update | _ending(answer, seconds, world.collisions)


def run_classify(state: State, simulation: Simulation) -> Update:
    update = classify.classify(state, simulation.runtime)
    if not update:
        return {}
    note, context = update["rationales"][-1], simulation.context
    shown = transcript.classification(context, state["question"], note, _new_id())
    return update | {"messages": shown}


def run_perceive(state: State, simulation: Simulation) -> Update:
    return dict(simulation.perceived or perceive.perceive(state, simulation.runtime))


def run_explore(state: State, simulation: Simulation) -> Update:
    context = simulation.context
    update = explore.explore(state, simulation.runtime)
    simulation.call = call = update.get("call")
    if call:
        simulation.call_id = _new_id()
        made = transcript.tool_call(call, simulation.call_id, context)
        return update | {"messages": [*transcript.prompt(context, state["question"]), made]}
    if update.get("goal") and "save" in update:
        going_on = transcript.remark("A step has been met, and the route goes on.", "rules")
        return update | {"messages": [going_on, transcript.floor_map(context)]}
    return update


def run_tools(state: State, simulation: Simulation) -> Update:
    shown: list[Any] = []
    if state["call"] != simulation.call:
        call = _checked_edit(state, simulation)
        state = merged(state, {"call": call})
        shown.append(transcript.tool_call(call, simulation.call_id))  # in the old one's place
    update = act.act(state, simulation.runtime)
    shown.append(transcript.tool_result(update["rationales"][-1], simulation.call_id))
    return update | {"messages": [*shown, transcript.floor_map(simulation.context)]}


def run_commit(state: State, simulation: Simulation) -> Update:
    return commit.commit(state, simulation.runtime)


def _checked_edit(state: State, simulation: Simulation) -> Call:
    """A call that the user has written is judged as a model's is."""
    edit, situation = state["call"], simulation.context.situation
    if not (isinstance(edit, dict) and situation and simulation.call):
        raise InputError(
            'a call is {"tool": ..., "args": {...}}, and can only replace a chosen one'
        )
    bench = Bench(simulation.context.space, state)

    def check(call: ToolCall) -> str | None:
        return refusal(tool_named(call.name), bench, call.args)

    offered = [
        tool_named(name) for name in dict.fromkeys([*situation.tools, simulation.call["tool"]])
    ]
    try:
        call = validate(
            Candidate(edit.get("tool"), edit.get("args")),
            ModelRequest("", "", offered, check=check),
        )
    except BadReply as reason:
        raise InputError(f"the edited call is refused: {reason}") from None
    return Call(tool=call.name, args=call.args, by="user", fallback=None)


def _ending(answer: VLMOutput, seconds: float, collisions: int) -> Update:
    return {
        "answer": answer.model_dump(mode="json"),
        "sim_seconds": seconds,
        "collisions": int(collisions),
        "messages": [transcript.answer(answer)],
    }


def _failure(error: XiaoHeiError) -> Update:
    return {"error": str(error), "messages": [transcript.remark(str(error), "error")]}


def _new_id() -> str:
    return f"call_{uuid.uuid4().hex[:12]}"
