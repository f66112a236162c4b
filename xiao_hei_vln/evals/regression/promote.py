"""From a decision of a recorded run to a case."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.jsonl import Problems, append_row, read_rows
from xiao_hei_vln.evals.regression.calls import Expected
from xiao_hei_vln.evals.regression.points import (
    CASES,
    Point,
    check_version,
    first_problem,
    inside,
    load_points,
    read_image,
)
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.outputs import write_outputs
from xiao_hei_vln.prompts.situation import Note, Situation
from xiao_hei_vln.runtime.runs import DECISIONS, SESSION, read_json


class Recorded(BaseModel):
    note: Note
    situation: Situation | None = None
    receipt: Receipt | None = None
    images: list[str] = Field(default_factory=list)


def read_decisions(run: Path) -> dict[int, Recorded]:
    """By line number. A line that a crash cut short is warned of, and the others are kept."""
    read_json(run / SESSION)
    decisions, problems = {}, Problems()
    for number, row in read_rows(run / DECISIONS, problems):
        try:
            check_version(row)
            decisions[number] = Recorded.model_validate(row)
        except InputError as error:
            raise InputError(f"{run / DECISIONS}: {error}") from None
        except ValidationError as error:
            problems(f"{run / DECISIONS}, line {number}: {first_problem(error)}")
    if not decisions:
        raise InputError(f"{run / DECISIONS}: holds no decision")
    return decisions


def promote(
    run: Path, number: int, accept: Sequence[Expected], cases: Path, case_id: str | None
) -> tuple[Point, Path]:
    """Append the case to the file, or the folder's cases.jsonl, and copy its pictures beside it."""
    decisions = read_decisions(run)
    if number not in decisions:
        raise InputError(f"{run} has no decision {number}; they run from 1 to {max(decisions)}")
    situation, receipt = decisions[number].situation, decisions[number].receipt
    # A run also keeps the panorama of a decision at which the model was not shown it.
    shown = situation is not None and (receipt is None or bool(receipt.images))
    pictures = {}
    for path in (inside(run, name) for name in decisions[number].images if shown):
        read_image(path)
        data = path.read_bytes()
        pictures[f"frames/{hashlib.sha256(data).hexdigest()[:16]}{path.suffix}"] = data
    if situation and receipt is None:
        situation = situation.model_copy(update={"floor_map": False, "inspecting": None})

    name = run.resolve().name
    try:
        point = Point(
            id=case_id or f"{name[:150]}-{number}",
            question=read_json(run / SESSION).get("question"),  # type: ignore[arg-type]
            situation=situation,
            images=list(pictures),
            accept=list(accept),
            source=f"decision {number} of the run {name}",
        )
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    point.check()
    file = cases if cases.suffix == ".jsonl" or cases.is_file() else cases / CASES
    if file.exists() and any(each.id == point.id for each in load_points([file])):
        raise InputError(f"{file} has a case {point.id} already; edit it there, or give an --id")
    write_outputs(file.parent, pictures)
    append_row(file, point.row())
    return point, file
