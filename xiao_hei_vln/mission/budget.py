"""When exploring has to end."""

from __future__ import annotations

from dataclasses import dataclass

from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.planner import CHALLENGE_BODY
from xiao_hei_vln.settings import Settings


@dataclass(frozen=True)
class BudgetConfig:
    """The time that is kept back for answering.

    Attributes:
        metres_a_step: The time for this drive is kept back for each step that is left of a route.
        least_reserve: The share of the time limit that is always kept back, up to `most_reserve`.
        most_decisions: For the rules. A model's limit is a setting.
    """

    metres_a_step: float = 30.0 * CHALLENGE_BODY.speed
    least_reserve: float = 0.2
    most_reserve: float = 0.6
    most_decisions: int = 200


BUDGET = BudgetConfig()


def is_out_of_time(space: Workspace, settings: Settings, now: float) -> bool:
    state, limit = space.state, settings.time_limit
    steps_left = len(state["route"]["picks"]) - state["route"]["done"]
    reserve = max(
        BUDGET.least_reserve * limit, BUDGET.metres_a_step / space.body.speed * steps_left
    )
    reserve = min(reserve, BUDGET.most_reserve * limit)
    return now >= min(settings.exploration_max_seconds, limit - reserve)
