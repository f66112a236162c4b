"""Detectors in order of preference: each look goes to the first one that works."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from xiao_hei_vln.detection import Detection, Detector
from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.messages import ImageFrame

log = logging.getLogger(__name__)

# A detector that has failed is passed over for this long, doubling with each failure in a row.
FIRST_PAUSE_SECONDS = 5.0
LONGEST_PAUSE_SECONDS = 40.0


@dataclass
class ChainEntry:
    """`obstacle` says why a look is not worth trying now, and must not block."""

    detector: Detector
    obstacle: Callable[[], str | None] = lambda: None
    tried: bool = False
    failure: str = ""
    failures: int = 0
    paused_until: float = -math.inf

    @property
    def name(self) -> str:
        return getattr(self.detector, "name", type(self.detector).__name__)


class FallbackChain:
    """A look that fails is repeated with the next detector. One that recovers is used again.

    Attributes:
        level: The entry that made the last look, where 0 is the first choice. None before any.
        missing: Why each detector that could not even be built is not among the entries.
    """

    takes_plain_frames = True  # as every entry must

    def __init__(
        self,
        entries: Sequence[ChainEntry],
        missing: Sequence[str] = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.entries, self.missing, self._clock = list(entries), list(missing), clock
        self.level: int | None = None

    @property
    def name(self) -> str:
        return self.entries[self.level or 0].name if self.entries else "no detector"

    @property
    def is_slow(self) -> bool:
        return bool(self.entries) and getattr(
            self.entries[self.level or 0].detector, "is_slow", False
        )

    def is_about_to_improve(self) -> bool:
        """Whether stand-ins have made every look so far, and the first choice can now be tried."""
        first = self.entries[0] if self.level else None
        return first is not None and not first.tried and not first.obstacle()

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        reasons: list[str] = []
        paused = [self._clock() < entry.paused_until for entry in self.entries]
        free = [not (paused[level] or entry.obstacle()) for level, entry in enumerate(self.entries)]
        for level, entry in enumerate(self.entries):
            # A pause saves time only while another detector can do the work.
            reason = entry.obstacle() or (entry.failure if paused[level] and any(free) else None)
            if reason is None:
                entry.tried = True
                try:
                    found = entry.detector.detect(image, labels)
                except DetectorError as error:
                    reason = self._pause(entry, str(error))
                else:
                    entry.failures, entry.paused_until = 0, -math.inf
                    self._note(level, reasons)
                    return found
            reasons.append(reason)
        raise DetectorError(" Also: ".join(dict.fromkeys([*reasons, *self.missing])))

    def load(self) -> None:
        """Wait for the first choice's weights. If they fail, the next entry will do the looking."""
        try:
            for entry in self.entries[:1]:
                getattr(entry.detector, "load", lambda: None)()
        except InputError as error:
            log.error("%s", error)

    def health(self) -> dict[str, Any]:
        """That of the entry in use."""
        if not self.entries:
            raise DetectorError(" Also: ".join(self.missing))
        entry = self.entries[self.level or 0]
        problem = entry.obstacle()
        plain = {"model_loaded": problem is None, "notes": problem or entry.name}
        return plain | getattr(entry.detector, "health", dict)()

    def close(self) -> None:
        for entry in self.entries:
            getattr(entry.detector, "close", lambda: None)()

    def _pause(self, entry: ChainEntry, failure: str) -> str:
        pause = FIRST_PAUSE_SECONDS * 2 ** min(entry.failures, 10)
        entry.paused_until = self._clock() + min(pause, LONGEST_PAUSE_SECONDS)
        entry.failure, entry.failures = failure, entry.failures + 1
        return failure

    def _note(self, level: int, reasons: list[str]) -> None:
        before, self.level = self.level, level
        if before is None and level == 0:
            log.info("Looking with %s", self.name)
        elif before is not None and level < before:
            log.info("Looking with %s, which is working now", self.name)
        elif level != before:
            log.warning("Looking with %s for now, because %s", self.name, reasons[0])
