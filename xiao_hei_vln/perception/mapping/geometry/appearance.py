"""An object's colours and its crop, from the pixels of a panorama of any size."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.colors import COLOR_NAMES, color_indices
from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.perception.mapping.geometry.depth import CELL, UNKNOWN, DepthImage
from xiao_hei_vln.perception.mapping.geometry.regions import Region

CROP_EDGE = 96

_ANGLES = np.arange(48) * np.pi / 24
_RING = np.clip(1.5 * np.array([np.cos(_ANGLES), np.sin(_ANGLES)]), -1, 1)
_LEVELS = 7  # of each channel, in telling a colour from those around
_OFF_LAYER, _UNRANGED = 0.1, 0.5  # the weights of pixels that the lidar puts elsewhere, or misses


def measure_colors(
    rgb: np.ndarray, regions: list[Region], depth: DepthImage, returns: list[np.ndarray]
) -> list[np.ndarray]:
    """For each region: the mean RGB of its commonest colour, then each colour name's share.

    `returns` are the lidar's on each. A chair's box holds more floor and window than chair.
    """
    places = [_interior(region) for region in regions]
    samples = [_pixels(rgb, u, v) for u, v in places]
    ends = np.cumsum([len(pixels) for pixels in samples])
    named = np.split(color_indices(np.concatenate(samples)), ends[:-1])
    colors = []
    for region, (u, v), pixels, names, own in zip(
        regions, places, samples, named, returns, strict=True
    ):
        weights = np.ones(len(pixels))
        if region.mask is None:
            weights = _central(region, u, v) * _at_range(depth, u, v, own)
            weights *= _unlike_surroundings(rgb, region, pixels)
        shares = np.bincount(names, weights, len(COLOR_NAMES)) / weights.sum()
        main = names == shares.argmax()
        colors.append(np.concatenate([np.average(pixels[main], 0, weights[main]), shares]))
    return colors


def _central(region: Region, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    x1, y1, x2, y2 = region.bbox
    return np.exp(-5 * (((u - x1) / (x2 - x1) - 0.5) ** 2 + ((v - y1) / (y2 - y1) - 0.5) ** 2))


def _at_range(depth: DepthImage, u: np.ndarray, v: np.ndarray, own: np.ndarray) -> np.ndarray:
    if not len(own):
        return np.ones(len(u))
    ranges = np.linalg.norm(own - depth.camera.origin, axis=1)
    shown = depth.surface[(v // CELL).astype(int), (u // CELL).astype(int)]
    on_it = (shown > ranges.min() - 0.08) & (shown < ranges.max() + 0.08)
    return np.where(on_it, 1.0, np.where(shown == UNKNOWN, _UNRANGED, _OFF_LAYER))


def _unlike_surroundings(rgb: np.ndarray, region: Region, pixels: np.ndarray) -> np.ndarray:
    """From near 0 for a colour that is commoner just outside the box than in it, to 1."""
    low, high = np.reshape(region.bbox, (2, 2, 1))
    u, v = (low + high) / 2 + _RING * (0.55 * (high - low) + 3)
    inside, outside = (
        (each.astype(int) * _LEVELS // 256) @ (_LEVELS**2, _LEVELS, 1)
        for each in (pixels, _pixels(rgb, u, np.maximum(v, 0)))
    )
    own = np.bincount(inside)[inside] / len(inside)
    around = np.bincount(outside, minlength=_LEVELS**3)[inside] / len(outside)
    return own / (own + 3 * around)


def cut_crop(rgb: np.ndarray, bbox: np.ndarray) -> np.ndarray:
    """The box and a little of its surroundings, at most CROP_EDGE pixels a side."""
    x1, y1, x2, y2 = bbox.tolist()
    margin = 4 + 0.15 * max(x2 - x1, y2 - y1)
    x1, x2 = x1 - margin, x2 + margin
    y1, y2 = max(y1 - margin, 0), min(y2 + margin, PANORAMA_HEIGHT)
    step = max(max(x2 - x1, y2 - y1) / (CROP_EDGE - 1), PANORAMA_WIDTH / rgb.shape[1])
    return _pixels(rgb, np.arange(x1, x2, step)[None], np.arange(y1, y2, step)[:, None])


def _interior(region: Region) -> tuple[np.ndarray, np.ndarray]:
    """Pixels away from the edge, where masks spill and a box holds mostly background."""
    u, v = region.grid()
    x1, y1, x2, y2 = region.bbox
    keep = np.maximum(np.abs((u - x1) / (x2 - x1) - 0.5), np.abs((v - y1) / (y2 - y1) - 0.5))
    keep = keep < 0.42
    if region.mask is not None:
        keep &= region.contains(u + np.array([[-3], [3]]), v + np.array([[-3], [3]])).all(axis=0)
    return (u[keep], v[keep]) if np.count_nonzero(keep) >= 4 else (u, v)


def _pixels(rgb: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    height, width = rgb.shape[:2]
    rows = np.minimum((v * (height / PANORAMA_HEIGHT)).astype(int), height - 1)
    return rgb[rows, np.floor(u * (width / PANORAMA_WIDTH)).astype(int) % width]
