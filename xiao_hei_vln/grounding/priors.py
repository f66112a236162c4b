"""What things are usually like, for when labels are too coarse or a detector has erred."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from xiao_hei_vln.grounding.fit import HOLDS, Fit
from xiao_hei_vln.grounding.layout import Layout, Rows, ramp
from xiao_hei_vln.language.lexicon import proportions_of, size_of

_WELL_PLACED = 0.7
_LEAST_BELIEF = 0.1
_LEAST_RIVAL = 0.15


def in_context(scene: Layout, fit: Fit) -> Fit:
    """Questions seldom ask about what is absent.

    So if no cup is on the table, the likeliest doubtful ones there are taken for cups.
    """
    placed = any(link.partners and link.distance is None for link in fit.links)
    doubtful = (fit.meets >= _WELL_PLACED) & ~scene.is_given[fit.rows]
    if not placed or fit.accepted().any() or fit.missing[1:] or not doubtful.any():
        return fit
    belief = fit.named * np.where(scene.confirmed[fit.rows], 1, 2)  # `Layout.trust` halved it
    taken = doubtful & (belief >= max(belief[doubtful].max() / 2, _LEAST_BELIEF))
    return replace(fit, named=np.where(taken, HOLDS + belief / 10, fit.named))


def with_a_rival(scene: Layout, fit: Fit) -> np.ndarray:
    """`fit.named` for a ranking. Who says "the closest clock" knows of two.

    So if only one has been confirmed, the likeliest doubtful one is taken for the other.
    """
    if fit.accepted().sum() != 1:
        return fit.named
    doubtful = ~scene.confirmed[fit.rows] & (fit.meets >= _WELL_PLACED)
    belief = 2 * fit.named * doubtful  # `Layout.trust` halved it
    if belief.max() < _LEAST_RIVAL:
        return fit.named
    return np.where(belief == belief.max(), max(HOLDS, 0.7 * fit.named.max()), fit.named)


def far_fetched(scene: Layout, fit: Fit) -> np.ndarray:
    """The sure objects that have the noun as a faint second name, with no clause to bear it out."""
    placed = bool(fit.links) & (fit.meets >= _WELL_PLACED)
    return scene.confirmed[fit.rows] & (fit.named < _LEAST_BELIEF) & ~placed


def typical_size(scene: Layout, rows: Rows, noun: str) -> np.ndarray:
    """1 for the usual size of what the noun names, or if it has none, falling to 0."""
    fit = np.ones(len(rows))
    if usual := proportions_of(noun):
        sizes = 2 * scene.half_long[rows], scene.top[rows]
        for size, (least, most) in zip(sizes, usual, strict=True):
            fit *= ramp(size, 0.65 * least, least) * ramp(size, 1.4 * most, most)
    return fit


def could_be(scene: Layout, noun: str) -> np.ndarray:
    """For every object, 1 if a thing of that name can be so large and so low, falling to 0."""
    if (size := size_of(noun)) is None:
        return np.ones(len(scene.objects))
    length = np.maximum(2 * scene.half_long, scene.height)
    fit = ramp(length, 2.0 * size.most, 1.3 * size.most)
    fit *= ramp(scene.top, 0.6 * size.top - 1e-3, 0.9 * size.top) if size.top else 1
    # Only a part of it may have been seen, so too small says less than too large.
    partial = np.interp(scene.doubt, [0.3, 0.55], [0.1, 0.4])
    return fit * (partial + (1 - partial) * ramp(length, 0.35 * size.least, 0.7 * size.least))
