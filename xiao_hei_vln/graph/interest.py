"""What could still change the answer, and so where it is worth looking."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xiao_hei_vln.graph.state import State
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.navigation.viewpoints import Interest, Subject, View, best_views
from xiao_hei_vln.settings import Strategy
from xiao_hei_vln.tools.workspace import Workspace, places

# The worth of one square metre of unseen surface, where 1 repays a short drive.
_LOST = 3.0  # nothing found so far fits
_FOCUS = 5.0  # a match there would change the answer
_OPEN_ENDED = 1.6  # a match anywhere would
_DOUBT = 0.9  # times the chance that the answer is wrong
_POOR_FIT = 0.3
_SURE = 0.85
_PATIENCE = 150.0  # seconds after which doubts count half; a missing noun always counts in full


def offer_views(state: State, space: Workspace, strategy: Strategy) -> list[View]:
    """The best places to look from next."""
    parts = _parts_in_play(state, space)
    looks, tried = places(space.looks), places(space.tried + space.looks[: space.searched])
    if strategy == "sweep" or space.task is None:
        return best_views(space.planner(), Interest(anywhere=_LOST), looks, tried)
    interest = _interest(parts, space, patience=1 / (1 + (state["seconds"] / _PATIENCE) ** 2))
    views = best_views(space.planner(), interest, looks[space.searched :], tried)
    spent = not views or views[0].value < 1
    if spent and not space.searched and any(_is_lost(part, space) for part in parts):
        # A detector misses small things from one place and finds them from the next.
        space.searched = len(space.looks) - 1
        views = best_views(space.planner(), interest, looks[-1:], looks)
    return views


def _parts_in_play(state: State, space: Workspace) -> Sequence[Grounding]:
    """Later steps can wait: the drive to the next one may well reveal them."""
    solution = space.solution
    if solution.target:
        return [solution.target]
    return [*solution.avoid, *solution.steps[: state["route"]["done"] + 1]]


def _is_lost(part: Grounding, space: Workspace) -> bool:
    if space.task and space.task.kind == "numerical":
        return bool(part.missing) and not part.focus  # with its anchor found, 0 may be right
    return bool(part.missing) or not part.candidates


def _interest(parts: Sequence[Grounding], space: Workspace, patience: float) -> Interest:
    def anywhere(part: Grounding) -> float:
        if _is_lost(part, space):
            return _LOST
        if part.chosen and part.chosen[0].score < _POOR_FIT:
            return patience * _LOST
        return patience * (_OPEN_ENDED if part.open_ended else _DOUBT * (1 - part.confidence))

    subjects: dict[int, Subject] = {}
    for subject in (each for part in parts for each in _subjects(part, space)):
        rival = subjects.get(subject.item.object_id)
        if rival is None or (subject.sides, subject.worth) > (rival.sides, rival.worth):
            subjects[subject.item.object_id] = subject
    return Interest(
        anywhere=max(map(anywhere, parts), default=0.0),
        areas=[
            (area.x, area.y, area.radius, patience * _FOCUS)
            for part in parts
            for area in part.focus
        ],
        subjects=sorted(subjects.values(), key=lambda subject: -subject.worth)[:12],
    )


def _subjects(part: Grounding, space: Workspace) -> Iterator[Subject]:
    assert space.task is not None
    kind = space.task.kind
    leading = part.chosen or part.candidates[:1]
    for candidate in part.candidates[: len(leading) + 4]:
        used = candidate in leading
        if not used and candidate.score < 0.15:
            continue
        for object_id in (*candidate.object_ids, *candidate.anchor_ids):
            item = space.known[object_id]
            name, belief = f"{item.label} {object_id}", item.confidence * item.label_confidence
            is_anchor = object_id not in candidate.object_ids
            if used and kind == "object_reference" and not is_anchor:
                sides = 2 if item.box_quality > 0.8 else 3
                yield Subject(item, 4.0, sides, f"another side of {name}, for its box")
            elif used and kind == "numerical":
                # A sofa's back hides its pillows, and a table the chairs beyond it.
                sides, apart = (3, 1.3) if is_anchor else (2, 0.9)
                yield Subject(
                    item, 3.5 if is_anchor else 1.5, sides, f"another side of {name}", apart
                )
            elif belief < _SURE:
                sides = 2 if used and belief < 0.6 else 1
                yield Subject(item, 3.0 if used else 1.8, sides, f"a closer look at {name}")
