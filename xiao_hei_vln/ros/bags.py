"""A ROS 2 bag as the snapshots that the node would have had. It needs rosbags, and no ROS."""

from __future__ import annotations

import io
import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from PIL import Image

from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.sensors import SensorCache

log = logging.getLogger(__name__)

SUFFIXES = (".mcap", ".db3")
METADATA = "metadata.yaml"
_COMPRESSED = "sensor_msgs/msg/CompressedImage"
_CLOUD = ("sensor_msgs/msg/PointCloud2",)
# Each sensor's flag, and the types that it may have.
_SENSORS = {
    "image": ("--image-topic", ("sensor_msgs/msg/Image", _COMPRESSED)),
    "registered_scan": ("--scan-topic", _CLOUD),
    "odometry": ("--odometry-topic", ("nav_msgs/msg/Odometry",)),
    "terrain": ("--terrain-topic", _CLOUD),
}
_MOST_PIXELS = 2**26


def is_bag(path: Path) -> bool:
    """A folder needs no metadata.yaml, which a recorder that was killed does not leave."""
    if path.is_dir():
        return (path / METADATA).is_file() or bool(_storage_files(path))
    return path.suffix in SUFFIXES or path.name == METADATA


class Bag:
    """Memory does not grow with a bag's length: one message of each sensor is held at a time.

    Attributes:
        topics: The topic that each sensor is read from. Terrain is the only one that may be absent.
        seconds: The length of the recording.

    Raises:
        InputError: if it is damaged, or lacks a topic.
    """

    def __init__(self, path: Path, config: RosSettings) -> None:
        rosbag2, typesys = require("rosbags.rosbag2", "bags"), require("rosbags.typesys", "bags")
        self.path = path = path.parent if path.name == METADATA else path
        # The four types that are read are the same in every release of ROS 2.
        self._types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
        self._warned: set[str] = set()
        unlisted = path.is_dir() and not (path / METADATA).is_file()
        with ExitStack() as stack:
            with self._reading():
                parts = _storage_files(path) if unlisted else [path]
                self._readers = [stack.enter_context(rosbag2.Reader(part)) for part in parts]
                recorded = [reader for reader in self._readers if reader.message_count]
            if not recorded:
                raise InputError(f"{path} holds no message")
            self._start = min(reader.start_time for reader in recorded)
            self.seconds = (max(reader.end_time for reader in recorded) - self._start) * 1e-9
            self.topics = self._choose_topics(config)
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
        held: dict[str, tuple[str, bytes]] = {}
        for sensor, kind, seconds, raw in self._messages():
            if held and seconds >= ends_at:
                yield self._tick(cache, held, tick_id, ends_at)
                held, tick_id = {}, tick_id + 1
            if sensor == "odometry":
                self._put(cache, sensor, kind, raw, seconds)
            elif sensor != "image" or sensor not in held:
                ends_at = ends_at if held else seconds + 1 / tick_hz
                held[sensor] = kind, raw
        if held:
            yield self._tick(cache, held, tick_id, ends_at)

    def _tick(
        self, cache: SensorCache, held: dict[str, tuple[str, bytes]], tick_id: int, seconds: float
    ) -> VLMInput:
        for sensor, (kind, raw) in held.items():
            self._put(cache, sensor, kind, raw, seconds)
        return cache.snapshot(tick_id, seconds)

    def _put(self, cache: SensorCache, sensor: str, kind: str, raw: bytes, now: float) -> None:
        try:
            message = self._types.deserialize_cdr(raw, kind)
            message = _decompressed(message) if kind == _COMPRESSED else message
        except Exception as error:  # the generated decoders raise whatever the bytes lead to
            problem = one_line(str(error) or type(error).__name__, 100)
            self._warn(
                self.topics[sensor], f"has unreadable messages, which are left out: {problem}"
            )
            return
        cache.put(sensor, message, now)

    def _messages(self) -> Iterator[tuple[str, str, float, bytes]]:
        sensors = {topic: sensor for sensor, topic in self.topics.items()}
        for reader in self._readers:
            wanted = [each for each in reader.connections if each.topic in sensors]
            with self._reading():
                for connection, nanoseconds, raw in reader.messages(wanted) if wanted else ():
                    seconds = (nanoseconds - self._start) * 1e-9
                    yield sensors[connection.topic], connection.msgtype, seconds, raw

    def _choose_topics(self, config: RosSettings) -> dict[str, str]:
        connections = [each for reader in self._readers for each in reader.connections]
        recorded = {each.topic: each.msgtype for each in connections if each.msgcount}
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

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror or error}") from None
        except Exception as error:  # from rosbags, SQLite, zstd, lz4 or struct
            raise InputError(
                f"{self.path} is damaged or cut off ({one_line(str(error), 200).rstrip('.')}). "
                "`mcap recover` mends an MCAP file, `sqlite3 FILE .recover` a .db3 file, and "
                "`ros2 bag reindex` a folder's metadata"
            ) from None

    def _warn(self, topic: str, text: str) -> None:
        if (key := f"{topic} {text.split()[0]}") not in self._warned:
            self._warned.add(key)
            log.warning("%s %s", topic, text)


def _storage_files(folder: Path) -> list[Path]:
    """In the order of recording, in which bag_10 follows bag_9."""
    files = [path for path in folder.iterdir() if path.suffix in SUFFIXES]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(12), path.name))


def _decompressed(message: Any) -> SimpleNamespace:
    """A sensor_msgs/CompressedImage with the fields of a sensor_msgs/Image."""
    with Image.open(io.BytesIO(bytes(message.data)), formats=["JPEG", "PNG"]) as picture:
        width, height = picture.size
        if width * height > _MOST_PIXELS:
            raise ValueError(f"{width} x {height} pixels are too many")
        data = picture.convert("RGB").tobytes()
    return SimpleNamespace(
        header=message.header,
        width=width,
        height=height,
        encoding="rgb8",
        step=3 * width,
        data=data,
    )
