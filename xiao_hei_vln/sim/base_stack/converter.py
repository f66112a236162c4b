"""The base stack's waypoint converter, which moves each goal onto clear, observed ground.

Points in the plane are complex numbers, x + iy.
"""

from __future__ import annotations

import numpy as np

REACHED_RADIUS = 0.3
ADJUST_RANGE = 5.0
SEARCH_RANGE = 5.0
OBSTACLE_DISTANCE = 0.75
VEHICLE_WEIGHT = 0.5


class Converter:
    def __init__(self) -> None:
        self.waypoint = self.goal = 0j
        self.reached = True
        self.adjusting = False
        self.see(np.empty(0, np.complex64), np.empty(0, np.complex64))

    def see(self, ground: np.ndarray, obstacles: np.ndarray) -> None:
        self._ground, self._obstacles = ground, obstacles

    def command(self, waypoint: complex) -> None:
        self.waypoint = self.goal = waypoint
        self.reached = self.adjusting = False

    def tick(self, vehicle: complex) -> None:
        """One of its ten cycles a second. It checks neither reachability nor line of sight."""
        distance = abs(self.goal - vehicle)
        self.reached = self.reached or distance < REACHED_RADIUS
        if self.reached:
            return
        self.adjusting = self.adjusting or distance < ADJUST_RANGE
        if self.adjusting and (best := self._best_candidate(vehicle)) is not None:
            self.goal = best

    def _best_candidate(self, vehicle: complex) -> complex | None:
        ground = self._ground
        to_vehicle = np.abs(ground - vehicle)
        cost = np.abs(ground - self.waypoint) + VEHICLE_WEIGHT * to_vehicle
        cost[to_vehicle > SEARCH_RANGE] = np.inf
        best = None
        # The obstacle that rules out the cheapest point rules out its neighbours too, and they
        # stay out until the next terrain frame. That is far quicker than testing every point.
        while best is None and len(ground) and np.isfinite(cost[cheapest := cost.argmin()]):
            gaps = np.abs(self._obstacles - ground[cheapest])
            if gaps.min(initial=np.inf) >= OBSTACLE_DISTANCE:
                best = complex(ground[cheapest])
            else:
                clear = np.abs(ground - self._obstacles[gaps.argmin()]) >= OBSTACLE_DISTANCE
                clear[cheapest] = False
                ground, cost = ground[clear], cost[clear]
        self._ground = ground
        return best
