"""Background threads that share one signal to stop."""

from __future__ import annotations

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def repeat(work: Callable[[], None], period: float, stopped: threading.Event) -> None:
    """Call `work` on a steady beat until `stopped`. Late beats are not made up for."""
    due = time.monotonic()
    while not stopped.wait(max(0.0, due - time.monotonic())):
        work()
        due = max(due + period, time.monotonic())


@contextmanager
def exit_without_teardown() -> Iterator[None]:
    """If the block ends well, the process will exit with 0 before Python takes itself apart.

    A thread that is still inside torch then would abort it. Exit handlers that were registered
    within the block still run.
    """

    def leave() -> None:
        logging.shutdown()
        os._exit(0)

    atexit.register(leave)
    try:
        yield
    except BaseException:
        atexit.unregister(leave)
        raise


class Workers:
    """The first failure stops them all, and is kept for the main thread to raise."""

    def __init__(self, stopped: threading.Event) -> None:
        self.stopped = stopped
        self._failures: list[Exception] = []

    def start(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._failures.append(error)
                self.stopped.set()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def every(self, period: float, work: Callable[[], None]) -> threading.Thread:
        return self.start(lambda: repeat(work, period, self.stopped))

    def raise_failure(self) -> None:
        if self._failures:
            raise self._failures[0]
