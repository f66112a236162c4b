"""The calls that a case accepts, and whether a model's call is one of them."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import shapely
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.lexicon import KIND_OF, SAME, noun_match
from xiao_hei_vln.language.parse import task_from_clauses
from xiao_hei_vln.language.task import Phrase, Task
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.base import Refusal
from xiao_hei_vln.tools.navigation import TOUR, by_step
from xiao_hei_vln.tools.registry import EVERY_TOOL, tool_named

_SIDES = ("left", "top", "right", "bottom")
_SAME_POINT = 100  # thousandths of a picture
_MOST_ZOOMED = 500 * 500  # one view of the four
_LEAST_IOU = 0.25  # of a box that a model points with, and the case's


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
        if not self._kind_only and (why := _malformed(self, situation)):
            raise InputError(f"{self.tool}: {why}")

    def matches(self, call: ToolCall, situation: Situation | None) -> bool:
        if call.name != self.tool:
            return False
        if self.tool == "set_task" and not self._kind_only:
            return _same_task(_task(self.args), _task(call.args))
        wanted, given = dict(self.args), call.args
        if self.tool == "follow_route" and situation and "object_ids" in wanted:
            return _route(wanted["object_ids"], situation) == _route(given["object_ids"], situation)
        if self.tool == "go_to_viewpoint" and given["viewpoint_id"] == TOUR:
            return wanted.get("viewpoint_id", 1) in (TOUR, 1)  # a tour begins at the first
        if self.tool == "go_to_point" and wanted.keys() >= {"x", "y"}:
            apart = math.dist((wanted.pop("x"), wanted.pop("y")), (given["x"], given["y"]))
            if apart > _SAME_POINT:
                return False
        if self.tool == "merge_objects":
            return set(wanted.values()) <= {given["first_id"], given["second_id"]}
        if self.tool == "name_pictures" and "labels" in wanted:
            pairs = zip(wanted.pop("labels"), given["labels"], strict=False)
            return all(_same("label", *pair) for pair in pairs)
        if wanted.keys() >= set(_SIDES):
            if not _points_at(wanted, given, loosely=self.tool == "zoom_in"):
                return False
            wanted = {name: value for name, value in wanted.items() if name not in _SIDES}
        return all(_same(name, value, given.get(name)) for name, value in wanted.items())

    def __str__(self) -> str:
        values = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in self.args.items())
        return " ".join([self.tool, *values])

    @property
    def _kind_only(self) -> bool:
        return set(self.args) == {"kind"}


def _malformed(expected: Expected, situation: Situation | None) -> str | None:
    """As much of the live checks as a call with only some of its arguments allows."""
    if expected.tool == "set_task":
        try:
            _task(expected.args)
        except InputError as error:
            return str(error)
    views = len(situation.viewpoints) if situation else 0
    if "viewpoint_id" in expected.args and not TOUR <= expected.args["viewpoint_id"] <= views:
        return f"viewpoint_id must be from 1 to {views}, or {TOUR} for a tour."
    return None


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _same(name: str, wanted: Any, given: Any) -> bool:
    if name == "words":
        return wanted.lower() in given.lower() or given.lower() in wanted.lower()
    if name == "label":
        likeness = max(noun_match(wanted, given), noun_match(given, wanted))
        return wanted.lower() == given.lower() or likeness >= KIND_OF
    return sorted(wanted) == sorted(given) if name == "object_ids" else bool(wanted == given)


def _route(ids: list[int], situation: Situation) -> list[set[int]] | None:
    """Each step's objects. Where no id is given those marked stand, and a passage has no order."""
    steps = [part for part in situation.parts if part.role == "step"]
    try:
        given = by_step(ids, [step.width for step in steps], sum(step.done for step in steps))
    except Refusal:
        return None
    marked = ([i for o in step.options if o.chosen for i in o.ids] for step in steps)
    return [set(given.get(index, default)) for index, default in enumerate(marked)]


def _points_at(wanted: Mapping[str, Any], given: Mapping[str, Any], *, loosely: bool) -> bool:
    a, b = (shapely.box(*(args[side] for side in _SIDES)) for args in (wanted, given))
    if loosely:
        return bool(b.contains(a.centroid) and b.area <= _MOST_ZOOMED)
    return bool(a.intersection(b).area >= _LEAST_IOU * a.union(b).area)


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
