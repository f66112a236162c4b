"""Chooses the detector from the settings."""

from __future__ import annotations

import logging
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detection.fallback import ChainEntry, FallbackChain
from xiao_hei_vln.models.providers.vllm_process import starts_vllm
from xiao_hei_vln.perception.detectors.loading import CPU_MODEL, GPU_MODEL, is_yolo
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.settings import Settings

if TYPE_CHECKING:
    from xiao_hei_vln.models.client import ModelClient

log = logging.getLogger(__name__)


def detector_kind(settings: Settings) -> str:
    """`local`, `sidecar` or `vlm`: what was asked for, else what has been set up."""
    if settings.detector:
        return settings.detector
    if settings.perception_base_url:
        return "sidecar"
    named = settings.perception_model or settings.perception_mask_model
    # Having torch installed is not a choice of detector: vLLM brings it along.
    return "vlm" if settings.responder in ("qwen", "gemini") and not named else "local"


def detector_may_use_gpu(settings: Settings) -> bool:
    """A stand-in must not take the memory that vLLM needs, for as long as vLLM may start."""
    return detector_kind(settings) == "local" or not starts_vllm(settings)


def local_models(settings: Settings) -> list[str]:
    """The detectors that may be loaded in process, as the first choice or as a stand-in."""
    if settings.perception_model:
        return [settings.perception_model]
    return [CPU_MODEL, GPU_MODEL]


def build_detector(settings: Settings, client: ModelClient | None = None) -> Detector:
    """The detector of these settings. It returns at once: a local model loads in the background.

    Pass the policy's `client`, so that a VLM's boxes and decisions share one rate limit. With
    `settings.fallback` it is a chain of that detector and the ones that can stand in for it.
    """
    kind = detector_kind(settings)
    if settings.fallback:
        return _chain(settings, client)
    if kind == "vlm":
        return _vlm(settings, client).detector
    return _sidecar(settings) if kind == "sidecar" else _local(settings)


def _chain(settings: Settings, client: ModelClient | None) -> FallbackChain:
    kind = detector_kind(settings)
    has_sidecar = kind == "sidecar" or (kind == "vlm" and settings.perception_base_url)
    may_use_gpu = detector_may_use_gpu(settings)
    builders: list[Callable[[], ChainEntry]] = []
    if kind == "vlm":
        client = client or connect(settings)
        builders.append(lambda: _vlm(settings, client))
    if has_sidecar:
        builders.append(lambda: ChainEntry(_sidecar(settings)))
    if may_use_gpu:
        builders.append(lambda: ChainEntry(_local(settings, preload=not has_sidecar)))
    elif client:
        builders.append(
            lambda: ChainEntry(_local(settings, preload=False), _while_vllm_lives(client))
        )
    preload = not (has_sidecar or may_use_gpu)
    builders.append(lambda: ChainEntry(_local(settings, preload=preload, use_gpu=False)))

    entries, missing = [], []
    for build in builders:
        try:
            entries.append(build())
        except InputError as error:
            missing.append(str(error))
    missing = list(dict.fromkeys(missing))
    if not entries:
        log.error("The robot is blind, and its answer will be a guess: %s", missing[0])
    elif missing and len(entries) == 1:
        log.warning("Nothing can stand in for %s: %s", entries[0].name, missing[0])
    return FallbackChain(entries, missing)


def _while_vllm_lives(client: ModelClient) -> Callable[[], str | None]:
    return lambda: None if client.is_gone() else "the GPU is kept free for vLLM"


def _sidecar(settings: Settings) -> Detector:
    if not settings.perception_base_url:
        raise InputError(
            "XIAO_HEI_DETECTOR is sidecar, so set XIAO_HEI_PERCEPTION_BASE_URL, "
            "such as http://127.0.0.1:8001"
        )
    return SidecarDetector(
        settings.perception_base_url,
        score_threshold=settings.perception_score_threshold,
        timeout=settings.perception_timeout,
    )


def _local(settings: Settings, *, preload: bool = True, use_gpu: bool = True) -> Detector:
    _check_installed(settings.perception_model)
    detector = LocalDetector(
        settings.perception_model,
        settings.perception_mask_model,
        score_threshold=settings.perception_score_threshold,
        use_gpu=use_gpu,
        cache_dir=settings.perception_cache_dir,
        precision=settings.perception_precision,
    )
    if preload:
        detector.start()
    return detector


def _vlm(settings: Settings, client: ModelClient | None) -> ChainEntry:
    from xiao_hei_vln.models.detection.vlm_detector import VlmDetector

    client = client or connect(settings)
    if client is None:
        raise InputError("the vlm detector needs a model: set XIAO_HEI_RESPONDER to qwen or gemini")
    return ChainEntry(VlmDetector(client), client.problem)


def _check_installed(model: str | None) -> None:
    modules = ["torch", "transformers", *["ultralytics"] * is_yolo(model)]
    if missing := next((module for module in modules if find_spec(module) is None), None):
        extra = "yolo" if is_yolo(model) else "perception"
        raise InputError(
            f"there is no detector, as {missing} is not installed. In the checkout, run: "
            f'pip install ".[{extra}]". Or set XIAO_HEI_PERCEPTION_BASE_URL to a sidecar, or '
            "XIAO_HEI_RESPONDER to qwen or gemini to use that model's own boxes"
        )
