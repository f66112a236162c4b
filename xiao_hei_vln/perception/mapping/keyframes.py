"""Pictures from all over the building, in which a new noun is sought before the robot drives."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image
from pydantic import BaseModel, TypeAdapter

from xiao_hei_vln.messages import Header, ImageFrame, Intrinsics, OdomPose
from xiao_hei_vln.perception.cameras import camera_of
from xiao_hei_vln.perception.mapping.geometry.depth import COLUMNS, DepthImage
from xiao_hei_vln.perception.panorama import Camera

MOST_PANORAMAS = 48  # a narrow camera keeps as many more as its pictures are narrower
SPACING = 1.5  # metres

_QUALITY = 85
_WIDEST = 1920  # pixels
_MOST_POINTS = 12_000
_STEP = 0.002  # metres a unit of a stored point


class About(BaseModel):
    """`pose` is in the odometry's frame, and the camera's `origin` and `rotation` in the map's."""

    header: Header
    intrinsics: Intrinsics | None
    pose: OdomPose
    origin: list[float]
    rotation: list[list[float]]
    width: float  # of the view, in radians
    taken_at: float
    asked: set[str]


@dataclass(frozen=True, eq=False)
class Keyframe:
    """`points` is 3 x N: the ranges that the camera saw, in steps from its origin."""

    about: About
    jpeg: bytes
    points: np.ndarray

    def frame(self) -> ImageFrame:
        rgb = np.asarray(Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]).convert("RGB"))
        frame = ImageFrame.from_rgb(rgb, intrinsics=self.about.intrinsics)
        return frame.model_copy(update={"header": self.about.header})

    def depth(self) -> DepthImage:
        camera = Camera(np.array(self.about.origin), np.array(self.about.rotation))
        xyz = self.points * _STEP + camera.origin[:, None]
        return DepthImage.render(camera, xyz.astype(np.float32))


class Keyframes:
    """One for each place and heading. When there are too many, the most crowded one goes."""

    def __init__(self) -> None:
        self.kept: list[Keyframe] = []

    def offer(
        self,
        frame: ImageFrame,
        pose: OdomPose,
        depth: DepthImage,
        asked: Collection[str],
        now: float,
        since: float,
    ) -> None:
        """Keep a look, unless one taken `since` then shows the same. It replaces an older one."""
        width = camera_of(frame).field[0]
        alike = [each for each in self.kept if _apart(each.about.pose, pose, width) < SPACING]
        if fresh := [each for each in alike if each.about.taken_at >= since]:
            fresh[0].about.asked.update(asked)
            return
        nearest = min(alike, key=lambda each: _apart(each.about.pose, pose, width), default=None)
        if nearest and _apart(nearest.about.pose, pose, width) > SPACING / 2:
            return  # or keyframes would creep together along the robot's usual ways
        about = About(
            header=frame.header,
            intrinsics=frame.intrinsics,
            pose=pose,
            origin=depth.camera.origin.tolist(),
            rotation=depth.camera.rotation.tolist(),
            width=width,
            taken_at=now,
            asked={*asked, *(nearest.about.asked if nearest else ())},
        )
        self.kept = [
            *(k for k in self.kept if k is not nearest),
            Keyframe(about, _jpeg(frame), _points(depth)),
        ]
        if len(self.kept) > MOST_PANORAMAS * math.tau / width:
            self.kept.remove(self.spread()[-1])

    def spread(self) -> list[Keyframe]:
        """All of them, the newest first and then always the one that is least like those before."""
        order: list[Keyframe] = []
        left, gaps = self.kept[::-1], [math.inf] * len(self.kept)
        while left:
            index = int(np.argmax(gaps))
            last, _ = left.pop(index), gaps.pop(index)
            apart = (_apart(each.about.pose, last.about.pose, last.about.width) for each in left)
            order, gaps = [*order, last], list(map(min, gaps, apart))
        return order

    def to_arrays(self) -> dict[str, np.ndarray]:
        about = [each.about.model_dump(mode="json") for each in self.kept]
        return {
            "about": np.frombuffer(json.dumps(about).encode(), np.uint8),
            "sizes": np.array([(len(k.jpeg), k.points.shape[1]) for k in self.kept], np.int64),
            "jpegs": np.frombuffer(b"".join(each.jpeg for each in self.kept), np.uint8),
            "points": np.hstack([np.empty((3, 0), np.int16), *(k.points for k in self.kept)]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Keyframes:
        keyframes, ends = cls(), arrays["sizes"].reshape(-1, 2).cumsum(axis=0)
        about = TypeAdapter(list[About]).validate_json(arrays["about"].tobytes())
        jpegs, points = (
            np.split(arrays["jpegs"], ends[:, 0]),
            np.hsplit(arrays["points"], ends[:, 1]),
        )
        rows = zip(about, jpegs[:-1], points[:-1], strict=True)
        keyframes.kept = [Keyframe(each, jpeg.tobytes(), xyz) for each, jpeg, xyz in rows]
        return keyframes


def _apart(first: OdomPose, second: OdomPose, width: float) -> float:
    """In metres. For a narrow camera, a turn by two thirds of its view counts as `SPACING`."""
    turn = math.acos(math.cos(first.yaw - second.yaw)) if width < math.tau else 0.0
    return math.hypot(math.dist(first.xy, second.xy), 1.5 * SPACING * turn / width)


def _jpeg(frame: ImageFrame) -> bytes:
    picture, buffer = Image.fromarray(np.ascontiguousarray(frame.rgb())), io.BytesIO()
    if frame.intrinsics is None:
        picture.thumbnail((_WIDEST, _WIDEST))
    picture.save(buffer, "JPEG", quality=_QUALITY)
    return buffer.getvalue()


def _points(depth: DepthImage) -> np.ndarray:
    shown = depth.index[:, :COLUMNS]
    shown = shown[shown >= 0]
    some = np.random.default_rng(0).permutation(shown)[:_MOST_POINTS]
    return np.rint((depth.xyz[:, some] - depth.camera.origin[:, None]) / _STEP).astype(np.int16)
