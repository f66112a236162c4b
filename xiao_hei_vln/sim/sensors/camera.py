"""The panorama as an image of owners, rendered only where someone looks.

Rays are cast at the corners of 8 x 8 pixel tiles. A tile with an edge or a thin block in it gets
one more ray for each 2 x 2 pixels. Masks and pixels come from the same rays, so they agree.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.sim.sensors.lens import CAMERA_HEIGHT, PANORAMA, PIXELS_PER_RADIAN, Lens
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.sensors.masks import Mask
from xiao_hei_vln.sim.solids.stage import Stage, yaw_matrix

TILE, DOT = 8, 2
DOTS = TILE // DOT
ROWS, COLUMNS = PANORAMA_HEIGHT // TILE, PANORAMA_WIDTH // TILE


@cache
def _ray_tables() -> tuple[np.ndarray, np.ndarray]:
    """In the robot's axes: a ray for each tile corner, and DOTS x DOTS rays for each tile."""
    rows, columns = np.arange(ROWS + 1) * TILE, np.arange(COLUMNS) * TILE
    inside = (np.arange(DOTS) + 0.5) * DOT
    dots = PANORAMA.rays(
        (rows[:-1, None] + inside)[:, None, :, None], (columns[:, None] + inside)[None, :, None, :]
    )
    return PANORAMA.rays(rows[:, None], columns).reshape(-1, 3), dots.reshape(ROWS * COLUMNS, -1)


def _cover(windows: np.ndarray) -> np.ndarray:
    """The tiles inside any window. A window is top, bottom, left, right and may cross the seam."""
    top, bottom, left, right = windows.T
    width = 2 * COLUMNS + 1
    marks = np.zeros((ROWS + 1) * width, np.int16)
    for rows, columns, sign in (
        (top, left, 1),
        (top, right, -1),
        (bottom, left, -1),
        (bottom, right, 1),
    ):
        np.add.at(marks, rows * width + columns, np.int16(sign))
    inside = marks.reshape(-1, width).cumsum(0, np.int16).cumsum(1, np.int16)[:ROWS] != 0
    return inside[:, :COLUMNS] | inside[:, COLUMNS:-1]


def _flatten(tiles: np.ndarray) -> np.ndarray:
    rows, columns = tiles.shape[:2]
    grid = tiles.reshape(rows, columns, DOTS, DOTS).transpose(0, 2, 1, 3)
    return grid.reshape(rows * DOTS, columns * DOTS)


class Viewpoint(ABC):
    """What the camera sees from one pose."""

    def __init__(self, pose: Pose, lens: Lens = PANORAMA) -> None:
        self.pose, self.lens, self.origin = pose, lens, (pose[0], pose[1], lens.mount_height)

    def pixel_of(self, point: np.ndarray) -> tuple[float, float] | None:
        """The column and row at which a point of the map appears, if it is in view."""
        x, y, z = (point - self.origin).tolist()
        return self.lens.pixel_of(x, y, z, self.pose[2])

    @abstractmethod
    def masks(self, owners: list[int], smallest: int) -> dict[int, Mask]:
        """The masks of those owners that show at least `smallest` pixels of the panorama."""


class PlainView(Viewpoint):
    """A view of the boxes world."""

    def __init__(self, stage: Stage, pose: Pose) -> None:
        super().__init__(pose)
        self._stage, self._turn = stage, yaw_matrix(pose[2])
        self._corners = np.full((ROWS + 1, COLUMNS), -1, stage.owner.dtype)
        self._dots = np.empty((ROWS * COLUMNS, DOTS * DOTS), stage.owner.dtype)
        self._refined = np.zeros(ROWS * COLUMNS, bool)
        self._lock = threading.Lock()
        self._project_blocks()

    def _project_blocks(self) -> None:
        """Each block's window of tiles, and whether it could slip between the corner rays."""
        stage, (x, y, yaw) = self._stage, self.pose
        middle = stage.center[:, 0] - x + 1j * (stage.center[:, 1] - y)
        corners = stage.corners[..., 0].T - x + 1j * (stage.corners[..., 1].T - y)
        spread = np.angle(corners * middle.conj()) * PIXELS_PER_RADIAN
        column = PANORAMA_WIDTH / 2 - (np.angle(middle) - yaw) * PIXELS_PER_RADIAN
        near, far = stage.distances(x, y, slice(None)), np.abs(corners).max(0)
        left = (column - spread.max(0)) % PANORAMA_WIDTH
        width = np.where(near > 0, np.ptp(spread, axis=0), PANORAMA_WIDTH)
        high, low = stage.top - CAMERA_HEIGHT, stage.bottom - CAMERA_HEIGHT
        top = np.arctan2(high, np.where(high > 0, near, far)) * PIXELS_PER_RADIAN
        bottom = np.arctan2(low, np.where(low < 0, near, far)) * PIXELS_PER_RADIAN
        height = top - bottom

        first_column = np.floor(left / TILE)
        self._windows = np.column_stack([
            np.floor((PANORAMA_HEIGHT / 2 - top) / TILE).clip(0, ROWS),
            np.ceil((PANORAMA_HEIGHT / 2 - bottom) / TILE).clip(0, ROWS),
            first_column,
            np.minimum(np.ceil((left + width) / TILE), first_column + COLUMNS),
        ]).astype(np.intp)  # fmt: skip
        slab = (2 * stage.half[:, 2] * PIXELS_PER_RADIAN < TILE * far) & (height < 3 * TILE)
        self._area = width * height
        self._thin = ((np.minimum(width, height) < 1.25 * TILE) | slab) & (self._area > 12)

    def _cast(self, rays: np.ndarray) -> np.ndarray:
        stage = self._stage
        return stage.owner.take(stage.rows_hit(self.origin, rays.reshape(-1, 3) @ self._turn))

    def _corners_of(self, tiles: np.ndarray) -> np.ndarray:
        """4 x ROWS x COLUMNS owners, cast wherever `tiles` is set."""
        needed = np.zeros(self._corners.shape, bool)
        needed[:-1] = tiles | np.roll(tiles, 1, axis=1)
        needed[1:] |= needed[:-1].copy()
        missing = np.flatnonzero(needed & (self._corners < 0))
        self._corners.reshape(-1)[missing] = self._cast(_ray_tables()[0].take(missing, axis=0))
        left, right = self._corners, np.roll(self._corners, -1, axis=1)
        return np.stack([left[:-1], right[:-1], left[1:], right[1:]])

    def _render(self, corners: np.ndarray, detailed: np.ndarray) -> np.ndarray:
        """ROWS x COLUMNS x dots. Tiles that are not `detailed` take the owner of a corner."""
        tiles = np.flatnonzero(detailed)
        missing = tiles[~self._refined[tiles]]
        owners = self._cast(_ray_tables()[1].take(missing, axis=0))
        self._dots[missing], self._refined[missing] = owners.reshape(-1, DOTS * DOTS), True
        image = np.repeat(corners.reshape(-1, 1), DOTS * DOTS, axis=1)
        image[tiles] = self._dots[tiles]
        return image.reshape(ROWS, COLUMNS, -1)

    def _uneven(self, corners: np.ndarray) -> np.ndarray:
        return (corners[1:] != corners[0]).any(0) | _cover(self._windows[self._thin])

    def owners(self) -> np.ndarray:
        """The whole panorama, with one owner for each 2 x 2 pixels."""
        with self._lock:
            corners = self._corners_of(np.ones((ROWS, COLUMNS), bool))
            return _flatten(self._render(corners[0], self._uneven(corners)))

    def bgr(self, palette: np.ndarray) -> np.ndarray:
        """Each owner is flat, in its colour of the palette."""
        rows = np.tile(palette[:, ::-1], DOT).take(self.owners(), axis=0)
        return rows.repeat(DOT, axis=0).reshape(PANORAMA_HEIGHT, PANORAMA_WIDTH, 3)

    def masks(self, owners: list[int], smallest: int) -> dict[int, Mask]:
        block_owner = self._stage.owner[:-1].astype(np.intp)
        wanted = np.zeros(self._stage.sky + 1, bool)
        wanted[owners] = True
        wanted &= np.bincount(block_owner, self._area, len(wanted)) >= 0.8 * smallest
        blocks = wanted[block_owner]
        if not blocks.any():
            return {}
        with self._lock:
            tiles = _cover(self._windows[blocks])
            corners = self._corners_of(tiles)
            touched = wanted.take(corners).any(0) & tiles
            detailed = (touched & self._uneven(corners)) | _cover(
                self._windows[blocks & self._thin]
            )
            plain = np.where(touched, corners[0], -1).astype(corners.dtype)
            image = self._render(plain, detailed)
        shown = np.concatenate([plain[touched], image[detailed].ravel()])
        seen = np.flatnonzero(wanted & (np.bincount(shown + 1, minlength=len(wanted) + 1)[1:] > 0))
        found = {owner: self._cut_out(image, owner) for owner in seen.tolist()}
        return {owner: mask for owner, mask in found.items() if mask and mask.area >= smallest}

    def _cut_out(self, image: np.ndarray, owner: int) -> Mask | None:
        first, end = np.searchsorted(self._stage.owner, (owner, owner + 1))
        top, bottom, left, right = self._windows[first:end].T
        # Measure columns from the first block's, so that an object on the seam stays in one piece.
        shift = (left - left[0] + COLUMNS // 2) % COLUMNS - COLUMNS // 2 + left[0] - left
        start, stop = int((left + shift).min()), int((right + shift).max())
        if stop - start >= COLUMNS:  # It surrounds the camera: start where it is absent, if at all.
            start = int((image == owner).any(axis=(0, 2)).argmin())
            stop = start + COLUMNS
        tiles = image[top.min() : bottom.max()].take(np.arange(start, stop), axis=1, mode="wrap")
        return Mask.trimmed(_flatten(tiles == owner), start * TILE, int(top.min()) * TILE, DOT)
