"""How models write boxes, and how to read them from a reply that is split, looping or cut off."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import Field, create_model

from xiao_hei_vln.models.request import Scanned, ToolCall

TOOL = "report_boxes"
ONE_LIST = ("boxes",)
SCALE = 1000
# Qwen runs a little past the edge. Further than this, the numbers are probably pixels.
OVERSHOOT = 50
NOT_PIXELS = "not pixels"
_REPEATS = 3  # boxes at the end of a reply that it has given before
_STEADY_STEPS = 7  # or boxes in a row, each moved from the last by the very same amount
_IS = r"""["']?\s*[:=>]\s*"""  # between a key and its value in JSON, Python or Qwen's XML
_LABEL = rf"""\blabel{_IS}(?P<label>"(?:[^"\\]|\\.){{0,400}}"|'[^']{{0,400}}')"""

Row = dict[str, Any]


@dataclass(frozen=True)
class Convention:
    """How a model is shown the views, and how it writes a box.

    Attributes:
        square: Pictures are square. At 1000 pixels, it then makes no difference whether the model
            counts pixels or thousandths.
        pixels: The model is known to count pixels, so it is asked for them.
        apart: Each view is a picture of its own, with a list of boxes under the view's name.
    """

    key: str
    layout: str
    xyxy: tuple[int, int, int, int]
    long_edge: int = SCALE
    square: bool = True
    pixels: bool = False
    apart: bool = False

    @property
    def plainest(self) -> Convention:
        """One square picture and one list, which leaves the model least to get wrong."""
        return replace(self, long_edge=min(self.long_edge, SCALE), square=True, apart=False)

    def tool(self, lists: Sequence[str], scale: int) -> BaseTool:
        corners = Field(description=f"{self.layout}, each from 0 to {scale}")
        fields: dict = {self.key: (list[int], corners), "label": (str, ...)}
        box = create_model("Box", **fields)
        arguments: dict = dict.fromkeys(lists, (list[box], ...))  # type: ignore[valid-type]
        schema = create_model("Boxes", **arguments)
        return StructuredTool(name=TOOL, description="Report every box.", args_schema=schema)

    def is_box(self, row: Row, scale: int) -> bool:
        corners = row[self.key]
        return len(corners) == 4 and all(-OVERSHOOT <= c <= scale + OVERSHOOT for c in corners)

    def check(self, call: ToolCall, scale: int) -> str | None:
        """A stray malformed box is dropped later. One in other units casts doubt on them all."""
        rows = [row for rows in call.args.values() for row in rows]
        bad = [row[self.key] for row in rows if not self.is_box(row, scale)]
        in_pixels = any(len(c) == 4 and min(c) >= 0 and max(c) <= self.long_edge for c in bad)
        rule = f"{self.key} must be {self.layout}, each from 0 to {scale}"
        if in_pixels or 2 * len(bad) > len(rows):
            return rule if self.pixels else f"{rule}, {NOT_PIXELS}"
        if rows and all(corner in (0, 1) for row in rows for corner in row[self.key]):
            return f"{rule}, not from 0 to 1"
        return None

    def scan(self, text: str, lists: Sequence[str]) -> Scanned:
        """Every box in the text that has its corners and its label, whatever is around it."""
        if f'{self.key}\\"' in text:  # JSON in a string
            text = re.sub(r"\\+n", " ", re.sub(r'\\+"', '"', text))
        found: dict[str, list[Row]] = {name: [] for name in lists}
        for name, row in self._rows(text, lists):
            found[name].append(row)
        begun = len(re.findall(rf"\b{self.key}{_IS}[\[(]", text))
        return Scanned(found, begun, whole=sum(map(len, found.values())))

    def _rows(self, text: str, lists: Sequence[str]) -> Iterator[tuple[str, Row]]:
        """Corners and a label that follow each other in one object, with the name of their list."""
        corners = rf"\b{self.key}{_IS}[\[(](?P<corners>[-\d.,\s]{{7,200}})[\])]"
        opening = rf"\b(?P<list>{'|'.join(lists)}){_IS}[\"']?\["
        name = lists[0] if len(lists) == 1 else None
        row: Row = {}
        for token in re.finditer(rf"{corners}|{_LABEL}|{opening}|[{{}}()]", text):
            if token["corners"]:
                with suppress(ValueError, OverflowError):
                    row[self.key] = [round(float(c)) for c in token["corners"].split(",")]
            elif label := token["label"]:
                with suppress(ValueError):
                    row["label"] = json.loads(label) if label[0] == '"' else label[1:-1]
            else:
                name, row = token["list"] or name, {}
            if len(row) == 2:
                if name and len(row[self.key]) == 4:
                    yield name, row
                row = {}

    def without_loop(self, rows: Sequence[Row]) -> tuple[list[Row], bool]:
        """Each box once, and whether the reply had run out of new ones before it was cut off."""
        keys = [(*row[self.key], row["label"]) for row in rows]
        fresh = [index for index, key in enumerate(keys) if keys.index(key) == index]
        kept = [rows[index] for index in fresh]
        looped = bool(fresh) and len(rows) - 1 - fresh[-1] >= _REPEATS
        steps = np.diff(np.reshape([row[self.key] for row in kept], (-1, 4)), axis=0)[::-1]
        steady = int(np.cumprod((steps == steps[:1]).all(axis=1)).sum())
        return (kept[:-steady], True) if steady >= _STEADY_STEPS else (kept, looped)


_QWEN = Convention("bbox_2d", "[x1, y1, x2, y2]", (0, 1, 2, 3))
# Gemini spends the same tokens on a picture of any size, so four pictures show it four times more.
_GEMINI = Convention("box_2d", "[ymin, xmin, ymax, xmax]", (1, 0, 3, 2), apart=True)


def convention_of(family: str, model: str) -> Convention:
    """Qwen3 and later count thousandths, and Qwen2.5 pixels. Any other name may do either."""
    if family == "gemini":
        return _GEMINI
    if re.search(r"qwen[-_ ]?2[._-]?5", model, re.IGNORECASE):
        # A multiple of its 28-pixel patches, which servers therefore do not resize.
        return replace(_QWEN, long_edge=980, pixels=True)
    if re.search(r"qwen[-_ ]?[3-9](?!\d*b)", model, re.IGNORECASE):
        return replace(_QWEN, long_edge=1280, square=False)
    return _QWEN
