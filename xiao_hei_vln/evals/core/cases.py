"""Questions with known answers, each with its true scene, from the files that hold them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.answers import clean_answer
from xiao_hei_vln.evals.core.jsonl import OnProblem, Problems, Row, read_rows
from xiao_hei_vln.evals.core.statements import holds_statements, iter_statements
from xiao_hei_vln.files import home_expanded
from xiao_hei_vln.messages import QUESTION_TYPES, QuestionType
from xiao_hei_vln.scenes.load import load_scene, parse_object_list
from xiao_hei_vln.scenes.scene import Case, Scene

# Rows repeat a few scenes many times, in any order. This many stay parsed.
_CACHED_SCENES = 48
_KIND_NAMES: dict[str, QuestionType] = {
    **{kind: kind for kind in QUESTION_TYPES},
    "count": "numerical",
    "reference": "object_reference",
    "instruction": "instruction_following",
}


def iter_cases(
    path: str | Path, on_problem: OnProblem | None = None
) -> Iterator[tuple[Case, Scene]]:
    """Stream benchmark cases, offline ground truth, or VLA-3D referential statements.

    A bad row is described to `on_problem` with its line number (by default, as a warning) and the
    rest are kept. Ids are made unique. Raises InputError if no row is usable.
    """
    path = home_expanded(path)
    report = Problems() if on_problem is None else on_problem
    read = iter_statements if holds_statements(path) else _iter_rows
    empty = True
    for pair in read(path, report):
        empty = False
        yield pair
    if empty:
        raise InputError(f"{path}: holds no usable row")


def question_kind(name: Any) -> QuestionType:
    """A kind of question from its name in any case, or from count, reference or instruction."""
    kind = _KIND_NAMES.get(re.sub(r"[\s-]+", "_", str(name).strip().lower()))
    if kind is None:
        raise InputError(f"the type {name!r:.40} is not one of {', '.join(QUESTION_TYPES)}")
    return kind


def _iter_rows(path: Path, report: OnProblem) -> Iterator[tuple[Case, Scene]]:
    listed = lru_cache(_CACHED_SCENES)(_listed_scene)
    named = lru_cache(_CACHED_SCENES)(lambda name: _named_scene(name, path.parent))
    taken: set[str] = set()
    for line, row in read_rows(path, report):
        try:
            scene = _scene(row, listed, named)
            case_id = _text(row.get("id")) or f"{scene.name or 'row'}-{len(taken) + 1}"
            while case_id in taken:
                case_id += f"@{line}"
            case = _case(row, case_id, scene)
        except InputError as error:
            report(f"{path}, line {line}: {error}")
            continue
        taken.add(case_id)
        yield case, scene


def _case(row: Row, case_id: str, scene: Scene) -> Case:
    for key in ("type", "question", "answer"):
        if row.get(key) is None:
            raise InputError(f'has no "{key}"')
    question = row["question"]
    if not isinstance(question, str) or not question.strip():
        raise InputError('"question" should be text that is not empty')
    kind = question_kind(row["type"])
    answer = clean_answer(kind, row["answer"], {item.object_id for item in scene.objects})
    return Case(case_id, scene.name, kind, question, answer, _text(row.get("source")))


def _scene(
    row: Row, listed: Callable[[str, tuple[str, ...]], Scene], named: Callable[[str], Scene]
) -> Scene:
    name, lines = _text(row.get("scene")), row.get("object_list")
    if isinstance(lines, str):
        lines = lines.splitlines()
    if not lines:
        if not name:
            raise InputError('has neither "object_list" nor "scene"')
        return named(name)
    if not isinstance(lines, list) or set(map(type, lines)) != {str}:
        raise InputError('"object_list" should be a list of lines of text')
    return listed(name, tuple(lines))


def _listed_scene(name: str, lines: tuple[str, ...]) -> Scene:
    return Scene(name, parse_object_list(lines, "object_list"))


def _named_scene(name: str, beside: Path) -> Scene:
    folder = beside / "scenes" / name
    try:
        found = folder.exists()
    except (OSError, ValueError):
        found = False
    if found:
        return Scene(name, load_scene(folder).objects)
    if name == "flat" or name.startswith(("generated:", "lived-in:")):
        from xiao_hei_vln.scenes.catalog import open_scene

        return Scene(name, open_scene(name).objects)
    raise InputError(f'has no "object_list", and there is no folder {folder!s:.200}')


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()
