"""Qwen on an OpenAI-compatible server: vLLM, or llama-server."""

from __future__ import annotations

import contextlib
import json
import logging
from collections.abc import Sequence
from typing import Any

import openai
from langchain_core.tools import BaseTool
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from xiao_hei_vln.models.backend import HttpBackend, Prompt, qwen_key, qwen_sampling
from xiao_hei_vln.models.receipts import Cause
from xiao_hei_vln.models.replies import NoReply, Reply, read_error
from xiao_hei_vln.models.request import tool_schemas
from xiao_hei_vln.models.vllm_process import DEFAULT_MODEL, PARSER_FLAGS, VllmProcess
from xiao_hei_vln.models.wire import Endpoint
from xiao_hei_vln.settings import Settings

log = logging.getLogger(__name__)


class VllmBackend(HttpBackend):
    needs_warm_up = True

    def __init__(self, settings: Settings, *, think: bool = False):
        self._process = None
        if not (url := settings.qwen_vllm_base_url):
            self._process = VllmProcess(settings)
            url = self._process.url
        super().__init__(settings, Endpoint.parse(url, "QWEN_VLLM_BASE_URL", qwen_key(settings)))
        self.name = settings.qwen_model or DEFAULT_MODEL
        self.calls_in_text = settings.qwen_call_mode == "json"
        self._settings = settings
        self._think = think
        self._served: list[str] = []
        self._http = openai.DefaultHttpxClient(**self.endpoint.client_options())
        self._chat = ChatOpenAI(
            model=self.name,
            base_url=f"{self.endpoint.root}/v1",
            # Never None, or the client would send the user's OPENAI_API_KEY to this server.
            api_key=settings.qwen_api_key or SecretStr("EMPTY"),
            default_headers=self.endpoint.headers,
            timeout=self.timeout,
            max_retries=0,
            disable_streaming=True,
            use_responses_api=False,
            cache=False,
            http_client=self._http,
            # Never used, but one made by default would be cached for the life of the process.
            http_async_client=openai.DefaultAsyncHttpxClient(**self.endpoint.client_options()),
        )

    def warm_up(self) -> None:
        if self._process and (ending := self._process.ending()):
            if self._process.restart():
                log.warning("Starting vLLM again, since %s", self.scrub.message(ending))
            raise NoReply("server", ending)
        try:
            rows = self.listed("/v1/models", "data")
        except NoReply as failure:
            if self._process and failure.cause in ("unreachable", "timeout"):
                raise NoReply("warming", "vllm serve is still loading the model") from None
            raise
        if self.fetch("/health").status == 503:
            raise NoReply("warming", "the server's engine is not running (HTTP 503)")
        self._served = [str(row.get("id")) for row in rows]
        if not self._settings.qwen_model and DEFAULT_MODEL not in self._served:
            if len(self._served) > 1:
                raise NoReply("model", f"the server lists {len(self._served)} models")
            self.name = next(iter(self._served), DEFAULT_MODEL)
        for row in (row for row in rows if row.get("id") == self.name):
            if reported := self._reported_context(row):
                is_capped = "qwen_max_model_len" in self._settings.model_fields_set
                self.context_tokens = min(self.context_tokens, reported) if is_capped else reported

    def _reported_context(self, row: dict[str, Any]) -> int | None:
        """vLLM lists it with the model, and llama-server under /props."""
        tokens = row.get("max_model_len")
        if tokens is None and row.get("owned_by") == "llamacpp":
            with contextlib.suppress(ValueError, LookupError, TypeError):
                tokens = json.loads(self.fetch("/props").body)["default_generation_settings"][
                    "n_ctx"
                ]
        return tokens if isinstance(tokens, int) and tokens > 0 else None

    def has_died(self) -> bool:
        return self._process is not None and not self._process.is_running()

    def schemas(self, tools: Sequence[BaseTool]) -> list[dict[str, Any]]:
        # Without `strict`, vLLM constrains the call's envelope but not its arguments.
        return tool_schemas(tools, strict=True)

    def bind(self, prompt: Prompt) -> Any:
        options: dict[str, Any] = {"model": self.name, "max_tokens": prompt.max_tokens}
        body: dict[str, Any] = {
            **qwen_sampling(self._settings, prompt.purpose),
            "chat_template_kwargs": {"enable_thinking": self._think},
        }
        if self.calls_in_text:
            # In the body, since the client's own response_format raises on a cut-off reply.
            schema = {"name": "tool_call", "schema": prompt.call_schema(), "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
            return self._chat.bind(extra_body=body, **options)
        return self._chat.bind_tools(
            prompt.schemas, tool_choice="any", parallel_tool_calls=False, extra_body=body, **options
        )

    def read(self, body: str) -> Reply:
        response = json.loads(body)
        if response.get("error"):
            return read_error(500, self.scrub.error(body))
        choice = (response["choices"] or [{}])[0]
        message, usage = choice.get("message") or {}, response.get("usage") or {}
        functions = [call.get("function") or {} for call in message.get("tool_calls") or []]
        return Reply(
            body,
            calls=[(function.get("name"), function.get("arguments")) for function in functions],
            text=str(message.get("content") or ""),
            reasoning=str(message.get("reasoning") or message.get("reasoning_content") or ""),
            cut_off=choice.get("finish_reason") == "length",
            input_tokens=int(usage.get("prompt_tokens") or 0),
            output_tokens=int(usage.get("completion_tokens") or 0),
            served_model=str(response.get("model") or "") or None,
        )

    def advice(self, cause: Cause) -> str:
        if self._process and cause in ("unreachable", "server", "warming"):
            return f"Its log is {self._process.log_path}."
        model = "Check XIAO_HEI_QWEN_VLLM_BASE_URL and XIAO_HEI_QWEN_MODEL."
        if self._served:
            model = f"Set XIAO_HEI_QWEN_MODEL to one that it serves: {', '.join(self._served[:8])}."
        return {
            "unreachable": f"Start the server at {self.endpoint.root}, "
            "or correct XIAO_HEI_QWEN_VLLM_BASE_URL.",
            "timeout": "Check the server's load, or raise XIAO_HEI_QWEN_TIMEOUT.",
            "server": "See the server's log.",
            "key": "Set XIAO_HEI_QWEN_API_KEY to the server's --api-key.",
            "model": model,
            "tools": f"Start vLLM with {' '.join(PARSER_FLAGS)} (llama-server with --jinja), "
            "or set XIAO_HEI_QWEN_CALL_MODE=json.",
            "vision": f"Serve a vision model such as {DEFAULT_MODEL}, and allow images in "
            "--limit-mm-per-prompt (llama-server needs --mmproj).",
            "context": "Set XIAO_HEI_QWEN_MAX_MODEL_LEN to the server's context length, "
            "which should be at least 4096.",
        }.get(cause, "")

    def close(self) -> None:
        super().close()
        self._http.close()
        if self._process:
            self._process.stop()
