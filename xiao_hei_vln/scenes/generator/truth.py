"""What a phrase refers to, with a wide band of doubt between yes and no.

A question is asked only where nothing falls in that band, so its answer does not depend on where
a reader draws the line for "near", or on whether an armchair is a chair.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from xiao_hei_vln.scenes.generator.pieces import Piece

NO, MAYBE, YES = 0, 1, 2
RANK_MARGIN = 0.7
RANK_RATIO = 1.2
RANKINGS = ("closest", "second closest", "farthest")

# For each noun, the other labels that some reader would take it to cover.
_MIGHT_COVER = {
    "armchair": ("chair",),
    "bench": ("ottoman",),
    "book": ("magazine",),
    "bookcase": ("cabinet",),
    "bottle": ("vase",),
    "cabinet": ("tv cabinet", "file cabinet", "dresser", "wardrobe", "nightstand", "bookcase"),
    "chair": ("armchair", "stool"),
    "computer monitor": ("tv", "laptop"),
    "desk": ("dining table",),
    "dresser": ("cabinet", "wardrobe"),
    "file cabinet": ("cabinet",),
    "floor lamp": ("lamp",),
    "lamp": ("floor lamp", "wall lamp", "ceiling light"),
    "magazine": ("book",),
    "nightstand": ("side table",),
    "ottoman": ("stool",),
    "painting": ("picture", "photo"),
    "photo": ("picture", "painting"),
    "picture": ("painting", "photo"),
    "side table": ("nightstand", "coffee table"),
    "stool": ("ottoman",),
    "table": ("desk", "nightstand", "kitchen counter"),
    "tv": ("computer monitor",),
    "tv cabinet": ("cabinet",),
    "wall lamp": ("lamp",),
    "wardrobe": ("cabinet", "dresser"),
}
# The colours that questions use, and those that poor light could turn into them.
LOOKS_LIKE = {
    "black": ("gray", "brown"),
    "blue": ("aqua", "purple"),
    "green": (),
    "red": ("maroon", "orange", "brown"),
    "white": ("gray",),
    "yellow": ("orange",),
}


@dataclass(frozen=True)
class Clause:
    relation: str
    anchors: tuple[Phrase, ...]


@dataclass(frozen=True)
class Phrase:
    """A noun phrase. A ranking clause, if there is one, comes last."""

    noun: str
    color: str | None = None
    clauses: tuple[Clause, ...] = ()
    definite: bool = True

    def where(self, relation: str, *anchors: Phrase) -> Phrase:
        return replace(self, clauses=(*self.clauses, Clause(relation, anchors)))


class Truth:
    """Judges phrases against one scene."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self._matches: dict[Phrase, dict[Piece, int]] = {}

    def matches(self, phrase: Phrase) -> dict[Piece, int]:
        """Each piece that the phrase surely (YES) or perhaps (MAYBE) describes."""
        if phrase not in self._matches:
            self._matches[phrase] = {p: fit for p, fit in self._judge(phrase).items() if fit}
        return self._matches[phrase]

    def singles_out(self, phrase: Phrase, piece: Piece) -> bool:
        """Whether every reading of the phrase means this piece and no other."""
        if self.matches(phrase) != {piece: YES}:
            return False
        if not phrase.clauses or not phrase.clauses[-1].anchors[-1].clauses:
            return True
        # In "the cup on the desk near the door", the cup may be what is near the door.
        *rest, last = phrase.clauses
        (anchor,) = last.anchors
        bare = Clause(last.relation, (replace(anchor, clauses=()),))
        other = replace(phrase, clauses=(*rest, bare, *anchor.clauses))
        return self.matches(other).keys() <= {piece}

    def _judge(self, phrase: Phrase) -> dict[Piece, int]:
        if not phrase.clauses:
            if not phrase.color:
                return {piece: _is_called(piece, phrase.noun) for piece in self._pieces}
            named = self.matches(Phrase(phrase.noun))
            return {p: min(fit, _is_colored(p, phrase.color)) for p, fit in named.items()}
        clause = phrase.clauses[-1]
        candidates = self.matches(replace(phrase, clauses=phrase.clauses[:-1]))
        anchors = [self.matches(anchor) for anchor in clause.anchors]
        if clause.relation in RANKINGS:
            return _rank(clause.relation, candidates, anchors[0])
        return {p: min(fit, _holds(clause.relation, p, anchors)) for p, fit in candidates.items()}


def gap(first: Piece, second: Piece) -> float:
    """The distance between two footprints."""
    return round(first.box.footprint.distance(second.box.footprint), 4)


def on(piece: Piece, anchor: Piece) -> int:
    if piece.host is anchor:
        return YES if piece.mount == "on" else MAYBE
    raised = anchor.box.bottom + 0.1 < piece.box.bottom < anchor.box.top + 0.4
    return MAYBE if raised and _within(piece, anchor, 0.25) else NO


def inside(piece: Piece, anchor: Piece) -> int:
    return YES if piece.host is anchor and piece.mount == "in" else min(MAYBE, on(piece, anchor))


def above(piece: Piece, anchor: Piece) -> int:
    if piece.box.center[2] <= anchor.box.center[2] or not _within(piece, anchor, 0.9):
        return NO
    hung = piece.mount == "wall" and anchor.mount == "floor" and piece.room == anchor.room
    clear = 0.1 < piece.box.bottom - anchor.box.top < 1.2
    return YES if hung and clear and anchor.box.distance_xy(piece.box.xy) < 0.1 else MAYBE


def near(piece: Piece, anchor: Piece) -> int:
    if not _within(piece, anchor, 2.0):
        return NO
    beside = piece.room == anchor.room and piece.host is not anchor and anchor.host is not piece
    level = abs(piece.box.bottom - anchor.box.bottom) < 0.5
    close = math.dist(piece.box.center, anchor.box.center) < 1.5 and gap(piece, anchor) < 0.6
    return YES if beside and level and close else MAYBE


def between(piece: Piece, first: Piece, second: Piece) -> int:
    (ax, ay), (bx, by), (x, y) = first.box.xy, second.box.xy, piece.box.xy
    length = math.hypot(bx - ax, by - ay)
    if length < 0.01 or piece in (first, second):
        return NO
    along = ((x - ax) * (bx - ax) + (y - ay) * (by - ay)) / length**2
    aside = abs((x - ax) * (by - ay) - (y - ay) * (bx - ax)) / length
    if not -0.1 < along < 1.1 or aside > max(1.5, length / 2):
        return NO
    together = all(
        (p.room, p.mount, p.host) == (piece.room, piece.mount, piece.host) for p in (first, second)
    )
    return YES if together and 0.25 < along < 0.75 and aside < 0.3 and length < 5 else MAYBE


RELATIONS: dict[str, Callable[[Piece, Piece], int]] = {
    "on": on,
    "in": inside,
    "above": above,
    "below": lambda piece, anchor: above(anchor, piece),
    "with": lambda piece, anchor: on(anchor, piece),
    "near": near,
}


def _within(first: Piece, second: Piece, reach: float) -> bool:
    return first.rect.grown(reach + 0.01).overlaps(second.rect) and gap(first, second) <= reach


def _is_called(piece: Piece, noun: str) -> int:
    if piece.label == noun or (noun == "table" and piece.label.endswith(" table")):
        return YES
    return MAYBE if piece.label in _MIGHT_COVER.get(noun, ()) else NO


def _is_colored(piece: Piece, color: str) -> int:
    return YES if piece.color == color else MAYBE if piece.color in LOOKS_LIKE[color] else NO


def _holds(relation: str, piece: Piece, anchors: list[dict[Piece, int]]) -> int:
    if relation == "between":
        fits = [
            min(first_fit, second_fit, between(piece, first, second))
            for first, first_fit in anchors[0].items()
            for second, second_fit in anchors[1].items()
        ]
    else:
        test = RELATIONS[relation]
        fits = [min(fit, test(piece, a)) for a, fit in anchors[0].items() if a is not piece]
    return max(fits, default=NO)


def _rank(
    ranking: str, candidates: dict[Piece, int], anchors: dict[Piece, int]
) -> dict[Piece, int]:
    """The clear winner by every usual measure of distance, or else doubt about them all."""
    doubt = dict.fromkeys(candidates, MAYBE)
    place = 1 if ranking == "second closest" else 0
    if list(anchors.values()) != [YES] or anchors.keys() & candidates.keys():
        return doubt
    if len(candidates) < place + 2:
        return candidates if len(candidates) == 1 and not place else doubt
    (anchor,) = anchors
    leaders = []
    for measure in (_centres, _centres_xy, gap):
        distance = partial(measure, anchor)
        order = sorted(candidates, key=distance, reverse=ranking == "farthest")
        for pair in pairwise(order[: place + 2]):
            low, high = sorted(map(distance, pair))
            if high < max(low + RANK_MARGIN, low * RANK_RATIO):
                return doubt
        leaders.append(order[: place + 1])
    winner = leaders[0][-1]
    # A reader may look only in the anchor's room, so that must not change the answer.
    local = sum(piece.room == anchor.room for piece in candidates)
    strayed = any(piece.room != anchor.room for piece in leaders[0])
    if strayed and (ranking != "farthest" or local > 1):
        return doubt
    if leaders.count(leaders[0]) < 3 or any(candidates[piece] != YES for piece in leaders[0]):
        return doubt
    return {winner: YES}


def _centres(first: Piece, second: Piece) -> float:
    return math.dist(first.box.center, second.box.center)


def _centres_xy(first: Piece, second: Piece) -> float:
    return math.dist(first.box.xy, second.box.xy)
