"""Counts and references."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from xiao_hei_vln.messages import QuestionType
from xiao_hei_vln.scenes.generator import wording
from xiao_hei_vln.scenes.generator.describe import Describer, shuffled
from xiao_hei_vln.scenes.generator.pieces import Piece
from xiao_hei_vln.scenes.generator.truth import MAYBE, YES, Phrase
from xiao_hei_vln.scenes.generator.walkway import Walkway

# Whatever is asked about can be looked at from this near.
VIEWING_RANGE = 2.0

_COUNTS = (
    "How many {things} are {where}?",
    "How many {things} are {where}?",
    "How many {things} are there {where}?",
    "Count the {things} {where}.",
    "Count the number of {things} {where}.",
)
_COUNTS_WITH = ("How many {things} have {what} on them?", "Count the {things} with {what} on them.")
_REFERENCES = ("Find {}.", "Find {}.", "Find {}.", "{}.", "Locate {}.", "Show me {}.")


class Question(NamedTuple):
    type: QuestionType
    text: str
    answer: Any


def count(describer: Describer, walkway: Walkway) -> Question | None:
    """A count, usually of two or more, and often of only some of the things of that name."""
    rng = describer.rng
    wanted = rng.choice([1, 2, 2, 2, 2, 3])
    lenient = rng.random() < 0.4
    best: tuple[tuple[int, bool], Phrase, int] | None = None
    for phrase in _countable(describer):
        found = describer.truth.matches(phrase)
        if not found or MAYBE in found.values() or not _in_view(list(found), walkway):
            continue
        selective = len(found) < len(describer.truth.matches(Phrase(phrase.noun)))
        merit = min(len(found), wanted), selective or len(found) > 2 or lenient
        if best is None or merit > best[0]:
            best = merit, phrase, len(found)
        if merit == (wanted, True):
            break
    if best is None:
        return None
    _, phrase, value = best
    things, (clause,) = wording.head(rng, phrase, plural=True), phrase.clauses
    if clause.relation == "with":
        what = wording.noun_phrase(rng, clause.anchors[0])
        text = rng.choice(_COUNTS_WITH).format(things=things, what=what)
    else:
        text = rng.choice(_COUNTS).format(things=things, where=wording.predicate(rng, clause))
    return Question("numerical", text, value)


def references(describer: Describer, walkway: Walkway, thin: Sequence[bool]) -> Iterator[Question]:
    """One reference for each entry of `thin`, which says whether its target is thin or flat."""
    rng = describer.rng
    asked: list[str] = []
    for wanted in thin:
        targets = [p for p in describer.subjects if p.is_thin == wanted and p.label not in asked]
        targets = shuffled(rng, targets)
        # Targets that share their name with another come first, so that the clause matters.
        if rng.random() < 0.85:
            targets.sort(key=lambda piece: not _has_namesake(describer, piece))
        # Most thin things hang on walls, so those that lie or stand on furniture get a turn.
        if wanted and rng.random() < 0.35:
            targets.sort(key=lambda piece: piece.mount == "wall")
        for target in targets:
            phrase = describer.describe(target)
            if phrase and _in_view([target], walkway):
                asked.append(target.label)
                text = rng.choice(_REFERENCES).format(wording.noun_phrase(rng, phrase))
                answer = {"object_id": target.object_id, "label": target.label}
                yield Question("object_reference", wording.sentence(text), answer)
                break


def _countable(describer: Describer) -> Iterator[Phrase]:
    rng = describer.rng
    pieces = [piece for piece in describer.subjects if _has_namesake(describer, piece)]
    pieces = shuffled(rng, pieces or describer.subjects)
    # Each name has the same chance, or chairs and books would get most of the questions.
    labels = shuffled(rng, sorted({piece.label for piece in pieces}))
    for piece in sorted(pieces, key=lambda piece: labels.index(piece.label))[:120]:
        heads = describer.heads(piece)
        noun = heads[-1] if rng.random() < 0.3 else heads[0]
        for relation, other in describer.relations(piece):
            if relation == "with":
                yield noun.where(relation, Phrase(other.label, definite=False))
            elif relation != "near" or piece.mount == "floor":
                yield noun.where(relation, next(describer.anchors(other, piece, True, True)))
            break


def _has_namesake(describer: Describer, piece: Piece) -> bool:
    return list(describer.truth.matches(Phrase(piece.label)).values()).count(YES) > 1


def _in_view(pieces: Sequence[Piece], walkway: Walkway) -> bool:
    return all(walkway.can_stop_by(piece, VIEWING_RANGE, walkway.open) for piece in pieces)
