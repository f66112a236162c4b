"""Masks on the panorama, and the ways in which a detector spoils them.

A plain frame is smaller, so its masks are worked on in the same way and then cropped by its lens.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection


@dataclass(frozen=True, eq=False)
class Mask:
    """`pixels` starts at column `left` and row `top`, and may run on across the seam."""

    pixels: np.ndarray
    left: int
    top: int

    @classmethod
    def trimmed(cls, pixels: np.ndarray, left: int, top: int, zoom: int = 1) -> Mask | None:
        """Cut down to the set pixels and enlarged `zoom` times, or None if none is set."""
        rows, columns = np.flatnonzero(pixels.any(1)), np.flatnonzero(pixels.any(0))
        if not len(rows):
            return None
        pixels = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        left, top = left + int(columns[0]) * zoom, top + int(rows[0]) * zoom
        return cls(pixels.repeat(zoom, 1).repeat(zoom, 0), left % PANORAMA_WIDTH, top)

    @classmethod
    def oval(cls, column: float, row: float, width: int, height: int) -> Mask:
        down, across = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
        top = min(max(round(row - height / 2), 0), PANORAMA_HEIGHT - height)
        return cls(down**2 + across**2 <= 1.1, round(column - width / 2) % PANORAMA_WIDTH, top)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    def grown(self, by: int) -> Mask:
        if not by:
            return self
        height, width = self.pixels.shape
        pixels = np.zeros((height + 2 * by, width + 2 * by), bool)
        pixels[:height, :width] = self.pixels
        for _ in range(2 * by):
            pixels[1:] |= pixels[:-1]
            pixels[:, 1:] |= pixels[:, :-1]
        top = self.top - by
        pixels = pixels[max(0, -top) : PANORAMA_HEIGHT - top, :PANORAMA_WIDTH]
        return Mask(pixels, (self.left - by) % PANORAMA_WIDTH, max(0, top))

    def filled(self) -> Mask:
        return Mask(np.ones_like(self.pixels), self.left, self.top)

    def halves(self) -> list[Mask]:
        height, width = self.pixels.shape
        row, column = (height // 2, 0) if height > width else (0, width // 2)
        pieces = (
            Mask.trimmed(self.pixels[: row or None, : column or None], self.left, self.top),
            Mask.trimmed(self.pixels[row:, column:], self.left + column, self.top + row),
        )
        return [piece for piece in pieces if piece]

    def is_near(self, other: Mask) -> bool:
        """Whether their bounding rectangles touch."""
        (height, width), (other_height, other_width) = self.pixels.shape, other.pixels.shape
        across = (other.left - self.left) % PANORAMA_WIDTH
        level = -other_height <= other.top - self.top <= height
        return level and (across <= width or PANORAMA_WIDTH - across <= other_width)

    def joined(self, other: Mask) -> Mask | None:
        """The two as one, if they touch."""
        half = PANORAMA_WIDTH // 2
        across = (other.left - self.left + half) % PANORAMA_WIDTH - half
        left, top = min(0, across), min(self.top, other.top)
        width = max(self.pixels.shape[1], across + other.pixels.shape[1]) - left
        height = max(self.top + len(self.pixels), other.top + len(other.pixels)) - top
        if width > min(PANORAMA_WIDTH, self.pixels.shape[1] + other.pixels.shape[1]):
            return None
        ours, theirs = np.zeros((2, height, width), bool)
        for canvas, mask, column in ((ours, self, -left), (theirs, other, across - left)):
            rows, columns = mask.pixels.shape
            canvas[mask.top - top :, column:][:rows, :columns] = mask.pixels
        reach = Mask(ours, 0, 1).grown(1).pixels[1:, 1:][:height, :width]
        if not (reach & theirs[: reach.shape[0], : reach.shape[1]]).any():
            return None
        return Mask(ours | theirs, (self.left + left) % PANORAMA_WIDTH, top)

    def box_iou(self, box: tuple[float, float, float, float]) -> float:
        """Of the bounding rectangle with a box, either of which may cross the seam."""
        (height, width), (x1, y1, x2, y2) = self.pixels.shape, box
        lefts = (self.left + turn * PANORAMA_WIDTH for turn in (-1, 0, 1))
        across = max(min(x2, left + width) - max(x1, left) for left in lefts)
        shared = max(across, 0) * max(min(y2, self.top + height) - max(y1, self.top), 0)
        return shared / (height * width + (x2 - x1) * (y2 - y1) - shared)

    def detection(self, label: str, score: float) -> Detection:
        height, width = self.pixels.shape
        box = float(self.left), float(self.top), float(self.left + width), float(self.top + height)
        return Detection(label, score, box, self.pixels.copy())
