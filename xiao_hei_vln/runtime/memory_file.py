"""A saved memory: one file, which is replaced whole. docs/memory.md gives the format."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.grounding.solve import rooms_of
from xiao_hei_vln.mission.observations import Maps, under
from xiao_hei_vln.navigation.rooms import plan_of
from xiao_hei_vln.perception.mapping.keyframes import Keyframes
from xiao_hei_vln.scene_graph import SceneRepresentation

VERSION = 1
FILE, _DRAFT, _LOCK = "memory.npz", "memory.npz.draft", "memory.lock"
MAX_BYTES = 1_000_000_000


def scene_of(maps: Maps) -> SceneRepresentation:
    """The confirmed objects, with the rooms that the floor map and the furniture give."""
    found, floor = maps.objects.scene(), maps.floor
    plan = plan_of(floor) if floor.floor_z is not None else None
    rooms = rooms_of(found.objects, floor_z=floor.floor_z, plan=plan) if plan else []
    return SceneRepresentation(found.objects, found.viewpoints, found.tick_id, rooms)


def lock(folder: Path) -> filelock.BaseFileLock:
    """Make the folder, and keep other writers out until the lock is released or we die."""
    held = filelock.FileLock(folder / _LOCK, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"the memory {folder} is in use by another process") from None
    except OSError as error:
        raise InputError(f"the memory {folder} cannot be used ({error.strerror})") from None
    return held


def read(folder: Path, camera_offset: Sequence[float]) -> Maps | None:
    """None if nothing has been saved there. A reader needs no lock."""
    path = folder / FILE
    if not os.path.lexists(path):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it holds more than {MAX_BYTES // 10**6:,} MB")
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        if (version := int(arrays["version"])) > VERSION:
            raise InputError(f"it has version {version}; upgrade Xiao Hei to read it")
        maps = Maps.from_arrays(arrays, camera_offset)
        maps.objects.keyframes = Keyframes.from_arrays(under(arrays, "keyframes."))
        return maps
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(
            f"{path} is damaged, or no memory ({error!r:.100}). Move it away to start afresh"
        ) from None


def write(folder: Path, maps: Maps) -> None:
    """Under the lock. A kill or a power cut leaves the old file or the new one."""
    arrays: dict[str, Any] = maps.to_arrays(exact=True)
    arrays |= {f"keyframes.{k}": v for k, v in maps.objects.keyframes.to_arrays().items()}
    # The draft has one name, so that kills cannot litter the folder.
    with (folder / _DRAFT).open("wb") as file:
        np.savez(file, version=VERSION, **arrays)
        file.flush()
        os.fsync(file.fileno())
    os.replace(folder / _DRAFT, folder / FILE)
