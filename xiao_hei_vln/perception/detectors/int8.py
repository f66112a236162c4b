"""An OWL image tower's encoder with 8-bit matrix products, for x86 CPUs.

torch's own `quantize_dynamic` gives all of a layer's input one scale, and CLIP has a few channels
and tokens that are many times larger than the rest. So each channel is centred and part of its size
is moved into the weights (SmoothQuant), and each token has a scale of its own.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch.nn.functional import linear, scaled_dot_product_attention, silu

# AVX2 adds pairs of products in 16 bits, which 8-bit inputs overflow unless weights have 7.
_LARGEST_WEIGHT = 63
_SMOOTHING = 0.5  # How much of a channel's size moves from the input into the weights.
_QUICK_GELU = 1.702  # quick_gelu(x) is silu(1.702 x) / 1.702


class Int8Encoder:
    """Stands in for `vision.encoder`. `sample` is its input for `calibration_picture`."""

    def __init__(self, vision: Any, sample: Any) -> None:
        if (activation := vision.config.hidden_act) != "quick_gelu":
            raise ValueError(
                f"its {activation} layers have no int8 form; "
                "set XIAO_HEI_PERCEPTION_PRECISION to float32"
            )
        self._layers = [_Layer(layer) for layer in vision.encoder.layers]
        self(sample)  # sets the scales

    def __call__(self, tokens: Any, attention_bias: Any = None) -> Any:
        tokens = tokens.float()
        for layer in self._layers:
            tokens = layer(tokens, attention_bias)
        return tokens


class _Layer:
    def __init__(self, layer: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._norms = [deepcopy(norm).float() for norm in (layer.layer_norm1, layer.layer_norm2)]
        self._heads: int = attention.num_heads
        self._qkv = _Linear([attention.q_proj, attention.k_proj, attention.v_proj])
        self._out = _Linear([attention.out_proj])
        self._up = _Linear([mlp.fc1], after=_QUICK_GELU)
        self._down = _Linear([mlp.fc2], before=1 / _QUICK_GELU)

    def __call__(self, tokens: Any, attention_bias: Any) -> Any:
        qkv = self._qkv(self._norms[0](tokens)).unflatten(-1, (3, self._heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        mixed = scaled_dot_product_attention(query, key, value, attention_bias)
        tokens = self._out(mixed.transpose(1, 2).flatten(2)).add_(tokens)
        return self._down(silu(self._up(self._norms[1](tokens)), inplace=True)).add_(tokens)


class _Linear:
    """Linear layers side by side, times `before` and `after`. It overwrites its input.

    The first call is in float32, and sets the scales from its input.
    """

    def __init__(self, layers: Sequence[Any], before: float = 1, after: float = 1) -> None:
        self._weight = torch.cat([layer.weight for layer in layers]).float() * (before * after)
        self._bias = torch.cat([layer.bias for layer in layers]).float() * after
        self._packed: Any = None

    def __call__(self, x: Any) -> Any:
        if self._packed is None:
            exact = linear(x, self._weight, self._bias)
            self._quantize(x.flatten(0, -2))
            return exact
        x = torch.addcmul(self._shift, x, self._gain, out=x)
        scale = torch.maximum(x.amax(-1, True), -x.amin(-1, True)).clamp_(min=1e-6)
        y = torch.ops.quantized.linear_dynamic(x.div_(scale), self._packed, False)
        return torch.addcmul(self._bias, y, scale, out=y)

    def _quantize(self, sample: Any) -> None:
        weight, mean = self._weight, sample.mean(0)
        spread = sample.std(0)
        spread = spread.clamp(min=spread.median() / 2 + 1e-6)
        size = spread**_SMOOTHING / weight.std(0).clamp(min=1e-6) ** (1 - _SMOOTHING)
        self._gain, self._shift = 1 / size, -mean / size
        self._bias = self._bias + weight @ mean
        weight = weight * size
        steps = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch means to move quantised tensors to torchao.
            zeros = torch.zeros(len(steps), dtype=torch.long)
            whole = torch.quantize_per_channel(weight, steps.double(), zeros, 0, torch.qint8)
            self._packed = torch.ops.quantized.linear_prepack(whole, None)
        del self._weight


def calibration_picture(size: int) -> np.ndarray:
    """Overlapping shapes of all sizes (a dead leaves model), with a photograph's statistics."""
    random = np.random.default_rng(0)
    picture = Image.new("RGB", (size, size), "grey")
    draw = ImageDraw.Draw(picture)
    for index in range(1, 400):
        centre, reach = random.uniform(0, size, 2), random.uniform(0.2, 1, 2) * size / index**0.75
        colour = np.clip(random.uniform(0, 255) + random.normal(0, 25, 3), 0, 255).astype(int)
        shape = draw.ellipse if index % 2 else draw.rectangle
        shape([*(centre - reach), *(centre + reach)], tuple(colour.tolist()))
    blurred = np.asarray(picture.filter(ImageFilter.GaussianBlur(1)))
    return np.clip(blurred + random.normal(0, 3, blurred.shape), 0, 255).astype(np.uint8)
