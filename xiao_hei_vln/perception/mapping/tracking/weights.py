"""The fitted weights of the tracker's models. benchmarks/fit_tracker.py writes weights.json."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

FILE = Path(__file__).with_name("weights.json")


class Weights(NamedTuple):
    """Log odds for one unit of each cue, in the order of the cues' fields.

    Attributes:
        pair: For `same_object.PairCues`.
        merge: For `association.MergeCues`.
        kind: `sensor_model.Record` x kinds of detector.
        existence, naming: `cues.Existence` and `cues.Naming` x kinds of detector.
    """

    pair: np.ndarray
    merge: np.ndarray
    kind: np.ndarray
    existence: np.ndarray
    naming: np.ndarray


_STORED = json.loads(FILE.read_text(encoding="utf-8"))
WEIGHTS = Weights(*(np.array(list(_STORED[name].values())) for name in Weights._fields))
