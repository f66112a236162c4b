"""Things to map, and ways to spoil their detections."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from tests.perception.room import Room, Thing
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.geometry import Box

PLACES = [(0.0, 0.0), (1.0, 1.4), (1.2, -1.3)]
CRATE = Thing("crate", Box((2.6, 0.2, 0.3), (0.5, 0.8, 0.6), 0.4))
TABLE = Thing("table", Box((2.6, 0, 0.2), (0.9, 1.4, 0.4)), (120, 70, 30))
VASE = Thing("vase", Box((2.5, 0.2, 0.55), (0.16, 0.16, 0.3)), (40, 90, 200))
PICTURE = Thing("picture", Box((3.9875, 0.4, 1.6), (0.025, 0.6, 0.45)))
SOFA = Thing("sofa", Box((3.4, 0, 0.22), (1.0, 2.6, 0.44)), (130, 130, 130))
PILLOWS = [Thing("pillow", Box((3.5, y, 0.62), (0.18, 0.45, 0.36))) for y in (-0.47, 0, 0.47)]


def tour(*things, places=PLACES, floor_z=0.0, **how):
    room = Room(*things, floor_z=floor_z)
    for place in places:
        room.look(*place, **how)
    return room


def boxes_only(detections):
    return [replace(item, mask=None) for item in detections]


def spilled(detections):
    return [
        replace(
            item,
            bbox_xyxy=tuple(np.add(item.bbox_xyxy, [-3, -3, 3, 3])),
            mask=ndimage.binary_dilation(np.pad(item.mask, 3), iterations=3),
        )
        for item in detections
    ]


def halves(detections):
    (item,) = detections
    x1, y1, x2, y2 = item.window
    cut = (x2 - x1) // 2
    return [
        replace(item, bbox_xyxy=(x1, y1, x1 + cut, y2), mask=item.mask[:, :cut]),
        replace(item, bbox_xyxy=(x1 + cut, y1, x2, y2), mask=item.mask[:, cut:]),
    ]


def joined(detections):
    corners = np.array([item.bbox_xyxy for item in detections])
    return [Detection(detections[0].label, 0.6, (*corners[:, :2].min(0), *corners[:, 2:].max(0)))]


def renamed(label):
    return lambda detections: [replace(item, label=label) for item in detections]
