"""Reading a run's folder, which may be unfinished, cut short by a crash, or still growing."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import Vec2, Vec3
from xiao_hei_vln.messages import VLMOutput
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
