"""Which objects a noun may mean, and how surely."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.grounding.fit import HOLDS
from xiao_hei_vln.grounding.layout import Layout, Rows
from xiao_hei_vln.grounding.priors import typical_size
from xiao_hei_vln.language.lexicon import (
    DISTANT,
    KIND_OF,
    KNOWN_NOUNS,
    LOOSE,
    SAME,
    noun_match,
    part_match,
    room_kind,
    words_beyond,
)
from xiao_hei_vln.language.task import START

# A detector splits its votes between names that overlap, such as "photo" and "picture".
_OVERLAPPING = 2.0


class Named(NamedTuple):
    """Where near names stand in, `support` is below 1 and `unused` is what they leave out."""

    rows: Rows
    named: np.ndarray
    support: float = 1.0
    unused: tuple[str, ...] = ()


class Namer:
    """`nouns` are all that the task names. A label that one of them claims stands in for none."""

    def __init__(self, scene: Layout, nouns: Iterable[str]) -> None:
        self._scene = scene
        self._nouns = set(nouns)
        self._known: dict[str, Named] = {}
        self._with_rivals = [row for row, item in enumerate(scene.objects) if item.other_labels]

    def name(self, noun: str) -> Named:
        if noun not in self._known:
            is_place = noun == START or room_kind(noun)
            self._known[noun] = self._place(noun) if is_place else self._thing(noun)
        return self._known[noun]

    def _place(self, noun: str) -> Named:
        scene, kind = self._scene, room_kind(noun) or noun
        rows = [
            row
            for row in np.flatnonzero(scene.is_place).tolist()
            if scene.objects[row].label == kind
        ]
        if kind == "room":
            rows = list(scene.rooms)
        whole = [row for row in rows if row not in scene.rooms or not scene.rooms[row].nook]
        found = np.array(whole or rows, dtype=int)
        return Named(found, np.ones(len(found)), 1.0 if whole or not rows else 0.7)

    def _thing(self, noun: str) -> Named:
        scene = self._scene
        strong, loose = np.zeros((2, len(scene.objects)))
        spare = np.zeros(len(scene.objects), dtype=bool)
        matches = {label: noun_match(noun, label) for label in scene.rows_by_label}
        if max(matches.values(), default=0.0) < LOOSE:
            matches = {label: max(m, _by_part(noun, label)) for label, m in matches.items()}
        for label, members in scene.rows_by_label.items():
            if match := matches[label]:
                # An object's own label applies unless the map has real doubts.
                belief = [min(1.0, 0.45 + scene.objects[row].label_confidence) for row in members]
                into = strong if match >= KIND_OF else loose
                into[members] = np.array(belief) * (
                    0.8 + 0.2 * match if match >= KIND_OF else match
                )
                spare[members] = not any(noun_match(n, label) >= KIND_OF for n in self._nouns)
        for row in self._with_rivals:
            item = scene.objects[row]
            for label, chance in item.other_labels.items():
                if chance >= 0.03 and noun_match(noun, label) >= KIND_OF:
                    gain = _OVERLAPPING if noun_match(noun, item.label) else 1.0
                    strong[row] = min(1.0, strong[row] + gain * chance)
        support, unused = 1.0, ""
        if not (strong * scene.trust >= HOLDS).any() and (loose * spare).any():
            # No label is the noun, so the nearest names that the task does not use stand in.
            best = (loose * spare).max()
            support = 0.7 if best >= LOOSE else 0.4
            strong = np.maximum(
                strong, (loose * spare >= 0.9 * best) * (0.9 if best >= 0.5 else 0.45)
            )
            unused = words_beyond(noun, scene.objects[int((loose * spare).argmax())].label)
        # A scene file's labels are somebody else's words, where a detector was given ours.
        named = np.maximum(strong, np.where(scene.is_given, 0.8, 0.35) * loose**2) * scene.trust
        rows = np.flatnonzero(named > 0)
        # Size tells a dining table from the other tables where the labels do not.
        unusual = (0.1 if support == 1 else 0.6) * (1 - typical_size(scene, rows, noun))
        return Named(rows, named[rows] * (1 - unusual), support, (unused,) if unused else ())

    def with_rivals(self, noun: str) -> np.ndarray:
        """Who describes "the shelf" has several in mind, so the bookcases may be the others."""
        rows, named, *_ = self.name(noun)
        loose = self._scene.is_given[rows] & (named > 0.25) & (named < HOLDS)
        lonely = (named >= HOLDS).sum() == 1 and loose.sum() > 1
        return np.where(loose & lonely, 0.6, named)

    def exactness(self, noun: str, rows: Rows) -> np.ndarray:
        """An exact label beats a kindred one, and clearly so if there are several to tell apart."""
        scene = self._scene
        exact = np.array([noun_match(noun, scene.objects[row].label) == SAME for row in rows], bool)
        kindred = ~exact & scene.is_given[rows] & (self.name(noun).named >= HOLDS)
        return np.where(kindred, (1.0, 0.9, 0.54)[min(int(exact.sum()), 2)], 1.0)


def _by_part(noun: str, label: str) -> float:
    """An unknown "lamp base" is more surely at the lamp than a "tv remote" is at the tv."""
    if noun not in KNOWN_NOUNS and noun_match(noun.split()[-1], label) >= LOOSE:
        return LOOSE  # a "hanging light" is some light
    if not part_match(noun, label):
        return 0.0
    return DISTANT if noun in KNOWN_NOUNS else 0.52
