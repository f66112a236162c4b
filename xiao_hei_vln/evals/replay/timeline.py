"""A recorded run as a Rerun recording, with everything on the question's clock."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from PIL import Image

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.evals.replay import texts
from xiao_hei_vln.evals.replay.blueprint import PICTURES, TIMELINE, layout
from xiao_hei_vln.evals.replay.recorded import (
    Floor,
    LookRow,
    ObjectRow,
    Pose,
    RecordedRun,
    known_floor,
)
from xiao_hei_vln.files import replacing
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.outputs import make_way
from xiao_hei_vln.runtime.runs import MEDIA

_MARK = rb"(?s)\ARRF.*xiao_hei"
_COLORS = {"chosen": (255, 130, 30), "confirmed": (70, 150, 255), "doubted": (150, 150, 150)}
_TRACK, _PLAN = (50, 200, 90), (190, 110, 255)
_CEILING = 1.4  # metres above the sensor. Higher returns would hide the room from above.


def write_rrd(run: RecordedRun, out: Path) -> None:
    """The file appears whole or not at all."""
    stream = new_stream()
    try:
        make_way(out, _MARK)
        with replacing(out) as draft:
            draft.touch()  # Rerun does not say why a file cannot be opened
            stream.save(draft)
            try:
                painter = Painter(stream, run)
                painter.paint()
                painter.paint_answer()
                painter.lay_out()
                stream.flush()
            finally:
                stream.disconnect()
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}") from None


def new_stream() -> Any:
    """A recording of its own, whose only timeline is the question's clock."""
    stream = require("rerun", "replay").RecordingStream("xiao_hei", recording_id=uuid4())
    stream.set_log_time_enabled(False)
    stream.set_log_tick_enabled(False)
    return stream


class Painter:
    """Logs a run's rows to a Rerun stream."""

    def __init__(self, stream: Any, run: RecordedRun) -> None:
        self._rr, self._stream, self._run = require("rerun", "replay"), stream, run
        self._log = stream.log
        self._track: list[Pose] = []
        self._floor_z = 0.0
        self._outage: str | None = None
        stream.send_recording_name(run.question[:80] or run.path.name)
        self._log("world", self._rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)

    def lay_out(self) -> None:
        """Arrange the viewer's panels, and aim its eye at the track so far."""
        self._stream.send_blueprint(layout(np.array(self._track).reshape(-1, 4)[:, :3]))

    def paint(self) -> None:
        """Log the rows that the run gives. Call it again as a `GrowingRun` grows."""
        self._ticks()
        for look in self._run.looks():
            self._look(look)
        for call in self._run.receipts():
            self._at(call.seconds)
            self._receipt(call.receipt)
        self._decisions()

    def paint_answer(self) -> None:
        if final := self._run.answer():
            self._at(final.seconds)
            self._event(texts.answer(final.answer))
            self._rationale(f"{texts.answer(final.answer)}\n\n{final.answer.rationale or ''}")

    def _ticks(self) -> None:
        rr = self._rr
        for tick in self._run.ticks():
            self._at(tick.seconds)
            if tick.floor:
                self._floor(tick.floor)
            if tick.pose:
                self._robot(tick.pose)
                self._lidar(tick.lidar, tick.pose)
            if tick.plan is not None:
                plan = [(x, y, self._floor_z + 0.05) for x, y in tick.plan]
                self._log("world/plan", rr.LineStrips3D([plan] * bool(plan), colors=_PLAN))
            if tick.objects is not None:
                self._objects(tick.objects)
            if tick.confidence is not None:
                self._log("confidence", rr.Scalars(tick.confidence))
            if tick.outage and tick.outage != self._outage:
                self._event(f"Vision outage: {tick.outage}", warn=True)
            self._outage = tick.outage

    def _robot(self, pose: Pose) -> None:
        rr, (x, y, z, yaw) = self._rr, pose
        ahead = (0.6 * math.cos(yaw), 0.6 * math.sin(yaw), 0)
        arrow = rr.Arrows3D(origins=[(x, y, z)], vectors=[ahead], radii=0.08, colors=_TRACK)
        self._log("world/robot", arrow)
        if not self._track or math.dist(self._track[-1][:2], (x, y)) > 0.05:
            self._track.append(pose)
            # Only the last stretch: the layout shows all that came before the cursor.
            stretch = [(x, y, self._floor_z + 0.05) for x, y, *_ in self._track[-2:]]
            self._log("world/track", rr.LineStrips3D([stretch], radii=0.03, colors=_TRACK))

    def _lidar(self, name: str | None, pose: Pose) -> None:
        offsets = self._run.decoded(
            name, lambda path: np.load(path).astype(float).reshape(-1, 3) / 100
        )
        if offsets is not None:
            offsets = offsets[offsets[:, 2] < _CEILING]
            shade = np.interp(offsets[:, 2:], [-0.8, _CEILING], [0.35, 1.0])
            colors = (shade * (120, 210, 220)).astype(np.uint8)
            points = self._rr.Points3D(offsets + pose[:3], colors=colors, radii=0.012)
            self._log("world/lidar", points)

    def _floor(self, floor: Floor) -> None:
        self._floor_z = floor.z
        known = self._run.decoded(floor.image, lambda path: known_floor(floor, path))
        if known is None:
            return
        (part, (x0, x1, y0, y1)), z = known, floor.z - 0.03
        shades = np.array([(20, 22, 26), (70, 74, 82), (150, 140, 110), (225, 225, 225)], np.uint8)
        tile = self._rr.Mesh3D(
            vertex_positions=[(x0, y1, z), (x1, y1, z), (x1, y0, z), (x0, y0, z)],
            vertex_texcoords=[(0, 0), (1, 0), (1, 1), (0, 1)],
            triangle_indices=[(0, 2, 1), (0, 3, 2)],
            albedo_texture=shades[part].repeat(2, 0).repeat(2, 1),
        )
        self._log("world/floor", tile)

    def _objects(self, objects: Sequence[ObjectRow]) -> None:
        for name, color in _COLORS.items():
            items = [item for item in objects if item.standing == name]
            turns = [(0, 0, math.sin(it.heading / 2), math.cos(it.heading / 2)) for it in items]
            boxes = self._rr.Boxes3D(
                centers=np.reshape([it.center for it in items], (-1, 3)),
                sizes=np.reshape([it.size for it in items], (-1, 3)),
                quaternions=np.reshape(turns, (-1, 4)),
                labels=[f"{it.label} {it.id} ({it.confidence:.0%})" for it in items],
                show_labels=name == "chosen",
                colors=color,
            )
            self._log(f"world/objects/{name}", boxes)

    def _look(self, look: LookRow) -> None:
        rr = self._rr
        self._at(look.seconds)
        self._log("world/looks", rr.Points3D([look.pose[:3]], radii=0.06, colors=_TRACK))
        size = self._picture("camera/panorama", look.image) or (PANORAMA_WIDTH, PANORAMA_HEIGHT)
        boxes = list(look.boxes(size))
        labels = [caption for caption, _ in boxes]
        drawn = rr.Boxes2D(
            array=np.reshape([box for _, box in boxes], (-1, 4)),
            array_format=rr.Box2DFormat.XYXY,
            labels=labels,
            show_labels=len(labels) <= 20,
            colors=_COLORS["chosen"],
        )
        self._log("camera/detections", drawn)

    def _receipt(self, receipt: Receipt) -> None:
        panel = "eyes" if receipt.purpose == "boxes" else "policy"
        self._text(f"{panel}/prompt", texts.prompt(receipt))
        self._text(f"{panel}/reply", texts.reply(receipt))
        self._sent(panel, [f"{MEDIA}/{image.file}" for image in receipt.images])
        self._event(texts.summary(receipt), warn=receipt.status != "accepted")

    def _decisions(self) -> None:
        for row in self._run.decisions():
            self._at(row.seconds)
            if row.receipt is None:
                self._text("policy/prompt", texts.situation(row))
                self._text("policy/reply", texts.call(row.note))
                self._sent("policy", [])
            self._rationale(texts.rationale(row.note))
            self._event(f"{texts.call(row.note)}  {row.note.result}", warn=bool(row.note.warning))

    def _sent(self, panel: str, names: Sequence[str]) -> None:
        for number, name in zip_longest(range(PICTURES), names[:PICTURES]):
            self._picture(f"{panel}/pictures/{number}", name)

    def _picture(self, entity: str, name: str | None) -> tuple[int, int] | None:
        """Returns its size. One that was not kept blanks the panel, lest an old one pass for it."""
        picture = self._run.decoded(name, _jpeg)
        if picture is None:
            self._log(entity, self._rr.Clear())
            return None
        self._log(entity, self._rr.EncodedImage(contents=picture[0], media_type="image/jpeg"))
        return picture[1]

    def _at(self, seconds: float) -> None:
        self._stream.set_time(TIMELINE, duration=seconds)

    def _rationale(self, text: str) -> None:
        self._text("policy/rationale", f"{self._run.question}\n\n{text}".strip())

    def _text(self, entity: str, text: str) -> None:
        self._log(entity, self._rr.TextDocument(_valid(text), media_type="text/plain"))

    def _event(self, text: str, warn: bool = False) -> None:
        self._log("events", self._rr.TextLog(_valid(text), level="WARN" if warn else "INFO"))


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()


def _jpeg(path: Path) -> tuple[bytes, tuple[int, int]]:
    content = path.read_bytes()
    return content, Image.open(io.BytesIO(content), formats=["JPEG"]).size
