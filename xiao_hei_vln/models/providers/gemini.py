"""Gemini, through its generateContent API."""

from __future__ import annotations

import re
from typing import Any

from langchain_google_genai import ChatGoogleGenerativeAI

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.models.parsing.repeated_keys import DECODER
from xiao_hei_vln.models.providers.backend import HttpBackend, Prompt
from xiao_hei_vln.models.providers.options import FORCED_CALL, TOOLS, Option
from xiao_hei_vln.models.providers.wire import Endpoint
from xiao_hei_vln.models.receipts import Cause
from xiao_hei_vln.models.replies import Reply
from xiao_hei_vln.settings import Settings

API_ROOT = "https://generativelanguage.googleapis.com"
_TAKES_MINIMAL = re.compile(r"gemini-(3(\.[156])?-flash|flash-lite-latest)")
_TEMPERATURE = Option.field("temperature")


def thinking_options(model: str, budget: int | None) -> list[dict[str, Any]]:
    """Ways to ask for little thinking, least first. The next is tried if the server refuses one."""
    options: list[dict[str, Any]] = [] if budget is None else [{"thinking_budget": budget}]
    if "gemini-2.5" in model:
        options.append({"thinking_budget": 128 if "pro" in model else 0})
    elif _TAKES_MINIMAL.search(model):
        options.append({"thinking_level": "minimal"})
    return [*options, {"thinking_level": "low"}]


class GeminiBackend(HttpBackend):
    def __init__(self, settings: Settings, *, think: bool = False):
        if settings.gemini_api_key is None:
            raise InputError("Gemini needs a key. Set XIAO_HEI_GEMINI_API_KEY or GEMINI_API_KEY")
        url = settings.gemini_base_url or API_ROOT
        super().__init__(settings, Endpoint.parse(url, "GEMINI_BASE_URL"))
        self.name = settings.gemini_model.removeprefix("models/")
        self.requests_per_minute = settings.gemini_rpm
        ways = thinking_options(self.name, settings.gemini_thinking_budget)
        if think:
            ways = [{"thinking_level": "high", "include_thoughts": True}]
        self._thinking = {_thinking_option(way): way for way in ways}
        self._temperature = settings.gemini_temperature
        options: dict[str, Any] = {}
        # Newer clients can be switched to another API from the environment.
        if "use_interactions_api" in ChatGoogleGenerativeAI.model_fields:
            options["use_interactions_api"] = False
        self._chat = ChatGoogleGenerativeAI(
            model=self.name,
            api_key=settings.gemini_api_key,
            base_url=self.endpoint.root,
            additional_headers=self.endpoint.headers,
            vertexai=False,
            # Also sent as the server's deadline, which may not be under 10 s. A question's
            # shorter deadline is therefore kept on our side only.
            timeout=self.timeout,
            max_retries=1,  # counts tries, not retries
            disable_streaming=True,
            cache=False,
            client_args=self.endpoint.client_options(),
            **options,
        )

    def options(self, prompt: Prompt) -> list[Option]:
        thinking = [option for option in self._thinking if option not in prompt.refused][:1]
        temperature = [] if self._temperature is None else [_TEMPERATURE]
        return [*thinking, *temperature, *([] if prompt.in_text else [FORCED_CALL, TOOLS])]

    def bind(self, prompt: Prompt) -> Any:
        fields: dict[str, Any] = {"max_output_tokens": prompt.max_tokens}
        ways = (way for option, way in self._thinking.items() if option not in prompt.refused)
        fields.update(next(ways, {}))
        if self._temperature is not None and _TEMPERATURE not in prompt.refused:
            fields["temperature"] = self._temperature
        if prompt.in_text:
            return self._chat.bind(**fields)
        choice = None if FORCED_CALL in prompt.refused else "any"
        return self._chat.bind_tools(prompt.schemas, tool_choice=choice, **fields)

    def read(self, body: str) -> Reply:
        response = DECODER.decode(body)
        usage = response.get("usageMetadata") or {}
        candidate = (response.get("candidates") or [{}])[0]
        parts = (candidate.get("content") or {}).get("parts") or []
        functions = [part["functionCall"] for part in parts if "functionCall" in part]
        finish = candidate.get("finishReason") or "STOP"
        thoughts, defect = int(usage.get("thoughtsTokenCount") or 0), None
        if blocked := (response.get("promptFeedback") or {}).get("blockReason"):
            defect = f"the prompt was blocked ({blocked})"
        elif finish not in ("STOP", "MAX_TOKENS"):
            defect = f"it ended with {finish}"
        return Reply(
            body,
            calls=[(function.get("name"), function.get("args")) for function in functions],
            text="".join(part.get("text", "") for part in parts if not part.get("thought")),
            reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
            cut_off=finish == "MAX_TOKENS",
            defect=defect,
            refused_call=_refused_call(candidate),
            thinking_tokens=thoughts,
            input_tokens=int(usage.get("promptTokenCount") or 0),
            output_tokens=int(usage.get("candidatesTokenCount") or 0) + thoughts,
            served_model=str(response.get("modelVersion") or "") or None,
        )

    def advice(self, cause: Cause) -> str:
        default = Settings.model_fields["gemini_model"].default
        return {
            "unreachable": f"Check that this machine can reach {self.endpoint.root}.",
            "timeout": "Check the network, or raise XIAO_HEI_GEMINI_TIMEOUT.",
            "key": "Set XIAO_HEI_GEMINI_API_KEY to a valid key from Google AI Studio.",
            "model": f"Set XIAO_HEI_GEMINI_MODEL to a current model, such as {default}.",
            "vision": f"Set XIAO_HEI_GEMINI_MODEL to a model with vision, such as {default}.",
            "rate_limit": "Set XIAO_HEI_GEMINI_RPM to your key's requests a minute, or lower.",
            "quota": "Enable billing or add credit, or wait for tomorrow's quota. "
            f"Of the free tiers, only that of {default} is known to last a round.",
        }.get(cause, "")


def _refused_call(candidate: dict[str, Any]) -> str:
    if candidate.get("finishReason") != "MALFORMED_FUNCTION_CALL":
        return ""
    return str(candidate.get("finishMessage") or "").removeprefix("Malformed function call:")


def _thinking_option(way: dict[str, Any]) -> Option:
    name, value = next(iter(way.items()))
    return Option(f"{name}={value}", "thinking|budget")
