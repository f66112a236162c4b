"""Instructions: ordered steps, passages and keep-outs that the robot can satisfy together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from shapely import LineString, shortest_line

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.scenes.generator import wording
from xiao_hei_vln.scenes.generator.describe import Describer, shuffled
from xiao_hei_vln.scenes.generator.pieces import Piece
from xiao_hei_vln.scenes.generator.questions import Question
from xiao_hei_vln.scenes.generator.truth import YES, Phrase, gap
from xiao_hei_vln.scenes.generator.walkway import Walkway

# Scoring allows 1.5 m for a step and forbids 1.0 m round a keep-out. These leave some slack.
STOPPING_RANGE = 1.25
KEEP_OUT_RANGE = 1.3
GATE_RANGE = 0.3
PASSAGE_WIDTHS = (1.1, 3.0)

_ORIGIN = (0.0, 0.0)
_VISITS = (
    "go to {}",
    "go near {}",
    "go to {}",
    "go near {}",
    "pass by {}",
    "take the path near {}",
)
_PASSAGES = (
    "take the path between {}",
    "take the path between {}",
    "go between {}",
    "pass between {}",
)
_STOPS = ("stop at {}", "stop at {}", "stop by {}", "go to {}", "stop near {}")
_KEEP_OUTS = ("{}, avoiding the path {}", "{}, and avoid the path {}", "{}. Do not go {}")
_SEQUENCES = {
    1: ("{}",),
    2: ("{} and {}", "{}, then {}", "first, {}, then {}", "{} and then {}"),
    3: ("first, {}, then {}, and {}", "{}, then {}, and finally {}", "first {}, then {}, then {}"),
}


@dataclass(frozen=True)
class _Place:
    """One piece to be near, or two to go between. `crossing` is a clear run through a passage."""

    pieces: tuple[Piece, ...]
    words: str
    point: Vec2
    crossing: tuple[Vec2, Vec2] | None = None

    def answer(self, single: str) -> dict[str, Any]:
        if self.crossing:
            return {"between": [[piece.object_id] for piece in self.pieces]}
        return {single: [self.pieces[0].object_id]}

    def zone(self) -> tuple[Box, float]:
        """What to stay away from if this is a keep-out, and how far."""
        if not self.crossing:
            return self.pieces[0].box, KEEP_OUT_RANGE
        (ax, ay), (bx, by) = (piece.box.xy for piece in self.pieces)
        size = math.hypot(bx - ax, by - ay), 0.01, 1.0
        return Box(
            ((ax + bx) / 2, (ay + by) / 2, 0.5), size, math.atan2(by - ay, bx - ax)
        ), GATE_RANGE


class Instructor:
    """Makes instructions for one scene."""

    def __init__(self, describer: Describer, walkway: Walkway) -> None:
        self._describer, self._walkway, self._rng = describer, walkway, describer.rng
        self._passages = [
            passage
            for pieces in describer.rooms.values()
            for pair in combinations([p for p in pieces if p.mount == "floor"], 2)
            if (passage := self._passage(*shuffled(self._rng, pair)))
        ]
        self._used: list[Piece] = []

    def instruct(self, *, goals: int, passage: bool, keep_out: bool) -> Question | None:
        """An instruction with up to `goals` places to visit, and the extras if the scene allows."""
        steps: list[_Place] = []
        for _ in range(goals):
            if goal := self._goal(steps):
                steps.append(goal)
        if not steps:
            return None
        if passage:
            self._add_passage(steps)
        avoided = self._keep_out(steps) if keep_out else None
        answer = {
            "steps": [step.answer("stop" if step is steps[-1] else "near") for step in steps],
            "avoid": [avoided.answer("near")] if avoided else [],
        }
        return Question("instruction_following", self._text(steps, avoided), answer)

    def _goal(self, earlier: list[_Place]) -> _Place | None:
        """A place far enough from the start and the other steps that it has to be driven to."""
        for piece in shuffled(self._rng, self._describer.subjects):
            if piece in self._used or piece.box.distance_xy(_ORIGIN) < 2.5:
                continue
            if any(gap(piece, step.pieces[0]) < 3.0 for step in earlier):
                continue
            if not self._walkway.can_stop_by(piece, STOPPING_RANGE, self._walkway.open):
                continue
            name = self._describer.name(piece)
            if name is None or name.color or self._rng.random() < 0.4:
                name = self._describer.describe(piece, nested=self._rng.random() < 0.4) or name
            if name:
                self._used.append(piece)
                return _Place((piece,), wording.noun_phrase(self._rng, name), piece.box.xy)
        return None

    def _passage(self, first: Piece, second: Piece) -> _Place | None:
        """The way between two pieces, if both have plain names and nothing else is in it."""
        if not first.rect.grown(PASSAGE_WIDTHS[1]).overlaps(second.rect):
            return None
        words = self._name_pair(first, second)
        if not words or not PASSAGE_WIDTHS[0] <= gap(first, second) <= PASSAGE_WIDTHS[1]:
            return None
        joint = LineString([first.box.xy, second.box.xy])
        others = [p for p in self._describer.rooms[first.room] if p not in (first, second)]
        if any(p.mount == "floor" and joint.distance(p.box.footprint) < 0.15 for p in others):
            return None
        ends = [joint.intersection(piece.box.footprint) for piece in (first, second)]
        middle = np.mean(shortest_line(*ends).coords, axis=0).round(3)
        dx, dy = np.subtract(second.box.xy, first.box.xy) / joint.length
        before, after = ((middle[0] - dy * side, middle[1] + dx * side) for side in (-0.8, 0.8))
        if math.hypot(*middle) < 1.2 or not self._walkway.can_drive(
            before, after, self._walkway.open
        ):
            return None
        return _Place((first, second), words, (middle[0], middle[1]), (before, after))

    def _name_pair(self, first: Piece, second: Piece) -> str | None:
        noun = Phrase(first.label)
        if self._describer.truth.matches(noun) == {first: YES, second: YES}:
            return f"the two {wording.head(self._rng, noun, plural=True)}"
        one, other = self._describer.name(first), self._describer.name(second)
        if not one or not other:
            return None
        return f"{wording.noun_phrase(self._rng, one)} and {wording.noun_phrase(self._rng, other)}"

    def _add_passage(self, steps: list[_Place]) -> None:
        """Put a passage before the last step, choosing among those that are not far off the way."""
        options = [
            passage
            for passage in self._passages
            if all(step.pieces[0].box.distance_xy(passage.point) > 2.0 for step in steps)
            and all(step.pieces[0] not in passage.pieces for step in steps)
        ]
        if options:
            steps.insert(-1, self._rng.choice(_nearest_first(options, self._route(steps))[:3]))

    def _route(self, steps: list[_Place]) -> np.ndarray:
        """The way that a robot would take with no keep-out."""
        walkway = self._walkway
        return walkway.route(
            [
                np.array([step.point])
                if step.crossing
                else walkway.stops(step.pieces[0], STOPPING_RANGE, walkway.open)
                for step in steps
            ]
        )

    def _keep_out(self, steps: list[_Place]) -> _Place | None:
        """A place close to the direct route that shuts off no room and no step."""
        stepped = [piece for step in steps for piece in step.pieces]
        options = self._passages + [
            _Place((piece,), wording.noun_phrase(self._rng, name), piece.box.xy)
            for piece in self._describer.subjects
            if piece.mount == "floor" and (name := self._describer.name(piece))
        ]
        options = _nearest_first(options, self._route(steps))[:10]
        if self._rng.random() < 0.6:
            options.sort(key=lambda place: place.crossing is None)
        for place in options:
            if any(gap(piece, other) < 1.0 for piece in place.pieces for other in stepped):
                continue
            zone, reach = place.zone()
            if zone.distance_xy(_ORIGIN) < reach + 0.7:
                continue
            reached = self._walkway.reachable(zone, reach)
            if all(self._can_take(step, reached) for step in steps) and (
                self._walkway.serves_every_room(reached)
            ):
                return place
        return None

    def _can_take(self, step: _Place, reached: np.ndarray) -> bool:
        if step.crossing:
            return self._walkway.can_drive(*step.crossing, reached)
        return self._walkway.can_stop_by(step.pieces[0], STOPPING_RANGE, reached)

    def _text(self, steps: list[_Place], avoided: _Place | None) -> str:
        choose = self._rng.choice
        parts = [
            choose(_PASSAGES if step.crossing else _STOPS if step is steps[-1] else _VISITS).format(
                step.words
            )
            for step in steps
        ]
        text = choose(_SEQUENCES[len(parts)]).format(*parts)
        if avoided:
            where = "between" if avoided.crossing else "near"
            text = choose(_KEEP_OUTS).format(text, f"{where} {avoided.words}")
        return wording.sentence(text) + "."


def _nearest_first(places: list[_Place], route: np.ndarray) -> list[_Place]:
    def detour(place: _Place) -> float:
        zone, reach = place.zone()
        return round(float(zone.distance_xy(route).min()) - reach, 2)

    return sorted(places, key=detour)
