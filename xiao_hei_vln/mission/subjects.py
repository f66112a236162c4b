"""Which known objects deserve another look, and from where. A worth of 1 repays a short drive."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xiao_hei_vln.grounding.layout import CONFIRMED
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.sight import close_range
from xiao_hei_vln.navigation.viewpoints import Subject
from xiao_hei_vln.scene_graph import SceneObject

NO_FIT = 0.1


@dataclass(frozen=True)
class SubjectConfig:
    """Lengths are in metres.

    Attributes:
        sure, unsure: Beliefs under which an object gets one close look, and several.
        good_box, poor_box: The same for the quality of the box that is the answer.
        suspect: The worth of a closer look, times the chance that it changes the answer.
        eager, idle: The weight of lookalikes while a noun is missing, and otherwise.
        any_range: Where the floor allows no close view, one from this far adds a little.
        overhead: Things above this height are seen better from between `farther_back`.
        company: Things of a kind within this distance may hide one another.
        most: The most subjects that one decision weighs.
    """

    sure: float = 0.85
    unsure: float = 0.65
    good_box: float = 0.9
    poor_box: float = 0.7
    suspect: float = 9.0
    eager: float = 1.5
    idle: float = 0.6
    any_range: float = 3.2
    overhead: float = 1.7
    farther_back: tuple[float, float] = (2.2, 4.5)
    company: float = 2.0
    most: int = 16


CONFIG = SubjectConfig()


def worth_a_look(
    parts: Sequence[tuple[Grounding, float]], space: Workspace, urgency: float
) -> list[Subject]:
    """The worthiest first. Each part comes with the weight of its doubts."""
    subjects = [each for part, _ in parts for each in _grounds(part, space)]
    for part, weight in parts:
        subjects += _suspects(part, space, urgency * weight)
        eagerness = CONFIG.eager if part.missing else CONFIG.idle * urgency * weight
        subjects += _lookalikes(part, space, eagerness)
    if space.task and space.task.kind == "numerical":
        # Too little to repay a drive, but it makes a second tally one of the things counted.
        for each in parts[0][0].chosen[:1]:
            item = space.known[each.object_ids[0]]
            subjects.append(Subject(item, worth=0.5, sides=8, reason="a second count", apart=0.3))
        subjects += _company(parts[0][0], space)
    things = [subject for subject in subjects if not subject.item.is_place]
    return sorted(dict.fromkeys(things), key=lambda subject: -subject.worth)[: CONFIG.most]


def _grounds(part: Grounding, space: Workspace) -> Iterator[Subject]:
    """What the answer rests on, and what it needs to have been seen from."""
    assert space.task is not None
    kind = space.task.kind
    for candidate in part.chosen or part.candidates[:1]:
        for object_id in dict.fromkeys((*candidate.object_ids, *candidate.anchor_ids)):
            item, is_anchor = space.known[object_id], object_id not in candidate.object_ids
            belief = item.confidence * item.label_confidence
            closer = f"a closer look at {_name(item)}"
            if kind == "instruction_following":
                # The drive to a step is its closer look, and gives one of most anchors too.
                if belief < CONFIG.unsure and is_anchor:
                    yield _close_views(item, closer, worth=3.0, sides=1)
                continue
            is_boxed = kind == "object_reference" and not is_anchor
            if is_boxed and candidate.score < NO_FIT:
                continue  # the least bad guess needs no better box
            if is_boxed:
                yield from _round_the_target(item)
            elif kind == "numerical":
                yield from _round_the_anchor(item) if is_anchor else _round_one_counted(item)
            if not is_anchor and _is_overhead(item, space):
                yield _from_farther_back(item, worth=3.0, apart=0.5)
            if belief < CONFIG.unsure or item.box_quality < (CONFIG.poor_box if is_boxed else 0.5):
                yield _close_views(item, closer, worth=3.0, sides=2)
                yield _any_views(item, closer, worth=2.0)
            elif belief < CONFIG.sure:
                yield _close_views(item, closer, worth=3.0, sides=1)


def _round_the_target(item: SceneObject) -> Iterator[Subject]:
    reason = f"another side of {_name(item)}, for its box"
    yield Subject(item, worth=4.0, sides=3, reason=reason)
    if item.box_quality <= CONFIG.good_box:
        yield _close_views(item, reason, worth=3.0, sides=3)
        yield _any_views(item, reason, worth=2.5)


def _round_the_anchor(item: SceneObject) -> Iterator[Subject]:
    """A sofa's back hides its pillows, and a table the chairs beyond it."""
    # Four bearings this far apart cannot all lie on its near side.
    yield Subject(item, worth=3.5, sides=4, reason=f"the far side of {_name(item)}", apart=1.1)
    reason = f"another side of {_name(item)}"
    yield Subject(item, worth=2.5, sides=7, reason=reason, apart=0.3, within=CONFIG.any_range)


def _round_one_counted(item: SceneObject) -> Iterator[Subject]:
    yield Subject(item, worth=2.0, sides=3, reason=f"another side of {_name(item)}", apart=0.9)
    yield _any_views(item, f"another look at {_name(item)}", worth=1.5)


def _suspects(part: Grounding, space: Workspace, weight: float) -> Iterator[Subject]:
    for object_id, chance in part.suspects:
        item, worth = space.known[object_id], weight * CONFIG.suspect * chance
        reason = f"a closer look at {_name(item)}, which may change the answer"
        yield _close_views(item, reason, worth=worth, sides=2)
        if space.solution.target:
            yield _any_views(item, reason, worth=worth / 2)
            if _is_overhead(item, space):
                yield _from_farther_back(item, worth=worth, apart=0.15)


def _company(part: Grounding, space: Workspace) -> Iterator[Subject]:
    """Things of a kind stand together, so one that is not counted may hide one that is."""
    counted = [space.known[each.object_ids[0]] for each in part.chosen]
    for each in part.candidates[len(counted) : len(counted) + 6]:
        item = space.known[each.object_ids[0]]
        beside = any(math.dist(item.box.center, o.box.center) < CONFIG.company for o in counted)
        if item.confidence >= CONFIRMED and (beside or not counted):
            worth, reason = 1.2 if counted else 2.5, f"another side of {_name(item)}"
            yield Subject(item, worth=worth, sides=3, reason=reason, apart=0.9)


def _lookalikes(part: Grounding, space: Workspace, weight: float) -> Iterator[Subject]:
    for object_id, chance in part.lookalikes:
        if (item := space.known[object_id]).confidence >= CONFIRMED:
            reason = f"a closer look at {_name(item)}, which may be misnamed"
            yield _close_views(item, reason, worth=weight * CONFIG.suspect * chance, sides=1)


def _close_views(item: SceneObject, reason: str, *, worth: float, sides: int) -> Subject:
    within = close_range(item.box)
    return Subject(item, worth=worth, sides=sides, reason=reason, apart=0.5, within=within)


def _any_views(item: SceneObject, reason: str, *, worth: float) -> Subject:
    return Subject(item, worth=worth, sides=4, reason=reason, apart=0.15, within=CONFIG.any_range)


def _from_farther_back(item: SceneObject, *, worth: float, apart: float) -> Subject:
    """From under it, a shelf hides what it holds, and the lidar does not reach so high."""
    reason, (beyond, within) = f"a view of {_name(item)} from farther back", CONFIG.farther_back
    return Subject(item, worth, sides=3, reason=reason, apart=apart, within=within, beyond=beyond)


def _is_overhead(item: SceneObject, space: Workspace) -> bool:
    return item.box.bottom - space.floor_z > CONFIG.overhead


def _name(item: SceneObject) -> str:
    return f"{item.label} {item.object_id}"
