"""Picks the closest, the tallest or the third farthest."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

_CONTENDERS = 24


def rank_scores(
    key: np.ndarray, value: np.ndarray, noise: np.ndarray, first: int, how_many: int | None
) -> tuple[np.ndarray, float, int]:
    """Rank by ascending `key` among the rows whose `value` makes them contenders.

    Args:
        noise: How far off each key may be.
        first: The rank that is wanted, from 1.
        how_many: The number of winners. None takes all that nearly tie.

    Returns:
        1 for each winner and under 0.5 for the rest, the chance that the winner is right, and the
        number of contenders.
    """
    relative = value / max(value.max(), 1e-9)
    field = np.flatnonzero(relative >= 0.55)
    if len(field) < first:
        field = np.argsort(-relative, kind="stable")[:first]
    order = field[np.argsort(key[field], kind="stable")]
    place = min(first, len(order)) - 1
    winner = order[place]
    if how_many is None:
        winners = order[place:][key[order[place:]] <= key[winner] + 0.25]
    else:
        winners = order[place : place + how_many]
    behind = np.abs(key - key[winner]) / np.hypot(noise, noise[winner])
    score = 0.4 * expit(-behind) + 0.2 / (1 + 0.2 * behind)
    ahead = (key < key[winner]) & (relative < 0.55)
    score[ahead], score[winners] = 0.42, 1.0

    # The winner is wrong if a rival swaps places with it, or a poorer fit ahead of it is meant.
    others = np.setdiff1d(order[: place + _CONTENDERS], winners)
    chance = np.prod(1 - expit(-1.7 * behind[others]) * relative[others])
    chance *= 1 - 0.6 * relative[ahead].max(initial=0.0)
    chance *= 0.5 + 0.5 * relative[winner]
    return (
        score,
        float(chance if len(order) >= first and relative[winner] >= 0.55 else 0.2),
        len(order),
    )


def combined_key(keys: list[tuple[np.ndarray, np.ndarray]], field: np.ndarray) -> np.ndarray:
    """The sum of several keys, each with its noise, scaled to the spread among the `field`."""
    total = np.zeros(len(field))
    for key, noise in keys:
        # A key on which they hardly differ must not decide, nor one outlier flatten the others.
        spread = np.clip(np.ptp(key[field]), 8 * float(noise.min()), 3.0)
        total += (key - key[field].min()) / spread
    return total
