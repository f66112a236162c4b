"""What the agent is told about a world that is not a robot."""

from __future__ import annotations

from dataclasses import dataclass, field

from xiao_hei_vln.mission.clock import CallCosts
from xiao_hei_vln.mission.replay import Replay


@dataclass(frozen=True)
class Offline:
    """For a world that is not a robot, and so waits for the agent.

    Attributes:
        costs: What a call takes of that world's time.
        realistic: Whether its pictures mean anything to a model. Flat boxes would mislead one.
        replay: Set if it is a recording.
    """

    costs: CallCosts = field(default_factory=lambda: CallCosts(detector=0.0, model=0.0))
    realistic: bool = True
    replay: Replay | None = None
