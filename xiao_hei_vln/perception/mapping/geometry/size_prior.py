"""How well a measured box suits a name, against everyday things in general."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.language.dimensions import FORMS
from xiao_hei_vln.language.lexicon import forms_of


@dataclass(frozen=True)
class ShapeConfig:
    """Tuples go by length, width, height and height of the underside.

    Attributes:
        slack: Metres added before the logarithm, since a centimetre either way says nothing.
        noise: The standard deviation of a good box's logarithms.
        unseen: What a box of quality 0 adds to that where part of the thing may be hidden: on the
            small side for its sizes, and on the high side for its underside.
        tail: Degrees of freedom of the Student distribution.
        limit: No shape counts for more than these log odds, either way.
        unlisted: The log odds for a name with no listed form, which is no fault of the object.
        misnamed: Standard deviations past which a name says nothing about a thing's depth.
        solid: Metres of depth from which a thing stands out from a wall.
    """

    slack: tuple[float, ...] = (0.04, 0.06, 0.04, 0.3)
    noise: tuple[float, ...] = (0.12, 0.25, 0.1, 0.12)
    unseen: tuple[float, ...] = (0.7, 1.2, 0.7, 0.7)
    tail: float = 5.0
    limit: float = 6.0
    unlisted: float = 1.0
    misnamed: float = 3.5
    solid: float = 0.05


CONFIG = ShapeConfig()

_RANGES = np.log(np.array([form[1:] for form in FORMS]) + np.array(CONFIG.slack)[:, None])
_MIDDLES = _RANGES.mean(axis=2)
_SPREADS = np.hypot((_RANGES[..., 1] - _RANGES[..., 0]) / 3.5, CONFIG.noise)
_HIDDEN_SIDE = np.array([-1, -1, -1, 1])


def measures(box: Box, floor_z: float) -> np.ndarray:
    """The logarithms by which shapes are compared."""
    width, length = sorted(box.size[:2])
    return np.log(np.add([length, width, box.size[2], max(box.bottom - floor_z, 0)], CONFIG.slack))


def size_log_odds(measured: np.ndarray, quality: float, labels: Sequence[str]) -> np.ndarray:
    """For each label, the log odds that the shape gives it."""
    misses = measured - _MIDDLES
    wide = np.hypot(_SPREADS, (1 - quality) * np.array(CONFIG.unseen))
    misses /= np.where(misses * _HIDDEN_SIDE > 0, wide, _SPREADS)
    density = (1 + misses**2 / CONFIG.tail) ** (-(CONFIG.tail + 1) / 2) / (_SPREADS + wide)
    likelihood = density.prod(axis=1)
    ratios = _mixtures(tuple(labels)) @ likelihood / likelihood.mean()
    odds = np.log(ratios, out=np.full(len(labels), CONFIG.unlisted), where=ratios > 0)
    return np.clip(odds, -CONFIG.limit, CONFIG.limit)


class Depth(NamedTuple):
    """What to expect of a footprint's shorter side, in metres.

    Attributes:
        square: Whether it is about as long as the longer side.
    """

    usual: float
    least: float
    most: float
    square: bool


def expected_depth(label: str, width: float, height: float) -> Depth | None:
    """For a thing that looks this wide and high. None if that says that the name is wrong."""
    rows = list(forms_of(label))
    slack = np.array(CONFIG.slack)
    seen = np.log(np.array([width, height]) + slack[[0, 2]])
    # Seen from any side, it looks no narrower than its shorter side.
    across = np.clip(seen[0], _MIDDLES[rows, 1], _MIDDLES[rows, 0])
    misses = np.hypot(
        (seen[0] - across) / _SPREADS[rows, 0], (seen[1] - _MIDDLES[rows, 2]) / _SPREADS[rows, 2]
    )
    if not rows or misses.min() > CONFIG.misnamed:
        return None
    weights = np.exp(-0.5 * misses**2)
    length, usual = np.exp(np.average(_MIDDLES[rows, :2], 0, weights)) - slack[:2]
    least, most = np.exp(np.average(_RANGES[rows, 1], 0, weights)) - slack[1]
    scaled = np.clip(usual * np.sqrt(width / length), least, most)
    return Depth(float(scaled), float(least), float(most), bool(usual > 0.85 * length))


def is_solid(label: str) -> bool:
    """Whether no such thing is flat enough to lie in the plane of a wall."""
    return min((FORMS[row].width[0] for row in forms_of(label)), default=0.0) >= CONFIG.solid


@lru_cache(maxsize=256)
def _mixtures(labels: tuple[str, ...]) -> np.ndarray:
    weights = np.zeros((len(labels), len(FORMS)))
    for row, label in zip(weights, labels, strict=True):
        row[list(forms_of(label))] = 1
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
