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


def names(label: str) -> tuple[str, ...]:
    """The ways to put a label to a detector."""
    label = " ".join(label.lower().replace("_", " ").split()) or label
    if ornament := _ORNAMENT.fullmatch(label):
        return tuple(dict.fromkeys((label, f"{ornament[1]} statue", f"{ornament[1]} figurine")))
    return captions(label)


def distractors(labels: Sequence[str]) -> list[str]:
    """The distractors that cannot be another name, or a wider one, for an asked-for label."""
    taken = {word for label in labels for word in _head_nouns(label)}
    return [label for label in DISTRACTORS if taken.isdisjoint(_head_nouns(label))]


def phrases(labels: Sequence[str]) -> tuple[list[str], list[list[int]]]:
    """All that a model is asked, and the places in it of each label's names, then distractor's."""
    groups = [*map(names, labels), *((label,) for label in distractors(labels))]
    asked = list(dict.fromkeys(name for some in groups for name in some))
    return asked, [[asked.index(name) for name in some] for some in groups]


def _head_nouns(label: str) -> set[str]:
    heads = {name.split()[-1].removesuffix("s") for name in (label.lower(), *names(label))}
    return heads | {"sculpture"} if _ORNAMENT.fullmatch(label.lower()) else heads
