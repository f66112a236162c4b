"""Where the listener stands and looks, which decides what is left and what is in front."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.grounding.matching.fit import HOLDS, Fit
from xiao_hei_vln.grounding.spatial.fronts import Fronts, left_of, unit
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows

_STAND_BACK = 2.0  # metres from what is faced


class Viewer(NamedTuple):
    """`stated`: the question says so, and it is not only assumed."""

    xy: np.ndarray
    ahead: np.ndarray
    stated: bool = False

    def towards(self, side: str) -> np.ndarray:
        """The direction in which things are more to that side. The front is the viewer's end."""
        left = left_of(self.ahead)
        return {"left": left, "right": -left, "front": -self.ahead, "behind": self.ahead}[side]

    def own(self, side: str) -> np.ndarray:
        """The direction of the viewer's own left, right, front or back."""
        return self.towards(side) * (1 if side in ("left", "right") else -1)


def robot_viewer(scene: Layout) -> Viewer:
    yaw = scene.robot_yaw
    return Viewer(np.array(scene.robot_xy), np.array([math.cos(yaw), math.sin(yaw)]))


def meant(scene: Layout, anchor: Fit, subjects: Rows) -> Rows:
    """Which objects "the door" or "the windows" means: those that fit, and are by the subjects."""
    weight = anchor.as_anchor()
    rows = anchor.rows[weight >= min(0.8, weight.max())]
    if len(subjects):
        gaps = np.sort(scene.gap_xy(rows[:, None], subjects[:50]), axis=1)
        rows = rows[np.argsort(gaps[:, :2].mean(axis=1) - 0.3 * scene.half_long[rows])]
    if not anchor.phrase.plural:
        return rows[:1]
    return rows[scene.gap_xy(rows[0], rows) < 2.5]


def stated_viewer(
    scene: Layout, fronts: Fronts, origin: Rows, faced: Rows, subjects: Rows
) -> Viewer:
    """The viewer who stands at the `origin` rows and looks at `faced`. One may be empty."""
    among = scene.xy[subjects].mean(axis=0) if len(subjects) else np.array(scene.start_xy)
    if not len(origin):
        ahead = -_front_of(scene, fronts, faced, among)
        depth = float(scene.reach(faced, *ahead).max()) + _STAND_BACK
        return Viewer(scene.xy[faced].mean(axis=0) - depth * ahead, ahead, stated=True)
    xy = scene.xy[origin].mean(axis=0)
    if not len(faced):
        outward = _front_of(scene, fronts, origin, among)
        has_front = scene.with_trait("seat")[origin[0]] or fronts.front(origin[0]).firmness > 0.3
        turned = has_front or scene.is_flat[origin[0]]
        return Viewer(xy, outward if turned else unit(among - xy), stated=True)
    ahead, square = unit(scene.xy[faced].mean(axis=0) - xy), -_front_of(scene, fronts, faced, xy)
    return Viewer(xy, square if square @ ahead > 0.75 else ahead, stated=True)


def _front_of(scene: Layout, fronts: Fronts, rows: Rows, among: np.ndarray) -> np.ndarray:
    row = int(rows[0])
    if len(rows) > 1:
        return -assumed_viewer(scene, fronts, rows).ahead
    direction, firmness = fronts.front(row)
    towards = among - scene.xy[row]
    if scene.with_trait("in_wall")[row] or scene.is_any("wall")[row]:
        # It has a face in each room, and the one meant is on the subjects' side.
        return -direction if direction @ towards < -0.4 else direction
    if (
        firmness < 0.3
        and not scene.with_trait("seat")[row]
        and np.hypot(*towards) > 1.5 + scene.radius[row]
    ):
        return unit(towards)
    return direction


def assumed_viewer(scene: Layout, fronts: Fronts, rows: Rows, host: int | None = None) -> Viewer:
    """One who faces these things: from their or their host's open side, or from the start."""
    rows = rows[:12]
    middle, onlooker = scene.xy[rows].mean(axis=0), fronts.onlooker(int(rows[0]))
    sides = [fronts.open_side(int(row)) for row in rows]
    outward = np.mean([side.direction * side.firmness for side in sides], axis=0)
    if np.hypot(*outward) <= HOLDS and host is not None:
        outward = fronts.open_side(host).direction * fronts.open_side(host).firmness
    if np.hypot(*outward) > HOLDS:
        ahead = -unit(outward)
    elif np.hypot(*(middle - onlooker)) > 0.4:
        ahead = unit(middle - onlooker)
    else:
        ahead = robot_viewer(scene).ahead
    if len(rows) > 1:
        # People face a row squarely.
        _, spread, axes = np.linalg.svd(scene.xy[rows] - middle, full_matrices=False)
        across = left_of(axes[0]) * np.sign(left_of(axes[0]) @ ahead)
        if spread[0] > 2.5 * spread[1] and spread[0] > 0.15 and across @ ahead > 0.25:
            ahead = across
    return Viewer(
        onlooker if (middle - onlooker) @ ahead > 0 else middle - _STAND_BACK * ahead, ahead
    )
