"""A scene's shapes as arrays and as a mesh that rays can hit."""

from __future__ import annotations

import copy
import threading
from abc import ABC, abstractmethod
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.solids.shapes import STEP_HEIGHT, build_shapes

WORLDS = ("boxes", "furnished")
ROBOT_HEIGHT = 1.0
_FLOOR_MARGIN = 50.0
# A block's corners are its bottom four anticlockwise, then its top four.
_QUADS = np.array(
    [[0, 3, 2, 1], [4, 5, 6, 7], *([i, (i + 1) % 4, (i + 1) % 4 + 4, i + 4] for i in range(4))]
)
_TRIANGLES = _QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class Surfaces(ABC):
    """A scene as rows of triangles that rays can hit. It never changes, so worlds share it.

    `owner` gives each row's index among the scene's objects. Two more owners follow them: the
    floor that lies everywhere, and the sky. Lookups by row end with the sky, which row -1 finds.

    Attributes:
        ground: The rows that are driven over.
        soft: The rows that are seen, but that the robot brushes past.
        keys: What each owner's random draws depend on, so that they can outlast a change of scene.
        stand_ins: The ids of the objects that should look like their label, and do not.
    """

    ground: np.ndarray
    soft: np.ndarray
    top: np.ndarray
    stand_ins: frozenset[int] = frozenset()

    def __init__(
        self, scene: Scene, *, kinds: list[str], owners: np.ndarray, triangles: np.ndarray
    ) -> None:
        self.objects, self.kinds = scene.objects, kinds
        self.sky = len(kinds) + 1
        self.keys = list(range(self.sky))
        self.owner: np.ndarray = np.append(owners, self.sky).astype(
            np.int16 if self.sky < 2**15 - 1 else np.int32
        )
        self._triangles_a_row = len(triangles) // len(owners)
        self._scene = EmbreeScene()
        TriangleMesh(self._scene, triangles.astype(np.float32, copy=False))
        self._lock = threading.Lock()

    def hits(self, origins: np.ndarray, rays: np.ndarray) -> dict[str, np.ndarray]:
        """Embree's record of each ray: the triangle `primID` or -1, `tfar`, `u` and `v`."""
        with self._lock:
            return self._scene.run(origins, rays.astype(np.float32, copy=False), output=1)

    def cast(
        self, origin: tuple[float, float, float], rays: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The row that each unit ray meets first (or -1), and how far off."""
        hits = self.hits(np.broadcast_to(np.array(origin, np.float32), rays.shape), rays)
        return hits["primID"] // self._triangles_a_row, hits["tfar"]

    def rows_hit(self, origin: tuple[float, float, float], rays: np.ndarray) -> np.ndarray:
        """The row that each of N x 3 rays meets first, or -1."""
        if not len(rays):
            return np.empty(0, np.int32)
        origins = np.broadcast_to(np.array(origin, np.float32), rays.shape)
        with self._lock:
            triangles = self._scene.run(origins, rays.astype(np.float32, copy=False))
        return triangles // self._triangles_a_row

    def owners_of(self, hits: dict[str, np.ndarray]) -> np.ndarray:
        return self.owner.take(hits["primID"] // self._triangles_a_row)

    def keyed(self, keys: list[int]) -> Self:
        """The same surfaces with other `keys`."""
        twin = copy.copy(self)
        twin.keys = keys
        return twin

    @abstractmethod
    def clearance(self, x: float, y: float, height: float = ROBOT_HEIGHT) -> float:
        """The distance to the nearest shape that a robot of this height could hit."""


def endless_floor(scene: Scene) -> Box:
    reach = max((np.abs(thing.box.corners_xy).max() for thing in scene.objects), default=0.0)
    side = 2 * (float(reach) + _FLOOR_MARGIN)
    return Box((0, 0, -0.054), (side, side, 0.1))


class Stage(Surfaces):
    """The boxes world, in which each row is a block."""

    def __init__(self, scene: Scene) -> None:
        shapes = build_shapes(scene.objects)
        rows = [(s.place(block), s.index, block.material) for s in shapes for block in s.blocks]
        rows.append((endless_floor(scene), len(shapes), "ground"))

        boxes, owners, materials = zip(*rows, strict=True)
        self.ground = np.array([*materials, ""]) == "ground"
        self.soft = np.array([*materials, ""]) == "soft"
        self.center = np.array([box.center for box in boxes], float)
        self.half = np.array([box.size for box in boxes], float) / 2
        self.axes = np.array([box.axes for box in boxes])
        self.corners = (_SIGNS * self.half[:, None, :2]) @ self.axes + self.center[:, None, :2]
        self.bottom = self.center[:, 2] - self.half[:, 2]
        self.top = self.center[:, 2] + self.half[:, 2]
        self._solid = (self.top >= STEP_HEIGHT) & ~(self.ground | self.soft)[:-1]
        self.obstacles = np.flatnonzero(self._solid & (self.bottom < ROBOT_HEIGHT))

        heights = np.repeat(np.column_stack([self.bottom, self.top]), 4, axis=1)
        vertices = np.dstack([np.tile(self.corners, (1, 2, 1)), heights])
        triangles = vertices[:, _TRIANGLES].reshape(-1, 3, 3)
        kinds = [shape.kind for shape in shapes]
        super().__init__(scene, kinds=kinds, owners=np.array(owners), triangles=triangles)

    def distances(self, x: float, y: float, blocks: np.ndarray | slice) -> np.ndarray:
        """From a point to the footprints of some blocks."""
        local = np.einsum("nij,nj->ni", self.axes[blocks], (x, y) - self.center[blocks, :2])
        outside = np.maximum(np.abs(local) - self.half[blocks, :2], 0)
        return np.hypot(outside[:, 0], outside[:, 1])

    def clearance(self, x: float, y: float, height: float = ROBOT_HEIGHT) -> float:
        blocks = np.flatnonzero(self._solid & (self.bottom < height))
        return float(self.distances(x, y, blocks).min(initial=np.inf))


_STAGES: WeakKeyDictionary[Scene, Stage] = WeakKeyDictionary()


def stage_of(scene: Scene) -> Stage:
    if scene not in _STAGES:
        _STAGES[scene] = Stage(scene)
    return _STAGES[scene]


def yaw_matrix(yaw: float) -> np.ndarray:
    """Row vectors in the robot's axes, times this, are in the map's axes."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32)
