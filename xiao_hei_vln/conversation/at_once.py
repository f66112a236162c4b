"""Replies that need no look: what the robot knows, one object's picture, and plain words."""

from __future__ import annotations

import base64
import io
from collections import Counter

from PIL import Image

from xiao_hei_vln.conversation.replies import place_of
from xiao_hei_vln.conversation.requests import Focus, Reply, Request
from xiao_hei_vln.language.lexicon.inflect import plural
from xiao_hei_vln.messages import NotFoundResponse, TextResponse
from xiao_hei_vln.mission.answers import object_answer
from xiao_hei_vln.mission.recall import ago
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.scene_graph import SceneObject

_MOST_LISTED = 300


def reply_at_once(request: Request, space: Workspace) -> Reply:
    if request.act == "inventory":
        return _inventory(space)
    if request.act == "show":
        return _show(request.number or 0, space)
    if request.act == "stop":
        return Reply(answer=TextResponse(value="Stopped.", rationale="The robot is at rest."))
    why = "The robot has not moved for this." if request.act == "cannot" else "No task was given."
    return Reply(answer=TextResponse(value=request.detail, rationale=why))


def row_of(item: SceneObject, now: float) -> dict[str, object]:
    """One object, as plain JSON."""
    return {
        "id": item.object_id,
        "label": item.label,
        "color": item.color_name,
        "center": [round(float(value), 2) for value in item.box.center],
        "size": [round(float(value), 2) for value in item.box.size],
        "confidence": round(float(item.confidence), 2),
        "seconds_since_seen": round(max(now - item.seen_at, 0)),
    }


def _inventory(space: Workspace) -> Reply:
    items = [item for item in space.observations.known.values() if item.is_known]
    names = Counter(item.label for item in items).most_common()
    text = ", ".join(f"{n} {plural(name) if n > 1 else name}" for name, n in names)
    why = "From memory. The robot maps only the kinds of thing that it has been asked about."
    rows = [row_of(item, space.maps.objects.now) for item in items[:_MOST_LISTED]]
    return Reply(answer=TextResponse(value=text or "nothing yet", rationale=why), objects=rows)


def _show(object_id: int, space: Workspace) -> Reply:
    item, objects = space.item(object_id), space.maps.objects
    if item is None:
        return Reply(answer=NotFoundResponse(rationale=f"No object has the id {object_id}."))
    buffer = io.BytesIO()
    if (crop := objects.crop(object_id)) is not None:
        Image.fromarray(crop).save(buffer, "PNG")
    said = f"It was last seen {ago(objects.now - item.seen_at)}, {place_of(item, space)}."
    return Reply(
        answer=object_answer(item, said),
        confidence=round(item.confidence, 2),
        focus=Focus(noun=item.label, ids=[item.object_id], said_at=item.seen_at),
        objects=[row_of(item, objects.now)],
        picture=base64.b64encode(buffer.getvalue()).decode() or None,
    )
