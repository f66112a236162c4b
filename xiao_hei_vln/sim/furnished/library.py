"""Furniture models on disk: Sweet Home 3D archives, and mesh files named after what they are."""

from __future__ import annotations

import hashlib
import io
import logging
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image
from platformdirs import user_cache_path

from xiao_hei_vln.caches import hex_name, mark_used, prune
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import replacing
from xiao_hei_vln.sim.furnished.mesh import Finish, Material, Mesh, face_normals, join

log = logging.getLogger(__name__)

DEBIAN_FOLDER = Path("/usr/share/sweethome3d/furniture")
CREDIT = (
    "Furniture: Sweet Home 3D libraries by Scopia, Kator Legaz, Reallusion and Blend Swap "
    "contributors (CC BY 3.0 and CC0)"
)
CREDITS_FILE = "CREDITS.txt"
MAX_MODEL_BYTES = 64 * 2**20
MAX_TRIANGLES, SMALL_TRIANGLES = 8000, 2000
_TEXTURE_SIDE = 128
_CACHE_VERSION = 1
MOST_CACHED_BYTES = 10**9
_MESH_FILES = (".obj", ".glb")
_Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
# Pillows are objects of their own, so a bed that brought some would spoil a count.
_EXTRAS = re.compile("pillow", re.IGNORECASE)
_CREASE = 0.8  # The cosine of the sharpest angle that is shaded as a curve.


@dataclass(frozen=True)
class Model:
    """A catalogue entry. `size` is width, depth and height in metres. A loose file has none."""

    name: str
    file: Path
    member: str = ""
    size: tuple[float, ...] = ()
    rotation: tuple[float, ...] = (1, 0, 0, 0, 1, 0, 0, 0, 1)

    @property
    def id(self) -> str:
        """Such as scopia/chair3."""
        path = PurePosixPath(self.member or self.file.name)
        return f"{path.parts[0]}/{path.stem}" if self.member else path.stem


class Library:
    """The models in a folder. A damaged file is named in a warning, once, and passed over."""

    def __init__(self, folder: Path) -> None:
        self._meshes: dict[Model, Mesh | None] = {}
        self._small: dict[Model, Mesh] = {}
        self.models: list[Model] = []
        for file in sorted(folder.rglob("*")):
            if file.suffix.lower() in _MESH_FILES:
                name = " ".join(re.findall(r"[^\W\d_]+", file.stem.lower()))
                self.models.append(Model(name, file))
            elif file.suffix.lower() == ".sh3f":
                try:
                    self.models += list(_catalogue(file))
                except Exception as error:  # zipfile and zlib have many ways to say "damaged".
                    log.warning("Passing over the damaged archive %s (%s)", file, error)
        if not self.models:
            raise InputError(
                f"no furniture in {folder}. Run `sudo apt-get install sweethome3d-furniture`, or "
                "set XIAO_HEI_FURNITURE_DIR to a folder of .sh3f, .obj or .glb files"
            )

    def mesh(self, model: Model) -> Mesh | None:
        """With z up and its back towards +y, or None if it cannot be read."""
        if model not in self._meshes:
            try:
                self._meshes[model] = _cached(model)
            except Exception as error:  # So has trimesh.
                log.warning(
                    "Passing over the damaged mesh %s (%s)", model.file / model.member, error
                )
                self._meshes[model] = None
        return self._meshes[model]

    def small_mesh(self, model: Model) -> Mesh | None:
        """With fewer triangles, for a thing that never fills many pixels."""
        if model not in self._small and (mesh := self.mesh(model)):
            self._small[model] = _simplified(mesh, SMALL_TRIANGLES)
        return self._small.get(model)

    def size(self, model: Model) -> np.ndarray | None:
        if model.size:
            return np.array(model.size)
        mesh = self.mesh(model)
        return None if mesh is None else np.ptp(mesh.corners, axis=(0, 1))


@cache
def open_library(folder: Path | None = None) -> Library:
    return Library((folder or DEBIAN_FOLDER).expanduser())


def _catalogue(file: Path) -> Iterator[Model]:
    with zipfile.ZipFile(file) as archive:
        text = _member(archive, "PluginFurnitureCatalog.properties").decode("unicode_escape")
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, number, value in re.findall(r"^(\w+)#(\d+)\s*=(.*)", text, re.MULTILINE):
        entries[number][key] = value.strip()
    for entry in entries.values():
        yield Model(
            name=entry["name"].lower(),
            file=file,
            member=entry["model"].lstrip("/"),
            size=tuple(float(entry[key]) / 100 for key in ("width", "depth", "height")),
            rotation=tuple(map(float, entry.get("modelRotation", "").split())) or Model.rotation,
        )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_MODEL_BYTES:
        raise ValueError(f"{name} is over the limit of {MAX_MODEL_BYTES // 2**20} MiB")
    return archive.read(name)


def _cached(model: Model) -> Mesh:
    """Parsing takes up to seconds, so the result is kept in the user's cache folder."""
    status = model.file.stat()
    source = _CACHE_VERSION, model, status.st_size, status.st_mtime_ns
    name = hashlib.sha256(repr(source).encode()).hexdigest()[:20]
    path = user_cache_path("xiao-hei") / "meshes" / f"{name}.npz"
    mark_used(path)
    try:
        with np.load(path) as stored:
            return _from_arrays(stored)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        arrays = _to_arrays(_read(model))
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)
    except OSError as error:
        log.debug("The mesh cannot be cached: %s", error)
    prune(path.parent, hex_name(20, ".npz"), MOST_CACHED_BYTES)
    return _from_arrays(arrays)


def _to_arrays(mesh: Mesh) -> dict[str, Any]:
    arrays = {name: getattr(mesh, name) for name in ("corners", "normals", "uvs", "material_of")}
    arrays["looks"] = np.array([(*m.color, m.finish) for m in mesh.materials], float)
    textures = {f"texture{i}": m.texture for i, m in enumerate(mesh.materials)}
    return arrays | {name: texture for name, texture in textures.items() if texture is not None}


def _from_arrays(arrays: Any) -> Mesh:
    materials = tuple(
        Material((red, green, blue), arrays.get(f"texture{i}"), Finish(int(finish)))
        for i, (red, green, blue, finish) in enumerate(arrays["looks"].tolist())
    )
    return Mesh(
        arrays["corners"], arrays["normals"], arrays["uvs"], arrays["material_of"], materials
    )


def _read(model: Model) -> Mesh:
    pieces = [piece for part in _parts(model) if (piece := _piece(part))]
    if not pieces:
        raise ValueError("it has no triangles")
    mesh = join(pieces).transformed(np.reshape(model.rotation, (3, 3)).T @ _Y_UP_TO_Z_UP)
    if not (np.isfinite(mesh.corners).all() and mesh.areas.sum() > 0):
        raise ValueError("its triangles have no finite area")
    return _simplified(mesh.fitted(model.size) if model.size else mesh, MAX_TRIANGLES)


def _parts(model: Model) -> list[Any]:
    import trimesh  # It takes half a second, and is not needed once the meshes are cached.

    if not model.member:
        if model.file.stat().st_size > MAX_MODEL_BYTES:
            raise ValueError(f"it is over the limit of {MAX_MODEL_BYTES // 2**20} MiB")
        return list(trimesh.load_scene(model.file, process=False).dump())
    path = PurePosixPath(model.member)
    with zipfile.ZipFile(model.file) as archive:
        beside = {
            PurePosixPath(name).name: _member(archive, name)
            for name in archive.namelist()
            if PurePosixPath(name).parent == path.parent
        }
    resolver = trimesh.resolvers.ZipResolver(beside)
    stream = io.BytesIO(beside[path.name])
    return list(trimesh.load_scene(stream, path.suffix[1:], resolver, process=False).dump())


def _piece(part: Any) -> Mesh | None:
    """One material's triangles."""
    look = getattr(part.visual, "material", None)
    if not len(getattr(part, "faces", ())) or _EXTRAS.search(getattr(look, "name", "") or ""):
        return None
    corners = part.triangles.astype(np.float32)
    uv: Any = getattr(part.visual, "uv", None)
    mapped = uv is not None and len(uv) == len(part.vertices)
    uvs = np.nan_to_num(uv[part.faces]) if mapped else np.zeros((len(corners), 3, 2))
    material = _material(look, mapped) if look else Material(tuple(part.visual.main_color[:3]))
    indices = np.zeros(len(corners), np.int16)
    return Mesh(corners, _smooth_normals(corners), uvs.astype(np.float32), indices, (material,))


def _material(look: Any, mapped: bool) -> Material:
    look = look.to_simple() if hasattr(look, "to_simple") else look
    finish = Finish.GLOSS if look.specular[:3].mean() > 60 else Finish.MATT
    # A blank stands in where a mesh has texture coordinates and no picture.
    if look.image is None or max(look.image.size) <= 2:
        return Material(tuple(look.diffuse[:3]), finish=finish)
    picture = look.image.convert("RGBA").resize((_TEXTURE_SIDE,) * 2, Image.Resampling.BOX)
    rgb, alpha = np.split(np.array(picture), [3], axis=2)
    mean = np.average(rgb.reshape(-1, 3), axis=0, weights=alpha.ravel() + 1e-6)
    if not mapped:
        return Material(tuple(mean), finish=finish)
    # Rays do not pass through a texture's holes, so they take the colour of the rest.
    return Material(texture=np.where(alpha > 127, rgb, mean.astype(np.uint8)), finish=finish)


def _clusters(corners: np.ndarray, cells: float) -> np.ndarray:
    """T x 3 numbers, equal for corners that share a cell of a grid so many cells long."""
    points = corners.reshape(-1, 3) - corners.min((0, 1))
    grid = np.rint(points * (cells / (points.max() + 1e-12))).astype(np.int64)
    return np.unique(grid @ (1, 2**20, 2**40), return_inverse=True)[1].reshape(-1, 3)


def _means(clusters: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each corner, the mean of its cluster's T x 3 x 3 values."""
    flat = clusters.ravel()
    sums = np.column_stack([np.bincount(flat, column) for column in values.reshape(-1, 3).T])
    return (sums / np.bincount(flat)[:, None])[clusters].astype(np.float32)


def _smooth_normals(corners: np.ndarray) -> np.ndarray:
    """Most models carry none. Curves are smoothed, and creases stay sharp."""

    def unit(vectors: np.ndarray) -> np.ndarray:
        return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)

    weighted = face_normals(corners)[:, None].repeat(3, axis=1)
    flat, smooth = unit(weighted), unit(_means(_clusters(corners, 1e5), weighted))
    return np.where((flat * smooth).sum(2, keepdims=True) > _CREASE, smooth, flat)


def _simplified(mesh: Mesh, most: int) -> Mesh:
    """Vertex clustering. trimesh's own decimation would drop the texture coordinates."""
    simple = mesh
    for cells in (400, 256, 180, 128, 90, 64, 48):
        if len(simple) <= most:
            break
        clusters = _clusters(mesh.corners, cells)
        keep = (clusters != np.roll(clusters, 1, axis=1)).all(1)
        corners = _means(clusters, mesh.corners)
        simple = Mesh(corners, mesh.normals, mesh.uvs, mesh.material_of, mesh.materials).only(keep)
    return simple
