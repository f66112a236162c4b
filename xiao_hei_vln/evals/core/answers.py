"""The right answer of a case, checked against its scene and put in one spelling."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.language.task import StepKind
from xiao_hei_vln.messages import QuestionType

MAX_CONSTRAINTS = 50


@dataclass(frozen=True)
class Constraint:
    """A step or a keep-out. A passage has two sides, the others one. Any id of a side will do."""

    kind: StepKind
    sides: tuple[tuple[int, ...], ...]

    @property
    def object_ids(self) -> tuple[int, ...]:
        return tuple(object_id for side in self.sides for object_id in side)

    def to_json(self) -> dict[str, Any]:
        sides = [list(side) for side in self.sides]
        return {self.kind: sides if self.kind == "between" else sides[0]}

    def describe(self) -> str:
        return f"{self.kind} " + " and ".join("/".join(map(str, side)) for side in self.sides)


def constraints(answer: Any) -> tuple[list[Constraint], list[Constraint]]:
    """The steps and the keep-outs of an instruction's answer."""
    steps = answer.get("steps") if isinstance(answer, dict) else None
    if not isinstance(steps, list) or not steps:
        raise InputError('an instruction\'s answer needs "steps", such as [{"stop": [56]}]')
    avoid = answer.get("avoid") or []
    if not isinstance(avoid, list):
        raise InputError('"avoid" should be a list, such as [{"near": [17]}]')
    if len(steps) + len(avoid) > MAX_CONSTRAINTS:
        raise InputError(f"an instruction may have up to {MAX_CONSTRAINTS} steps and keep-outs")
    return (
        [_constraint(step, ("near", "between", "stop")) for step in steps],
        [_constraint(keep_out, ("near", "between")) for keep_out in avoid],
    )


def clean_answer(kind: QuestionType, answer: Any, object_ids: Collection[int]) -> Any:
    """The answer as the scorers expect it. Raises InputError if it cannot be scored."""
    named: list[int] = []
    clean: Any
    if kind == "numerical":
        clean = _whole_number(answer, "a count's answer")
        if clean < 0:
            raise InputError("a count's answer cannot be negative")
    elif kind == "object_reference":
        given = answer if isinstance(answer, dict) else {"object_id": answer}
        named = [_whole_number(given.get("object_id"), "the answer's object_id")]
        clean = {"object_id": named[0], "label": str(given.get("label") or "")}
    else:
        steps, avoid = constraints(answer)
        named = [object_id for part in steps + avoid for object_id in part.object_ids]
        clean = {"steps": [s.to_json() for s in steps], "avoid": [a.to_json() for a in avoid]}
    for object_id in named:
        if object_id not in object_ids:
            raise InputError(f"the answer names object {object_id}, which is not in the scene")
    return clean


def _constraint(item: Any, kinds: tuple[StepKind, ...]) -> Constraint:
    found = [kind for kind in kinds if isinstance(item, dict) and kind in item]
    if len(found) != 1:
        raise InputError(f"{item!r:.60} should have one of the keys {', '.join(kinds)}")
    kind = found[0]
    if kind != "between":
        return Constraint(kind, (_side(item[kind]),))
    if not isinstance(item[kind], list | tuple) or len(item[kind]) != 2:
        raise InputError('"between" needs two lists of ids, such as [[10], [11]]')
    passage = Constraint(kind, tuple(_side(side) for side in item[kind]))
    if len(set(passage.object_ids)) < 2:
        raise InputError('"between" needs two different objects')
    return passage


def _side(ids: Any) -> tuple[int, ...]:
    listed = ids if isinstance(ids, list | tuple) else [ids]
    if not listed:
        raise InputError("a step or keep-out names no object")
    return tuple(_whole_number(object_id, "an object id") for object_id in listed)


def _whole_number(value: Any, what: str) -> int:
    """Spreadsheets and data frames turn 2 into "2" or 2.0."""
    try:
        if not isinstance(value, bool) and float(value).is_integer():
            return value if isinstance(value, int) else int(float(value))
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} should be a whole number, not {value!r:.40}")
