"""One question in the simulator. This is the only place where the agent and the world meet."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.grounding.solution import Solution
from xiao_hei_vln.language.parse import check_question, parse_question
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import QuestionType, VLMInput, VLMOutput, WaypointPathResponse
from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.mission.workspace import Maps, Workspace
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.runtime.presets import DummyResponder
from xiao_hei_vln.runtime.responder import Responder
from xiao_hei_vln.runtime.runs import SAVES, RunFolder, SavedRun, read_json
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.sim.odometry import Drift
from xiao_hei_vln.sim.world import World

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# A detector or model call costs this much simulated time and no more, so a seed repeats exactly.
CALL_SECONDS = 1.0
WARM_UP_SECONDS = 300.0
_SETTLING_SECONDS = 10.0
_TYPES: dict[str, QuestionType] = {
    "numerical": "numerical",
    "object_reference": "object_reference",
    "waypoint_path": "instruction_following",
}


@dataclass(frozen=True)
class EpisodeResult:
    """`trajectory` is rows of t, x, y until the robot is at rest.

    It, the answer's box and `objects` are in the scene's frame, whatever the odometry's drift.
    """

    question: str
    answer: VLMOutput | None
    trajectory: list[list[float]]
    sim_seconds: float
    collisions: int
    reported_ids: frozenset[int]
    receipts: Sequence[Receipt]
    state: State = field(repr=False)
    space: Workspace = field(repr=False)
    drift: Drift = field(default_factory=Drift, repr=False)

    @property
    def type(self) -> QuestionType | None:
        return _TYPES[self.answer.kind] if self.answer else None

    @property
    def task(self) -> Task | None:
        return self.space.task

    @property
    def solution(self) -> Solution:
        return self.space.solution

    @property
    def objects(self) -> list[SceneObject]:
        return [replace(o, box=self.drift.true_box(o.box)) for o in self.space.known.values()]

    @property
    def decisions(self) -> list[dict[str, Any]]:
        return self.state.get("rationales", [])

    @property
    def model_calls(self) -> int:
        """Calls for decisions and the classification, and for boxes if the model is the eyes."""
        return self.state.get("model_calls", 0) + sum(r.purpose == "boxes" for r in self.receipts)

    @property
    def fallbacks(self) -> int:
        return self.state.get("fallbacks", 0)

    @property
    def tokens(self) -> int:
        return sum(receipt.tokens for receipt in self.receipts)

    def map_png(self) -> bytes:
        picked = [i for ids in self.state["route"]["picks"] for i in ids] if self.task else []
        if self.answer and self.answer.kind == "object_reference":
            picked = [self.answer.object_id]
        return map_png(self.space, self.question[:200], picked or None)


class _Bookkeeper(Listener):
    """Saves the world whenever the agent saves its maps, and collects the receipts."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.folder: RunFolder | None = None
        self.receipts: list[Receipt] = []

    def called_model(self, receipt: Receipt) -> None:
        self.receipts.append(receipt)

    def saving(self, name: str) -> None:
        if self.folder:
            state = {"format_version": 1, "world": self.world.state()}
            self.folder.write(f"{SAVES}/{name}.world.json", json.dumps(state).encode())


def on_simulated_time(context: Context) -> Context:
    context.call_seconds, context.simulated_pixels = CALL_SECONDS, True
    if context.model:
        # Simulated time would race far ahead of a server that is still loading.
        context.model.allow(WARM_UP_SECONDS)
        context.model.wait_ready(WARM_UP_SECONDS)
    return context


class _SimulatedResponder(Responder):
    """The same agent, on a clock that calls do not hold up."""

    listeners: Sequence[Listener] = ()
    bookkeeper: _Bookkeeper

    def _new_context(self, folder: RunFolder | None) -> Context:
        context = super()._new_context(folder)
        context.listeners += [self.bookkeeper, *self.listeners]
        self.bookkeeper.folder = folder
        on_simulated_time(context).call_seconds = self.bookkeeper.world.faults.detection_seconds
        return context

    def record_in(self, run_dir: Path | None) -> None:
        self._run_dir = run_dir

    def findings(self) -> tuple[State, Workspace]:
        assert self._thread is not None
        return self._thread.state, self._thread.context.space


def run_episode(
    scene: Scene,
    question: str,
    settings: Settings,
    *,
    faults: str = "none",
    fault_scale: float = 1.0,
    seed: int = 0,
    run_dir: Path | Callable[[], Path] | None = None,
    chat_model: BaseChatModel | None = None,
    resume: SavedRun | None = None,
    listeners: Sequence[Listener] = (),
    on_tick: Callable[[float], None] | None = None,
) -> EpisodeResult:
    """Drive one question to its answer. Nothing is written unless `run_dir` or `resume` is given.

    A function for `run_dir` is called only once the settings have proved usable.

    Raises:
        InputError: if the question is empty, too long, or names no object.
    """
    question = check_question(question)
    if settings.provider == "rules" and chat_model is None:
        parse_question(question)  # a model may understand what the grammar cannot
    world = World(scene, faults=faults, fault_scale=fault_scale, seed=seed)
    books = _Bookkeeper(world)
    responder: _SimulatedResponder | DummyResponder = DummyResponder()
    if settings.responder != "dummy":
        responder = _SimulatedResponder(
            settings,
            detector=None if settings.detector else world.detector,
            chat_model=chat_model,
            record=bool(run_dir or resume),
        )
        responder.bookkeeper, responder.listeners = books, listeners
    try:
        run_dir = run_dir() if callable(run_dir) else run_dir
        if isinstance(responder, _SimulatedResponder):
            responder.record_in(run_dir)
        if resume:
            world.restore(read_json(resume.maps.with_suffix(".world.json"))["world"])
            responder.resume(resume)
        responder.start_clock(0.0)
        answer = _drive(world, responder, question, settings, on_tick)
    finally:
        responder.close()

    seconds, drift = world.time, world.drift
    if isinstance(responder, DummyResponder):
        state, space = State(question=question), Workspace(Maps.empty(settings.camera_offset))
    else:
        state, space = responder.findings()
        check_understood(state)
    come_to_rest(world, answer)
    return EpisodeResult(
        question=question,
        answer=drift.true_answer(answer),
        trajectory=world.trajectory,
        sim_seconds=seconds,
        collisions=world.collisions,
        reported_ids=world.reported_ids,
        receipts=books.receipts,
        state=state,
        space=space,
        drift=drift,
    )


def _drive(
    world: World,
    responder: Responder | DummyResponder,
    question: str,
    settings: Settings,
    on_tick: Callable[[float], None] | None,
) -> VLMOutput | None:
    while world.time <= settings.time_limit:
        output = responder.respond(sense(world, question, settings))
        obey(world, output)
        if responder.is_done():
            return output
        if on_tick:
            on_tick(world.time)
        world.step(1 / settings.vlm_tick_hz)
    return None


def sense(world: World, question: str, settings: Settings) -> VLMInput:
    return world.snapshot(round(world.time * settings.vlm_tick_hz), question)


def obey(world: World, output: VLMOutput | None) -> None:
    if isinstance(output, WaypointPathResponse):
        world.command(output.waypoints[0].x, output.waypoints[0].y)


def come_to_rest(world: World, answer: VLMOutput | None) -> None:
    until = world.time + _SETTLING_SECONDS
    if not isinstance(answer, WaypointPathResponse):
        world.stop()
    while not world.at_rest and world.time < until:
        world.step(0.5)


def check_understood(state: State) -> None:
    if "task" in state and state["task"] is None:
        question = state["question"][:80]
        raise InputError(f"neither the model nor the grammar finds an object in {question!r}")
