"""The robot's camera: frames that are painted only when their pixels are read."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from xiao_hei_vln.messages import Header, ImageFrame
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.furnished.stage import FurnishedStage
from xiao_hei_vln.sim.furnished.view import DRAFT, SHARP, FurnishedView
from xiao_hei_vln.sim.sensors.camera import PlainView, Viewpoint
from xiao_hei_vln.sim.sensors.lens import PANORAMA, Lens
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.solids.paint import paint_of
from xiao_hei_vln.sim.solids.stage import Stage, Surfaces

_NEUTRAL = {"wall": 190, "ceiling": 215, "floor": 100}
_SHADE = {"ceiling": 1.15, "floor": 0.8}  # Or a room of one colour would have no corners.
_BARE_FLOOR, _SKY = (90, 90, 90), (225, 225, 225)
_NOISE_SHIFTS = 100_000


def surface_colors(stage: Surfaces, faults: Faults) -> np.ndarray:
    """RGB for each owner."""
    colors: list[np.ndarray] = []
    for key, thing, kind in zip(stage.keys[:-1], stage.objects, stage.kinds, strict=True):
        if (color := paint_of(thing)) is None:
            colors.append(np.full(3, _NEUTRAL.get(kind, 115 + key * 7 % 40)))
        else:
            colors.append(np.multiply(color, _SHADE.get(kind, 1.0)))
    lit = [
        np.multiply(c, faults.brightness(i))
        for i, c in zip(stage.keys, [*colors, np.array(_BARE_FLOOR)], strict=True)
    ]
    return np.array([*lit, _SKY]).round().clip(0, 255).astype(np.uint8)


class Camera:
    """Keeps the latest view and picture, which serve for as long as the robot stands still.

    A `draft` of the furnished world has half the resolution, and takes a third of the time.
    """

    def __init__(
        self,
        stage: Stage | FurnishedStage,
        faults: Faults,
        draft: bool = False,
        lens: Lens = PANORAMA,
    ) -> None:
        self.lens = lens
        self._stage, self._faults, self._detail = stage, faults, DRAFT if draft else SHARP
        self._palette = surface_colors(stage, faults)
        self._brightness = np.array([*map(faults.brightness, stage.keys), 1], np.float32)
        self._view: Viewpoint | None = None
        self._picture: tuple[Pose, np.ndarray] | None = None

    def view(self, pose: Pose) -> Viewpoint:
        view = self._view
        if view is None or view.pose != pose:
            view = self._view = self._new_view(pose)
        return view

    def frame(self, pose: Pose, seconds: float) -> ImageFrame:
        return ImageFrame(
            header=Header.at(seconds, "camera"),
            width=self.lens.width,
            height=self.lens.height,
            encoding="bgr8",
            step=3 * self.lens.width,
            intrinsics=self.lens.intrinsics,
            data=lambda: self._expose(pose, seconds),
        )

    def _new_view(self, pose: Pose) -> Viewpoint:
        if isinstance(self._stage, Stage):
            return PlainView(self._stage, pose)
        return FurnishedView(self._stage, pose, self._brightness, self._detail)

    def _paint(self, pose: Pose) -> np.ndarray:
        view = self.view(pose)
        assert isinstance(view, PlainView | FurnishedView)
        return view.bgr(self._palette) if isinstance(view, PlainView) else view.bgr()

    def _expose(self, pose: Pose, seconds: float) -> bytes:
        picture = self._picture
        if picture is None or picture[0] != pose:
            picture = self._picture = pose, self._paint(pose)
        if not self._faults.pixel_noise:
            return picture[1].tobytes()
        start = self._faults.dice("grain", seconds).randrange(_NOISE_SHIFTS)
        noisy = picture[1].reshape(-1) + self._noise[start : start + picture[1].size]
        return noisy.clip(0, 255, out=noisy).astype(np.uint8).tobytes()

    @cached_property
    def _noise(self) -> np.ndarray:
        """Drawing afresh would cost more than the picture, so each frame takes a slice of this."""
        rng = np.random.default_rng(self._faults.dice("grain").getrandbits(64))
        grain = np.rint(rng.normal(0, self._faults.pixel_noise, 500_009)).astype(np.int16)
        return np.resize(grain, 3 * self.lens.width * self.lens.height + _NOISE_SHIFTS)
