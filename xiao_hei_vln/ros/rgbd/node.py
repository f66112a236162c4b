"""Wires rclpy to the loop, on an RGB-D robot."""

from __future__ import annotations

import json
import logging
import threading
import time
from typing import Any

from nav_msgs.msg import Path
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Empty, Header, String
from visualization_msgs.msg import Marker, MarkerArray

from xiao_hei_vln.messages import ObjectReferenceResponse, VLMOutput
from xiao_hei_vln.robot.profile import RobotProfile
from xiao_hei_vln.ros import markers
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.rgbd.discovery import resolved
from xiao_hei_vln.ros.rgbd.link import RobotLink, steady_timer
from xiao_hei_vln.ros.rgbd.loop import Agent, RobotLoop
from xiao_hei_vln.ros.rgbd.nav2 import Nav2Client
from xiao_hei_vln.ros.workers import repeat

log = logging.getLogger(__name__)

POLL_SECONDS = 0.05
SHUTDOWN_SECONDS = 2.0
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def _topic(link: RobotLink, name: str) -> str:
    return resolved(f"xiao_hei/{name}", link.names.namespace)


class RobotNode:
    """Its subscriptions exist from the start, so a question that is sent once is not missed."""

    def __init__(self, node: Any, profile: RobotProfile, config: RosSettings, hz: float) -> None:
        self._link = link = RobotLink(node, profile.ros, config.sensor_qos)
        self._nav2 = Nav2Client(link.servers, link.sensors.pose, link.clock.now)
        self._loop = loop = RobotLoop(
            link.sensors,
            self._nav2,
            _Publishers(node, link),
            clock=link.clock.now,
            problems=lambda: link.problems,
            top_speed=profile.speed,
        )
        self._period, self._stopped = 1 / hz, threading.Event()
        own = _topic(link, "question")
        node.create_subscription(String, own, lambda text: loop.hear(text.data), 5)
        if (other := config.question_topic) != own:
            node.create_subscription(
                String, other, lambda text: loop.hear(text.data, from_evaluator=True), 5
            )
        node.create_subscription(Empty, _topic(link, "cancel"), lambda _: loop.cancel(), 5)
        steady_timer(node, POLL_SECONDS, self._poll)

    def run(self, agent: Agent, stopped: threading.Event) -> None:
        """Tick until `stopped`, then stop the robot and close the agent. The node must spin."""
        self._stopped = stopped
        log.info("Ask on %s", _topic(self._link, "question"))
        try:
            repeat(lambda: self._loop.tick(agent), self._period, stopped)
        finally:
            self._nav2.stop()
            give_up = time.monotonic() + SHUTDOWN_SECONDS
            while not self._nav2.is_quiet and time.monotonic() < give_up:
                time.sleep(POLL_SECONDS)
            if not self._nav2.is_quiet:
                log.warning("Nav2 has not confirmed the cancel. The robot may finish its path")
            agent.close()

    def close(self) -> None:
        """Call once the node has stopped spinning."""
        self._link.servers.close()

    def _poll(self) -> None:
        if self._stopped.is_set():  # without waiting for the tick that is under way
            self._nav2.stop()
        self._loop.guard()


class _Publishers:
    """Markers have stamps of 0, which RViz shows at its newest transform on any clock."""

    def __init__(self, node: Any, link: RobotLink) -> None:
        def create(kind: type, name: str) -> Any:
            # Without event handlers, the executor's thread never touches a publisher.
            quiet = PublisherEventCallbacks(use_default_callbacks=False)
            return node.create_publisher(kind, _topic(link, name), _LATCHED, event_callbacks=quiet)

        self._link = link
        self._answer, self._box = create(String, "answer"), create(MarkerArray, "answer_box")
        self._objects, self._plan = create(MarkerArray, "objects"), create(Path, "plan")
        self._frontiers = create(Marker, "frontiers")

    def answer(self, report: dict[str, Any], answer: VLMOutput | None) -> None:
        self._answer.publish(String(data=json.dumps(report)))
        shown = [Marker(header=self._header(), action=Marker.DELETEALL)]
        if isinstance(answer, ObjectReferenceResponse):
            shown.append(markers.answer_marker(answer, self._header()))
        self._box.publish(MarkerArray(markers=shown))

    def watched(self) -> bool:
        views = (self._objects, self._plan, self._frontiers)
        return any(publisher.get_subscription_count() for publisher in views)

    def view(self, view: Any) -> None:
        self._objects.publish(markers.object_markers(view.objects, self._header()))
        self._plan.publish(markers.plan_path(view.plan, self._header()))
        self._frontiers.publish(markers.frontier_marker(view.frontiers, self._header()))

    def _header(self) -> Header:
        return Header(frame_id=self._link.map_frame())
