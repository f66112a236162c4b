"""One tick of the node, with no ROS in it: sensors and question in, waypoint or answer out."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.messages import (
    ChallengeQuestion,
    Stamp,
    VLMInput,
    VLMOutput,
    WaypointPathResponse,
)
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.logs import Pace, Throttle
from xiao_hei_vln.ros.outputs import Outputs, Publishers
from xiao_hei_vln.ros.questions import Question, QuestionStream
from xiao_hei_vln.ros.reports import REPLACED, answer_report, describe
from xiao_hei_vln.ros.resume import Heartbeat, boot_id
from xiao_hei_vln.ros.sensors import SensorCache
from xiao_hei_vln.ros.workers import repeat
from xiao_hei_vln.runtime.loop import step
from xiao_hei_vln.settings import Settings

log = logging.getLogger(__name__)

FAILED_TICKS_BEFORE_STOP = 3
SHUTDOWN_SECONDS = 2.0


class Agent(Protocol):
    """What the node needs of a responder."""

    def respond(self, snapshot: VLMInput) -> VLMOutput | None: ...
    def ingest(self, snapshot: VLMInput) -> None: ...
    def is_done(self) -> bool: ...
    def reset(self) -> None: ...
    def close(self) -> None: ...
    def start_clock(self, seconds: float) -> None: ...
    def view(self) -> Any: ...
    def resume(self, saved: Any) -> None: ...


@dataclass(frozen=True)
class _Robot:
    """One tick of ROS, as a world of the control loop."""

    snapshot: VLMInput
    outputs: Outputs
    finish: Callable[[VLMOutput | None], None]
    may_drive: bool

    def sense(self) -> VLMInput:
        return self.snapshot

    def act(self, output: VLMOutput | None, *, final: bool) -> None:
        if final:
            self.finish(output)
        elif output is not None and self.may_drive:
            self.outputs.send(output)


class NodeLoop:
    """`hear`, `talk` and `sense` are the callbacks, and only cache. One thread calls the rest.

    Args:
        launched: What `monotonic` read when the process started.
        latest_save: Finds the agent's last save, for a node that was restarted.
    """

    def __init__(
        self,
        settings: Settings,
        config: RosSettings,
        publishers: Publishers,
        *,
        launched: float,
        latest_save: Callable[[], Any] = lambda: None,
        monotonic: Callable[[], float] = time.monotonic,
        wall: Callable[[], float] = time.time,
    ) -> None:
        self._settings, self._config, self._publishers = settings, config, publishers
        self._latest_save, self._monotonic, self._wall = latest_save, monotonic, wall
        self._sensors = SensorCache(config)
        self._questions = QuestionStream(reads_json=not config.competition)
        self._outputs = Outputs(publishers, self._sensors)
        self._question: Question | None = None
        self._answer: VLMOutput | None = None
        self._done = False
        self._clock_start = 0.0
        self._failures = 0
        self._missing: list[str] | None = None
        self._each_second, self._reminders = Throttle(0.9), Throttle(10.0)

        self.tick_id, self._origin = 0, launched
        self._earlier = Heartbeat.read(settings.vlm_log_dir)
        if self._earlier and self._is_recent(self._earlier):
            # The earlier process's tick clock goes on, so every time in its saves still holds.
            self._origin = monotonic() - self._earlier.tick_seconds - self._age(self._earlier)
            self.tick_id = self._earlier.tick_id
        else:
            self._earlier = None
        self._launched = launched - self._origin

    def now(self) -> float:
        """The tick clock: monotonic, and independent of any message's stamp."""
        return self._monotonic() - self._origin

    def sense(self, sensor: str, message: Any) -> None:
        self._sensors.put(sensor, message, self.now())

    def hear(self, text: str) -> None:
        self._questions.hear(text, self.now(), from_evaluator=True)

    def talk(self, text: str) -> None:
        """Hear a message on the node's own topic."""
        self._questions.hear(text, self.now())

    def received(self) -> dict[str, int]:
        """How many messages each sensor has sent."""
        return dict(self._sensors.received)

    def run(self, agent: Agent, stopped: threading.Event) -> None:
        """Tick until `stopped`, then stop the robot and close the agent."""
        pace = Pace(1 / self._settings.vlm_tick_hz)

        def tick() -> None:
            pace.note(self.now())
            self.tick(agent)

        try:
            repeat(tick, pace.period, stopped)
            received = self.received()
        finally:
            self.shut_down(agent)
        counts = (f"{self._config.topic(name)} {n}" for name, n in received.items())
        log.info("Stopped after %s. Messages: %s", pace.summary(), ", ".join(counts))

    def tick(self, agent: Agent) -> None:
        """Never raises: a failure skips the rest of that step, and the next tick tries again."""
        self.tick_id += 1
        now = self.now()
        self._failures = 0 if self._attempt(self._think, agent, now) else self._failures + 1
        for work in (self._steer, self._keep_notes):
            self._attempt(work, agent, now)

    def shut_down(self, agent: Agent) -> None:
        try:
            self._outputs.stop()
            for _ in range(round(SHUTDOWN_SECONDS / 0.2)):
                self._outputs.flush(self.now())
                if not self._outputs.stopping or self._sensors.pose(self.now()) is None:
                    break
                time.sleep(0.2)
            if self._done:  # whoever launches the node next means to start afresh
                Heartbeat.remove(self._settings.vlm_log_dir)
        finally:
            agent.close()

    def _attempt(self, work: Callable[[Agent, float], None], agent: Agent, now: float) -> bool:
        try:
            work(agent, now)
        except Exception as error:
            if self._reminders.due((work.__name__, type(error).__name__), now):
                expected = isinstance(error, XiaoHeiError | OSError)
                log.error("Tick %d failed: %s", self.tick_id, error, exc_info=not expected)
            return False
        return True

    def _think(self, agent: Agent, now: float) -> None:
        snapshot = self._sensors.snapshot(self.tick_id, now)
        question = self._questions.current
        if self._earlier and not self._settle_restart(agent, self._earlier, question, snapshot):
            return
        if question is not None and question is not self._question:
            self._begin(agent, question, self._start_of_clock(question))
            if question.problem:
                self._finish(agent, question, None)
        if question is None or self._done:
            agent.ingest(snapshot)
            return

        arrived = Stamp.from_seconds(question.arrived)
        snapshot.question = ChallengeQuestion(
            text=question.text, received_at=arrived, may_drive=question.may_drive
        )
        finish = partial(self._finish, agent, question)
        step(_Robot(snapshot, self._outputs, finish, question.may_drive), agent, snapshot)

    def _begin(self, agent: Agent, question: Question, clock_start: float) -> None:
        if self._outputs.driving:
            self._outputs.stop()
        if self._question is not None and not self._done:
            if not self._config.competition:
                self._outputs.flush(self.now())  # it may be "stop", and a reset waits for the disk
            self._report(agent, self._question, None, REPLACED)
            agent.reset()
        self._outputs.forget_answer()
        agent.start_clock(clock_start)
        self._question, self._clock_start = question, clock_start
        self._answer, self._done = None, False
        left = clock_start + self._settings.time_limit - self.now()
        log.info("Question, with %.0f s left: %r", left, question.text[:300])

    def _start_of_clock(self, question: Question) -> float:
        # The challenge relaunches everything for each question, so only the first can be its own.
        if not self._config.competition or self._question is not None:
            return question.arrived
        start = self._launched - self._config.launch_margin
        if question.arrived < start + self._settings.time_limit:
            return start
        log.warning("The time limit ran out before any question came, so it starts again now")
        return question.arrived

    def _finish(self, agent: Agent, question: Question, answer: VLMOutput | None) -> None:
        self._answer, self._done = answer, True
        self._questions.mark_answered(question)
        is_forbidden = isinstance(answer, WaypointPathResponse) and not question.may_drive
        self._outputs.finish(None if is_forbidden else answer)
        self._outputs.flush(self.now())  # now, since a reset waits for the disk
        log.info("Answer after %.1f s: %s", self.now() - self._clock_start, describe(answer))
        try:
            self._report(agent, question, answer, question.problem)
            self._show(agent)
        finally:
            agent.reset()

    def _report(self, agent: Agent, question: Question, answer: VLMOutput | None, why: str) -> None:
        if not self._config.competition:
            seconds = self.now() - self._clock_start
            self._publishers.report(
                answer_report(agent, question, answer, why=why, frame_id="map", seconds=seconds)
            )

    def _settle_restart(
        self, agent: Agent, earlier: Heartbeat, question: Question | None, snapshot: VLMInput
    ) -> bool:
        """Resume the earlier run or give it up. False while that cannot be told yet."""
        # One with an id is sent once, so it is a new asking even if its words are the same.
        if not self._is_recent(earlier) or (question and question.id is not None):
            self._earlier = None
            return True
        if question is None or (snapshot.pose is None and question.text == earlier.question):
            return False
        self._earlier = None
        reason = earlier.why_not(question.text, snapshot.pose or earlier.pose, self._age(earlier))
        if reason:
            log.info("Not resuming the earlier run: %s", reason)
            return True
        log.info("Resuming the run that stopped %.0f s ago", self._age(earlier))
        self._outputs.stop()  # it may still be heading for its last waypoint
        try:
            saved = None if earlier.answer else self._latest_save()
            if saved and saved.question == question.text and not saved.finished:
                agent.resume(saved)
        finally:  # without its maps the agent starts over, but the deadline stays
            self._begin(agent, question, earlier.clock_start)
        if earlier.answer:
            self._finish(agent, question, earlier.answer)
        return True

    def _steer(self, agent: Agent, now: float) -> None:
        """The last waypoint stays in force, so an agent that cannot steer must not leave one."""
        if self._outputs.driving and self._failures >= FAILED_TICKS_BEFORE_STOP:
            self._outputs.stop()
        self._outputs.flush(self.now())

    def _keep_notes(self, agent: Agent, now: float) -> None:
        self._report_waiting(now)
        if not self._each_second.due(self._done, now):  # an answer is noted at once
            return
        if self._question and (pose := self._sensors.pose(now)):
            Heartbeat(
                question=self._question.text,
                saved_at=self._wall(),
                tick_id=self.tick_id,
                tick_seconds=self.now(),
                clock_start=self._clock_start,
                pose=pose,
                answer=self._answer,
                boot_id=boot_id(),
                monotonic=self._monotonic(),
            ).write(self._settings.vlm_log_dir)
        if not self._done:  # after the answer, RViz keeps the last picture
            self._show(agent)

    def _show(self, agent: Agent) -> None:
        if self._publishers.watched():
            self._publishers.view(agent.view())

    def _report_waiting(self, now: float) -> None:
        missing = self._sensors.missing(now)
        if self._questions.current is None:
            missing.append("question")
        changed, self._missing = missing != self._missing, missing
        # Once only the question is missing, the node is idle rather than broken.
        nagging = self._reminders.due("waiting", now) and missing not in ([], ["question"])
        if missing and (changed or nagging):
            log.info("Waiting for %s", ", ".join(map(self._config.topic, missing)))
        elif changed:
            log.info("Every topic is arriving")

    def _age(self, earlier: Heartbeat) -> float:
        return earlier.age(self._wall(), self._monotonic())

    def _is_recent(self, earlier: Heartbeat) -> bool:
        return 0 <= self._age(earlier) < self._config.resume_seconds
