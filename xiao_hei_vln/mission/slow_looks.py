"""Looks that cost a model call: few are taken, and the robot goes on while one is in flight."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.messages import ImageFrame, OdomPose


@dataclass(frozen=True)
class SlowLookConfig:
    """When a look is worth taking on the move.

    Attributes:
        spacing: Metres from every earlier look, and `open_spacing` from any that is in sight.
        before_stop: Metres from the goal. A look in flight there would hold up a better one.
        most_turn: Radians a second, since a late stamp misplaces a turning camera.
    """

    spacing: float = 2.5
    open_spacing: float = 5.0
    before_stop: float = 3.0
    most_turn: float = 0.35


SLOW_LOOKS = SlowLookConfig()


@dataclass(frozen=True)
class LookInFlight:
    """`ready_at` is on the question's clock, for a world in which calls take a fixed time."""

    seconds: float
    frame: ImageFrame
    pose: OdomPose
    labels: Sequence[str]
    ready_at: float = -math.inf
    reply: Future[list[Detection]] = field(default_factory=Future)

    def start(self, detect: Callable[[], list[Detection]], *, threaded: bool) -> None:
        def run() -> None:
            try:
                self.reply.set_result(detect())
            except Exception as error:  # raised again where the reply is taken
                self.reply.set_exception(error)

        if threaded:
            threading.Thread(target=run, name="xiao-hei-look", daemon=True).start()
        else:
            run()

    def has_landed(self, now: float) -> bool:
        return self.reply.done() and now >= self.ready_at
