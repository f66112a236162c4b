"""Which objects a noun may mean, and how well each name suits it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.grounding.matching.fit import HOLDS
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows, ramp
from xiao_hei_vln.language.lexicon import (
    DISTANT,
    KIND_OF,
    KNOWN_NOUNS,
    LOOSE,
    SAME,
    noun_match,
    part_match,
    proportions_of,
    room_kind,
    words_beyond,
)
from xiao_hei_vln.language.task import START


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
        self._rows: dict[str, Rows] = {}
        self._known: dict[tuple[str, bytes], Named] = {}
        self._with_aliases = [row for row, item in enumerate(scene.objects) if item.other_labels]

    def rows(self, noun: str) -> Rows:
        """All that the noun could mean in any world."""
        if noun not in self._rows:
            if noun == START or room_kind(noun):
                self._rows[noun] = self._place(noun).rows
            else:
                found = set(self._aliased(noun))
                for label, rows in self._scene.rows_by_label.items():
                    found.update(rows if noun_match(noun, label) or _by_part(noun, label) else ())
                self._rows[noun] = np.array(sorted(found), int)
        return self._rows[noun]

    def name(self, noun: str, present: np.ndarray) -> Named:
        """What it means in the world that has the `present` rows."""
        rows = self.rows(noun)
        key = noun, present[rows].tobytes()
        if key not in self._known:
            is_place = noun == START or room_kind(noun)
            named = self._place(noun) if is_place else self._thing(noun, rows[present[rows]])
            self._known[key] = named
        return self._known[key]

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

    def _aliased(self, noun: str) -> dict[int, float]:
        """By row, what its aliases add to its fit. Names that overlap vouch for each other."""
        found = {}
        for row in self._with_aliases:
            item = self._scene.objects[row]
            fit = sum(
                p for name, p in item.other_labels.items() if noun_match(noun, name) >= KIND_OF
            )
            if fit:
                found[row] = fit * (2 if noun_match(noun, item.label) else 1)
        return found

    def _thing(self, noun: str, rows: Rows) -> Named:
        labels = [self._scene.objects[row].label for row in rows.tolist()]
        matches = {label: noun_match(noun, label) for label in labels}
        if max(matches.values(), default=0.0) < LOOSE:
            matches = {label: max(m, _by_part(noun, label)) for label, m in matches.items()}
        match, aliased = np.array([matches[label] for label in labels]), self._aliased(noun)
        strong = np.where(match >= KIND_OF, 0.8 + 0.2 * match, 0.0)
        strong = np.minimum(strong + [aliased.get(row, 0.0) for row in rows.tolist()], 1.0)
        loose = np.where(match < KIND_OF, match, 0.0)
        support, unused = 1.0, ""
        if not (strong >= HOLDS).any():
            # No label is the noun, so the nearest names that the task does not use stand in.
            spare = loose * [not self._is_claimed(label) for label in labels]
            if best := spare.max(initial=0.0):
                support = 0.7 if best >= LOOSE else 0.4
                strong = np.maximum(strong, (spare >= 0.9 * best) * (0.9 if best >= 0.5 else 0.45))
                unused = words_beyond(noun, labels[int(spare.argmax())])
        named = np.maximum(strong, 0.8 * loose**2)
        rows, named = rows[named > 0], named[named > 0]
        # Size tells a dining table from the other tables where the labels do not.
        unusual = (0.1 if support == 1 else 0.6) * (1 - _typical_size(self._scene, rows, noun))
        return Named(rows, named * (1 - unusual), support, (unused,) if unused else ())

    def _is_claimed(self, label: str) -> bool:
        return any(noun_match(noun, label) >= KIND_OF for noun in self._nouns)


def with_near_names(named: np.ndarray) -> np.ndarray:
    """`named`, with near names let in if only one object has the noun.

    A description implies several to tell apart: "the left shelf" may be among bookcases.
    """
    loose = (named > 0.25) & (named < HOLDS)
    lonely = (named >= HOLDS).sum() == 1 and loose.sum() > 1
    return np.where(loose & lonely, 0.6, named)


def exactness(scene: Layout, noun: str, rows: Rows, named: np.ndarray) -> np.ndarray:
    """An exact label beats a kindred one, and clearly so if there are several to tell apart."""
    exact = np.array([noun_match(noun, scene.objects[row].label) == SAME for row in rows], bool)
    return np.where(~exact & (named >= HOLDS), (1.0, 0.9, 0.54)[min(int(exact.sum()), 2)], 1.0)


def _typical_size(scene: Layout, rows: Rows, noun: str) -> np.ndarray:
    """1 for the usual size of what the noun names, or if it has none, falling to 0."""
    fit = np.ones(len(rows))
    if usual := proportions_of(noun):
        sizes = 2 * scene.half_long[rows], scene.top[rows]
        for size, (least, most) in zip(sizes, usual, strict=True):
            fit *= ramp(size, 0.65 * least, least) * ramp(size, 1.4 * most, most)
    return fit


def _by_part(noun: str, label: str) -> float:
    """An unknown "lamp base" is more surely at the lamp than a "tv remote" is at the tv."""
    if noun not in KNOWN_NOUNS and noun_match(noun.split()[-1], label) >= LOOSE:
        return LOOSE  # a "hanging light" is some light
    if not part_match(noun, label):
        return 0.0
    return DISTANT if noun in KNOWN_NOUNS else 0.52
