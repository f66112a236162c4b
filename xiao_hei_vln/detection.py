"""The contract between the agent and its eyes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.messages import ImageFrame

PANORAMA_WIDTH = 1920
PANORAMA_HEIGHT = 640


@dataclass(frozen=True, eq=False)
class Detection:
    """One object: in 1920 x 640 pixels for a panorama of any size, or in a plain frame's own.

    A box across the seam keeps x1 below 1920 and lets x2 run past it. `mask` is a boolean array
    that covers `window` only; None means that the detector gives boxes alone. `partial` says
    that the object goes on past its box, behind something or out of view.
    """

    label: str
    score: float
    bbox_xyxy: tuple[float, float, float, float]
    mask: np.ndarray | None = field(default=None, repr=False)
    partial: bool = False

    @property
    def window(self) -> tuple[int, int, int, int]:
        """The whole pixels that the box touches, as x1, y1, x2, y2 with the ends excluded."""
        x1, y1, x2, y2 = self.bbox_xyxy
        return math.floor(x1), math.floor(y1), math.ceil(x2), math.ceil(y2)


@runtime_checkable
class Detector(Protocol):
    """One that sets `takes_plain_frames = True` is given a plain frame as it is, and answers in its
    pixels. Any other is given a panorama, in which a plain frame is surrounded by grey.
    """

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        """Find the named objects, and only those. Scores rank them, on the detector's own scale.

        Raises:
            DetectorError: if it could not look. An empty list means that it saw nothing.
        """
        ...


def checked(found: object) -> list[Detection]:
    """What a user's detector has returned, if it keeps the contract."""
    items: list[Any] = list(found) if isinstance(found, Iterable) else [found]
    for item in items:
        if not isinstance(item, Detection):
            raise DetectorError(f"the detector gave {type(item).__name__} in place of detections")
    return items
