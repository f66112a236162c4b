"""Textures drawn by rule. The grey ones take their colour from the material."""

from __future__ import annotations

import colorsys
import random
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy.ndimage import gaussian_filter

from xiao_hei_vln.sim.furnished.mesh import Color

SIDE = 128
Ink = tuple[int, ...]


def _noise(seed: int, blur: float | tuple[float, float], side: int = SIDE) -> np.ndarray:
    """Smooth noise that tiles, with a standard deviation of 1."""
    field = gaussian_filter(
        np.random.default_rng(seed).normal(size=(side, side)), blur, mode="wrap"
    )
    return (field - field.mean()) / field.std()


def _grey(levels: np.ndarray) -> np.ndarray:
    return (255 * levels.clip(0, 1)).astype(np.uint8)[..., None].repeat(3, 2)


def _canvas(color: Ink) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    picture = Image.new("RGB", (SIDE, SIDE), color)
    return picture, ImageDraw.Draw(picture)


def _ink(color: Color, light: float = 1.0) -> Ink:
    return tuple(min(255, round(channel * light)) for channel in color)


def any_color(dice: random.Random, saturation: float = 0.55, value: float = 0.7) -> Color:
    red, green, blue = colorsys.hsv_to_rgb(dice.random(), saturation, value)
    return 255 * red, 255 * green, 255 * blue


@cache
def wood() -> np.ndarray:
    return _grey(0.85 + 0.05 * _noise(1, (14, 0.8)) + 0.025 * _noise(2, (30, 5)))


@cache
def cloth() -> np.ndarray:
    return _grey(0.9 + 0.025 * _noise(3, 0.6) + 0.015 * _noise(4, 8))


@cache
def planks() -> np.ndarray:
    rows, columns = np.indices((256, 256))
    rng = np.random.default_rng(5)
    board = rows // 32
    along = (columns + rng.integers(0, 256, 8)[board]) % 256
    tone = rng.normal(0, 0.04, (8, 2))[board, along // 128]
    joints = (rows % 32 == 0) | (along % 128 == 0)
    return _grey(0.85 + tone + 0.035 * _noise(6, (0.8, 14), 256) - 0.16 * joints)


@cache
def tiles() -> np.ndarray:
    rows, columns = np.indices((256, 256))
    joints = (rows % 128 < 2) | (columns % 128 < 2)
    return _grey(0.9 + 0.015 * _noise(7, 6, 256) + 0.01 * _noise(8, 1, 256) - 0.22 * joints)


@cache
def print_pattern(number: int) -> np.ndarray:
    """For cushions and rugs: plain, stripes, diamonds or a border."""
    down, across = np.indices((SIDE, SIDE)) / SIDE
    edge = np.minimum(np.minimum(down, 1 - down), np.minimum(across, 1 - across))
    diamonds = np.abs(down * 5 % 1 - 0.5) + np.abs(across * 5 % 1 - 0.5)
    marks = (down * 0, np.sin(across * 50) > 0, np.sin(diamonds * 12) > 0, np.sin(edge * 60) > 0.3)
    return _grey(cloth()[..., 0] / 255 - 0.4 * marks[number % len(marks)])


def artwork(dice: random.Random, color: Color) -> np.ndarray:
    """A landscape or an abstract, mostly in one colour."""
    picture, draw = _canvas(_ink(color))
    if dice.random() < 0.7:
        sky = np.array(color) * 0.45 + (110, 125, 140)
        for row in range(SIDE):
            draw.line((0, row, SIDE, row), _ink(tuple(sky), 0.85 + row / 250))
        draw.circle((dice.uniform(20, 108), dice.uniform(15, 35)), 8, (250, 235, 190))
        for layer, light in enumerate((1.25, 0.8, 1.05, 0.6)):
            ridge = 48 + 18 * layer + (11 - 2 * layer) * _noise(dice.randrange(10**6), (0, 5))[0]
            draw.polygon([*enumerate(ridge.tolist()), (SIDE, SIDE), (0, SIDE)], _ink(color, light))
        for _ in range(dice.randint(2, 7)):
            x, y, size = dice.uniform(5, 123), dice.uniform(85, 120), dice.uniform(4, 8)
            draw.polygon([(x - size, y), (x + size, y), (x, y - 4 * size)], (35, 60, 40))
    else:
        for _ in range(40):
            ink = (
                _ink(color, dice.uniform(0.5, 1.6))
                if dice.random() < 0.7
                else _ink(any_color(dice))
            )
            points = [(dice.uniform(0, SIDE), dice.uniform(0, SIDE)) for _ in range(2)]
            draw.line(points, ink, dice.randint(3, 16))
    brush = 1 + 0.07 * _noise(dice.randrange(10**6), (0.8, 2))[..., None]
    return (np.array(picture.filter(ImageFilter.SMOOTH)) * brush).clip(0, 255).astype(np.uint8)


def broadcast(dice: random.Random) -> np.ndarray:
    return artwork(dice, dice.choice([(60, 130, 200), (70, 160, 90), (215, 150, 80)]))


@cache
def sheen() -> np.ndarray:
    """A dark screen, with the room's light lying across it."""
    down, across = np.indices((SIDE, SIDE)) / SIDE
    return _grey(0.05 + 0.14 * np.exp(-(((across + 0.5 * down - 0.35) / 0.35) ** 2)))


@cache
def flames() -> np.ndarray:
    down, across = np.indices((SIDE, SIDE)) / SIDE
    heat = (2.2 * down - 0.9 + 0.3 * _noise(10, (12, 2)) - 3 * (across - 0.5) ** 2).clip(0, 1)
    fire = np.dstack([20 + 235 * (2 * heat).clip(0, 1), 15 + 190 * heat, 12 + 70 * heat**3])
    fire[-14:] = (45, 28, 18)
    return fire.astype(np.uint8)


def _words(dice: random.Random, count: int) -> str:
    def syllable() -> str:
        return dice.choice("BDKLMNRSTV") + dice.choice("AEIOU")

    return " ".join(syllable() + syllable() for _ in range(count))


def cover(dice: random.Random, color: Color) -> np.ndarray:
    """Of a book or a magazine. The title is nonsense, so that it tells a reader nothing."""
    picture, draw = _canvas(_ink(color))
    ink = (20, 20, 20) if sum(color) > 450 else (245, 240, 225)
    picture.paste(Image.fromarray(artwork(dice, color)).resize((96, 64)), (16, 44))
    draw.text((64, 22), _words(dice, 1), ink, ImageFont.load_default(30), anchor="mm")
    draw.text((64, 118), _words(dice, 3), ink, ImageFont.load_default(11), anchor="mm")
    return np.array(picture)


def spine(dice: random.Random, color: Color) -> np.ndarray:
    picture, draw = _canvas(_ink(color))
    ink = (25, 25, 25) if sum(color) > 450 else (240, 230, 200)
    title = Image.new("L", (SIDE, 20))
    ImageDraw.Draw(title).text((64, 10), _words(dice, 2), 255, ImageFont.load_default(15), "mm")
    picture.paste(ink, mask=title.resize((SIDE, SIDE)))
    for column in (8, 116):
        draw.rectangle((column, 0, column + 3, SIDE), ink)
    return np.array(picture)


@cache
def keys(rows: int, columns: int) -> np.ndarray:
    """A grid of light cells, as on a keyboard, a calendar or a vent."""
    down, across = np.indices((SIDE, SIDE)) / SIDE
    return _grey(np.where((down * rows % 1 > 0.2) & (across * columns % 1 > 0.2), 1.0, 0.4))


def scribbles(dice: random.Random) -> np.ndarray:
    picture, draw = _canvas((245, 246, 248))
    for row in range(14, 100, 14):
        ink = dice.choice([(40, 60, 160), (170, 40, 40), (40, 40, 40)])
        text = _words(dice, dice.randint(1, 3)).lower()
        draw.text((dice.randint(8, 30), row), text, ink, ImageFont.load_default(9))
    return np.array(picture)


def branches(dice: random.Random, color: Color, ground: Color) -> np.ndarray:
    picture, draw = _canvas(_ink(ground))
    twigs = [(complex(0, 60), complex(34, 0), 5)]
    for start, step, width in twigs:
        end = start + step
        draw.line((start.real, start.imag, end.real, end.imag), _ink(color), width)
        if width > 1:
            turns = (complex(0.72, sign * dice.uniform(0.15, 0.55)) for sign in (-1, 1))
            twigs += [(end, step * turn, width - 1) for turn in turns]
        else:
            draw.circle((end.real, end.imag), 2.5, _ink(color))
    return np.array(picture)


@cache
def clock_face() -> np.ndarray:
    picture, draw = _canvas((244, 242, 235))
    for hour in range(1, 13):
        at = 64 + 64j - 47j * np.exp(1j * hour * np.pi / 6)
        draw.text((at.real, at.imag), str(hour), (15, 15, 15), ImageFont.load_default(15), "mm")
    draw.line([(42, 50), (64, 64), (96, 42)], (15, 15, 15), 4)
    return np.array(picture)


@cache
def outdoors() -> np.ndarray:
    """The view all round, 360 x 180 degrees: a sky with clouds, over far buildings and trees."""
    height, width = 512, 1024
    dice = random.Random(0)
    up = np.linspace(0, 2, height).clip(0, 1)[:, None, None]
    sky = np.array((95, 145, 210)) * (1 - up) + np.array((205, 222, 238)) * up
    clouds = (_noise(9, (3, 7), 256) - 0.5).clip(0, 1).repeat(2, 0).repeat(4, 1)[..., None]
    picture = Image.fromarray((sky + (250 - sky) * clouds).astype(np.uint8))
    draw = ImageDraw.Draw(picture)
    for _ in range(70):
        left, top, tone = dice.randrange(width), dice.randint(205, 250), dice.randint(140, 185)
        draw.rectangle((left, top, left + dice.randint(12, 30), 270), (tone, tone + 8, tone + 18))
    draw.rectangle((0, 262, width, height), (128, 142, 112))
    for _ in range(900):
        green = dice.randint(95, 140)
        at = dice.randrange(width), dice.gauss(268, 5)
        draw.circle(at, dice.uniform(2, 6), (green - 30, green, green - 45))
    return np.array(picture.filter(ImageFilter.SMOOTH))
