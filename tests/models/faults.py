"""Bad replies and outages that real servers have been reported to give, as script steps.

`server.script(FAULTS[name])` spoils the next reply of a ModelServer whose wire is in the fault's
`wires`. Each fault starts from the call that the server would have made, so it suits any tool.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tests.models.servers import WIRES, Outcome
from tests.models.wires import Answer, Raw, Seen, as_xml, error, write
from xiao_hei_vln.models.request import ToolCall


@dataclass(frozen=True)
class Fault:
    """`first` is the status of the spoilt attempt, and `recovers` whether the call still ends well.

    Faults that turn a value into a string leave a call of strings alone, which is then accepted.
    """

    wires: tuple[str, ...]
    first: str
    recovers: bool
    spoil: Callable[[Seen, ToolCall], Outcome]

    def __call__(self, seen: Seen, good: Callable[[], ToolCall]) -> Outcome:
        return self.spoil(seen, good())


FAULTS: dict[str, Fault] = {}
_REPORTED_ON = {"vllm": ("vllm",), "ollama": ("ollama",), "gemini": ("gemini",), "all": WIRES}
_REPORTED_ON["parsing"] = ("ollama", "gemini")  # vLLM is asked to keep the first call only


def _fault(wire: str, first: str, recovers: bool = True) -> Callable[[Any], Any]:
    def register(spoil: Any) -> Any:
        FAULTS[spoil.__name__] = Fault(_REPORTED_ON[wire], first, recovers, spoil)
        return spoil

    return register


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def as_code(call: ToolCall) -> str:
    """A call as Gemini writes it before its server has parsed it."""
    arguments = ", ".join(f"{key}={value!r}" for key, value in call.args.items())
    return f"print(default_api.{call.name}({arguments}))"


def too_many_requests(wire: str, seconds: float | None, quota: str = "PerMinute") -> Raw:
    details: list[dict] = [{"violations": [{"quotaId": f"GenerateRequests{quota}PerProject"}]}]
    if seconds is not None:
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        details.append({"@type": kind, "retryDelay": f"{seconds}s"})
    raw = error(wire, 429, "You exceeded your current quota.", details)
    if seconds is not None and wire != "gemini":
        raw.headers["Retry-After"] = str(seconds)
    return raw


@_fault("all", "repaired")
def parameter_stringified(seen, call):  # vllm-project/vllm#46924
    return ToolCall(call.name, {key: _text(value) for key, value in call.args.items()})


@_fault("vllm", "repaired")
def arguments_double_encoded(seen, call):  # vllm-project/vllm#36032
    return ToolCall(call.name, json.dumps(json.dumps(call.args)))


@_fault("vllm", "repaired")
def xml_after_thinking(seen, call):  # vllm-project/vllm#42021
    return f"I should call {call.name}.\n</think>\n\n{as_xml(call)}"


@_fault("all", "repaired")
def xml_as_text(seen, call):  # QwenLM/qwen-code#10692
    return as_xml(call)


@_fault("vllm", "repaired")
def call_inside_thinking(seen, call):  # vllm-project/vllm#39056
    return Answer(reasoning=f"That settles it.\n{as_xml(call)}")


@_fault("all", "needs_revision")
def required_is_ignored(seen, call):  # vectorize-io/hindsight#1877
    return Answer()


@_fault("vllm", "needs_revision")
def hidden_truncation(seen, call):  # vllm-project/vllm#58228
    return Answer([call], finish="tool_calls", output_tokens=seen.max_tokens)


@_fault("vllm", "needs_revision")
def unterminated_arguments(seen, call):  # vllm-project/vllm#47761
    return ToolCall(call.name, json.dumps(call.args).rstrip('"]}'))


@_fault("all", "needs_revision")
def prose_claims_the_call(seen, call):  # QwenLM/Qwen3#1817
    return f"I have called {call.name}, and it went well."


@_fault("all", "repaired")
def think_tags(seen, call):  # xorbitsai/inference#3647
    return f"<think>\n\n</think>\n\n{json.dumps({'name': call.name, 'arguments': call.args})}"


@_fault("ollama", "needs_revision")
def mismatched_xml(seen, call):  # ollama/ollama#16810, in the middle of a 200
    return Raw(
        200, {"error": "XML syntax error on line 4: element <function> closed by </parameter>"}
    )


@_fault("ollama", "needs_revision")
def json_ends_early(seen, call):  # ollama/ollama#14492
    return error("ollama", 500, "failed to parse JSON: unexpected end of JSON input")


@_fault("ollama", "needs_revision")
def thought_key(seen, call):  # ollama/ollama#17871
    return json.dumps({"thought": "The user wants a tool call."})


@_fault("gemini", "needs_revision")
def malformed_function_call(seen, call):  # vercel/ai#5039
    return Answer(finish="MALFORMED_FUNCTION_CALL")


@_fault("gemini", "failed", recovers=False)
def array_lacks_items(seen, call):  # NousResearch/hermes-agent#71804
    return error("gemini", 400, "function_declarations[0].parameters.items: missing field.")


@_fault("gemini", "failed")
def thinking_level_refused(seen, call):  # earendil-works/pi#9455
    return error("gemini", 400, "Thinking level MINIMAL is not supported for this model.")


@_fault("gemini", "failed", recovers=False)
def signature_missing(seen, call):  # langchain-ai/langchain-google#1364
    return error("gemini", 400, "Function call is missing a thought_signature.")


@_fault("ollama", "repaired")
def array_lacks_its_bracket(seen, call):
    args = {k: _text(v)[:-1] if isinstance(v, list) and v else v for k, v in call.args.items()}
    return ToolCall(call.name, args)


@_fault("ollama", "needs_revision")
def thinking_loop(seen, call):
    return Answer(reasoning="Wait, let me check again. " * 200, output_tokens=seen.max_tokens + 1)


@_fault("all", "repaired")
def code_as_text(seen, call):  # googleapis/js-genai#607
    return f"```tool_code\n{as_code(call)}\n```"


@_fault("gemini", "repaired")
def whole_call_called_malformed(seen, call):
    raw = write(seen, Answer(finish="MALFORMED_FUNCTION_CALL"))
    raw.body["candidates"][0]["finishMessage"] = f"Malformed function call: {as_code(call)}"
    return raw


@_fault("all", "repaired")
def json_as_thinking(seen, call):  # lmstudio-ai/lmstudio-bug-tracker#1971
    return Answer(reasoning=json.dumps({"name": call.name, "arguments": call.args}, indent=1))


@_fault("gemini", "needs_revision")
def prompt_blocked(seen, call):
    return Raw(200, {"promptFeedback": {"blockReason": "OTHER"}})


@_fault("gemini", "needs_revision")
def thinking_spends_the_cap(seen, call):
    return Answer(finish="MAX_TOKENS", output_tokens=seen.max_tokens)


@_fault("vllm", "needs_revision")
def no_choices(seen, call):
    return Raw(200, {"choices": []})


@_fault("vllm", "needs_revision")
def arguments_are_a_list(seen, call):
    return ToolCall(call.name, json.dumps(list(call.args.values())))


@_fault("all", "needs_revision")
def unknown_tool(seen, call):
    return ToolCall("teleport", call.args)


@_fault("all", "needs_revision")
def not_a_number(seen, call):
    return ToolCall(call.name, dict.fromkeys(call.args, float("nan")))


@_fault("parsing", "repaired")
def two_calls(seen, call):
    return Answer([call, call])


@_fault("all", "failed")
def http_429(seen, call):
    return too_many_requests(seen.wire, 0.1)


@_fault("all", "failed")
def http_500(seen, call):
    return error(seen.wire, 500, "Internal server error")


@_fault("all", "failed")
def page_of_html(seen, call):
    return Raw(200, "<html>Sign in to this network</html>", {"Content-Type": "text/html"})


# These two last until the client's timeout, so give it a short one.
@_fault("all", "failed", recovers=False)
def stall(seen, call):
    return Answer([call], delay=600)


@_fault("all", "failed", recovers=False)
def trickle(seen, call):
    raw = write(seen, Answer([call]))
    raw.trickle = 0.1
    return raw
