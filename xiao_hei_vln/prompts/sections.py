"""A situation as short lines of text, which small models read better than JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence

from xiao_hei_vln.language.task import Task
from xiao_hei_vln.models.scrub import one_line
from xiao_hei_vln.prompts.budget import Detail
from xiao_hei_vln.prompts.situation import HOPELESS, Note, Option, Part, Situation

# Our own fence, and the markup that a chat template or a tool parser would act on.
_MARKUP = re.compile(r"<(?=\||\s*/?\s*(?:question|think|tool_|function|parameter))", re.IGNORECASE)


def plain(text: str, limit: int) -> str:
    """Text from a user, a detector or a model, as one line that cannot pass for ours."""
    return _MARKUP.sub("&lt;", one_line(text, limit))


def question(text: str, detail: Detail) -> str:
    return f"<question>{plain(text, detail.question)}</question>"


def draft(task: Task | None) -> str:
    """A partial parse is withheld: a model that copied it would drop what the grammar dropped."""
    if task is None or task.unparsed:
        return ""
    fields = {
        "kind": task.kind,
        "target": task.target.describe() if task.target else "",
        "steps": [step.describe() for step in task.steps],
        "avoid": [step.describe() for step in task.avoid],
    }
    reading = plain(json.dumps(fields, ensure_ascii=False), 100_000)
    return f"A grammar's draft. Copy it if it says the same as the question:\n{reading}"


def history(notes: Sequence[Note], detail: Detail) -> str:
    shown = notes[max(len(notes) - detail.notes, 0) :]
    lines = [
        _note(note, len(shown) - i <= detail.results)
        for i, note in enumerate(shown)
        if not _was_held(note, shown[i + 1 : i + 3])
    ]
    return _section("Earlier decisions:", lines)


def _was_held(note: Note, following: Sequence[Note]) -> bool:
    """A call that waited for a check is logged again when it runs, and is told only then."""
    call = note.tool, note.args, note.rationale
    tools = [each.tool for each in following]
    return tools[:1] == ["name_pictures"] and any(
        (each.tool, each.args, each.rationale) == call for each in following[1:]
    )


def _note(note: Note, with_result: bool) -> str:
    arguments = " ".join(json.dumps(value, ensure_ascii=False) for value in note.args.values())
    by_model = note.by == "model"
    if note.tool == "name_pictures":  # what was said of each is in the lists
        done = "You checked the close-ups"
        return f"{note.tick}. {done} -> {plain(note.result, 400)}"
    call = plain(f"{note.tool} {arguments}", 120)
    line = f"{note.tick}. {'You' if by_model else 'The rules'}: {call}"
    if by_model:
        line += f' "{plain(note.rationale, 1000)}"'
    # Where a drive went is old news, but what a search or a picture showed is told only here.
    if with_result or note.tool not in ("go_to_viewpoint", "go_to_point", "follow_route"):
        line += f" -> {plain(note.result, 400)}"
    if note.warning and with_result:
        line += f" Warning: {plain(note.warning, 200)}"
    return line


def evidence(situation: Situation, detail: Detail) -> str:
    lines, marked = [], {i for option in situation.others for i in option.ids}
    if situation.news:
        lines.append(f"Since you were last asked: {plain('; '.join(situation.news), 400)}.")
    if situation.last_look is not None and detail.extras:
        found = (f"{k} {', '.join(map(str, ids))}" for k, ids in situation.last_look.items())
        lines.append(f"Detected from here: {plain('; '.join(found), 300) or 'nothing asked for'}.")
    for role, heading in (("target", "Target"), ("step", "Step {}"), ("avoid", "Keep-out {}")):
        parts = [part for part in situation.parts if part.role == role]
        ahead = next((i for i, part in enumerate(parts) if not part.done), len(parts))
        first = max(min(ahead, len(parts) - detail.parts), 0)
        for index, part in list(enumerate(parts))[first : first + detail.parts]:
            lines += _part(heading.format(index + 1), part, detail, marked)
        if len(parts) > detail.parts:
            lines.append(f"({len(parts) - detail.parts} more of these are not shown)")
    if steps := [part for part in situation.parts if part.role == "step"]:
        skipped = sum(part.skipped for part in steps)
        done = f"Steps done: {sum(part.done for part in steps) - skipped} of {len(steps)}"
        lines.append(f"{done}, and {skipped} skipped." if skipped else f"{done}.")
    if situation.others and detail.extras:
        lines += ["Also marked:", *(_other(option, situation) for option in situation.others)]
    if situation.excluded:
        ids = ", ".join(map(str, situation.excluded[-12:]))
        unless = "" if situation.count else ", unless nothing else fits"
        lines.append(f"Ruled out{unless}: {ids}.")
    if situation.unparsed:
        words = plain("; ".join(situation.unparsed), detail.clause // 2)
        lines.append(f"The lists ignore these words, which only you can judge: {words}")
    if "add_labels" in situation.tools and detail.extras:
        lines.append(f"The detector looks for: {plain(', '.join(situation.labels), 400)}")
    if situation.outage:
        lines.append(f"Vision is out, so the lists may be stale: {plain(situation.outage, 100)}")
    return "\n".join(lines)


def _part(heading: str, part: Part, detail: Detail, marked: Collection[int]) -> list[str]:
    title = f"{heading}: {plain(part.clause, detail.clause)}"
    if part.skipped:
        return [f"{title} (skipped: it was not found, or there was no way to it)"]
    if part.done:
        ids = " and ".join(map(str, part.options[0].ids)) if part.options else ""
        return [f"{title} (done{f', at id {ids}' if ids else ''})"]
    lines = [f"{title} (confidence {part.confidence:.2f})"]
    hopeful = part.hopeful
    shown = hopeful[: detail.options if part.role == "target" else (detail.options + 1) // 2]
    lines += [_option(option, detail) for option in shown]
    if more := part.more + len(hopeful) - len(shown):
        lines.append(f"({more} more)")
    if detail.extras:
        lines += [
            f"In doubt: id {each.id}, {plain(each.label, 60)}, "
            f"chance {each.chance:.2f} of changing the answer"
            for each in part.suspects
            if each.id not in marked
        ]
    if part.missing:
        lines.append(f"Not confirmed yet: {plain(', '.join(part.missing), detail.clause)}")
    elif not shown:
        lines.append("Nothing fits yet.")
    return lines


def _option(option: Option, detail: Detail) -> str:
    facts = [plain(option.label, 60), f"fit {option.fit:.2f}"]
    if detail.extras:
        if len(option.ids) == 1:
            facts += [plain(option.color, 20)] if option.color else []
            facts.append("x".join(f"{length:g}" for length in option.size) + " m")
        facts += [_place(option.metres_away, option.bearing), f"seen {option.views}x"]
        facts += [] if option.box_quality is None else [f"box quality {option.box_quality:.1f}"]
    why = f"; {plain(option.why, detail.clause // 2)}" if option.why and detail.extras else ""
    ids = " and ".join(map(str, option.ids))
    looks = _looks(option, detail.clause // 2)
    return f"{'*' if option.chosen else '-'} id {ids}: {', '.join(facts)}{why}{looks}"


def _other(option: Option, situation: Situation) -> str:
    doubted = any(each.id in option.ids for part in situation.parts for each in part.suspects)
    role = "; may change the answer" if doubted else ""
    place = f"{_place(option.metres_away, option.bearing)}, sure {option.fit:.2f}"
    return f"id {option.ids[0]}: {plain(option.label, 60)}, {place}{role}{_looks(option, 140)}"


def _looks(option: Option, limit: int) -> str:
    return f'; checked: "{plain(option.seen_as, limit)}"' if option.seen_as else ""


def _place(metres: float, bearing: int | None) -> str:
    return f"{metres:g} m {'away' if bearing is None else _direction(bearing)}"


def _direction(bearing: int) -> str:
    side = "left" if bearing > 0 else "right"
    return "ahead" if abs(bearing) < 5 else f"at {abs(bearing)} deg {side}"


def viewpoints(situation: Situation) -> str:
    if "go_to_viewpoint" not in situation.tools:
        return ""
    lines = [
        f"Viewpoint {view.id}: value {view.value:.1f}, {view.metres:g} m to drive, "
        + ("" if view.bearing is None else f"{_direction(view.bearing)}, ")
        + (f"in the {plain(view.room, 30)}, " if view.room else "")
        + f"for {plain(view.purpose, 80)}"
        for view in situation.viewpoints
    ]
    if situation.viewpoints and situation.viewpoints[0].value >= 1:
        lines.append("Viewpoint 0: a tour from 1 on, by value, until there is news")
    here = [f"The robot is in the {plain(situation.room, 30)}."] if situation.room else []
    return "\n".join(here + lines)


def tally(situation: Situation) -> str:
    count = situation.count
    if count is None:
        return ""
    verdict = f"Too early to commit: {situation.too_early}." if situation.too_early else None
    if missing := [noun for part in situation.parts for noun in part.missing]:
        verdict = verdict or f"A commit would be accepted, but no {plain(missing[0], 60)} is sure."
    elif verdict and len(count.tallies) > 1:
        verdict += " Confirm it from one more place, or commit a count of your own if it is wrong."
    chosen = [each for part in situation.parts for each in part.options if each.chosen]
    guess = " It includes a guess, as nothing fits well." * any(o.fit < HOPELESS for o in chosen)
    return (
        f"Tally: view_count={count.in_view} running_total={count.total} ({count.new} new). "
        f"Totals at each viewpoint: {', '.join(map(str, count.tallies))}.{guess}\n"
        f"{verdict or 'A commit would be accepted.'}"
    )


def scene(situation: Situation, detail: Detail) -> str:
    lines = [
        f"{node.id}: {plain(' '.join(filter(None, [node.color, node.label])), 80)}, "
        f"at {_numbers(node.center)}, size {_numbers(node.size)}, near {_numbers(node.near)}"
        for node in situation.scene[: detail.scene]
    ]
    return _section("Scene graph (id: label, centre and size in metres, ids within 2 m):", lines)


def plain_pictures(situation: Situation, count: int) -> str:
    """For a decision that was recorded with no marks."""
    names = ["the 360-degree panorama, facing ahead in its middle"]
    if situation.floor_map:
        names = [*names[: count - 1], "the floor map from above (grey is unexplored or blocked)"]
    return " ".join(f"Picture {i} is {name}." for i, name in enumerate(names[:count], 1))


def _numbers(values: Sequence[float]) -> str:
    return f"({', '.join(f'{value:g}' for value in values)})"


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *lines]) if lines else ""
