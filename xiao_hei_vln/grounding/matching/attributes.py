"""How well objects fit a colour, judged against the others of their kind."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from xiao_hei_vln.colors import color_name
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows
from xiao_hei_vln.scene_graph import SceneObject

UNKNOWN = 0.6
# How far each measured name answers to an asked one. VLA-3D calls red maroon and blue aqua.
_ALSO = {
    "red": {"maroon": 1.0, "pink": 0.35, "orange": 0.3, "brown": 0.2},
    "maroon": {"red": 0.9, "brown": 0.35, "purple": 0.3},
    "pink": {"red": 0.35, "purple": 0.4, "maroon": 0.25},
    "orange": {"brown": 0.4, "yellow": 0.3, "red": 0.25},
    "brown": {"orange": 0.4, "maroon": 0.35, "olive": 0.25},
    "yellow": {"olive": 0.45, "orange": 0.35},
    "olive": {"green": 0.7, "yellow": 0.4},
    "green": {"olive": 0.9, "aqua": 0.4},
    "aqua": {"blue": 0.7, "green": 0.35},
    "blue": {"navy": 1.0, "aqua": 0.85, "purple": 0.25},
    "navy": {"blue": 0.8},
    "purple": {"pink": 0.4, "navy": 0.25},
    "beige": {"white": 0.6, "brown": 0.55, "yellow": 0.4},
    "black": {"gray": 0.36},
    "white": {"gray": 0.3},
    "gray": {"black": 0.3, "white": 0.3},
    "dark": {"black": 1.0, "navy": 0.9, "maroon": 0.7, "brown": 0.5, "gray": 0.4},
    "pale": {"white": 1.0, "pink": 0.6, "yellow": 0.6, "gray": 0.4},
}
_NEUTRALS = ("black", "gray", "white")
# The exposure is unknown, so a colour is also named half a stop darker and lighter.
_GAINS = ((2**-0.5, 0.25), (1.0, 0.5), (2**0.5, 0.25))


def color_fit(scene: Layout, rows: Rows, color: str, peers: np.ndarray) -> tuple[np.ndarray, bool]:
    """The fit of each row, and whether colour told anything. `peers` marks the sure rows."""
    objects = [scene.objects[row] for row in rows]
    known = np.array([bool(o.color_rgb or o.color_name or o.color_shares) for o in objects])
    fit = np.array([_fit(item, color) for item in objects])
    if color in ("black", "dark", "white", "pale"):
        fit = _by_contrast(objects, fit, peers, color)
    judged = known & peers if (known & peers).any() else known
    best = fit[judged].max(initial=0.0)
    if best < 0.5:
        if _colourless(scene, [objects[i] for i in np.flatnonzero(judged)], color):
            return np.full(len(rows), 0.9), False
        if best >= 0.35:
            # The question implies that something has this colour, and these come nearest.
            fit = np.minimum(fit * 0.7 / best, 1.0)
    return np.where(known, np.maximum(fit, 0.05), UNKNOWN), True


def _affinity(color: str, name: str) -> float:
    name = "gray" if name == "grey" else name
    return 1.0 if name == color else _ALSO.get(color, {}).get(name, 0.0)


def _fit(item: SceneObject, color: str) -> float:
    by_name, trace = _affinity(color, item.color_name or ""), 0.0
    if item.color_shares:
        # A pillow that is 18% red is not a red pillow; one that is a third red is.
        covered = max(
            _affinity(color, name) * min(1.0, max(0.0, (share - 0.15) / 0.25))
            for name, share in item.color_shares.items()
        )
        summed = sum(s for name, s in item.color_shares.items() if _affinity(color, name) > 0.8)
        by_name = max(covered, min(1.0, (summed - 0.15) / 0.25))
        trace = min(0.3, 2 * summed)
    if item.color_rgb is None:
        return max(by_name, trace)
    by_rgb = _rgb_fit(tuple(item.color_rgb), color)
    fit = max(by_rgb, by_name if by_name >= 0.5 else trace)
    return fit * (0.95 + 0.05 * min(by_rgb, by_name))


@lru_cache(maxsize=16384)
def _rgb_fit(rgb: tuple[int, ...], color: str) -> float:
    value, chroma = max(rgb), max(rgb) - min(rgb)
    if color in ("dark", "black"):
        dark = float(np.interp(value, [75, 105, 135], [1, 0.5, 0]))
        return dark if color == "dark" or _is_neutral(rgb) else 0.3 * dark
    if color in ("pale", "white"):
        pale = float(np.interp(value, [120, 175, 210], [0, 0.5, 1]))
        return pale if color == "pale" or _is_neutral(rgb) else 0.2 * pale
    if color == "gray":
        return _is_neutral(rgb) * float(np.interp(value, [35, 80, 185, 240], [0.1, 1, 1, 0.1]))
    fit = sum(weight * _affinity(color, _name(rgb, gain)) for gain, weight in _GAINS)
    slate = min(rgb) == rgb[0] and rgb[2] >= 0.9 * value and chroma > max(12, 0.18 * value)
    return max(fit, 0.42 if slate and color in ("blue", "navy", "aqua") else 0.0)


@lru_cache(maxsize=16384)
def _name(rgb: tuple[int, ...], gain: float) -> str:
    return color_name([min(255.0, channel * gain) for channel in rgb])


def _is_neutral(rgb: tuple[int, ...]) -> bool:
    return _name(rgb, 1.0) in _NEUTRALS or _name(rgb, 0.85) in _NEUTRALS


def _by_contrast(
    objects: list[SceneObject], fit: np.ndarray, peers: np.ndarray, color: str
) -> np.ndarray:
    """`fit` for black or white, corrected by how dark each grey object is beside its peers.

    Lighting shifts every grey, but the black pillows stay the darker ones.
    """
    greys = np.array([bool(o.color_rgb and _is_neutral(tuple(o.color_rgb))) for o in objects])
    if not (greys & peers).any():
        return fit
    level = np.log([max(*(o.color_rgb or (0,)), 55) for o in objects])
    level = level if color in ("black", "dark") else -level
    steps = np.sort(level[greys & peers])
    limit = np.log(115) if color in ("black", "dark") else -np.log(135)
    jumps = np.diff(steps) * (steps[:-1] < limit)
    breaks = np.flatnonzero(jumps >= np.log(1.25))
    if not len(breaks):
        return fit
    extreme = level <= steps[breaks[0]] + jumps[breaks[0]] / 2
    # What is plainly black or white stays so, whatever else is there.
    rest = np.where(fit > 0.88, fit, np.minimum(fit, 0.35))
    return np.where(greys, np.where(extreme, np.maximum(fit, 0.75), rest), fit)


def _colourless(scene: Layout, judged: list[SceneObject], color: str) -> bool:
    """Whether these are all one grey, as in a scene that has no colours."""

    def is_grey(item: SceneObject) -> bool:
        if item.color_rgb is None:
            return item.color_name in (None, "gray", "grey")
        return max(item.color_rgb) - min(item.color_rgb) < 14 and 45 < max(item.color_rgb) < 235

    if not all(map(is_grey, judged)):
        return False
    return (
        color in (*_NEUTRALS, "dark", "pale")
        or not judged
        or all(is_grey(item) for item in scene.objects if item.confidence >= 0.5)
    )
