"""What the client needs of a provider, and the parts that the providers share."""

from __future__ import annotations

import base64
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import httpx
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.tools import BaseTool

from xiao_hei_vln.models.providers.options import SCHEMA, TOOLS, Option
from xiao_hei_vln.models.providers.vllm_process import DEFAULT_MODEL
from xiao_hei_vln.models.providers.wire import Endpoint, Exchange, exchange, failure_of
from xiao_hei_vln.models.receipts import Cause, SentImage
from xiao_hei_vln.models.replies import NoReply, Reply, read_error, status_in_body
from xiao_hei_vln.models.request import Purpose, tool_schemas
from xiao_hei_vln.models.scrub import Scrubber
from xiao_hei_vln.settings import Settings

PROBE_SECONDS = 5.0
# From Qwen's model card, which warns that greedy decoding can repeat itself without end.
RETRY_TEMPERATURE = 0.7
LONG_REPLY_FACTOR = 3
# A crowded room takes 60 boxes. The picture keeps the other half of a short context.
BOXES_TOKENS_FACTOR, BOXES_CONTEXT_SHARE = 8, 0.5


@dataclass(frozen=True)
class Prompt:
    """One attempt's input, exactly as it is to be sent.

    Attributes:
        in_text: The call is to come as JSON in the text, not through the server's tool parser.
        refused: The options to leave out.
        retries: How many bad replies there have been to this request.
    """

    system: str
    user: str
    tools: Sequence[BaseTool]
    schemas: list[dict[str, Any]]
    images: Sequence[SentImage]
    max_tokens: int
    purpose: Purpose = "decide"
    in_text: bool = False
    refused: frozenset[Option] = frozenset()
    retries: int = 0

    def messages(self) -> list[BaseMessage]:
        """One system message, first and without images, as Qwen's template demands."""
        parts: list[Any] = []
        for image in self.images:
            url = f"data:image/jpeg;base64,{base64.b64encode(image.jpeg).decode()}"
            parts.append({"type": "image_url", "image_url": {"url": url}})
        user = HumanMessage([*parts, {"type": "text", "text": self.user}] if parts else self.user)
        return [SystemMessage(self.system), user] if self.system else [user]

    def call_schema(self) -> dict[str, Any]:
        """A JSON schema that allows exactly one call, for servers that parse no tools."""
        options = [
            {
                "type": "object",
                "properties": {
                    "name": {"type": "string", "enum": [tool["function"]["name"]]},
                    "arguments": tool["function"]["parameters"],
                },
                "required": ["name", "arguments"],
                "additionalProperties": False,
            }
            for tool in self.schemas
        ]
        return options[0] if len(options) == 1 else {"anyOf": options}


def describe_tools(tools: Sequence[BaseTool]) -> str:
    """The tools as prompt text. A response schema constrains the model, but is not shown to it."""
    lines = [json.dumps(tool["function"], separators=(",", ":")) for tool in tool_schemas(tools)]
    return "\n".join(
        ['\n\nReply only with JSON: {"name": TOOL, "arguments": {...}}. Tools:', *lines]
    )


class Backend(ABC):
    """One way of reaching a model. The limits are Qwen's unless a subclass says otherwise."""

    name: str
    family = "qwen"
    needs_warm_up = False
    # JSON in the text is preferred to the server's tool parser.
    calls_in_text = False
    has_response_schema = False
    sets_reply_cap = True
    requests_per_minute: float | None = None

    def __init__(self, settings: Settings, secrets: Sequence[str] = ()):
        self.scrub = Scrubber([*settings.secrets(), *secrets])
        self.closed = threading.Event()
        self.timeout = settings.qwen_timeout
        self.context_tokens = settings.qwen_max_model_len
        self.image_long_edge = settings.qwen_image_long_edge
        self.max_output_tokens = settings.qwen_max_output_tokens
        if settings.provider == "gemini":
            self.family = "gemini"
            self.timeout = settings.gemini_timeout
            self.context_tokens = 1_000_000
            self.image_long_edge = settings.gemini_image_long_edge
            self.max_output_tokens = settings.gemini_max_output_tokens

    @abstractmethod
    def send(self, prompt: Prompt, seconds: float) -> Reply:
        """Ask once, taking at most `seconds`. Raises NoReply."""

    def schemas(self, tools: Sequence[BaseTool]) -> list[dict[str, Any]]:
        return tool_schemas(tools)

    def options(self, prompt: Prompt) -> list[Option]:
        """What this prompt's request can do without. An error is matched against them in order."""
        return []

    def in_text(self, refused: frozenset[Option]) -> bool:
        return TOOLS in refused or (self.calls_in_text and SCHEMA not in refused)

    def output_tokens(self, purpose: Purpose) -> int:
        if purpose == "boxes":
            roomy = self.max_output_tokens * (
                BOXES_TOKENS_FACTOR if self.family == "qwen" else LONG_REPLY_FACTOR
            )
            return max(
                min(roomy, int(BOXES_CONTEXT_SHARE * self.context_tokens)), self.max_output_tokens
            )
        long = purpose != "decide" and self.family == "qwen"
        return self.max_output_tokens * (LONG_REPLY_FACTOR if long else 1)

    def warm_up(self) -> None:
        """Try once to get the server ready. Raises NoReply if it is not."""
        return

    def has_died(self) -> bool:
        """Whether a server that was ready is known to have ended, and needs warming up again."""
        return False

    def is_gone(self) -> bool:
        """Whether it is certain that no server of ours runs, or ever will again."""
        return False

    def advice(self, cause: Cause) -> str:
        """What the user can do about a failure."""
        return ""

    def close(self) -> None:
        self.closed.set()


class MissingBackend(Backend):
    """In place of a model that has no key or no server, so that each receipt says why."""

    needs_warm_up = True

    def __init__(self, settings: Settings, reason: str):
        super().__init__(settings)
        self.name = settings.provider.capitalize()
        if settings.provider == "qwen":  # its name decides the pictures, and so an estimate's size
            self.name = settings.qwen_model or DEFAULT_MODEL
        self._reason = reason

    def warm_up(self) -> None:
        raise NoReply("setup", self._reason)

    def send(self, prompt: Prompt, seconds: float) -> Reply:
        raise NoReply("setup", self._reason)

    def is_gone(self) -> bool:
        return True


class HttpBackend(Backend):
    """A provider whose replies are read from the wire, since its client would alter them."""

    def __init__(self, settings: Settings, endpoint: Endpoint):
        super().__init__(settings, endpoint.secrets)
        self.endpoint = endpoint

    @abstractmethod
    def bind(self, prompt: Prompt) -> Any:
        """The LangChain model, bound to this prompt's tools and limits."""

    @abstractmethod
    def read(self, body: str) -> Reply:
        """A successful response's body as a reply."""

    def send(self, prompt: Prompt, seconds: float) -> Reply:
        outcome = self._exchange(lambda: self.bind(prompt).invoke(prompt.messages()), seconds)
        failed = outcome.status and outcome.status >= 300
        if status := outcome.status if failed else status_in_body(outcome.body):
            return read_error(status, self.scrub.error(outcome.body), outcome.retry_after)
        body = self.scrub.text(outcome.body)
        try:
            return self.read(body)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            detail = f"the response is not in this API's format: {body}"
            raise NoReply("server", detail, raw=body) from None

    def fetch(self, path: str, payload: Any = None, seconds: float | None = None) -> Exchange:
        """A plain GET, or a POST of `payload`, for the routes that LangChain does not cover."""

        def call() -> None:
            with httpx.Client(**self.endpoint.client_options()) as http:
                method, url = "GET" if payload is None else "POST", self.endpoint.root + path
                http.request(method, url, json=payload, headers=self.endpoint.headers)

        return self._exchange(call, seconds or PROBE_SECONDS)

    def probe(self, path: str, payload: Any = None, seconds: float | None = None) -> Exchange:
        """`fetch` for a route that calls can do without. If it is slow, the response is empty."""
        try:
            return self.fetch(path, payload, seconds)
        except NoReply as failure:
            if failure.cause != "timeout":
                raise
            return Exchange(0.0)

    def listed(self, path: str, key: str) -> list[dict[str, Any]]:
        """The models that the server lists. Some gateways list none, and serve all the same."""
        try:
            outcome = self.fetch(path)
        except NoReply as failure:
            if failure.cause != "timeout":
                raise
            # A gateway may ask each of its providers first. A server that is stuck fails here too.
            self.fetch("/", seconds=PROBE_SECONDS / 5)
            outcome = self.probe(path, seconds=self.timeout)
        if outcome.status in (502, 503, 504):
            raise NoReply("warming", f"the server is still loading (HTTP {outcome.status})")
        if outcome.status in (401, 403):
            read_error(outcome.status, outcome.body)
        try:
            return [row for row in json.loads(outcome.body)[key] if isinstance(row, dict)]
        except (ValueError, LookupError, TypeError):
            return []

    def _exchange(self, call: Callable[[], Any], seconds: float) -> Exchange:
        outcome = exchange(call, seconds, self.closed)
        if outcome.status is None:
            raise failure_of(outcome.error)
        return outcome


def qwen_sampling(settings: Settings, prompt: Prompt) -> dict[str, float]:
    """Greedy by default. Otherwise, and on a retry, what Qwen's card gives for thinking off."""
    temperature = settings.qwen_temperature or (RETRY_TEMPERATURE if prompt.retries else 0.0)
    sampling = {"temperature": temperature, "seed": settings.qwen_seed + prompt.retries}
    if temperature == 0:
        return {**sampling, "presence_penalty": 0.0}
    # A list of boxes has to repeat its labels and digits.
    penalty = 0.0 if prompt.purpose == "boxes" else 1.5
    return {**sampling, "top_p": 0.8, "top_k": 20, "min_p": 0.0, "presence_penalty": penalty}


def qwen_key(settings: Settings) -> str | None:
    return settings.qwen_api_key.get_secret_value() if settings.qwen_api_key else None
