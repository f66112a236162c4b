"""A CameraInfo as the pinhole camera of its pictures, once their distortion is removed."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.messages import Intrinsics

_MODELS = ("plumb_bob", "rational_polynomial", "equidistant", "fisheye", "")
_SAME_SHAPE = 0.02


def is_rectified(topic: str) -> bool:
    """No field says so. image_proc and the drivers say it in the topic's name."""
    return re.search(r"(^|[/_])rect", topic) is not None


@dataclass(frozen=True)
class Lens:
    """A raw picture is rectified to the same size and `intrinsics`, and is not turned."""

    width: int
    height: int
    intrinsics: Intrinsics
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    @classmethod
    def of(cls, info: Any, size: tuple[int, int], *, rectified: bool) -> Lens:
        """Raises InputError if the camera is not calibrated, or is not this picture's."""
        k, p = np.ravel(info.k), np.ravel(info.p)
        fx, fy, cx, cy = map(float, p[[0, 5, 2, 6]] if rectified and p[0] else k[[0, 4, 2, 5]])
        distortion = tuple(map(float, info.d)) if not rectified and np.any(info.d) else ()
        if not (fx > 1 and fy > 1 and math.isfinite(fx + fy + cx + cy + sum(distortion))):
            raise InputError("its CameraInfo has no focal length. Calibrate the camera")
        model = info.distortion_model.strip().lower()
        if distortion and (model not in _MODELS or len(distortion) > 14):
            raise InputError(
                f"the distortion model {model!r}, with {len(distortion)} values, is not known. "
                "Use the rectified topic"
            )
        bin_x, bin_y, roi = info.binning_x or 1, info.binning_y or 1, info.roi
        fx, cx = fx / bin_x, (cx - roi.x_offset) / bin_x
        fy, cy = fy / bin_y, (cy - roi.y_offset) / bin_y
        width = (roi.width or info.width) // bin_x or size[0]
        height = (roi.height or info.height) // bin_y or size[1]
        if (width, height) != size:  # resized on the way, by something that left the info alone
            sx, sy = size[0] / width, size[1] / height
            if abs(sx / sy - 1) > _SAME_SHAPE:
                raise InputError(
                    f"it is {size[0]} x {size[1]}, but its CameraInfo is for {width} x {height}"
                )
            fx, fy, cx, cy = fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5
        fisheye = model in ("equidistant", "fisheye") and not rectified
        if distortion or fisheye:
            require("cv2", "camera")
        return cls(*size, Intrinsics(fx=fx, fy=fy, cx=cx, cy=cy), distortion, fisheye)

    def rectify(self, pixels: np.ndarray) -> np.ndarray:
        """Colour is blended. Depth is not, since a blend across an edge is a point in the air."""
        if not (self.distortion or self.fisheye):
            return pixels
        cv2, source = require("cv2", "camera"), np.ascontiguousarray(pixels)
        if pixels.ndim == 3:
            return cv2.remap(source, *_maps(self), cv2.INTER_LINEAR)
        return cv2.remap(source, *_maps(self), cv2.INTER_NEAREST, borderValue=math.nan)


@lru_cache(maxsize=4)
def _maps(lens: Lens) -> tuple[np.ndarray, np.ndarray]:
    cv2, pinhole = require("cv2", "camera"), lens.intrinsics
    k = np.array([[pinhole.fx, 0, pinhole.cx], [0, pinhole.fy, pinhole.cy], [0, 0, 1]])
    d = np.r_[lens.distortion, np.zeros(14)][: 4 if lens.fisheye else 14]
    make = (cv2.fisheye if lens.fisheye else cv2).initUndistortRectifyMap
    return make(k, d, np.eye(3), k, (lens.width, lens.height), cv2.CV_32FC1)
