"""The node's own settings (XIAO_HEI_ROS_*), and how ROS parameters override all settings."""

from __future__ import annotations

import difflib
import logging
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from dotenv import dotenv_values
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.settings import Settings, dotenv_encoding, load_settings

log = logging.getLogger(__name__)

PREFIX = "XIAO_HEI_ROS_"
_TOPIC = re.compile(r"(~/|/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
# Anyone on the network can read a node's parameters, so a key is never one.
_KEYS = {
    name for name, field in Settings.model_fields.items() if field.annotation == SecretStr | None
}


class RosSettings(BaseSettings):
    """docs/ros.md describes each."""

    model_config = SettingsConfigDict({**Settings.model_config, "env_prefix": PREFIX})

    competition: bool = False
    launch_margin: float = Field(20.0, ge=0)
    stale_seconds: float = Field(3.0, gt=0)
    resume_seconds: float = Field(120.0, ge=0)
    sensor_qos: Literal["auto", "best_effort", "reliable"] = "auto"
    image_vertical_fov: float = Field(0.0, ge=0, le=180)

    image_topic: str = "/camera/image"
    registered_scan_topic: str = "/registered_scan"
    terrain_topic: str = "/terrain_map"
    terrain_ext_topic: str = "/terrain_map_ext"
    odometry_topic: str = "/state_estimation"
    question_topic: str = "/challenge_question"
    count_topic: str = "/numerical_response"
    marker_topic: str = "/selected_object_marker"
    waypoint_topic: str = "/way_point_with_heading"

    @field_validator("sensor_qos", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower().replace("-", "_") if isinstance(value, str) else value

    @field_validator("*")
    @classmethod
    def _topic_name(cls, value: Any, info: Any) -> Any:
        if info.field_name.endswith("_topic") and not _TOPIC.fullmatch(value):
            raise ValueError("should be a topic name such as /camera/image")
        return value

    def topic(self, name: str) -> str:
        return getattr(self, f"{name}_topic")


def load_ros_settings(**overrides: Any) -> RosSettings:
    """Read XIAO_HEI_ROS_* from the environment and `.env`. An override of None is no override."""
    given = {name: value for name, value in overrides.items() if value is not None}
    given["_env_file_encoding"] = encoding = dotenv_encoding()
    _warn_of_unknown_variables(encoding)
    try:
        return RosSettings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        where = f"the parameter {name}" if name in given else PREFIX + name.upper()
        raise InputError(f"{where}: {problem['msg'].removeprefix('Value error, ')}") from None


def resolve(
    parameters: Mapping[str, Any], *, model: str | None = None, **flags: Any
) -> tuple[Settings, RosSettings]:
    """All settings. Flags beat ROS parameters, which beat the environment, which beats `.env`.

    An empty text counts as not given, since a launch file cannot leave an argument out.
    """
    known = (Settings.model_fields.keys() - _KEYS) | RosSettings.model_fields.keys()
    given: dict[str, Any] = {}
    for name, value in [*parameters.items(), *flags.items()]:
        if name in _KEYS:
            raise InputError(f"{name} cannot be a ROS parameter; set XIAO_HEI_{name.upper()}")
        if name not in known:
            log.warning("%s is not a parameter. Did you mean %s?", name, _nearest(name, known))
        elif value is not None and value != "":
            given[name] = value
    if isinstance(given.get("camera"), Iterable) and not isinstance(given["camera"], str):
        given["camera"] = ",".join(map(str, given["camera"]))

    ros = load_ros_settings(**{k: v for k, v in given.items() if k in RosSettings.model_fields})
    settings = load_settings(**{k: v for k, v in given.items() if k in Settings.model_fields})
    if model and model.strip():
        if settings.provider == "rules":
            raise InputError(
                f"--model names a Qwen or Gemini model, and the {settings.responder} responder "
                "uses neither; for the detector's model set XIAO_HEI_PERCEPTION_MODEL"
            )
        settings = settings.model_copy(update={f"{settings.provider}_model": model.strip()})
    if ros.competition and ros.launch_margin >= settings.time_limit:
        raise InputError(
            f"{PREFIX}LAUNCH_MARGIN ({ros.launch_margin:g} s) leaves nothing of "
            f"XIAO_HEI_TIME_LIMIT ({settings.time_limit:g} s)"
        )
    return settings, ros


def with_fallback(settings: Settings, ros: RosSettings) -> Settings:
    """Nobody watches a competition run, so there the node falls back unless told not to."""
    if ros.competition:  # the organisers' topics have no way to say "not found"
        settings = settings.model_copy(update={"guess": True})
    if ros.competition and "fallback" not in settings.model_fields_set:
        return settings.model_copy(update={"fallback": True})
    return settings


def _warn_of_unknown_variables(encoding: str) -> None:
    known = [PREFIX + name.upper() for name in RosSettings.model_fields]
    # These two are ROS parameters as well, which invites the wrong prefix.
    near_misses = {f"{PREFIX}{name}": f"XIAO_HEI_{name}" for name in ("CAMERA", "TIME_LIMIT")}
    for variable in sorted({*os.environ, *dotenv_values(".env", encoding=encoding)}):
        name = variable.upper()
        if name.startswith(PREFIX) and name not in known:
            nearest = near_misses.get(name) or _nearest(name, known)
            log.warning("%s is not a setting. Did you mean %s?", variable, nearest)


def _nearest(name: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(name, sorted(known), n=1, cutoff=0)[0]
