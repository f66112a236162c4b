"""The fifteen colour names of the challenge's annotations, given to RGB values.

Names follow hue and saturation, which shading leaves alone, and use brightness only where people
do: black, gray and white; red and maroon; orange and brown; yellow and olive; blue and navy.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

COLOR_NAMES = (
    "black",
    "gray",
    "white",
    "red",
    "maroon",
    "pink",
    "brown",
    "orange",
    "yellow",
    "olive",
    "green",
    "aqua",
    "navy",
    "blue",
    "purple",
)
_PINK = (140, 230), (0.26, 0.48)  # at these values, the saturation under which red is pink


def color_indices(rgb: ArrayLike) -> np.ndarray:
    """The index into COLOR_NAMES of each (..., 3) colour, with channels from 0 to 255."""
    red, green, blue = np.moveaxis(np.asarray(rgb, dtype=np.float32), -1, 0)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    saturation = chroma / np.maximum(value, 1)
    spread = np.maximum(chroma, 1)
    sextant = np.where(
        value == red,
        (green - blue) / spread,
        np.where(value == green, 2 + (blue - red) / spread, 4 + (red - green) / spread),
    )
    hue = (60 * sextant) % 360

    # Slate and cream tints read as neutral. A light tint needs less saturation to be named.
    neutral = (chroma < 14) | ((saturation < 0.25) & (chroma < 42))
    slate = (hue > 165) & (hue < 225) & (saturation < 0.45) & (value < 100)
    neutral |= slate
    reddish = (hue < 14) | (hue >= 340)
    rules = [
        ("black", (value < 28) | (neutral & (value < 70)) | (slate & (value < 85))),
        ("white", neutral & (value >= 215)),
        ("gray", neutral),
        # Pink is a light red. A red that is only dull, or mixed with a pattern's cream, stays red.
        ("pink", reddish & (value > 110) & (saturation < np.interp(value, *_PINK))),
        ("red", reddish & (value >= 150)),
        ("maroon", reddish),
        ("orange", (hue < 43) & (saturation > 0.75) & (value >= 150)),
        ("brown", hue < 43),
        ("yellow", (hue < 68) & (value >= 150)),
        ("olive", hue < 88),
        ("green", hue < 165),
        ("aqua", hue < 192),
        # Navy is deep as well as dark. A softer blue as dark as that is only in the shade.
        ("navy", (hue < 255) & (saturation > 0.7) & (value < 200 * saturation - 40)),
        ("blue", hue < 245),
        ("purple", (hue < 310) | (value < 150)),
    ]
    choices = [COLOR_NAMES.index(name) for name, _ in rules]
    return np.select([rule for _, rule in rules], choices, COLOR_NAMES.index("pink"))


def color_name(rgb: ArrayLike) -> str:
    """The name of one colour."""
    return COLOR_NAMES[int(color_indices(rgb))]


def as_people_see(shares: np.ndarray) -> np.ndarray:
    """The shares of COLOR_NAMES among a thing's pixels, made into those of the thing.

    Shine, and the blur between a pattern's red and its white, turn some of a red thing's pixels
    pink. A pink thing has hardly any red ones.
    """
    pink, red, maroon = (COLOR_NAMES.index(name) for name in ("pink", "red", "maroon"))
    shares = shares.copy()
    if shares[red] + shares[maroon] > shares[pink] / 3:
        shares[max(red, maroon, key=shares.__getitem__)] += shares[pink]
        shares[pink] = 0
    return shares
