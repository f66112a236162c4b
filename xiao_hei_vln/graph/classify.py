"""The first node: turn the question into a task."""

from __future__ import annotations

import logging
from typing import Any

from langgraph.runtime import Runtime

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.state import Call, State, merged
from xiao_hei_vln.graph.tools import note_decision
from xiao_hei_vln.language.lookalikes import detector_labels
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.mission.goals import Update, halt
from xiao_hei_vln.mission.route import new_route
from xiao_hei_vln.policy.model import ask_for_task
from xiao_hei_vln.tools.answers import set_task
from xiao_hei_vln.tools.base import Bench, run_tool

log = logging.getLogger(__name__)


def classify(state: State, runtime: Runtime[Context]) -> Update:
    """Runs on the first tick, and once more if the model was still warming up then."""
    context = runtime.context
    if "task" in state and (not state["provisional"] or context.model_is_warming):
        return {}
    try:
        draft, problem = parse_question(state["question"]), ""
    except InputError as error:
        draft, problem = None, str(error)

    provisional = context.model_is_warming
    call, update = ask_for_task(state, context, draft)
    if call["by"] == "model":
        result, parsed = run_tool(set_task, Bench(context.space, state), call["args"])
        task: Task | None = Task.model_validate(parsed["task"])
    else:
        task, result = draft, draft.describe() if draft else problem
        call = {**call, "args": _as_arguments(draft)}
        if draft and draft.unparsed:
            log.warning("Not understood, so left out: %s", "; ".join(draft.unparsed))
    update |= _start_task(task, state, context) | {"provisional": provisional}
    return update | note_decision(merged(state, update), context, Call(**call), result)


def _as_arguments(task: Task | None) -> dict[str, Any]:
    if task is None:
        return {"rationale": "The grammar finds no object in the question."}
    doubt = f" Not understood: {'; '.join(task.unparsed)}." if task.unparsed else ""
    return {
        "kind": task.kind,
        "target": task.target.describe() if task.target else "",
        "steps": [step.describe() for step in task.steps],
        "avoid": [step.describe() for step in task.avoid],
        "rationale": f"Parsed by the grammar.{doubt}",
    }


def _start_task(task: Task | None, state: State, context: Context) -> Update:
    space, labels = context.space, detector_labels(task) if task else []
    if not set(labels) <= set(state.get("labels", ())):
        # Earlier looks were not asked for these nouns, so they vouch for nothing.
        space.looks, space.tried, space.searched = [], [], 0
    space.task = task
    space.solve()
    return {
        **halt(space),
        "task": task.model_dump(mode="json", exclude_defaults=True) if task else None,
        "labels": labels,
        "route": new_route(len(task.steps) if task else 0),
        "tallies": [],
        "decisions": 0,
        "exhausted": False,
        "due": "the question has arrived",
        "due_at": context.now(),
    }
