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
_UNPARSABLE = re.compile(
    r"xml syntax|closed by|end of json|pars(e|ing)\b.{0,40}(tool|input)|tool.{0,20}pars"
    r"|invalid character|unexpected eof|does not match the expected.{0,30}format",
    re.IGNORECASE,
)


def error_text(body: str) -> str:
    """The message in an error body, in any of the providers' layouts."""
    try:
        error = json.loads(body)
    except (ValueError, RecursionError):
        return body
    if isinstance(error, dict):
        error = error.get("error", error)
    if isinstance(error, dict):
        error = error.get("message") or error.get("detail") or body
    return str(error)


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
    if status in _STATUSES:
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
