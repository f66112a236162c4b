"""Where one more object could change what the solver makes of a phrase."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.grounding.matching.fit import HOLDS, Fit, Link
from xiao_hei_vln.grounding.solution import Area
from xiao_hei_vln.grounding.spatial.layout import Layout
from xiao_hei_vln.language.lexicon import room_kind
from xiao_hei_vln.language.task import SIDES, SURROUNDINGS

MAX_AREAS = 12
# How far beyond its anchor's footprint an object in each relation can be.
_REACH = {"on": 0.3, "in": 0.3, "above": 0.8, "below": 0.8, "near": 1.3, "with": 0.6, "between": 3}
_REACH |= dict.fromkeys(SIDES, 2.2) | dict.fromkeys(("middle", "end", "corner"), 0.8)


def where_to_look(scene: Layout, fit: Fit, *, every: bool) -> tuple[list[Area], bool]:
    """The areas that matter, and whether an unseen object anywhere else could matter too.

    `every` means that all the objects that fit are wanted, and not just the one that is implied.
    """
    areas: list[Area] = []
    bounded = False  # Whether the clauses say where the objects must be.
    anchors_open = False
    for link in fit.links:
        clause = link.clause
        for anchor in link.anchors:
            any_will_do = every and (not anchor.phrase.definite or anchor.phrase.plural)
            if anchor.phrase.noun not in SURROUNDINGS:
                all_of = any_will_do and not _is_backwards(link)
                more, is_open = where_to_look(scene, anchor, every=all_of)
                areas += more
                anchors_open |= is_open
        if clause.negated or not link.anchors or not all(len(a.rows) for a in link.anchors):
            continue
        places = _areas_of(scene, fit, link, every)
        areas = places + areas
        bounded |= bool(places) and not (every and _is_backwards(link))
    # An anchor that has not been seen stands by one of the objects that carry the noun.
    for link in fit.links:
        reach = _reach(link)
        if (
            reach
            and not any(room_kind(a.phrase.noun) for a in link.anchors)
            and (_is_wanting(fit, link) or (every and _is_backwards(link)))
        ):
            rows = fit.rows[np.argsort(-fit.value, kind="stable")]
            areas += around(scene, rows, max(reach, 0.6))
    areas += (
        around(scene, fit.rows[scene.is_place[fit.rows] & (fit.value >= HOLDS)], 0) if every else []
    )
    if _has_position(fit):
        # "The left one" has a neighbour, which may be farther left.
        areas += around(scene, fit.contenders()[:4], 2.0)
    ranked = fit.phrase.size is not None or any(link.distance is not None for link in fit.links)
    ranked |= _has_position(fit) or bool(fit.phrase.among)
    unbounded = not bounded and (every or ranked or fit.best < HOLDS)
    unbounded |= fit.stood_in or (not every and len(fit.rows) > 0 and fit.best < HOLDS)
    unbounded |= bool(fit.phrase.view and fit.missing)
    return list(dict.fromkeys(areas))[:MAX_AREAS], unbounded or anchors_open


def _has_position(fit: Fit) -> bool:
    return any(link.clause.is_position and link.key for link in fit.links)


def _reach(link: Link) -> float | None:
    """None if the clause has no anchor, or allows any distance from it."""
    if link.clause.distance is not None:
        return 1.3 * link.clause.distance + 0.3
    return _REACH.get(link.clause.relation) if link.anchors else None


def _is_wanting(fit: Fit, link: Link) -> bool:
    return fit.best < HOLDS or any(anchor.missing for anchor in link.anchors)


def _is_backwards(link: Link) -> bool:
    """Whether the clause places its anchor by the object, as "with a cup on it" does."""
    return link.clause.inverse or link.clause.relation == "with"


def _areas_of(scene: Layout, fit: Fit, link: Link, every: bool) -> list[Area]:
    relation = link.clause.relation
    if relation == "farthest" or scene.is_place[fit.rows].any():
        return []
    likely = [_likely(anchor) for anchor in link.anchors]
    if relation == "closest":
        if link.distance is None:
            return around(scene, likely[0], 2.0)
        radius = float(link.distance[fit.value.argmax()])
        return [_circle(scene, row, radius, hides=False) for row in likely[0][:MAX_AREAS]]
    if likely[0][0] in scene.rooms:
        return around(scene, likely[0], 0)
    if relation != "between":
        return around(scene, likely[0], _reach(link) or 5.0)
    pairs = [(one, other) for one in likely[0][:4] for other in likely[-1][:4] if one != other]
    spans = {span(scene, one, other) for one, other in pairs}
    return sorted(spans, key=lambda area: (area.radius, area.x, area.y))[: 4 if every else 2]


def _likely(anchor: Fit) -> np.ndarray:
    weight = anchor.as_anchor()
    order = np.argsort(-weight, kind="stable")
    return anchor.rows[order[weight[order] >= HOLDS]]


def span(scene: Layout, one: int, other: int) -> Area:
    """The circle across the space between two objects."""
    (x0, y0), (x1, y1) = scene.objects[one].box.xy, scene.objects[other].box.xy
    return Area((x0 + x1) / 2, (y0 + y1) / 2, float(np.hypot(x1 - x0, y1 - y0)) / 2)


def around(scene: Layout, rows: np.ndarray, margin: float) -> list[Area]:
    return [_circle(scene, row, float(scene.radius[row]) + margin) for row in rows[:MAX_AREAS]]


def _circle(scene: Layout, row: int, radius: float, *, hides: bool = True) -> Area:
    item = scene.objects[row]
    if row in scene.rooms:
        outline = scene.rooms[row].outline
        farthest = np.linalg.norm(np.array(outline.exterior.coords) - item.box.xy, axis=1).max()
        return Area(*item.box.xy, float(farthest), outline=outline)
    return Area(*item.box.xy, radius, None if item.is_place else item.object_id, hides=hides)
