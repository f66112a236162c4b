"""The wall behind an object and the surface under it, which tell where its hidden faces are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xiao_hei_vln.language.lexicon import has_trait
from xiao_hei_vln.perception.mapping.geometry.faces import FREE, turns
from xiao_hei_vln.perception.mapping.geometry.measurement import BOTTOM, Measurement
from xiao_hei_vln.perception.mapping.geometry.size_prior import is_solid
from xiao_hei_vln.perception.mapping.geometry.voxels import VoxelMemory

THIN = 0.09  # an object that stands less proud of its surface is a slab on it

_USUAL_SLAB = 0.025
_USUAL_WALL = 0.15
_RING = 0.3
_STEP = 0.02
_LONGEST_CORD = 1.3
_UNDERSIDE = 5


@dataclass(frozen=True, eq=False)
class Surroundings:
    """`heading` is the direction of the nearby walls, up to a right angle.

    `spill` is the number of pixels by which the detector's outlines overshoot.
    """

    memory: VoxelMemory
    floor_z: float
    heading: float
    spill: float


@dataclass
class Contacts:
    """For some faces of a box at `heading`: the reach, and the doubt short of it and past it.

    `flush` means that the lidar finds nothing there but the surface itself. `ceiling` is the height
    that it hangs from, if it does.
    """

    heading: float
    thin: bool = False
    flush: bool = False
    ceiling: float | None = None
    faces: dict[int, tuple[float, float, float]] = field(default_factory=dict)

    @property
    def seated(self) -> bool:
        stands = _UNDERSIDE in self.faces and self.faces[_UNDERSIDE][1] != FREE
        return stands or self.thin or self.ceiling is not None


def wall_heading(sweep: np.ndarray, floor_z: float) -> complex:
    """The direction of the walls in 3 x N returns, as four times its angle. Larger is surer."""
    xy = sweep[:2].compress(sweep[2] > floor_z + 0.3, axis=1)
    xy = xy[:, :: 1 + xy.shape[1] // 1200]
    if xy.shape[1] < 50:
        return 0j

    def sharpness(angles: np.ndarray, step: float) -> np.ndarray:
        both = np.concatenate([angles, angles + math.pi / 2])
        along = np.column_stack([np.cos(both), np.sin(both)]).astype(np.float32) @ xy
        bins = (along * np.float32(1 / step) + 1e5).astype(np.int32) & 511
        bins += 512 * np.arange(len(both), dtype=np.int32)[:, None]
        counts = np.bincount(bins.ravel(), minlength=512 * len(both)).reshape(2, len(angles), -1)
        return (counts * counts).sum(axis=(0, 2))

    coarse = np.radians(np.arange(0, 90, 5))
    scores = sharpness(coarse, 0.15)
    fine = coarse[scores.argmax()] + np.radians(np.arange(-3, 3.1, 0.5))
    angle = fine[sharpness(fine, 0.05).argmax()]
    return complex(np.exp(4j * angle) * (1 - scores.mean() / scores.max()))


def find_contacts(
    box: np.ndarray,
    heading: float,
    measurements: Sequence[Measurement],
    around: Surroundings,
    label: str,
) -> Contacts:
    """`box` is the centre, in its own axes, and the half sizes."""
    contacts = Contacts(heading)
    if box[2] - box[5] < around.floor_z + 0.1 and has_trait(label, "floor_covering"):
        _slab(contacts, 2, 1, around.floor_z + _USUAL_SLAB, _USUAL_SLAB, sure=True)
        return contacts
    scene = _Neighbourhood(box, heading, measurements, around, label)
    hidden = sum(item.open[BOTTOM] for item in measurements) > 0.7 * len(measurements)
    if len(scene.weights) >= 6:
        axis = int(np.abs(scene.towards[:2] * box[[4, 3]]).argmax())  # of the face that shows most
        _against_wall(contacts, scene, axis)
        if not contacts.thin:
            _against_level(contacts, scene)
        if not contacts.thin and _UNDERSIDE not in contacts.faces:
            _behind_ledge(contacts, scene, axis, hidden)
    if not contacts.faces:
        _from_ceiling(contacts, scene, around)
    if _UNDERSIDE not in contacts.faces:
        gap = box[2] - box[5] - around.floor_z
        may_reach = hidden and not has_trait(label, "on_furniture")
        stands = gap < 0.08 + (1.0 if may_reach else 0.4) * box[5]
        contacts.faces[_UNDERSIDE] = (-around.floor_z, 0.01 if stands else FREE, 0.01)
        if gap > 0.5 and not stands:
            del contacts.faces[_UNDERSIDE]
    return contacts


class _Neighbourhood:
    """The remembered returns around a box, in its own axes and from its centre."""

    def __init__(
        self,
        box: np.ndarray,
        heading: float,
        measurements: Sequence[Measurement],
        around: Surroundings,
        label: str,
    ) -> None:
        self.axes = turns(np.array([heading]))[0]
        self.centre, self.half = box[:3], box[3:]
        self.floor_z = around.floor_z
        self.ranged = any(item.ranged for item in measurements)
        self.skylined = 2 * sum(item.skylined for item in measurements) > len(measurements)
        self.built_in = has_trait(label, "in_wall") and self.half.max() > 0.4
        self.bulky = is_solid(label)
        self.ring = _RING if self.ranged else 1.0
        middle = self.axes @ self.centre
        reach = np.abs(self.axes) @ self.half + self.ring
        reach[:2] += min(self.half[2], 0.4)
        points, weights = around.memory.within(middle - reach, middle + reach)
        every = 1 + len(points) // 1500
        self.local = self.axes.T @ (points[::every] - middle).T
        self.weights = weights[::every]
        self.beyond = np.abs(self.local) - self.half[:, None]
        cameras = np.array([item.origin for item in measurements]) @ self.axes - self.centre
        self.cameras = cameras
        self.towards = (cameras / np.sqrt((cameras**2).sum(1, keepdims=True))).mean(axis=0)

    def plane(self, out: np.ndarray, chosen: np.ndarray, low: float, high: float) -> np.ndarray:
        """Which of the `chosen` returns make the best flat layer between two values of `out`."""
        chosen = chosen & (out > low) & (out < high)
        if np.count_nonzero(chosen) < 4:
            return np.zeros_like(chosen)
        counts = np.bincount(((out[chosen] - low) / _STEP).astype(int) + 1, minlength=3)
        level = low + _STEP * np.argmax(counts[1:] + counts[:-1])
        return chosen & (np.abs(out - level) < _STEP * 1.1)

    def level(self, out: np.ndarray, chosen: np.ndarray) -> float:
        return float(out[chosen] @ self.weights[chosen] / self.weights[chosen].sum())


def _against_wall(contacts: Contacts, scene: _Neighbourhood, axis: int) -> None:
    side, sign = 1 - axis, math.copysign(1, scene.towards[axis])
    half = scene.half[axis]
    if (scene.cameras[:, axis] * sign).min() < -half:
        return  # it was seen from behind
    out = scene.local[axis] * sign
    across, upright = scene.beyond[side], scene.beyond[2]
    edge = np.maximum(across, upright)
    ring = (edge > 0.03) & (edge < scene.ring)
    slack = 0.05 if scene.ranged else 0.4
    wall = scene.plane(out, ring, -half - max(min(scene.half[2], 0.4), slack), half + slack)
    count = np.count_nonzero(wall)
    if count < max(6, 0.25 * np.count_nonzero(ring & (out < half + slack))):
        return
    along, heights = scene.local[side][wall], scene.local[2][wall]
    if min(along.std(), heights.std()) < 0.04:
        return
    beside, over = np.count_nonzero(upright[wall] < 0), np.count_nonzero(across[wall] < 0)
    if scene.ranged and (over < 2 or (beside < 2 and heights.max() < 0)):
        return  # its neighbours in a row, or the front of what it stands on

    low = scene.centre[2] - scene.half[2] < scene.floor_z + 0.6
    if low and not scene.built_in and np.count_nonzero(heights > scene.half[2] + 0.03) < 3:
        return  # a wall would show above it

    slope = float((along - along.mean()) @ out[wall] / (along.var() * count))
    if abs(slope) * math.sqrt(count) * along.std() < 0.03:  # within the noise
        slope = 0.0
    flat = out - slope * scene.local[side]
    back = scene.level(flat, wall)
    face = scene.plane(flat, edge < -0.02, back - 0.03, half + 0.1)
    shown = np.count_nonzero(face)
    front = scene.level(flat, face) if shown else (half if scene.ranged else back + _USUAL_SLAB)
    proud = np.count_nonzero((edge < -0.02) & (flat > back + THIN) & (out < half + 0.03))
    if front - back < THIN and (scene.built_in or proud <= 0.2 * shown):
        contacts.flush = bool(shown >= 4 and front - back < 0.005 and not scene.built_in)
        if scene.bulky or scene.skylined or (low and not scene.ranged and not scene.built_in):
            return
        turn = math.atan(slope) * sign * (1 if axis else -1)
        contacts.heading += turn
        centre = (scene.centre @ turns(np.array([turn]))[0])[axis] * sign
        # Frames hang a little off the wall or sink into it, so the gap only hints at their depth.
        depth = math.sqrt(max(front - back, 0.008) * _USUAL_SLAB) if shown else _USUAL_SLAB
        depth = _USUAL_WALL if scene.built_in else max(depth, 0.75 * (front - back))
        _slab(contacts, axis, sign, centre + max(front, back + 0.004), depth, sure=scene.ranged)
    elif back < 0.5 * half:
        reach = -(scene.centre[axis] * sign + back) - 0.02
        # Furniture is pushed up to a wall. What stands on it may be anywhere.
        furniture = scene.centre[2] - scene.half[2] < scene.floor_z + 0.2 or scene.half.max() > 0.45
        short = 0.02 + 0.12 * (front - back) if furniture else 0.1 + (front - back)
        contacts.faces[2 * axis + (sign > 0)] = (reach, short, 0.015)


def _against_level(contacts: Contacts, scene: _Neighbourhood) -> None:
    """The surface that it stands on or, for a flat thing overhead, the ceiling."""
    half = scene.half[2]
    sign = 1.0 if scene.towards[2] > 0 or half > THIN else -1.0
    out = scene.local[2] * sign
    edge = np.maximum(scene.beyond[0], scene.beyond[1])
    ring = (edge > 0.02) & (edge < 0.2)
    support = scene.plane(out, ring, -half - 0.06 - 0.3 * half, max(-0.5 * half, 0.05 - half))
    count = np.count_nonzero(support)
    above = np.count_nonzero(ring & (np.abs(out + half) < 0.15))
    if count < max(4, 0.8 * above) or scene.local[:2, support].std(axis=1).min() < 0.03:
        return
    base = scene.level(out, support)
    inner = (edge < -0.01) & (out > base - 0.02) & (out < half + 0.05)
    face = scene.plane(out, inner, base - 0.02, base + THIN)
    centre = scene.centre[2] * sign
    if half < THIN and np.count_nonzero(face) > 0.7 * np.count_nonzero(inner):
        depth = max(scene.level(out, face) - base, 0.012)
        _slab(contacts, 2, sign, centre + base + depth, depth, sure=True)
    elif sign > 0:
        contacts.faces[_UNDERSIDE] = (-(centre + base), 0.008, 0.008)


def _behind_ledge(contacts: Contacts, scene: _Neighbourhood, axis: int, hidden: bool) -> None:
    """Set the underside's contact to the height of a shelf edge in front of the box.

    From below, a shelf hides the foot of what stands on it, but its edge gives its level.
    """
    if scene.cameras[:, 2].max() > -scene.half[2]:
        return
    ahead = scene.local[axis] * math.copysign(1, scene.towards[axis]) > scene.half[axis] + 0.02
    heights = scene.local[2][ahead & (scene.beyond[1 - axis] < 0.15)]
    heights = heights[heights < -scene.half[2]]
    # An edge just in front of it is too close in range to be known as an occluder.
    if len(heights) >= 3 and (hidden or heights.max() > -scene.half[2] - 0.15):
        contacts.faces[_UNDERSIDE] = (-(scene.centre[2] + heights.max() + 0.015), 0.02, 0.03)


def _from_ceiling(contacts: Contacts, scene: _Neighbourhood, around: Surroundings) -> None:
    """Set `contacts.ceiling` for a box that floats overhead, under a flat ceiling.

    Such a thing hangs on a cord, which detectors leave out of its box.
    """
    bottom, top = scene.centre[2] - scene.half[2], scene.centre[2] + scene.half[2]
    beside = (scene.beyond.max(axis=0) > 0.12) & (scene.local[2] < scene.half[2] - 0.05)
    if bottom < scene.floor_z + 1.4 or not scene.ranged or np.count_nonzero(beside) > 2:
        return
    x, y, _ = scene.axes @ scene.centre
    points, _ = around.memory.within(
        np.array([x - 1, y - 1, top - 0.05]), np.array([x + 1, y + 1, top + _LONGEST_CORD])
    )
    if len(points) >= 10:
        ceiling = float(np.median(points[:, 2]))
        if (np.abs(points[:, 2] - ceiling) < 0.04).mean() > 0.6:
            contacts.ceiling = ceiling


def _slab(
    contacts: Contacts, axis: int, sign: float, front: float, depth: float, *, sure: bool
) -> None:
    spread = 0.002 if sure else 0.01
    contacts.thin = True
    contacts.faces[2 * axis + (sign < 0)] = (front, spread, spread)
    contacts.faces[2 * axis + (sign > 0)] = (depth - front, spread, spread)
