"""Recent odometry, so that an image that arrives late gets the pose that it was taken from."""

from __future__ import annotations

import bisect
import math
from collections import deque
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from xiao_hei_vln.messages import Header, OdomPose, Quaternion, Vector3
from xiao_hei_vln.ros.convert import stamp_seconds

MAX_ROWS = 100_000
# A stamp may lie this far outside the history, or in a gap this long, and still get a pose.
EDGE_SECONDS = 0.1
GAP_SECONDS = 1.0
STILL_METRES = 0.03
STILL_RADIANS = 0.02

# The stamp, then position (3), orientation (4), linear velocity (3) and angular velocity (3).
_Row = tuple[float, ...]


class PoseHistory:
    """The last `seconds` of nav_msgs/Odometry, from rclpy or rosbags. Not thread-safe."""

    def __init__(self, seconds: float = 15.0) -> None:
        self._seconds = seconds
        self._rows: deque[_Row] = deque(maxlen=MAX_ROWS)

    def add(self, message: Any) -> bool:
        """Keep one message. Returns False for one that holds no usable pose."""
        p, q = message.pose.pose.position, message.pose.pose.orientation
        v, w = message.twist.twist.linear, message.twist.twist.angular
        pose = (p.x, p.y, p.z, q.x, q.y, q.z, q.w)
        if not math.isfinite(sum(pose)) or not any(pose[3:]):
            return False
        stamp, rows = stamp_seconds(message), self._rows
        if rows and stamp < rows[-1][0] - GAP_SECONDS:
            rows.clear()  # the publisher's clock started again
        elif rows and stamp < rows[-1][0]:
            return True  # overtaken on the way
        elif rows and stamp == rows[-1][0]:
            rows.pop()
        rows.append((stamp, *pose, v.x, v.y, v.z, w.x, w.y, w.z))
        while rows[0][0] < stamp - self._seconds:
            rows.popleft()
        return True

    def latest(self) -> OdomPose | None:
        return _to_pose(self._rows[-1]) if self._rows else None

    def at(self, seconds: float) -> OdomPose | None:
        """The pose at a stamp, interpolated; None where the history does not tell."""
        rows = self._rows
        index = bisect.bisect_left(rows, seconds, key=lambda row: row[0])
        around = [rows[i] for i in (index - 1, index) if 0 <= i < len(rows)]
        if len(around) == 2:
            before, after = around
            if after[0] - before[0] <= GAP_SECONDS or _same_place(before, after):
                return _to_pose(_between(before, after, seconds))
        nearest = min(around, key=lambda row: abs(row[0] - seconds), default=None)
        if nearest is None or abs(nearest[0] - seconds) > EDGE_SECONDS:
            return None
        return _to_pose(nearest)

    def still_for(self, seconds: float) -> bool:
        """Whether the robot has neither moved nor turned for that long."""
        for row in reversed(self._rows):
            if not _same_place(row, self._rows[-1]):
                return False
            if row[0] <= self._rows[-1][0] - seconds:
                return True
        return False


def _same_place(a: _Row, b: _Row) -> bool:
    dot = sum(x * y for x, y in zip(a[4:8], b[4:8], strict=True))
    alike = abs(dot) / (math.hypot(*a[4:8]) * math.hypot(*b[4:8]))
    return math.dist(a[1:4], b[1:4]) <= STILL_METRES and alike >= math.cos(STILL_RADIANS / 2)


def _between(before: _Row, after: _Row, seconds: float) -> _Row:
    a, b = np.array(before), np.array(after)
    share = (seconds - a[0]) / (b[0] - a[0])
    row = a + share * (b - a)
    row[4:8] = Slerp([0, 1], Rotation.from_quat([a[4:8], b[4:8]]))(share).as_quat()
    return (seconds, *row[1:].tolist())


def _to_pose(row: _Row) -> OdomPose:
    norm = math.hypot(*row[4:8])
    x, y, z, w = (value / norm for value in row[4:8])
    has_twist = math.isfinite(sum(row[8:]))
    return OdomPose(
        header=Header.at(row[0]),
        position=Vector3.of(row[1:4]),
        orientation=Quaternion(x=x, y=y, z=z, w=w),
        linear_velocity=Vector3.of(row[8:11]) if has_twist else None,
        angular_velocity=Vector3.of(row[11:14]) if has_twist else None,
    )
