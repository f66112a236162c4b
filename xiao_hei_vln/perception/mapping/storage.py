"""The object map's state, and its saved form: plain arrays, with no pickle."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.perception.mapping.calibration.alignment import CameraAlignment
from xiao_hei_vln.perception.mapping.calibration.motion import RecentMotion
from xiao_hei_vln.perception.mapping.calibration.registration import Registration, Shift
from xiao_hei_vln.perception.mapping.geometry.box_fit import Fit
from xiao_hei_vln.perception.mapping.geometry.measurement import Measurement
from xiao_hei_vln.perception.mapping.geometry.voxels import VoxelMemory
from xiao_hei_vln.perception.mapping.tracking.evidence import Look
from xiao_hei_vln.perception.mapping.tracking.persistence import Persistence
from xiao_hei_vln.perception.mapping.tracking.places import Places
from xiao_hei_vln.perception.mapping.tracking.sensor_model import SensorModel
from xiao_hei_vln.perception.mapping.tracking.track import Context, Outline, Track
from xiao_hei_vln.scene_graph import Viewpoint

VERSION = 8
# Older saves load too. A field that they lack takes its default, and what they held of a track's
# context is made afresh by the next look at it.

_CROP_BYTES = 300_000  # the most-seen objects keep their crops; the rest get one when next seen
_MEASUREMENT_ARRAYS = ("bbox", "origin", "ray", "extent", "normals", "open", "color")
_MEASUREMENT_VALUES: tuple[str, ...] = ("frame", "place", "tick_id", "votes", "distance", "spread")
_MEASUREMENT_VALUES += ("skylined", "relief", "masked")
_OBJECT_VALUES = ("object_id", "first_tick_id", "unfitted", "tested", "named", "rejected", "whole")
_PLACE_ARRAYS = ("number", "origin", "rotation", "depth")


@dataclass(eq=False)
class MapState:
    """`merged` leads from a retired id to its heir. `walls` sums `surfaces.wall_heading`.

    `now` is in seconds, on a clock that runs on from one run to the next.
    """

    memory: VoxelMemory
    places: Places
    sensor: SensorModel
    tracks: dict[int, Track] = field(default_factory=dict)
    merged: dict[int, int] = field(default_factory=dict)
    viewpoints: list[Viewpoint] = field(default_factory=list)
    next_id: int = 0
    frames: int = 0
    now: float = 0.0
    walls: complex = 0j
    alignment: CameraAlignment = field(default_factory=CameraAlignment)
    registration: Registration = field(default_factory=Registration)
    motion: RecentMotion = field(default_factory=RecentMotion)


def to_arrays(state: MapState, floor_z: float, *, exact: bool) -> dict[str, np.ndarray]:
    items = list(state.tracks.values())
    measurements = [measurement for item in items for measurement in item.measurements]
    crops, room = {}, _CROP_BYTES
    for item in sorted(items, key=lambda item: -len(item.measurements)):
        if item.crop is not None and item.crop.size <= room:
            crops[item.object_id] = item.crop
            room -= item.crop.size
    vocabularies: dict[frozenset[str], int] = {}

    def vocabulary(asked: frozenset[str]) -> int:
        return vocabularies.setdefault(asked, len(vocabularies))

    looks = [(place, look) for item in items for place, look in item.looks.items()]
    look_rows = [
        (place, look.x, look.y, look.distance, look.exposure, vocabulary(look.asked), look.excused)
        for place, look in looks
    ]
    shift = state.registration.shift
    index = {
        "floor_z": float(floor_z),
        "calibration": vars(state.sensor),
        "next_id": state.next_id,
        "frames": state.frames,
        "now": state.now,
        "walls": [state.walls.real, state.walls.imag],
        "shift": [shift.move.real, shift.move.imag, shift.turn, state.registration.jumps],
        "aligned": [state.alignment.looks, state.alignment.moving_looks],
        "merged": list(state.merged.items()),
        "asked": [vocabulary(asked) for asked in state.places.asked],
        "vocabularies": [sorted(asked) for asked in vocabularies],
        "objects": [_object_row(item) for item in items],
        "sightings": [
            [getattr(each, name) for name in _MEASUREMENT_VALUES] for each in measurements
        ],
        "look_votes": [look.votes for _, look in looks],
        "crops": [[object_id, *crop.shape[:2]] for object_id, crop in crops.items()],
        "poses": [pose.model_dump() for pose in state.motion.poses] if exact else [],
    }
    views = [(view.tick_id, *view.position, view.yaw) for view in state.viewpoints]
    points = [np.empty((0, 3), np.float32), *(each.points for each in measurements)]
    pixels = [np.empty(0, np.uint8), *(crop.ravel() for crop in crops.values())]
    precision = np.float64 if exact else np.float32
    if exact:
        lidar = {"metres": np.concatenate(points), **state.memory.to_exact_arrays()}
        lidar |= state.registration.to_arrays()
    else:
        millimetres = np.rint(np.concatenate(points).T * 1000).astype(np.int32)
        lidar = {"points": millimetres, **state.memory.to_arrays()}
    return {
        "version": np.array(VERSION),
        "index": np.frombuffer(json.dumps(index).encode(), np.uint8),
        "viewpoints": np.array(views),
        "looks": np.array(look_rows),
        "alignment": state.alignment.scores.astype(precision),
        "point_counts": np.array([len(each.points) for each in measurements], np.int32),
        "crops": np.concatenate(pixels),
        **{f"place_{name}": getattr(state.places, name).copy() for name in _PLACE_ARRAYS},
        **{
            f"sighting_{name}": np.array([getattr(each, name) for each in measurements], precision)
            for name in _MEASUREMENT_ARRAYS
        },
        **lidar,
    }


def from_arrays(arrays: Mapping[str, np.ndarray]) -> tuple[MapState, float]:
    """The state and the floor's height."""
    try:
        if not 1 <= (version := int(arrays["version"])) <= VERSION:
            raise InputError(f"the saved object map has version {version}; this reads {VERSION}")
        return _restore(dict(arrays))
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, StopIteration) as error:
        raise InputError(f"the saved object map is damaged ({error!r})") from None


def _object_row(item: Track) -> dict[str, Any]:
    return {name: getattr(item, name) for name in _OBJECT_VALUES} | {
        "fit": astuple(item.fit),
        "neighbours": astuple(item.context),
        "persistence": astuple(item.persistence),
        "crop_merit": item.crop_merit,
        "outlines": item.outlines,
        "sightings": len(item.measurements),
        "looks": len(item.looks),
    }


def _restore(arrays: dict[str, np.ndarray]) -> tuple[MapState, float]:
    index = json.loads(arrays["index"].tobytes())
    state = MapState(VoxelMemory(), Places(), SensorModel(**index["calibration"]))
    state.memory.restore(arrays, index["floor_z"])
    state.next_id, state.frames = index["next_id"], index["frames"]
    state.now = index.get("now", 0.0)
    state.walls, state.merged = complex(*index["walls"]), dict(index["merged"])
    if "shift" in index:
        x, y, turn, jumps = index["shift"]
        state.registration = Registration(Shift(complex(x, y), turn), jumps)
        state.alignment.looks, state.alignment.moving_looks = index["aligned"]
        state.alignment.scores[:] = arrays["alignment"]
    if "reported" in arrays:
        state.registration.restore(arrays)
    state.motion.poses.extend(map(OdomPose.model_validate, index.get("poses", ())))
    state.viewpoints = [
        Viewpoint(int(tick), (x, y, z), yaw) for tick, x, y, z, yaw in arrays["viewpoints"].tolist()
    ]
    vocabularies = [frozenset(labels) for labels in index["vocabularies"]]
    state.places.asked = [vocabularies[number] for number in index["asked"]]
    for name in _PLACE_ARRAYS:
        getattr(state.places, name)[:] = arrays[f"place_{name}"]

    measurements = iter(_measurements(arrays, index["sightings"]))
    looks = (
        (int(place), Look(x, y, distance, exposure, votes, vocabularies[int(asked)], bool(excused)))
        for (place, x, y, distance, exposure, asked, excused), votes in zip(
            arrays["looks"].tolist(), index["look_votes"], strict=True
        )
    )
    crops, start = {}, 0
    for object_id, height, width in index["crops"]:
        end = start + height * width * 3
        crops[object_id], start = arrays["crops"][start:end].reshape(height, width, 3), end
    for row in index["objects"]:
        (centre, size, heading), *merits = row["fit"]
        record, *context = row.get("neighbours", [()])
        crop = crops.get(row["object_id"])
        state.tracks[row["object_id"]] = Track(
            fit=Fit(Box(tuple(centre), tuple(size), heading), *merits),
            measurements=[next(measurements) for _ in range(row["sightings"])],
            looks=dict([next(looks) for _ in range(row["looks"])]),
            outlines=[Outline(a, b, c, tuple(bbox)) for a, b, c, bbox in row.get("outlines", ())],
            context=Context(tuple(record), *context),
            persistence=Persistence(*row.get("persistence", ())),
            crop=crop,
            crop_merit=0.0 if crop is None else row["crop_merit"],
            **{name: row[name] for name in _OBJECT_VALUES if name in row},
        )
    return state, index["floor_z"]


def _measurements(arrays: dict[str, np.ndarray], rows: list[list[Any]]) -> list[Measurement]:
    metres = (
        arrays["metres"] if "metres" in arrays else arrays["points"].T.astype(np.float32) / 1000
    )
    points = np.split(metres, arrays["point_counts"].cumsum())
    columns = {
        name: arrays[f"sighting_{name}"].astype(bool if name == "open" else float)
        for name in _MEASUREMENT_ARRAYS
    }
    return [
        Measurement(
            points=points[number],
            **dict(zip(_MEASUREMENT_VALUES, row, strict=False)),  # older rows have one more
            **{name: column[number] for name, column in columns.items()},
        )
        for number, row in enumerate(rows)
    ]
