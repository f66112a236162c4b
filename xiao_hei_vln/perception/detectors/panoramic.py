"""Turns a model for ordinary pictures into a detector for panoramas."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.perception.detectors import second_look, wording
from xiao_hei_vln.perception.detectors.box_model import BoxModel
from xiao_hei_vln.perception.detectors.voting import Vote, elect, gather
from xiao_hei_vln.perception.views import View, ring

SECOND_LOOKS = 4
CPU_SECOND_LOOKS = 1  # Each costs a sixth of the first look.
IOU_THRESHOLD = 0.5
MAX_DETECTIONS = 300
_BOXES_A_VIEW = 150


def find_objects(
    model: BoxModel,
    panorama: np.ndarray,
    labels: Sequence[str],
    score_threshold: float | None = None,
    iou_threshold: float | None = None,
    second_looks: int = SECOND_LOOKS,
) -> list[Detection]:
    """Look all round, look again where it helps, and let the views vote."""
    threshold = model.faintest if score_threshold is None else score_threshold
    iou_threshold = IOU_THRESHOLD if iou_threshold is None else iou_threshold
    # Faint boxes are kept at first, since a closer look may bear them out.
    floor = min(threshold / 2, model.threshold / 4)

    votes = _look(model, panorama, ring(6, 90.0, model.size), labels, floor)
    views = second_look.choose_views(
        gather(votes, iou_threshold), len(labels), model.threshold, model.size, second_looks
    )
    # What a second look cuts off, the first look saw better.
    votes += [vote for vote in _look(model, panorama, views, labels, floor) if not any(vote.cut)]
    found = elect(gather(votes, iou_threshold), labels, 2 * model.threshold)
    return [item for item in found if item.score >= threshold][:MAX_DETECTIONS]


def _look(
    model: BoxModel, panorama: np.ndarray, views: list[View], labels: Sequence[str], floor: float
) -> list[Vote]:
    phrases, columns = wording.phrases(labels)
    votes = []
    results = model.predict([view.render(panorama) for view in views], phrases)
    for view, result in zip(views, results, strict=True):
        scores = np.column_stack([result.scores[:, some].max(1) for some in columns])
        asked = scores[:, : len(labels)]
        best = np.where(np.isfinite(result.boxes).all(1), asked.max(1), 0)
        for row in np.argsort(-best)[:_BOXES_A_VIEW]:
            if best[row] > floor:
                x1, y1, x2, y2 = (result.boxes[row] * view.size).tolist()
                label, box = labels[asked[row].argmax()], (x1, y1, x2, y2)
                votes.append(Vote(view, label, float(best[row]), box, tuple(scores[row].tolist())))
    return votes
