"""The points that an answer earns. docs/evals.md gives the rules."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from xiao_hei_vln.evals.core import tracks
from xiao_hei_vln.evals.core.answers import constraints
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import NumericalResponse, ObjectReferenceResponse, VLMOutput
from xiao_hei_vln.scenes.scene import Case, Scene

TIME_LIMIT = 600.0
MAX_POINTS = {"numerical": 1, "object_reference": 2, "instruction_following": 6}
KEEP_OUT_PENALTY = 3


@dataclass(frozen=True)
class Score:
    """One answer's points, and the measures of its kind.

    Attributes:
        error: The count given, less the true one.
        steps_met: For each step of an instruction, whether it was met in order.
        broken: For each keep-out, whether it was broken.
        late: No answer came within the time limit. The other measures still describe the attempt.
    """

    points: float
    max_points: int
    error: int | None = None
    iou: float | None = None
    center_distance: float | None = None
    steps_met: tuple[bool, ...] = ()
    broken: tuple[bool, ...] = ()
    late: bool = False

    @property
    def full(self) -> bool:
        return self.points >= self.max_points


def score_case(
    case: Case,
    scene: Scene,
    answer: VLMOutput | None,
    *,
    track: ArrayLike = (),
    seconds: float = 0.0,
    tolerance: float = tracks.NEAR,
) -> Score:
    """Score a final answer that came `seconds` after start-up.

    `track` is what was driven, and `tolerance` how near it must come to each step's object.
    """
    if case.type == "numerical":
        score = score_count(case.answer, answer)
    elif case.type == "object_reference":
        score = score_reference(true_boxes(scene)[case.answer["object_id"]], answer)
    else:
        score = score_instruction(case.answer, scene, track, tolerance)
    if answer is None or seconds > TIME_LIMIT:
        return replace(score, points=0.0, late=True)
    return score


def score_count(count: int, answer: VLMOutput | None) -> Score:
    error = answer.value - count if isinstance(answer, NumericalResponse) else None
    return Score(float(error == 0), MAX_POINTS["numerical"], error=error)


def score_reference(target: Box, answer: VLMOutput | None) -> Score:
    box = answer_box(answer)
    if box is None:
        return Score(0.0, MAX_POINTS["object_reference"], iou=0.0)
    # Rounded, so that arithmetic neither denies a box its exact threshold nor a copy its 1.0.
    iou = round(_solid(target).iou(_solid(box)), 9)
    return Score(
        2.0 if iou >= 0.5 else 1.0 if iou >= 0.25 else 0.0,
        MAX_POINTS["object_reference"],
        iou=iou,
        center_distance=math.dist(target.center, box.center),
    )


def score_instruction(
    key: Any, scene: Scene, track: ArrayLike, tolerance: float = tracks.NEAR
) -> Score:
    """Score a whole track, as rows of x, y or of t, x, y, against `{"steps", "avoid"}`."""
    steps, avoid = constraints(key)
    boxes, points = true_boxes(scene), tracks.resampled(track)
    met = tracks.steps_met(steps, boxes, points, tolerance)
    broken = tuple(len(tracks.moments(part, boxes, points, tracks.KEEP_OUT)) > 0 for part in avoid)
    most = MAX_POINTS["instruction_following"]
    earned = most * sum(met) / len(met) - KEEP_OUT_PENALTY * sum(broken)
    return Score(max(0.0, earned), most, steps_met=met, broken=broken)


def true_boxes(scene: Scene) -> dict[int, Box]:
    return {item.object_id: item.box for item in scene.objects}


def answer_box(answer: VLMOutput | None) -> Box | None:
    """The box of a reference answer, unless it is another kind or no real box."""
    if not isinstance(answer, ObjectReferenceResponse):
        return None
    box = Box(answer.center.as_tuple(), answer.size.as_tuple(), answer.heading)
    finite = all(abs(value) < 1e9 for value in (*box.center, *box.size, box.heading))
    return box if finite and min(box.size) >= 0 else None


def _solid(box: Box) -> Box:
    """Object lists round a poster's thickness to 0.00, and no box could overlap that."""
    x, y, z = (side or 1e-3 for side in box.size)
    return Box(box.center, (x, y, z), box.heading)
