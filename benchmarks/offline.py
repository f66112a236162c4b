"""Time and peak memory of `eval predict` and `eval score` on large ground-truth files.

Runs the real commands on a quarter of the rows and then on all of them. Exits 1 if either needs
1 GB, or if four times the rows take more than five times as long.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SUPPORTS = ["table", "desk", "cabinet", "shelf", "nightstand", "stool", "sofa", "bed"]
THINGS = ["cup", "book", "vase", "bowl", "lamp", "bottle", "clock", "pillow"]
MAX_MEGABYTES = 1000


def make_scene(rng: random.Random, objects: int) -> list[str]:
    """Furniture on a grid, with three things on each piece."""
    lines: list[str] = []
    for number in range(objects):
        piece, slot = divmod(number, 4)
        x, y = 3.0 * (piece % 10), 3.0 * (piece // 10)
        if slot == 0:
            shape, label = f"{x} {y} 0.4 1.4 0.8 0.8", rng.choice(SUPPORTS)
        else:
            x, y = x + 0.4 * (slot - 2), y + rng.uniform(-0.2, 0.2)
            shape, label = f"{x:.2f} {y:.2f} 0.9 0.15 0.15 0.2", rng.choice(THINGS)
        lines.append(f'{number} {shape} 0.00 "{label}" "{rng.choice(["brown", "white"])}"')
    return lines


def write_rows(path: Path, rows: int, scenes: int, objects: int) -> None:
    """The scenes take turns, which is the worst order for a cache. The keys are arbitrary."""
    rng = random.Random(0)
    with path.open("w") as file:
        for number in range(rows):
            thing, support = rng.choice(THINGS), rng.choice(SUPPORTS)
            row: dict[str, object] = {
                "scene": f"scene_{number % scenes}",
                "object_list": make_scene(random.Random(number % scenes), objects),
                "type": "numerical",
                "question": f"How many {thing}s are on a {support}?",
                "answer": 3,
            }
            if rng.random() < 0.5:
                question = f"Find the {thing} on the {support} closest to a {rng.choice(THINGS)}."
                row |= {"type": "object_reference", "question": question}
                row["answer"] = {"object_id": 1, "label": thing}
            file.write(json.dumps(row) + "\n")


def measure(*args: object) -> tuple[float, float]:
    """A command's CPU seconds and peak megabytes."""
    command = [sys.executable, "-m", "xiao_hei_vln", "eval", *map(str, args)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--scenes", type=int, default=15)
    parser.add_argument("--objects", type=int, default=400)
    options = parser.parse_args()
    seconds, peak = [], 0.0
    with tempfile.TemporaryDirectory() as folder:
        gt, pred = Path(folder, "gt.jsonl"), Path(folder, "pred.jsonl")
        for rows in (options.rows // 4, options.rows):
            write_rows(gt, rows, options.scenes, options.objects)
            predict = measure("predict", "--gt", gt, "--out", pred, "--responder", "perception")
            score = measure("score", "--gt", gt, "--pred", pred, "--report", folder)
            print(
                f"{rows:>6} rows ({gt.stat().st_size / 1e6:.0f} MB): "
                f"predict {predict[0]:.1f} s, {predict[1]:.0f} MB; "
                f"score and report {score[0]:.1f} s, {score[1]:.0f} MB"
            )
            seconds.append(predict[0] + score[0])
            peak = max(peak, predict[1], score[1])
    growth = seconds[1] / seconds[0]
    print(f"4 times the rows took {growth:.1f} times as long; the peak was {peak:.0f} MB")
    sys.exit(int(growth > 5 or peak >= MAX_MEGABYTES))


if __name__ == "__main__":
    main()
