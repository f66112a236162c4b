"""A ROS 2 bag as the snapshots that the node would have had. It needs rosbags, and no ROS."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.perception.seam import NotPanorama
from xiao_hei_vln.ros.bag_files import METADATA, is_storage_file
from xiao_hei_vln.ros.bag_reader import BagReader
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

    Attributes:
        topics: The topic that each sensor is read from. Terrain is the only one that may be absent.
        seconds: The length of the recording.
        levelling: What turns a tilted map frame into the level one that the snapshots are in.

    Raises:
        InputError: if nothing of it can be read, it lacks a topic, or its camera is no panorama's.
    """

    def __init__(
        self,
        source: Path | BagReader,
        config: RosSettings,
        camera_offset: Sequence[float] = (0.0, 0.0, 0.0),
    ) -> None:
        self._reader = reader = source if isinstance(source, BagReader) else BagReader(source)
        self.path = reader.path
        with ExitStack() as stack:
            stack.callback(reader.close)
            self.topics = self._choose_topics(config)
            self.seconds = reader.length(self.topics.values())
            samples = self._samples()
            self._check_camera(samples["image"], config.image_vertical_fov)
            self.levelling = self._find_levelling(samples, camera_offset)
            stack.pop_all()
        self._config = config.model_copy(update={f"{k}_topic": v for k, v in self.topics.items()})

    def close(self) -> None:
        self._reader.close()

    def snapshots(self, tick_hz: float) -> Iterator[VLMInput]:
        """Tick times count from the start of the bag. Poses are at each image's own stamp.

        A tick begins with its first cloud or image, so sensors that were recorded in bursts stay
        together. It keeps its earliest image, which the odometry has had time to catch up with.
        """
        cache, tick_id, ends_at = SensorCache(self._config), 0, 0.0
        stamps = Restamper(self._reader.start * 1e-9)
        held: dict[str, tuple[str, bytes, float]] = {}

        def put(sensor: str, kind: str, raw: bytes, recorded: float, now: float) -> None:
            if (message := self._reader.decoded(self.topics[sensor], kind, raw)) is None:
                return
            if stamps.mend(sensor, message, raw, recorded):
                self._reader.warn(
                    self.topics[sensor], "lacks stamps, so the times of recording are used"
                )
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

    def _samples(self) -> dict[str, list[Any]]:
        """The first messages of the camera, the lidar and the odometry."""
        samples: dict[str, list[Any]] = {"image": [], "registered_scan": [], "odometry": []}
        due = dict.fromkeys(samples, 0.0)
        for sensor, kind, seconds, raw in self._messages():
            if all(len(each) == _SAMPLES for each in samples.values()):
                break
            if seconds >= due.get(sensor, math.inf) and len(samples[sensor]) < _SAMPLES:
                due[sensor] = seconds + _SAMPLE_SECONDS
                if (message := self._reader.decoded(self.topics[sensor], kind, raw)) is not None:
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
                f"{topic} is no panorama: {info} describes a pinhole camera, which needs depth "
                "and --robot rgbd. If that is wrong, set XIAO_HEI_ROS_IMAGE_VERTICAL_FOV to the "
                "panorama's height in degrees"
            )

    def _has_focal_length(self, topic: str) -> bool:
        """A driver with no calibration, as a panorama's is, leaves it at 0 or 1."""
        info = self._reader.first(topic) if self._reader.topics.get(topic) == _CAMERA_INFO else None
        return info is not None and info.k[0] > 1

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
        for topic, kind, seconds, raw in self._reader.messages(sensors):
            yield sensors[topic], kind, seconds, raw

    def _choose_topics(self, config: RosSettings) -> dict[str, str]:
        recorded = self._reader.topics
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
