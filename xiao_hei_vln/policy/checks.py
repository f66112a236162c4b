"""Whether a call may act. Live runs, Studio and `eval prompts` all ask here."""

from __future__ import annotations

from dataclasses import dataclass

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.language.task import Phrase, Step, Task
from xiao_hei_vln.mission.observations import Maps, Observations
from xiao_hei_vln.mission.route import new_route
from xiao_hei_vln.mission.state import MissionState, Offer
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.policy.misreading import misreading
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.tools import base
from xiao_hei_vln.tools.registry import tool_named

TOO_EARLY = "It is too early to commit"


def refusal(
    call: ToolCall, situation: Situation | None, space: Workspace | None = None, question: str = ""
) -> str | None:
    """Why the call goes back to the model, if it does.

    With no `space`, the situation and the `question` stand in.
    """
    if situation and _is_premature(call, situation):
        return f"{TOO_EARLY}: {situation.too_early}. Look from another place."
    context = base.ToolContext(space or _Recalled.of(situation))
    why = base.refusal(tool_named(call.name), context, call.args)
    if why is None and call.name == "set_task":
        return misreading(space.state.get("question", "") if space else question, call.args)
    return why


def _is_premature(call: ToolCall, situation: Situation) -> bool:
    """An unsettled tally is no reason against a count that the model has made for itself."""
    if call.name != "commit_count" or not (situation.too_early and situation.count):
        return False
    return len(situation.count.tallies) < 2 or call.args["value"] == situation.count.total


@dataclass(frozen=True)
class _Recalled(Workspace):
    """As much of a workspace as a recorded situation holds: ids and lists, and no geometry."""

    ids: frozenset[int] | None = None
    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, situation: Situation | None) -> _Recalled:
        observations = Observations(Maps.empty((0.0, 0.0, 0.0)))
        if situation is None:
            return cls(observations)
        parts, thing = [p for p in situation.parts if p.role == "step"], [Phrase(noun="object")]
        steps = [Step(kind="between" if p.width == 2 else "near", anchors=thing) for p in parts]
        state = MissionState(
            task=Task(kind=situation.kind, steps=steps).model_dump(),
            labels=situation.labels,
            checking=situation.checking,
            route={**new_route(len(parts)), "done": sum(part.done for part in parts)},
            viewpoints=[
                Offer(xy=[0.0, 0.0], value=view.value, purpose=view.purpose, object_id=None)
                for view in situation.viewpoints
            ],
        )
        ids = situation.object_ids
        return cls(
            observations,
            state,
            ids=None if ids is None else frozenset(ids),
            words=tuple(situation.conditions),
        )

    @property
    def has_objects(self) -> bool:
        return self.ids != frozenset()

    def conditions(self) -> list[str]:
        return list(self.words)

    def item(self, object_id: int) -> SceneObject | None:
        if self.ids is not None and object_id not in self.ids:
            return None
        blank = SceneObject(object_id, "object", Box((0.0, 0.0, 0.0), (1.0, 1.0, 1.0), 0.0))
        return self.known.setdefault(object_id, blank)
