"""The small things that the library lacks. Each is made standing on z 0, with its back to +y."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.geometry import Vec3
from xiao_hei_vln.sim.furnished import textures
from xiao_hei_vln.sim.furnished.mesh import (
    Color,
    Finish,
    Material,
    Mesh,
    cuboid,
    join,
    lathe,
    padded,
    sheet,
)
from xiao_hei_vln.sim.solids.parts import SIDES, Block

METAL = Material((175, 175, 180), finish=Finish.GLOSS)
DARK = Material((30, 28, 28), finish=Finish.GLOSS)
PAPER = Material((238, 234, 222))
LIGHT = Material((255, 246, 220), finish=Finish.GLOW)
_Z_TO_Y = [[1, 0, 0], [0, 0, 1], [0, 1, 0]]
_Z_TO_X = [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


@dataclass(frozen=True)
class Order:
    """What to make. `size` is width, depth and height, and `wall` is the walls' colour."""

    size: Vec3
    color: Color
    wall: Color
    dice: random.Random

    @property
    def whole(self) -> Block:
        width, depth, height = self.size
        return Block((-width / 2, width / 2), (-depth / 2, depth / 2), (0, height))

    @property
    def gloss(self) -> Material:
        return Material(self.color, finish=Finish.GLOSS)


def timber(color: Color) -> Material:
    return Material(texture=textures.wood(), finish=Finish.GLOSS).dyed(color)


def fabric(color: Color, pattern: int = 0) -> Material:
    return Material(texture=textures.print_pattern(pattern)).dyed(color)


def inset(block: Block, margin: float, axes: tuple[int, ...]) -> Block:
    for axis in axes:
        (low, high), step = block.span(axis), min(margin, 0.4 * block.length(axis))
        block = block.along(axis, low + step, high - step)
    return block


def _face_up(order: Order, make: Callable[[Vec3], Mesh]) -> Mesh:
    """Make a flat thing lying down, and stand it up if its box is thin in x or y."""
    width, depth, height = order.size
    if height <= min(width, depth):
        return make(order.size)
    if depth <= width:
        return make((width, height, depth)).transformed(_Z_TO_Y)
    return make((depth, height, width)).transformed(_Z_TO_X)


def _framed(order: Order, face: Material, frame: Material, border: float) -> Mesh:
    """Both sides show the face, since a box does not say which side hangs on the wall."""

    def make(size: Vec3) -> Mesh:
        whole = replace(order, size=size).whole
        inner = inset(whole, border, (0, 1))
        bars = [cuboid(bar[:3], frame) for bar in whole.without(inner)] if border else []
        return join([*bars, cuboid(inner.layer(0.1, 0.9)[:3], face, tile=None)])

    return _face_up(order, make)


def picture(order: Order) -> Mesh:
    dice, side = order.dice, sorted(order.size)[1]
    art = textures.artwork(dice, order.color)
    if dice.random() < 0.35:
        art[:10], art[-10:], art[:, :10], art[:, -10:] = (PAPER.color,) * 4
    frame = timber(dice.choice([(35, 30, 28), (95, 62, 38), (150, 120, 70)]))
    return _framed(order, Material(texture=art), frame, min(0.05, 0.07 * side))


def poster(order: Order) -> Mesh:
    return _framed(order, Material(texture=textures.cover(order.dice, order.color)), PAPER, 0)


def decal(order: Order) -> Mesh:
    drawing = textures.branches(order.dice, order.color, order.wall)
    return _framed(order, Material(texture=drawing), PAPER, 0)


def mirror(order: Order) -> Mesh:
    return _framed(order, Material((225, 232, 235), finish=Finish.MIRROR), order.gloss, 0.05)


def whiteboard(order: Order) -> Mesh:
    return _framed(order, Material(texture=textures.scribbles(order.dice)), METAL, 0.025)


def calendar(order: Order) -> Mesh:
    page = np.maximum(textures.keys(12, 7), 150)
    page[:64] = textures.artwork(order.dice, textures.any_color(order.dice))[::2]
    return _framed(order, Material(texture=page), PAPER, 0.01)


def keyboard(order: Order) -> Mesh:
    lighter = np.add(order.color, 35).clip(0, 255)
    return _framed(order, Material(tuple(lighter), textures.keys(5, 16)), order.gloss, 0.008)


def vent(order: Order) -> Mesh:
    return _framed(order, Material(order.color, textures.keys(8, 1)), order.gloss, 0.02)


def screen(order: Order) -> Mesh:
    """A television or a monitor, on a foot if its box is deep enough for one. Half are on."""
    whole, dice = order.whole, order.dice
    on_foot = order.size[1] > 0.09
    body = whole.layer(0.12 * on_foot, 1).narrowed(1, min(1.0, 0.035 / order.size[1]))
    face = Material(texture=textures.broadcast(dice), finish=Finish.GLOW)
    if dice.random() < 0.5:
        face = Material(texture=textures.sheen(), finish=Finish.GLOSS)
    glass = inset(body, 0.02, (0, 2)).along(1, body.y[0] - 0.002, body.y[0])
    pieces = [cuboid(body[:3], order.gloss), cuboid(glass[:3], face, tile=None)]
    if on_foot:
        neck = whole.layer(0, 0.13).narrowed(0.1, 0.2)
        pieces += [
            cuboid(b[:3], order.gloss) for b in (neck, whole.layer(0, 0.025).narrowed(0.4, 1))
        ]
    return join(pieces)


def speaker(order: Order) -> Mesh:
    width, depth, height = order.size
    rim = lathe([(1, 0), (0.95, 0.08), (0.82, 0.04)], METAL)
    cone = lathe(
        [(0.82, 0.04), (0.3, 0.01), (0.2, 0.08), (0, 0.1)],
        Material((70, 70, 74), finish=Finish.GLOSS),
    )
    pieces = [cuboid(order.whole[:3], order.gloss)]
    for level, share in ((0.33, 0.27), (0.78, 0.14)):
        radius = min(share * height, 1.5 * share * width)
        driver = join([rim, cone]).transformed(np.array(_Z_TO_Y) * (radius, -radius, radius))
        pieces.append(driver.moved((0, -depth / 2, level * height)))
    return join(pieces)


def clock(order: Order) -> Mesh:
    rim = lathe([(0.86, 0), (1, 0), (1, 1), (0.86, 1), (0.86, 0)], order.gloss, sides=28)
    face = lathe([(0, 0.3), (0.88, 0.3)], Material(texture=textures.clock_face()), sides=28)
    face = replace(face, uvs=face.corners[..., :2] / 1.76 + 0.5)
    return join([rim, face]).transformed(_Z_TO_Y)


def pillow(order: Order) -> Mesh:
    cover = fabric(order.color, order.dice.randrange(3))
    u, v = np.meshgrid(*[np.sin(np.linspace(-math.pi / 2, math.pi / 2, 13))] * 2)
    # The seams pull in between the corners, and the filling swells in the middle.
    x, y = u * (0.9 + 0.1 * v**2), v * (0.9 + 0.1 * u**2)
    swell = np.sqrt(((1 - u**2) * (1 - v**2)).clip(0))
    sides = join(sheet(np.dstack([x, y, sign * 0.35 * swell]), cover) for sign in (-1, 1))
    return _face_up(order, sides.fitted)


def _book(size: Vec3, order: Order, color: Color) -> Mesh:
    """Lying down, with its spine at -x."""
    whole = replace(order, size=size).whole
    board = Material(texture=textures.cover(order.dice, color))
    back = Material(texture=textures.spine(order.dice, color))
    return join([
        *(cuboid(whole.layer(*span)[:3], board, tile=None) for span in ((0, 0.16), (0.84, 1))),
        cuboid(inset(whole.layer(0.16, 0.84), 0.004, (0, 1))[:3], PAPER),
        cuboid(whole.edge(SIDES[0], 0.004)[:3], back, tile=None).moved((-0.001, 0, 0)),
    ])  # fmt: skip


def books(order: Order) -> Mesh:
    """One book, a pile or a row, by the shape of the box. Spines face the front."""
    (width, depth, height), dice = order.size, order.dice
    standing = height > 0.16 and height > 0.75 * min(width, depth)
    if min(order.size) < 0.07 and depth < min(width, height):
        return _face_up(order, lambda size: _book(size, order, order.color))
    length = width if standing else height
    count = 1 if length < 0.07 else min(40, round(length / 0.04))
    volumes = []
    for number in range(count):
        color = textures.any_color(dice) if number % 3 == 1 else order.color
        color = tuple(np.multiply(color, dice.uniform(0.8, 1.15) if number else 1))
        tall = (height if standing else width) * (dice.uniform(0.8, 1) if number else 1)
        book = _book((depth, tall, 0.96 * length / count), order, color)
        if standing:
            volumes.append(book.transformed(_Z_TO_X).moved((number * length / count, 0, tall / 2)))
        else:
            volumes.append(book.turned(math.pi / 2).moved((0, 0, number * length / count)))
    return join(volumes)


def ball(order: Order) -> Mesh:
    angle = np.linspace(0, math.pi, 13)
    return lathe(np.column_stack([np.sin(angle), -np.cos(angle)]), order.gloss)


def vase(order: Order) -> Mesh:
    dice, height = order.dice, np.linspace(0, 1, 16)
    belly, neck = dice.uniform(0.25, 0.5), dice.uniform(0.25, 0.5)
    radius = neck + (1 - neck) * np.exp(-(((height - belly) / 0.28) ** 2)) + 0.2 * height**8
    return lathe([(0, 0), *zip(radius, height, strict=True), (0.8 * neck, 0.9)], order.gloss)


def candle(order: Order) -> Mesh:
    wax = [(0, 0), (1, 0), (1, 0.02), (1, 0.74), (1, 0.76), (0.9, 0.76), (0, 0.74)]
    flame = Material((255, 205, 90), finish=Finish.GLOW)
    tip = lathe([(0, 0.76), (0.2, 0.83), (0.12, 0.92), (0, 1)], flame, sides=8)
    return join([lathe(wax, Material(order.color)), tip])


def spotlight(order: Order) -> Mesh:
    shell = [(0.7, 0.1), (0.72, 0), (1, 0), (1, 0.1), (1, 1), (0, 1)]
    return join([lathe(shell, order.gloss), lathe([(0, 0.05), (0.72, 0.05)], LIGHT)])


def box(order: Order) -> Mesh:
    whole = order.whole
    lid = Material(tuple(np.multiply(order.color, 0.85)))
    body = cuboid(whole.layer(0, 0.78).narrowed(0.95, 0.95)[:3], Material(order.color))
    tag = cuboid(whole.layer(0.3, 0.5).narrowed(0.25, 0.96)[:3], PAPER)
    return join([body, tag, cuboid(whole.layer(0.78, 1)[:3], lid)])


def soft(order: Order) -> Mesh:
    return padded(order.whole[:3], fabric(order.color), radius=0.08)


def fireplace(order: Order) -> Mesh:
    whole = order.whole
    hearth = inset(whole, 0.15 * min(order.size[0], order.size[2]), (0, 2))
    surround = [cuboid(block[:3], Material(order.color)) for block in whole.without(hearth)]
    fire = Material(texture=textures.flames(), finish=Finish.GLOW)
    return join([*surround, cuboid(hearth.narrowed(1, 0.9)[:3], fire, tile=None)])


def sconce(order: Order) -> Mesh:
    shade = lathe([(1, 0.4), (0.65, 1)], Material(order.color, finish=Finish.GLOW))
    return join([shade, _pole((0, 1, 0), (0, 0, 0.4), METAL, 0.12)])


def ottoman(order: Order) -> Mesh:
    under = order.whole.layer(0, 0.2).narrowed(0.85, 0.85)
    legs = [
        cuboid(under.edge(a, 0.05).edge(b, 0.05)[:3], DARK) for a in SIDES[:2] for b in SIDES[2:]
    ]
    layers = (order.whole.layer(0.18, 0.68), order.whole.layer(0.66, 1))
    return join([*legs, *(padded(layer[:3], fabric(order.color)) for layer in layers)])


def dumbbell(order: Order) -> Mesh:
    half = [(0, 0), (1, 0), (1, 0.02), (1, 0.25), (0.25, 0.27)]
    profile = [*half, *((radius, 1 - height) for radius, height in reversed(half))]
    return lathe(profile, order.gloss).transformed(_Z_TO_X)


def plank(order: Order) -> Mesh:
    return cuboid(order.whole[:3], timber(order.color))


def _pole(foot: Vec3, top: Vec3, material: Material, radius: float = 0.018) -> Mesh:
    rod = lathe([(0, 0), (radius, 0), (radius, 1), (0, 1)], material, sides=6)
    return rod.transformed(np.vstack([np.eye(2, 3), np.subtract(top, foot)])).moved(foot)


def easel(order: Order) -> Mesh:
    (width, depth, height), wood = order.size, timber(order.color)
    feet = (-width / 2, -depth / 2, 0), (width / 2, -depth / 2, 0), (0, depth / 2, 0)
    ledge = order.whole.layer(0.42, 0.45).along(1, -0.42 * depth, -0.25 * depth)
    bar = order.whole.layer(0.78, 0.81).narrowed(0.5, 1).along(1, -0.16 * depth, -0.1 * depth)
    legs = [_pole(foot, (0, 0, height), wood, 0.025) for foot in feet]
    return join([*legs, cuboid(ledge[:3], wood), cuboid(bar[:3], wood)])


def coat_rack(order: Order) -> Mesh:
    (width, _, height), wood = order.size, timber(order.color)
    rods = [_pole((0, 0, 0.1), (0, 0, height), wood, 0.025)]
    for quarter in range(4):
        leg = _pole((width / 2, 0, 0), (0, 0, 0.25 * height), wood)
        hook = _pole((0, 0, 0.82 * height), (0.4 * width, 0, 0.95 * height), wood, 0.013)
        rods += [rod.turned(quarter * math.pi / 2) for rod in (leg, hook)]
    return join(rods)


LAST_RESORTS = ("fireplace", "wall lamp")  # The library's are better, where they fit the box.
MAKERS: dict[str, Callable[[Order], Mesh]] = {
    noun: make
    for make, nouns in {
        picture: "picture, painting, photo, drawing, canvas, map, framed record",
        poster: "poster, magazine, sign, card, notecard, sticky note",
        decal: "decal",
        mirror: "mirror",
        whiteboard: "whiteboard, notice board, projector screen, paper",
        calendar: "calendar",
        keyboard: "keyboard",
        vent: "vent",
        clock: "clock",
        speaker: "speaker",
        screen: "tv, monitor",
        pillow: "pillow",
        books: "book, notebook, folder, file",
        ball: "ball, mouse, sphere decoration, ball decoration",
        vase: "vase",
        candle: "candle, candlestick",
        spotlight: "spot lamp",
        box: "box, cube",
        soft: "mattress, tablecloth, mouse pad, eraser",
        fireplace: "fireplace",
        sconce: "wall lamp",
        ottoman: "ottoman",
        dumbbell: "dumbbell",
        plank: "sill, block",
        easel: "easel",
        coat_rack: "coat rack",
    }.items()
    for noun in nouns.split(", ")
}
