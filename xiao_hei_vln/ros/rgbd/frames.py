"""Which of TF's frames are the map and the robot's base."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.rgbd.transforms import TransformBuffer, frame_name, is_odometry

_BASES = ("base_footprint", "base_link")


@dataclass(frozen=True)
class Frames:
    """`drifts` is set when no map frame was found, and `map` is the odometry's."""

    map: str
    base: str
    drifts: bool = False

    @property
    def warning(self) -> str:
        return (
            f"TF has no map frame, so {self.map} is used, and its drift will blur the maps. "
            "Start SLAM or localisation first, or set ros.map_frame"
        )


def find_frames(
    tf: TransformBuffer, camera: str, names: RosNames, *, hand_held: bool = False
) -> Frames:
    """Raises InputError, which names the missing transform or lists the choices.

    Args:
        hand_held: With no base frame, the body that carries the camera stands in for one.
    """
    if not tf.frames:
        raise InputError("no transform has arrived on TF")
    lineage = tf.lineage(camera)
    if camera not in tf.frames:
        raise InputError(
            f"TF lacks the camera's frame, {camera!r}. Publish its mount, as with tf2_ros's "
            f"static_transform_publisher. TF has: {listed(tf.frames)}"
        )
    for key in ("map_frame", "base_frame"):
        if (given := frame_name(getattr(names, key) or "")) and not tf.span(given, camera):
            raise InputError(
                f"ros.{key}: TF has no transform from {given} to {camera}. The camera is "
                f"joined to: {listed(f for f in tf.frames if tf.span(f, camera))}"
            )
    maps = [frame for frame in lineage if _last_part(frame) == "map"]
    given = frame_name(names.map_frame or "")
    fixed = given or next(iter([*maps, *filter(is_odometry, lineage)]), lineage[-1])
    if not tf.newest_stamps(fixed, camera):
        others = {tf.lineage(frame)[-1] for frame in tf.frames} - {lineage[-1]}
        advice = f"to the tree of {listed(others)}" if others else "to an odometry frame"
        raise InputError(
            f"TF has no moving transform above the camera ({' -> '.join(reversed(lineage))}). "
            f"Nothing joins {lineage[-1]} {advice}"
        )
    base = frame_name(names.base_frame or "") or _base(tf, lineage, fixed, hand_held)
    if not tf.newest_stamps(fixed, base):
        raise InputError(f"ros.base_frame: {base} does not move in {fixed}")
    return Frames(fixed, base, drifts=not given and is_odometry(fixed))


def _base(tf: TransformBuffer, lineage: list[str], fixed: str, hand_held: bool) -> str:
    moving = [frame for frame in lineage if tf.newest_stamps(fixed, frame)]
    # Either base frame may be the other's parent, and other robots may share the tree.
    near = [f for f in sorted(tf.frames) if not set(tf.lineage(f)[:2]).isdisjoint(moving)]
    for name in _BASES:
        if found := next((frame for frame in near if _last_part(frame) == name), None):
            return found
    if hand_held:
        return [f for f in moving if tf.span(f, lineage[0]) == (-math.inf, math.inf)][-1]
    raise InputError(
        f"TF has no {' or '.join(_BASES)} above the camera. "
        f"Set ros.base_frame to one of: {listed(moving)}"
    )


def _last_part(frame: str) -> str:
    return frame.rpartition("/")[2]


def listed(names: Iterable[str]) -> str:
    return one_line(", ".join(sorted(names)), 600)
