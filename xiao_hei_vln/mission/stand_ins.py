"""What to drive to in place of an object that has not been seen."""

from __future__ import annotations

from xiao_hei_vln.grounding.solution import NO_FIT, Candidate, Grounding
from xiao_hei_vln.grounding.solve import ground
from xiao_hei_vln.language.task import Phrase, Step
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.scene_graph import NEAR_THRESHOLD

# The relations that put a thing by their anchor, the surest first.
_LOCATING = ("on", "in", "above", "below", "with", "near", "closest")


def stand_ins(step: Step, part: Grounding, space: Workspace) -> list[int]:
    """The furniture that the step's words put its object on or near, if the object is missing.

    For a passage, the side that was found comes with it. Empty if there is no need, or no such
    furniture either.
    """
    best = part.candidates[0] if part.candidates else None
    if best and (best.score >= NO_FIT or step.kind == "between"):
        return []
    if step.kind == "between":
        sides = [(_found(anchor, space) or _hosts(anchor, space))[:1] for anchor in step.anchors]
        ids = list(dict.fromkeys(each.object_ids[0] for side in sides for each in side))
        return ids if len(ids) == 2 else []
    hosts = [space.known[each.object_ids[0]] for each in _hosts(step.anchors[0], space)]
    # A poor fit that is by the furniture is more likely the thing itself, in a bad box.
    seen = [space.known[i] for i in best.object_ids] if best else []
    if any(host.box.distance_xy(o.box.xy) < NEAR_THRESHOLD / 2 for host in hosts for o in seen):
        return []
    # What is larger than its landmark is not the one of the two that was overlooked.
    sizes = [item.box.volume for item in seen if item.is_confirmed]
    hosts = [host for host in hosts if host.box.volume > max(sizes, default=0.0)]
    return [host.object_id for host in hosts[:1]]


def _hosts(phrase: Phrase, space: Workspace) -> list[Candidate]:
    clauses = [c for c in phrase.clauses if c.relation in _LOCATING and c.anchors and not c.negated]
    for clause in sorted(clauses, key=lambda each: _LOCATING.index(each.relation)):
        if found := _found(clause.anchors[0], space) or _hosts(clause.anchors[0], space):
            return found
    return []


def _found(phrase: Phrase, space: Workspace) -> list[Candidate]:
    objects, plan = list(space.known.values()), space.floor_plan()
    found = ground(phrase, objects, floor_z=space.floor_z, robot_xy=space.origin, plan=plan)
    return [each for each in found.candidates if each.score >= NO_FIT]
