"""The colour camera's plain frames, and the masks in them."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import ndimage

from xiao_hei_vln.sim.furnished.stage import FurnishedStage
from xiao_hei_vln.sim.furnished.view import FurnishedView, ray_grid
from xiao_hei_vln.sim.sensors.camera import DOT, Viewpoint
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lens import Lens
from xiao_hei_vln.sim.sensors.lidar import Pose
from xiao_hei_vln.sim.sensors.masks import Mask
from xiao_hei_vln.sim.solids.stage import Surfaces, yaw_matrix

WIDTH, HEIGHT = 640, 480


class PlainView(Viewpoint):
    """Of either world. A ray is cast for each 4 x 4 pixels, and for each 2 x 2 along the edges."""

    def __init__(self, stage: Surfaces, pose: Pose, lens: Lens) -> None:
        super().__init__(pose, lens)
        self._stage = stage

    @cached_property
    def owners(self) -> np.ndarray:
        """One for each 2 x 2 pixels."""
        coarse = self._cast(ray_grid(self.lens, 2 * DOT)).reshape(self.lens.height // (2 * DOT), -1)
        edges = np.zeros(coarse.shape, bool)
        for cells, marks in ((coarse, edges), (coarse.T, edges.T)):
            differs = cells[1:] != cells[:-1]
            marks[1:] |= differs
            marks[:-1] |= differs
        again = np.flatnonzero(edges.repeat(2, 0).repeat(2, 1))
        owners = coarse.repeat(2, 0).repeat(2, 1)
        owners.reshape(-1)[again] = self._cast(ray_grid(self.lens, DOT).take(again, axis=0))
        return owners

    def masks(self, owners: list[int], smallest: int) -> dict[int, Mask]:
        found = {}
        for owner in sorted(owners):
            if window := self._windows[owner]:
                top, left = (DOT * span.start for span in window)
                mask = Mask.trimmed(self.owners[window] == owner, left, top, DOT)
                if mask and self.lens.panorama_area(mask) >= smallest:
                    found[owner] = mask
        return found

    @cached_property
    def _windows(self) -> list[tuple[slice, slice] | None]:
        return ndimage.find_objects(self.owners + 1, self._stage.sky)

    def _cast(self, rays: np.ndarray) -> np.ndarray:
        rows = self._stage.rows_hit(self.origin, rays @ yaw_matrix(self.pose[2]))
        return self._stage.owner.take(rows)


class PlainCamera(Camera):
    def _new_view(self, pose: Pose) -> Viewpoint:
        return PlainView(self._stage, pose, self.lens)

    def _paint(self, pose: Pose) -> np.ndarray:
        if isinstance(self._stage, FurnishedStage):
            return FurnishedView(self._stage, pose, self._brightness, self._detail, self.lens).bgr()
        owners = PlainView(self._stage, pose, self.lens).owners
        return self._palette[:, ::-1].take(owners, axis=0).repeat(DOT, 0).repeat(DOT, 1)
