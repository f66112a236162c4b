"""Questions about rooms and sides. As with the others, nothing is asked that leaves any doubt."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from xiao_hei_vln.scenes.generator import wording
from xiao_hei_vln.scenes.generator.describe import Describer, shuffled
from xiao_hei_vln.scenes.generator.instructions import STOPPING_RANGE
from xiao_hei_vln.scenes.generator.layout import Plan
from xiao_hei_vln.scenes.generator.pieces import Piece
from xiao_hei_vln.scenes.generator.questions import VIEWING_RANGE, Question
from xiao_hei_vln.scenes.generator.truth import YES, Phrase, gap
from xiao_hei_vln.scenes.generator.walkway import Walkway

_MAIN_PIECE = {
    "living room": "sofa",
    "bedroom": "bed",
    "kitchen": "kitchen counter",
    "office": "desk",
    "dining room": "dining table",
}
_COUNTS = (
    "How many {things} are in the {room}?",
    "How many {things} are there in the {room}?",
    "Count the {things} in the {room}.",
    "In the {room}, how many {things} are there?",
)
_IN_ROOM = ("Find {thing} in the {room}.", "In the {room}, find {thing}.")
_BESIDE = (
    "Find {thing} to the {side} of {anchor}.",
    "Find {thing} on the {side} side of {anchor}.",
    "Facing {anchor}, find {thing} on the {side}.",
    "If you look at {anchor}, it is {thing} to the {side} of it.",
)
_IN_ROW = {
    "left": ("Find the leftmost {noun} on {host}.", "Facing {host}, the {noun} on it on the left."),
    "right": ("Find the rightmost {noun} on {host}.", "Of the {nouns} on {host}, the right one."),
    "middle": ("Find the middle {noun} on {host}.", "Of the {nouns} on {host}, the middle one."),
}
_ROUTES = ("Go to {}.", "Stop at {}."), ("Go to {}, then stop at {}.", "Pass {} and go to {}.")
_CLEAR = 0.25  # metres by which a thing is to one side


class SpatialAsker:
    def __init__(self, describer: Describer, plan: Plan, walkway: Walkway) -> None:
        self._describer, self._rng = describer, describer.rng
        self._plan, self._walkway = plan, walkway
        seeming = [_seeming_kinds(r.kind, describer.rooms[i]) for i, r in enumerate(plan.rooms)]
        self._named = {
            index: room.kind
            for index, room in enumerate(plan.rooms)
            if [i for i, kinds in enumerate(seeming) if room.kind in kinds] == [index]
            and seeming[index] == {room.kind}
        }

    def questions(self) -> list[Question]:
        """One of each kind that the scene can support."""
        kinds = (
            self._room_counts(),
            self._room_references(),
            self._side_references(),
            self._row_references() if self._rng.random() < 0.5 else self._front_references(),
            self._room_routes(),
        )
        return [question for kind in kinds if (question := next(kind, None))]

    def _namesakes(self, piece: Piece) -> dict[Piece, int]:
        return self._describer.truth.matches(Phrase(piece.label))

    def _in_view(self, piece: Piece, reach: float = VIEWING_RANGE) -> bool:
        return self._walkway.can_stop_by(piece, reach, self._walkway.open)

    def _subjects(self) -> list[Piece]:
        """Each name has the same chance, or chairs and books would get most of the questions."""
        pieces = shuffled(self._rng, self._describer.subjects)
        labels = shuffled(self._rng, sorted({piece.label for piece in pieces}))
        return sorted(pieces, key=lambda piece: labels.index(piece.label))

    def _by_room(self) -> Iterator[list[Piece]]:
        """All of one name in a room, where another room has some too."""
        for piece in self._subjects():
            fits = self._namesakes(piece)
            here = [other for other in fits if other.room == piece.room]
            elsewhere = any(fit == YES and other not in here for other, fit in fits.items())
            sure = piece.room in self._named and all(fits[other] == YES for other in here)
            if sure and elsewhere and all(map(self._in_view, here)):
                yield here

    def _room_counts(self) -> Iterator[Question]:
        least = self._rng.choice([1, 2, 2])
        for here in sorted(self._by_room(), key=lambda pieces: len(pieces) < least):
            things = wording.head(self._rng, Phrase(here[0].label), plural=True)
            text = self._rng.choice(_COUNTS).format(things=things, room=self._named[here[0].room])
            yield Question("numerical", text, len(here))

    def _room_references(self) -> Iterator[Question]:
        for piece, *others in self._by_room():
            if not others:
                thing, room = self._the(piece), self._named[piece.room]
                yield _reference(self._rng.choice(_IN_ROOM).format(thing=thing, room=room), piece)

    def _room_routes(self) -> Iterator[Question]:
        lone = [here[0] for here in self._by_room() if len(here) == 1]
        goals = {piece.room: piece for piece in lone if self._in_view(piece, STOPPING_RANGE)}
        if stops := list(goals.values())[:2]:
            places = [f"{self._the(piece)} in the {self._named[piece.room]}" for piece in stops]
            steps = [{"stop" if p is stops[-1] else "near": [p.object_id]} for p in stops]
            text = self._rng.choice(_ROUTES[len(stops) - 1]).format(*places)
            yield Question("instruction_following", text, {"steps": steps, "avoid": []})

    def _the(self, piece: Piece) -> str:
        return wording.noun_phrase(self._rng, Phrase(piece.label))

    def _backed(self) -> Iterator[tuple[Piece, str]]:
        """Pieces that a name singles out and whose front is plain: broad, and backed by a wall."""
        for piece in self._subjects():
            width, depth, _ = piece.box.size
            behind = np.array(piece.box.xy) - piece.box.axes[1] * (depth / 2 + 0.35)
            x0, y0, x1, y1 = self._plan.rooms[piece.room].rect
            backed = not (x0 < behind[0] < x1 and y0 < behind[1] < y1)
            broad = width > max(0.8, 1.4 * depth) or piece.label == "bed"
            if backed and broad and (name := self._describer.name(piece)):
                yield piece, wording.noun_phrase(self._rng, name)

    def _rivals(self, piece: Piece) -> list[Piece]:
        return [p for p in self._namesakes(piece) if p is not piece and p.room == piece.room]

    def _side_references(self) -> Iterator[Question]:
        """Beside the anchor, while the room's others of that name are all on its other side."""
        for anchor, name in self._backed():
            for piece in shuffled(self._rng, self._describer.rooms[anchor.room]):
                left, out = _seen_from_front(anchor, piece)
                beside = abs(left) > anchor.box.size[0] / 2 and abs(out) < 1.0
                rivals = self._rivals(piece)
                if not (beside and gap(piece, anchor) < 1.3 and rivals) or anchor in rivals:
                    continue
                across = (_seen_from_front(anchor, p)[0] * np.sign(left) for p in rivals)
                if max(across) < -_CLEAR and self._in_view(piece):
                    side = "left" if left > 0 else "right"
                    words = {"thing": self._the(piece), "side": side, "anchor": name}
                    yield _reference(self._rng.choice(_BESIDE).format(**words), piece)

    def _front_references(self) -> Iterator[Question]:
        for anchor, name in self._backed():
            width, depth, _ = anchor.box.size
            for piece in shuffled(self._rng, self._describer.rooms[anchor.room]):
                left, out = _seen_from_front(anchor, piece)
                ahead = abs(left) < width / 2 and out > depth / 2 and gap(piece, anchor) < 1.0
                if not ahead or piece.mount != "floor" or len(self._namesakes(piece)) < 2:
                    continue
                aside = [
                    abs(_seen_from_front(anchor, p)[0]) - width / 2 for p in self._rivals(piece)
                ]
                if min(aside, default=np.inf) > 1.0 and self._in_view(piece):
                    yield _reference(f"Find {self._the(piece)} in front of {name}.", piece)

    def _row_references(self) -> Iterator[Question]:
        for host, name in self._backed():
            for piece in shuffled(self._rng, self._describer.rooms[host.room]):
                on_it = self._describer.truth.matches(
                    Phrase(piece.label).where("on", Phrase(host.label))
                )
                row = sorted(
                    (p for p in on_it if p.room == host.room),
                    key=lambda p: -_seen_from_front(host, p)[0],
                )
                lefts = [_seen_from_front(host, p)[0] for p in row]
                if len(row) < 2 or any(p.host is not host or on_it[p] != YES for p in row):
                    continue
                places = {"left": row[0], "right": row[-1]}
                places |= {"middle": row[1]} if len(row) == 3 else {}
                place = self._rng.choice(sorted(places))
                if np.diff(lefts).max() < -_CLEAR and self._in_view(places[place]):
                    noun = wording.head(self._rng, Phrase(piece.label))
                    nouns = wording.head(self._rng, Phrase(piece.label), plural=True)
                    text = self._rng.choice(_IN_ROW[place]).format(
                        noun=noun, nouns=nouns, host=name
                    )
                    yield _reference(text, places[place])


def _seeming_kinds(kind: str, pieces: list[Piece]) -> set[str]:
    """A bedroom whose bed found no place may pass for an office."""
    labels = {piece.label for piece in pieces}
    shown = {other for other, main in _MAIN_PIECE.items() if main in labels}
    return {kind} if kind in shown else shown | {kind, "room"}


def _seen_from_front(anchor: Piece, piece: Piece) -> tuple[float, float]:
    """How far a piece is to the left for one who faces the anchor, and how far out from it."""
    left, out = anchor.box.axes @ np.subtract(piece.box.xy, anchor.box.xy)
    return float(left), float(out)


def _reference(text: str, piece: Piece) -> Question:
    return Question("object_reference", text, {"object_id": piece.object_id, "label": piece.label})
