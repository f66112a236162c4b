"""From the settings to a model client."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

    from xiao_hei_vln.models.client import ModelClient
    from xiao_hei_vln.models.providers.backend import Backend

log = logging.getLogger(__name__)


def connect(
    settings: Settings,
    chat_model: BaseChatModel | None = None,
    *,
    warm_tools: Sequence[BaseTool] = (),
    think: bool = False,
) -> ModelClient | None:
    """The model that the settings name, or `chat_model` if given. None means the rules decide.

    This does not wait for the server: warm-up goes on in the background. A server that has only
    just started is shown `warm_tools` once before it counts as ready. `think` is for diagnosis.

    Raises:
        InputError: if a key or a server is missing. The message says what to set. With
            `settings.fallback` that is logged instead, and the client is down.
    """
    if chat_model is None and settings.provider == "rules":
        return None
    from xiao_hei_vln.models.client import ModelClient

    try:
        backend = _backend(settings, chat_model, think)
    except InputError as error:
        if not settings.fallback:
            raise
        from xiao_hei_vln.models.providers.backend import MissingBackend

        log.error("Going on without the model, so the rules decide. %s", error)
        backend = MissingBackend(settings, str(error))
    return ModelClient(backend, warm_tools)


def _backend(settings: Settings, chat_model: BaseChatModel | None, think: bool) -> Backend:
    # Each provider's library takes seconds to import, so only the chosen one is.
    if chat_model is not None:
        from xiao_hei_vln.models.providers.injected import InjectedBackend

        return InjectedBackend(settings, chat_model)

    key = settings.gemini_api_key if settings.provider == "gemini" else settings.qwen_api_key
    if key and not (key.get_secret_value().isascii() and key.get_secret_value().isprintable()):
        name = f"XIAO_HEI_{settings.provider.upper()}_API_KEY"
        raise InputError(f"{name}: holds a line break or a character that is not ASCII")

    if settings.provider == "gemini":
        from xiao_hei_vln.models.providers.gemini import GeminiBackend

        return GeminiBackend(settings, think=think)
    if settings.qwen_ollama_base_url:
        from xiao_hei_vln.models.providers.ollama import OllamaBackend

        if settings.qwen_vllm_base_url:
            log.warning("Both Qwen base URLs are set. XIAO_HEI_QWEN_OLLAMA_BASE_URL is used.")
        return OllamaBackend(settings, think=think)
    from xiao_hei_vln.models.providers.vllm import VllmBackend

    return VllmBackend(settings, think=think)
