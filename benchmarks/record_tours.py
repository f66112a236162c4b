"""Records the gate's tours: views, questions and every detector's boxes.

    python benchmarks/record_tours.py TOURS --data DATA

It takes about an hour on one core, nearly all of it in OWL-ViT, and goes on where it was stopped.
Rooms go to TOURS/fit, TOURS/check or TOURS/challenge. Without DATA, only the generated ones.
"""

from __future__ import annotations

import argparse
import shutil
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from xiao_hei_vln.evals.core.cases import iter_cases
from xiao_hei_vln.evals.gate.rooms import single_room
from xiao_hei_vln.evals.gate.tours import FirstLook, Tour
from xiao_hei_vln.evals.perception.boxes import RECORDED_FILE
from xiao_hei_vln.evals.perception.furnish import make_views
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.load import load_scene
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.settings import load_settings
from xiao_hei_vln.sim.faults import PROFILES, Faults
from xiao_hei_vln.sim.furnished.stage import furnished_stage

GENERATED = {"fit": range(100, 116), "check": range(200, 210)}
SCANNED = {
    "fit": {"00238-j6fHrce9pHR": (7, 8, 17), "5q7pvUzZiYa": (1,)},
    "check": {"00238-j6fHrce9pHR": (0, 18), "5q7pvUzZiYa": (2, 15)},
}
REAL_VIEWS = "livingroom_3"
OTHER_SCENES = ("loft", "home_building_1")
VISION_MODEL_BOXES = Path(__file__).parent / "vision_model_boxes"
OWL = "owl-vit"


def rooms(data: Path | None) -> Iterator[tuple[str, Scene]]:
    for split, seeds in GENERATED.items():
        yield from ((split, generate(seed, 1, lived_in=True)[0]) for seed in seeds)
        for name, regions in SCANNED[split].items() if data else ():
            house = load_scene(data / "homes" / name)
            yield from ((split, single_room(house, region)) for region in regions)
    for name in OTHER_SCENES if data else ():
        yield "challenge", load_scene(data / "scenes" / name)


def given_cases(data: Path, scene: str) -> list[Case]:
    cases = (case for path in sorted(data.glob("*.jsonl")) for case, _ in iter_cases(path))
    return [c for c in cases if c.scene == scene and c.type != "instruction_following"]


def record(out: Path, data: Path | None, detectors: Sequence[str], only: Sequence[str]) -> None:
    furniture = load_settings().furniture_dir
    owl = cache(lambda: FirstLook(out / "features"))
    for number, (split, scene) in enumerate(rooms(data)):
        tour = Tour(out / split / scene.name.replace(":", "-"))
        if only and scene.name not in only:
            continue
        if not (tour.folder / "cases.jsonl").exists():
            make_views(scene, tour.folder, furniture=furniture)
            tour.write_cases(4, 4, given_cases(data, scene.name) if data else ())
        if (boxes := VISION_MODEL_BOXES / f"{tour.folder.name}.json").exists():
            shutil.copy(boxes, tour.folder / "views" / RECORDED_FILE)
        for name in detectors:
            if name in PROFILES:
                stage, faults = furnished_stage(scene, 0, furniture), Faults(name, seed=number)
                detector = tour.simulated_detector(stage, faults)
                tour.record(name, lambda detector=detector: detector)
            elif split != "challenge":
                tour.record(name, owl)
        print(tour.folder, flush=True)
    if data and (not only or REAL_VIEWS in only):
        tour = Tour(out / "challenge" / REAL_VIEWS)
        if not tour.folder.exists():
            shutil.copytree(data / "scenes" / REAL_VIEWS, tour.folder)
            tour.write_cases(8, 8, given_cases(data, REAL_VIEWS))
        if OWL in detectors:
            tour.record(OWL, owl)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, help="the challenge's scenes and the scanned houses")
    parser.add_argument(
        "--detectors", nargs="*", default=[*PROFILES, OWL], choices=[*PROFILES, OWL]
    )
    parser.add_argument("--only", nargs="+", default=[], metavar="ROOM")
    options = parser.parse_args()
    record(options.out, options.data, options.detectors, options.only)


if __name__ == "__main__":
    main()
