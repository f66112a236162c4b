"""The objects that the robot has seen, built from detections and lidar."""

from __future__ import annotations

import cmath
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose
from xiao_hei_vln.perception.cameras import camera_of
from xiao_hei_vln.perception.mapping import storage
from xiao_hei_vln.perception.mapping.alignment import CameraEstimate
from xiao_hei_vln.perception.mapping.appearance import cut_crop, measure_colors
from xiao_hei_vln.perception.mapping.association import (
    MERGE,
    duplicates,
    match,
    open_cuts,
    second_object,
)
from xiao_hei_vln.perception.mapping.belief import weigh
from xiao_hei_vln.perception.mapping.box_fit import fit_box, rough_fit
from xiao_hei_vln.perception.mapping.depth import DepthImage
from xiao_hei_vln.perception.mapping.lifting import lift
from xiao_hei_vln.perception.mapping.locator import Locator
from xiao_hei_vln.perception.mapping.looks import look_at, note_exposure
from xiao_hei_vln.perception.mapping.measurement import Measurement
from xiao_hei_vln.perception.mapping.neighbours import add_context
from xiao_hei_vln.perception.mapping.places import Places
from xiao_hei_vln.perception.mapping.regions import Region, find_regions
from xiao_hei_vln.perception.mapping.report import describe
from xiao_hei_vln.perception.mapping.roundness import roundness
from xiao_hei_vln.perception.mapping.sensor_model import SensorModel
from xiao_hei_vln.perception.mapping.surfaces import Surroundings, wall_heading
from xiao_hei_vln.perception.mapping.track import Track
from xiao_hei_vln.perception.mapping.voxels import MAX_RANGE, VoxelMemory
from xiao_hei_vln.perception.panorama import Camera, rotation_matrix
from xiao_hei_vln.perception.views import Xyxy
from xiao_hei_vln.scene_graph import SceneObject, SceneRepresentation, Viewpoint

MAX_OBJECTS = 1500
MAX_VIEWPOINTS = 1000

_FORGET_BELOW = 0.015
_SHARP_DEPTH = 4.0  # metres within which the noise of a depth camera is about a voxel
_MOMENT = 0.2  # seconds


class ObjectMap:
    """Not thread-safe. docs/object-map.md explains the method.

    Attributes:
        floor_z: The floor's height in the map frame. Set it before the first scan.
    """

    def __init__(self, camera_offset: Sequence[float]) -> None:
        self.floor_z = 0.0
        self._state = storage.MapState(VoxelMemory(), Places(), SensorModel())
        self._reports: dict[int, SceneObject] = {}
        self._last_look: np.ndarray | None = None  # where from, until its boxes have been fitted
        self._locator = Locator(self._state, camera_offset)

    def add_scan(self, scan: LidarScan, pose: OdomPose) -> None:
        """Remember one sweep. `pose` is the sensor's at that sweep."""
        points, origin = scan.points[:, :3], np.array((scan.origin or pose.position).as_tuple())
        if not np.isfinite(origin).all():
            return
        if scan.source == "sensor":
            points = points[points.any(axis=1)] @ rotation_matrix(pose.orientation).T + origin
        self.settle()
        if scan.source == "depth":
            # A narrow view is too little to match, and such a robot's poses are localised already.
            self._state.memory.add(points, origin, self.floor_z, _SHARP_DEPTH)
        else:
            self._locator.add_sweep(points, pose, self.floor_z)

    def add_pose(self, pose: OdomPose) -> None:
        """Poses between the sweeps help to place an image whose stamp is off."""
        self._state.motion.add(pose)

    def turn_rate(self, pose: OdomPose) -> float:
        """Radians a second around that pose's stamp. An image is best taken when this is low."""
        moves, _ = self._state.motion.moves(pose, np.array([-_MOMENT, _MOMENT]))
        return float(np.abs(moves[:, 2]).max() / _MOMENT)

    def camera_at(self, pose: OdomPose) -> Camera:
        """The camera of an image stamped at `pose`, with the estimated delay and yaw."""
        return self._locator.camera_at(pose)

    def align(self, frame: ImageFrame, pose: OdomPose) -> None:
        """Learn the camera's delay and yaw from an image, as `observe` does, with no detector."""
        self._locator.depth_at(pose, frame.rgb())

    @property
    def camera_estimate(self) -> CameraEstimate:
        return self._state.alignment.estimate

    def observe(
        self,
        frame: ImageFrame,
        pose: OdomPose,
        detections: Sequence[Detection],
        labels: Sequence[str],
        tick_id: int,
    ) -> None:
        """Fold in what the detector found when asked for `labels`. `pose` is at the frame's stamp.

        No detections is evidence too, so do not call this when the detector could not look.
        """
        state = self._state
        if not self._locator.can_place(pose):
            return
        model = camera_of(frame)
        regions = find_regions(detections, model)
        # First, so that a broken image changes nothing.
        rgb = model.spread(frame.rgb()) if regions else np.empty((0, 0, 3), np.uint8)
        self.settle()
        state.frames += 1
        state.viewpoints.append(Viewpoint(tick_id, pose.position.as_tuple(), pose.yaw))
        del state.viewpoints[:-MAX_VIEWPOINTS]
        if abs(state.walls) < 0.5 or state.frames % 4 == 0:
            state.walls = 0.7 * state.walls + wall_heading(state.memory.latest, self.floor_z)

        # The colour and depth of an RGB-D camera are calibrated together, and need no aligning.
        depth = self._locator.depth_at(pose, rgb if regions and not frame.intrinsics else None)
        camera = depth.camera
        asked = frozenset(labels).union(*(item.scores for item in regions))
        slot = state.places.visit(depth, asked, model)
        state.sensor.rate(regions)
        nearby = self._near(camera.origin, MAX_RANGE)
        measurements = self._lift(regions, depth, rgb, slot, tick_id) if regions else []
        open_cuts(measurements)
        matches, excused = match(measurements, nearby)
        for index, measurement in enumerate(measurements):
            if index not in matches:
                matches[index] = self._create(measurement)
            self._record(matches[index], measurement, slot, rgb)
        for item in note_exposure(nearby, state.places, [slot], excused):
            self._reports.pop(item.object_id, None)
        self._last_look = camera.origin

    def objects(self) -> list[SceneObject]:
        """Every track but the rejected, by id. A confidence of 0.5 or more confirms one."""
        self.settle()
        kept = (item for item in self._state.tracks.values() if not item.rejected)
        return [self._locator.in_odometry(self._report(item)) for item in kept]

    def tracks(self) -> list[Track]:
        """What the objects rest on. For fitting the weights, and for debugging."""
        self.settle()
        return list(self._state.tracks.values())

    def settle(self) -> None:
        """Fit and weigh what the latest look changed. It is the dearer half of a look.

        Whatever comes next calls this first, so the map depends on its inputs and not on when.
        """
        if self._last_look is not None:
            origin, self._last_look = self._last_look, None
            self._refit()
            self._split()
            changed = [o for key, o in self._state.tracks.items() if key not in self._reports]
            nearby, places = self._near(origin, MAX_RANGE), int(self._state.places.number.max()) + 1
            record = self._state.sensor.record(nearby, places, self.floor_z)
            add_context(changed, nearby, record, self.floor_z)
            self._forget()

    @property
    def viewpoints(self) -> tuple[Viewpoint, ...]:
        return tuple(self._state.viewpoints)

    def resolve(self, object_id: int) -> int | None:
        """The id that it lives under after merges. None if unknown, forgotten or rejected."""
        item = self._find(object_id)
        return None if item is None else item.object_id

    def roundness(self, object_id: int) -> float | None:
        """From 0 for square corners to 1, if the lidar has seen enough of it to tell."""
        return roundness(self._get(object_id).fit.box, self._state.memory)

    def relabel(self, object_id: int, label: str) -> None:
        """Fix its label, whatever the detector says later. Raises KeyError for an unknown id."""
        item = self._get(object_id)
        item.named = label
        self._reports.pop(item.object_id, None)

    def reject(self, object_id: int) -> None:
        """Drop it, and later detections of it. Raises KeyError for an unknown id."""
        self._get(object_id).rejected = True

    def merge(self, first_id: int, second_id: int) -> None:
        """Make one object of two, under the older id. An unknown id changes nothing."""
        first, second = self._find(first_id), self._find(second_id)
        if first and second and first is not second:
            first.whole = second.whole = True
            self._join(first, second)
            self._refit()

    def place(self, frame: ImageFrame, pose: OdomPose, detection: Detection) -> int | None:
        """Map one object under a fixed label, and give its id. The frame says nothing of others."""
        state, model = self._state, camera_of(frame)
        regions = find_regions([detection], model)
        if not regions or not self._locator.can_place(pose):
            return None
        rgb = model.spread(frame.rgb())
        self.settle()
        state.frames += 1
        depth = self._locator.depth_at(pose)
        camera = depth.camera
        slot = state.places.visit(depth, frozenset(), model)
        tick_id = state.viewpoints[-1].tick_id if state.viewpoints else 0
        state.sensor.rate(regions)
        (measurement,) = self._lift(regions, depth, rgb, slot, tick_id)
        known = [item for item in self._near(camera.origin, MAX_RANGE) if not item.rejected]
        item = match([measurement], known)[0].get(0) or self._create(measurement)
        self._record(item, measurement, slot, rgb)
        item.named = detection.label
        self._refit()
        return self.resolve(item.object_id)

    def is_named(self, object_id: int) -> bool:
        """Whether `relabel` or `place` has fixed its label."""
        item = self._find(object_id)
        return item is not None and item.named is not None

    def measurements(self, object_id: int) -> list[Measurement]:
        """The views that its box rests on."""
        item = self._find(object_id)
        return [] if item is None else list(item.measurements)

    def outlines(self, frames: Collection[int]) -> dict[int, Xyxy]:
        """By id, the box of each object that was detected in one of these frames."""
        return {
            item.object_id: outline.bbox
            for item in self._state.tracks.values()
            for outline in item.outlines
            if outline.frame in frames and not item.rejected
        }

    @property
    def frames(self) -> int:
        """The number of the latest panorama, as its measurements have it."""
        return self._state.frames

    def crop(self, object_id: int) -> np.ndarray | None:
        """Its clearest view so far, as a small RGB array."""
        item = self._find(object_id)
        return None if item is None else item.crop

    def scene(self) -> SceneRepresentation:
        """The confirmed objects, and the viewpoints that they were seen from."""
        viewpoints = self.viewpoints
        confirmed = [item for item in self.objects() if item.confidence >= 0.5]
        return SceneRepresentation(
            confirmed, viewpoints, viewpoints[-1].tick_id if viewpoints else 0
        )

    def to_arrays(self, *, exact: bool = False) -> dict[str, np.ndarray]:
        """The map as plain arrays, for `numpy.savez_compressed`.

        They are rounded and thinned, unless `exact`: then the restored map has the same future.
        """
        self.settle()
        return storage.to_arrays(self._state, self.floor_z, exact=exact)

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], camera_offset: Sequence[float]
    ) -> ObjectMap:
        """Raises InputError if the arrays are damaged or of another version."""
        restored = cls(camera_offset)
        restored._state, restored.floor_z = storage.from_arrays(arrays)
        restored._locator = Locator(restored._state, camera_offset)
        restored.objects()  # or the next look would take them all for changed
        return restored

    def _find(self, object_id: int) -> Track | None:
        while object_id in self._state.merged:
            object_id = self._state.merged[object_id]
        item = self._state.tracks.get(object_id)
        return None if item is None or item.rejected else item

    def _get(self, object_id: int) -> Track:
        if (item := self._find(object_id)) is None:
            raise KeyError(f"no object has the id {object_id}")
        return item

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

    def _create(self, measurement: Measurement) -> Track:
        state = self._state
        item = Track(state.next_id, rough_fit(measurement), measurement.tick_id)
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
        self._reports.pop(item.object_id, None)

    def _refit(self) -> None:
        """A merge calls for another fit, and neighbours could trade measurements for ever."""
        state = self._state
        around = Surroundings(
            state.memory, self.floor_z, cmath.phase(state.walls) / 4, state.sensor.spill
        )
        fitted = []
        for _ in range(2 * len(state.tracks)):
            stale = (item for item in state.tracks.values() if item.unfitted)
            item = max(stale, key=_urgency, default=None)
            if item is None:
                break
            label = next(iter(weigh(item, self.floor_z).labels))
            item.refit(fit_box(item.measurements, around, label))
            self._reports.pop(item.object_id, None)
            fitted.append(item)
            self._merge_duplicate(item)
        young = [item for item in fitted if len(item.measurements) <= 2]
        note_exposure(young, state.places, np.flatnonzero(state.places.number >= 0).tolist())

    def _merge_duplicate(self, item: Track) -> None:
        """Merge it with the likeliest neighbour, or else note how likely each is a duplicate."""
        box = item.fit.box
        others = self._near(box.center, max(box.size) / 2 + 0.3 + item.fit.slack)
        pairs = duplicates(item, others)
        odds, twin = max(pairs, key=lambda pair: pair[0], default=(-math.inf, item))
        if odds > MERGE:
            self._join(item, twin)
            return
        item.context = replace(item.context, duplicate=0.0)
        for odds, other in pairs:
            weaker = min(item, other, key=lambda each: each.standing)
            if (chance := float(expit(odds))) > weaker.context.duplicate:
                weaker.context = replace(weaker.context, duplicate=chance)
                self._reports.pop(weaker.object_id, None)

    def _split(self) -> None:
        """Try as two each track that this look found. The refit merges again what is one."""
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
        self._remove(newer)
        self._reports.pop(older.object_id, None)
        self._state.merged[newer.object_id] = older.object_id

    def _forget(self) -> None:
        """Drop what the evidence has refuted, and the least likely when there are too many."""
        open_to_doubt = [
            item for item in self._state.tracks.values() if not (item.named or item.rejected)
        ]
        for item in open_to_doubt:
            self._report(item)
        open_to_doubt.sort(key=lambda item: item.exists)
        for item in open_to_doubt:
            crowded = len(self._state.tracks) > MAX_OBJECTS
            if item.exists >= _FORGET_BELOW and not crowded:
                break
            self._remove(item)

    def _remove(self, item: Track) -> None:
        del self._state.tracks[item.object_id]
        self._reports.pop(item.object_id, None)

    def _report(self, item: Track) -> SceneObject:
        if item.object_id not in self._reports:
            belief = weigh(item, self.floor_z)
            self._reports[item.object_id], item.exists = describe(item, belief), belief.exists
        return self._reports[item.object_id]


def _urgency(item: Track) -> float:
    return item.unfitted * (1.05 - item.fit.quality) * min(len(item.measurements), 2)
