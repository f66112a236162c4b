"""Chooses the two objects that a route passes between."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.grounding.explanation import explain
from xiao_hei_vln.grounding.focus import MAX_AREAS, around, span, where_to_look
from xiao_hei_vln.grounding.matching.fit import HOLDS, Fit
from xiao_hei_vln.grounding.matching.matcher import Matcher
from xiao_hei_vln.grounding.selection import SHARPNESS, select
from xiao_hei_vln.grounding.solution import Area
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows
from xiao_hei_vln.language.task import Phrase

_MAX_PAIRS = 24
_MAX_SIDES = 200
# The robot is about half a metre wide, and nobody calls half a hall a passage.
_GAPS, _GAP_FIT = [0, 0.3, 0.65, 1.5, 3, 5, 12], [0.05, 0.25, 0.97, 1, 0.85, 0.55, 0.15]


@dataclass(frozen=True)
class Passage:
    """The `Outcome` of a passage. Options hold both sides, in the order of the phrases.

    Attributes:
        places: For each option, the place of each side in its fit.
    """

    scene: Layout
    fits: list[Fit]
    places: np.ndarray
    values: np.ndarray

    @property
    def options(self) -> np.ndarray:
        first, second = self.places.T
        return np.column_stack([self.fits[0].rows[first], self.fits[-1].rows[second]])

    @property
    def shares(self) -> np.ndarray:
        odds = (self.values / self.values.max(initial=1e-9)) ** SHARPNESS
        return odds / max(odds.sum(), 1e-9)

    @property
    def missing(self) -> tuple[str, ...]:
        alone = len(self.fits) == 1 and self.fits[0].peers.sum() < 2
        nouns = [noun for fit in self.fits for noun in fit.missing]
        return tuple(dict.fromkeys(nouns + [self.fits[0].phrase.noun] * bool(alone)))

    def explain(self, option: int) -> tuple[list[int], str]:
        scene, rows = self.scene, self.options[option]
        names = [scene.name(row) for row in rows]
        anchors, notes = [], [f"gap of {scene.gap_xy(*rows):.1f} m between {' and '.join(names)}"]
        sides = self.fits[0], self.fits[-1]
        for fit, place, name in zip(sides, self.places[option], names, strict=True):
            more, words = explain(scene, fit, place)
            anchors += more
            notes += [f"{name}: {', '.join(words)}"] if words else []
        return anchors, "; ".join(notes)

    def focus(self) -> tuple[list[Area], bool]:
        scene, fails = self.scene, self.values.max(initial=0.0) < HOLDS
        looks = [where_to_look(scene, fit, every=False) for fit in self.fits]
        areas = [span(scene, *rows) for rows in self.options[:1]]
        areas += [area for more, _ in looks for area in more]
        # The other side of a passage is a few metres from the one that is known.
        for fit in self.fits if fails else ():
            areas += around(scene, fit.rows[fit.accepted()][:3], 3.0)
        return list(dict.fromkeys(areas))[:MAX_AREAS], fails or any(is_open for _, is_open in looks)


def select_passage(matcher: Matcher, phrases: list[Phrase]) -> Passage:
    """The pairs of objects that a route could pass between. None until both sides are seen."""
    scene, fits = matcher.scene, [select(matcher, phrase, "one").fit for phrase in phrases]
    if not all(len(fit.rows) for fit in fits):
        return Passage(scene, fits, np.zeros((0, 2), int), np.zeros(0))
    return Passage(scene, fits, *_pairs(scene, fits[0], fits[-1]))


def _pairs(scene: Layout, first: Fit, second: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The best pairs, as the place of each side in its fit, and their scores."""
    ones, others = (np.argsort(-fit.value, kind="stable")[:_MAX_SIDES] for fit in (first, second))
    others = others[scene.nearby(first.rows[ones], second.rows[others])]
    ones, others = np.broadcast_to(ones[:, None], others.shape).ravel(), others.ravel()
    left, right = first.rows[ones], second.rows[others]
    gap = scene.gap_xy(left, right)
    score = first.value[ones] * second.value[others] * np.interp(gap, _GAPS, _GAP_FIT)
    score = score * np.interp(scene.gap_z(left, right), [1.5, 2.5], [1, 0.2])
    # Two things that face each other make a clearer passage than two that are corner to corner.
    askew = np.minimum.reduce([*scene.separation(left, right), *scene.separation(right, left)])
    score = score * np.interp(askew, [-0.2, 1.0], [1, 0.8])
    # Each pair once, in whichever order fits better.
    order = np.argsort(-score, kind="stable")
    order = order[left[order] != right[order]]
    key = np.minimum(left, right) * len(scene.objects) + np.maximum(left, right)
    order = order[np.sort(np.unique(key[order], return_index=True)[1])][: 2 * _MAX_PAIRS]
    score[order] *= _clear(scene, left[order], right[order])
    order = order[np.argsort(-score[order], kind="stable")][:_MAX_PAIRS]
    return np.column_stack([ones[order], others[order]]), score[order]


def _clear(scene: Layout, left: Rows, right: Rows) -> np.ndarray:
    """Lower where other furniture stands on the line between the two."""
    solid = scene.present & (scene.bottom < 0.5) & (scene.top > 0.25) & (scene.radius < 3)
    blockers = np.flatnonzero(solid & (scene.half_short > 0.1))
    if not len(blockers) or not len(left):
        return np.ones(len(left))
    part = np.linspace(0.1, 0.9, 9)[:, None, None]
    one, other = left[:, None], right[:, None]
    x = scene.x[one] + part * (scene.x[other] - scene.x[one])
    y = scene.y[one] + part * (scene.y[other] - scene.y[one])
    blocker = blockers[np.hstack([scene.nearby(side, blockers) for side in (left, right)])]
    open_floor = (scene.outside(one, x, y) > 0) & (scene.outside(other, x, y) > 0)
    # The chairs at a table belong to that side, but another part of the same sofa does not.
    labels = np.array([item.label for item in scene.objects])
    apart = np.minimum(scene.gap_xy(blocker, one), scene.gap_xy(blocker, other)) > 0.15
    apart |= (labels[blocker] == labels[one]) | (labels[blocker] == labels[other])
    hit = ((scene.outside(blocker, x, y) == 0) & apart).any(axis=2, keepdims=True) & open_floor
    blocked = hit.sum(axis=(0, 2)) / np.maximum(open_floor.sum(axis=(0, 2)), 1)
    return 1 - 0.6 * blocked
