"""Tells a pinhole picture from a panorama, whose left and right edges show the same place."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.errors import InputError

_ROWS = 96
_LEAST_STEP = 12.0  # levels of 255. JPEG noise leaves a panorama's own seam under 3.


class NotPanorama(InputError):
    """A picture that can be read, and does not go all the way round."""


def check_seam(pixels: np.ndarray, name: str, *, declared: bool = False) -> None:
    """Refuse H x W x C pixels that jump, down most of their height, where the two edges meet.

    A door frame can happen to lie on the seam. So a picture that is 3:1, as hardly any pinhole
    camera's is, or that the user has `declared` a panorama, is refused only if no step in it comes
    near the seam's. A picture with equal, featureless edges cannot be told, and passes.
    """
    height, width = pixels.shape[:2]
    rows = pixels[:: max(1, height // _ROWS)].astype(np.int16)
    steps = np.median(np.abs(rows - np.roll(rows, 1, axis=1)).max(axis=2), axis=0)
    if steps[0] < _LEAST_STEP:
        return
    likely = declared or abs(width / height - 3) < 0.06
    if steps[0] > (1.5 * steps[1:].max() if likely else 4 * np.quantile(steps[1:], 0.9)):
        raise NotPanorama(
            f"{name} is not a panorama: its left and right edges do not meet, as in an ordinary "
            "camera's picture. Only 360 degree equirectangular pictures can be used"
        )
