"""Any LangChain chat model that the user hands us."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from pydantic import SecretStr, ValidationError

from xiao_hei_vln.models.providers.backend import Backend, Prompt
from xiao_hei_vln.models.providers.options import FORCED_CALL, TOOLS, Option
from xiao_hei_vln.models.providers.wire import exchange, failure_of
from xiao_hei_vln.models.replies import NoReply, Reply, read_error
from xiao_hei_vln.models.request import tool_schemas
from xiao_hei_vln.settings import Settings

_CUT_OFF = {"length", "max_tokens"}
_FINISH_KEYS = ("finish_reason", "done_reason", "stop_reason")


class InjectedBackend(Backend):
    """The model keeps its own sampling and reply cap. Time limits and validation are ours."""

    sets_reply_cap = False

    def __init__(self, settings: Settings, chat_model: Any):
        fields = getattr(chat_model, "__dict__", {}).values()
        super().__init__(
            settings, [v.get_secret_value() for v in fields if isinstance(v, SecretStr)]
        )
        if getattr(chat_model, "streaming", False):
            # Streaming closes a cut-off call's JSON, which then passes for a whole one.
            chat_model = chat_model.model_copy(update={"streaming": False})
        self._chat = chat_model
        self.name = str(_first(chat_model, "model_name", "model") or type(chat_model).__name__)
        self._cap = _first(chat_model, "max_tokens", "max_output_tokens", "num_predict")
        if "gemini" in self.name.lower():
            self.family = "gemini"

    def schemas(self, tools: Sequence[BaseTool]) -> list[dict[str, Any]]:
        # Only binding shows whether a model has tools, and the prompt depends on that.
        try:
            self._bind(tools)
        except (NotImplementedError, AttributeError):
            self.calls_in_text = True
        return tool_schemas(tools)

    def options(self, prompt: Prompt) -> list[Option]:
        return [] if prompt.in_text else [FORCED_CALL, TOOLS]

    def send(self, prompt: Prompt, seconds: float) -> Reply:
        def call() -> Any:
            force = FORCED_CALL not in prompt.refused
            model = self._chat if prompt.in_text else self._bind(prompt.tools, force=force)
            return model.invoke(prompt.messages())

        outcome = exchange(call, seconds, self.closed)
        if outcome.error is not None:
            return self._read_exception(outcome.error)
        message = outcome.result
        return self._read(message if isinstance(message, AIMessage) else AIMessage(str(message)))

    def _bind(self, tools: Sequence[BaseTool], *, force: bool = True) -> Any:
        if force:
            with contextlib.suppress(TypeError, ValueError):
                return self._chat.bind_tools(list(tools), tool_choice="any")
        return self._chat.bind_tools(list(tools))

    def _read(self, message: AIMessage) -> Reply:
        calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        metadata = message.response_metadata
        usage: Any = message.usage_metadata or {}
        finish = next((str(metadata[key]) for key in _FINISH_KEYS if metadata.get(key)), "")
        reasoning = str(message.additional_kwargs.get("reasoning_content") or "")
        whole = {
            "content": message.text,
            "reasoning": reasoning,
            "tool_calls": [[call.get("name"), call.get("args")] for call in calls],
            "finish_reason": finish,
        }
        raw = self.scrub.text(json.dumps(whole, default=str))
        clean = json.loads(raw)
        written = usage.get("output_tokens", 0)
        at_cap = isinstance(self._cap, int) and 0 < self._cap <= written
        return Reply(
            raw,
            calls=[(name, args) for name, args in clean["tool_calls"]],
            text=clean["content"],
            reasoning=clean["reasoning"],
            cut_off=at_cap or finish.lower() in _CUT_OFF,
            input_tokens=usage.get("input_tokens", 0),
            output_tokens=written,
            served_model=metadata.get("model_name"),
        )

    def _read_exception(self, error: Exception) -> Reply:
        text = self.scrub.error(f"{type(error).__name__}: {error}")
        if isinstance(error, OutputParserException | ValidationError):
            return Reply(text, defect="the tool call was malformed")
        status = _first(error, "status_code", "code") or _first(error.__cause__, "code")
        if isinstance(status, int) and (status >= 400 or status == -1):
            # Ollama gives -1 to an error in the middle of a reply.
            return read_error(500 if status == -1 else status, text)
        raise NoReply(failure_of(error).cause, text)


def _first(source: Any, *names: str) -> Any:
    return next((value for name in names if (value := getattr(source, name, None))), None)
