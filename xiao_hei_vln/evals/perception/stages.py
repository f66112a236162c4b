"""Matches an object map with the true objects, and finds where each of the rest was lost."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.perception.views import overlaps
from xiao_hei_vln.scene_graph import SceneObject

REACH = 0.3  # metres from a map object's centre to the true box
CONFIRMED = 0.5
DETECTED_IOU = 0.3
WELL_BOXED_IOU = 0.25

LOST = ("not detected", "not lifted", "misnamed", "merged", "unconfirmed")
IN_THE_MAP = ("duplicated", "badly boxed", "good")


def distance(found: SceneObject, true: SceneObject) -> float:
    """From the centre of `found` to the nearest point of the true box."""
    box, z = true.box, found.box.center[2]
    return math.hypot(float(box.distance_xy(found.box.xy)), max(box.bottom - z, z - box.top, 0))


def match(found: Sequence[SceneObject], truth: Sequence[SceneObject]) -> dict[int, SceneObject]:
    """True id to map object, one to one: as many pairs as can be, then the best overlaps."""
    worth = np.zeros((len(truth), len(found)))
    for row, true in enumerate(truth):
        for column, item in enumerate(found):
            if item.label == true.label and (apart := distance(item, true)) <= REACH:
                worth[row, column] = 1000 + item.box.iou(true.box) - 0.1 * apart
    pairs = zip(*linear_sum_assignment(worth, maximize=True), strict=True)
    return {truth[row].object_id: found[column] for row, column in pairs if worth[row, column]}


def detected_ids(
    detections: Sequence[Detection], camera: Camera, truth: Sequence[SceneObject]
) -> set[int]:
    """The true objects whose projected box one detection each fits, under the right label."""
    shown = [(item, box) for item in truth if (box := camera.project_box(item.box))]
    iou, _ = overlaps([box for _, box in shown], [item.bbox_xyxy for item in detections])
    same = [[true.label == item.label for item in detections] for true, _ in shown]
    iou *= np.reshape(same, iou.shape) * (iou >= DETECTED_IOU)
    pairs = zip(*linear_sum_assignment(iou, maximize=True), strict=True)
    return {shown[row][0].object_id for row, column in pairs if iou[row, column]}


def stage_of(
    true: SceneObject,
    hypotheses: Sequence[SceneObject],
    matched: Mapping[int, SceneObject],
    detected: Collection[int],
) -> str:
    """One of LOST or IN_THE_MAP. docs/evals.md defines them."""
    near = [item for item in hypotheses if distance(item, true) <= REACH]
    named = [item for item in near if item.label == true.label]
    spare = [item for item in named if item not in matched.values()]
    if own := matched.get(true.object_id):
        if any(item.confidence >= CONFIRMED for item in spare):
            return "duplicated"
        return "good" if own.box.iou(true.box) >= WELL_BOXED_IOU else "badly boxed"
    if true.object_id not in detected:
        return "not detected"
    if spare:
        return "unconfirmed"
    if any(item.box.iou(true.box) > 0 for item in named):
        return "merged"
    return "misnamed" if any(true.label in item.other_labels for item in near) else "not lifted"
