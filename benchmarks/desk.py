"""The questions on a bag of real photographs with depth, through a detector or a model's boxes.

    python -m benchmarks.desk DATA/rgbd_desk [--model-boxes]

desk_boxes.jsonl has a line for each frame. It is model-labelled, by a strong vision model that
saw the frames and a list of nouns, and neither the questions nor their answers.
"""

import argparse
import json
import math
from contextlib import closing
from pathlib import Path

from xiao_hei_vln import Detection, Responder, load_settings
from xiao_hei_vln.evals.replay.world import RecordedWorld
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.mission.replay import Replay
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.bag_reader import BagReader
from xiao_hei_vln.ros.rgbd.bag import RgbdBag
from xiao_hei_vln.runtime import loop
from xiao_hei_vln.runtime.responder import Offline

SCORES = {"": 0.9, "hidden": 0.6, "unsure": 0.3}


class RecordedBoxes:
    takes_plain_frames = True

    def __init__(self, stamps: list[float]) -> None:
        lines = Path(__file__).with_name("desk_boxes.jsonl").read_text().splitlines()
        self._boxes = dict(zip(stamps, map(json.loads, lines), strict=True))

    def detect(self, image, labels):
        found = []
        for name, *box in self._boxes[image.header.seconds]:
            noun, _, remark = name.partition(" (")
            label = max(labels, key=lambda each: noun_match(each, noun))
            score = min(score for word, score in SCORES.items() if word in remark)
            if noun_match(label, noun) >= KIND_OF:
                found.append(Detection(label, score, tuple(box), partial="hidden" in remark))
        return found


def is_right(answer, truth) -> bool:
    if answer.kind == "numerical":
        return answer.value == truth
    return math.dist(answer.center.as_tuple(), truth["center"]) <= truth["radius"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model-boxes", action="store_true")
    options, settings = parser.parse_args(), load_settings(robot="rgbd", guess=True)
    snapshots = list(RgbdBag(BagReader(options.folder / "bag"), RosNames()).snapshots())
    if options.model_boxes:
        detector = RecordedBoxes([each.image.header.seconds for each in snapshots])
    else:
        detector = LocalDetector(precision=settings.perception_precision)
    cases = [json.loads(line) for line in (options.folder / "cases.jsonl").read_text().splitlines()]
    right = 0
    for case in cases:
        offline = Offline(replay=Replay())
        with closing(
            Responder(settings, detector=detector, record=False, offline=offline)
        ) as agent:
            agent.start_clock(0)
            world = RecordedWorld(
                snapshots, case["question"], has_terrain=True, on_end=agent.end_recording
            )
            answer = loop.run(world, agent)
        right += (passed := is_right(answer, case["answer"]))
        print("right" if passed else "WRONG", case["question"], getattr(answer, "value", ""))
    print(f"{right} of {len(cases)}")


if __name__ == "__main__":
    main()
