"""Which room a thing belongs in, told by the furniture that marks such a room from its door."""

from __future__ import annotations

from collections.abc import Iterable

from xiao_hei_vln.language.lexicon import SAME, noun_match

# Each room's landmarks, then what is seldom found in any other room.
_ROOMS = (
    (
        ("refrigerator", "kitchen counter"),
        (
            *("kettle", "microwave", "toaster", "oven", "stove", "range hood", "dishwasher"),
            *("coffee machine", "knife rack", "cutting board", "pan", "refrigerator"),
            "kitchen counter",
        ),
    ),
    (("bed",), ("nightstand", "wardrobe", "dresser", "alarm clock", "quilt", "laundry basket")),
    (("sofa",), ("coffee table", "tv", "tv cabinet", "tv remote", "side table", "fireplace")),
    (
        ("desk",),
        ("laptop", "computer", "monitor", "keyboard", "printer", "file cabinet", "whiteboard"),
    ),
    (("toilet", "bathtub"), ("towel", "toilet paper", "soap", "shower", "toothbrush")),
    (("dining table",), ("plate", "tablecloth", "wine glass", "napkin")),
)


def landmarks_for(nouns: Iterable[str]) -> list[str]:
    """Large furniture that the things named usually share a room with."""
    found = [
        landmark
        for noun in nouns
        for landmarks, contents in _ROOMS
        if any(noun_match(noun, name) == SAME for name in contents)
        for landmark in landmarks
    ]
    return list(dict.fromkeys(found))
