"""The settings as they go into an episode's key, by which a sweep is resumed."""

from __future__ import annotations

from typing import Any

from xiao_hei_vln.settings import Settings

# Stored keys were made over these. They never change, whatever becomes of the settings' defaults.
_BASE: dict[str, Any] = {
    "responder": "perception",
    "policy": None,
    "strategy": None,
    "detector": None,
    "vlm_tick_hz": 2.0,
    "vlm_log_dir": None,
    "prompt_dir": None,
    "time_limit": 600.0,
    "exploration_max_seconds": 480.0,
    "camera": "simulator",
    "show_images": None,
    "qwen_vllm_base_url": None,
    "qwen_ollama_base_url": None,
    "qwen_model": None,
    "qwen_timeout": 30.0,
    "qwen_call_mode": "tools",
    "qwen_dtype": "bfloat16",
    "qwen_max_model_len": 4096,
    "qwen_gpu_mem_util": 0.85,
    "qwen_temperature": 0.0,
    "qwen_max_output_tokens": 256,
    "qwen_seed": 0,
    "qwen_image_long_edge": 1280,
    "qwen_max_ticks": 30,
    "gemini_model": "gemini-3.5-flash-lite",
    "gemini_base_url": None,
    "gemini_temperature": None,
    "gemini_max_output_tokens": 2048,
    "gemini_thinking_budget": None,
    "gemini_image_long_edge": 1280,
    "gemini_timeout": 30.0,
    "gemini_rpm": 15.0,
    "perception_base_url": None,
    "perception_model": None,
    "perception_mask_model": None,
    "perception_score_threshold": None,
    "perception_timeout": 60.0,
}
_FOLDERS = {"vlm_log_dir", "perception_cache_dir"}  # They change nothing in an episode.


def keyed_settings(settings: Settings) -> dict[str, Any]:
    """Only what was chosen counts, so that a new setting does not orphan a stored sweep."""
    defaults = Settings.model_construct().public()
    chosen = {name: value for name, value in settings.public().items() if value != defaults[name]}
    return _BASE | {name: value for name, value in chosen.items() if name not in _FOLDERS}
