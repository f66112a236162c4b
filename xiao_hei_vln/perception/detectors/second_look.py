"""Where to look again: closer at what is small or doubtful, and wider at what no view held."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.perception.detectors.voting import Candidate
from xiao_hei_vln.perception.views import PIXELS_PER_RADIAN, View

CLOSE_FOV = 45.0
WIDE_FOV = 120.0
_SMALL = 20.0  # degrees


def choose_views(
    candidates: Sequence[Candidate], labels: int, threshold: float, size: int, limit: int
) -> list[View]:
    """Up to `limit` views, each the one that holds the most doubt that is left.

    Only the first `labels` scores count, so no look is spent on a distractor.
    """
    if not candidates:
        return []
    boxes = np.array([item.box for item in candidates])
    strength = np.array([item.scores[:labels].max() for item in candidates]) / threshold
    degrees = np.degrees((boxes[:, 2:] - boxes[:, :2]).max(1) / PIXELS_PER_RADIAN)
    cut = np.array([item.cut for item in candidates])
    # Doubt is greatest at the threshold. A sure but small object still gains a better box.
    doubt = np.where(strength < 1, strength**2, np.maximum(1 / np.maximum(strength, 1), 0.5))
    need = np.where(degrees < _SMALL, doubt, np.where(cut & (strength > 1.5), strength, 0.0))

    # Fixed directions, so that a pixel of noise in the first look rarely changes the second.
    close = [View(y, p, CLOSE_FOV, size) for p in (0, -20, 20, -40, 40) for y in range(0, 360, 15)]
    wide = [View(y, p, WIDE_FOV, size) for p in (0, -20) for y in range(0, 360, 15)]
    fits = np.array(
        [_fit(view, boxes) * (degrees < _SMALL) for view in close]
        + [_fit(view, boxes) * (degrees >= _SMALL) for view in wide]
    )
    chosen: list[View] = []
    while len(chosen) < limit:
        gains = fits @ need
        if gains.max() < 0.07:
            break
        chosen.append([*close, *wide][gains.argmax()])
        need = need * (fits[gains.argmax()] == 0)
    return chosen


def _fit(view: View, boxes: np.ndarray) -> np.ndarray:
    """0 for a box that the view would cut, and up to 1 for one in its middle."""
    x1, y1, x2, y2 = boxes.T
    across, down = (x1 + x2) / 2, (y1 + y2) / 2
    x, y = view.from_panorama([x1, x2, across, across], [down, down, y1, y2])
    reach = np.abs(np.concatenate([x, y]) / view.size * 2 - 1).max(0)
    return np.where(reach < 0.92, 1 - 0.3 * reach**2, 0.0)
