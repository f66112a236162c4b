"""Real panoramas with known poses, as the snapshots that a robot would have had there."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from xiao_hei_vln.detection import Detection, Detector
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import read_text, write_atomically
from xiao_hei_vln.messages import Header, ImageFrame, LidarScan, OdomPose, Stamp, VLMInput
from xiao_hei_vln.perception.detectors.inputs import read_panorama
from xiao_hei_vln.perception.sidecar.protocol import from_reply, to_reply
from xiao_hei_vln.scenes.load import load_scene
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.sensing import scan_at
from xiao_hei_vln.sim.sensors.lidar import SENSOR_HEIGHT

SECONDS_APART = 5.0
_MAX_BYTES = 16 * 2**20
_CACHE_VERSION = 1
_NOT_OBJECTS = ("unknown", "wall", "floor", "ceiling")
_SAME_SPOT = 0.2  # metres

Parsed = TypeVar("Parsed")


class PosedView(BaseModel):
    """A row of views.json.

    Attributes:
        visible_ids: The true objects that are plain to see in it.
        scan: A .npy file of N x 3 lidar returns in the map frame, swept from this pose.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    image: str
    x: float = Field(gt=-1e4, lt=1e4)
    y: float = Field(gt=-1e4, lt=1e4)
    yaw: float
    camera_height: float = Field(default=0.85, gt=0, lt=5)
    visible_ids: tuple[int, ...] = ()
    scan: str | None = None

    def pose(self, seconds: float = 0.0) -> OdomPose:
        return OdomPose.planar(self.x, self.y, self.yaw, z=SENSOR_HEIGHT, seconds=seconds)


@dataclass(frozen=True)
class PosedScene:
    """A true scene and its views. `folder` holds the pictures."""

    scene: Scene
    folder: Path
    views: tuple[PosedView, ...]

    @classmethod
    def load(cls, folder: Path) -> PosedScene:
        """From a scene's folder that has views/views.json.

        A view takes the sweep that sweeps/views.json lists for the same pose, if there is one.
        """
        views = _read_views(folder / "views")
        if (folder / "sweeps" / "views.json").exists():
            swept = [view for view in _read_views(folder / "sweeps") if view.scan]
            views = tuple(_with_sweep(view, swept) for view in views)
        scene = Scene(folder.resolve().name, load_scene(folder).objects)
        return cls(scene, folder / "views", views)

    def view_of(self, image: ImageFrame) -> PosedView:
        """The view that one of `snapshots` took this image from."""
        return self.views[round(image.header.seconds / SECONDS_APART) - 1]

    @property
    def labels(self) -> list[str]:
        """What the detector is asked for: every label of the scene but the building's shell."""
        return sorted({item.label for item in self.scene.objects}.difference(_NOT_OBJECTS))

    @property
    def camera_offset(self) -> tuple[float, float, float]:
        return 0.0, 0.0, self.views[0].camera_height - SENSOR_HEIGHT

    def snapshots(self) -> Iterator[VLMInput]:
        """One for each view: its panorama, and its own sweep or one cast from the true boxes."""
        for tick_id, view in enumerate(self.views):
            seconds = SECONDS_APART * (tick_id + 1)
            scan, terrain = scan_at(self.scene, view.x, view.y, view.yaw, seconds)
            if view.scan:
                scan = _read_sweep(self.folder / view.scan, seconds)
            panorama = read_panorama(self.folder / view.image)
            yield VLMInput(
                tick_id=tick_id,
                tick_time=Stamp.from_seconds(seconds),
                image=ImageFrame.from_rgb(panorama, seconds),
                image_pose=view.pose(seconds),
                pose=view.pose(seconds),
                registered_scan=scan,
                terrain_local=terrain,
            )


def read_json(path: Path, shape: type[Parsed]) -> Parsed:
    """Raises InputError that names the file and the place in it."""
    try:
        return TypeAdapter(shape).validate_json(read_text(path, _MAX_BYTES))
    except ValidationError as error:
        problem = error.errors()[0]
        place = [f"view {at + 1}" if isinstance(at, int) else at for at in problem["loc"][:2]]
        raise InputError(": ".join([str(path), *place, problem["msg"]])) from None


def _read_views(folder: Path) -> tuple[PosedView, ...]:
    index = folder / "views.json"
    views = read_json(index, tuple[PosedView, ...])
    if not views:
        raise InputError(f"{index}: lists no view")
    if len({view.camera_height for view in views}) > 1:
        raise InputError(f"{index}: the views must share one camera_height")
    return views


def _with_sweep(view: PosedView, swept: Sequence[PosedView]) -> PosedView:
    for other in swept:
        if not view.scan and math.dist((view.x, view.y), (other.x, other.y)) < _SAME_SPOT:
            return view.model_copy(update={"scan": f"../sweeps/{other.scan}"})
    return view


def _read_sweep(path: Path, seconds: float) -> LidarScan:
    try:
        points = np.load(path, mmap_mode="r")
        if points.ndim != 2 or points.shape[1] not in (3, 4) or points.nbytes > _MAX_BYTES:
            raise ValueError(f"expected N x 3 numbers in at most 16 MB, found {points.shape}")
        return LidarScan(header=Header.at(seconds), points=np.pad(points[:, :3], ((0, 0), (0, 1))))
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise InputError(f"{path}: is not a lidar sweep: {error}") from None


class CachedDetector:
    """Keeps a detector's replies in a folder, by picture and labels.

    The detector is built only when a reply is missing, so a full folder needs no model.

    Attributes:
        sources: The detectors that made the replies given so far.
    """

    takes_plain_frames = True  # as the detector that it builds must, if it is given one

    def __init__(self, build: Callable[[], Detector], folder: Path | None = None) -> None:
        self._build, self._folder = build, folder
        self._detector: Detector | None = None
        self.sources: set[str] = set()

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        lens = f"{image.width} {image.encoding} {image.intrinsics}" if image.intrinsics else ""
        asked = json.dumps(list(labels)) + lens
        key = hashlib.sha256(image.data + asked.encode()).hexdigest()[:16]
        path = self._folder / f"{key}.json" if self._folder else None
        if path and path.exists():
            return self._read(path)
        self._detector = self._detector or self._build()
        found = self._detector.detect(image, labels)
        source = getattr(self._detector, "name", type(self._detector).__name__)
        self.sources.add(source)
        if path:
            stored = {"version": _CACHE_VERSION, "detector": source, **to_reply(found, 0, image)}
            write_atomically(path, [json.dumps(stored)])
        return found

    def _read(self, path: Path) -> list[Detection]:
        try:
            stored = json.loads(read_text(path, _MAX_BYTES))
            if stored["version"] == _CACHE_VERSION:
                self.sources.add(f"{stored['detector']} (cached)")
                return from_reply(stored)
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(f"{path}: is damaged or of another version; delete it to detect again")
