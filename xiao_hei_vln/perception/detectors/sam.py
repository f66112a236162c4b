"""SAM 2.1 masks for boxes.

SAM follows edges and needs no undistorted view, so it is shown square tiles of the panorama
itself. Four tiles cover what takes six perspective views, and its image tower is most of the cost.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH, Detection
from xiao_hei_vln.perception.detectors.box_model import IMAGENET, Runtime
from xiao_hei_vln.perception.views import Xyxy, beside, overlaps, wrapped

_SIDE = PANORAMA_HEIGHT
_TILES = np.array([(left, 0, left + _SIDE, _SIDE) for left in range(160, PANORAMA_WIDTH, 480)])
_MARGIN = 0.1  # How far a mask may pass its box, as a share of the box.
_LEAST_IOU = 0.3  # Between a box and its mask's.
_PROMPTS_AT_ONCE = 8


class Sam:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        self._model = model.eval().to(runtime.device)
        self._size: int = model.config.prompt_encoder_config.image_size
        self._runtime = runtime

    @torch.inference_mode()
    def add_masks(self, panorama: np.ndarray, detections: Sequence[Detection]) -> list[Detection]:
        """The detections, each shrunk or grown to its mask. One with no fair mask stays a box."""
        rgb = np.asarray(Image.fromarray(panorama).resize((PANORAMA_WIDTH, PANORAMA_HEIGHT)))
        boxes = list(dict.fromkeys(item.bbox_xyxy for item in detections))
        masks = {box: _Canvas(box) for box in boxes}
        tiles_of = {box: _tiles_for(box) for box in boxes}
        for number, tile in enumerate(_TILES):
            here = [box for box in boxes if number in tiles_of[box]]
            if here:
                picture = rgb[:, np.arange(tile[0], tile[2]) % PANORAMA_WIDTH]
                prompts = np.clip(beside(here, tile) - [tile[0], 0, tile[0], 0], 0, _SIDE)
                for box, mask in zip(here, self._segment(picture, prompts), strict=True):
                    masks[box].paint(mask, tile[0])
        return [masks[item.bbox_xyxy].fit(item) for item in detections]

    @torch.inference_mode()
    def add_frame_masks(self, rgb: np.ndarray, detections: Sequence[Detection]) -> list[Detection]:
        """`add_masks` for a plain frame, which is stretched to a square as in SAM's training."""
        boxes = list(dict.fromkeys(item.bbox_xyxy for item in detections))
        if not boxes:
            return []
        masks = zip(boxes, self._segment(rgb, np.array(boxes)), strict=True)
        fits = {box: _fit_in_frame(box, mask) for box, mask in masks}
        return [replace(item, **fits[item.bbox_xyxy]) for item in detections]

    def _segment(self, picture: np.ndarray, prompts: np.ndarray) -> Iterator[np.ndarray]:
        height, width = picture.shape[:2]
        large = Image.fromarray(picture).resize((self._size,) * 2, Image.Resampling.BICUBIC)
        boxes = torch.tensor(prompts * self._size / ([width, height] * 2), dtype=torch.float32)
        with self._runtime.autocast():
            pixels = self._runtime.pixels([np.asarray(large)], *IMAGENET)
            embeddings = self._model.get_image_embeddings(pixels)
        for some in boxes.to(self._runtime.device).split(_PROMPTS_AT_ONCE):
            with self._runtime.autocast():
                logits = self._model(
                    image_embeddings=embeddings, input_boxes=some[None], multimask_output=False
                ).pred_masks[0]
            logits = interpolate(logits.float(), (height, width), mode="bilinear")
            yield from (logits[:, 0] > 0).cpu().numpy()


def _fit_in_frame(box: Xyxy, whole: np.ndarray) -> dict[str, Any]:
    """The fields of a detection that a frame's mask changes: none, if it is no fair mask."""
    margin = 2 + _MARGIN * np.subtract(box[2:], box[:2])
    left, top, right, bottom = np.maximum(np.add(box, [*-margin, *margin]), 0).round().astype(int)
    rows, columns = whole[top:bottom, left:right].nonzero()
    if not len(rows):
        return {}
    x1, x2 = left + columns.min(), left + columns.max() + 1
    y1, y2 = top + rows.min(), top + rows.max() + 1
    fitted = float(x1), float(y1), float(x2), float(y2)
    if overlaps(*np.divide([fitted, box], max(whole.shape)))[0][0, 0] < _LEAST_IOU:
        return {}
    return {"bbox_xyxy": fitted, "mask": whole[y1:y2, x1:x2].copy()}


def _tiles_for(box: Xyxy) -> list[int]:
    """The tile in which the box is most central, or every tile that holds a part of it."""
    inside = overlaps(box, _TILES)[1][0]
    if inside.max() < 0.999:
        return np.flatnonzero(inside > 0.15).tolist()
    return [int(np.abs(beside(_TILES, box)[:, 0] + _SIDE / 2 - (box[0] + box[2]) / 2).argmin())]


class _Canvas:
    """The pixels round one box, on which the tiles' masks are gathered."""

    def __init__(self, box: Xyxy) -> None:
        x1, y1, x2, y2 = box
        across = min(2 + _MARGIN * (x2 - x1), (PANORAMA_WIDTH - (x2 - x1)) / 2 - 1)
        down = 2 + _MARGIN * (y2 - y1)
        self.columns = np.arange(round(x1 - across), round(x2 + across))
        self.rows = np.arange(max(round(y1 - down), 0), min(round(y2 + down), PANORAMA_HEIGHT))
        self.mask = np.zeros((len(self.rows), len(self.columns)), bool)

    def paint(self, mask: np.ndarray, left: int) -> None:
        columns = (self.columns - left) % PANORAMA_WIDTH
        self.mask[:, columns < _SIDE] |= mask[np.ix_(self.rows, columns[columns < _SIDE])]

    def fit(self, detection: Detection) -> Detection:
        rows, columns = np.flatnonzero(self.mask.any(1)), np.flatnonzero(self.mask.any(0))
        if not len(rows):
            return detection
        mask = self.mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
        x, y = float(self.columns[columns[0]]), float(self.rows[rows[0]])
        box = wrapped((x, y, x + mask.shape[1], y + mask.shape[0]))
        if overlaps(box, detection.bbox_xyxy)[0][0, 0] < _LEAST_IOU:
            return detection
        return replace(detection, bbox_xyxy=box, mask=mask)
