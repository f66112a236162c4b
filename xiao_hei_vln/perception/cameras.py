"""Camera models. Each maps its pixels to one grid of directions, on which the map is built.

The grid is that of `panorama.py`: azimuth and elevation about the camera's own axes, 1920 x 640
cells. A panorama fills it. A plain frame covers a window round its middle.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection, Detector, checked
from xiao_hei_vln.messages import ImageFrame, Intrinsics
from xiao_hei_vln.perception.panorama import VERTICAL_FIELD, pixels_to_rays, rays_to_pixels
from xiao_hei_vln.perception.views import Xyxy, box_outline

Cut = tuple[bool, bool, bool, bool]  # left, right, top, bottom

FINE = 2  # the `scale` at which a plain frame loses little of its detail
_OUTSIDE = 127  # the grey of directions that a frame does not cover
_BORDER = 0.012  # a box this near a frame's edge, as a share of its width, was cut by it


class CameraModel(Hashable, Protocol):
    @property
    def field(self) -> tuple[float, float]:
        """The width and height of the view, in radians."""

    def covers(self, u: ArrayLike, v: ArrayLike) -> np.ndarray:
        """Whether these directions of the grid are in the picture."""

    def spread(self, rgb: np.ndarray, scale: int = 1) -> np.ndarray:
        """The picture over the whole grid, with `scale` pixels a cell if it is resampled."""

    def to_grid(self, detection: Detection) -> tuple[Detection, Cut]:
        """A detection in the grid's cells, and which of its sides are the picture's edge."""


@dataclass(frozen=True)
class Equirectangular:
    """A 360 x 120 degree panorama, whose detections are in the grid's cells already."""

    field: tuple[float, float] = (math.tau, VERTICAL_FIELD)

    def covers(self, u: ArrayLike, v: ArrayLike) -> np.ndarray:
        return np.ones(np.broadcast(u, v).shape, bool)

    def spread(self, rgb: np.ndarray, scale: int = 1) -> np.ndarray:
        return rgb

    def to_grid(self, detection: Detection) -> tuple[Detection, Cut]:
        return detection, (False, False, False, False)


@dataclass(frozen=True)
class Pinhole:
    """Pixel i covers [i, i + 1), as in a detection's box."""

    intrinsics: Intrinsics
    width: int
    height: int

    @property
    def field(self) -> tuple[float, float]:
        k = self.intrinsics
        return 2 * math.atan(self.width / 2 / k.fx), 2 * math.atan(self.height / 2 / k.fy)

    def rays(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """(..., 3) with x forward, y left and z up. Each is 1 m long along the optical axis."""
        k = self.intrinsics
        left, up = (k.cx + 0.5 - np.asarray(x)) / k.fx, (k.cy + 0.5 - np.asarray(y)) / k.fy
        return np.stack(np.broadcast_arrays(np.ones_like(left), left, up), axis=-1)

    def pixels(self, u: ArrayLike, v: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Of directions of the grid. What lies behind the camera lands far outside the frame."""
        k, (ahead, left, up) = self.intrinsics, np.moveaxis(pixels_to_rays(u, v), -1, 0)
        ahead = np.maximum(ahead, 1e-6)
        behind = np.where(ahead > 1e-6, 0, 1e9)
        return k.cx + 0.5 - k.fx * left / ahead + behind, k.cy + 0.5 - k.fy * up / ahead

    def covers(self, u: ArrayLike, v: ArrayLike) -> np.ndarray:
        x, y = self.pixels(u, v)
        return (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)

    def spread(self, rgb: np.ndarray, scale: int = 1) -> np.ndarray:
        cells, pixels = _lookup(self, scale)
        grid = np.full((scale * PANORAMA_HEIGHT, scale * PANORAMA_WIDTH, 3), _OUTSIDE, np.uint8)
        grid.reshape(-1, 3)[cells] = rgb.reshape(-1, 3)[pixels]
        return grid

    def to_grid(self, detection: Detection) -> tuple[Detection, Cut]:
        x1, y1, x2, y2 = np.clip(detection.bbox_xyxy, 0, (self.width, self.height) * 2).tolist()
        margin = _BORDER * self.width
        cut = x1 < margin, x2 > self.width - margin, y1 < margin, y2 > self.height - margin
        u, v = rays_to_pixels(self.rays(*box_outline((x1, y1, x2, y2))))
        box = _bounds(u, v) if x2 > x1 and y2 > y1 else (0.0, 0.0, 0.0, 0.0)
        moved = replace(detection, bbox_xyxy=box, mask=None)
        (left, top, right, bottom), mask = detection.window, detection.mask
        if mask is not None and mask.shape == (bottom - top, right - left):
            u1, v1, u2, v2 = moved.window
            x, y = self.pixels(np.arange(u1, u2) + 0.5, np.arange(v1, v2)[:, None] + 0.5)
            rows, columns = (y - top).clip(-1, len(mask)), (x - left).clip(-1, mask.shape[1])
            inside = np.pad(mask, 1)[(rows + 1).astype(int), (columns + 1).astype(int)]
            moved = replace(moved, mask=inside)
        return moved, cut

    def from_grid(self, box: Xyxy) -> Xyxy:
        """The frame's box of one on the grid. It has no area if it is out of view."""
        x1, y1, x2, y2 = np.clip(
            _bounds(*self.pixels(*box_outline(box))), 0, (self.width, self.height) * 2
        ).tolist()
        return x1, y1, x2, y2


def camera_of(frame: ImageFrame) -> Equirectangular | Pinhole:
    if frame.intrinsics is None:
        return Equirectangular()
    return Pinhole(frame.intrinsics, frame.width, frame.height)


def detect(detector: Detector, frame: ImageFrame, labels: Sequence[str]) -> list[Detection]:
    """In the frame's own pixels, even from a detector that was written for panoramas."""
    camera = camera_of(frame)
    if isinstance(camera, Equirectangular) or getattr(detector, "takes_plain_frames", False):
        return checked(detector.detect(frame, labels))
    panorama = ImageFrame.from_rgb(camera.spread(frame.rgb()), frame.header.seconds)
    return [
        replace(each, bbox_xyxy=camera.from_grid(each.bbox_xyxy), mask=None)
        for each in checked(detector.detect(panorama, labels))
    ]


def _bounds(x: np.ndarray, y: np.ndarray) -> Xyxy:
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


@lru_cache(maxsize=4)
def _lookup(camera: Pinhole, scale: int) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the grid's pixels that the frame covers, and of the frame's there."""
    width = scale * PANORAMA_WIDTH
    rows, columns = np.mgrid[: scale * PANORAMA_HEIGHT, width // 4 : 3 * width // 4]
    x, y = camera.pixels((columns[0] + 0.5) / scale, (rows[:, :1] + 0.5) / scale)
    inside = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height)
    pixels = y[inside].astype(np.intp) * camera.width + x[inside].astype(np.intp)
    return (rows * width + columns)[inside], pixels
