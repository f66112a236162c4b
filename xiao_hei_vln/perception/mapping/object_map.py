"""The objects that the robot has seen, built from detections and lidar."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose
from xiao_hei_vln.perception.cameras import camera_of
from xiao_hei_vln.perception.mapping import storage
from xiao_hei_vln.perception.mapping.calibration.alignment import CameraEstimate
from xiao_hei_vln.perception.mapping.calibration.locator import Locator
from xiao_hei_vln.perception.mapping.calibration.motion import RecentMotion
from xiao_hei_vln.perception.mapping.calibration.registration import Registration
from xiao_hei_vln.perception.mapping.geometry.measurement import Measurement
from xiao_hei_vln.perception.mapping.geometry.regions import find_regions
from xiao_hei_vln.perception.mapping.geometry.roundness import roundness
from xiao_hei_vln.perception.mapping.geometry.surfaces import wall_heading
from xiao_hei_vln.perception.mapping.geometry.voxels import VoxelMemory
from xiao_hei_vln.perception.mapping.keyframes import Keyframe, Keyframes
from xiao_hei_vln.perception.mapping.tracking.places import Places
from xiao_hei_vln.perception.mapping.tracking.sensor_model import SensorModel
from xiao_hei_vln.perception.mapping.tracking.track import Track
from xiao_hei_vln.perception.mapping.tracking.tracker import Picture, Tracker
from xiao_hei_vln.perception.panorama import Camera, rotation_matrix
from xiao_hei_vln.perception.views import Xyxy
from xiao_hei_vln.scene_graph import SceneObject, SceneRepresentation, Viewpoint

MAX_VIEWPOINTS = 1000

_SHARP_DEPTH = 4.0  # metres within which the noise of a depth camera is about a voxel
_MOMENT = 0.2  # seconds


class ObjectMap:
    """Not thread-safe. docs/object-map.md explains the method."""

    def __init__(self, camera_offset: Sequence[float]) -> None:
        self._start(storage.MapState(VoxelMemory(), Places(), SensorModel()), camera_offset)
        self.keyframes = Keyframes()

    def _start(self, state: storage.MapState, camera_offset: Sequence[float]) -> None:
        self._state, self._tracker = state, Tracker(state)
        self._locator = Locator(state, camera_offset)
        self.question_began = state.now

    @property
    def floor_z(self) -> float:
        """The floor's height in the map frame. Set it before the first scan."""
        return self._tracker.floor_z

    @floor_z.setter
    def floor_z(self, value: float) -> None:
        self._tracker.floor_z = value

    @property
    def now(self) -> float:
        """The clock by which sightings age, in seconds. It never runs backwards."""
        return self._state.now

    @now.setter
    def now(self, value: float) -> None:
        self._state.now = max(value, self._state.now)

    def age(self) -> None:
        """Begin a new question: whatever has been seen may have been moved since."""
        self.finish_look()
        self._tracker.age()
        self.question_began = self.now

    def restart_odometry(self) -> None:
        """Take poses to be in the map's own frame again, as after the robot was switched on."""
        self._state.registration, self._state.motion = Registration(), RecentMotion()

    def add_scan(self, scan: LidarScan, pose: OdomPose) -> None:
        """Remember one sweep. `pose` is the sensor's at that sweep."""
        points, origin = scan.points[:, :3], np.array((scan.origin or pose.position).as_tuple())
        if not np.isfinite(origin).all():
            return
        if scan.source == "sensor":
            points = points[points.any(axis=1)] @ rotation_matrix(pose.orientation).T + origin
        self.finish_look()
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
        self.finish_look()
        state.frames += 1
        state.viewpoints.append(Viewpoint(tick_id, pose.position.as_tuple(), pose.yaw))
        del state.viewpoints[:-MAX_VIEWPOINTS]
        if abs(state.walls) < 0.5 or state.frames % 4 == 0:
            state.walls = 0.7 * state.walls + wall_heading(state.memory.latest, self.floor_z)

        # The colour and depth of an RGB-D camera are calibrated together, and need no aligning.
        depth = self._locator.depth_at(pose, rgb if regions and not frame.intrinsics else None)
        asked = frozenset(labels).union(*(item.scores for item in regions))
        self._tracker.add_look(Picture(regions, rgb, depth, model, asked, tick_id))
        with suppress(ValueError):  # with no detections, its pixels have not been checked
            self.keyframes.offer(frame, pose, depth, asked, self.now, self.question_began)

    def recall(
        self,
        keyframe: Keyframe,
        frame: ImageFrame,
        detections: Sequence[Detection],
        labels: Sequence[str],
    ) -> None:
        """Fold in what the detector found in a keyframe. Those objects are old sightings."""
        model, state = camera_of(frame), self._state
        regions, rgb = find_regions(detections, model), model.spread(frame.rgb())
        self.finish_look()
        state.frames += 1
        asked, taken_at = (
            frozenset(labels).union(*(r.scores for r in regions)),
            keyframe.about.taken_at,
        )
        self._tracker.add_look(Picture(regions, rgb, keyframe.depth(), model, asked, 0, taken_at))

    def objects(self) -> list[SceneObject]:
        """Every track but the rejected, by id. A confidence of 0.5 or more confirms one."""
        self.finish_look()
        kept = (item for item in self._state.tracks.values() if not item.rejected)
        return [self._locator.in_odometry(self._tracker.report(item)) for item in kept]

    def tracks(self) -> list[Track]:
        """What the objects rest on. For fitting the weights, and for debugging."""
        self.finish_look()
        return list(self._state.tracks.values())

    def finish_look(self) -> None:
        """Fit and weigh what the latest look changed. This is the slower half of a look.

        Whatever comes next calls this first, so the map depends on its inputs and not on when.
        """
        self._tracker.finish_look()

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
        self._tracker.changed(item)

    def reject(self, object_id: int) -> None:
        """Drop it, and later detections of it. Raises KeyError for an unknown id."""
        self._get(object_id).rejected = True

    def merge(self, first_id: int, second_id: int) -> None:
        """Make one object of two, under the older id. An unknown id changes nothing."""
        first, second = self._find(first_id), self._find(second_id)
        if first and second and first is not second:
            self._tracker.merge(first, second)

    def place(self, frame: ImageFrame, pose: OdomPose, detection: Detection) -> int | None:
        """Map one object under a fixed label, and give its id. The frame says nothing of others."""
        state, model = self._state, camera_of(frame)
        regions = find_regions([detection], model)
        if not regions or not self._locator.can_place(pose):
            return None
        rgb = model.spread(frame.rgb())
        self.finish_look()
        state.frames += 1
        tick_id = state.viewpoints[-1].tick_id if state.viewpoints else 0
        picture = Picture(regions, rgb, self._locator.depth_at(pose), model, frozenset(), tick_id)
        return self.resolve(self._tracker.add_named(picture, detection.label).object_id)

    def forget(self, object_id: int) -> None:
        """Drop it until it is seen again. Raises KeyError for an unknown id."""
        self._tracker.remove(self._get(object_id))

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
        confirmed = [item for item in self.objects() if item.is_known]
        return SceneRepresentation(
            confirmed, viewpoints, viewpoints[-1].tick_id if viewpoints else 0
        )

    def to_arrays(self, *, exact: bool = False) -> dict[str, np.ndarray]:
        """The map as plain arrays, for `numpy.savez_compressed`.

        They are rounded and thinned, unless `exact`: then the restored map has the same future.
        """
        self.finish_look()
        return storage.to_arrays(self._state, self.floor_z, exact=exact)

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], camera_offset: Sequence[float]
    ) -> ObjectMap:
        """Raises InputError if the arrays are damaged or of another version."""
        restored = cls(camera_offset)
        state, floor_z = storage.from_arrays(arrays)
        restored._start(state, camera_offset)
        restored.floor_z = floor_z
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
