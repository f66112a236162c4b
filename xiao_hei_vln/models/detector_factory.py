"""Chooses the robot's eyes from the settings."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.perception.detectors.loading import is_yolo
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.sidecar.client import SidecarDetector
from xiao_hei_vln.settings import Settings

if TYPE_CHECKING:
    from xiao_hei_vln.models.client import ModelClient


def detector_kind(settings: Settings) -> str:
    """`local`, `sidecar` or `vlm`: what was asked for, else what has been set up."""
    if settings.detector:
        return settings.detector
    if settings.perception_base_url:
        return "sidecar"
    named = settings.perception_model or settings.perception_mask_model
    # Having torch installed is not a choice of detector: vLLM brings it along.
    return "vlm" if settings.responder in ("qwen", "gemini") and not named else "local"


def build_detector(settings: Settings, client: ModelClient | None = None) -> Detector:
    """The detector of these settings. It returns at once: a local model loads in the background.

    Pass the policy's `client`, so that a VLM's boxes and decisions share one rate limit.
    """
    kind = detector_kind(settings)
    if kind == "vlm":
        return _vlm(settings, client)
    if kind == "sidecar":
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
    _check_installed(settings.perception_model)
    detector = LocalDetector(
        settings.perception_model,
        settings.perception_mask_model,
        score_threshold=settings.perception_score_threshold,
    )
    detector.start()
    return detector


def _vlm(settings: Settings, client: ModelClient | None) -> Detector:
    from xiao_hei_vln.models.connect import connect
    from xiao_hei_vln.models.vlm_detector import VlmDetector

    client = client or connect(settings)
    if client is None:
        raise InputError("the vlm detector needs a model: set XIAO_HEI_RESPONDER to qwen or gemini")
    return VlmDetector(client)


def _check_installed(model: str | None) -> None:
    modules = ["torch", "transformers", *["ultralytics"] * is_yolo(model)]
    if missing := next((module for module in modules if find_spec(module) is None), None):
        extra = "yolo" if is_yolo(model) else "perception"
        raise InputError(
            f"there is no detector, as {missing} is not installed. In the checkout, run: "
            f'pip install ".[{extra}]". Or set XIAO_HEI_PERCEPTION_BASE_URL to a sidecar, or '
            "XIAO_HEI_RESPONDER to qwen or gemini to use that model's own boxes"
        )
