"""Spatial relations as scores from 0 to 1, where 0.5 and over means that one holds.

They follow what people say rather than strict box tests, and widen for boxes that are only partly
seen. Lengths are in metres.
"""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.spatial.layout import Layout, Rows, ramp

_MOST_PAIRS = 2000  # for tracing lines over the floor plan


def on(scene: Layout, item: Rows, base: Rows) -> np.ndarray:
    """Resting on top, or held within the box as a pillow is by a sofa's and a book by a shelf's."""
    beyond = scene.outside(base, scene.x[item], scene.y[item])
    over = ramp(
        beyond / (1 + 1.5 * scene.box_uncertainty[base] + 0.5 * scene.box_uncertainty[item]),
        0.36,
        0.0,
    )
    slack = 0.15 * np.maximum(scene.box_uncertainty[item], scene.box_uncertainty[base])
    rise = scene.bottom[item] - scene.top[base]
    resting = ramp(rise - slack, 0.42, 0.08) * ramp(rise + slack, -0.25, -0.08)
    resting *= ramp(scene.z[item] - scene.z[base], -0.03, 0.0)
    raised = ramp(scene.bottom[item] - scene.bottom[base], 0.02, 0.12)
    # Perception often misses legs, and then a seat's box begins where its pillows do.
    raised = np.maximum(
        raised, ramp(scene.bottom[base], 0.1, 0.25) * (scene.box_uncertainty[base] > 0)
    )
    within = (rise < 0) * raised * ramp(scene.z[item] - scene.bottom[base], 0.0, 0.05)
    under_top = scene.is_any("table", "desk")[base] & (scene.top[item] < scene.top[base] - 0.05)
    smaller = ramp(scene.radius[item] / (scene.radius[base] + 0.1 + 2 * slack), 2.2, 1.2)
    return over * np.maximum(resting, within * np.where(under_top, 0.55, 0.92)) * smaller


def inside(scene: Layout, item: Rows, holder: Rows) -> np.ndarray:
    over = ramp(scene.outside(holder, scene.x[item], scene.y[item]), 0.3, 0.02)
    sunk = ramp(scene.bottom[item] - scene.top[holder], 0.12, -0.02)
    sunk = sunk * ramp(scene.bottom[item] - scene.bottom[holder], -0.25, -0.08)
    return np.maximum(over * sunk, 0.45 * on(scene, item, holder))


def above(scene: Layout, upper: Rows, lower: Rows) -> np.ndarray:
    """How well `upper` is over `lower`.

    A flat thing need only be in line with it: a picture is above a sofa that stands a little way
    out from its wall.
    """
    higher = ramp(scene.z[upper] - scene.top[lower], -0.2, 0.1)
    higher = higher * ramp(scene.z[upper] - scene.z[lower], 0.0, 0.1)
    clear = 0.75 + 0.25 * ramp(scene.bottom[upper] - scene.top[lower], -0.3, 0.05)
    same_storey = ramp(scene.gap_z(upper, lower), 3.4, 1.8)
    slack = 0.15 * np.maximum(scene.box_uncertainty[upper], scene.box_uncertainty[lower])
    beyond = np.minimum(
        scene.outside(lower, scene.x[upper], scene.y[upper]),
        scene.outside(upper, scene.x[lower], scene.y[lower]),
    )
    along, across = scene.separation(upper, lower)
    shorter = 2 * np.minimum(scene.half_long[upper], scene.half_long[lower]) + 0.01
    fronting = ramp((slack - along) / shorter, -0.1, 0.5) * ramp(across - slack, 1.0, 0.3)
    flat = scene.half_short[upper] < np.minimum(0.16, scene.half_long[upper] / 2)
    aligned = np.where(flat, fronting, ramp(beyond - slack, 0.65, 0.1))
    tucked = ramp(beyond, 0.2, 0.0) * ramp(scene.top[upper] - scene.top[lower], -0.02, 0.1)
    tucked *= ramp(scene.bottom[lower] - scene.bottom[upper], 0.2, 0.08)
    tucked *= scene.radius[upper] > scene.radius[lower]
    score = np.maximum(higher * clear * aligned, 0.9 * tucked) * same_storey
    return score * same_side(scene, upper, lower)


def below(scene: Layout, lower: Rows, upper: Rows) -> np.ndarray:
    return above(scene, upper, lower)


def near(scene: Layout, first: Rows, second: Rows) -> np.ndarray:
    apart = 0.85 * scene.gap(first, second) + 0.15 * scene.distance(first, second)
    score = np.interp(apart, [0, 0.6, 1.2, 1.8, 3, 10], [1, 0.88, 0.52, 0.28, 0.1, 0])
    return score * same_side(scene, first, second)


def having(scene: Layout, item: Rows, owner: Rows) -> np.ndarray:
    """For "the table with the lamp": on it, in it, or failing that beside it."""
    held = np.maximum(on(scene, item, owner), inside(scene, item, owner))
    return np.maximum(held, 0.6 * near(scene, item, owner))


def between(scene: Layout, item: Rows, first: Rows, second: Rows) -> np.ndarray:
    """In the corridor that joins the two, and the better the shorter and straighter that is."""
    (x0, y0), (x1, y1) = _end_point(scene, first, item), _end_point(scene, second, item)
    dx, dy = x1 - x0, y1 - y0
    length = np.maximum(np.hypot(dx, dy), 1e-6)
    ux, uy = dx / length, dy / length
    px, py = scene.x[item] - x0, scene.y[item] - y0
    along, aside = px * ux + py * uy, np.abs(py * ux - px * uy)
    part = np.clip(along / length, 0, 1)
    width = (1 - part) * _half_width(scene, first, ux, uy) + part * _half_width(
        scene, second, ux, uy
    )
    width = width + scene.reach(item, -uy, ux)
    inward = ramp(np.minimum(along, length - along) / np.minimum(length, 1.5), -0.02, 0.15)
    in_line = ramp((aside - width) / (0.3 + 0.12 * length), 1, 0)
    in_line = in_line * (1 - 0.2 * ramp(aside / (width + 0.3), 0, 1))
    level = ramp(np.minimum(scene.gap_z(item, first), scene.gap_z(item, second)), 2.4, 1.2)
    beside = inward * in_line * level * np.interp(length, [1, 5, 12], [1, 0.85, 0.55])
    # A table is not between the cup that stands on it and something else.
    for end in (first, second):
        beside = beside * np.where(scene.outside(item, scene.x[end], scene.y[end]) > 0, 1, 0.5)
    rise, fall = scene.z[item] - scene.z[first], scene.z[second] - scene.z[item]
    stacked = (rise * fall > 0) * ramp(np.minimum(np.abs(rise), np.abs(fall)), 0.05, 0.2)
    stacked = stacked * ramp(length, 0.8, 0.4) * ramp(np.hypot(px, py), 0.8, 0.4)
    # Even a poor fit is ranked, by the detour that it makes.
    detour = np.hypot(px, py) + np.hypot(px - dx, py - dy) - length
    return np.maximum(np.maximum(beside, 0.8 * stacked), 0.15 / (1 + detour + 0.1 * length))


def _half_width(scene: Layout, end: Rows, ux: np.ndarray, uy: np.ndarray) -> np.ndarray:
    return np.where(scene.is_any("wall")[end], 0.3, scene.reach(end, -uy, ux))


def _end_point(scene: Layout, end: Rows, item: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Its centre, or for a wall the point abreast of the item."""
    if not (is_wall := scene.is_any("wall")[end]).any():
        return scene.x[end], scene.y[end]
    along = scene.offset(end, scene.x[item], scene.y[item])[0] * is_wall
    along = along.clip(-scene.half_long[end], scene.half_long[end])
    return scene.x[end] + along * scene.cos[end], scene.y[end] + along * scene.sin[end]


def on_surface(scene: Layout, item: Rows, surface: str) -> np.ndarray:
    """On the floor, wall or ceiling, none of which the map need hold."""
    slack = 0.2 * scene.box_uncertainty[item]
    if surface == "floor":
        height = scene.bottom[item]
        for floor in np.flatnonzero(scene.is_any("floor") & (scene.top > 1.5)).tolist():  # upstairs
            above = scene.z[item] > scene.top[floor]
            above &= scene.outside(np.array(floor), scene.x[item], scene.y[item]) == 0
            height = np.where(above, scene.bottom[item] - scene.top[floor], height)
        return ramp(height - slack, 0.35, 0.1)
    if surface == "ceiling":
        return ramp(scene.top[item] + slack, 1.9, 2.4) * ramp(scene.bottom[item], 1.0, 1.5)
    flat = (scene.half_short[item] < 0.08 + slack / 2) & (scene.height[item] > 0.08)
    raised = np.maximum(ramp(scene.bottom[item], 0.3, 0.9), 0.7 * flat * (scene.top[item] > 1.5))
    score = raised * np.where(flat, 1.0, 0.7)
    bases = np.flatnonzero((scene.half_short > 0.12) & (scene.top < 2.2) & scene.present)
    bases = bases[~scene.is_any("wall", "unknown")[bases] & ~scene.is_place[bases]]
    if len(bases):
        base = bases[scene.nearby(item, bases)]
        standing = on(scene, item[:, None], base) * (base != item[:, None])
        score = score * (1 - 0.7 * ramp(standing.max(axis=1), 0.6, 0.9))
    return score


def same_side(scene: Layout, first: Rows, second: Rows) -> np.ndarray:
    """Low where a wall parts the two."""
    first, second = np.broadcast_arrays(first, second)
    parted = np.zeros(first.shape, bool)
    if len(scene.walls) and first.size:
        places = scene.nearby(first.ravel(), scene.walls)
        wall = scene.walls[places].reshape(*first.shape, -1)
        along_1, across_1 = scene.offset(wall, scene.x[first, None], scene.y[first, None])
        along_2, across_2 = scene.offset(wall, scene.x[second, None], scene.y[second, None])
        out = np.minimum(np.abs(across_1), np.abs(across_2)) > scene.half_short[wall]
        spanned = np.maximum(np.abs(along_1), np.abs(along_2)) < scene.half_long[wall]
        parted |= ((across_1 * across_2 < 0) & out & spanned).any(axis=-1)
    elif np.count_nonzero(close := scene.gap_xy(first, second) < 3) <= _MOST_PAIRS:
        parted[close] |= scene.parted(first[close], second[close])
    return np.where(parted, 0.4, 1.0)
