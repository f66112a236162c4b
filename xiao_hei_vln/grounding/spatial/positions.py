"""Where things are among the others of their kind, or in their room. Lengths are in metres."""

from __future__ import annotations

import numpy as np
from scipy.cluster import hierarchy

from xiao_hei_vln.grounding.spatial.fronts import left_of
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows, ramp
from xiao_hei_vln.grounding.spatial.sides import at_distance
from xiao_hei_vln.grounding.spatial.viewer import Viewer
from xiao_hei_vln.language.task import Clause

_LOOK = 3.0
_MOST = 40  # of a kind, for work that compares each with each


def rank_key(scene: Layout, rows: Rows, field: Rows, position: str) -> np.ndarray:
    """For "middle" and "end": lowest for the row that fits best, among those of `field`."""
    points, among = _points(scene, rows), _points(scene, field[:_MOST])
    from_middle = np.linalg.norm(points - among.mean(axis=0), axis=1)
    if len(among) < 3:
        # Two have no middle, so it is the room's that is meant.
        return room_offset(scene, rows) * (1 if position == "middle" else -1)
    first, second = np.triu_indices(len(among), 1)
    spans = np.linalg.norm(among[first] - among[second], axis=1) + 1e-6
    halfway = (among[first] + among[second]) / 2
    # 0 exactly between two others, and 0.5 for one of the two themselves.
    astray = np.linalg.norm(points[:, None] - halfway, axis=2) / spans
    between = (np.minimum(astray, 0.5) + 0.03 * spans * (astray < 0.5)).min(axis=1)
    spread = np.linalg.norm(among - among.mean(axis=0), axis=1).max() + 1e-6
    key = 2 * between + 0.5 * from_middle / spread
    return key if position == "middle" else -key


def _points(scene: Layout, rows: Rows) -> np.ndarray:
    return np.column_stack([scene.xy[rows], scene.z[rows]])


def room_offset(scene: Layout, rows: Rows) -> np.ndarray:
    """From the middle of each one's room: 0 there, and about 1 at its walls."""
    everything = scene.xy[~scene.is_place]
    middles = np.tile((everything.min(axis=0) + everything.max(axis=0)) / 2, (len(rows), 1))
    radii = np.full(len(rows), np.ptp(everything, axis=0).mean() / 2 + 0.1)
    for space, (outline, _) in scene.space_outlines.items():
        inside = scene.space[rows] == space
        middles[inside], radii[inside] = outline.centroid.coords[0], np.sqrt(outline.area) / 2
    return np.linalg.norm(scene.xy[rows] - middles, axis=1) / radii


def in_the_middle(scene: Layout, rows: Rows) -> np.ndarray:
    return np.interp(room_offset(scene, rows), [0, 0.45, 0.7, 1.5], [1, 0.7, 0.3, 0.05])


def _wall_gaps(scene: Layout, rows: Rows) -> np.ndarray:
    """N x 4: to the wall in each of the room's four directions."""
    assert scene.plan is not None
    gaps = np.full((len(rows), 4), _LOOK)
    for place, row in enumerate(rows[:200]):
        ahead = scene.room_axis(row)
        sides = np.array([ahead, left_of(ahead), -ahead, -left_of(ahead)])
        half = scene.reach(np.array(row), *sides.T)
        gaps[place] = scene.plan.free_run(scene.xy[row] + sides * half[:, None], sides, _LOOK)
    return gaps


def in_a_corner(scene: Layout, rows: Rows) -> np.ndarray:
    if scene.plan is None:
        return np.interp(room_offset(scene, rows), [0.5, 1.3], [0.1, 1])
    gaps = _wall_gaps(scene, rows)
    both = (np.maximum(gaps, np.roll(gaps, 1, axis=1)) + (gaps + np.roll(gaps, 1, axis=1)) / 4).min(
        axis=1
    )
    return np.interp(both, [0, 0.6, 1.3, 2.2, 4.5], [1, 0.85, 0.5, 0.22, 0.06])


def by_a_wall(scene: Layout, rows: Rows) -> np.ndarray:
    return np.interp(
        _wall_gaps(scene, rows).min(axis=1), [0.1, 0.4, 0.9, _LOOK], [1, 0.85, 0.45, 0.08]
    )


def to_the_side(scene: Layout, rows: Rows, viewer: Viewer, clause: Clause) -> np.ndarray:
    """For "on your left" and "ahead of you": by the bearing from the viewer, nearer ones first."""
    lateral = clause.relation in ("left", "right")
    offset = scene.xy[rows] - viewer.xy
    towards = viewer.own(clause.relation)
    distance = np.linalg.norm(offset, axis=1) + 1e-6
    out = offset @ towards
    if lateral:
        score = ramp(out, -0.2, 0.2) * (0.75 + 0.25 * out / distance)
    else:
        score = np.interp(out / distance, [-1, 0, 0.6, 1], [0, 0.1, 0.55, 1])
    if clause.distance is not None:
        return score * at_distance(distance, clause.distance)
    return score * np.interp(distance, [1, 12], [1, 0.8])


def in_a_group(scene: Layout, rows: Rows, field: Rows, count: int) -> np.ndarray:
    """For "of the three": low outside the group of that many which stands most clearly apart."""
    score = np.ones(len(rows))
    if not count < len(field) <= 4 * _MOST:
        return score
    links = hierarchy.linkage(_points(scene, field), "single")
    _, nodes = hierarchy.to_tree(links, rd=True)
    score[:] = 0.8
    clearest = 0.0
    for first, second, apart, _ in links:
        for node in (nodes[int(first)], nodes[int(second)]):
            if node.count == count and (clear := apart / (node.dist + 0.1)) > 1.2:
                score[np.isin(rows, field[node.pre_order()])] = 1.0
                clearest = max(clearest, clear)
    return np.where(score < 1, 0.5 if clearest > 1.6 else 0.8 if clearest else 1.0, score)
