"""Furniture in the groups that people arrange it in.

A group is built in its own frame: x runs along its wall, and y out from the wall's face.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from random import Random

from xiao_hei_vln.geometry import Box, Vec3
from xiao_hei_vln.scenes.generator.pieces import Mount, Piece
from xiao_hei_vln.scenes.generator.stock import STOCK

SEAT_HEIGHT = 0.45

_SKIRTING = 0.03
_ORNAMENTS = ("vase", "bowl", "photo", "candle", "box", "lamp", "potted plant")
# Flat things show only on surfaces well below the camera.
_LOW_CLUTTER = ("magazine", "book", "tray", "cup", "bowl", "vase", "candle")
_TABLE_PLANT = (0.24, 0.24, 0.36)


class Group:
    """Pieces that are placed together."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.pieces: list[Piece] = []

    def size(self, label: str) -> Vec3:
        width, depth, height = STOCK[label].size
        scale = self.rng.uniform(0.9, 1.1)
        return width * scale, depth * self.rng.uniform(0.95, 1.05), height * (1 + scale) / 2

    def add(
        self,
        label: str,
        at: Vec3,
        size: Vec3,
        heading: float = 0.0,
        mount: Mount = "floor",
        host: Piece | None = None,
    ) -> Piece:
        """`at` is the middle of the piece's underside."""
        box = Box((at[0], at[1], at[2] + size[2] / 2), size, heading)
        self.pieces.append(Piece(label, box, self.rng.choice(STOCK[label].colors), mount, host))
        return self.pieces[-1]

    def stand(self, label: str, turn: float = 0.0) -> Piece:
        """Against the wall, turned by up to `turn` radians."""
        size, heading = self.size(label), self.rng.uniform(-turn, turn)
        reach = (size[0] * abs(math.sin(heading)) + size[1] * math.cos(heading)) / 2
        return self.add(label, (0.0, reach + _SKIRTING, 0.0), size, heading)

    def flank(self, other: Piece, label: str, side: int) -> Piece:
        """Against the wall, to the left (-1) or right (1) of another piece."""
        size = self.size(label)
        offset = (other.box.size[0] + size[0]) / 2 + self.rng.uniform(0.1, 0.3)
        return self.add(label, (other.box.xy[0] + side * offset, size[1] / 2 + _SKIRTING, 0), size)

    def lay(self, host: Piece, labels: Sequence[str]) -> None:
        """Spread things along the top of `host`, as many of them as fit."""
        (x, y), (width, depth, _) = host.box.xy, host.box.size
        sizes = [_TABLE_PLANT if name == "potted plant" else self.size(name) for name in labels]
        while len(sizes) > 1 and sum(size[0] + 0.12 for size in sizes) > width:
            sizes.pop()
        spare = (width - sum(size[0] for size in sizes)) / (len(sizes) or 1)
        cursor = x - width / 2
        for label, size in zip(labels, sizes, strict=False):
            forward = self.rng.uniform(0, max(0.0, (depth - size[1]) / 2 - 0.08))
            at = cursor + (spare + size[0]) / 2, y + forward, host.box.top
            turn = 0.08 if size[0] > 0.38 else 0.35
            self.add(label, at, size, self.rng.uniform(-turn, turn), "on", host)
            cursor += spare + size[0]

    def scatter(self, host: Piece, labels: Sequence[str], fewest: int, most: int) -> None:
        self.lay(host, self.rng.sample(labels, self.rng.randint(fewest, most)))

    def cushion(self, host: Piece, count: int, y: float, bottom: float) -> None:
        """Pillows in one or two colours. They lie inside the host's box, as in real annotations."""
        colors = self.rng.sample(STOCK["pillow"].colors, 2)
        for x in _spread(host.box.xy[0], host.box.size[0] - 0.3, count):
            size, heading = self.size("pillow"), self.rng.uniform(-0.2, 0.2)
            size = min(size[0], (host.box.size[0] - 0.4) / count), size[1], size[2]
            pillow = self.add("pillow", (x, y, bottom), size, heading, "on", host)
            pillow.color = self.rng.choice(colors)

    def hang(self, under: Piece, label: str, count: int = 1) -> None:
        """A row on the wall over a piece of furniture."""
        bottom = max(piece.box.top for piece in self.pieces if under in (piece, piece.host))
        bottom = max(1.25, bottom + 0.15) + self.rng.uniform(0, 0.25)
        count = min(count, max(1, int(under.box.size[0] / (STOCK[label].size[0] * 1.15))))
        for x in _spread(under.box.xy[0], under.box.size[0], count):
            size = self.size(label)
            self.add(label, (x, size[1] / 2, bottom), size, mount="wall")


def _spread(middle: float, length: float, count: int) -> list[float]:
    return [middle + length * ((index + 0.5) / count - 0.5) for index in range(count)]


def _lounge(group: Group) -> None:
    rng = group.rng
    sofa = group.stand("sofa")
    group.cushion(sofa, rng.randint(1, 4), sofa.box.xy[1] - 0.02, SEAT_HEIGHT)
    if rng.random() < 0.7:
        group.hang(sofa, *rng.choice([("painting", 1), ("picture", 2), ("picture", 3)]))
    if rng.random() < 0.6:
        group.scatter(
            group.flank(sofa, "side table", rng.choice([-1, 1])), ("lamp", "vase", "phone"), 1, 1
        )
    size = group.size("coffee table")
    y = sofa.box.size[1] + rng.uniform(1.15, 1.4) + size[1] / 2
    table = group.add("coffee table", (rng.uniform(-0.2, 0.2), y, 0), size)
    group.scatter(table, _LOW_CLUTTER, 2, 3)
    if rng.random() < 0.6:
        group.add("carpet", (0, y - 0.4, 0), group.size("carpet"), mount="shell")


def _media(group: Group) -> None:
    cabinet = group.stand("tv cabinet")
    left, right = (group.rng.choice(["speaker", "photo", "vase", "candle"]) for _ in range(2))
    group.lay(cabinet, [left, "tv", right])


def _bed(group: Group) -> None:
    rng = group.rng
    bed = group.stand("bed")
    group.cushion(bed, rng.randint(2, 3), 0.42, 0.55)
    for side in rng.sample([-1, 1], rng.choice([1, 2, 2])):
        group.scatter(group.flank(bed, "nightstand", side), ("lamp", "book", "photo", "cup"), 1, 1)
    if rng.random() < 0.75:
        group.hang(bed, *rng.choice([("painting", 1), ("picture", 1), ("picture", 2)]))


def _desk(group: Group) -> None:
    rng = group.rng
    desk = group.stand("desk")
    screens = rng.choice([["laptop"], ["computer monitor"], ["computer monitor"] * 2])
    group.lay(desk, screens + rng.sample(["lamp", "cup", "phone", "potted plant", "bottle"], 2))
    at = rng.uniform(-0.3, 0.3), desk.box.size[1] + 0.2, 0.0
    group.add("chair", at, group.size("chair"), math.pi + rng.uniform(-0.5, 0.5))
    if rng.random() < 0.5:
        group.flank(desk, "trash can", rng.choice([-1, 1]))
    if rng.random() < 0.4:
        group.hang(desk, rng.choice(["calendar", "picture", "clock"]))


def _counter(group: Group) -> None:
    rng = group.rng
    counter = group.stand("kitchen counter")
    things = rng.sample(["microwave", "kettle", "toaster", "bowl"], 3)
    group.lay(counter, things + ["bottle"] * rng.randint(0, 3))
    side = rng.choice([-1, 1])
    group.flank(counter, "refrigerator", side)
    if rng.random() < 0.6:
        group.flank(counter, "trash can", -side)


def _dining(group: Group) -> None:
    rng = group.rng
    table = group.add("dining table", (0, 0, 0), group.size("dining table"))
    things = [rng.choice(["vase", "bowl", "candle", "bottle"])] + ["cup"] * rng.randint(0, 4)
    group.lay(table, rng.sample(things, len(things)))
    size, color = group.size("chair"), rng.choice(STOCK["chair"].colors)
    for side in (-1, 1):
        for x in _spread(0, table.box.size[0], rng.randint(1, 2)):
            at = x, side * (table.box.size[1] / 2 + rng.uniform(0.1, 0.2)), 0.0
            heading = (side > 0) * math.pi + rng.uniform(-0.2, 0.2)
            group.add("chair", at, size, heading).color = color


def _columns(group: Group) -> None:
    half = group.rng.uniform(0.85, 1.15)
    for x in (-half, half):
        group.add("column", (x, 0, 0), STOCK["column"].size)


def _bookcase(group: Group) -> None:
    rng = group.rng
    case = group.stand("bookcase")
    width, depth, height = case.box.size
    for shelf, side in rng.sample([(s, x) for s in (1, 2, 3) for x in (-1, 1)], rng.randint(2, 5)):
        label = rng.choice(["book", "book", "book", "box", "vase"])
        size = {"book": (0.2, 0.2, 0.27), "box": (0.28, 0.22, 0.18), "vase": (0.16, 0.16, 0.28)}
        x = side * rng.uniform(0.2, width / 2 - 0.2)
        at = x, depth + _SKIRTING - 0.14, shelf * height / 4
        group.add(label, at, size[label], mount="in", host=case)


def _armchair(group: Group) -> None:
    chair = group.stand("armchair", turn=0.7)
    if group.rng.random() < 0.6:
        at = (*chair.box.xy, SEAT_HEIGHT)
        group.add("pillow", at, group.size("pillow"), chair.box.heading, "on", chair)


def _storage(label: str) -> Callable[[Group], None]:
    def build(group: Group) -> None:
        host = group.stand(label)
        group.scatter(host, _ORNAMENTS, 1, 3)
        if group.rng.random() < 0.65:
            group.hang(host, group.rng.choice(["picture", "painting", "mirror", "clock"]))

    return build


def single(label: str, turn: float = 0.0, holds: Sequence[str] = ()) -> Callable[[Group], None]:
    """One piece by the wall, perhaps with one of `holds` on it."""

    def build(group: Group) -> None:
        piece = group.stand(label, turn)
        if holds:
            group.scatter(piece, holds, 0, 1)

    return build


BY_THE_WALL: dict[str, Callable[[Group], None]] = {
    "armchair": _armchair,
    "bed": _bed,
    "bench": single("bench", holds=("magazine", "book", "box")),
    "bookcase": _bookcase,
    "cabinet": _storage("cabinet"),
    "counter": _counter,
    "desk": _desk,
    "dresser": _storage("dresser"),
    "files": single("file cabinet", holds=("printer", "potted plant", "box", "phone")),
    "floor lamp": single("floor lamp"),
    "lounge": _lounge,
    "media": _media,
    "ottoman": single("ottoman", 0.4, ("magazine", "tray", "book")),
    "plant": single("potted plant", 0.8),
    "stool": single("stool", 0.8),
    "trash can": single("trash can", 0.8),
    "wardrobe": single("wardrobe"),
}
IN_THE_OPEN: dict[str, Callable[[Group], None]] = {"dining": _dining, "columns": _columns}
