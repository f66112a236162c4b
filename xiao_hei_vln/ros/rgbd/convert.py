"""Colour, depth and 2D scans to the agent's types. Messages are read by attribute only."""

from __future__ import annotations

import math
import struct
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import Header, ImageFrame, LaserScan, OdomPose, Quaternion, Vector3
from xiao_hei_vln.ros.images import decoded, opened
from xiao_hei_vln.ros.rgbd.lens import Lens

# The type of a pixel, and the metres in its unit.
_DEPTHS = {"16uc1": ("u2", 0.001), "mono16": ("u2", 0.001), "32fc1": ("f4", 1.0)}
_PNG = b"\x89PNG"
_DEPTH_HEADER_BYTES = 12


def encoding_of(message: Any) -> str:
    """Of an Image, or of the one that a CompressedImage was made from."""
    text = message.format if hasattr(message, "format") else message.encoding
    return text.partition(";")[0].strip().lower()


def to_color(message: Any, header: Header, lens: Lens) -> ImageFrame:
    """It is decoded when its pixels are first read, which for most frames is never."""
    return ImageFrame(
        header=header,
        width=lens.width,
        height=lens.height,
        encoding="rgb8",
        step=3 * lens.width,
        intrinsics=lens.intrinsics,
        data=lambda: lens.rectify(decoded(message, header).rgb()).tobytes(),
    )


def to_metres(message: Any) -> np.ndarray:
    """A depth Image or CompressedImage as float32, with NaN where there is no reading."""
    metres = _decompressed(message) if hasattr(message, "format") else _raw(message)
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(metres) & (metres > 0), metres, np.nan).astype(np.float32)


def _raw(message: Any) -> np.ndarray:
    if encoding_of(message) not in _DEPTHS:
        raise InputError(f"the encoding {message.encoding!r} is not depth. Send 16UC1 or 32FC1")
    kind, unit = _DEPTHS[encoding_of(message)]
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    data, width, height = memoryview(message.data).cast("B"), message.width, message.height
    step = message.step or width * dtype.itemsize  # some drivers leave it at 0
    if not width * height or step < width * dtype.itemsize or len(data) < step * height:
        raise InputError(
            f"{len(data)} bytes at step {message.step} do not hold "
            f"a {width} x {height} {message.encoding} image"
        )
    pixels = np.ndarray((height, width), dtype, data, 0, (step, dtype.itemsize))
    return pixels if unit == 1 else pixels * unit


def _decompressed(message: Any) -> np.ndarray:
    data = bytes(message.data)
    if "rvl" in message.format.lower():
        raise InputError("compressedDepth's rvl codec cannot be read. Set its format to png")
    plain = data.startswith(_PNG)  # from the `compressed` transport, which adds no header
    with opened(data if plain else data[_DEPTH_HEADER_BYTES:]) as picture:
        mode, values = picture.mode, np.asarray(picture)
    if not mode.startswith("I"):
        raise InputError("it holds no 16-bit PNG. Use the raw or the compressedDepth topic")
    if plain or encoding_of(message) != "32fc1":
        return values * 0.001
    scale, offset = struct.unpack_from("<ff", data, 4)  # it holds inverse depth
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values > 0, scale / (values - float(offset)), np.nan)


def to_laser_scan(message: Any, header: Header, pose: OdomPose) -> LaserScan:
    if not (math.isfinite(message.angle_min + message.angle_increment) and message.angle_increment):
        raise InputError("its rays have no angles")
    ranges = np.array(message.ranges, np.float32)
    too_far = np.isfinite(ranges) & (ranges > (message.range_max or math.inf))
    ranges[too_far | (ranges < message.range_min) | (ranges <= 0)] = np.nan
    return LaserScan(
        header=header,
        angle_min=message.angle_min,
        angle_increment=message.angle_increment,
        ranges=ranges,
        pose=pose,
    )


def to_pose(matrix: np.ndarray, header: Header, child: str) -> OdomPose:
    x, y, z, w = Rotation.from_matrix(matrix[:3, :3]).as_quat(canonical=True)
    return OdomPose(
        header=header,
        child_frame_id=child,
        position=Vector3.of(matrix[:3, 3]),
        orientation=Quaternion(x=x, y=y, z=z, w=w),
    )
