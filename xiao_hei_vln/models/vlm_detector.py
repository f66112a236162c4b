"""The model as the robot's eyes: it boxes the named objects, and the lidar gives their range."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.language.definitions import definitions
from xiao_hei_vln.language.lexicon import KIND_OF, has_trait, noun_match
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.box_replies import CONVENTIONS, SCALE, Row
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.request import PATCH_PIXELS, ModelRequest
from xiao_hei_vln.perception.mosaic import COLUMNS, Mosaic
from xiao_hei_vln.perception.views import ViewBox, join


@dataclass(frozen=True)
class EyesConfig:
    """Models give no confidence, so a box's score comes from how it was marked.

    Attributes:
        partial: The score of a box that is half hidden, or cut by the edge of its view.
        above, below: The band of each view that is shown, as in `Mosaic`: 39 and 42 degrees.
        most_labels: In one request.
        most_splits: Further requests for a panorama whose replies are cut off.
    """

    whole: float = 0.9
    partial: float = 0.6
    unsure: float = 0.3
    above: float = 0.33
    below: float = 0.37
    most_labels: int = 60
    most_definitions: int = 16
    most_splits: int = 12
    smallest_tile: int = 128


EYES = EyesConfig()

SYSTEM = (
    "You find objects in a robot's camera pictures. Give one tight box for each separate "
    "instance of the listed labels, small ones too, under the one label that fits it best. "
    'Copy the label exactly. Add " (hidden)" to it if something hides much of the object, and box '
    'the part that shows. Add " (unsure)" if you cannot tell that it is one. Box nothing else, no '
    "reflection, and nothing twice. If there is none, give an empty list."
)
_MARK = re.compile(r"[\s,(\[]+(?:(?:half|partly)[ -])?(hidden|unsure)\b[)\]]?", re.IGNORECASE)
_OVERHEAD = re.compile(r"ceiling|light|lamp|chandelier|fan|vent|alarm|detector|projector")

Job = tuple[Mosaic, list[str]]


class VlmDetector:
    """Shows the model four views as one picture. A reply that is cut off is asked for in parts."""

    # Each look is a model call, so the agent takes few and does not wait for them.
    is_slow = True

    def __init__(self, client: ModelClient):
        self._client = client
        self._convention = CONVENTIONS[client.family]
        self._tool = self._convention.tool()
        self._has_waited = False
        self._tokens_written = 0  # for the latest panorama, in replies that were whole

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
        jobs, self._tokens_written = self._plan(names), 0
        found = self._ask_in_parts(panorama, jobs)
        return [replace(each, partial=each.score == EYES.partial) for each in join(found)]

    def request(self, panorama: np.ndarray, labels: list[str]) -> ModelRequest:
        """The first request for a panorama, unsent."""
        mosaic, wanted = self._plan(labels)[0]
        return self._request(mosaic, wanted, [mosaic.render(panorama)])

    def _ask_in_parts(self, panorama: np.ndarray, jobs: list[Job]) -> list[ViewBox]:
        """What a cut-off reply held stands in for its parts, should they fail too."""
        found: list[ViewBox] = []
        spare: list[ViewBox] = []
        most_requests, is_whole = len(jobs) + EYES.most_splits, True
        for _ in range(most_requests):
            mosaic, wanted = jobs.pop(0)
            try:
                boxes, cut_off = self._look(panorama, mosaic, wanted)
            except DetectorError:
                if not spare:
                    raise
                return found + spare
            if not cut_off:
                found += boxes
            else:
                parts = _parts(mosaic, wanted)
                spare, jobs, is_whole = spare + boxes, jobs + parts, is_whole and bool(parts)
            if not jobs or not (is_whole or spare):
                break
        if is_whole and not jobs:
            return found
        if spare:
            return found + spare
        setting = f"XIAO_HEI_{self._client.family.upper()}_MAX_OUTPUT_TOKENS"
        raise DetectorError(f"{self._client.name} keeps running out of tokens; raise {setting}")

    def _plan(self, names: list[str]) -> list[Job]:
        parts = math.ceil(len(names) / EYES.most_labels)
        # Where the last panorama was crowded, a request for the whole of this one would be wasted.
        crowded = self._tokens_written > parts * self._client.output_tokens("boxes")
        jobs = []
        for wanted in (names[start::parts] for start in range(parts)):
            whole = self._mosaic(wanted)
            jobs += [(mosaic, wanted) for mosaic in (whole.halves() if crowded else [whole])]
        return jobs

    def _mosaic(self, labels: list[str]) -> Mosaic:
        """Ceiling and floor only if asked about, and as wide as fits without being scaled again."""
        square = self._convention.square
        above = 0.5 if square or any(map(_OVERHEAD.search, labels)) else EYES.above
        on_floor = any(has_trait(label, "floor_covering") for label in labels)
        below = 0.5 if square or on_floor else EYES.below
        spare = self._client.spare_tokens(self._request(Mosaic(), labels, []))
        fits = (math.isqrt(int(max(spare, 0) / (above + below))) - 1) * PATCH_PIXELS
        edge = min(fits, self._client.image_long_edge, self._convention.long_edge)
        return Mosaic(tile=max(EYES.smallest_tile, edge // COLUMNS), above=above, below=below)

    def _request(self, mosaic: Mosaic, labels: list[str], images: list[np.ndarray]) -> ModelRequest:
        convention = self._convention
        meanings = list(definitions(labels).items())[: EYES.most_definitions]
        lines = [
            f"Views: {', '.join(mosaic.headings)}",
            f"Labels: {json.dumps(labels, ensure_ascii=False)}",
            *(f"{json.dumps(label, ensure_ascii=False)}: {text}" for label, text in meanings),
            f"{convention.key} is {convention.layout}, from 0 to {SCALE} across the whole picture.",
        ]
        if len(mosaic.headings) > 1:
            lines.append("White lines part the views. Search each, and keep each box within one.")
        user = "\n".join(lines)
        return ModelRequest(
            SYSTEM, user, [self._tool], images, convention.check, "boxes", convention.salvage
        )

    def _look(
        self, panorama: np.ndarray, mosaic: Mosaic, labels: list[str]
    ) -> tuple[list[ViewBox], bool]:
        """The boxes in one picture, and whether the reply was cut off with more to come."""
        receipt = self._client.call(self._request(mosaic, labels, [mosaic.render(panorama)]))
        if receipt.outage:
            raise DetectorError(receipt.error)
        cut_off = receipt.attempts[-1].cut_off
        if receipt.call is None:
            if cut_off:
                return [], True
            raise DetectorError(f"{self._client.name} gave no usable boxes: {receipt.error}")
        rows = list(filter(self._convention.is_box, receipt.call.args["boxes"]))
        if cut_off:
            rows, looped = self._convention.without_loop(rows)
            cut_off = not looped
        elif not receipt.attempts[-1].thought:
            self._tokens_written += receipt.attempts[-1].output_tokens
        return [box for row in rows if (box := self._read(row, mosaic, labels))], cut_off

    def _read(self, row: Row, mosaic: Mosaic, labels: list[str]) -> ViewBox | None:
        given = row["label"][:200]
        marks = set() if given in labels else {mark.lower() for mark in _MARK.findall(given)}
        label = _asked_label(_MARK.sub("", given) if marks else given, labels)
        if label is None:
            return None
        corners = row[self._convention.key]
        x1, y1, x2, y2 = (corners[index] / SCALE for index in self._convention.xyxy)
        box = mosaic.locate((x1, y1, x2, y2), label, EYES.whole)
        if "unsure" in marks:
            return replace(box, score=EYES.unsure)
        return replace(box, score=EYES.partial) if marks or any(box.cut) else box


def _parts(mosaic: Mosaic, labels: list[str]) -> list[Job]:
    if len(mosaic.headings) > 1:
        return [(half, labels) for half in mosaic.halves()]
    return [(mosaic, labels[0::2]), (mosaic, labels[1::2])] if len(labels) > 1 else []


def _asked_label(given: str, labels: list[str]) -> str | None:
    """The asked-for label that the model meant: it may answer "Chairs" or "office chair"."""
    if given in labels:
        return given
    given = given[:100].replace("_", " ").strip().casefold()
    best = max(labels, key=lambda label: (label.casefold() == given, noun_match(label, given)))
    return best if best.casefold() == given or noun_match(best, given) >= KIND_OF else None
