"""Finds objects in a plain frame, which the model sees whole and in its true proportions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.perception.detectors import wording
from xiao_hei_vln.perception.detectors.box_model import BoxModel
from xiao_hei_vln.perception.detectors.frames import PADDING, in_frame, is_cut
from xiao_hei_vln.perception.detectors.panoramic import IOU_THRESHOLD, MAX_DETECTIONS
from xiao_hei_vln.perception.detectors.voting import Candidate, elect
from xiao_hei_vln.perception.views import overlaps

_MOST_BOXES = 300
_RIVALS = (*wording.DISTRACTORS, *wording.SMALL_DISTRACTORS)
_LIKELY_BOXES = 40  # over which a name's usual score is taken
_LIFTS = 0.6, 2.0  # the least and the most. A model that is sure of one name must keep it.
_USUAL = 2.5  # an everyday name's usual score, against the mean of all the names'
_CLEAR_LEAD = 2.0  # over the best rival, from which a name keeps its whole score


def find_in_frame(
    model: BoxModel,
    rgb: np.ndarray,
    labels: Sequence[str],
    score_threshold: float | None = None,
    iou_threshold: float | None = None,
) -> list[Detection]:
    """The objects of one look, best first, in the frame's own pixels."""
    threshold = model.faintest if score_threshold is None else score_threshold
    iou_threshold = IOU_THRESHOLD if iou_threshold is None else iou_threshold
    picture, filled = _fitted(rgb, model.frame_size, model.stride)
    phrases, columns = wording.phrases(labels, _RIVALS)
    result = model.predict_frame(picture, phrases)
    boxes = np.clip(result.boxes / np.tile(filled, 2), 0, 1)
    scores = _levelled(np.column_stack([result.scores[:, some].max(1) for some in columns]))

    best = np.where((boxes[:, 2:] > boxes[:, :2]).all(1), scores[:, : len(labels)].max(1), 0)
    rows = np.argsort(-best, kind="stable")[:_MOST_BOXES]
    rows = rows[best[rows] > min(threshold / 2, model.threshold / 4)]
    candidates = _merged(boxes[rows], scores[rows], iou_threshold)
    found = elect(
        [_contested(each, len(labels)) for each in candidates], labels, 2 * model.threshold
    )
    return [
        replace(item, bbox_xyxy=box, partial=is_cut(item.bbox_xyxy))
        for item in found
        if item.score >= threshold and (box := in_frame(item.bbox_xyxy, rgb.shape[1], len(rgb)))
    ][:MAX_DETECTIONS]


def _levelled(scores: np.ndarray) -> np.ndarray:
    """Boxes x names. Models score some names high on anything, so those are moved half way down,
    and the rarer ones up.
    """
    if not scores.any():
        return scores
    usual = scores[np.argsort(-scores.max(1))[:_LIKELY_BOXES]].mean(0)
    lift = np.sqrt(_USUAL * usual.mean() / np.maximum(usual, 1e-9))
    return np.minimum(scores * np.clip(lift, *_LIFTS), 1)


def _contested(candidate: Candidate, asked: int) -> Candidate:
    """Lower the scores of the asked-for names where a distractor comes near them."""
    own, rivals = np.split(candidate.scores, [asked])
    lead = own / max(_CLEAR_LEAD * rivals.max(initial=0), 1e-9)
    return replace(candidate, scores=np.append(own * np.sqrt(np.minimum(lead, 1)), rivals))


def _fitted(rgb: np.ndarray, size: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The frame at `size` along its longer side, padded to whole strides, and how far it reaches.

    The reach is the share of the picture's width and height that is not padding.
    """
    scale = size / max(rgb.shape[:2])
    height, width = (max(1, round(side * scale)) for side in rgb.shape[:2])
    rows, columns = (math.ceil(side / stride) * stride for side in (height, width))
    picture = np.full((rows, columns, 3), PADDING, np.uint8)
    picture[:height, :width] = Image.fromarray(rgb).resize((width, height))
    return picture, np.array([width / columns, height / rows])


def _merged(boxes: np.ndarray, scores: np.ndarray, iou_threshold: float) -> list[Candidate]:
    """Non-maximum suppression of ranked boxes. Each survivor has its group's best scores."""
    same = (overlaps(boxes, boxes)[0] > iou_threshold) | np.eye(len(boxes), dtype=bool)
    free = np.ones(len(boxes), bool)
    candidates = []
    for index, (x1, y1, x2, y2) in enumerate(boxes.tolist()):
        if free[index]:
            members = free & same[index]
            free &= ~members
            # No other view could show it whole, so a box at the edge keeps its score.
            candidates.append(Candidate((x1, y1, x2, y2), scores[members].max(0), False, 1))
    return candidates
