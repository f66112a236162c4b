"""A robot's profile: one of the bundled ones by name, or a user's YAML file."""

from __future__ import annotations

import difflib
import re
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import home_expanded, read_text

VERSION = 1
BUNDLED = Path(__file__).parent / "profiles"
MAX_BYTES = 100_000
_ROS_NAME = re.compile(r"/|/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?", re.ASCII)


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_is_unset(cls, given: Any) -> Any:
        """A key with no value takes its default, except that no scan_height means no scanner."""
        if not isinstance(given, dict):
            return given
        optional = cls.model_fields.keys() - {"scan_height"}
        return {key: v for key, v in given.items() if v is not None or key not in optional}


class RosNames(_Section):
    """A topic or frame that is left out is found by its type, if there is one candidate."""

    namespace: str = ""
    color_topic: str | None = None
    color_info_topic: str | None = None
    depth_topic: str | None = None
    depth_info_topic: str | None = None
    scan_topic: str | None = None
    tf_topic: str | None = None
    tf_static_topic: str | None = None
    map_frame: str | None = None
    base_frame: str | None = None
    follow_path_action: str | None = None
    spin_action: str | None = None
    controller_id: str = ""
    goal_checker_id: str = ""
    progress_checker_id: str = ""
    use_sim_time: bool | None = None

    @field_validator("*")
    @classmethod
    def _is_a_ros_name(cls, value: Any, info: ValidationInfo) -> Any:
        is_name = (info.field_name or "").endswith(("namespace", "_topic", "_action"))
        if is_name and value and not _ROS_NAME.fullmatch(value):
            raise ValueError(f"{value!r} is no ROS name, which has letters, digits, _ and /")
        return value


class SimulatedCamera(_Section):
    """How the simulator plays an RGB-D robot. A real one's mounts come from TF and CameraInfo.

    Attributes:
        camera_fov, camera_pitch: Degrees across the picture, and below the horizon.
        scan_height: Of the 2D scanner. None for a robot that has none.
    """

    camera_height: float = Field(default=1.0, gt=0, le=2)
    camera_fov: float = Field(default=70.0, ge=30, le=120)
    camera_pitch: float = Field(default=8.0, ge=-30, le=45)
    scan_height: float | None = Field(default=0.2, gt=0, le=2)


class RobotProfile(_Section):
    """Lengths are in metres. The challenge robot's figures are those of its base stack.

    Attributes:
        kind: `challenge` has a panorama, a 3D lidar and the organisers' base stack. `rgbd` has a
            depth camera, TF and Nav2.
        radius, height: Of the cylinder that holds the robot.
        speed: Metres a second, as its controller drives.
        depth_range: Readings outside it are ignored.
    """

    version: Literal[1] = 1
    kind: Literal["challenge", "rgbd"] = "rgbd"
    radius: float = Field(default=0.22, ge=0.05, le=0.8)
    height: float = Field(default=1.1, ge=0.1, le=1.9)
    speed: float = Field(default=0.5, gt=0, le=3)
    depth_range: tuple[float, float] = (0.3, 6.0)
    ros: RosNames = RosNames()
    sim: SimulatedCamera = Field(default=SimulatedCamera(), validate_default=True)

    @field_validator("version", "kind", mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> Any:
        text = value.strip().lower().replace("-", "") if isinstance(value, str) else value
        return VERSION if text == str(VERSION) else text

    @field_validator("sim")
    @classmethod
    def _is_on_board(cls, sim: SimulatedCamera, info: ValidationInfo) -> SimulatedCamera:
        """The camera of a low robot is at its top, unless the profile says otherwise."""
        height = info.data.get("height", sim.camera_height)
        if sim.camera_height > height and "camera_height" in sim.model_fields_set:
            raise ValueError(f"camera_height is above the robot's height of {height:g} m")
        return sim.model_copy(update={"camera_height": min(sim.camera_height, height)})

    @model_validator(mode="after")
    def _is_consistent(self) -> RobotProfile:
        if not 0 <= self.depth_range[0] < self.depth_range[1]:
            raise ValueError("depth_range should be the least and the most metres, as in [0.3, 6]")
        if self.kind == "challenge" and self.model_fields_set - {"version", "kind"}:
            raise ValueError("the challenge robot is fixed, so its profile takes no other key")
        return self


class _Loader(yaml.SafeLoader):
    """PyYAML would let a second `ros:` section silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{name} is given twice", key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def load_profile(name: str | Path) -> RobotProfile:
    """Raises InputError, with the file and the key or line, if the profile cannot be used."""
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"))}
    path = bundled.get(str(name).strip().lower()) or home_expanded(name)
    if not path.is_file():
        raise InputError(f"the robot {name} is no file, nor one of: {', '.join(bundled)}")
    try:
        fields = yaml.load(read_text(path, MAX_BYTES).replace("\xa0", " "), _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "not YAML")
        problem = "indent with spaces, not tabs" if "'\\t'" in str(problem) else problem
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {problem}") from None
    if not isinstance(fields, dict):
        raise InputError(f"{path}: should hold keys and values, such as `radius: 0.2`")
    if isinstance(version := fields.get("version"), int) and version > VERSION:
        raise InputError(f"{path} has version {version}; upgrade Xiao Hei to read it")
    try:
        return RobotProfile.model_validate(_nested(fields, path))
    except ValidationError as error:
        raise InputError(f"{path}: {_first_problem(error)}") from None


def _nested(fields: dict[Any, Any], path: Path) -> dict[Any, Any]:
    """`ros.namespace: a` means the same as `namespace: a` under `ros:`."""
    nested = {key: value for key, value in fields.items() if "." not in str(key)}
    for key in (key for key in fields if key not in nested):
        name, _, inner = str(key).partition(".")
        section = nested.get(name) or {}
        if not isinstance(section, dict) or inner in section:
            raise InputError(f"{path}: {key} is given twice")
        nested[name] = {**section, inner: fields[key]}
    return nested


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        return f"{key}: " * bool(key) + problem["msg"].removeprefix("Value error, ")
    known = [*RobotProfile.model_fields, *(f"ros.{name}" for name in RosNames.model_fields)]
    known += [f"sim.{name}" for name in SimulatedCamera.model_fields]
    return f"{key} is not a key. Did you mean {difflib.get_close_matches(key, known, 1, 0)[0]}?"
