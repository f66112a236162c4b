"""Floor plans: rectangular rooms and corridors, joined by doorways."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.scenes.generator.pieces import Piece, Rect

# Plans are laid out in whole cells, so that shared walls coincide exactly.
CELL = 0.2
WALL = 0.12
HEIGHT = 2.7
JAMB = 0.1
DOOR_HEIGHT = 2.2
ROOM_KINDS = ("living room", "bedroom", "kitchen", "office", "dining room")

_ROOM_CELLS = (25, 36)
_DOOR_CELLS = 11


class Span(NamedTuple):
    """A stretch of wall that runs along `axis` (0 is x) at the other coordinate `at`."""

    axis: int
    at: float
    start: float
    end: float

    @property
    def middle(self) -> Vec2:
        along = (self.start + self.end) / 2
        return (self.at, along) if self.axis else (along, self.at)

    def box(self, thickness: float, bottom: float, top: float) -> Box:
        size = self.end - self.start, thickness, top - bottom
        return Box((*self.middle, (bottom + top) / 2), size, self.axis * math.pi / 2)

    def rect(self, reach: float) -> Rect:
        if self.axis:
            return Rect(self.at - reach, self.start, self.at + reach, self.end)
        return Rect(self.start, self.at - reach, self.end, self.at + reach)


@dataclass(frozen=True)
class Room:
    """`rect` runs along the middle of the walls."""

    kind: str
    rect: Rect


@dataclass(frozen=True)
class Plan:
    """The origin is in the first room. A doorway's span includes its jambs."""

    rooms: list[Room]
    doorways: list[Span]


def lay_out(rng: Random, room_count: int) -> Plan:
    """Grow a plan from the first room, so that every space has a way in."""
    width, depth = rng.randint(30, 37), rng.randint(28, 35)
    x, y = rng.randint(8, width - 8), rng.randint(8, depth - 8)
    cells = [Rect(-x, -y, width - x, depth - y)]
    kinds = _kinds(rng, room_count)
    links: list[tuple[int, int]] = []
    for index, kind in enumerate(kinds[1:], 1):
        parent, rect = _attach(rng, cells, kinds, kind)
        cells.append(rect)
        links.append((parent, index))
    doorways = [
        _doorway(rng, shared)
        for second in range(len(cells))
        for first in range(second)
        if (shared := _shared_wall(cells[first], cells[second]))
        and ((first, second) in links or rng.random() < 0.35)
    ]
    rects = [Rect(*(_metres(value) for value in rect)) for rect in cells]
    return Plan([Room(*pair) for pair in zip(kinds, rects, strict=True)], doorways)


def sides(rect: Rect) -> list[Span]:
    """South, east, north and west: anticlockwise, so side k faces in at k quarter turns."""
    return [
        Span(0, rect.y0, rect.x0, rect.x1),
        Span(1, rect.x1, rect.y0, rect.y1),
        Span(0, rect.y1, rect.x0, rect.x1),
        Span(1, rect.x0, rect.y0, rect.y1),
    ]


def shell(plan: Plan) -> Iterator[Piece]:
    """Floors, ceilings and their lights, walls, and door frames with the wall above them."""
    for index, room in enumerate(plan.rooms):
        x0, y0, x1, y1 = room.rect
        x, y, slab = (x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0, y1 - y0, 0.1)
        yield Piece("floor", Box((x, y, -0.05), slab), "brown", "shell", room=index)
        yield Piece("ceiling", Box((x, y, HEIGHT + 0.05), slab), "white", "shell", room=index)
        light = Box((x, y, HEIGHT - 0.05), (0.4, 0.4, 0.1))
        yield Piece("ceiling light", light, "white", "shell", room=index)
    for wall in _walls(plan):
        yield Piece("wall", wall.box(WALL, 0, HEIGHT), "beige", "shell")
    for doorway in plan.doorways:
        yield Piece("wall", doorway.box(WALL, DOOR_HEIGHT, HEIGHT), "beige", "shell")
        yield Piece("door frame", doorway.box(WALL + 0.04, 0, DOOR_HEIGHT), "brown", "shell")


def _metres(cells: float) -> float:
    return round(cells * CELL, 3)


def _kinds(rng: Random, room_count: int) -> list[str]:
    rooms: list[str] = []
    while len(rooms) < room_count:
        rooms += rng.sample(ROOM_KINDS, len(ROOM_KINDS))
    kinds = rooms[:1]
    for kind in rooms[1:room_count]:
        if rng.random() < 0.3:
            kinds.append("corridor")
        kinds.append(kind)
    if room_count > 1 and rng.random() < 0.15:
        kinds.append("corridor")  # Nothing is built off it, so it is a dead end.
    return kinds


def _attach(rng: Random, cells: list[Rect], kinds: list[str], kind: str) -> tuple[int, Rect]:
    """A parent and a free place beside it. The snuggest of a few keeps the plan compact."""
    options: list[tuple[int, Rect]] = []
    tries = 0
    while len(options) < 3:
        tries += 1
        off_corridor = kinds[len(cells) - 1] == "corridor" and tries < 40
        parent = len(cells) - 1 if off_corridor else rng.randrange(len(cells))
        if kind == "corridor":
            size = rng.sample([rng.randint(10, 12), rng.randint(25, 45)], 2)
        else:
            size = [rng.randint(*_ROOM_CELLS), rng.randint(*_ROOM_CELLS)]
        rect = _beside(rng, cells[parent], *size)
        if _shared_wall(cells[parent], rect) and not any(map(rect.overlaps, cells)):
            options.append((parent, rect))

    def shared_length(option: tuple[int, Rect]) -> float:
        spans = (_shared_wall(option[1], other) for other in cells)
        return sum(span.end - span.start for span in spans if span)

    return max(options, key=shared_length)


def _beside(rng: Random, parent: Rect, width: int, depth: int) -> Rect:
    def along(low: float, high: float, length: int) -> float:
        anywhere = rng.randint(int(low) - length + 1, int(high) - 1)
        return rng.choice([low, high - length, anywhere])

    if rng.random() < 0.5:
        x, y = rng.choice([parent.x0 - width, parent.x1]), along(parent.y0, parent.y1, depth)
    else:
        x, y = along(parent.x0, parent.x1, width), rng.choice([parent.y0 - depth, parent.y1])
    return Rect(x, y, x + width, y + depth)


def _shared_wall(first: Rect, second: Rect) -> Span | None:
    """The wall that two spaces share, if it has room for a doorway."""
    x0, x1 = max(first.x0, second.x0), min(first.x1, second.x1)
    y0, y1 = max(first.y0, second.y0), min(first.y1, second.y1)
    if y0 == y1 and x1 - x0 >= _DOOR_CELLS:
        return Span(0, y0, x0, x1)
    if x0 == x1 and y1 - y0 >= _DOOR_CELLS:
        return Span(1, x0, y0, y1)
    return None


def _doorway(rng: Random, shared: Span) -> Span:
    width = rng.randint(10, 15) / 10 + 2 * JAMB
    start = round(rng.uniform(shared.start * CELL + 0.2, shared.end * CELL - 0.2 - width), 2)
    return Span(shared.axis, _metres(shared.at), start, round(start + width, 2))


def _walls(plan: Plan) -> Iterator[Span]:
    """Each run of wall once, however many rooms share it, broken at the doorways."""
    lines: dict[tuple[int, float], list[Span]] = defaultdict(list)
    for room in plan.rooms:
        for side in sides(room.rect):
            lines[side.axis, side.at].append(side)
    for (axis, at), spans in lines.items():
        runs: list[list[float]] = []
        for span in sorted(spans):
            if runs and span.start <= runs[-1][1]:
                runs[-1][1] = max(runs[-1][1], span.end)
            else:
                runs.append([span.start, span.end])
        doorways = sorted(door for door in plan.doorways if (door.axis, door.at) == (axis, at))
        for start, end in runs:
            cursor = start - WALL / 2
            for door in doorways:
                if start < door.start < end:
                    yield Span(axis, at, cursor, door.start)
                    cursor = door.end
            yield Span(axis, at, cursor, end + WALL / 2)
