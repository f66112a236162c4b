"""The three providers' wire formats: reading a request, its documented rules, writing a reply."""

from __future__ import annotations

import base64
import io
import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from xiao_hei_vln.models.request import ToolCall


@dataclass
class Seen:
    """A request, the same whichever provider it was sent to."""

    wire: str
    model: str
    system: str
    user: str
    tools: dict[str, dict]  # name -> JSON schema of the arguments, with the tool's "description"
    images: list[np.ndarray]  # RGB
    jpegs: list[bytes]
    max_tokens: int
    json_mode: bool
    body: dict
    headers: dict[str, str]

    @property
    def tokens(self) -> int:
        """Three characters a token, and one token per 32 x 32 pixels."""
        tools = "" if self.json_mode else json.dumps(self.body.get("tools", []))
        patches = sum(math.ceil(i.shape[0] / 32) * math.ceil(i.shape[1] / 32) for i in self.images)
        return math.ceil(len(self.system + self.user + tools) / 3) + patches


@dataclass
class Answer:
    """What the model wrote. Like a real server, ours cuts it off at the request's cap."""

    calls: list[ToolCall] = field(default_factory=list)  # on vLLM, `args` may be raw text
    text: str = ""
    reasoning: str = ""
    finish: str | None = None
    output_tokens: int | None = None
    delay: float = 0.0


@dataclass
class Raw:
    """An HTTP response, sent as it is. `trickle` is the pause before each byte of the body."""

    status: int
    body: Any
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0.0
    trickle: float = 0.0


class Violation(Exception):
    """The request breaks one of the provider's rules."""


def error(wire: str, status: int, message: str, details: list | None = None) -> Raw:
    if wire == "ollama":
        return Raw(status, {"error": message})
    if wire == "vllm":
        return Raw(status, {"error": {"message": message, "type": "Error", "code": status}})
    name = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}.get(status)
    fields = {"code": status, "message": message, "status": name or "INTERNAL"}
    return Raw(status, {"error": {**fields, "details": details or []}})


def _need(condition: Any, rule: str) -> None:
    if not condition:
        raise Violation(rule)


def _walk(schema: dict) -> list[dict]:
    children = [*(schema.get("properties") or {}).values(), *schema.get("anyOf", [])]
    children += [schema["items"]] if schema.get("items") else []
    return [schema, *(node for child in children for node in _walk(child))]


def _functions(functions: list[dict]) -> dict[str, dict]:
    tools = {}
    for function in functions:
        schema = function.get("parameters") or function.get("parametersJsonSchema") or {}
        tools[function["name"]] = {**schema, "description": function.get("description", "")}
        for node in _walk(schema):
            _need("$ref" not in node, "a $ref parameter comes back as a string")
            is_array = str(node.get("type")).lower() == "array"
            _need(not is_array or node.get("items"), "an array's items are missing")
    return tools


def _call_schema(schema: dict, system: str) -> dict[str, dict]:
    options = [option["properties"] for option in schema.get("anyOf", [schema])]
    tools = {option["name"]["enum"][0]: option["arguments"] for option in options}
    described = _described(system)
    _need(tools.keys() <= described.keys(), "the model is never shown a response schema")
    return {name: {**tools[name], "description": described[name]["description"]} for name in tools}


def _described(system: str) -> dict[str, dict]:
    """The tools that the system message lists, one a line."""
    lines = re.findall(r'^\{"name":"\w+","description".*', system, re.MULTILINE)
    return _functions([json.loads(line) for line in lines])


def _seen(wire, model, system, user, tools, encoded, cap, json_mode, body, headers) -> Seen:
    jpegs = [base64.urlsafe_b64decode(data + "==") for data in encoded]
    pictures = [Image.open(io.BytesIO(jpeg)) for jpeg in jpegs]
    _need(all(picture.format == "JPEG" for picture in pictures), "images are JPEG")
    _need(tools, "no tool is offered")
    _need(isinstance(cap, int) and cap > 0, "the reply has no cap")
    images = [np.asarray(picture.convert("RGB")) for picture in pictures]
    return Seen(wire, model, system, user, tools, images, jpegs, cap, json_mode, body, headers)


def _system_and_user(body: dict) -> tuple[str, dict]:
    roles = [message["role"] for message in body["messages"]]
    _need(roles in (["system", "user"], ["user"]), "one system message at most, then a user's")
    system = body["messages"][0] if len(roles) == 2 else {"content": ""}
    _need(isinstance(system["content"], str) and not system.get("images"), "system image")
    _need(body.get("stream") is False, "a streamed call hides truncation")
    return system["content"], body["messages"][-1]


def read_vllm(path: str, body: dict, headers: dict, think: bool, full: bool) -> Seen:
    system, message = _system_and_user(body)
    is_off = body.get("chat_template_kwargs") == {"enable_thinking": think}
    _need(is_off or not full, "thinking is not off")
    _need("guided_json" not in body, "guided_json has been removed")
    parts = message["content"]
    parts = [{"type": "text", "text": parts}] if isinstance(parts, str) else parts
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    _need(all(url.startswith("data:image/jpeg;base64,") for url in urls), "images are data URLs")
    if form := body.get("response_format"):
        _need(form["type"] == "json_schema" and form["json_schema"]["name"], "bad response_format")
        _need("tools" not in body, "tools beside a response_format")
        tools = _call_schema(form["json_schema"]["schema"], system)
    else:
        functions = [tool["function"] for tool in body.get("tools", [])]
        _need(_choice(body) != "auto" or not full, "the call is not forced")
        tools = _functions(functions) or _described(system)
    user = "".join(part.get("text", "") for part in parts)
    cap = body.get("max_completion_tokens") or body.get("max_tokens")
    images = [url.partition(",")[2] for url in urls]
    in_text = "tools" not in body
    return _seen("vllm", body["model"], system, user, tools, images, cap, in_text, body, headers)


def _choice(body: dict) -> str:
    choice = body.get("tool_choice", "auto")
    return "named" if isinstance(choice, dict) else choice


def read_ollama(path: str, body: dict, headers: dict, think: bool, full: bool) -> Seen:
    system, message = _system_and_user(body)
    options, form = body.get("options") or {}, body.get("format")
    _need(body.get("think") is think or not full, "omitting `think` leaves it on")
    _need("tool_choice" not in body, "there is no tool_choice")
    _need(options.get("num_ctx"), "without num_ctx, a long prompt is cut unannounced")
    _need(body.get("shift") is False, "unless `shift` is off, a long prompt is cut to half")
    images = message.get("images") or []
    _need(not any(image.startswith("data:") for image in images), "images are bare base64")
    if form:
        tools = _call_schema(form, system)
    else:
        tools = _functions([tool["function"] for tool in body.get("tools") or []])
        for tool in tools.values():
            for name, schema in (tool.get("properties") or {}).items():
                _need(schema.get("type") not in (None, "object"), f"{name} has lost its type")
    user, cap = message["content"], options.get("num_predict")
    tools, in_text = tools or _described(system), not body.get("tools")
    return _seen("ollama", body["model"], system, user, tools, images, cap, in_text, body, headers)


def read_gemini(path: str, body: dict, headers: dict, think: bool, full: bool) -> Seen:
    model = re.search(r"models/([^/:]+):generateContent$", path)[1]
    config = body.get("generationConfig", {})
    thinking = {k.replace("_", "").lower() for k in config.get("thinkingConfig", {})}
    _need(not {"thinkinglevel", "thinkingbudget"} <= thinking, "both a thinking level and budget")
    if re.search(r"gemini-(3\.[78]|3\.1-pro|4)", model):
        minimal = "minimal" in json.dumps(config).lower()
        _need(not minimal, "Thinking level MINIMAL is not supported for this model.")
    _need(float(headers.get("x-server-timeout", 0)) >= 10, "the deadline is under 10 s")
    _need([turn["role"] for turn in body["contents"]] == ["user"], "a replayed turn is unsigned")
    _need(headers.get("x-goog-api-key"), "no key")
    functions = [f for tool in body.get("tools", []) for f in tool["functionDeclarations"]]
    tools = _functions(functions)
    calling = body.get("toolConfig", {}).get("functionCallingConfig", {})
    _need(calling.get("mode") == "ANY" or not full, "the call is not forced")
    _need(set(calling.get("allowedFunctionNames", tools)) <= set(tools), "unknown function allowed")
    parts = body["contents"][0]["parts"]
    system = "".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", []))
    user = "".join(part.get("text", "") for part in parts)
    images = [part["inlineData"]["data"] for part in parts if "inlineData" in part]
    cap = config.get("maxOutputTokens")
    tools, in_text = tools or _described(system), not tools
    return _seen("gemini", model, system, user, tools, images, cap, in_text, body, headers)


# With `full`, the server has refused no option, so a request must force a call and stop thinking.
READERS = {"vllm": read_vllm, "ollama": read_ollama, "gemini": read_gemini}


def _as_text(args: Any) -> str:
    return args if isinstance(args, str) else json.dumps(args)


def _count(written: str) -> int:
    """Qwen and Gemini both spend a whole token on each digit."""
    digits = sum(character.isdigit() for character in written)
    return digits + math.ceil((len(written) - digits) / 3)


def as_xml(call: ToolCall) -> str:
    """A call as Qwen3.5 writes it when no grammar holds it."""
    rows = (f"<parameter={k}>\n{_as_text(value)}\n</parameter>\n" for k, value in call.args.items())
    return f"<tool_call>\n<function={call.name}>\n{''.join(rows)}</function>\n</tool_call>"


def generate(seen: Seen, answer: Answer) -> tuple[str, int, bool]:
    """The text that the model writes for this request, its tokens, and whether it is cut off."""
    calls, form = answer.calls, _choice(seen.body) if seen.wire == "vllm" else None
    if not calls:
        text = answer.text
    elif seen.json_mode:
        text = f'{{"name": "{calls[0].name}", "arguments": {_as_text(calls[0].args)}}}'
    elif form == "required":
        rows = (f'{{"name": "{call.name}", "parameters": {_as_text(call.args)}}}' for call in calls)
        text = f"[{', '.join(rows)}]"
    elif form == "auto" and all(isinstance(call.args, dict) for call in calls):
        text = "\n".join(map(as_xml, calls))
    else:
        text = "".join(_as_text(call.args) for call in calls)
    tokens = answer.output_tokens or _count(text)
    if tokens <= seen.max_tokens:
        return text, tokens, False
    return text[: len(text) * seen.max_tokens // tokens], seen.max_tokens, True


def _cut_by_vllm(seen: Seen, written: str, call: ToolCall) -> list[ToolCall]:
    """What vLLM's parsers make of a call that was cut off. test_real_vllm.py compares them."""
    form = _choice(seen.body)
    if form != "auto":
        return [ToolCall(call.name, written)] if form == "named" else []
    *whole, last = re.findall(r"<parameter=(\w+)>", written)
    rest = written.rpartition(f"<parameter={last}>\n")[2]
    return [ToolCall(call.name, {**{key: call.args[key] for key in whole}, last: rest})]


def write(seen: Seen, answer: Answer) -> Raw:
    calls, text, finish = answer.calls, answer.text, answer.finish
    written, spent, is_cut = generate(seen, answer)
    form = _choice(seen.body)
    if is_cut and calls and seen.wire == "vllm" and not seen.json_mode:
        calls = _cut_by_vllm(seen, written, calls[0])
        finish = "tool_calls" if form == "auto" else "length"
    elif is_cut:
        text, calls, finish = written, [], "MAX_TOKENS" if seen.wire == "gemini" else "length"
    elif seen.json_mode:
        text, calls = written, []

    if seen.wire == "vllm":
        calls = calls if seen.body.get("parallel_tool_calls", True) else calls[:1]
        functions = [{"name": call.name, "arguments": _as_text(call.args)} for call in calls]
        message = {
            "role": "assistant",
            "content": text or (None if form == "auto" else ""),
            "reasoning": answer.reasoning or None,
            "tool_calls": [{"id": "call", "type": "function", "function": f} for f in functions],
        }
        finish = finish or ("tool_calls" if calls and form != "named" else "stop")
        body = {
            "id": "chatcmpl-0",
            "object": "chat.completion",
            "created": 0,
            "model": seen.model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": seen.tokens,
                "completion_tokens": spent,
                "total_tokens": seen.tokens + spent,
            },
        }
    elif seen.wire == "ollama":
        message = {
            "role": "assistant",
            "content": text,
            "thinking": answer.reasoning,
            "tool_calls": [{"function": {"name": c.name, "arguments": c.args}} for c in calls],
        }
        body = {
            "model": seen.model,
            "message": message,
            "done": True,
            "done_reason": finish or "stop",
            "prompt_eval_count": seen.tokens,
            "eval_count": spent,
        }
    else:
        parts = [{"text": answer.reasoning, "thought": True}] if answer.reasoning else []
        parts += [{"text": text}] if text else []
        parts += [
            {"functionCall": {"name": call.name, "args": call.args}, "thoughtSignature": "c2ln"}
            for call in calls
        ]
        content = {"role": "model", "parts": parts} if parts else {}
        body = {
            "candidates": [{"content": content, "finishReason": finish or "STOP"}],
            "usageMetadata": {"promptTokenCount": seen.tokens, "candidatesTokenCount": spent},
            "modelVersion": f"{seen.model}-001",
        }
    return Raw(200, body, delay=answer.delay)
