"""The panoramas of recent looks, from which close-ups of an object are cut."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

_KEPT = 80  # about 20 MB
_QUALITY = 92


class Album:
    """By the object map's frame number. It is not saved, so a resumed run starts a new one."""

    def __init__(self) -> None:
        self._jpegs: dict[int, bytes] = {}

    def add(self, frame: int, rgb: np.ndarray) -> None:
        buffer = io.BytesIO()
        Image.fromarray(np.ascontiguousarray(rgb)).save(buffer, "JPEG", quality=_QUALITY)
        self._jpegs[frame] = buffer.getvalue()
        if len(self._jpegs) > _KEPT:
            del self._jpegs[min(self._jpegs)]

    def __contains__(self, frame: int) -> bool:
        return frame in self._jpegs

    def __getitem__(self, frame: int) -> np.ndarray:
        return np.asarray(Image.open(io.BytesIO(self._jpegs[frame])))
