"""Paint for scenes that give only a colour's name."""

from __future__ import annotations

Rgb = tuple[int, int, int]

PAINT: dict[str, Rgb] = {
    "aqua": (70, 185, 200),
    "beige": (222, 210, 188),
    "black": (24, 24, 26),
    "blue": (40, 80, 190),
    "brown": (120, 76, 42),
    "gold": (212, 175, 55),
    "gray": (128, 128, 130),
    "green": (50, 140, 60),
    "maroon": (140, 28, 32),
    "navy": (25, 35, 110),
    "olive": (110, 120, 45),
    "orange": (235, 130, 30),
    "pink": (240, 150, 185),
    "purple": (120, 55, 160),
    "red": (195, 32, 32),
    "silver": (180, 180, 184),
    "teal": (20, 130, 135),
    "white": (238, 238, 235),
    "yellow": (235, 210, 45),
}
