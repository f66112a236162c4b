"""What the generator knows of an object beyond its box: its room, and what holds it up."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from xiao_hei_vln.geometry import Box

Mount = Literal["floor", "on", "in", "wall", "shell"]

THIN = 0.06


class Rect(NamedTuple):
    """An axis-aligned rectangle on the floor."""

    x0: float
    y0: float
    x1: float
    y1: float

    def grown(self, margin: float) -> Rect:
        return Rect(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin)

    def overlaps(self, other: Rect) -> bool:
        return (
            self.x0 < other.x1 and other.x0 < self.x1 and self.y0 < other.y1 and other.y0 < self.y1
        )

    def holds(self, other: Rect) -> bool:
        return (
            self.x0 <= other.x0
            and other.x1 <= self.x1
            and self.y0 <= other.y0
            and other.y1 <= self.y1
        )


@dataclass(eq=False)
class Piece:
    """One object. `shell` pieces (walls, floors, carpets, lights) are never asked about."""

    label: str
    box: Box
    color: str
    mount: Mount
    host: Piece | None = None
    room: int = -1
    object_id: int = -1

    @property
    def is_thin(self) -> bool:
        return min(self.box.size) <= THIN

    @cached_property
    def rect(self) -> Rect:
        """The footprint's bounds. Read it only once the piece is in place."""
        return bounds(self.box)


def bounds(box: Box) -> Rect:
    (x0, y0, _), (x1, y1, _) = box.bounds()
    return Rect(x0, y0, x1, y1)


def rounded(box: Box) -> Box:
    """To the millimetre, so that a platform's last digit of a sine changes nothing."""
    # Adding zero turns -0.0 into 0.0.
    x, y, z, length, depth, height = (round(value, 3) + 0.0 for value in (*box.center, *box.size))
    return Box((x, y, z), (length, depth, height), round(box.heading, 4) + 0.0)
