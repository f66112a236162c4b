"""The pictures of recent looks, from which close-ups of an object are cut."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from xiao_hei_vln.messages import ImageFrame
from xiao_hei_vln.perception.cameras import FINE, CameraModel, camera_of

_KEPT = 80  # about 20 MB
_QUALITY = 92


class Album:
    """By the object map's frame number. It is not saved, so a resumed run starts a new one."""

    def __init__(self) -> None:
        self._jpegs: dict[int, tuple[bytes, CameraModel]] = {}

    def add(self, number: int, frame: ImageFrame) -> None:
        buffer = io.BytesIO()
        Image.fromarray(np.ascontiguousarray(frame.rgb())).save(buffer, "JPEG", quality=_QUALITY)
        self._jpegs[number] = buffer.getvalue(), camera_of(frame)
        if len(self._jpegs) > _KEPT:
            del self._jpegs[min(self._jpegs)]

    def __contains__(self, number: int) -> bool:
        return number in self._jpegs

    def __getitem__(self, number: int) -> np.ndarray:
        """The picture, spread over the grid of directions."""
        jpeg, camera = self._jpegs[number]
        return camera.spread(np.asarray(Image.open(io.BytesIO(jpeg))), FINE)
