"""The agent under stand-in models, behind the real client, on the flat's cases.

    python -m benchmarks.stand_ins random [--id 'flat-1*'] [--seeds 2]   a model at random
    python -m benchmarks.stand_ins slow      the model as the only eyes, instant and then slow
    python -m benchmarks.stand_ins degraded --cases FILE    a small model, against the rules
    python -m benchmarks.stand_ins requests FOLDER    the requests for its vlm_boxes.json

The slow model boxes what the simulated detector finds, and decides by the request's figures. Each
call costs it 12 s: with one look and one decision in flight, that is at most 10 calls a minute.
"""

import argparse
import json
import random
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from tests.models import degraded
from tests.models.boxes import asked_labels, asks_for_boxes, true_boxes
from tests.models.servers import ModelServer
from tests.prompts.chaos import at_random
from tests.prompts.reader import read
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.episode import SimulatedWorld, run_episode
from xiao_hei_vln.evals.core.jsonl import Problems
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.evals.drive.sweep import gather, select
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.mission.clock import CallCosts
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.detection.vlm_detector import VlmDetector
from xiao_hei_vln.runtime import loop
from xiao_hei_vln.runtime.responder import Offline, Responder
from xiao_hei_vln.sim.world import World

SLOW_SECONDS = 12.0


def play_at_random(entry, seed: int) -> dict:
    model = at_random(
        random.Random(f"{entry.case.id} {seed}"), reads_question=len(entry.case.question) % 4 > 0
    )
    with ModelServer("vllm", model) as server:
        settings = server.settings(guess=True, show_images=True)
        result = run_episode(entry.scene, entry.case.question, settings, faults="field", seed=seed)
    late = result.answer is None or result.sim_seconds > settings.time_limit
    return {"calls": len(server.seen), "collisions": result.collisions, "late": int(late)}


class Eyes(VlmDetector):
    """Remembers the frame, so that the server can ask the simulated detector about it."""

    def detect(self, image, labels):
        self.frame = image
        return super().detect(image, labels)


def play_as_eyes(entry, seed: int, seconds: float) -> dict:
    case, world = entry.case, World(entry.scene, faults="field", seed=seed)

    def answer(seen):
        if asks_for_boxes(seen):
            return true_boxes(seen, world.detector.detect(eyes.frame, asked_labels(seen)))
        return read(seen)

    with ModelServer("vllm", answer) as server:
        settings = server.settings(guess=True, qwen_image_long_edge=640)
        simulated = SimulatedWorld(world, case.question, settings)
        offline = Offline(CallCosts(detector=seconds, model=seconds), realistic=False)
        with closing(connect(settings)) as client:
            eyes = Eyes(client)
            with closing(
                Responder(settings, detector=eyes, record=False, offline=offline)
            ) as agent:
                agent.start_clock(0.0)
                output = loop.run(simulated, agent)
    used = world.time
    simulated.come_to_rest(output)
    score = score_case(case, entry.scene, output, track=world.trajectory, seconds=used)
    looks = sum(map(asks_for_boxes, server.seen))
    figures = {"points": score.points, "most": score.max_points, "seconds": used}
    return figures | {
        "late": int(score.late),
        "looks": looks,
        "calls": len(server.seen) - looks - 1,
    }


def play_degraded(entry, seed: int, *, decides: bool) -> dict:
    case, scene, world = entry.case, entry.scene, World(entry.scene, seed=seed)
    decider = degraded.Decider(scene, case, lambda: agent.context.observations.known, case.id)
    with ModelServer("vllm", decider) as server:
        settings = server.settings(
            guess=True, show_images=True, policy="qwen" if decides else "rules"
        )
        simulated = SimulatedWorld(world, case.question, settings)
        eyes, offline = degraded.Eyes(world.detector, case.id), Offline(CallCosts(3.0, 3.0))
        with closing(Responder(settings, detector=eyes, record=False, offline=offline)) as agent:
            agent._resources._prompts = decider
            agent.start_clock(0.0)
            output = loop.run(simulated, agent)
    used = world.time
    simulated.come_to_rest(output)
    score = score_case(case, scene, output, track=world.trajectory, seconds=used)
    figures = {"points": score.points, "most": score.max_points, "seconds": used}
    return figures | {
        "late": int(score.late),
        "collisions": world.collisions,
        "calls": len(server.seen),
    }


def count_requests(folder: Path) -> None:
    recording = json.loads((folder / "vlm_boxes.json").read_text())
    with ModelServer("vllm") as server, closing(connect(server.settings())) as client:
        detector, found = VlmDetector(client), 0
        for name, rows in recording["views"].items():
            boxes = [Detection(row["label"], 1.0, row["bbox_xyxy"]) for row in rows]
            server.answer = lambda seen, boxes=boxes: true_boxes(seen, boxes)
            frame = ImageFrame.from_rgb(np.asarray(Image.open(folder / name).convert("RGB")))
            found += len(detector.detect(frame, recording["labels"]))
    given = sum(map(len, recording["views"].values()))
    print(f"{len(server.seen)} requests, {found} of {given} boxes")


def summarise(title: str, rows: list[dict]) -> None:
    print(f"{title}, {len(rows)} episodes")
    for name in rows[0]:
        column = [row[name] for row in rows]
        print(f"  {name}: sum {sum(column):g}, median {median(column):g}, most {max(column):g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["random", "slow", "degraded", "requests"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--id", action="append", default=[], help="a pattern of case ids")
    parser.add_argument("--cases", action="append", default=[], type=Path)
    parser.add_argument("--only", help="one player's title, such as 'The stand-in'")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    if options.what == "requests":
        return count_requests(options.folder)

    players = {"At random": play_at_random}
    if options.what == "slow":
        players = {
            "Instant": lambda entry, seed: play_as_eyes(entry, seed, 0.0),
            "Slow": lambda entry, seed: play_as_eyes(entry, seed, SLOW_SECONDS),
        }
    if options.what == "degraded":
        players = {
            "The rules": partial(play_degraded, decides=False),
            "The stand-in": partial(play_degraded, decides=True),
        }
    players = {title: play for title, play in players.items() if options.only in (None, title)}
    entries = gather(options.cases, [], None, not options.cases, Problems())
    rows: dict[str, list[dict]] = {title: [] for title in players}
    for entry in select(entries, options.id, [], None):
        for seed in range(options.seeds):
            for title, play in players.items():
                rows[title].append(play(entry, seed))
                print(f"{title}, {entry.case.id} seed {seed}: {rows[title][-1]}", flush=True)
    for title, played in rows.items():
        summarise(title, played)


if __name__ == "__main__":
    main()
