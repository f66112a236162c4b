"""What a run's page shows, as JSON of a bounded size. page_files/page.js reads it."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from PIL import Image

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.evals.replay import texts
from xiao_hei_vln.evals.replay.recorded import (
    AnswerRow,
    DecisionRow,
    LookRow,
    ObjectRow,
    RecordedRun,
    TickRow,
    Truth,
    known_floor,
)
from xiao_hei_vln.geometry import Box

# The most that each part may add to the page. With the header's texts, that is under 16 MB.
MOST_BYTES = {
    "ticks": 400_000,
    "plans": 300_000,
    "floors": 800_000,
    "objects": 2_000_000,
    "looks": 6_000_000,
    "decisions": 1_000_000,
    "prompts": 1_000_000,
    "sent": 3_500_000,
    "truth": 100_000,
}
_LINE_CHARACTERS, _PROMPT_CHARACTERS = 2000, 20_000
_LONG_EDGE, _JPEG_QUALITY = 1440, 72
_FLOOR_COLORS = ((232, 234, 238), (255, 255, 255), (188, 192, 200), (70, 74, 82))

Entry = dict[str, Any]
T = TypeVar("T")


def page_data(run: RecordedRun, final: AnswerRow | None, truth: Truth | None) -> Entry:
    """Lists in order of time `t`. `prompts` and `sent` name their decision by its number `n`."""
    ticks = sorted(run.ticks(), key=lambda row: row.seconds)
    looks = sorted(run.looks(), key=lambda row: row.seconds)
    decisions = list(enumerate(sorted(run.decisions(), key=lambda row: row.seconds)))
    by_model = [(n, row) for n, row in decisions if row.receipt]
    parts: dict[str, tuple[Sequence[Any], Callable[[Any], Entry | None]]] = {
        "ticks": (ticks, _tick),
        "plans": ([row for row in ticks if row.plan is not None], _plan),
        "floors": ([row for row in ticks if row.floor], lambda row: _floor(run, row)),
        "objects": ([row for row in ticks if row.objects is not None], _objects),
        "looks": (looks, lambda row: _look(run, row)),
        "decisions": (decisions, lambda pair: _decision(*pair)),
        "prompts": (by_model, lambda pair: _prompt(*pair)),
        "sent": (by_model, lambda pair: _sent(run, *pair)),
        "truth": (truth.objects if truth else [], _object),
    }
    data: Entry = {"thinned": []}
    for name, (rows, describe) in parts.items():
        data[name], is_whole = _spread_within(MOST_BYTES[name], rows, describe)
        data["thinned"] += [] if is_whole else [name]
    last_rows = [*ticks[-1:], *looks[-1:], *(row for _, row in decisions[-1:]), final]
    return data | {"end": max((row.seconds for row in last_rows if row), default=0.0)}


def encoded(value: Any) -> str:
    """JSON that is safe inside a script element."""
    return htmlsafe_json_dumps(value, separators=(",", ":"))


def clipped(text: str | None, most: int = _LINE_CHARACTERS) -> str:
    return f"{text[:most]}…" if text and len(text) > most else text or ""


def _spread_within(
    most_bytes: int, rows: Sequence[T], describe: Callable[[T], Entry | None]
) -> tuple[list[Entry], bool]:
    """The entries that fit, and whether all did. Those kept are spread evenly over the run."""
    ends = (0, len(rows) - 1)
    # After the two ends, the multiples of ever smaller powers of two.
    order = sorted(range(len(rows)), key=lambda i: (i not in ends, -(i & -i)))
    kept: dict[int, Entry] = {}
    for index in order:
        if (entry := describe(rows[index])) is None:
            continue
        most_bytes -= len(encoded(entry)) + 1
        if most_bytes < 0:
            break
        kept[index] = entry
    return [kept[index] for index in sorted(kept)], most_bytes >= 0


def _tick(row: TickRow) -> Entry:
    pose = row.pose and _rounded([*row.pose[:2], row.pose[3]])
    outage = clipped(row.outage, 200)
    return {"t": row.seconds, "pose": pose, "confidence": row.confidence, "outage": outage}


def _plan(row: TickRow) -> Entry:
    return {"t": row.seconds, "points": row.plan}


def _floor(run: RecordedRun, row: TickRow) -> Entry | None:
    floor = row.floor
    known = run.decoded(floor.image, lambda path: known_floor(floor, path)) if floor else None
    if known is None:
        return None
    picture = Image.fromarray(known[0].astype(np.uint8))
    picture.putpalette([channel for color in _FLOOR_COLORS for channel in color])
    return {"t": row.seconds, "uri": _data_uri(picture, "png"), "extent": _rounded(known[1])}


def _objects(row: TickRow) -> Entry:
    return {"t": row.seconds, "items": [_object(item) for item in row.objects or ()]}


def _object(item: ObjectRow) -> Entry:
    corners = Box(item.center, item.size, item.heading).corners_xy
    return {
        "id": item.id,
        "label": clipped(item.label, 60),
        "p": item.confidence,
        "standing": item.standing,
        "corners": [_rounded(corner) for corner in corners],
    }


def _look(run: RecordedRun, row: LookRow) -> Entry:
    """Boxes are shares of the picture. Without its picture, a plain frame's size is not known."""
    uri, size = run.decoded(row.image, _picture) or (None, (PANORAMA_WIDTH, PANORAMA_HEIGHT))
    boxes = [
        {"caption": clipped(caption, 60), "xyxy": _rounded(box / np.tile(size, 2), 4)}
        for caption, box in (row.boxes(size) if uri or not row.plain else ())
    ]
    found = len(row.detections)
    return {"t": row.seconds, "uri": uri, "size": size, "boxes": boxes, "found": found}


def _decision(number: int, row: DecisionRow) -> Entry:
    note = row.note
    lines = {
        "tool": note.tool,
        "call": texts.call(note),
        "rationale": note.rationale,
        "result": note.result,
        "warning": note.warning,
    }
    return {"t": row.seconds, "n": number} | {name: clipped(text) for name, text in lines.items()}


def _prompt(number: int, row: DecisionRow) -> Entry | None:
    if row.receipt is None:
        return None
    return {
        "n": number,
        "prompt": clipped(texts.prompt(row.receipt), _PROMPT_CHARACTERS),
        "reply": clipped(texts.reply(row.receipt), _PROMPT_CHARACTERS),
    }


def _sent(run: RecordedRun, number: int, row: DecisionRow) -> Entry | None:
    """If the model was sent no picture, `images` names the look's, which the page has already."""
    names = row.images if row.receipt and row.receipt.images else []
    uris = [found[0] for name in names if (found := run.decoded(name, _picture))]
    return {"n": number, "uris": uris} if uris else None


def _picture(path: Path) -> tuple[str, tuple[int, int]]:
    """A smaller copy, and the size of the original."""
    with Image.open(path, formats=["JPEG"]) as stored:
        size, picture = stored.size, stored.convert("RGB")
    picture.thumbnail((_LONG_EDGE, _LONG_EDGE))
    return _data_uri(picture, "jpeg", quality=_JPEG_QUALITY), size


def _data_uri(picture: Image.Image, kind: str, **options: Any) -> str:
    picture.save(buffer := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _rounded(values: Iterable[float], digits: int = 2) -> list[float]:
    return [round(float(value), digits) for value in values]
