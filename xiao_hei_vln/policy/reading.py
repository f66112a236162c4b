"""Reading the question: by the model if there is one, and otherwise by the grammar."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.policy.decisions import Choice
from xiao_hei_vln.policy.model import Policy
from xiao_hei_vln.tools.answers import set_task
from xiao_hei_vln.tools.base import ToolContext, run_tool

log = logging.getLogger(__name__)


def draft_of(question: str) -> Task | None:
    try:
        return parse_question(question)
    except InputError:
        return None


def read_question(policy: Policy, space: Workspace) -> tuple[Task | None, str, Choice]:
    """The task, the result to log, and the `set_task` call that stands for the reading."""
    question = space.state["question"]
    try:
        draft, problem = parse_question(question), ""
    except InputError as error:
        draft, problem = None, str(error)

    choice = policy.choose_task(space, draft)
    assert choice.call is not None
    if choice.call["by"] == "model":
        result, update = run_tool(set_task, ToolContext(space), choice.call["args"])
        task = Task.model_validate(update["task"])
        if draft and draft.describe() == task.describe():
            # The model read no more than the grammar, so what that left over is still unread.
            task.unparsed = list(dict.fromkeys([*task.unparsed, *draft.unparsed]))
        if task.unparsed:
            log.warning("Left to the model, and not measured: %s", "; ".join(task.unparsed))
        return task, result, choice
    if draft is None and question and not policy.is_warming:  # a bag may have no question
        log.warning("The question cannot be read, so the answer is a guess. %s", problem)
    if draft and draft.unparsed:
        log.warning("Not understood, so left out: %s", "; ".join(draft.unparsed))
    choice = replace(choice, call={**choice.call, "args": task_arguments(draft)})
    return draft, draft.describe() if draft else problem, choice


def task_arguments(task: Task | None) -> dict[str, Any]:
    """The arguments of the `set_task` call that gives this task."""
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
