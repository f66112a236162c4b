"""A room with three red boxes, a model that sees only red, and a `vllm` that serves that model."""

import os
import sys
import time
from pathlib import Path

from scipy import ndimage

from tests.models.boxes import as_call, asks_for_boxes, picture
from tests.models.servers import ModelServer
from tests.prompts.reader import read

QUESTION, RIGHT_COUNT = "How many boxes are there?", 3
ROOM = """\
0 2 0 -0.05 7 5 0.1 0 "floor" "gray"
1 2 0 2.75 7 5 0.1 0 "ceiling" "white"
2 2 -2.5 1.35 7 0.12 2.7 0 "wall" "white"
3 2 2.5 1.35 7 0.12 2.7 0 "wall" "white"
4 -1.5 0 1.35 0.12 5 2.7 0 "wall" "white"
5 5.5 0 1.35 0.12 5 2.7 0 "wall" "white"
6 1.8 1.9 0.35 0.6 0.6 0.7 0 "box" "red"
7 2.6 -1.9 0.35 0.6 0.6 0.7 0 "box" "red"
8 4.9 0.4 0.35 0.6 0.6 0.7 0 "box" "red"
"""


def see_red(seen):
    """It boxes each patch of red in the picture that it is sent, and otherwise does as told."""
    if not asks_for_boxes(seen):
        return read(seen)
    red, green, _ = picture(seen).astype(int).transpose(2, 0, 1)
    height, width = red.shape
    patches = ndimage.find_objects(ndimage.label(red > 1.8 * green + 20)[0])
    boxes = [
        ("box", x.start / width, y.start / height, x.stop / width, y.stop / height)
        for y, x in patches
        if min(x.stop - x.start, y.stop - y.start) > 8
    ]
    return as_call(seen, boxes)


def vllm_program(*, loading_seconds=0, dies_after_looks=None):
    """Beside it, requests.txt lists the tools of each request. One that has died stays dead."""
    return (
        f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        f"from tests.ros.stand_in import serve\nserve({loading_seconds}, {dies_after_looks})\n"
    )


def install_vllm(program, **behaviour):
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(vllm_program(**behaviour))
    program.chmod(0o755)


def serve(loading_seconds, dies_after_looks):
    folder, looks = Path(sys.argv[0]).parent, []
    print("Environment:", dict(os.environ), "\nStarted.", flush=True)  # so a key would be seen
    if (folder / "died").exists():
        sys.exit("RuntimeError: No CUDA GPUs are available")

    def answer(seen):
        if asks_for_boxes(seen):
            if len(looks) == dies_after_looks:
                (folder / "died").touch()
                os._exit(1)
            looks.append(seen)
        with (folder / "requests.txt").open("a") as requests:
            print(*seen.tools, file=requests)
        return see_red(seen)

    time.sleep(loading_seconds)
    port, context = (int(sys.argv[sys.argv.index(f) + 1]) for f in ("--port", "--max-model-len"))
    with ModelServer("vllm", answer, models=[sys.argv[2]], key=None, context=context, port=port):
        time.sleep(3600)
