"""A conversation with the simulated robot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from xiao_hei_vln.conversation.agent import Conversation
from xiao_hei_vln.conversation.requests import Reply
from xiao_hei_vln.detection import Detector
from xiao_hei_vln.episode import EpisodeResult, Session, WorldOptions
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.messages import TextResponse
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


class Said(NamedTuple):
    """`result.answer` is in the scene's frame. `reply` has any objects and picture."""

    result: EpisodeResult
    reply: Reply


class Chat:
    """The robot stays where each turn leaves it, and keeps what it has seen. `close` saves that."""

    def __init__(
        self,
        scene: Scene,
        settings: Settings,
        *,
        faults: str = "none",
        fault_scale: float = 1.0,
        seed: int = 0,
        world: str = "boxes",
        chat_model: BaseChatModel | None = None,
        detector: Detector | None = None,
        listeners: Sequence[Listener] = (),
        record: bool = False,
    ) -> None:
        if settings.responder == "dummy":
            raise InputError("the dummy responder has fixed outputs, and holds no conversation")
        options = WorldOptions(faults, fault_scale, seed, world)
        self.session = Session(
            scene, settings, options, chat_model, detector, listeners, record=record
        )
        assert isinstance(self.session.responder, Responder)
        self._conversation = Conversation(self.session.responder)

    def say(
        self,
        line: str,
        *,
        on_tick: Callable[[float], None] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
        may_drive: bool = True,
    ) -> Said:
        """One turn. `cancelled` is asked at every tick, and has the effect of saying "stop"."""
        talk = self._conversation
        talk.reset()
        result = self.session.play(
            talk,
            line,
            on_tick=on_tick,
            interruption=lambda: "stop" if cancelled() else None,
            may_drive=may_drive,
        )
        talk.responder.save_memory()
        return Said(result, talk.reply or Reply(answer=TextResponse(value="Time ran out.")))

    def close(self) -> None:
        self.session.close()
