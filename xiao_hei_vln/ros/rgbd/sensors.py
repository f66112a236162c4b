"""Camera, scanner and TF messages as snapshots, the same live and in a bag."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import DepthFrame, Header, OdomPose, Stamp, VLMInput
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.convert import stamp_seconds
from xiao_hei_vln.ros.images import checked_size
from xiao_hei_vln.ros.logs import Throttle
from xiao_hei_vln.ros.rgbd.convert import to_color, to_laser_scan, to_metres, to_pose
from xiao_hei_vln.ros.rgbd.frames import Frames, find_frames
from xiao_hei_vln.ros.rgbd.lens import Lens, is_rectified
from xiao_hei_vln.ros.rgbd.transforms import (
    REWIND_SECONDS,
    TransformBuffer,
    frame_name,
    is_odometry,
)

log = logging.getLogger(__name__)

STAMPED = ("color", "depth", "scan")
# Of each sensor, while TF catches up: 1.5 s of a camera at 30 Hz.
QUEUE_LENGTH = 45
# Colour and depth that are further apart are not a pair: one of them has stopped.
PAIR_SECONDS = 0.5
# Columns: forward, left and up, in an optical frame (x right, y down, z forward).
_BODY_IN_OPTICAL = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]], float)


@dataclass(eq=False)
class Reading:
    """A message that waits for TF. `value` is the agent's type and its pose, once converted."""

    sensor: str
    message: Any
    seconds: float
    frame: str
    value: tuple[Any, OdomPose] | None = None
    unreadable: bool = False


class RgbdSensors:
    """`put` is safe from any thread, and only stores. One thread calls the rest.

    Attributes:
        topics: By sensor. Their names tell raw pictures from rectified ones.
        frames: Nothing is placed until the caller has set them, from `find_frames`.
        problems: Why each sensor's last message could not be used.
    """

    def __init__(self, topics: Mapping[str, str]) -> None:
        self.topics = dict(topics)
        self.frames: Frames | None = None
        self.received: Counter[str] = Counter()
        self.problems: dict[str, str] = {}
        self._lock = threading.RLock()
        self._tf = TransformBuffer()
        self._infos: dict[str, Any] = {}
        self._queues = {sensor: deque[Reading](maxlen=QUEUE_LENGTH) for sensor in STAMPED}
        self._last: dict[str, Reading] = {}
        self._warnings = Throttle(60.0)

    def put(self, sensor: str, message: Any) -> Reading | None:
        with self._lock:
            self.received[sensor] += 1
            if sensor in ("tf", "tf_static"):
                self._tf.add(message, static=sensor == "tf_static")
            elif sensor.endswith("_info"):
                self._infos[sensor.removesuffix("_info")] = message
            else:
                return self._enqueue(sensor, message)
        return None

    def find_frames(self, camera: str, names: RosNames, *, hand_held: bool = False) -> Frames:
        with self._lock:
            return find_frames(self._tf, camera, names, hand_held=hand_held)

    def newest(self, sensor: str) -> Reading | None:
        with self._lock:
            return self._queues[sensor][-1] if self._queues[sensor] else None

    def tf_stamps(self) -> dict[str, float]:
        """The newest stamp of each moving transform from the map to the base."""
        with self._lock:
            return self._tf.newest_stamps(self.frames.map, self.frames.base) if self.frames else {}

    def transform(self, target: str, source: str, seconds: float) -> np.ndarray | None:
        with self._lock:
            return self._tf.lookup(target, source, seconds)

    def pose(self, seconds: float | None = None) -> OdomPose | None:
        """The base's, by default at the last time that every transform above it covers."""
        with self._lock:
            if not (frames := self.frames) or not (span := self._tf.span(frames.map, frames.base)):
                return None
            seconds = span[1] if seconds is None else seconds
            matrix = self._tf.lookup(frames.map, frames.base, seconds)
        if matrix is None or not np.isfinite(seconds):
            return None
        return to_pose(matrix, Header.at(seconds, frames.map), frames.base)

    def poses(self) -> tuple[OdomPose, OdomPose] | None:
        """The base's newest pose, and the same in the odometry frame, if there is one."""
        with self._lock:
            if not (frames := self.frames) or not (pose := self.pose()):
                return None
            odom = next(filter(is_odometry, self._tf.lineage(frames.base)), frames.map)
            seconds = min(self.tf_stamps().values())
            matrix = self._tf.lookup(odom, frames.base, seconds)
        return None if matrix is None else (pose, to_pose(matrix, pose.header, frames.base))

    def forget_readings(self) -> None:
        with self._lock:
            self._last.clear()
            for queue in self._queues.values():
                queue.clear()

    def latest(self, tick_id: int, now: float) -> VLMInput:
        """Each sensor's newest usable message, however old: the agent judges it by its stamp."""
        colors, depths = self._placeable("color"), self._placeable("depth")
        if colors and depths:
            # The newest picture's own depth may still be on its way.
            lag = colors[-1].seconds - depths[-1].seconds
            if 0 < lag <= PAIR_SECONDS:
                colors = _nearest_last(colors, depths[-1].seconds)
            elif -PAIR_SECONDS <= lag < 0:
                depths = _nearest_last(depths, colors[-1].seconds)
        choices = {"color": colors, "depth": depths, "scan": self._placeable("scan")}
        for sensor, readings in choices.items():
            if reading := self._last_usable(readings[-3:]):
                self._last[sensor] = reading
        return _snapshot(self._last, self.pose(), tick_id, now)

    def is_complete(self, color: Reading) -> bool:
        """Whether TF and depth have caught up with it, so that waiting would add nothing."""
        depths = self._placeable("depth")
        return self._is_covered(color) and bool(depths) and depths[-1].seconds >= color.seconds

    def around(self, color: Reading, tick_id: int, now: float) -> VLMInput | None:
        """The moment of one picture, with the nearest depth and scan. None if it is not usable."""
        if not self._convert(color):
            return None
        chosen = {"color": color}
        for sensor in ("depth", "scan"):
            near = [
                r for r in self._placeable(sensor) if abs(r.seconds - color.seconds) <= PAIR_SECONDS
            ]
            if reading := self._last_usable(_nearest_last(near, color.seconds)):
                chosen[sensor] = reading
        return _snapshot(chosen, self.pose(color.seconds), tick_id, now)

    def lacking(self, snapshot: VLMInput) -> dict[str, str]:
        """Why the snapshot has nothing from a sensor, for each that has a topic."""
        present = {"color": snapshot.image, "depth": snapshot.depth, "scan": snapshot.laser_scan}
        reasons = {}
        for sensor in (name for name in STAMPED if name in self.topics and not present[name]):
            reading, info = self.newest(sensor), self.topics.get(f"{sensor}_info")
            reason = reading and (self.problems.get(sensor) or self.why_unplaced(reading))
            if reading and info and sensor not in self._infos:
                reason = f"nothing has arrived on {info}"
            reasons[sensor] = f"{self.topics[sensor]}: {reason or 'nothing has arrived'}"
        return reasons

    def why_unplaced(self, reading: Reading) -> str | None:
        """What TF lacks for this message. None if it lacks nothing."""
        if self.frames is None or self._is_covered(reading):
            return None
        with self._lock:
            span = self._tf.span(self.frames.map, reading.frame)
        if span is None:
            return f"TF has no transform from {self.frames.map} to its frame, {reading.frame!r}"
        side, gap = "after", reading.seconds - span[1]
        if gap < 0:
            side, gap = "before", -gap
        return (
            f"it is stamped {gap:.2f} s {side} the newest transform. Either TF has stopped, "
            "or the two are not on one clock"
        )

    def _enqueue(self, sensor: str, message: Any) -> Reading:
        queue, seconds = self._queues[sensor], stamp_seconds(message)
        if not seconds and (stamps := self.tf_stamps()):
            seconds = min(stamps.values())
            self._warn(sensor, "lacks stamps, so it is placed at the newest transform")
        if queue and seconds < queue[-1].seconds - REWIND_SECONDS:
            queue.clear()
        info = self._infos.get(sensor)
        frame = frame_name(message.header.frame_id or (info.header.frame_id if info else ""))
        queue.append(Reading(sensor, message, seconds, frame))
        return queue[-1]

    def _is_covered(self, reading: Reading) -> bool:
        with self._lock:
            span = self._tf.span(self.frames.map, reading.frame) if self.frames else None
        return span is not None and span[0] <= reading.seconds <= span[1]

    def _placeable(self, sensor: str) -> list[Reading]:
        with self._lock:
            found = [r for r in self._queues[sensor] if not r.unreadable and self._is_covered(r)]
        return sorted(found, key=lambda reading: reading.seconds)

    def _last_usable(self, readings: list[Reading]) -> Reading | None:
        return next(filter(self._convert, reversed(readings)), None)

    def _convert(self, reading: Reading) -> bool:
        sensor, frames = reading.sensor, self.frames
        if reading.value or reading.unreadable or frames is None:
            return reading.value is not None
        matrix = self.transform(frames.map, reading.frame, reading.seconds)
        if matrix is None or (sensor != "scan" and sensor not in self._infos):
            return False
        if sensor != "scan" and self._is_optical(reading, frames):
            matrix = matrix @ _BODY_IN_OPTICAL
        pose = to_pose(matrix, Header.at(reading.seconds, frames.map), reading.frame)
        try:
            reading.value = self._read(reading, pose), pose
        except InputError as error:
            reading.unreadable, self.problems[sensor] = True, str(error)
            self._warn(sensor, f"cannot be used: {error}")
            return False
        self.problems.pop(sensor, None)
        return True

    def _read(self, reading: Reading, pose: OdomPose) -> Any:
        sensor, message = reading.sensor, reading.message
        header = Header(stamp=pose.header.stamp, frame_id=reading.frame)
        if sensor == "scan":
            return to_laser_scan(message, header, pose)
        info, rectified = self._infos[sensor], is_rectified(self.topics[sensor])
        if sensor == "color":
            return to_color(
                message, header, Lens.of(info, checked_size(message), rectified=rectified)
            )
        metres = to_metres(message)
        lens = Lens.of(info, (metres.shape[1], metres.shape[0]), rectified=rectified)
        metres = lens.rectify(metres)
        return DepthFrame(header=header, metres=metres, intrinsics=lens.intrinsics, pose=pose)

    def _is_optical(self, reading: Reading, frames: Frames) -> bool:
        """Simulators often name the camera's body, whose z is up, and not its optical frame."""
        if "optical" in reading.frame or reading.frame == frames.base:
            return True
        mount = self.transform(frames.base, reading.frame, reading.seconds)
        if mount is None or mount[2, 2] < 0.7:
            return True
        self._warn(reading.sensor, f"names {reading.frame}, whose z is up. It is taken to face x")
        return False

    def _warn(self, sensor: str, text: str) -> None:
        kind = text.split()[0]
        # Only an unusable message is worth a reminder.
        if self._warnings.due((sensor, kind), time.monotonic() if kind == "cannot" else 0.0):
            log.warning("%s %s", self.topics.get(sensor, sensor), text)


def _nearest_last(readings: list[Reading], seconds: float) -> list[Reading]:
    return sorted(readings, key=lambda reading: -abs(reading.seconds - seconds))


def _snapshot(
    readings: Mapping[str, Reading], pose: OdomPose | None, tick_id: int, now: float
) -> VLMInput:
    values = {sensor: reading.value for sensor, reading in readings.items() if reading.value}
    (image, image_pose), (depth, _), (scan, _) = (values.get(s, (None, None)) for s in STAMPED)
    return VLMInput(
        tick_id=tick_id,
        tick_time=Stamp.from_seconds(now),
        image=image,
        image_pose=image_pose,
        depth=depth,
        laser_scan=scan,
        pose=pose,
    )
