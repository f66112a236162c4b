"""An object's colours and its crop, from the pixels of a panorama of any size."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.colors import COLOR_NAMES, color_indices
from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.perception.mapping.regions import Region

CROP_EDGE = 96

_EDGE_DEPTHS = np.array([[-2.0], [2.5], [6.5]])  # pixels; a mask may spill by a few
_ANGLES = np.arange(16) * np.pi / 8
_SPOKES = np.clip(1.2 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), -1, 1)


def measure_colors(rgb: np.ndarray, regions: list[Region]) -> list[np.ndarray]:
    """For each region: the mean RGB of its commonest colour, then each colour name's share."""
    samples = [_pixels(rgb, *_interior(region)) for region in regions]
    names = color_indices(np.concatenate(samples))
    colors = []
    start = 0
    for pixels in samples:
        own = names[start : start + len(pixels)]
        start += len(pixels)
        shares = np.bincount(own, minlength=len(COLOR_NAMES)) / len(own)
        colors.append(np.concatenate([pixels[own == shares.argmax()].mean(axis=0), shares]))
    return colors


def measure_contrasts(rgb: np.ndarray, regions: list[Region]) -> list[float]:
    """For each region, from 0 to 1: how much of its edge shows as a change of colour."""
    if np.ptp(rgb[::40, ::40]) == 0:  # a blank image speaks neither way
        return [1.0] * len(regions)
    probes = [_across_edge(region) for region in regions]
    u, v = np.concatenate(probes, axis=2)
    outer, *inner = _pixels(rgb, u, np.maximum(v, 0)).astype(float)
    change = np.abs(inner - outer).max(axis=2) / (np.maximum(inner, outer).max(axis=2) + 20)
    shows = np.minimum(change.max(axis=0) / 0.05, 1)
    ends = np.cumsum([probe.shape[2] for probe in probes])
    return [float(part.mean()) for part in np.split(shows, ends[:-1])]


def _across_edge(region: Region) -> np.ndarray:
    """2 x 3 x N columns and rows round its edge: just outside, then at two depths inside."""
    if region.mask is None:  # the object's edge is anywhere in the outer half of its box
        low, high = np.reshape(region.bbox, (2, 2, 1, 1))
        half = (high - low) / 2
        reach = np.concatenate([half + 3, 0.55 * half, 0.55 * half], axis=1)
        return low + half + _SPOKES.T[:, None] * reach
    u, v = (values[1:] for values in region.outline())
    tops, bottoms = np.split(v, 2)
    inwards = np.minimum(_EDGE_DEPTHS, (bottoms - tops) / 2)
    rows = np.concatenate([tops + inwards, bottoms - inwards], axis=1)
    return np.stack([np.broadcast_to(u, rows.shape), rows])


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
    inset = 0.08 if region.mask is not None else 0.22
    keep = np.maximum(np.abs((u - x1) / (x2 - x1) - 0.5), np.abs((v - y1) / (y2 - y1) - 0.5))
    keep = keep < 0.5 - inset
    if region.mask is not None:
        keep &= region.contains(u + np.array([[-3], [3]]), v + np.array([[-3], [3]])).all(axis=0)
    return (u[keep], v[keep]) if np.count_nonzero(keep) >= 4 else (u, v)


def _pixels(rgb: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    height, width = rgb.shape[:2]
    rows = np.minimum((v * (height / PANORAMA_HEIGHT)).astype(int), height - 1)
    return rgb[rows, np.floor(u * (width / PANORAMA_WIDTH)).astype(int) % width]
