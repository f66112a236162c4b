"""YOLO-World through ultralytics, which is AGPL-3.0 and so an extra of its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from xiao_hei_vln.errors import require
from xiao_hei_vln.perception.detectors.box_model import (
    Proposals,
    Runtime,
    TextCache,
    pretrained,
    pretrained_tokenizer,
)

# The text tower that YOLO-World was trained with. Left to itself, ultralytics would install
# another copy of CLIP from a git repository in the middle of a run.
TEXT_MODEL = "openai/clip-vit-base-patch32"


class YoloWorld:
    size = frame_size = 640
    stride = 32
    threshold = faintest = 0.1

    def __init__(self, name: str, runtime: Runtime) -> None:
        # No usage reports, version checks, installs at run time, or logs on standard output.
        os.environ.setdefault("YOLO_OFFLINE", "true")
        os.environ.setdefault("YOLO_AUTOINSTALL", "false")
        os.environ.setdefault("YOLO_VERBOSE", "false")
        network = require("ultralytics", "yolo").YOLOWorld(name).model
        if not hasattr(network, "txt_feats"):
            raise ValueError("it is not a YOLO-World model")
        self._network = network.float().eval().fuse(verbose=False).to(runtime.device)
        text_tower = require("transformers", "yolo").CLIPTextModelWithProjection
        self._text = pretrained(text_tower, TEXT_MODEL).eval().to(runtime.device)
        self._tokenizer = pretrained_tokenizer(TEXT_MODEL)
        self._runtime = runtime
        self._queries = TextCache(self._embed)

    @torch.inference_mode()
    def predict(self, pictures: Sequence[np.ndarray], phrases: Sequence[str]) -> list[Proposals]:
        queries = self._queries(phrases)
        self._network.model[-1].nc = len(phrases)
        results: list[Proposals] = []
        for start in range(0, len(pictures), self._runtime.batch):
            pixels = self._runtime.pixels(pictures[start : start + self._runtime.batch])
            text = queries.repeat(len(pixels), 1, 1)
            rows = self._network.predict(pixels, txt_feats=text)[0].transpose(1, 2)
            sides = rows.new_tensor([pixels.shape[3], pixels.shape[2]] * 2)
            results += map(Proposals.from_centres, rows[..., :4] / sides, rows[..., 4:])
        return results

    def predict_frame(self, picture: np.ndarray, phrases: Sequence[str]) -> Proposals:
        return self.predict([picture], phrases)[0]

    def _embed(self, phrases: list[str]) -> Any:
        tokens = self._tokenizer(
            phrases, padding=True, truncation=True, max_length=77, return_tensors="pt"
        ).to(self._runtime.device)
        return torch.nn.functional.normalize(self._text(**tokens).text_embeds, dim=-1)
