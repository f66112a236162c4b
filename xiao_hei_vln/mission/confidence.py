"""The probability that an answer is right, whoever chose it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.messages import NumericalResponse, ObjectReferenceResponse, VLMOutput
from xiao_hei_vln.mission.route import broken_keep_outs, skipped_steps
from xiao_hei_vln.mission.workspace import Workspace

_STAND_IN = 0.5  # the chance that the furniture by an unseen object is near enough to it


def confidence_in(answer: VLMOutput, space: Workspace) -> float:
    """That it is the exact count, the right object, or a route with every step met."""
    target = space.solution.target
    if isinstance(answer, NumericalResponse):
        counts = target.counts if target else ()
        return counts[answer.value] if answer.value < len(counts) else 0.0
    if isinstance(answer, ObjectReferenceResponse):
        return _probability(target, [answer.object_id]) if target else 0.0
    route, steps = space.state.get("route"), space.solution.steps
    if not (route and steps) or route["done"] < len(steps):
        return 0.0
    if skipped_steps(route) or broken_keep_outs(space):
        return 0.0
    return math.prod(
        _STAND_IN if index in route.get("stand_ins", ()) else _probability(part, ids)
        for index, (part, ids) in enumerate(zip(steps, route["picks"], strict=True))
    )


def _probability(part: Grounding, ids: Sequence[int]) -> float:
    meant = (each.probability for each in part.candidates if set(each.object_ids) == set(ids))
    return min(next(meant, 0.0), 1.0)
