"""The model as the robot's eyes: it boxes the named objects, and the lidar gives their range."""

from __future__ import annotations

import json
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.language.lexicon import KIND_OF, has_trait, noun_match
from xiao_hei_vln.language.lexicon.definitions import definitions
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.client import ModelClient
from xiao_hei_vln.models.detection.box_jobs import Job, Picture
from xiao_hei_vln.models.detection.box_replies import NOT_PIXELS, Convention, Row, convention_of
from xiao_hei_vln.models.detection.frame_picture import FramePicture
from xiao_hei_vln.models.request import PATCH_PIXELS, ModelRequest
from xiao_hei_vln.perception.detectors.frames import suppress
from xiao_hei_vln.perception.detectors.inputs import frame_pixels
from xiao_hei_vln.perception.mosaic import COLUMNS, Mosaic
from xiao_hei_vln.perception.views import ViewBox, join

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EyesConfig:
    """Models give no confidence, so a box's score comes from how it was marked.

    Attributes:
        partial: The score of a box that is half hidden, or cut by the edge of its view.
        above, below: The band of each view that is shown, as in `Mosaic`: 39 and 42 degrees.
        same_object: The IoU above which two boxes of a label in a plain frame are one object.
        most_labels: In one request.
        most_splits: Further requests for a panorama whose replies are cut off.
        wrong_unit_looks, recheck_every: After this many looks in a row with boxes in the wrong
            units, the model is asked at only one look in so many.
    """

    whole: float = 0.9
    partial: float = 0.6
    unsure: float = 0.3
    above: float = 0.33
    below: float = 0.37
    same_object: float = 0.7
    most_labels: int = 60
    most_definitions: int = 16
    most_splits: int = 12
    smallest_tile: int = 128
    wrong_unit_looks: int = 2
    recheck_every: int = 20


EYES = EyesConfig()

SYSTEM = (
    "You find objects in a robot's camera pictures. Give one tight box for each separate "
    "instance of the listed labels, small ones too, under the one label that fits it best. "
    'Copy the label exactly. Add " (hidden)" to it if something hides much of the object, and box '
    'the part that shows. Add " (unsure)" if you cannot tell that it is one. Box nothing else, no '
    "reflection, and nothing twice in one view. If there is none, give an empty list."
)
_MARK = re.compile(r"[\s,(\[]+(?:(?:half|partly)[ -])?(hidden|unsure)\b[)\]]?", re.IGNORECASE)
_OVERHEAD = re.compile(r"ceiling|light|lamp|chandelier|fan|vent|alarm|detector|projector")

_Box = ViewBox | Detection  # in a view of a panorama, or in a plain frame
_Size = tuple[int, int] | None  # a plain frame's width and height; None for a panorama


class UnusableBoxes(DetectorError):
    """The model replied, and no reply could be read."""


class VlmDetector:
    """One request shows four views, or a plain frame. A cut-off reply is asked for in parts."""

    # Each look is a model call, so the agent takes few and does not wait for them.
    is_slow = True
    takes_plain_frames = True

    def __init__(self, client: ModelClient):
        self._client = client
        self._needs_plainest = False
        self._has_waited = False
        self._tokens_written = 0  # for the latest panorama, in replies that were whole
        self._wrong_unit_looks, self._wrong_units = 0, ""

    @property
    def name(self) -> str:
        return f"boxes from {self._client.name}"

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        names = list(dict.fromkeys(label for label in labels if label.strip()))
        if not names:
            return []
        rgb = frame_pixels(image)
        size = (image.width, image.height) if image.intrinsics else None
        # Only the first look waits for warm-up. After that the robot should keep moving.
        if not self._has_waited:
            self._has_waited = True
            self._client.await_warm_up()
        if problem := self._client.problem():
            raise DetectorError(problem)
        looks = self._wrong_unit_looks
        try:
            if looks >= EYES.wrong_unit_looks and looks % EYES.recheck_every:
                raise UnusableBoxes(self._wrong_units)
            found = self._ask(rgb, names, size)
        except UnusableBoxes as error:
            self._wrong_unit_looks = looks + 1 if NOT_PIXELS in str(error) else 0
            self._wrong_units = str(error)
            raise
        self._wrong_unit_looks = 0
        if size:
            boxes = [box for box in found if isinstance(box, Detection)]
            return suppress(boxes, EYES.same_object, max(size))
        joined = join(box for box in found if isinstance(box, ViewBox))
        return [replace(each, partial=each.score == EYES.partial) for each in joined]

    def request(self, panorama: np.ndarray, labels: list[str]) -> ModelRequest:
        """The first request for a panorama, unsent."""
        return _request(self._plan(self._convention(), labels, None)[0], panorama)

    def _convention(self) -> Convention:
        convention = convention_of(self._client.family, self._client.name)
        return convention.plainest if self._needs_plainest else convention

    def _ask(self, rgb: np.ndarray, names: list[str], size: _Size) -> list[_Box]:
        """A model that fails at its family's convention is asked in the plainest one."""
        convention = replace(self._convention(), apart=False) if size else self._convention()
        try:
            return self._ask_in_parts(rgb, self._plan(convention, names, size))
        except UnusableBoxes as error:
            may_help = convention.apart or NOT_PIXELS in str(error)
            if convention == convention.plainest or not may_help:
                raise
            found = self._ask_in_parts(rgb, self._plan(convention.plainest, names, size))
            log.warning("%s. It is shown one square picture from now on", error)
            self._needs_plainest = True
            return found

    def _ask_in_parts(self, rgb: np.ndarray, jobs: list[Job]) -> list[_Box]:
        """A part that fails costs no other. What a cut-off reply held stands in for its parts."""
        found: list[_Box] = []
        spare: list[_Box] = []
        failure: DetectorError | None = None
        self._tokens_written = 0
        for _ in range(len(jobs) + EYES.most_splits):
            job = jobs.pop(0)
            try:
                boxes, cut_off = self._look(rgb, job)
            except DetectorError as error:
                failure = error
            else:
                if not cut_off:
                    found += boxes
                elif parts := job.parts():
                    # Without a single box, the reply was no long list but a loop.
                    jobs += [replace(part, is_retry=not boxes) for part in parts]
                    spare += boxes
                else:
                    spare, failure = spare + boxes, self._out_of_tokens()
            if not jobs or (failure and not (found or spare)):
                break
        if not (failure or jobs):
            return found
        failure = failure or self._out_of_tokens()
        if not (found or spare):
            raise failure
        log.warning("Some objects may be missing from this look: %s", failure)
        return found + spare

    def _out_of_tokens(self) -> DetectorError:
        prefix = f"XIAO_HEI_{self._client.family.upper()}"
        advice = f"raise {prefix}_MAX_OUTPUT_TOKENS and {prefix}_TIMEOUT"
        return DetectorError(f"{self._client.name} keeps running out of tokens; {advice}")

    def _plan(self, convention: Convention, names: list[str], size: _Size) -> list[Job]:
        count = math.ceil(len(names) / EYES.most_labels)
        job_of = partial(self._frame_job, size) if size else self._job
        jobs = [job_of(convention, names[start::count]) for start in range(count)]
        # Where the last panorama was crowded, a request for the whole of this one would be wasted.
        crowded = self._tokens_written > count * self._client.timely_tokens("boxes")
        return [part for job in jobs for part in job.parts() or [job]] if crowded else jobs

    def _job(self, convention: Convention, labels: list[str]) -> Job:
        """Ceiling and floor only if asked about, and as wide as fits without being scaled again."""
        square = convention.square
        above = 0.5 if square or any(map(_OVERHEAD.search, labels)) else EYES.above
        on_floor = any(has_trait(label, "floor_covering") for label in labels)
        below = 0.5 if square or on_floor else EYES.below
        mosaic = Mosaic(above=above, below=below)
        edge = self._longest_edge(Job(convention, mosaic, labels), above + below)
        tile = max(EYES.smallest_tile, edge if convention.apart else edge // COLUMNS)
        return Job(convention, replace(mosaic, tile=tile), labels)

    def _frame_job(self, size: tuple[int, int], convention: Convention, labels: list[str]) -> Job:
        picture = FramePicture(*size, convention.square)
        edge = self._longest_edge(Job(convention, picture, labels), picture.shape)
        return Job(convention, replace(picture, edge=max(EYES.smallest_tile, edge)), labels)

    def _longest_edge(self, job: Job, shape: float) -> int:
        """What the context and settings allow a picture whose other edge is `shape` as long."""
        spare = max(self._client.spare_tokens(_request(job, None)), 0) / len(job.pictures)
        fits = (math.isqrt(int(spare / shape)) - 1) * PATCH_PIXELS
        return min(fits, self._client.image_long_edge, job.convention.long_edge)

    def _look(self, rgb: np.ndarray, job: Job) -> tuple[list[_Box], bool]:
        """The boxes of one request, and whether the reply was cut off with more to come."""
        receipt = self._client.call(_request(job, rgb))
        if receipt.outage:
            too_many = receipt.cause == "vision" and len(job.pictures) > 1
            raise (UnusableBoxes if too_many else DetectorError)(receipt.error)
        last = receipt.attempts[-1]
        if receipt.call is None:
            if last.cut_off and NOT_PIXELS not in str(receipt.error):
                return [], True
            raise UnusableBoxes(f"{self._client.name} gave no usable boxes: {receipt.error}")
        if not (last.cut_off or last.thought):
            self._tokens_written += last.output_tokens
        boxes, has_ended = [], not last.cut_off
        for index, (name, picture) in enumerate(job.pictures.items(), 1):
            rows = [row for row in receipt.call.args[name] if job.convention.is_box(row, job.scale)]
            if last.cut_off:
                rows, looped = job.convention.without_loop(rows)
                # After a loop in an earlier list, the later pictures are still to be searched.
                has_ended = looped and index == len(job.pictures)
            boxes += [box for row in rows if (box := _read(row, picture, job))]
        return boxes, not has_ended


def _request(job: Job, rgb: np.ndarray | None) -> ModelRequest:
    """With no pixels it has no pictures, which shows how much room is left for them."""
    convention, pictures, scale = job.convention, job.pictures, job.scale
    meanings = list(definitions(job.labels).items())[: EYES.most_definitions]
    extent = "in pixels " * convention.pixels + f"from 0 to {scale} across the whole picture"
    lines = [
        *([f"Views: {', '.join(job.shown.headings)}"] if isinstance(job.shown, Mosaic) else []),
        f"Labels: {json.dumps(job.labels, ensure_ascii=False)}",
        *(f"{json.dumps(label, ensure_ascii=False)}: {text}" for label, text in meanings),
        f"{convention.key} is {convention.layout}, {extent}.",
        *job.layout,
    ]
    return ModelRequest(
        SYSTEM,
        "\n".join(lines),
        [convention.tool(list(pictures), scale)],
        [] if rgb is None else [picture.render(rgb) for picture in pictures.values()],
        check=partial(convention.check, scale=scale),
        purpose="boxes",
        scan=partial(convention.scan, lists=list(pictures)),
        is_retry=job.is_retry,
    )


def _read(row: Row, picture: Picture, job: Job) -> _Box | None:
    given = row["label"][:200]
    marks = set() if given in job.labels else {mark.lower() for mark in _MARK.findall(given)}
    label = _asked_label(_MARK.sub("", given) if marks else given, job.labels)
    if label is None:
        return None
    corners = row[job.convention.key]
    x1, y1, x2, y2 = (corners[index] / job.scale for index in job.convention.xyxy)
    box = picture.locate((x1, y1, x2, y2), label, EYES.whole)
    if box is None:
        return None
    is_cut = box.partial if isinstance(box, Detection) else any(box.cut)
    score = EYES.unsure if "unsure" in marks else EYES.partial if marks or is_cut else box.score
    if isinstance(box, Detection):
        return replace(box, score=score, partial=score == EYES.partial)
    return replace(box, score=score)


def _asked_label(given: str, labels: list[str]) -> str | None:
    """The asked-for label that the model meant: it may answer "Chairs" or "office chair"."""
    if given in labels:
        return given
    given = given[:100].replace("_", " ").strip().casefold()
    best = max(labels, key=lambda label: (label.casefold() == given, noun_match(label, given)))
    return best if best.casefold() == given or noun_match(best, given) >= KIND_OF else None
