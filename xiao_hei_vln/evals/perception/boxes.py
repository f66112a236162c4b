"""Stand-ins for a detector on posed views: boxes that were recorded, and the true ones."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.perception.views import PosedScene, read_json
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.models.detection.vlm_detector import EYES
from xiao_hei_vln.perception.panorama import Camera

RECORDED_FILE = "vlm_boxes.json"
_TRUE_SCORE = 0.9


class _RecordedBox(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    label: str
    score: float
    bbox_xyxy: tuple[float, float, float, float]


class _Recording(BaseModel):
    """`labels` were asked for. `views` holds the replies, by the picture's name."""

    labels: list[str]
    views: dict[str, list[_RecordedBox]]


class RecordedBoxes:
    """Replays views/vlm_boxes.json, whose scores stand for a model's marks as they do live.

    Attributes:
        labels: What the recorded detector was asked for.
    """

    name = f"the boxes recorded in {RECORDED_FILE}"

    def __init__(self, posed: PosedScene) -> None:
        self._posed, self._path = posed, posed.folder / RECORDED_FILE
        recording = read_json(self._path, _Recording)
        self.labels, self._boxes = recording.labels, recording.views

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        picture = self._posed.view_of(image).image
        if picture not in self._boxes:
            raise InputError(f"{self._path}: has no boxes for {picture}")
        found = (
            Detection(box.label, box.score, box.bbox_xyxy, partial=box.score == EYES.partial)
            for box in self._boxes[picture]
        )
        return _as_asked(found, labels)


class TrueBoxes:
    """Projects the whole true box of each object in a view's `visible_ids`, hidden parts too."""

    name = "the true boxes, projected"

    def __init__(self, posed: PosedScene) -> None:
        self._posed = posed

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        view = self._posed.view_of(image)
        camera = Camera.at(view.pose(), self._posed.camera_offset)
        found = (
            Detection(item.label, _TRUE_SCORE, outline)
            for item in self._posed.scene.objects
            if item.object_id in view.visible_ids and (outline := camera.project_box(item.box))
        )
        return _as_asked(found, labels)


def _as_asked(found: Iterable[Detection], labels: Sequence[str]) -> list[Detection]:
    """A detector answers in the words that it was given, and leaves out the rest."""
    kept = []
    for item in found:
        fits = {label: noun_match(label, item.label) for label in labels}
        if item.label in fits:
            kept.append(item)
        elif max(fits.values(), default=0.0) >= KIND_OF:
            kept.append(replace(item, label=max(fits, key=fits.__getitem__)))
    return kept
