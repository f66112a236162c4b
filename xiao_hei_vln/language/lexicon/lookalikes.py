"""The labels to give a detector. It calls a thing by the best name it has, however poor."""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import KNOWN_NOUNS, LOOSE, SAME, noun_match
from xiao_hei_vln.language.task import Task


def detector_labels(task: Task) -> list[str]:
    """The task's nouns, then the plainer names that they end in."""
    labels = task.nouns()
    for other in [other for noun in labels for other in _plainer(noun)]:
        if all(noun_match(label, other) < SAME for label in labels):
            labels.append(other)
    return labels


def _plainer(noun: str) -> list[str]:
    """Asked only for armchairs, a detector finds every chair to be one."""
    endings = (noun[start:] for start in range(1, len(noun)))
    return [end for end in endings if end in KNOWN_NOUNS and noun_match(noun, end) == LOOSE]
