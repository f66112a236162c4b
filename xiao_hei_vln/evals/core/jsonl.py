"""Files of JSON rows: read as a stream, appended so that a crash loses at most one row.

The standard parser reads each row. A lenient one (JSON5) takes a file as a single value, so one
bad row would lose the rest, and no row would have a line number.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.printing import printable
from xiao_hei_vln.files import open_text, read_text, write_atomically

log = logging.getLogger(__name__)

MAX_LINE_CHARS = 16_000_000
MAX_DOCUMENT_BYTES = 128_000_000
_SHOWN_PROBLEMS = 50

Row = dict[str, Any]
OnProblem = Callable[[str], None]


class Problems(list[str]):
    """Collects the bad rows of a file, and warns of the first few as they come."""

    def __call__(self, message: str) -> None:
        self.append(printable(message))
        if len(self) <= _SHOWN_PROBLEMS:
            log.warning("%s", self[-1])
        elif len(self) == _SHOWN_PROBLEMS + 1:
            log.warning("More rows are bad; they are counted but not shown here")


def read_rows(path: Path, on_problem: OnProblem) -> Iterator[tuple[int, Row]]:
    """Each JSON object of a file with its line number. Others go to `on_problem`.

    A JSON array of rows, or rows that an editor has indented, read the same.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not a plain file")
    with open_text(path) as file:
        started = False
        for number, line in _lines(file, path, on_problem):
            if not started and (line == "{" or line.startswith("[")):
                rows = _document(path)
                if rows is not None:
                    yield from _objects(rows, path, on_problem)
                    return
            started = True
            try:
                value = json.loads(line.removesuffix(","))
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", "too large or too deeply nested")
                on_problem(f"{path}, line {number}: is not JSON ({reason})")
            else:
                yield from _objects([(number, value)], path, on_problem)


def append_row(path: Path, row: Row) -> None:
    """Add one row, on a line of its own even if a crash cut the last one short."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        cut_short = False
        if file.tell():
            file.seek(-1, os.SEEK_END)
            cut_short = file.read(1) != b"\n"
        file.write(b"\n" * cut_short + json.dumps(row).encode() + b"\n")


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    write_atomically(path, (json.dumps(row) + "\n" for row in rows))


def _lines(file: IO[str], path: Path, on_problem: OnProblem) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1):
        if len(line) == MAX_LINE_CHARS and not line.endswith("\n"):
            if number == 1:
                raise InputError(
                    f"{path}, line 1: is longer than {MAX_LINE_CHARS:,} characters; "
                    "put each row on a line of its own"
                )
            on_problem(f"{path}, line {number}: is longer than {MAX_LINE_CHARS:,} characters")
            while line and not line.endswith("\n"):
                line = file.readline(MAX_LINE_CHARS)
            continue
        line = line.strip().strip("\ufeff\x1a")
        if line and not line.startswith(("#", "//", "```")):
            yield number, line


def _document(path: Path) -> list[tuple[int, Any]] | None:
    """The values of a file that is not one row a line, or None if it is no better read so."""
    text = read_text(path, MAX_DOCUMENT_BYTES).strip(" \t")
    is_array = text.lstrip().startswith("[") and text.rstrip().endswith("]")
    at, end = (text.index("[") + 1, text.rindex("]")) if is_array else (0, len(text))
    decoder, line, counted = json.JSONDecoder(), 1, 0
    rows: list[tuple[int, Any]] = []
    while True:
        while at < end and text[at] in ", \t\n":
            at += 1
        if at >= end:
            return rows
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            return None
        rows.append((line, value))


def _objects(
    values: Iterable[tuple[int, Any]], path: Path, on_problem: OnProblem
) -> Iterator[tuple[int, Row]]:
    for number, value in values:
        if isinstance(value, dict):
            yield number, value
        else:
            on_problem(f"{path}, line {number}: is not a JSON object")
