"""Fits the tracker's weights, and writes perception/mapping/tracking/weights.json.

    python benchmarks/fit_tracker.py CACHE --tours TOURS/fit/* --buildings 300 312

Tours are replayed and generated buildings are driven, with the present weights. Their maps are kept
in CACHE as pickles, so name a folder of your own. Everything in it is then fitted on. The maps
depend on the weights, so after a large change run it twice, with a new CACHE.
"""

from __future__ import annotations

import argparse
import json
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from tracker_examples import Labeller, Recording, driven, replayed
from tracker_models import BeliefProblem, fit_logistic

from xiao_hei_vln.evals.core.cases import iter_cases
from xiao_hei_vln.evals.gate.tours import Tour
from xiao_hei_vln.perception.mapping.tracking.association import MergeCues
from xiao_hei_vln.perception.mapping.tracking.cues import Existence, Naming
from xiao_hei_vln.perception.mapping.tracking.same_object import PairCues
from xiao_hei_vln.perception.mapping.tracking.sensor_model import Record
from xiao_hei_vln.perception.mapping.tracking.weights import FILE, WEIGHTS, Weights
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.scene import Case, Scene

FIELDS = PairCues._fields, MergeCues._fields, Record._fields, Existence._fields, Naming._fields
LOOKS_A_MAP = 8  # how many of a map's looks give examples of pairs


def fit(recordings: Sequence[Recording]) -> Weights:
    labelled = [(Labeller(each), each.detector) for each in recordings if each.moments]
    pairs = [(x, y, name) for each, name in labelled for x, y in each.pairs(LOOKS_A_MAP)]
    # In place, since the cues of a merge are this model's log odds.
    WEIGHTS.pair[:] = fit_logistic(*zip(*pairs, strict=True), PairCues._fields)
    merges = [(x, y, name) for each, name in labelled for x, y in each.merges(LOOKS_A_MAP)]
    merge = fit_logistic(*zip(*merges, strict=True), MergeCues._fields)
    tracks = [(example, name) for each, name in labelled for example in each.tracks()]
    print(f"{len(labelled)} maps: {len(pairs)} pairs, {len(merges)} merges, {len(tracks)} tracks")
    return Weights(WEIGHTS.pair, merge, *BeliefProblem(*zip(*tracks, strict=True)).fit())


def as_json(weights: Weights) -> str:
    """One cue a line."""
    models = []
    for model, names, values in zip(Weights._fields, FIELDS, weights, strict=True):
        rows = zip(names, (np.round(values.astype(float), 2) + 0.0).tolist(), strict=True)
        lines = ",\n".join(f'    "{name}": {json.dumps(value)}' for name, value in rows)
        models.append(f'  "{model}": {{\n{lines}\n  }}')
    return "{\n" + ",\n".join(models) + "\n}\n"


def episodes(seeds: Iterable[int], files: Sequence[Path]) -> Iterator[tuple[Scene, Case]]:
    """Each building's count, references and first instruction, and then the files' cases."""
    for seed in seeds:
        scene, cases = generate(seed, lived_in=True)
        yield from ((scene, case) for case in cases[:4])
    for path in files:
        yield from ((scene, case) for case, scene in iter_cases(path))


def keep(path: Path, record: Callable[[], Iterable[Recording]]) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(list(record())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--tours", type=Path, nargs="*", default=[])
    parser.add_argument("--buildings", type=int, nargs=2, default=(0, 0), metavar=("FIRST", "END"))
    parser.add_argument("--cases", type=Path, nargs="*", default=[], help="more to drive")
    parser.add_argument("--leave-out", metavar="ROOM", help="fit without this room's maps")
    parser.add_argument("--out", type=Path, default=FILE)
    options = parser.parse_args()
    for tour in map(Tour, options.tours):
        for name in tour.detectors:
            keep(options.cache / f"{tour.folder.name}.{name}.pkl", partial(replayed, tour, name))
    for number, (scene, case) in enumerate(episodes(range(*options.buildings), options.cases)):
        name = case.id.replace(":", "-")
        keep(options.cache / f"{name}.pkl", partial(driven, scene, case, number))
    kept = (pickle.loads(path.read_bytes()) for path in sorted(options.cache.glob("*.pkl")))
    recordings = [each for some in kept for each in some if each.room != options.leave_out]
    options.out.write_text(as_json(fit(recordings)), encoding="utf-8")


if __name__ == "__main__":
    main()
