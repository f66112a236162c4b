"""Running a tick's work: at once, or on a thread while the robot is steered on."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")


def start_job(work: Callable[[], T | None], *, in_background: bool) -> Future[T | None]:
    """In the background a failure is logged and gives None. Otherwise it is raised."""
    job: Future[T | None] = Future()

    def run() -> None:
        try:
            job.set_result(work())
        except Exception:
            log.exception("A tick failed, and is skipped")
            job.set_result(None)

    if in_background:
        # A daemon, so that a detector which never returns cannot hold up the exit.
        threading.Thread(target=run, name="xiao-hei-graph", daemon=True).start()
    else:
        job.set_result(work())
    return job
