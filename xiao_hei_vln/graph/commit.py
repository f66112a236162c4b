"""The last node: give the final answer."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.mission.answers import OUTPUT
from xiao_hei_vln.mission.failures import failing, with_failures
from xiao_hei_vln.mission.route import shortcomings

# What each skipped step, broken keep-out or failure that used up the time leaves of the confidence.
_SHORTCOMING = 0.5


def commit(state: State, runtime: Runtime[Context]) -> State:
    assert state["proposal"] is not None
    answer = OUTPUT.validate_python(state["proposal"])
    last = state["rationales"][-1]
    if last["by"] == "rules" and last["tick"] and last.get("warning"):
        remarks = [answer.rationale, last["warning"].replace("decided", "answered", 1)]
        answer.rationale = " ".join(filter(None, remarks))
    doubts = len(shortcomings(runtime.context.workspace(state)))
    doubts += bool(state.get("exhausted") and failing(state))
    return {
        "output": with_failures(answer, state).model_dump(),
        "confidence": round(state["confidence"] * _SHORTCOMING**doubts, 2),
        "goal": None,
        "viewpoints": [],
        "proposal": None,
        "trigger": None,
    }
