"""Shapes as unions of blocks, in the frame of the box that they fill."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from xiao_hei_vln.geometry import Box

# Ground is driven over. Soft blocks (outer leaves) are seen, but the robot brushes past them.
Material = Literal["solid", "ground", "soft"]
Span = tuple[float, float]


class Side(NamedTuple):
    """One of a box's four upright faces."""

    axis: int
    sign: int

    @property
    def opposite(self) -> Side:
        return Side(self.axis, -self.sign)


SIDES = (Side(0, -1), Side(0, 1), Side(1, -1), Side(1, 1))


class Block(NamedTuple):
    """x and y are along the owner's axes, from its centre. z is the height in the map."""

    x: Span
    y: Span
    z: Span
    material: Material = "solid"

    def span(self, axis: int) -> Span:
        return (self.x, self.y, self.z)[axis]

    def length(self, axis: int) -> float:
        low, high = self.span(axis)
        return high - low

    def middle(self, axis: int) -> float:
        return sum(self.span(axis)) / 2

    def along(self, axis: int, low: float, high: float) -> Block:
        spans = [self.x, self.y, self.z]
        spans[axis] = (low, high)
        return Block(spans[0], spans[1], spans[2], self.material)

    def between(self, bottom: float, top: float) -> Block:
        return self.along(2, bottom, top)

    def layer(self, low: float, high: float) -> Block:
        """The slice between two shares of the height."""
        return self.between(self.z[0] + low * self.length(2), self.z[0] + high * self.length(2))

    def edge(self, side: Side, depth: float) -> Block:
        """The slice that lies against one side."""
        low, high = self.span(side.axis)
        depth = min(depth, high - low)
        return self.along(
            side.axis, *((high - depth, high) if side.sign > 0 else (low, low + depth))
        )

    def narrowed(self, share_x: float, share_y: float) -> Block:
        x, y = self.middle(0), self.middle(1)
        dx, dy = self.length(0) * share_x / 2, self.length(1) * share_y / 2
        return Block((x - dx, x + dx), (y - dy, y + dy), self.z, self.material)

    def made_of(self, material: Material) -> Block:
        return self._replace(material=material)

    @property
    def volume(self) -> float:
        return self.length(0) * self.length(1) * self.length(2)

    def overlap(self, other: Block) -> float:
        volume = 1.0
        for (a0, a1), (b0, b1) in zip(self[:3], other[:3], strict=True):
            volume *= max(0.0, min(a1, b1) - max(a0, b0))
        return volume

    def without(self, hole: Block) -> list[Block]:
        if self.overlap(hole) <= 0:
            return [self]
        pieces, rest = [], self
        for axis in (2, 0, 1):
            (low, high), (start, end) = rest.span(axis), hole.span(axis)
            if start - low > 1e-3:
                pieces.append(rest.along(axis, low, start))
            if high - end > 1e-3:
                pieces.append(rest.along(axis, end, high))
            rest = rest.along(axis, max(low, start), min(high, end))
        return pieces


THINNEST = 0.004


@dataclass(eq=False)
class Shape:
    """One object's blocks. `index` is its place in the scene's list."""

    index: int
    kind: str
    box: Box
    blocks: list[Block] = field(default_factory=list)
    back: Side = SIDES[0]
    wall_bearing: float = 0.0  # Of the nearest wall, in the shape's own frame.

    @property
    def whole(self) -> Block:
        x, y, z = (max(length, THINNEST) / 2 for length in self.box.size)
        return Block((-x, x), (-y, y), (self.box.center[2] - z, self.box.center[2] + z))

    @property
    def long_axis(self) -> int:
        return int(self.box.size[1] > self.box.size[0])

    @property
    def width(self) -> float:
        """The shorter side of the footprint."""
        return min(self.box.size[:2])

    def local(self, xy: tuple[float, float]) -> np.ndarray:
        return self.box.axes @ np.subtract(xy, self.box.xy)

    def enclose(self, other: Box) -> Block:
        """The least block in this shape's frame that holds another box."""
        x, y = self.local(other.xy).tolist()
        turn = other.heading - self.box.heading
        cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
        a, b, c = (max(length, THINNEST) / 2 for length in other.size)
        dx, dy, z = a * cos + b * sin, a * sin + b * cos, other.center[2]
        return Block((x - dx, x + dx), (y - dy, y + dy), (z - c, z + c))

    def place(self, block: Block) -> Box:
        """A block as a box in the map frame."""
        cos, sin = math.cos(self.box.heading), math.sin(self.box.heading)
        x, y = block.middle(0), block.middle(1)
        return Box(
            (
                self.box.xy[0] + x * cos - y * sin,
                self.box.xy[1] + x * sin + y * cos,
                block.middle(2),
            ),
            (block.length(0), block.length(1), block.length(2)),
            self.box.heading,
        )

    def carve(self, hole: Block) -> None:
        self.blocks = [piece for block in self.blocks for piece in block.without(hole)]
