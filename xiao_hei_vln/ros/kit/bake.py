"""The settings that go into the image, since the stock launch command passes none."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models.detector_factory import detector_kind
from xiao_hei_vln.perception.detectors.loading import is_yolo
from xiao_hei_vln.ros import config as ros_config
from xiao_hei_vln.settings import PREFIX, Settings

# Where the Dockerfile puts ai_module/xiao_hei.
IMAGE_SOURCE = "/opt/xiao-hei/src"
VLLM_URL = "http://127.0.0.1:8000"
SIDECAR_URL = "http://127.0.0.1:8001"
_MAY_BE_FOLDERS = ("prompt_dir", "perception_model", "perception_mask_model")


@dataclass
class Baked:
    """`folders` are the user's own, by the place that they take under ai_module/xiao_hei."""

    variables: dict[str, str] = field(default_factory=dict)
    extra: str = "sidecar"
    folders: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def bake(settings: Settings, ros: ros_config.RosSettings) -> Baked:
    """What the user has set and the choices that it implies, less keys and local paths."""
    baked, public = Baked(), settings.public()
    chosen = settings.model_fields_set - {"vlm_log_dir"} | {"responder", "camera"}
    values = {name: value for name, value in public.items() if name in chosen and value is not None}
    values["detector"] = detector_kind(settings)
    if values["detector"] == "vlm" and settings.provider == "rules":
        raise InputError("the vlm detector needs a model: choose the qwen or gemini responder")

    for name in [name for name in values if name.endswith("base_url")]:
        if values[name] != getattr(settings, name):
            baked.notes.append(f"{PREFIX}{name.upper()} lost its password or query, to be safe.")
    if settings.provider == "gemini":
        values["gemini_model"] = settings.gemini_model
    if settings.provider == "gemini" or settings.secrets():
        baked.notes.append("No key was written. docs/competition-day.md says how to pass one.")
    if settings.provider == "qwen":
        if not settings.qwen_ollama_base_url:
            values.setdefault("qwen_vllm_base_url", VLLM_URL)
        baked.notes.append("The image holds no Qwen server: start one beside it.")
    if values["detector"] == "sidecar":
        values.setdefault("perception_base_url", SIDECAR_URL)
        baked.notes.append("The image does not start the detector's sidecar: start it beside it.")
    if values["detector"] == "local" and settings.responder != "dummy":
        baked.extra += ",perception,yolo" if is_yolo(settings.perception_model) else ",perception"

    for name in _MAY_BE_FOLDERS:
        path = Path(os.path.expanduser(values.get(name, "")))
        if name in values and path.exists():
            place = f"local/{name}/{path.resolve().name}"
            baked.folders[place], values[name] = path.resolve(), f"{IMAGE_SOURCE}/{place}"
        elif name in values and (name == "prompt_dir" or _must_be_local(values[name])):
            raise InputError(f"{PREFIX}{name.upper()}: {path} does not exist")

    named = {PREFIX + name.upper(): value for name, value in values.items()}
    for name, value in ros.model_dump(exclude_unset=True).items():
        named[ros_config.PREFIX + name.upper()] = value
    for name, value in named.items():
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if not text.isprintable() or any(key in text for key in _long_keys(settings)):
            raise InputError(f"{name}: holds a key or a control character, so it cannot be baked")
        baked.variables[name] = text
    return baked


def _must_be_local(model: str) -> bool:
    """YOLO would fetch its weights into the working directory, which differs at run time."""
    return model.startswith(("/", ".", "~")) or is_yolo(model)


def _long_keys(settings: Settings) -> list[str]:
    """A placeholder such as `none` would match by chance."""
    return [key for key in settings.secrets() if len(key) >= 8]
