"""Every snapshot passes through here, so that no part of the agent acts on a dead sensor."""

from __future__ import annotations

import logging
import math
from contextlib import suppress

import numpy as np

from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose, TerrainMap, VLMInput
from xiao_hei_vln.mission.failures import FAILED_AFTER, NEVER_ARRIVED
from xiao_hei_vln.mission.frames import BLANK, FROZEN, has_moved, is_blank
from xiao_hei_vln.runtime.stamps import Stream, Timing, follow_clock

log = logging.getLogger(__name__)

Message = OdomPose | TerrainMap | LidarScan | ImageFrame

# At full speed, a stop that is sent 0.5 s after the last message ends 0.8 m on. Images come
# unevenly and late, which does no harm, since each has the pose at its own stamp.
_TIMING = {
    "pose": Timing(least_gap=0.45, most_gap=1.0, jitter=1.0),
    "terrain": Timing(least_gap=0.45, most_gap=3.0, jitter=2.0),
    "lidar": Timing(least_gap=0.45, most_gap=3.0, jitter=2.0),
    "camera": Timing(least_gap=3.0, most_gap=10.0, jitter=10.0),
}
_FIELDS = {
    "pose": ("pose", "image", "image_pose"),
    "terrain": ("terrain_local", "terrain_ext"),
    "lidar": ("registered_scan",),
    "camera": ("image", "image_pose"),
}
_MOVING = 0.1  # metres a second
_SCAN_SHIFT = 0.08  # metres by which the mean of a sweep moves once the robot has set off


class SensorWatch:
    """Takes dead sensors out of the snapshots, and says which they are.

    A sensor whose stamps have all been 0 has none, and a message is new if it is another object.

    Attributes:
        all_alive: Whether every sensor was current in the last snapshot.
    """

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.all_alive = True
        self._now = -math.inf
        self._streams = {name: Stream(timing) for name, timing in _TIMING.items()}
        self._last: dict[str, Message] = {}
        self._sensed_from: dict[str, OdomPose | None] = {}
        self._scan_at_pose: np.ndarray | None = None
        self._failed: dict[str, str] = {}
        self._unreported: dict[str, str] = {}

    def judge(self, snapshot: VLMInput, *, parked: bool = False) -> VLMInput:
        """The snapshot without its dead sensors. `parked`: the robot has not been driving."""
        now = snapshot.seconds
        if now < self._now:
            self.restart()
        self._now = now
        new = self._new_messages(snapshot)
        stamps = [new[name].header.seconds or None if name in new else None for name in _TIMING]
        follow_clock(list(self._streams.values()), stamps, now)
        for name, message in new.items():
            place = (snapshot.image_pose if name == "camera" else None) or snapshot.pose
            self._take(name, message, place, snapshot.registered_scan, parked)

        dead = [name for name, each in self._streams.items() if each.is_overdue(now)]
        self.all_alive = not dead
        self._note_failures(dead)
        unusable = {*dead, *(name for name, each in self._streams.items() if each.problem)}
        dropped = {field: None for name in unusable for field in _FIELDS[name]}
        return snapshot.model_copy(update=dropped) if dropped else snapshot

    def take_failures(self) -> dict[str, str]:
        """By sensor, what is wrong now or has been since the last call."""
        failures, self._unreported = self._unreported | self._failed, {}
        return failures

    def _new_messages(self, snapshot: VLMInput) -> dict[str, Message]:
        latest: dict[str, Message | None] = {
            "pose": snapshot.pose,
            "terrain": snapshot.terrain_local or snapshot.terrain_ext,
            "lidar": snapshot.registered_scan,
            "camera": snapshot.image,
        }
        return {
            name: message
            for name, message in latest.items()
            if message is not None and _is_new(message, self._last.get(name))
        }

    def _take(
        self,
        name: str,
        message: Message,
        place: OdomPose | None,
        scan: LidarScan | None,
        parked: bool,
    ) -> None:
        stream, before = self._streams[name], self._last.get(name)
        repeated = before is not None and _has_same_content(message, before)
        was_frozen, stream.problem = stream.problem == FROZEN, None
        self._last[name] = message
        if message.header.seconds or stream.stamp is not None:
            stream.take(message.header.seconds, self._now)
        # What changes round a parked robot, a jump of its pose included, is no sign of a fault.
        comparable = repeated and (was_frozen or not parked)
        if isinstance(message, OdomPose):
            scan_moved = self._has_scan_moved(scan, afresh=not comparable)
            frozen = scan_moved or (repeated and _speed(message) > _MOVING)
        else:
            self._sensed_from[name] = self._sensed_from[name] if comparable else place
            frozen = comparable and (was_frozen or has_moved(self._sensed_from[name], place))
        stream.problem = stream.problem or _emptiness(message) or (FROZEN if frozen else None)
        if not stream.problem:
            stream.accept(self._now)

    def _has_scan_moved(self, scan: LidarScan | None, *, afresh: bool) -> bool:
        """Returns are densest near the lidar, so their mean follows a robot whose pose does not."""
        is_all_round = scan is not None and scan.source != "depth" and len(scan.points) > 0
        middle = scan.points[:, :2].mean(0, float) if scan and is_all_round else None
        if afresh or self._scan_at_pose is None:
            self._scan_at_pose = middle
        if middle is None or self._scan_at_pose is None:
            return False
        return math.dist(middle, self._scan_at_pose) > _SCAN_SHIFT

    def _note_failures(self, dead: list[str]) -> None:
        failed = {}
        for name in dead:
            stream = self._streams[name]
            if stream.good_at is None:
                failed[name] = stream.problem or NEVER_ARRIVED
            elif self._now - stream.good_at >= FAILED_AFTER:
                known = self._failed.get(name)  # a recovery can look like another fault
                failed[name] = known or stream.problem or "stopped"
        # Under ROS an image that cannot be placed is not handed over, which is the pose's fault.
        camera = self._streams["camera"]
        if "pose" in dead and not camera.problem:
            if camera.good_at is not None and "camera" not in self._failed:
                camera.good_at = self._now
                failed.pop("camera", None)
            elif camera.good_at is None and "lidar" not in dead:
                del failed["camera"]
        for name, cause in failed.items():
            if name not in self._failed and cause != NEVER_ARRIVED:
                log.warning("The robot stands still, because its %s %s", name, cause)
        self._failed = failed
        self._unreported |= {name: why for name, why in failed.items() if why != NEVER_ARRIVED}


def _is_new(message: Message, last: Message | None) -> bool:
    if last is None or message.header.stamp != last.header.stamp:
        return True
    return not message.header.seconds and message is not last


def _has_same_content(message: Message, before: Message) -> bool:
    if isinstance(message, OdomPose) and isinstance(before, OdomPose):
        return (message.position, message.orientation) == (before.position, before.orientation)
    if isinstance(message, ImageFrame) and isinstance(before, ImageFrame):
        return message.source == before.source
    assert isinstance(message, TerrainMap | LidarScan)
    assert isinstance(before, TerrainMap | LidarScan)
    return np.array_equal(message.points, before.points)


def _emptiness(message: Message) -> str | None:
    """Pixels that are made on demand are checked only when the detector is to see them."""
    if isinstance(message, TerrainMap | LidarScan):
        return None if len(message.points) else "had no points"
    if isinstance(message, ImageFrame) and not callable(message.source):
        with suppress(ValueError):  # the look reports a frame that cannot be read
            return BLANK if is_blank(message) else None
    return None


def _speed(pose: OdomPose) -> float:
    return math.hypot(*pose.linear_velocity.as_tuple()) if pose.linear_velocity else 0.0
