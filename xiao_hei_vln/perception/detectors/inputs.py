"""Checks on the pictures and labels that users hand to a detector."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from xiao_hei_vln.errors import DetectorError, InputError
from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.perception.seam import NotPanorama, check_seam

MAX_IMAGE_BYTES = 32 * 2**20
MAX_IMAGE_PIXELS = 8192 * 4096
MAX_LABELS = 1000
MAX_LABEL_LENGTH = 200
_SAME_SHAPE = 0.02
_LEAST_DETAIL = 4  # levels of 255, between opposite sides of a picture


def check_labels(labels: Iterable[str]) -> list[str]:
    """The labels in order, without blanks and repeats."""
    kept = list(dict.fromkeys(label.strip() for label in labels if label.strip()))
    if len(kept) > MAX_LABELS:
        raise InputError(f"{len(kept)} labels are too many; the limit is {MAX_LABELS}")
    for label in kept:
        if len(label) > MAX_LABEL_LENGTH:
            raise InputError(f"the label {label[:30]!r}... is over {MAX_LABEL_LENGTH} characters")
        if not "".join(label.split()).isprintable():
            raise InputError(f"the label {label!r} holds a control character")
    return kept


def read_panorama(path: Path) -> np.ndarray:
    return decode_panorama(_read(path), str(path))


def read_picture(path: Path) -> np.ndarray:
    return decode_picture(_read(path), str(path))


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_IMAGE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def decode_picture(data: bytes, name: str) -> np.ndarray:
    """A PNG or JPEG of any shape, as RGB."""
    if len(data) > MAX_IMAGE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_IMAGE_BYTES // 2**20} MiB")
    too_large = InputError(f"{name} is over the limit of {MAX_IMAGE_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            picture: Image.Image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
        if picture.width * picture.height > MAX_IMAGE_PIXELS:
            raise too_large
        picture = ImageOps.exif_transpose(picture)
        if picture.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white.
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        return np.array(picture.convert("RGB"))
    except (InputError, Image.DecompressionBombError):
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(f"{name} is not a PNG or JPEG picture, or is damaged") from None


def decode_panorama(data: bytes, name: str) -> np.ndarray:
    """A PNG or JPEG as 360 x 120 degrees of RGB. A full sphere (2:1) loses its poles."""
    rgb = decode_picture(data, name)
    height, width = rgb.shape[:2]
    if not (_has_shape(rgb, 3) or _has_shape(rgb, 2)):
        raise NotPanorama(
            f"{name} is {width} x {height}, which is not a panorama: "
            "it must be 3:1 (360 x 120 degrees, such as 1920 x 640) or 2:1 (a full sphere)"
        )
    check_seam(rgb, name)
    return rgb if _has_shape(rgb, 3) else rgb[height // 6 : height - height // 6]


def frame_pixels(image: ImageFrame) -> np.ndarray:
    """The RGB pixels of a plain frame, a 3:1 one, or one that is seen to be a stretched panorama.

    Raises:
        DetectorError: for any other frame, whose boxes would point in the wrong directions.
    """
    try:
        rgb = image.rgb()
    except ValueError as error:
        raise DetectorError(f"the camera frame cannot be read: {error}") from None
    if not (image.intrinsics or _has_shape(rgb, 3) or _is_seen_to_wrap(rgb)):
        raise DetectorError(
            f"the {image.width} x {image.height} camera frame is not a panorama: it is not 3:1 "
            "(360 x 120 degrees), and its left and right edges are not seen to join"
        )
    return rgb


def _has_shape(rgb: np.ndarray, ratio: int) -> bool:
    return abs(rgb.shape[1] / rgb.shape[0] / ratio - 1) <= _SAME_SHAPE


def _is_seen_to_wrap(rgb: np.ndarray) -> bool:
    """Whether its edges meet, in a picture with enough detail for that to be no accident."""
    try:
        check_seam(rgb, "the frame")
    except NotPanorama:
        return False
    sample = rgb[::8, ::8].astype(np.int16)
    opposite = np.roll(sample, sample.shape[1] // 2, axis=1)
    return bool(np.median(np.abs(sample - opposite).max(axis=2)) > _LEAST_DETAIL)
