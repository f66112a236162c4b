"""Outlines and tags that stay legible after a picture has been scaled down."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from xiao_hei_vln.perception.views import Xyxy

OBJECT, VIEWPOINT, CAPTION = "#ffe600", "#00e5ff", "#ffffff"
TILE = 320  # pixels, for a close-up


class Canvas:
    """A picture being marked. Tags make way for each other."""

    def __init__(self, rgb: np.ndarray, font_size: int = 17) -> None:
        self._image = Image.fromarray(np.ascontiguousarray(rgb))
        self.draw = ImageDraw.Draw(self._image)
        self._font, self._height = ImageFont.load_default(font_size), font_size + 2
        self._tags: dict[Xyxy, tuple[str, str]] = {}

    def outline(self, box: Xyxy, *, dashed: bool = False) -> None:
        """Just outside the box, so that it hides nothing of a small object."""
        x1, y1, x2, y2 = box
        x1, y1, x2, y2 = x1 - 4, y1 - 4, x2 + 4, y2 + 4
        if not dashed:
            self.draw.rectangle((x1, y1, x2, y2), outline="black", width=3)
            self.draw.rectangle((x1, y1, x2, y2), outline=OBJECT, width=2)
            return
        for start, end in pairwise([(x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1)]):
            points = np.linspace(start, end, 2 * math.ceil(math.dist(start, end) / 12))
            for dash in points.reshape(-1, 4).tolist():
                self.draw.line(dash, OBJECT, 2)

    def tag(self, text: str, x: float, y: float, color: str) -> None:
        """Centred above (x, y), or as near as there is room, with a line to that place."""
        width, height = self.draw.textlength(text, self._font) + 6, self._height
        for across, up in ((0, 0), (0, 1), (1, 0), (-1, 0), (0, 2), (1, 1), (-1, 1), (0, -2)):
            left = float(np.clip(x + (across - 0.5) * (width + 2), 2, self._image.width - width))
            top = float(np.clip(y - (up + 1) * (height + 1), 2, self._image.height - height - 2))
            box = left, top, left + width, top + height
            if not any(_touch(box, other) for other in self._tags):
                break
        self._tags[box] = text, color
        self.draw.line((x, y, left + width / 2, top + height), color, 2)

    def rgb(self) -> np.ndarray:
        """Tags are drawn last, so that no outline crosses a digit."""
        for (x1, y1, x2, y2), (text, color) in self._tags.items():
            self.draw.rectangle((x1, y1, x2, y2), color, "black")
            self.draw.text(((x1 + x2) / 2, (y1 + y2) / 2), text, "black", self._font, "mm")
        return np.array(self._image)


def sheet(tiles: Sequence[np.ndarray], columns: int = 4) -> np.ndarray:
    """Square tiles of one size, in rows that are as evenly filled as can be."""
    rows, side = math.ceil(len(tiles) / columns), len(tiles[0])
    columns = math.ceil(len(tiles) / rows)
    picture = np.full((rows * side, columns * side, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = (side * place for place in divmod(index, columns))
        picture[top + 1 : top + side - 1, left + 1 : left + side - 1] = tile[1:-1, 1:-1]
    return picture


def _touch(a: Xyxy, b: Xyxy) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
