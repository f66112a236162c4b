"""What could still change the answer, and so where it is worth looking."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from xiao_hei_vln.graph.state import State
from xiao_hei_vln.grounding.layout import CONFIRMED
from xiao_hei_vln.grounding.lexicon import SAME, noun_match
from xiao_hei_vln.grounding.rooms import landmarks_for
from xiao_hei_vln.grounding.sizes import size_of
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.navigation.sight import CLOSE
from xiao_hei_vln.navigation.viewpoints import (
    HALF_VALUE_COST,
    Focus,
    Interest,
    Subject,
    View,
    best_views,
)
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.settings import Strategy
from xiao_hei_vln.tools.perception import MAX_LABELS
from xiao_hei_vln.tools.workspace import Workspace, places

# The worth of one square metre of unseen surface, where 1 repays a short drive.
_LOST = 3.0  # nothing found so far fits
_FOCUS = 5.0  # a match there would change the answer
_LIKELY_ROOM, _ROOM_RADIUS = 7.0, 3.0  # round the furniture that a missing thing belongs with
_OPEN_ENDED = 1.6  # a match anywhere would
_DOUBT = 0.9  # times the chance that the answer is wrong
_POOR_FIT = 0.3
_NO_FIT = 0.1
_SURE, _UNSURE = 0.85, 0.65
# A detour counts against a route, and more so once the robot has been to the step in doubt.
_ON_ROUTE, _SETTLED = 0.6, 0.35
_DETOUR = 6.0  # metres that halve the worth of a doubt, as the way back counts too
_SUSPECT = 9.0  # the worth of a closer look, times the chance that it changes the answer
_EAGER = 1.5  # lookalikes compete with unseen space, which is worth more while a noun is missing
_SMALL = 0.25  # metres; larger things are found from farther off
_VERY_CLOSE = 1.6
_OVERHEAD = 1.7
_FIRST_PASS = 1.6  # a first search skims each room, and a second goes nearer
_PATIENCE = 150.0  # seconds after which doubts count half; a missing noun always counts in full


def offer_views(state: State, space: Workspace, strategy: Strategy) -> list[View]:
    """The best places to look from next."""
    looks, tried = places(space.looks), places(space.tried + space.looks[: space.searched])
    if strategy == "sweep" or space.task is None:
        return best_views(space.planner(), Interest(anywhere=_LOST), looks, tried)
    parts = _parts_in_play(state, space)
    patience = 1 / (1 + (state["seconds"] / _PATIENCE) ** 2)
    interest = _interest(parts, space, patience)
    views = best_views(space.planner(), interest, looks[space.searched :], tried)
    spent = not views or views[0].value < 1
    if spent and not space.searched and any(_is_lost(part, space) for part, _ in parts):
        # A detector misses small things from one place and finds them from the next.
        space.searched = len(space.looks) - 1
        interest = _interest(parts, space, patience)
        views = best_views(space.planner(), interest, looks[-1:], looks)
    return views


def labels_to_search_by(state: State, space: Workspace) -> list[str]:
    """The detector's labels. A search that drags on adds the landmarks of the likely rooms."""
    labels = state["labels"]
    if state["decisions"] < 2:
        return labels
    missing = [noun for part in space.solution.parts for noun in part.missing]
    new = [
        name
        for name in landmarks_for(missing)
        if all(noun_match(name, label) < SAME for label in labels)
    ]
    return [*labels, *new[: max(MAX_LABELS - len(labels), 0)]]


def _parts_in_play(state: State, space: Workspace) -> list[tuple[Grounding, float]]:
    """Each with the weight of its doubts.

    Later steps can wait, since the drive may reveal them. So can keep-outs: one that lies on the
    way is seen on the way, and going to look at it is the likeliest way to stray into it.
    """
    solution = space.solution
    if solution.target:
        return [(solution.target, 1.0)]
    done = state["route"]["done"]
    return [
        *((part, _SETTLED) for part in solution.steps[:done]),
        *((part, _ON_ROUTE) for part in solution.steps[done : done + 1]),
    ]


def _is_lost(part: Grounding, space: Workspace) -> bool:
    if space.task and space.task.kind == "numerical":
        return bool(part.missing) and not part.focus  # with its anchor found, 0 may be right
    return bool(part.missing) or not part.candidates or part.candidates[0].score < _NO_FIT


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
    subjects = [each for part, _ in parts for each in _subjects(part, space)]
    subjects += [
        each for part, weight in parts for each in _suspects(part, space, patience * weight)
    ]
    for part, weight in parts:
        subjects += _lookalikes(part, space, _EAGER if part.missing else 0.6 * patience * weight)
    if space.task and space.task.kind == "numerical":
        # Too little to repay a drive, but it makes a second tally one of the things counted.
        first = [space.known[each.object_ids[0]] for each in parts[0][0].chosen[:1]]
        subjects += [Subject(item, 0.5, 8, "a second count", 0.3) for item in first]
        subjects += _company(parts[0][0], space)
    return Interest(
        anywhere=max((anywhere(*each) for each in parts), default=0.0),
        areas=[
            Focus(
                (area.x, area.y),
                area.radius,
                patience * _FOCUS * (1 if part.missing else weight),
                None if area.object_id is None else space.known[area.object_id],
            )
            for part, weight in parts
            for area in part.focus
        ]
        + _likely_rooms(every, space),
        subjects=sorted(dict.fromkeys(subjects), key=lambda subject: -subject.worth)[:16],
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
        skim = least >= 0.1 and not space.searched
        return min(max(least / (2 * _SMALL), _FIRST_PASS if skim else 1.0), 2.0)
    if _is_lost(part, space) or not part.chosen or part.chosen[0].score < _POOR_FIT:
        return 1.0
    ids = [i for each in part.chosen for i in (*each.object_ids, *each.anchor_ids)]
    faces = [math.prod(sorted(space.known[i].box.size)[1:]) for i in ids]
    return min(max(math.sqrt(min(faces)) / _SMALL, 1.0), 2.0)


def _suspects(part: Grounding, space: Workspace, weight: float) -> Iterator[Subject]:
    for object_id, chance in part.suspects:
        item = space.known[object_id]
        reason = f"a closer look at {item.label} {object_id}, which may change the answer"
        yield Subject(item, weight * _SUSPECT * chance, 2, reason, 0.5, _VERY_CLOSE + 0.3)
        if space.solution.target:
            yield _more_looks(item, 0.5 * weight * _SUSPECT * chance, reason)
            if _is_overhead(item, space):
                yield _from_farther_back(item, weight * _SUSPECT * chance, 0.15)


def _more_looks(item: SceneObject, worth: float, reason: str) -> Subject:
    """For where the floor allows no close view, or no new side. Any other place adds a little."""
    return Subject(item, worth, 4, reason, 0.15, CLOSE + 0.7)


def _company(part: Grounding, space: Workspace) -> Iterator[Subject]:
    """Things of a kind stand together, so one that is not counted may hide one that is."""
    counted = [space.known[each.object_ids[0]] for each in part.chosen]
    for each in part.candidates[len(counted) : len(counted) + 6]:
        item = space.known[each.object_ids[0]]
        beside = any(math.dist(item.box.center, other.box.center) < 2 for other in counted)
        if item.confidence >= CONFIRMED and (beside or not counted):
            worth = 1.2 if counted else 2.5
            yield Subject(item, worth, 3, f"another side of {item.label} {item.object_id}", 0.9)


def _lookalikes(part: Grounding, space: Workspace, weight: float) -> Iterator[Subject]:
    for object_id, chance in part.lookalikes:
        if (item := space.known[object_id]).confidence >= CONFIRMED:
            reason = f"a closer look at {item.label} {object_id}, which may be misnamed"
            within = min(_naming_range(item), _VERY_CLOSE)
            yield Subject(item, weight * _SUSPECT * chance, 1, reason, 0.5, within)


def _naming_range(item: SceneObject) -> float:
    """A label is judged from an object's middle, so a long one has to be come nearer to."""
    return max(CLOSE - 0.2 - max(item.box.size[:2]) / 2, 1.3)


def _from_farther_back(item: SceneObject, worth: float, apart: float) -> Subject:
    """From under it, a shelf hides what it holds, and the lidar does not reach so high."""
    reason = f"a view of {item.label} {item.object_id} from farther back"
    return Subject(item, worth, 3, reason, apart, within=4.5, beyond=CLOSE - 0.3)


def _is_overhead(item: SceneObject, space: Workspace) -> bool:
    return item.box.bottom - (space.maps.floor.floor_z or 0.0) > _OVERHEAD


def _subjects(part: Grounding, space: Workspace) -> Iterator[Subject]:
    """What the answer rests on, and what it needs to have been seen from."""
    assert space.task is not None
    kind = space.task.kind
    for candidate in part.chosen or part.candidates[:1]:
        for object_id in dict.fromkeys((*candidate.object_ids, *candidate.anchor_ids)):
            item = space.known[object_id]
            name, belief = f"{item.label} {object_id}", item.confidence * item.label_confidence
            is_anchor = object_id not in candidate.object_ids
            is_boxed = kind == "object_reference" and not is_anchor
            if is_boxed:
                if candidate.score < _NO_FIT:
                    continue  # the least bad guess needs no better box
                reason, is_good = f"another side of {name}, for its box", item.box_quality > 0.9
                yield Subject(item, 4.0, 2 if is_good else 3, reason)
                if not is_good:  # an outline's error grows with range, and a small box is all edge
                    yield Subject(item, 3.0, 3, reason, 0.45, _VERY_CLOSE)
                    yield _more_looks(item, 2.5, reason)
            elif kind == "numerical":
                # A sofa's back hides its pillows, and a table the chairs beyond it.
                worth, apart = (3.5, 1.3) if is_anchor else (2.0, 0.9)
                yield Subject(item, worth, 3, f"another side of {name}", apart)
                if is_anchor:
                    yield Subject(item, 2.5, 7, f"another side of {name}", 0.3, CLOSE + 0.7)
                else:
                    yield _more_looks(item, 1.5, f"another look at {name}")
            if kind != "instruction_following" and not is_anchor and _is_overhead(item, space):
                yield _from_farther_back(item, 3.0, 0.5)
            closer = f"a closer look at {name}"
            within = _naming_range(item)
            if kind == "instruction_following":
                # The drive to a step is its closer look, and gives one of most anchors too.
                if belief < _UNSURE and is_anchor:
                    yield Subject(item, 3.0, 1, closer, within=within)
            elif belief < _UNSURE or item.box_quality < (0.7 if is_boxed else 0.5):
                yield Subject(item, 3.0, 2, closer, 0.5, _VERY_CLOSE)
                yield _more_looks(item, 2.0, closer)
            elif belief < _SURE:
                yield Subject(item, 3.0, 1, closer, within=within)
