"""CPU time to generate and to parse scenes, and the mix of generated questions."""

import time

import numpy as np

from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.load import parse_object_list

SEEDS = 200


def timed(work, *args):
    start = time.process_time()
    return work(*args), 1000 * (time.process_time() - start)


def main() -> None:
    generated, times = zip(*(timed(generate, seed) for seed in range(SEEDS)), strict=True)
    sizes = [len(scene.objects) for scene, _ in generated]
    print(f"{SEEDS} scenes: median {np.median(times):.0f} ms, {min(sizes)} to {max(sizes)} objects")
    (large, _), spent = timed(generate, 0, 40)
    print(f"40 rooms: {spent:.0f} ms, {len(large.objects)} objects")

    targets = [s.objects[c.answer["object_id"]].box for s, cases in generated for c in cases[1:3]]
    thin = [box for box in targets if min(box.size) <= 0.06]
    high = sum(box.bottom > 0.85 for box in thin)
    print(f"{len(targets)} references: {len(thin)} thin or flat, {high} of those above the camera")
    routes = [case.answer for _, cases in generated for case in cases[3:]]
    passages = sum(any("between" in step for step in route["steps"]) for route in routes)
    keep_outs = sum(bool(route["avoid"]) for route in routes)
    print(f"{len(routes)} instructions: {passages} with a passage, {keep_outs} with a keep-out")

    lines = [f'{i} 1.25 -5.44 2.95 0.34 0.17 0.01 3.14 "wall lamp" "gray"' for i in range(400)]
    parses = [timed(parse_object_list, lines, "list")[1] for _ in range(100)]
    print(f"An object list of 400 lines: median {np.median(parses):.1f} ms")


if __name__ == "__main__":
    main()
