"""Noun phrases out of parts of a line, and the tasks that find what they name."""

from __future__ import annotations

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.lexicon import is_known, room_kind
from xiao_hei_vln.language.parse import parse_phrase
from xiao_hei_vln.language.task import SURROUNDINGS, Phrase, Task

_ANYTHING = "the box"  # a noun on which a predicate is hung for parsing


def phrase_of(words: str, *, known: bool = False) -> Phrase | None:
    """None unless the grammar reads every word, and if asked the lexicon knows every noun."""
    try:
        phrase = parse_phrase(words)
    except InputError:
        return None
    return phrase if not known or all(map(is_familiar, phrase.walk())) else None


def is_familiar(phrase: Phrase) -> bool:
    return bool(is_known(phrase.noun) or room_kind(phrase.noun) or phrase.noun in SURROUNDINGS)


def predicate_of(words: str) -> Phrase | None:
    """Colours or relations, as a phrase whose own noun means nothing."""
    for text in (f"{_ANYTHING} {words}", _ANYTHING.replace(" ", f" {words} ")):
        phrase = phrase_of(text)
        if phrase and phrase.noun == "box" and not (phrase.qualities or phrase.size):
            is_placed = bool(phrase.clauses) and all(each.anchors for each in phrase.clauses)
            if is_placed or (phrase.colors and not phrase.clauses):
                return phrase
    return None


def one_of(phrase: Phrase) -> Task:
    return Task(kind="object_reference", target=phrase.model_copy(update={"plural": False}))


def all_of(phrase: Phrase) -> Task:
    return Task(kind="numerical", target=phrase.model_copy(update={"plural": True, "number": None}))
