"""The last node: give the final answer."""

from __future__ import annotations

from langgraph.runtime import Runtime

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.mission.answers import OUTPUT, is_not_found, not_found, objects_used
from xiao_hei_vln.mission.confidence import confidence_in
from xiao_hei_vln.mission.failures import failing, with_failures
from xiao_hei_vln.mission.recall import ages

_MOST_AGES = 6
_CUT_SHORT = 0.5  # what a failure that used up the time leaves of the confidence


def commit(state: State, runtime: Runtime[Context]) -> State:
    assert state["proposal"] is not None
    answer, space = OUTPUT.validate_python(state["proposal"]), runtime.context.workspace(state)
    if not runtime.context.settings.guess and is_not_found(answer, space):
        answer = not_found(space)
    elif remembered := ages(space, objects_used(answer, space)):
        answer.rationale = " ".join(filter(None, [answer.rationale, *remembered[:_MOST_AGES]]))
    last = state["rationales"][-1]
    if last["by"] == "rules" and last["tick"] and last.get("warning"):
        remarks = [answer.rationale, last["warning"].replace("decided", "answered", 1)]
        answer.rationale = " ".join(filter(None, remarks))
    answer = with_failures(answer, state)
    confidence = confidence_in(answer, space)
    confidence *= _CUT_SHORT if state.get("exhausted") and failing(state) else 1
    return {
        "output": answer.model_dump(),
        "confidence": round(confidence, 2),
        "goal": None,
        "viewpoints": [],
        "proposal": None,
        "trigger": None,
    }
