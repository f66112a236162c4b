"""The runtime context: frames, maps and clients, none of which may enter a checkpoint."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.messages import QuestionType, VLMInput
from xiao_hei_vln.mission.clock import Clock
from xiao_hei_vln.mission.observations import Observations
from xiao_hei_vln.mission.replay import Replay
from xiao_hei_vln.mission.state import MissionState
from xiao_hei_vln.mission.workspace import Memo, Workspace
from xiao_hei_vln.navigation.follower import Status
from xiao_hei_vln.navigation.planner import CHALLENGE_BODY, Body
from xiao_hei_vln.policy.decisions import Decision
from xiao_hei_vln.policy.model import Policy
from xiao_hei_vln.settings import Settings


@dataclass(frozen=True)
class Tick:
    """The input of one invoke.

    Attributes:
        snapshots: The newest comes last, after those that arrived while the graph was busy.
        seconds: Since the question's clock started.
        leg: The serial of the leg that `status` speaks of.
        ended: The recording has no more to show.
        held: The robot is kept still, because a sensor is not current.
        failures: By sensor, what has been wrong with it since the last invoke.
    """

    snapshots: Sequence[VLMInput] = ()
    seconds: float = 0.0
    leg: int | None = None
    status: Status = "idle"
    ended: bool = False
    held: bool = False
    failures: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Context:
    """One question's means. Nodes pass nothing to each other through it.

    Attributes:
        live: The robot moves on in real time, whatever the graph is doing.
        replay: Set when the snapshots come from a recording.
        decisions: This tick's, which the listeners hear of only if it succeeds.
    """

    settings: Settings
    detector: Detector
    policy: Policy
    clock: Clock
    observations: Observations
    body: Body = CHALLENGE_BODY
    live: bool = False
    replay: Replay | None = None
    kind_hint: QuestionType | None = None
    listeners: list[Listener] = field(default_factory=list)
    tick: Tick = field(default_factory=Tick)
    decisions: list[Decision] = field(default_factory=list)
    memo: Memo = field(default_factory=Memo)

    @property
    def has_slow_looks(self) -> bool:
        """Whether each look costs a model call."""
        return getattr(self.detector, "is_slow", False)

    def begin(self, tick: Tick) -> None:
        self.tick, self.decisions = tick, []
        self.clock.begin_tick(tick.seconds)

    def workspace(self, state: MissionState) -> Workspace:
        return Workspace(self.observations, state, self.memo, self.body)
