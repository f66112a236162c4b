"""Several perspective views as one picture, so that a panorama costs one request."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.perception.views import View, Xyxy

# Neighbours overlap by 12 degrees. In this order no tile continues the one beside it, which
# would invite boxes across the two.
HEADINGS = {"ahead": 0.0, "left": 90.0, "behind": 180.0, "right": 270.0}
FIELD_OF_VIEW = 102.0
COLUMNS = 2
GUTTER = 2


@dataclass(frozen=True)
class Mosaic:
    """One, two or four square views, in rows of two."""

    headings: Sequence[str]
    tile: int

    @property
    def views(self) -> list[View]:
        return [View(HEADINGS[name], fov=FIELD_OF_VIEW, size=self.tile) for name in self.headings]

    @property
    def columns(self) -> int:
        return min(COLUMNS, len(self.headings))

    @property
    def rows(self) -> int:
        return math.ceil(len(self.headings) / COLUMNS)

    def render(self, panorama: np.ndarray) -> np.ndarray:
        tiles = [view.render(panorama) for view in self.views]
        starts = range(0, len(tiles), self.columns)
        picture = np.vstack([np.hstack(tiles[start : start + self.columns]) for start in starts])
        border = slice(self.tile - GUTTER, self.tile + GUTTER)
        if self.columns > 1:
            picture[:, border] = 255
        if self.rows > 1:
            picture[border] = 255
        return picture

    def locate(self, box: Xyxy) -> tuple[View, Xyxy]:
        """The view that holds a box's centre, and the box in its pixels. `box` runs from 0 to 1."""
        across = sorted(value * self.columns for value in box[0::2])
        down = sorted(value * self.rows for value in box[1::2])
        column = int(np.clip(sum(across) / 2, 0, self.columns - 1))
        row = int(np.clip(sum(down) / 2, 0, self.rows - 1))
        inside = [across[0] - column, down[0] - row, across[1] - column, down[1] - row]
        x1, y1, x2, y2 = (np.clip(inside, 0, 1) * self.tile).tolist()
        return self.views[row * self.columns + column], (x1, y1, x2, y2)

    def halves(self) -> list[Mosaic]:
        middle = len(self.headings) // 2
        return [
            Mosaic(part, self.tile) for part in (self.headings[:middle], self.headings[middle:])
        ]
