"""The agent's one lexicon: how well a noun fits a label, and what a name tells about a thing.

The names are in `nouns`, the sizes in `language.dimensions` and the other facts in `things`. Every
question about a name is asked here, so that all its spellings and synonyms get the same answer.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from xiao_hei_vln.language import dimensions
from xiao_hei_vln.language.lexicon import nouns, things
from xiao_hei_vln.language.lexicon.inflect import plural, singular
from xiao_hei_vln.language.lexicon.spelling import Speller

SAME, KIND_OF, LOOSE, DISTANT = 1.0, 0.9, 0.6, 0.35

_SPELLING = {other: name for name, others in nouns.SPELLINGS.items() for other in others}
_SYNONYM = {other: name for name, others in nouns.SYNONYMS.items() for other in others}
_ROOM = {other: name for name, others in nouns.ROOMS.items() for other in (name, *others)}

KNOWN_NOUNS = frozenset(
    [*nouns.OTHER_NOUNS, *nouns.NOT_KINDS, *nouns.LIKENESSES, *_ROOM, *dimensions.PROPORTIONS]
    + [name for names in dimensions.LEAST_SIDES.values() for name in names]
    + [name for room in things.ROOM_KINDS.values() for name in room.landmarks + room.contents]
    + [name for whole, parts in things.PARTS.items() for name in (whole, *parts)]
    + [name for group in nouns.NEIGHBOURS for name in group]
    + [
        name
        for table in (nouns.SPELLINGS, nouns.SYNONYMS, nouns.KINDS)
        for key, values in table.items()
        for name in (key, *values)
    ]
)
NOUN_WORDS = frozenset(
    word
    for noun in KNOWN_NOUNS | nouns.COLLECTIVES | nouns.PORTIONS
    for form in (noun, plural(noun))
    for word in form.split()
)
_SPELLER = Speller(NOUN_WORDS)


def _rewrite(name: str, table: dict[str, str]) -> str:
    """Replace the longest listed run of words at each place, from left to right."""
    words, result = name.split(), []
    while words:
        runs = (" ".join(words[:length]) for length in (3, 2, 1))
        run = next((run for run in runs if run in table or run in KNOWN_NOUNS), words[0])
        result.append(table.get(run, run))
        words = words[len(run.split()) :]
    return " ".join(result)


def standard_noun(words: str) -> str:
    """Singular, and in its usual spelling."""
    head, _, rest = words.partition(" of ")
    if rest and singular(head) in nouns.COLLECTIVES | nouns.PORTIONS:
        words = rest
    return _rewrite(singular(words), _SPELLING)


def is_known(noun: str) -> bool:
    return noun in KNOWN_NOUNS or any(word in KNOWN_NOUNS for word in noun.split())


@lru_cache(maxsize=8192)
def _concept(name: str) -> str:
    words = re.findall(r"[^\W\d_]+", name.lower().replace("'", ""))
    name = standard_noun(" ".join(_SPELLER.mend(word) for word in words))
    # Twice, since "television stand" becomes "tv stand" and then "tv cabinet".
    return _rewrite(_rewrite(name, _SYNONYM), _SYNONYM)


def _head(concept: str) -> str:
    return re.split(r" (?:of|with|for) ", concept)[0]


def _turned_round(concept: str) -> str:
    """A bottle of wine is a wine bottle."""
    return " ".join(reversed(concept.split(" of ", 1)))


def _is_kind(special: str, general: str) -> bool:
    head = _head(special)
    if special in nouns.NOT_KINDS:
        return False
    names = (general, *nouns.KINDS.get(general, ()))
    return any(head == name or head.endswith(f" {name}") for name in names)


def _are_neighbours(first: str, second: str) -> bool:
    return any(first in group and second in group for group in nouns.NEIGHBOURS)


@lru_cache(maxsize=65536)
def noun_match(noun: str, label: str) -> float:
    """1 for the same thing, 0.9 for a kind of it, 0.6 or 0.35 for what it might mean, else 0.

    "table" fits the label "coffee table" at 0.9, and "coffee table" fits "table" at 0.6.
    """
    asked, found = _concept(noun), _concept(label)
    if not asked or not found:
        return 0.0
    if asked == found or asked.replace(" ", "") == found.replace(" ", ""):
        return SAME
    if asked == _turned_round(found) or found == _turned_round(asked):
        return SAME
    if asked == "object":
        return 0.0 if found in ("wall", "floor", "ceiling", "unknown") else KIND_OF
    if _is_kind(found, asked):
        return KIND_OF
    asked_rest, _, asked_head = _head(asked).rpartition(" ")
    found_rest, _, found_head = _head(found).rpartition(" ")
    if found_head in nouns.LIKENESSES:
        subject = asked_rest if asked_head in nouns.LIKENESSES else asked
        if subject and (found_rest == subject or found_rest.endswith(f" {subject}")):
            return KIND_OF
    if _is_kind(asked, found) or _are_neighbours(asked, found):
        return LOOSE
    if set(asked.split()) < set(found.split()) and asked_rest:
        return LOOSE
    if asked in nouns.NOT_KINDS or found in nouns.NOT_KINDS:
        return 0.0
    if asked_head == found_head and asked_rest and found_rest:
        # Two named kinds differ, but a "wooden table" may be any table.
        both_named = asked in KNOWN_NOUNS or asked_head in nouns.LIKENESSES
        return DISTANT if both_named else LOOSE
    return DISTANT if _are_neighbours(asked_head, found_head) else 0.0


@lru_cache(maxsize=65536)
def part_match(noun: str, label: str) -> bool:
    """Whether one may name a part of the other, as "tv screen" and "headboard" do."""
    asked, found = _concept(noun), _concept(label)
    for one, other in ((asked, found), (found, asked)):
        if any(noun_match(word, other) >= KIND_OF for word in one.split()[:-1]):
            return True
        for whole, parts in things.PARTS.items():
            if noun_match(whole, one) >= KIND_OF and _is_one_of(other, parts, KIND_OF):
                return True
    return False


def words_beyond(noun: str, label: str) -> str:
    """The words of a noun that a label does not vouch for: "oak", of "oak table" and "table"."""
    words = noun.split()
    if noun_match(noun, label) >= KIND_OF or len(words) == 1:
        return ""
    return " ".join(word for word in words if not noun_match(word, label))


def _is_one_of(name: str, names: Iterable[str], least: float = SAME) -> bool:
    return any(noun_match(listed, name) >= least for listed in names)


@lru_cache(maxsize=16384)
def has_trait(name: str, trait: things.Trait) -> bool:
    """Whether such a thing stands, hangs or is shaped that way: `has_trait("rug", "round")`."""
    return _is_one_of(name, things.TRAITS[trait], KIND_OF)


@lru_cache(maxsize=4096)
def least_side(name: str) -> float | None:
    """None for a thing that is not listed, or that comes in every size, as plants do."""
    listed = dimensions.LEAST_SIDES.items()
    return next((metres for metres, names in listed if _is_one_of(name, names)), None)


@lru_cache(maxsize=4096)
def proportions_of(name: str) -> dimensions.Proportions | None:
    listed = dimensions.PROPORTIONS.items()
    return next((usual for other, usual in listed if _is_one_of(name, [other])), None)


@lru_cache(maxsize=4096)
def forms_of(name: str) -> tuple[int, ...]:
    """The rows of `dimensions.FORMS` for a name and its kinds, or else for what it is a kind of."""

    def rows(fits: Callable[[str], bool]) -> tuple[int, ...]:
        forms = enumerate(dimensions.FORMS)
        return tuple(row for row, form in forms if any(map(fits, form.names)))

    return rows(lambda listed: noun_match(name, listed) >= KIND_OF) or rows(
        lambda listed: noun_match(listed, name) >= KIND_OF
    )


def landmarks_for(names: Iterable[str]) -> list[str]:
    """Large furniture that the things named usually share a room with."""
    found = [
        landmark
        for name in names
        for kind, room in things.ROOM_KINDS.items()
        if room_kind(name) == kind or _is_one_of(name, room.contents)
        for landmark in room.landmarks
    ]
    return list(dict.fromkeys(found))


def other_names(name: str, most: int = 2) -> list[str]:
    """The commonest synonyms of a name, or the plainer name that it is a kind of."""
    concept = _concept(name)
    kinds = [general for general, special in nouns.KINDS.items() if concept in special]
    names = [concept, *nouns.SYNONYMS.get(concept, ()), *kinds]
    return [other for other in names if other != name][:most]


def room_kind(name: str) -> str | None:
    """The usual name of the kind of room, if that is what the name means."""
    return _ROOM.get(singular(name.lower().replace("_", " ")))


def room_landmarks(kinds: Iterable[str]) -> list[str]:
    """What to look for to tell these kinds of room from the others."""
    kinds = [kind for kind in kinds if kind in things.ROOM_KINDS or kind == "corridor"]
    others = [room.landmarks[0] for room in things.ROOM_KINDS.values()] if kinds else []
    return list(dict.fromkeys(landmarks_for(kinds) + others))


@lru_cache(maxsize=4096)
def room_evidence(label: str) -> tuple[str, float, bool] | None:
    """The kind of room that such a thing speaks for, how strongly, and whether as a landmark."""
    for kind, room in things.ROOM_KINDS.items():
        if _is_one_of(label, room.landmarks, KIND_OF):
            return kind, room.weight, True
    for kind, room in things.ROOM_KINDS.items():
        if _is_one_of(label, room.contents):
            return kind, room.weight / 4, False
    return None


@lru_cache(maxsize=4096)
def captions(name: str) -> tuple[str, ...]:
    """What the captions that a detector has learnt from call such a thing."""
    for word, spelt_out in things.SPELT_OUT.items():
        if _is_one_of(name, [word]):
            return spelt_out
    row = next((row for row in things.CAPTIONS if _is_one_of(name, row)), ())
    return row if name in row else (name, *row)
