"""Xiao Hei: a robot agent that counts, finds and drives as it is told.

These names and `xiao_hei_vln.messages` are the public Python surface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xiao_hei_vln.chat import Chat as Chat
    from xiao_hei_vln.conversation.agent import Conversation as Conversation
    from xiao_hei_vln.detection import Detection as Detection
    from xiao_hei_vln.detection import Detector as Detector
    from xiao_hei_vln.episode import EpisodeResult as EpisodeResult
    from xiao_hei_vln.episode import run_episode as run_episode
    from xiao_hei_vln.errors import InputError as InputError
    from xiao_hei_vln.errors import XiaoHeiError as XiaoHeiError
    from xiao_hei_vln.runtime.presets import build_responder as build_responder
    from xiao_hei_vln.runtime.responder import Responder as Responder
    from xiao_hei_vln.scene_graph import SceneRepresentation as SceneRepresentation
    from xiao_hei_vln.scenes.catalog import open_scene as open_scene
    from xiao_hei_vln.settings import Settings as Settings
    from xiao_hei_vln.settings import load_settings as load_settings

# Imported on first use, so that the sidecar and `--help` do not wait for LangGraph.
_HOMES = {
    "Chat": "chat",
    "Conversation": "conversation.agent",
    "Detection": "detection",
    "Detector": "detection",
    "EpisodeResult": "episode",
    "InputError": "errors",
    "Responder": "runtime.responder",
    "SceneRepresentation": "scene_graph",
    "Settings": "settings",
    "XiaoHeiError": "errors",
    "build_responder": "runtime.presets",
    "load_settings": "settings",
    "open_scene": "scenes.catalog",
    "run_episode": "episode",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
