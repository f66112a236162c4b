"""The colour that a scene gives an object."""

from __future__ import annotations

from PIL import ImageColor

from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.palette import Rgb

# Where the web's colour of a name is not what a surface of that name looks like.
_NAMED = {"brown": (125, 80, 40), "black": (15, 15, 15), "white": (240, 240, 240)}
_BRIGHTEST_BLACK = 40


def paint_of(thing: SceneObject) -> Rgb | None:
    name = (thing.color_name or "").lower()
    color = thing.color_rgb or _NAMED.get(name)
    if color is None and name in ImageColor.colormap:
        red, green, blue = ImageColor.getrgb(name)[:3]
        return red, green, blue
    return color


def is_black(thing: SceneObject) -> bool:
    color = paint_of(thing)
    return color is not None and max(color) <= _BRIGHTEST_BLACK
