"""OWL's image encoder as an OpenVINO graph, for `benchmarks.frame_speed` to compare with torch."""

import sys

import numpy as np
import torch

# Importing OpenVINO sends a usage report, unless this package is absent.
sys.modules["openvino_telemetry"] = None

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

_F = np.float32


class OpenVinoEncoder:
    """`products` is how the matrix products run: `float32`, `int8` or `mlas`.

    The first two are 1 x 1 convolutions in oneDNN, which obeys ONEDNN_MAX_CPU_ISA. `mlas` is
    OpenVINO's own choice for float32, and uses AVX-512 where there is any, whatever the cap.
    """

    def __init__(self, vision, products: str, threads: int) -> None:
        self._products, self._config = products, vision.config
        x = tokens = ops.parameter([1, -1, vision.config.hidden_size], _F)
        for layer in vision.encoder.layers:
            x = ops.add(x, self._attention(_norm(x, layer.layer_norm1), layer.self_attn))
            hidden = ops.swish(self._linear(_norm(x, layer.layer_norm2), layer.mlp.fc1), _F(1.702))
            x = ops.add(x, self._linear(hidden, layer.mlp.fc2))
        options = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = ov.Core().compile_model(ov.Model([x], [tokens]), "CPU", options)

    def __call__(self, tokens):
        return torch.from_numpy(self._compiled(tokens.numpy())[0])

    def kernels(self) -> str:
        """Those of its matrix products, by OpenVINO's names, which give the instruction set."""
        nodes = [node.get_rt_info() for node in self._compiled.get_runtime_model().get_ops()]
        kinds = ("Convolution", "FullyConnected")
        products = [info for info in nodes if info["layerType"].astype(str).startswith(kinds)]
        return " ".join(sorted({info["primitiveType"].astype(str) for info in products}))

    def _attention(self, x, attention):
        both = self._linear(x, attention.q_proj, attention.k_proj, attention.v_proj)
        query, key, value = (
            ops.transpose(ops.reshape(part, [0, 0, -1, attention.head_dim], True), [0, 2, 1, 3])
            for part in ops.split(both, 2, 3).outputs()
        )
        mixed = ops.transpose(ops.scaled_dot_product_attention(query, key, value), [0, 2, 1, 3])
        joined = ops.reshape(mixed, [0, 0, self._config.hidden_size], True)
        return self._linear(joined, attention.out_proj)

    def _linear(self, x, *layers):
        weight = np.vstack([layer.weight.detach().numpy() for layer in layers])
        bias = np.hstack([layer.bias.detach().numpy() for layer in layers])
        if self._products == "mlas":
            return ops.add(ops.matmul(x, ops.constant(weight), False, True), bias)
        if self._products == "float32":
            return ops.add(_convolved(x, ops.constant(weight[..., None, None])), bias)
        # A scale for each token, and weights of 7 bits, as in the detector's own int8.
        scale = ops.maximum(ops.reduce_max(ops.absolute(x), [-1], True), _F(1e-6))
        steps = np.abs(weight).max(1)[:, None, None, None] / 63
        whole = ops.constant(np.rint(weight[..., None, None] / steps).astype(np.int8))
        kernel = ops.multiply(ops.convert(whole, "f32"), steps)
        product = _convolved(ops.divide(x, scale), kernel, quantize=True)
        return ops.add(ops.multiply(product, scale), bias)


def _convolved(x, kernel, quantize: bool = False):
    x = ops.transpose(ops.unsqueeze(x, 1), [0, 3, 1, 2])
    if quantize:
        x = ops.fake_quantize(x, _F(-128 / 127), _F(1), _F(-128 / 127), _F(1), 256)
    y = ops.convolution(x, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.squeeze(ops.transpose(y, [0, 2, 3, 1]), 1)


def _norm(x, norm):
    normal = ops.mvn(x, np.array([-1]), True, norm.eps, "inside_sqrt")
    return ops.add(ops.multiply(normal, norm.weight.detach().numpy()), norm.bias.detach().numpy())
