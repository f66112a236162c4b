"""OWL-ViT and OWLv2. Their image tower never sees the text, so labels cost almost nothing."""

from __future__ import annotations

import hashlib
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from xiao_hei_vln.caches import hex_name, mark_used, prune
from xiao_hei_vln.files import replacing
from xiao_hei_vln.perception.detectors.box_model import CLIP, Proposals, Runtime, TextCache
from xiao_hei_vln.perception.detectors.int8 import Int8Encoder, calibration_picture
from xiao_hei_vln.perception.detectors.patches import choose_patches, embed_frame, embed_patches

log = logging.getLogger(__name__)

MOST_CACHED_BYTES = 4 * 10**9  # about 1,000 panoramas
_TEMPLATES = ("{}", "a photo of a {}.")
# Where everything runs in int8 the CPU is a slow one, and a plain frame is shown at this share of
# the model's size. That is 640 pixels for OWL-ViT: a third less time, for a few small objects.
_SLOW_FRAME_SHARE = 5 / 6
_Encode = Callable[[Sequence[np.ndarray]], Iterator[tuple[Any, Any]]]


class Owl:
    """`cache` is a folder that keeps the image tower's output for each set of pictures."""

    def __init__(
        self, model: Any, tokenizer: Any, runtime: Runtime, cache: Path | None = None
    ) -> None:
        self.size: int = model.config.vision_config.image_size
        self.stride: int = model.config.vision_config.patch_size
        share = _SLOW_FRAME_SHARE if runtime.precision == "int8" else 1
        self.frame_size = round(share * self.size / self.stride) * self.stride
        is_first = model.config.model_type == "owlvit"
        self.threshold, self.faintest = (0.14, 0.09) if is_first else (0.2, 0.1)
        self._model = model.eval().to(runtime.device)
        self._towers = getattr(model, model.config.model_type)
        # The heads stay in float32: in bfloat16 a box's edge could only move in steps of 3 pixels.
        self._towers.vision_model.to(runtime.dtype)
        self._tokenizer = tokenizer
        self._runtime, self._cache = runtime, cache
        self._queries = TextCache(self._embed)
        self._encoder = self._int8 if runtime.precision == "int8" else self._floats

    def _floats(self, tokens: Any, attention_bias: Any = None) -> Any:
        encoder = self._towers.vision_model.encoder
        return encoder(inputs_embeds=tokens, attention_mask=attention_bias)[0]

    @cached_property
    @torch.inference_mode()
    def _int8(self) -> Int8Encoder:
        vision = self._towers.vision_model
        picture = calibration_picture(self.size // 2 // self.stride * self.stride)
        sample, _ = embed_frame(vision, self._runtime.pixels([picture], *CLIP)[0])
        return Int8Encoder(vision, sample)

    @torch.inference_mode()
    def predict(self, pictures: Sequence[np.ndarray], phrases: Sequence[str]) -> list[Proposals]:
        queries = self._queries(phrases)
        batches = self._recall(pictures, self._encode)
        return [found for tokens, bias in batches for found in self._propose(tokens, bias, queries)]

    @torch.inference_mode()
    def predict_frame(self, picture: np.ndarray, phrases: Sequence[str]) -> Proposals:
        """OWL was trained on squares that were padded below and to the right, so it is given the
        top left of its grid of patches, and none of the padding.
        """
        key = picture.shape, self._runtime.int8_frames
        ((tokens, bias),) = self._recall([picture], self._encode_frame, *key)
        (found,) = self._propose(tokens, bias, self._queries(phrases))
        filled = np.array([picture.shape[1], picture.shape[0]] * 2) / self.size
        return Proposals(found.boxes / filled, found.scores)

    def _propose(self, tokens: Any, bias: Any, queries: Any) -> Iterator[Proposals]:
        tokens = self._towers.vision_model.post_layernorm(tokens.to(self._runtime.dtype)).float()
        patches = self._model.layer_norm(tokens[:, 1:] * tokens[:, :1])
        boxes = (self._model.box_head(patches) + bias).sigmoid()
        logits = self._model.class_predictor(patches, queries.expand(len(tokens), -1, -1))[0]
        return map(Proposals.from_centres, boxes, logits.sigmoid())

    def _recall(
        self, pictures: Sequence[np.ndarray], encode: _Encode, *key: object
    ) -> list[tuple[Any, Any]]:
        """`encode(pictures)`, from the cache if it has the same pictures and `key`."""
        if self._cache is None or not pictures:
            return list(encode(pictures))
        # The last layer's weights tell one model from another, whatever their names.
        weights = self._towers.vision_model.encoder.layers[-1].mlp.fc2.bias.tolist()
        digest = hashlib.sha256(repr((weights, self._runtime, *key)).encode())
        for picture in pictures:
            digest.update(np.ascontiguousarray(picture).data)
        path = self._cache.expanduser() / f"{digest.hexdigest()[:24]}.pt"
        mark_used(path)
        try:
            return torch.load(path, map_location=self._runtime.device, weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # Absent or damaged.
            encoded = [(tokens.clone(), bias.clone()) for tokens, bias in encode(pictures)]
        try:
            with replacing(path) as draft, draft.open("wb") as file:
                torch.save(encoded, file)
        except (OSError, RuntimeError) as error:
            log.warning("XIAO_HEI_PERCEPTION_CACHE_DIR cannot be written: %s", error)
            self._cache = None
        prune(path.parent, hex_name(24, ".pt"), MOST_CACHED_BYTES)
        return encoded

    def _encode(self, pictures: Sequence[np.ndarray]) -> Iterator[tuple[Any, Any]]:
        """Batches of the image tower's tokens, with the box from which each token starts."""
        if not pictures:
            return
        runtime, vision = self._runtime, self._towers.vision_model
        pixels, bias = runtime.pixels(pictures, *CLIP), self._model.box_bias.to(runtime.device)
        if runtime.detail < 1 or runtime.precision == "int8":
            chosen = choose_patches(pixels, vision.config.patch_size, runtime.detail)
            for picture, kept in zip(pixels, chosen, strict=True):
                tokens = self._encoder(*embed_patches(vision, picture, kept))
                yield tokens[:, : len(kept) + 1], bias[kept]
        else:
            for batch in pixels.split(runtime.batch):
                yield vision(pixel_values=batch.to(runtime.dtype))[0], bias

    def _encode_frame(self, pictures: Sequence[np.ndarray]) -> Iterator[tuple[Any, Any]]:
        runtime, vision = self._runtime, self._towers.vision_model
        tokens, numbers = embed_frame(vision, runtime.pixels(pictures, *CLIP)[0])
        encoder = self._int8 if runtime.int8_frames else self._encoder
        yield encoder(tokens), self._model.box_bias.to(runtime.device)[numbers]

    def _embed(self, phrases: list[str]) -> Any:
        tokens = self._tokenizer(
            [template.format(phrase) for phrase in phrases for template in _TEMPLATES],
            padding=True,
            truncation=True,
            max_length=self._model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        ).to(self._runtime.device)
        pooled = self._towers.text_model(tokens["input_ids"], tokens["attention_mask"])[1]
        embeddings = torch.nn.functional.normalize(self._towers.text_projection(pooled), dim=-1)
        return embeddings.unflatten(0, (len(phrases), -1)).mean(1)
