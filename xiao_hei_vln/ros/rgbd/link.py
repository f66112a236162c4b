"""The node's hold on a robot: it finds the topics, frames and servers as they come up."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock as ClockMessage
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan
from tf2_msgs.msg import TFMessage

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.rgbd import discovery
from xiao_hei_vln.ros.rgbd.actions import ACTIONS, Nav2Servers
from xiao_hei_vln.ros.rgbd.clock import TickClock
from xiao_hei_vln.ros.rgbd.sensors import RgbdSensors

log = logging.getLogger(__name__)

_CLOCK = "rosgraph_msgs/msg/Clock"
_TYPES = {
    discovery.IMAGE: Image,
    discovery.COMPRESSED: CompressedImage,
    discovery.CAMERA_INFO: CameraInfo,
    discovery.SCAN: LaserScan,
    discovery.TF: TFMessage,
    _CLOCK: ClockMessage,
}
SURVEY_SECONDS = 0.5
# A choice of topics must stand this long, since DDS finds publishers one by one.
SETTLE_SECONDS = 1.5
SAMPLE_SECONDS = 4.0
MAP_SECONDS = 5.0


def steady_timer(node: Any, seconds: float, callback: Callable[[], None]) -> Any:
    """It runs even while simulated time stands still."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class RobotLink:
    """Its callbacks run on the executor's thread.

    Attributes:
        names: The profile's, with the node's namespace if it has none.
        problems: By part, what is still missing. It is replaced whole, so any thread may read it.
    """

    def __init__(self, node: Any, names: RosNames, sensor_qos: str = "auto") -> None:
        namespace = names.namespace or node.get_namespace().rstrip("/")
        self.names = names.model_copy(update={"namespace": namespace})
        self.sensors, self.clock = RgbdSensors({}), TickClock()
        self.servers = Nav2Servers(node, self.names, self.map_frame)
        self.problems = {"topics": "Looking for the robot's topics"}
        self.found: dict[str, str] = {}
        self._node, self._sensor_qos = node, sensor_qos
        self._types: dict[str, str] = {}
        self._subscriptions: dict[str, Any] = {}
        self._samples: dict[str, Any] = {}
        self._samplers: dict[str, tuple[Any, float]] = {}
        self._simulated: float | None = None
        self._found_at, self._map_due = time.monotonic(), float("inf")
        steady_timer(node, SURVEY_SECONDS, self._survey)

    def map_frame(self) -> str:
        return self.sensors.frames.map if self.sensors.frames else "map"

    def _survey(self) -> None:
        self._types = {
            topic: kinds[0]
            for topic, kinds in self._node.get_topic_names_and_types()
            if self._node.count_publishers(topic)
        }
        problems = self._find_topics() | self._find_clock()
        for sensor, topic in self.sensors.topics.items():
            self._subscribe(sensor, topic, partial(self.sensors.put, sensor))
        if self.sensors.topics:
            problems |= self._find_frames()
        self.servers.survey(self._types)
        self.problems = problems | {a: text for a in ACTIONS if (text := self.servers.problem(a))}

    def _find_topics(self) -> dict[str, str]:
        found, now = discovery.Discovery(self._types, self._sample, self.names), time.monotonic()
        chosen = self.sensors.topics
        for topic in list(self._samplers):
            if chosen or topic in self._samples or topic not in self._types:
                self._node.destroy_subscription(self._samplers.pop(topic)[0])
        if chosen:  # only a scanner or a mount that starts late is still taken up
            late = {name: found.topics[name] for name in discovery.OPTIONAL if name in found.topics}
            self.sensors.topics = self.found = late | chosen
            return {}
        if found.topics != self.found:
            self.found, self._found_at = found.topics, now
        sampling = any(now - since < SAMPLE_SECONDS for _, since in self._samplers.values())
        if found.problems or sampling or now - self._found_at < SETTLE_SECONDS:
            return found.problems or {"topics": "Looking for the robot's topics"}
        self.sensors.topics = found.topics
        log.info("Using %s", ", ".join(dict.fromkeys(found.topics.values())))
        return {}

    def _sample(self, topic: str) -> Any:
        if not (self.sensors.topics or topic in self._samples or topic in self._samplers):
            keep = partial(self._samples.setdefault, topic)
            kind, qos = _TYPES[self._types[topic]], self._qos("", topic)
            sampler = self._node.create_subscription(kind, topic, lambda m: keep(m), qos)
            self._samplers[topic] = sampler, time.monotonic()
        return self._samples.get(topic)

    def _find_clock(self) -> dict[str, str]:
        wanted = self._node.get_parameter("use_sim_time").value or self.names.use_sim_time
        if wanted is not False and self._types.get("/clock") == _CLOCK:
            self._subscribe("clock", "/clock", self._on_clock)
        if wanted and self.clock.simulated is None:
            return {"clock": "use_sim_time is set, but nothing has arrived on /clock"}
        before, self._simulated = self._simulated, self.clock.simulated
        if before is not None and before == self._simulated:
            return {"clock": "/clock stands still. To ignore it, set ros.use_sim_time to false"}
        return {}

    def _on_clock(self, message: Any) -> None:
        self.clock.follow(message.clock.sec + message.clock.nanosec * 1e-9)

    def _find_frames(self) -> dict[str, str]:
        """They are chosen once, since the agent's maps are in the map frame."""
        if self.sensors.frames:
            return {}
        if (color := self.sensors.newest("color")) is None:
            return {"color": f"{self.sensors.topics['color']} has sent no image"}
        try:
            frames = self.sensors.find_frames(color.frame, self.names)
        except InputError as error:
            return {"frames": str(error)}
        self._map_due = min(self._map_due, time.monotonic() + MAP_SECONDS)
        if frames.drifts and time.monotonic() < self._map_due:
            return {"topics": "Looking for a map frame"}
        if frames.drifts:
            log.warning(frames.warning)
        log.info("The map frame is %s, and the base is %s", frames.map, frames.base)
        self.sensors.frames = frames
        return {}

    def _subscribe(self, sensor: str, topic: str, take: Callable[[Any], Any]) -> None:
        """Again if the publishers' QoS has changed, as it may when a driver is restarted."""
        if self._types.get(topic) not in _TYPES:
            return
        qos, old = self._qos(sensor, topic), self._subscriptions.get(sensor)
        if old is not None and old.qos_profile == qos:
            return
        if old is not None:
            self._node.destroy_subscription(old)
        kind = _TYPES[self._types[topic]]
        self._subscriptions[sensor] = self._node.create_subscription(
            kind, topic, lambda message: take(message), qos
        )

    def _qos(self, sensor: str, topic: str) -> QoSProfile:
        """Reliable where that is offered, since best effort loses most large images."""
        offers = [each.qos_profile for each in self._node.get_publishers_info_by_topic(topic)]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        if self._sensor_qos != "auto" and sensor in ("color", "depth", "scan"):
            reliable = self._sensor_qos == "reliable"
        latches = [offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers]
        latched = any(latches) if sensor == "tf_static" else all(latches)
        return QoSProfile(
            depth=100 if sensor.startswith("tf") else 2,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
