"""A tour: posed views of one room, its questions, and each detector's boxes for each question.

It is a folder that `PosedScene` reads, with `cases.jsonl` and `boxes/<detector>/` added.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from xiao_hei_vln.detection import Detection, Detector
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.gate.questions import make_questions
from xiao_hei_vln.evals.perception.benchmark import Seen, nouns_of
from xiao_hei_vln.evals.perception.boxes import RECORDED_FILE, RecordedBoxes
from xiao_hei_vln.evals.perception.views import CachedDetector, PosedScene
from xiao_hei_vln.files import write_atomically
from xiao_hei_vln.messages import ImageFrame, VLMInput
from xiao_hei_vln.scenes.scene import Case
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.furnished.stage import FurnishedStage
from xiao_hei_vln.sim.sensors.detector import SimDetector
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.solids.stage import Stage

VISION_MODEL = "vision-model"  # the detector whose boxes are in the views' folder
_CASES = "cases.jsonl"
_LEAST_VIEWS = 2  # in which an object is plain to see, for a question to rest on it


@dataclass(frozen=True)
class Tour:
    folder: Path

    @cached_property
    def posed(self) -> PosedScene:
        return PosedScene.load(self.folder)

    @cached_property
    def snapshots(self) -> list[VLMInput]:
        return list(self.posed.snapshots())

    @cached_property
    def cases(self) -> list[Case]:
        lines = (self.folder / _CASES).read_text(encoding="utf-8").splitlines()
        return [Case(**json.loads(line)) for line in lines]

    @property
    def detectors(self) -> list[str]:
        """The names under which boxes have been recorded."""
        recorded = sorted(path.name for path in self.folder.glob("boxes/*"))
        return recorded + [VISION_MODEL] * (self.folder / "views" / RECORDED_FILE).exists()

    def write_cases(self, counts: int, references: int, given: Sequence[Case] = ()) -> None:
        """The `given` cases, and more that are made from what the views show."""
        views = Counter(i for view in self.posed.views for i in view.visible_ids)
        visible = {object_id for object_id, count in views.items() if count >= _LEAST_VIEWS}
        cases = [*given, *make_questions(self.posed.scene, counts, references, visible)]
        write_atomically(self.folder / _CASES, [json.dumps(asdict(c)) + "\n" for c in cases])

    def record(self, name: str, build: Callable[[], Detector]) -> None:
        """Ask a detector for each question's nouns in each view. What is recorded already stays."""
        detector = CachedDetector(build, self.folder / "boxes" / name)
        for snapshot in self.snapshots:
            assert snapshot.image
            for labels in dict.fromkeys(map(nouns_of, self.cases)):
                detector.detect(snapshot.image, labels)

    def replay(self, name: str) -> Iterator[tuple[Case, tuple[str, ...], list[Seen]]]:
        """Each case, the labels asked for, and the snapshots with their recorded boxes."""

        def unrecorded() -> Detector:
            raise InputError(f"{self.folder}: {name} has no boxes for a question; record it again")

        detector: Detector = CachedDetector(unrecorded, self.folder / "boxes" / name)
        if name == VISION_MODEL:
            detector = RecordedBoxes(self.posed)
        for case in self.cases:
            labels = nouns_of(case)
            shots = ((each, each.image) for each in self.snapshots if each.image)
            yield case, labels, [(each, detector.detect(image, labels)) for each, image in shots]

    def simulated_detector(self, stage: Stage | FurnishedStage, faults: Faults) -> Detector:
        poses: dict[float, Pose] = {
            each.tick_time.to_seconds(): (view.x, view.y, view.yaw)
            for each, view in zip(self.snapshots, self.posed.views, strict=True)
        }
        return SimDetector(stage, Camera(stage, Faults()), faults, poses.__getitem__)


class FirstLook:
    """The default CPU detector without its zoomed second look, which differs with each question.

    The first look's image features are kept in `cache`, so each further question costs little.
    """

    def __init__(self, cache: Path) -> None:
        from xiao_hei_vln.perception.detectors import box_model, loading

        runtime = box_model.Runtime.cpu()
        self.name = loading.default_model(runtime)
        self._model = loading.load_box_model(self.name, runtime, cache)

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        from xiao_hei_vln.perception.detectors.panoramic import find_objects

        return find_objects(self._model, image.rgb().copy(), labels, second_looks=0)
