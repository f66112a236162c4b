"""A choice of rooms for a model. Geometry's best few viewpoints often lie in the same one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.exploration.offers import offer_viewpoints
from xiao_hei_vln.mission.state import Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.settings import Strategy

_BEST, _CONSIDERED, _MOST = 3, 14, 5
_SAME_WAY = 2.5  # metres between the marks of two viewpoints


def offer_every_door(space: Workspace, strategy: Strategy, *, patience: float = 1.0) -> Update:
    """The usual offers. In a search, also the best that lie each other way."""
    if not any(part.missing for part in space.solution.parts):
        return offer_viewpoints(space, strategy, patience=patience)
    update = offer_viewpoints(space, strategy, _CONSIDERED, patience=patience)
    offers = update["viewpoints"][:_BEST]
    marks = [last_in_sight(space, offer["xy"])[0] for offer in offers]
    for offer in update["viewpoints"][_BEST:]:
        mark = last_in_sight(space, offer["xy"])[0]
        is_new = all(math.dist(mark, other) > _SAME_WAY for other in marks)
        if is_new and offer["value"] > 0 and len(offers) < _MOST:
            offers, marks = [*offers, offer], [*marks, mark]
    return {**update, "viewpoints": offers}


def last_in_sight(space: Workspace, xy: Sequence[float]) -> tuple[Sequence[float], bool]:
    """The place itself, or else where the way to it leaves sight, which is mostly a door."""
    path = space.planner().path_to(xy)
    if path is None:
        return xy, True
    hidden = space.maps.floor.walled_off(path, np.array(space.xy))
    if not hidden[-1]:
        return xy, True
    return path[max(int(hidden.argmax()) - 1, 0)].tolist(), False
