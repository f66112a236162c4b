"""Reading a run's folder, which may be unfinished, cut short by a crash, or still growing."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import Vec2, Vec3
from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose, Stamp, VLMInput, VLMOutput
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.prompts.situation import Note
from xiao_hei_vln.runtime import runs

log = logging.getLogger(__name__)

MOST_FILE_BYTES = 2**30
Pose = tuple[float, float, float, float]  # x, y, z and yaw
Extent = tuple[float, float, float, float]  # the least and greatest x, then y


class Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Row(Finite):
    """`seconds` is the time of its tick, on the question's clock."""

    seconds: float = Field(gt=-1e9, lt=1e9)


class ObjectRow(Finite):
    id: int
    label: str
    confidence: float
    center: Vec3
    size: Vec3
    heading: float = 0.0
    chosen: bool = False

    @property
    def standing(self) -> str:
        return "chosen" if self.chosen else "confirmed" if self.confidence >= 0.5 else "doubted"


class Floor(Finite):
    image: str
    extent: Extent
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


class Found(Finite):
    label: str
    score: float
    bbox_xyxy: tuple[float, float, float, float]


class LookRow(Row):
    """A `plain` frame has boxes in its own pixels. A panorama has them in the detector's."""

    pose: Pose
    image: str
    detections: list[Found]
    plain: bool = False

    def boxes(self, size: tuple[int, int]) -> Iterator[tuple[str, np.ndarray]]:
        """Each caption and xyxy box on the stored picture. One across the seam comes as two."""
        scale = 1 if self.plain else np.tile(np.divide(size, (PANORAMA_WIDTH, PANORAMA_HEIGHT)), 2)
        for found in self.detections:
            x1, y1, x2, y2 = found.bbox_xyxy
            spans = [(x1, x2)]
            if x2 > PANORAMA_WIDTH and not self.plain:
                spans = [(x1, PANORAMA_WIDTH), (0, x2 - PANORAMA_WIDTH)]
            for start, end in spans:
                yield f"{found.label} {found.score:.2f}", np.array([start, y1, end, y2]) * scale


class DecisionRow(Row):
    note: Note
    situation: dict[str, Any] | None = None
    receipt: Receipt | None = None
    images: list[str] = Field(default_factory=list)


class ReceiptRow(Row):
    receipt: Receipt


class AnswerRow(Row):
    answer: VLMOutput


class Truth(Finite):
    """What a simulated run's scene says of its answer. `objects` are in the robot's map frame."""

    answer: str
    points: float
    max_points: int
    reasons: list[str]
    objects: list[ObjectRow]


R = TypeVar("R", bound=Row)
M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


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
        return self._document(runs.ANSWER, AnswerRow)

    def truth(self) -> Truth | None:
        return self._document(runs.TRUTH, Truth)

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

    def decoded(self, name: str | None, decode: Callable[[Path], T]) -> T | None:
        """A media file's content. None if it was not kept, or, with a warning, is damaged."""
        path = self.media(name)
        try:
            return decode(path) if path else None
        except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError):
            log.warning("%s is damaged, and is left out", path)
            return None

    def _document(self, name: str, kind: type[M]) -> M | None:
        path = self.path / name
        try:
            return kind.model_validate(runs.read_json(path)) if path.is_file() else None
        except ValueError:
            log.warning("%s is damaged, and is left out", path)
            return None

    def _lines(self, name: str, file: BinaryIO) -> Iterator[bytes]:
        return iter(file)

    def _rows(self, name: str, kind: type[R]) -> Iterator[R]:
        path, damaged = self.path / name, []
        if not path.is_file():
            return
        if path.stat().st_size > MOST_FILE_BYTES:
            raise InputError(f"{path} is over {MOST_FILE_BYTES // 2**30} GiB, so no run wrote it")
        with path.open("rb") as file:
            for number, line in enumerate(self._lines(name, file), 1):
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


@dataclass(frozen=True)
class GrowingRun(RecordedRun):
    """A run that is being recorded. Each reading of a file gives only the rows that are new."""

    _last_lines: dict[str, tuple[int, bytes]] = field(default_factory=dict)

    def _lines(self, name: str, file: BinaryIO) -> Iterator[bytes]:
        start, last = self._last_lines.get(name, (0, b""))
        file.seek(start)
        if file.read(len(last)) != last:  # a resume has cut the file back
            file.seek(0)
        while (line := file.readline()).endswith(b"\n"):
            self._last_lines[name] = file.tell() - len(line), line
            yield line


def known_floor(floor: Floor, path: Path) -> tuple[np.ndarray, Extent] | None:
    """A floor map's classes, north up, cut to the cells that are known, with their extent."""
    with Image.open(path, formats=["PNG"]) as picture:
        classes = np.asarray(picture).reshape(picture.height, picture.width)
    rows, columns = np.nonzero(classes)
    if not len(rows):
        return None
    left, right, _, top = floor.extent
    cell = (right - left) / classes.shape[1]
    part = classes[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    west, north = left + cell * int(columns.min()), top - cell * int(rows.min())
    return part.clip(0, 3), (west, west + cell * part.shape[1], north - cell * part.shape[0], north)


def read_picture(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))


def _odometry(pose: Pose) -> OdomPose:
    x, y, z, yaw = pose
    return OdomPose.planar(x, y, yaw, z=z)
