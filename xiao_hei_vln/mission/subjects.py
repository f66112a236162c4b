"""Which known objects deserve another look, and from where. A worth of 1 repays a short drive."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from xiao_hei_vln.grounding.layout import CONFIRMED
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.sight import CLOSE
from xiao_hei_vln.navigation.viewpoints import Subject
from xiao_hei_vln.scene_graph import SceneObject

NO_FIT = 0.1
_SURE, _UNSURE = 0.85, 0.65
_SUSPECT = 9.0  # the worth of a closer look, times the chance that it changes the answer
_EAGER = 1.5  # lookalikes compete with unseen space, which is worth more while a noun is missing
_VERY_CLOSE = 1.6
_OVERHEAD = 1.7
_MOST = 16


def worth_a_look(
    parts: Sequence[tuple[Grounding, float]], space: Workspace, patience: float
) -> list[Subject]:
    """The worthiest first. Each part comes with the weight of its doubts."""
    subjects = [each for part, _ in parts for each in _grounds(part, space)]
    for part, weight in parts:
        subjects += _suspects(part, space, patience * weight)
    for part, weight in parts:
        subjects += _lookalikes(part, space, _EAGER if part.missing else 0.6 * patience * weight)
    if space.task and space.task.kind == "numerical":
        # Too little to repay a drive, but it makes a second tally one of the things counted.
        first = [space.known[each.object_ids[0]] for each in parts[0][0].chosen[:1]]
        subjects += [Subject(item, 0.5, 8, "a second count", 0.3) for item in first]
        subjects += _company(parts[0][0], space)
    things = [subject for subject in subjects if not subject.item.is_place]
    return sorted(dict.fromkeys(things), key=lambda subject: -subject.worth)[:_MOST]


def _grounds(part: Grounding, space: Workspace) -> Iterator[Subject]:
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
                if candidate.score < NO_FIT:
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
