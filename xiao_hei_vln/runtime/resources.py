"""What a responder opens once and lends to every question: model, detector, prompts, memory."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.messages import ChallengeQuestion
from xiao_hei_vln.mission.clock import Clock
from xiao_hei_vln.mission.observations import Maps, Observations
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.navigation.planner import Body
from xiao_hei_vln.policy.model import Policy
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.runtime.memory import Memory
from xiao_hei_vln.runtime.offline import Offline
from xiao_hei_vln.runtime.recorder import Recorder
from xiao_hei_vln.runtime.runs import RunFolder
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.tools.registry import LOOKING

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from xiao_hei_vln.models.client import ModelClient

_WARM_UP_SECONDS = 300.0


class Resources:
    """The arguments are those of `Responder`. If one part fails to open, the others are closed."""

    def __init__(
        self,
        settings: Settings,
        detector: Detector | None,
        chat_model: BaseChatModel | None,
        listeners: Sequence[Listener],
        offline: Offline | None,
    ) -> None:
        self._settings, self._listeners, self._offline = settings, listeners, offline
        self._prompts, folder = Prompts(settings.prompt_dir), settings.memory_dir
        self.memory = Memory(folder, settings.camera_offset) if folder else None
        with ExitStack() as on_failure:
            on_failure.callback(self.memory.close if self.memory else lambda: None)
            self.model = connect(settings, chat_model, warm_tools=LOOKING)
            on_failure.callback(self.model.close if self.model else lambda: None)
            self.detector = detector or _build_detector(settings, self.model)
            on_failure.pop_all()

    @property
    def shows_images(self) -> bool:
        """Whether a model is shown pictures. Those of the boxes world would mislead it."""
        realistic = self._offline.realistic if self._offline else True
        return realistic if self._settings.show_images is None else self._settings.show_images

    def new_context(
        self,
        question: ChallengeQuestion,
        maps: Maps,
        body: Body,
        folder: RunFolder | None,
        *,
        live: bool,
    ) -> Context:
        """What the graph's nodes are run with for one question, which `folder` records."""
        settings, model, offline = self._settings, self.model, self._offline
        if model and offline:  # that world's time would race far ahead of a server that is loading
            model.allow(_WARM_UP_SECONDS)
            model.wait_ready(_WARM_UP_SECONDS)
        costs = offline.costs if offline else None
        clock = Clock(settings.time_limit, costs, model.allow if model else None)
        listeners, draws_boxes = list(self._listeners), getattr(self.detector, "is_slow", False)
        if folder:
            listeners.insert(0, Recorder(folder, lambda: clock.tick_seconds, settings.secrets()))
        return Context(
            settings=settings,
            detector=self.detector,
            policy=Policy(settings, model, self._prompts, clock, self.shows_images, draws_boxes),
            clock=clock,
            observations=Observations(maps),
            body=body,
            live=live,
            replay=offline.replay if offline else None,
            question=question,
            listeners=listeners,
        )


def _build_detector(settings: Settings, model: ModelClient | None) -> Detector:
    from xiao_hei_vln.models.detection.factory import build_detector

    return build_detector(settings, model)
