"""Which ways a narrow camera should face at a viewpoint."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xiao_hei_vln.mission.field_of_view import FieldOfView

_RIVAL_SHARE = 0.4  # of the best value on offer, since later offers will be poorer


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
    gains: np.ndarray, bearings: np.ndarray, field: FieldOfView, prices: np.ndarray, turn: float
) -> tuple[np.ndarray, list[list[float]]]:
    """For each place, what its best headings gain together, and those headings.

    The first heading is taken whatever it gains. A further one must repay its price, and must
    not gain far less for it than the best place does, since the time could be spent elsewhere.

    Args:
        gains: Places x bearings.
        prices: Of getting to each place, and `turn` of one more turn and look.
    """
    aside = np.arccos(np.cos(bearings[:, None] - bearings)) / (field.stride / 2)
    shown = aside <= 1
    centred = shown * (1 - 0.1 * aside)  # so that a lone object gets the middle of the picture
    most = int(np.ceil(2 * np.pi / field.stride))
    left, (chosen, gained) = gains.copy(), np.zeros((2, len(gains), most))
    for index in range(most):
        best = (left @ centred).argmax(axis=1)
        chosen[:, index], gained[:, index] = bearings[best], (left * shown[best]).sum(axis=1)
        left[shown[best]] = 0
    best_value = (gained.cumsum(axis=1) / (prices[:, None] + turn * np.arange(most))).max()
    pays = gained > turn * max(1.0, _RIVAL_SHARE * best_value)
    pays[:, 0] = True
    return (gained * pays).sum(axis=1), [
        row[kept].tolist() for row, kept in zip(chosen, pays, strict=True)
    ]


def in_turning_order(headings: list[float], arrival: float) -> list[float]:
    """The order that needs least turning, all one way round, from the heading of arrival."""

    def turned(order: list[float]) -> float:
        return float(np.arccos(np.cos(np.diff([arrival, *order]))).sum())

    ring = sorted(headings)
    orders = [way[i:] + way[:i] for way in (ring, ring[::-1]) for i in range(len(ring))]
    return min(orders, key=turned, default=[])
