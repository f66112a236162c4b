"""Finding the tool call in a reply. Repairs change wrapping only, and never supply a value.

JSON repair libraries are not used: they fill in what a cut-off reply lacks, which would turn a
broken call into a wrong one that passes validation.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from xiao_hei_vln.models.parsing.code_calls import find_code_call
from xiao_hei_vln.models.parsing.repeated_keys import DECODER, RepeatedKeys, as_object
from xiao_hei_vln.models.replies import Reply

MAX_TEXT_CHARACTERS = 100_000

_FUNCTION = re.compile(r"<function=([^<>\n]{1,100})>")
_PARAMETER = re.compile(r"\s*<parameter=([^<>\n]{1,100})>(.*?)</parameter>", re.DOTALL)
_FUNCTION_END = re.compile(r"\s*</(?:function|tool_call)>")
_JSON_START = re.compile(
    r"(?:\A|<tool_call>|\[TOOL_CALLS\]|```\w{0,9})\s*(?=\{|\[(?!TOOL_CALLS|\w+\())"
)
# Where JSON may begin after prose.
_OPENING = re.compile(r'(?:\[\s*)?\{\s*"')
_MOST_OPENINGS = 200
_ARGUMENT_KEYS = ("arguments", "args", "parameters")
_TAGGED = re.compile(r"<tool_call>(?:(?!<tool_call>).)*?</tool_call>", re.DOTALL)
_JSON_END = re.compile(r"\s*(?:</tool_call>|```)\s*\Z")


class BadReply(Exception):
    """The reply holds no usable call. The message is written for the model to read."""


class SplitReply(BadReply):
    """The reply gives one tool or argument several values. To keep one would lose the rest."""


@dataclass
class FoundCall:
    """A call that has been found, but not yet validated."""

    name: Any
    args: Any
    repairs: list[str] = field(default_factory=list)
    # XML carries every value as text, so decoding those is no further repair.
    untyped: bool = False


def repeated(value: RepeatedKeys) -> SplitReply:
    return SplitReply(f"one object gives {value.key[:40]!r} several times")


def decode_json(text: str, repairs: list[str]) -> Any:
    """Parse JSON that lacks at most its last bracket.

    The bracket is added only after a closed string, list or object. A bare number at the end
    might have had more digits, and a trailing comma promises another value.
    """
    text = text.strip()
    endings = ["", "}", "]"] if text.endswith(('"', "]", "}")) else [""]
    for ending in endings:
        try:
            value = DECODER.decode(text + ending)
        except (ValueError, RecursionError):
            continue
        if ending:
            repairs.append("added a missing closing bracket")
        return value
    raise BadReply("the JSON is broken or incomplete")


def find_call(reply: Reply, names: list[str], *, in_text: bool = False) -> FoundCall:
    """The call that the model made. With `in_text`, JSON in the text is what was asked for."""
    if reply.cut_off_thinking:
        raise BadReply("it spent the whole token limit on thinking; answer at once")
    if reply.cut_off:
        raise BadReply("it was cut off at the token limit; be much briefer")
    if reply.defect:
        # Gemini's parser refuses some calls that are whole, and quotes them in its complaint.
        if code := find_code_call(reply.refused_call[:MAX_TEXT_CHARACTERS], names):
            return FoundCall(*code, ["took the call that the server could not parse"])
        raise BadReply(reply.defect)
    if reply.calls:
        first = _from_parsed(*reply.calls[0])
        again = [_from_parsed(*call) for call in reply.calls[1:] if call[0] == first.name]
        _refuse_if_split(first, again)
        if len(reply.calls) > 1:
            first.repairs.append(f"kept the first of {len(reply.calls)} calls")
        return first
    if len(reply.text) + len(reply.reasoning) > MAX_TEXT_CHARACTERS:
        raise BadReply("it was far too long")

    thought, answer = _split_thinking(reply.text)
    found = _from_text(answer, names, expected=in_text) or _from_ending(answer, names)
    if found and len(blocks := _TAGGED.findall(answer)) > 1:
        _refuse_if_split(found, [_from_text(block, names, expected=False) for block in blocks])
    if found and answer != reply.text:
        found.repairs.insert(0, "removed think tags")
    found = found or _from_thinking(thought or reply.reasoning, names)
    if not found:
        raise BadReply("it held no tool call")
    return found


def _refuse_if_split(first: FoundCall, others: Sequence[FoundCall | None]) -> None:
    if any(other and other.name == first.name and other.args != first.args for other in others):
        raise SplitReply(f"it called {str(first.name)[:40]} several times, with other arguments")


def _from_parsed(name: Any, args: Any) -> FoundCall:
    repairs: list[str] = []
    if isinstance(args, str):
        args = decode_json(args, repairs) if args.strip() else {}
    if isinstance(args, str):
        args = decode_json(args, repairs)
        repairs.append("decoded the arguments from a JSON string")
    return FoundCall(name, {} if args is None else args, repairs)


def _split_thinking(text: str) -> tuple[str, str]:
    """The thinking and the answer. The opening tag may be in the prompt, and so be missing."""
    if text.lstrip().startswith(("{", "<tool_call>", "<function=")):
        return "", text
    thought, closed, answer = text.partition("</think>")
    if closed:
        return thought, answer
    return (text, "") if "<think>" in text else ("", text)


def _from_thinking(thought: str, names: list[str]) -> FoundCall | None:
    """Some servers file the whole reply under thinking, since no tag has closed that."""
    found = _from_ending(thought.removeprefix("<think>"), names)
    if found:
        found.repairs.insert(0, "took the call from the thinking")
    return found


def _from_ending(text: str, names: list[str]) -> FoundCall | None:
    """A call that ends the text. One that is followed by more words was only considered."""
    text = text.strip()
    if text.endswith(("</tool_call>", "</function>")):
        start = max(text.rfind("<tool_call>"), text.rfind("<function="), 0)
        return _from_text(text[start:], names, expected=False)
    if text.endswith(("```", "</tool_code>")):
        start = max(text.rfind("```", 0, -3), text.rfind("<tool_code>"), 0)
        return _from_text(text[start:], names, expected=False)
    if text.endswith(("}", "]")) and (value := _closing_json(text)) is not None:
        found = _from_envelope(value, names)
        if found:
            found.repairs.insert(0, "took a JSON call from the text")
        return found
    return None if "```" in text else _from_code(text, names)


def _closing_json(text: str) -> Any:
    """The JSON value that runs to the end of the text, unless it is part of a broken one."""
    position = 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := _OPENING.search(text, position)):
            break
        try:
            value, position = DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            break
        if position == len(text):
            return value
    return None


def _from_code(text: str, names: list[str]) -> FoundCall | None:
    code = find_code_call(text, names)
    return FoundCall(*code, ["took a call written as code from the text"]) if code else None


def _from_text(text: str, names: list[str], *, expected: bool) -> FoundCall | None:
    xml, start = _FUNCTION.search(text), _JSON_START.search(text)
    if xml and not (start and start.end() < xml.start()):
        return _from_xml(xml[1].strip(), text, xml.end())
    if not start:
        return _from_code(text, names)
    repairs: list[str] = []
    body = text[start.end() :]
    try:
        value, end = DECODER.raw_decode(body)
        alone = not (text[: start.end()] + body[end:]).strip()
    except (ValueError, RecursionError):
        value, alone = decode_json(_JSON_END.sub("", body), repairs), False
    found = _from_envelope(value, names)
    if found:
        if not (expected and alone):
            repairs.insert(0, "took a JSON call from the text")
        found.repairs[:0] = repairs
    return found


def _from_envelope(value: Any, names: list[str]) -> FoundCall | None:
    if isinstance(value, list) and len(value) > 1 and _unwrapped(value) is not value:
        calls = [_from_envelope(item, names) for item in value]
        if calls[0]:
            _refuse_if_split(calls[0], calls)
    value = _unwrapped(value)
    if isinstance(value, RepeatedKeys):
        raise repeated(value)
    name_key = isinstance(value, dict) and next((k for k in ("name", "tool") if k in value), None)
    if name_key:
        for key in _ARGUMENT_KEYS:
            if key in value:
                found = _from_parsed(value[name_key], value[key])
                if isinstance(value[key], str):
                    found.repairs.append("decoded the arguments from a JSON string")
                return found
        if value[name_key] in names:
            rest = {key: item for key, item in value.items() if key != name_key}
            return FoundCall(value[name_key], rest, ["took the arguments from beside the name"])
    if len(names) == 1:
        return FoundCall(names[0], value, ["took bare arguments as a call to the only tool"])
    return None


def _unwrapped(value: Any) -> Any:
    """Models copy the APIs' own layouts, such as {"tool_calls": [{"function": CALL}]}."""
    inner = value
    for key in ("tool_calls", 0, "function", "functionCall", "function_call"):
        if isinstance(inner, list) and key == 0 and inner:
            inner = inner[0]
        elif isinstance(inner, dict) and isinstance(inner.get(key), dict | list):
            inner = inner[key]
    is_call = isinstance(inner, dict) and "name" in inner and inner.keys() & _ARGUMENT_KEYS
    return inner if is_call else value


def _from_xml(name: str, text: str, position: int) -> FoundCall:
    pairs = []
    while parameter := _PARAMETER.match(text, position):
        if "<parameter=" in parameter[2]:
            break
        pairs.append((parameter[1].strip(), parameter[2].strip()))
        position = parameter.end()
    if not _FUNCTION_END.match(text, position):
        raise BadReply("the tool call is incomplete")
    return FoundCall(name, as_object(pairs), ["took an XML call from the text"], untyped=True)
