"""Keeps the tracks: matches measurements to them, fits, merges, splits and forgets them."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from xiao_hei_vln.language.lexicon import KIND_OF, LOOSE, noun_match
from xiao_hei_vln.perception.cameras import CameraModel
from xiao_hei_vln.perception.mapping.geometry.appearance import cut_crop, measure_colors
from xiao_hei_vln.perception.mapping.geometry.box_fit import fit_box, rough_fit
from xiao_hei_vln.perception.mapping.geometry.depth import DepthImage
from xiao_hei_vln.perception.mapping.geometry.lifting import lift
from xiao_hei_vln.perception.mapping.geometry.measurement import Measurement
from xiao_hei_vln.perception.mapping.geometry.regions import Region
from xiao_hei_vln.perception.mapping.geometry.surfaces import Surroundings
from xiao_hei_vln.perception.mapping.geometry.voxels import MAX_RANGE
from xiao_hei_vln.perception.mapping.storage import MapState
from xiao_hei_vln.perception.mapping.tracking.association import (
    MERGE,
    duplicates,
    match,
    open_cuts,
    second_object,
)
from xiao_hei_vln.perception.mapping.tracking.belief import weigh
from xiao_hei_vln.perception.mapping.tracking.looks import look_at, note_exposure
from xiao_hei_vln.perception.mapping.tracking.neighbours import add_context
from xiao_hei_vln.perception.mapping.tracking.persistence import GONE, Persistence
from xiao_hei_vln.perception.mapping.tracking.report import describe
from xiao_hei_vln.perception.mapping.tracking.track import Track
from xiao_hei_vln.scene_graph import SceneObject

MAX_OBJECTS = 1500

_FORGET_BELOW = 0.015
_KEPT_FROM = 0.35  # the confidence with which a track outlasts its question
_MOST_MERGES = 500  # retired ids that still lead to their heirs
_REJECTED_SECONDS = 86_400.0


@dataclass(frozen=True, eq=False)
class Picture:
    """One searched picture, ready to be lifted.

    Attributes:
        rgb: Spread over the grid of directions. It is empty if there are no `regions`.
        asked: The labels that the detector was given.
        taken_at: For a keyframe, when it was taken.
    """

    regions: list[Region]
    rgb: np.ndarray
    depth: DepthImage
    model: CameraModel
    asked: frozenset[str]
    tick_id: int
    taken_at: float | None = None


class Tracker:
    def __init__(self, state: MapState) -> None:
        self.floor_z = 0.0
        self._state = state
        self._reports: dict[int, SceneObject] = {}
        self._last_look: np.ndarray | None = None  # where from, until its boxes have been fitted
        self._recalled: set[int] = set()  # the slots of keyframes, since the last live look

    def add_look(self, picture: Picture) -> None:
        """Lift a picture's regions, add each to its track or a new one, and note the misses."""
        state, origin = self._state, picture.depth.camera.origin
        nearby = self._near(origin, MAX_RANGE)
        if picture.taken_at is None:  # a thing may have been put there since the keyframes
            state.places.expire(self._recalled)
            self._recalled.clear()
        slot, measurements = self._measure(picture)
        open_cuts(measurements)
        matches, excused = match(measurements, nearby)
        found = []
        for index, measurement in enumerate(measurements):
            if index not in matches:
                matches[index] = self._create(measurement, picture.taken_at)
            item = matches[index]
            is_itself = not item.persistence.is_old or _has_its_name(item, measurement)
            self._record(item, measurement, slot, picture.rgb)
            found += [item] * is_itself
        exposed = note_exposure(nearby, state.places, [slot], excused)
        for item in exposed:
            self.changed(item)
        if picture.taken_at is None:
            missed = [item for item in exposed if item not in excused]
            self._note_persistence(found, missed, picture.asked, slot)
        else:
            self._recalled.add(slot)
        self._last_look = origin

    def add_named(self, picture: Picture, label: str) -> Track:
        """The picture's one region, under a fixed label. It says nothing of other objects."""
        slot, (measurement,) = self._measure(picture)
        nearby = self._near(picture.depth.camera.origin, MAX_RANGE)
        known = [item for item in nearby if not item.rejected]
        item = match([measurement], known)[0].get(0) or self._create(measurement)
        self._record(item, measurement, slot, picture.rgb)
        item.named, item.persistence = label, Persistence(self._state.now)
        self._refit()
        return item

    def finish_look(self) -> None:
        """Fit, split, weigh and prune the tracks after the latest look, if that is still to do."""
        if self._last_look is not None:
            origin, self._last_look = self._last_look, None
            self._refit()
            self._split()
            changed = [o for key, o in self._state.tracks.items() if key not in self._reports]
            nearby, places = self._near(origin, MAX_RANGE), int(self._state.places.number.max()) + 1
            record = self._state.sensor.record(nearby, places, self.floor_z)
            add_context(changed, nearby, record, self.floor_z)
            self._forget()

    def age(self) -> None:
        """Make every sighting an old one, and drop the tracks that never came to anything."""
        state = self._state
        for item in list(state.tracks.values()):
            is_spent = state.now - item.persistence.seen_at > _REJECTED_SECONDS
            if is_spent if item.rejected else weigh(item, self.floor_z).confidence < _KEPT_FROM:
                self.remove(item)
            item.persistence.age()
        state.places.expire()
        state.merged = dict(list(state.merged.items())[-_MOST_MERGES:])
        self._reports.clear()

    def merge(self, first: Track, second: Track) -> None:
        first.whole = second.whole = True
        self._join(first, second)
        self._refit()

    def changed(self, item: Track) -> None:
        self._reports.pop(item.object_id, None)

    def _measure(self, picture: Picture) -> tuple[int, list[Measurement]]:
        """The slot of the picture's place, and its regions in the map frame."""
        state, regions = self._state, picture.regions
        slot = state.places.visit(picture.depth, picture.asked, picture.model)
        state.sensor.rate(regions)
        if not regions:
            return slot, []
        return slot, self._lift(regions, picture.depth, picture.rgb, slot, picture.tick_id)

    def _note_persistence(
        self, found: list[Track], exposed: list[Track], asked: frozenset[str], slot: int
    ) -> None:
        """Count each find, and each miss of an old track whose label this look asked for."""
        state = self._state
        for item in dict.fromkeys(found):
            item.persistence.found(state.now)
        place = int(state.places.number[slot])
        for item in (each for each in exposed if each.persistence.is_old and each not in found):
            name, look = item.named or item.usual_label, item.looks.get(place)
            if look and any(noun_match(label, name) >= KIND_OF for label in asked):
                item.persistence.missed(look.exposure)

    def _near(self, point: Sequence[float] | np.ndarray, radius: float) -> list[Track]:
        x, y = float(point[0]), float(point[1])
        return [
            item
            for item in self._state.tracks.values()
            if abs((box := item.fit.box).center[0] - x) < (reach := radius + max(box.size) / 2)
            and abs(box.center[1] - y) < reach
        ]

    def _lift(
        self, regions: list[Region], depth: DepthImage, rgb: np.ndarray, slot: int, tick_id: int
    ) -> list[Measurement]:
        state = self._state
        lifted = [lift(region, depth, self.floor_z) for region in regions]
        colors = measure_colors(rgb, regions, depth, [shape.points for shape, _ in lifted])
        state.sensor.inner_rim += sum(inner for _, (inner, _) in lifted)
        state.sensor.outer_rim += sum(outer for _, (_, outer) in lifted)
        return [
            Measurement(
                frame=state.frames,
                place=int(state.places.number[slot]),
                tick_id=tick_id,
                votes=region.scores,
                bbox=np.array(region.bbox, dtype=float),
                origin=depth.camera.origin,
                masked=region.mask is not None,
                color=color,
                **vars(shape),
            )
            for region, (shape, _), color in zip(regions, lifted, colors, strict=True)
        ]

    def _create(self, measurement: Measurement, taken_at: float | None = None) -> Track:
        state = self._state
        item = Track(state.next_id, rough_fit(measurement), measurement.tick_id)
        item.persistence = (
            Persistence(state.now) if taken_at is None else Persistence(taken_at, True)
        )
        state.tracks[item.object_id] = item
        state.next_id += 1
        return item

    def _record(self, item: Track, measurement: Measurement, slot: int, rgb: np.ndarray) -> None:
        item.add(measurement)
        look_at(item, self._state.places, slot, 1.0, measurement.votes)
        merit = float(np.sqrt(measurement.extent.prod())) * (
            0.6 if measurement.open[:3].any() else 1
        )
        if merit > 1.2 * item.crop_merit:
            item.crop, item.crop_merit = cut_crop(rgb, measurement.bbox), merit
        self.changed(item)

    def _refit(self) -> None:
        """Fit the box of each track that has new measurements, and merge the duplicates.

        The rounds are bounded: a merge calls for another fit, and neighbours could trade
        measurements for ever.
        """
        state = self._state
        around = Surroundings(
            state.memory, self.floor_z, cmath.phase(state.walls) / 4, state.sensor.spill
        )
        fitted = []
        for _ in range(2 * len(state.tracks)):
            stale = (item for item in state.tracks.values() if item.unfitted)
            item = max(stale, key=_refit_priority, default=None)
            if item is None:
                break
            label = next(iter(weigh(item, self.floor_z).labels))
            item.refit(fit_box(item.measurements, around, label))
            self.changed(item)
            fitted.append(item)
            self._merge_duplicate(item)
        young = [item for item in fitted if len(item.measurements) <= 2]
        note_exposure(young, state.places, np.flatnonzero(state.places.number >= 0).tolist())

    def _merge_duplicate(self, item: Track) -> None:
        """Merge it with the likeliest neighbour, or else note how likely each is a duplicate."""
        box = item.fit.box
        others = self._near(box.center, max(box.size) / 2 + 0.3 + item.fit.slack)
        pairs = duplicates(item, others)
        odds, duplicate = max(pairs, key=lambda pair: pair[0], default=(-math.inf, item))
        if odds > MERGE:
            self._join(item, duplicate)
            return
        item.context = replace(item.context, duplicate=0.0)
        for odds, other in pairs:
            weaker = min(item, other, key=lambda each: each.standing)
            if (chance := float(expit(odds))) > weaker.context.duplicate:
                weaker.context = replace(weaker.context, duplicate=chance)
                self._reports.pop(weaker.object_id, None)

    def _split(self) -> None:
        """Split each track of this look that shows as two. The refit undoes a wrong split."""
        for item in list(self._state.tracks.values()):
            is_fixed = item.named or item.rejected or item.whole
            if is_fixed or all(each.frame != self._state.frames for each in item.outlines[-1:]):
                continue
            if 0 < len(second := second_object(item)) < len(item.measurements):
                item.hand_over(second, self._create(second[0]))
        self._refit()

    def _join(self, first: Track, second: Track) -> None:
        older, newer = sorted((first, second), key=lambda each: each.object_id)
        older.absorb(newer)
        self.remove(newer)
        self._reports.pop(older.object_id, None)
        self._state.merged[newer.object_id] = older.object_id

    def _forget(self) -> None:
        """Drop what the evidence has refuted, and the least likely when there are too many."""
        for item in [each for each in self._state.tracks.values() if each.persistence.evidence < 0]:
            if item.persistence.chance(item.named or item.usual_label, self._state.now) < GONE:
                self.remove(item)
        open_to_doubt = [
            item for item in self._state.tracks.values() if not (item.named or item.rejected)
        ]
        for item in open_to_doubt:
            self.report(item)
        open_to_doubt.sort(key=lambda item: item.exists)
        for item in open_to_doubt:
            crowded = len(self._state.tracks) > MAX_OBJECTS
            if item.exists >= _FORGET_BELOW and not crowded:
                break
            self.remove(item)

    def remove(self, item: Track) -> None:
        del self._state.tracks[item.object_id]
        self.changed(item)

    def report(self, item: Track) -> SceneObject:
        if item.object_id not in self._reports:
            belief = weigh(item, self.floor_z)
            self._reports[item.object_id], item.exists = (
                describe(item, belief, self._state.now),
                belief.exists,
            )
        return self._reports[item.object_id]


def _refit_priority(item: Track) -> float:
    return item.unfitted * (1.05 - item.fit.quality) * min(len(item.measurements), 2)


def _has_its_name(item: Track, measurement: Measurement) -> bool:
    """Whether a label of the measurement matches one of the track's, even loosely.

    Something else that has been put in an object's place must not vouch for it.
    """
    names = [item.named] if item.named else item.vote_shares
    return any(noun_match(label, name) >= LOOSE for label in measurement.votes for name in names)
