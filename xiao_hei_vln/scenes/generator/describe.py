"""Search for phrases that single out one piece."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from random import Random
from typing import TypeVar

from xiao_hei_vln.scenes.generator.pieces import Piece
from xiao_hei_vln.scenes.generator.truth import LOOKS_LIKE, RELATIONS, YES, Phrase, Truth, between

T = TypeVar("T")

# People do not tell these apart by colour.
_UNCOLORED = (
    "window",
    "mirror",
    "potted plant",
    "tv",
    "whiteboard",
    "photo",
    "picture",
    "painting",
)


def shuffled(rng: Random, items: Sequence[T]) -> list[T]:
    return rng.sample(items, len(items))


class Describer:
    """Proposes phrases from what is true by construction, and keeps those that `Truth` passes."""

    def __init__(self, rng: Random, pieces: Sequence[Piece]) -> None:
        self.rng = rng
        self.truth = Truth(pieces)
        self.subjects = [piece for piece in pieces if piece.mount != "shell"]
        self.rooms: dict[int, list[Piece]] = defaultdict(list)
        for piece in self.subjects:
            self.rooms[piece.room].append(piece)

    def name(self, piece: Piece) -> Phrase | None:
        """The noun alone or with a colour, if that is enough."""
        return next((p for p in self.heads(piece) if self.truth.singles_out(p, piece)), None)

    def describe(self, piece: Piece, *, nested: bool = True, ranked: bool = True) -> Phrase | None:
        """A phrase with a clause, which may have a clause of its own if `nested`."""
        searches = [self._related(piece, nested, ranked)]
        if ranked:
            searches.append(self._ranked(piece, ordinal=nested))
        if self.rng.random() < 0.4:
            searches.reverse()
        for search in (self._flanked(piece), *searches):
            for phrase in islice(search, 30):
                if self.truth.singles_out(phrase, piece):
                    return phrase
        return None

    def heads(self, piece: Piece) -> list[Phrase]:
        """The noun, then the noun with its colour."""
        heads = [Phrase(piece.label)]
        if piece.color in LOOKS_LIKE and piece.label not in _UNCOLORED:
            heads.append(Phrase(piece.label, piece.color))
        return heads

    def relations(self, piece: Piece) -> Iterator[tuple[str, Piece]]:
        """What plainly holds between a piece and its neighbours. Mere nearness comes last."""
        around = piece.rect.grown(0.6)
        others = [p for p in self.rooms[piece.room] if p is not piece and around.overlaps(p.rect)]
        others = shuffled(self.rng, [other for other in others if other.label != piece.label])
        for relation, test in RELATIONS.items():
            yield from ((relation, other) for other in others if test(piece, other) == YES)

    def anchors(self, piece: Piece, subject: Piece, nested: bool, ranked: bool) -> Iterator[Phrase]:
        """Ways to speak of `piece` while describing `subject`."""
        name = self.name(piece)
        if nested and (name is None or name.color):
            phrase = self.describe(piece, nested=False, ranked=ranked)
            if phrase and not _mentions(phrase, subject.label):
                yield phrase
        yield name or Phrase(piece.label, definite=False)

    def _related(self, piece: Piece, nested: bool, ranked: bool) -> Iterator[Phrase]:
        nouns = self.heads(piece)
        if piece.label.endswith(" table") and self.rng.random() < 0.6:
            nouns.insert(0, Phrase("table"))
        for relation, other in self.relations(piece):
            if relation == "with":
                anchors = iter(replace(head, definite=False) for head in self.heads(other))
                yield from (noun.where(relation, a) for a in anchors for noun in nouns)
                continue
            for anchor in self.anchors(other, piece, nested, ranked):
                yield from (noun.where(relation, anchor) for noun in nouns)

    def _flanked(self, piece: Piece) -> Iterator[Phrase]:
        peers = [
            p for p in self.rooms[piece.room] if p.mount == piece.mount and p.host is piece.host
        ]
        for first, second in combinations(peers, 2):
            if between(piece, first, second) == YES and first.label != second.label:
                names = [self.name(p) or Phrase(p.label, definite=False) for p in (first, second)]
                yield Phrase(piece.label).where("between", *names)

    def _ranked(self, piece: Piece, ordinal: bool) -> Iterator[Phrase]:
        noun = Phrase(piece.label)
        if list(self.truth.matches(noun).values()).count(YES) < 2:
            return
        rankings = ["closest", "farthest"] if self.rng.random() < 0.7 else ["farthest", "closest"]
        if ordinal and self.rng.random() < 0.15:
            rankings.insert(0, "second closest")
        others = [p for p in shuffled(self.rng, self.rooms[piece.room]) if p is not piece.host]
        names = sorted(filter(None, map(self.name, others)), key=lambda name: bool(name.color))[:6]
        for ranking in rankings:
            yield from (noun.where(ranking, name) for name in names)


def _mentions(phrase: Phrase, noun: str) -> bool:
    return any(anchor.noun == noun for clause in phrase.clauses for anchor in clause.anchors)
