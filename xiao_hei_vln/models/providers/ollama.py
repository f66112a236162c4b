"""Qwen on Ollama's native chat API."""

from __future__ import annotations

import contextlib
import json
from typing import Any

import httpx
from langchain_ollama import ChatOllama

from xiao_hei_vln.models.parsing.repeated_keys import DECODER
from xiao_hei_vln.models.providers.backend import HttpBackend, Prompt, qwen_key, qwen_sampling
from xiao_hei_vln.models.providers.options import SCHEMA, TOOLS, Option
from xiao_hei_vln.models.providers.wire import Endpoint
from xiao_hei_vln.models.receipts import Cause
from xiao_hei_vln.models.replies import NoReply, Reply, read_error
from xiao_hei_vln.settings import Settings

DEFAULT_MODEL = "qwen3.5:9b"
# Ollama unloads a model after five idle minutes, which is less than one question may take.
KEEP_ALIVE = "30m"
# Loading may take this many times as long as a call.
LOAD_FACTOR = 10
_THINK = Option("think", r"\bthink")


class OllamaBackend(HttpBackend):
    needs_warm_up = True
    has_response_schema = True

    def __init__(self, settings: Settings, *, think: bool = False):
        url = settings.qwen_ollama_base_url or ""
        super().__init__(settings, Endpoint.parse(url, "QWEN_OLLAMA_BASE_URL", qwen_key(settings)))
        self.name = settings.qwen_model or DEFAULT_MODEL
        self.calls_in_text = settings.qwen_call_mode == "json"
        self._settings = settings
        self._served: list[str] = []
        self._has_vision = True
        self._chat = ChatOllama(
            model=self.name,
            base_url=self.endpoint.root,
            reasoning=think,
            keep_alive=KEEP_ALIVE,
            disable_streaming=True,
            cache=False,
            client_kwargs={
                "timeout": self.timeout,  # ChatOllama ignores a `timeout` of its own
                "headers": dict(self.endpoint.headers),
                "auth": _forbid_cutting,
                **self.endpoint.client_options(),
            },
        )

    def warm_up(self) -> None:
        self._served = [str(row.get("name")) for row in self.listed("/api/tags", "models")]
        shown = self.probe("/api/show", {"model": self.name}).body
        with contextlib.suppress(ValueError, LookupError, TypeError):  # old servers do not say
            self._has_vision = "vision" in json.loads(shown)["capabilities"]
        # No prompt means "load". A different context length would make the first call load again.
        options = {"num_ctx": self.context_tokens}
        load = {"model": self.name, "keep_alive": KEEP_ALIVE, "stream": False, "options": options}
        self.fetch("/api/generate", load, LOAD_FACTOR * self.timeout)

    def send(self, prompt: Prompt, seconds: float) -> Reply:
        # Ollama would answer all the same, and the model would make up what it could not see.
        if prompt.images and not self._has_vision:
            raise NoReply("vision", "Ollama lists no vision among the model's capabilities")
        return super().send(prompt, seconds)

    def options(self, prompt: Prompt) -> list[Option]:
        return [SCHEMA if prompt.in_text else TOOLS, _THINK]

    def bind(self, prompt: Prompt) -> Any:
        # A call's options replace the model's, so all of them are given here.
        options = {
            **qwen_sampling(self._settings, prompt),
            "num_ctx": self.context_tokens,
            "num_predict": prompt.max_tokens,
        }
        fields: dict[str, Any] = {"options": options, "stream": False}
        if _THINK in prompt.refused:
            fields["reasoning"] = None
        if not prompt.in_text:
            return self._chat.bind_tools(prompt.schemas, **fields)
        schema = None if SCHEMA in prompt.refused else prompt.call_schema()
        return self._chat.bind(format=schema, **fields)

    def read(self, body: str) -> Reply:
        try:
            chunks = [DECODER.decode(body)]
        except ValueError:  # a proxy that streams all the same
            chunks = [DECODER.decode(line) for line in body.split("\n") if line.strip()]
        last = chunks[-1]
        if last.get("error"):
            return read_error(500, self.scrub.error(json.dumps(last)))
        if int(last.get("prompt_eval_count") or 0) >= self.context_tokens:
            # An Ollama that is too old to know `shift` answers what is left, without a word.
            raise NoReply(
                "context", f"the prompt was cut to {self.context_tokens} tokens", raw=body
            )
        messages = [chunk["message"] for chunk in chunks]
        functions = [call["function"] for part in messages for call in part.get("tool_calls") or []]
        return Reply(
            body,
            calls=[(function.get("name"), function.get("arguments")) for function in functions],
            text="".join(part.get("content") or "" for part in messages),
            reasoning="".join(part.get("thinking") or "" for part in messages),
            cut_off=last.get("done_reason") == "length" or last.get("done") is False,
            input_tokens=int(last.get("prompt_eval_count") or 0),
            output_tokens=int(last.get("eval_count") or 0),
            served_model=str(last.get("model") or "") or None,
        )

    def advice(self, cause: Cause) -> str:
        served = ", ".join(self._served[:8]) or "none"
        return {
            "unreachable": f"Start `ollama serve` at {self.endpoint.root}, "
            "or correct XIAO_HEI_QWEN_OLLAMA_BASE_URL.",
            "timeout": "Check with `ollama ps` that the model fits the GPU, "
            "or raise XIAO_HEI_QWEN_TIMEOUT.",
            "server": "See Ollama's log.",
            "key": "Set XIAO_HEI_QWEN_API_KEY to the key that the server expects.",
            "model": f"Run `ollama pull {self.name}`, or set XIAO_HEI_QWEN_MODEL "
            f"to one that it has: {served}.",
            "tools": f"Use a model with tools, such as {DEFAULT_MODEL}, "
            "or set XIAO_HEI_QWEN_CALL_MODE=json.",
            "vision": f"Use a model with vision, such as {DEFAULT_MODEL}.",
            "context": "Raise XIAO_HEI_QWEN_MAX_MODEL_LEN.",
        }.get(cause, "")


def _forbid_cutting(request: httpx.Request) -> httpx.Request:
    """Have Ollama refuse an oversized prompt, which it would cut to about half of its context.

    Its client has no argument for this, and `auth` is httpx's one hook that may replace a request.
    """
    body = {**json.loads(request.content), "shift": False}
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    return httpx.Request(
        request.method, request.url, headers=headers, json=body, extensions=request.extensions
    )
