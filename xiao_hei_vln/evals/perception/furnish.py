"""Posed views of a furnished scene, in the layout of the real ones."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.cluster.vq import kmeans, vq

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.perception.views import PosedView
from xiao_hei_vln.outputs import write_outputs
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.catalog import bundled_cases
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.furnished.library import CREDIT, CREDITS_FILE
from xiao_hei_vln.sim.furnished.stage import FurnishedStage, furnished_stage
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.lidar import Lidar
from xiao_hei_vln.sim.solids.shapes import STRUCTURE

PLAIN_AREA = 200  # Pixels from which an object counts as plain to see.
AREA_A_VIEW = 3.0  # Square metres of floor on which the robot can stand.
FEWEST_VIEWS, MOST_VIEWS = 6, 40
_CELL = 0.15
_PASSING_ROOM, _STANDING_ROOM = 0.3, 0.5
_REACH = 30.0  # Metres from the start, in x and in y.


def make_views(
    scene: Scene,
    folder: Path,
    *,
    seed: int = 0,
    views: Sequence[PosedView] = (),
    cases: Sequence[Case] = (),
    furniture: Path | None = None,
) -> list[SceneObject]:
    """Write a scene's folder that `PosedScene.load` reads. Returns the objects with no fit mesh.

    Given `views` keep their poses and their lists of visible objects, so that the two sets of
    pictures can be compared. Otherwise views are spread over the floor that the robot can reach.
    """
    if folder.exists() and not (folder / CREDITS_FILE).is_file() and any(folder.iterdir()):
        raise InputError(f"{folder}: holds other files; name a new folder for the views")
    stage = furnished_stage(scene, seed, furniture)
    camera, lidar = Camera(stage, Faults()), Lidar(stage, Faults("field", seed=seed))
    files = {CREDITS_FILE: f"{CREDIT}\n".encode()}
    things = [
        index
        for index, thing in enumerate(scene.objects)
        if stage.kinds[index] not in STRUCTURE and thing.object_id not in stage.stand_ins
    ]
    rows = []
    for number, view in enumerate(views or _spread(stage, seed), start=1):
        pose, image, scan = (view.x, view.y, view.yaw), f"view_{number}.jpg", f"view_{number}.npy"
        picture = Image.fromarray(camera.frame(pose, 0).rgb())
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=92, comment=CREDIT)
        sweep = lidar.sweep(pose, number)
        np.save(points := io.BytesIO(), sweep.points[sweep.returned, :3])
        files |= {f"views/{image}": jpeg.getvalue(), f"views/{scan}": points.getvalue()}
        visible = view.visible_ids or tuple(
            scene.objects[index].object_id for index in camera.view(pose).masks(things, PLAIN_AREA)
        )
        row = PosedView(
            image=image, x=view.x, y=view.y, yaw=view.yaw, visible_ids=visible, scan=scan
        )
        rows.append(row.model_dump_json())
    lines = [_line(thing) for thing in scene.objects]
    files["object_list.txt"] = ("\n".join(lines) + "\n").encode()
    files["views/views.json"] = ("[\n" + ",\n".join(rows) + "\n]\n").encode()
    if cases:
        renamed = (asdict(replace(case, scene=folder.resolve().name)) for case in cases)
        stored = (json.dumps(case | {"object_list": lines}) + "\n" for case in renamed)
        files["cases.jsonl"] = "".join(stored).encode()
    write_outputs(folder, files)
    return [thing for thing in scene.objects if thing.object_id in stage.stand_ins]


def own_cases(scene_name: str) -> list[Case]:
    """The questions that come with the bundled flat or a generated scene. Others have none."""
    kind, *numbers = scene_name.strip().lower().split(":")
    if kind in ("generated", "lived-in") and numbers:
        return generate(*map(int, numbers), lived_in=kind == "lived-in")[1]
    return bundled_cases() if kind == "flat" else []


def _line(thing: SceneObject) -> str:
    numbers = " ".join(f"{x:.4f}" for x in (*thing.box.center, *thing.box.size, thing.box.heading))
    names = (name.replace('"', "'") for name in (thing.label, thing.color_name) if name)
    return f"{thing.object_id} {numbers} " + " ".join(f'"{name}"' for name in names)


def _spread(stage: FurnishedStage, seed: int) -> list[PosedView]:
    """The start, and the middles of equal shares of the floor, nearest first."""
    corners = np.vstack([[0, 0], *(thing.box.corners_xy for thing in stage.objects)])
    low, high = np.rint([corners.min(0), corners.max(0)]).clip(-_REACH, _REACH) / _CELL
    xs, ys = (np.arange(int(a), int(b) + 1) * _CELL for a, b in zip(low, high, strict=True))
    room = np.array([[stage.clearance(x, y) for y in ys] for x in xs])
    regions = ndimage.label(room > _PASSING_ROOM)[0]
    home = regions[np.abs(xs).argmin(), np.abs(ys).argmin()]
    rows, columns = np.nonzero((regions == home) & (room > _STANDING_ROOM))
    free = np.column_stack([xs[rows], ys[columns]])
    count = int(np.clip(len(free) * _CELL**2 / AREA_A_VIEW, FEWEST_VIEWS, MOST_VIEWS))
    rng = np.random.default_rng(abs(seed))
    views = [PosedView(image="", x=0, y=0, yaw=0)]
    if len(free) >= count:
        middles = kmeans(free, free[rng.choice(len(free), count - 1, replace=False)])[0]
        for x, y in sorted(free[vq(middles, free)[0]].round(3).tolist(), key=np.linalg.norm):
            views.append(PosedView(image="", x=x, y=y, yaw=round(rng.uniform(-1, 1) * math.pi, 3)))
    return views
