"""The colour of each ray's hit: textures, even indoor light, and soft shade under furniture."""

from __future__ import annotations

import math
import zlib
from typing import Any

import numpy as np
from scipy import ndimage

from xiao_hei_vln.sim.furnished import textures
from xiao_hei_vln.sim.furnished.mesh import Finish, Material, Mesh, face_normals, scatter

_LEVELS = 9  # Of each texture, halving from at most 256 texels a side.
_KEY_LIGHT = np.array([0.50, 0.30, 0.81], np.float32)
_HIGHEST_SHADE = 2.2  # What is higher may be on another storey.
_VOXEL = 0.06
_MOST_VOXELS = 4e6


class _Atlas:
    """Every texture at every size, in one array. Blurring with distance stops the shimmer."""

    def __init__(self, materials: tuple[Material, ...]) -> None:
        self.starts = np.zeros((len(materials), _LEVELS), np.int32)
        self.sides = np.ones((len(materials), _LEVELS), np.int32)
        chunks, length = [np.full((1, 3), 255, np.uint8)], 1
        known: dict[int, int] = {}
        for index, material in enumerate(materials):
            if (texture := material.texture) is None:
                continue
            twin = known.setdefault(zlib.crc32(texture.tobytes()), index)
            if twin != index:
                self.starts[index], self.sides[index] = self.starts[twin], self.sides[twin]
                continue
            image = texture[::-1].astype(np.uint16)  # v runs upwards.
            for level in range(_LEVELS):
                self.starts[index, level], self.sides[index, level] = length, len(image)
                chunks.append(image.reshape(-1, 3).astype(np.uint8))
                length += len(chunks[-1])
                if len(image) > 1:
                    image = (image[::2] + image[1::2] + 1) // 2
                    image = (image[:, ::2] + image[:, 1::2]) // 2
        self.texels = np.concatenate(chunks)

    def sample(self, material: np.ndarray, u: np.ndarray, v: np.ndarray, blur: np.ndarray) -> Any:
        """`blur` is the width of each ray's footprint, in texels."""
        level = np.frexp(np.maximum(blur, 1))[1] - 1
        slot = material * _LEVELS + np.minimum(level, _LEVELS - 1)
        side = self.sides.take(slot)
        with np.errstate(invalid="ignore"):  # a grazing ray overflows, and any texel will do
            column, row = (
                np.floor(np.nan_to_num(x) * side.astype(np.float32)).astype(np.int32)
                for x in (u, v)
            )
        place = (row & (side - 1)) * side + (column & (side - 1))
        return self.texels.take(self.starts.take(slot) + place, axis=0)


class _Shade:
    """How much light is left at each place: less near furniture, and less again under it."""

    def __init__(self, corners: np.ndarray) -> None:
        corners = corners if len(corners) else np.zeros((1, 3, 3), np.float32)
        self._low = corners.min((0, 1)) - 0.6
        extent = corners.max((0, 1)) + 0.6 - self._low
        self._voxel = max(_VOXEL, float(extent.prod() / _MOST_VOXELS) ** (1 / 3))
        cells = ((scatter(corners, 3 / self._voxel**2) - self._low) / self._voxel).round()
        filled = np.zeros(np.ceil(extent / self._voxel).astype(int) + 1, np.float32)
        filled[tuple(cells.astype(int).T)] = 1
        above = np.zeros_like(filled)
        fading = math.exp(-self._voxel / 0.7)
        for layer in range(filled.shape[2] - 3, -1, -1):
            if self._low[2] + layer * self._voxel < _HIGHEST_SHADE:
                over = filled[..., layer + 2]
                above[..., layer] = np.maximum(fading * above[..., layer + 1], over)
        dark = ndimage.gaussian_filter(0.3 * filled + 0.5 * above, 0.08 / self._voxel, truncate=2.5)
        self._light = 1 - dark.clip(0, 0.55)

    def at(self, points: np.ndarray) -> np.ndarray:
        """For 3 x N points."""
        cells = (points - self._low[:, None]) / self._voxel
        return ndimage.map_coordinates(self._light, cells, order=1, cval=1.0, prefilter=False)


class Shader:
    def __init__(self, mesh: Mesh, casts_shade: np.ndarray) -> None:
        self._material_of = mesh.material_of.astype(np.int32)
        self._colors = np.array([m.color for m in mesh.materials], np.float32) / 255
        self._finishes = np.array([m.finish for m in mesh.materials], np.int8)
        self._atlas = _Atlas(mesh.materials)
        self._shade = _Shade(mesh.corners[casts_shade])
        # Each triangle's normal and texture place at its first corner, their steps to the other
        # two, and its texels a metre. One row holds them all, so that a hit reads memory once.
        normals = mesh.normals / (np.linalg.norm(mesh.normals, axis=2, keepdims=True) + 1e-20)
        values = np.concatenate([normals, mesh.uvs], axis=2)
        values[:, 1:] -= values[:, :1]
        spread = np.abs(values[:, 1, 3] * values[:, 2, 4] - values[:, 1, 4] * values[:, 2, 3])
        density = np.sqrt(spread / (np.linalg.norm(face_normals(mesh.corners), axis=1) + 1e-12))
        density *= self._atlas.sides[:, 0].take(self._material_of)
        self._rows = np.column_stack([values.reshape(-1, 15), density]).astype(np.float32)

    def shade(
        self, origins: np.ndarray, rays: np.ndarray, hits: dict[str, Any], spacing: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """N x 3 RGB, the numbers of the rays that met a mirror, and the normals there.

        `spacing` is the angle between neighbouring rays.
        """
        triangle, missed = hits["primID"], hits["primID"] < 0
        a, b, distance = (np.where(missed, 0, hits[name]) for name in ("u", "v", "tfar"))
        rows, ray = self._rows.take(triangle, axis=0).T, np.ascontiguousarray(rays.T)
        values = rows[0:5] + a * rows[5:10] + b * rows[10:15]
        normal = np.ascontiguousarray(values[:3])
        normal /= np.sqrt((normal * normal).sum(0)) + 1e-12
        facing = -(normal * ray).sum(0)
        normal *= np.sign(facing)  # Models are wound either way.
        facing = np.abs(facing)

        material = self._material_of.take(triangle)
        blur = rows[15] * distance * spacing / np.sqrt(facing + 0.05)
        color = self._atlas.sample(material, values[3], values[4], blur).astype(np.float32)
        color *= self._colors.take(material, axis=0)

        finish = np.where(missed, Finish.OUTDOORS, self._finishes.take(material))
        key = _KEY_LIGHT @ normal
        shade = self._shade.at(origins.T + ray * distance + 0.07 * normal)
        light = (0.80 + 0.16 * key + 0.08 * np.abs(normal[0]) + 0.14 * facing) * shade
        # The lights are overhead, so a surface glints where it would mirror the ceiling.
        glint = (ray[2] + 2 * facing * normal[2]).clip(0, 1)
        # Some light comes back from all round too, which is what shows a black thing's shape.
        glint = glint * glint + 0.3 * facing**4 + 0.2 * key.clip(0)
        glint *= shade * np.where(finish == Finish.GLOSS, np.float32(48), np.float32(14))
        lit = finish <= Finish.GLOSS
        color *= np.where(lit, light, 1)[:, None]
        color += (glint * lit)[:, None]
        outside = np.flatnonzero(finish == Finish.OUTDOORS)
        color[outside] = _outdoors(rays[outside])
        mirrors = np.flatnonzero(finish == Finish.MIRROR)
        return color, mirrors, normal[:, mirrors].T


def _outdoors(rays: np.ndarray) -> np.ndarray:
    view = textures.outdoors()
    height, width = view.shape[:2]
    rows = np.arccos(rays[:, 2].clip(-1, 1)) / math.pi * (height - 1)
    columns = (np.arctan2(rays[:, 1], rays[:, 0]) / math.tau + 0.5) * (width - 1)
    return view[rows.astype(int), columns.astype(int)]
