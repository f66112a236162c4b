"""Robust least squares for a box that should touch a set of planes.

The reach of a box along a direction n is `n . centre + |n . axes| . half_size`. For one heading
that is linear in the six unknowns, so silhouettes, lidar returns, walls and supports all become
rows of one small system, and many headings are solved at once.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

FREE = 1e3  # a standard deviation that holds nothing
MIN_HALF = 0.005

# The box's own faces, in the order +x, -x, +y, -y, top, bottom.
FACES = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]], float)
FACE_ROWS = np.hstack([FACES, np.abs(FACES)])

_TAIL = 3.0  # degrees of freedom of the Student loss
_DAMPING = np.eye(6) * 0.5


@dataclass(frozen=True, eq=False)
class Rows:
    """For each of K candidates, R wishes that `matrix @ (centre, half_size)` equal `target`.

    Centres are in each candidate's own axes. `short` is the standard deviation for falling short
    of the target and `long` that for going past it, so a bound is a row with one of them FREE.
    """

    matrix: np.ndarray  # K x R x 6
    target: np.ndarray  # K x R, as are the next two
    short: np.ndarray
    long: np.ndarray

    @classmethod
    def blank(cls, candidates: int, count: int) -> Rows:
        shape = candidates, count
        return cls(
            np.zeros((*shape, 6)), np.zeros(shape), np.full(shape, FREE), np.full(shape, FREE)
        )

    def only(self, candidate: int) -> Rows:
        one = slice(candidate, candidate + 1)
        return Rows(self.matrix[one], self.target[one], self.short[one], self.long[one])

    def solve(
        self, start: np.ndarray, schedule: tuple[float, ...]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The K x 6 boxes, their costs, and their K x 6 x 6 information matrices.

        `schedule` widens the loss in each round, so that a poor start does not cast out good rows.
        """
        boxes = start
        across = self.matrix.transpose(0, 2, 1)
        short, long = self.short**2, self.long**2
        for widening in schedule:
            misses = (self.matrix @ boxes[..., None])[..., 0] - self.target
            variance = np.where(misses < 0, short, long)
            weighted = across / (variance + misses * misses / (_TAIL * widening))[:, None]
            information = weighted @ self.matrix + _DAMPING
            boxes = boxes - np.linalg.solve(information, weighted @ misses[..., None])[..., 0]
            np.maximum(boxes[:, 3:], MIN_HALF, out=boxes[:, 3:])
        return boxes, self.losses(boxes).sum(axis=1), information

    def losses(self, boxes: np.ndarray) -> np.ndarray:
        """K x R."""
        misses = (self.matrix @ boxes[..., None])[..., 0] - self.target
        misses /= np.where(misses < 0, self.short, self.long)
        return np.log1p(misses * misses / _TAIL) * (_TAIL / 2)


def turns(headings: np.ndarray) -> np.ndarray:
    """K x 3 x 3, whose columns are the axes of a box at each heading."""
    axes = np.zeros((len(headings), 3, 3))
    axes[:, 0, 0] = axes[:, 1, 1] = np.cos(headings)
    axes[:, 1, 0] = np.sin(headings)
    axes[:, 0, 1] = -axes[:, 1, 0]
    axes[:, 2, 2] = 1
    return axes
