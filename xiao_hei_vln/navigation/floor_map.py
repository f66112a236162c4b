"""The floor as seen so far. The robot's own terrain maps forget within seconds; this does not."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.messages import LidarScan, OdomPose, TerrainMap
from xiao_hei_vln.navigation.converter import OBSTACLE_HEIGHT
from xiao_hei_vln.navigation.grid import Grid


@dataclass(frozen=True)
class MapConfig:
    """Lengths are in metres.

    Attributes:
        obstacle_height: Above the estimated ground. The base stack's own 5 cm is crossed by noise
            at the edge of a thick rug, which it forgets and a map would not.
        raised: Whatever lies this far above the floor is no floor, even if it passes for ground.
        low: The base stack loses sight of obstacles that are lower than this.
        overhead: The robot passes under anything higher.
        headroom: Door lintels and ceilings, which are higher, hide nothing from the camera.
        wall_height: Anything taller parts one room from the next.
        terrain_range: The local terrain map's sure reach. Beyond it the scan is used.
        hit, most_evidence: A miss takes off 1, so a person who walked by fades in seconds.
        jump_poses: A pose off the map is believed once this many in a row agree.
        largest_side: A map that would outgrow this starts afresh.
        seen_furniture: The share of a footprint that the lidar marks if it sees the piece at all.
        beam_margin: A beam that ends this far past a cell shows that nothing tall stands in it.
        beam_miss: What such a beam takes off the evidence.
    """

    obstacle_height: float = 0.075
    raised: float = 0.2
    low: float = 0.55
    overhead: float = 1.15
    headroom: float = 1.9
    wall_height: float = 1.25
    terrain_range: float = 4.5
    hit: int = 4
    most_evidence: int = 24
    jump_poses: int = 4
    largest_side: float = 150.0
    seen_furniture: float = 0.15
    beam_margin: float = 0.4
    beam_miss: int = 4


MAPPING = MapConfig()
RESOLUTION = 0.1
RANGE = 9.0  # farther off, a wall's returns are too sparse to close it
DEPTH_RANGE = 3.5  # farther off, the noise of a depth camera would thicken every wall
_BEARINGS = 180
_LAYERS = ("evidence", "open", "height", "was_floor", "was_air", "was_scanned")

_REACH = round(RANGE / RESOLUTION)
_DX, _DY = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1] * RESOLUTION
_CELL_RANGE = np.hypot(_DX, _DY).astype(np.float32)
_NEARBY = MAPPING.terrain_range - 1 > _CELL_RANGE


def _bearing_bin(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    return ((np.arctan2(dy, dx) / np.pi + 1) * (_BEARINGS / 2)).astype(np.intp) % _BEARINGS


_CELL_BEARING = _bearing_bin(_DX, _DY)


class FloorMap:
    """Layers over a grid that grows with the building.

    Attributes:
        evidence: Above 0 where something blocks the robot, and below 0 where floor was seen.
        open: Where a beam has passed, or floor was seen.
        height: The tallest return above the floor, which says what a cell hides.
        was_floor: Where bare floor has been seen at any time.
        was_air: Where a beam has passed well before its first obstacle, at any time.
        was_scanned: Where a 2D scan has had a return, at any time.
        floor_z: The floor's height in the map frame. SLAM may start at any z.
    """

    def __init__(self) -> None:
        self._strays: list[Vec2] = []
        self._clear()

    def _clear(self) -> None:
        self.grid = Grid(RESOLUTION, (0, 0), (0, 0))
        self.evidence = np.zeros((0, 0), np.int8)
        self.open = np.zeros((0, 0), bool)
        self.height = np.zeros((0, 0), np.float32)
        self.was_floor = np.zeros((0, 0), bool)
        self.was_air = np.zeros((0, 0), bool)
        self.was_scanned = np.zeros((0, 0), bool)
        self.floor_z: float | None = None

    @property
    def occupied(self) -> np.ndarray:
        return self.evidence > 0

    def new_obstacles(self) -> np.ndarray:
        """The occupied cells that were once seen free. A beam passes over what is low."""
        tall = ndimage.maximum_filter(self.height, 3) > MAPPING.low
        return self.occupied & (self.was_floor | (self.was_air & tall))

    def update(self, pose: OdomPose, scan: LidarScan | None, terrain: TerrainMap | None) -> bool:
        """False, and no change, if the pose is not believed."""
        if not self._believes(pose.xy):
            return False
        xy = np.array(pose.xy)
        self._cover(xy)
        self.open[self.grid.window(xy - 0.3, xy + 0.3)] = True
        hits = None if terrain is None else self._add_terrain(_within_range(terrain.points, xy))
        if scan is not None and self.floor_z is not None:
            is_depth = scan.source == "depth"
            points, sharp = _within_range(scan.points, xy), DEPTH_RANGE if is_depth else RANGE
            around, crossed = self._add_scan(points, xy, self.floor_z, sharp)
            if hits is not None:
                # Few returns fall on the floor of any one cell, so beams too wear away a door that
                # has opened. A table may only have left a camera's view, but nothing taller can.
                is_low = self.was_air[around] & (not is_depth)
                is_tall = self.height[around] > np.where(is_low, MAPPING.low, MAPPING.wall_height)
                self._wear(around, crossed & is_tall & ~hits[around], MAPPING.beam_miss)
        return True

    def add_laser(self, points: np.ndarray, xy: Vec2) -> None:
        """Open the floor up to a 2D scan's returns, after an `update` from the same place.

        Its beams wear away only what it has seen itself, such as a person's legs, and no table.
        """
        if self.floor_z is not None:
            points, hits = _within_range(points, np.array(xy)), np.zeros_like(self.open)
            around, crossed = self._add_scan(points, np.array(xy), self.floor_z, RANGE)
            hits[self.grid.index(points)] = True
            self.was_scanned |= hits
            self._wear(around, crossed & (self.was_scanned & ~hits)[around], MAPPING.beam_miss // 2)

    def _wear(self, around: tuple[slice, slice], gone: np.ndarray, amount: int) -> None:
        evidence = self.evidence[around]
        gone = gone & _NEARBY & (evidence > 0)
        evidence[gone] = np.maximum(evidence[gone] - amount, 0)

    def _believes(self, xy: Vec2) -> bool:
        """The map reaches 9 m past every pose so far, and no robot gets that far in a tick."""
        left, right, bottom, top = self.grid.extent
        if not math.hypot(*xy) < 1e7:
            return False
        if not self.open.size or (left < xy[0] < right and bottom < xy[1] < top):
            self._strays = []
            return True
        self._strays = [*(other for other in self._strays if math.dist(other, xy) < RANGE), xy]
        return len(self._strays) >= MAPPING.jump_poses

    def _add_terrain(self, points: np.ndarray) -> np.ndarray:
        """Returns the layer of this frame's obstacles."""
        if (level := floor_level(points)) is not None:
            self.floor_z = level if self.floor_z is None else 0.9 * self.floor_z + 0.1 * level
        ground = points.compress(points[:, 3] < OBSTACLE_HEIGHT, 0)
        raised = ground[:, 2] - (self.floor_z if self.floor_z is not None else ground[:, 2])
        self.open[self.grid.index(ground.compress(raised < MAPPING.raised, 0))] = True
        # The top of a low obstacle passes for ground too, and must not wear the obstacle away.
        clear = self.grid.index(ground.compress(raised < MAPPING.obstacle_height, 0))
        blocked = self.grid.index(solid_points(points, self.floor_z))
        hit = self.evidence[blocked].clip(0) + MAPPING.hit
        self.evidence[clear] = np.maximum(self.evidence[clear] - 1, -1)
        self.evidence[blocked] = np.minimum(hit, MAPPING.most_evidence)
        self.was_floor[clear] |= self.evidence[clear] < 0
        hits = np.zeros_like(self.open)
        hits[blocked] = True
        return hits

    def _add_scan(
        self,
        points: np.ndarray,
        xy: np.ndarray,
        floor_z: float,
        sharp: float,
    ) -> tuple[tuple[slice, slice], np.ndarray]:
        """Gives the window round `xy`, and the cells in it that beams have passed well beyond.

        Returns from beyond `sharp` metres only show how far the floor is open.
        """
        above = points[:, 2] - floor_z
        dx, dy = points[:, 0] - float(xy[0]), points[:, 1] - float(xy[1])
        distance, bearing = np.sqrt(dx * dx + dy * dy), _bearing_bin(dx, dy)
        # Drivers fill missing returns with zeros, in the sensor's frame or the map's.
        real = (distance > 0.3) & ((points[:, 0] != 0) | (points[:, 1] != 0) | (points[:, 2] != 0))
        standing = real & (above > MAPPING.raised) & (above < MAPPING.headroom)
        placed = standing & (distance <= sharp)
        np.maximum.at(self.height, self.grid.index(points.compress(placed, 0)), above[placed])
        # Close by, only the terrain map says what blocks the way: the robot brushes past leaves.
        blocking = placed & (above < MAPPING.overhead - 0.1) & (distance > MAPPING.terrain_range)
        blocked = self.grid.index(points.compress(blocking, 0))
        self.evidence[blocked] = np.maximum(self.evidence[blocked], MAPPING.hit)

        # Each bearing is open up to its first obstacle, or as far as its floor was seen.
        first, last = np.full(_BEARINGS, np.inf, dx.dtype), np.zeros(_BEARINGS, dx.dtype)
        np.minimum.at(first, bearing[standing], distance[standing])
        on_floor = real & (above <= MAPPING.raised)
        np.maximum.at(last, bearing[on_floor], distance[on_floor])
        reach = np.where(np.isfinite(first), first, last).astype(np.float32)
        x, y = self.grid.cells(xy)
        around = np.s_[x - _REACH : x + _REACH + 1, y - _REACH : y + _REACH + 1]
        spare = reach.take(_CELL_BEARING) - _CELL_RANGE
        self.open[around] |= spare > 0
        crossed, evidence = spare > MAPPING.beam_margin, self.evidence[around]
        self.was_air[around] |= crossed & (evidence <= 0)
        return around, crossed

    def _cover(self, xy: np.ndarray) -> None:
        """Grow the layers, in whole blocks, until they hold everything in range of `xy`."""
        block, margin = 40, _REACH + 4
        cell = np.floor(xy / RESOLUTION).astype(int)
        low, high = (cell - margin) // block * block, ((cell + margin) // block + 1) * block
        corner = np.array(self.grid.corner) if self.open.size else low
        before = np.maximum(corner - low, 0)
        after = np.maximum(high - corner - self.grid.shape, 0)
        if (before + self.grid.shape + after).max() > MAPPING.largest_side / RESOLUTION:
            self._clear()
            self._cover(xy)
        elif before.any() or after.any():
            for name in _LAYERS:
                padding = np.column_stack([before, after])
                setattr(self, name, np.pad(getattr(self, name), padding))
            x, y = (corner - before).tolist()
            self.grid = Grid(RESOLUTION, (x, y), (self.open.shape[0], self.open.shape[1]))

    def blocked(self, furniture: Sequence[Box] = ()) -> np.ndarray:
        """The occupied cells, and the footprints of furniture that the lidar has missed.

        Glass and black cloth return little. Where the lidar does see a piece, floor that it has
        seen inside the box stays free, since boxes err.
        """
        blocked = self.occupied
        for box in furniture:
            window = self.grid.window(box.corners_xy.min(0), box.corners_xy.max(0))
            inside, evidence = box.distance_xy(self.grid.points(window)) == 0, self.evidence[window]
            if (evidence[inside] > 0).sum() >= MAPPING.seen_furniture * inside.sum():
                inside &= ~ndimage.binary_dilation(evidence < 0)
            blocked[window] |= inside
        return blocked

    def walled_off(self, places: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Whether something as tall as a wall stands between each place and its target."""
        line = self.grid.index(np.linspace(places, targets, 48))
        return ((self.height[line] > MAPPING.wall_height) & (self.evidence[line] > 0)).any(axis=0)

    def known_window(self, margin: float = 1.2) -> tuple[slice, slice]:
        """The part of the grid that holds what has been seen, on even cells so that it pools."""
        known, pad = self.open | self.occupied, round(margin / RESOLUTION)
        spans = []
        for axis in (0, 1):
            seen = np.flatnonzero(known.any(axis=1 - axis))
            start, stop = (int(seen[0]) - pad, int(seen[-1]) + pad) if len(seen) else (0, 0)
            spans.append(slice(max(start, 0) // 2 * 2, min(stop, known.shape[axis]) // 2 * 2))
        return spans[0], spans[1]

    def to_arrays(self) -> dict[str, np.ndarray]:
        floor_z = np.nan if self.floor_z is None else self.floor_z
        layers = {name: getattr(self, name).copy() for name in _LAYERS}
        return {**layers, "corner": np.array(self.grid.corner), "floor_z": np.array(floor_z)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> FloorMap:
        floor = cls()
        for name in _LAYERS:
            # The first releases did not save what had been free.
            missing = name.startswith("was_") and name not in arrays
            setattr(floor, name, np.zeros_like(floor.open) if missing else np.array(arrays[name]))
        x, y = arrays["corner"].tolist()
        floor.grid = Grid(RESOLUTION, (x, y), (floor.open.shape[0], floor.open.shape[1]))
        floor.floor_z = None if np.isnan(arrays["floor_z"]) else float(arrays["floor_z"])
        return floor


def floor_level(terrain: np.ndarray) -> float | None:
    """A low quantile of the ground, since a seat with no floor seen around it passes for ground."""
    ground = terrain[:, 2].compress(terrain[:, 3] < OBSTACLE_HEIGHT)
    return (
        float(np.quantile(ground[:: len(ground) // 400 + 1], 0.25)) if len(ground) >= 20 else None
    )


def solid_points(terrain: np.ndarray, floor_z: float | None) -> np.ndarray:
    """The rows of a terrain frame that the robot must not touch, raised "ground" among them."""
    above = terrain[:, 3]
    solid = (above >= MAPPING.obstacle_height) & (above < MAPPING.overhead)
    if floor_z is not None:
        raised = terrain[:, 2] - floor_z
        solid |= (raised > MAPPING.raised) & (raised < MAPPING.overhead)
    return terrain.compress(solid, 0)


def _within_range(points: np.ndarray, xy: np.ndarray) -> np.ndarray:
    x, y = xy.astype(np.float32)
    return points.compress((points[:, 0] - x) ** 2 + (points[:, 1] - y) ** 2 < RANGE**2, 0)
