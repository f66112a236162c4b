"""Boxes in a plain frame. A relative box runs from 0 to 1 across the frame."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.perception.views import Xyxy, overlaps

PADDING = 127  # The grey beside a frame that does not fill a model's picture.
_BORDER = 0.01  # A box this near the edge, as a share of the frame, was cut by it.


def is_cut(relative: Xyxy) -> bool:
    return min(relative[:2]) < _BORDER or max(relative[2:]) > 1 - _BORDER


def in_frame(relative: Xyxy, width: int, height: int) -> Xyxy | None:
    """The box in pixels, clipped to the frame. None if less than a pixel of it is inside."""
    x1, y1, x2, y2 = (np.clip(relative, 0, 1) * [width, height, width, height]).tolist()
    return (x1, y1, x2, y2) if x2 - x1 >= 1 and y2 - y1 >= 1 else None


def suppress(found: Iterable[Detection], iou_threshold: float, scale: float = 1) -> list[Detection]:
    """Non-maximum suppression within each label, best first.

    Boxes wrap round as in a panorama, unless `scale` is the longer side of their plain frame.
    """
    kept: list[Detection] = []
    for item in sorted(found, key=lambda item: -item.score):
        rivals = np.divide([other.bbox_xyxy for other in kept if other.label == item.label], scale)
        if not (overlaps(np.divide(item.bbox_xyxy, scale), rivals)[0] > iou_threshold).any():
            kept.append(item)
    return kept
