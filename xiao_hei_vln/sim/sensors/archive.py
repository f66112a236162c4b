"""The simulated detector, for pictures that the agent has kept from earlier.

That detector reads no pixels. So for an old picture it needs the pose and the scene of that moment,
or the agent would see the present through it. With a saved memory, those are kept in a file beside
it, which the agent never opens.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.files import write_atomically
from xiao_hei_vln.geometry import Box, Vec3
from xiao_hei_vln.messages import Header, ImageFrame
from xiao_hei_vln.robot.profile import RobotProfile
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.robots import make_world
from xiao_hei_vln.sim.sensors.detector import SimDetector
from xiao_hei_vln.sim.simulation import Simulation

log = logging.getLogger(__name__)

FILE = "simulator.json"
_KEPT_DETECTORS = 4

_Row = tuple[int, str, Vec3, Vec3, float, str | None, tuple[int, int, int] | None]


class _Stored(BaseModel):
    """`frames` gives each picture's true pose, and the number of its scene."""

    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    runs: int = 0
    scenes: dict[int, list[_Row]] = Field(default_factory=dict)
    frames: dict[str, tuple[Vec3, int]] = Field(default_factory=dict)


class ArchivingDetector:
    """An old picture is searched in the boxes world of its scene, under the present faults."""

    def __init__(self, world: Simulation, profile: RobotProfile, folder: Path | None) -> None:
        self._world, self._profile = world, profile
        self.takes_plain_frames = getattr(world.detector, "takes_plain_frames", False)
        self._file = folder and folder / FILE
        stored = _read(self._file)
        self._stored, self._may_write = stored or _Stored(), stored is not None
        self._stored.runs += 1
        self._scene: Scene | None = None
        self._number = max(self._stored.scenes, default=0)
        self._detectors: dict[int, SimDetector] = {}

    def named(self, image: ImageFrame) -> ImageFrame:
        """With a frame id by which this run's stamps are told from another's."""
        if self._file is None:
            return image
        header = Header(stamp=image.header.stamp, frame_id=f"camera/{self._stored.runs}")
        return image.model_copy(update={"header": header})

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        live, key = self._world.detector, _key(image.header)
        if callable(image.source):  # only the simulator's own frames are painted on demand
            self._stored.frames[key] = live.pose_of(image), self._present_scene()
            return live.detect(image, labels)
        if key not in self._stored.frames:
            raise DetectorError("the simulator did not take that picture")
        pose, number = self._stored.frames[key]
        is_present = number == self._present_scene()
        return (live if is_present else self._detector_in(number)).detect_from(pose, labels)

    def keep(self, headers: Iterable[Header], *, save: bool) -> None:
        """Forget all other pictures, and write the file if there is one."""
        stored = self._stored
        stored.frames = {
            key: stored.frames[key] for key in map(_key, headers) if key in stored.frames
        }
        used = {self._number, *(number for _, number in stored.frames.values())}
        stored.scenes = {number: rows for number, rows in stored.scenes.items() if number in used}
        if self._file and save and self._may_write:
            try:
                write_atomically(self._file, stored.model_dump_json())
            except OSError as error:
                log.warning("%s was not saved: %s", self._file, error.strerror or error)

    def _present_scene(self) -> int:
        if (scene := self._world.scene) is not self._scene:
            self._scene, self._number = scene, self._number + 1
            self._stored.scenes[self._number] = [
                (
                    o.object_id,
                    o.label,
                    o.box.center,
                    o.box.size,
                    o.box.heading,
                    o.color_name,
                    o.color_rgb,
                )
                for o in scene.objects
            ]
        return self._number

    def _detector_in(self, number: int) -> SimDetector:
        if number not in self._detectors:
            things = (
                SceneObject(i, label, Box(center, size, heading), color_name=name, color_rgb=rgb)
                for i, label, center, size, heading, name, rgb in self._stored.scenes[number]
            )
            faults, scene = self._world.faults, Scene("earlier", tuple(things))
            options = {"faults": faults.profile, "fault_scale": faults.scale, "seed": faults.seed}
            self._detectors = dict(list(self._detectors.items())[1 - _KEPT_DETECTORS :])
            self._detectors[number] = make_world(scene, self._profile, **options).detector
        return self._detectors[number]


def _key(header: Header) -> str:
    return f"{header.frame_id} {header.seconds:.3f}"


def _read(file: Path | None) -> _Stored | None:
    """None for a file that is damaged or someone else's, which must be left alone."""
    try:
        return (
            _Stored.model_validate_json(file.read_bytes()) if file and file.exists() else _Stored()
        )
    except (OSError, ValidationError):
        log.warning("%s cannot be read, so the simulator cannot search earlier pictures", file)
        return None
