"""An RGB-D robot's bag as snapshots, one for each colour frame. It needs no ROS."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.bag_reader import BagReader
from xiao_hei_vln.ros.rgbd.discovery import CAMERA_INFO, TF, Discovery
from xiao_hei_vln.ros.rgbd.frames import Frames
from xiao_hei_vln.ros.rgbd.sensors import QUEUE_LENGTH, Reading, RgbdSensors
from xiao_hei_vln.ros.rgbd.transforms import frame_name

log = logging.getLogger(__name__)

# The frames are chosen from this much TF, since a localiser may start after the recorder.
_SURVEY_SECONDS = 10.0
# A picture waits this long in the recording for its transform and its depth.
_PATIENCE_SECONDS = 3.0
_CLOUD = "sensor_msgs/msg/PointCloud2"


def is_rgbd(reader: BagReader) -> bool:
    """It has depth images; or else it has TF or a CameraInfo, and none of a 3D lidar's clouds."""
    kinds = set(reader.topics.values())
    if _CLOUD not in kinds and kinds & {TF, CAMERA_INFO}:
        return True
    found = Discovery(reader.topics, cache(reader.first), RosNames())
    return "depth" in found.topics or found.problems["depth"].startswith("Several")


class RgbdBag:
    """Memory does not grow with a bag's length.

    Attributes:
        topics: The topic that each sensor is read from.
        seconds: The length of the recording.

    Raises:
        InputError: if it lacks a topic or a transform, or has several that fit.
    """

    def __init__(self, reader: BagReader, names: RosNames) -> None:
        self._reader, self.path, self._first = reader, reader.path, cache(reader.first)
        found = Discovery(reader.topics, self._first, names, "recorded")
        if found.problems:
            raise InputError(f"{self.path}: {'. '.join(dict.fromkeys(found.problems.values()))}")
        self.topics = found.topics
        self.seconds = reader.length(self.topics.values())
        self.frames = self._find_frames(names)
        if self.frames.drifts:
            log.warning(self.frames.warning)

    def snapshots(self) -> Iterator[VLMInput]:
        """Tick times count from the start of the bag, and `pose` is at the picture's stamp.

        Raises:
            InputError: at the end, if no picture had both a pose and depth.
        """
        sensors = self._primed()
        sensors.frames = self.frames
        ticks = with_depth = 0
        lost = "none can be read"
        for color, seconds in self._pictures(sensors):
            if snapshot := sensors.around(color, ticks, seconds):
                ticks, with_depth = ticks + 1, with_depth + (snapshot.depth is not None)
                yield snapshot
            else:
                lost = self._reason(sensors, color)
        total, topic = sensors.received["color"], self.topics["color"]
        if not ticks:
            raise InputError(f"no image of {topic} could be used: {lost}")
        if not with_depth:
            reason = self._reason(sensors, sensors.newest("depth"))
            raise InputError(f"no image of {self.topics['depth']} could be used: {reason}")
        if ticks < 0.9 * total:
            log.warning("%d of %d images are left out. Of the last, %s", total - ticks, total, lost)

    def _pictures(self, sensors: RgbdSensors) -> Iterator[tuple[Reading, float]]:
        """Each colour frame and its time of recording, once the messages around it are in."""
        waiting: deque[tuple[Reading, float, int]] = deque()
        for topic, kind, seconds, raw in self._reader.messages(set(self.topics.values())):
            if (message := self._reader.decoded(topic, kind, raw)) is None:
                continue
            # Colour and depth may share a CameraInfo.
            for sensor in (name for name, source in self.topics.items() if source == topic):
                if (reading := sensors.put(sensor, message)) and sensor == "color":
                    waiting.append((reading, seconds, sensors.received["depth"]))
            while waiting:
                color, recorded, depths = waiting[0]
                overdue = seconds - recorded > _PATIENCE_SECONDS or len(waiting) > 4 * QUEUE_LENGTH
                overdue |= sensors.received["depth"] - depths >= QUEUE_LENGTH - 5
                if not (overdue or sensors.is_complete(color)):
                    break
                yield waiting.popleft()[:2]
        yield from (each[:2] for each in waiting)

    def _primed(self) -> RgbdSensors:
        """With what the recorder may have written after the first pictures."""
        sensors = RgbdSensors(self.topics)
        for sensor in ("color_info", "depth_info"):
            if (info := self._first(self.topics[sensor])) is not None:
                sensors.put(sensor, info)
        self._play_start(sensors, "tf_static")
        return sensors

    def _play_start(self, sensors: RgbdSensors, sensor: str) -> None:
        rows = self._reader.messages([self.topics[sensor]]) if sensor in self.topics else iter(())
        for topic, kind, _, raw in takewhile(lambda row: row[2] <= _SURVEY_SECONDS, rows):
            if (message := self._reader.decoded(topic, kind, raw)) is not None:
                sensors.put(sensor, message)

    def _find_frames(self, names: RosNames) -> Frames:
        sensors = self._primed()
        self._play_start(sensors, "tf")
        firsts = (self._first(self.topics[sensor]) for sensor in ("color", "color_info"))
        camera = next((m.header.frame_id for m in firsts if m and m.header.frame_id), "")
        try:
            return sensors.find_frames(frame_name(camera), names, hand_held=True)
        except InputError as error:
            hint = (
                "" if "tf_static" in self.topics else ". The bag has no /tf_static: record it too"
            )
            raise InputError(f"{self.path}: {error}{hint}") from None

    def _reason(self, sensors: RgbdSensors, reading: Reading | None) -> str:
        if reading is None:
            return "none can be read"
        problem = sensors.problems.get(reading.sensor) or sensors.why_unplaced(reading)
        return problem or "none is stamped within 0.5 s of a colour image"
