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


class NounMatch(NamedTuple):
    """The rows that a noun means, with the fit of each one's label.

    Where near names stand in, `reliability` is below 1 and `unused` is what they leave out.
    """

    rows: Rows
    label_fit: np.ndarray
    reliability: float = 1.0
    unused: tuple[str, ...] = ()


class Namer:
    """Finds the rows that each of a task's `nouns` means.

    A label that is one of those nouns never stands in for another.
    """

    def __init__(self, scene: Layout, nouns: Iterable[str]) -> None:
        self._scene = scene
        self._nouns = set(nouns)
        self._rows: dict[str, Rows] = {}
        self._known: dict[tuple[str, bytes], NounMatch] = {}
        self._with_aliases = [row for row, item in enumerate(scene.objects) if item.other_labels]

    def rows(self, noun: str) -> Rows:
        """The rows that the noun could mean in any world."""
        if noun not in self._rows:
            if noun == START or room_kind(noun):
                self._rows[noun] = self._places(noun)
            else:
                found = set(self._aliased(noun))
                for label, rows in self._scene.rows_by_label.items():
                    found.update(rows if noun_match(noun, label) or _by_part(noun, label) else ())
                self._rows[noun] = np.array(sorted(found), int)
        return self._rows[noun]

    def name(self, noun: str, present: np.ndarray) -> NounMatch:
        """The rows that the noun means in the world that has the `present` rows."""
        rows = self.rows(noun)
        key = noun, present[rows].tobytes()
        if key not in self._known:
            is_place = noun == START or room_kind(noun)
            rows = rows[present[rows]]
            self._known[key] = self._place(rows) if is_place else self._thing(noun, rows)
        return self._known[key]

    def _places(self, noun: str) -> Rows:
        scene, kind = self._scene, room_kind(noun) or noun
        places = np.flatnonzero(scene.is_place).tolist()
        named = [row for row in places if scene.objects[row].label == kind]
        return np.array(list(scene.rooms) if kind == "room" else named, int)

    def _place(self, rows: Rows) -> NounMatch:
        """A nook stands in only where no whole room has the name."""
        rooms = self._scene.rooms
        whole = np.array([row for row in rows.tolist() if row not in rooms or not rooms[row].nook])
        found = whole if len(whole) else rows
        return NounMatch(found, np.ones(len(found)), 1.0 if len(whole) or not len(rows) else 0.7)

    def _aliased(self, noun: str) -> dict[int, float]:
        """By row, what its aliases add to its fit: twice as much if its label also matches."""
        found = {}
        for row in self._with_aliases:
            item = self._scene.objects[row]
            fit = sum(
                p for name, p in item.other_labels.items() if noun_match(noun, name) >= KIND_OF
            )
            if fit:
                found[row] = fit * (2 if noun_match(noun, item.label) else 1)
        return found

    def _thing(self, noun: str, rows: Rows) -> NounMatch:
        labels = [self._scene.objects[row].label for row in rows.tolist()]
        matches = {label: noun_match(noun, label) for label in labels}
        if max(matches.values(), default=0.0) < LOOSE:
            matches = {label: max(m, _by_part(noun, label)) for label, m in matches.items()}
        match, aliased = np.array([matches[label] for label in labels]), self._aliased(noun)
        strong = np.where(match >= KIND_OF, 0.8 + 0.2 * match, 0.0)
        strong = np.minimum(strong + [aliased.get(row, 0.0) for row in rows.tolist()], 1.0)
        loose = np.where(match < KIND_OF, match, 0.0)
        reliability, unused = 1.0, ""
        if not (strong >= HOLDS).any():
            # No label is the noun, so the nearest names that the task does not use stand in.
            spare = loose * [not self._is_claimed(label) for label in labels]
            if best := spare.max(initial=0.0):
                reliability = 0.7 if best >= LOOSE else 0.4
                strong = np.maximum(strong, (spare >= 0.9 * best) * (0.9 if best >= 0.5 else 0.45))
                unused = words_beyond(noun, labels[int(spare.argmax())])
        label_fit = np.maximum(strong, 0.8 * loose**2)
        rows, label_fit = rows[label_fit > 0], label_fit[label_fit > 0]
        # Size tells a dining table from the other tables where the labels do not.
        unusual = (0.1 if reliability == 1 else 0.6) * (1 - _typical_size(self._scene, rows, noun))
        return NounMatch(rows, label_fit * (1 - unusual), reliability, (unused,) if unused else ())

    def _is_claimed(self, label: str) -> bool:
        return any(noun_match(noun, label) >= KIND_OF for noun in self._nouns)


def with_near_names(label_fit: np.ndarray) -> np.ndarray:
    """`label_fit`, with near names let in if only one object has the noun.

    A description implies several to tell apart: "the left shelf" may be among bookcases.
    """
    loose = (label_fit > 0.25) & (label_fit < HOLDS)
    lonely = (label_fit >= HOLDS).sum() == 1 and loose.sum() > 1
    return np.where(loose & lonely, 0.6, label_fit)


def exact_label_factor(scene: Layout, noun: str, rows: Rows, label_fit: np.ndarray) -> np.ndarray:
    """For each row, a factor below 1 if it has a kindred label and others have the exact one.

    It is lower still if several have the exact one, since the description tells those apart.
    """
    exact = np.array([noun_match(noun, scene.objects[row].label) == SAME for row in rows], bool)
    return np.where(~exact & (label_fit >= HOLDS), (1.0, 0.9, 0.54)[min(int(exact.sum()), 2)], 1.0)


def _typical_size(scene: Layout, rows: Rows, noun: str) -> np.ndarray:
    """1 for the usual size of what the noun names, or if it has none, falling to 0."""
    fit = np.ones(len(rows))
    if usual := proportions_of(noun):
        sizes = 2 * scene.half_long[rows], scene.top[rows]
        for size, (least, most) in zip(sizes, usual, strict=True):
            fit *= ramp(size, 0.65 * least, least) * ramp(size, 1.4 * most, most)
    return fit


def _by_part(noun: str, label: str) -> float:
    """The fit of a label that names a part or the whole of the noun, or its last word.

    It is higher for an unknown noun: a "lamp base" is more surely at the lamp than a "tv remote" is
    at the tv.
    """
    if noun not in KNOWN_NOUNS and noun_match(noun.split()[-1], label) >= LOOSE:
        return LOOSE  # a "hanging light" is some light
    if not part_match(noun, label):
        return 0.0
    return DISTANT if noun in KNOWN_NOUNS else 0.52
