"""`xiao-hei eval perception`: the detector and the object map on posed panoramas."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from xiao_hei_vln.cli.detect import MaskModel, Model, Threshold, ready_detector
from xiao_hei_vln.errors import InputError

_ROWS = (
    ("views", "Views", "d"),
    ("detections_per_view", "Detections a view", ".0f"),
    ("visible", "True objects plain in two or more views", "d"),
    ("recall_2d", "  detected at least once", ".0%"),
    ("recall_any_confidence", "  in the map", ".0%"),
    ("recall", "  in the map and confirmed", ".0%"),
    ("confirmed", "Confirmed objects", "d"),
    ("precision", "  real and not duplicates", ".0%"),
    ("mean_iou", "  mean IoU of those", ".2f"),
)


class Views(StrEnum):
    odd = "odd"
    even = "even"
    all = "all"


class Boxes(StrEnum):
    detector = "detector"
    recorded = "recorded"
    true = "true"


def command(
    scene: Annotated[Path, Argument(help="A scene's folder that holds views/views.json.")],
    cases: Annotated[
        list[Path] | None, Option(help="JSONL whose counts and references on this scene to answer.")
    ] = None,
    views: Annotated[
        list[Views] | None, Option(case_sensitive=False, help="By default, each of the three.")
    ] = None,
    boxes: Annotated[
        Boxes, Option(help="A detector, views/vlm_boxes.json, or the true boxes projected.")
    ] = Boxes.detector,
    own_nouns: Annotated[
        bool, Option("--own-nouns", help="Ask only for each question's nouns, as the agent does.")
    ] = False,
    detections: Annotated[
        Path | None, Option(help="Keep detections in this folder, and reuse any that it holds.")
    ] = None,
    furnish: Annotated[
        Path | None,
        Option(help="Make views of SCENE, which may be any scene, furnished, in this folder."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Picks the furniture and the poses.")] = 0,
    model: Model = None,
    mask_model: MaskModel = None,
    threshold: Threshold = None,
    details: Annotated[bool, Option("--details", help="List each object and case too.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
) -> None:
    """Build an object map from posed panoramas, and say where each true object was lost."""
    from xiao_hei_vln.evals.core.cases import iter_cases
    from xiao_hei_vln.evals.core.printing import printable
    from xiao_hei_vln.evals.perception.benchmark import run_benchmark
    from xiao_hei_vln.evals.perception.boxes import RecordedBoxes, TrueBoxes
    from xiao_hei_vln.evals.perception.views import CachedDetector, PosedScene

    source = None
    if furnish:
        source = _furnish(scene, furnish, seed)
        if not cases and (furnish / "cases.jsonl").exists():
            cases = [furnish / "cases.jsonl"]
    posed = PosedScene.load(furnish or scene)
    asked = [
        case
        for path in cases or ()
        for case, _ in iter_cases(path)
        if case.scene in (source, posed.scene.name) and case.type != "instruction_following"
    ]
    if cases and not asked:
        raise InputError(f"--cases: no count or reference is about the scene {posed.scene.name}")
    if detections and detections.is_file():
        raise InputError(f"--detections {detections}: is a file, not a folder")
    if own_nouns and not cases:
        raise InputError("--own-nouns: needs --cases")
    if detections and boxes != Boxes.detector:
        raise InputError(f"--detections: keeps a detector's replies, and --boxes is {boxes}")
    detector: CachedDetector | RecordedBoxes | TrueBoxes
    if boxes == Boxes.detector:
        detector = CachedDetector(lambda: ready_detector(model, mask_model, threshold), detections)
    else:
        detector = RecordedBoxes(posed) if boxes == Boxes.recorded else TrueBoxes(posed)
    results = run_benchmark(
        posed,
        detector,
        asked,
        [name.value for name in views or Views],
        labels=detector.labels if isinstance(detector, RecordedBoxes) else None,
        own_nouns=own_nouns,
    )
    sources = sorted(detector.sources) if isinstance(detector, CachedDetector) else [detector.name]
    if as_json:
        typer.echo(json.dumps({"version": 1, "detectors": sources, "subsets": results}, indent=2))
        return
    swept = sum(view.scan is not None for view in posed.views)
    lines = [
        f"2D boxes: {' and '.join(sources)}.",
        f"Lidar: {swept} stored sweeps, and {len(posed.views) - swept} cast from the true boxes.",
        "",
    ]
    lines += _table(results)
    for name, result in results.items() if details else ():
        lines += ["", f"{name.capitalize()} views", *_details(result)]
    typer.echo("\n".join(map(printable, lines)))


def _furnish(scene: Path, folder: Path, seed: int) -> str:
    """Make the views, at the poses of the scene's own if it has any. Returns the scene's name."""
    from xiao_hei_vln.evals.core.printing import say
    from xiao_hei_vln.evals.perception.furnish import make_views, own_cases
    from xiao_hei_vln.evals.perception.views import PosedScene
    from xiao_hei_vln.scenes.catalog import open_scene
    from xiao_hei_vln.settings import load_settings

    truth = open_scene(str(scene))
    stand_ins = make_views(
        truth,
        folder,
        seed=seed,
        views=PosedScene.load(scene).views if (scene / "views" / "views.json").exists() else (),
        cases=own_cases(str(scene)),
        furniture=load_settings().furniture_dir,
    )
    if stand_ins:
        say(f"No believable mesh for: {', '.join(sorted({item.label for item in stand_ins}))}")
    return truth.name


def _table(results: dict[str, dict[str, Any]]) -> list[str]:
    columns = list(results.values())
    rows = [("", list(results))]
    rows += [(title, [format(item[key], form) for item in columns]) for key, title, form in _ROWS]
    if any(item["cases"] for item in columns):
        title = f"Points on {len(columns[0]['cases'])} cases, by the rules"
        rows.append((title, [f"{item['points']:g}/{item['max_points']}" for item in columns]))
    rows.append(("What became of the true objects", []))
    for stage in columns[0]["stages"] if columns else ():
        rows.append((f"  {stage}", [item["stages"][stage] for item in columns]))
    return [f"{title:40}{''.join(f'{cell:>8}' for cell in row)}".rstrip() for title, row in rows]


def _details(result: dict[str, Any]) -> list[str]:
    lines = [
        f"  {row['stage']:13}{row['label']} {row['object_id']}: plain in {row['views_visible']} "
        f"views, detected in {row['views_detected']}{_iou(row)}"
        for row in sorted(result["objects"], key=lambda row: (row["stage"], row["label"]))
    ]
    lines += [
        f"  {'duplicate' if row['duplicate'] else 'false':13}{row['label']} at {row['center']}, "
        f"size {row['size']}, confidence {row['confidence']}, really {row['really'] or 'nothing'}"
        for row in sorted(result["false_objects"], key=lambda row: row["label"])
    ]
    for row in result["cases"]:
        outcome = "" if row["count"] is None else f", counted {row['count']} of {row['expected']}"
        points = f"{row['points']:g} of {row['max_points']}"
        lines.append(f"  {points:13}{row['id']}{outcome}{_iou(row)}: {row['rationale']}")
    return lines


def _iou(row: dict[str, Any]) -> str:
    return "" if row["iou"] is None else f", IoU {row['iou']:.2f}"
