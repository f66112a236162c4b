"""One supposed object: its sightings, its box, and the places that could have seen it."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.perception.mapping.box_fit import Fit
from xiao_hei_vln.perception.mapping.faces import turns
from xiao_hei_vln.perception.mapping.places import Boxes
from xiao_hei_vln.perception.mapping.sighting import Sighting

MAX_SIGHTINGS = 10
MAX_LOOKS = 24
MAX_OUTLINES = 32


@dataclass(frozen=True)
class Look:
    """One place's word on an object.

    Attributes:
        exposure: How plainly it would have shown from there, from 0 to 1.
        votes: The strength of each label that it was detected under. Empty for a miss.
        asked: The labels that the detector was given there.
        excused: It was part of a detection that went to another object, so this is no miss.
    """

    x: float
    y: float
    distance: float
    exposure: float
    votes: dict[str, float]
    asked: frozenset[str]
    excused: bool = False


class Outline(NamedTuple):
    """The little that is kept of every sighting: enough to tell who was seen beside whom."""

    frame: int
    label: str
    masked: bool
    bbox: tuple[float, float, float, float]


@dataclass(eq=False)
class Hypothesis:
    """An object that may exist.

    Attributes:
        looks: By the number of the place.
        unfitted: How many sightings the box does not reflect yet.
        trust, record: The detector's, for finding and for naming, as of the latest look.
        tested: Whether it has counted towards that trust.
        resembles: By label, how like it is to a well-seen object nearby.
        covered: How far it looks like a piece of a better-seen object of its label, up to 1.
        in_line: How far it looks like a glimpse of one, placed at the wrong range.
        enclosed: How far it looks like the foot or the top of a larger object of another label.
        outshone: By how much the detector's score for the best of its label nearby is higher.
        exists: The belief in that, as last weighed.
        named: The label given by `relabel`.
    """

    object_id: int
    fit: Fit
    first_tick_id: int
    sightings: list[Sighting] = field(default_factory=list)
    looks: dict[int, Look] = field(default_factory=dict)
    outlines: list[Outline] = field(default_factory=list)
    unfitted: int = 0
    trust: float = 0.0
    record: float = 0.0
    tested: bool = False
    resembles: dict[str, float] = field(default_factory=dict)
    covered: float = 0.0
    in_line: float = 0.0
    enclosed: float = 0.0
    outshone: float = 0.0
    exists: float = 1.0
    named: str | None = None
    rejected: bool = False
    crop: np.ndarray | None = None
    crop_merit: float = 0.0

    @property
    def labels(self) -> set[str]:
        return {label for item in self.sightings for label in item.votes}

    @property
    def usual_label(self) -> str:
        return statistics.mode(item.label for item in self.sightings)

    @property
    def scores(self) -> list[float]:
        return [max(item.votes.values()) for item in self.sightings]

    @property
    def supported(self) -> bool:
        """Whether two places saw it, or the lidar found something standing out there."""
        places = sum(bool(look.votes) for look in self.looks.values())
        return places > 1 or any(item.ranged and item.relief > 0.5 for item in self.sightings)

    def differs_in_color(self, sightings: Sequence[Sighting]) -> bool:
        """Whether most pairs of masks do. A plain box holds too much else to tell."""
        pairs = [(a, b) for a in self.sightings for b in sightings if a.masked and b.masked]
        return sum(a.differs_in_color(b) for a, b in pairs) > 0.6 * len(pairs)

    def drop(self, sightings: Sequence[Sighting]) -> None:
        """Leave these out of the box, unless they are all that there is."""
        kept = [item for item in self.sightings if item not in sightings]
        if 0 < len(kept) < len(self.sightings):
            self.sightings = kept
            self.unfitted += 1

    def add(self, sighting: Sighting) -> None:
        x1, y1, x2, y2 = sighting.bbox.tolist()
        outline = Outline(sighting.frame, sighting.label, sighting.masked, (x1, y1, x2, y2))
        self.outlines = [*self.outlines, outline][-MAX_OUTLINES:]
        self._keep(sighting)

    def _keep(self, sighting: Sighting) -> None:
        """Keep one panorama's sightings from each place, and places that differ most."""
        earlier = [
            item
            for item in self.sightings
            if item.place == sighting.place and item.frame != sighting.frame
        ]
        if earlier:
            if max(map(_worth, earlier)) > 1.5 * _worth(sighting):
                return
            self.sightings = [item for item in self.sightings if item not in earlier]
        for other in self.sightings:
            if other.frame == sighting.frame:  # two pieces of it: neither ends where they meet
                other.open = other.open | (other.outside(sighting.position) > 0)
                sighting.open = sighting.open | (sighting.outside(other.position) > 0)
        self.sightings.append(sighting)
        self.unfitted += 1
        if len(self.sightings) > MAX_SIGHTINGS:
            rays = np.array([item.ray for item in self.sightings])
            crowding = np.exp((rays @ rays.T - 1) * 25).sum(axis=1)
            worth = np.array([_worth(item) for item in self.sightings])
            del self.sightings[int((worth / crowding**2).argmin())]

    def note(self, place: int, look: Look) -> None:
        """A place that saw it once has seen it. Past MAX_LOOKS, the least telling look goes."""
        if known := self.looks.get(place):
            votes = {
                label: max(known.votes.get(label, 0), look.votes.get(label, 0))
                for label in known.votes | look.votes
            }
            look = replace(look, votes=votes, excused=known.excused or look.excused)
        self.looks[place] = look
        if len(self.looks) > MAX_LOOKS:
            del self.looks[min(self.looks, key=lambda key: _telling(self.looks[key]))]

    def absorb(self, other: Hypothesis) -> None:
        for sighting in other.sightings:
            self._keep(sighting)
        self.outlines = sorted(self.outlines + other.outlines)[-MAX_OUTLINES:]
        for place, look in other.looks.items():
            self.note(place, look)
        self.first_tick_id = min(self.first_tick_id, other.first_tick_id)
        self.named = self.named or other.named
        self.rejected |= other.rejected
        if other.crop_merit > self.crop_merit:
            self.crop, self.crop_merit = other.crop, other.crop_merit
        if other.fit.quality > self.fit.quality:
            self.fit = other.fit


def boxes_of(hypotheses: Sequence[Hypothesis]) -> Boxes:
    rows = [(*item.fit.box.center, *item.fit.box.size, item.fit.box.heading) for item in hypotheses]
    table = np.array(rows).reshape(-1, 7)
    return Boxes(table[:, :3], table[:, 3:6], turns(table[:, 6]))


def _worth(sighting: Sighting) -> float:
    """For fitting a box: near, whole, masked and ranged is best."""
    whole = 1 - 0.15 * np.count_nonzero(sighting.open[:4])
    return whole * (1 + sighting.masked) * (1 + sighting.ranged) / math.hypot(sighting.distance, 2)


def _telling(look: Look) -> float:
    return (0.5 if look.votes else 0) + look.exposure / (1 + 0.2 * look.distance)
