"""The parts of a request that it can do without, and which of them a server's error refuses."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from xiao_hei_vln.models.replies import NoReply

_REFUSAL = re.compile(
    r"support|invalid|unknown|unrecogni[sz]ed|unexpected|not (allowed|permitted)|requires"
    r"|requested param|bad request|unprocessable",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Option:
    """`wording` is a pattern for how errors name it. One that `shapes_call` is given up last."""

    name: str
    wording: str
    shapes_call: bool = False

    @classmethod
    def field(cls, name: str) -> Option:
        """An option that errors call by the name of its field."""
        return cls(name, rf"\b{name}\b")


_FORCING = r"tool.?choice|\bforc(ed|ing)\b"
# Replaced by "required".
NAMED_CALL = Option("a named tool_choice", _FORCING, shapes_call=True)
FORCED_CALL = Option(
    "a forced call",
    _FORCING + r"|\bmode\W+ANY\b|\bANY\W+mode|function_?calling_?config|too many states",
    shapes_call=True,
)
# Each of these two replaces the other. Without both, the prompt alone asks for JSON.
TOOLS = Option(
    "tools",
    r"\btools\b|tool (use|call)|tool-call-parser|function calling|--jinja",
    shapes_call=True,
)
SCHEMA = Option(
    "a response schema", r"\b(response_)?format\b|schema|structured|grammar", shapes_call=True
)


def refused_options(
    failure: NoReply, sent: Sequence[Option], *, model: str, guess: bool
) -> list[Option]:
    """Which of the options that were `sent` to leave out of the next try. None, if no try helps.

    That is the first one that the error names. With `guess`, an error that refuses the request
    and names nothing costs all the minor options, or else the next one that shapes the call.
    """
    message = failure.detail.replace(model, "")  # a model may be called "-thinking"
    refuses = bool(_REFUSAL.search(message))
    is_about_request = failure.cause in ("request", "tools") or (
        failure.cause in ("model", "server", "vision") and refuses and not failure.overloaded
    )
    if not is_about_request:
        return []
    named = [option for option in sent if re.search(option.wording, message, re.IGNORECASE)]
    if named or not (guess and refuses and failure.cause == "request"):
        return named[:1]
    return [option for option in sent if not option.shapes_call] or list(sent[:1])
