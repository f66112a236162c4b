"""Grounding DINO and MM Grounding DINO, which read all their phrases as one caption."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from xiao_hei_vln.perception.detectors.box_model import IMAGENET, Proposals, Runtime

_Caption = tuple[list[int], list[slice]]  # Token ids, and where each phrase lies in them.


class GroundingDino:
    size = frame_size = 800
    stride = 32
    threshold = faintest = 0.3

    def __init__(self, model: Any, tokenizer: Any, runtime: Runtime) -> None:
        self._model = model.eval().to(runtime.device)
        self._tokenizer = tokenizer
        self._runtime = runtime
        # Text and image attend to each other, so only the tokens can be kept between frames.
        self._captions = lru_cache(maxsize=8)(self._pack)

    @torch.inference_mode()
    def predict(self, pictures: Sequence[np.ndarray], phrases: Sequence[str]) -> list[Proposals]:
        results: list[Proposals] = []
        for start in range(0, len(pictures), self._runtime.batch):
            pixels = self._runtime.pixels(pictures[start : start + self._runtime.batch], *IMAGENET)
            parts = [self._run(pixels, caption) for caption in self._captions(tuple(phrases))]
            # Each caption proposes its own boxes, which score 0 for the other captions' phrases.
            for index in range(len(pixels)):
                boxes = torch.cat([part[0][index] for part in parts])
                scores = torch.block_diag(*(part[1][index] for part in parts))
                results.append(Proposals.from_centres(boxes, scores))
        return results

    def predict_frame(self, picture: np.ndarray, phrases: Sequence[str]) -> Proposals:
        return self.predict([picture], phrases)[0]

    def _run(self, pixels: Any, caption: _Caption) -> tuple[Any, Any]:
        ids = torch.tensor([caption[0]] * len(pixels), device=self._runtime.device)
        output = self._model(pixel_values=pixels, input_ids=ids)
        by_token = output.logits.sigmoid()
        # The mean, or any table would be a "coffee table" on the strength of one word.
        return output.pred_boxes, torch.stack([by_token[..., at].mean(-1) for at in caption[1]], -1)

    def _pack(self, phrases: tuple[str, ...]) -> list[_Caption]:
        """As few captions as fit the model, each of the form `chair . coffee table .`"""
        tokenizer, limit = self._tokenizer, self._model.config.max_text_len
        stop = tokenizer.convert_tokens_to_ids(".")
        captions: list[_Caption] = []
        for phrase in phrases:
            words = tokenizer.encode(re.sub(r"[.?\[\]]", " ", phrase), add_special_tokens=False)
            words = words[: limit - 3] or [tokenizer.unk_token_id]
            if not captions or len(captions[-1][0]) + len(words) + 2 > limit:
                captions.append(([tokenizer.cls_token_id], []))
            ids, places = captions[-1]
            places.append(slice(len(ids), len(ids) + len(words)))
            ids += [*words, stop]
        return [([*ids, tokenizer.sep_token_id], places) for ids, places in captions]
