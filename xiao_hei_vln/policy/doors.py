"""A choice of rooms for a model. Geometry's best few viewpoints often lie in the same one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.exploration.offers import Effort, offer_viewpoints
from xiao_hei_vln.mission.looks import LOOKS
from xiao_hei_vln.mission.state import Offer, Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.settings import Strategy

_BEST, _CONSIDERED, _MOST = 3, 14, 5
_SAME_WAY = 2.5  # metres between the marks of two viewpoints


def offer_every_door(space: Workspace, strategy: Strategy, effort: Effort) -> Update:
    """The usual offers, on seen floor. In a search, also the best of each other way."""
    is_search = any(part.missing for part in space.solution.parts)
    update = offer_viewpoints(space, strategy, effort, _CONSIDERED if is_search else _BEST)
    ranked = [moved for offer in update["viewpoints"] if (moved := _on_seen_floor(space, offer))]
    offers = ranked[:_BEST]
    marks = [last_in_sight(space, offer["xy"])[0] for offer in offers]
    for offer in ranked[_BEST:]:
        mark = last_in_sight(space, offer["xy"])[0]
        is_new = all(math.dist(mark, other) > _SAME_WAY for other in marks)
        if is_new and offer["value"] > 0 and len(offers) < _MOST:
            offers, marks = [*offers, offer], [*marks, mark]
    return {**update, "viewpoints": offers}


def _on_seen_floor(space: Workspace, offer: Offer) -> Offer | None:
    """Geometry bets on floor behind furniture, which may turn out to be the middle of a bed."""
    planner = space.planner()
    path = planner.path_to(offer["xy"])
    if path is None or planner.open[planner.grid.index(offer["xy"])]:
        return offer
    seen = path[planner.open[planner.grid.index(path)]]
    x, y = seen[-1].round(2).tolist() if len(seen) else space.xy
    return {**offer, "xy": [x, y]} if space.distance_to_looks((x, y)) > LOOKS.same_place else None


def last_in_sight(space: Workspace, xy: Sequence[float]) -> tuple[Sequence[float], bool]:
    """The place itself, or else where the floor on the way to it leaves sight."""
    path, floor = space.planner().path_to(xy), space.maps.floor
    if path is None:
        return xy, True
    shares = np.linspace(0.05, 0.95, 48)[:, None]
    cells = floor.grid.index(np.array(space.xy) + shares[..., None] * (path - space.xy))
    eye = space.pose.position.z - space.floor_z if space.pose else 0.0
    hidden = (floor.occupied[cells] & (floor.height[cells] > eye * (1 - shares))).any(axis=0)
    if not hidden[-1]:
        return xy, True
    return path[max(int(hidden.argmax()) - 1, 0)].tolist(), False
