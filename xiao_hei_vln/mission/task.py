"""Taking up a task, and what the solver makes of it so far."""

from __future__ import annotations

import math
from collections.abc import Sequence

from xiao_hei_vln.language.lexicon.lookalikes import detector_labels
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.mission.route import new_route, refresh
from xiao_hei_vln.mission.state import Trigger, Update, merged, triggered
from xiao_hei_vln.mission.workspace import Workspace

_MOST_CANDIDATES = 20


def start_task(
    space: Workspace, task: Task | None, now: float, more_labels: Sequence[str] = ()
) -> Update:
    """Replace the task, and with it all that was concluded or planned for the one before."""
    labels = list(dict.fromkeys([*(detector_labels(task) if task else ()), *more_labels]))
    update: Update = {
        "task": task.model_dump(mode="json", exclude_defaults=True) if task else None,
        "labels": labels,
        "also_sought": list(more_labels),
        "route": new_route(len(task.steps) if task else 0),
        "goal": None,
        "viewpoints": [],
        "tallies": [],
        "decisions": 0,
        "exhausted": False,
        "inspecting": None,
        "excluded": [],
        "verdicts": [],
        "held_call": None,
        "proposal": None,
        **triggered(Trigger.QUESTION, now),
    }
    if not set(labels) <= set(space.state.get("labels", ())):
        # Earlier looks were not asked for these nouns, so they vouch for nothing.
        update |= _forget_looks(space)
    return update


def search_again(space: Workspace, now: float) -> Update:
    """A better detector has taken over. The objects stay, but no place counts as looked at."""
    goal = space.state["goal"]
    if not space.looks or space.state["exhausted"] or (goal and goal["kind"] == "step"):
        return {}
    restart: Update = {"goal": None, "tallies": [], **triggered(Trigger.NEW_EVIDENCE, now)}
    return merged(_forget_looks(space), restart)


def _forget_looks(space: Workspace) -> Update:
    return {"first_look": len(space.observations.looks), "tried": []}


def assess(space: Workspace) -> Update:
    """The solver's conclusions, as the state shows them."""
    parts = space.solution.parts
    chosen = [space.known[i] for part in parts for c in part.chosen for i in c.object_ids]
    update: Update = {
        "confidence": round(math.prod(float(part.confidence) for part in parts), 2),
        "candidates": [
            {
                "id": item.object_id,
                "label": item.label,
                "center": [round(float(value), 2) for value in item.box.center],
            }
            for item in chosen[:_MOST_CANDIDATES]
        ],
    }
    if space.task and space.task.steps:
        update["route"] = refresh(space.state["route"], space)
    return update
