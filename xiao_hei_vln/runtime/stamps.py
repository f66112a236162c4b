"""Whether one sensor's messages are current, judged by their stamps."""

from __future__ import annotations

import math
import statistics
from collections import deque
from dataclasses import dataclass, field

# No queue delays a message by this many seconds, so a larger lag means that a clock was set.
_LONGEST_QUEUE = 60.0
# Stamps on a new clock are believed once they have risen steadily for this many seconds.
_SETTLING = 2.0


@dataclass(frozen=True)
class Timing:
    """What one sensor is allowed, in seconds.

    Attributes:
        least_gap, most_gap: It is overdue after its usual gap between messages, within these.
        jitter: How much later or earlier than usual a message may come.
    """

    least_gap: float
    most_gap: float
    jitter: float


@dataclass
class Stream:
    """One sensor. `now` is the tick's time, which may differ from the stamps by any constant.

    Attributes:
        lag: The tick's time less the newest stamp, when that first came.
        usual_lag: The least lag on the sensor's present clock, and `former_lag` on its last.
        good_at: When the last message that could be believed came.
        problem: What is wrong with the newest message, in words that follow the sensor's name.
    """

    timing: Timing
    stamp: float | None = None
    lag: float = 0.0
    usual_lag: float | None = None
    former_lag: float = math.inf
    good_at: float | None = None
    problem: str | None = None
    _steady_since: float = 0.0
    _gaps: deque[float] = field(default_factory=lambda: deque(maxlen=9))

    def take(self, stamp: float, now: float) -> None:
        """Judge a message whose stamp differs from the last one's."""
        lag, rising = now - stamp, self.stamp is None or stamp > self.stamp
        if not rising or abs(lag - self.lag) > self.timing.jitter:
            self._steady_since = now
        self.stamp, self.lag = stamp, lag
        usual = lag if self.usual_lag is None else self.usual_lag
        late = lag - usual
        if abs(late) > self.timing.jitter and (
            abs(lag - self.former_lag) <= self.timing.jitter
            or (not 0 < late < _LONGEST_QUEUE and now - self._steady_since >= _SETTLING)
        ):
            self.former_lag, usual, late = usual, lag, 0.0
        self.usual_lag = usual
        if not rising:
            self.problem = "had stamps that went backwards"
        elif late > self.timing.jitter:
            self.problem = "had old stamps"
        elif late < -self.timing.jitter:
            self.problem = "had stamps in the future"
        else:
            self.problem, self.usual_lag = None, min(usual, lag)

    def accept(self, now: float) -> None:
        if self.good_at is not None and now > self.good_at:
            self._gaps.append(now - self.good_at)
        self.good_at, self.problem = now, None

    def is_overdue(self, now: float) -> bool:
        # The median, so that a sensor which keeps dropping out does not earn more patience.
        usual = 0.9 * statistics.median_low(self._gaps) if self._gaps else 0.0
        allowed = min(max(usual, self.timing.least_gap), self.timing.most_gap)
        return self.good_at is None or now - self.good_at >= allowed


def follow_clock(streams: list[Stream], stamps: list[float | None], now: float) -> None:
    """Allow for a lag that all new `stamps` share, as when a simulator runs slow or pauses.

    Where the ticks are on the stamps' own clock, a sudden shared lag is a delay, and stays one.
    """
    lags = [
        (now - stamp - stream.usual_lag, stream)
        for stream, stamp in zip(streams, stamps, strict=True)
        if stamp is not None and stream.usual_lag is not None
    ]
    if len(lags) < 2:
        return
    shared = min(late for late, _ in lags)
    jitter = min(stream.timing.jitter for _, stream in lags)
    same_clock = all(abs(stream.usual_lag or 0.0) < stream.timing.jitter for _, stream in lags)
    if shared > 0 and not (same_clock and shared > jitter):
        for stream in streams:
            if stream.usual_lag is not None:
                stream.usual_lag += shared
