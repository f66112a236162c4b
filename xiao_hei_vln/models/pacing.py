"""When a request may be sent, and how long a reply there is time for. All are thread-safe."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable

from xiao_hei_vln.models.receipts import Cause
from xiao_hei_vln.models.replies import NoReply

# The server counts from when a request arrives, which is later than when it was sent.
MINUTE = 61.0

# A laptop's RTX 4090 reads a 4B model's weights about 68 times a second, and may be shared.
ASSUMED_TOKENS_PER_SECOND = 50.0
_TIME_SHARE = 0.8  # the rest is for reading the prompt
_TELLING_TOKENS = 256  # the time of a shorter reply is mostly that of its prompt

STRIKES_TO_OPEN = 3
FIRST_PAUSE_SECONDS = 20.0
LONGEST_PAUSE_SECONDS = 160.0
# A timeout is costly, and a wrong setting will not mend itself. Other causes concern one request.
_STRIKES: dict[Cause, int] = {
    "unreachable": 1,
    "server": 1,
    "timeout": 2,
    "key": STRIKES_TO_OPEN,
    "model": STRIKES_TO_OPEN,
    "tools": STRIKES_TO_OPEN,
    "quota": STRIKES_TO_OPEN,
}


class RateLimit:
    """At most so many requests in any minute, and none while the server has told us to wait."""

    def __init__(self, per_minute: float | None, clock: Callable[[], float] = time.monotonic):
        burst = max(1, math.floor(min(per_minute or 1, 1e6)))
        self._window = MINUTE / min(1.0, per_minute) if per_minute else 0.0
        self._sent: deque[float] = deque(maxlen=burst)
        self._held_until = -math.inf
        self._clock = clock
        self._lock = threading.Lock()

    def take(self) -> float:
        """Take a turn and return 0, or return the seconds until there may be one."""
        with self._lock:
            now, free = self._clock(), self._held_until
            if len(self._sent) == self._sent.maxlen:
                free = max(free, self._sent[0] + self._window)
            if free > now:
                return free - now
            self._sent.append(now)
            return 0.0

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._held_until = max(self._held_until, self._clock() + seconds)

    def held(self) -> float:
        """How much longer the server has told us to wait."""
        return max(0.0, self._held_until - self._clock())


class WritingSpeed:
    """Tokens a second, assumed until a long reply or a timeout has shown the server's own."""

    def __init__(self) -> None:
        self._rate = ASSUMED_TOKENS_PER_SECOND

    def tokens_in(self, seconds: float) -> int:
        return int(_TIME_SHARE * seconds * self._rate)

    def record(self, tokens: int, seconds: float) -> None:
        if tokens >= _TELLING_TOKENS and seconds > 0:
            self._rate = tokens / seconds

    def record_timeout(self, cap: int, seconds: float) -> None:
        self._rate = min(self._rate, cap / seconds) / 2


class Breaker:
    """Skips a server that keeps failing, for longer each time. Any reply at all resets it.

    Not pybreaker, which counts all failures alike, pauses for a fixed time, and holds its lock
    during a call, so that threads would ask the server one at a time.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic):
        self._clock = clock
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        with self._lock:
            self._strikes = 0
            self._pause = FIRST_PAUSE_SECONDS
            self._open_until = -math.inf
            self._failure: NoReply | None = None

    def record(self, failure: NoReply) -> None:
        with self._lock:
            # Calls that were already under way when it opened are the same outage.
            if failure.cause not in _STRIKES or self._clock() < self._open_until:
                return
            self._strikes += _STRIKES[failure.cause]
            if self._strikes >= STRIKES_TO_OPEN:
                self._failure = failure
                self._open_until = self._clock() + self._pause
                self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)

    def failure(self) -> NoReply | None:
        """Why the server is being skipped, or None if it may be tried."""
        with self._lock:
            return self._failure if self._clock() < self._open_until else None
