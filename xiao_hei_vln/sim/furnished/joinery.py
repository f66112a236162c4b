"""The building and its fittings. They keep the plain world's blocks, and gain surfaces and trim."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xiao_hei_vln.sim.furnished import textures
from xiao_hei_vln.sim.furnished.made import DARK, METAL, Order, fabric, inset, timber
from xiao_hei_vln.sim.furnished.mesh import Finish, Material, Mesh, cuboid, join, padded, sheet
from xiao_hei_vln.sim.solids.parts import Block, Shape, Side

_SKIRTING = Material((236, 234, 228))
_PANE = Material(finish=Finish.OUTDOORS)
_FLOORS = (
    (textures.planks, (190, 155, 110)),
    (textures.planks, (140, 100, 68)),
    (textures.planks, (205, 185, 145)),
    (textures.tiles, (195, 190, 180)),
)


def _covered(blocks: list[Block], material: Material, tile: float | None = 1.0) -> Mesh:
    kinds = {block.material: replace(material, contact=block.material) for block in blocks}
    return join(cuboid(block[:3], kinds[block.material], tile=tile) for block in blocks)


def _long_axis(block: Block) -> int:
    return int(block.length(1) > block.length(0))


def _divided(block: Block, axis: int, pitch: float) -> list[Block]:
    count = min(40, max(1, round(block.length(axis) / pitch)))
    edges = np.linspace(*block.span(axis), count + 1).tolist()
    return [block.along(axis, edges[i], edges[i + 1]) for i in range(count)]


def plain(shape: Shape, order: Order) -> Mesh:
    return _covered(shape.blocks, Material(order.color))


def woodwork(shape: Shape, order: Order) -> Mesh:
    return _covered(shape.blocks, timber(order.color))


def wall(shape: Shape, order: Order) -> Mesh:
    low = [block for block in shape.blocks if abs(block.z[0]) < 0.05 and block.length(2) > 0.3]
    boards = [inset(block.between(block.z[0], 0.09), -0.004, (0, 1)) for block in low]
    trim = [_covered(boards, _SKIRTING)] if boards else []
    return join([_covered(shape.blocks, Material(order.wall)), *trim])


def ceiling(shape: Shape, order: Order) -> Mesh:
    return _covered(shape.blocks, Material((250, 248, 242)))


def floor(shape: Shape, order: Order) -> Mesh:
    pattern, usual = order.dice.choice(_FLOORS)
    color = tuple(0.7 * np.array(usual) + 0.3 * np.array(order.color))
    boards = _covered(shape.blocks, Material(color, pattern()), tile=1.2)
    return boards.moved((0, 0, -2e-4 * (shape.index % 9)))  # Or floors that overlap would flicker.


def carpet(shape: Shape, order: Order) -> Mesh:
    return _covered(shape.blocks, fabric(order.color, order.dice.randint(1, 3)), tile=None)


def upholstery(shape: Shape, order: Order) -> Mesh:
    cover = fabric(order.color)
    kinds = {block.material: replace(cover, contact=block.material) for block in shape.blocks}
    pitch = 0.8 if shape.kind == "sofa" else np.inf
    return join(
        padded(cushion[:3], kinds[block.material])
        for block in shape.blocks
        for cushion in _divided(block, _long_axis(block), pitch)
    )


def window(shape: Shape, order: Order) -> Mesh:
    frame, pieces = Material(order.color, finish=Finish.GLOSS), []
    for block in shape.blocks:
        along = _long_axis(block)
        for sash in _divided(block, along, 0.7 if block.length(2) < 1.8 else 1.4):
            glass = inset(sash, 0.045, (along, 2))
            pieces += [cuboid(bar[:3], frame) for bar in sash.without(glass)]
            pieces.append(cuboid(inset(glass, 0.01, (1 - along,))[:3], _PANE))
    return join(pieces)


def curtain(shape: Shape, order: Order) -> Mesh:
    pieces = []
    for block in shape.blocks:
        along = _long_axis(block)
        folds = min(200, max(2, round(block.length(along) / 0.16)))
        run = np.linspace(0, 1, 8 * folds + 1)
        wave = np.sin(run * folds * 2 * np.pi + np.sin(run * folds * 1.7))
        points = np.zeros((2, len(run), 3))
        points[..., along] = block.span(along)[0] + run * block.length(along)
        points[..., 1 - along] = block.middle(1 - along) + wave * block.length(1 - along) / 2
        points[..., 2] = np.array(block.z)[:, None]
        pieces.append(sheet(points, fabric(order.color), repeats=3))
    return join(pieces)


def door(shape: Shape, order: Order) -> Mesh:
    """A panelled leaf. The box's thickness is mostly its handles."""
    whole, along = shape.whole, shape.long_axis
    across, wood = 1 - along, timber(order.color)
    leaf = inset(whole, max(0.0, whole.length(across) - 0.05) / 2, (across,))
    panels = [inset(leaf.layer(*span), 0.11, (along, 2)) for span in ((0.02, 0.45), (0.42, 0.99))]
    shadow = Material(tuple(np.multiply(order.color, 0.6)))
    grooves = [inset(panel, -0.001, (across,)) for panel in panels]
    raised = [inset(inset(panel, 0.018, (along, 2)), -0.003, (across,)) for panel in panels]
    end = whole.span(along)[1]
    height = whole.z[0] + min(1.0, 0.6 * whole.length(2))
    handle = inset(whole, -0.004, (across,)).along(along, end - 0.17, end - 0.05)
    handle = handle.between(height, height + 0.03)
    return join(
        [_covered([leaf, *raised], wood), _covered(grooves, shadow), cuboid(handle[:3], METAL)]
    )


def cabinet(shape: Shape, order: Order) -> Mesh:
    """Doors and handles go on each block that is large enough to have them."""
    wood = timber(order.color)
    pieces = [_covered(shape.blocks, wood)]
    gap = Material(tuple(np.multiply(order.color, 0.35)))
    handle = METAL if sum(order.color) < 400 else DARK
    for block in shape.blocks:
        front = shape.back.opposite
        if shape.width > 1.9:  # A run of an L or a U faces the middle.
            across = 1 - _long_axis(block)
            front = Side(across, -1 if block.middle(across) > 0 else 1)
        along = 1 - front.axis
        if min(block.length(along), block.length(2), 1.5 * block.length(front.axis)) < 0.2:
            continue
        for number, bay in enumerate(_divided(inset(block, 0.03, (along, 2)), along, 0.5)):
            face, leaf = bay.edge(front, 0.002), inset(bay, 0.007, (along, 2)).edge(front, 0.002)
            grip = inset(leaf, 0.04, (along,)).edge(Side(along, 1 - 2 * (number % 2)), 0.018)
            middle, reach = leaf.middle(2), min(0.08, 0.25 * leaf.length(2))
            grip = grip.between(middle - reach, middle + reach)
            for part, material, proud in ((face, gap, 1), (leaf, wood, 3), (grip, handle, 12)):
                pieces.append(cuboid(inset(part, -proud / 1000, (front.axis,))[:3], material))
    return join(pieces)


Joiner = Callable[[Shape, Order], Mesh]
# By the shape's kind. These never come from the library, since they must fit the building.
BUILT_IN: dict[str, Joiner] = {
    "wall": wall,
    "floor": floor,
    "ceiling": ceiling,
    "carpet": carpet,
    "window": window,
    "curtain": curtain,
    "door": door,
    "frame": woodwork,
    "railing": plain,
    "stairs": woodwork,
    "shelf": woodwork,
    "blanket": upholstery,
}
# These are built when no model fits the box, or the things inside it.
MADE_TO_MEASURE: dict[str, Joiner] = {
    "cabinet": cabinet,
    "table": woodwork,
    "round table": woodwork,
    "sofa": upholstery,
    "bed": upholstery,
}
