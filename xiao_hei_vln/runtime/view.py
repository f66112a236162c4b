"""What the agent believes and intends, for display."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.scene_graph import SceneObject


@dataclass(frozen=True)
class AgentView:
    """`plan` and `frontiers` are N x 2."""

    objects: Sequence[SceneObject] = ()
    plan: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    frontiers: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))


def view_of(context: Context, leg: Leg | None) -> AgentView:
    """It reads only what a tick replaces whole, so any thread may call it."""
    planner = context.memo.latest("planner")
    return AgentView(
        objects=[item for item in context.observations.known.values() if item.is_confirmed],
        plan=leg.path if leg else np.empty((0, 2)),
        frontiers=planner.frontiers() if planner else np.empty((0, 2)),
    )
