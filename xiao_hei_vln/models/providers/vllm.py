"""Qwen on an OpenAI-compatible server: vLLM, llama-server, or a gateway."""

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

from xiao_hei_vln.models.parsing.repeated_keys import DECODER
from xiao_hei_vln.models.providers.backend import HttpBackend, Prompt, qwen_key, qwen_sampling
from xiao_hei_vln.models.providers.options import FORCED_CALL, NAMED_CALL, SCHEMA, TOOLS, Option
from xiao_hei_vln.models.providers.vllm_process import DEFAULT_MODEL, PARSER_FLAGS, VllmProcess
from xiao_hei_vln.models.providers.wire import Endpoint
from xiao_hei_vln.models.receipts import Cause
from xiao_hei_vln.models.replies import NoReply, Reply
from xiao_hei_vln.models.request import tool_schemas
from xiao_hei_vln.settings import Settings

log = logging.getLogger(__name__)

HEALTH_SECONDS = 2.0
_STRICT = Option.field("strict")
_ONE_CALL = Option.field("parallel_tool_calls")
# Replaced by max_tokens.
_COMPLETION_CAP = Option.field("max_completion_tokens")
# vLLM and llama-server take the second, and hosted Qwen the first.
_THINKING = Option("enable_thinking", "thinking")
_TEMPLATE = Option("chat_template_kwargs", "chat.template|thinking")


class VllmBackend(HttpBackend):
    needs_warm_up = True
    has_response_schema = True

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
        self._software = ""  # "vllm" or "llamacpp", if the server says so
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
        owners = {str(row.get("owned_by")) for row in rows}
        self._software = "vllm" if self._process else min(owners & {"vllm", "llamacpp"}, default="")
        # A gateway's /health may send a paid request to each model behind it.
        if self._software and self.probe("/health", seconds=HEALTH_SECONDS).status == 503:
            raise NoReply("warming", "the server's engine is not running (HTTP 503)")
        if self._software == "vllm" and self._settings.qwen_call_mode is None:
            # vLLM holds a forced call to JSON, while Qwen's template tells the model to write XML.
            self.calls_in_text = True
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
                properties = json.loads(self.probe("/props").body)
                tokens = properties["default_generation_settings"]["n_ctx"]
        return tokens if isinstance(tokens, int) and tokens > 0 else None

    def has_died(self) -> bool:
        return self._process is not None and not self._process.is_running()

    def is_gone(self) -> bool:
        return self._process is not None and self._process.is_gone

    def schemas(self, tools: Sequence[BaseTool]) -> list[dict[str, Any]]:
        # Releases of vLLM after 0.19 constrain the arguments of strict tools only.
        return tool_schemas(tools, strict=True)

    def options(self, prompt: Prompt) -> list[Option]:
        minor = [_THINKING, _TEMPLATE, _COMPLETION_CAP]
        minor += map(Option.field, qwen_sampling(self._settings, prompt))
        if prompt.in_text:
            return [_STRICT, SCHEMA, *minor]
        named = [NAMED_CALL] if self._names_call(prompt) else []
        return [_STRICT, _ONE_CALL, *named, FORCED_CALL, TOOLS, *minor]

    def bind(self, prompt: Prompt) -> Any:
        # All in the body, since the client would rename the cap, and raise on a cut-off reply.
        cap = "max_tokens" if _COMPLETION_CAP in prompt.refused else _COMPLETION_CAP.name
        body = {
            cap: prompt.max_tokens,
            **qwen_sampling(self._settings, prompt),
            _THINKING.name: self._think,
            _TEMPLATE.name: {"enable_thinking": self._think},
            **(self._schema_fields(prompt) if prompt.in_text else self._tool_fields(prompt)),
        }
        for option in prompt.refused:
            body.pop(option.name, None)
        return self._chat.bind(model=self.name, extra_body=body)

    def _schema_fields(self, prompt: Prompt) -> dict[str, Any]:
        if SCHEMA in prompt.refused:
            return {}
        schema = {"name": "tool_call", "schema": prompt.call_schema()}
        strict = {} if _STRICT in prompt.refused else {"strict": True}
        return {"response_format": {"type": "json_schema", "json_schema": schema | strict}}

    def _tool_fields(self, prompt: Prompt) -> dict[str, Any]:
        is_strict = _STRICT not in prompt.refused
        fields: dict[str, Any] = {
            "tools": prompt.schemas if is_strict else tool_schemas(prompt.tools)
        }
        if self._names_call(prompt):
            fields["tool_choice"] = {"type": "function", "function": {"name": prompt.tools[0].name}}
        elif FORCED_CALL not in prompt.refused:
            fields["tool_choice"] = "required"
        if prompt.purpose != "boxes":  # vLLM would drop all calls but the first, boxes and all
            fields[_ONE_CALL.name] = False
        return fields

    def _names_call(self, prompt: Prompt) -> bool:
        """Under "required", vLLM returns nothing of a cut-off reply. llama-server takes no name."""
        takes_name = self._software != "llamacpp" and not {NAMED_CALL, FORCED_CALL} & prompt.refused
        return takes_name and len(prompt.tools) == 1

    def read(self, body: str) -> Reply:
        response = DECODER.decode(body)
        choice = (response["choices"] or [{}])[0]
        message, usage = choice.get("message") or {}, response.get("usage") or {}
        finish = choice.get("finish_reason")
        functions = [call.get("function") or {} for call in message.get("tool_calls") or []]
        return Reply(
            body,
            calls=[(function.get("name"), function.get("arguments")) for function in functions],
            text=str(message.get("content") or ""),
            reasoning=str(message.get("reasoning") or message.get("reasoning_content") or ""),
            cut_off=finish == "length",
            defect="the server's filter withheld it" if finish == "content_filter" else None,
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
