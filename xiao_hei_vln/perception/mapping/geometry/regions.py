"""A frame's detections made fit for lifting: checked, trimmed, and one region to an object."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection
from xiao_hei_vln.perception.cameras import CameraModel, Cut, Equirectangular

MAX_REGIONS = 300  # a frame's best, by score

_PANORAMA = Equirectangular()
_GRID = (np.indices((12, 12)).reshape(2, -1) + 0.5) / 12


@dataclass(eq=False)
class Region:
    """The pixels of one object, with the score of each label that it was given.

    `mask` is None for a plain box. Otherwise it covers `bbox`, with a border of one empty pixel.
    `cut` says which of its sides are the edge of a plain frame.
    """

    scores: dict[str, float]
    bbox: tuple[float, float, float, float]
    mask: np.ndarray | None
    partial: bool = False
    cut: Cut = (False, False, False, False)

    @property
    def label(self) -> str:
        return max(self.scores, key=self.scores.__getitem__)

    def contains(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Whether each pixel is in it. Columns run on past the seam, as `bbox` does."""
        x1, y1, x2, y2 = self.bbox
        if self.mask is None:
            return (u >= x1) & (u < x2) & (v >= y1) & (v < y2)
        rows = np.minimum(np.maximum(v - (y1 - 1), 0), y2 - y1 + 1).astype(int)
        columns = np.minimum(np.maximum(u - (x1 - 1), 0), x2 - x1 + 1).astype(int)
        return self.mask[rows, columns]

    def outline(self) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows: first of its middle, then of points on its edge."""
        x1, y1, x2, y2 = self.bbox
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        if self.mask is None:
            return np.array([x, x1, x2, x, x]), np.array([y, y, y, y1, y2])
        width = self.mask.shape[1] - 2
        count = min(width, 48)
        columns = np.arange(count) * (width - 1) // max(count - 1, 1)
        strips = self.mask[1:-1, columns + 1]
        used = strips.any(axis=0)
        u = x1 + (columns * (width / max(width - 1, 1)))[used]
        tops, bottoms = y1 + strips.argmax(0)[used], y2 - strips[::-1].argmax(0)[used]
        return np.concatenate([[x], u, u]), np.concatenate([[y], tops, bottoms])

    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows of pixels spread evenly over it."""
        x1, y1, x2, y2 = self.bbox
        u, v = x1 + _GRID[0] * (x2 - x1), y1 + _GRID[1] * (y2 - y1)
        inside = self.contains(u, v)
        return (u[inside], v[inside]) if inside.any() else (u, v)


def find_regions(detections: Sequence[Detection], camera: CameraModel = _PANORAMA) -> list[Region]:
    """Best score first. Detections of the same pixels become one region with several labels."""
    usable = (item for item in detections if all(map(math.isfinite, (item.score, *item.bbox_xyxy))))
    ranked = sorted(usable, key=lambda item: -item.score)[:MAX_REGIONS]
    regions = [region for item in ranked if (region := _region(*camera.to_grid(item)))]
    boxes = np.array([region.bbox for region in regions]).reshape(-1, 4)
    iou = overlaps(boxes[:, None], boxes[None])[0]
    kept: dict[int, Region] = {}
    for index, region in enumerate(regions):
        overlapping = (
            kept[i] for i in np.flatnonzero(iou[index, :index] > 0.7).tolist() if i in kept
        )
        if duplicate := next(
            (other for other in overlapping if _share_pixels(region, other)), None
        ):
            duplicate.scores = region.scores | duplicate.scores
        else:
            kept[index] = region
    return list(kept.values())


def overlaps(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of (..., 4) pixel boxes, round the seam: the IoU, and the shares of a and of b in common."""
    width_a, width_b = a[..., 2] - a[..., 0], b[..., 2] - b[..., 0]
    apart = np.abs(a[..., 0] - b[..., 0] + (width_a - width_b) / 2) % PANORAMA_WIDTH
    apart = np.minimum(apart, PANORAMA_WIDTH - apart)
    width = np.minimum((width_a + width_b) / 2 - apart, np.minimum(width_a, width_b))
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    common = np.maximum(width, 0) * np.maximum(height, 0)
    area_a = np.maximum(width_a * (a[..., 3] - a[..., 1]), 1e-6)
    area_b = np.maximum(width_b * (b[..., 3] - b[..., 1]), 1e-6)
    return common / (area_a + area_b - common), common / area_a, common / area_b


def _region(detection: Detection, cut: Cut) -> Region | None:
    """None for a detection that has no pixels in the panorama."""
    x1, y1, x2, y2 = detection.bbox_xyxy
    left, top, right, bottom = detection.window
    mask = detection.mask
    if mask is not None and mask.shape == (bottom - top, right - left) and top >= 0:
        mask = mask[: PANORAMA_HEIGHT - top, :PANORAMA_WIDTH].astype(bool, copy=False)
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if mask is not None and mask is not detection.mask and len(rows):
        mask = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        x1, y1 = left + int(columns[0]), top + int(rows[0])
        x2, y2 = x1 + mask.shape[1], y1 + mask.shape[0]
        bordered = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), bool)
        bordered[1:-1, 1:-1] = mask
        mask = None if mask.all() else bordered  # a full mask says no more than its box
    else:
        mask = None
    y1, y2 = max(y1, 0), min(y2, PANORAMA_HEIGHT)
    width = min(x2 - x1, PANORAMA_WIDTH)
    if width < 1 or y2 - y1 < 1:
        return None
    x1 %= PANORAMA_WIDTH
    scores = {detection.label: float(detection.score)}
    return Region(scores, (x1, y1, x1 + width, y2), mask, detection.partial, cut)


def _share_pixels(a: Region, b: Region) -> bool:
    """Whether most of `a` is in `b`'s mask, or either has none.

    A door and its frame have one box, but not one mask.
    """
    if a.mask is None or b.mask is None:
        return True
    u, v = a.grid()
    turns = round((b.bbox[0] - a.bbox[0]) / PANORAMA_WIDTH)
    return bool(b.contains(u + turns * PANORAMA_WIDTH, v).mean() > 0.5)
