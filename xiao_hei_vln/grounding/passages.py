"""Chooses the two objects that a route passes between."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from xiao_hei_vln.grounding.evidence import (
    MAX_AREAS,
    around,
    explain,
    lookalikes,
    sought,
    span,
    suspects,
    where_to_look,
)
from xiao_hei_vln.grounding.fit import HOLDS, Fit
from xiao_hei_vln.grounding.layout import Layout, Rows
from xiao_hei_vln.grounding.matching import Matcher
from xiao_hei_vln.grounding.selection import MAX_RUNNERS_UP, best_reading, unused_words
from xiao_hei_vln.grounding.solution import Candidate, Grounding
from xiao_hei_vln.language.task import Phrase

_MAX_SIDES = 200
# The robot is about half a metre wide, and nobody calls half a hall a passage.
_GAPS, _GAP_FIT = [0, 0.3, 0.65, 1.5, 3, 5, 12], [0.05, 0.25, 0.97, 1, 0.85, 0.55, 0.15]


def select_passage(matcher: Matcher, phrases: list[Phrase], *, wary: bool = False) -> Grounding:
    """Candidates hold both sides, in the order of the phrases. None until both are seen."""
    scene = matcher.scene
    fits = [best_reading(matcher, phrase, "one") for phrase in phrases]
    looks = [where_to_look(scene, fit, every=False) for fit in fits]
    focus = [area for areas, _ in looks for area in areas]
    missing = [noun for fit in fits for noun in fit.missing]
    first, second = (_with_lookalikes(scene, fit, wary) for fit in (fits[0], fits[-1]))
    pairs = _pairs(scene, first, second) if len(first.rows) and len(second.rows) else []
    support = float(np.prod([fit.support for fit in fits]))
    candidates = []
    for score, gap, one, other in pairs:
        rows = int(first.rows[one]), int(second.rows[other])
        anchors, notes = [], [f"gap of {gap:.1f} m between {' and '.join(map(scene.name, rows))}"]
        for fit, place, row in ((first, one, rows[0]), (second, other, rows[1])):
            more, words = explain(scene, fit, place)
            anchors += [
                scene.objects[anchor].object_id for anchor in more if not scene.is_place[anchor]
            ]
            notes += [f"{scene.name(row)}: {', '.join(words)}"] if words else []
        ids = tuple(scene.objects[row].object_id for row in rows)
        candidates.append(Candidate(ids, score * support**0.5, tuple(anchors), "; ".join(notes)))
    best = pairs[0][0] if pairs else 0.0
    confidence = 0.0
    if best > 0:
        rivals = sum((score / best) ** 8 for score, *_ in pairs)
        confidence = support * min(1.0, best / 0.8) / rivals
        focus.insert(0, span(scene, first.rows[pairs[0][2]], second.rows[pairs[0][3]]))
    if best < HOLDS:
        # The other side of a passage is a few metres from the one that is known.
        for fit in fits:
            focus += around(scene, fit.rows[fit.accepted()][:3], 3.0)
    if len(fits) == 1 and (first.named >= HOLDS).sum() < 2:
        missing.append(first.phrase.noun)
    wanting = [noun for fit in fits for noun in sought(scene, fit, wary=wary)]
    return Grounding(
        candidates=tuple(candidates),
        chosen=tuple(candidates[:1]),
        confidence=confidence,
        missing=tuple(dict.fromkeys(missing)),
        unused=tuple(dict.fromkeys(word for fit in fits for word in unused_words(fit))),
        focus=tuple(dict.fromkeys(focus))[:MAX_AREAS],
        open_ended=best < HOLDS or any(is_open for _, is_open in looks),
        suspects=tuple(each for fit in fits for each in suspects(scene, fit, every=False).items()),
        lookalikes=lookalikes(scene, wanting, focus),
    )


def _with_lookalikes(scene: Layout, fit: Fit, wary: bool) -> Fit:
    """A side that cannot be found may be one of these, which a keep-out has to allow for."""
    nouns = sought(scene, fit, wary=wary)
    if fit.links or not nouns:
        return fit
    chances = dict(lookalikes(scene, nouns, ()))
    named = 0.5 * np.array([chances.get(item.object_id, 0.0) for item in scene.objects])
    named[fit.rows] = np.maximum(named[fit.rows], fit.named)
    meets = np.ones(len(named))
    meets[fit.rows] = fit.meets
    rows = np.flatnonzero(named)
    return replace(fit, rows=rows, named=named[rows], meets=meets[rows])


def _pairs(scene: Layout, first: Fit, second: Fit) -> list[tuple[float, float, int, int]]:
    """The best pairs as score, gap, and the place of each side in its fit."""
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
    order = order[np.sort(np.unique(key[order], return_index=True)[1])][: 2 * MAX_RUNNERS_UP]
    score[order] *= _clear(scene, left[order], right[order])
    order = order[np.argsort(-score[order], kind="stable")][:MAX_RUNNERS_UP]
    return [(float(score[i]), float(gap[i]), int(ones[i]), int(others[i])) for i in order]


def _clear(scene: Layout, left: Rows, right: Rows) -> np.ndarray:
    """Lower where other furniture stands on the line between the two."""
    solid = scene.confirmed & (scene.bottom < 0.5) & (scene.top > 0.25) & (scene.radius < 3)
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
