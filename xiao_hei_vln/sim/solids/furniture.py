"""The shape of each kind of furniture, given its box, its back and the things inside the box."""

from __future__ import annotations

import math
from collections.abc import Callable

from xiao_hei_vln.sim.solids.parts import SIDES, Block, Shape, Side

BOARD = 0.03
Builder = Callable[[Shape, list[Block]], list[Block]]


def _flanks(shape: Shape) -> list[Side]:
    return [side for side in SIDES if side.axis != shape.back.axis]


def _legs(under: Block, thickness: float) -> list[Block]:
    return [under.edge(a, thickness).edge(b, thickness) for a in SIDES[:2] for b in SIDES[2:]]


def _rounded(block: Block) -> list[Block]:
    return [block.narrowed(1, 0.45), block.narrowed(0.45, 1), block.narrowed(0.8, 0.8)]


def _post(block: Block, thickness: float) -> Block:
    return block.narrowed(*(min(1.0, thickness / block.length(axis)) for axis in (0, 1)))


def _seat_height(whole: Block, contents: list[Block], share: float) -> float:
    """A share of the height, or lower if something rests lower."""
    bottom, height = whole.z[0], whole.length(2)
    resting = [thing.z[0] for thing in contents if thing.z[0] > bottom + 0.2 * height]
    return min([bottom + share * height, *resting])


def sofa_run(whole: Block, back: Side, contents: list[Block]) -> list[Block]:
    seat = _seat_height(whole, contents, 0.5)
    depth = min(0.2, 0.2 * whole.length(back.axis))
    return [whole.between(whole.z[0], seat), whole.between(seat, whole.z[1]).edge(back, depth)]


def sofa(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    blocks = seat, back = sofa_run(whole, shape.back, contents)
    if whole.length(1 - shape.back.axis) >= 1.3:  # One module of a larger sofa has no arms.
        arms = whole.between(seat.z[1], back.z[1]).layer(0, 0.35)
        blocks += [arms.edge(side, 0.15) for side in _flanks(shape)]
    for corner in _legs(whole, min(0.12, shape.width / 6)):  # Upholstery has round corners.
        blocks = [piece for block in blocks for piece in block.without(corner)]
    return blocks


def chair(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    if whole.length(2) < 0.55:
        return table(shape, [])
    seat = min(_seat_height(whole, contents, 0.5), whole.z[0] + 0.5)
    underside = max(whole.z[0] + 0.01, seat - 0.1)
    return [
        whole.between(underside, seat),
        whole.between(seat, whole.z[1]).edge(shape.back, 0.08),
        *_legs(whole.between(whole.z[0], underside), 0.04),
    ]


def table(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    bottom, top = whole.z
    # Things that start inside the box and rise out of it show where the real top is.
    standing = [c.z[0] for c in contents if c.z[1] > top and c.z[0] > whole.middle(2)]
    surface = min([top, *standing])
    underside = surface - min(0.06, (surface - bottom) / 3)
    blocks = [whole.between(underside, surface), *_legs(whole.between(bottom, underside), 0.05)]
    if top - surface > 0.002:
        blocks.append(whole.between(surface, top).edge(shape.back, BOARD))
    shelved = [c.z[0] for c in contents if c.z[1] < underside and c.z[0] > bottom + 0.1]
    if shelved:
        blocks.append(whole.between(min(shelved) - BOARD, min(shelved)))
    return blocks


def round_table(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    foot = whole.layer(0, 0.05).narrowed(0.5, 0.5)
    return [*_rounded(whole.layer(0.92, 1)), _post(whole.layer(0.05, 0.92), 0.12), foot]


def bed(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    surface = _seat_height(whole, contents, min(1.0, 0.6 / whole.length(2)))
    blocks = [whole.between(whole.z[0], surface)]
    if whole.z[1] - surface > 0.002:
        blocks.append(whole.between(surface, whole.z[1]).edge(shape.back, 0.08))
    return blocks


def blanket(shape: Shape, contents: list[Block]) -> list[Block]:
    """It lies on something narrower than itself, and only its hem spreads to the box."""
    whole = shape.whole
    if whole.length(2) < 0.15:
        return [whole]
    return [whole.narrowed(0.88, 0.88), whole.layer(0, 0.1).made_of("soft")]


def shelf(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    bottom, top = whole.z
    if top - bottom < 0.15:
        return [whole]
    levels = [bottom + BOARD, top]
    regular = [bottom + 0.4 * step for step in range(1, int((top - bottom) / 0.4) + 1)]
    for level in sorted(thing.z[0] for thing in contents) + regular:
        cuts = any(thing.z[0] + 0.01 < level < thing.z[1] + BOARD for thing in contents)
        if not cuts and bottom < level < top and all(abs(level - z) > 0.15 for z in levels):
            levels.append(level)
    boards = [whole.between(level - BOARD, level) for level in levels]
    return boards + [whole.edge(side, 0.02) for side in (shape.back, *_flanks(shape))]


def plant(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    if shape.width < 0.35:
        return [whole.layer(0, 0.4).narrowed(0.7, 0.7), *_rounded(whole.layer(0.4, 1))]
    leaves = [block.made_of("soft") for block in _rounded(whole.layer(0.45, 0.9))]
    return [_post(whole, max(0.2, shape.width / 3)), *leaves]


def tree(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    if whole.length(2) < 2.2:
        return plant(shape, contents)
    fork = max(whole.z[0] + 1.9, whole.layer(0, 0.4).z[1])
    trunk = _post(whole.between(whole.z[0], fork), 0.06 * shape.width)
    return [trunk, *_rounded(whole.between(fork, whole.z[1]))]


def lamp(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    if whole.length(2) < 0.35:
        return [whole]
    shade = 1 - min(0.45, 0.45 / whole.length(2))
    foot = whole.between(whole.z[0], whole.z[0] + 0.04).narrowed(0.6, 0.6)
    return [foot, _post(whole.layer(0, shade), 0.06), *_rounded(whole.layer(shade, 1))]


def pendant(shape: Shape, contents: list[Block]) -> list[Block]:
    whole = shape.whole
    if whole.length(2) < max(0.35, shape.width):
        return [whole]
    return [*_rounded(whole.layer(0, 0.45)), _post(whole.layer(0.45, 1), 0.04)]


def vessel(shape: Shape, contents: list[Block]) -> list[Block]:
    return _rounded(shape.whole) if shape.width > 0.2 else [shape.whole]


def frame(shape: Shape, contents: list[Block]) -> list[Block]:
    whole, axis = shape.whole, shape.long_axis
    leaves = [door for door in contents if door.length(2) > 1.5]
    if sum(door.length(axis) for door in leaves) > 0.7 * whole.length(axis):  # Shut, so no chinks.
        ends = [end for door in leaves for end in door.span(axis)]
        doorway = whole.along(axis, min(ends), max(ends))
        return whole.without(doorway.between(whole.z[0], max(door.z[1] for door in leaves)))
    jambs = [whole.edge(Side(axis, sign), 0.06) for sign in (-1, 1)]
    return [*jambs, whole.between(max(whole.z[0], whole.z[1] - 0.08), whole.z[1])]


def railing(shape: Shape, contents: list[Block]) -> list[Block]:
    whole, axis = shape.whole, shape.long_axis
    start, gaps = whole.span(axis)[0], min(60, max(1, round(whole.length(axis) / 0.3)))
    pitch = (whole.length(axis) - 0.04) / gaps
    posts = [
        whole.along(axis, start + i * pitch, start + i * pitch + 0.04) for i in range(gaps + 1)
    ]
    return [*posts, whole.layer(0.92, 1), whole.layer(0.4, 0.48)]


def stairs(shape: Shape, contents: list[Block]) -> list[Block]:
    """Open treads, so the robot can pass under the high ones."""
    whole = shape.whole
    steps = min(40, max(2, round(whole.length(2) / 0.19)))
    treads = [whole.layer((i + 0.7 * (i > 0)) / steps, (i + 1) / steps) for i in range(steps)]
    if shape.width > 1.2 and max(shape.box.size[:2]) < whole.length(2):
        return _spiral(shape, treads)
    axis = shape.long_axis
    sign = shape.back.sign if shape.back.axis == axis else 1
    going = whole.length(axis) / steps
    starts = (sign * (i + 0.5 - steps / 2) * going - going / 2 for i in range(steps))
    return [tread.along(axis, at, at + going) for tread, at in zip(treads, starts, strict=True)]


def _spiral(shape: Shape, treads: list[Block]) -> list[Block]:
    """Too steep for a flight: one turn round a pole, with the low treads on the wall's side."""
    whole = shape.whole
    blocks = [_post(whole, 0.12)]
    for tread in treads:
        angle = shape.wall_bearing + math.tau * (tread.z[1] - whole.z[0] - 0.6) / whole.length(2)
        for reach, half in ((0.25, 0.14), (0.55, 0.19), (0.9, 0.24)):
            piece = tread
            for axis, share in enumerate((math.cos(angle), math.sin(angle))):
                limit = whole.length(axis) / 2
                middle = max(half - limit, min(limit - half, reach * share * limit))
                piece = piece.along(axis, middle - half, middle + half)
            blocks.append(piece)
    # Handrails overhead reach the rest of the box.
    return blocks + [whole.layer(0.98, 1).edge(side, 0.04) for side in SIDES]


BUILDERS: dict[str, Builder] = {
    "sofa": sofa,
    "chair": chair,
    "table": table,
    "round table": round_table,
    "bed": bed,
    "blanket": blanket,
    "shelf": shelf,
    "plant": plant,
    "tree": tree,
    "lamp": lamp,
    "pendant": pendant,
    "vessel": vessel,
    "frame": frame,
    "railing": railing,
    "stairs": stairs,
}
