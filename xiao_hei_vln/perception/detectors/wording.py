"""What a detector is asked about: a label's everyday names, and the labels that compete with it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from xiao_hei_vln.language.lexicon import captions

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
# A plain frame resolves the clutter of a desk or a shelf, which then competes too.
SMALL_DISTRACTORS = (
    *("laptop", "tablet", "phone", "computer mouse", "game controller", "tv remote", "camera"),
    *("headphones", "speaker", "printer", "router", "fan", "charger", "cable", "power strip"),
    *("pen", "scissors", "stapler", "tape", "calculator", "paper", "notebook", "folder"),
    *("magazine", "toy", "ball", "can", "jar", "glass", "plate", "kettle", "fruit", "food"),
    *("candle", "tissue box", "basket", "shoe", "hat", "clothes", "umbrella", "wallet", "keys"),
    *("glasses", "watch", "tool", "brush", "soap"),
)


def names(label: str) -> tuple[str, ...]:
    """The ways to put a label to a detector."""
    label = " ".join(label.lower().replace("_", " ").split()) or label
    if ornament := _ORNAMENT.fullmatch(label):
        return tuple(dict.fromkeys((label, f"{ornament[1]} statue", f"{ornament[1]} figurine")))
    return captions(label)


def distractors(labels: Sequence[str], rivals: Sequence[str] = DISTRACTORS) -> list[str]:
    """The distractors that cannot be another name, or a wider one, for an asked-for label."""
    taken = {word for label in labels for word in _head_nouns(label)}
    return [label for label in rivals if taken.isdisjoint(_head_nouns(label))]


def phrases(
    labels: Sequence[str], rivals: Sequence[str] = DISTRACTORS
) -> tuple[list[str], list[list[int]]]:
    """All that a model is asked, and the places in it of each label's names, then distractor's."""
    groups = [*map(names, labels), *((label,) for label in distractors(labels, rivals))]
    asked = list(dict.fromkeys(name for some in groups for name in some))
    return asked, [[asked.index(name) for name in some] for some in groups]


def _head_nouns(label: str) -> set[str]:
    heads = {name.split()[-1].removesuffix("s") for name in (label.lower(), *names(label))}
    return heads | {"sculpture"} if _ORNAMENT.fullmatch(label.lower()) else heads
