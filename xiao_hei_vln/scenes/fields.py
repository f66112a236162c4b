"""Checks on the values of a scene file, shared by both formats."""

from __future__ import annotations

import csv
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import TypeVar

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.scene_graph import SceneObject

MAX_OBJECTS = 20_000
MAX_METRES = 1_000.0
MAX_LABEL = 200

_BOX_FIELDS = ("cx", "cy", "cz", "lx", "ly", "lz", "heading")
_MISSING = frozenset({"", "_", "-", "na", "n/a", "#n/a", "nan", "none", "null"})

Row = TypeVar("Row")


class BadRow(Exception):
    """What is wrong with one row. `collect` adds the file and line."""


def collect(
    rows: Iterable[tuple[int, Row]], parse: Callable[[Row], SceneObject], where: str
) -> tuple[SceneObject, ...]:
    """Parse numbered rows into a scene's objects: at least one, not too many, each id once."""
    numbered = list(islice(rows, MAX_OBJECTS + 1))
    if len(numbered) > MAX_OBJECTS:
        raise InputError(f"{where}, line {numbered[-1][0]}: more than {MAX_OBJECTS:,} objects")
    if not numbered:
        raise InputError(f"{where}: holds no objects")
    objects = []
    lines: dict[int, int] = {}
    for line, row in numbered:
        try:
            item = parse(row)
        except (BadRow, csv.Error) as error:
            raise InputError(f"{where}, line {line}: {error}") from None
        first = lines.setdefault(item.object_id, line)
        if first != line:
            raise InputError(f"{where}, line {line}: id {item.object_id} is also on line {first}")
        objects.append(item)
    return tuple(objects)


def is_blank(line: str) -> bool:
    """An empty line, a spreadsheet's empty row, or a comment."""
    line = line.strip(' \t\xa0,;"')
    return not line or line.startswith(("#", "```"))


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def is_number(text: str) -> bool:
    try:
        number(text, "")
    except BadRow:
        return False
    return True


def number(text: str, name: str) -> float:
    """A finite number, with a decimal point or a decimal comma."""
    try:
        value = float(text.strip().strip("\"'").replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        raise BadRow(f"{name} is {_quote(text)}, which is not a number") from None
    if not math.isfinite(value):
        raise BadRow(f"{name} is {_quote(text)}, which is not finite")
    return value


def identifier(text: str) -> int:
    value = number(text, "id")
    if not value.is_integer() or not 0 <= value < 2**31:
        raise BadRow(f"id is {_quote(text)}, which is not a whole number from 0 to {2**31 - 1:,}")
    return int(value)


def box(cells: Sequence[str]) -> Box:
    """A box from the texts of cx, cy, cz, lx, ly, lz and heading."""
    try:
        values = list(map(float, cells))
    except ValueError:
        values = [math.nan]
    if not sum(map(abs, values)) <= MAX_METRES or min(values[3:6]) < 0:
        values = [_box_value(text, name) for text, name in zip(cells, _BOX_FIELDS, strict=True)]
    cx, cy, cz, lx, ly, lz, heading = values
    return Box((cx, cy, cz), (lx, ly, lz), heading)


def _box_value(text: str, name: str) -> float:
    value = number(text, name)
    if abs(value) > MAX_METRES:
        unit = "radians" if name == "heading" else "metres"
        raise BadRow(f"{name} is {_quote(text)}, beyond the limit of {MAX_METRES:,.0f} {unit}")
    if value < 0 and name[0] == "l":
        raise BadRow(f"{name} is {_quote(text)}, but a length cannot be negative")
    return value


@lru_cache(maxsize=4096)
def label(text: str) -> str:
    """A label in lower case with single spaces."""
    name = " ".join(text.lower().split())
    if not name:
        raise BadRow("the label is empty")
    if len(name) > MAX_LABEL or not name.isprintable():
        raise BadRow(f"{_quote(text)} is not a name of at most {MAX_LABEL} printable characters")
    return name


@lru_cache(maxsize=256)
def color(text: str) -> str | None:
    return None if is_missing(text) else label(text).replace("grey", "gray")


def _quote(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")
