"""An object's colours and its crop, from the pixels of a panorama of any size."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.colors import COLOR_NAMES, color_indices
from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.perception.regions import Region

CROP_EDGE = 96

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
    boxes = np.array([region.bbox for region in regions])
    middle, half = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    reach = np.stack([0.55 * half, half + 3])[:, :, None]  # inside, and just outside
    u, v = np.moveaxis(middle[:, None] + _SPOKES * reach, -1, 0)
    inner, outer = _pixels(rgb, u, np.maximum(v, 0)).astype(float)
    change = np.abs(inner - outer).max(axis=2) / (np.maximum(inner, outer).max(axis=2) + 20)
    return np.minimum(change / 0.08, 1).mean(axis=1).tolist()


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
