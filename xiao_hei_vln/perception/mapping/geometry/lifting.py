"""From a 2D detection to its silhouette in the map frame and the lidar returns that lie on it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.language.lexicon import has_trait
from xiao_hei_vln.perception.mapping.geometry.depth import CELL, UNKNOWN, DepthImage
from xiao_hei_vln.perception.mapping.geometry.measurement import BOTTOM, PLANES, TOP
from xiao_hei_vln.perception.mapping.geometry.regions import Region
from xiao_hei_vln.perception.mapping.geometry.size_prior import is_solid
from xiao_hei_vln.perception.mapping.geometry.voxels import FLOOR_BAND
from xiao_hei_vln.perception.panorama import PIXELS_PER_RADIAN, Camera

MAX_POINTS = 48

_BIN = 0.02  # of log range
_BINS = 220
_NEAREST = 0.2
_BIN_RANGES = _NEAREST * np.exp(_BIN * (np.arange(_BINS) + 0.5))
_NEARNESS = _BIN_RANGES**-1.0
_INSCRIBED = math.exp(-6 * 0.5**2)  # the weight on the ellipse that touches a plain box
_WALL_BAND = 0.035  # metres
_RIM = 3.0  # pixels of a mask's edge that may belong to the background
_PROBES = np.array([[0, -1, 1, 0, 0], [0, 0, 0, -1, 1]])[:, :, None] * _RIM
# Outward directions, as (left, up), of the silhouette's planes.
_SIDES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, 1], [1, -1], [-1, -1]], float)


@dataclass(frozen=True, eq=False)
class Lifted:
    """The geometric half of a Measurement, whose fields these are."""

    ray: np.ndarray
    distance: float
    spread: float
    extent: np.ndarray
    normals: np.ndarray
    open: np.ndarray
    skylined: bool
    relief: float
    points: np.ndarray


class _Patch(NamedTuple):
    """The visible returns in and around a region. `core` is within its rim, `fringe` just past."""

    found: np.ndarray
    u: np.ndarray
    v: np.ndarray
    inside: np.ndarray
    core: np.ndarray
    fringe: np.ndarray


def lift(region: Region, depth: DepthImage, floor_z: float) -> tuple[Lifted, tuple[int, int]]:
    """The region in 3D, and the counts of `_rim`, which tell how far the detector spills."""
    x1, y1, x2, y2 = region.bbox
    ray, normals = _silhouette(region, depth.camera)
    level = math.hypot(*(ray @ depth.camera.rotation)[:2])  # columns narrow towards its poles
    extent = np.array([(x2 - x1) * level, y2 - y1]) / PIXELS_PER_RADIAN

    patch = _patch(region, depth)
    own, doubt = _own_returns(region, patch, depth, floor_z, extent)
    ranges = depth.range[patch.found[own]]
    if len(own):
        distance, far = ranges[np.array([5, 9]) * len(ranges) // 10].tolist()
        spread = 0.03 + distance * doubt
        at_sides = _side_ranges(ranges, patch.u[own], patch.v[own])
    else:
        far = distance = _guess_distance(region, depth, floor_z, ray)
        spread, at_sides = 0.3 * distance, [distance] * 4
    # Evenly through the ranges, the nearest and the farthest included.
    count = min(len(own), MAX_POINTS)
    chosen = own[np.arange(count) * (len(own) - 1) // max(count - 1, 1)]
    above = depth.surface[depth.window(x1, y1 - 14, x2, y1 - 3)]
    beyond = np.count_nonzero((above > 1.12 * far + 0.25) & (above < UNKNOWN))
    lifted = Lifted(
        ray=ray,
        distance=distance,
        spread=spread,
        extent=extent,
        normals=normals,
        open=_open_sides(region, depth, at_sides),
        skylined=bool(beyond > 0.5 * np.count_nonzero(above < UNKNOWN)),
        relief=_relief(patch, depth),
        points=depth.xyz.T[patch.found[chosen]],
    )
    return lifted, _rim(patch, depth, far)


def _silhouette(region: Region, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The middle ray, and the planes through the camera that touch the outline."""
    rays = camera.rays(*region.outline())
    ray, rays = rays[0], rays[1:]
    level = math.hypot(ray[0], ray[1]) or 1.0
    x, y = ray[0] / level, ray[1] / level
    axes = np.array([[x, y, 0], [-y, x, 0], [0, 0, 1]])  # ahead, left, up
    local = rays @ axes.T
    normals = np.zeros((PLANES, 3))
    if local[:, 0].min() > 0.08:  # else it wraps round the camera and no plane bounds it
        flat = local[:, 1:] / local[:, :1]
        sides = _SIDES / np.maximum(flat.max(0) - flat.min(0), 1e-3)
        normals = np.column_stack([-(flat @ sides.T).max(0), sides]) @ axes
        normals /= np.sqrt((normals * normals).sum(1, keepdims=True))
        if region.mask is None:
            normals[4:] = 0
    return ray, normals


def _patch(region: Region, depth: DepthImage) -> _Patch:
    x1, y1, x2, y2 = region.bbox
    margin = 6 + 0.15 * min(x2 - x1, y2 - y1)
    cells = depth.index[depth.window(x1 - margin, y1 - margin, x2 + margin, y2 + margin)].ravel()
    found = cells[cells >= 0]
    found = found[:: 1 + len(found) // 700]
    left = x1 - margin - CELL
    u, v = (depth.u[found] - left) % PANORAMA_WIDTH + left, depth.v[found]
    probes = region.contains(u + _PROBES[0], v + _PROBES[1])
    count = probes.sum(axis=0)
    return _Patch(found, u, v, probes[0], count == len(probes), (count > 0) & ~probes[0])


def _relief(patch: _Patch, depth: DepthImage) -> float:
    """From 0 if the returns in and around the region lie on one plane, to 1 if plainly not."""
    ring, count = ~patch.inside, np.count_nonzero(patch.core)
    if count < 3 or np.count_nonzero(ring) < 5:
        return 0.5
    points = depth.xyz.take(patch.found, 1).astype(float)
    points -= points[:, ring].mean(axis=1, keepdims=True)
    _, axes = np.linalg.eigh((points * ring) @ points.T)
    off = axes[:, 0] @ points
    step = abs(float(off @ patch.core)) / count
    rough = math.sqrt(float(off @ off) / len(off))
    return min(max(step / 0.015, rough / 0.05), 1.0)


def _rim(patch: _Patch, depth: DepthImage, far: float) -> tuple[int, int]:
    """How many returns from the background lie just inside the outline, and just outside it."""
    behind = depth.range[patch.found] > 1.1 * far + 0.2
    if np.count_nonzero(behind & patch.core) > 0.02 * np.count_nonzero(patch.core):
        return 0, 0  # it has holes, or does not fill its box
    inner = behind & patch.inside & ~patch.core
    return int(np.count_nonzero(inner)), int(np.count_nonzero(behind & patch.fringe))


def _own_returns(
    region: Region, patch: _Patch, depth: DepthImage, floor_z: float, extent: np.ndarray
) -> tuple[np.ndarray, float]:
    """Which returns of the patch are the object's, nearest first, and the doubt in their range.

    The object is the layer of ranges that fills the region but not the ring around it. Background,
    support and occluders all go on past the region's edge.
    """
    x1, y1, x2, y2 = region.bbox
    width, height = x2 - x1, y2 - y1
    found, u, v, inside, core, _ = patch
    ranges = depth.range[found]
    if region.mask is None:
        off_centre = ((u - x1) / width - 0.5) ** 2 + ((v - y1) / height - 0.5) ** 2
        weights = inside * np.exp(-6 * off_centre)
    else:
        weights = inside * 0.15 + core * 0.85

    floor = depth.xyz[2][found] < floor_z + FLOOR_BAND
    rug = np.flatnonzero(core & floor)
    is_rug = has_trait(region.label, "floor_covering")
    if is_rug and region.bbox[3] > PANORAMA_HEIGHT / 2 and len(rug) > 4:
        return rug[ranges[rug].argsort()], 0.02
    if region.mask is not None and len(rug) > 0.9 * np.count_nonzero(core) + 4:
        return rug[ranges[rug].argsort()], 0.02
    aside = floor
    if region.mask is None and is_solid(region.label):
        aside = floor | _wall_behind(patch, depth, floor, y1)
    weights[aside] = 0
    total = weights.sum()
    if total == 0:
        return rug[:0], 1.0

    bins = np.clip(np.log(ranges / _NEAREST) / _BIN, 0, _BINS - 1).astype(int)
    reach = min(1 + int(0.2 * math.sqrt(extent[0] * extent[1]) / _BIN), 12)
    kernel = 1 - np.abs(np.arange(-reach, reach + 1)) / (reach + 1)
    within = np.convolve(np.bincount(bins, weights, _BINS), kernel, "same") / total
    around = np.convolve(np.bincount(bins, ~(inside | floor), _BINS), kernel, "same")
    around /= max(len(found) - int(np.count_nonzero(inside)), 1)
    peak = int((within**2 / (within + 6 * around + 1e-9) * _NEARNESS).argmax())

    if region.mask is not None:
        trusted = core if weights @ core > 3 else inside
    else:  # the corners of a plain box hold something else
        middle = weights > _INSCRIBED
        trusted = middle if np.count_nonzero(middle) > 25 else inside
    low, high = _layer(
        np.sort(ranges[trusted & ~aside]), _BIN_RANGES[peak], extent, region.mask is not None
    )
    own = np.flatnonzero(trusted & ~aside & (ranges >= low) & (ranges <= high))
    own = own[ranges[own].argsort()]
    support = float(weights[own].sum())
    # A few returns that match the surroundings may be the background, seen past the object's edge.
    stands_out = around[peak] < 0.3 * within[peak]
    if not (stands_out or core[own].any()):
        return own, 0.15
    return own, (0.1 if stands_out else 0.5) / (1 + 2 * support)


def _wall_behind(patch: _Patch, depth: DepthImage, floor: np.ndarray, top: float) -> np.ndarray:
    """The returns on an upright plane that goes on above the region and to its sides.

    The wall shows between a table's legs and round a lamp's stem, and would outnumber them.
    """
    ring = ~(patch.inside | floor)
    above = ring & (patch.v < top)
    nothing = np.zeros(len(ring), bool)
    if np.count_nonzero(above) < 6:
        return nothing
    xy = depth.xyz[:2].take(patch.found, 1).astype(float)
    xy -= xy[:, above].mean(axis=1, keepdims=True)
    _, axes = np.linalg.eigh((xy * above) @ xy.T)
    on_plane = np.abs(axes[:, 0] @ xy) < _WALL_BAND
    return on_plane if on_plane[above].mean() > 0.9 and on_plane[ring].mean() > 0.5 else nothing


def _layer(
    ranges: np.ndarray, seed: float, extent: np.ndarray, masked: bool
) -> tuple[float, float]:
    """The run of sorted ranges around `seed` that has no gap, and no more depth than is likely."""
    size = float(extent.max()) * seed
    gap = 0.05 + size * (0.3 if masked else 0.12)
    limit = 0.05 + size * (1.3 if masked else 0.6)
    middle = int(np.abs(ranges - seed).argmin())
    breaks = np.flatnonzero(ranges[1:] - ranges[:-1] > gap)
    after = int(breaks.searchsorted(middle))
    low = ranges[breaks[after - 1] + 1] if after else ranges[0]
    high = ranges[breaks[after]] if after < len(breaks) else ranges[-1]
    return max(float(low), seed - limit), min(float(high), seed + limit)


def _guess_distance(region: Region, depth: DepthImage, floor_z: float, ray: np.ndarray) -> float:
    """With no return on it: as far as what it stands on or hangs over, and not under the floor."""
    x1, _, x2, y2 = region.bbox
    origin, level = depth.camera.origin, max(math.hypot(ray[0], ray[1]), 0.1)
    foot = depth.camera.rays((x1 + x2) / 2, y2)
    on_floor = math.inf
    if foot[2] < -0.03:
        on_floor = max(origin[2] - floor_z, 0.1) / -foot[2] * math.hypot(*foot[:2]) / level

    cells = depth.index[depth.window(x1 - 8, 0, x2 + 8, PANORAMA_HEIGHT)]
    found = cells[cells >= 0]
    found = found[depth.xyz[2][found] > floor_z + FLOOR_BAND]
    apart = np.abs(depth.v[found] - y2)
    if len(found) == 0 or (on_floor < math.inf and apart.min() > 16):
        return float(on_floor) if on_floor < 8 else 3.0
    beside = depth.xyz.take(found[apart <= apart.min() + 10], 1)
    across = np.hypot(beside[0] - origin[0], beside[1] - origin[1])
    return max(float(min(np.sort(across)[len(across) // 3] / level, on_floor)), _NEAREST)


def _side_ranges(ranges: np.ndarray, u: np.ndarray, v: np.ndarray) -> list[float]:
    """Its range at the left, right, top and bottom. What hides its far end need not be nearest."""
    count = max(len(ranges) // 5, 1)
    across, down = ranges[u.argsort()], ranges[v.argsort()]
    ends = across[:count], across[-count:], down[:count], down[-count:]
    return [float(end.mean()) for end in ends]


def _open_sides(region: Region, depth: DepthImage, at_sides: list[float]) -> np.ndarray:
    """Which of the silhouette's planes follow the edge of something nearer, or of the image."""
    x1, y1, x2, y2 = region.bbox
    strips = [
        (x1 - 7, y1, x1 - 1, y2),
        (x2 + 1, y1, x2 + 7, y2),
        (x1, y1 - 7, x2, y1 - 1),
        (x1, y2 + 1, x2, y2 + 7),
    ]
    hidden = []
    for strip, near, cut in zip(strips, at_sides, region.cut, strict=True):
        ranges = depth.surface[depth.window(*strip)]
        nearer = np.count_nonzero(ranges < near * 0.95 - 0.08)
        hidden.append(np.bool_(cut or nearer > 0.3 * np.count_nonzero(ranges < UNKNOWN)))
    hidden[TOP] |= y1 < 2
    hidden[BOTTOM] |= y2 > PANORAMA_HEIGHT - 2
    if region.partial and not any(hidden):  # the detector saw a cut that the lidar did not
        hidden[TOP if y1 < PANORAMA_HEIGHT / 4 else BOTTOM] = np.True_
    left, right, top, bottom = hidden
    return np.array([*hidden, left | top, right | top, left | bottom, right | bottom])
