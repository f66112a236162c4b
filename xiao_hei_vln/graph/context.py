"""The runtime context: frames, maps and clients, none of which may enter a checkpoint."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.graph.events import Listener, Look
from xiao_hei_vln.messages import QuestionType, VLMInput, VLMOutput
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.navigation.follower import Status
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.settings import Settings

# Time kept back before the limit, for the robot to stop and the answer to be delivered.
DEADLINE_MARGIN = 5.0


@dataclass(frozen=True)
class Tick:
    """The input of one invoke.

    Attributes:
        snapshots: The newest comes last, after those that arrived while the graph was busy.
        seconds: Since the question's clock started.
        leg: The serial of the leg that `status` speaks of.
    """

    snapshots: Sequence[VLMInput] = ()
    seconds: float = 0.0
    leg: int = 0
    status: Status = "idle"
    began: float = field(default_factory=time.monotonic)


@dataclass
class Context:
    """One question's means.

    Attributes:
        call_seconds: What a detector or model call costs in simulated time. None uses the wall.
        best: The answer that the deadline guard gives if it has to.
        cancelled: Nobody wants this question's result any more.
    """

    settings: Settings
    detector: Detector
    model: ModelClient | None
    prompts: Prompts
    space: Workspace
    listeners: list[Listener] = field(default_factory=list)
    call_seconds: float | None = None
    simulated_pixels: bool = False
    kind_hint: QuestionType | None = None
    tick: Tick = field(default_factory=Tick)
    calls: int = 0
    look: Look | None = None
    look_failed_at: float | None = None
    situation: Situation | None = None
    receipt: Receipt | None = None
    best: VLMOutput | None = None
    cancelled: bool = False

    def begin(self, tick: Tick) -> None:
        self.tick, self.calls = tick, 0

    def now(self) -> float:
        """Seconds since the question's clock started, counting what this invoke has spent."""
        if self.call_seconds is None:
            return self.tick.seconds + time.monotonic() - self.tick.began
        return self.tick.seconds + self.calls * self.call_seconds

    @property
    def deadline(self) -> float:
        limit = self.settings.time_limit
        return limit - min(DEADLINE_MARGIN, limit / 5)

    def spend_call(self, share: float) -> None:
        """Announce a detector or model call, which may take this share of the time that is left."""
        if self.model:
            self.model.allow(share * max(self.deadline - self.now(), 0))
        self.calls += 1

    @property
    def shows_images(self) -> bool:
        """Rendered boxes would mislead a model, so it sees them only when that is asked for."""
        show = self.settings.show_images
        return not self.simulated_pixels if show is None else show

    @property
    def model_is_warming(self) -> bool:
        return self.model is not None and self.model.state() == "warming"
