"""A question's clock, and what a detector or model call may spend of it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

# Time kept back before the limit, for the robot to stop and the answer to be delivered.
DEADLINE_MARGIN = 5.0


class Cancelled(Exception):
    """Nobody wants this question's result any more, so its tick is abandoned."""


@dataclass(frozen=True)
class CallCosts:
    """Seconds that a call costs on a clock that is not the wall's, so that a seed repeats."""

    detector: float
    model: float


class Clock:
    """Times are seconds since the question's clock started.

    Args:
        costs: None for the wall's time.
        allow: Tells the model's client how many seconds a call may take.
    """

    def __init__(
        self,
        time_limit: float,
        costs: CallCosts | None = None,
        allow: Callable[[float], None] | None = None,
    ) -> None:
        self.deadline = time_limit - min(DEADLINE_MARGIN, time_limit / 5)
        self.costs, self._allow = costs, allow or (lambda seconds: None)
        self.cancelled = False
        self.begin_tick(0.0)

    def begin_tick(self, seconds: float, spent: float = 0.0) -> None:
        self.tick_seconds, self.spent, self._began = seconds, spent, time.monotonic()
        self.last_call: str | None = None

    def now(self) -> float:
        """It counts what this tick has spent on calls."""
        return self.tick_seconds + (self.spent if self.costs else time.monotonic() - self._began)

    def spend_call(
        self, kind: Literal["detector", "model"], share: float, *, waits: bool = True
    ) -> None:
        """Announce a call, which may take this share of the time that is left."""
        self._allow(share * max(self.deadline - self.now(), 0))
        if self.cancelled:  # checked second, since another thread may cancel at any moment
            self._allow(0)
            raise Cancelled
        self.last_call = kind if waits else self.last_call
        if self.costs and waits:
            self.spent += self.costs.detector if kind == "detector" else self.costs.model

    def cancel(self) -> None:
        """Cut short a call that is under way, and refuse any other."""
        self.cancelled = True
        self._allow(0)
