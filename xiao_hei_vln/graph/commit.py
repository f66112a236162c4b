"""The last node: give the final answer. Also the best answer so far, for when time runs out."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import NumericalResponse, ObjectReferenceResponse, Vector3, VLMOutput
from xiao_hei_vln.mission.goals import Update, halt
from xiao_hei_vln.tools.answers import object_answer, stop_answer


def commit(state: State, runtime: Runtime[Context]) -> Update:
    assert state["proposal"] is not None
    remarks = [state["proposal"].get("rationale")]
    last = state["rationales"][-1]
    if last["by"] == "rules" and last["tick"] and last.get("warning"):
        remarks.append(last["warning"].replace("decided", "answered", 1))
    if state.get("outage") and runtime.context.space.looks:
        remarks.append(f"Vision was lost on the way: {state['outage']}")
    output = {**state["proposal"], "rationale": " ".join(filter(None, remarks))}
    return {**halt(runtime.context.space), "output": output, "proposal": None, "due": None}


def best_answer(state: State, context: Context, reason: str) -> VLMOutput:
    """There is always an answer, and its rationale admits it when that is a guess."""
    space, task, target = context.space, context.space.task, context.space.solution.target
    kind = task.kind if task else context.kind_hint or "numerical"
    blind = task is not None and not space.looks
    if blind:
        reason = f"Vision outage ({state.get('outage') or 'no camera image or lidar arrived'})"
    guess, informed = f"{reason}, so this is a guess.", f"{reason}, so the rules answered."
    if kind == "instruction_following":
        route = state.get("route")
        met = f" Steps met: {route['done']} of {len(route['picks'])}." if route else ""
        return stop_answer(space, f"{reason}, so the robot stops here.{met}")
    if kind == "numerical":
        if blind or target is None:
            # Not 0, which would pass for having looked and found none.
            return NumericalResponse(value=1, rationale=guess)
        return NumericalResponse(value=len(target.chosen), rationale=informed)
    if target and target.candidates:
        best = (target.chosen or target.candidates)[0]
        return object_answer(space.known[best.object_ids[0]], informed)
    return ObjectReferenceResponse(
        label=task.target.noun if task and task.target else "object",
        object_id=-1,
        center=Vector3.of((*space.xy, space.floor_z + 0.25)),
        size=Vector3.of((0.5, 0.5, 0.5)),
        rationale=guess,
    )
