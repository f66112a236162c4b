"""What earlier questions have left for this one: keyframes to search, and places already seen."""

from __future__ import annotations

from dataclasses import dataclass

from xiao_hei_vln.language.lexicon import SAME, noun_match
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.perception.mapping.keyframes import Keyframe
from xiao_hei_vln.perception.mapping.tracking.persistence import MOVABLE, Persistence


@dataclass(frozen=True)
class RecallConfig:
    """How many keyframes are searched before the robot sets off.

    Attributes:
        most_slow: Where each costs a model call.
        time_share: Of the time limit, after which the rest are left.
    """

    most_slow: int = 6
    most_failures: int = 3
    time_share: float = 0.15


RECALL = RecallConfig()


def new_labels(space: Workspace, keyframe: Keyframe) -> list[str]:
    """The question's nouns for which a keyframe has never been searched."""
    asked = keyframe.about.asked
    nouns = [*(space.task.nouns() if space.task else ()), *space.state.get("also_sought", ())]
    nouns = list(dict.fromkeys(nouns))
    return [noun for noun in nouns if all(noun_match(noun, label) < SAME for label in asked)]


def earlier_keyframes(space: Workspace) -> list[Keyframe]:
    began = space.maps.objects.question_began
    return [each for each in space.maps.objects.keyframes.kept if each.about.taken_at < began]


def next_keyframe(space: Workspace, share_of_time: float, *, slow: bool) -> Keyframe | None:
    """The next to search. They are taken far apart, in case the time does not allow them all."""
    tried = space.observations.recalled
    if share_of_time > RECALL.time_share or (slow and len(tried) >= RECALL.most_slow):
        return None
    due = [each for each in earlier_keyframes(space) if new_labels(space, each)]
    if sum(each in due for each in tried) >= RECALL.most_failures:
        return None
    due = [each for each in due if each not in tried]
    return (
        next((k for k in space.maps.objects.keyframes.spread() if k in due), None) if due else None
    )


def searched_keyframes(space: Workspace) -> list[Keyframe]:
    """Those from earlier questions that have been searched for all of this one's nouns."""
    return [each for each in earlier_keyframes(space) if not new_labels(space, each)]


def chance_of_change(space: Workspace) -> float:
    """How likely the task's things are to have moved since the keyframes. It is 1 for small ones.

    A region that was searched for cabinets a minute ago needs no second search.
    """
    since = Persistence(min(each.about.taken_at for each in earlier_keyframes(space)), is_old=True)
    nouns = space.task.things() if space.task else []
    stayed = min((since.chance(noun, space.maps.objects.now) for noun in nouns), default=0.0)
    return min((1 - stayed) / MOVABLE.at_once, 1.0)


def ages(space: Workspace, object_ids: list[int]) -> list[str]:
    """A sentence for each of these objects that the answer takes from memory."""
    items = (item for i in dict.fromkeys(object_ids) if (item := space.item(i)))
    return [
        f"The {item.label} {item.object_id} was last seen "
        f"{ago(space.maps.objects.now - item.seen_at)}, and not checked."
        for item in items
        if item.is_remembered
    ]


def ago(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit} ago"
    return f"{max(seconds, 0):.0f} s ago"
