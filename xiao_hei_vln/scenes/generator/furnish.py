"""Put groups of furniture in the rooms, leaving the robot a way round them."""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random

from xiao_hei_vln.geometry import Box, Vec2, wrap_angle
from xiao_hei_vln.scenes.generator.groups import BY_THE_WALL, IN_THE_OPEN, Group, single
from xiao_hei_vln.scenes.generator.layout import WALL, Plan, sides
from xiao_hei_vln.scenes.generator.pieces import Piece, Rect, bounds, rounded
from xiao_hei_vln.scenes.generator.stock import LANDMARKS

AISLE = 1.1
START = Rect(-1.0, -1.0, 1.0, 1.0)

# What each kind of room has, largest first, and the chance that it has it.
_CONTENTS: dict[str, str] = {
    "living room": "lounge 1, media 1, bookcase .6, cabinet .5, armchair .8, armchair .3, "
    "ottoman .3, plant .9, plant .4, floor lamp .6",
    "bedroom": "bed 1, wardrobe .9, dresser .8, desk .3, armchair .4, bench .4, plant .5, "
    "floor lamp .3, stool .3",
    "kitchen": "counter 1, dining .5, cabinet .8, stool .7, stool .5, plant .6, trash can .3",
    "office": "desk 1, desk .8, desk .3, bookcase .8, files .9, files .4, cabinet .4, "
    "armchair .3, plant .8, plant .4",
    "dining room": "dining 1, cabinet 1, columns .4, cabinet .4, bench .4, plant .9, plant .5, "
    "floor lamp .4",
    "corridor": "plant .5, bench .3",
}
_DECOR = {
    "office": ("whiteboard", "clock", "picture", "calendar"),
    "kitchen": ("clock", "calendar", "picture"),
    "corridor": ("picture", "picture", "wall lamp", "mirror"),
}
_USUAL_DECOR = ("picture", "painting", "wall lamp", "wall lamp", "clock", "mirror")
_HANGING_HEIGHT = {"window": 1.55, "clock": 2.1, "wall lamp": 1.95, "whiteboard": 1.45}


def furnish(rng: Random, plan: Plan, style: type[Group] = Group) -> list[Piece]:
    """The furniture, ornaments and windows of every room."""
    pieces: list[Piece] = []
    landmarks: list[str] = []
    for index, room in enumerate(plan.rooms):
        floor = _Floor(rng, plan, index, style)
        for entry in _CONTENTS[room.kind].split(", "):
            name, chance = entry.rsplit(" ", 1)
            if rng.random() >= float(chance):
                continue
            if name in IN_THE_OPEN:
                floor.place_in_the_open(IN_THE_OPEN[name])
            else:
                floor.place_by_a_wall(BY_THE_WALL[name])
        unused = [label for label in LANDMARKS[room.kind] if label not in landmarks]
        for label in rng.sample(unused, min(len(unused), rng.randint(1, 2))):
            landmarks.append(label)
            floor.place_by_a_wall(single(label))
        decor = rng.sample(_DECOR.get(room.kind, _USUAL_DECOR), rng.randint(1, 3))
        for label in ["window"] * rng.randint(1, 2) + decor:
            floor.hang(label)
        pieces += floor.pieces
    return pieces


class _Floor:
    """One room, as it fills. What does not fit after some tries is left out."""

    def __init__(self, rng: Random, plan: Plan, index: int, style: type[Group]) -> None:
        self.rng, self.index, self.style = rng, index, style
        self.others = [room.rect for i, room in enumerate(plan.rooms) if i != index]
        self.inside = plan.rooms[index].rect.grown(-WALL / 2)
        self.doorways = [d for d in plan.doorways if d.rect(0.1).overlaps(self.inside)]
        self.pieces: list[Piece] = []
        self.taken: list[Rect] = []
        self.kept_free = [door.rect(1.2).grown(0.25) for door in self.doorways]
        if index == 0:
            self.kept_free.append(START)

    def place_by_a_wall(self, build: Callable[[Group], None]) -> None:
        group = self.style(self.rng)
        build(group)
        own = _extent(group.pieces, 0.0)
        front = Rect(own.x0, own.y1, own.x1, own.y1 + AISLE)
        # The aisle reaches past the group's ends, so that no two corners pinch the way shut.
        aisle = front._replace(x0=own.x0 - 0.8, x1=own.x1 + 0.8)
        for _ in range(60):
            side = self.rng.randrange(4)
            origin = self._along(side, max(-own.x0, own.x1) + 0.1)
            body, free = _turned(own, origin, side), _turned(aisle, origin, side)
            if self.inside.holds(_turned(front, origin, side)) and self._claim(body, free):
                self._add_pieces(group.pieces, origin, side * math.pi / 2)
                return

    def place_in_the_open(self, build: Callable[[Group], None]) -> None:
        group = self.style(self.rng)
        build(group)
        slant = self.rng.choice([0.0, 0.0, self.rng.uniform(-0.4, 0.4)])
        own = _extent(group.pieces, slant)
        for _ in range(60):
            x0, y0, x1, y1 = self.inside.grown(-1.5)
            origin, side = (
                (self.rng.uniform(x0, x1), self.rng.uniform(y0, y1)),
                self.rng.randrange(4),
            )
            body = _turned(own, origin, side)
            if self.inside.holds(body.grown(AISLE)) and self._claim(body, body.grown(AISLE)):
                self._add_pieces(group.pieces, origin, side * math.pi / 2 + slant)
                return

    def hang(self, label: str) -> None:
        """On a bare stretch of wall. A window goes inside an outer wall."""
        group = self.style(self.rng)
        width, depth, height = size = group.size(label)
        bottom = _HANGING_HEIGHT.get(label, 1.65) - height / 2
        y = -WALL / 2 if label == "window" else depth / 2
        group.add(label, (0, y, bottom), size, mount="wall")
        blockers = [piece.rect for piece in self.pieces if piece.box.top > min(bottom, 1.2)]
        blockers += [door.rect(0.2) for door in self.doorways]
        for _ in range(20):
            side = self.rng.randrange(4)
            origin = self._along(side, width / 2 + 0.3)
            bare = _turned(Rect(-width / 2 - 0.2, 0, width / 2 + 0.2, 0.8), origin, side)
            behind = _turned(Rect(-width / 2, -1.0, width / 2, 0), origin, side)
            indoors = label == "window" and any(map(behind.overlaps, self.others))
            if not indoors and not any(map(bare.overlaps, blockers)):
                self._add_pieces(group.pieces, origin, side * math.pi / 2)
                return

    def _along(self, side: int, margin: float) -> Vec2:
        wall = sides(self.inside)[side]
        along = self.rng.uniform(wall.start + margin, wall.end - margin)
        return (wall.at, along) if wall.axis else (along, wall.at)

    def _claim(self, body: Rect, free: Rect) -> bool:
        if (
            any(map(body.overlaps, self.kept_free))
            or any(map(body.grown(0.15).overlaps, self.taken))
            or any(map(free.overlaps, self.taken))
        ):
            return False
        self.taken.append(body)
        self.kept_free.append(free)
        return True

    def _add_pieces(self, pieces: list[Piece], origin: Vec2, turn: float) -> None:
        for piece in pieces:
            piece.box, piece.room = rounded(_moved(piece.box, origin, turn)), self.index
        self.pieces += pieces


def _extent(pieces: list[Piece], turn: float) -> Rect:
    rects = [bounds(_moved(p.box, (0, 0), turn)) for p in pieces if p.mount == "floor"]
    x0, y0, x1, y1 = zip(*rects, strict=True)
    return Rect(min(x0), min(y0), max(x1), max(y1))


def _turned(rect: Rect, origin: Vec2, quarters: int) -> Rect:
    x0, y0, x1, y1 = rect
    for _ in range(quarters):
        x0, y0, x1, y1 = -y1, x0, -y0, x1
    return Rect(x0 + origin[0], y0 + origin[1], x1 + origin[0], y1 + origin[1])


def _moved(box: Box, origin: Vec2, turn: float) -> Box:
    x, y, z = box.center
    cos, sin = math.cos(turn), math.sin(turn)
    center = origin[0] + x * cos - y * sin, origin[1] + x * sin + y * cos, z
    return Box(center, box.size, wrap_angle(box.heading + turn))
