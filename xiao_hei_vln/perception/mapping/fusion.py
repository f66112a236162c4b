"""Which sightings are of which objects."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.perception.mapping.hypothesis import Hypothesis, boxes_of
from xiao_hei_vln.perception.mapping.places import Boxes
from xiao_hei_vln.perception.mapping.regions import overlaps
from xiao_hei_vln.perception.mapping.sighting import LEFT, RIGHT, Sighting
from xiao_hei_vln.perception.panorama import Camera

_MATCH = 0.22
_GRID = np.indices((3, 3, 3)).reshape(3, -1).T / 2 - 0.5
_MIDDLE = 13  # of _GRID
_OUTLINE = _GRID[[_MIDDLE, *np.flatnonzero(_GRID[:, 2])]]


def associate(
    sightings: Sequence[Sighting], hypotheses: Sequence[Hypothesis], camera: Camera
) -> tuple[dict[int, Hypothesis], list[Hypothesis]]:
    """The object of each sighting that has one, and the objects that another's sighting took in.

    No object gets two sightings, since separate detections in one frame are separate objects until
    other frames say otherwise.
    """
    if not sightings or not hypotheses:
        return {}, []
    boxes = boxes_of(hypotheses)
    seen = np.array([item.bbox for item in sightings])
    iou, of_box, of_sighting = overlaps(_pixel_boxes(boxes, camera)[:, None], seen[None])

    spread = np.array([item.spread for item in sightings])
    size = np.array([item.size for item in sightings])
    slack = np.array([item.fit.slack for item in hypotheses])[:, None]
    gap = boxes.distance(np.array([item.position for item in sightings]))
    depth = np.exp(-0.5 * gap**2 / (spread**2 + slack**2 + (0.08 + 0.2 * size.min(1)) ** 2))
    partial = np.array([item.open[:4].any() for item in sightings])
    overlap = np.maximum(iou, of_sighting * np.where(partial, 0.35, 0.2) + 0.6 * iou)
    overlap = np.maximum(overlap, 0.2 * of_box + 0.6 * iou)
    affinity = np.maximum(overlap * depth, _crossing(sightings, hypotheses, boxes))

    names = [item.labels for item in hypotheses]
    alike = np.array([[not own.isdisjoint(item.votes) for item in sightings] for own in names])
    affinity = np.where(alike, affinity, (iou * depth - 0.3) * 0.9)
    for row, column in np.argwhere(affinity > _MATCH).tolist():
        if hypotheses[row].differs_in_color([sightings[column]]):
            affinity[row, column] *= 0.45
    settled = np.array([min(len(item.sightings), 4) for item in hypotheses])[:, None]
    merit = np.where(affinity > _MATCH, affinity + 0.04 * settled, 0)
    pairs = zip(*linear_sum_assignment(merit, maximize=True), strict=True)
    matches = {int(column): hypotheses[row] for row, column in pairs if merit[row, column] > 0}

    merged = (of_box > 0.7) & (depth > 0.3) & (iou < 0.65)
    glimpsed = (of_sighting > 0.6) & partial & (iou < 0.4) & (depth > 0.02)
    taken_in = (alike & (merged | glimpsed)).any(axis=1)
    return matches, [item for item, covered in zip(hypotheses, taken_in, strict=True) if covered]


def open_cuts(sightings: Sequence[Sighting]) -> None:
    """Where two detections of one name meet side by side, neither need end: it may be a cut."""
    boxes = np.array([item.bbox for item in sightings]).reshape(-1, 4)
    between = (boxes[None, :, 0] - boxes[:, None, 2] + 9) % PANORAMA_WIDTH
    for i, j in np.argwhere(between < 11).tolist():
        left, right = sightings[i], sightings[j]
        shared = min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1])
        level = shared > 0.7 * (boxes[[i, j], 3] - boxes[[i, j], 1]).max()
        near = abs(left.distance - right.distance) < max(left.size.max(), right.size.max())
        if i != j and level and near and left.label == right.label:
            left.open[[RIGHT, 5, 7]] = right.open[[LEFT, 4, 6]] = True


def _pixel_boxes(boxes: Boxes, camera: Camera) -> np.ndarray:
    """N x 4, a little inside the true outlines, as objects are that do not fill their corners."""
    u, v, _ = camera.project(boxes.points(_OUTLINE * 0.95))
    half = PANORAMA_WIDTH / 2
    u = u[:, :1] + (u - u[:, :1] + half) % PANORAMA_WIDTH - half
    v = np.clip(v, 0, PANORAMA_HEIGHT)
    return np.column_stack([u.min(1) - 2, v.min(1) - 2, u.max(1) + 2, v.max(1) + 2])


def _crossing(
    sightings: Sequence[Sighting], hypotheses: Sequence[Hypothesis], boxes: Boxes
) -> np.ndarray:
    """Affinity by bearings alone, for objects whose range is still a guess.

    Two rays must nearly meet, at ranges where both silhouettes are of one height.
    """
    affinity = np.zeros((len(hypotheses), len(sightings)))
    loose = [
        i for i, item in enumerate(hypotheses) if item.fit.slack > 0.15 * boxes.size[i].max() + 0.1
    ]
    if not loose:
        return affinity
    last = [hypotheses[i].sightings[-1] for i in loose]
    old_origin, old_ray, old_range, old_spread, old_height = (a[:, None] for a in _bearings(last))
    origin, ray, distance, spread, height = (a[None] for a in _bearings(sightings))
    between = origin - old_origin
    cosine = (old_ray * ray).sum(axis=2)
    along_old, along_new = (between * old_ray).sum(axis=2), (between * ray).sum(axis=2)
    # The ranges at which the rays pass closest, drawn weakly towards the guesses.
    pull_old, pull_new = (0.04 / old_spread) ** 2, (0.04 / (spread + 0.2 * height * distance)) ** 2
    first, second = along_old + pull_old * old_range, pull_new * distance - along_new
    determinant = (1 + pull_old) * (1 + pull_new) - cosine**2
    old = np.maximum((first * (1 + pull_new) + cosine * second) / determinant, 0.1)
    new = np.maximum((second * (1 + pull_old) + cosine * first) / determinant, 0.1)
    miss = between + ray * new[..., None] - old_ray * old[..., None]
    cost = (miss * miss).sum(axis=2) / (0.03 + 0.2 * height * new) ** 2
    cost += (np.log(old * old_height / (new * height)) / math.log(1.35)) ** 2
    cost += ((old - old_range) / (1.5 * old_spread + 0.1)) ** 2
    cost += ((new - distance) / (1.5 * spread + 0.1 + 0.3 * height * new)) ** 2
    affinity[loose] = 0.6 * np.exp(-0.5 * cost)
    return affinity


def _bearings(sightings: Sequence[Sighting]) -> tuple[np.ndarray, ...]:
    table = np.array(
        [
            (*item.origin, *item.ray, item.distance, item.spread, item.extent[1])
            for item in sightings
        ]
    )
    return table[:, :3], table[:, 3:6], table[:, 6], table[:, 7], table[:, 8]
