"""`xiao-hei memory`: list, export and edit a saved memory."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.settings import load_settings


def command(
    folder: Annotated[
        Path | None, Argument(help="The memory.", show_default="XIAO_HEI_MEMORY_DIR")
    ] = None,
    export: Annotated[Path | None, Option(help="Write its scene graph to this JSON file.")] = None,
    forget: Annotated[
        list[int] | None, Option(help="Drop the object with this id. May be repeated.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """List what the robot remembers, export it as a scene graph, or forget an object."""
    from contextlib import ExitStack

    from xiao_hei_vln.conversation.at_once import row_of
    from xiao_hei_vln.evals.core.printing import printable
    from xiao_hei_vln.mission.recall import ago
    from xiao_hei_vln.outputs import write_output
    from xiao_hei_vln.runtime import memory_file

    settings = load_settings(memory_dir=folder)
    if (folder := settings.memory_dir) is None:
        raise InputError("give the memory's folder, or set XIAO_HEI_MEMORY_DIR")
    if not (folder / memory_file.FILE).exists():
        raise InputError(
            f"{folder} holds no memory. Make one with: xiao-hei ask --memory {folder} ..."
        )
    if export and export.resolve() == (folder / memory_file.FILE).resolve():
        raise InputError(f"--export {export}: that is the memory itself")
    with ExitStack() as stack:
        if forget:
            stack.callback(memory_file.lock(folder).release)
        maps = memory_file.read(folder, settings.camera_offset)
        assert maps is not None
        if unknown := [i for i in forget or () if maps.objects.resolve(i) is None]:
            raise InputError(f"{folder} has no object {unknown[0]}, so nothing was forgotten")
        for object_id in {maps.objects.resolve(i) for i in forget or ()}:
            maps.objects.forget(object_id or 0)
        if forget:
            memory_file.write(folder, maps)
    scene, now = memory_file.scene_of(maps), max(time.time(), maps.objects.now)
    if export:
        write_output(export, json.dumps(scene.to_dict()), rb'\A\{"tick_id": \d+, "room": ')
    room_of = {i: room.name for room in scene.rooms if not room.nook for i in room.object_ids}
    if as_json:
        rows = [row_of(o, now) | {"room": room_of.get(o.object_id)} for o in scene.objects]
        return typer.echo(
            json.dumps({"objects": rows, "keyframes": len(maps.objects.keyframes.kept)})
        )
    for item in scene.objects:
        (x, y), name = item.box.xy, f"{item.color_name or ''} {item.label}"
        place = f"({x:5.1f}, {y:5.1f}) {room_of.get(item.object_id, ''):12}"
        seen = f"{item.confidence:.2f}  {ago(now - item.seen_at)}"
        typer.echo(printable(f"{item.object_id:5}  {name:28} {place} {seen}"))
    keyframes = len(maps.objects.keyframes.kept)
    typer.echo(f"{len(scene.objects)} objects, {len(scene.rooms)} rooms, {keyframes} keyframes")
