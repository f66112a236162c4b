"""A loopback model that answers VlmDetector with true boxes, in its provider's convention.

    ModelServer(wire, lambda seen: true_boxes(seen, detections) if asks_for_boxes(seen) else ...)

It reads the layout from the request, and shares no projection code with the agent.
"""

import json
import re

import numpy as np

from xiao_hei_vln.models.request import ToolCall

YAWS = {"ahead": 0, "left": 90, "behind": 180, "right": 270}
HALF_WIDTH = np.tan(np.radians(102 / 2))


def asks_for_boxes(seen):
    return "report_boxes" in seen.tools


def asked_labels(seen):
    return json.loads(re.search(r"^Labels: (.*)$", seen.user, re.MULTILINE)[1])


def _views(seen):
    return re.search(r"^Views: (.*)$", seen.user, re.MULTILINE)[1].split(", ")


def picture(seen):
    """The views in rows of two, whether they came as one picture or as several."""
    rows = [np.hstack(seen.images[start : start + 2]) for start in range(0, len(seen.images), 2)]
    return np.vstack(rows)


def as_call(seen, boxes, scale=(1000, 1000)):
    """`boxes` are (label, x1, y1, x2, y2), from 0 to 1 across `picture(seen)`."""
    names = _views(seen) if len(seen.images) > 1 else ["boxes"]
    grid = np.array([min(len(names), 2), (len(names) + 1) // 2])
    lists = {name: [] for name in names}
    for label, *corners in boxes:
        corners = np.reshape(corners, (2, 2)) * grid
        cell = np.minimum(corners.mean(0).astype(int), grid - 1)
        x1, y1, x2, y2 = np.rint((corners - cell) * scale).astype(int).ravel().tolist()
        gemini = seen.wire == "gemini"
        box = {"box_2d": [y1, x1, y2, x2]} if gemini else {"bbox_2d": [x1, y1, x2, y2]}
        lists[names[2 * cell[1] + cell[0]]].append({**box, "label": label})
    return ToolCall("report_boxes", lists)


def _pixels(detection):
    """Panorama points on an object: its mask, or else the ellipse in its box."""
    if detection.mask is not None and detection.mask.any():
        v, u = np.nonzero(detection.mask)
        return u + detection.window[0] + 0.5, v + detection.window[1] + 0.5
    x1, y1, x2, y2 = detection.bbox_xyxy
    turn = np.linspace(0, 2 * np.pi, 200)
    return (x1 + x2 + (x2 - x1) * np.cos(turn)) / 2, (y1 + y2 + (y2 - y1) * np.sin(turn)) / 2


def _band(seen, columns, rows):
    """The rows of a square view that a tile shows, from -1 to 1. Its shape tells which."""
    height, width = picture(seen).shape[:2]
    shape = (height / rows) / (width / columns)
    bands = [(-0.66, 0.74), (-1, 0.74), (-0.66, 1), (-1, 1)]
    return min(bands, key=lambda band: abs((band[1] - band[0]) / 2 - shape))


def true_boxes(seen, detections, scale=(1000, 1000)):
    """The call of a model that sees exactly these panorama detections."""
    views = _views(seen)
    columns, rows = min(len(views), 2), (len(views) + 1) // 2
    labels, boxes = asked_labels(seen), []
    top, bottom = _band(seen, columns, rows)
    for detection in (item for item in detections if item.label in labels):
        u, v = _pixels(detection)
        for index, view in enumerate(views):
            right = np.radians((u - 960) * 360 / 1920 + YAWS[view])
            up = np.radians((320 - v) * 120 / 640)
            x, y = np.tan(right) / HALF_WIDTH, -np.tan(up) / np.cos(right) / HALF_WIDTH
            shown = (np.cos(right) > 0) & (abs(x) <= 1) & (y >= top) & (y <= bottom)
            if shown.sum() > 2:
                x = (index % 2 + (x[shown] + 1) / 2) / columns
                y = (index // 2 + (y[shown] - top) / (bottom - top)) / rows
                boxes.append((detection.label, x.min(), y.min(), x.max(), y.max()))
    return as_call(seen, boxes, scale)
