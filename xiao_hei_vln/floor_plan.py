"""Walls on a grid, and the spaces into which their doorways divide a building.

The robot's floor map and a scene's true boxes both give one. Each result is computed when it is
first asked for, since most questions need none of them.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from shapely import Polygon

from xiao_hei_vln.geometry import Vec2


@dataclass(frozen=True)
class PlanConfig:
    """Lengths are in metres.

    Attributes:
        widest_doorway: A wider opening joins two parts of one space.
        narrowest_room: A narrower place is a part of the space beside it.
        narrowest_gap: A narrower one is a piece of wall that has not been seen.
        neck: How much narrower than the spaces on both sides a doorway is.
        shortest_wall: A smaller tall thing is a column, a lamp or a person.
        smallest_room: In square metres.
        unseen_depth: How far a space may go on beyond the floor that has been seen.
    """

    widest_doorway: float = 1.8
    narrowest_room: float = 1.0
    narrowest_gap: float = 0.55
    neck: float = 0.25
    shortest_wall: float = 0.9
    smallest_room: float = 2.0
    unseen_depth: float = 2.0


CONFIG = PlanConfig()
_EIGHT = np.ones((3, 3), bool)


class FloorPlan:
    """Layers are indexed [x, y].

    Args:
        corner: Where the outer corner of cell [0, 0] lies.
        tall: Cells that hold something as tall as a wall.
        floor: Cells known to be indoors, with or without furniture.
    """

    def __init__(self, corner: Vec2, resolution: float, tall: np.ndarray, floor: np.ndarray):
        self.corner, self.resolution = np.array(corner), resolution
        self._tall, self._floor = tall, floor

    @cached_property
    def walls(self) -> np.ndarray:
        # A distant wall is a dotted line, so pieces a cell or two apart are one wall.
        parts, count = ndimage.label(ndimage.binary_dilation(self._tall, _EIGHT), _EIGHT)
        long = np.zeros(count + 1, bool)
        for part, (xs, ys) in enumerate(ndimage.find_objects(parts), 1):
            cells = max(xs.stop - xs.start, ys.stop - ys.start) - 2
            long[part] = cells * self.resolution >= CONFIG.shortest_wall
        return long[parts] & (self._tall | ndimage.binary_erosion(parts > 0, _EIGHT))

    @cached_property
    def clearance(self) -> np.ndarray:
        """From each cell to the nearest wall's face."""
        if not self.walls.any():
            return np.full(self.walls.shape, 10.0)
        return (ndimage.distance_transform_edt(~self.walls) - 0.5) * self.resolution

    @cached_property
    def seen_spaces(self) -> np.ndarray:
        """The number of each floor cell's space, from 1. A doorway is where two spaces meet."""
        from skimage.segmentation import watershed

        floor = self._floor & ~self.walls
        seeds, least = np.zeros(floor.shape, np.int32), CONFIG.smallest_room / self.resolution**2
        # Widest first: a part that no wider one reaches, and that bulges beyond its neck, is new.
        for width in np.arange(CONFIG.widest_doorway, CONFIG.narrowest_room - 0.3, -0.2):
            parts, count = ndimage.label(floor & (self.clearance > width / 2), _EIGHT)
            bulging = floor & (self.clearance > (width + CONFIG.neck) / 2)
            new = np.zeros(count + 1, bool)
            new[parts[bulging]] = True
            new[parts[seeds > 0]] = new[0] = False
            seeds += np.where(new, np.cumsum(new) + seeds.max(), 0).astype(np.int32)[parts]
        spaces = watershed(-self.clearance, seeds, mask=floor)
        small = np.bincount(spaces.ravel()) < least
        if small[1:].any() and not small[1:].all():
            spaces = watershed(-self.clearance, np.where(small[spaces], 0, spaces), mask=floor)
        # Stray cells beyond a wall hang on by a gap that nobody could pass.
        wide = (spaces > 0) & (self.clearance > CONFIG.narrowest_gap / 2)
        parts, count = ndimage.label(wide)
        seeded = np.zeros(count + 1, bool)
        seeded[parts[seeds > 0]] = True
        reach = round(CONFIG.narrowest_gap / self.resolution)
        return spaces * ndimage.binary_dilation(seeded[parts] & wide, iterations=reach, mask=floor)

    @cached_property
    def spaces(self) -> np.ndarray:
        """As `seen_spaces`, but reaching into what is unseen and halfway through the walls."""
        from skimage.segmentation import expand_labels, watershed

        seen = self.seen_spaces
        if not seen.any():
            return seen
        # Only by a way that a person could take, or a space would leak through a gap in its wall.
        wide = self.clearance > CONFIG.narrowest_gap / 2
        way = ndimage.binary_dilation(
            (seen > 0) & wide, _EIGHT, round(CONFIG.unseen_depth / self.resolution), mask=wide
        )
        grown = watershed(-self.clearance, seen, mask=way | (seen > 0))
        return expand_labels(grown, 0.5 / self.resolution)

    def _cells(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        cells = np.floor((np.asarray(points) - self.corner) / self.resolution).astype(np.intp)
        x, y = self._tall.shape
        return cells[..., 0].clip(0, x - 1), cells[..., 1].clip(0, y - 1)

    def space_at(self, points: ArrayLike) -> np.ndarray:
        """0 where there is none."""
        return self.spaces[self._cells(points)]

    def crosses_wall(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        longest = float(np.linalg.norm(ends - starts, axis=-1).max(initial=0.0))
        samples = int(np.clip(1.5 * longest / self.resolution, 2, 150))
        return self.walls[self._cells(np.linspace(starts, ends, samples))].any(axis=0)

    def free_run(self, starts: np.ndarray, directions: np.ndarray, limit: float) -> np.ndarray:
        """How far it is from each start to a wall in its direction, up to `limit`."""
        steps = np.arange(0, limit, self.resolution / 2)
        hits = self.walls[
            self._cells(starts[..., None, :] + steps[:, None] * directions[..., None, :])
        ]
        return np.where(hits.any(axis=-1), steps[hits.argmax(axis=-1)], limit)

    @cached_property
    def outlines(self) -> dict[int, Polygon]:
        """By the number of the space."""
        from skimage.measure import find_contours

        found = {}
        for space, window in enumerate(ndimage.find_objects(self.spaces), 1):
            if window is not None:
                rings = find_contours(np.pad(self.spaces[window] == space, 1).astype(float), 0.5)
                cells = np.add(max(rings, key=len), [part.start - 0.5 for part in window])
                outline = Polygon(cells * self.resolution + self.corner)
                found[space] = outline.simplify(self.resolution)
        return found

    def seen_floor(self) -> np.ndarray:
        """N x 3: x, y and clearance for every other cell of floor that has been seen."""
        cells = np.argwhere((self.seen_spaces > 0)[::2, ::2]) * 2
        points = (cells + 0.5) * self.resolution + self.corner
        return np.column_stack([points, self.clearance[tuple(cells.T)]])
