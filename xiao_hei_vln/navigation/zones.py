"""Places that an instruction names: the ground near an object, and the gap between two."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.navigation.converter import GOAL_CLEARANCE, REACHED_RADIUS


@dataclass(frozen=True)
class Gap:
    """The segment that joins two objects' centres. A passage is driven by crossing it."""

    a: Vec2
    b: Vec2

    @property
    def normal(self) -> np.ndarray:
        dx, dy = np.subtract(self.b, self.a)
        return np.array([-dy, dx]) / max(float(np.hypot(dx, dy)), 1e-9)

    def side(self, points: np.ndarray) -> np.ndarray:
        """Signed distance from the line through both centres."""
        return (points - self.a) @ self.normal

    def along(self, points: np.ndarray) -> np.ndarray:
        """0 abreast of `a` and 1 abreast of `b`."""
        span = np.subtract(self.b, self.a)
        return (points - self.a) @ span / max(float(span @ span), 1e-9)

    def distance_xy(self, points: np.ndarray) -> np.ndarray:
        nearest = self.a + self.along(points).clip(0, 1)[..., None] * np.subtract(self.b, self.a)
        return np.linalg.norm(points - nearest, axis=-1)

    def first_crossing(self, track: np.ndarray, depth: float = 0.25) -> int | None:
        """The index at which a track has gone through and `depth` beyond, since centres err."""
        side, along = self.side(track), self.along(track)
        clear = np.flatnonzero(np.abs(side) >= depth)
        for turn in np.flatnonzero(np.diff(np.sign(side[clear]))):
            before, after = clear[turn], clear[turn + 1]
            at = before + np.abs(side[before : after + 1]).argmin()
            if 0 < along[at] < 1:
                return int(after)
        return None


@dataclass(frozen=True)
class KeepOut:
    """Ground to stay off. One that is not `certain` is avoided as far as its `weight` warrants.

    Attributes:
        berth: Metres to keep from it, if not the usual.
    """

    place: Box | Gap
    certain: bool = True
    weight: float = 1.0
    berth: float | None = None

    @property
    def radius(self) -> float:
        """The planner never goes nearer than this, and keeps farther off where that is cheap.

        Near an object is where the base stack stops when it is sent there. A gap is broken only
        by crossing, so its band is thin.
        """
        if self.berth is not None:
            return self.berth
        return REACHED_RADIUS + (0 if isinstance(self.place, Gap) else GOAL_CLEARANCE)

    def is_like(self, other: KeepOut) -> bool:
        """Whether both are the same place, give or take the drift of the boxes."""
        return bool(np.abs(np.subtract(self.bounds(0), other.bounds(0))).max() < 0.5)

    def bounds(self, margin: float) -> tuple[np.ndarray, np.ndarray]:
        place = self.place
        corners = np.array([place.a, place.b]) if isinstance(place, Gap) else place.corners_xy
        return corners.min(0) - self.radius - margin, corners.max(0) + self.radius + margin
