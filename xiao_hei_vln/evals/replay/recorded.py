"""Reading a run's folder, which may be unfinished, cut short by a crash, or still growing."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import Vec2, Vec3
from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose, Stamp, VLMInput, VLMOutput
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.prompts.situation import Note
from xiao_hei_vln.runtime import runs

log = logging.getLogger(__name__)

MOST_FILE_BYTES = 2**30
Pose = tuple[float, float, float, float]  # x, y, z and yaw


class Row(BaseModel):
    """`seconds` is the time of its tick, on the question's clock."""

    model_config = ConfigDict(allow_inf_nan=False)

    seconds: float = Field(gt=-1e9, lt=1e9)


class ObjectRow(BaseModel):
    id: int
    label: str
    confidence: float
    center: Vec3
    size: Vec3
    heading: float = 0.0
    chosen: bool = False


class Floor(BaseModel):
    image: str
    extent: tuple[float, float, float, float]
    z: float


class TickRow(Row):
    """`lidar`, `floor`, `plan` and `objects` are given only when they are new."""

    tick: int
    pose: Pose | None = None
    confidence: float | None = None
    outage: str | None = None
    lidar: str | None = None
    floor: Floor | None = None
    plan: list[Vec2] | None = None
    objects: list[ObjectRow] | None = None


class Found(BaseModel):
    label: str
    score: float
    bbox_xyxy: tuple[float, float, float, float]


class LookRow(Row):
    pose: Pose
    image: str
    detections: list[Found]


class DecisionRow(Row):
    note: Note
    situation: dict[str, Any] | None = None
    receipt: Receipt | None = None
    images: list[str] = Field(default_factory=list)


class ReceiptRow(Row):
    receipt: Receipt


class AnswerRow(Row):
    answer: VLMOutput


R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class RecordedRun:
    path: Path
    question: str

    @classmethod
    def open(cls, path: Path) -> RecordedRun:
        return cls(path, str(runs.read_json(path / runs.SESSION).get("question", "")))

    def ticks(self) -> Iterator[TickRow]:
        return self._rows(runs.TICKS, TickRow)

    def looks(self) -> Iterator[LookRow]:
        return self._rows(runs.LOOKS, LookRow)

    def decisions(self) -> Iterator[DecisionRow]:
        return self._rows(runs.DECISIONS, DecisionRow)

    def receipts(self) -> Iterator[ReceiptRow]:
        return self._rows(runs.RECEIPTS, ReceiptRow)

    def answer(self) -> AnswerRow | None:
        path = self.path / runs.ANSWER
        try:
            return AnswerRow.model_validate(runs.read_json(path)) if path.is_file() else None
        except ValueError:
            log.warning("%s is damaged, and is left out", path)
            return None

    def snapshots(self) -> Iterator[VLMInput]:
        """What is left of the sensors' messages: poses, thinned sweeps and the looks' panoramas."""
        looks = {look.seconds: look for look in self.looks()}
        for row in self.ticks():
            if row.pose is None:
                continue
            now = Stamp.from_seconds(row.seconds)
            snapshot = VLMInput(tick_id=row.tick, tick_time=now, pose=_odometry(row.pose))
            look = looks.get(row.seconds)
            try:
                if sweep := self.media(row.lidar):
                    points = np.load(sweep).reshape(-1, 3) / 100 + row.pose[:3]
                    snapshot.registered_scan = LidarScan(points=np.pad(points, ((0, 0), (0, 1))))
                if look and (picture := self.media(look.image)):
                    snapshot.image = ImageFrame.from_rgb(read_picture(picture), row.seconds)
                    snapshot.image_pose = _odometry(look.pose)
            except (OSError, ValueError, EOFError) as error:
                log.warning("%s: the tick at %.1f s is damaged (%s)", self.path, row.seconds, error)
            yield snapshot

    def media(self, name: str | None) -> Path | None:
        """None if it was not kept. A run that someone sent cannot name a file outside itself."""
        if not name or "\0" in name:
            return None
        path = (self.path / name).resolve()
        return path if path.is_relative_to(self.path.resolve()) and path.is_file() else None

    def _rows(self, name: str, kind: type[R]) -> Iterator[R]:
        path, damaged = self.path / name, []
        if not path.is_file():
            return
        if path.stat().st_size > MOST_FILE_BYTES:
            raise InputError(f"{path} is over {MOST_FILE_BYTES // 2**30} GiB, so no run wrote it")
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    content = json.loads(line)
                    version = int(content["format_version"])
                    row = kind.model_validate(content) if version <= runs.FORMAT_VERSION else None
                except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
                    # A crash leaves a last line with no end, which is no news.
                    damaged += [number] * bool(line.strip() and line.endswith(b"\n"))
                    continue
                if row is None:
                    raise InputError(f"{path} has format {version}; upgrade Xiao Hei to read it")
                yield row
        if damaged:
            log.warning("%s:%d is damaged; lines left out: %d", path, damaged[0], len(damaged))


def read_picture(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))


def _odometry(pose: Pose) -> OdomPose:
    x, y, z, yaw = pose
    return OdomPose.planar(x, y, yaw, z=z)
