"""How large common things are, loosely: enough to tell that a bed is no calendar."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from xiao_hei_vln.language.lexicon import SAME, noun_match
from xiao_hei_vln.language.nouns import items


class Size(NamedTuple):
    """In metres: the range of the longest side, and the lowest that the top is above the floor."""

    least: float
    most: float
    top: float = 0.0


_SIZES = {
    Size(0.05, 0.6): """cup, glass, bowl, plate, bottle, jar, book, magazine, newspaper, phone,
        tv remote, candle, kettle, toaster, mouse, soap, alarm clock""",
    Size(0.15, 1.1): "laptop, keyboard, monitor, microwave, printer, pillow, trash can",
    Size(0.1, 1.5): "speaker",
    Size(0.15, 1.0, 0.5): "clock, calendar",
    Size(0.1, 3.5, 0.7): "picture, painting, poster",
    Size(0.4, 8.0, 1.0): "window, mirror, whiteboard",
    Size(0.5, 2.2, 0.7): "tv",
    Size(0.35, 1.5): "chair, armchair, stool, nightstand, side table, ottoman, toilet, guitar",
    Size(0.6, 2.0): "coffee table, file cabinet, radiator, water cooler",
    Size(0.55, 8.0): "table, cabinet, door",
    Size(1.0, 6.0): "sofa, bench, desk, dining table, kitchen counter, tv cabinet, bathtub",
    Size(1.0, 4.0, 0.8): "refrigerator, wardrobe, bookcase, coat rack",
    Size(1.6, 3.0): "bed",
}


@lru_cache(maxsize=4096)
def size_of(noun: str) -> Size | None:
    """None for a thing that is not listed, or that comes in every size, as plants do."""
    for size, names in _SIZES.items():
        if any(noun_match(noun, name) == SAME for name in items(names)):
            return size
    return None
