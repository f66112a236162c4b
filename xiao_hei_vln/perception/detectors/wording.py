"""What a detector is asked about: a label's everyday names, and the labels that compete with it."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Detectors learn from captions. Each row holds names that captions use for one kind of thing.
_SAME_THING = (
    ("sofa", "couch"),
    ("pillow", "cushion", "throw pillow"),
    ("carpet", "rug"),
    ("tv", "television"),
    ("potted plant", "houseplant"),
    ("column", "pillar"),
    ("speaker", "loudspeaker"),
    ("refrigerator", "fridge"),
    ("trash can", "trash bin", "garbage bin", "waste basket"),
    ("night stand", "nightstand", "bedside table"),
    ("tv cabinet", "tv stand", "media console"),
    ("tv remote", "remote control"),
    ("computer monitor", "monitor"),
    ("bookcase", "bookshelf"),
    ("tap", "faucet"),
    ("stairs", "staircase"),
    ("phone", "telephone"),
    ("eye glasses", "eyeglasses"),
    ("quilt", "duvet"),
    ("range hood", "cooker hood"),
    ("focus light", "spot light", "spotlight", "ceiling spotlight", "recessed ceiling light"),
    ("wall lamp", "sconce"),
    ("wall decal", "wall sticker"),
    ("folding screen", "room divider"),
)
# Words that alone mean something else to a detector: every image is a "photo".
_SPELT_OUT = {
    "photo": ("framed photo", "photo frame"),
    "picture": ("picture", "framed picture"),
    "painting": ("painting", "canvas painting"),
    "chess": ("chess set", "chessboard"),
    "mouse": ("computer mouse",),
    "glass": ("drinking glass",),
    "marker": ("marker pen",),
    "file": ("file folder",),
    "map": ("map", "wall map"),
}
_ORNAMENT = re.compile(r"(.+) (?:decoration|figurine|ornament|statue|sculpture)")

# Common things indoors. A box that fits one of these far better is not what was asked for.
DISTRACTORS = (
    *("wall", "floor", "ceiling", "door", "window", "curtain", "carpet", "stairs", "radiator"),
    *("chair", "sofa", "stool", "table", "bed", "cabinet", "shelf", "drawer", "handle", "pillow"),
    *("lamp", "ceiling light", "air vent", "light switch", "picture", "mirror", "clock", "tv"),
    *("computer monitor", "keyboard", "potted plant", "vase", "book", "box", "bottle", "cup"),
    *("bowl", "sculpture", "trash can", "sink", "toilet", "refrigerator", "towel", "bag"),
    *("person", "building", "tree", "sky", "sun", "glare"),
)


def names(label: str) -> tuple[str, ...]:
    """The ways to put a label to a detector."""
    label = " ".join(label.lower().replace("_", " ").split()) or label
    if label in _SPELT_OUT:
        return _SPELT_OUT[label]
    if ornament := _ORNAMENT.fullmatch(label):
        return tuple(dict.fromkeys((label, f"{ornament[1]} statue", f"{ornament[1]} figurine")))
    return next((row for row in _SAME_THING if label in row), (label,))


def distractors(labels: Sequence[str]) -> list[str]:
    """The distractors that cannot be another name, or a wider one, for an asked-for label."""
    taken = {word for label in labels for word in _head_nouns(label)}
    return [label for label in DISTRACTORS if taken.isdisjoint(_head_nouns(label))]


def _head_nouns(label: str) -> set[str]:
    heads = {name.split()[-1].removesuffix("s") for name in (label.lower(), *names(label))}
    return heads | {"sculpture"} if _ORNAMENT.fullmatch(label.lower()) else heads
