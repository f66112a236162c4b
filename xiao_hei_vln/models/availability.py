"""Whether a model's server may be asked now, when to ask again, and what to say if it fails.

tenacity would replace only the loop round `wait_to_retry`. The rest is this module: each cause has
its own wait, a 429 holds up every thread, and no wait may outlast a deadline that can move.
"""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable

from xiao_hei_vln.models.pacing import Breaker, RateLimit
from xiao_hei_vln.models.providers.backend import Backend
from xiao_hei_vln.models.receipts import Cause
from xiao_hei_vln.models.replies import NoReply
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.models.warm_up import State, WarmUp

log = logging.getLogger(__name__)

BACKOFF_SECONDS = 0.25
# An overloaded server needs longer: this many times as long, and that is tripled each time.
OVERLOAD_FACTOR = 8
# For a 429 that names no delay. It doubles each time.
RATE_LIMIT_SECONDS = 2.0
LONGEST_DELAY_SECONDS = 120.0

_HEADLINES: dict[Cause, str] = {
    "unreachable": "cannot be reached",
    "timeout": "timed out",
    "server": "failed on the server",
    "rate_limit": "is rate-limited",
    "quota": "has used up its quota or credit",
    "key": "rejected the API key",
    "model": "is not available under that name",
    "tools": "is served without tool calling",
    "vision": "cannot take these images",
    "context": "has too short a context",
    "request": "refused the request",
    "warming": "is not ready",
    "deadline": "had no time to answer",
    "setup": "is not set up",
}


class Availability:
    """A server's warm-up, rate limit and circuit breaker, under one deadline. Threads may share it.

    Args:
        prime: Called when a server that had to be waited for first answers.
    """

    def __init__(self, backend: Backend, prime: Callable[[], None]) -> None:
        self._backend, self._prime = backend, prime
        self._rate = RateLimit(backend.requests_per_minute)
        self._breaker = Breaker()
        self._deadline = math.inf
        self._reported: set[Cause] = set()
        self._just_started = False
        self._loading_since: float | None = time.monotonic()
        attempt = self._warm if backend.needs_warm_up else None
        self._warm_up = WarmUp(attempt, backend.closed, backend.has_died)

    def allow(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def seconds_left(self) -> float:
        return 0.0 if self._backend.closed.is_set() else self._deadline - time.monotonic()

    def state(self) -> State:
        if self._backend.closed.is_set() or self._breaker.failure():
            return "down"
        return self._warm_up.state

    def obstacle(self) -> NoReply | None:
        """Why no request may be sent, if that is so."""
        if self._backend.closed.is_set():
            return NoReply("deadline", "the client is closed")
        if self._warm_up.state != "ready":
            return self._warm_up.failure
        return self._breaker.failure()

    def await_warm_up(self, seconds: float) -> None:
        self._warm_up.wait(min(seconds, self.seconds_left()))

    def wait_ready(self, seconds: float) -> bool:
        self.await_warm_up(seconds)
        self._warm_up.give_up_if_absent()
        return self.state() == "ready"

    def await_turn(self) -> None:
        """Return when a request may be sent. Raises NoReply if that will not be in time."""
        while True:
            if obstacle := self.obstacle():
                raise NoReply(obstacle.cause, obstacle.detail)
            if self.seconds_left() <= 0:
                raise NoReply("deadline", "the question's time is up")
            wait = self._rate.take()
            if wait == 0:
                return
            if wait >= self.seconds_left() or (self._rate.held() > LONGEST_DELAY_SECONDS):
                raise NoReply("rate_limit", f"the next request is allowed in {wait:.0f} s")
            # In short steps, since the deadline may be brought forward meanwhile.
            self._backend.closed.wait(min(wait, 1.0))

    def record_reply(self) -> None:
        """Any reply ends an outage, though not a model's inability to see."""
        self._breaker.reset()
        self._reported &= {"vision"}

    def record_failure(self, failure: NoReply) -> None:
        self._breaker.record(failure)

    def wait_to_retry(self, failure: NoReply, failures: int) -> bool:
        """Back off after a request's latest failure. False if sending it again would not help."""
        if failure.cause == "rate_limit":
            delay = failure.delay
            delay = RATE_LIMIT_SECONDS * 2 ** (failures - 1) if delay is None else delay
            self._rate.hold(delay)
            return delay <= LONGEST_DELAY_SECONDS
        if failure.cause in ("server", "unreachable") and not self._breaker.failure():
            pause = _backoff(failure, failures)
            if pause >= min(self.seconds_left(), LONGEST_DELAY_SECONDS):
                return False
            self._backend.closed.wait(pause)
            return True
        return False

    def advice(self, cause: Cause) -> str:
        return self._backend.scrub.text(self._backend.advice(cause))

    def explain(self, failure: NoReply) -> str:
        detail = self._backend.scrub.message(failure.detail).removesuffix(".")
        what = f"{self._backend.name} {_HEADLINES[failure.cause]} ({detail})."
        return one_line(f"{what} {self.advice(failure.cause)}", 1000)

    def report(self, failure: NoReply) -> None:
        """Warn once for each outage, not for each call."""
        if failure.cause not in self._reported and not self._backend.closed.is_set():
            self._reported.add(failure.cause)
            log.warning("%s", self.explain(failure))

    def _warm(self) -> None:
        try:
            self._backend.warm_up()
        except NoReply:
            self._just_started = True
            self._loading_since = self._loading_since or time.monotonic()
            raise
        if self._just_started:
            self._prime()
        self._breaker.reset()
        if since := self._loading_since:
            seconds = time.monotonic() - since
            log.info("%s is ready, after %.0f s of loading", self._backend.name, seconds)
        self._loading_since = None


def _backoff(failure: NoReply, failures: int) -> float:
    if not failure.overloaded:
        return BACKOFF_SECONDS * failures
    return max(failure.delay or 0.0, BACKOFF_SECONDS * OVERLOAD_FACTOR * 3 ** (failures - 1))
