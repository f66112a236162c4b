"""Shows a plain frame to a detector that knows only panoramas, and brings its boxes back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection
from xiao_hei_vln.messages import Intrinsics
from xiao_hei_vln.perception.detectors.frames import PADDING, in_frame, is_cut
from xiao_hei_vln.perception.panorama import pixels_to_rays, rays_to_pixels


def as_panorama(rgb: np.ndarray, lens: Intrinsics) -> np.ndarray:
    """A grey 1920 x 640 panorama with the frame straight ahead."""
    x, y = _to_frame(np.arange(PANORAMA_WIDTH) + 0.5, np.c_[:PANORAMA_HEIGHT] + 0.5, lens)
    seen = (x >= 0) & (x <= rgb.shape[1]) & (y >= 0) & (y <= rgb.shape[0])
    panorama = np.full((*seen.shape, 3), PADDING, np.uint8)
    at = y[seen] - 0.5, x[seen] - 0.5
    for channel in range(3):
        panorama[seen, channel] = map_coordinates(rgb[..., channel], at, order=1, mode="nearest")
    return panorama


def from_panorama(
    found: Iterable[Detection], lens: Intrinsics, width: int, height: int
) -> list[Detection]:
    """Detections of `as_panorama` in the frame's pixels, without those that lie in the grey."""
    kept = []
    for item in found:
        x1, y1, x2, y2 = item.bbox_xyxy
        # The middle of each side. Corners are rarely on the object, and would swell the box.
        across, down = (x1 + x2) / 2, (y1 + y2) / 2
        x, y = _to_frame([x1, across, x2, across], [down, y1, down, y2], lens)
        relative = x[0] / width, y[1] / height, x[2] / width, y[3] / height
        if x2 <= PANORAMA_WIDTH and (box := in_frame(relative, width, height)):
            moved = Detection(item.label, item.score, box, partial=item.partial or is_cut(relative))
            kept.append(replace(moved, mask=_mask(item, moved.window, lens)))
    return kept


def _to_frame(u: ArrayLike, v: ArrayLike, lens: Intrinsics) -> tuple[np.ndarray, np.ndarray]:
    """Frame coordinates, in which pixel i covers [i, i + 1). What is behind lands far outside."""
    ahead, left, up = np.moveaxis(pixels_to_rays(u, v), -1, 0)
    ahead = np.maximum(ahead, 1e-6)
    return lens.cx + 0.5 - lens.fx * left / ahead, lens.cy + 0.5 - lens.fy * up / ahead


def _mask(item: Detection, window: tuple[int, ...], lens: Intrinsics) -> np.ndarray | None:
    if item.mask is None:
        return None
    y, x = np.mgrid[window[1] : window[3], window[0] : window[2]]
    rays = np.dstack([np.ones(x.shape), (lens.cx - x) / lens.fx, (lens.cy - y) / lens.fy])
    u, v = rays_to_pixels(rays)
    at = v - 0.5 - item.window[1], u - 0.5 - item.window[0]
    mask = map_coordinates(item.mask.astype(np.uint8), at, order=0, mode="grid-constant") > 0
    return mask if mask.any() else None
