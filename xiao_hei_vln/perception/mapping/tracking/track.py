"""One supposed object: its measurements, its box, and the places that could have seen it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.perception.mapping.geometry.box_fit import Fit
from xiao_hei_vln.perception.mapping.geometry.faces import turns
from xiao_hei_vln.perception.mapping.geometry.measurement import Measurement
from xiao_hei_vln.perception.mapping.tracking.evidence import Evidence, Look, gather_evidence
from xiao_hei_vln.perception.mapping.tracking.persistence import Persistence
from xiao_hei_vln.perception.mapping.tracking.places import Boxes

MAX_MEASUREMENTS = 10
MAX_LOOKS = 48
MAX_OUTLINES = 32


class Outline(NamedTuple):
    """The little that is kept of every measurement: enough to tell who was seen beside whom."""

    frame: int
    label: str
    masked: bool
    bbox: tuple[float, float, float, float]


@dataclass(frozen=True)
class Context:
    """What the rest of the map says about one track.

    Attributes:
        record: The fields of the detector's `Record`.
        duplicate: The probability that a better-seen track is of the same object.
        score_deficit: By how much the best of its label nearby has a higher score.
        resembles: By label, how like it is to a well-seen object nearby.
        shadowed: The share of its outlines that lay in line with better-seen tracks of its name.
    """

    record: tuple[float, ...] = ()
    duplicate: float = 0.0
    score_deficit: float = 0.0
    resembles: dict[str, float] = field(default_factory=dict)
    shadowed: float = 0.0


@dataclass(eq=False)
class Track:
    """An object that may exist.

    Attributes:
        looks: By the number of the place.
        unfitted: How many measurements the box does not reflect yet.
        tested: Whether it has counted towards the detector's record.
        context: What its neighbours and the detector's record said, as of the latest look at it.
        exists: The probability that it exists, as last weighed.
        persistence: Whether it is still where it was seen.
        named: The label given by `relabel`.
        whole: `merge` has said that it is one object, so it is never split.
    """

    object_id: int
    fit: Fit
    first_tick_id: int
    measurements: list[Measurement] = field(default_factory=list)
    looks: dict[int, Look] = field(default_factory=dict)
    outlines: list[Outline] = field(default_factory=list)
    unfitted: int = 0
    tested: bool = False
    context: Context = field(default_factory=Context)
    exists: float = 1.0
    persistence: Persistence = field(default_factory=Persistence)
    named: str | None = None
    rejected: bool = False
    whole: bool = False
    crop: np.ndarray | None = None
    crop_merit: float = 0.0

    @cached_property
    def vote_shares(self) -> dict[str, float]:
        """By label, its share of the measurements' strengths, the largest first."""
        votes: Counter[str] = Counter()
        for item in self.measurements:
            votes.update(item.votes)
        return {label: strength / votes.total() for label, strength in votes.most_common()}

    @cached_property
    def color(self) -> np.ndarray:
        """Red, green and blue."""
        return np.mean([item.color[:3] for item in self.measurements], axis=0)

    @cached_property
    def evidence(self) -> Evidence:
        return gather_evidence(self.looks.values(), self.vote_shares, self.fit.box.xy)

    @property
    def usual_label(self) -> str:
        return next(iter(self.vote_shares))

    @property
    def scores(self) -> list[float]:
        return [max(item.votes.values()) for item in self.measurements]

    @property
    def standing(self) -> tuple[int, float, int]:
        """A sort key. Of two tracks of one object, the greater is the original."""
        return len(self.measurements), self.fit.box.volume, -self.object_id

    def add(self, measurement: Measurement) -> None:
        x1, y1, x2, y2 = measurement.bbox.tolist()
        outline = Outline(
            measurement.frame, measurement.label, measurement.masked, (x1, y1, x2, y2)
        )
        self.outlines = [*self.outlines, outline][-MAX_OUTLINES:]
        self._keep(measurement)

    def _keep(self, measurement: Measurement) -> None:
        """Keep one panorama's measurements from each place, and places that differ most."""
        earlier = [
            item
            for item in self.measurements
            if item.place == measurement.place and item.frame != measurement.frame
        ]
        if earlier:
            if max(map(_fit_weight, earlier)) > 1.5 * _fit_weight(measurement):
                return
            self.measurements = [item for item in self.measurements if item not in earlier]
        for other in self.measurements:
            if other.frame == measurement.frame:  # two pieces of it: neither ends where they meet
                other.open = other.open | (other.outside(measurement.position) > 0)
                measurement.open = measurement.open | (measurement.outside(other.position) > 0)
        self.measurements.append(measurement)
        self.unfitted += 1
        self._changed()
        if len(self.measurements) > MAX_MEASUREMENTS:
            rays = np.array([item.ray for item in self.measurements])
            crowding = np.exp((rays @ rays.T - 1) * 25).sum(axis=1)
            weights = np.array([_fit_weight(item) for item in self.measurements])
            del self.measurements[int((weights / crowding**2).argmin())]

    def note(self, place: int, look: Look) -> None:
        """Record a place's look, merged with its earlier one so that a hit stays a hit.

        Past MAX_LOOKS, the least informative look is dropped.
        """
        if known := self.looks.get(place):
            votes = {
                label: max(known.votes.get(label, 0), look.votes.get(label, 0))
                for label in known.votes | look.votes
            }
            look = replace(look, votes=votes, excused=known.excused or look.excused)
        self.looks[place] = look
        vars(self).pop("evidence", None)
        if len(self.looks) > MAX_LOOKS:
            del self.looks[min(self.looks, key=lambda key: _informativeness(self.looks[key]))]

    def absorb(self, other: Track) -> None:
        for measurement in other.measurements:
            self._keep(measurement)
        self.outlines = sorted(self.outlines + other.outlines)[-MAX_OUTLINES:]
        for place, look in other.looks.items():
            self.note(place, look)
        self.first_tick_id = min(self.first_tick_id, other.first_tick_id)
        self.persistence = max(self.persistence, other.persistence, key=lambda each: each.seen_at)
        self.named = self.named or other.named
        self.rejected |= other.rejected
        self.whole |= other.whole
        if other.crop_merit > self.crop_merit:
            self.crop, self.crop_merit = other.crop, other.crop_merit
        if other.fit.quality > self.fit.quality:
            self.fit = other.fit
        self._changed()

    def hand_over(self, measurements: Sequence[Measurement], other: Track) -> None:
        """Give a new track these measurements, and one outline of each frame that has several."""
        spare = {b.frame: b for a, b in pairwise(self.outlines) if a.frame == b.frame}
        other.measurements, other.outlines = list(measurements), list(spare.values())
        other.looks, other.persistence = dict(self.looks), replace(self.persistence)
        self.measurements = [each for each in self.measurements if each not in measurements]
        self.outlines = [each for each in self.outlines if spare.get(each.frame) is not each]
        for item in (self, other):
            item.unfitted, item.crop_merit = len(item.measurements), 0.0
            item._changed()

    def refit(self, fit: Fit) -> None:
        self.fit, self.unfitted = fit, 0
        self._changed()

    def _changed(self) -> None:
        for cached in ("vote_shares", "color", "evidence"):
            vars(self).pop(cached, None)


def boxes_of(tracks: Sequence[Track]) -> Boxes:
    rows = [(*item.fit.box.center, *item.fit.box.size, item.fit.box.heading) for item in tracks]
    table = np.array(rows).reshape(-1, 7)
    return Boxes(table[:, :3], table[:, 3:6], turns(table[:, 6]))


def _fit_weight(measurement: Measurement) -> float:
    """How useful a measurement is for fitting a box: most if near, whole, masked and ranged."""
    whole = 1 - 0.15 * np.count_nonzero(measurement.open[:4])
    return (
        whole
        * (1 + measurement.masked)
        * (1 + measurement.ranged)
        / math.hypot(measurement.distance, 2)
    )


def _informativeness(look: Look) -> float:
    return (0.5 if look.votes else 0) + look.exposure / (1 + 0.2 * look.distance)
