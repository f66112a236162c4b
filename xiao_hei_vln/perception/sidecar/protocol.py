"""The sidecar's reply format, schema 2.0.0, with masks in COCO's compressed run-length code.

A reply for a plain frame also has `frame_size`, and its boxes and masks are in that frame's pixels.
"""

from __future__ import annotations

import base64
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat, PositiveInt

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.perception.detectors.inputs import MAX_IMAGE_PIXELS
from xiao_hei_vln.perception.views import wrapped

SCHEMA_VERSION = "2.0.0"
_PANORAMA = PANORAMA_WIDTH, PANORAMA_HEIGHT


class _Found(BaseModel):
    label: str
    score: FiniteFloat
    bbox_xyxy: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    mask_rle: str | None = None
    box_only: bool = False  # Older clients need a mask, so a bare box travels as a filled one.
    partial: bool = False


class _Reply(BaseModel):
    detections: list[_Found]
    schema_version: str = SCHEMA_VERSION
    frame_size: tuple[PositiveInt, PositiveInt] | None = None


def to_reply(
    detections: Iterable[Detection], inference_ms: float, image: ImageFrame | None = None
) -> dict[str, Any]:
    """The JSON body of a /detect reply. `image` is needed if it is a plain frame."""
    size = frame_size(image) if image else None
    found = [
        {
            "label": item.label,
            "score": float(item.score),
            "bbox_xyxy": [float(value) for value in item.bbox_xyxy],
            "mask_rle": base64.b64encode(encode_rle(full_mask(item, size))).decode(),
            "box_only": item.mask is None,
            **({"partial": bool(item.partial)} if size else {}),
        }
        for item in detections
    ]
    return {
        "detections": found,
        "inference_ms": round(inference_ms, 1),
        "schema_version": SCHEMA_VERSION,
        **({"frame_size": list(size)} if size else {}),
    }


def from_reply(body: Any) -> list[Detection]:
    """The detections of a /detect reply. Raises ValueError if it is not one."""
    reply = _Reply.model_validate(body)
    if reply.schema_version.split(".")[0] != SCHEMA_VERSION.split(".")[0]:
        raise ValueError(f"it has schema {reply.schema_version[:20]!r}, not {SCHEMA_VERSION}")
    size = reply.frame_size
    if size and size[0] * size[1] > MAX_IMAGE_PIXELS:
        raise ValueError(f"its frame is over the limit of {MAX_IMAGE_PIXELS:,} pixels")
    detections = [_in_frame(row, size) if size else _detection(row) for row in reply.detections]
    return [item for item in detections if item is not None]


def frame_size(image: ImageFrame) -> tuple[int, int] | None:
    """The width and height of a plain frame. None for a panorama."""
    return (image.width, image.height) if image.intrinsics else None


def _in_frame(found: _Found, size: tuple[int, int]) -> Detection | None:
    x1, y1, x2, y2 = np.clip(found.bbox_xyxy, 0, size * 2).tolist()
    if x2 <= x1 or y2 <= y1:
        return None
    item = Detection(found.label, found.score, (x1, y1, x2, y2), partial=found.partial)
    if found.box_only or not found.mask_rle:
        return item
    left, top, right, bottom = item.window
    mask = decode_rle(base64.b64decode(found.mask_rle, validate=True), size)[top:bottom, left:right]
    return replace(item, mask=mask.copy()) if mask.any() else item


def _detection(found: _Found) -> Detection | None:
    x1, y1, x2, y2 = found.bbox_xyxy
    y1, y2 = max(y1, 0.0), min(y2, float(PANORAMA_HEIGHT))
    if x2 < x1:  # The other way to write a box across the seam.
        x2 += PANORAMA_WIDTH
    if x2 <= x1 or y2 <= y1:
        return None
    box = x1, y1, min(x2, x1 + PANORAMA_WIDTH), y2
    item = Detection(found.label, found.score, box if 0 <= x1 < PANORAMA_WIDTH else wrapped(box))
    if found.box_only or not found.mask_rle:
        return item
    whole = decode_rle(base64.b64decode(found.mask_rle, validate=True))
    # The original sidecar bounds an object across the seam by both edges of the picture.
    inside = 0 <= x1 < x2 <= PANORAMA_WIDTH
    if inside and x2 - x1 > PANORAMA_WIDTH / 2 and whole.any():
        first, last = _shortest_span(np.unique(whole.nonzero()[1]))
        item = replace(item, bbox_xyxy=(first, y1, last, y2)) if last > PANORAMA_WIDTH else item
    left, top, right, bottom = item.window
    mask = whole[top:bottom, np.arange(left, right) % PANORAMA_WIDTH]
    return replace(item, mask=mask) if mask.any() else item


def _shortest_span(columns: np.ndarray) -> tuple[float, float]:
    """The shortest range that holds these columns. Across the seam, it ends past the width."""
    widest = np.diff(columns, prepend=columns[-1] - PANORAMA_WIDTH).argmax()
    first, last = columns[widest], columns[widest - 1] + (PANORAMA_WIDTH if widest else 0)
    return float(first), float(last + 1)


def full_mask(detection: Detection, size: tuple[int, int] | None = None) -> np.ndarray:
    """The detection's mask, or else its box, on a whole panorama or a plain frame of `size`."""
    width, height = size or _PANORAMA
    left, top, right, bottom = detection.window
    mask = np.ones((bottom - top, right - left), bool) if detection.mask is None else detection.mask
    first, last = np.clip([top, bottom], 0, height)
    columns = np.arange(left, right)
    if size:  # Only a panorama wraps round.
        inside = (columns >= 0) & (columns < width)
        mask, columns = mask[:, inside], columns[inside]
    whole = np.zeros((height, width), bool, order="F")
    whole[first:last, columns % width] = mask[first - top : last - top]
    return whole


def encode_rle(mask: np.ndarray) -> bytes:
    """COCO's `counts` string: column-major runs, zeros first, as signed groups of five bits."""
    flat = mask.ravel(order="F")
    edges = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    runs = [0] * int(flat[0]) + np.diff([0, *edges.tolist(), flat.size]).tolist()
    code = bytearray()
    for index, run in enumerate(runs):
        value, more = run - runs[index - 2] if index > 2 else run, True
        while more:
            bits, value = value & 0x1F, value >> 5
            more = value != (-1 if bits & 0x10 else 0)
            code.append(48 + bits + 0x20 * more)
    return bytes(code)


def decode_rle(code: bytes, size: tuple[int, int] = _PANORAMA) -> np.ndarray:
    """The mask of a `counts` string. `size` is its width and height."""
    width, height = size
    runs: list[int] = []
    value = shift = 0
    for character in code:
        bits = character - 48
        if not 0 <= bits < 64 or shift > 25:
            raise ValueError("a mask is not in COCO's run-length code")
        value, shift = value | (bits & 0x1F) << shift, shift + 5
        if not bits & 0x20:
            value -= (1 << shift) if bits & 0x10 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    if sum(runs) != width * height or min(runs) < 0:
        raise ValueError(f"a mask is not {height} x {width}")
    flat = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return flat.reshape(width, height).T
