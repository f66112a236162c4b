"""Camera frames in flat colours, painted only when their pixels are read."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import ImageColor
from pydantic import BaseModel

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.messages import Header, ImageFrame
from xiao_hei_vln.sim.camera import DOT, View
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.lidar import Pose
from xiao_hei_vln.sim.stage import Stage

_NEUTRAL = {"wall": 190, "ceiling": 215, "floor": 100}
_SHADE = {"ceiling": 1.15, "floor": 0.8}  # Or a room of one colour would have no corners.
_BARE_FLOOR, _SKY = (90, 90, 90), (225, 225, 225)
# Where the web's colour of a name is not what a surface of that name looks like.
_NAMED = {"brown": (125, 80, 40), "black": (15, 15, 15), "white": (240, 240, 240)}


def surface_colors(stage: Stage, faults: Faults) -> np.ndarray:
    """RGB for each owner."""
    colors: list[Any] = []
    for index, (thing, kind) in enumerate(zip(stage.objects, stage.kinds, strict=True)):
        name = (thing.color_name or "").lower()
        color: Any = thing.color_rgb or _NAMED.get(name)
        if color is None and name in ImageColor.colormap:
            color = ImageColor.getrgb(name)
        if color is None:
            colors.append(np.full(3, _NEUTRAL.get(kind, 115 + index * 7 % 40)))
        else:
            colors.append(np.multiply(color, _SHADE.get(kind, 1.0)))
    lit = [np.multiply(c, faults.brightness(i)) for i, c in enumerate([*colors, _BARE_FLOOR])]
    return np.array([*lit, _SKY]).round().clip(0, 255).astype(np.uint8)


class Camera:
    """Keeps the latest view and picture, which serve for as long as the robot stands still."""

    def __init__(self, stage: Stage, faults: Faults) -> None:
        self._stage = stage
        self._palette = np.tile(surface_colors(stage, faults)[:, ::-1], DOT)
        self._view: View | None = None
        self._picture: tuple[Pose, bytes] | None = None

    def view(self, pose: Pose) -> View:
        view = self._view
        if view is None or view.pose != pose:
            view = self._view = View(self._stage, pose)
        return view

    def frame(self, pose: Pose, seconds: float) -> ImageFrame:
        return _LazyFrame.of(Header.at(seconds, "camera"), lambda: self._paint(pose))

    def _paint(self, pose: Pose) -> bytes:
        picture = self._picture
        if picture is None or picture[0] != pose:
            rows = self._palette.take(self.view(pose).owners(), axis=0)
            picture = self._picture = pose, b"".join(row.data for row in rows for _ in range(DOT))
        return picture[1]


_FIELDS = vars(BaseModel)["__dict__"]
_PAINTING = threading.RLock()


def _develop(frame: ImageFrame) -> ImageFrame:
    with _PAINTING:
        fields = _FIELDS.__get__(frame)
        if "_paint" in fields:
            fields["data"] = fields["_paint"]()
            del fields["_paint"]
            object.__setattr__(frame, "__class__", ImageFrame)
    return frame


class _LazyFrame(ImageFrame):
    """Turns into a plain ImageFrame as soon as anything needs its pixels.

    Pydantic dumps, compares and copies through `__dict__`, while reading `header` does not.
    """

    @classmethod
    def of(cls, header: Header, paint: Callable[[], bytes]) -> ImageFrame:
        frame = ImageFrame(
            header=header,
            width=PANORAMA_WIDTH,
            height=PANORAMA_HEIGHT,
            encoding="bgr8",
            step=3 * PANORAMA_WIDTH,
            data=b"",
        )
        del frame.__dict__["data"]
        frame.__dict__["_paint"] = paint
        object.__setattr__(frame, "__class__", cls)
        return frame

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return _FIELDS.__get__(_develop(self))

    def __getattr__(self, name: str) -> Any:
        if name != "data":
            raise AttributeError(name)
        return _develop(self).data

    def __eq__(self, other: object) -> bool:
        return _develop(self) == other

    def __copy__(self) -> Any:
        return _develop(self).__copy__()

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Any:
        return _develop(self).__deepcopy__(memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _develop(self).__reduce_ex__(protocol)
