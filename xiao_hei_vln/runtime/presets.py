"""The responders by name. All but `dummy` are presets of the one graph, through the settings."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import (
    NumericalResponse,
    ObjectReferenceResponse,
    Vector3,
    VLMInput,
    VLMOutput,
    Waypoint,
    WaypointPathResponse,
)
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.runtime.runs import SavedRun
from xiao_hei_vln.runtime.view import AgentView
from xiao_hei_vln.settings import Settings, load_settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_FIXED = "A fixed output of the dummy responder, which only checks the wiring."


class DummyResponder:
    """A wiring check with fixed outputs: the count 5, one box, and the waypoint (1, 0)."""

    def __init__(self) -> None:
        self._answered: str | None = None

    def respond(self, snapshot: VLMInput) -> VLMOutput | None:
        question = snapshot.question
        if question is None or question.text == self._answered:
            return None
        self._answered = question.text
        try:
            kind = question.type or parse_question(question.text).kind
        except InputError:
            kind = "numerical"
        if kind == "numerical":
            return NumericalResponse(value=5, rationale=_FIXED)
        if kind == "instruction_following":
            return WaypointPathResponse(waypoints=[Waypoint(x=1.0, y=0.0)], rationale=_FIXED)
        center, size = Vector3(x=1.0, z=0.5), Vector3.of((1, 1, 1))
        return ObjectReferenceResponse(
            label="dummy", object_id=0, center=center, size=size, rationale=_FIXED
        )

    def is_done(self) -> bool:
        return self._answered is not None

    def reset(self) -> None:
        self._answered = None

    def view(self) -> AgentView:
        return AgentView()

    def ingest(self, snapshot: VLMInput) -> None:
        """It keeps no map."""

    def forget_maps(self) -> None:
        """It keeps no map."""

    def start_clock(self, seconds: float) -> None:
        """It answers at once."""

    def resume(self, saved: SavedRun) -> None:
        """It has nothing to take up."""

    def record_in(self, run_dir: Path | None) -> None:
        """It records nothing."""

    def close(self) -> None:
        """It holds nothing open."""


def build_responder(
    settings: Settings | None = None,
    *,
    detector: Detector | None = None,
    chat_model: BaseChatModel | None = None,
    live: bool = False,
    run_dir: Path | None = None,
    record: bool = True,
    listeners: Sequence[Listener] = (),
) -> Responder | DummyResponder:
    """The responder that the settings name. The arguments are those of `Responder`."""
    settings = settings or load_settings()
    if settings.responder == "dummy":
        return DummyResponder()
    return Responder(
        settings,
        detector=detector,
        chat_model=chat_model,
        live=live,
        run_dir=run_dir,
        record=record,
        listeners=listeners,
    )
