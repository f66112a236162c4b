"""The model as the robot's eyes: it boxes the named objects, and the lidar gives their range."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import Field, create_model

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.mosaic import COLUMNS, HEADINGS, Mosaic
from xiao_hei_vln.models.request import PATCH_PIXELS, ModelRequest, ToolCall
from xiao_hei_vln.perception.views import ViewBox, join

SCALE = 1000
# Qwen runs a little past the edge. Further than this, the numbers are probably pixels.
OVERSHOOT = 50
TOKENS_PER_BOX = 32
MAX_LABELS = 60
MAX_REQUESTS = 12
SMALLEST_TILE = 128
# Models give no confidence, so boxes rank only by whether the view held the whole object.
WHOLE_SCORE, CUT_SCORE = 0.9, 0.6

SYSTEM = (
    "You find objects in a robot's camera pictures. Give one tight box for each separate "
    "instance of the listed labels that is plainly visible, small and partly hidden ones too. "
    "Copy each label exactly. Box nothing else. If there is none, give an empty list."
)


@dataclass(frozen=True)
class Convention:
    """How a family of models was trained to write a box. Both count from 0 to 1000."""

    key: str
    layout: str
    xyxy: tuple[int, int, int, int]
    long_edge: int

    def tool(self) -> BaseTool:
        corners = Field(description=f"{self.layout}, each from 0 to {SCALE}")
        fields: dict = {self.key: (list[int], corners), "label": (str, ...)}
        box = create_model("Box", **fields)
        arguments = create_model("Boxes", boxes=(list[box], ...))  # type: ignore[valid-type]
        return StructuredTool(
            name="report_boxes", description="Report every box.", args_schema=arguments
        )

    def check(self, call: ToolCall) -> str | None:
        for corners in (box[self.key] for box in call.args["boxes"]):
            if len(corners) != 4 or not all(-OVERSHOOT <= c <= SCALE + OVERSHOOT for c in corners):
                return f"{self.key} must be {self.layout}, each from 0 to {SCALE}, not pixels"
        return None


CONVENTIONS = {
    "qwen": Convention("bbox_2d", "[x1, y1, x2, y2]", (0, 1, 2, 3), 1280),
    # Gemini sometimes answers in pixels. In a picture of this size, they are the same numbers.
    "gemini": Convention("box_2d", "[ymin, xmin, ymax, xmax]", (1, 0, 3, 2), SCALE),
}


class VlmDetector:
    """Shows the model four views as one picture. A reply that is cut off is asked for in parts."""

    def __init__(self, client: ModelClient):
        self._client = client
        self._convention = CONVENTIONS[client.family]
        self._tool = self._convention.tool()
        self._has_waited = False
        self._last_count = 0

    @property
    def name(self) -> str:
        return f"boxes from {self._client.name}"

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        names = list(dict.fromkeys(label for label in labels if label.strip()))
        if not names:
            return []
        # Only the first look waits for warm-up. After that the robot should keep moving.
        if self._has_waited and (problem := self._client.problem()):
            raise DetectorError(problem)
        self._has_waited = True
        try:
            panorama = image.rgb()
        except ValueError as error:
            raise DetectorError(str(error)) from None

        jobs = self._plan(names)
        found: list[ViewBox] = []
        for _ in range(len(jobs) + MAX_REQUESTS):
            mosaic, wanted = jobs.pop(0)
            boxes = self._look(panorama, mosaic, wanted)
            if boxes is not None:
                found += boxes
            elif len(mosaic.headings) > 1:
                jobs += [(half, wanted) for half in mosaic.halves()]
            elif len(wanted) > 1:
                jobs += [(mosaic, wanted[0::2]), (mosaic, wanted[1::2])]
            else:
                break
            if not jobs:
                self._last_count = len(found)
                return join(found)
        setting = f"XIAO_HEI_{self._client.family.upper()}_MAX_OUTPUT_TOKENS"
        raise DetectorError(f"{self._client.name} keeps running out of tokens; raise {setting}")

    def _plan(self, names: list[str]) -> list[tuple[Mosaic, list[str]]]:
        parts = math.ceil(len(names) / MAX_LABELS)
        # Where the last panorama was crowded, a request for the whole of this one would be wasted.
        crowded = self._last_count * TOKENS_PER_BOX > parts * self._client.output_tokens("boxes")
        jobs = []
        for wanted in (names[start::parts] for start in range(parts)):
            whole = Mosaic(tuple(HEADINGS), self._tile(wanted))
            jobs += [(mosaic, wanted) for mosaic in (whole.halves() if crowded else [whole])]
        return jobs

    def _tile(self, labels: list[str]) -> int:
        """The side of a view, such that four fit the context without being scaled again."""
        spare = self._client.spare_tokens(self._request(Mosaic(tuple(HEADINGS), 0), labels, []))
        fits = math.isqrt(max(spare, 0)) * PATCH_PIXELS
        edge = min(fits, self._client.image_long_edge, self._convention.long_edge)
        return max(SMALLEST_TILE, edge // COLUMNS)

    def _request(self, mosaic: Mosaic, labels: list[str], images: list[np.ndarray]) -> ModelRequest:
        lines = [
            f"Views: {', '.join(mosaic.headings)}",
            f"Labels: {json.dumps(labels, ensure_ascii=False)}",
            f"{self._convention.key} is {self._convention.layout}, "
            f"from 0 to {SCALE} across the whole picture.",
        ]
        if len(mosaic.headings) > 1:
            lines.append("White lines part the views. Search each, and keep each box within one.")
        check = self._convention.check
        return ModelRequest(SYSTEM, "\n".join(lines), [self._tool], images, check, "boxes")

    def _look(
        self, panorama: np.ndarray, mosaic: Mosaic, labels: list[str]
    ) -> list[ViewBox] | None:
        """The boxes in one picture, or None if there were too many for one reply."""
        receipt = self._client.call(self._request(mosaic, labels, [mosaic.render(panorama)]))
        if receipt.call is None:
            if receipt.outage:
                raise DetectorError(receipt.error)
            if receipt.attempts[-1].cut_off:
                return None
            raise DetectorError(f"{self._client.name} gave no usable boxes: {receipt.error}")
        found = []
        for box in receipt.call.args["boxes"]:
            if label := _asked_label(box["label"], labels):
                corners = box[self._convention.key]
                x1, y1, x2, y2 = (corners[index] / SCALE for index in self._convention.xyxy)
                view, pixels = mosaic.locate((x1, y1, x2, y2))
                item = ViewBox(view, label, WHOLE_SCORE, pixels)
                found.append(replace(item, score=CUT_SCORE) if any(item.cut) else item)
        return found


def _asked_label(given: str, labels: list[str]) -> str | None:
    """The asked-for label that the model meant: it may answer "Chairs" or "office chair"."""
    if given in labels:
        return given
    given = given[:100].replace("_", " ").strip().casefold()
    best = max(labels, key=lambda label: (label.casefold() == given, noun_match(label, given)))
    return best if best.casefold() == given or noun_match(best, given) >= KIND_OF else None
