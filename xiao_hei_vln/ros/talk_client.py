"""The other end of a node's question and answer topics, for `chat --node` and `mcp --node`."""

from __future__ import annotations

import json
import logging
import os
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from xiao_hei_vln.conversation.orders import is_stop
from xiao_hei_vln.errors import XiaoHeiError
from xiao_hei_vln.robot.profile import load_profile
from xiao_hei_vln.ros.questions import QuestionMessage
from xiao_hei_vln.ros.reports import ANSWER_TOPIC, ANSWER_VERSION, QUESTION_TOPIC, as_said
from xiao_hei_vln.ros.rgbd.discovery import resolved
from xiao_hei_vln.ros.session import ros_node, spinning
from xiao_hei_vln.settings import Settings

log = logging.getLogger(__name__)

DISCOVERY_SECONDS, STOP_SECONDS = 10.0, 15.0
SPARE_SECONDS = 60.0  # beyond the time limit, for a node that is still starting
_POLL_SECONDS = 0.05


class NodePartner:
    """It talks to the node in the namespace of the settings' robot. One thread calls it."""

    def __init__(self, settings: Settings) -> None:
        self._patience = settings.time_limit + SPARE_SECONDS
        namespace = load_profile(settings.robot).ros.namespace
        self._answer_topic = resolved(ANSWER_TOPIC, namespace)
        self._awaited: str | None = None  # the id of the last line that was sent
        self._report: dict[str, Any] = {}
        with ExitStack() as stack:
            self._node = node = stack.enter_context(ros_node(f"xiao_hei_chat_{os.getpid()}"))
            self._questions = node.create_publisher(String, resolved(QUESTION_TOPIC, namespace), 5)
            # Latched, so that an answer which is given before the node has found us still comes.
            latched = QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            node.create_subscription(String, self._answer_topic, self._on_answer, latched)
            stack.enter_context(spinning(node))
            self._stack = stack.pop_all()

    def say(
        self,
        line: str,
        *,
        on_tick: Callable[[float], None] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
        may_drive: bool = True,
    ) -> dict[str, Any]:
        """Raises XiaoHeiError if there is no node, or it does not answer."""
        self._await_node()
        is_stopping = is_stop(line) or cancelled()
        self._send("stop" if is_stopping else line, may_drive)
        began = time.monotonic()
        give_up = began + (STOP_SECONDS if is_stopping else self._patience)
        while (report := self._report).get("id") != self._awaited:
            now = time.monotonic()
            if not is_stopping and cancelled():
                self._send("stop")
                is_stopping, give_up = True, now + STOP_SECONDS
            if not self._has_node():
                raise XiaoHeiError("the node has gone without an answer. Check the robot")
            if now > give_up:
                self._send("stop")
                what = "confirm the stop" if is_stopping else "answer, and was told to stop"
                raise XiaoHeiError(f"after {now - began:.0f} s the node did not {what}")
            if on_tick:
                on_tick(now - began)
            time.sleep(_POLL_SECONDS)
        if report.get("version") != ANSWER_VERSION:
            raise XiaoHeiError("the node is of another version of Xiao Hei; install the same one")
        return as_said(report)

    def close(self) -> None:
        """Stop the robot, if it was ever spoken to."""
        with self._stack:
            if self._awaited is None or not self._has_node():
                return
            try:
                self.say("stop")
            except XiaoHeiError as error:
                log.warning("%s", error)

    def _send(self, text: str, may_drive: bool = False) -> None:
        self._awaited = uuid.uuid4().hex
        message = QuestionMessage(text=text, may_drive=may_drive, id=self._awaited)
        self._questions.publish(String(data=message.model_dump_json()))

    def _on_answer(self, message: Any) -> None:
        with suppress(ValueError):  # whatever else is sent there is not for us
            report = json.loads(message.data)
            if isinstance(report, dict) and self._awaited and report.get("id") == self._awaited:
                self._report = report

    def _has_node(self) -> bool:
        listens = self._questions.get_subscription_count()
        return bool(listens and self._node.count_publishers(self._answer_topic))

    def _await_node(self) -> None:
        give_up = time.monotonic() + DISCOVERY_SECONDS
        while not self._has_node():
            if time.monotonic() > give_up:
                raise XiaoHeiError(self._why_no_node())
            time.sleep(_POLL_SECONDS)

    def _why_no_node(self) -> str:
        domain = os.environ.get("ROS_DOMAIN_ID") or 0
        absent = f"no node answers on {self._answer_topic}, in ROS domain {domain}"
        for topic, _ in self._node.get_topic_names_and_types():
            if topic.endswith(f"/{ANSWER_TOPIC}") and topic != self._answer_topic:
                return f"{absent}. One is on {topic}: give --robot a profile with its ros.namespace"
        return f"{absent}. Start `xiao-hei node`, without --competition"
