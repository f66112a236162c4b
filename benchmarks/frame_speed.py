"""Times OWL-ViT on plain frames in each runtime, beside transformers' plain float32 pass.

    python -m benchmarks.frame_speed SOURCE... --labels monitor,cup [--avx2] [--frames 8]

A SOURCE is a picture, or the folder of a ROS 2 bag with JPEG colour frames. The plain pass
stretches a frame to the model's square and runs the library's forward pass, text and all. Every
other row is the whole detector, at 768 pixels unless it says otherwise. OpenVINO's rows need
`pip install -c constraints.txt openvino`. The exit status is 1 if, with --avx2, the default for
such a CPU (int8 at 640 pixels) is under 3 times as fast as the plain pass.
"""

import argparse
import io
import os
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from xiao_hei_vln.perception.detectors.box_model import CLIP, Runtime, pretrained
from xiao_hei_vln.perception.detectors.inputs import read_picture
from xiao_hei_vln.perception.detectors.loading import CPU_MODEL, load_box_model
from xiao_hei_vln.perception.detectors.plain import find_in_frame
from xiao_hei_vln.perception.views import overlaps

TARGET = 3.0
PLAIN, EXACT, OURS = "transformers, float32", "torch, float32", "torch, int8, 640 px"
# torch reads these as it is imported.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def read_frames(source: Path) -> list[np.ndarray]:
    if not source.is_dir():
        return [read_picture(source)]
    from rosbags.highlevel import AnyReader

    with AnyReader([source]) as bag:
        topics = [each for each in bag.connections if each.msgtype.endswith("/CompressedImage")]
        messages = [bag.deserialize(raw, each.msgtype) for each, _, raw in bag.messages(topics)]
    colour = [message for message in messages if "jp" in message.format.lower()]
    return [np.array(Image.open(io.BytesIO(message.data)).convert("RGB")) for message in colour]


def plain_pass(labels: list[str]):
    import torch
    import transformers

    tokenizer = pretrained(transformers.AutoTokenizer, CPU_MODEL)
    model = pretrained(transformers.AutoModelForZeroShotObjectDetection, CPU_MODEL).float().eval()

    @torch.inference_mode()
    def detect(rgb: np.ndarray) -> list:
        square = Image.fromarray(rgb).resize((model.config.vision_config.image_size,) * 2)
        tokens = tokenizer(labels, padding="max_length", return_tensors="pt")
        model(**tokens, pixel_values=Runtime().pixels([np.asarray(square)], *CLIP))
        return []

    return detect


def candidates(labels: list[str], options: argparse.Namespace) -> dict:
    """Each runtime's function from a frame to its detections."""
    models = {
        EXACT: load_box_model(CPU_MODEL, Runtime()),
        "torch, int8": load_box_model(CPU_MODEL, Runtime(int8_frames=True)),
        OURS: load_box_model(CPU_MODEL, Runtime().with_precision("int8")),
    }
    if not options.avx2 and Runtime.cpu().precision == "bfloat16":
        models["torch, bfloat16"] = load_box_model(CPU_MODEL, Runtime("cpu", "bfloat16"))
    if find_spec("openvino") and not options.no_openvino:
        from benchmarks.openvino_encoder import OpenVinoEncoder

        for products in ("float32", "int8", "mlas"):
            model = load_box_model(CPU_MODEL, Runtime())
            model._encoder = OpenVinoEncoder(model._towers.vision_model, products, options.threads)
            models[f"OpenVINO, {products}"] = model
            print(f"OpenVINO, {products}: {model._encoder.kernels()}")
    ours = {name: partial(find_in_frame, model, labels=labels) for name, model in models.items()}
    return {PLAIN: plain_pass(labels), **ours}


def matches(these: list[list], those: list[list], least: float) -> list[float]:
    """For each of `these` from a score of `least`, how far its match's score is. NaN if none."""
    gaps = []
    for found, others in zip(these, those, strict=True):
        for item in (item for item in found if item.score >= least):
            kin = [other for other in others if other.label == item.label]
            boxes = np.array([each.bbox_xyxy for each in (item, *kin)])
            iou = overlaps(boxes[0] / boxes.max(), boxes[1:] / boxes.max())[0][0]
            is_matched = kin and iou.max() > 0.7
            gaps.append(abs(kin[iou.argmax()].score - item.score) if is_matched else np.nan)
    return gaps


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--labels", required=True)
    parser.add_argument("--frames", type=int, default=8, help="the most, evenly spread")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--avx2", action="store_true", help="use no later instruction set")
    parser.add_argument("--no-openvino", action="store_true")
    options = parser.parse_args()
    os.environ.update(AVX2 if options.avx2 else {})
    import torch

    torch.set_num_threads(options.threads)
    frames = [frame for source in options.sources for frame in read_frames(source)]
    if not frames or options.frames < 1:
        parser.error("there are no frames to time")
    frames = frames[:: max(1, len(frames) // options.frames)][: options.frames]
    runtimes = candidates(options.labels.split(","), options)
    seconds, found = ({name: [] for name in runtimes} for _ in range(2))
    # They take turns, so that a change in the machine's load falls on all. The first turn warms up.
    for frame in [frames[0], *frames]:
        for name, detect in runtimes.items():
            started = time.process_time()
            found[name].append(detect(frame))
            seconds[name].append(time.process_time() - started)

    height, width = frames[0].shape[:2]
    print(f"{len(frames)} frames of {width} x {height}, {torch.backends.cpu.get_cpu_capability()}")
    print("Of boxes from 0.14: float32's that are kept, its own that are new, and the scores' gap")
    print(f"{'':22}   CPU s   speed    kept     new     gap")
    speeds = {name: np.median(np.divide(seconds[PLAIN], seconds[name])[1:]) for name in runtimes}
    for name in runtimes:
        row = f"{name:22}{np.median(seconds[name][1:]):8.2f}{speeds[name]:7.2f}x"
        gaps = matches(found[EXACT][1:], found[name][1:], 0.14)
        if name != PLAIN and gaps:
            new = np.isnan(matches(found[name][1:], found[EXACT][1:], 0.14)).sum()
            row += f"{f'{np.isfinite(gaps).sum()}/{len(gaps)}':>8}{new:8}{np.nanmean(gaps):8.3f}"
        print(row)
    return int(options.avx2 and speeds[OURS] < TARGET)


if __name__ == "__main__":
    sys.exit(main())
