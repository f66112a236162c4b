"""Where the robot can drive and stop, to prove that a scene and its instructions are feasible."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.graph import MCP_Geometric

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.scenes.generator.hazards import LOW_OBSTACLES
from xiao_hei_vln.scenes.generator.layout import Plan
from xiao_hei_vln.scenes.generator.pieces import Piece, Rect, bounds

STEP = 0.1
# The robot needs 0.4 m, and the waypoint converter stops it only 0.75 m clear of everything.
DRIVING_CLEARANCE = 0.45
STOPPING_CLEARANCE = 0.8
_SQUEEZE = 0.39  # from the wall, which ends 0.1 m short of a door's opening

Window = tuple[slice, slice]


class Walkway:
    """A grid of distances to the nearest obstacle. Masks over it say where the robot can get to."""

    def __init__(self, plan: Plan, pieces: Sequence[Piece]) -> None:
        self._rooms = [room.rect for room in plan.rooms]
        x0, y0, x1, y1 = zip(*self._rooms, strict=True)
        self._low = round(min(x0) / STEP), round(min(y0) / STEP)
        xs = np.arange(self._low[0], round(max(x1) / STEP) + 1) * STEP
        ys = np.arange(self._low[1], round(max(y1) / STEP) + 1) * STEP
        self._points = np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1)
        self._clearance = np.ones((len(xs), len(ys)))
        for piece in filter(_blocks, pieces):
            window, distance = self._around(piece.box, STOPPING_CLEARANCE)
            np.minimum(self._clearance[window], distance, out=self._clearance[window])
        for door in plan.doorways:
            if door.end - door.start < 2 * DRIVING_CLEARANCE + 0.25:
                # The robot squeezes through a narrow door, along its middle.
                lane = self._clearance[self._window(door.rect(0.5).grown(STEP))]
                lane[lane >= _SQUEEZE] = np.maximum(lane[lane >= _SQUEEZE], DRIVING_CLEARANCE)
        self.open = self.reachable()

    def reachable(self, shunning: Box | None = None, by: float = 0.0) -> np.ndarray:
        """The cells that can be driven to from the origin, staying `by` metres from a box."""
        free = self._clearance >= DRIVING_CLEARANCE
        if shunning is not None:
            window, distance = self._around(shunning, by)
            free[window] &= distance > by
        parts, _ = ndimage.label(free)
        return free & (parts == parts[self._cell((0.0, 0.0))])

    def serves_every_room(self, reached: np.ndarray) -> bool:
        """Whether most of each room's stopping places are among the `reached` cells."""
        for rect in self._rooms:
            window = self._window(rect)
            roomy = self._clearance[window] >= STOPPING_CLEARANCE
            if (roomy & reached[window]).sum() <= 0.5 * roomy.sum():
                return False
        return True

    def can_stop_by(self, piece: Piece, within: float, reached: np.ndarray) -> bool:
        """Whether there are a few stopping places near a piece, on its own side of the walls."""
        return len(self.stops(piece, within, reached)) >= 6

    def stops(self, piece: Piece, within: float, reached: np.ndarray) -> np.ndarray:
        """N x 2: the stopping places near a piece."""
        window, distance = self._around(piece.box, within)
        x, y = np.moveaxis(self._points[window], -1, 0)
        x0, y0, x1, y1 = self._rooms[piece.room]
        inside = (x > x0) & (x < x1) & (y > y0) & (y < y1)
        roomy = self._clearance[window] >= STOPPING_CLEARANCE
        return self._points[window][inside & roomy & reached[window] & (distance <= within)]

    def route(self, goals: Sequence[np.ndarray]) -> np.ndarray:
        """N x 2: a short drive from the origin to any one point of each goal, in order."""
        path = [self._cell((0.0, 0.0))]
        search = MCP_Geometric(np.where(self.open, 1.0, -1.0))
        for goal in goals:
            ends = [self._cell((x, y)) for x, y in goal.tolist()]
            costs, _ = search.find_costs([path[-1]], ends, find_all_ends=False)
            path += search.traceback(min(ends, key=lambda cell: costs[cell]))
        return (np.array(path) + self._low) * STEP

    def can_drive(self, start: Vec2, end: Vec2, reached: np.ndarray) -> bool:
        """Whether the straight line between two points lies on `reached` cells."""
        points = np.linspace(start, end, math.ceil(math.dist(start, end) / STEP) + 1)
        cells = np.rint(points / STEP).astype(int) - self._low
        if (cells < 0).any() or (cells >= reached.shape).any():
            return False
        return bool(reached[cells[:, 0], cells[:, 1]].all())

    def _cell(self, point: Vec2) -> tuple[int, int]:
        return round(point[0] / STEP) - self._low[0], round(point[1] / STEP) - self._low[1]

    def _window(self, rect: Rect) -> Window:
        (i0, j0), (i1, j1) = self._cell((rect.x0, rect.y0)), self._cell((rect.x1, rect.y1))
        return slice(max(i0, 0), i1 + 1), slice(max(j0, 0), j1 + 1)

    def _around(self, box: Box, reach: float) -> tuple[Window, np.ndarray]:
        window = self._window(bounds(box).grown(reach + STEP))
        # Walls and cells share round coordinates; rounding settles their ties alike everywhere.
        return window, box.distance_xy(self._points[window]).round(4)


def _blocks(piece: Piece) -> bool:
    standing = piece.mount == "floor" or piece.label in LOW_OBSTACLES
    return standing or (piece.label == "wall" and piece.box.bottom < 1)
