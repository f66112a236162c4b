"""A call that is hard to take back, and goes against the map's evidence, is queried once."""

from __future__ import annotations

from xiao_hei_vln.grounding.solution import SURE
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.situation import Option, Situation
from xiao_hei_vln.tools.navigation import by_step

_PLAUSIBLE, _LIKELY = 0.2, 0.5
_INSIST = "If you are sure, make the same call again."


class SecondThought:
    """For one decision. It objects once to each tool, so a model that insists has its way."""

    def __init__(self, situation: Situation | None) -> None:
        self._situation, self._queried = situation, set[str]()

    def __call__(self, call: ToolCall) -> str | None:
        """`call` has passed the tool's own checks."""
        if self._situation is None or call.name in self._queried:
            return None
        doubt = _about_route if call.name == "follow_route" else _about_dismissal
        if why := doubt(call, self._situation):
            self._queried.add(call.name)
            return f"{why} {_INSIST}"
        return None


def _about_route(call: ToolCall, situation: Situation) -> str | None:
    steps = [part for part in situation.parts if part.role == "step"]
    done, ids = sum(part.done for part in steps), call.args["object_ids"]
    named = by_step(ids, [part.width for part in steps], done) if ids else {}
    for index, given in named.items():
        listed = (option for option in steps[index].options if set(option.ids) == set(given))
        if index >= done and not any(each.chosen or each.fit >= _PLAUSIBLE for each in listed):
            return f"By the map, {given} is unlikely to be step {index + 1}."
    can_look = any(view.value >= 1 for view in situation.viewpoints)
    if can_look and done < len(steps) and done not in named and steps[done].confidence < _LIKELY:
        return f"Step {done + 1} is in doubt, and a viewpoint may settle it."
    return None


def _about_dismissal(call: ToolCall, situation: Situation) -> str | None:
    """Where the lists ignore words of the question, the model is the only judge."""
    chosen = (option for part in situation.parts for option in part.options if option.chosen)
    for option in () if situation.unparsed else (*chosen, *situation.others):
        if option.fit >= SURE and _dismisses(call, option):
            ids = " and ".join(map(str, option.ids))
            return f"The map is sure of {option.label} {ids}, which was seen {option.views}x."
    return None


def _dismisses(call: ToolCall, option: Option) -> bool:
    if call.name == "correct_object":
        renames = noun_match(option.label, call.args["label"]) < KIND_OF
        return renames and call.args["object_id"] in option.ids
    denies = call.name == "exclude_objects" or call.args.get("holds") is False
    return denies and bool(set(call.args.get("object_ids", ())) & set(option.ids))
