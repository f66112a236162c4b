"""The settings that `xiao-hei kit` has been given, now and in earlier runs.

A flag beats `--set`, which beats `--env-file`, which beats an earlier choice. The shell and `.env`
give nothing, since what was forgotten there would be in the image for good.
"""

from __future__ import annotations

import difflib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError
from pydantic_settings import BaseSettings

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import read_text
from xiao_hei_vln.ros import config as ros_config
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.settings import PREFIX, Settings

SETTINGS_FILE = "src/dummy_vlm/config/xiao_hei.env"
RECORD_FILE = "src/dummy_vlm/config/kit.json"
# Where the Dockerfile puts ai_module/xiao_hei.
IMAGE_SOURCE = "/opt/xiao-hei/src"
RECORD_VERSION = 2
_MOST_BYTES = 2**20
_THIS_MACHINES = ("vlm_log_dir", "furniture_dir", "perception_cache_dir")
_NEVER_BAKED = {PREFIX + name.upper() for name in _THIS_MACHINES}
_BAKEABLE = {
    *(PREFIX + name.upper() for name in Settings.model_fields if not name.endswith("api_key")),
    *(ros_config.PREFIX + name.upper() for name in RosSettings.model_fields),
} - _NEVER_BAKED

_Settings = TypeVar("_Settings", bound=BaseSettings)


class Record(BaseModel):
    """What is kept beside the settings. Version 1 also baked the shell's variables.

    Attributes:
        implied: The values that were no choice.
        image: The pushed image that the Dockerfile starts from.
        image_needs: What only that image can supply, as of when it was named.
    """

    version: int = RECORD_VERSION
    implied: dict[str, str] = {}
    image: str = ""
    image_needs: list[str] = []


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
            record = Record(version=0, implied=_implied_without_record(variables))
        public = {name: value for name, value in variables.items() if "API_KEY" not in name}
        return cls(public, record)


@dataclass(frozen=True)
class Choices:
    """`keys` are the API keys that this machine has, by their variables. None is baked unasked."""

    settings: Settings
    ros: RosSettings
    keys: dict[str, str] = field(repr=False)
    notes: list[str]


def choose(
    flags: dict[str, str | None],
    assignments: Sequence[str],
    env_file: Path | None,
    earlier: Earlier,
    module: Path,
) -> Choices:
    """`flags` are responder, model, detector and camera. `assignments` are NAME=VALUE."""
    ambient = read_variables(Path(".env")) if Path(".env").is_file() else {}
    shell = {name.upper(): value for name, value in os.environ.items() if value}
    listed = read_variables(env_file.expanduser()) if env_file else {}
    kept = {
        name: _in_the_kit(value, module)
        for name, value in earlier.variables.items()
        if earlier.record.implied.get(name) != value
    }
    given = _bakeable(listed, str(env_file)) | dict(map(_assignment, assignments))
    given |= {PREFIX + name.upper(): value for name, value in flags.items() if value}
    model = given.pop(f"{PREFIX}MODEL", "").strip()
    values = _bakeable(kept, SETTINGS_FILE) | given
    settings, ros = _validated(values, model)

    unused = sorted(
        name
        for name, value in (ambient | shell).items()
        if name in _BAKEABLE and name not in given and values.get(name) != value
    )
    notes = []
    if unused:
        advice = "To bake one, pass --set NAME=VALUE or --env-file."
        notes.append(f"Not taken from your shell or .env: {', '.join(unused)}. {advice}")
    if kept and earlier.record.version < RECORD_VERSION:
        notes.append(
            "WARNING: an older version wrote the earlier settings, and took them from the shell "
            "too. Read them above, and drop any that you did not mean with --set NAME=."
        )
    return Choices(settings, ros, _keys(ambient) | _keys(shell) | _keys(listed), notes)


def read_variables(path: Path) -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(read_text(path, _MOST_BYTES)), interpolate=False)
    return {name.upper(): value for name, value in values.items() if value}


def _bakeable(variables: dict[str, str], source: str) -> dict[str, str]:
    """A file may also hold keys, this machine's folders and other programs' variables."""
    others = {*_NEVER_BAKED, f"{PREFIX}DATA", f"{PREFIX}EXTRA"}
    for name in variables.keys() - others:
        if name.startswith(PREFIX) and not name.endswith("API_KEY"):
            _check_known(name, source)
    return {name: value for name, value in variables.items() if name in _BAKEABLE}


def _assignment(text: str) -> tuple[str, str]:
    """The variable and its value, which is empty to drop an earlier one."""
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError("--set takes NAME=VALUE, such as TIME_LIMIT=540, or NAME= to drop one")
    name = PREFIX + name.strip().upper().removeprefix(PREFIX)
    if name.endswith("API_KEY"):
        raise InputError("--set: the settings are public, so a key goes in by --bake-key only")
    if name in _NEVER_BAKED:
        raise InputError(f"--set: {name} is a folder of this machine, which the image has not")
    _check_known(name, "--set")
    return name, value


def _check_known(name: str, source: str) -> None:
    if name not in _BAKEABLE:
        nearest = difflib.get_close_matches(name, sorted(_BAKEABLE), n=1, cutoff=0)[0]
        raise InputError(f"{source}: {name} is not a setting. Did you mean {nearest}?")


def _keys(variables: dict[str, str]) -> dict[str, str]:
    gemini, qwen = f"{PREFIX}GEMINI_API_KEY", f"{PREFIX}QWEN_API_KEY"
    names = [("GOOGLE_API_KEY", gemini), ("GEMINI_API_KEY", gemini), (gemini, gemini), (qwen, qwen)]
    return {ours: variables[name].strip() for name, ours in names if name in variables}


def _validated(values: dict[str, str], model: str) -> tuple[Settings, RosSettings]:
    settings = _from_values(Settings, PREFIX, values)
    if model and settings.provider == "rules":
        raise InputError(
            f"--model names a Qwen or Gemini model, and the {settings.responder} responder uses "
            "neither; for the detector's model pass --set PERCEPTION_MODEL=NAME"
        )
    if model:
        named = {f"{PREFIX}{settings.provider.upper()}_MODEL": model}
        settings = _from_values(Settings, PREFIX, values | named)
    competition = {f"{ros_config.PREFIX}COMPETITION": "true"}
    ros = _from_values(RosSettings, ros_config.PREFIX, values | competition)
    if ros.launch_margin >= settings.time_limit:
        raise InputError(
            f"{PREFIX}TIME_LIMIT ({settings.time_limit:g} s) must be longer than "
            f"{ros_config.PREFIX}LAUNCH_MARGIN ({ros.launch_margin:g} s)"
        )
    return settings, ros


def _from_values(kind: type[_Settings], prefix: str, values: dict[str, str]) -> _Settings:
    """Settings from these variables alone, whatever the environment holds."""

    class Given(kind):  # type: ignore[valid-type,misc]
        @classmethod
        def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
            return (sources["init_settings"],)

    given = {name: values.get(prefix + name.upper(), "").strip() for name in kind.model_fields}
    try:
        return Given(_env_file=None, **{name: value for name, value in given.items() if value})
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{prefix}{str(problem['loc'][0]).upper()}: {reason}") from None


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
