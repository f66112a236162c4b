"""The last node: give the final answer."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.mission.route import shortcomings

_SHORTCOMING = 0.5  # what each skipped step or broken keep-out leaves of the confidence


def commit(state: State, runtime: Runtime[Context]) -> State:
    assert state["proposal"] is not None
    remarks = [state["proposal"].get("rationale")]
    last = state["rationales"][-1]
    if last["by"] == "rules" and last["tick"] and last.get("warning"):
        remarks.append(last["warning"].replace("decided", "answered", 1))
    space = runtime.context.workspace(state)
    if state.get("outage") and space.looks:
        remarks.append(f"Vision was lost on the way: {state['outage']}")
    output = {**state["proposal"], "rationale": " ".join(filter(None, remarks))}
    return {
        "output": output,
        "confidence": round(state["confidence"] * _SHORTCOMING ** len(shortcomings(space)), 2),
        "goal": None,
        "viewpoints": [],
        "proposal": None,
        "trigger": None,
    }
