"""Gathering the evidence for one decision."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.counting import measure
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.grounding.solution import Candidate, Grounding
from xiao_hei_vln.navigation.planner import path_length
from xiao_hei_vln.prompts.situation import Note, Option, Part, Situation, Viewpoint
from xiao_hei_vln.tools.registry import ANSWERING, LOOKING
from xiao_hei_vln.tools.workspace import Workspace

_NOTES = 8


def brief(state: State, context: Context) -> Situation:
    space, task = context.space, context.space.task
    assert task is not None
    parts = _parts(state, space)
    return Situation(
        question=state["question"],
        kind=task.kind,
        parts=parts,
        unparsed=task.unparsed,
        labels=state["labels"],
        tick=state["decisions"] + 1,
        max_ticks=context.settings.qwen_max_ticks,
        seconds_left=max(int(context.deadline - context.now()), 0),
        trigger=state["due"] or "",
        exhausted=state["exhausted"],
        viewpoints=[
            # Rounded down, so that the figure shown is 1.0 only if the drive is repaid.
            Viewpoint(
                id=i, metres=_metres(space, v.xy), value=v.value * 10 // 1 / 10, purpose=v.purpose
            )
            for i, v in enumerate(space.views, 1)
        ],
        count=measure(state["tallies"], space) if task.kind == "numerical" else None,
        notes=[Note(**row) for row in state["rationales"][-_NOTES:] if row["tick"]],
        tools=_tools(state, context, parts),
        inspecting=state.get("inspecting"),
        outage=state.get("outage"),
    )


def _metres(space: Workspace, xy: Sequence[float]) -> float:
    path = space.planner().path_to(xy)
    return 0.0 if path is None else round(path_length(path), 1)


def _tools(state: State, context: Context, parts: list[Part]) -> list[str]:
    """Only what could act now is offered, since every tool costs tokens and invites a slip."""
    space, task = context.space, context.space.task
    assert task is not None
    looking = [] if state["exhausted"] else LOOKING
    names = [each.name for each in (*looking, *ANSWERING[task.kind])]
    useless = set()
    if not space.views:
        useless.add("go_to_viewpoint")
    if not space.known:
        useless |= {"approach_object", "inspect_object", "correct_object", "commit_object"}
    if not context.shows_images:
        useless.add("inspect_object")
    if any(part.role == "step" and not part.done for part in parts):
        useless.add("finish_route")
    elif state["exhausted"]:
        useless.add("follow_route")
    return [name for name in names if name not in useless]


def _parts(state: State, space: Workspace) -> list[Part]:
    task, solution, route = space.task, space.solution, state["route"]
    assert task is not None
    if task.target and solution.target:
        return [_part("target", task.target.describe(), solution.target, space, listed=8)]
    steps = [
        _part("step", step.describe(), part, space, picked=ids).model_copy(
            update={"done": index < route["done"]}
        )
        for index, (step, part, ids) in enumerate(
            zip(task.steps, solution.steps, route["picks"], strict=True)
        )
    ]
    avoid = zip(task.avoid, solution.avoid, strict=True)
    return steps + [_part("avoid", step.describe(), part, space) for step, part in avoid]


def _part(
    role: Literal["target", "step", "avoid"],
    clause: str,
    part: Grounding,
    space: Workspace,
    *,
    listed: int = 3,
    picked: list[int] | None = None,
) -> Part:
    candidates, chosen = list(part.candidates), [c.object_ids for c in part.chosen]
    if picked:
        chosen = [tuple(picked)]
        if all(c.object_ids != chosen[0] for c in candidates):
            candidates.append(Candidate(chosen[0], 0.0, why="your own choice"))
    candidates.sort(key=lambda candidate: candidate.object_ids not in chosen)
    return Part(
        role=role,
        clause=clause,
        options=[_option(c, c.object_ids in chosen, space) for c in candidates[:listed]],
        more=max(len(candidates) - listed, 0),
        confidence=round(part.confidence, 2),
        missing=list(part.missing),
    )


def _option(candidate: Candidate, chosen: bool, space: Workspace) -> Option:
    items = [space.known[object_id] for object_id in candidate.object_ids]
    return Option(
        ids=list(candidate.object_ids),
        label=" and ".join(item.label for item in items),
        fit=round(candidate.score, 2),
        chosen=chosen,
        metres_away=round(float(items[0].box.distance_xy(space.xy)), 1),
        size=[round(float(length), 2) for length in items[0].box.size],
        color=items[0].color_name,
        views=min(len(item.seen_from) for item in items),
        why=candidate.why,
    )
