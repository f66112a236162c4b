"""Names the spaces of a floor plan by what is in them. An open-plan space holds several rooms."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import shapely
from shapely import Polygon

from xiao_hei_vln.grounding.places.ids import named_room_id, unnamed_room_id
from xiao_hei_vln.grounding.spatial.layout import Layout, Rows
from xiao_hei_vln.language.lexicon import room_evidence, room_kind
from xiao_hei_vln.language.lexicon.things import ROOM_KINDS
from xiao_hei_vln.scene_graph import Room


@dataclass(frozen=True)
class NamingConfig:
    """Lengths are in metres and areas in square metres.

    Attributes:
        least_evidence: What it takes to name a room. A sure desk gives 1 and a sure bed 4.
        strong_kind: A kind whose landmark gives this much can share a space with another room.
            The weaker ones, a desk or a dining table, only make a nook of it.
        open_plan: A smaller space is one room.
        hall: In a larger space, any group of furniture is a room of its own.
        apart: The least distance between the furniture of two rooms in one space.
        reach: How far a room in a very large hall extends from the middle of its furniture.
        nook_reach: How far a nook extends beyond its furniture.
        corridor_width: The most for an unfurnished space to be a corridor.
    """

    least_evidence: float = 0.6
    strong_kind: float = 2.0
    open_plan: float = 22.0
    hall: float = 85.0
    apart: float = 3.0
    reach: float = 5.0
    nook_reach: float = 1.0
    corridor_width: float = 2.9


CONFIG = NamingConfig()


@dataclass
class _Group:
    """Furniture that speaks for one kind of room. `chance` is that any of it is really there."""

    kind: str
    rows: list[int]
    evidence: float
    middle: np.ndarray
    chance: float


def find_rooms(scene: Layout) -> list[Room]:
    """Every room, and then the nooks. Each object is in at most one room that is no nook."""
    rooms: list[Room] = []
    for space, (outline, label) in scene.space_outlines.items():
        rows = np.flatnonzero((scene.space == space) & ~scene.is_place)
        if len(scene.walls) and (scene.is_structure | scene.with_trait("in_wall"))[rows].all():
            continue  # outdoors
        rooms += _divide(scene, space, outline, rows, room_kind(label))
    return sorted(rooms, key=lambda room: room.nook)


def _divide(
    scene: Layout, space: int, outline: Polygon, rows: Rows, given: str | None
) -> list[Room]:
    groups = _groups(scene, rows, outline.area > CONFIG.hall)
    if given and given != "room":
        whole = Room(unnamed_room_id(space), given, outline, _ids(scene, rows))
        nooks = [_nook(scene, group, outline, rows) for group in groups if group.kind != given]
        return [whole, *nooks]
    if not groups:
        name = "corridor" if _is_narrow(outline) else "room"
        return [Room(unnamed_room_id(space), name, outline, _ids(scene, rows))]
    main = groups[:1]
    for group in groups[1:]:
        strong = ROOM_KINDS[group.kind].weight >= CONFIG.strong_kind and group.evidence >= 1.5
        distance = min(np.linalg.norm(group.middle - other.middle) for other in main)
        if (strong and outline.area > CONFIG.open_plan and distance > CONFIG.apart) or (
            outline.area > CONFIG.hall and distance > CONFIG.reach
        ):
            main.append(group)
    middles = np.array([group.middle for group in main])
    distances = np.linalg.norm(scene.xy[rows, None] - middles, axis=2)
    reach = CONFIG.reach if outline.area > 2 * CONFIG.hall else np.inf
    owner = np.where(distances.min(axis=1) <= reach, distances.argmin(axis=1), -1)
    rooms = [
        Room(
            named_room_id(scene.objects[group.rows[0]].object_id),
            group.kind,
            _share(outline, middles, index, reach),
            _ids(scene, rows[owner == index]),
            chance=group.chance,
        )
        for index, group in enumerate(main)
    ]
    lesser = [group for group in groups if not any(group is other for other in main)]
    return rooms + [_nook(scene, group, outline, rows) for group in lesser]


def _groups(scene: Layout, rows: Rows, is_hall: bool) -> list[_Group]:
    """The rows grouped by the kind of room that they indicate, the strongest group first.

    In a hall, two beds far apart are two bedrooms.
    """
    votes = [
        (int(row), *vote)
        for row in rows[scene.present[rows]]
        if (vote := room_evidence(scene.objects[row].label))
    ]
    members: dict[str, list[list[tuple[int, float]]]] = defaultdict(list)
    for row, kind, weight, _ in sorted(votes, key=lambda vote: -vote[2]):
        near = (
            group
            for group in members[kind]
            if not is_hall or np.linalg.norm(scene.xy[group[0][0]] - scene.xy[row]) < CONFIG.reach
        )
        if (group := next(near, None)) is None:
            members[kind].append(group := [])
        group.append((row, weight))
    groups = []
    for kind, clusters in members.items():
        for cluster in clusters:
            seen: Counter[str] = Counter()
            evidence = 0.0
            for row, weight in cluster:  # each further one of a name says half as much
                evidence += weight / 2 ** seen[scene.objects[row].label]
                seen[scene.objects[row].label] += 1
            found, weights = (list(column) for column in zip(*cluster, strict=True))
            middle = np.average(scene.xy[found], axis=0, weights=np.array(weights) + 1e-6)
            has_landmark = weights[0] > ROOM_KINDS[kind].weight / 4
            if evidence >= CONFIG.least_evidence and (has_landmark or len(seen) > 1):
                groups.append(_Group(kind, found, evidence, middle, _chance_of_any(scene, found)))
    # One doubtful refrigerator must not make a kitchen of a room with a sure sofa.
    return sorted(groups, key=lambda group: -group.evidence * (2 * group.chance - 1))


def _chance_of_any(scene: Layout, rows: list[int]) -> float:
    items = (scene.objects[row] for row in rows)
    return 1 - math.prod(1 - item.confidence * item.label_confidence for item in items)


def _share(outline: Polygon, middles: np.ndarray, index: int, reach: float) -> Polygon:
    """The part of a space that is nearer to one group of furniture than to the others."""
    own = middles[index]
    part = outline.buffer(0)
    if np.isfinite(reach):
        part = part.intersection(shapely.Point(own).buffer(reach))
    for other in np.delete(middles, index, axis=0):
        away = 1000 * (own - other) / np.linalg.norm(own - other)
        border = (own + other) / 2 + np.outer([1, -1], [-away[1], away[0]])
        part = part.intersection(Polygon([*border, *(border[::-1] + away)]))
    return _largest(part) or outline


def _nook(scene: Layout, group: _Group, outline: Polygon, rows: Rows) -> Room:
    footprints = [scene.objects[row].box.footprint for row in group.rows]
    area = shapely.union_all(footprints).convex_hull.buffer(CONFIG.nook_reach, quad_segs=2)
    inside = rows[shapely.contains_xy(area, *scene.xy[rows].T)]
    return Room(
        named_room_id(scene.objects[group.rows[0]].object_id),
        group.kind,
        _largest(area.intersection(outline.buffer(0))) or area,
        _ids(scene, inside),
        nook=True,
        chance=group.chance,
    )


def _largest(shape: shapely.Geometry) -> Polygon | None:
    parts = [part for part in shapely.get_parts(shape) if isinstance(part, Polygon) and part.area]
    return max(parts, key=lambda part: part.area, default=None)


def _is_narrow(outline: Polygon) -> bool:
    """A strip, straight or bent: nothing much is left of it if its sides are moved in."""
    core = outline.buffer(-CONFIG.corridor_width / 2)
    return core.area < 1 and outline.length**2 > 17.5 * outline.area


def _ids(scene: Layout, rows: Rows) -> frozenset[int]:
    return frozenset(scene.objects[row].object_id for row in rows)
