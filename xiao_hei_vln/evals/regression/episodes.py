"""A simulated episode with a model, kept as its replies so that it replays with no model."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field, ValidationError

from xiao_hei_vln.episode import EpisodeResult, run_episode
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.answers import clean_answer
from xiao_hei_vln.evals.core.jsonl import Problems, read_rows
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.evals.regression.points import check_version, first_problem
from xiao_hei_vln.evals.regression.promote import read_decisions
from xiao_hei_vln.files import read_text
from xiao_hei_vln.messages import QuestionType
from xiao_hei_vln.models.detection.box_replies import TOOL
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.runtime.runs import EPISODE, RECEIPTS, SESSION, read_json
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.scenes.scene import Case, Scene
from xiao_hei_vln.settings import Settings

MAX_BYTES = 20_000_000
# The settings that shape an episode. Servers and keys are left out.
_KEPT = (
    "strategy",
    "detector",
    "robot",
    "guess",
    "time_limit",
    "exploration_max_seconds",
    "patience",
    "vlm_tick_hz",
    "show_images",
    "qwen_max_ticks",
    "qwen_max_model_len",
    "qwen_image_long_edge",
)


class Recording(BaseModel):
    """One file. `replies` has None where the model gave no valid call.

    Attributes:
        tools: The recorded decisions' tools, by which a departure from them is noticed.
        answer: The right one, as a case file has it.
    """

    format_version: Literal[1] = 1
    question: str
    type: QuestionType
    answer: Any
    model: str
    scene: str | None = None
    faults: str = "none"
    fault_scale: float = 1.0
    seed: int = 0
    world: str = "boxes"
    settings: dict[str, Any] = Field(default_factory=dict)
    replies: list[ToolCall | None]
    boxes: list[ToolCall | None] = Field(default_factory=list)
    tools: list[str] = Field(default_factory=list)

    def case(self, scene: Scene) -> Case:
        answer = clean_answer(self.type, self.answer, {item.object_id for item in scene.objects})
        return Case("recording", scene.name, self.type, self.question, answer, "")


class Replayed(NamedTuple):
    """`departure` says where the agent left the recording, after which the replies may not fit."""

    result: EpisodeResult
    is_right: bool
    departure: str | None


def record(run: Path, answer: Any) -> Recording:
    """From the folder of an `ask` with a model, and the right answer."""
    if not ((run / EPISODE).is_file() and (run / RECEIPTS).is_file()):
        raise InputError(f"{run} is not the run of `xiao-hei ask` with a model")
    session, decisions = read_json(run / SESSION), list(read_decisions(run).values())
    readings = [each.note.args for each in decisions if "kind" in each.note.args]
    try:
        rows = read_rows(run / RECEIPTS, Problems())
        receipts = [Receipt.model_validate(row.get("receipt")) for _, row in rows]
        setup = {k: v for k, v in read_json(run / EPISODE).items() if k in Recording.model_fields}
        recording = Recording(
            **setup,
            question=session["question"],
            type=readings[-1]["kind"],  # type: ignore[arg-type]
            answer=answer,
            model=session["model"],
            settings={k: v for k, v in session["settings"].items() if k in _KEPT},
            replies=_replies([each for each in receipts if each.purpose != "boxes"]),
            boxes=_replies([each for each in receipts if each.purpose == "boxes"]),
            tools=[each.note.tool for each in decisions],
        )
    except (ValidationError, LookupError) as error:
        raise InputError(f"{run} is damaged ({error!r:.200})") from None
    recording.case(open_scene(recording.scene))
    return recording


def _replies(receipts: Sequence[Receipt]) -> list[ToolCall | None]:
    return [call for r in receipts for call in ([r.call] if r.call else [None] * len(r.attempts))]


def load_recording(path: Path) -> Recording:
    try:
        fields = json.loads(read_text(path, MAX_BYTES))
        check_version(fields)
        return Recording.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None
    except (ValueError, AttributeError, InputError) as error:
        raise InputError(f"{path}: is not a recorded episode ({error})") from None


def replay(recording: Recording, settings: Settings) -> Replayed:
    """Drive it again in today's code. Of `settings`, only folders and the detector's are used."""
    kept = {name: value for name, value in recording.settings.items() if name in _KEPT}
    try:
        own = {"responder": "qwen", "memory_dir": None}
        settings = Settings.model_validate({**settings.model_dump(), **kept, **own})
    except ValidationError as error:
        raise InputError(f"settings: {first_problem(error)}") from None
    scene = open_scene(recording.scene)
    case = recording.case(scene)
    result = run_episode(
        scene,
        recording.question,
        settings,
        faults=recording.faults,
        fault_scale=recording.fault_scale,
        seed=recording.seed,
        world=recording.world,
        chat_model=_Playback(recording),  # type: ignore[arg-type]
    )
    score = score_case(
        case, scene, result.answer, track=result.trajectory, seconds=result.sim_seconds
    )
    is_right = score.points > 0 if case.type == "object_reference" else score.full
    pairs = zip(recording.tools, (each["tool"] for each in result.decisions), strict=False)
    departures = (
        f"decision {number} is {now}, and was {then}"
        for number, (then, now) in enumerate(pairs, 1)
        if then != now
    )
    return Replayed(result, is_right, next(departures, None))


class _Playback:
    """As much of a chat model as the client uses. Past its replies it says nothing."""

    def __init__(self, recording: Recording) -> None:
        self.model_name = recording.model
        self._replies, self._boxes = deque(recording.replies), deque(recording.boxes)
        self._queue = self._replies

    def bind_tools(self, tools: Sequence[BaseTool], **_: object) -> _Playback:
        self._queue = self._boxes if tools[0].name == TOOL else self._replies
        return self

    def invoke(self, _: object) -> AIMessage:
        call = self._queue.popleft() if self._queue else None
        calls = [{"name": call.name, "args": call.args, "id": "recorded"}] if call else []
        return AIMessage("", tool_calls=calls)
