"""Questions in the simulator. This is the only place where the agent and the world meet."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from xiao_hei_vln.conversation.requests import AT_ONCE, Request
from xiao_hei_vln.conversation.turn import Turn
from xiao_hei_vln.conversation.understanding import DANGLING, Situation, understand
from xiao_hei_vln.detection import Detector
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.grounding.solution import Solution
from xiao_hei_vln.language.parse import check_question, parse_question
from xiao_hei_vln.language.task import Task
from xiao_hei_vln.messages import (
    ChallengeQuestion,
    QuestionType,
    VLMInput,
    VLMOutput,
    WaypointPathResponse,
)
from xiao_hei_vln.mission.clock import CallCosts
from xiao_hei_vln.mission.map_picture import answer_png
from xiao_hei_vln.mission.observations import Look, Maps, Observations
from xiao_hei_vln.mission.state import merged
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.robot.profile import load_profile
from xiao_hei_vln.runtime import loop
from xiao_hei_vln.runtime.presets import DummyResponder
from xiao_hei_vln.runtime.responder import Offline, Responder
from xiao_hei_vln.runtime.runs import SAVES, RunFolder, SavedRun, read_json
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.settings import Settings
from xiao_hei_vln.sim.robots import make_world
from xiao_hei_vln.sim.sensors.archive import ArchivingDetector
from xiao_hei_vln.sim.sensors.odometry import Drift
from xiao_hei_vln.sim.simulation import Simulation

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_SETTLING_SECONDS = 10.0
_SHORT = 6  # words. In a longer description, "it" is the thing that is described.
_TYPES: dict[str, QuestionType] = {
    "numerical": "numerical",
    "object_reference": "object_reference",
    "waypoint_path": "instruction_following",
}


@dataclass(frozen=True)
class EpisodeResult:
    """`trajectory` is rows of t, x, y until the robot is at rest.

    It, the answer's box and `objects` are in the scene's frame, whatever the odometry's drift.
    `stand_ins` are the true ids for which the furnished world had no believable mesh.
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
    stand_ins: frozenset[int] = frozenset()

    @property
    def type(self) -> str | None:
        """The kind of question, or for a conversation's answers their own kind."""
        if self.answer and self.answer.kind == "not_found" and self.task:
            return self.task.kind
        return _TYPES.get(self.answer.kind, self.answer.kind) if self.answer else None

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
        return answer_png(self.space, self.answer)


class SimulatedWorld:
    """The simulator as the control loop sees it."""

    def __init__(
        self,
        world: Simulation,
        question: str,
        settings: Settings,
        on_tick: Callable[[float], None] | None = None,
        began: float = 0.0,
    ) -> None:
        self.simulator, self._question, self._began = world, question, began
        self._settings, self._on_tick = settings, on_tick

    @property
    def offline(self) -> Offline:
        """A call costs a fixed simulated time and no more, so a seed repeats exactly."""
        faults = self.simulator.faults
        costs = CallCosts(detector=faults.detection_seconds, model=faults.model_seconds)
        return Offline(costs, realistic=self.simulator.furnished)

    def sense(self) -> VLMInput | None:
        world, settings = self.simulator, self._settings
        if world.time - self._began > settings.time_limit:
            return None
        return world.snapshot(round(world.time * settings.vlm_tick_hz), self._question)

    def act(self, output: VLMOutput | None, *, final: bool) -> None:
        if isinstance(output, WaypointPathResponse):
            self.simulator.send(output)
        if not final:
            if self._on_tick:
                self._on_tick(self.simulator.time - self._began)
            self.simulator.step(1 / self._settings.vlm_tick_hz)

    def state(self) -> dict[str, Any]:
        return self.simulator.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.simulator.restore(state)

    def come_to_rest(self, answer: VLMOutput | None) -> None:
        world = self.simulator
        until = world.time + _SETTLING_SECONDS
        if not isinstance(answer, WaypointPathResponse):
            world.stop()
        while not world.at_rest and world.time < until:
            world.step(0.5)


class _Bookkeeper(Listener):
    """Saves the world whenever the agent saves its maps, and collects the receipts."""

    def __init__(self, world: Simulation, *, real_eyes: bool) -> None:
        self.world, self.real_eyes = world, real_eyes
        self.folder: RunFolder | None = None
        self.receipts: list[Receipt] = []

    def started(self, folder: Path | None) -> None:
        self.folder = RunFolder(folder, quiet=True) if folder else None

    def called_model(self, receipt: Receipt) -> None:
        self.receipts.append(receipt)

    def looked(self, look: Look, space: Workspace) -> None:
        if self.real_eyes:
            self.world.detector.witness(look.frame, look.detections)

    def saving(self, name: str) -> None:
        if self.folder:
            state = {"format_version": 1, "world": self.world.state()}
            self.folder.write(f"{SAVES}/{name}.world.json", json.dumps(state).encode())


@dataclass(frozen=True)
class WorldOptions:
    faults: str = "none"
    fault_scale: float = 1.0
    seed: int = 0
    world: str = "boxes"


class Session:
    """One robot in one simulated building, for any number of questions.

    Args:
        detector: Replaces the simulated one, and sees only the pictures.
    """

    def __init__(
        self,
        scene: Scene,
        settings: Settings,
        options: WorldOptions,
        chat_model: BaseChatModel | None = None,
        detector: Detector | None = None,
        listeners: Sequence[Listener] = (),
        *,
        record: bool = False,
    ) -> None:
        real_eyes, profile = bool(detector or settings.detector), load_profile(settings.robot)
        draft = settings.provider == "rules" and chat_model is None and not real_eyes
        self.settings = settings
        self.simulator = make_world(
            scene, profile, **asdict(options), furniture=settings.furniture_dir, draft=draft
        )
        self._books = _Bookkeeper(self.simulator, real_eyes=real_eyes)
        self._archive = ArchivingDetector(self.simulator, profile, settings.memory_dir)
        self.responder: Responder | DummyResponder = DummyResponder()
        self._is_first = True
        if settings.responder != "dummy":
            self.responder = Responder(
                settings,
                detector=detector if real_eyes else self._archive,
                chat_model=chat_model,
                record=record,
                listeners=[self._books, *listeners],
                offline=SimulatedWorld(self.simulator, "", settings).offline,
            )

    def play(
        self,
        agent: loop.Agent,
        question: str,
        *,
        on_tick: Callable[[float], None] | None = None,
        interruption: Callable[[], str | None] = lambda: None,
        may_drive: bool = True,
    ) -> EpisodeResult:
        """Tick `agent`, which is `responder` or wraps it, to its answer. The caller resets it.

        `interruption` is asked at every tick for a line that replaces the question.
        """
        simulator, responder = self.simulator, self.responder
        # The first question's clock runs from start-up, even if it is resumed.
        began, collisions = (0.0, 0) if self._is_first else (simulator.time, simulator.collisions)
        self._is_first, self._books.receipts = False, []
        world = SimulatedWorld(simulator, question, self.settings, on_tick, began)
        responder.start_clock(began)
        answer = None
        while answer is None and (snapshot := world.sense()):
            question = interruption() or question
            update: dict[str, object] = {
                "question": ChallengeQuestion(text=question, may_drive=may_drive)
            }
            if snapshot.image:
                update["image"] = self._archive.named(snapshot.image)
            answer = loop.step(world, agent, snapshot.model_copy(update=update))
        space = Workspace(
            Observations(Maps.empty(self.settings.camera_offset)), {"question": question}
        )
        if isinstance(responder, Responder):
            space, memory = responder.workspace(), responder.memory
            kept = (each.about.header for each in space.maps.objects.keyframes.kept)
            if not (memory and memory.is_undecided):
                self._archive.keep(kept, save=memory is not None and not memory.problem)
        state = cast(State, space.state)
        if reply := getattr(agent, "reply", None):
            state = merged(state, {"confidence": reply.confidence})
        seconds, drift = simulator.time - began, simulator.drift
        world.come_to_rest(answer)
        return EpisodeResult(
            question=question,
            answer=drift.true_answer(answer),
            trajectory=[[t - began, x, y] for t, x, y in simulator.trajectory if t >= began],
            sim_seconds=seconds,
            collisions=simulator.collisions - collisions,
            reported_ids=simulator.reported_ids,
            receipts=self._books.receipts,
            state=state,
            space=replace(space, state=state),
            drift=drift,
            stand_ins=simulator.stand_ins,
        )

    def close(self) -> None:
        self.responder.close()


def run_episode(
    scene: Scene,
    question: str,
    settings: Settings,
    *,
    faults: str = "none",
    fault_scale: float = 1.0,
    seed: int = 0,
    world: str = "boxes",
    run_dir: Path | Callable[[], Path] | None = None,
    chat_model: BaseChatModel | None = None,
    detector: Detector | None = None,
    resume: SavedRun | None = None,
    listeners: Sequence[Listener] = (),
    on_tick: Callable[[float], None] | None = None,
) -> EpisodeResult:
    """Drive one question to its answer. Nothing is written unless `run_dir` or `resume` is given.

    `detector` replaces the simulated one, and sees only the pictures. A function for `run_dir`
    is called only once the settings have proved usable.

    Raises:
        InputError: if the question is empty, too long, or names no object.
    """
    question = check_question(question)
    request = (
        None
        if settings.guess or settings.responder == "dummy"
        else _beyond_a_task(question, settings, chat_model)
    )
    if settings.provider == "rules" and chat_model is None and request is None:
        parse_question(question)  # a model may understand what the grammar cannot
    options = WorldOptions(faults, fault_scale, seed, world)
    is_recorded = bool(run_dir or resume)
    with closing(
        Session(scene, settings, options, chat_model, detector, listeners, record=is_recorded)
    ) as session:
        responder = session.responder
        responder.record_in(run_dir() if callable(run_dir) else run_dir)
        if resume:
            session.simulator.restore(read_json(resume.maps.with_suffix(".world.json"))["world"])
            responder.resume(resume)
        agent = (
            Turn(responder, request) if request and isinstance(responder, Responder) else responder
        )
        result = session.play(agent, question, on_tick=on_tick)
    check_understood(result.state)
    return result


def _beyond_a_task(question: str, settings: Settings, chat_model: object) -> Request | None:
    """The request, if the question is one that only a conversation knows, such as a colour's.

    Raises:
        InputError: if it leans on an earlier turn, or asks what only a model could tell.
    """
    has_model = settings.provider != "rules" or chat_model is not None
    request = understand(question, Situation(sees=True, reads=has_model, may_remark=False))
    if request.detail == DANGLING and len(question.split()) <= _SHORT:
        raise InputError(f"{DANGLING} `xiao-hei chat` understands follow-ups.")
    if request.act == "open" and not has_model and _is_yes_or_no(question):
        raise InputError("That cannot be told without a vision model. Set XIAO_HEI_RESPONDER.")
    is_open = request.act == "open" and has_model and _is_yes_or_no(question)
    return request if is_open or request.act not in ("task", "open", *AT_ONCE) else None


def _is_yes_or_no(question: str) -> bool:
    return question.lower().startswith(("is ", "are ", "does ", "do "))


def check_understood(state: State) -> None:
    if "task" in state and state["task"] is None:
        question = state["question"][:80]
        raise InputError(f"neither the model nor the grammar finds an object in {question!r}")
