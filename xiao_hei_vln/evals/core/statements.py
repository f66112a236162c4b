"""VLA-3D's referential statements as cases."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.answers import clean_answer
from xiao_hei_vln.evals.core.jsonl import OnProblem
from xiao_hei_vln.files import open_text, read_text
from xiao_hei_vln.scenes.load import MAX_BYTES, load_scene
from xiao_hei_vln.scenes.scene import Case, Scene

MAX_STATEMENT_BYTES = 256_000_000
_ENDING = "_referential_statements.json"
_OPENING = re.compile(r'\W*\{\s*("scene_name"\s*:\s*"[^"]*"\s*,\s*)?"regions"\s*:\s*\{')


def holds_statements(path: Path) -> bool:
    if not path.is_file():
        return False
    with open_text(path) as file:
        opening = file.read(1024)
    return path.name.lower().endswith(_ENDING) or bool(_OPENING.match(opening))


def iter_statements(path: Path, report: OnProblem) -> Iterator[tuple[Case, Scene]]:
    """Each statement with the objects of its region, the only place where it is unambiguous."""
    name, regions = _read(path)
    objects_file = _objects_file(path, name)
    objects = load_scene(objects_file).objects
    region_of = _regions(objects_file)
    for region, statements in regions.items():
        inside = [item for item in objects if region_of.get(item.object_id, region) == region]
        scene = Scene(name if len(regions) == 1 else f"{name}/{region}", tuple(inside))
        ids = {item.object_id for item in inside}
        # Beside its statements, a region has one entry that is its own name.
        listed = [pair for pair in statements.items() if not isinstance(pair[1], str)]
        for number, (text, readings) in enumerate(listed, 1):
            try:
                answer = clean_answer("object_reference", _target(readings), ids)
            except InputError as error:
                report(f"{path}, region {region}, statement {number} ({text:.60}): {error}")
                continue
            case_id = f"{name}-{region}-{number}"
            yield Case(case_id, scene.name, "object_reference", text, answer, "VLA-3D"), scene


def _read(path: Path) -> tuple[str, dict[str, dict[str, Any]]]:
    text = read_text(path, MAX_STATEMENT_BYTES)
    try:
        document = json.loads(text, object_hook=_slim)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not JSON ({error})") from None
    regions = document.get("regions") if isinstance(document, dict) else None
    if not isinstance(regions, dict) or not all(isinstance(r, dict) for r in regions.values()):
        raise InputError(f'{path}: should hold "regions", each with its statements')
    return str(document.get("scene_name") or path.name.removesuffix(_ENDING)), regions


def _slim(entry: dict[str, Any]) -> dict[str, Any]:
    """Most of a file is anchors and positions, which would only fill memory."""
    if "target_index" in entry:
        return {"object_id": entry["target_index"], "label": entry.get("target_class")}
    return entry


def _target(readings: Any) -> dict[str, Any]:
    if not (isinstance(readings, list) and readings and all(type(r) is dict for r in readings)):
        raise InputError("has no target")
    if len({str(reading.get("object_id")) for reading in readings}) > 1:
        raise InputError("has more than one target")
    return readings[0]


def _objects_file(path: Path, name: str) -> Path:
    wanted = [f"{stem}_object_result.csv" for stem in (name, path.name.removesuffix(_ENDING))]
    beside = sorted(path.parent.glob("*_object_result.csv"))
    found = [file for file in beside if file.name in wanted]
    if not found:
        raise InputError(f"{path}: needs its objects beside it, in {wanted[0]}")
    return found[0]


def _regions(objects_file: Path) -> dict[int, str]:
    """Each object's region, where the file says."""
    regions: dict[int, str] = {}
    columns = None
    for line in csv.reader(re.sub("[;\t]", ",", read_text(objects_file, MAX_BYTES)).splitlines()):
        cells = [cell.strip().lower() for cell in line]
        if {"object_id", "region_id"} <= set(cells):
            columns = cells.index("object_id"), cells.index("region_id")
        elif columns and len(cells) > max(columns) and cells[columns[0]].isdecimal():
            regions[int(cells[columns[0]])] = cells[columns[1]]
    return regions
