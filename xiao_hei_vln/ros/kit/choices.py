"""What an earlier `xiao-hei kit` chose, and how today's flags and environment change that.

A flag beats the environment, which beats an earlier choice. But a variable that a flag once
overruled stays overruled until its value changes, so a second run with no flags changes nothing.
"""

from __future__ import annotations

import io
import os
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError

from xiao_hei_vln.files import read_text
from xiao_hei_vln.ros import config as ros_config
from xiao_hei_vln.ros.config import RosSettings, resolve
from xiao_hei_vln.settings import PREFIX, Settings

SETTINGS_FILE = "src/dummy_vlm/config/xiao_hei.env"
RECORD_FILE = "src/dummy_vlm/config/kit.json"
# Where the Dockerfile puts ai_module/xiao_hei.
IMAGE_SOURCE = "/opt/xiao-hei/src"
_MOST_BYTES = 2**20


class Record(BaseModel):
    """Beside the settings: the values that were no choice, and the variables that flags beat."""

    version: int = 1
    implied: dict[str, str] = {}
    overruled: dict[str, str] = {}


@dataclass(frozen=True)
class Earlier:
    """All names are those of variables, such as XIAO_HEI_RESPONDER."""

    variables: dict[str, str] = field(default_factory=dict)
    record: Record = field(default_factory=Record)

    @classmethod
    def read(cls, module: Path) -> Earlier:
        """The file may have been edited since, and then the edits count as choices."""
        if not (module / SETTINGS_FILE).is_file():
            return cls()
        variables = read_variables(module / SETTINGS_FILE)
        try:
            record = Record.model_validate_json((module / RECORD_FILE).read_bytes())
        except (OSError, ValidationError):
            record = Record(implied=_implied_without_record(variables))
        public = {name: value for name, value in variables.items() if "API_KEY" not in name}
        return cls(public, record)


@dataclass(frozen=True)
class Choices:
    settings: Settings
    ros: RosSettings
    overruled: dict[str, str]


def choose(flags: dict[str, str | None], earlier: Earlier, module: Path) -> Choices:
    """`flags` are responder, model, detector and camera."""
    environment = read_variables(Path(".env")) if Path(".env").is_file() else {}
    environment |= {name.upper(): value for name, value in os.environ.items() if value}
    overruled = {n: v for n, v in earlier.record.overruled.items() if environment.get(n) == v}
    kept = {
        _parameter(name): _in_the_kit(value, module)
        for name, value in earlier.variables.items()
        if earlier.record.implied.get(name) != value
        and (name not in environment or name in overruled)
        and name.startswith(PREFIX)
    }
    given = {name: value for name, value in flags.items() if value}
    settings, ros = resolve(kept, competition=True, **given)
    for flag in given:
        name = PREFIX + (f"{settings.provider}_model" if flag == "model" else flag).upper()
        if name in environment:
            overruled[name] = environment[name]
    return Choices(settings, ros, overruled)


def read_variables(path: Path) -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(read_text(path, _MOST_BYTES)), interpolate=False)
    return {name.upper(): value for name, value in values.items() if value}


def _parameter(variable: str) -> str:
    return variable.removeprefix(ros_config.PREFIX).removeprefix(PREFIX).lower()


def _in_the_kit(value: str, module: Path) -> str:
    """A folder that was copied along is taken from its copy."""
    if not value.startswith(f"{IMAGE_SOURCE}/local/"):
        return value
    return str(module.absolute() / "xiao_hei" / value.removeprefix(f"{IMAGE_SOURCE}/"))


def _implied_without_record(variables: dict[str, str]) -> dict[str, str]:
    """The defaults that version 0.1.0, which kept no record, wrote among the choices."""
    sees = variables.get(f"{PREFIX}RESPONDER") in ("qwen", "gemini")
    return {
        f"{PREFIX}DETECTOR": "vlm" if sees else "local",
        f"{PREFIX}QWEN_VLLM_BASE_URL": "http://127.0.0.1:8000",
    }
