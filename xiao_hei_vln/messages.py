"""What the robot senses and what the agent answers, independent of ROS."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    computed_field,
    field_serializer,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema

QuestionType = Literal["numerical", "object_reference", "instruction_following"]
QUESTION_TYPES: tuple[QuestionType, ...] = get_args(QuestionType)

# Channels a pixel, and which of them hold red, green and blue.
_ENCODINGS = {
    "bgr8": (3, slice(2, None, -1)),
    "rgb8": (3, slice(0, 3)),
    "bgra8": (4, slice(2, None, -1)),
    "rgba8": (4, slice(0, 3)),
    "mono8": (1, slice(0, 1)),
}


class Stamp(BaseModel):
    sec: int = 0
    nanosec: int = 0

    @classmethod
    def from_seconds(cls, seconds: float) -> Stamp:
        sec, nanosec = divmod(round(seconds * 1e9), 10**9)
        return cls(sec=sec, nanosec=nanosec)

    def to_seconds(self) -> float:
        return self.sec + self.nanosec * 1e-9


def _stamp_or_seconds(value: Any) -> Any:
    return Stamp.from_seconds(value) if isinstance(value, int | float) else value


class Header(BaseModel):
    stamp: Stamp = Field(default_factory=Stamp)
    frame_id: str = ""

    @classmethod
    def at(cls, seconds: float, frame_id: str = "map") -> Header:
        return cls(stamp=Stamp.from_seconds(seconds), frame_id=frame_id)

    @property
    def seconds(self) -> float:
        return self.stamp.to_seconds()


class Vector3(BaseModel):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0

    @classmethod
    def of(cls, xyz: Any) -> Vector3:
        x, y, z = (float(value) for value in xyz)
        return cls(x=x, y=y, z=z)

    def as_tuple(self) -> tuple[float, float, float]:
        return self.x, self.y, self.z


class Quaternion(BaseModel):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    w: float = 1.0

    @classmethod
    def from_yaw(cls, yaw: float) -> Quaternion:
        return cls(z=math.sin(yaw / 2), w=math.cos(yaw / 2))


class Intrinsics(BaseModel):
    """A pinhole camera with no distortion, in the pixels of its picture.

    As in CameraInfo, the middle of the top left pixel is (0, 0).
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float


class ImageFrame(BaseModel):
    """A picture, laid out as sensor_msgs/Image.

    It is a 360 x 120 degree equirectangular panorama, or with `intrinsics` a plain frame.
    `data` may be given as a function, which is called when the pixels are first read.
    """

    model_config = ConfigDict(
        ser_json_bytes="base64", val_json_bytes="base64", populate_by_name=True
    )

    header: Header = Field(default_factory=Header)
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    encoding: str = "bgr8"
    step: int = Field(gt=0)
    intrinsics: Intrinsics | None = Field(default=None, exclude_if=lambda value: value is None)
    source: bytes | SkipJsonSchema[Callable[[], bytes]] = Field(
        alias="data", exclude=True, repr=False
    )

    @computed_field(repr=False)  # type: ignore[prop-decorator]
    @cached_property
    def data(self) -> bytes:
        return self.source() if callable(self.source) else self.source

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ImageFrame) and self.model_dump() == other.model_dump()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).model_validate, (self.model_dump(),)

    @classmethod
    def from_rgb(
        cls, rgb: np.ndarray, seconds: float = 0.0, intrinsics: Intrinsics | None = None
    ) -> ImageFrame:
        height, width = rgb.shape[:2]
        return cls(
            header=Header.at(seconds, "camera"),
            width=width,
            height=height,
            encoding="rgb8",
            step=3 * width,
            intrinsics=intrinsics,
            data=np.ascontiguousarray(rgb, dtype=np.uint8).tobytes(),
        )

    def rgb(self) -> np.ndarray:
        """A read-only height x width x 3 view in RGB order, whatever the encoding and padding."""
        if self.encoding.lower() not in _ENCODINGS:
            raise ValueError(f"image encoding {self.encoding!r} is not one of {list(_ENCODINGS)}")
        channels, order = _ENCODINGS[self.encoding.lower()]
        if self.step < self.width * channels or len(self.data) < self.step * self.height:
            raise ValueError(
                f"{len(self.data)} bytes at step {self.step} do not hold "
                f"a {self.width} x {self.height} {self.encoding} image"
            )
        rows = np.frombuffer(self.data, np.uint8, self.step * self.height).reshape(self.height, -1)
        pixels = rows[:, : self.width * channels].reshape(self.height, self.width, channels)
        return np.broadcast_to(pixels[..., order], (self.height, self.width, 3))


class _Cloud(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    header: Header = Field(default_factory=Header)
    points: np.ndarray = Field(repr=False)

    @field_validator("points", mode="before")
    @classmethod
    def _finite_rows_of_four(cls, value: Any) -> np.ndarray:
        points = np.asarray(value, dtype=np.float32)
        if points.size == 0:
            return np.empty((0, 4), np.float32)
        if points.ndim != 2 or points.shape[1] != 4:
            raise ValueError(f"points must be N x 4, not {points.shape}")
        finite = np.isfinite(points)
        return points if finite.all() else points[finite.all(axis=1)]

    @field_serializer("points", when_used="json")
    def _as_lists(self, points: np.ndarray) -> list[list[float]]:
        return points.tolist()


class LidarScan(_Cloud):
    """One sweep as rows of x, y, z, intensity. Rows that are not finite are dropped.

    One made of a `depth` image is in the map frame, and has that camera's `origin`.
    """

    source: Literal["registered", "sensor", "depth"] = "registered"
    origin: Vector3 | None = Field(default=None, exclude_if=lambda value: value is None)


class TerrainMap(_Cloud):
    """Rows of x, y, z and height above the local ground, in the map frame."""

    range: Literal["local_5m", "ext_20m"] = "local_5m"


class OdomPose(BaseModel):
    """The pose of the sensor frame in the map frame."""

    header: Header = Field(default_factory=Header)
    child_frame_id: str = "sensor"
    position: Vector3 = Field(default_factory=Vector3)
    orientation: Quaternion = Field(default_factory=Quaternion)
    linear_velocity: Vector3 | None = None
    angular_velocity: Vector3 | None = None

    @classmethod
    def planar(
        cls, x: float, y: float, yaw: float, *, z: float = 0.75, seconds: float = 0.0
    ) -> OdomPose:
        return cls(
            header=Header.at(seconds),
            position=Vector3(x=x, y=y, z=z),
            orientation=Quaternion.from_yaw(yaw),
        )

    @property
    def xy(self) -> tuple[float, float]:
        return self.position.x, self.position.y

    @property
    def yaw(self) -> float:
        q = self.orientation
        return math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)


class DepthFrame(BaseModel):
    """A depth image, which need not be aligned with the colour image.

    Attributes:
        metres: Height x width, along the optical axis. What is not finite and positive is unknown.
        pose: The camera's in the map frame at the stamp, with x forward, y left and z up.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    header: Header = Field(default_factory=Header)
    metres: np.ndarray = Field(repr=False)
    intrinsics: Intrinsics
    pose: OdomPose


class LaserScan(BaseModel):
    """A 2D scan. `pose` is the scanner's in the map frame, and angles run anticlockwise from its x.

    A range is in metres. It is +inf where nothing came back, and NaN where it is not valid.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    header: Header = Field(default_factory=Header)
    angle_min: float
    angle_increment: float
    ranges: np.ndarray = Field(repr=False)
    pose: OdomPose


# What has become of the latest FollowPath or Spin. Rejected also stands for no server.
GoalStatus = Literal["idle", "active", "succeeded", "aborted", "rejected"]


class ChallengeQuestion(BaseModel):
    """`type` is only a hint from the caller: the agent classifies the text itself.

    Attributes:
        task: The text's reading, from a caller that has made one. It is not read again.
        labels: What to map besides the task's nouns.
        may_drive: Without it, the answer comes from memory and from one look round.
        follows_up: It continues the last question, so nothing is taken to have moved since.
    """

    text: str
    type: QuestionType | None = None
    received_at: Stamp = Field(default_factory=Stamp)
    task: dict[str, Any] | None = None
    labels: tuple[str, ...] = ()
    may_drive: bool = True
    follows_up: bool = False

    _accept_seconds = field_validator("received_at", mode="before")(_stamp_or_seconds)


class VLMInput(BaseModel):
    """The latest message of each sensor at one tick. `image_pose` is at the image's stamp.

    The challenge robot gives a panorama, the clouds, and its lidar's poses. An RGB-D robot gives a
    plain frame, `depth`, `goal_status` and perhaps `laser_scan`. Its `pose` is that of its base,
    and its `image_pose` that of its colour camera, with x forward, y left and z up.
    """

    tick_id: int
    tick_time: Stamp
    image: ImageFrame | None = None
    image_pose: OdomPose | None = None
    registered_scan: LidarScan | None = None
    terrain_local: TerrainMap | None = None
    terrain_ext: TerrainMap | None = None
    depth: DepthFrame | None = None
    laser_scan: LaserScan | None = None
    goal_status: GoalStatus = "idle"
    pose: OdomPose | None = None
    question: ChallengeQuestion | None = None

    _accept_seconds = field_validator("tick_time", mode="before")(_stamp_or_seconds)

    @property
    def seconds(self) -> float:
        return self.tick_time.to_seconds()


class NumericalResponse(BaseModel):
    kind: Literal["numerical"] = "numerical"
    value: int
    rationale: str | None = None


class ObjectReferenceResponse(BaseModel):
    kind: Literal["object_reference"] = "object_reference"
    label: str
    object_id: int
    center: Vector3
    size: Vector3
    heading: float = 0.0
    rationale: str | None = None


class Waypoint(BaseModel):
    x: FiniteFloat
    y: FiniteFloat
    heading: FiniteFloat = 0.0


class WaypointPathResponse(BaseModel):
    kind: Literal["waypoint_path"] = "waypoint_path"
    waypoints: list[Waypoint] = Field(min_length=1)
    rationale: str | None = None


class YesNoResponse(BaseModel):
    kind: Literal["yes_no"] = "yes_no"
    value: bool
    rationale: str | None = None


class TextResponse(BaseModel):
    kind: Literal["text"] = "text"
    value: str
    rationale: str | None = None


class NotFoundResponse(BaseModel):
    """The rationale says where the robot looked."""

    kind: Literal["not_found"] = "not_found"
    rationale: str | None = None


class FollowPath(WaypointPathResponse):
    """For Nav2's action of that name: a few metres of path, which replace any earlier goal."""


class Spin(WaypointPathResponse):
    """For Nav2's Spin: stop, and turn on the spot to the waypoint's heading in the map frame."""


class Stop(WaypointPathResponse):
    """Cancel whatever Nav2 is doing. The waypoint is where the robot stands."""


VLMOutput = Annotated[
    NumericalResponse
    | ObjectReferenceResponse
    | WaypointPathResponse
    | YesNoResponse
    | TextResponse
    | NotFoundResponse,
    Field(discriminator="kind"),
]
