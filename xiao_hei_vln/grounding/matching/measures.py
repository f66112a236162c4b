"""How well objects fit a word for size, shape or state, judged against the others of their kind."""

from __future__ import annotations

from typing import get_args

import numpy as np

from xiao_hei_vln.grounding.spatial import relations
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows, ramp
from xiao_hei_vln.language.task import SHAPES, Size


def size_measure(scene: Layout, rows: Rows, size: str) -> np.ndarray:
    """A logarithm that grows as the word applies more."""
    long, short = 2 * scene.half_long[rows], 2 * scene.half_short[rows]
    if size in ("dark", "light"):
        colors = [scene.objects[row].color_rgb or (128, 128, 128) for row in rows]
        measure = np.reshape(colors, (-1, 3)) @ (0.3, 0.59, 0.11) + 30
    elif size in ("big", "small"):
        # The largest face, so that a picture's thickness does not count.
        measure = np.sqrt(long * np.maximum(short, scene.height[rows]))
    elif size in ("tall", "short"):
        measure = scene.height[rows]
        if size == "short" and len(rows) and np.ptp(np.log(measure + 0.01)) < 0.15:
            measure = long  # Of two sofas of one height, the short one is the less long.
    elif size in ("high", "low"):
        measure = np.maximum(scene.z[rows], 0) + 0.3
    else:
        measure = long
    sign = -1 if size in ("small", "short", "narrow", "low", "dark") else 1
    return sign * np.log(np.maximum(measure, 0.01))


def size_fit(scene: Layout, rows: Rows, size: str, peers: np.ndarray) -> np.ndarray:
    """Where each stands between the least and the most of its kind. All fit if they are alike."""
    measure = size_measure(scene, rows, size)
    among = measure[peers] if peers.any() else measure
    least, most = among.min(), among.max()
    if most - least < 0.05:
        return np.ones(len(rows))
    graded = np.interp(ramp(measure, least, most), [0, 0.4, 0.65, 1], [0.1, 0.35, 0.8, 1])
    return 1 - (1 - graded) * min(1.0, (most - least) / 0.3)


def quality_fit(scene: Layout, rows: Rows, word: str, peers: np.ndarray) -> tuple[np.ndarray, bool]:
    """The fit of each row, and whether the word could be judged. `peers` marks the sure rows."""
    labelled = np.array([word in scene.objects[row].label.split() for row in rows])
    if labelled.any():
        return np.where(labelled, 1.0, 0.35), True
    if word in get_args(Size):
        return size_fit(scene, rows, word, peers), True
    if word in SHAPES:
        return _shape_fit(scene, rows, word, peers)
    if word in ("empty", "cluttered"):
        load = _load(scene, rows)
        if word == "empty":
            return np.where(load == 0, 1.0, 0.3 + 0.15 / (load + 1)), True
        return 0.3 + 0.7 * load / max(load.max(), 1), bool(load.any())
    if word in ("lone", "grouped"):
        others = rows[peers][:200]
        gaps = np.where(rows[:, None] == others, np.inf, scene.gap(rows[:, None], others))
        gap = gaps.min(axis=1, initial=10.0) / np.maximum(scene.radius[rows], 0.2)
        lone = gap / (gap + 1.5)
        fit = 0.15 + (lone if word == "lone" else 1 - lone)
        return fit / fit[peers if peers.any() else slice(None)].max(), True
    if word in ("open", "opened", "closed", "shut") and len(scene.walls):
        # A door that stands at an angle to its wall is open. One that does not may still be.
        wall = scene.walls[scene.gap_xy(rows[:, None], scene.walls).argmin(axis=1)]
        askew = np.abs(scene.cos[rows] * scene.sin[wall] - scene.sin[rows] * scene.cos[wall])
        ajar = ramp(askew, 0.15, 0.4) * scene.is_any("door")[rows]
        return 1 - 0.35 * (1 - ajar if word.startswith("open") else ajar), False
    return np.ones(len(rows)), False


def _shape_fit(scene: Layout, rows: Rows, shape: str, peers: np.ndarray) -> tuple[np.ndarray, bool]:
    """A box tells oblong from the others. Round against square takes a look at the corners."""
    length, flat = 2 * scene.half_long[rows], scene.is_flat[rows]
    breadth = np.where(flat, scene.height[rows], 2 * scene.half_short[rows])
    oblong = ramp(np.abs(np.log((length + 0.01) / (breadth + 0.01))), 0.12, 0.4)
    measured = [scene.objects[row].roundness for row in rows]
    roundness = np.array([np.nan if value is None else value for value in measured])
    roundness[np.isnan(roundness) & scene.with_trait("round")[rows]] = 0.8
    known = ~np.isnan(roundness)
    if shape == "round":
        fit = np.where(known, 0.1 + 0.9 * roundness, 1 - 0.75 * oblong)
    else:
        # People call a somewhat oblong table square, if the other one is round.
        sides = 1 - 0.6 * oblong if shape == "square" else 0.4 + 0.6 * oblong
        fit = np.where(known, (1 - 0.85 * roundness) * np.maximum(sides, 0.7), sides)
    unsure = peers & ~known & (oblong < 0.5) & (shape != "rectangular")
    return fit, int(unsure.sum()) < 2


def _load(scene: Layout, rows: Rows) -> np.ndarray:
    """How many things are on each."""
    things = np.flatnonzero(scene.present & ~scene.is_structure & (scene.bottom > 0.1))
    if not len(things):
        return np.zeros(len(rows))
    near = things[scene.nearby(rows, things, limit=20)[:, :20]]
    return ((relations.on(scene, near, rows[:, None]) > 0.6) & (near != rows[:, None])).sum(axis=1)
