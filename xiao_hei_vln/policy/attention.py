"""When the model is needed. Its calls go where pictures can tell what geometry cannot."""

from __future__ import annotations

from dataclasses import dataclass

from xiao_hei_vln.grounding.solution import SURE
from xiao_hei_vln.mission.state import Trigger
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.navigation import TOUR

ANSWERS = ("commit_count", "commit_object", "follow_route")


@dataclass(frozen=True)
class AttentionConfig:
    """How calls are rationed.

    Attributes:
        longest_tour: Seconds after which a model that left the search to the robot is asked again.
        most_checked: Close-ups in one blind check.
        most_checks: Blind checks in one question.
        least_seconds: With less time left, an answer goes unchecked.
    """

    longest_tour: float = 90.0
    most_checked: int = 12
    most_checks: int = 3
    least_seconds: float = 45.0


ATTENTION = AttentionConfig()


def is_touring(space: Workspace) -> bool:
    """Whether the model has left the choice of viewpoints to the robot, and nothing is new."""
    state, last = space.state, space.state["rationales"][-1]
    return (
        (last["by"], last["tool"]) == ("model", "go_to_viewpoint")
        and last["args"].get("viewpoint_id") == TOUR
        and state["trigger"] in (Trigger.ARRIVED, Trigger.UNREACHABLE)
        and state["seconds"] - last["seconds"] <= ATTENTION.longest_tour
    )


def is_agreed(space: Workspace, steps: int) -> bool:
    """Whether the first so many steps still mean what the last `follow_route` took them to."""
    agreed, picks = space.state.get("agreed", []), space.state["route"]["picks"]
    heirs = [{item.object_id for i in ids if (item := space.item(i))} for ids in agreed[:steps]]
    return heirs == [set(ids) for ids in picks[:steps]]


def is_named(space: Workspace, steps: int) -> bool:
    """Whether the model itself chose the last of so many steps' objects, so no doubt is left."""
    picks = space.state["route"]["picks"][:steps]
    named = {item.object_id for i in space.state.get("named", ()) if (item := space.item(i))}
    return bool(picks and picks[-1]) and named >= set(picks[-1]) and is_agreed(space, steps)


def can_go_on(situation: Situation, by_rules: ToolCall | None) -> bool:
    """Whether the rules need not wait for the look in flight: there is more to see anyway."""
    is_move = by_rules is not None and by_rules.name == "go_to_viewpoint"
    return is_move and any(view.value >= 1 for view in situation.viewpoints)


def unchecked(space: Workspace, situation: Situation, *, own_boxes: bool) -> list[int]:
    """The listed objects that the model has yet to name, if a check can be afforded."""
    checks = sum(row["tool"] == "name_pictures" for row in space.state["rationales"])
    if checks >= ATTENTION.most_checks or situation.tick >= situation.max_ticks:
        return []
    if situation.seconds_left < ATTENTION.least_seconds:
        return []
    # A model that drew the boxes has named each object once already.
    ahead = (part for part in situation.parts if part.hopeful and not part.done)
    if own_boxes and not situation.unparsed and all(part.confidence >= SURE for part in ahead):
        return []
    seen, objects, album = (
        space.state.get("seen_as", {}),
        space.maps.objects,
        space.observations.album,
    )
    ids = [
        i
        for i in situation.listed_ids()
        if str(i) not in seen and any(each.frame in album for each in objects.measurements(i))
    ][: ATTENTION.most_checked]
    used = {i for part in situation.parts for o in part.options if o.chosen for i in o.ids}
    # In the order of their ids, which says nothing of which one is favoured.
    return sorted(ids) if used & set(ids) or not checks else []
