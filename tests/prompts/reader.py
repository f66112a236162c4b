"""A stand-in model that knows only the text of the request, and goes by geometry's figures.

    with ModelServer("vllm", read) as server:  # or "ollama", "gemini"
        result = run_episode(scene, question, server.settings())

It learns from the system prompt what a viewpoint's value means, and decides badly without that. It
cannot see pictures, and its only sense of language is the draft or else the project's grammar.
"""

from __future__ import annotations

import json
import random
import re
from collections.abc import Callable

from tests.models.wires import Seen
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.models.request import ToolCall


def read(seen: Seen) -> ToolCall | str:
    """Of `seen` it uses `system`, `user` and the names in `tools`."""
    if "set_task" in seen.tools:
        return _classify(seen)
    if "report_colours" in seen.tools:
        return ToolCall("report_colours", {"left": "unsure", "right": "unsure"})
    if "name_picture" in seen.tools:
        return ToolCall("name_picture", {"label": "unsure", "rationale": "I only read."})
    if "name_pictures" in seen.tools:
        blank = ["unsure"] * len(letters(seen))
        return ToolCall("name_pictures", {"labels": blank, "looks": blank, "rationale": ""})

    told = seen.tools.__contains__
    rule = re.search(r"([\d.]+) repays the drive", seen.system)
    view = _line(r"Viewpoint 1: value ([\d.]+)", seen)
    worth_it = rule and view and float(view[1]) >= float(rule[1])
    if told("go_to_viewpoint") and (worth_it or _line("Too early to commit", seen)):
        return call(seen, "go_to_viewpoint", viewpoint_id=0 if _line("Viewpoint 0:", seen) else 1)
    if told("commit_count") and (counted := tally(seen)):
        return call(seen, "commit_count", value=min(counted[1], 1000))
    if told("commit_object") and (ids := listed(seen)):
        return call(seen, "commit_object", object_id=ids[0])
    if told("commit_object") and (other := _line(r"Viewpoint (\d+):", seen)):
        return call(seen, "go_to_viewpoint", viewpoint_id=int(other[1]))
    if told("finish_route"):
        return call(seen, "finish_route")
    if told("follow_route"):
        return call(seen, "follow_route", object_ids=[])
    return "I do not know what to do."


def erring(share: float, draws: random.Random) -> Callable[[Seen], ToolCall | str]:
    """The same model, but this share of its replies are well formed and wrong."""

    def answer(seen: Seen) -> ToolCall | str:
        if draws.random() >= share:
            return read(seen)
        if "set_task" in seen.tools:
            return set_task("object_reference", "the cat")
        if "commit_count" in seen.tools:
            return call(seen, "commit_count", value=99)
        if "commit_object" in seen.tools:
            return call(seen, "commit_object", object_id=99_999)
        if "follow_route" in seen.tools:
            return call(seen, "follow_route", object_ids=[99_999])
        return "I am lost."

    return answer


def call(seen: Seen, name: str, **arguments: object) -> ToolCall:
    """A call whose rationale has the format that the prompt asks for, and names its tick."""
    tick = re.search(r"tick (\d+) of at most", seen.user)
    rationale = f"As read at tick {tick[1] if tick else '?'}."
    if (counted := tally(seen)) and "view_count=" in seen.system:
        action = "commit" if name == "commit_count" else "explore"
        figures = f"view_count={counted[0]} running_total={counted[1]}"
        rationale = f"{figures} action={action}. {rationale}"
    return ToolCall(name, {**arguments, "rationale": rationale})


def set_task(kind: str, target: str = "", steps=(), avoid=()) -> ToolCall:
    fields = {"kind": kind, "target": target, "steps": list(steps), "avoid": list(avoid)}
    return ToolCall("set_task", {**fields, "rationale": "As read."})


def tally(seen: Seen) -> tuple[int, int] | None:
    """How many are in view, and the running total."""
    match = _line(r"Tally: view_count=(\d+) running_total=(\d+)", seen)
    return (int(match[1]), int(match[2])) if match else None


def letters(seen: Seen) -> list[str]:
    return re.search(r"lettered (.*?)\.", seen.user)[1].split(", ")


def listed(seen: Seen) -> list[int]:
    """The ids of the single objects in the lists, in order."""
    return [int(i) for i in re.findall(r"^[*-] id (\d+):", seen.user, re.MULTILINE)]


def _line(pattern: str, seen: Seen) -> re.Match[str] | None:
    return re.search(f"^{pattern}", seen.user, re.MULTILINE)


def _classify(seen: Seen) -> ToolCall | str:
    question = re.search(r"<question>(.*)</question>", seen.user)
    if not question or "numerical" not in seen.system:
        return "I do not know what is asked of me."
    if draft := _line(r'\{"kind".*\}$', seen):
        return set_task(**json.loads(draft[0]))
    try:
        task = parse_question(question[1])
    except InputError:
        return "I do not understand the question."
    return set_task(
        task.kind,
        task.target.describe() if task.target else "",
        [step.describe() for step in task.steps],
        [step.describe() for step in task.avoid],
    )
