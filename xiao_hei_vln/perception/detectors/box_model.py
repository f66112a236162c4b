"""What the model adapters share: their contract, and where and in what precision they run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from xiao_hei_vln.errors import InputError, require

_CACHED_PHRASES = 10_000
CPU_DETAIL = 0.55


@dataclass(frozen=True, eq=False)
class Proposals:
    """One picture's N boxes (x1, y1, x2, y2 from 0 to 1) and their N x phrases scores."""

    boxes: np.ndarray
    scores: np.ndarray

    @classmethod
    def from_centres(cls, boxes: Any, scores: Any) -> Proposals:
        """From tensors whose boxes are centre x, centre y, width, height."""
        centre, size = np.hsplit(boxes.float().cpu().numpy(), 2)
        return cls(np.hstack([centre - size / 2, centre + size / 2]), scores.float().cpu().numpy())


class BoxModel(Protocol):
    """An open-vocabulary model that looks at square pictures of `size` pixels.

    `predict_frame` takes one that is `frame_size` long, and any multiple of `stride` across.

    `threshold` is the score from which one box can be believed. From `faintest` on, a box is worth
    reporting, since the object map can bear it out from other places.
    """

    size: int
    frame_size: int
    stride: int
    threshold: float
    faintest: float

    def predict(
        self, pictures: Sequence[np.ndarray], phrases: Sequence[str]
    ) -> list[Proposals]: ...

    def predict_frame(self, picture: np.ndarray, phrases: Sequence[str]) -> Proposals: ...


@dataclass(frozen=True)
class Runtime:
    """A torch device, and the precision of the heavy layers on it.

    `detail` is the share of the patches that an OWL model looks at one by one, in a panorama.
    `int8_frames` has it look at plain frames in int8, whatever the precision. Only OWL has int8,
    and other models take it for float32.
    """

    device: str = "cpu"
    precision: str = "float32"
    detail: float = 1.0
    int8_frames: bool = field(default=False, repr=False)  # The repr names cached panoramas.

    @classmethod
    def best(cls) -> Runtime:
        torch = require("torch", "perception")
        if torch.cuda.is_available():
            return cls(
                "cuda", "float16" if torch.cuda.get_device_capability()[0] < 8 else "bfloat16"
            )
        if torch.backends.mps.is_available():
            return cls("mps")
        return cls.cpu()

    @classmethod
    def cpu(cls) -> Runtime:
        torch = require("torch", "perception")
        # Without these instructions bfloat16 is emulated, and slower than float32.
        checks = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
        fast = any(getattr(torch.cpu, name, bool)() for name in checks)
        slow = "int8" if _has_int8() else "float32"
        return cls("cpu", "bfloat16" if fast else slow, CPU_DETAIL, _has_int8())

    def with_precision(self, precision: str | None) -> Runtime:
        """The same device in the user's precision, for every picture. None changes nothing."""
        if precision == "int8" and not (self.device == "cpu" and _has_int8()):
            raise InputError(
                "XIAO_HEI_PERCEPTION_PRECISION is int8, which needs the detector to run on an "
                "x86 CPU with AVX2, and a torch with fbgemm. Unset it"
            )
        return replace(self, precision=precision, int8_frames=False) if precision else self

    @property
    def dtype(self) -> Any:
        name = "float32" if self.precision == "int8" else self.precision
        return getattr(require("torch", "perception"), name)

    @property
    def batch(self) -> int:
        """Pictures at once. Larger batches overflow a CPU's cache and gain nothing."""
        return 2 if self.device == "cpu" else 6

    def autocast(self) -> Any:
        torch = require("torch", "perception")
        if self.precision in ("float32", "int8"):
            return torch.autocast("cpu", enabled=False)
        return torch.autocast(self.device, self.dtype)

    def pixels(self, pictures: Sequence[np.ndarray], mean: Any = 0.0, std: Any = 1.0) -> Any:
        """RGB pictures as a normalised batch. The libraries' own processors need torchvision."""
        torch = require("torch", "perception")
        batch = torch.from_numpy(np.stack(pictures)).to(self.device).permute(0, 3, 1, 2)
        mean, std = (torch.tensor(x, device=self.device).reshape(-1, 1, 1) for x in (mean, std))
        return batch.contiguous().float().sub_(255 * mean).div_(255 * std)


def _has_int8() -> bool:
    """Whether torch's int8 products would run in fbgemm, which it offers from AVX2 on."""
    torch = require("torch", "perception")
    backend = torch.backends.quantized
    has_kernels = "fbgemm" in backend.supported_engines and backend.engine in ("x86", "fbgemm")
    return has_kernels and hasattr(torch.ops.quantized, "linear_dynamic")


IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CLIP = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class TextCache:
    """Embeds each phrase once, however the lists that hold it change."""

    def __init__(self, embed: Callable[[list[str]], Any]) -> None:
        self._embed = embed
        self._known: dict[str, Any] = {}

    def __call__(self, phrases: Sequence[str]) -> Any:
        if len(self._known) > _CACHED_PHRASES:
            self._known.clear()
        new = [phrase for phrase in dict.fromkeys(phrases) if phrase not in self._known]
        for start in range(0, len(new), 128):
            some = new[start : start + 128]
            self._known.update(zip(some, self._embed(some), strict=True))
        return require("torch", "perception").stack([self._known[phrase] for phrase in phrases])


def pretrained(loader: Any, name: str, **options: Any) -> Any:
    """`from_pretrained`, from the local cache first: a robot's network may hang for minutes."""
    try:
        return loader.from_pretrained(name, local_files_only=True, **options)
    except (OSError, ValueError, TypeError, AttributeError):  # Absent, or partly downloaded.
        return loader.from_pretrained(name, **options)


def pretrained_tokenizer(name: str) -> Any:
    loader = require("transformers", "perception").AutoTokenizer
    tokenizer = pretrained(loader, name)
    # Without its vocabulary files transformers builds an empty tokenizer, and says nothing.
    if len(tokenizer) < 20:
        tokenizer = loader.from_pretrained(name)
    if len(tokenizer) < 20:
        raise OSError("its tokenizer files are missing")
    return tokenizer
