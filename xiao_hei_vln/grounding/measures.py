"""How well objects fit a word for size, judged against the others of their kind."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.layout import Layout, Rows, ramp


def size_measure(scene: Layout, rows: Rows, size: str) -> np.ndarray:
    """A logarithm that grows as the word applies more."""
    long, short = 2 * scene.half_long[rows], 2 * scene.half_short[rows]
    if size in ("big", "small"):
        # The largest face, so that a picture's thickness does not count.
        measure = np.sqrt(long * np.maximum(short, scene.height[rows]))
    elif size in ("tall", "short"):
        measure = scene.height[rows]
    elif size in ("high", "low"):
        measure = np.maximum(scene.z[rows], 0) + 0.3
    else:
        measure = long
    sign = -1 if size in ("small", "short", "narrow", "low") else 1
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
