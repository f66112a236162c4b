"""The calls that a case accepts, and whether a model's call is one of them."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.lexicon import KIND_OF, SAME, noun_match
from xiao_hei_vln.language.parse import task_from_clauses
from xiao_hei_vln.language.task import Phrase, Task
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.registry import EVERY_TOOL, tool_named


class Expected(BaseModel):
    """A tool, and the arguments that matter. Any value will do for the others."""

    tool: str
    args: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> Expected:
        """From `commit_count value=3`, or `commit_count {"value": 3}`."""
        tool, _, rest = text.strip().partition(" ")
        try:
            if rest.lstrip().startswith("{"):
                return cls(tool=tool, args=json.loads(rest))
            pairs = (word.split("=", 1) for word in shlex.split(rest))
            return cls(tool=tool, args={name: _value(value) for name, value in pairs})
        except (ValueError, RecursionError):
            raise InputError(
                f"--call {text[:100]}: should read like 'commit_count value=3', or have its "
                "arguments as a JSON object"
            ) from None

    @staticmethod
    def check_tools(names: Sequence[str]) -> None:
        if unknown := sorted(set(names) - {tool.name for tool in EVERY_TOOL}):
            raise InputError(f"there is no tool {unknown[0]}")

    def check(self, offered: Sequence[str], situation: Situation | None) -> None:
        """Raises InputError if this call could not be made there."""
        if self.tool not in offered:
            raise InputError(f"{self.tool} is not on offer there; these are: {', '.join(offered)}")
        schema = tool_named(self.tool).get_input_schema()
        fields = schema.model_fields  # type: ignore[union-attr]
        self.args.pop("rationale", None)
        for name, value in self.args.items():
            if name not in fields:
                raise InputError(f"{self.tool} has no {name}; it takes {', '.join(fields)}")
            try:
                typed: Any = Annotated[fields[name].annotation, fields[name]]
                TypeAdapter(typed).validate_python(value, strict=True)
            except ValidationError as error:
                raise InputError(f"{self.tool}: {name}: {error.errors()[0]['msg']}") from None
        if self.tool == "set_task" and "kind" not in self.args:
            raise InputError("set_task needs at least its kind")
        if not self._kind_only and (why := refusal(ToolCall(self.tool, self.args), situation)):
            raise InputError(f"{self.tool}: {why}")

    def matches(self, call: ToolCall, situation: Situation | None) -> bool:
        if call.name != self.tool:
            return False
        if self.tool == "set_task" and not self._kind_only:
            return _same_task(_task(self.args), _task(call.args))
        return all(_same(k, v, call.args.get(k), situation) for k, v in self.args.items())

    def __str__(self) -> str:
        values = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in self.args.items())
        return " ".join([self.tool, *values])

    @property
    def _kind_only(self) -> bool:
        return set(self.args) == {"kind"}


def refusal(call: ToolCall, situation: Situation | None) -> str | None:
    """What a live run would send back as malformed. An early commit is just a wrong answer here."""
    if call.name == "set_task":
        try:
            _task(call.args)
        except InputError as error:
            return str(error)
    views = len(situation.viewpoints) if situation else 0
    if "viewpoint_id" in call.args and not 1 <= call.args["viewpoint_id"] <= views:
        return f"viewpoint_id must be from 1 to {views}."
    return None


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _same(name: str, wanted: Any, given: Any, situation: Situation | None) -> bool:
    if name == "label":
        return wanted.lower() == given.lower() or noun_match(wanted, given) >= KIND_OF
    if name == "object_ids" and situation:
        return _route(wanted, situation) == _route(given, situation)
    return bool(wanted == given)


def _route(ids: list[int], situation: Situation) -> list[set[int]]:
    """Each step's objects. No ids means those marked, and a passage's two come in any order."""
    steps = [part for part in situation.parts if part.role == "step"]
    if not ids:
        return [{i for o in step.options if o.chosen for i in o.ids} for step in steps]
    left, route = list(ids), []
    for step in steps:
        width = 2 if step.clause.startswith("between") else 1
        route.append(set(left[:width]))
        left = left[width:]
    return [*route, set(left)] if left else route


def _task(args: Mapping[str, Any]) -> Task:
    return task_from_clauses(
        args["kind"], args.get("target", ""), args.get("steps", ()), args.get("avoid", ())
    )


def _same_task(a: Task, b: Task) -> bool:
    def shape(task: Task) -> object:
        return task.kind, [s.kind for s in task.steps], sorted(s.kind for s in task.avoid)

    def places(task: Task) -> list[list[Phrase]]:
        avoid = sorted(task.avoid, key=lambda step: (step.kind, step.anchors[0].noun))
        return [[task.target]] if task.target else [s.anchors for s in task.steps + avoid]

    return shape(a) == shape(b) and all(map(_same_phrases, places(a), places(b)))


def _same_phrases(a: Sequence[Phrase], b: Sequence[Phrase]) -> bool:
    return len(a) == len(b) and any(all(map(_same_phrase, a, c)) for c in (b, b[::-1]))


def _same_phrase(a: Phrase, b: Phrase) -> bool:
    """Articles, plurals, synonyms and the order of clauses make no difference."""
    ours, theirs = (sorted(p.clauses, key=lambda clause: clause.relation) for p in (a, b))
    return (
        noun_match(a.noun, b.noun) >= SAME
        and (set(a.colors), a.size, a.size_rank) == (set(b.colors), b.size, b.size_rank)
        and len(ours) == len(theirs)
        and all(
            x.model_dump(exclude={"anchors"}) == y.model_dump(exclude={"anchors"})
            and _same_phrases(x.anchors, y.anchors)
            for x, y in zip(ours, theirs, strict=True)
        )
    )
