"""Camera messages, in any usual encoding and vertical field of view, as the agent's panorama."""

from __future__ import annotations

import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from xiao_hei_vln.errors import InputError, require
from xiao_hei_vln.messages import Header, ImageFrame
from xiao_hei_vln.perception.seam import NotPanorama, check_seam

log = logging.getLogger(__name__)

PANORAMA_DEGREES = 120.0
MOST_PIXELS = 2**26
# Shapes that differ by less are the same, since drivers round sizes to blocks of 8 or 16 pixels.
_SAME_SHAPE = 0.02

# Drivers that pass an OpenCV matrix on name its type, and OpenCV's order is BGR.
_ALIASES = {"8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc3": "bgr16", "16uc4": "bgra16"}
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
# Bytes a pixel in a row, and OpenCV's conversion. It names a Bayer pattern by its second row.
_CONVERSIONS = {
    "yuv422": (2, "COLOR_YUV2RGB_UYVY"),
    "uyvy": (2, "COLOR_YUV2RGB_UYVY"),
    "yuv422_yuy2": (2, "COLOR_YUV2RGB_YUY2"),
    "yuyv": (2, "COLOR_YUV2RGB_YUY2"),
    "nv12": (1, "COLOR_YUV2RGB_NV12"),
    "nv21": (1, "COLOR_YUV2RGB_NV21"),
    "bayer_rggb": (1, "COLOR_BayerBG2RGB"),
    "bayer_bggr": (1, "COLOR_BayerRG2RGB"),
    "bayer_gbrg": (1, "COLOR_BayerGR2RGB"),
    "bayer_grbg": (1, "COLOR_BayerGB2RGB"),
}
_COMPRESSED = ("jpeg", "jpg", "mjpeg", "png")
_WITH_DEPTH = re.compile(r"(mono|rgba?|bgra?|bayer_\w{4})(8|16)")


def to_panorama(message: Any, header: Header, vertical_fov: float = 0.0) -> ImageFrame:
    """A sensor_msgs/Image or CompressedImage, cropped or padded to 120 degrees about the horizon.

    With no `vertical_fov`, pixels are taken to be square, so a 2:1 picture is a full sphere.

    Raises:
        InputError: if its pixels cannot be read, or it is no panorama.
    """
    frame = decoded(message, header)
    degrees = vertical_fov or 360 * frame.height / frame.width
    if degrees > 180 * (1 + _SAME_SHAPE):
        raise NotPanorama(
            f"at {frame.width} x {frame.height} it is no panorama, which is 3:1 or 2:1. An "
            "ordinary camera needs depth and --robot rgbd. For a stretched panorama, set "
            "XIAO_HEI_ROS_IMAGE_VERTICAL_FOV to its height in degrees"
        )
    check_seam(frame.rgb(), f"the {frame.width} x {frame.height} image", declared=vertical_fov > 0)
    if vertical_fov and abs(360 * frame.height / frame.width / degrees - 1) > _SAME_SHAPE:
        size = frame.width, max(round(frame.width * degrees / 360), 1)  # square pixels
        frame = _frame(np.asarray(Image.fromarray(frame.rgb()).resize(size)), header)
    if abs(degrees / PANORAMA_DEGREES - 1) <= _SAME_SHAPE:
        return frame
    if not vertical_fov and abs(degrees / 180 - 1) > _SAME_SHAPE:
        _warn_of_shape(frame.width, frame.height)
    surplus = round(frame.height * (1 - PANORAMA_DEGREES / degrees) / 2)
    if (frame.height - 2 * surplus) * frame.width > MOST_PIXELS:
        raise InputError(f"at {frame.width} x {frame.height} it is too narrow a strip")
    if surplus >= 0:
        return _frame(frame.rgb()[surplus : frame.height - surplus], header)
    return _frame(np.pad(frame.rgb(), ((-surplus, -surplus), (0, 0), (0, 0))), header)


@lru_cache(maxsize=8)
def _warn_of_shape(width: int, height: int) -> None:
    log.warning(
        "The %d x %d panorama is taken to span %.0f degrees vertically, about the horizon. "
        "If it does not, set XIAO_HEI_ROS_IMAGE_VERTICAL_FOV",
        *(width, height, 360 * height / width),
    )


def decoded(message: Any, header: Header) -> ImageFrame:
    """A sensor_msgs/Image or CompressedImage, whole. Raises InputError if it cannot be read."""
    if _is_compressed(message):
        return _frame(_decompressed(message), header)
    pixels, layout = _raw(message)
    if layout in _CONVERSIONS:
        return _frame(_converted(pixels, layout), header)
    return _frame(pixels, header, f"{layout}8")


def checked_size(message: Any) -> tuple[int, int]:
    """Width and height, without decoding. Raises InputError for what `decoded` would refuse."""
    if _is_compressed(message):
        with opened(bytes(message.data)) as picture:
            if picture.format == "PNG":
                picture.verify()
            elif b"\xff\xd9" not in bytes(message.data).rstrip(b"\0")[-1024:]:
                picture.load()  # with no end marker, only decoding tells whether it is whole
            return picture.size
    pixels, layout = _raw(message)
    if layout in _CONVERSIONS:  # OpenCV alone knows which sizes it takes, and is quick
        pixels = _converted(pixels, layout)
    return pixels.shape[1], pixels.shape[0]


@contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    """A JPEG or PNG picture. Whatever goes wrong with it in the block is an InputError."""
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG"]) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise ValueError(f"{picture.width} x {picture.height} pixels are too many")
            yield picture
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
        raise InputError(f"it is not a whole JPEG or PNG picture{reason}") from None


def _is_compressed(message: Any) -> bool:
    return hasattr(message, "format") or message.encoding.lower() in _COMPRESSED


def _raw(message: Any) -> tuple[np.ndarray, str]:
    if min(message.width, message.height) <= 0:
        raise InputError(f"the image is empty ({message.width} x {message.height})")
    encoding = message.encoding.strip().lower()
    parts = _WITH_DEPTH.fullmatch(_ALIASES.get(encoding, encoding))
    layout, depth = (parts[1], int(parts[2]) // 8) if parts else (encoding, 1)
    if layout not in _CONVERSIONS and not (parts and layout in _CHANNELS):
        raise InputError(
            f"the encoding {message.encoding!r} is not a camera's. Send RGB, BGR, mono, Bayer, "
            "YUV 4:2:2, NV12, NV21, JPEG or PNG"
        )
    channels = _CHANNELS.get(layout) or _CONVERSIONS[layout][0]
    return _pixels(message, channels, depth, planar=layout.startswith("nv")), layout


def _pixels(message: Any, channels: int, depth: int, *, planar: bool) -> np.ndarray:
    """Rows x width x channels of 8 bits, without the rows' padding."""
    data, width, rows = memoryview(message.data).cast("B"), message.width, message.height
    step = message.step or width * channels * depth  # some drivers leave it at 0
    if planar and len(data) < step * rows * 3 // 2 and step * 2 == width * 3:
        step = width  # some drivers give the bytes a row of the picture, colour included
    if planar and len(data) >= step * rows * 3 // 2:
        rows = rows * 3 // 2  # the colour plane follows, unless the height has counted it
    if step < width * channels * depth or len(data) < step * rows:
        raise InputError(
            f"{len(data)} bytes at step {message.step} do not hold "
            f"a {width} x {message.height} {message.encoding} image"
        )
    high_byte = 0 if depth == 1 or message.is_bigendian else 1
    strides = (step, channels * depth, depth)
    return np.ndarray((rows, width, channels), np.uint8, data, high_byte, strides)


def _converted(pixels: np.ndarray, layout: str) -> np.ndarray:
    cv2 = require("cv2", "camera")
    try:
        return cv2.cvtColor(np.ascontiguousarray(pixels), getattr(cv2, _CONVERSIONS[layout][1]))
    except cv2.error:
        height, width = pixels.shape[:2]
        raise InputError(f"{width} x {height} is no size for a {layout} image") from None


def _decompressed(message: Any) -> np.ndarray:
    with opened(bytes(message.data)) as picture:
        if picture.mode.startswith("I"):  # 16 bits of grey, which convert() would clip
            pixels = (np.asarray(picture) >> 8).astype(np.uint8)
        else:
            pixels = np.asarray(picture if picture.mode == "L" else picture.convert("RGB"))
    if pixels.ndim == 3:
        return pixels
    # image_transport compresses a raw Bayer picture as grey, and names the pattern first.
    layout = getattr(message, "format", "")[: len("bayer_rggb")]
    if layout.startswith("bayer") and layout in _CONVERSIONS:
        return _converted(pixels, layout)
    return np.dstack([pixels] * 3)


def _frame(pixels: np.ndarray, header: Header, encoding: str = "rgb8") -> ImageFrame:
    height, width, channels = pixels.shape
    return ImageFrame(
        header=header,
        width=width,
        height=height,
        encoding=encoding,
        step=width * channels,
        data=pixels.tobytes(),
    )
