"""A driven step cannot be taken back, so a route against the map's evidence is queried once."""

from __future__ import annotations

from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.navigation import by_step

_PLAUSIBLE, _LIKELY = 0.2, 0.5
_INSIST = "If you are sure, make the same call again."


class SecondThought:
    """For one decision. It objects to one call at most, so a model that insists has its way."""

    def __init__(self, situation: Situation | None) -> None:
        self._situation = situation

    def __call__(self, call: ToolCall) -> str | None:
        """`call` has passed the tool's own checks."""
        if self._situation is None or call.name != "follow_route":
            return None
        if doubt := _doubt(call.args["object_ids"], self._situation):
            self._situation = None
            return f"{doubt} {_INSIST}"
        return None


def _doubt(ids: list[int], situation: Situation) -> str | None:
    steps = [part for part in situation.parts if part.role == "step"]
    done = sum(part.done for part in steps)
    named = by_step(ids, [part.width for part in steps], done) if ids else {}
    for index, given in named.items():
        fits = (option.fit for option in steps[index].options if set(option.ids) == set(given))
        if index >= done and max(fits, default=0) < _PLAUSIBLE:
            return f"By the map, {given} is unlikely to be step {index + 1}."
    can_look = any(view.value >= 1 for view in situation.viewpoints)
    if can_look and done < len(steps) and done not in named and steps[done].confidence < _LIKELY:
        return f"Step {done + 1} is in doubt, and a viewpoint may settle it."
    return None
