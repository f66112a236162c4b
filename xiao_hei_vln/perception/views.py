"""Perspective views of a panorama, and the way back for the boxes found in them.

Detectors are trained on ordinary photographs, so they are shown undistorted views that overlap.
Pixel i covers [i, i + 1) in both pictures. Panorama coordinates are those of `Detection`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection

Xyxy = tuple[float, float, float, float]

PIXELS_PER_RADIAN = PANORAMA_WIDTH / math.tau
_BORDER = 0.015  # A box this near a view's border, as a share of its size, was cut by it.
_FAINT = 0.4  # Under this share of its group's score, a cut box does not stretch the group.
_OUTSIDE = 127  # The grey of directions that the panorama does not cover.


@dataclass(frozen=True)
class View:
    """A square pinhole picture. Angles are in degrees: yaw to the left, pitch up."""

    yaw: float
    pitch: float = 0.0
    fov: float = 90.0
    size: int = 768

    @cached_property
    def _focal(self) -> float:
        return self.size / 2 / math.tan(math.radians(self.fov) / 2)

    @cached_property
    def _centre_u(self) -> float:
        return PANORAMA_WIDTH * (0.5 - self.yaw / 360)

    def to_panorama(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Panorama coordinates of view coordinates. u is continuous, so it may pass the seam."""
        right = (np.asarray(x) - self.size / 2) / self._focal
        up = (self.size / 2 - np.asarray(y)) / self._focal
        cos, sin = math.cos(math.radians(self.pitch)), math.sin(math.radians(self.pitch))
        ahead, height = cos - up * sin, sin + up * cos
        u = self._centre_u + PIXELS_PER_RADIAN * np.arctan2(right, ahead)
        v = PANORAMA_HEIGHT / 2 - PIXELS_PER_RADIAN * np.arctan2(height, np.hypot(right, ahead))
        return u, v

    def from_panorama(self, u: ArrayLike, v: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """View coordinates of panorama coordinates. What lies behind lands far outside."""
        azimuth = (np.asarray(u) - self._centre_u) / PIXELS_PER_RADIAN
        elevation = (PANORAMA_HEIGHT / 2 - np.asarray(v)) / PIXELS_PER_RADIAN
        ahead, height = np.cos(elevation) * np.cos(azimuth), np.sin(elevation)
        cos, sin = math.cos(math.radians(self.pitch)), math.sin(math.radians(self.pitch))
        scale = self._focal / np.maximum(ahead * cos + height * sin, 1e-6)
        x = self.size / 2 + scale * np.cos(elevation) * np.sin(azimuth)
        return x, self.size / 2 - scale * (height * cos - ahead * sin)

    def render(self, panorama: np.ndarray) -> np.ndarray:
        """The size x size x 3 picture, from a 360 x 120 degree RGB panorama of any size."""
        height, width = panorama.shape[:2]
        # Sampling finer than the panorama adds nothing, and a plain resize is far cheaper.
        side = min(self.size, round(1.25 * self.size / self._focal * width / math.tau) + 1)
        corners, across, down, outside = _samples(replace(self, size=side), width, height)
        a, b, c, d = np.take(panorama.reshape(-1, 3), corners, axis=0).astype(np.float32)
        top = a + (b - a) * across
        pixels = (top + (c + (d - c) * across - top) * down + 0.5).astype(np.uint8)
        pixels[outside] = _OUTSIDE
        picture = Image.fromarray(pixels).resize((self.size, self.size), Image.Resampling.BICUBIC)
        return np.array(picture)

    def box_to_panorama(self, box: Xyxy) -> Xyxy:
        """The panorama box of the object that a view's box encloses."""
        x1, y1, x2, y2 = np.clip(box, 0, self.size)
        u, v = self.to_panorama(*box_outline((x1, y1, x2, y2)))
        top, bottom = np.clip([v.min(), v.max()], 0, PANORAMA_HEIGHT).tolist()
        return wrapped((float(u.min()), top, float(u.max()), bottom))

    def box_from_panorama(self, box: Xyxy) -> Xyxy:
        """The view's box around a panorama box. It is not clipped to the view."""
        x, y = self.from_panorama(*box_outline(box))
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def ring(count: int = 6, fov: float = 90.0, size: int = 768, pitch: float = 0.0) -> list[View]:
    """Evenly spaced views, the first straight ahead. They overlap if count x fov exceeds 360."""
    return [View(360 * index / count, pitch, fov, size) for index in range(count)]


def box_outline(box: Xyxy) -> tuple[np.ndarray, np.ndarray]:
    """The middle half of each side. Corners are rarely on the object, and would swell the box."""
    x1, y1, x2, y2 = box
    along = np.linspace(0.25, 0.75, 5)
    xs, ys = x1 + along * (x2 - x1), y1 + along * (y2 - y1)
    return np.r_[xs, xs, [x1] * 5, [x2] * 5], np.r_[[y1] * 5, [y2] * 5, ys, ys]


@lru_cache(maxsize=12)
def _samples(view: View, width: int, height: int) -> tuple[np.ndarray, ...]:
    """For bilinear sampling: four flat indices and two weights a pixel, and where there is none."""
    centres = np.arange(view.size, dtype=np.float32) + 0.5
    u, v = view.to_panorama(*np.meshgrid(centres, centres))
    column, across = np.divmod(u * (width / PANORAMA_WIDTH) - 0.5, 1)
    row, down = np.divmod(v * (height / PANORAMA_HEIGHT) - 0.5, 1)
    columns = [(column.astype(np.int32) + step) % width for step in (0, 1)]
    rows = [np.clip(row.astype(np.int32) + step, 0, height - 1) for step in (0, 1)]
    corners = np.stack([r * width + c for r in rows for c in columns])
    return corners, across[..., None], down[..., None], (v < 0) | (v > PANORAMA_HEIGHT)


def wrapped(box: Xyxy) -> Xyxy:
    """The same panorama box with 0 <= x1 < 1920."""
    x1 = box[0] % PANORAMA_WIDTH % PANORAMA_WIDTH  # Twice, as -1e-20 % 1920 is 1920.
    return x1, box[1], x1 + box[2] - box[0], box[3]


def beside(boxes: ArrayLike, box: ArrayLike) -> np.ndarray:
    """Panorama boxes (..., 4), each moved by whole turns to lie nearest to `box`."""
    boxes, box = np.asarray(boxes, float), np.asarray(box, float)
    apart = (box[..., 0] + box[..., 2] - boxes[..., 0] - boxes[..., 2]) / 2
    turns = np.round(apart / PANORAMA_WIDTH)[..., None]
    return boxes + turns * np.array([PANORAMA_WIDTH, 0, PANORAMA_WIDTH, 0])


def overlaps(first: ArrayLike, second: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """For N and M panorama boxes, N x M each: IoU, and the share of the first inside the second."""
    a = np.asarray(first, float).reshape(-1, 1, 4)
    b = beside(np.asarray(second, float).reshape(1, -1, 4), a)
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = np.maximum(sides, 0).prod(-1)
    area_a, area_b = ((box[..., 2:] - box[..., :2]).prod(-1) for box in (a, b))
    return shared / np.maximum(area_a + area_b - shared, 1e-9), shared / np.maximum(area_a, 1e-9)


@dataclass(frozen=True)
class ViewBox:
    """An object found in one view, with its box in that view's pixels."""

    view: View
    label: str
    score: float
    box: Xyxy

    @cached_property
    def panorama_box(self) -> Xyxy:
        return self.view.box_to_panorama(self.box)

    @cached_property
    def cut(self) -> tuple[bool, bool, bool, bool]:
        """Which of the four sides are the view's border rather than the object's."""
        low, high = _BORDER * self.view.size, (1 - _BORDER) * self.view.size
        return self.box[0] < low, self.box[1] < low, self.box[2] > high, self.box[3] > high


_Box = TypeVar("_Box", bound=ViewBox)


def group(found: Iterable[_Box], iou_threshold: float = 0.5) -> list[list[_Box]]:
    """Sort boxes into objects, by place alone. Each group starts with its best whole box."""
    # A cut box is a poor start, unless it is much surer than any whole one.
    ranked = sorted(found, key=lambda item: -item.score * (0.5 if any(item.cut) else 1.0))
    ranked = [item for item in ranked if _has_area(item.panorama_box)]
    boxes = np.array([item.panorama_box for item in ranked]).reshape(-1, 4)
    iou, inside = overlaps(boxes, boxes)
    cut = np.array([any(item.cut) for item in ranked], bool)
    numbers: dict[View, int] = {}
    view = np.array([numbers.setdefault(item.view, len(numbers)) for item in ranked], int)
    label = np.array([item.label for item in ranked], str)
    may_be_part = (view[:, None] != view) & (label[:, None] == label) & (cut[:, None] | cut)

    owner = np.full(len(ranked), -1)
    for index, item in enumerate(ranked):
        earlier = np.flatnonzero(owner >= 0)
        fit = np.where(owner[earlier] == earlier, iou[index, earlier], 0.0)
        fit[fit <= iou_threshold] = 0.0
        # Pieces go by their group's name, or a table would grow into the carpet that it stands on.
        kin = label[owner[earlier]] == item.label
        if not fit.any() or (item.cut[0] and item.cut[2]):
            for at in np.flatnonzero(may_be_part[index, earlier] & kin):
                other = earlier[at]
                if iou[index, other] > 0 and _is_more_of(item, ranked[other], inside[index, other]):
                    fit[at] = iou[index, other]
        owner[index] = owner[earlier[fit.argmax()]] if fit.any() else index
        if item.cut[0] and item.cut[2]:  # It spans its view, and so ties the pieces on both sides.
            pieces = earlier[(fit > 0) & cut[earlier] & kin & (label[owner[index]] == item.label)]
            owner[np.isin(owner, owner[pieces])] = owner[index]
    return [[ranked[i] for i in np.flatnonzero(owner == first)] for first in np.unique(owner)]


def _has_area(box: Xyxy) -> bool:
    return box[2] - box[0] >= 1 and box[3] - box[1] >= 1


def _is_more_of(item: ViewBox, other: ViewBox, inside: float) -> bool:
    """Whether two views' boxes agree wherever neither was cut by its view's border."""
    a = np.array(item.panorama_box)
    b = beside(other.panorama_box, a)
    outward = (a - b) * [-1, -1, 1, 1]  # Positive where `item` reaches further.
    excused = np.where(outward > 0, other.cut, item.cut)
    extent = np.tile(np.minimum(a[2:] - a[:2], b[2:] - b[:2]), 2)
    if any(item.cut) and inside > 0.85 and (a[2:] - a[:2] > 0.5 * (b[2:] - b[:2])).any():
        return True
    return bool((excused | (np.abs(outward) < 0.35 * extent)).all())


def fuse(members: Sequence[ViewBox]) -> Xyxy:
    """One panorama box for a group. Each side is a mean over the views that saw that side."""
    boxes = beside([item.panorama_box for item in members], members[0].panorama_box)
    cut = np.array([item.cut for item in members])
    outward = boxes * [-1, -1, 1, 1]
    # A side that was cut still shows that the object reaches at least that far.
    first = members[0]
    trusted = [[it.label == first.label and it.score >= _FAINT * first.score] for it in members]
    at_least = np.where(cut & trusted, outward, -np.inf).max(0)
    weights = np.array([[item.score**2 + 1e-12] for item in members]) * ~cut
    weights[1:] *= (overlaps(boxes[1:], boxes[0])[0] > 0.5) | cut[1:].any(1, keepdims=True) | cut[0]
    total = weights.sum(0)
    mean = np.where(total > 0, (weights * outward).sum(0) / np.maximum(total, 1e-300), -np.inf)
    x1, y1, x2, y2 = (np.maximum(mean, at_least) * [-1, -1, 1, 1]).tolist()
    box = x1, y1, min(x2, x1 + PANORAMA_WIDTH - 1), y2
    return wrapped(box) if _has_area(box) else members[0].panorama_box


def join(found: Iterable[ViewBox], iou_threshold: float = 0.5) -> list[Detection]:
    """One detection for each object and label, across views and the seam. Best first."""
    by_label: dict[str, list[ViewBox]] = {}
    for item in found:
        by_label.setdefault(item.label, []).append(item)
    detections = [
        Detection(label, max(item.score for item in members), fuse(members))
        for label, items in by_label.items()
        for members in group(items, iou_threshold)
    ]
    return sorted(detections, key=lambda detection: -detection.score)
