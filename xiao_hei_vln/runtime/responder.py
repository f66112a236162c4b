"""The agent as a robot's control loop sees it."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xiao_hei_vln.detection import Detector
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.graph.context import Context, Tick
from xiao_hei_vln.graph.events import Listener
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.messages import (
    ChallengeQuestion,
    VLMInput,
    VLMOutput,
    Waypoint,
    WaypointPathResponse,
)
from xiao_hei_vln.mission.observations import Maps, Observations
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.models.receipts import Receipt
from xiao_hei_vln.robot.parts import build_robot
from xiao_hei_vln.runtime.backlog import Backlog, without_lost_poses
from xiao_hei_vln.runtime.disk import DiskBudget
from xiao_hei_vln.runtime.jobs import start_job
from xiao_hei_vln.runtime.offline import Offline
from xiao_hei_vln.runtime.paused_tick import is_paused_at, restore_tick, save_tick
from xiao_hei_vln.runtime.question import Outcome, QuestionThread
from xiao_hei_vln.runtime.resources import Resources
from xiao_hei_vln.runtime.runs import SavedRun, unpack
from xiao_hei_vln.runtime.sensor_watch import SensorWatch
from xiao_hei_vln.runtime.view import AgentView, view_of
from xiao_hei_vln.settings import Settings, load_settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from xiao_hei_vln.models.client import ModelClient


_STOPPING_SECONDS = 2.0
_MEMORY_SHARE = 0.1  # of the time limit, that a question waits for the sensors to check a memory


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
        listeners: They are told of each look, decision and tick.
        offline: Set for the simulator or a recording.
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
        listeners: Sequence[Listener] = (),
        offline: Offline | None = None,
    ) -> None:
        settings = settings or load_settings()
        self._robot = build_robot(settings)
        self.settings = settings.model_copy(update={"camera": self._robot.camera})
        self._resources = Resources(self.settings, detector, chat_model, listeners, offline)
        self.memory, self._model = self._resources.memory, self._resources.model
        if self._model:
            self._model.on_receipt = self.record_receipt
        self._live, self._run_dir, self._record = live, run_dir, record
        self._disk = DiskBudget(self.settings, measure_now=live and record)
        self._offline = offline
        self._maps = Maps.empty(self.settings.camera_offset)
        self._navigator, self._sensors = self._robot.navigator, SensorWatch()
        self._waypoint: WaypointPathResponse | None = None
        self._backlog = Backlog()
        self._job: Future[Outcome | None] | None = None
        self._job_for: QuestionThread | None = None
        self._thread: QuestionThread | None = None
        self._given_start: float | None = None
        self.reset()

    def respond(self, snapshot: VLMInput) -> VLMOutput | None:
        """A waypoint, the final answer, or None if there is nothing to say this tick."""
        snapshot = self._judged(snapshot)
        if self._awaits_memory(snapshot):
            return None
        saved, thread = self._saved, self._thread_for(snapshot)
        if thread is None or self._done:
            self._map(snapshot)
            return None
        # A simulated world resumes within the saved tick, which must be finished and not repeated.
        arrays = unpack(saved.maps) if saved and saved.question == thread.text else {}
        if self._offline and is_paused_at(arrays, snapshot):
            self.restore_tick(snapshot, arrays)
            return self.end_tick(thread.state)
        if tick := self._open_tick(thread, snapshot):
            self._invoke(lambda: thread.run(tick), thread, snapshot)
        return self._close_tick(thread, snapshot)

    def ingest(self, snapshot: VLMInput) -> None:
        """Map the surroundings while there is no question."""
        snapshot = self._judged(snapshot)
        if not self._awaits_memory(snapshot):
            self._map(snapshot)

    def halt(self, snapshot: VLMInput) -> WaypointPathResponse | None:
        """Drop the question, and give the command that stops the robot. None once it is at rest."""
        if self._thread:
            self.reset()
        snapshot = self._judged(snapshot)
        command = self._navigator.steer(snapshot)
        if not self._awaits_memory(snapshot):
            self._map(snapshot)
        return command

    def _awaits_memory(self, snapshot: VLMInput) -> bool:
        """A question waits while a saved memory is being checked against the sensors."""
        if self.memory is None:
            return False
        self._maps = self.memory.check(snapshot, self._maps)
        if self.memory.is_undecided and snapshot.question:
            if self._given_start is None:
                self._given_start = snapshot.seconds
            if snapshot.seconds - self._given_start > _MEMORY_SHARE * self.settings.time_limit:
                self.memory.give_up()
        return self.memory.is_undecided

    def await_maps(self, seconds: float) -> bool:
        """Whether the worker has let go of the maps within this time, so that they can be read."""
        return self._job is None or bool(wait([self._job], timeout=seconds).done)

    def save_memory(self) -> None:
        """Save the maps if there is a memory's folder, unless a tick is still at work on them."""
        if self.memory and (self._job is None or self._job.done()):
            self.memory.save(self._maps)

    def _map(self, snapshot: VLMInput) -> None:
        self._sensors.take_failures()  # they are no question's
        self._backlog.add(snapshot)
        self._collect(None)
        if self._job is None:
            snapshots, maps = self._backlog.take(), self._maps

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
            self.save_memory()
        self._thread = None
        self._saved: SavedRun | None = None
        self._answer: VLMOutput | None = None
        self._answer_at = 0.0
        self._done = self._ended = False
        self._given_start = None
        self._navigator.follow(None)

    def forget_maps(self) -> None:
        """Forget the question and the maps, as when the robot has been relocalised."""
        self.reset()
        self._robot = build_robot(self.settings)
        self._navigator, self._sensors = self._robot.navigator, SensorWatch()
        self._maps, self._backlog = Maps.empty(self.settings.camera_offset), Backlog()
        if self.memory:  # or the empty maps would be saved in its place
            self.memory.start_over()

    def close(self) -> None:
        """Flush the run's files, and stop any model server that was started."""
        if self._thread:
            self._thread.close()
        if self._model:
            self._model.close()
        if self._job:
            wait([self._job], timeout=3)
        if self.memory:
            self.save_memory()
            self.memory.close()
            self.memory = None

    def start_clock(self, seconds: float) -> None:
        """Set the tick time at which the limit began. By default it is the question's first."""
        self._given_start = self._clock_start = seconds

    def resume(self, saved: SavedRun) -> None:
        """Take up a saved run when its question next arrives."""
        self._saved = saved

    def record_in(self, run_dir: Path | None) -> None:
        """Set the next question's folder."""
        self._run_dir = run_dir

    def record_receipt(self, receipt: Receipt) -> None:
        """Keep a model call with the run, such as one that a user's own detector has made."""
        for listener in self._job_for.context.listeners if self._job_for else ():
            listener.called_model(receipt)

    def end_recording(self) -> None:
        """There will be no more to see, so the next ticks give the answer."""
        self._ended = True

    def view(self) -> AgentView:
        """Safe to call from any thread."""
        thread = self._thread
        return view_of(thread.context, self._navigator.leg) if thread else AgentView()

    def workspace(self) -> Workspace:
        """The state, the maps and the solution after the last tick. It outlasts `reset`.

        With no question, it has the maps alone.
        """
        if self._thread:
            return self._thread.workspace()
        seen = Observations(self._maps)
        if self._job is None or self._job.done():
            seen.refresh()
        seen.pose = self._navigator.pose
        return Workspace(seen, body=self._robot.body)

    @property
    def model(self) -> ModelClient | None:
        return self._model

    @property
    def is_live(self) -> bool:
        return self._live

    @property
    def shows_images(self) -> bool:
        return self._resources.shows_images

    @property
    def map_time(self) -> float:
        return self._maps.objects.now

    @property
    def is_at_rest(self) -> bool:
        """Whether the robot needs no further command to stop."""
        return self._navigator.at_rest

    @property
    def context(self) -> Context:
        """What the graph's nodes are run with."""
        return self._open_thread.context

    def begin_tick(self, snapshot: VLMInput) -> bool:
        """The first half of `respond`, for a caller that runs the nodes itself, as Studio does.

        Returns whether they are to run in this tick. `end_tick` must follow either way.
        """
        self._snapshot = snapshot = self._judged(snapshot)
        self._job_for = self._thread_for(snapshot)
        if tick := self._open_tick(self._open_thread, snapshot):
            self.context.begin(tick)
        return tick is not None

    def end_tick(self, state: State | None) -> VLMOutput | None:
        """The second half. `state` is what the nodes left, if they ran."""
        thread = self._open_thread
        if state is not None:
            self._invoke(lambda: thread.accept(state), thread, self._snapshot)
        return self._close_tick(thread, self._snapshot)

    def save_tick(self) -> dict[str, np.ndarray]:
        """All that the open tick needs besides its state and its snapshot."""
        return save_tick(self.context, self._navigator, self._clock_start, self._waypoint)

    def restore_tick(self, snapshot: VLMInput, arrays: Mapping[str, np.ndarray]) -> None:
        """Stand where `save_tick` stood. Raises ValueError or LookupError if that is damaged."""
        self._sensors.restart()
        self._snapshot = snapshot = self._judged(snapshot)
        self._job_for = self._thread_for(snapshot)
        paused = restore_tick(self.context, self._navigator, snapshot, arrays)
        self._maps, self._waypoint = self.context.observations.maps, paused.waypoint
        self._clock_start, self._ended = paused.clock_start, paused.ended

    @property
    def _open_thread(self) -> QuestionThread:
        if self._thread is None:
            raise InputError("no snapshot has brought a question yet")
        return self._thread

    def _judged(self, snapshot: VLMInput) -> VLMInput:
        """Without its dead sensors. A recording has gaps by design, and no robot to stop."""
        snapshot = self._robot.sense(without_lost_poses(snapshot))
        if self._offline and self._offline.replay:
            return snapshot
        return self._sensors.judge(snapshot, parked=self._navigator.at_rest)

    def _thread_for(self, snapshot: VLMInput) -> QuestionThread | None:
        question = snapshot.question
        if question and (self._thread is None or question.text != self._thread.text):
            self._begin(question, snapshot.seconds)
        return self._thread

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
            path = saved.path if saved else self._run_dir
            folder, self._run_dir = self._disk.claim(path, fresh=not saved), None
        with ExitStack() as on_failure:
            if folder:
                on_failure.callback(folder.close)
            context = self._resources.new_context(
                question, self._maps, self._robot.body, folder, live=self._live
            )
            self._thread = QuestionThread(question.text, context, folder, saved)
            on_failure.pop_all()
        if self._offline:
            self._thread.to_save = lambda: save_tick(
                context, self._navigator, self._clock_start, self._waypoint, pixels=False
            )
        self._maps = context.observations.maps
        self._navigator.follow(self._thread.workspace().leg)

    def _open_tick(self, thread: QuestionThread, snapshot: VLMInput) -> Tick | None:
        """Guard the deadline and steer. Returns the graph's input, unless it is busy or done."""
        seconds, clock = snapshot.seconds - self._clock_start, thread.context.clock
        self._backlog.add(snapshot)
        self._collect(seconds)
        if self._answer is None and seconds >= clock.deadline:
            self._settle(thread.answer_at_deadline(self._sensors.take_failures(), seconds), seconds)
            clock.cancel()
        held = not self._sensors.all_alive
        self._waypoint = self._navigator.steer(snapshot, held=held)
        if self._answer or self._job:
            return None
        serial = self._navigator.leg.serial if self._navigator.leg else None
        snapshots, failures = self._backlog.take(), self._sensors.take_failures()
        return Tick(snapshots, seconds, serial, self._navigator.status, self._ended, held, failures)

    def _invoke(
        self, work: Callable[[], Outcome | None], thread: QuestionThread, snapshot: VLMInput
    ) -> None:
        self._start(work, thread)
        if self._collect(snapshot.seconds - self._clock_start):
            self._waypoint = self._navigator.steer(snapshot, held=not self._sensors.all_alive)

    def _close_tick(self, thread: QuestionThread, snapshot: VLMInput) -> VLMOutput | None:
        seconds = snapshot.seconds - self._clock_start
        last_tick = self.settings.time_limit - 1 / self.settings.vlm_tick_hz
        overdue = seconds >= min(self._answer_at + _STOPPING_SECONDS, last_tick)
        is_still = self._navigator.at_rest and not self._navigator.is_turning
        if self._answer and (is_still or overdue):
            return self._deliver(thread, self._answer, seconds)
        return self._waypoint

    def _start(self, work: Callable[[], Outcome | None], thread: QuestionThread | None) -> None:
        self._job_for = thread
        self._job = start_job(work, in_background=self._live)

    def _collect(self, seconds: float | None) -> bool:
        """Take the invoke's result if it is ready, and drop it if its question is over."""
        if self._job is None or not self._job.done():
            return False
        outcome, thread = self._job.result(), self._thread
        if outcome is None or seconds is None or self._job_for is not thread or self._answer:
            self._job = None
            return False
        if self._offline and seconds < outcome.ready_at - 1e-6:
            return False  # in simulated time, the call is still under way
        self._job = None
        before = self._navigator.leg
        self._navigator.follow(outcome.leg)
        if outcome.answer:
            self._settle(outcome.answer, seconds)
        return self._navigator.leg is not before

    def _settle(self, answer: VLMOutput, seconds: float) -> None:
        self._answer, self._answer_at = answer, seconds
        self._navigator.follow(None)

    def _deliver(self, thread: QuestionThread, answer: VLMOutput, seconds: float) -> VLMOutput:
        if isinstance(answer, WaypointPathResponse) and self._navigator.pose:
            x, y = self._navigator.pose.xy
            answer = answer.model_copy(update={"waypoints": [Waypoint(x=x, y=y)]})
        self._done = True
        thread.finish(answer, round(seconds, 2))
        return answer
