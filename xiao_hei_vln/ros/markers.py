"""The answer's Marker, and what RViz shows of the agent's beliefs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Vector3
from nav_msgs.msg import Path
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import ObjectReferenceResponse, Waypoint
from xiao_hei_vln.scene_graph import SceneObject

MAX_SHOWN = 200

_ANSWER = ColorRGBA(r=0.0, g=0.0, b=1.0, a=0.5)
_CONFIRMED = ColorRGBA(r=0.1, g=0.8, b=0.3, a=0.35)
_DOUBTFUL = ColorRGBA(r=0.7, g=0.7, b=0.7, a=0.2)
_TEXT = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
_FRONTIER = ColorRGBA(r=1.0, g=0.6, b=0.0, a=1.0)


def answer_marker(answer: ObjectReferenceResponse, header: Header) -> Marker:
    """The CUBE that the evaluator reads: `ns` is the label and `scale` the full lengths."""
    box = Box(answer.center.as_tuple(), answer.size.as_tuple(), answer.heading)
    return _marker(Marker.CUBE, header, answer.label, answer.object_id, box, _ANSWER)


def object_markers(objects: Sequence[SceneObject], header: Header) -> MarkerArray:
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for item in sorted(objects, key=lambda item: -item.confidence)[:MAX_SHOWN]:
        confirmed = item.confidence >= 0.5
        color = _CONFIRMED if confirmed else _DOUBTFUL
        markers.append(_marker(Marker.CUBE, header, "boxes", item.object_id, item.box, color))
        if confirmed:
            above = Box((*item.box.xy, item.box.top + 0.1), (0.0, 0.0, 0.15))
            text = _marker(Marker.TEXT_VIEW_FACING, header, "labels", item.object_id, above, _TEXT)
            text.text = f"{item.label}#{item.object_id}"
            markers.append(text)
    return MarkerArray(markers=markers)


def plan_path(plan: Iterable[Any], header: Header) -> Path:
    poses = [PoseStamped(header=header, pose=Pose(position=_point(x, y))) for x, y in plan]
    return Path(header=header, poses=poses)


def heading_path(waypoints: Iterable[Waypoint], header: Header) -> Path:
    poses = [Pose(position=_point(w.x, w.y), orientation=_turn(w.heading)) for w in waypoints]
    return Path(header=header, poses=[PoseStamped(header=header, pose=pose) for pose in poses])


def frontier_marker(frontiers: Sequence[Any], header: Header) -> Marker:
    dot = Box((0.0, 0.0, 0.0), (0.15, 0.15, 0.15))
    marker = _marker(Marker.SPHERE_LIST, header, "frontiers", 0, dot, _FRONTIER)
    marker.points = [_point(x, y) for x, y in frontiers[:: 1 + len(frontiers) // MAX_SHOWN]]
    if not marker.points:
        marker.action = Marker.DELETE
    return marker


def _marker(kind: int, header: Header, ns: str, id_: int, box: Box, color: ColorRGBA) -> Marker:
    # rclpy aborts the whole process on a field that is not a plain int or float.
    x, y, z = map(float, box.size)
    return Marker(
        header=header,
        ns=str(ns),
        id=int(id_) % 2**31,
        type=kind,
        action=Marker.ADD,
        pose=Pose(position=_point(*box.center), orientation=_turn(box.heading)),
        scale=Vector3(x=x, y=y, z=z),
        color=color,
    )


def _turn(heading: float) -> Quaternion:
    return Quaternion(z=math.sin(heading / 2), w=math.cos(heading / 2))


def _point(x: float, y: float, z: float = 0.0) -> Point:
    return Point(x=float(x), y=float(y), z=float(z))
