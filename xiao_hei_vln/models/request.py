"""What is asked of a model, and how much of its context that takes."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

Purpose = Literal["decide", "classify", "name", "boxes"]

CHARACTERS_PER_TOKEN = 3
PATCH_PIXELS = 32
# The most that a retry adds to the user message.
RETRY_CHARACTERS = 300


@dataclass(frozen=True)
class ToolCall:
    name: str
    args: dict[str, Any]


@dataclass(frozen=True)
class Scanned:
    """The entries of a list in a reply's text: how many were `begun`, and how many are `whole`.

    `args` are the arguments of a call that holds the whole ones.
    """

    args: dict[str, Any]
    begun: int
    whole: int


@dataclass(frozen=True, eq=False)
class ModelRequest:
    """One fresh system and user message, to be answered by exactly one call to one of `tools`.

    The tools are offered and validated against, never run. `images` are RGB arrays. `check` sees
    a call that fits its schema, and returns why it is refused, or None. `scan` is for a tool
    that reports a list, which is then read from a reply that is split or cut off as well.
    `is_retry` says that the model has failed at this once, so that its reply is sampled.
    """

    system: str
    user: str
    tools: Sequence[BaseTool]
    images: Sequence[np.ndarray] = field(default=(), repr=False)
    check: Callable[[ToolCall], str | None] | None = None
    purpose: Purpose = "decide"
    scan: Callable[[str], Scanned] | None = None
    is_retry: bool = False


def tool_schemas(tools: Sequence[BaseTool], *, strict: bool | None = None) -> list[dict[str, Any]]:
    """The tools in OpenAI's function format, which all three clients take."""
    from langchain_core.utils.function_calling import convert_to_openai_tool

    return [convert_to_openai_tool(tool, strict=strict) for tool in tools]


def fitted_size(width: int, height: int, long_edge: int | None) -> tuple[int, int]:
    """The size at which an image is sent. Images are never enlarged."""
    scale = min(1.0, long_edge / max(width, height)) if long_edge else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


def text_tokens(text: str) -> int:
    """Outside ASCII a character is about a token, which its extra UTF-8 bytes account for."""
    return math.ceil(len(text.encode(errors="replace")) / CHARACTERS_PER_TOKEN)


def image_tokens(images: Sequence[np.ndarray], long_edge: int | None = None) -> int:
    sizes = (fitted_size(image.shape[1], image.shape[0], long_edge) for image in images)
    return sum(math.ceil(w / PATCH_PIXELS) * math.ceil(h / PATCH_PIXELS) for w, h in sizes)


def estimate_tokens(request: ModelRequest, image_long_edge: int | None = None) -> int:
    """A cautious count of the input: text, tools, images, and room for a retry's error text.

    Add the reply's cap (`ModelClient.output_tokens`) before comparing with the context length.
    """
    tools = json.dumps(tool_schemas(request.tools, strict=True))
    text = request.system + request.user + tools + " " * RETRY_CHARACTERS
    return text_tokens(text) + image_tokens(request.images, image_long_edge)
