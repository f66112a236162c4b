"""Labelled examples for fitting the tracker, from maps of rooms whose true boxes are known."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from xiao_hei_vln import load_settings, run_episode
from xiao_hei_vln.evals.gate.tours import Tour
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.mission.observations import Look
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.perception.mapping.geometry.box_fit import Fit
from xiao_hei_vln.perception.mapping.geometry.measurement import Measurement
from xiao_hei_vln.perception.mapping.geometry.size_prior import CONFIG as SIZES
from xiao_hei_vln.perception.mapping.object_map import ObjectMap
from xiao_hei_vln.perception.mapping.tracking import association, same_object
from xiao_hei_vln.perception.mapping.tracking.cues import Cues, Naming, gather_cues
from xiao_hei_vln.perception.mapping.tracking.track import Track
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Case, Scene

SHELL = ("wall", "floor", "ceiling", "unknown")
LEAST_MATCH = 0.17  # how well a measurement must suit a true box to be of that object
LEAST_IOU = 0.2  # and a track, or half of it under the right name
PADDING = 0.1  # metres, so that thin things can overlap
# Other buildings hold more oddities than these do, so this share of the real objects is made
# odd. With a precise detector it is larger, since no size or shape may then overrule it.
ODDITIES = {False: 0.04, True: 0.3}
DRIVEN_FAULTS = ("robot", "field", "robot", "none", "field")
PRECISE = ("none", "vision-model")


@dataclass
class Recording(Listener):
    """One map as it grew: a copy of its tracks after each look."""

    room: str
    detector: str
    truth: Sequence[SceneObject]
    moments: list[list[Track]] = field(default_factory=list)

    def add(self, objects: ObjectMap) -> None:
        copies = [copy.copy(item) for item in objects.tracks()]
        for item in copies:
            item.measurements, item.looks, item.crop = [*item.measurements], {**item.looks}, None
        self.moments.append(copies)

    def looked(self, look: Look, space: Workspace) -> None:
        self.add(space.maps.objects)


@dataclass(frozen=True)
class TrackExample:
    """`right` marks the right ones of the cues' labels, and then "none of these"."""

    record: tuple[float, ...]
    cues: Cues
    exists: bool
    right: np.ndarray


def replayed(tour: Tour, detector: str) -> Iterator[Recording]:
    for _, labels, seen in tour.replay(detector):
        objects = ObjectMap(tour.posed.camera_offset)
        recording = Recording(tour.folder.name, detector, tour.posed.scene.objects)
        for snapshot, detections in seen:
            objects.add_scan(snapshot.registered_scan, snapshot.pose)
            objects.observe(snapshot.image, snapshot.pose, detections, labels, snapshot.tick_id)
            recording.add(objects)
        yield recording


def driven(scene: Scene, case: Case, number: int) -> Iterator[Recording]:
    """One episode. Its number picks the fault profile."""
    faults = DRIVEN_FAULTS[number % len(DRIVEN_FAULTS)]
    recording = Recording(scene.name, f"{faults}-driven", scene.objects)
    world = "furnished" if faults == "robot" else "boxes"
    how = {"faults": faults, "world": world, "listeners": [recording]}
    run_episode(scene, case.question, load_settings(guess=True), **how)
    yield recording


class Labeller:
    """Says which true object each measurement and track of a recording is of, if any."""

    def __init__(self, recording: Recording) -> None:
        self.moments = recording.moments
        self.odd_share = ODDITIES[recording.detector.startswith(PRECISE)]
        self.truth = [item for item in recording.truth if item.label not in SHELL]
        seen = list({m: None for moment in self.moments for t in moment for m in t.measurements})
        self.owners: dict[Measurement, int] = dict.fromkeys(seen, -1)
        boxes = [Track(0, Fit(item.box, 1.0, 0.0), 0, seen[:1]) for item in self.truth]
        rows, columns = same_object.plausible_pairs(seen, boxes)
        if not len(rows):
            return
        cues = same_object.pair_cues(seen, boxes, rows, columns)
        named = np.array(
            [
                any(noun_match(name, self.truth[j].label) > 0 for name in seen[i].votes)
                for i, j in zip(rows, columns, strict=True)
            ]
        )
        # Under the right name, a part of a thing is still that thing. A box round several is not.
        outline = cues.within**2 * np.where(named, 0.5 + 0.5 * cues.overlap, cues.overlap)
        match = outline * np.exp(-0.7 * cues.range_error) * (0.75 + 0.25 * cues.returns_inside)
        for pair in np.argsort(match)[np.sort(match) > LEAST_MATCH]:
            self.owners[seen[rows[pair]]] = int(columns[pair])

    def owner(self, item: Track) -> int:
        """The true object of most of its measurements, or -1."""
        return Counter(self.owners[each] for each in item.measurements).most_common(1)[0][0]

    def pairs(self, most_looks: int) -> Iterator[tuple[np.ndarray, bool]]:
        """The cues of a look's measurements under the earlier tracks, and the truth."""
        for before, after in self._looks(most_looks):
            frame = max((m.frame for item in before for m in item.measurements), default=-1)
            new = [m for item in after for m in item.measurements if m.frame > frame]
            rows, columns = same_object.plausible_pairs(new, before)
            if len(rows):
                own = np.array([self.owners[m] for m in new])[rows]
                theirs = np.array([self.owner(item) for item in before])[columns]
                cues = np.array(same_object.pair_cues(new, before, rows, columns)).T
                known = np.maximum(own, theirs) >= 0  # two false ones may be alike or not
                yield from zip(cues[known], (own == theirs)[known], strict=True)

    def merges(self, most_looks: int) -> Iterator[tuple[association.MergeCues, bool]]:
        """Pairs that a look changed and left apart, and those that it merged."""
        for before, after in self._looks(most_looks):
            known = {m for item in before for m in item.measurements}
            changed = [item for item in after if not known.issuperset(item.measurements)]
            merged = _unmerged(before, after)
            for item, others in [*((c, after) for c in changed), *((m, merged) for m in merged)]:
                for other, cues in association.merge_cues(item, others):
                    if max(self.owner(item), self.owner(other)) >= 0:
                        yield cues, self.owner(item) == self.owner(other)

    def tracks(self) -> Iterator[TrackExample]:
        """Early, midway and at the end. A track exists if it is a true box's best match."""
        count, rng = len(self.moments), np.random.default_rng(len(self.owners))
        for moment in {count // 5, count // 2, count - 1}:
            tracks = [item for item in self.moments[moment] if item.context.record]
            names = self._true_names(tracks)
            for row, item in enumerate(tracks):
                cues, name = gather_cues(item, 0.0), names.get(row, "")
                found = TrackExample(
                    item.context.record, cues, bool(name), _right(cues.labels, name)
                )
                yield as_oddity(found, rng) if rng.random() < self.odd_share else found

    def _true_names(self, tracks: Sequence[Track]) -> dict[int, str]:
        """By row, the label of the true object that each track is matched with, one to one."""
        worth = np.zeros((len(tracks), len(self.truth)))
        for row, item in enumerate(tracks):
            box = _padded(item.fit.box)
            for column, true in enumerate(self.truth):
                if math.dist(box.center, true.box.center) > max(*box.size, *true.box.size):
                    continue
                iou = box.iou(_padded(true.box))
                named = any(noun_match(name, true.label) > 0 for name in item.vote_shares)
                if iou >= (LEAST_IOU / 2 if named else LEAST_IOU):
                    worth[row, column] = iou + 0.3 * named + 0.04 * len(item.measurements)
        pairs = zip(*linear_sum_assignment(worth, maximize=True), strict=True)
        return {row: self.truth[column].label for row, column in pairs if worth[row, column]}

    def _looks(self, most: int) -> list[tuple[list[Track], list[Track]]]:
        """The tracks before and after each of up to so many looks."""
        looks = list(pairwise(self.moments))
        return looks[:: math.ceil(len(looks) / most) or 1]


def as_oddity(example: TrackExample, rng: np.random.Generator) -> TrackExample:
    """The same object with a size that the table lacks, and perhaps flat, misshapen or dark."""
    existence = example.cues.existence
    if example.exists and existence.hits > math.log(2):
        odd = {"flush": 1, "relief": 0}, {"misfit": rng.uniform(0.5, 1.5)}, {"unranged": 1}, {}
        existence = existence._replace(**odd[rng.integers(len(odd))])
    naming, rows = example.cues.naming.copy(), example.right[:-1]
    naming[rows, Naming._fields.index("usual_size")] = 0
    naming[rows, Naming._fields.index("odd_size")] = -rng.uniform(2, SIZES.limit)
    return replace(example, cues=example.cues._replace(existence=existence, naming=naming))


def _padded(box: Box) -> Box:
    return replace(box, size=tuple(side + PADDING for side in box.size))


def _unmerged(before: Sequence[Track], after: Sequence[Track]) -> list[Track]:
    """The earlier state of the tracks that a look merged."""
    gone = {item.object_id for item in before} - {item.object_id for item in after}
    lost = {m for item in before if item.object_id in gone for m in item.measurements}
    heirs = {item.object_id for item in after if not lost.isdisjoint(item.measurements)}
    return [item for item in before if item.object_id in gone | heirs] if heirs else []


def _right(labels: Sequence[str], true: str) -> np.ndarray:
    """The closest names. Where even those are loose, "none of these" is right as well."""
    fits = np.array([noun_match(label, true) for label in labels])
    return np.append((fits == fits.max()) & (fits > 0.5), fits.max() < KIND_OF)
