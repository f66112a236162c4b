"""Seeded episodes in which a sensor, a doorway or the model fails at a random time.

    python -m benchmarks.failures [--first 0] [--count 200] [--workers 2] [--verbose]

Each asks one of the bundled flat's questions, in the boxes world. An episode is a violation if:

- the robot stays within 0.3 m of one place for over 30 s while it could act. It cannot while a
  sensor or the detector is out. A blocked doorway or a failing model is no excuse;
- it drives over 1 m on a dead sensor. That counts from the last good message of the pose, the
  terrain or the lidar. Images may be 3 s apart, so the camera's counts from 3 s after its last;
- the answer is wrong or missing, and its rationale does not name the failure. If it does not, the
  episode is run again without the failure, and an answer that is wrong then too is counted apart.

The model is a scripted one on loopback. The exit status is 1 if there is any violation.
"""

import argparse
import logging
import math
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from tests.graph.broken_sensors import FIELDS, BrokenSensor
from tests.models.servers import ModelServer, Raw, Seen
from tests.prompts.reader import read
from xiao_hei_vln import Detection, Responder, Settings, open_scene
from xiao_hei_vln.episode import SimulatedWorld
from xiao_hei_vln.errors import DetectorError
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.scenes.catalog import bundled_cases
from xiao_hei_vln.sim.world import World

MOST_STILL_SECONDS, STILL_METRES, MOST_BLIND_METRES = 30.0, 0.3, 1.0
CAMERA_GAP_SECONDS = 3.0
TIME_LIMIT = 150.0  # enough for the flat, and a failure that lasts is waited out until then
STAMPS = ("silent", "repeated", "frozen", "old", "future", "backwards")
MODES = {
    "pose": STAMPS,
    "terrain": STAMPS,
    "lidar": STAMPS,
    "camera": ("silent", "repeated", "frozen", "black"),
    "doorway": ("blocked",),
    "detector": ("error",),
    "model": ("error", "nonsense"),
}
PARTS = list(MODES)
FLAT = open_scene("flat")
DOORS = [thing.box for thing in FLAT.objects if thing.label == "door frame"]


@dataclass(frozen=True)
class Failure:
    part: str
    mode: str
    start: float
    end: float


@dataclass(frozen=True)
class Episode:
    seed: int
    case: str
    failure: Failure
    happened: bool
    right: bool
    rationale: str
    seconds: float
    still_seconds: float
    blind_metres: float
    collisions: int
    cpu_seconds: float
    wrong_anyway: bool = False

    @property
    def is_unexplained(self) -> bool:
        named = re.search(rf"\b{self.failure.part}\b", self.rationale)
        return self.happened and not (self.right or named or self.wrong_anyway)

    def violations(self) -> list[str]:
        checks = {
            f"stood still for {self.still_seconds:.0f} s": self.still_seconds > MOST_STILL_SECONDS,
            f"drove {self.blind_metres:.1f} m blind": self.blind_metres > MOST_BLIND_METRES,
            "wrong, and the failure is not named": self.is_unexplained,
        }
        return [words for words, broken in checks.items() if broken]

    def __str__(self) -> str:
        failure = self.failure
        return (
            f"seed {self.seed}, {self.case}, {failure.part} {failure.mode} from {failure.start} to "
            f"{failure.end} s: {'right' if self.right else 'wrong'} at {self.seconds} s, still "
            f"{self.still_seconds} s, blind {self.blind_metres:.2f} m. {self.rationale}"
        )


def draw_failure(seed: int) -> Failure:
    """Parts and their modes take turns. One failure in five lasts for good."""
    dice, (turn, index) = random.Random(f"failure {seed}"), divmod(seed, len(PARTS))
    part = PARTS[index]
    start = dice.randrange(4, 24) / 2
    length = math.inf if dice.random() < 0.2 else dice.randrange(5, 45)
    return Failure(part, MODES[part][(turn + index) % len(MODES[part])], start, start + length)


class Saboteur:
    """Makes one part fail. It is also the agent's detector, and answers for its model."""

    def __init__(self, world: World, failure: Failure, seed: int) -> None:
        self.world, self.failure, self.happened = world, failure, False
        self._door, self._shut = random.Random(f"door {seed}").choice(DOORS), False

    def fails(self, part: str) -> bool:
        now = part == self.failure.part and self.failure.start <= self.world.time < self.failure.end
        self.happened |= now
        return now

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        if self.fails("detector"):
            raise DetectorError("out of memory")
        return self.world.detector.detect(image, labels)

    def answer(self, seen: Seen) -> object:
        if not self.fails("model"):
            return read(seen)
        return "Let me think." if self.failure.mode == "nonsense" else Raw(404, {"error": "gone"})

    def move_door(self) -> None:
        """Nobody steps into a doorway that the robot is about to enter."""
        has_room = self._shut or self._door.distance_xy(self.world.pose[:2]) > 1.0
        if (shut := has_room and self.fails("doorway")) != self._shut:
            self.world.put_obstacles([self._door] if shut else [])
            self._shut = shut


@contextmanager
def settings_for(saboteur: Saboteur) -> Iterator[Settings]:
    if saboteur.failure.part != "model":
        yield Settings(_env_file=None, guess=True, time_limit=TIME_LIMIT)
        return
    with ModelServer("ollama", saboteur.answer) as server:
        yield server.settings(guess=True, time_limit=TIME_LIMIT)


def play(seed: int, failure: Failure) -> Episode:
    began, case = time.process_time(), random.Random(f"case {seed}").choice(bundled_cases())
    world = World(FLAT, seed=seed)
    saboteur, answer = Saboteur(world, failure, seed), None
    sensor = BrokenSensor(failure.part, failure.mode) if failure.part in FIELDS else None
    with settings_for(saboteur) as settings:
        simulated = SimulatedWorld(world, case.question, settings)
        agent = Responder(settings, detector=saboteur, record=False, offline=simulated.offline)
        while not agent.is_done() and (snapshot := simulated.sense()):
            saboteur.move_door()
            if sensor:
                snapshot = sensor.show(snapshot, broken=saboteur.fails(failure.part))
            output = agent.respond(snapshot)
            simulated.act(output, final=agent.is_done())
            answer = output if agent.is_done() else None
        agent.close()
    seconds = world.time
    simulated.come_to_rest(answer)
    track = np.array(world.trajectory)
    score = score_case(case, FLAT, answer, track=track, seconds=seconds)
    return Episode(
        seed=seed,
        case=case.id,
        failure=failure,
        happened=saboteur.happened,
        right=score.full or (score.iou is not None and score.points > 0),
        rationale=(answer and answer.rationale) or "",
        seconds=seconds,
        still_seconds=longest_standstill(track[track[:, 0] <= seconds], failure),
        blind_metres=metres_blind(track, failure) if sensor else 0.0,
        collisions=world.collisions,
        cpu_seconds=time.process_time() - began,
    )


def longest_standstill(track: np.ndarray, failure: Failure) -> float:
    """`track` is rows of t, x, y."""
    disabling = failure.part not in ("doorway", "model")
    longest, (since, *place) = 0.0, track[0].tolist()
    for seconds, *xy in track.tolist():
        excused = disabling and failure.start <= seconds < failure.end
        if excused or math.dist(xy, place) > STILL_METRES:
            since, place = seconds, xy
        longest = max(longest, seconds - since)
    return longest


def metres_blind(track: np.ndarray, failure: Failure) -> float:
    """The last good message came one tick before the failure's start."""
    start = failure.start - 0.5 + (CAMERA_GAP_SECONDS if failure.part == "camera" else 0.0)
    blind = track[(track[:, 0] >= start) & (track[:, 0] <= failure.end), 1:]
    return float(np.hypot(*np.diff(blind, axis=0).T).sum())


def run(seed: int) -> Episode:
    logging.disable(logging.WARNING)
    episode = play(seed, draw_failure(seed))
    if episode.is_unexplained:
        unharmed = play(seed, replace(episode.failure, start=math.inf))
        return replace(episode, wrong_anyway=not unharmed.right)
    return episode


def summarise(episodes: list[Episode]) -> None:
    print("part      episodes  failure came  right  wrong anyway  violations  still, s  blind, m")
    for part in PARTS:
        if some := [each for each in episodes if each.failure.part == part]:
            counts = Counter[str]()
            for each in some:
                counts.update(came=int(each.happened), right=int(each.right))
                counts.update(anyway=int(each.wrong_anyway), bad=int(bool(each.violations())))
            print(
                f"{part:9} {len(some):8} {counts['came']:13} {counts['right']:6} "
                f"{counts['anyway']:13} {counts['bad']:11} "
                f"{max(each.still_seconds for each in some):9.1f} "
                f"{max(each.blind_metres for each in some):9.2f}"
            )
    cpu = np.mean([each.cpu_seconds for each in episodes])
    print(f"{sum(e.collisions for e in episodes)} collisions; {cpu:.1f} CPU seconds an episode")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="print every episode")
    options = parser.parse_args()
    if options.first < 0 or min(options.count, options.workers) < 1:
        parser.error("--first must be 0 or more, and --count and --workers 1 or more")
    episodes = []
    with ProcessPoolExecutor(options.workers) as pool:
        for episode in pool.map(run, range(options.first, options.first + options.count)):
            episodes.append(episode)
            if broken := episode.violations():
                print(f"VIOLATION ({'; '.join(broken)}): {episode}", flush=True)
            elif options.verbose:
                print(episode, flush=True)
    summarise(episodes)
    return int(any(episode.violations() for episode in episodes))


if __name__ == "__main__":
    sys.exit(main())
