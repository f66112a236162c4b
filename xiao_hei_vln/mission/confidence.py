"""The probability that an answer is right, whoever chose it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.messages import (
    NotFoundResponse,
    NumericalResponse,
    ObjectReferenceResponse,
    VLMOutput,
)
from xiao_hei_vln.mission.recall import searched_keyframes
from xiao_hei_vln.mission.route import broken_keep_outs, met_at
from xiao_hei_vln.mission.state import Route
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.perception.mapping.tracking.persistence import MOVABLE, mobility_of

_STAND_IN = 0.5  # the chance that the furniture by an unseen object is near enough to it
# That a thing is not there, after a search that has ended and after one that was cut off. They
# are judgements: no sample of absent things has been scored.
_ABSENT, _CUT_OFF = 0.8, 0.4
_UNCHANGED = 1 - MOVABLE.at_once
_CANDIDATES = 8  # of a step, that are weighed
_NEARBY = 3.0  # metres


def confidence_in(answer: VLMOutput, space: Workspace) -> float:
    """That it is the exact count, the right object, or a route with every step met."""
    target = space.solution.target
    if isinstance(answer, NotFoundResponse):
        return _CUT_OFF if space.state.get("exhausted") else _ABSENT
    unchanged = _UNCHANGED if _rests_on_memory(space) else 1.0
    if isinstance(answer, NumericalResponse):
        counts = target.counts if target else ()
        return unchanged * counts[answer.value] if answer.value < len(counts) else 0.0
    if isinstance(answer, ObjectReferenceResponse):
        return unchanged * _probability(target, [answer.object_id]) if target else 0.0
    route = space.state.get("route")
    return _chance_of_steps(route, space) if route and not broken_keep_outs(space) else 0.0


def _chance_of_steps(route: Route, space: Workspace) -> float:
    """That the track meets every step in order, whichever of its candidates each one means."""
    reached = {0: 1.0} if space.solution.steps else {}  # by the place on the track
    for index, part in enumerate(space.solution.steps):
        chances = {each.object_ids: each.probability for each in part.candidates[:_CANDIDATES]}
        if index in route.get("stand_ins", ()):
            chances = {tuple(route["picks"][index]): _STAND_IN}
        further: dict[int, float] = defaultdict(float)
        for start, so_far in reached.items():
            left = 1.0  # for "a chair", each of several is as good as certain
            for ids, chance in chances.items():
                if (at := met_at(route, space, index, ids, start)) is not None:
                    further[at] += so_far * min(chance, left)
                    left -= min(chance, left)
        reached = further
    return sum(reached.values())


def _rests_on_memory(space: Workspace) -> bool:
    """Whether a movable match may have been put where only earlier questions have looked."""
    task, target = space.task, space.solution.target
    if not (task and task.target and target) or task.target.object_ids:
        return False
    unvisited = (
        space.distance_to_looks(k.about.pose.xy) > _NEARBY for k in searched_keyframes(space)
    )
    return mobility_of(task.target.noun) is MOVABLE and target.open_ended and any(unvisited)


def _probability(part: Grounding, ids: Sequence[int]) -> float:
    meant = (each.probability for each in part.candidates if set(each.object_ids) == set(ids))
    return min(next(meant, 0.0), 1.0)
