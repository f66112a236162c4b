"""What the camera can see from where, judged from the heights on the floor map."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xiao_hei_vln.detection import PANORAMA_WIDTH
from xiao_hei_vln.exploration.sweeps import Looks
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.mission.field_of_view import FieldOfView
from xiao_hei_vln.navigation.planner import Planner


@dataclass(frozen=True)
class SightConfig:
    """What a detector needs is pixels, so every range follows from the size of the thing sought.

    Attributes:
        small_thing: Metres across of what a search must not overlook.
        plain_pixels: From this many across, a thing is found as often as it ever will be.
        least_pixels: Under this many it is seldom found.
        close_pixels: A close view, which can settle a box or a name, has this many across.
        close_range: Metres from a footprint between which such a view is best. The robot cannot
            come nearer to furniture, and the lidar's returns thin out farther off.
        overlooked: The chance that a thing in plain view is missed at first.
        second_chance: The share of that chance which each further plain view removes.
    """

    small_thing: float = 0.25
    plain_pixels: float = 32.0
    least_pixels: float = 11.0
    close_pixels: float = 60.0
    close_range: tuple[float, float] = (0.9, 2.2)
    overlooked: float = 0.15
    second_chance: float = 0.25


SIGHT = SightConfig()
_PIXELS_PER_RADIAN = PANORAMA_WIDTH / math.tau
PLAIN = SIGHT.small_thing * _PIXELS_PER_RADIAN / SIGHT.plain_pixels
FAR = SIGHT.small_thing * _PIXELS_PER_RADIAN / SIGHT.least_pixels
_EYE_HEIGHT = 1.0  # metres; what is higher is seen best from farther back
_THINGS_BELOW = 1.8  # metres; the height up to which things are sought
_RAYS, _STEP = 72, 0.2
_LAG = 2  # steps into a surface that are still seen: a picture is in the same cell as its wall
BEARINGS = np.arange(_RAYS) * (2 * np.pi / _RAYS)
_RANGES = np.arange(1, round(FAR / _STEP) + 1) * _STEP
_AGAIN = 0.6  # what a further view adds, since it repeats some of the first one's misses
_AREA = (_RANGES * _STEP * 2 * np.pi / _RAYS).astype(np.float32)


def view_quality(box: Box, places: np.ndarray, floor_z: float, field: FieldOfView) -> np.ndarray:
    """From 0 to 1: how much a look from each place would tell of the object, walls apart."""
    gap, (nearest, farthest) = box.distance_xy(places), SIGHT.close_range
    rise = max(box.bottom - floor_z - _EYE_HEIGHT, 0.0)
    across = math.sqrt(math.prod(sorted(box.size)[1:]))
    pixels = across * _PIXELS_PER_RADIAN * field.sharpness / np.hypot(gap + 0.2, rise)
    detail = np.interp(pixels, [0, SIGHT.least_pixels, SIGHT.close_pixels], [0, 0.3, 1])
    ranging = np.interp(gap - rise, [0.3, nearest, farthest, 2.2 * farthest], [0.4, 1, 1, 0])
    return detail * ranging * field.share_between(box.bottom, box.top, gap + min(box.size[:2]) / 2)


class Coverage(NamedTuple):
    """For each cell, what earlier looks have left to find.

    Attributes:
        seen: From 0 to 1, how well it has been in view.
        overlooked: The chance that a thing there was missed although it was in view.
    """

    seen: np.ndarray
    overlooked: np.ndarray

    @property
    def missed(self) -> np.ndarray:
        return (1 - SIGHT.overlooked) * (1 - self.seen) + self.overlooked


class Sight:
    """Rays over a planner's grid. Layers are padded by the rays' length, so none leaves them.

    `reach` stretches the ranges, for objects that are large enough to be found from farther off.
    """

    def __init__(self, planner: Planner, field: FieldOfView, reach: float = 1.0) -> None:
        floor_z, self._field = planner.floor.floor_z or 0.0, field
        framed = field.share_between(floor_z, floor_z + _THINGS_BELOW, _RANGES)
        quality = np.interp(_RANGES / (reach * field.sharpness), [PLAIN, FAR], [1.0, 0.1]) * framed
        self._quality = quality.astype(np.float32)
        self.grid = planner.grid
        self._pad = pad = len(_RANGES)
        # Thickened, because a ray can slip between the corners of a diagonal wall's cells.
        height = ndimage.maximum_filter(planner.height, size=2)
        clear = np.interp(height, [0.4, 0.7, 0.9, 1.4], [1.0, 0.9, 0.6, 0.0])
        # What is unknown probably holds something, so a view across it is worth less.
        clear[~planner.open & ~planner.occupied] *= 0.93
        self._clear = np.pad(clear.astype(np.float32), pad)
        steps = _RANGES / self.grid.resolution
        dx = np.rint(np.cos(BEARINGS)[:, None] * steps).astype(np.intp)
        dy = np.rint(np.sin(BEARINGS)[:, None] * steps).astype(np.intp)
        self._offsets = dx * self._clear.shape[1] + dy
        x, y = np.mgrid[-pad : pad + 1, -pad : pad + 1]
        self._ray_of = np.rint(np.arctan2(y, x) * _RAYS / (2 * np.pi)).astype(np.intp) % _RAYS
        self._step_of = (np.rint(np.hypot(x, y)).astype(np.intp) - 1).clip(0, pad)

    def _cast(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each place, ray and step: the padded cell, and how clear the line to it is."""
        x, y = self.grid.index(places)
        origins = (x + self._pad) * self._clear.shape[1] + y + self._pad
        cells = origins[:, None, None] + self._offsets
        through = np.ones(cells.shape, np.float32)
        np.cumprod(self._clear.take(cells[..., :-_LAG]), axis=-1, out=through[..., _LAG:])
        return cells, through

    def coverage(self, looks: Looks) -> Coverage:
        """Several views from afar add up to a near one, but not to one behind what hid the cell."""
        pad = self._pad
        best, clearest = np.zeros((2, *self._clear.shape), np.float32)
        missed, overlooked = np.ones((2, *self._clear.shape), np.float32)
        places = looks.places
        faced = self._field.holds(looks.headings[:, None], BEARINGS)[..., None]
        lines = np.pad(self._cast(places)[1] * faced, ((0, 0), (0, 0), (0, 1)))
        lookup = self._ray_of * lines.shape[2] + self._step_of
        quality = np.append(self._quality, np.float32(0))[self._step_of]
        for x, y, line in zip(*self.grid.index(places), lines, strict=True):
            around = np.s_[x : x + 2 * pad + 1, y : y + 2 * pad + 1]
            through = line.take(lookup)
            view = through * quality
            np.maximum(best[around], view, out=best[around])
            np.maximum(clearest[around], through, out=clearest[around])
            missed[around] *= 1 - _AGAIN * view
            overlooked[around] *= 1 - SIGHT.second_chance * view**2
        inner = np.s_[pad:-pad, pad:-pad]
        seen = np.clip(1 - missed, best, clearest)
        return Coverage(seen[inner], SIGHT.overlooked * overlooked[inner])

    def gain(self, places: np.ndarray, coverage: Coverage, stakes: np.ndarray) -> np.ndarray:
        """Places x bearings: how much of the cells' stakes a look would settle."""
        cells, through = self._cast(places)
        quality = through * self._quality
        seen, overlooked, stakes = (np.pad(a, self._pad).take(cells) for a in (*coverage, stakes))
        # The slack absorbs the difference between sampling by rays and by cells.
        found = (1 - SIGHT.overlooked) * np.maximum(quality - seen - 0.15, 0)
        found += overlooked * SIGHT.second_chance * quality**2
        return (found * stakes) @ _AREA / self.grid.resolution**2
