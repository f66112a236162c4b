"""Which ways a narrow camera should face at a viewpoint."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xiao_hei_vln.mission.field_of_view import FieldOfView


class Looks(NamedTuple):
    """Where the detector has looked from, as N x 2, and which way."""

    places: np.ndarray
    headings: np.ndarray
    field: FieldOfView

    def facing(self, xy: tuple[float, float]) -> np.ndarray:
        """The places of those that had this point in their picture."""
        x, y = (xy - self.places).T
        return self.places[self.field.holds(self.headings, np.arctan2(y, x))]


def best_sweeps(
    gains: np.ndarray, bearings: np.ndarray, field: FieldOfView, price: float
) -> tuple[np.ndarray, list[list[float]]]:
    """For each place, what its best headings gain together, and those headings.

    Args:
        gains: Places x bearings.
        price: Of one more turn and look. The first heading is taken whatever it gains.
    """
    aside = np.arccos(np.cos(bearings[:, None] - bearings)) / (field.stride / 2)
    shown = aside <= 1
    centred = shown * (1 - 0.1 * aside)  # so that a lone object gets the middle of the picture
    left, total = gains.copy(), np.zeros(len(gains))
    headings: list[list[float]] = [[] for _ in gains]
    for turn in range(int(np.ceil(2 * np.pi / field.stride))):
        best = (left @ centred).argmax(axis=1)
        gain = (left * shown[best]).sum(axis=1)
        pays = (gain > price) | (turn == 0)
        for place in np.flatnonzero(pays):
            headings[place].append(float(bearings[best[place]]))
        total += gain * pays
        left[shown[best]] = 0
    return total, headings


def in_turning_order(headings: list[float], arrival: float) -> list[float]:
    """The order that needs least turning, all one way round, from the heading of arrival."""

    def turned(order: list[float]) -> float:
        return float(np.arccos(np.cos(np.diff([arrival, *order]))).sum())

    ring = sorted(headings)
    orders = [way[i:] + way[:i] for way in (ring, ring[::-1]) for i in range(len(ring))]
    return min(orders, key=turned, default=[])
