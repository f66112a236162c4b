"""Times the local detector beside a plain run of the same model, and compares their 2D recall.

    python -m benchmarks.detector SCENE [--views even] [--model NAME] [--precision int8]

SCENE is a folder with views/views.json. The plain run is the library's own forward pass in
float32, on eight 70 degree views one after another, keeping every box from a score of 0.1.
"""

import argparse
import statistics
import time
from collections import Counter
from pathlib import Path

import torch
import transformers

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.evals.perception.benchmark import SUBSETS
from xiao_hei_vln.evals.perception.stages import detected_ids
from xiao_hei_vln.evals.perception.views import PosedScene
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.perception.detectors.box_model import CLIP, Proposals, Runtime
from xiao_hei_vln.perception.detectors.inputs import read_panorama
from xiao_hei_vln.perception.detectors.loading import CPU_MODEL
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.perception.views import ring

PLAIN_THRESHOLD = 0.1


class Plain:
    """`text_seconds` is the CPU time in the text tower, which a cache alone would save."""

    def __init__(self, name: str) -> None:
        self._runtime = Runtime(Runtime.best().device)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(name)
        self._model = model.float().eval().to(self._runtime.device)
        self.text_seconds = 0.0
        text = getattr(model, model.config.model_type).text_model
        text.register_forward_pre_hook(lambda *_: self._count(-1))
        text.register_forward_hook(lambda *_: self._count(1))

    def _count(self, sign: int) -> None:
        self.text_seconds += sign * time.process_time()

    @torch.inference_mode()
    def detect(self, image: ImageFrame, labels: list[str]) -> list[Detection]:
        # Padded as the library's processor does it.
        tokens = self._tokenizer(labels, padding="max_length", return_tensors="pt")
        found = []
        for view in ring(8, 70.0, self._model.config.vision_config.image_size):
            pixels = self._runtime.pixels([view.render(image.rgb())], *CLIP)
            output = self._model(**tokens.to(self._runtime.device), pixel_values=pixels)
            result = Proposals.from_centres(output.pred_boxes[0], output.logits[0].sigmoid())
            found += [
                Detection(labels[scores.argmax()], float(scores.max()), view.box_to_panorama(box))
                for box, scores in zip(result.boxes * view.size, result.scores, strict=True)
                if scores.max() >= PLAIN_THRESHOLD
            ]
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scene", type=Path)
    parser.add_argument("--views", choices=SUBSETS, default="even")
    parser.add_argument("--model", default=CPU_MODEL, help="an OWL-ViT or OWLv2 model")
    parser.add_argument("--precision", choices=["float32", "bfloat16", "int8"])
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    posed = PosedScene.load(options.scene)
    views, truth = posed.views[SUBSETS[options.views]], posed.scene.objects
    visible = Counter(number for view in views for number in set(view.visible_ids))
    wanted = {number for number, times in visible.items() if times >= 2}
    frames = [ImageFrame.from_rgb(read_panorama(posed.folder / view.image)) for view in views]
    plain, ours = Plain(options.model), LocalDetector(options.model, precision=options.precision)
    ours.detect(frames[0], posed.labels)  # Loads the model, and embeds the labels.

    detectors = {"plain": plain, "ours": ours}
    rows: dict[str, list] = {name: [] for name in detectors}
    # They take turns, so that a change in the machine's load falls on both.
    for view, frame in zip(views, frames, strict=True):
        camera = Camera.at(view.pose(), posed.camera_offset)
        for name, detector in detectors.items():
            wall, cpu = time.perf_counter(), time.process_time()
            found = detector.detect(frame, posed.labels)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            if detector is ours:
                found = [item for item in found if item.score >= ours.believable_score]
            rows[name].append((wall, cpu, len(found), detected_ids(found, camera, truth)))
            print(f"{view.image} {name}: {cpu:.1f} s of CPU, {len(found)} boxes", flush=True)

    runtime = Runtime.best().with_precision(options.precision)
    print(f"\n{runtime}; {len(wanted)} objects plain in two of {len(views)} views")
    print("        wall s   CPU s   boxes    real  recall")
    for name, some in rows.items():
        wall, cpu, boxes, real = zip(*some, strict=True)
        means = "".join(f"{statistics.mean(column):8.1f}" for column in (wall, cpu, boxes))
        recall = len(wanted & set().union(*real)) / max(len(wanted), 1)
        print(f"{name:6}{means}{sum(map(len, real)) / max(sum(boxes), 1):8.0%}{recall:8.0%}")
    print(f"The plain run spent {plain.text_seconds / len(views):.1f} s a panorama on text.")


if __name__ == "__main__":
    main()
