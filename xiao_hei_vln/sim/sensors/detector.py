"""The simulated 2D detector. It gives labels, scores and masks: no id, range or 3D box."""

from __future__ import annotations

import itertools
import math
import random
import statistics
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.sim import faults as rates
from xiao_hei_vln.sim.faults import Faults, cell_of
from xiao_hei_vln.sim.sensors.camera import Viewpoint
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lens import PANORAMA, PIXELS_PER_RADIAN
from xiao_hei_vln.sim.sensors.lidar import MAX_RANGE, Pose
from xiao_hei_vln.sim.sensors.masks import Mask
from xiao_hei_vln.sim.solids.shapes import STRUCTURE
from xiao_hei_vln.sim.solids.stage import Surfaces
from xiao_hei_vln.sim.vocabulary import best_label, is_kindred

CLEAN_SCORE = 0.9
_USUAL_SIZE = 0.4  # Of a kind of thing that the scene does not have.
_WITNESS_IOU = 0.3
_IMPOSTOR_BATCH = 12  # Objects whose masks are cast at once, in the search for one in sight.


@dataclass
class _Sighting:
    owner: int
    label: str
    score: float
    mask: Mask


@dataclass(frozen=True)
class _Request:
    """What a list of labels means in this scene."""

    labels: tuple[str, ...]
    label_of: dict[int, str]
    typical_size: dict[str, float]


class SimDetector:
    """Knows a frame by its stamp alone, so the pixels may have been through JPEG or a network."""

    def __init__(
        self, stage: Surfaces, camera: Camera, faults: Faults, pose_at: Callable[[float], Pose]
    ) -> None:
        self._faults, self._pose_at = faults, pose_at
        self._lock = threading.Lock()
        self.takes_plain_frames = camera.lens.intrinsics is not None
        self.look_at(stage, camera)
        self.reported_ids: frozenset[int] = frozenset()
        self.calls = 0

    def look_at(self, stage: Surfaces, camera: Camera) -> None:
        """Detect in this scene from now on."""
        faults, keys = self._faults, stage.keys
        things = [i for i, kind in enumerate(stage.kinds) if kind not in STRUCTURE]
        with self._lock:
            self._stage, self._camera, self._lens = stage, camera, camera.lens
            self._request = _Request((), {}, {})
            self._last: tuple[Pose, _Request, dict[int, Mask]] | None = None
            self._ghost = self._surface_point((0.0, 0.0), faults.dice("ghost"))
            self._likeliest_impostors = sorted(
                things, key=lambda i: faults.dice("pose as", keys[i]).random()
            )

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        return self.detect_from(self.pose_of(image), labels)

    def pose_of(self, image: ImageFrame) -> Pose:
        """Where the camera truly was. For the simulator's own books, never for the agent."""
        return self._pose_at(image.header.seconds)

    def detect_from(self, pose: Pose, labels: Sequence[str]) -> list[Detection]:
        with self._lock:
            self.calls += 1
            request = self._understand(tuple(sorted({name for name in labels if name.strip()})))
            if not request.labels:
                return []
            view = self._camera.view(pose)
            if self._last is None or self._last[:2] != (pose, request):
                self._last = pose, request, view.masks(list(request.label_of), rates.SMALLEST_AREA)
            sightings = [
                sighting
                for owner, mask in self._last[2].items()
                if (sighting := self._sight(owner, mask, pose, request))
            ]
            self.reported_ids |= {self._stage.objects[s.owner].object_id for s in sightings}
            if self._faults.on:
                found = self._spoil(sightings, pose) + self._imagine(view, request)
            else:
                found = [s.mask.detection(s.label, s.score) for s in sightings]
        if self._faults.robot:
            found = [replace(detection, mask=None) for detection in found]
        # In an order that says nothing of ids or of which are false.
        return sorted(found, key=lambda detection: (-detection.score, detection.bbox_xyxy))

    def witness(self, image: ImageFrame, detections: Sequence[Detection]) -> None:
        """Add to `reported_ids` the objects that another detector has boxed and named rightly."""
        labels = tuple(sorted({detection.label for detection in detections}))
        pose = self._pose_at(image.header.seconds)
        with self._lock:
            view = self._camera.view(pose)
            label_of = self._understand(labels).label_of
            for owner, mask in view.masks(list(label_of), smallest=1).items():
                boxes = [d.bbox_xyxy for d in detections if d.label == label_of[owner]]
                if any(mask.box_iou(box) >= _WITNESS_IOU for box in boxes):
                    self.reported_ids |= {self._stage.objects[owner].object_id}

    def _understand(self, labels: tuple[str, ...]) -> _Request:
        if labels != self._request.labels:
            objects = self._stage.objects
            label_of = {i: name for i, o in enumerate(objects) if (name := best_label(o, labels))}
            sizes = {
                label: [max(objects[i].box.size) for i, name in label_of.items() if name == label]
                for label in labels
            }
            typical = {name: statistics.median(s or [_USUAL_SIZE]) for name, s in sizes.items()}
            self._request = _Request(labels, label_of, typical)
        return self._request

    def _sight(self, owner: int, mask: Mask, pose: Pose, request: _Request) -> _Sighting | None:
        faults, label, key = self._faults, request.label_of[owner], self._stage.keys[owner]
        if not faults.on:
            return _Sighting(owner, label, CLEAN_SCORE, mask)
        dice = faults.dice("sight", key, cell_of(*pose[:2]))
        if dice.random() < faults.miss_rate(self._lens.panorama_area(mask)):
            return None
        thing = self._stage.objects[owner]
        rivals = [name for name in request.labels if name != label]
        kindred = [name for name in rivals if is_kindred(name, thing.label)]
        if kindred and faults.dice("kindred", key).random() < faults.kindred_rate:
            return _Sighting(owner, self._alias(owner, kindred), dice.betavariate(3, 4), mask)
        confusable = faults.dice("label", key).random() < faults.rate(rates.WRONG_LABEL_RATE)
        if rivals and confusable and math.dist(thing.box.xy, pose[:2]) >= faults.wrong_label_range:
            size, typical = request.typical_size[label] + 1e-3, request.typical_size
            label = min(rivals, key=lambda name: abs(math.log((typical[name] + 1e-3) / size)))
            return _Sighting(owner, label, dice.betavariate(3, 4), mask)
        return _Sighting(owner, label, dice.betavariate(4, 3), mask)

    def _alias(self, owner: int, labels: Sequence[str]) -> str:
        """The wrong name that an object has from every view."""
        key = self._stage.keys[owner]
        return min(labels, key=lambda name: self._faults.dice("alias", key, name).random())

    def _spoil(self, sightings: list[_Sighting], pose: Pose) -> list[Detection]:
        faults, cell, keys = self._faults, cell_of(*pose[:2]), self._stage.keys
        zoom = self._lens.pixels_per_radian / PIXELS_PER_RADIAN
        absorbed: set[int] = set()
        for first, second in itertools.combinations(sightings, 2):
            if first.label != second.label or {first.owner, second.owner} & absorbed:
                continue
            if first.mask.is_near(second.mask):
                draw = faults.dice("merge", keys[first.owner], keys[second.owner], cell).random()
                if draw < faults.rate(rates.MERGE_RATE) and (
                    both := first.mask.joined(second.mask)
                ):
                    first.mask = both
                    absorbed.add(second.owner)
        found = []
        for sighting in (s for s in sightings if s.owner not in absorbed):
            dice = faults.dice("mask", keys[sighting.owner], cell)
            growth = round(zoom * dice.randint(0, rates.MOST_GROWTH))
            mask = self._lens.crop(sighting.mask.grown(growth))
            boxed = dice.random() < faults.rate(rates.RECTANGLE_RATE)
            pieces = mask.halves() if dice.random() < faults.rate(rates.SPLIT_RATE) else [mask]
            for piece in pieces:
                found.append(
                    (piece.filled() if boxed else piece).detection(sighting.label, sighting.score)
                )
        return found

    def _imagine(self, view: Viewpoint, request: _Request) -> list[Detection]:
        """False detections. The first oval is the recurring one, whenever its place is in sight.

        Ovals are placed all round the robot, so a narrow camera sees its share of them.
        """
        faults, cell = self._faults, cell_of(*view.pose[:2])
        count = int(faults.rate(rates.FALSE_DETECTIONS) + faults.dice("count", cell).random())
        share = int(count * faults.impostor_share + faults.dice("share", cell).random())
        chance = faults.dice("in view", cell, round(view.pose[2] / math.tau / view.lens.share))
        in_view = int(share * view.lens.share + chance.random())
        found = self._impostors(view, request, in_view)
        zoom = view.lens.pixels_per_radian / PIXELS_PER_RADIAN
        for number in range(count - share + in_view - len(found)):
            dice = faults.dice("false", number, cell)
            score, label = dice.betavariate(3, 4), dice.choice(request.labels)
            point = self._ghost if number == 0 and self._in_sight(view, self._ghost) else None
            if point is not None:
                label = min(request.labels, key=lambda name: faults.dice("ghost", name).random())
            else:
                point = self._surface_point(view.pose[:2], dice)
            if point is not None and (pixel := view.pixel_of(point)):
                size = min(request.typical_size[label], 0.6) / math.dist(point, view.origin)
                width = round(min(max(size * PIXELS_PER_RADIAN, 14), 160))
                height = max(12, round(0.75 * width))
                mask = Mask.oval(*pixel, round(zoom * width), round(zoom * height))
                found.append(view.lens.crop(mask).detection(label, score))
        return found

    def _impostors(self, view: Viewpoint, request: _Request, count: int) -> list[Detection]:
        """Objects in sight that nobody asked for. The same few are first in line in every view."""
        others = [i for i in self._likeliest_impostors if i not in request.label_of]
        found: list[Detection] = []
        for start in range(0, len(others), _IMPOSTOR_BATCH):
            if len(found) >= count:
                break
            batch = others[start : start + _IMPOSTOR_BATCH]
            masks = view.masks(batch, rates.SMALLEST_AREA)
            for owner in (i for i in batch if i in masks):
                key = self._stage.keys[owner]
                score = self._faults.dice("false", "on", key, cell_of(*view.pose[:2]))
                label = self._alias(owner, request.labels)
                found.append(masks[owner].detection(label, score.betavariate(3, 4)))
        return found[:count]

    def _surface_point(self, xy: Sequence[float], dice: random.Random) -> np.ndarray | None:
        """Where a random ray near the horizon lands."""
        origin = (xy[0], xy[1], self._lens.mount_height)
        for _ in range(20):
            azimuth, elevation = dice.uniform(0, math.tau), dice.uniform(-0.3, 0.25)
            flat = math.cos(elevation)
            ray = np.array(
                [[flat * math.cos(azimuth), flat * math.sin(azimuth), math.sin(elevation)]]
            )
            distance = float(self._stage.cast(origin, ray)[1][0])
            if 0.05 < distance < MAX_RANGE:
                return origin + ray[0] * distance
        return None

    def _in_sight(self, view: Viewpoint, point: np.ndarray | None) -> bool:
        """Whether a panorama from there would show it."""
        if point is None:
            return False
        x, y, z = (point - view.origin).tolist()
        if not 0 <= PANORAMA.pixel_of(x, y, z, 0.0)[1] < PANORAMA.height:
            return False
        distance = math.dist(point, view.origin)
        ray = (point - view.origin)[None] / distance
        return bool(self._stage.cast(view.origin, ray)[1][0] > distance - 0.05)
