"""Choosing the waypoint whose forecast motion serves best. Points are complex numbers, x + iy."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.messages import TerrainMap
from xiao_hei_vln.navigation.converter import ADJUST_RANGE, OBSTACLE_HEIGHT, Converter
from xiao_hei_vln.navigation.floor_map import MAPPING, floor_level, solid_points
from xiao_hei_vln.navigation.local_planner import LocalPlanner, Motion
from xiao_hei_vln.navigation.zones import KeepOut


@dataclass(frozen=True)
class SteeringConfig:
    """Costs are in metres of path.

    Attributes:
        least_clearance: No waypoint is sent that would bring the robot nearer than this to
            anything. It is the robot's half-width, and room for error in the forecast.
        comfortable_clearance: Each metre nearer than this costs `tightness_cost`.
        cutting_cost: On top, for each metre nearer than the path goes, less `margin`. Forecasts
            err by some centimetres, so no corner is cut that need not be.
        offsets: Degrees from the wanted bearing at which goals are tried, to either side. It
            takes a goal square behind a wall to make the robot edge towards that wall.
        near_ranges: Metres at which goals on legal ground are tried.
        lurch: How far the robot may get where the forecast has it turn on the spot.
        doubt: How much farther aside the local planner may have an obstacle than the forecast.
        run_on: Seconds at its present speed that a robot covers if it drives on for a tick.
        foot, foot_length: How far the low foot of a piece of furniture may stick out, and run on.
        reach: Obstacles farther off cannot be touched within a tick.
        far_range: Beyond the converter's reach, a goal gives a pure direction.
    """

    least_clearance: float = 0.3
    comfortable_clearance: float = 0.41
    tightness_cost: float = 2.5
    margin: float = 0.04
    cutting_cost: float = 8.0
    offsets: tuple[int, ...] = (12, 25, 45, 65, 78, 88, 98, 110)
    near_ranges: tuple[float, ...] = (1.3, 0.7, 2.4)
    lurch: float = 0.35
    doubt: float = 0.08
    run_on: float = 1.1
    foot: float = 0.16
    foot_length: float = 0.25
    reach: float = 1.4
    far_range: float = ADJUST_RANGE + 1.5


STEERING = SteeringConfig()


class Choice(NamedTuple):
    cost: float
    goal: complex


class Steering:
    """For one tick.

    Args:
        ahead: The next stretch of the path.
        solid: What the robot must not touch, whether or not the local planner knows of it.
    """

    def __init__(
        self,
        terrain: TerrainMap,
        now: Motion,
        ahead: np.ndarray,
        solid: np.ndarray,
        keep_outs: Sequence[KeepOut],
    ) -> None:
        self._terrain, self._now, self._keep_outs = terrain, now, keep_outs
        self._planner = LocalPlanner(terrain.points)
        self._solid = solid.astype(np.complex64)
        # A robot that is already too near to something may still draw away.
        stopped = np.array([now.after_delay().rest])
        self._at_rest = self._clearance(stopped)
        self._least = min(STEERING.least_clearance, self._at_rest - 1e-4)
        self._needed = min(self._clearance(ahead) - STEERING.margin, STEERING.comfortable_clearance)
        onward = now.position + now.velocity * np.linspace(0, STEERING.run_on, 4)
        self._must_turn = self._clearance(onward) < self._least
        self._faces_obstacle = not self._may_lurch(now.position, cmath.rect(1, now.yaw))
        self._least_from = [
            min(zone.radius, _distance(zone, stopped) - 0.02) for zone in self._keep_outs
        ]

    def best(
        self,
        bearing: float,
        cost_of: Callable[[Motion], float],
        good_enough: float,
        *,
        near: bool,
        bold: bool = False,
    ) -> Choice | None:
        """The first safe goal that is `good_enough`, else the cheapest. `near` ones go first.

        Unless `bold`, no goal is safe that takes the robot much nearer to things than its path.
        """
        best, usual = None, min(self._needed - STEERING.margin, self._at_rest - 1e-4)
        least = self._least if bold else max(self._least, usual)
        for goal in self._goals(bearing, near):
            motions = self._planner.forecast(self._now, goal)
            cost = cost_of(motions[-1]) + self._risk(motions, least)
            if cost >= (best.cost if best else math.inf) or self._is_a_gamble(goal):
                continue
            best = Choice(cost, goal)
            if cost <= good_enough:
                break
        return best

    def _risk(self, motions: list[Motion], least: float) -> float:
        track = np.array([motions[3].position, motions[-1].position, motions[-1].rest])
        clearance = self._clearance(track)
        # Whether it turns or drives hangs on a few degrees, so it must be safe if it drives.
        if not all(self._may_lurch(each.position, each.aim) for each in motions[1:4:2]):
            return math.inf
        # Nor is the planner trusted to brake for a turn. The command to stop is sure.
        if self._must_turn and abs(motions[-1].velocity) < abs(self._now.velocity) / 2:
            return math.inf
        limits = zip(self._keep_outs, self._least_from, strict=True)
        if clearance < least or any(_distance(zone, track) < limit for zone, limit in limits):
            return math.inf
        tightness = STEERING.tightness_cost * max(STEERING.comfortable_clearance - clearance, 0)
        return tightness + STEERING.cutting_cost * max(
            min(self._needed, self._at_rest) - clearance, 0
        )

    def _may_lurch(self, position: complex, way: complex) -> bool:
        track = position + way * STEERING.lurch * np.array([0.5, 1])
        return self._clearance(track) >= min(self._least, STEERING.least_clearance - 0.02)

    def _is_a_gamble(self, goal: complex) -> bool:
        """Whether a robot that faces a corner would set off into it if the vote went otherwise.

        In a tight place the vote turns on centimetres, and the present heading weighs most.
        """
        if not self._faces_obstacle:
            return False
        position, yaw, *_ = self._now.after_delay()
        way = self._planner.sets_off(position, yaw, goal, STEERING.doubt)
        return bool(way) and not self._may_lurch(position, way)

    def _clearance(self, track: np.ndarray) -> float:
        return float(np.abs(self._solid - track.astype(np.complex64)[:, None]).min(initial=1.0))

    def _goals(self, bearing: float, near_first: bool) -> Iterator[complex]:
        here = self._now.position
        offsets = [0, *(sign * offset for offset in STEERING.offsets for sign in (-1, 1))]
        ways = [cmath.rect(1, bearing + math.radians(offset)) for offset in offsets]
        far = [here + STEERING.far_range * way for way in ways]
        if not near_first:
            yield far.pop(0)  # which often does, and spares the converter's model
        legal = Converter(self._terrain, (here.real, here.imag)).legal @ (1, 1j) - here
        legal = legal[np.abs(legal) > 0.45]
        ranges, tried = np.abs(legal), set()
        for offset, way in zip(offsets, ways, strict=True):
            aside = np.abs(np.angle(legal / way))
            within = np.flatnonzero(aside < 0.15)
            for wanted in STEERING.near_ranges if len(within) and abs(offset) < 70 else ():
                index = within[(np.abs(ranges[within] - wanted) + 3 * aside[within]).argmin()]
                if (
                    cell := round(legal[index].real * 5) + 1j * round(legal[index].imag * 5)
                ) in tried:
                    continue
                tried.add(cell)
                yield here + complex(legal[index])
            if far:
                yield far.pop(0)


def obstacles_around(
    terrain: TerrainMap, position: complex, passed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What is within reach in this frame, and the low things of this frame and of those `passed`.

    The terrain map drops low things as the robot passes them, so they have to be remembered.
    """
    floor_z = floor_level(terrain.points)
    points = solid_points(terrain.points, floor_z)
    flat = points[:, 0] + 1j * points[:, 1]
    near = np.abs(flat - position) < STEERING.reach
    heights = points[near, 3] if floor_z is None else points[near, 2] - floor_z
    feet = _feet(terrain.points, position, flat[near][::4])
    flat, heights = np.append(flat[near], feet), np.append(heights, np.zeros(len(feet)))
    low = np.append(flat[~np.isin(flat.round(1), flat[heights > MAPPING.low].round(1))], passed)
    low = low[np.abs(low - position) < STEERING.reach]
    low = low[np.abs(low - position).argsort(kind="stable")]
    return flat, low[np.unique(low.round(1), return_index=True)[1]].round(3)


def _feet(terrain: np.ndarray, position: complex, solid: np.ndarray) -> np.ndarray:
    """A bump beside something solid is its plinth or its foot, and no edge of a rug.

    Few returns fall on one, so it is taken to run on along the face that it sticks out from.
    """
    above = terrain[:, 3]
    bumps = terrain[(above >= OBSTACLE_HEIGHT) & (above < MAPPING.obstacle_height), :2] @ (1, 1j)
    bumps = bumps[np.abs(bumps - position) < STEERING.reach]
    if not len(bumps) or not len(solid):
        return bumps[:0]
    bases = solid[np.abs(bumps[:, None] - solid).argmin(axis=1)]
    is_foot = np.abs(bumps - bases) < STEERING.foot
    bumps, bases = bumps[is_foot, None], bases[is_foot, None]
    along = (solid + bumps - bases)[np.abs(solid - bases) < STEERING.foot_length]
    return along[np.unique((along * 2).round(1), return_index=True)[1]]


def _distance(zone: KeepOut, track: np.ndarray) -> float:
    return float(zone.place.distance_xy(np.column_stack([track.real, track.imag])).min())
