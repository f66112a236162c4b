"""One tick of the node on an RGB-D robot, with no ROS in it: one question after another."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from typing import Any, Protocol

from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.messages import (
    ChallengeQuestion,
    FollowPath,
    Spin,
    Stamp,
    VLMInput,
    VLMOutput,
)
from xiao_hei_vln.ros.logs import Throttle
from xiao_hei_vln.ros.loop import FAILED_TICKS_BEFORE_STOP
from xiao_hei_vln.ros.loop import Agent as ChallengeAgent
from xiao_hei_vln.ros.questions import Question, QuestionStream
from xiao_hei_vln.ros.reports import REPLACED, answer_report, describe
from xiao_hei_vln.ros.rgbd.jumps import JumpWatch
from xiao_hei_vln.ros.rgbd.nav2 import Nav2Client
from xiao_hei_vln.ros.rgbd.sensors import RgbdSensors

log = logging.getLogger(__name__)

FAILED_TICKS_BEFORE_GIVING_UP = 20
# The agent stops the robot for a dead sensor. This stops it for an agent that has stalled.
STALLED_SECONDS = 3.0
# The agent would take up to two ticks more to notice, which is 0.5 m at Nav2's usual speed.
TF_GAP_SECONDS = 0.8
# What is missing for less time is only starting up.
_BRIEF_SECONDS, _REMINDER_SECONDS = 3.0, 30.0


class Agent(ChallengeAgent, Protocol):
    def forget_maps(self) -> None: ...


class Publishers(Protocol):
    def answer(self, report: dict[str, Any], answer: VLMOutput | None) -> None: ...
    def watched(self) -> bool: ...
    def view(self, view: Any) -> None: ...


class RobotLoop:
    """`hear`, `cancel` and `guard` are callbacks. One thread calls `tick`.

    Args:
        clock: The tick clock.
        problems: What the robot still lacks, by part.
    """

    def __init__(
        self,
        sensors: RgbdSensors,
        nav2: Nav2Client,
        publishers: Publishers,
        *,
        clock: Callable[[], float],
        problems: Callable[[], dict[str, str]],
        top_speed: float,
    ) -> None:
        self._sensors, self._nav2, self._publishers = sensors, nav2, publishers
        self._clock, self._problems = clock, problems
        self._questions, self._jumps = QuestionStream(), JumpWatch(top_speed)
        self._taken: Question | None = None  # the last that was begun or dropped
        self._open: Question | None = None
        self._cancelled: Question | None = None
        self._started_at, self._ticked_at = 0.0, -1.0
        self._tick_id = self._failures = 0
        self._has_sensed = False
        self._lacking: list[str] | None = None
        self._report_at = self._tf_at = 0.0
        self._tf_stamp: float | None = None
        self._views, self._reminders = Throttle(0.9), Throttle(_REMINDER_SECONDS)

    def hear(self, text: str, *, from_evaluator: bool = False) -> None:
        if self._questions.hear(text, time.monotonic(), from_evaluator=from_evaluator):
            self._nav2.stop()  # it may be "stop", which must not wait for a tick

    def cancel(self) -> None:
        self._cancelled = self._questions.current
        self._nav2.stop()

    def guard(self) -> None:
        now, stamp = self._clock(), min(self._sensors.tf_stamps().values(), default=None)
        if stamp != self._tf_stamp:
            self._tf_stamp, self._tf_at = stamp, now
        if now - self._tf_at > TF_GAP_SECONDS:  # rejected, since the way itself is not blocked
            self._nav2.abort("TF has stopped", "rejected")
        if now - self._ticked_at > STALLED_SECONDS:
            self._nav2.abort("the agent's tick has stalled")
        self._nav2.poll()

    def tick(self, agent: Agent) -> None:
        """Never raises: the next tick tries again."""
        now = self._clock()
        try:
            self._think(agent, now)
            self._failures = 0
        except Exception as error:
            self._failures += 1
            if self._reminders.due(type(error).__name__, time.monotonic()):
                expected = isinstance(error, XiaoHeiError | OSError)
                log.error("Tick %d failed: %s", self._tick_id, error, exc_info=not expected)
            if self._failures >= FAILED_TICKS_BEFORE_STOP:
                self._nav2.abort("the agent's ticks fail")

    def _think(self, agent: Agent, now: float) -> None:
        paused, self._ticked_at = now == self._ticked_at, now
        self._tick_id += 1
        self._watch_for_jump(agent)
        snapshot = self._sensors.latest(self._tick_id, now)
        self._has_sensed |= bool(snapshot.pose and snapshot.image and snapshot.depth)
        self._report(snapshot)
        self._take_question(agent, now)
        if paused or not self._has_sensed:
            return
        snapshot.goal_status = self._nav2.status
        if (question := self._open) is None:
            agent.ingest(snapshot)
            return
        asked = Stamp.from_seconds(self._started_at)
        snapshot.question = ChallengeQuestion(
            text=question.text, received_at=asked, may_drive=question.may_drive
        )
        output = agent.respond(snapshot)
        if agent.is_done():
            self._close(agent, question, output, now)
            return
        stands = question is self._questions.current and question is not self._cancelled
        if isinstance(output, FollowPath | Spin) and stands and question.may_drive:
            self._nav2.send(output)
        elif output is not None:
            self._nav2.stop()
        if self._views.due("view", now):
            self._show(agent)

    def _take_question(self, agent: Agent, now: float) -> None:
        newest, question = self._questions.current, self._open
        if question and question is self._cancelled:
            self._close(agent, question, None, now, "It was cancelled.")
        elif question and question is not newest:
            self._close(agent, question, None, now, REPLACED)
        elif question and self._failures >= FAILED_TICKS_BEFORE_GIVING_UP:
            self._close(agent, question, None, now, "The agent keeps failing; see node.log.")
        if newest is None or newest is self._taken:
            return
        if newest is self._cancelled or newest.problem:
            self._taken, self._started_at = newest, now
            self._close(agent, newest, None, now, newest.problem or "It was cancelled.")
        elif self._has_sensed:  # the time limit does not run while the robot starts up
            self._taken = self._open = newest
            self._started_at, self._failures = now, 0
            agent.start_clock(now)
            log.info("Question: %r", newest.text[:300])

    def _close(
        self, agent: Agent, question: Question, answer: VLMOutput | None, now: float, why: str = ""
    ) -> None:
        self._nav2.stop()
        self._open, seconds = None, now - self._started_at
        self._questions.mark_answered(question)
        try:
            frame_id = self._sensors.frames.map if self._sensors.frames else None
            report = answer_report(
                agent, question, answer, why=why, frame_id=frame_id, seconds=seconds
            )
            self._publishers.answer(report, answer)
            log.info("Answer after %.1f s: %s. %s", seconds, describe(answer), report["rationale"])
            if answer:
                self._show(agent)
        finally:
            agent.reset()

    def _watch_for_jump(self, agent: Agent) -> None:
        if (poses := self._sensors.poses()) and (jump := self._jumps.jump(*poses)):
            log.warning("The pose has jumped by %s, so the maps are built afresh", jump)
            self._nav2.stop()
            self._sensors.forget_readings()
            agent.forget_maps()
            if self._open:
                agent.start_clock(self._started_at)

    def _show(self, agent: Agent) -> None:
        if self._publishers.watched():
            self._publishers.view(agent.view())

    def _report(self, snapshot: VLMInput) -> None:
        problems = self._problems()
        if self._sensors.frames and not self._has_sensed:
            problems = problems | self._sensors.lacking(snapshot)
        now, parts = time.monotonic(), sorted(problems)
        if parts != self._lacking:
            self._lacking, self._report_at = parts, now + _BRIEF_SECONDS
            if not problems:
                log.info("The robot is ready for a question")
        if problems and now >= self._report_at:
            self._report_at = now + _REMINDER_SECONDS
            log.warning("Waiting: %s", ". ".join(dict.fromkeys(problems.values())))
