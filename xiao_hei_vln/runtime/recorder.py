"""Records what the agent saw and decided in its run's folder. docs/replay.md has the format."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from PIL import Image

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose, VLMInput, VLMOutput
from xiao_hei_vln.mission.map_picture import answer_png
from xiao_hei_vln.mission.observations import Look
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.receipts import JPEG_QUALITY, Receipt
from xiao_hei_vln.models.scrub import Scrubber
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.policy.decisions import Decision
from xiao_hei_vln.runtime.journal import Journal, Rank
from xiao_hei_vln.runtime.runs import (
    DECISIONS,
    LOOKS,
    MAP,
    MEDIA,
    RECEIPTS,
    SCENE_GRAPH,
    TICKS,
    RunFolder,
)
from xiao_hei_vln.scene_graph import Room, SceneObject, SceneRepresentation, Viewpoint

# The floor map's classes, by palette index: unknown, open, low obstacle, tall obstacle.
_FLOOR_PALETTE = ((222, 224, 228), (255, 255, 255), (165, 170, 178), (70, 74, 82))
_TALL = 1.3
_FLOOR_SECONDS = 5.0
_LIDAR_METRES = 1.0
_MOST_POINTS = 3000
_MOST_OBJECTS = 300
_MOST_DETECTIONS = 300
_SUFFIXES = {"look": "jpg", "lidar": "npy", "floor": "png"}


class Recorder(Listener):
    """The calling thread only takes references and copies. A background thread does the rest.

    It never asks the maps for anything that would change them, so a recorded run is the same run.

    Args:
        clock: The current tick's time on the question's clock.
    """

    def __init__(
        self, folder: RunFolder, clock: Callable[[], float], secrets: Iterable[str] = ()
    ) -> None:
        self._journal, self._clock = Journal(folder, Scrubber(secrets)), clock
        self._started = self._has_decided = False
        self._known: Mapping[int, SceneObject] = {}
        self._rooms: list[Room] = []
        self._recorded: Mapping[int, SceneObject] | None = None
        self._viewpoints: tuple[Viewpoint, ...] = ()
        self._leg: Leg | None = None
        self._scanned_at: Vec2 | None = None
        self._floor_due = -math.inf
        self._folder = folder
        self._space: Workspace | None = None
        self._answer: VLMOutput | None = None

    def looked(self, look: Look, space: Workspace) -> None:
        self._now()
        journal = self._journal
        self._viewpoints = space.maps.objects.viewpoints
        # The picture goes first, so that a reader who meets its row finds it. An empty look's
        # pixels have not been read, and may not even be rendered.
        if look.detections:
            self._keep_frame(look, Rank.BULK)
        found = [(item.label, item.score, item.bbox_xyxy) for item in look.detections]
        seconds, pose, plain = (
            look.seconds,
            look.pose,
            {"plain": True} if look.frame.intrinsics else {},
        )
        journal.submit(
            lambda: journal.append(LOOKS, _look_row(seconds, pose, found) | plain, Rank.DETAIL),
            Rank.DETAIL,
        )

    def called_model(self, receipt: Receipt) -> None:
        seconds, journal = self._now(), self._journal
        for image in receipt.images:
            self._keep(f"{MEDIA}/{image.file}", image.jpeg.__bytes__, Rank.DETAIL, len(image.jpeg))
        # Dumped here, so that the queue does not hold the pictures a second time.
        row = {"seconds": seconds, "receipt": receipt.model_dump(mode="json")}
        journal.submit(lambda: journal.append(RECEIPTS, row, Rank.CORE), Rank.CORE)

    def decided(self, decision: Decision, space: Workspace) -> None:
        seconds, journal = self._now(), self._journal
        note, situation, receipt = decision.note, decision.situation, decision.receipt
        images = [f"{MEDIA}/{image.file}" for image in receipt.images] if receipt else []
        if decision.look:
            self._keep_frame(decision.look, Rank.DETAIL)
            images = images or [_media("look", decision.look.seconds)]

        def write() -> None:
            row = {
                "seconds": seconds,
                "note": note.model_dump(mode="json"),
                "situation": situation.model_dump(mode="json") if situation else None,
                "receipt": receipt.model_dump(mode="json") if receipt else None,
                "images": [name for name in images if journal.has(name)],
            }
            journal.append(DECISIONS, row, Rank.CORE)

        journal.submit(write, Rank.CORE)
        self._has_decided = True

    def ticked(self, snapshot: VLMInput, state: State, space: Workspace) -> None:
        seconds, journal = self._now(), self._journal
        row: dict[str, Any] = {"seconds": seconds, "tick": snapshot.tick_id}
        goal = state.get("goal")
        row["goal"] = goal and {name: value for name, value in goal.items() if name != "leg"}
        row["due"] = state.get("trigger")
        row |= {"confidence": state.get("confidence"), "outage": state.get("outage")}
        if snapshot.pose:
            row["pose"] = _pose(snapshot.pose)
            row |= self._keep_scan(snapshot.registered_scan, snapshot.pose, seconds)
        if self._has_decided or seconds >= self._floor_due:
            row |= self._keep_floor(space.maps.floor, seconds)
        if space.leg is not self._leg:
            row["plan"] = space.leg.path.round(2).tolist() if space.leg else []
        chosen = {item["id"] for item in state.get("candidates", ())}
        self._known = space.known  # each solve makes a new one, so it needs no copy
        changed = space.known if space.known is not self._recorded else None

        def write() -> None:
            objects = {} if changed is None else {"objects": _object_rows(changed, chosen)}
            journal.append(TICKS, row | objects, Rank.DETAIL)

        if journal.submit(write, Rank.DETAIL):
            self._recorded, self._leg = space.known, space.leg
        if self._has_decided:
            self._rooms = space.rooms()
            self._keep_scene_graph()
        self._has_decided, self._space = False, space

    def answered(self, answer: VLMOutput, seconds: float) -> None:
        self._answer = answer

    def close(self) -> None:
        """No invoke is under way now, so the maps hold still for their picture."""
        if self._space and self._answer:
            picture = answer_png(self._space, self._answer)
            self._journal.submit(lambda: self._folder.write(MAP, picture), Rank.CORE)
        if self._started:
            self._keep_scene_graph()
        self._journal.close()

    def _now(self) -> float:
        seconds, journal = round(self._clock(), 2), self._journal
        if not self._started:
            # A resumed simulation goes back to its last decision, and what followed that is undone.
            # A robot's clock runs on, so it loses only a torn line. Calls were paid for, and stay.
            def take_up() -> None:
                journal.rewind(TICKS, lambda then: then < seconds)
                journal.rewind(LOOKS, lambda then: then <= seconds)
                journal.rewind(DECISIONS, lambda then: then <= seconds)
                journal.rewind(RECEIPTS, lambda then: True)
                for kind in _SUFFIXES:
                    journal.discard_after(_media(kind, seconds))
                journal.take_stock()

            self._started = journal.submit(take_up, Rank.CORE)
        return seconds

    def _keep(self, name: str, encode: Callable[[], bytes], rank: Rank, holds: int) -> bool:
        return self._journal.submit(lambda: self._journal.store(name, encode, rank), rank, holds)

    def _keep_frame(self, look: Look, rank: Rank) -> None:
        frame = look.frame
        name = _media("look", look.seconds)
        self._keep(name, lambda: _jpeg(frame), rank, frame.height * frame.step)

    def _keep_scan(self, scan: LidarScan | None, pose: OdomPose, seconds: float) -> dict[str, str]:
        if scan is None or math.dist(self._scanned_at or (math.inf, 0), pose.xy) < _LIDAR_METRES:
            return {}
        name, self._scanned_at = _media("lidar", seconds), pose.xy
        kept = self._keep(name, lambda: _thinned(scan, pose), Rank.BULK, scan.points.nbytes)
        return {"lidar": name} if kept else {}

    def _keep_floor(self, floor: FloorMap, seconds: float) -> dict[str, Any]:
        if floor.floor_z is None:
            return {}
        name, self._floor_due = _media("floor", seconds), seconds + _FLOOR_SECONDS
        layers = floor.open.copy(), floor.occupied, floor.height > _TALL
        if not self._keep(name, lambda: _floor_png(*layers), Rank.BULK, 3 * floor.open.size):
            return {}
        extent = _rounded(floor.grid.extent)
        return {"floor": {"image": name, "extent": extent, "z": round(floor.floor_z, 3)}}

    def _keep_scene_graph(self) -> None:
        journal, known, viewpoints = self._journal, self._known, self._viewpoints
        rooms = self._rooms

        def write() -> None:
            if viewpoints or not journal.has(SCENE_GRAPH):  # else nothing is new since a resume
                confirmed = [o for o in known.values() if o.is_confirmed and not o.is_place]
                tick_id = viewpoints[-1].tick_id if viewpoints else 0
                scene = SceneRepresentation(confirmed, viewpoints, tick_id, rooms)
                journal.replace(SCENE_GRAPH, scene.to_dict())

        journal.submit(write, Rank.CORE)


def _media(kind: str, seconds: float) -> str:
    return f"{MEDIA}/{kind}-{round(round(seconds, 2) * 100):07d}.{_SUFFIXES[kind]}"


def _rounded(values: Iterable[float], digits: int = 3) -> list[float]:
    return [round(float(value), digits) for value in values]


def _pose(pose: OdomPose) -> list[float]:
    return _rounded((*pose.position.as_tuple(), pose.yaw))


def _look_row(seconds: float, pose: OdomPose, found: list[Any]) -> dict[str, Any]:
    best = sorted(found, key=lambda each: -each[1])[:_MOST_DETECTIONS]
    return {
        "seconds": round(seconds, 2),
        "pose": _pose(pose),
        "image": _media("look", seconds),
        "detections": [
            {"label": label, "score": round(float(score), 3), "bbox_xyxy": _rounded(box, 1)}
            for label, score, box in best
        ],
    }


def _object_rows(known: Mapping[int, SceneObject], chosen: set[int]) -> list[dict[str, Any]]:
    ranked = sorted(known.values(), key=lambda it: (it.object_id not in chosen, -it.confidence))
    return [
        {
            "id": item.object_id,
            "label": item.label,
            "confidence": round(float(item.confidence), 2),
            "center": _rounded(item.box.center),
            "size": _rounded(item.box.size),
            "heading": round(float(item.box.heading), 3),
            "chosen": item.object_id in chosen,
        }
        for item in ranked[:_MOST_OBJECTS]
    ]


def _jpeg(frame: ImageFrame) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(frame.rgb())).save(buffer, "JPEG", quality=JPEG_QUALITY)
    return buffer.getvalue()


def _thinned(scan: LidarScan, pose: OdomPose) -> bytes:
    """Centimetres from the sensor along the map's axes. A stride would alias with the rings."""
    rows = np.random.default_rng(0).permutation(len(scan.points))[:_MOST_POINTS]
    offsets = 100 * (scan.points[rows, :3] - pose.position.as_tuple())
    buffer = io.BytesIO()
    np.save(buffer, offsets[(np.abs(offsets) < 2**15 - 1).all(axis=1)].round().astype(np.int16))
    return buffer.getvalue()


def _floor_png(is_open: np.ndarray, occupied: np.ndarray, tall: np.ndarray) -> bytes:
    classes = np.where(occupied, tall.astype(np.uint8) + 2, is_open).astype(np.uint8)
    picture = Image.fromarray(np.ascontiguousarray(classes.T[::-1]))
    picture.putpalette([channel for color in _FLOOR_PALETTE for channel in color])
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()
