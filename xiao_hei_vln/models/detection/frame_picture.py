"""A plain frame as the one picture of a request for boxes. It stands where a `Mosaic` would."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import Image

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.perception.detectors.frames import PADDING, in_frame, is_cut
from xiao_hei_vln.perception.views import Xyxy


@dataclass(frozen=True)
class FramePicture:
    """A `width` x `height` frame, shown at `edge` pixels along its longer side.

    A small frame is enlarged: at 640 pixels, a reply in pixels would pass for one in thousandths.
    A `square` picture has grey below the frame, or to its right.
    """

    width: int
    height: int
    square: bool
    edge: int = 0

    @property
    def is_padded(self) -> bool:
        return self.square and self.width != self.height

    @property
    def shape(self) -> float:
        """The picture's shorter side as a share of its longer one."""
        return 1.0 if self.square else min(self.width, self.height) / max(self.width, self.height)

    @property
    def _filled(self) -> tuple[int, int]:
        scale = self.edge / max(self.width, self.height)
        return max(1, round(self.width * scale)), max(1, round(self.height * scale))

    @property
    def _size(self) -> tuple[int, int]:
        return (self.edge, self.edge) if self.square else self._filled

    def render(self, rgb: np.ndarray) -> np.ndarray:
        picture = Image.new("RGB", self._size, (PADDING,) * 3)
        picture.paste(Image.fromarray(rgb).resize(self._filled))
        return np.array(picture)

    def locate(self, box: Xyxy, label: str, score: float) -> Detection | None:
        """`box` runs from 0 to 1 across the picture. None if it lies in the padding."""
        corners = np.sort(np.reshape(box, (2, 2)), axis=0) * self._size / self._filled
        x1, y1, x2, y2 = corners.ravel().tolist()
        pixels = in_frame((x1, y1, x2, y2), self.width, self.height)
        return Detection(label, score, pixels, partial=is_cut((x1, y1, x2, y2))) if pixels else None
