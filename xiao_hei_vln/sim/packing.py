"""Slowly changing whole numbers as short text, to keep a saved world small."""

from __future__ import annotations

import base64
import zlib

import numpy as np
from numpy.typing import ArrayLike


def pack(values: ArrayLike) -> str:
    steps = np.diff(np.asarray(values, np.int64), prepend=0).astype("<i8")
    # Grouping the bytes by significance leaves long runs for zlib.
    return base64.b64encode(zlib.compress(steps.view(np.uint8).reshape(-1, 8).T.tobytes())).decode()


def unpack(text: str) -> np.ndarray:
    planes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(8, -1)
    return np.cumsum(np.frombuffer(planes.T.tobytes(), "<i8"))
