"""Mends small typos, and leaves alone what may be a word that we do not know."""

from __future__ import annotations

import re
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA


class Speller:
    def __init__(self, words: Iterable[str]) -> None:
        self._words = frozenset(words)
        self._by_initial: dict[str, list[str]] = {}
        for word in sorted(self._words):
            self._by_initial.setdefault(word[0], []).append(word)

    def mend(self, word: str) -> str:
        if word in self._words or not 3 <= len(word) <= 24 or not word.isalpha():
            return word
        matches = process.extract(
            word,
            self._by_initial.get(word[0], []),
            scorer=OSA.distance,
            score_cutoff=2 if len(word) >= 10 else 1,
            limit=None,
        )
        ranked = sorted(
            (edits, slip, known.endswith("s") != word.endswith("s"), known)
            for known, edits, _ in matches
            if (slip := _slip(word, known)) is not None
        )
        return ranked[0][-1] if ranked else word


def _slip(typed: str, known: str) -> int | None:
    """How unusual the slip is, or None where a short word is as likely to be another real one."""
    if sorted(typed) == sorted(known):
        return 0
    if len(typed) < 4:
        return None
    if _undoubled(typed) == _undoubled(known):
        return 0
    if len(typed) < len(known):
        return 1
    if typed.endswith(("ed", "er", "y")) and typed.startswith(known):
        return None
    if len(typed) > len(known):
        return 2 if len(known) >= 5 else None
    same_consonants = re.sub("[aeiou]", "a", typed) == re.sub("[aeiou]", "a", known)
    return 3 if len(typed) >= (6 if same_consonants else 7) else None


def _undoubled(word: str) -> str:
    return re.sub(r"(.)\1+", r"\1", word)
