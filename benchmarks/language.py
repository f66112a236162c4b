"""How often the rules understand a question, on true boxes.

python benchmarks/language.py [--data DIR] [--seeds FIRST LAST] [--write CASES.jsonl]

The descriptions in benchmarks/descriptions/ were written and labelled by a model, about the scenes
of the benchmark data. The grammar was developed on tuned.jsonl, and never on held_out.jsonl.
"""

from __future__ import annotations

import argparse
import json
import os
from dataclasses import asdict
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.load import load_scene
from xiao_hei_vln.scenes.scene import Case, Scene

DESCRIPTIONS = Path(__file__).parent / "descriptions"


def is_right(case: Case, scene: Scene) -> bool:
    try:
        task = parse_question(case.question)
    except InputError:
        return False
    if task.kind != case.type:
        return False
    parts = solve(task, scene.objects).parts
    chosen = [[each.object_ids[0] for each in part.chosen] for part in parts]
    if case.type == "numerical":
        return bool(len(chosen[0]) == case.answer)
    if case.type == "object_reference":
        return chosen == [[case.answer["object_id"]]]
    return chosen == [ids for step in case.answer["steps"] for ids in step.values()]


def report(name: str, pairs: list[tuple[Case, Scene]]) -> None:
    print(f"{name}: {sum(is_right(*pair) for pair in pairs)} of {len(pairs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("XIAO_HEI_DATA"))
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1099))
    parser.add_argument("--write", type=Path, help="save the generated cases, for eval drive")
    options = parser.parse_args()

    seeds = range(options.seeds[0], options.seeds[1] + 1)
    generated = [generate(seed, spatial=True) for seed in seeds]
    pairs = [(case, scene) for scene, cases in generated for case in cases]
    report("generated, about rooms and sides", pairs)
    if options.write:
        options.write.write_text("".join(json.dumps(asdict(case)) + "\n" for case, _ in pairs))
    if options.data is None:
        print("descriptions: not run, since neither --data nor XIAO_HEI_DATA names their scenes")
        return
    scenes = {path.name: load_scene(path) for path in (options.data / "scenes").iterdir()}
    scenes["scan"] = load_scene(options.data / "vla3d")
    for file in sorted(DESCRIPTIONS.glob("*.jsonl")):
        cases = [Case(**json.loads(line)) for line in file.read_text().splitlines()]
        report(f"descriptions, {file.stem}", [(case, scenes[case.scene]) for case in cases])


if __name__ == "__main__":
    main()
