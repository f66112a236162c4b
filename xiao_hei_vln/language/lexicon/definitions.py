"""What to tell a model about labels that overlap, so that one object gets one name."""

from __future__ import annotations

from collections.abc import Sequence

from xiao_hei_vln.language.lexicon import SAME, noun_match

_DEFINITIONS = {
    "picture": "any framed image or artwork",
    "painting": "painted artwork",
    "photo": "a small framed photograph, mostly standing on furniture",
    "potted plant": "the plant with its pot",
    "plant": "with its pot, if it has one",
    "flower": "cut flowers, without their vase",
    "vase": "not a plant's pot",
    "bowl": "a dish, not a plant's pot",
    "jar": "has a lid",
    "cup": "also a mug",
    "table": "of any kind not listed",
    "coffee table": "low, in front of a sofa",
    "side table": "small, beside a seat",
    "dining table": "full height, with chairs round it",
    "desk": "a table to work at",
    "nightstand": "beside a bed",
    "cabinet": "has doors or drawers",
    "tv cabinet": "under a TV",
    "wardrobe": "a tall cabinet for clothes",
    "shelf": "open, with no doors",
    "bookcase": "open shelves with books",
    "chair": "seats one, and has a back",
    "armchair": "an upholstered chair with arms",
    "sofa": "seats two or more",
    "stool": "a seat with no back",
    "ottoman": "an upholstered footrest",
    "pillow": "a loose cushion, not part of a seat",
    "lamp": "shade and base together",
    "monitor": "a computer's screen",
    "book": "one box each, if they can be told apart",
    "door": "the leaf",
    "door frame": "the surround of a doorway",
}


def definitions(labels: Sequence[str]) -> dict[str, str]:
    """For those that have one, in the given order."""
    return {
        label: meaning
        for label in labels
        for name, meaning in _DEFINITIONS.items()
        if label == name or (label not in _DEFINITIONS and noun_match(label, name) == SAME)
    }
