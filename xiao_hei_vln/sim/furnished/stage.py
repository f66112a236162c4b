"""A furnished scene's triangles, which the camera, the lidar and collisions all share."""

from __future__ import annotations

import threading
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.furnished.fitting import Piece, bare_floor, furnish
from xiao_hei_vln.sim.furnished.library import Library, open_library
from xiao_hei_vln.sim.furnished.mesh import join
from xiao_hei_vln.sim.furnished.shading import Shader
from xiao_hei_vln.sim.solids.parts import Shape
from xiao_hei_vln.sim.solids.shapes import STEP_HEIGHT, STRUCTURE
from xiao_hei_vln.sim.solids.stage import ROBOT_HEIGHT, Surfaces, endless_floor

_OUTLINE_STEP = 0.01  # Metres between the points of an obstacle's outline.


class FurnishedStage(Surfaces):
    """Each row is one triangle.

    Attributes:
        sources: Where each object's mesh came from.
    """

    def __init__(
        self, scene: Scene, library: Library, seed: int, keys: tuple[int, ...] = ()
    ) -> None:
        pieces = furnish(scene.objects, library, seed, keys)
        self.sources = [piece.source for piece in pieces]
        self.stand_ins = frozenset(
            thing.object_id for thing, p in zip(scene.objects, pieces, strict=True) if p.stand_in
        )
        floor = Shape(len(pieces), "floor", endless_floor(scene))
        floor.blocks = [floor.whole.made_of("ground")]
        everything = [*pieces, Piece(bare_floor(floor, seed), "floor", "built floor")]
        self._mesh = mesh = join(piece.mesh for piece in everything)
        counts = [len(piece.mesh) for piece in everything]
        super().__init__(
            scene,
            kinds=[piece.kind for piece in pieces],
            owners=np.repeat(np.arange(len(everything)), counts),
            triangles=mesh.corners,
        )
        heights = mesh.corners[..., 2]
        self.bottom, self.top = heights.min(1), heights.max(1)
        contact = np.array([material.contact for material in mesh.materials])
        leaves = np.concatenate([_outer_leaves(piece) for piece in everything])
        low = np.repeat([p.mesh.corners[..., 2].max() < STEP_HEIGHT for p in everything], counts)
        self.ground = np.append((contact == "ground")[mesh.material_of] | low, False)
        self.soft = np.append((contact == "soft")[mesh.material_of] | leaves, False)
        self._casts_shade = np.repeat([p.kind not in STRUCTURE for p in everything], counts)
        self._outlines: dict[float, cKDTree] = {}

    @cached_property
    def shader(self) -> Shader:
        return Shader(self._mesh, self._casts_shade & ~self.ground[:-1])

    def clearance(self, x: float, y: float, height: float = ROBOT_HEIGHT) -> float:
        if height not in self._outlines:
            self._outlines[height] = self._outline(height)
        return float(self._outlines[height].query((x, y))[0])

    def _outline(self, height: float) -> cKDTree:
        """Points along the edges, seen from above, of every triangle that the robot could hit."""
        in_the_way = (self.top >= STEP_HEIGHT) & (self.bottom < height)
        flat = self._mesh.corners[in_the_way & ~(self.ground | self.soft)[:-1], :, :2]
        starts = (flat[..., 0] + 1j * flat[..., 1]) / _OUTLINE_STEP
        edges = (np.roll(starts, 1, axis=1) - starts).ravel()
        counts = np.ceil(np.abs(edges) / 2).astype(np.int64).clip(1)
        place = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        points = starts.repeat(counts) + (edges / counts).repeat(counts) * place
        cells = np.column_stack([points.real, points.imag]).round().astype(np.int32)
        unique = np.unique(cells.view(np.int64)).view(np.int32).reshape(-1, 2)
        return cKDTree(unique * _OUTLINE_STEP, balanced_tree=False)


def _outer_leaves(piece: Piece) -> np.ndarray:
    """The triangles of a plant that spread beyond its pot, which the robot brushes past."""
    corners = piece.mesh.corners
    if piece.kind not in ("plant", "tree"):
        return np.zeros(len(corners), bool)
    low, high = corners.min((0, 1)), corners.max((0, 1))
    spread = np.linalg.norm(corners[..., :2] - (low + high)[:2] / 2, axis=2).max(1)
    above_pot = corners[..., 2].min(1) > low[2] + 0.25 * (high - low)[2]
    return above_pot & (spread > max(0.175, (high - low)[:2].min() / 4))


_latest: dict[object, FurnishedStage] = {}
_lock = threading.Lock()


def furnished_stage(
    scene: Scene, seed: int, folder: Path | None = None, keys: tuple[int, ...] = ()
) -> FurnishedStage:
    """The latest stage is kept, since a sweep's next episode is mostly in the same scene.

    It is known by its contents, because a worker gets a new copy of the scene with each job.
    """
    things = tuple((o.object_id, o.label, o.box, o.color_rgb, o.color_name) for o in scene.objects)
    with _lock:
        if (key := (things, seed, folder, keys)) not in _latest:
            _latest.clear()
            _latest[key] = FurnishedStage(scene, open_library(folder), seed, keys)
        return _latest[key]
