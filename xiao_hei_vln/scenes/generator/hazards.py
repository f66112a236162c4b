"""What makes a real floor hard to drive: narrow doors, sills, thick rugs and low obstacles."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.scenes.generator.layout import JAMB, WALL, Plan, Span
from xiao_hei_vln.scenes.generator.pieces import Piece, Rect, bounds

NARROW_DOORS = (0.7, 0.8, 0.9)
# No question names these, so they change no count.
LOW_OBSTACLES = ("shoes", "toy", "dumbbell")

_WAY_ROUND = 1.0  # free floor on every side of a low obstacle
_BLIND_RANGE = 1.6  # the lidar could never show one that lay nearer to the start


def with_narrow_doors(rng: Random, plan: Plan) -> Plan:
    """Half of the doorways, each about its own middle."""

    def narrowed(door: Span) -> Span:
        middle, half = (door.start + door.end) / 2, rng.choice(NARROW_DOORS) / 2 + JAMB
        return door._replace(start=round(middle - half, 3), end=round(middle + half, 3))

    return replace(plan, doorways=[narrowed(d) if rng.random() < 0.5 else d for d in plan.doorways])


def underfoot(rng: Random, plan: Plan, furniture: Sequence[Piece]) -> Iterator[Piece]:
    for door in plan.doorways:
        if rng.random() < 0.4:
            sill = door._replace(start=door.start + JAMB, end=door.end - JAMB)
            yield Piece("sill", sill.box(WALL, 0, rng.uniform(0.015, 0.03)), "brown", "shell")
    for index, room in enumerate(plan.rooms):
        if room.kind == "corridor":
            continue
        pieces = [piece for piece in furniture if piece.room == index]
        if rng.random() < 0.6 and not any(piece.label == "carpet" for piece in pieces):
            size = rng.uniform(1.6, 2.4), rng.uniform(1.0, 1.6), rng.uniform(0.02, 0.04)
            rug = _lying(rng, room.rect.grown(-1.6), size)
            yield Piece("rug", rug, rng.choice(["gray", "red", "blue"]), "shell", room=index)
        taken = [piece.rect.grown(_WAY_ROUND) for piece in pieces if piece.mount == "floor"]
        taken += [door.rect(1.5).grown(0.3) for door in plan.doorways]
        for _ in range(10 if rng.random() < 0.7 else 0):
            size = rng.uniform(0.25, 0.4), rng.uniform(0.2, 0.3), rng.uniform(0.1, 0.16)
            box = _lying(rng, room.rect.grown(-_WAY_ROUND - 0.3), size)
            if box.distance_xy((0, 0)) > _BLIND_RANGE and not any(map(bounds(box).overlaps, taken)):
                yield Piece(rng.choice(LOW_OBSTACLES), box, "gray", "shell", room=index)
                break


def _lying(rng: Random, within: Rect, size: tuple[float, float, float]) -> Box:
    x, y = rng.uniform(within.x0, within.x1), rng.uniform(within.y0, within.y1)
    return Box((x, y, size[2] / 2), size, rng.choice([0.0, math.pi / 2, rng.uniform(-1, 1)]))
