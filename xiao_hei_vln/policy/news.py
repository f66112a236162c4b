"""What a model has just seen, and what has changed behind its back."""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import LOOSE, noun_match
from xiao_hei_vln.mission.state import Told
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.prompts.situation import Situation

_MOST_SIGHTED = 16
_FAINT = 0.05  # a confidence


def last_look(space: Workspace) -> dict[str, list[int]] | None:
    """By label, the question's objects that were found in the picture. None if it is unsearched."""
    seen, task = space.observations, space.task
    if not (task and seen.shot and seen.latest_look and seen.shot.frame is seen.latest_look.frame):
        return None
    items = [space.known[i] for i in seen.outlines(seen.shot.frame) if i in space.known]
    wanted = [
        item
        for item in sorted(items, key=lambda each: -each.confidence)
        if item.confidence >= _FAINT and item.object_id not in space.excluded
        if any(noun_match(noun, item.label) >= LOOSE for noun in task.things())
    ]
    found: dict[str, list[int]] = {}
    for item in sorted(wanted[:_MOST_SIGHTED], key=lambda each: each.object_id):
        found.setdefault(item.label, []).append(item.object_id)
    return found


def told(situation: Situation) -> Told:
    ids = list(dict.fromkeys([*situation.listed_ids(), *situation.sighted_ids()]))
    return Told(object_ids=ids, steps_done=sum(part.done for part in situation.parts))


def news(space: Workspace) -> list[str]:
    """Merges, dropped ids and undone steps since the model was last asked, but for its own."""
    before = space.state.get("told")
    if not before:
        return []
    corrections = space.state.get("corrections", ())
    own = {i for c in corrections if "same_as" in c for i in (c["object_id"], c["same_as"])}
    own |= {c["object_id"] for c in corrections if c.get("label", "") is None}
    lines = []
    for object_id in (i for i in before["object_ids"] if i not in own):
        heir = space.maps.objects.resolve(object_id)
        if heir is None:
            lines.append(f"id {object_id} is gone, as later looks found nothing there")
        elif heir != object_id:
            lines.append(f"id {object_id} and id {heir} are one object, now {heir}")
    if (done := space.state["route"]["done"]) < before["steps_done"]:
        lines.append(f"step {done + 1} is open again, as its object or that one's box has changed")
    return lines
