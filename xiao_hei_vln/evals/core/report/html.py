"""A report as one page that needs no other file and no network."""

from __future__ import annotations

import base64
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from xiao_hei_vln.evals.core.report.compare import Comparison
from xiao_hei_vln.evals.core.report.model import Picture, Report, Shape


def render(report: Report, comparison: Comparison | None) -> Iterator[str]:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(text=_text, data_uri=_data_uri, path=_path, columns=_columns)
    return environment.get_template("page.html.jinja").generate(
        report=report,
        comparison=comparison,
        counts=Counter(case.status for case in report.cases),
        plans={
            name: {"id": f"plan{number}", "view": _view_box(shapes), "shapes": shapes}
            for number, (name, shapes) in enumerate(report.plans.items())
        },
    )


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{round(value, 2):g}"
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)


def _data_uri(picture: Picture) -> str:
    kind = "jpeg" if picture.data.startswith(b"\xff\xd8") else "png"
    return f"data:image/{kind};base64,{base64.b64encode(picture.data).decode()}"


def _columns(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _path(shape: Shape) -> str:
    """SVG's y points down, and the map's up."""
    points = " ".join(f"{x:.2f},{-y:.2f}" for x, y in shape.points)
    return f"M{points}{'' if shape.role == 'track' else 'Z'}" if points else ""


def _view_box(shapes: list[Shape]) -> str:
    points = np.array([(0, 0)] + [(x, -y) for shape in shapes for x, y in shape.points])
    low, high = points.min(0) - 0.5, points.max(0) + 0.5
    return " ".join(f"{value:.2f}" for value in (*low, *(high - low)))
