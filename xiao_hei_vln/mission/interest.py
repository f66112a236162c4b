"""What could still change the answer, and so where it is worth looking."""

from __future__ import annotations

import math
from collections.abc import Sequence

from xiao_hei_vln.grounding.layout import CONFIRMED
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.language.lexicon import SAME, landmarks_for, noun_match, size_of
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.state import Offer, Update
from xiao_hei_vln.mission.subjects import NO_FIT, worth_a_look
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.viewpoints import HALF_VALUE_COST, Focus, Interest, View, best_views
from xiao_hei_vln.settings import Strategy

MAX_LABELS = 24  # that the detector is asked for
# The worth of one square metre of unseen surface, where 1 repays a short drive.
_LOST = 3.0  # nothing found so far fits
_FOCUS = 5.0  # a match there would change the answer
_LIKELY_ROOM, _ROOM_RADIUS = 7.0, 3.0  # round the furniture that a missing thing belongs with
_OPEN_ENDED = 1.6  # a match anywhere would
_DOUBT = 0.9  # times the chance that the answer is wrong
_POOR_FIT = 0.3
# A detour counts against a route, and more so once the robot has been to the step in doubt.
_ON_ROUTE, _SETTLED = 0.6, 0.35
_DETOUR = 6.0  # metres that halve the worth of a doubt, as the way back counts too
_SMALL = 0.25  # metres; larger things are found from farther off
_FIRST_PASS = 1.6  # a first search skims each room, and a second goes nearer
_PATIENCE = 150.0  # seconds after which doubts count half; a missing noun always counts in full


def offer_viewpoints(space: Workspace, strategy: Strategy, count: int = 3) -> Update:
    """The best places to look from next."""
    searched = space.state.get("searched", 0)
    looks, tried = (
        places(space.looks),
        places([*space.state.get("tried", ()), *space.looks[:searched]]),
    )
    if strategy == "sweep" or space.task is None:
        return _offered(best_views(space.planner(), Interest(anywhere=_LOST), looks, tried))
    parts = _parts_in_play(space)
    patience = 1 / (1 + (space.state["seconds"] / _PATIENCE) ** 2)
    interest = _interest(parts, space, patience)
    views = best_views(space.planner(), interest, looks[searched:], tried, count)
    spent = not views or views[0].value < 1
    if spent and not searched and any(_is_lost(part, space) for part, _ in parts):
        # A detector misses small things from one place and finds them from the next.
        again: Update = {"searched": len(space.looks) - 1}
        interest = _interest(parts, space.after(again), patience)
        views = best_views(space.planner(), interest, looks[-1:], looks, count)
        return {**again, **_offered(views)}
    return _offered(views)


def _offered(views: Sequence[View]) -> Update:
    offers = [
        Offer(
            xy=[float(value) for value in view.xy],
            value=float(view.value),
            purpose=view.purpose,
            object_id=view.subject.object_id if view.subject else None,
        )
        for view in views
    ]
    return {"viewpoints": offers}


def labels_to_search_by(space: Workspace) -> list[str]:
    """The detector's labels. A search that drags on adds the landmarks of the likely rooms."""
    labels = space.state["labels"]
    if space.state["decisions"] < 2:
        return labels
    missing = [noun for part in space.solution.parts for noun in part.missing]
    new = [
        name
        for name in landmarks_for(missing)
        if all(noun_match(name, label) < SAME for label in labels)
    ]
    return [*labels, *new[: max(MAX_LABELS - len(labels), 0)]]


def _parts_in_play(space: Workspace) -> list[tuple[Grounding, float]]:
    """Each with the weight of its doubts.

    Later steps can wait, since the drive may reveal them. So can keep-outs: one that lies on the
    way is seen on the way, and going to look at it is the likeliest way to stray into it.
    """
    solution = space.solution
    if solution.target:
        return [(solution.target, 1.0)]
    done = space.state["route"]["done"]
    return [
        *((part, _SETTLED) for part in solution.steps[:done]),
        *((part, _ON_ROUTE) for part in solution.steps[done : done + 1]),
    ]


def _is_lost(part: Grounding, space: Workspace) -> bool:
    if space.task and space.task.kind == "numerical":
        return bool(part.missing) and not part.focus  # with its anchor found, 0 may be right
    return bool(part.missing) or not part.candidates or part.candidates[0].score < NO_FIT


def _interest(
    parts: Sequence[tuple[Grounding, float]], space: Workspace, patience: float
) -> Interest:
    def anywhere(part: Grounding, weight: float) -> float:
        if _is_lost(part, space):
            return _LOST if part.missing else patience * _LOST
        # Questions seldom ask about what is absent, so a count of none is a poor fit too.
        if not part.chosen or part.chosen[0].score < _POOR_FIT:
            return patience * (_LOST if part.chosen else _OPEN_ENDED)
        doubt = _OPEN_ENDED if part.open_ended else _DOUBT * (1 - part.confidence)
        return patience * weight * doubt

    every = [part for part, _ in parts]
    lost = [part for part in every if _is_lost(part, space)]
    is_searching = bool(space.solution.target) or any(part.missing for part in every)
    return Interest(
        anywhere=max((anywhere(*each) for each in parts), default=0.0),
        areas=[
            Focus(
                (area.x, area.y),
                area.radius,
                patience * _FOCUS * (1 if part.missing else weight),
                None if area.object_id is None else space.known[area.object_id],
                area.outline,
            )
            for part, weight in parts
            for area in part.focus
        ]
        + _likely_rooms(every, space),
        subjects=worth_a_look(parts, space, patience),
        reach=min((_reach(part, space) for part in lost or every), default=1.0),
        half_value_cost=HALF_VALUE_COST if is_searching else _DETOUR,
    )


def _likely_rooms(parts: Sequence[Grounding], space: Workspace) -> list[Focus]:
    landmarks = landmarks_for(noun for part in parts for noun in part.missing)
    return [
        Focus(item.box.xy, _ROOM_RADIUS, _LIKELY_ROOM, item)
        for item in space.known.values()
        if item.confidence >= CONFIRMED
        and any(noun_match(name, item.label) == SAME for name in landmarks)
    ]


def _reach(part: Grounding, space: Workspace) -> float:
    """Judged by the smallest thing that is sought, or that the phrase has been found to name."""
    if part.missing:
        least = min(size.least if (size := size_of(noun)) else _SMALL for noun in part.missing)
        skim = least >= 0.1 and not space.state.get("searched")
        return min(max(least / (2 * _SMALL), _FIRST_PASS if skim else 1.0), 2.0)
    if _is_lost(part, space) or not part.chosen or part.chosen[0].score < _POOR_FIT:
        return 1.0
    ids = [i for each in part.chosen for i in (*each.object_ids, *each.anchor_ids)]
    faces = [math.prod(sorted(space.known[i].box.size)[1:]) for i in ids]
    return min(max(math.sqrt(min(faces)) / _SMALL, 1.0), 2.0)
