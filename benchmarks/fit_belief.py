"""Fits the weights in perception/mapping/belief.py, and prints them.

    python benchmarks/fit_belief.py ROOM... --detections cache/

Each ROOM is a folder of posed views, seen through the real detector. Generated scenes are also
driven under each fault profile, so that the weights suit detectors good and bad. Every third room
or scene is first left out, to show how well the weights carry over.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import expit, log_expit

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.evals.cases import iter_cases
from xiao_hei_vln.evals.perception.benchmark import build_map
from xiao_hei_vln.evals.perception.boxes import RECORDED_FILE, RecordedBoxes
from xiao_hei_vln.evals.perception.views import CachedDetector, PosedScene
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.language.lookalikes import detector_labels
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.perception.detectors.local import LocalDetector
from xiao_hei_vln.perception.mapping.cues import Cues, Existence, Naming
from xiao_hei_vln.perception.mapping.object_map import ObjectMap
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.settings import Settings

PADDING = 0.1  # metres, so that thin things can overlap
LEAST_IOU = 0.2
LEAST_PART = 0.5  # the share of a rightly named box that must lie in the true one
PENALTY = 3e-4
# Generated furniture keeps to its usual sizes more than real furniture does, and there is far more
# of it. Left alone, the fit lets the shape overrule the detector too readily.
# It would also let a neat box outweigh misses, and suit one detector's scores too closely.
PRIOR = {"near_share": 3.0, "suits": 0.5, "quality": 1.7, "missed": -1.8, "outshone": -1.8}
PRIOR_PENALTY = 0.1
SHELL = ("wall", "floor", "ceiling", "unknown")


@dataclass(frozen=True)
class Example:
    """`right` marks the right ones of the cues' labels, and then "none of these"."""

    source: str
    scene: str
    cues: Cues
    exists: bool
    right: np.ndarray


def examples_of(
    objects: ObjectMap,
    truth: Sequence[SceneObject],
    source: str,
    scene: str,
    boxes: Mapping[int, Box] | None = None,
) -> Iterator[Example]:
    """The map's objects as they stand, matched one to one with the true ones."""
    found, cues = objects.objects(), objects.cues()
    truth = [item for item in truth if item.label not in SHELL]
    true_boxes = [_padded(item.box) for item in truth]
    worth = np.zeros((len(found), len(truth)))
    for row, item in enumerate(found):
        box, own = _padded((boxes or {}).get(item.object_id, item.box)), cues[item.object_id]
        given = [name for name, cue in zip(own.labels, own.naming, strict=True) if cue[0]]
        for column, true in enumerate(true_boxes):
            if np.abs(np.subtract(box.center, true.center)).max() > max(*box.size, *true.size):
                continue
            iou = box.iou(true)
            inside = iou * (1 + true.volume / box.volume) / (1 + iou)
            named = any(noun_match(name, truth[column].label) >= KIND_OF for name in given)
            if iou >= LEAST_IOU or (named and (inside >= LEAST_PART or iou >= LEAST_IOU / 2)):
                worth[row, column] = iou + 0.3 * named + 0.02 * len(item.seen_from)
    pairs = zip(*linear_sum_assignment(worth, maximize=True), strict=True)
    matched = {row: truth[column] for row, column in pairs if worth[row, column]}
    for row, item in enumerate(found):
        own = cues[item.object_id]
        right = _right_names(own.labels, matched[row].label if row in matched else "")
        yield Example(source, scene, own, row in matched, right)


def _padded(box: Box) -> Box:
    return replace(box, size=tuple(side + PADDING for side in box.size))


def _right_names(labels: Sequence[str], true: str) -> np.ndarray:
    """The closest names. Where even those are loose, "none of these" is right as well."""
    fits = np.array([noun_match(label, true) for label in labels])
    return np.append((fits == fits.max()) & (fits > 0.5), fits.max() < KIND_OF)


class Problem:
    """The examples as arrays. Each source of boxes counts alike, however many examples it gave."""

    def __init__(self, examples: Sequence[Example]) -> None:
        sources = [each.source for each in examples]
        shares = {source: sources.count(source) * len(set(sources)) for source in set(sources)}
        self.weights = np.array([1 / shares[source] for source in sources])
        self.existence = np.array([each.cues.existence for each in examples])
        self.exists = np.array([each.exists for each in examples])
        none_of_these = np.zeros((1, len(Naming._fields)))
        self.naming = np.vstack([part for e in examples for part in (e.cues.naming, none_of_these)])
        self.right = np.concatenate([each.right for each in examples])
        self.owner = np.repeat(np.arange(len(examples)), [len(each.right) for each in examples])
        self.real_name = np.concatenate([np.append(e.right[:-1] | True, False) for e in examples])

    def predict(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log odds that each exists, and the probability of each row of `naming` if it does."""
        first, second = np.split(weights, [len(Existence._fields)])
        odds = np.exp(self.naming @ second)
        return self.existence @ first, odds / np.bincount(self.owner, odds)[self.owner]

    def loss(self, weights: np.ndarray) -> float:
        """That of the answer that matters: it is such a thing, or it is nothing asked for."""
        exists, names = self.predict(weights)
        named = np.bincount(self.owner, names * self.right * self.real_name)
        other = 1 - expit(exists) * np.bincount(self.owner, names * self.real_name)
        unasked = np.bincount(self.owner, self.right * ~self.real_name) > 0
        joint = np.log(expit(exists) * named * self.exists + other * unasked + 1e-12)
        # Alone, that would not say which of the two models a false object is the business of.
        apart = log_expit(np.where(self.exists, exists, -exists))
        return float(-self.weights @ (joint + 0.3 * apart))

    def fit(self) -> np.ndarray:
        names = [*Existence._fields, *Naming._fields]
        start = np.array([PRIOR.get(name, 0.0) for name in names])
        penalty = np.where(start, PRIOR_PENALTY, PENALTY)
        return minimize(
            lambda w: self.loss(w) + penalty @ (w - start) ** 2, start, method="L-BFGS-B"
        ).x


def report(examples: Sequence[Example]) -> np.ndarray:
    left_out = sorted({each.scene for each in examples})[::3]
    trial = Problem([each for each in examples if each.scene not in left_out] or examples).fit()
    weights = Problem(examples).fit()
    for source in sorted({each.source for each in examples}):
        if tests := [e for e in examples if e.source == source and e.scene in left_out]:
            problem = Problem(tests)
            losses = f"{problem.loss(trial):.3f} left out, {problem.loss(weights):.3f} fitted on"
            print(f"{source}: {len(tests)} objects, loss {losses}")
    first, second = np.split(weights.round(2), [len(Existence._fields)])
    print(Existence(*first.tolist()), Naming(*second.tolist()), sep="\n")
    return weights


def posed_examples(folder: Path, detections: Path) -> Iterator[Example]:
    """With all of the room's labels, with each question's nouns, and with any recorded boxes."""
    posed, owl = PosedScene.load(folder), CachedDetector(LocalDetector, detections)
    files = [*folder.glob("cases.jsonl"), *folder.parents[1].glob("*.jsonl")]
    cases = [case for file in files for case, _ in iter_cases(file) if case.scene == folder.name]
    nouns = {
        tuple(detector_labels(parse_question(case.question)))
        for case in cases
        if case.type != "instruction_following"
    }
    runs: list[tuple[str, Detector, Sequence[str]]] = [("all labels", owl, posed.labels)]
    runs += [("own nouns", owl, labels) for labels in sorted(nouns)]
    if (posed.folder / RECORDED_FILE).exists():
        runs.append(("recorded", recorded := RecordedBoxes(posed), recorded.labels))
    pixels = "furnished" if (folder / "CREDITS.txt").exists() else "real"
    snapshots = list(posed.snapshots())
    for source, detector, labels in runs:
        seen = [(each, detector.detect(each.image, labels)) for each in snapshots if each.image]
        objects = build_map(posed, seen, labels)
        yield from examples_of(objects, posed.scene.objects, f"{pixels}, {source}", folder.name)


def driven_examples(seed: int, faults: str, world: str) -> Iterator[Example]:
    scene, cases = generate(seed)
    for case in cases:
        if case.type != "instruction_following":
            result = run_episode(
                scene, case.question, Settings(), faults=faults, seed=seed, world=world
            )
            boxes = {item.object_id: item.box for item in result.objects}  # in the scene's frame
            yield from examples_of(
                result.space.maps.objects, scene.objects, "simulated", scene.name, boxes
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path, nargs="*")
    parser.add_argument("--detections", type=Path, default=Path("detections"))
    parser.add_argument("--first-scene", type=int, default=5010)
    parser.add_argument("--scenes", type=int, default=8)
    options = parser.parse_args()
    examples = [each for room in options.rooms for each in posed_examples(room, options.detections)]
    for seed in range(options.first_scene, options.first_scene + options.scenes):
        examples += [
            *driven_examples(seed, "field", "boxes"),
            *driven_examples(seed, "robot", "furnished"),
        ]
    report(examples)


if __name__ == "__main__":
    main()
