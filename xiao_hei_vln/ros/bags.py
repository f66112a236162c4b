"""A ROS 2 bag as the snapshots that the node would have had. It needs rosbags, and no ROS."""

from __future__ import annotations

import logging
import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.perception.seam import NotPanorama
from xiao_hei_vln.ros.bag_files import METADATA, Part, is_storage_file, open_parts, uncompressed
from xiao_hei_vln.ros.bag_stamps import Restamper
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.convert import to_image, to_scan
from xiao_hei_vln.ros.level import levelled, levelling
from xiao_hei_vln.ros.poses import PoseHistory
from xiao_hei_vln.ros.sensors import SensorCache

log = logging.getLogger(__name__)

_CLOUD = ("sensor_msgs/msg/PointCloud2",)
# Each sensor's flag, and the types that it may have.
_SENSORS = {
    "image": ("--image-topic", ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")),
    "registered_scan": ("--scan-topic", _CLOUD),
    "odometry": ("--odometry-topic", ("nav_msgs/msg/Odometry",)),
    "terrain": ("--terrain-topic", _CLOUD),
}
# A longer step of the recorder's clock is a pause or a reset, and counts as no time.
_LONGEST_GAP_SECONDS = 60.0
# The camera and the map frame are judged on this many messages of each sensor, this far apart.
_SAMPLES, _SAMPLE_SECONDS = 12, 1.0
_CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


def is_bag(path: Path) -> bool:
    """A folder needs no metadata.yaml, which a recorder that was killed does not leave."""
    if path.is_dir():
        return (path / METADATA).is_file() or any(map(is_storage_file, path.iterdir()))
    return is_storage_file(path) or path.name == METADATA


class Bag:
    """Memory does not grow with a bag's length: one message of each sensor is held at a time.

    Of a damaged file, the messages before the damage are kept, and a warning says what is lost.

    Attributes:
        topics: The topic that each sensor is read from. Terrain is the only one that may be absent.
        seconds: The length of the recording.
        levelling: What turns a tilted map frame into the level one that the snapshots are in.

    Raises:
        InputError: if nothing of it can be read, it lacks a topic, or its camera is no panorama's.
    """

    def __init__(
        self, path: Path, config: RosSettings, camera_offset: Sequence[float] = (0.0, 0.0, 0.0)
    ) -> None:
        typesys = require("rosbags.typesys", "bags")
        self.path = path = path.parent if path.name == METADATA else path
        # The types that are read are the same in every release of ROS 2.
        self._types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
        self._warned: set[str] = set()
        with ExitStack() as stack:
            try:
                parts = open_parts(path, stack)
            except OSError as error:
                where = error.filename or path
                raise InputError(f"{where} cannot be read: {error.strerror or error}") from None
            self._parts = [part for part in parts if part.topics]
            if not self._parts:
                raise InputError(_why_empty(path, parts))
            for part in parts:
                self._report_damage(part, part.end - part.start if part.topics else None)
            self.topics = self._choose_topics(config)
            self.seconds = self._length()
            samples = self._samples()
            self._check_camera(samples["image"], config.image_vertical_fov)
            self.levelling = self._find_levelling(samples, camera_offset)
            self._stack = stack.pop_all()
        self._config = config.model_copy(update={f"{k}_topic": v for k, v in self.topics.items()})

    def close(self) -> None:
        self._stack.close()

    def snapshots(self, tick_hz: float) -> Iterator[VLMInput]:
        """Tick times count from the start of the bag. Poses are at each image's own stamp.

        A tick begins with its first cloud or image, so sensors that were recorded in bursts stay
        together. It keeps its earliest image, which the odometry has had time to catch up with.
        """
        cache, tick_id, ends_at = SensorCache(self._config), 0, 0.0
        stamps = Restamper(self._parts[0].start * 1e-9)
        held: dict[str, tuple[str, bytes, float]] = {}

        def put(sensor: str, kind: str, raw: bytes, recorded: float, now: float) -> None:
            if (message := self._decoded(self.topics[sensor], kind, raw)) is None:
                return
            if stamps.mend(sensor, message, raw, recorded):
                self._warn(self.topics[sensor], "lacks stamps, so the times of recording are used")
            cache.put(sensor, message, now)

        def tick() -> VLMInput:
            for sensor, message in held.items():
                put(sensor, *message, ends_at)
            snapshot = cache.snapshot(tick_id, ends_at)
            return snapshot if self.levelling is None else levelled(snapshot, self.levelling)

        for sensor, kind, seconds, raw in self._messages():
            if held and seconds >= ends_at:
                yield tick()
                held, tick_id = {}, tick_id + 1
            if sensor == "odometry":
                put(sensor, kind, raw, seconds, seconds)
            elif sensor != "image" or sensor not in held:
                ends_at = ends_at if held else seconds + 1 / tick_hz
                held[sensor] = kind, raw, seconds
        if held:
            yield tick()

    def _decoded(self, topic: str, kind: str, raw: bytes) -> Any:
        try:
            return self._types.deserialize_cdr(uncompressed(raw), kind)
        except Exception as error:  # the generated decoders raise whatever the bytes lead to
            problem = one_line(str(error) or type(error).__name__, 100)
            self._warn(topic, f"has unreadable messages, which are left out: {problem}")
            return None

    def _samples(self) -> dict[str, list[Any]]:
        """The first messages of the camera, the lidar and the odometry."""
        samples: dict[str, list[Any]] = {"image": [], "registered_scan": [], "odometry": []}
        due = dict.fromkeys(samples, 0.0)
        for sensor, kind, seconds, raw in self._messages():
            if all(len(each) == _SAMPLES for each in samples.values()):
                break
            if seconds >= due.get(sensor, math.inf) and len(samples[sensor]) < _SAMPLES:
                due[sensor] = seconds + _SAMPLE_SECONDS
                if (message := self._decoded(self.topics[sensor], kind, raw)) is not None:
                    samples[sensor].append(message)
        return samples

    def _check_camera(self, images: Sequence[Any], vertical_fov: float) -> None:
        """One verdict for the bag, since some of a pinhole camera's pictures may pass alone."""
        topic, refusals = self.topics["image"], []
        for message in images:
            try:
                to_image(message, vertical_fov)
            except NotPanorama as error:
                refusals.append(error)
            except InputError:
                continue  # reported when it is played
        if 2 * len(refusals) > len(images):
            raise InputError(f"{topic}: {refusals[0]}")
        info = topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
        if not vertical_fov and self._has_focal_length(info):
            raise InputError(
                f"{topic} is no panorama: {info} describes a pinhole camera, which cannot be "
                "used. If that is wrong, set XIAO_HEI_ROS_IMAGE_VERTICAL_FOV to the panorama's "
                "height in degrees"
            )

    def _has_focal_length(self, topic: str) -> bool:
        """A driver with no calibration, as a panorama's is, leaves it at 0 or 1."""
        parts = (part for part in self._parts if part.topics.get(topic) == _CAMERA_INFO)
        for _, kind, _, raw in islice((row for part in parts for row in part.rows([topic])), 1):
            info = self._decoded(topic, kind, raw)
            return info is not None and info.k[0] > 1
        return False

    def _find_levelling(
        self, samples: dict[str, list[Any]], camera_offset: Sequence[float]
    ) -> Rotation | None:
        poses, clouds = PoseHistory(), []
        for message in samples["odometry"]:
            poses.add(message)
        for message in samples["registered_scan"]:
            with suppress(InputError):  # reported when it is played
                clouds.append(to_scan(message).points[:, :3])
        if (pose := poses.latest()) is None or not clouds:
            return None
        rotation = levelling(np.vstack(clouds), Camera.at(pose, camera_offset).rotation[:, 2])
        if rotation is not None:
            self.topics.pop("terrain", None)  # its heights were measured along the tilted z
            log.warning(
                "The bag's map frame is tilted by %.1f degrees. Results are in a level frame with "
                "the same origin, and the floor is found in the lidar",
                math.degrees(rotation.magnitude()),
            )
        return rotation

    def _messages(self) -> Iterator[tuple[str, str, float, bytes]]:
        sensors = {topic: sensor for sensor, topic in self.topics.items()}
        seconds, latest = 0.0, None
        for part in self._parts:
            logged = part.start
            for topic, kind, logged, raw in part.rows(sensors):
                nanoseconds = logged or _stamp(raw)
                step = 0.0 if latest is None else (nanoseconds - latest) * 1e-9
                if abs(step) > _LONGEST_GAP_SECONDS:
                    latest = nanoseconds
                elif step >= 0:
                    seconds, latest = seconds + step, nanoseconds
                yield sensors[topic], kind, seconds, raw
            self._report_damage(part, logged - part.start)

    def _length(self) -> float:
        start, end = min(p.start for p in self._parts), max(p.end for p in self._parts)
        if start:
            return (end - start) * 1e-9
        return max((seconds for _, _, seconds, _ in self._messages()), default=0.0)

    def _report_damage(self, part: Part, nanoseconds_kept: int | None) -> None:
        if not part.damage:
            return
        kept = "Nothing of it could be kept"
        if nanoseconds_kept is not None:
            kept = f"Its first {nanoseconds_kept * 1e-9:.1f} s are kept, and the rest is lost"
        self._warn(part.name, f"is damaged or cut off ({part.damage}). {kept}")

    def _choose_topics(self, config: RosSettings) -> dict[str, str]:
        recorded = {topic: kind for part in self._parts for topic, kind in part.topics.items()}
        topics: dict[str, str] = {}
        for sensor, (flag, kinds) in _SENSORS.items():
            name = "/" + config.topic(sensor).lstrip("/")
            fitting = sorted(topic for topic, kind in recorded.items() if kind in kinds)
            spellings = (name, name[1:], f"{name}/compressed")
            if found := next((topic for topic in spellings if topic in fitting), None):
                if found in topics.values():
                    raise InputError(f"{flag}: {found} cannot be both the scan and the terrain")
                topics[sensor] = found
            elif sensor != "terrain" or name != RosSettings.model_fields["terrain_topic"].default:
                kind = kinds[0].replace("/msg", "")
                advice = f"Set {flag} to one of: {', '.join(fitting)}"
                raise InputError(
                    f"{self.path} has no {kind} message on {name}. "
                    + one_line(advice if fitting else "No other topic has one either", 500)
                )
        return topics

    def _warn(self, topic: str, text: str) -> None:
        if (key := f"{topic} {text.split()[0]}") not in self._warned:
            self._warned.add(key)
            log.warning("%s %s", topic, text)


def _why_empty(path: Path, parts: list[Part]) -> str:
    if not parts:
        return f"{path} holds no .mcap or .db3 file"
    if damage := next((part.damage for part in parts if part.damage), None):
        return (
            f"{path} is damaged or cut off ({damage}), and no message in it is whole. "
            "`mcap recover` or `sqlite3 FILE .recover` may save some"
        )
    return f"{path} holds no message"


def _stamp(raw: bytes) -> int:
    """The header's stamp: on simulated time, a recorder logs 0 until the first /clock message."""
    try:
        message = uncompressed(raw)
        sec, nanosec = struct.unpack_from("<iI" if message[1] else ">iI", message, 4)
    except Exception:  # reported when the message is decoded
        return 0
    return sec * 10**9 + nanosec
