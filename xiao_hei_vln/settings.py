"""Every XIAO_HEI_* setting, read from the environment and from `.env`."""

from __future__ import annotations

import codecs
import difflib
import logging
import os
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dotenv import dotenv_values
from pydantic import (
    AliasChoices,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import open_text

log = logging.getLogger(__name__)

PREFIX = "XIAO_HEI_"
ResponderName = Literal["perception", "qwen", "gemini", "scene_gemini", "dummy"]
Provider = Literal["rules", "qwen", "gemini"]
Strategy = Literal["directed", "sweep"]

# Where the camera sits in the sensor frame, in metres.
CAMERA_PRESETS = {"simulator": (0.0, 0.0, 0.10), "real": (-0.12, -0.075, 0.265)}
# Read by Docker and by the tests. XIAO_HEI_ROS_* is checked by the node.
_READ_ELSEWHERE = {"EXTRA", "DATA"}
_HOME_VARIABLE = re.compile(r"^\$(HOME|\{HOME\})(?=/|$)")


class Preset(NamedTuple):
    """What a responder's name stands for.

    Attributes:
        whole_scene: The model is given the scene graph, the floor map and pictures, in any world.
            During a sweep it is not asked.
    """

    provider: Provider
    strategy: Strategy = "directed"
    whole_scene: bool = False


PRESETS: dict[ResponderName, Preset] = {
    "perception": Preset("rules"),
    "qwen": Preset("qwen"),
    "gemini": Preset("gemini"),
    "scene_gemini": Preset("gemini", "sweep", whole_scene=True),
    "dummy": Preset("rules"),
}


class Settings(BaseSettings):
    """The settings of one run. docs/settings.md describes each."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        populate_by_name=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        hide_input_in_errors=True,
    )

    responder: ResponderName = "perception"
    policy: Provider | None = None
    strategy: Strategy | None = None
    detector: Literal["local", "sidecar", "vlm"] | None = None
    vlm_tick_hz: float = Field(2.0, gt=0, le=20)
    vlm_log_dir: Path = Path("runs")
    vlm_log_max_gb: float = Field(5.0, ge=0, le=1e9)
    min_free_gb: float = Field(1.0, ge=0, le=1e9)
    prompt_dir: Path | None = None
    time_limit: float = Field(600.0, gt=0)
    exploration_max_seconds: float = Field(480.0, gt=0)
    patience: float = Field(1.0, ge=0, le=10)
    robot: str = "challenge"
    camera: str = "simulator"
    show_images: bool | None = None
    furniture_dir: Path | None = None
    fallback: bool = False
    guess: bool = False
    memory_dir: Path | None = None

    qwen_vllm_base_url: str | None = None
    qwen_ollama_base_url: str | None = None
    qwen_model: str | None = None
    qwen_api_key: SecretStr | None = None
    qwen_timeout: float = Field(30.0, gt=0)
    qwen_call_mode: Literal["tools", "json"] | None = None
    qwen_dtype: str = "bfloat16"
    qwen_max_model_len: int = Field(4096, ge=1024)
    qwen_gpu_mem_util: float = Field(0.85, gt=0, le=1)
    qwen_temperature: float = Field(0.0, ge=0, le=2)
    qwen_max_output_tokens: int = Field(256, ge=16)
    qwen_seed: int = 0
    qwen_image_long_edge: int = Field(1280, ge=64)
    qwen_max_ticks: int = Field(30, ge=1)

    gemini_api_key: SecretStr | None = Field(
        None,
        validation_alias=AliasChoices(
            f"{PREFIX}GEMINI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"
        ),
    )
    gemini_model: str = "gemini-3.5-flash-lite"
    gemini_base_url: str | None = None
    gemini_temperature: float | None = Field(None, ge=0, le=2)
    gemini_max_output_tokens: int = Field(2048, ge=16)
    gemini_thinking_budget: int | None = Field(None, ge=-1)
    gemini_image_long_edge: int = Field(1280, ge=64)
    gemini_timeout: float = Field(30.0, ge=10)
    gemini_rpm: float = Field(15.0, gt=0)
    gemini_rpd: int | None = Field(None, gt=0)

    perception_base_url: str | None = None
    perception_model: str | None = None
    perception_mask_model: str | None = None
    perception_score_threshold: float | None = Field(None, ge=0, le=1)
    perception_cache_dir: Path | None = None
    perception_precision: Literal["float32", "bfloat16", "int8"] | None = None
    perception_timeout: float = Field(60.0, gt=0)

    @field_validator("responder", "policy", "strategy", "detector", "qwen_call_mode", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator(
        "qwen_vllm_base_url", "qwen_ollama_base_url", "gemini_base_url", "perception_base_url"
    )
    @classmethod
    def _http_url(cls, value: str | None) -> str | None:
        if value is not None and not value.lower().startswith(("http://", "https://")):
            raise ValueError("should start with http:// or https://")
        return value

    @field_validator("*")
    @classmethod
    def _home_folder(cls, value: Any, info: ValidationInfo) -> Any:
        """No shell has expanded a path that comes from `.env`, a launch file or Compose."""
        is_model = str(info.field_name).endswith("_model") and isinstance(value, str)
        if not (isinstance(value, Path) or is_model):
            return value
        path = os.path.expanduser(_HOME_VARIABLE.sub("~", str(value).strip()))
        if path.startswith("~"):
            raise ValueError(f"{path.partition('/')[0]} names no user's home folder")
        return type(value)(path)

    @field_validator("robot")
    @classmethod
    def _name_or_file(cls, value: str) -> str:
        """A file is kept by its whole path, so that a run resumes from any folder."""
        path = Path(os.path.expanduser(_HOME_VARIABLE.sub("~", value)))
        is_name = value.isalnum() and not os.path.isfile(path)
        return value.lower() if is_name else os.path.abspath(path)

    @field_validator("camera")
    @classmethod
    def _known_camera(cls, value: str) -> str:
        _camera_offset(value)
        return value

    @property
    def preset(self) -> Preset:
        return PRESETS[self.responder]

    @property
    def provider(self) -> Provider:
        """Who decides: the responder's preset, unless `policy` overrides it."""
        return self.policy or self.preset.provider

    @property
    def exploration(self) -> Strategy:
        """How to explore: the responder's preset, unless `strategy` overrides it."""
        return self.strategy or self.preset.strategy

    @property
    def camera_offset(self) -> tuple[float, ...]:
        """x, y, z in metres, and then roll, pitch, yaw in degrees if they were given."""
        return _camera_offset(self.camera)

    def secrets(self) -> list[str]:
        """The keys, for whoever must scrub them from text that came from elsewhere."""
        return [key.get_secret_value() for key in (self.qwen_api_key, self.gemini_api_key) if key]

    def public(self) -> dict[str, Any]:
        """The settings as JSON that is safe to store: no key, and no password in a URL."""
        values = self.model_dump(mode="json", exclude={"qwen_api_key", "gemini_api_key"})
        for name, value in values.items():
            if name.endswith("base_url") and value:
                scheme, _, rest = value.partition("://")
                values[name] = f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
        return values


def _camera_offset(text: str) -> tuple[float, ...]:
    first, *rest = (part.strip() for part in text.lower().split(","))
    try:
        values = (*(CAMERA_PRESETS.get(first) or [float(first)]), *map(float, rest))
        limits = (5, 5, 5, 360, 360, 360)
        if len(values) in (3, 6) and all(
            abs(v) <= most for v, most in zip(values, limits, strict=False)
        ):
            return values
    except ValueError:
        pass
    raise ValueError("should be simulator, real, or x,y,z in metres; roll,pitch,yaw may follow")


def load_settings(**overrides: Any) -> Settings:
    """Read the settings. An override of None is no override, which suits optional flags."""
    given = {name: value for name, value in overrides.items() if value is not None}
    given["_env_file_encoding"] = encoding = dotenv_encoding()
    _warn_of_unknown_names(encoding)
    try:
        return Settings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0])
        name = PREFIX + field.upper().removeprefix(PREFIX)
        name = f"the {field} given in place of {name}" if field in given else name
        raise InputError(f"{name}: {problem['msg'].removeprefix('Value error, ')}") from None


def dotenv_encoding() -> str:
    """That of `.env`, which pydantic-settings opens by itself."""
    if not Path(".env").is_file():
        return "utf-8"
    with open_text(Path(".env")) as file:
        encoding = codecs.lookup(file.encoding).name
    return "utf-8-sig" if encoding == "utf-8" else encoding


def _warn_of_unknown_names(encoding: str) -> None:
    known = {name.upper() for name in Settings.model_fields} | _READ_ELSEWHERE
    for variable in sorted({*os.environ, *dotenv_values(".env", encoding=encoding)}):
        name = variable.upper().removeprefix(PREFIX)
        if variable.upper().startswith(PREFIX) and name not in known and name[:4] != "ROS_":
            nearest = difflib.get_close_matches(name, sorted(known), n=1, cutoff=0)[0]
            log.warning("%s is not a setting. Did you mean %s%s?", variable, PREFIX, nearest)
