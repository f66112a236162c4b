"""The node's subscriptions and publishers. In competition it reads the permitted topics only."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from geometry_msgs.msg import Pose2D
from nav_msgs.msg import Odometry, Path
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_msgs.msg import Header, Int32, String
from visualization_msgs.msg import Marker, MarkerArray

from xiao_hei_vln.messages import NumericalResponse, Waypoint
from xiao_hei_vln.ros import markers
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.outputs import Answer
from xiao_hei_vln.ros.reliability import LARGE, RateWatch
from xiao_hei_vln.ros.reports import ANSWER_TOPIC, QUESTION_TOPIC
from xiao_hei_vln.ros.sensors import SENSORS

log = logging.getLogger(__name__)

SENSOR_TYPES = dict.fromkeys(SENSORS, PointCloud2) | {"image": Image, "odometry": Odometry}

# Reliable and latched, which suits a subscriber of any QoS.
_ANSWER_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_CHECK_SECONDS = 1.0


class Listener(Protocol):
    def sense(self, sensor: str, message: Any) -> None: ...
    def hear(self, text: str) -> None: ...
    def received(self) -> dict[str, int]: ...


def subscribe(node: Any, config: RosSettings, listener: Listener) -> None:
    kinds = dict(SENSOR_TYPES)
    if config.image_topic.endswith("/compressed"):
        kinds["image"] = CompressedImage

    def listen(sensor: str, reliable: bool) -> Any:
        # Short queues: when the machine is busy, a dropped message is better than an old one.
        qos = QoSProfile(
            depth=5 if sensor == "odometry" else 1,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        )
        callback = partial(listener.sense, sensor)
        return node.create_subscription(kinds[sensor], config.topic(sensor), callback, qos)

    subscriptions = {sensor: listen(sensor, config.sensor_qos == "reliable") for sensor in SENSORS}
    node.create_subscription(
        String, config.question_topic, lambda text: listener.hear(text.data), 5
    )
    if config.sensor_qos == "auto":
        node.create_timer(_CHECK_SECONDS, _Resending(node, listener, subscriptions, listen).check)


def subscribe_to_talk(node: Any, hear: Callable[[str], None]) -> None:
    """The node's own question topic, which is not a permitted one."""
    node.create_subscription(String, f"/{QUESTION_TOPIC}", lambda text: hear(text.data), 5)


class _Resending:
    """Subscribes as reliable to a topic whose rate is low, if its publishers offer that."""

    def __init__(
        self,
        node: Any,
        listener: Listener,
        subscriptions: dict[str, Any],
        listen: Callable[[str, bool], Any],
    ) -> None:
        self._node, self._listener, self._listen = node, listener, listen
        self._subscriptions = subscriptions
        self._reliable = dict.fromkeys(LARGE, False)
        self._rates = RateWatch()

    def check(self) -> None:
        starved = self._rates.starved(self._listener.received(), time.monotonic())
        for sensor in LARGE:
            self._choose(sensor, sensor in starved)

    def _choose(self, sensor: str, starved: bool) -> None:
        topic = self._subscriptions[sensor].topic_name
        sources = self._node.get_publishers_info_by_topic(topic)
        offered = all(s.qos_profile.reliability == ReliabilityPolicy.RELIABLE for s in sources)
        reliable = offered and (self._reliable[sensor] or starved)
        if sources and reliable != self._reliable[sensor]:
            log.info(
                "Subscribing to %s again, as %s", topic, "reliable" if reliable else "best effort"
            )
            self._node.destroy_subscription(self._subscriptions[sensor])
            self._subscriptions[sensor] = self._listen(sensor, reliable)
            self._reliable[sensor] = reliable


class RosPublishers:
    def __init__(self, node: Any, config: RosSettings) -> None:
        self._node, self._config = node, config
        self._waypoints = self._create(Pose2D, config.waypoint_topic, 5)
        self._objects = self._create(MarkerArray, "/xiao_hei/objects", 1)
        self._plan = self._create(Path, "/xiao_hei/plan", 1)
        self._frontiers = self._create(Marker, "/xiao_hei/frontiers", 1)
        self._open_answer_topics()
        if not config.competition:
            self._reports = self._create(String, f"/{ANSWER_TOPIC}", _ANSWER_QOS)

    def report(self, report: dict[str, Any]) -> None:
        self._reports.publish(String(data=json.dumps(report)))

    def waypoint(self, waypoint: Waypoint) -> None:
        x, y, theta = float(waypoint.x), float(waypoint.y), float(waypoint.heading)
        self._waypoints.publish(Pose2D(x=x, y=y, theta=theta))

    def answer(self, answer: Answer) -> None:
        if isinstance(answer, NumericalResponse):
            self._count.publish(Int32(data=int(answer.value)))
        else:
            self._marker.publish(markers.answer_marker(answer, self._header()))

    def withdraw_answer(self) -> None:
        # A latched message lives as long as its publisher.
        old = self._count, self._marker
        self._open_answer_topics()
        for publisher in old:
            self._node.destroy_publisher(publisher)

    def watched(self) -> bool:
        views = (self._objects, self._plan, self._frontiers)
        return any(publisher.get_subscription_count() for publisher in views)

    def view(self, view: Any) -> None:
        header = self._header()
        self._objects.publish(markers.object_markers(view.objects, header))
        self._plan.publish(markers.plan_path(view.plan, header))
        self._frontiers.publish(markers.frontier_marker(view.frontiers, header))

    def _open_answer_topics(self) -> None:
        self._count = self._create(Int32, self._config.count_topic, _ANSWER_QOS)
        self._marker = self._create(Marker, self._config.marker_topic, _ANSWER_QOS)

    def _create(self, kind: type, topic: str, qos: Any) -> Any:
        # Without event handlers, the executor's thread never touches a publisher.
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        return self._node.create_publisher(kind, topic, qos, event_callbacks=quiet)

    def _header(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id="map")
