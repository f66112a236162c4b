"""VLA-3D's `*_object_result.csv`, and the `*_region_result.csv` beside it."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.scene_graph import Region, SceneObject
from xiao_hei_vln.scenes import fields
from xiao_hei_vln.scenes.fields import BadRow
from xiao_hei_vln.scenes.palette import PAINT, Rgb

# NYU names are coarser than the raw ones, and now and then plainly wrong.
ALIAS_PROBABILITY = 0.8

_BOX = tuple(
    f"object_bbox_{part}" for part in ("cx", "cy", "cz", "xlength", "ylength", "zlength", "heading")
)
_REQUIRED = ("object_id", "raw_label", *_BOX)
_REGION_COLUMNS = ("region_id", "region_label", *(n.replace("object", "region") for n in _BOX))
_REGIONS = re.compile(r"region[ _-]?bbox", re.IGNORECASE)
_HEADER = re.compile(r"raw[ _-]?label|object[ _-]?bbox", re.IGNORECASE)
_NO_ALIAS = frozenset(
    {"unknown", "void", "object", "otherprop", "otherstructure", "otherfurniture"}
)
_TITLE_LINES = 50


def find_header(lines: Sequence[str]) -> int | None:
    """The index of the line of column names, or None if this is not a VLA-3D file."""
    return next((i for i, line in enumerate(lines[:_TITLE_LINES]) if _HEADER.search(line)), None)


def parse_vla3d(
    lines: Sequence[str], header: int, where: str, regions: Mapping[int, Region]
) -> tuple[SceneObject, ...]:
    """The objects in the rows under `lines[header]`."""
    rows = _rows(lines, header, where, _REQUIRED)
    return fields.collect(rows, lambda row: _parse_row(row, regions), where)


def parse_regions(lines: Sequence[str], where: str) -> dict[int, Region]:
    """The rooms in a `*_region_result.csv`, by their ids."""
    header = next((i for i, line in enumerate(lines[:_TITLE_LINES]) if _REGIONS.search(line)), 0)
    regions = {}
    for line, row in islice(_rows(lines, header, where, _REGION_COLUMNS), fields.MAX_OBJECTS):
        try:
            _check_length(row, _REGION_COLUMNS)
            region_id, label = fields.identifier(row["region_id"]), row["region_label"]
            box = fields.box([row[column] for column in _REGION_COLUMNS[2:]])
            regions[region_id] = Region(region_id, fields.label(label.strip() or "room"), box)
        except BadRow as error:
            raise InputError(f"{where}, line {line}: {error}") from None
    return {key: region for key, region in regions.items() if region.box.footprint.area}


def _rows(
    lines: Sequence[str], header: int, where: str, required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    delimiter = max(",;\t|", key=lines[header].count)
    reader = csv.reader(
        (line + "\n" for line in lines[header:]), delimiter=delimiter, skipinitialspace=True
    )
    try:
        names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in next(reader)]
        _check_columns(names, required)
        for cells in reader:
            if fields.is_blank("".join(cells)):
                continue
            if any(cell.strip() for cell in cells[len(names) :]):
                raise BadRow(f"has {len(cells)} values for {len(names)} columns")
            yield header + reader.line_num, dict(zip(names, cells, strict=False))
    except (BadRow, csv.Error) as error:
        raise InputError(f"{where}, line {header + reader.line_num}: {error}") from None


def _check_columns(names: list[str], required: Sequence[str]) -> None:
    for name in required:
        if names.count(name) != 1:
            raise BadRow(f"needs one column named {name}, and has {names.count(name)}")


def _check_length(row: dict[str, str], required: Sequence[str]) -> None:
    for name in required:
        if name not in row:
            raise BadRow(f"ends before {name}")


def _optional_number(row: dict[str, str], column: str) -> float | None:
    text = row.get(column, "")
    return None if fields.is_missing(text) else fields.number(text, column)


def _parse_row(row: dict[str, str], regions: Mapping[int, Region]) -> SceneObject:
    _check_length(row, _REQUIRED)
    region_id = _optional_number(row, "region_id") if regions else None
    object_id, label = fields.identifier(row["object_id"]), fields.label(row["raw_label"])
    nyu = row.get("nyu_label", "")
    alias = label if fields.is_missing(nyu) else fields.label(nyu)
    rgb, color, shares = _colors(row)
    return SceneObject(
        object_id,
        label,
        fields.box([row[column] for column in _BOX]),
        other_labels={} if alias == label or alias in _NO_ALIAS else {alias: ALIAS_PROBABILITY},
        color_rgb=rgb,
        color_name=color,
        color_shares=shares,
        front=_optional_number(row, "object_front_heading"),
        region=None if region_id is None else regions.get(int(region_id)),
    )


def _colors(row: dict[str, str]) -> tuple[Rgb | None, str | None, dict[str, float]]:
    """The dominant colour and its name, and the share of each of up to three names."""
    shares: dict[str, float] = {}
    ranks: dict[str, int] = {}
    for rank in (1, 2, 3):
        name = fields.color(row.get(f"object_color_scheme{rank}", ""))
        if name:
            ranks.setdefault(name, rank)
            shares[name] = min(1.0, shares.get(name, 0.0) + _share(row, rank))
    if not shares:
        return _rgb(row, 1), None, {}
    name = max(shares, key=shares.__getitem__)
    return _rgb(row, ranks[name]) or PAINT.get(name), name, shares


def _share(row: dict[str, str], rank: int) -> float:
    column = f"object_color_scheme_percentage{rank}"
    text = row.get(column, "").strip()
    if fields.is_missing(text):
        return 1 / rank**2
    share = fields.number(text.rstrip("%"), column)
    if text.endswith("%"):
        if 0 < share <= 1:
            raise BadRow(
                f"{column} is {share:g}%, which may be a fraction; write it with no % sign"
            )
        share /= 100
    if not 0 <= share <= 1.001:
        raise BadRow(f"{column} is {share:g}, which is not a share from 0 to 1")
    return share


def _rgb(row: dict[str, str], rank: int) -> Rgb | None:
    columns = [f"object_color_{channel}{rank}" for channel in "rgb"]
    if any(fields.is_missing(row.get(column, "")) for column in columns):
        return None
    red, green, blue = (round(fields.number(row[column], column)) for column in columns)
    if not all(0 <= value <= 255 for value in (red, green, blue)):
        raise BadRow(f"colour {rank} has a channel outside 0 to 255")
    return red, green, blue
