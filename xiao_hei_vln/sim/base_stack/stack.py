"""The converter, the local planner and the vehicle, each at its own rate."""

from __future__ import annotations

import cmath
from collections.abc import Callable
from typing import Any

import numpy as np

from xiao_hei_vln.sim.base_stack.converter import Converter
from xiao_hei_vln.sim.base_stack.planner import Path, plan
from xiao_hei_vln.sim.base_stack.terrain import split, thinned_obstacles
from xiao_hei_vln.sim.base_stack.vehicle import Vehicle

BEAT = 0.05  # The vehicle's time step. Everything else happens every so many beats.
_CONVERTER_BEATS, _PLANNER_BEATS = 2, 4
_HOLD_DISTANCE = 0.5  # Once the goal is reached, the planner is sent a point this far ahead.


class BaseStack:
    """Takes waypoints and terrain, and moves the vehicle.

    Args:
        terrain: Gives the latest local terrain map, or None before the first.
    """

    def __init__(self, terrain: Callable[[], np.ndarray | None]) -> None:
        self.vehicle, self.converter = Vehicle(), Converter()
        self._terrain = terrain
        self._frame: np.ndarray | None = None
        self._obstacles = np.empty(0, np.complex64)
        self._path: Path | None = None
        self._commanded = self._may_drive = False

    @property
    def at_rest(self) -> bool:
        """Neither moving nor about to: the goal is reached, or no path to it is free."""
        if self.vehicle.velocity or self.vehicle.yaw_rate:
            return False
        if self.converter.reached:
            return not self._may_drive
        return not self._read_terrain() or self._plan(at_rest=False) is None

    def command(self, waypoint: complex) -> None:
        self._commanded = True
        self.converter.command(waypoint)

    def beat(self, number: int) -> None:
        path = self._path
        number += 1  # Each cycle ends its period, so a waypoint waits for it.
        if self._commanded and number % _CONVERTER_BEATS == 0 and self._read_terrain():
            # The speed drops a cycle after the goal is reached, so each waypoint nudges the robot
            # on by 2 cm, even one at its own position.
            self._may_drive = not self.converter.reached
            self.converter.tick(self.vehicle.position)
            if number % _PLANNER_BEATS == 0:
                self._path = self._plan(at_rest=not self._may_drive)
        # A new path reaches the follower a beat late.
        self.vehicle.follow(path, BEAT, may_drive=self._may_drive)

    def _read_terrain(self) -> bool:
        frame = self._terrain()
        if frame is not None and frame is not self._frame:
            self._frame, self._obstacles = frame, thinned_obstacles(frame)
            self.converter.see(*split(frame))
        return frame is not None

    def _plan(self, *, at_rest: bool) -> Path | None:
        position, yaw, goal = self.vehicle.position, self.vehicle.yaw, self.converter.goal
        if self.converter.reached:
            goal = position + cmath.rect(_HOLD_DISTANCE, yaw)
        return plan(position, yaw, goal, self._obstacles, at_rest=at_rest)

    def state(self) -> dict[str, Any]:
        vehicle, converter = self.vehicle, self.converter
        points = (vehicle.position, vehicle.velocity, converter.waypoint, converter.goal)
        return {
            "points": [[point.real, point.imag] for point in points],
            "yaw": [vehicle.yaw, vehicle.yaw_rate],
            "flags": [converter.reached, converter.adjusting, self._commanded, self._may_drive],
            "path": self._path and list(self._path),
        }

    def restore(self, state: dict[str, Any]) -> None:
        position, velocity, waypoint, goal = (complex(*xy) for xy in state["points"])
        self.vehicle = Vehicle(position, state["yaw"][0], velocity, state["yaw"][1])
        converter = self.converter
        converter.waypoint, converter.goal = waypoint, goal
        converter.reached, converter.adjusting, self._commanded, self._may_drive = state["flags"]
        self._path = state["path"] and Path(*state["path"])


def from_version_1(world: dict[str, Any]) -> dict[str, Any]:
    """The stack's state in a saved world of version 1, which has no path until it plans again."""
    reached, adjusting, _ = world["flags"]
    flags = [reached, adjusting, not reached, not reached]
    return {"points": world["points"], "yaw": world["yaw"], "flags": flags, "path": None}
