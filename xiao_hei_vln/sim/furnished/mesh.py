"""Textured triangles, and the simple solids that made things are built from."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from xiao_hei_vln.sim.solids import parts
from xiao_hei_vln.sim.solids.stage import yaw_matrix

Color = tuple[float, float, float]
WHITE: Color = (255, 255, 255)
_HALVES = [0, 1, 2, 0, 2, 3]  # A quad's corners, as two triangles.


class Finish(IntEnum):
    MATT = 0
    GLOSS = 1
    GLOW = 2  # Needs no light.
    MIRROR = 3
    OUTDOORS = 4  # A pane that shows the sky and a skyline.


@dataclass(frozen=True, eq=False)
class Material:
    """`texture` is square RGB, with a power of two for its side, and multiplies `color` / 255."""

    color: Color = WHITE
    texture: np.ndarray | None = None
    finish: Finish = Finish.MATT
    contact: parts.Material = "solid"

    @property
    def mean_color(self) -> np.ndarray:
        shade = 1.0 if self.texture is None else self.texture[::4, ::4].mean((0, 1)) / 255
        return np.multiply(self.color, shade)

    def dyed(self, color: Color) -> Material:
        """The same pattern, at half its contrast, with this mean colour."""
        if self.texture is None:
            return replace(self, color=color)
        grey = (self.texture.mean(2) + self.texture.mean()) / 2 + 1
        grey *= 255 / grey.max()
        red, green, blue = (np.multiply(color, 255 / grey.mean())).tolist()
        texture = grey.astype(np.uint8)[..., None].repeat(3, 2)
        return replace(self, color=(red, green, blue), texture=texture)


@dataclass(frozen=True, eq=False)
class Mesh:
    """T triangles with z up. `corners` and `normals` are T x 3 x 3, and `uvs` is T x 3 x 2."""

    corners: np.ndarray
    normals: np.ndarray
    uvs: np.ndarray
    material_of: np.ndarray
    materials: tuple[Material, ...]

    def __len__(self) -> int:
        return len(self.corners)

    @property
    def areas(self) -> np.ndarray:
        return np.linalg.norm(face_normals(self.corners), axis=1) / 2

    def only(self, keep: np.ndarray) -> Mesh:
        arrays = self.corners, self.normals, self.uvs, self.material_of
        corners, normals, uvs, material_of = (array[keep] for array in arrays)
        return Mesh(corners, normals, uvs, material_of, self.materials)

    def moved(self, offset: ArrayLike) -> Mesh:
        return replace(self, corners=self.corners + np.asarray(offset, np.float32))

    def transformed(self, matrix: ArrayLike) -> Mesh:
        """Points are rows, so the matrix is on the right. Normals are left at any length."""
        matrix = np.asarray(matrix, np.float32)
        corners = self.corners.reshape(-1, 3) @ matrix
        normals = self.normals.reshape(-1, 3) @ np.linalg.inv(matrix).T
        return replace(self, corners=corners.reshape(-1, 3, 3), normals=normals.reshape(-1, 3, 3))

    def turned(self, angle: float) -> Mesh:
        return self.transformed(yaw_matrix(angle))

    def fitted(self, size: ArrayLike) -> Mesh:
        """Stretched to this size, centred in x and y, and standing on z 0."""
        low, high = self.corners.min((0, 1)), self.corners.max((0, 1))
        foot = (low + high) / 2
        foot[2] = low[2]
        extent = np.maximum(high - low, 1e-4 * (high - low).max())
        return self.moved(-foot).transformed(np.diag(np.asarray(size) / extent))


def face_normals(corners: np.ndarray) -> np.ndarray:
    """Each is twice as long as its triangle's area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def scatter(corners: np.ndarray, per_square_metre: float) -> np.ndarray:
    """Points spread evenly over triangles, the same ones each time."""
    area = np.cumsum(np.linalg.norm(face_normals(corners), axis=1) / 2, dtype=float)
    count = int(area[-1] * per_square_metre) + 1
    chosen = corners[np.searchsorted(area, (np.arange(count) + 0.5) * area[-1] / count)]
    weights = np.random.default_rng(0).dirichlet((1, 1, 1), count).astype(np.float32)
    return np.einsum("nc,ncx->nx", weights, chosen)


def join(meshes: Iterable[Mesh]) -> Mesh:
    meshes = list(meshes)
    materials = tuple(dict.fromkeys(material for mesh in meshes for material in mesh.materials))
    place = {material: index for index, material in enumerate(materials)}
    renumbered = [np.array([place[m] for m in mesh.materials])[mesh.material_of] for mesh in meshes]
    return Mesh(
        np.concatenate([mesh.corners for mesh in meshes]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.uvs for mesh in meshes]),
        np.concatenate(renumbered),
        materials,
    )


def _of_quads(quads: np.ndarray, normals: np.ndarray, uvs: np.ndarray, material: Material) -> Mesh:
    corners, normals, uvs = (
        array[:, _HALVES].reshape(-1, 3, array.shape[-1]).astype(np.float32)
        for array in (quads, normals, uvs)
    )
    return Mesh(corners, normals, uvs, np.zeros(len(corners), int), (material,))


def _unit_cube() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Six quads: their corners from 0 to 1, their normals, and the two axes that each lies in."""
    in_plane = np.repeat([[1, 2], [0, 2], [0, 1]], 2, axis=0)
    corners, normals = np.zeros((2, 6, 4, 3))
    for face, axes in enumerate(in_plane):
        corners[face][:, axes] = [[0, 0], [1, 0], [1, 1], [0, 1]]
        corners[face, :, face // 2] = face % 2
        normals[face, :, face // 2] = 2 * (face % 2) - 1
    return corners, normals, in_plane[:, None, :]


_CUBE, _CUBE_NORMALS, _CUBE_PLANES = _unit_cube()


def cuboid(spans: Sequence[parts.Span], material: Material, *, tile: float | None = 1.0) -> Mesh:
    """The texture repeats every `tile` metres. With None it covers each face once."""
    low, high = np.array(spans[:3]).T
    quads = low + _CUBE * (high - low)
    uvs = np.take_along_axis(_CUBE if tile is None else quads / tile, _CUBE_PLANES, axis=2)
    return _of_quads(quads, _CUBE_NORMALS, uvs, material)


def sheet(points: np.ndarray, material: Material, *, repeats: float = 1.0) -> Mesh:
    """A smooth surface through a grid of rows x columns x 3 points."""
    normals = np.cross(np.gradient(points, axis=1), np.gradient(points, axis=0))
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12
    rows, columns = (np.linspace(0, repeats, count) for count in points.shape[:2])
    uvs = np.dstack(np.meshgrid(columns, rows))
    quads, normals, uvs = (
        np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], 2).reshape(
            -1, 4, grid.shape[2]
        )
        for grid in (points, normals, uvs)
    )
    return _of_quads(quads, normals, uvs, material)


def lathe(profile: ArrayLike, material: Material, *, sides: int = 20) -> Mesh:
    """Rows of radius and height, turned about z."""
    radius, height = np.asarray(profile, float).T[..., None]
    angle = np.linspace(0, math.tau, sides + 1)
    xyz = np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), height)
    return sheet(np.dstack(xyz), material)


def padded(spans: Sequence[parts.Span], material: Material, *, radius: float = 0.05) -> Mesh:
    """A cuboid with rounded edges, like upholstery."""
    low, high = np.array(spans[:3]).T
    radius = min(radius, 0.49 * (high - low).min())
    # Each quarter turn starts and ends square to a face, so that the faces between stay flat.
    quarter = np.linspace(1e-4, math.pi / 2 - 1e-4, 4)
    around = np.concatenate([quarter + turn * math.pi / 2 for turn in range(4)] + [quarter[:1]])
    up = np.concatenate([quarter - math.pi / 2, quarter])[:, None]
    flat = np.cos(up)
    normals = np.dstack(
        np.broadcast_arrays(flat * np.cos(around), flat * np.sin(around), np.sin(up))
    )
    points = np.where(normals > 0, high - radius, low + radius) + radius * normals
    grid = np.pad(points, ((1, 1), (0, 0), (0, 0)), mode="edge")
    grid[[0, -1], :, :2] = (low + high)[:2] / 2
    corners = sheet(grid, material).corners
    outward = corners - corners.clip(low + radius, high - radius)
    uvs = corners[..., :2] + corners[..., 2:] * (0.7, 0.9)
    normals, uvs = (array.astype(np.float32) for array in (outward / radius, uvs))
    return Mesh(corners, normals, uvs, np.zeros(len(corners), int), (material,))
