"""The ground to stay off: each keep-out's best reading, and what else it may turn out to be."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.grounding.solution import Candidate, Grounding
from xiao_hei_vln.language.lexicon import least_side
from xiao_hei_vln.language.task import Step
from xiao_hei_vln.navigation.zones import Gap, KeepOut
from xiao_hei_vln.scene_graph import SceneObject

_MOST_RIVALS = 5
_CERTAIN = 0.3  # the score from which the best reading is never entered
_WARINESS, _LEAST_WEIGHT = 6.0, 0.15
_MOST_HIDDEN = 0.6  # metres
_OFF_A_PLACE = 0.2  # A room or a spot is floor, and only driving on to it breaks it.


def from_outside(zone: KeepOut, origin: Vec2) -> KeepOut:
    """A speaker who sees the robot start beside the thing cannot mean a berth that it is inside."""
    if isinstance(zone.place, Gap) or zone.berth is not None:
        return zone
    if (distance := float(zone.place.distance_xy(origin))) >= zone.radius:
        return zone
    return replace(zone, berth=max(distance - _OFF_A_PLACE, _OFF_A_PLACE))


def is_broken(zone: KeepOut, track: np.ndarray) -> bool:
    """Whether a track has crossed the gap, entered the room, or come well inside the berth."""
    if isinstance(zone.place, Gap):
        return zone.place.first_crossing(track) is not None
    return bool(zone.place.distance_xy(track).min() <= zone.radius - _OFF_A_PLACE)


def is_located(part: Grounding) -> bool:
    return bool(part.chosen) and part.chosen[0].score > _CERTAIN


def zones_of(step: Step, part: Grounding, known: Mapping[int, SceneObject]) -> Iterator[KeepOut]:
    def place(candidate: Candidate) -> Box | Gap:
        boxes = [known[object_id].box for object_id in candidate.object_ids]
        return Gap(boxes[0].xy, boxes[1].xy) if len(boxes) == 2 else boxes[0]

    for candidate in part.candidates[: len(part.chosen) + _MOST_RIVALS]:
        certain = candidate in part.chosen and candidate.score > _CERTAIN
        # A detour costs little beside a broken keep-out, so a small chance weighs much.
        weight = min(_WARINESS * max(candidate.probability, candidate.score**2), 3.0)
        berth = _OFF_A_PLACE if known[candidate.object_ids[0]].is_place else None
        if certain or weight > _LEAST_WEIGHT:
            yield KeepOut(place(candidate), certain, 1.0 if certain else weight, berth)
    if step.kind == "between":
        return
    least = least_side(step.anchors[0].noun)
    for box in (known[candidate.object_ids[0]].box for candidate in part.chosen):
        if least and (hidden := min(1.3 * least - max(box.size), _MOST_HIDDEN)) > 0:
            # It is too small for what it is, and the rest may lie on any side.
            length, width, height = box.size
            yield KeepOut(
                replace(box, size=(length + 2 * hidden, width + 2 * hidden, height)), False
            )
