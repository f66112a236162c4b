"""The reply to a request, from the robot's answer to its task and from the maps."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

import shapely
from scipy.special import expit

from xiao_hei_vln.conversation.requests import COMPARATIVES, Focus, Reply, Request
from xiao_hei_vln.grounding.distribution import SPEAKER
from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.language.lexicon.inflect import plural
from xiao_hei_vln.language.task import Phrase, Task
from xiao_hei_vln.messages import (
    NotFoundResponse,
    ObjectReferenceResponse,
    TextResponse,
    VLMOutput,
    YesNoResponse,
)
from xiao_hei_vln.mission.answers import not_found, object_answer, where_looked
from xiao_hei_vln.mission.recall import ages, ago
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.scene_graph import SceneObject

_LIKELY = 0.5
_UNSEARCHED = 0.4, 0.7  # the most confidence in "none" or "no", and in any other, with no search
_SIZE_ERROR = 0.07  # of a mapped box, as a share of its size
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "more than": operator.gt,
    "over": operator.gt,
    "at least": operator.ge,
    "fewer than": operator.lt,
    "less than": operator.lt,
}


def reply_to(request: Request, answer: VLMOutput, space: Workspace) -> Reply:
    """With what it rests on: old sightings, or a robot that had to stay where it was."""
    reply = _reply_to(request, answer, space)
    said, remarks = (
        reply.answer.rationale or "",
        ages(space, reply.focus.ids if reply.focus else []),
    )
    if not (request.may_drive or request.follows_up or request.act == "last_seen"):
        remarks.append("The robot was not to move, so this is from memory and from one place.")
        if reply.answer.kind in ("numerical", "yes_no") and reply.confidence:
            most = _UNSEARCHED[bool(getattr(reply.answer, "value", 0))]
            reply.confidence = min(reply.confidence, most)
    if request.act != "last_seen":
        fresh = (each for each in remarks if each.partition(" was last seen")[0] not in said)
        reply.answer.rationale = " ".join([said, *fresh]).strip()
    return reply


def _reply_to(request: Request, answer: VLMOutput, space: Workspace) -> Reply:
    found, confidence = _objects(answer, space), space.state.get("confidence")
    reply = Reply(answer=answer, confidence=confidence, focus=_focus(space, found))
    if request.act == "exists":
        return _exists(request, reply, space)
    if request.act == "task" or isinstance(answer, NotFoundResponse):
        return _with_place(reply, space)
    if not found:
        return reply.model_copy(update={"answer": not_found(space)})
    if request.act == "holds":
        return _holds(request, reply, found, space)
    if request.act in ("larger", "which_larger"):
        return _larger(request, reply, found[0], space)
    if request.act == "contents":
        return _contents(request, reply, found[0], space)
    if request.act == "last_seen":
        item, now = max(found, key=lambda each: each.seen_at), space.maps.objects.now
        said = f"It was last seen {ago(now - item.seen_at)}, {place_of(item, space)}."
        return reply.model_copy(update={"answer": object_answer(item, said)})
    values = [_fact(request, item, space) for item in found]
    text = TextResponse(value=", ".join(dict.fromkeys(values)), rationale=answer.rationale)
    return reply.model_copy(update={"answer": text})


def place_of(item: SceneObject, space: Workspace) -> str:
    """Its room, its nearest neighbour and its distance, as far as they are known."""
    others = [
        o
        for o in space.observations.known.values()
        if o.is_confirmed and o.object_id != item.object_id
    ]
    nearest = min(others, key=lambda o: float(o.box.distance_xy(item.box.xy)), default=None)
    room, (x, y) = _room_of(item, space), item.box.xy
    parts = [f"in the {room}"] if room else []
    if nearest and nearest.box.distance_xy(item.box.xy) < 1:
        parts.append(f"by {nearest.label} {nearest.object_id}")
    away = float(item.box.distance_xy(space.xy))
    return ", ".join([*parts, f"at ({x:.1f}, {y:.1f})", f"{away:.1f} m from the robot"])


def _objects(answer: VLMOutput, space: Workspace) -> list[SceneObject]:
    if isinstance(answer, NotFoundResponse):
        return []
    if isinstance(answer, ObjectReferenceResponse):
        ids = [answer.object_id]
    elif target := space.solution.target:
        ids = [each.object_ids[0] for each in target.chosen]
    else:
        ids = next(reversed(space.state.get("route", {}).get("picks", [])), [])  # type: ignore[call-overload]
    return [item for i in ids if (item := space.item(i))]


def _focus(space: Workspace, found: Sequence[SceneObject]) -> Focus | None:
    task = space.task
    phrase = task and (task.target or (task.steps[-1].anchors[0] if task.steps else None))
    if not phrase:
        return None
    ids, part = (
        [item.object_id for item in found],
        space.solution.target or space.solution.steps[-1],
    )
    ranked = [each.object_ids[0] for each in part.candidates] + list(space.observations.known)
    rivals = [
        item.object_id
        for item in (space.known[i] for i in dict.fromkeys(ranked))
        if item.is_confirmed and noun_match(phrase.noun, item.label) >= KIND_OF
        if item.object_id not in (*ids, *phrase.other_than)
    ]
    return Focus(noun=phrase.noun, ids=ids, rivals=rivals[:5], said_at=space.maps.objects.now)


def _with_place(reply: Reply, space: Workspace) -> Reply:
    answer = reply.answer
    if isinstance(answer, ObjectReferenceResponse) and (item := space.item(answer.object_id)):
        answer.rationale = f"{answer.rationale} It is {place_of(item, space)}."
    return reply


def _counted(phrase: Phrase, space: Workspace) -> tuple[Grounding, list[float]]:
    """With the probability of each count. A yes-or-no question does not imply that there is one."""
    every = phrase.model_copy(update={"plural": True, "definite": False})
    task = Task(kind="numerical", target=every).model_dump(mode="json")
    found = Workspace(space.observations, {**space.state, "task": task}).solution.target
    assert found is not None
    none, *some = found.counts or (1.0,)
    weights = [none / SPEAKER.none_counted + 1e-9, *some]
    chances = [each / sum(weights) for each in weights]
    return found, [1.0] if found.missing else chances


def _yes_or_no(reply: Reply, chance: float, said: str, most: float = 1.0) -> Reply:
    answer = YesNoResponse(value=chance >= _LIKELY, rationale=said)
    return reply.model_copy(
        update={"answer": answer, "confidence": round(min(max(chance, 1 - chance), most), 2)}
    )


def _exists(request: Request, reply: Reply, space: Workspace) -> Reply:
    assert request.task is not None and request.task.target is not None
    found, chances = _counted(request.task.target, space)
    compare = _COMPARISONS.get(request.detail, operator.eq)
    wanted = (operator.ge, 1) if request.number is None else (compare, request.number)
    chance = sum(p for count, p in enumerate(chances) if wanted[0](count, wanted[1]))
    items = (
        [space.known[each.object_ids[0]] for each in found.chosen] if chances[0] < _LIKELY else []
    )
    if reply.focus:
        reply.focus.ids = [item.object_id for item in items]
    if items:
        names = "; ".join(f"{o.label} {o.object_id}, {place_of(o, space)}" for o in items[:4])
        return _yes_or_no(reply, chance, f"Found {len(items)}: {names}.")
    return _yes_or_no(reply, chance, f"None was found. {where_looked(space)}", most=0.8)


def _holds(request: Request, reply: Reply, found: list[SceneObject], space: Workspace) -> Reply:
    assert request.about is not None and reply.focus is not None
    phrase = request.about.model_copy(
        update={"noun": reply.focus.noun, "object_ids": reply.focus.ids}
    )
    grounding, _ = _counted(phrase, space)
    if grounding.missing:
        return _yes_or_no(reply, 0.4, f"No {grounding.missing[0]} was seen near it.")
    by_id = {each.object_ids[0]: each for each in reversed(grounding.candidates)}
    meant = [(item, by_id.get(item.object_id)) for item in found]
    # A score includes the doubt that the object is there, which the question takes for granted.
    fits = [min(c.score / max(item.confidence, 0.1), 1.0) if c else 0.0 for item, c in meant]
    said = "; ".join(f"{item.label} {item.object_id}: {c.why}" for item, c in meant[:6] if c)
    return _yes_or_no(reply, max(fits) if request.detail == "any" else min(fits), f"{said}.")


def _larger(request: Request, reply: Reply, item: SceneObject, space: Workspace) -> Reply:
    assert request.about is not None
    found, _ = _counted(request.about, space)
    others = [space.known[each.object_ids[0]] for each in found.chosen if not found.missing]
    if not (other := next((each for each in others if each.object_id != item.object_id), None)):
        said = f"I cannot tell, as I have seen no {request.about.noun}."
        answer = TextResponse(value=said, rationale=where_looked(space))
        return reply.model_copy(update={"answer": answer, "confidence": None})
    measure, more = COMPARATIVES[request.detail]
    first, second = (
        {"height": box.size[2], "length": max(box.size[:2]), "bulk": math.hypot(*box.size)}[measure]
        for box in (item.box, other.box)
    )
    chance = float(expit(math.log(first / second) / _SIZE_ERROR * (1 if more else -1)))
    said = f"The {item.label} measures {first:.2f} m, and the {other.label} {second:.2f} m."
    reply = _yes_or_no(reply, chance, said, most=reply.confidence or 1.0)
    if request.act == "which_larger":
        winner = item if chance >= _LIKELY else other
        reply.answer = TextResponse(value=f"the {winner.label}", rationale=said)
    return reply


def _contents(request: Request, reply: Reply, anchor: SceneObject, space: Workspace) -> Reply:
    assert request.about is not None
    about = request.about.model_copy(deep=True)
    place = about.clauses[0].anchors[0]
    place.object_ids, place.other_than = [] if anchor.is_place else [anchor.object_id], []
    known = [o for o in space.observations.known.values() if o.is_confirmed and o is not anchor]
    ids = {
        each.object_ids[0]
        for label in {item.label for item in known}
        for each in _counted(about.model_copy(update={"noun": label}), space)[0].candidates
        if each.score >= _LIKELY
    }
    there = [item for item in known if item.object_id in ids]
    names = Counter(item.label for item in there).most_common()
    text = ", ".join(f"{n} {plural(name)}" if n > 1 else name for name, n in names)
    sought = ", ".join(request.labels)
    said = f"By {anchor.label} {anchor.object_id}. Only these were sought: {sought}."
    if request.detail == "any":
        return _yes_or_no(reply, 0.9 if there else 0.3, f"{text or 'Nothing was found'}. {said}")
    answer = TextResponse(value=text or "nothing that I know of", rationale=said)
    # The list is right only if each thing on it is, and it may lack what was not sought.
    return reply.model_copy(
        update={
            "answer": answer,
            "confidence": round(0.8 * math.prod(o.confidence for o in there), 2),
        }
    )


def _fact(request: Request, item: SceneObject, space: Workspace) -> str:
    (width, length), height = sorted(item.box.size[:2]), item.box.size[2]
    if request.act == "color":
        return item.color_name or "I cannot tell its colour"
    if request.act == "room":
        return _room_of(item, space) or "I cannot tell which room that is"
    if request.act == "distance":
        return _distance(request, item, space)
    sides = {
        "length": length,
        "width": length if request.detail == "width" and length > 2 * width else width,
        "height": height,
    }
    if request.detail in sides:
        return f"{sides[request.detail]:.2f} m"
    return f"{length:.2f} m long, {width:.2f} m wide and {height:.2f} m high"


def _distance(request: Request, item: SceneObject, space: Workspace) -> str:
    if request.about is None:
        return f"{item.box.distance_xy(space.xy):.1f} m"
    found, _ = _counted(request.about, space)
    others = [space.known[each.object_ids[0]] for each in found.chosen if not found.missing]
    gaps = [item.box.footprint.distance(other.box.footprint) for other in others]
    return (
        f"{min(gaps):.1f} m" if gaps else f"I cannot tell, as I have seen no {request.about.noun}"
    )


def _room_of(item: SceneObject, space: Workspace) -> str | None:
    named = [room for room in space.rooms() if room.name != "room" and not room.nook]
    # An outline reaches into the wall, and so may hold what hangs on its other side.
    inside = chain(
        (room for room in named if item.object_id in room.object_ids),
        (room for room in named if shapely.contains_xy(room.outline, *item.box.xy)),
    )
    return next((room.name for room in inside), None)
