"""The latest message of each sensor. Callbacks only store; the tick converts."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import ImageFrame, OdomPose, Stamp, VLMInput
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.convert import stamp_seconds, to_image, to_scan, to_terrain
from xiao_hei_vln.ros.logs import Throttle
from xiao_hei_vln.ros.poses import PoseHistory

log = logging.getLogger(__name__)

_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "image": to_image,
    "registered_scan": to_scan,
    "terrain": to_terrain,
    "terrain_ext": partial(to_terrain, extent="ext_20m"),
}
SENSORS = (*_CONVERTERS, "odometry")
# The agent manages without terrain_ext.
NEEDED = ("odometry", "terrain", "registered_scan", "image")
_IN_MAP_FRAME = ("registered_scan", "terrain", "terrain_ext")
# Longer than any delay of the camera that teams have measured.
CAMERA_DELAY_SECONDS = 1.5
JUMP_METRES = 1.5
TOP_SPEED = 2.0


class SensorCache:
    """`put` and `pose` are safe from any thread; the rest belongs to the ticking thread.

    A topic that has gone silent is left out. The agent judges the rest by their stamps.
    """

    def __init__(self, config: RosSettings) -> None:
        self._config = config
        image = partial(to_image, vertical_fov=config.image_vertical_fov)
        self._converters: dict[str, Callable[[Any], Any]] = {**_CONVERTERS, "image": image}
        self._lock = threading.Lock()
        self._poses = PoseHistory()
        self._messages: dict[str, Any] = {}
        self._arrived: dict[str, float] = {}
        self.received = dict.fromkeys(SENSORS, 0)
        self._converted: dict[str, tuple[Any, Any]] = {}
        self._image_pose: tuple[Stamp, OdomPose] | None = None
        self._unplaced: ImageFrame | None = None
        self._odometry_frame, self._odometry_stamp = "", 0.0
        self._ticked_pose: tuple[float, OdomPose] | None = None
        self._warnings = Throttle(30.0)

    def put(self, sensor: str, message: Any, now: float) -> None:
        with self._lock:
            if sensor != "odometry":
                self._messages[sensor] = message
            elif not self._repeats_stamp(message) and self._poses.add(message):
                self._odometry_frame = message.header.frame_id.lstrip("/")
            else:
                return
            self._arrived[sensor] = now
            self.received[sensor] += 1

    def _repeats_stamp(self, odometry: Any) -> bool:
        """The node's own stops must not go by a pose that is only sent again."""
        stamp, self._odometry_stamp = self._odometry_stamp, stamp_seconds(odometry)
        return 0 != stamp == self._odometry_stamp

    def has_arrived(self, sensor: str) -> bool:
        return sensor in self._arrived

    def missing(self, now: float) -> list[str]:
        """The needed sensors that have not started, or have stopped."""
        return [sensor for sensor in NEEDED if not self._fresh(sensor, now)]

    def pose(self, now: float) -> OdomPose | None:
        return self.last_pose() if self._fresh("odometry", now) else None

    def last_pose(self) -> OdomPose | None:
        """The newest pose, however old."""
        with self._lock:
            return self._poses.latest()

    def at_rest(self) -> bool:
        with self._lock:
            return self._poses.still_for(1.0)

    def snapshot(self, tick_id: int, now: float) -> VLMInput:
        """What is known now, without the question. Stale and unreadable sensors are None."""
        latest = {sensor: self._read(sensor, now) for sensor in _CONVERTERS}
        pose = self.pose(now)
        image, image_pose = self._placed_image(latest["image"] if pose else None, now)
        if pose:
            self._watch_for_jump(pose, now)
        return VLMInput(
            tick_id=tick_id,
            tick_time=Stamp.from_seconds(now),
            image=image,
            image_pose=image_pose,
            registered_scan=latest["registered_scan"],
            terrain_local=latest["terrain"],
            terrain_ext=latest["terrain_ext"],
            pose=pose,
        )

    def _fresh(self, sensor: str, now: float) -> bool:
        return now - self._arrived.get(sensor, -math.inf) <= self._config.stale_seconds

    def _read(self, sensor: str, now: float) -> Any:
        with self._lock:
            message = self._messages[sensor] if self._fresh(sensor, now) else None
        if message is None:
            return None
        if self._converted.get(sensor, (None, None))[0] is not message:
            try:
                value = self._converters[sensor](message)
                self._check(sensor, value, now)
            except InputError as error:
                value = None
                self._warn(sensor, now, f"cannot be read: {error}")
            self._converted[sensor] = (message, value)
        return self._converted[sensor][1]

    def _check(self, sensor: str, value: Any, now: float) -> None:
        frames = value.header.frame_id.lstrip("/"), self._odometry_frame
        if sensor in _IN_MAP_FRAME and all(frames) and frames[0] != frames[1]:
            text = "has the frame {!r}, but is read as if in the odometry's, {!r}"
            self._warn(sensor, now, text.format(*frames))

    def _placed_image(
        self, image: ImageFrame | None, now: float
    ) -> tuple[ImageFrame | None, OdomPose | None]:
        """An image from an unknown place would put its objects in the wrong one, so is left out.

        Odometry that lags never reaches the newest image, so that gets a second try a tick later.
        """
        earlier, self._unplaced = self._unplaced, None
        if image is None:
            return None, None
        if pose := self._pose_of(image):
            return image, pose
        self._unplaced = image
        if earlier is None or earlier is image:
            return None, None
        if pose := self._pose_of(earlier):
            return earlier, pose
        self._watch_for_skew(image, now)  # not sooner: the first image may have waited in a queue
        return None, None

    def _pose_of(self, image: ImageFrame) -> OdomPose | None:
        stamp, seconds = image.header.stamp, image.header.seconds
        # A frame that is sent again keeps its pose, after the history has moved on.
        if seconds and self._image_pose and self._image_pose[0] == stamp:
            return self._image_pose[1]
        with self._lock:
            pose, latest = self._poses.at(seconds), self._poses.latest()
            if pose is None and self._poses.still_for(CAMERA_DELAY_SECONDS):
                pose = latest
        if pose is not None:
            self._image_pose = (stamp, pose)
        return pose

    def _watch_for_skew(self, image: ImageFrame, now: float) -> None:
        latest = self.last_pose()
        if latest and not -5 < (skew := image.header.seconds - latest.header.seconds) < 1:
            self._warn(
                "image",
                now,
                f"is stamped {skew:+.1f} s from the odometry, so it is used only while the robot "
                "stands still. Put both on one clock",
            )

    def _watch_for_jump(self, pose: OdomPose, now: float) -> None:
        then, before = self._ticked_pose or (now, pose)
        self._ticked_pose = (now, pose)
        metres = math.dist(before.xy, pose.xy)
        if metres > JUMP_METRES + TOP_SPEED * min(now - then, self._config.stale_seconds):
            self._warn(
                "odometry",
                now,
                f"jumped by {metres:.1f} m. If the system was relaunched, restart this node too: "
                "its maps are of the earlier run",
            )

    def _warn(self, sensor: str, now: float, text: str) -> None:
        if self._warnings.due((sensor, text.split()[0]), now):
            log.warning("%s %s", self._config.topic(sensor), text)
