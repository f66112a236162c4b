"""The built-in policy. It needs no key or GPU, and reads only what a model would be told."""

from __future__ import annotations

from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.situation import Option, Situation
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

    ending = (
        "The budget is exhausted." if situation.exhausted else "More looking would not change it."
    )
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


def _name(option: Option) -> str:
    return f"{option.label} {' and '.join(map(str, option.ids))}"


def _evidence(option: Option) -> str:
    return f"{_name(option)} ({option.why})" if option.why else _name(option)
