"""Read a scene from an object list, a VLA-3D CSV file, or a folder that holds one."""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import home_expanded, read_text
from xiao_hei_vln.scene_graph import Region, SceneObject
from xiao_hei_vln.scenes import fields
from xiao_hei_vln.scenes.fields import BadRow
from xiao_hei_vln.scenes.palette import PAINT
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.scenes.vla3d import find_header, parse_regions, parse_vla3d

log = logging.getLogger(__name__)

MAX_BYTES = 32_000_000

_LAYOUT = 'expected: id cx cy cz lx ly lz heading "label" ["colour"]'
_CLEAN = re.compile(r'"([^"]+)"(?: "([^"]*)")?')
_QUOTED = re.compile(r"""(?<![^\s;,])(?:"([^"]*)"|'([^']*)')""")
_CURLY = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_SEPARATOR = re.compile(r"[^;,\s]*\s*([;,])")


def load_scene(path: str | Path) -> Scene:
    """The scene in a file or folder. In a folder the CSV wins, since it has more colours."""
    path = home_expanded(path)
    file = _scene_file(path)
    lines = read_text(file, MAX_BYTES).split("\n")
    header = find_header(lines)
    if header is None:
        objects = parse_object_list(lines, str(file))
    else:
        objects = parse_vla3d(lines, header, str(file), _regions_beside(file))
    return Scene(_scene_name(path), objects)


def parse_object_list(lines: Iterable[str], where: str) -> tuple[SceneObject, ...]:
    """Objects from lines of `id cx cy cz lx ly lz heading "label" ["colour"]`.

    Blank lines, `#` comments and a row of column names are skipped. `where` names the source in
    error messages.
    """
    return fields.collect(_rows(lines, where), _parse_line, where)


def _scene_file(path: Path) -> Path:
    try:
        if not path.is_dir():
            return path
        files = sorted(path.iterdir())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    for ending in ("object_result.csv", "object_list.txt"):
        found = [f for f in files if f.name.lower().endswith(ending) and f.name[0] != "."]
        if len(found) > 1:
            raise InputError(f"{path}: holds {len(found)} files named *{ending}; name one of them")
        if found:
            return found[0]
    raise InputError(f"{path}: holds no object_list.txt and no *_object_result.csv")


def _regions_beside(file: Path) -> dict[int, Region]:
    name = re.sub(r"(?i)object(?=_result\.csv$)", "region", file.name)
    regions = file.with_name(name)
    if name == file.name or not regions.is_file():
        return {}
    try:
        return parse_regions(read_text(regions, MAX_BYTES).split("\n"), str(regions))
    except InputError as error:
        log.warning("%s. Rooms are taken from the walls instead.", error)
        return {}


def _scene_name(path: Path) -> str:
    path = path.resolve()
    if path.is_dir():
        return path.name
    return re.sub(r"(?i)_?object_(list|result)$", "", path.stem) or path.parent.name


def _rows(lines: Iterable[str], where: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise InputError(f"{where}, line {number}: is not text; {_LAYOUT}")
        line = line.strip().lstrip("\ufeff")
        if not line[:1].isdigit() and (fields.is_blank(line) or _is_header(line)):
            continue
        yield number, line


def _is_header(line: str) -> bool:
    words = re.findall(r"\w+", line.lower())
    return len(words) >= 9 and words[0].endswith("id") and not any(map(str.isdigit, words))


def _parse_line(line: str) -> SceneObject:
    cells = line.split(None, 8)
    clean = _CLEAN.fullmatch(cells[8]) if len(cells) == 9 and cells[7][-1].isdigit() else None
    if clean and cells[0].isdigit():
        label, color = clean.groups()
    else:
        cells, label, color = _split_loosely(line)
    color = fields.color(color or "")
    return SceneObject(
        fields.identifier(cells[0]),
        fields.label(label),
        fields.box(cells[1:8]),
        color_rgb=PAINT.get(color or ""),
        color_name=color,
        color_shares={color: 1.0} if color else {},
    )


def _split_loosely(line: str) -> tuple[list[str], str, str]:
    """The numbers, label and colour of a line as a person or a spreadsheet wrote it."""
    line = line.translate(_CURLY)
    match = _SEPARATOR.match(line)
    if match:
        reader = csv.reader([line], delimiter=match[1], skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader)]
        names = [cell.strip("'") for cell in cells[8:] if cell]
        ninth = "".join(cells[8:9])
    else:
        cells = line.split(None, 8)
        names = _names(cells[8]) if len(cells) == 9 else []
        ninth = cells[8].split()[0].replace('"', "_") if names else ""
    if fields.is_number(ninth):
        raise BadRow(f"too many numbers; {_LAYOUT}")
    if not 1 <= len(names) <= 2:
        raise BadRow(_LAYOUT)
    return cells, names[0], names[1] if len(names) == 2 else ""


def _names(text: str) -> list[str]:
    if text.count('"') % 2:
        raise BadRow("a quotation mark is not closed")
    parts = [part.strip() for part in _QUOTED.split(text) if part and part.strip()]
    if len(parts) > 1 or text[0] in "\"'":
        return parts
    if "\t" in text:
        return [part for part in text.split("\t") if part.strip()]
    # With no quotes, a last word that names a colour is the colour: "coffee table brown".
    words = text.split()
    if len(words) > 1 and fields.color(words[-1]) in PAINT:
        return [" ".join(words[:-1]), words[-1]]
    return [text]
