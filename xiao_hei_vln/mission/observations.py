"""What the robot has sensed. It is too large for a checkpoint, and only `perceive` adds to it."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.geometry import Vec2, wrap_angle
from xiao_hei_vln.messages import ImageFrame, OdomPose, VLMInput
from xiao_hei_vln.mission.album import Album
from xiao_hei_vln.mission.field_of_view import FieldOfView
from xiao_hei_vln.mission.slow_looks import LookInFlight
from xiao_hei_vln.mission.state import Correction
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.perception.cameras import Pinhole, camera_of
from xiao_hei_vln.perception.mapping.object_map import ObjectMap
from xiao_hei_vln.perception.views import Xyxy
from xiao_hei_vln.robot.depth import laser_points
from xiao_hei_vln.scene_graph import SceneObject

_TRACK_SPACING = 0.1
_LASER_HEIGHT = 0.25  # metres; what a 2D scan hits is taken to be low until the camera shows more
_SAME_VIEW = 0.5  # metres
# Of the snapshots that queued up during a slow call, one is mapped for each such move or turn.
_BACKLOG_METRES, _BACKLOG_RADIANS = 0.6, 0.8


@dataclass
class Maps:
    """They outlive a question."""

    floor: FloorMap
    objects: ObjectMap

    @classmethod
    def empty(cls, camera_offset: Sequence[float]) -> Maps:
        return cls(FloorMap(), ObjectMap(camera_offset))

    def add(self, snapshot: VLMInput) -> bool:
        """Fold in a snapshot's range data. False if it has no pose, or a wild one."""
        terrain, scan = snapshot.terrain_local or snapshot.terrain_ext, snapshot.registered_scan
        if snapshot.pose is None or not self.floor.update(snapshot.pose, scan, terrain):
            return False
        if self.floor.floor_z is not None:
            self.objects.floor_z = self.floor.floor_z
        if scan is not None:
            self.objects.add_scan(scan, snapshot.pose)
        if snapshot.laser_scan:
            hits = laser_points(snapshot.laser_scan, self.objects.floor_z + _LASER_HEIGHT)
            self.floor.add_laser(hits, snapshot.pose.xy)
        return True


@dataclass(frozen=True)
class Look:
    """One picture that the detector has seen."""

    seconds: float
    frame: ImageFrame
    pose: OdomPose
    detections: Sequence[Detection]


@dataclass(frozen=True)
class Shot:
    """A picture, and the pose at its stamp."""

    frame: ImageFrame
    pose: OdomPose


class Observations:
    """The maps, and the robot's movements during one question.

    These are facts, so they stay when a tick fails. What is concluded from them is in the state.

    Attributes:
        track: Where the robot has driven.
        start_yaw: Which way it faced when it was asked.
        looks: Where the detector has looked from, and `headings` which way.
        known: The objects as of the last `refresh`. A change makes a new dictionary.
        in_flight: A look whose boxes are still to come. A resumed run takes it again.
        album: The pictures of earlier looks, if a model is to be shown close-ups.
    """

    def __init__(self, maps: Maps) -> None:
        self.maps = maps
        self.pose: OdomPose | None = None
        self.track: list[Vec2] = []
        self.start_yaw = 0.0
        self.looks: list[Vec2] = []
        self.headings: list[float] = []
        self.field_of_view = FieldOfView()
        self.latest_look: Look | None = None
        self.in_flight: LookInFlight | None = None
        self._newest: Shot | None = None
        self._frames_by_stamp: dict[float, list[int]] = {}
        self.album = Album()
        self.has_scan = False
        self.known: dict[int, SceneObject] = {}
        self._corrections_applied = 0

    def add(self, snapshots: Sequence[VLMInput]) -> None:
        """Fold in poses and range data. The newest snapshot comes last."""
        mapped = self.pose
        for snapshot in snapshots:
            self.see(snapshot)
            if snapshot.pose is None:
                continue
            if snapshot is snapshots[-1] or _has_moved(mapped, snapshot.pose):
                if not self.maps.add(snapshot):
                    continue
                mapped, scan = snapshot.pose, snapshot.registered_scan
                self.has_scan |= scan is not None and len(scan.points) > 0
            self.move_to(snapshot.pose)

    def see(self, snapshot: VLMInput) -> None:
        if snapshot.image and (pose := snapshot.image_pose or snapshot.pose):
            self._newest = Shot(snapshot.image, pose)
            self.field_of_view = FieldOfView.of(snapshot.image, pose)

    @property
    def shot(self) -> Shot | None:
        """What a model is shown: the picture that was last searched, unless the robot has left."""
        look = self.latest_look
        if not (look and self.pose and math.dist(look.pose.xy, self.pose.xy) < _SAME_VIEW):
            return self._newest
        is_facing = self.field_of_view.repeats(self.pose.yaw, look.pose.yaw)
        return Shot(look.frame, look.pose) if is_facing else self._newest

    def outlines(self, frame: ImageFrame) -> dict[int, Xyxy]:
        """By id, the boxes that were detected or pointed at in the latest look or the `shot`."""
        return self.maps.objects.outlines(self._frames_by_stamp.get(frame.header.seconds, ()))

    def move_to(self, pose: OdomPose) -> None:
        self.pose = pose
        self.maps.objects.add_pose(pose)
        self.start_yaw = self.start_yaw if self.track else pose.yaw
        if not self.track or math.dist(self.track[-1], pose.xy) > _TRACK_SPACING:
            self.track.append(pose.xy)

    def add_look(
        self, look: Look, labels: Sequence[str], tick_id: int, *, keep_picture: bool = False
    ) -> None:
        objects, before = self.maps.objects, self.maps.objects.frames
        objects.observe(look.frame, look.pose, look.detections, labels, tick_id)
        if keep_picture and look.detections and objects.frames > before:
            self.album.add(objects.frames, look.frame)
        if objects.frames > before:
            self._frames_by_stamp = {look.frame.header.seconds: [objects.frames]}
        self.looks.append(look.pose.xy)
        self.headings.append(look.pose.yaw)
        self.latest_look = look

    def apply(self, corrections: Sequence[Correction]) -> None:
        """Make those of the question's corrections that have not been made yet."""
        objects = self.maps.objects
        for correction in corrections[self._corrections_applied :]:
            self._corrections_applied += 1
            if "bbox" in correction:
                self._place(correction)
            elif objects.resolve(correction["object_id"]) is None:
                continue  # the map has dropped it meanwhile
            elif "same_as" in correction:
                objects.merge(correction["object_id"], correction["same_as"])
            elif correction["label"] is None:
                objects.reject(correction["object_id"])
            else:
                objects.relabel(correction["object_id"], correction["label"])

    def _place(self, correction: Correction) -> None:
        objects = self.maps.objects
        if self._pointed(objects, correction) is not None and (shot := self.shot):
            self.album.add(objects.frames, shot.frame)
            self._frames_by_stamp.setdefault(correction["stamp"], []).append(objects.frames)

    def id_if_placed(self, correction: Correction) -> int | None:
        """The id that `apply` will give an object that was pointed at. The map stays as it is."""
        return self._pointed(copy.deepcopy(self.maps.objects), correction)

    def _pointed(self, objects: ObjectMap, correction: Correction) -> int | None:
        shot, (x1, y1, x2, y2) = self.shot, correction["bbox"]
        if shot is None or shot.frame.header.seconds != correction["stamp"]:
            return None  # the run was resumed, and that picture is gone
        camera, box = camera_of(shot.frame), (x1, y1, x2, y2)
        box = camera.from_grid(box) if isinstance(camera, Pinhole) else box
        found = Detection(str(correction["label"]), 1.0, box)
        return objects.place(shot.frame, shot.pose, found)

    def refresh(self) -> None:
        """Bring `known` up to date with the object map."""
        objects = self.maps.objects.objects()
        changed = any(self.known.get(item.object_id) is not item for item in objects)
        if changed or len(objects) != len(self.known):
            self.known = {item.object_id: item for item in objects}

    def to_arrays(self, *, exact: bool = False) -> dict[str, np.ndarray]:
        """Copies, so that they can be written while the robot drives on."""
        arrays = {
            "track": places(self.track),
            "start_yaw": np.array(self.start_yaw),
            "looks": places(self.looks),
            "headings": np.array(self.headings),
            "corrections_applied": np.array(self._corrections_applied),
        }
        if self.pose:
            arrays["pose"] = np.array([*self.pose.position.as_tuple(), self.pose.yaw])
        arrays |= {f"floor.{k}": v for k, v in self.maps.floor.to_arrays().items()}
        objects = self.maps.objects.to_arrays(exact=exact)
        return arrays | {f"objects.{k}": v.copy() for k, v in objects.items()}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], camera_offset: Sequence[float]
    ) -> Observations:
        def under(prefix: str) -> dict[str, np.ndarray]:
            return {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}

        objects = ObjectMap.from_arrays(under("objects."), camera_offset)
        seen = cls(Maps(FloorMap.from_arrays(under("floor.")), objects))
        seen.track = [(x, y) for x, y in arrays["track"].tolist()]
        seen.looks = [(x, y) for x, y in arrays["looks"].tolist()]
        seen.headings = arrays.get("headings", np.zeros(len(seen.looks))).tolist()
        seen.start_yaw = float(arrays.get("start_yaw", 0.0))
        seen.has_scan = bool(seen.looks)
        seen._corrections_applied = int(arrays.get("corrections_applied", 0))
        if "pose" in arrays:
            x, y, z, yaw = arrays["pose"].tolist()
            seen.pose = OdomPose.planar(x, y, yaw, z=z)
        seen.refresh()
        return seen


def places(points: Sequence[Sequence[float]]) -> np.ndarray:
    """N x 2, even when N is 0."""
    return np.array(points, dtype=float).reshape(-1, 2)


def _has_moved(before: OdomPose | None, after: OdomPose) -> bool:
    return (
        before is None
        or math.dist(before.xy, after.xy) > _BACKLOG_METRES
        or abs(wrap_angle(after.yaw - before.yaw)) > _BACKLOG_RADIANS
    )
