"""A ROS 2 bag as the snapshots that the node would have had. It needs rosbags, and no ROS."""

from __future__ import annotations

import logging
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.ros.bag_files import METADATA, Part, is_storage_file, open_parts, uncompressed
from xiao_hei_vln.ros.config import RosSettings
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

    Raises:
        InputError: if nothing of it can be read, or it lacks a topic.
    """

    def __init__(self, path: Path, config: RosSettings) -> None:
        typesys = require("rosbags.typesys", "bags")
        self.path = path = path.parent if path.name == METADATA else path
        # The four types that are read are the same in every release of ROS 2.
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
            message = self._types.deserialize_cdr(uncompressed(raw), kind)
        except Exception as error:  # the generated decoders raise whatever the bytes lead to
            problem = one_line(str(error) or type(error).__name__, 100)
            self._warn(
                self.topics[sensor], f"has unreadable messages, which are left out: {problem}"
            )
            return
        cache.put(sensor, message, now)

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
