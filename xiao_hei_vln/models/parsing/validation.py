"""Judging a call: its tool, its schema, its numbers, and then the caller's own check."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from xiao_hei_vln.models.parsing.repair import BadReply, FoundCall, decode_json, repeated
from xiao_hei_vln.models.parsing.repeated_keys import RepeatedKeys
from xiao_hei_vln.models.request import ModelRequest, ToolCall, tool_schemas

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

MAX_DEPTH = 8


def validate(candidate: FoundCall, request: ModelRequest) -> ToolCall:
    """The call, fit to act on. Repairs made on the way are added to the candidate's.

    Raises:
        BadReply: with the reason, worded for the model.
    """
    tool = next((tool for tool in request.tools if tool.name == candidate.name), None)
    if tool is None:
        offered = ", ".join(tool.name for tool in request.tools)
        raise BadReply(f"there is no tool {str(candidate.name)[:40]!r}; choose from {offered}")

    schema = tool_schemas([tool])[0]["function"].get("parameters", {})
    fields = schema.get("properties", {})
    args = candidate.args
    if isinstance(args, list) and [_types(field) for field in fields.values()] == [{"array"}]:
        args = dict.fromkeys(fields, args)
        candidate.repairs.append("took a bare list as the only argument")
    if not isinstance(args, dict):
        raise BadReply("the arguments must be an object")
    if isinstance(args, RepeatedKeys):
        raise repeated(args)
    if extra := [key for key in args if key not in fields]:
        candidate.repairs.append(f"dropped unknown arguments: {', '.join(map(str, extra))[:80]}")
    args = {
        key: _decode(value, fields[key], key, candidate)
        for key, value in args.items()
        if key in fields
    }

    call = ToolCall(tool.name, _fit_schema(tool, args))
    if request.check and (refusal := request.check(call)):
        raise BadReply(refusal)
    return call


def _types(schema: dict[str, Any]) -> set[str]:
    declared = schema.get("type", [])
    own = {declared} if isinstance(declared, str) else set(declared)
    return own.union(*(_types(option) for option in schema.get("anyOf", [])))


def _decode(value: Any, schema: dict[str, Any], key: str, found: FoundCall, depth: int = 0) -> Any:
    """Undo JSON-in-a-string wherever the schema wants no string, and refuse NaN and infinity."""
    if depth > MAX_DEPTH:
        raise BadReply(f"{key} is nested too deeply")
    types = _types(schema)
    if isinstance(value, str) and types and "string" not in types:
        try:
            # Qwen's template writes booleans as Python does.
            text = value.lower() if types == {"boolean"} else value
            value = decode_json(text, found.repairs)
        except BadReply:
            raise BadReply(f"{key} is not a complete {' or '.join(sorted(types))}") from None
        if not found.untyped and (note := f"decoded {key} from a string") not in found.repairs:
            found.repairs.append(note)

    if isinstance(value, RepeatedKeys):
        raise repeated(value)
    options = [schema, *schema.get("anyOf", [])]
    if isinstance(value, list):
        items: Any = next((option["items"] for option in options if "items" in option), {})
        return [_decode(item, items, key, found, depth + 1) for item in value]
    if isinstance(value, dict):
        fields: Any = next(
            (option["properties"] for option in options if "properties" in option), {}
        )
        return {k: _decode(v, fields.get(k, {}), key, found, depth + 1) for k, v in value.items()}
    if isinstance(value, float):
        if not math.isfinite(value):
            raise BadReply(f"{key} must be a finite number")
        # JSON has one kind of number, and Gemini writes 3 as 3.0.
        if "integer" in types and value.is_integer():
            return int(value)
    return value


def _fit_schema(tool: BaseTool, args: dict[str, Any]) -> dict[str, Any]:
    try:
        # Strict, or pydantic would take `true` for the count 1.
        parsed = _argument_model(tool).model_validate_json(json.dumps(args), strict=True)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc'])) or 'arguments'}: {problem['msg']}"
            for problem in error.errors()[:3]
        )
        raise BadReply("; ".join(problems)) from None
    except (TypeError, ValueError):
        raise BadReply("the arguments are not plain JSON") from None
    fitted = parsed.model_dump(mode="json")
    try:
        # An integer of 400 digits is finite until a float field takes it.
        json.dumps(parsed.model_dump(), allow_nan=False, default=str)
    except ValueError:
        raise BadReply("every number must be finite") from None
    return fitted


def _argument_model(tool: BaseTool) -> type[BaseModel]:
    """The tool's own model, with its validators, unless it has arguments that no model fills."""
    whole, visible = tool.args_schema, tool.tool_call_schema
    if not (isinstance(visible, type) and issubclass(visible, BaseModel)):
        raise TypeError(f"the tool {tool.name} needs a pydantic args_schema")
    if isinstance(whole, type) and issubclass(whole, BaseModel):
        return whole if whole.model_fields.keys() == visible.model_fields.keys() else visible
    return visible
