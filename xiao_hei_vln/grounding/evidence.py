"""Why an object was picked, and where looking further could change that."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.grounding.fit import HOLDS, Fit, Link
from xiao_hei_vln.grounding.layout import Layout
from xiao_hei_vln.grounding.priors import could_be
from xiao_hei_vln.grounding.solution import Area
from xiao_hei_vln.language.lexicon import room_evidence, room_kind
from xiao_hei_vln.language.task import ORDINALS, SIDES, START, SURROUNDINGS
from xiao_hei_vln.language.things import ROOM_KINDS

MAX_AREAS = 12
_WOULD_WIN = 0.4  # what a ranking gives a doubtful object that is ahead of its winner
_SURE, _SURE_LANDMARK = 0.7, 0.85
_RIVALLED = 3.0  # times the doubt in the leader
_FAR_FOR_CLOSEST = 2.5
_SURELY_NAMED = 0.08  # the doubt that is left in a label
_HOLDING = ("on", "in", "with")
# How far beyond its anchor's footprint an object in each relation can be.
_REACH = {"on": 0.3, "in": 0.3, "above": 0.8, "below": 0.8, "near": 1.3, "with": 0.6, "between": 3}
_REACH |= dict.fromkeys(SIDES, 2.2) | dict.fromkeys(("middle", "end", "corner"), 0.8)


def explain(scene: Layout, fit: Fit, place: int) -> tuple[list[int], list[str]]:
    """The anchors' rows for one of a fit's objects, and a few words for each piece of evidence."""
    row, phrase = int(fit.rows[place]), fit.phrase
    item = scene.objects[row]
    anchors: list[int] = []
    notes = []
    if not scene.confirmed[row]:
        notes.append(f"unconfirmed ({item.confidence:.2f})")
    elif fit.named[place] < HOLDS:
        notes.append(f"doubtful: labelled {item.label} at {item.confidence:.2f}")
    if phrase.colors:
        notes.append(f"looks {item.color_name}" if item.color_name else "colour unknown")
    if phrase.size:
        notes.append(" x ".join(f"{side:.2f}" for side in item.box.size) + " m")
    for link in fit.links:
        partners = [int(side[place]) for side in link.partners if side[place] >= 0]
        note = _clause_note(scene, link, place, row, partners)
        anchors += partners
        for partner, anchor in zip(partners, link.anchors, strict=False):
            if anchor.links and partner in anchor.rows:
                deeper, more = explain(scene, anchor, int(np.searchsorted(anchor.rows, partner)))
                anchors += deeper
                note += f" ({'; '.join(more)})"
        notes.append(note)
    return list(dict.fromkeys(anchors)), notes


def _clause_note(scene: Layout, link: Link, place: int, row: int, partners: list[int]) -> str:
    clause, holds = link.clause, link.score[place] >= HOLDS
    names = " and ".join(map(scene.name, partners))
    if unseen := [anchor.phrase.noun for anchor in link.anchors if not len(anchor.rows)]:
        return f"no {' or '.join(unseen)} seen"
    if link.distance is not None and not clause.negated:
        rank = "" if clause.rank == 1 else f"{ORDINALS[clause.rank - 1]} "
        verdict = f", the {rank}{clause.relation}" if holds else ""
        return f"{link.distance[place]:.1f} m from {names or 'the robot'}{verdict}"
    if not partners:
        return clause.describe() if holds else f"fails: {clause.describe()}"
    if clause.relation == "near" and not scene.is_place[partners[0]]:
        gap = float(scene.gap(np.array(row), np.array(partners[0])))
        return f"{'near' if holds else 'not near'} {names}, gap {gap:.1f} m"
    words = ("" if holds != clause.negated else "not ") + clause.words
    return f"{names} is {words} it" if clause.inverse else f"{words} {names}"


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
    # A second look would confirm or dismiss these.
    doubtful = ~scene.confirmed[fit.rows] & (fit.meets >= 0.15) & (fit.named >= 0.08)
    areas += around(scene, fit.rows[doubtful], 0.3)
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


def _doubtful_landmarks(scene: Layout, fit: Fit) -> dict[int, float]:
    """A room's name is no surer than the furniture that gives it, or could overrule it."""
    wanted = room_kind(fit.phrase.noun)
    if wanted not in ROOM_KINDS:
        return {}
    meant = [scene.rooms[row].object_ids for row in fit.rows.tolist()]
    own: dict[int, float] = {}
    rivals: dict[int, float] = {}
    vouched = False
    for row in np.flatnonzero((scene.trust > 0.1) & ~scene.is_place).tolist():
        item = scene.objects[row]
        kind, weight, is_landmark = room_evidence(item.label) or ("", 0, False)
        inside = any(item.object_id in ids for ids in meant)
        if is_landmark and kind == wanted:
            vouched |= inside and scene.belief[row] >= _SURE_LANDMARK
            own[item.object_id] = 0.4
        elif is_landmark and inside and weight > ROOM_KINDS[wanted].weight:
            rivals |= {item.object_id: 0.3} if scene.belief[row] < _SURE_LANDMARK else {}
    return rivals if vouched else own | rivals


def suspects(scene: Layout, fit: Fit, *, every: bool) -> dict[int, float]:
    """By id, the objects whose closer look could change the answer, and the chance of that."""
    found: dict[int, float] = {}
    for anchor in (anchor for link in fit.links for anchor in link.anchors):
        found |= suspects(scene, anchor, every=every and not anchor.phrase.definite)
    found |= _hiding_places(scene, fit) | _doubtful_landmarks(scene, fit)
    if not len(fit.rows):
        return found
    leader = int(fit.value.argmax())
    found |= _lonely_anchors(scene, fit, leader)
    ranked = fit.phrase.size_rank or any(link.key for link in fit.links)
    open_to_rivals = np.ones(len(fit.rows))
    if every or ranked:
        fitting = fit.meets >= _WOULD_WIN * min(1.0, 2 * fit.meets[leader])
    else:
        # The words single out one object, so a rival matters as far as the leader may be misnamed.
        fitting = fit.meets >= _SURE * fit.meets[leader]
        doubt = min(_RIVALLED * (1 - float(scene.belief[fit.rows[leader]])), 1.0)
        open_to_rivals[fit.meets * _SURE <= fit.value[leader]] = doubt
        fitting &= open_to_rivals > 0
    fitting[leader] = False  # it gets its closer look as the answer
    for place in np.flatnonzero(fitting & (fit.named > 0.03) & (fit.named < HOLDS)):
        item = scene.objects[fit.rows[place]]
        if item.confidence < 0.9 or item.label_confidence < 0.9:
            found[item.object_id] = float(min(3 * fit.named[place], HOLDS) * open_to_rivals[place])
    return found | _near_misses(scene, fit, every=every)


def sought(scene: Layout, fit: Fit, *, wary: bool) -> list[str]:
    """The nouns that may belong to an object with another label.

    A `wary` reader, who must stay clear of the object, does not trust a doubtful name.
    """
    if fit.missing or fit.best < HOLDS:
        return list(fit.missing) or [part.noun for part in fit.phrase.walk()]
    best = scene.objects[fit.rows[fit.value.argmax()]]
    return [fit.phrase.noun] if wary and 1 - best.label_confidence > _SURELY_NAMED else []


def lookalikes(
    scene: Layout, missing: Sequence[str], focus: Sequence[Area]
) -> tuple[tuple[int, float], ...]:
    """What cannot be found may be in the map already, under another label.

    That is likelier if it stands where the words put the missing thing, or few others would do.
    """
    if not (missing := [noun for noun in missing if not room_kind(noun) and noun != START]):
        return ()
    fits = np.max([could_be(scene, noun) * ~scene.is_any(noun) for noun in missing], axis=0) > 0.7
    unsure = np.minimum([1 - item.label_confidence for item in scene.objects], 0.3)
    chance = unsure.copy()
    rows = np.flatnonzero(fits & (unsure > _SURELY_NAMED) & (scene.trust > 0.05))
    placed = np.zeros(len(rows), bool)
    for area in focus:
        placed |= scene.outside(rows, np.array(area.x), np.array(area.y)) < area.radius
    for share, among in ((0.3, np.ones(len(rows), bool)), (0.8, placed)):
        rivals = max(int(np.count_nonzero(among & scene.confirmed[rows])), 1)
        chance[rows] = np.maximum(chance[rows], among * share / rivals)
    return tuple((scene.objects[row].object_id, float(chance[row])) for row in rows.tolist())


def _lonely_anchors(scene: Layout, fit: Fit, leader: int) -> dict[int, float]:
    """People name what is near. If the "closest" is far off, its anchor deserves a visit."""
    rows = [
        link.partners[0][leader]
        for link in fit.links
        if link.clause.relation == "closest" and link.partners and link.distance is not None
        if link.distance[leader] > _FAR_FOR_CLOSEST and link.partners[0][leader] >= 0
    ]
    anchors = [scene.objects[row] for row in rows]
    return {o.object_id: 0.5 for o in anchors if 1 - o.label_confidence > _SURELY_NAMED}


def _near_misses(scene: Layout, fit: Fit, *, every: bool) -> dict[int, float]:
    """Real objects that fail in one respect only: by their label, or narrowly by a clause."""
    misnamed = (fit.named < HOLDS) & (fit.meets >= _SURE) & (fit.best < HOLDS)
    misnamed &= any(link.anchors and link.distance is None for link in fit.links)
    narrowly = (fit.named >= HOLDS) & (fit.meets > 0.2) & (fit.meets < HOLDS) & every
    narrowly &= scene.doubt[fit.rows] > 0.2
    rows = fit.rows[(misnamed | narrowly) & scene.confirmed[fit.rows]]
    return {scene.objects[row].object_id: 0.4 for row in rows} if len(rows) <= 4 else {}


def _hiding_places(scene: Layout, fit: Fit) -> dict[int, float]:
    """With nothing that fits, the furniture on which the words put something not yet seen."""
    found: dict[int, float] = {}
    for link in fit.links:
        holding = link.anchors and link.clause.relation in _HOLDING and not link.clause.negated
        if not (holding and _is_wanting(fit, link)):
            continue
        base = fit if _is_backwards(link) else link.anchors[0]
        sure = (base.named if base is fit else base.value) >= HOLDS
        if len(rows := base.rows[sure & ~scene.is_place[base.rows]]) <= 3:
            found |= {scene.objects[row].object_id: 0.8 / len(rows) for row in rows}
    return found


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
        return [_circle(scene, row, radius) for row in likely[0][:MAX_AREAS]]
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


def _circle(scene: Layout, row: int, radius: float) -> Area:
    item = scene.objects[row]
    if row in scene.rooms:
        outline = scene.rooms[row].outline
        farthest = np.linalg.norm(np.array(outline.exterior.coords) - item.box.xy, axis=1).max()
        return Area(*item.box.xy, float(farthest), outline=outline)
    return Area(*item.box.xy, radius, None if item.is_place else item.object_id)
