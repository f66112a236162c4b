"""The built-in policy. It needs no key or GPU, and reads only what a model would be told."""

from __future__ import annotations

from xiao_hei_vln.grounding.solution import SURE
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.situation import Option, Part, Situation
from xiao_hei_vln.tools.schemas import MAX_COUNT

# A tally that has not settled after this many viewpoints never will.
_MOST_VIEWPOINTS = 10


def decide(situation: Situation) -> ToolCall | None:
    """Look while a viewpoint repays its drive, then answer. None if there is nothing to answer."""
    count, view = situation.count, next(iter(situation.viewpoints), None)

    def call(name: str, reason: str, **arguments: object) -> ToolCall:
        if count:
            action = "commit" if name == "commit_count" else "explore"
            reason = (
                f"view_count={count.in_view} running_total={count.total} action={action}. {reason}"
            )
        return ToolCall(name, {**arguments, "rationale": reason})

    if view and "go_to_viewpoint" in situation.tools:
        missing = list(dict.fromkeys(noun for part in situation.parts for noun in part.missing))
        if view.value >= 1:
            unseen = f"No {' or '.join(missing)} seen yet. " if missing else ""
            return call(
                "go_to_viewpoint", f"{unseen}Going for {view.purpose}.", viewpoint_id=view.id
            )
        if count and count.objection() and len(count.tallies) < _MOST_VIEWPOINTS:
            reason = f"Too early to commit: {count.objection()}."
            return call("go_to_viewpoint", reason, viewpoint_id=view.id)

    ending = _ending(situation)
    if count:
        counted = [option for option in situation.parts[0].options if option.chosen]
        found = "; ".join(map(_evidence, counted[:4])) + ("; and more" if count.total > 4 else "")
        reason = f"Counted {found or 'none'}. {ending}"
        return call("commit_count", reason, value=min(count.total, MAX_COUNT))
    if situation.kind == "object_reference":
        best = next(iter(situation.parts[0].options), None)
        if best is None:
            return None
        return call(
            "commit_object", f"Best fit: {_evidence(best)}. {ending}", object_id=best.ids[0]
        )

    steps = [part for part in situation.parts if part.role == "step"]
    named = [
        f"{part.clause}: {_name(part.options[0]) if part.options else 'not found'}"
        for part in steps
    ]
    if "finish_route" in situation.tools:
        met = [text for text, part in zip(named, steps, strict=True) if not part.skipped]
        reason = "Drove the route." if len(met) == len(steps) else "Drove what could be driven."
        return call("finish_route", f"{reason} {'; '.join(met) or 'No step was met'}.")
    ahead = next(text for text, part in zip(named, steps, strict=True) if not part.done)
    return call("follow_route", f"Next, {ahead}.", object_ids=[])


def _ending(situation: Situation) -> str:
    """Why the search ends here, and what is still in doubt."""
    part = situation.parts[0] if situation.parts else None
    spent = "The budget is exhausted." if situation.exhausted else ""
    if part is None or part.confidence >= SURE:
        return spent or "More looking is unlikely to change it."
    doubt = f"In doubt ({part.confidence:.2f}): {_doubt(part, counting=bool(situation.count))}."
    return f"{doubt} {spent or 'No look within reach would settle it.'}"


def _doubt(part: Part, *, counting: bool) -> str:
    chosen = [option for option in part.options if option.chosen]
    others = [option for option in part.options if not option.chosen]
    if part.missing:
        return f"no {' or '.join(part.missing)} was found"
    if part.suspects:
        return f"{part.suspects[0].label} {part.suspects[0].id} was not confirmed or ruled out"
    if not chosen:
        return "one may have been missed"
    weakest = min(chosen, key=lambda option: option.fit)
    if others and others[0].fit > weakest.fit / 2:
        return f"{_name(others[0])} may {'count too' if counting else 'be meant'}"
    return f"{_name(weakest)} or what places it may be misnamed or badly boxed"


def _name(option: Option) -> str:
    """Places, whose ids are negative, go by their label alone."""
    ids = " and ".join(str(object_id) for object_id in option.ids if object_id >= 0)
    return f"{option.label} {ids}".strip()


def _evidence(option: Option) -> str:
    return f"{_name(option)} ({option.why})" if option.why else _name(option)
