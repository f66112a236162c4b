"""The snapshots that arrive while the graph is busy."""

from __future__ import annotations

import math

from xiao_hei_vln.messages import OdomPose, VLMInput

_MOST_WITH_CLOUDS = 24
_MOST = 2000


class Backlog:
    """Only the newest image is used. Of the rest, a long wait keeps fewer and fewer clouds."""

    def __init__(self) -> None:
        self._snapshots: list[VLMInput] = []

    def add(self, snapshot: VLMInput) -> None:
        kept = self._snapshots
        if kept and kept[-1].image:
            kept[-1] = kept[-1].model_copy(update={"image": None})
        ranged = [i for i, each in enumerate(kept) if each.registered_scan or each.terrain_local]
        for index in ranged[1::2] if len(ranged) > _MOST_WITH_CLOUDS else ():
            old = kept[index]
            kept[index] = VLMInput(tick_id=old.tick_id, tick_time=old.tick_time, pose=old.pose)
        self._snapshots = [*kept[-_MOST:], snapshot]

    def take(self) -> list[VLMInput]:
        snapshots, self._snapshots = self._snapshots, []
        return snapshots


def without_lost_poses(snapshot: VLMInput) -> VLMInput:
    """SLAM that has diverged gives NaN. That is no pose, and a picture taken there has no place."""
    lost: dict[str, None] = {}
    if _is_lost(snapshot.pose):
        lost["pose"] = None
    if _is_lost(snapshot.image_pose):
        lost |= {"image": None, "image_pose": None}
    for name, ranged in (("depth", snapshot.depth), ("laser_scan", snapshot.laser_scan)):
        if ranged and _is_lost(ranged.pose):
            lost[name] = None
    return snapshot.model_copy(update=lost) if lost else snapshot


def _is_lost(pose: OdomPose | None) -> bool:
    if pose is None:
        return False
    q = pose.orientation
    return not all(map(math.isfinite, (*pose.position.as_tuple(), q.x, q.y, q.z, q.w)))
