"""TF without tf2, so that a bag needs no ROS: pytransform3d's graph over bounded histories."""

from __future__ import annotations

import bisect
import math
from collections.abc import Collection
from typing import Any

import numpy as np
from pytransform3d.rotations import quaternion_dist, quaternion_slerp
from pytransform3d.transform_manager import TemporalTransformManager, TimeVaryingTransform
from pytransform3d.transformations import transform_from_pq

from xiao_hei_vln.ros.convert import stamp_seconds

HISTORY_SECONDS = 10.0
MOST_SAMPLES = 5000
MOST_FRAMES = 1000
# A stamp that is older than the newest by more is a clock that was set back, not a late message.
REWIND_SECONDS = 1.0
# A larger step of map -> odom is a localiser's correction, and the robot was never in between.
_JUMP_METRES, _JUMP_RADIANS = 0.1, 0.05


def frame_name(frame_id: str) -> str:
    return frame_id.strip().lstrip("/")


class _Link(TimeVaryingTransform):
    """A frame's poses in its parent, as x, y, z and the quaternion w, x, y, z."""

    def __init__(self, parent: str, *, static: bool, jumps: bool) -> None:
        self.parent, self.static, self._jumps = parent, static, jumps
        self.stamps: list[float] = []
        self._poses: list[tuple[float, ...]] = []

    def add(self, stamp: float, pose: tuple[float, ...]) -> None:
        stamps = self.stamps
        if self.static or (stamps and stamp < stamps[-1] - REWIND_SECONDS):
            del stamps[:], self._poses[:]
        index = bisect.bisect_left(stamps, stamp)
        if index == len(stamps) or stamps[index] != stamp:
            stamps.insert(index, stamp)
            self._poses.insert(index, pose)
        expired = bisect.bisect_left(stamps, stamps[-1] - HISTORY_SECONDS)
        surplus = max(expired, len(stamps) - MOST_SAMPLES)
        del stamps[:surplus], self._poses[:surplus]

    def as_matrix(self, query_time: Any) -> np.ndarray:
        index = 0 if self.static else bisect.bisect_left(self.stamps, query_time)
        after = np.array(self._poses[index])
        if self.static or self.stamps[index] == query_time:
            return transform_from_pq(after)
        before = np.array(self._poses[index - 1])
        if self._jumps and (
            math.dist(before[:3], after[:3]) > _JUMP_METRES
            or quaternion_dist(before[3:], after[3:]) > _JUMP_RADIANS
        ):
            return transform_from_pq(after)
        start, end = self.stamps[index - 1 : index + 1]
        share = (query_time - start) / (end - start)
        turn = quaternion_slerp(before[3:], after[3:], share, shortest_path=True)
        return transform_from_pq(np.r_[before[:3] + share * (after[:3] - before[:3]), turn])

    def check_transforms(self) -> _Link:
        return self


class TransformBuffer:
    """Interpolates as tf2 does, keeps 10 s, and never extrapolates. It is not thread-safe."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        # Only links that are looked up enter the graph, which finds all its paths at each change.
        self._graph = TemporalTransformManager(check=False)
        self._in_graph: set[str] = set()

    def add(self, message: Any, *, static: bool = False) -> None:
        """Take a tf2_msgs/TFMessage. As in tf2, a transform that is no pose is left out."""
        for each in message.transforms:
            parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
            t, q = each.transform.translation, each.transform.rotation
            norm = math.hypot(q.w, q.x, q.y, q.z)
            if parent and child and abs(norm - 1) < 0.1 and math.isfinite(t.x + t.y + t.z):
                pose = (t.x, t.y, t.z, q.w / norm, q.x / norm, q.y / norm, q.z / norm)
                if link := self._link(parent, child, static):
                    link.add(stamp_seconds(each), pose)

    @property
    def frames(self) -> Collection[str]:
        return {*self._links, *(link.parent for link in self._links.values())}

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent, and so on to the root of its tree."""
        frames = [frame]
        while link := self._links.get(frames[-1]):
            frames.append(link.parent)
        return frames

    def span(self, target: str, source: str) -> tuple[float, float] | None:
        """The first and last time at which a lookup works. Infinite if the frames are rigid."""
        if (path := self._path(target, source)) is None:
            return None
        moving = [link.stamps for child in path if not (link := self._links[child]).static]
        first = max((stamps[0] for stamps in moving), default=-math.inf)
        return first, min((stamps[-1] for stamps in moving), default=math.inf)

    def newest_stamps(self, target: str, source: str) -> dict[str, float]:
        """Of each moving link from `source` on, by a name such as `odom -> base_link`."""
        links = {child: self._links[child] for child in self._path(target, source) or ()}
        return {f"{v.parent} -> {k}": v.stamps[-1] for k, v in links.items() if not v.static}

    def lookup(self, target: str, source: str, seconds: float) -> np.ndarray | None:
        """The pose of `source` in `target`, as 4 x 4. None if TF does not cover that time."""
        span = self.span(target, source)
        if span is None or not span[0] <= seconds <= span[1]:
            return None
        if source == target:
            return np.eye(4)
        for child in set(self._path(target, source) or ()) - self._in_graph:
            self._graph.add_transform(child, self._links[child].parent, self._links[child])
            self._in_graph.add(child)
        return self._graph.get_transform_at_time(source, target, seconds)

    def _path(self, target: str, source: str) -> list[str] | None:
        """The child of each link between the two. None if they are in different trees."""
        up, down = self.lineage(source), self.lineage(target)
        if up[-1] != down[-1]:
            return None
        return [frame for frame in up + down if (frame in up) != (frame in down)]

    def _link(self, parent: str, child: str, static: bool) -> _Link | None:
        link = self._links.get(child)
        if link and (link.parent, link.static) == (parent, static):
            return link
        if child in self.lineage(parent) or (not link and len(self._links) >= MOST_FRAMES):
            return None
        if child in self._in_graph:
            self._graph, self._in_graph = TemporalTransformManager(check=False), set()
        self._links[child] = _Link(parent, static=static, jumps=is_odometry(child))
        return self._links[child]


def is_odometry(frame: str) -> bool:
    return frame.rpartition("/")[2].startswith("odom")
