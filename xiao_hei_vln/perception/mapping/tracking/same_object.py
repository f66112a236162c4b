"""The likelihood that a measurement is of a track's object. Matching and merging both use it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.perception.mapping.geometry.measurement import Measurement
from xiao_hei_vln.perception.mapping.tracking.places import Boxes
from xiao_hei_vln.perception.mapping.tracking.track import Track, boxes_of
from xiao_hei_vln.perception.mapping.tracking.weights import WEIGHTS

UNRELATED = -8.0  # the log odds of a pair that is too far apart to be weighed

_GRID = np.indices((3, 3, 3)).reshape(3, -1).T / 2 - 0.5
# A little inside the top and bottom faces, since an object does not fill its box's corners.
_OUTLINE = 0.95 * _GRID[_GRID[:, 2] != 0]
_BLUR = 0.006  # radians by which an outline may be off
_TOUCHING = 0.05  # metres


class PairCues(NamedTuple):
    """Cues to whether a measurement is of a track's object, each with one value a pair.

    Attributes:
        overlap: The IoU of the measured outline and the outline of the track's box.
        within, covers: The share of the measured outline that is in the box's, and the reverse.
        range_error: How far the measured surface is from the box, in standard deviations.
        returns_inside: The share of its lidar returns that lie in the box.
        triangulates: From 0 to 1, how well it crosses the last bearing of a track with no range.
        new_name: 1 if the track never had one of its labels. `renamed_overlap` is then `overlap`.
        color_gap: How much the colours differ, from 0 to 1.
    """

    bias: np.ndarray
    overlap: np.ndarray
    within: np.ndarray
    covers: np.ndarray
    range_error: np.ndarray
    returns_inside: np.ndarray
    triangulates: np.ndarray
    new_name: np.ndarray
    renamed_overlap: np.ndarray
    color_gap: np.ndarray


class _Rays(NamedTuple):
    """Measurements as arrays."""

    origin: np.ndarray
    ray: np.ndarray
    distance: np.ndarray
    spread: np.ndarray
    extent: np.ndarray

    @classmethod
    def of(cls, measurements: Sequence[Measurement]) -> _Rays:
        table = np.array([item.row for item in measurements])
        return cls(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7], table[:, 8:])

    def take(self, rows: np.ndarray) -> _Rays:
        return _Rays(*(column[rows] for column in self))


def log_odds(measurements: Sequence[Measurement], tracks: Sequence[Track]) -> np.ndarray:
    """Measurements x tracks: the log odds that each pair is one object."""
    odds = np.full((len(measurements), len(tracks)), UNRELATED)
    rows, columns = plausible_pairs(measurements, tracks)
    if len(rows):
        cues = pair_cues(measurements, tracks, rows, columns)
        odds[rows, columns] = np.maximum(WEIGHTS.pair @ np.array(cues), UNRELATED)
    return odds


def shares_within(measurements: Sequence[Measurement], tracks: Sequence[Track]) -> np.ndarray:
    """Measurements x tracks: the share of each outline that is in each box's, at any range."""
    shares = np.zeros((len(measurements), len(tracks)))
    rows, columns = plausible_pairs(measurements, tracks)
    if len(rows):
        rays, boxes = _Rays.of(measurements).take(rows), boxes_of(tracks).take(columns)
        shares[rows, columns] = _outlines(rays, boxes)[1]
    return shares


def plausible_pairs(
    measurements: Sequence[Measurement], tracks: Sequence[Track]
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the pairs in which the ray passes near the track's box."""
    if not measurements or not tracks:
        return np.zeros(0, int), np.zeros(0, int)
    rays, boxes = _Rays.of(measurements), boxes_of(tracks)
    offsets = boxes.centre - rays.origin[:, None]
    along = np.maximum((offsets * rays.ray[:, None]).sum(axis=2), 0)
    aside = np.linalg.norm(offsets - along[..., None] * rays.ray[:, None], axis=2)
    reach = np.linalg.norm(boxes.size, axis=1) / 2 + [item.fit.slack for item in tracks]
    rows, columns = np.nonzero(aside < reach + along * rays.extent.max(axis=1, keepdims=True) / 2)
    return rows, columns


def pair_cues(
    measurements: Sequence[Measurement],
    tracks: Sequence[Track],
    rows: np.ndarray,
    columns: np.ndarray,
) -> PairCues:
    """For each pair of `measurements[row]` and `tracks[column]`."""
    pairs = [(measurements[i], tracks[j]) for i, j in zip(rows, columns, strict=True)]
    rays, boxes = _Rays.of(measurements).take(rows), boxes_of(tracks).take(columns)
    overlap, within, covers = _outlines(rays, boxes)
    slack = np.array([track.fit.slack for _, track in pairs])
    thickness = 0.08 + 0.2 * rays.extent.min(axis=1) * rays.distance
    gap = boxes.distance((rays.origin + rays.ray * rays.distance[:, None])[:, None])[:, 0]
    on_box = boxes.distance(np.array([item.sample for item, _ in pairs])) < _TOUCHING
    new_name = np.array([t.vote_shares.keys().isdisjoint(m.votes) for m, t in pairs], float)
    own, theirs = np.array([(m.color[:3], t.color) for m, t in pairs]).transpose(1, 0, 2)
    last = _Rays.of([track.measurements[-1] for track in tracks]).take(columns)
    return PairCues(
        bias=np.ones(len(pairs)),
        overlap=overlap,
        within=within,
        covers=covers,
        range_error=np.log1p(gap / np.sqrt(slack**2 + thickness**2 + rays.spread**2)),
        returns_inside=on_box.mean(axis=1),
        triangulates=_triangulates(last, rays) * slack / (slack + thickness),
        new_name=new_name,
        renamed_overlap=overlap * new_name,
        color_gap=np.abs(own - theirs).max(axis=1) / (np.maximum(own, theirs).max(axis=1) + 20),
    )


def _outlines(rays: _Rays, boxes: Boxes) -> tuple[np.ndarray, ...]:
    """`overlap`, `within` and `covers`, in azimuth and elevation about each ray."""
    offsets = boxes.points(_OUTLINE) - rays.origin[:, None]
    flat, heading = offsets[..., 0] + 1j * offsets[..., 1], rays.ray[:, :1] + 1j * rays.ray[:, 1:2]
    middle = flat.mean(axis=1, keepdims=True)
    azimuth = np.angle(flat * middle.conj()) + np.angle(middle * heading.conj())
    elevation = np.arctan2(offsets[..., 2], np.abs(flat)) - np.arcsin(rays.ray[:, 2:])
    angles = np.stack([azimuth * np.abs(heading), elevation], axis=2)
    low, high, half = angles.min(axis=1) - _BLUR, angles.max(axis=1) + _BLUR, rays.extent / 2
    common = np.maximum(np.minimum(high, half) - np.maximum(low, -half), 0).prod(axis=1)
    own, theirs = rays.extent.prod(axis=1), (high - low).prod(axis=1)
    return common / (own + theirs - common), common / own, common / theirs


def _triangulates(old: _Rays, new: _Rays) -> np.ndarray:
    """How nearly two rays meet, at ranges where both outlines are of one height."""
    between, cosine = new.origin - old.origin, (old.ray * new.ray).sum(axis=1)
    old_height, height = old.extent[:, 1], new.extent[:, 1]
    # The ranges at which the rays pass closest, drawn weakly towards the guesses.
    pull_old = (0.04 / old.spread) ** 2
    pull_new = (0.04 / (new.spread + 0.2 * height * new.distance)) ** 2
    first = (between * old.ray).sum(axis=1) + pull_old * old.distance
    second = pull_new * new.distance - (between * new.ray).sum(axis=1)
    determinant = (1 + pull_old) * (1 + pull_new) - cosine**2
    old_range = np.maximum((first * (1 + pull_new) + cosine * second) / determinant, 0.1)
    new_range = np.maximum((second * (1 + pull_old) + cosine * first) / determinant, 0.1)
    miss = between + new.ray * new_range[:, None] - old.ray * old_range[:, None]
    metres = height * new_range
    cost = (miss * miss).sum(axis=1) / (0.03 + 0.2 * metres) ** 2
    cost += (np.log(old_range * old_height / metres) / math.log(1.35)) ** 2
    cost += ((old_range - old.distance) / (1.5 * old.spread + 0.1)) ** 2
    cost += ((new_range - new.distance) / (1.5 * new.spread + 0.1 + 0.3 * metres)) ** 2
    return np.exp(-0.5 * cost)
