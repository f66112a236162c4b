"""The last node: give the final answer."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State


def commit(state: State, runtime: Runtime[Context]) -> State:
    assert state["proposal"] is not None
    remarks = [state["proposal"].get("rationale")]
    last = state["rationales"][-1]
    if last["by"] == "rules" and last["tick"] and last.get("warning"):
        remarks.append(last["warning"].replace("decided", "answered", 1))
    if state.get("outage") and runtime.context.workspace(state).looks:
        remarks.append(f"Vision was lost on the way: {state['outage']}")
    output = {**state["proposal"], "rationale": " ".join(filter(None, remarks))}
    return {"output": output, "goal": None, "viewpoints": [], "proposal": None, "trigger": None}
