"""What comes back from any backend: a reply, or the reason why there is none."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from xiao_hei_vln.models.receipts import Cause


@dataclass
class Reply:
    """The model's output, unjudged. Arguments are as they came: an object, or text."""

    raw: str
    calls: list[tuple[Any, Any]] = field(default_factory=list)
    text: str = ""
    reasoning: str = ""
    cut_off: bool = False
    # Set when the server could make nothing of what the model wrote, or withheld it.
    defect: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    served_model: str | None = None
    # The text of the call that `defect` is about, where the server quotes it.
    refused_call: str = ""
    # Gemini counts its thinking, and does not show it.
    thinking_tokens: int = 0

    @property
    def has_thinking(self) -> bool:
        tagged = re.match(r"\s*<think>\s*(?!</think>)\S", self.text)
        return bool(self.reasoning.strip() or self.thinking_tokens or tagged)

    @property
    def is_withheld(self) -> bool:
        """It was cut off, and the server's tool parser has kept nothing of it."""
        return self.cut_off and not (self.calls or self.text.strip() or self.has_thinking)

    @property
    def cut_off_thinking(self) -> bool:
        """The token limit came before any answer had begun."""
        answer = self.text.partition("</think>")[2] if "<think>" in self.text else self.text
        return self.cut_off and self.has_thinking and not (self.calls or answer.strip())


class NoReply(Exception):
    """The model could not be asked. `delay` is how long the server told us to wait."""

    def __init__(
        self,
        cause: Cause,
        detail: str,
        *,
        raw: str = "",
        delay: float | None = None,
        overloaded: bool = False,
    ):
        super().__init__(detail)
        self.cause: Cause = cause
        self.detail = detail
        self.raw = raw
        self.delay = delay
        self.overloaded = overloaded


# Servers disagree on status codes (a bad Gemini key is a 400, and llama-server answers an image
# that it cannot see with a 500), so the wording is read first.
_WORDINGS: tuple[tuple[Cause, str], ...] = (
    ("key", r"api[ _]key.{0,40}(not valid|invalid|expired)|(invalid|incorrect) api[ _]key"),
    ("tools", r"tool-call-parser|enable-auto-tool-choice|not support tools|--jinja"),
    ("context", r"(maximum|available|model's) (context|model) (length|size)|input token count"),
    ("context", r"exceeds? (the )?context|prompt (is )?(too long|longer than)"),
    ("vision", r"multi-?modal|mmproj|\bvision\b|image input|at most \d+ image|support images?"),
)
_STATUSES: dict[int, Cause] = {401: "key", 402: "quota", 403: "key", 404: "model", 408: "timeout"}
_OVERLOADED = (502, 503, 504, 529)
# A 429 that no wait within a question will clear. Every 429 of Gemini's mentions billing.
_SPENT = re.compile(
    r"PerDay|per day|credits? (are|is) depleted|insufficient[_ ](quota|credit|balance)"
    r"|spend(ing)? (cap|limit)|limit: 0\b",
    re.IGNORECASE,
)
# For an error that has a name in place of a number.
_CODE_WORDS = (
    (429, r"rate.?limit|too many requests|throttl|resource.exhausted|quota"),
    (503, r"overloaded|unavailable"),
    (401, r"unauthori[sz]ed|authenticat|invalid.?api.?key"),
    (404, r"model.not.found"),
    (400, r"invalid.?(request|param|argument)"),
)
_UNPARSABLE = re.compile(
    r"xml syntax|closed by|end of json|pars(e|ing)\b.{0,40}(tool|input)|tool.{0,20}pars"
    r"|invalid character|unexpected eof|does not match the expected.{0,30}format",
    re.IGNORECASE,
)


def error_text(body: str) -> str:
    """The message in an error body, in any of the providers' layouts."""
    error = _error_in(body) or _decoded(body)
    if not isinstance(error, dict):
        return error if isinstance(error, str) else body
    # A gateway's own message may say no more than that its provider failed.
    upstream = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None
    message = str(error.get("message") or error.get("detail") or body)
    extras = (str(extra) for extra in (error.get("param"), upstream) if extra)
    return ": ".join([message, *(extra for extra in extras if extra not in message)])


def status_in_body(body: str) -> int | None:
    """The HTTP status that an error inside a successful response stands for, if there is one.

    A gateway has sent its 200 by the time that its provider refuses.
    """
    if not (error := _error_in(body)):
        return None
    fields = error if isinstance(error, dict) else {}
    for name in ("code", "status", "status_code"):
        if re.fullmatch(r"[45]\d\d", str(fields.get(name))):
            return int(fields[name])
    text = json.dumps(error)
    return next((code for code, words in _CODE_WORDS if re.search(words, text, re.I)), 500)


def _error_in(body: str) -> Any:
    """The error that a body holds, as an object or as text."""
    response = _decoded(body)
    if isinstance(response, list) and response:
        response = response[0]
    if not isinstance(response, dict):
        return None
    choices = response.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    if isinstance(choice, dict):
        if choice.get("finish_reason") in ("error", "abort"):
            return choice.get("error") or response.get("error") or "the reply was broken off"
        return choice.get("error") or response.get("error")
    is_flat = isinstance(response.get("message"), str) and response.get("code")
    return response.get("error") or (response if is_flat else None)


def _decoded(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def read_error(status: int, body: str, retry_after: str | None = None) -> Reply:
    """A reply, if the error only says that the model's output could not be parsed.

    Raises:
        NoReply: for every other error.
    """
    message = error_text(body)
    detail = f"HTTP {status}: {message}"
    if status == 429:
        limit: Cause = "quota" if _SPENT.search(body) else "rate_limit"
        raise NoReply(limit, detail, raw=body, delay=_delay(body, retry_after))
    if status == 500 and _UNPARSABLE.search(message):
        return Reply(body, defect="the tool call was malformed")
    # A gateway's 404 may mean that no provider of a model that it lists takes such a request.
    is_unrouted = status == 404 and re.search(r"support|requested param", message, re.IGNORECASE)
    if status in _STATUSES and not (is_unrouted and "generateContent" not in message):
        raise NoReply(_STATUSES[status], detail, raw=body)
    for cause, wording in _WORDINGS:
        if re.search(wording, message, re.IGNORECASE):
            raise NoReply(cause, detail, raw=body)
    if status in _OVERLOADED:
        raise NoReply("server", detail, raw=body, delay=_delay(body, retry_after), overloaded=True)
    raise NoReply("server" if status >= 500 else "request", detail, raw=body)


def _delay(body: str, retry_after: str | None) -> float | None:
    found = re.search(r"""retryDelay["']:\s*["'](\d+(?:\.\d+)?)s""", body)
    found = found or re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*", retry_after or "")
    return float(found[1]) if found else None
