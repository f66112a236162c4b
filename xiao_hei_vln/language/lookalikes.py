"""The labels to give a detector. It calls a thing by the best name it has, however poor."""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import KNOWN_NOUNS, LOOSE, SAME, noun_match
from xiao_hei_vln.language.task import Task

# Things that pass for the noun unless they have a name of their own. Pairs that people cannot tell
# apart either, such as picture and painting, are left out: a second name would split the evidence.
_PASS_FOR = {
    "potted plant": ("flower",),
    "plant": ("flower",),
    "flower": ("potted plant",),
    "photo": ("painting",),
    "painting": ("photo",),
    "table": ("desk", "nightstand"),
    "desk": ("table",),
    "cabinet": ("wardrobe",),
    "wardrobe": ("cabinet",),
    "dresser": ("cabinet",),
    "shelf": ("bookcase",),
    "bookcase": ("shelf",),
    "stool": ("ottoman",),
    "ottoman": ("stool",),
    "tv": ("monitor",),
    "laptop": ("computer",),
    "magazine": ("newspaper",),
    "newspaper": ("magazine",),
    "lantern": ("lamp",),
    "jar": ("vase",),
}


def detector_labels(task: Task) -> list[str]:
    """The task's nouns, then their lookalikes."""
    labels = task.nouns()
    for other in [other for noun in labels for other in _lookalikes(noun)]:
        if all(noun_match(label, other) < SAME for label in labels):
            labels.append(other)
    return labels


def _lookalikes(noun: str) -> list[str]:
    # Asked only for armchairs or coffee tables, a detector finds every chair and table to be one.
    endings = (noun[start:] for start in range(1, len(noun)))
    plainer = [end for end in endings if end in KNOWN_NOUNS and noun_match(noun, end) == LOOSE]
    listed = (others for name, others in _PASS_FOR.items() if noun_match(noun, name) == SAME)
    return [*plainer, *next(listed, ())]
