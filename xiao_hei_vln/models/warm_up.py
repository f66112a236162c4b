"""Waiting for a server on a background thread, so that the robot can explore meanwhile."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Literal

from xiao_hei_vln.models.replies import NoReply

State = Literal["ready", "warming", "down"]

WARM_UP_SECONDS = 300.0
POLL_SECONDS = 0.5
# After warm-up has failed, a server that comes late is still picked up.
SLOW_POLL_SECONDS = 3.0
# How long anyone stands waiting for an address where nothing answers.
PATIENCE_SECONDS = 2.0


class WarmUp:
    """Calls `attempt` until it stops raising NoReply. With no `attempt`, it is ready at once.

    Once `has_died`, it calls `attempt` again. Nobody waits for that, so the state is "down".
    """

    def __init__(
        self,
        attempt: Callable[[], None] | None,
        closed: threading.Event,
        has_died: Callable[[], bool] = lambda: False,
    ):
        self._has_died = has_died
        self.state: State = "warming" if attempt else "ready"
        self.failure = NoReply("warming", "the server has not answered yet")
        self._started = time.monotonic()
        self._closed = closed
        self._ready = threading.Event()
        self._lock = threading.Lock()
        if attempt:
            threading.Thread(
                target=self._watch, args=[attempt], name="warm-up", daemon=True
            ).start()

    def wait(self, seconds: float) -> bool:
        """Wait for a server that is loading, but only briefly for one that is not there."""
        end = time.monotonic() + seconds
        while self.state == "warming" and not (self._absent() or self._closed.is_set()):
            if (left := end - time.monotonic()) <= 0:
                break
            self._ready.wait(min(left, 0.05))
        return self.state == "ready"

    def give_up_if_absent(self) -> None:
        with self._lock:
            if self.state == "warming" and self._absent():
                self.state = "down"

    def _absent(self) -> bool:
        waited = time.monotonic() - self._started
        return self.failure.cause in ("unreachable", "timeout") and waited >= PATIENCE_SECONDS

    def _watch(self, attempt: Callable[[], None]) -> None:
        self._poll(attempt)
        while not self._closed.wait(POLL_SECONDS):
            if self._has_died():
                self.failure, self.state = NoReply("server", "the server has exited"), "down"
                self._poll(attempt)

    def _poll(self, attempt: Callable[[], None]) -> None:
        while not self._closed.is_set():
            try:
                attempt()
            except NoReply as failure:
                self.failure = failure
            else:
                with self._lock:
                    self.state = "ready"
                self._ready.set()
                return
            # vLLM refuses connections until it has loaded, so a refusal may be a slow start.
            hopeful = self.failure.cause in ("warming", "unreachable", "timeout")
            if not hopeful or time.monotonic() - self._started > WARM_UP_SECONDS:
                self.state = "down"
            self._closed.wait(POLL_SECONDS if self.state == "warming" else SLOW_POLL_SECONDS)
