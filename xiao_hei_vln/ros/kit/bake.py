"""The settings that go into the image, since the stock launch command passes none."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models.detection.factory import detector_kind
from xiao_hei_vln.models.providers.vllm_process import DEFAULT_MODEL, VLLM_VERSION, starts_vllm
from xiao_hei_vln.perception.detectors.loading import is_yolo
from xiao_hei_vln.ros import config as ros_config
from xiao_hei_vln.ros.kit.choices import IMAGE_SOURCE, Choices, Record
from xiao_hei_vln.settings import PREFIX, Settings

SIDECAR_URL = "http://127.0.0.1:8001"
# vLLM refuses to start unless this share of the GPU is free, and Unity is there first.
SHARED_GPU_MEM_UTIL = 0.65
_HUB_NAME = re.compile(r"[\w.-]+/[\w.-]+", re.ASCII)


@dataclass
class Baked:
    """`folders` are the user's own, by the place that they take under ai_module/xiao_hei."""

    variables: dict[str, str] = field(default_factory=dict)
    record: Record = field(default_factory=Record)
    build_arguments: dict[str, str] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def bake(choices: Choices) -> Baked:
    """What the user has given, and the choices that it implies."""
    settings, public = choices.settings, choices.settings.public()
    if detector_kind(settings) == "vlm" and settings.provider == "rules":
        raise InputError(
            "the vlm detector needs a model: choose the qwen or gemini responder, or another "
            "--detector"
        )
    chosen = settings.model_fields_set
    values = {name: value for name, value in public.items() if name in chosen and value is not None}
    implied = {name: value for name, value in _implied(settings).items() if name not in values}
    values |= implied
    baked = Baked(notes=choices.notes + _notes(settings, values))
    _take_folders_along(values, settings, baked)
    baked.build_arguments = _build_arguments(settings, values)

    named = {PREFIX + name.upper(): value for name, value in values.items()}
    for name, value in choices.ros.model_dump(exclude_unset=True).items():
        named[ros_config.PREFIX + name.upper()] = value
    for name, value in sorted(named.items()):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if not text.isprintable() or any(key in text for key in _long_keys(choices)):
            raise InputError(f"{name}: holds a key or a control character, so it cannot be baked")
        baked.variables[name] = text
    names = (PREFIX + name.upper() for name in implied)
    baked.record = Record(implied={name: baked.variables[name] for name in names})
    return baked


def _implied(settings: Settings) -> dict[str, Any]:
    values: dict[str, Any] = {"responder": settings.responder, "camera": settings.camera}
    values["detector"] = detector_kind(settings)
    if settings.provider == "gemini":
        values["gemini_model"] = settings.gemini_model
    if starts_vllm(settings):
        values |= {"qwen_model": DEFAULT_MODEL, "qwen_gpu_mem_util": SHARED_GPU_MEM_UTIL}
    if values["detector"] == "sidecar":
        values["perception_base_url"] = SIDECAR_URL
    return values


def _notes(settings: Settings, values: dict[str, Any]) -> list[str]:
    notes = [
        f"{PREFIX}{name.upper()} lost its password or query, to be safe."
        for name, value in values.items()
        if name.endswith("base_url") and getattr(settings, name) not in (value, None)
    ]
    if settings.provider == "qwen" and not starts_vllm(settings):
        notes.append(
            "WARNING: a Qwen base URL is set, so the image holds no server, and the organisers "
            "start none. For an image with vLLM, drop the URL with --set NAME=."
        )
    if values["detector"] == "sidecar":
        notes.append("The image does not start the detector's sidecar: start it beside it.")
    return notes


def _take_folders_along(values: dict[str, Any], settings: Settings, baked: Baked) -> None:
    names = ["prompt_dir", "perception_model", "perception_mask_model"]
    names += ["qwen_model"] if starts_vllm(settings) else []
    for name in filter(values.__contains__, names):
        path = Path(values[name])
        if os.path.exists(path):
            place = f"local/{name}/{path.resolve().name}"
            baked.folders[place], values[name] = path.resolve(), f"{IMAGE_SOURCE}/{place}"
        elif name == "prompt_dir" or _must_be_local(values[name]):
            raise InputError(f"{PREFIX}{name.upper()}: {path} does not exist")


def _build_arguments(settings: Settings, values: dict[str, Any]) -> dict[str, str]:
    """Every image but the dummy's has a local detector, as its eyes or to fall back on."""
    extras = ["sidecar", "camera", *["perception"] * (settings.responder != "dummy")]
    extras += ["yolo"] * is_yolo(settings.perception_model)
    arguments = {"XIAO_HEI_EXTRA": ",".join(extras), "VLLM_VERSION": "", "QWEN_MODEL": ""}
    if starts_vllm(settings):
        arguments["VLLM_VERSION"], model = VLLM_VERSION, values["qwen_model"]
        if _HUB_NAME.fullmatch(model):
            arguments["QWEN_MODEL"] = model
        elif not model.startswith(IMAGE_SOURCE):
            raise InputError(
                f"{PREFIX}QWEN_MODEL: for vLLM, give a folder or a name on Hugging Face, such as "
                f"{DEFAULT_MODEL}, with no space or control character"
            )
    return arguments


def _must_be_local(model: str) -> bool:
    """YOLO would fetch its weights into the working directory, which differs at run time."""
    return model.startswith(("/", ".", "~")) or is_yolo(model)


def _long_keys(choices: Choices) -> list[str]:
    """A placeholder such as `none` would match by chance."""
    return [key for key in choices.keys.values() if len(key) >= 8]
