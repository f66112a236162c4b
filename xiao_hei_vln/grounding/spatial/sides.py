"""Relations that have a direction, as scores from 0 to 1. Lengths are in metres.

Each takes the rows of the items and one anchor, and gives a score for each item.
"""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.spatial import relations
from xiao_hei_vln.grounding.spatial.fronts import Fronts, left_of, unit
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows, ramp
from xiao_hei_vln.grounding.spatial.viewer import Viewer
from xiao_hei_vln.language.task import Clause

# "Left of the sofa" is by the sofa, although it may be farther off than "near" is.
_GAPS, _WITHIN_REACH = [0, 1.0, 2.2, 3.2, 8], [1, 0.9, 0.62, 0.4, 0.15]


def direction(fronts: Fronts, anchor: int, clause: Clause, viewer: Viewer | None) -> np.ndarray:
    """From the anchor to that side of it, as the viewer or else one who faces it would say."""
    front = fronts.front(anchor).direction
    if clause.own:
        return Viewer(front, front).own(clause.relation)
    has_front = fronts.front(anchor).firmness > 0.5 and clause.relation in ("front", "behind")
    return (viewer if viewer and not has_front else Viewer(front, -front)).towards(clause.relation)


def beside(
    scene: Layout, items: Rows, anchor: int, towards: np.ndarray, clause: Clause
) -> np.ndarray:
    """To one side of the anchor, or on that part of it."""
    base = np.array(anchor)
    offset = scene.xy[items] - scene.xy[anchor]
    out, aside = offset @ towards, np.abs(offset @ left_of(towards))
    depth, width = scene.reach(base, *towards), scene.reach(base, *left_of(towards))
    # The side is a wedge that opens from the anchor's edge.
    astray = np.maximum(aside - width - scene.reach(items, *left_of(towards)) / 2, 0)
    wedge = ramp(np.arctan2(astray, np.maximum(out - depth, 0) + 0.35), 1.45, 0.35)
    within = (scene.outside(base, *scene.xy[items].T) < 0.05) * np.minimum(depth, 0.3)
    clear = ramp(out / np.maximum(depth, 0.1), 0.0, 1.0)
    sided = np.where(
        within > 0,
        ramp(out, 0, np.maximum(within, 0.01)) * (0.75 + 0.25 * clear),
        0.25 * ramp(out, 0, 0.1) + 0.75 * clear,
    )
    gap = scene.gap_xy(items, base)
    reach = (
        np.interp(gap, _GAPS, _WITHIN_REACH)
        if clause.distance is None
        else at_distance(gap, clause.distance)
    )
    score = sided * (0.3 + 0.7 * wedge) * reach
    if clause.relation in ("front", "behind"):
        # People use the two loosely, and it is at least by the anchor.
        score = np.maximum(score, 0.3 * reach * wedge)
    return score * relations.same_side(scene, items, base)


def at_distance(gap: np.ndarray, metres: float) -> np.ndarray:
    return np.exp(-0.5 * ((gap - metres) / (0.2 + 0.25 * metres)) ** 2)


def within(scene: Layout, items: Rows, anchor: int, metres: float) -> np.ndarray:
    """How well each item is within `metres` of the anchor's footprint. Nearer scores higher."""
    gap = scene.gap_xy(items, np.array(anchor))
    slack = 0.05 + 0.3 * np.maximum(scene.box_uncertainty[items], scene.box_uncertainty[anchor])
    return ramp((gap - metres) / slack, 1, -1) * (1 - 0.1 * ramp(gap, 0, metres + 0.01)) ** 0.5


def opposite(scene: Layout, fronts: Fronts, items: Rows, anchor: int) -> np.ndarray:
    """Across open floor from its front, or for a thing with no front, across from any side."""
    base, (front, firmness) = np.array(anchor), fronts.front(anchor)
    offset, gap = scene.xy[items] - scene.xy[anchor], scene.gap_xy(items, base)
    scores = []
    for side in scene.sides(anchor)[0]:
        aside = np.abs(offset @ left_of(side))
        width = scene.reach(base, *left_of(side)) + scene.reach(items, *left_of(side))
        angle = np.arctan2(np.maximum(aside - width / 2, 0), offset @ side)
        likely = 1.0 if side @ front > 0.7 else 0.8 - 0.7 * firmness
        scores.append(likely * ramp(angle, 1.1, 0.0) * (offset @ side > 0))
    apart = np.interp(gap, [0, 0.5, 2.5], [0.3, 0.85, 1])
    return np.max(scores, axis=0) * apart * relations.same_side(scene, items, base)


def facing(scene: Layout, fronts: Fronts, items: Rows, anchor: int, *, away: bool) -> np.ndarray:
    """Turned to the anchor, or with its back to it. An unsure front says little either way."""
    scores = np.zeros(len(items))
    gap = scene.gap_xy(items, np.array(anchor))
    for place in np.argsort(gap)[:40]:
        row = int(items[place])
        front, firmness = fronts.front(row)
        aim = (scene.nearest_point(anchor, scene.xy[row]) + scene.xy[anchor]) / 2
        turned = ramp((-1 if away else 1) * front @ unit(aim - scene.xy[row]), 0.0, 0.95)
        trust = 0.4 + 0.55 * firmness
        scores[place] = trust * turned + (1 - trust) * 0.55
    reach = np.interp(gap, [0.3, 6], [1, 0.45 if away else 0.8])
    return scores * reach * relations.same_side(scene, items, np.array(anchor))


def on_part(scene: Layout, items: Rows, anchor: int, part: str) -> np.ndarray:
    """At the anchor's middle, one of its ends or one of its corners."""
    base = np.array(anchor)
    along, across = np.abs(scene.offset(base, *scene.xy[items].T))
    along = along / max(scene.half_long[anchor], 0.05)
    across = across / max(scene.half_short[anchor], 0.05)
    if part == "middle":
        score = np.interp(along + 0.15 * np.minimum(across, 1), [0, 0.4, 1.2], [1, 0.6, 0.2])
    elif part == "end":
        # A chair at the end of a table is off its short side, and not the last on its long side.
        score = np.interp(along, [0.1, 0.6, 1.05], [0.15, 0.7, 1])
        score = score * np.where((across > 1) & (across > along), 0.55, 1)
    else:
        score = np.interp(np.minimum(along, 1) + np.minimum(across, 1), [0.6, 2], [0.2, 1])
    return score * relations.near(scene, items, base)
