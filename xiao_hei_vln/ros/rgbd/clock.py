"""The tick clock: this machine's, or a simulator's."""

from __future__ import annotations

import time
from collections.abc import Callable

# A longer step of /clock is a reset or a seek, and counts as no time.
_LONGEST_STEP_SECONDS = 10.0


class TickClock:
    """Seconds since start-up, which never run backwards. It follows /clock once it is given that.

    Attributes:
        simulated: The last reading of /clock.
    """

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic, self._origin = monotonic, monotonic()
        self._seconds = 0.0
        self.simulated: float | None = None

    def now(self) -> float:
        return self._monotonic() - self._origin if self.simulated is None else self._seconds

    def follow(self, simulated: float) -> None:
        step = 0.0 if self.simulated is None else simulated - self.simulated
        self._seconds = self.now() + (step if 0 < step < _LONGEST_STEP_SECONDS else 0.0)
        self.simulated = simulated
