"""Several perspective views as one picture, so that a panorama costs one request."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xiao_hei_vln.perception.views import View, ViewBox, Xyxy

# Neighbours overlap by 12 degrees. In this order no tile continues the one beside it, which
# would invite boxes across the two.
HEADINGS = {"ahead": 0.0, "left": 90.0, "behind": 180.0, "right": 270.0}
FIELD_OF_VIEW = 102.0
COLUMNS = 2
GUTTER = 2
_BORDER = 0.015  # a box this near a tile's edge, as a share of its width, was cut by it


@dataclass(frozen=True)
class TileBox(ViewBox):
    """A box in a view of which only `rows` were shown."""

    rows: tuple[int, int] = (0, 0)

    @cached_property
    def cut(self) -> tuple[bool, bool, bool, bool]:
        (x1, y1, x2, y2), margin = self.box, _BORDER * self.view.size
        top, bottom = self.rows
        return x1 < margin, y1 < top + margin, x2 > self.view.size - margin, y2 > bottom - margin


@dataclass(frozen=True)
class Mosaic:
    """One, two or four level views, in rows of two.

    Attributes:
        tile: A view's width in pixels.
        above, below: How much is kept on each side of the horizon, as a share of that width. Half
            is 51 degrees, and the outer part of that is nearly all ceiling and floor.
    """

    headings: Sequence[str] = tuple(HEADINGS)
    tile: int = 640
    above: float = 0.5
    below: float = 0.5

    @property
    def views(self) -> list[View]:
        return [View(HEADINGS[name], fov=FIELD_OF_VIEW, size=self.tile) for name in self.headings]

    @property
    def columns(self) -> int:
        return min(COLUMNS, len(self.headings))

    @property
    def rows(self) -> int:
        return math.ceil(len(self.headings) / COLUMNS)

    @property
    def band(self) -> tuple[int, int]:
        """The first row of a square view that is shown, and the one after the last."""
        return round((0.5 - self.above) * self.tile), round((0.5 + self.below) * self.tile)

    def tiles(self, panorama: np.ndarray) -> list[np.ndarray]:
        return [view.render(panorama)[slice(*self.band)] for view in self.views]

    def assemble(self, tiles: Sequence[np.ndarray]) -> np.ndarray:
        starts = range(0, len(tiles), self.columns)
        picture = np.vstack([np.hstack(tiles[start : start + self.columns]) for start in starts])
        height, width = tiles[0].shape[:2]
        if self.columns > 1:
            picture[:, width - GUTTER : width + GUTTER] = 255
        if self.rows > 1:
            picture[height - GUTTER : height + GUTTER] = 255
        return picture

    def render(self, panorama: np.ndarray) -> np.ndarray:
        return self.assemble(self.tiles(panorama))

    def locate(self, box: Xyxy, label: str, score: float) -> TileBox:
        """The box in the view that holds its centre. `box` runs from 0 to 1 across the picture."""
        across = sorted(value * self.columns for value in box[0::2])
        down = sorted(value * self.rows for value in box[1::2])
        column = int(np.clip(sum(across) / 2, 0, self.columns - 1))
        row = int(np.clip(sum(down) / 2, 0, self.rows - 1))
        x1, x2 = np.interp(across, [column, column + 1], [0, self.tile]).tolist()
        y1, y2 = np.interp(down, [row, row + 1], self.band).tolist()
        view = self.views[row * self.columns + column]
        return TileBox(view, label, score, (x1, y1, x2, y2), self.band)

    def singles(self) -> list[Mosaic]:
        return [replace(self, headings=[heading]) for heading in self.headings]

    def halves(self) -> list[Mosaic]:
        middle = len(self.headings) // 2
        parts = self.headings[:middle], self.headings[middle:]
        return [replace(self, headings=part) for part in parts]


@dataclass(frozen=True)
class Zoom(Mosaic):
    """One view in any direction, as a picture of its own."""

    headings: Sequence[str] = ("zoomed",)
    yaw: float = 0.0
    pitch: float = 0.0
    fov: float = FIELD_OF_VIEW

    @property
    def views(self) -> list[View]:
        return [View(self.yaw, self.pitch, self.fov, self.tile)]


# What a model is shown at a decision, and points into.
SURROUND = Mosaic(above=0.28, below=0.32)
