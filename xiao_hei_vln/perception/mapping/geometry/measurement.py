"""One detection, lifted into the map frame."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# The order of a silhouette's planes. The four diagonals follow.
LEFT, RIGHT, TOP, BOTTOM = range(4)
PLANES = 8
_SAMPLE = 8


@dataclass(eq=False)
class Measurement:
    """What one view says about one object.

    Attributes:
        frame: Which panorama it is from, counted from 0.
        place: Panoramas taken from nearly the same spot share a place.
        votes: Each label that the detector gave it, with its strength from 0 to 1.
        bbox: x1, y1, x2, y2 in that panorama.
        origin: The camera.
        ray: The unit direction of its middle.
        distance: Along `ray` to its visible surface, with standard deviation `spread`.
        extent: Its apparent width and height, in radians.
        normals: 8 x 3 outward normals of the planes through the camera that touch its silhouette.
            A plane that could not be measured has a zero normal.
        open: For each plane, whether the object may go on past it, hidden or out of view.
        skylined: Whether what shows above it is much farther away, so that it hangs on no wall.
        relief: From 0 if the lidar finds one plane in and around it, to 1.
        points: N x 3 lidar returns on it. With none, `distance` is a guess from its surroundings.
        color: Its median red, green and blue, then the share of each colour name.
    """

    frame: int
    place: int
    tick_id: int
    votes: dict[str, float]
    bbox: np.ndarray
    origin: np.ndarray
    ray: np.ndarray
    distance: float
    spread: float
    extent: np.ndarray
    normals: np.ndarray
    open: np.ndarray
    skylined: bool
    relief: float
    masked: bool
    points: np.ndarray
    color: np.ndarray

    @property
    def position(self) -> np.ndarray:
        return self.origin + self.ray * self.distance

    @cached_property
    def sample(self) -> np.ndarray:
        """A fixed number of its returns, or its guessed position so many times."""
        if not len(self.points):
            return np.tile(self.position, (_SAMPLE, 1))
        return self.points[np.arange(1, 2 * _SAMPLE, 2) * len(self.points) // (2 * _SAMPLE)]

    @cached_property
    def row(self) -> tuple[float, ...]:
        """`origin`, `ray`, `distance`, `spread` and `extent`, for stacking."""
        numbers = *self.origin, *self.ray, self.distance, self.spread, *self.extent
        return tuple(map(float, numbers))

    @property
    def size(self) -> np.ndarray:
        """Its apparent width and height, in metres."""
        return self.extent * self.distance

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    @property
    def ranged(self) -> bool:
        """Whether the lidar settled its distance."""
        return self.spread < 0.1 * self.distance

    def outside(self, points: np.ndarray) -> np.ndarray:
        """(..., 8): how far each point lies outside each plane, in metres."""
        return (points - self.origin) @ self.normals.T
