"""CPU time of the parser and the solver. Run: python benchmarks/grounding.py

Exits with status 1 if a target is missed.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import MAX_QUESTION_CHARS, parse_question
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene

# The number of objects, and the most that the median question may take, in ms.
TARGETS = {60: 5, 400: 50, 4000: 500}
PARSE_TARGET = 1000
AWKWARD = ("on the cup ", "the closest cup ", "with a pen and ", "( ", "red ", "xqzt ", "not ")
AWKWARD += ("big red ", "tallest ", "the left ", "facing the bed, ", "2 m ", "it is ")


def milliseconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) * 1000 / repeats


def tiled_flat(count: int) -> list[SceneObject]:
    """Copies of the bundled flat, side by side."""
    flat = open_scene(None).objects
    objects = []
    for index in range(count):
        copy, item = index // len(flat), flat[index % len(flat)]
        x, y, z = item.box.center
        box = replace(item.box, center=(x + 20 * (copy % 8), y + 20 * (copy // 8), z))
        objects.append(replace(item, object_id=index, box=box))
    return objects


def main() -> int:
    questions = [case.question for case in bundled_cases()]
    first = milliseconds(partial(parse_question, "a cup"))
    print(f"first parse, with the grammar's build: {first:.0f} ms")
    parses = [milliseconds(partial(parse_question, question), 5) for question in questions]
    print(f"parse: median {np.median(parses):.1f} ms")
    worst = max(
        milliseconds(partial(parse_question, (opening + piece * 2000)[:MAX_QUESTION_CHARS]))
        for piece in AWKWARD
        for opening in ("Find the lamp ", "Go to the lamp ")
    )
    print(f"parse, worst of 2,000 awkward characters: {worst:.0f} ms (target {PARSE_TARGET})")
    met = worst <= PARSE_TARGET
    tasks = [parse_question(question) for question in questions]
    for count, target in TARGETS.items():
        objects = tiled_flat(count)
        times = [milliseconds(partial(solve, task, objects), 5) for task in tasks]
        median, slowest = np.median(times), max(times)
        print(
            f"solve, {count} boxes: median {median:.1f} ms (target {target}), worst {slowest:.1f}"
        )
        met &= median <= target
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
