"""The agent as a robot's control loop sees it."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.graph.commit import best_answer
from xiao_hei_vln.graph.context import Context, Tick
from xiao_hei_vln.messages import (
    ChallengeQuestion,
    VLMInput,
    VLMOutput,
    Waypoint,
    WaypointPathResponse,
)
from xiao_hei_vln.mission.workspace import Maps, Workspace
from xiao_hei_vln.models.connect import connect
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.runtime.pilot import Pilot
from xiao_hei_vln.runtime.question import Outcome, QuestionThread
from xiao_hei_vln.runtime.recorder import Recorder
from xiao_hei_vln.runtime.runs import RunFolder, SavedRun, clear_run, dated_folder
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.settings import Settings, load_settings
from xiao_hei_vln.tools.registry import LOOKING

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

log = logging.getLogger(__name__)

_BACKLOG = 24  # snapshots with range data kept while the graph is busy
_STOPPING_SECONDS = 2.0


@dataclass(frozen=True)
class AgentView:
    """What the agent believes and intends, for display. `plan` and `frontiers` are N x 2."""

    objects: Sequence[SceneObject] = ()
    plan: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    frontiers: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))


class Responder:
    """Call `respond` every tick until `is_done`, then `reset`.

    The route follower and the deadline guard live here, outside the graph, so that a slow model
    or detector delays neither.

    Args:
        detector: Replaces the one that the settings name.
        chat_model: Any LangChain chat model with tool calling. It replaces the settings' model.
        live: Run the graph on a worker thread, so that `respond` returns at once.
        run_dir: The first question's folder. Others get a dated one under `vlm_log_dir`.
        record: Whether to write anything to disk.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        detector: Detector | None = None,
        chat_model: BaseChatModel | None = None,
        live: bool = False,
        run_dir: Path | None = None,
        record: bool = True,
    ) -> None:
        self.settings = settings or load_settings()
        self._prompts = Prompts(self.settings.prompt_dir)
        self._model = connect(self.settings, chat_model, warm_tools=LOOKING)
        self._detector = detector or self._build_detector()
        if self._model:
            self._model.on_receipt = self._pass_on_receipt
        self._live, self._run_dir, self._record = live, run_dir, record
        self._maps = Maps.empty(self.settings.camera_offset)
        self._pilot = Pilot()
        self._waypoint: WaypointPathResponse | None = None
        self._backlog: list[VLMInput] = []
        self._job: Future[Outcome | None] | None = None
        self._job_for: QuestionThread | None = None
        self._thread: QuestionThread | None = None
        self.reset()

    def respond(self, snapshot: VLMInput) -> VLMOutput | None:
        """A waypoint, the final answer, or None if there is nothing to say this tick."""
        question = snapshot.question
        if question and (self._thread is None or question.text != self._thread.text):
            self._begin(question, snapshot.seconds)
        thread = self._thread
        if thread is None or self._done:
            self.ingest(snapshot)
            return None
        if tick := self._open_tick(thread, snapshot):
            self._invoke(lambda: thread.run(tick), thread, snapshot)
        return self._close_tick(thread, snapshot)

    def ingest(self, snapshot: VLMInput) -> None:
        """Map the surroundings while there is no question."""
        self._queue(snapshot)
        self._collect(None)
        if self._job is None:
            snapshots, maps = self._take_backlog(), self._maps

            def add() -> None:
                for each in snapshots:
                    maps.add(each)

            self._start(add, None)
            self._collect(None)

    def is_done(self) -> bool:
        return self._done

    def reset(self) -> None:
        """Forget the question, and keep the maps."""
        if self._thread:
            self._thread.close()
        self._thread = None
        self._saved: SavedRun | None = None
        self._answer: VLMOutput | None = None
        self._answer_at = 0.0
        self._done = False
        self._given_start: float | None = None
        self._pilot.follower.follow(None)

    def close(self) -> None:
        """Flush the run's files, and stop any model server that was started."""
        if self._thread:
            self._thread.close()
        if self._model:
            self._model.close()
        if self._job:
            wait([self._job], timeout=3)

    def start_clock(self, seconds: float) -> None:
        """Set the tick time at which the limit began. By default it is the question's first."""
        self._given_start = self._clock_start = seconds

    def resume(self, saved: SavedRun) -> None:
        """Take up a saved run when its question next arrives."""
        self._saved = saved

    def view(self) -> AgentView:
        """Safe to call from any thread."""
        thread, leg = self._thread, self._pilot.follower.leg
        if thread is None:
            return AgentView()
        space, nowhere = thread.context.space, np.empty((0, 2))
        return AgentView(
            objects=[item for item in list(space.known.values()) if item.confidence >= 0.5],
            plan=leg.path if leg else nowhere,
            frontiers=space.last_planner.frontiers() if space.last_planner else nowhere,
        )

    def _build_detector(self) -> Detector:
        from xiao_hei_vln.models.detector_factory import build_detector

        try:
            return build_detector(self.settings, self._model)
        except Exception:
            if self._model:
                self._model.close()  # it may have started a server
            raise

    def _new_context(self, folder: RunFolder | None) -> Context:
        space = Workspace(self._maps)
        context = Context(self.settings, self._detector, self._model, self._prompts, space)
        if folder:
            secrets = self.settings.secrets()
            context.listeners.append(Recorder(folder, lambda: context.tick.seconds, secrets))
        return context

    def _begin(self, question: ChallengeQuestion, now: float) -> None:
        saved = self._saved if self._saved and self._saved.question == question.text else None
        start = self._given_start if self._thread is None else None
        self.reset()
        self._clock_start = now if start is None else start
        if saved:
            away = max(time.time() - saved.saved_at, 0) if self._live else 0
            used = (saved.tick_seconds if self._live else saved.state["seconds"]) + away
            self._clock_start = min(self._clock_start, now - used)
        folder = None
        if self._record:
            if self._run_dir and not saved:
                clear_run(self._run_dir)
            path = saved.path if saved else self._run_dir
            folder, self._run_dir = RunFolder(path or dated_folder(self.settings.vlm_log_dir)), None
        context = self._new_context(folder)
        context.kind_hint = question.type
        self._thread = QuestionThread(question.text, context, folder, saved)
        self._maps = context.space.maps
        self._pilot.follower.follow(context.space.leg)

    def _open_tick(self, thread: QuestionThread, snapshot: VLMInput) -> Tick | None:
        """Guard the deadline and steer. Returns the graph's input, unless it is busy or done."""
        seconds, context = snapshot.seconds - self._clock_start, thread.context
        self._queue(snapshot)
        self._collect(seconds)
        if self._answer is None and seconds >= context.deadline:
            self._settle(
                context.best or best_answer(thread.state, context, "Time ran out"), seconds
            )
            thread.cancel()
        self._waypoint = self._pilot.steer(snapshot)
        if self._answer or self._job:
            return None
        follower = self._pilot.follower
        serial = follower.leg.serial if follower.leg else 0
        return Tick(self._take_backlog(), seconds, serial, follower.status)

    def _invoke(
        self, work: Callable[[], Outcome | None], thread: QuestionThread, snapshot: VLMInput
    ) -> None:
        self._start(work, thread)
        if self._collect(snapshot.seconds - self._clock_start):
            self._waypoint = self._pilot.steer(snapshot)

    def _close_tick(self, thread: QuestionThread, snapshot: VLMInput) -> VLMOutput | None:
        seconds = snapshot.seconds - self._clock_start
        if self._answer and (self._pilot.at_rest or seconds >= self._answer_at + _STOPPING_SECONDS):
            return self._deliver(thread, self._answer, seconds)
        return self._waypoint

    def _queue(self, snapshot: VLMInput) -> None:
        """Only the newest image is used. Of the rest, a long wait keeps fewer and fewer clouds."""
        backlog = self._backlog
        if backlog and backlog[-1].image:
            backlog[-1] = backlog[-1].model_copy(update={"image": None})
        ranged = [
            index
            for index, each in enumerate(backlog)
            if each.registered_scan or each.terrain_local
        ]
        for index in ranged[1::2] if len(ranged) > _BACKLOG else ():
            old = backlog[index]
            backlog[index] = VLMInput(tick_id=old.tick_id, tick_time=old.tick_time, pose=old.pose)
        self._backlog = [*backlog[-2000:], snapshot]

    def _take_backlog(self) -> list[VLMInput]:
        snapshots, self._backlog = self._backlog, []
        return snapshots

    def _start(self, work: Callable[[], Outcome | None], thread: QuestionThread | None) -> None:
        job: Future[Outcome | None] = Future()
        self._job_for = thread

        def run() -> None:
            try:
                job.set_result(work())
            except Exception:
                log.exception("A tick failed, and is skipped")
                job.set_result(None)

        if self._live:
            # A daemon, so that a detector which never returns cannot hold up the exit.
            threading.Thread(target=run, name="xiao-hei-graph", daemon=True).start()
        else:
            job.set_result(work())
        self._job = job

    def _collect(self, seconds: float | None) -> bool:
        """Take the invoke's result if it is ready, and drop it if its question is over."""
        if self._job is None or not self._job.done():
            return False
        outcome, thread = self._job.result(), self._thread
        if outcome is None or seconds is None or self._job_for is not thread or self._answer:
            self._job = None
            return False
        if thread and thread.context.call_seconds is not None and seconds < outcome.ready_at - 1e-6:
            return False  # in simulated time, the call is still under way
        self._job = None
        before = self._pilot.follower.leg
        self._pilot.follower.follow(outcome.leg)
        if outcome.answer:
            self._settle(outcome.answer, seconds)
        return self._pilot.follower.leg is not before

    def _settle(self, answer: VLMOutput, seconds: float) -> None:
        self._answer, self._answer_at = answer, seconds
        self._pilot.follower.follow(None)

    def _deliver(self, thread: QuestionThread, answer: VLMOutput, seconds: float) -> VLMOutput:
        if isinstance(answer, WaypointPathResponse) and self._pilot.pose:
            x, y = self._pilot.pose.xy
            answer = answer.model_copy(update={"waypoints": [Waypoint(x=x, y=y)]})
        self._done = True
        thread.finish(answer, round(seconds, 2))
        return answer

    def _pass_on_receipt(self, receipt: Receipt) -> None:
        for listener in self._job_for.context.listeners if self._job_for else ():
            listener.called_model(receipt)
