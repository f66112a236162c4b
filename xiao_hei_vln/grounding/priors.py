"""What things are usually like, for when labels are too coarse or a detector has erred."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.layout import Layout, Rows, ramp
from xiao_hei_vln.language.lexicon import proportions_of, size_of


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


def odd_for_label(scene: Layout) -> np.ndarray:
    """For every perceived object, from 0 to 1: how far its size belies its label."""
    odd = np.zeros(len(scene.objects))
    for label, rows in scene.rows_by_label.items():
        odd[rows] = 1 - could_be(scene, label)[rows]
    # A near look outweighs a table of sizes.
    sure = [item.label_confidence for item in scene.objects]
    return odd * (scene.doubt > 0) * np.interp(sure, [0.92, 0.97], [0.85, 0.35])


def misread(scene: Layout, peers: Rows, odd: np.ndarray) -> np.ndarray:
    """For every object, the chance that it is one of the `peers`' kind under a wrong label.

    That is the belief which its own labels leave over, or which its size takes from them (`odd`),
    if it is about their size and shape, and about as high up.
    """
    if not len(peers):
        return np.zeros(len(scene.objects))
    peers = peers[:20]

    def unlike(sizes: np.ndarray, slack: float) -> np.ndarray:
        logs = np.log(sizes + slack)
        return np.abs(logs[:, None] - logs[peers])

    alike = ramp(unlike(np.maximum(2 * scene.half_long, scene.height), 0.05), 1.0, 0.5)
    alike *= ramp(unlike(scene.height, 0.15), 1.0, 0.6)
    alike *= ramp(np.abs(scene.bottom[:, None] - scene.bottom[peers]), 1.0, 0.6)
    return (
        np.maximum(np.minimum(scene.unnamed, 0.2), 0.8 * odd) * alike.max(axis=1) * scene.confirmed
    )


def possible_shape(scene: Layout, rows: Rows) -> np.ndarray:
    """Low for a perceived sofa that floats, or a plant that is a flat patch of wall."""
    grounded = scene.with_trait("on_floor")[rows]
    floating = grounded * ramp(scene.bottom[rows], 0.7, 1.0)
    sliver = (scene.half_short[rows] < 0.012) & (scene.height[rows] > 0.1)
    patch = sliver & scene.with_trait("never_flat")[rows] & (scene.half_long[rows] > 0.15)
    # One face is all that is seen of some furniture, but not a face as small as this.
    patch |= sliver & grounded & (scene.half_long[rows] < 0.2)
    return 1 - 0.6 * np.maximum(floating, patch) * (scene.doubt[rows] > 0)
