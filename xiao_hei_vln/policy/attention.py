"""When the model is needed. Its calls go where pictures can tell what geometry cannot."""

from __future__ import annotations

from dataclasses import dataclass

from xiao_hei_vln.mission.state import Trigger
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.situation import Situation

ANSWERS = ("commit_count", "commit_object", "follow_route")


@dataclass(frozen=True)
class AttentionConfig:
    """How calls are rationed.

    Attributes:
        short_drive: Metres. In a search, a longer drive may be to another room, so the model picks.
        longest_silence: Seconds after which it is asked in any case.
        most_checked: Close-ups in one blind check.
        most_checks: Blind checks in one question.
        least_seconds: With less time left, an answer goes unchecked.
    """

    short_drive: float = 3.5
    longest_silence: float = 90.0
    most_checked: int = 12
    most_checks: int = 3
    least_seconds: float = 45.0


ATTENTION = AttentionConfig()


def carries_on(space: Workspace, situation: Situation, by_rules: ToolCall | None) -> bool:
    """Whether the next viewpoint only continues the look that the model last sent the robot on."""
    state, last = space.state, space.state["rationales"][-1]
    if not (by_rules and by_rules.name == last["tool"] == "go_to_viewpoint"):
        return False
    if last["by"] != "model" or state["trigger"] not in (Trigger.ARRIVED, Trigger.UNREACHABLE):
        return False
    if state["seconds"] - last["seconds"] > ATTENTION.longest_silence:
        return False
    index = by_rules.args["viewpoint_id"] - 1
    ahead = next((part for part in situation.parts if not part.done), None)
    is_search = ahead and ahead.missing and state["viewpoints"][index]["object_id"] is None
    return not is_search or situation.viewpoints[index].metres <= ATTENTION.short_drive


def can_go_on(situation: Situation, by_rules: ToolCall | None) -> bool:
    """Whether a decision need not wait for the look in flight: there is more to see anyway."""
    is_move = by_rules is not None and by_rules.name == "go_to_viewpoint"
    return is_move and any(view.value >= 1 for view in situation.viewpoints)


def unchecked(space: Workspace, situation: Situation) -> list[int]:
    """The listed objects that the model has yet to name, if a check can be afforded."""
    checks = sum(row["tool"] == "name_pictures" for row in space.state["rationales"])
    if checks >= ATTENTION.most_checks or situation.tick >= situation.max_ticks:
        return []
    if situation.seconds_left < ATTENTION.least_seconds:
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
