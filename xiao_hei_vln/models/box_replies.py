"""How models write boxes, and what can be kept of a reply that loops or is cut off."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import Field, create_model

from xiao_hei_vln.models.request import ToolCall

TOOL = "report_boxes"
SCALE = 1000
# Qwen runs a little past the edge. Further than this, the numbers are probably pixels.
OVERSHOOT = 50
_REPEATS = 3  # boxes at the end of a reply that it has given before
_STEADY_STEPS = 7  # or boxes in a row, each moved from the last by the very same amount
_OBJECT = re.compile(r"\{[^{}]{1,400}\}")

Row = dict[str, Any]


@dataclass(frozen=True)
class Convention:
    """How a family of models was trained to write a box. Both count from 0 to 1000.

    Attributes:
        square: The picture must be `long_edge` pixels both ways.
    """

    key: str
    layout: str
    xyxy: tuple[int, int, int, int]
    long_edge: int
    square: bool = False

    def tool(self) -> BaseTool:
        corners = Field(description=f"{self.layout}, each from 0 to {SCALE}")
        fields: dict = {self.key: (list[int], corners), "label": (str, ...)}
        box = create_model("Box", **fields)
        arguments = create_model("Boxes", boxes=(list[box], ...))  # type: ignore[valid-type]
        return StructuredTool(name=TOOL, description="Report every box.", args_schema=arguments)

    def is_box(self, row: Row) -> bool:
        corners = row[self.key]
        return len(corners) == 4 and all(-OVERSHOOT <= c <= SCALE + OVERSHOOT for c in corners)

    def check(self, call: ToolCall) -> str | None:
        """A stray malformed box is dropped later. One in pixels casts doubt on them all."""
        bad = [row[self.key] for row in call.args["boxes"] if not self.is_box(row)]
        in_pixels = any(len(c) == 4 and min(c) >= 0 and max(c) <= self.long_edge for c in bad)
        if in_pixels or 2 * len(bad) > len(call.args["boxes"]):
            return f"{self.key} must be {self.layout}, each from 0 to {SCALE}, not pixels"
        return None

    def salvage(self, text: str) -> dict[str, Any] | None:
        """The arguments that hold every whole box of a reply that was cut off."""
        rows = []
        for match in _OBJECT.finditer(text):
            with suppress(ValueError, LookupError, TypeError, OverflowError):
                row = json.loads(match[0])
                if isinstance(row["label"], str) and len(row[self.key]) == 4:
                    rows.append({self.key: [*map(round, row[self.key])], "label": row["label"]})
        return {"boxes": rows} if rows else None

    def without_loop(self, rows: Sequence[Row]) -> tuple[list[Row], bool]:
        """Each box once, and whether the reply had run out of new ones before it was cut off."""
        keys = [(*row[self.key], row["label"]) for row in rows]
        fresh = [index for index, key in enumerate(keys) if keys.index(key) == index]
        kept = [rows[index] for index in fresh]
        looped = bool(fresh) and len(rows) - 1 - fresh[-1] >= _REPEATS
        steps = np.diff(np.reshape([row[self.key] for row in kept], (-1, 4)), axis=0)[::-1]
        steady = int(np.cumprod((steps == steps[:1]).all(axis=1)).sum())
        return (kept[:-steady], True) if steady >= _STEADY_STEPS else (kept, looped)


CONVENTIONS = {
    "qwen": Convention("bbox_2d", "[x1, y1, x2, y2]", (0, 1, 2, 3), 1280),
    # Gemini sometimes answers in pixels. In a picture of this size, they are the same numbers.
    "gemini": Convention("box_2d", "[ymin, xmin, ymax, xmax]", (1, 0, 3, 2), SCALE, square=True),
}
