"""The points that a look is expected to gain, by finding something new or settling a doubt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial.distance import cdist

from xiao_hei_vln.exploration.sight import Coverage, view_quality
from xiao_hei_vln.exploration.stakes import Region, ViewTarget
from xiao_hei_vln.exploration.sweeps import Looks
from xiao_hei_vln.grounding.solution import Area
from xiao_hei_vln.mission.field_of_view import FieldOfView
from xiao_hei_vln.navigation.approach import in_view_of
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.planner import Planner
from xiao_hei_vln.scene_graph import SceneObject

_NEVER_FOUND = 0.03  # the chance that the detector overlooks a thing from everywhere
# How likely an object is in a cell, against one that is occupied. Few lie on open floor.
_ON_OPEN_FLOOR, _IN_THE_UNKNOWN = 0.03, 0.5
_OUTDOORS = 3.0  # metres from every wall
_ROOM_SIZE, _NEXT_DOOR = 4.5, 0.1  # "closest" within a room's size means in that room
_BEARINGS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_SIDE_WIDTH = 0.6  # radians round a bearing in which a look shows the same side
_SIDES = 4
_SLACK = 0.15  # by which a view must be better than the best so far, to show anything new
_SAME_PLACE = 0.6  # metres
_MISSED = 0.4  # what a look that missed an object counts for, against one that found it
_HALVING = 6.0  # close looks, after which half of a doubt is left


def unseen_stakes(
    regions: Sequence[Region],
    planner: Planner,
    coverage: Coverage,
    known: Mapping[int, SceneObject],
) -> np.ndarray:
    """For each cell, the points that hang on it if it has not been seen at all.

    By Bayes' rule, what has been searched in vain makes the rest of a region likelier.
    """
    unknown = _IN_THE_UNKNOWN * (planner.clearance < _OUTDOORS)
    unknown *= ndimage.binary_dilation(np.isfinite(planner.cost), iterations=2)
    likely = np.where(planner.occupied, 1.0, np.where(planner.open, _ON_OPEN_FLOOR, unknown))
    stakes = np.zeros(likely.shape, np.float32)
    for region in (each for each in regions if each.odds > 0):
        prior = likely if region.areas is None else likely * _inside(region.areas, planner, known)
        prior = prior / max(float(prior.sum()), 1.0)
        left = float((prior * coverage.missed).sum()) + _NEVER_FOUND
        stakes += region.stake * region.odds / (1 + region.odds * left) * prior
    return stakes


def _inside(
    areas: Sequence[Area], planner: Planner, known: Mapping[int, SceneObject]
) -> np.ndarray:
    inside = np.zeros(planner.open.shape)
    for area in areas:
        xy = np.array([area.x, area.y])
        window = planner.grid.window(xy - area.radius, xy + area.radius)
        points = planner.grid.points(window)
        weight = 1.0 * (np.linalg.norm(points - xy, axis=-1) <= area.radius)
        if area.outline is not None:
            weight *= shapely.contains_xy(area.outline, points[..., 0], points[..., 1])
        if area.object_id is not None and weight.size and area.radius < _ROOM_SIZE:
            weight *= np.where(_same_room(known[area.object_id], points, planner), 1, _NEXT_DOOR)
        inside[window] = np.maximum(inside[window], weight)
    return inside


def _same_room(anchor: SceneObject, points: np.ndarray, planner: Planner) -> np.ndarray:
    """Judged at every other cell, and widened to take in the walls and tall furniture."""
    coarse = points[::2, ::2]
    plain = in_view_of(anchor, coarse.reshape(-1, 2), planner.floor).reshape(coarse.shape[:2])
    fine = plain.repeat(2, axis=0).repeat(2, axis=1)[: points.shape[0], : points.shape[1]]
    return ndimage.binary_dilation(fine) | (anchor.box.distance_xy(points) < 0.2)


def target_gains(
    targets: Sequence[ViewTarget], places: np.ndarray, looks: Looks, floor: FloorMap
) -> np.ndarray:
    """Targets x places. A look gains by showing a new side, and by being one more look."""
    gains = np.zeros((len(targets), len(places)))
    views: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for gain, target in zip(gains, targets, strict=True):
        item = target.item
        if item.object_id not in views:
            views[item.object_id] = _shares_of_doubt(item, places, looks, floor)
        new_side, again = views[item.object_id]
        gain[:] = target.stake * ((1 - target.by_repeats) * new_side + target.by_repeats * again)
    return gains


def _shares_of_doubt(
    item: SceneObject, places: np.ndarray, every: Looks, floor: FloorMap
) -> tuple[np.ndarray, np.ndarray]:
    """What a look from each place removes: of a doubt that needs new sides, and of any other."""
    looks = every.facing(item.box.xy)
    if not item.is_remembered:  # it is still there, so the looks of earlier questions count too
        sightings = np.reshape(item.seen_from, (-1, 2))
        is_earlier = (cdist(sightings, every.places) > _SAME_PLACE).all(axis=1)
        looks = np.vstack([looks, sightings[is_earlier]])
    points = np.vstack([looks, places])
    rows, quality, sides = _views_of(item, points, floor, every.field)
    past = rows < len(looks)
    # A look that missed it has not shown that side, unless several have.
    found = cdist(points[rows[past]], np.reshape(item.seen_from, (-1, 2))) < _SAME_PLACE
    shown = quality[:, None] * sides
    missed = 1 - (1 - _MISSED * shown[past]).prod(axis=0)
    before = np.maximum(shown[past][found.any(axis=1)].max(axis=0, initial=0), missed)
    new_side, again = np.zeros((2, len(places)))
    ahead = rows[~past] - len(looks)
    new_side[ahead] = np.maximum(shown[~past] - before - _SLACK, 0).mean(axis=1) * _SIDES
    # After n looks a mean's variance is left at h / (h + n), and this is its slope.
    again[ahead] = quality[~past] * _HALVING / (_HALVING + quality[past].sum()) ** 2
    again[(cdist(places, looks) < _SAME_PLACE).any(axis=1)] = 0  # it would repeat its mistakes
    return new_side, again


def _views_of(
    item: SceneObject, points: np.ndarray, floor: FloorMap, field: FieldOfView
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points that see it, how well, and how far each shows each of its sides."""
    quality = view_quality(item.box, points, floor.floor_z or 0.0, field)
    rows = np.flatnonzero(quality > 0)
    rows = rows[in_view_of(item, points[rows], floor)]
    x, y = (points[rows] - item.box.xy).T
    turns = np.cos(np.arctan2(y, x)[:, None] - _BEARINGS)
    return rows, quality[rows], np.exp((turns - 1) / _SIDE_WIDTH**2)
