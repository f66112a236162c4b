"""When exploring has to end."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.planner import CHALLENGE_BODY
from xiao_hei_vln.settings import Settings


@dataclass(frozen=True)
class BudgetConfig:
    """The time that is kept back for answering.

    Attributes:
        metres_a_step: The time for this drive is kept back for each step that is left of a route.
        detour: Or for this many times the straight line through those steps, if that is longer.
        least_reserve: The share of the time limit that is always kept back, up to `most_reserve`.
        most_decisions: For the rules. A model's limit is a setting.
    """

    metres_a_step: float = 30.0 * CHALLENGE_BODY.speed
    detour: float = 2.5
    least_reserve: float = 0.2
    most_reserve: float = 0.6
    most_decisions: int = 200


BUDGET = BudgetConfig()


def is_out_of_time(space: Workspace, settings: Settings, now: float) -> bool:
    state, limit = space.state, settings.time_limit
    steps_left = len(state["route"]["picks"]) - state["route"]["done"]
    metres = max(BUDGET.metres_a_step * steps_left, BUDGET.detour * _straight_metres(space))
    reserve = max(BUDGET.least_reserve * limit, metres / space.body.speed)
    reserve = min(reserve, BUDGET.most_reserve * limit)
    return now >= min(settings.exploration_max_seconds, limit - reserve)


def _straight_metres(space: Workspace) -> float:
    route = space.state["route"]
    ahead = (space.item(ids[0]) for ids in route["picks"][route["done"] :] if ids)
    stops = [item.box.xy for item in ahead if item]
    return sum(math.dist(*pair) for pair in pairwise([space.xy, *stops])) if stops else 0.0
