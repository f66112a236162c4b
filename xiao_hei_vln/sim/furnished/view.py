"""The furnished picture. Rays are cast on a coarse grid, and again wherever it shows an edge."""

from __future__ import annotations

import threading
from functools import lru_cache

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

from xiao_hei_vln.detection import PANORAMA_WIDTH
from xiao_hei_vln.sim.furnished.stage import FurnishedStage
from xiao_hei_vln.sim.sensors.camera import Viewpoint
from xiao_hei_vln.sim.sensors.lens import PANORAMA, Lens
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.sensors.masks import Mask
from xiao_hei_vln.sim.solids.stage import yaw_matrix

DRAFT, SHARP = 2, 1  # The side of the smallest detail, in pixels.
_EDGE = {DRAFT: 60, SHARP: 24}  # A step between neighbours, summed over red, green and blue.
_LENS = ImageFilter.Kernel((3, 3), (1, 4, 1, 4, 16, 4, 1, 4, 1))  # Softens stepped edges.
_BATCH = 16_384  # Rays that are shaded together, few enough to stay in the processor's cache.


@lru_cache(maxsize=16)
def ray_grid(lens: Lens, step: int) -> np.ndarray:
    """In the robot's axes, a ray through the middle of each square of `step` pixels."""
    rows, columns = (np.arange(step / 2, side, step) for side in (lens.height, lens.width))
    return lens.rays(rows[:, None], columns).reshape(-1, 3)


class FurnishedView(Viewpoint):
    """`brightness` multiplies each owner's colour."""

    def __init__(
        self,
        stage: FurnishedStage,
        pose: Pose,
        brightness: np.ndarray,
        detail: int,
        lens: Lens = PANORAMA,
    ) -> None:
        super().__init__(pose, lens)
        self._stage, self._brightness, self._detail = stage, brightness, detail
        self._turn = yaw_matrix(pose[2])
        self._renders: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._windows: list[tuple[slice, slice] | None] | None = None
        self._lock = threading.Lock()

    def bgr(self) -> np.ndarray:
        colors = self._rendered(self._detail)[0]
        if self._detail == DRAFT:
            return _doubled(colors)
        return np.array(Image.fromarray(colors).filter(_LENS))

    def masks(self, owners: list[int], smallest: int) -> dict[int, Mask]:
        image = self._rendered(DRAFT)[1]
        if self._windows is None:
            self._windows = ndimage.find_objects(image + 1, self._stage.sky)
        found = {}
        for owner in sorted(owners):
            if window := self._windows[owner]:
                mask = _cut_out(image[window] == owner, window)
                if mask and mask.area >= smallest:
                    found[owner] = mask
        return found

    def _rendered(self, detail: int) -> tuple[np.ndarray, np.ndarray]:
        """Colours and owners, with one of each for every square of `detail` pixels."""
        with self._lock:
            if detail not in self._renders:
                self._renders[detail] = self._render(detail)
            return self._renders[detail]

    def _render(self, detail: int) -> tuple[np.ndarray, np.ndarray]:
        step = 2 * detail
        colors, owners = self._trace(ray_grid(self.lens, step), step)
        shape = self.lens.height // step, self.lens.width // step
        colors, owners = colors.reshape(*shape, 3), owners.reshape(shape)
        edges = _edges(colors, owners, _EDGE[detail])
        again = np.flatnonzero(edges.repeat(2, 0).repeat(2, 1))
        colors, owners = _doubled(colors), owners.repeat(2, 0).repeat(2, 1)
        finer = self._trace(ray_grid(self.lens, detail).take(again, axis=0), detail)
        colors.reshape(-1, 3)[again], owners.reshape(-1)[again] = finer
        return colors, owners

    def _trace(self, rays: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        stage, spacing = self._stage, step / self.lens.pixels_per_radian
        colors = np.empty((len(rays), 3), np.uint8)
        owners = np.empty(len(rays), stage.owner.dtype)
        for start in range(0, len(rays), _BATCH):
            batch = slice(start, start + _BATCH)
            some = rays[batch] @ self._turn
            origins = np.broadcast_to(np.array(self.origin, np.float32), some.shape)
            hits = stage.hits(origins, some)
            rgb, mirrors, normals = stage.shader.shade(origins, some, hits, spacing)
            if len(mirrors):
                falling = some[mirrors]
                starts = origins[mirrors] + falling * hits["tfar"][mirrors, None] + 1e-3 * normals
                bounced = falling - 2 * (falling * normals).sum(1, keepdims=True) * normals
                beyond = stage.hits(starts, bounced)
                rgb[mirrors] *= stage.shader.shade(starts, bounced, beyond, spacing)[0] / 255
            owners[batch] = stage.owner.take(hits["primID"])
            rgb *= self._brightness.take(owners[batch])[:, None]
            colors[batch] = rgb.clip(0, 255)[:, ::-1]
        return colors, owners


def _doubled(colors: np.ndarray) -> np.ndarray:
    height, width = colors.shape[:2]
    picture = Image.fromarray(colors).resize((2 * width, 2 * height), Image.Resampling.BILINEAR)
    return np.array(picture)


def _edges(colors: np.ndarray, owners: np.ndarray, threshold: int) -> np.ndarray:
    """The cells that differ from a neighbour in owner or in colour."""
    planes = colors.transpose(2, 0, 1).astype(np.int16, order="C")
    edges = np.zeros(owners.shape, bool)
    for axis in (0, 1):
        step = np.abs(planes - np.roll(planes, 1, axis + 1)).sum(0, dtype=np.int16)
        differs = (step > threshold) | (owners != np.roll(owners, 1, axis))
        edges |= differs | np.roll(differs, -1, axis)
    return edges


def _cut_out(pixels: np.ndarray, window: tuple[slice, slice]) -> Mask | None:
    top, left = window[0].start, window[1].start
    if pixels.shape[1] > PANORAMA_WIDTH / DRAFT / 2:
        # It may lie across the seam, so start it after its widest gap.
        pixels = np.pad(pixels, ((0, 0), (0, PANORAMA_WIDTH // DRAFT - pixels.shape[1])))
        shown = np.flatnonzero(pixels.any(0))
        first = int(shown[np.diff(shown, prepend=shown[-1] - pixels.shape[1]).argmax()])
        pixels, left = np.roll(pixels, -first, axis=1), left + first
    return Mask.trimmed(pixels, left * DRAFT, top * DRAFT, DRAFT)
