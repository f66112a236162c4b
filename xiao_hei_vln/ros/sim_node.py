"""The simulated world as a ROS 2 node, in place of Unity, the base stack and the evaluator."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import Pose2D
from std_msgs.msg import Int32, String
from visualization_msgs.msg import Marker

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import Header, ImageFrame, Stamp
from xiao_hei_vln.perception.sidecar.server import serve
from xiao_hei_vln.ros import sim_messages
from xiao_hei_vln.ros.config import RosSettings, resolve
from xiao_hei_vln.ros.logs import start_logging
from xiao_hei_vln.ros.session import given_parameters, ros_node, spinning, stop_on_signal
from xiao_hei_vln.ros.topics import SENSOR_TYPES
from xiao_hei_vln.ros.workers import Workers
from xiao_hei_vln.sim.base_stack.stack import BEAT
from xiao_hei_vln.sim.rgbd.world import RgbdWorld
from xiao_hei_vln.sim.simulation import Simulation
from xiao_hei_vln.sim.world import World

if TYPE_CHECKING:
    from xiao_hei_vln.ros.sim_rgbd import RgbdSimNode

log = logging.getLogger(__name__)

# Between new sweeps and frames the last is sent again, with its own stamp.
REPEAT_SECONDS = 0.25
# On a machine that cannot keep up, simulated time slows down instead of jumping.
LONGEST_STEP = 0.25
_DEPTHS = {"image": 10, "odometry": 5}


class WallClockDetector:
    """The world's detector, for frames with ROS stamps, and as slow as the faults say."""

    def __init__(self, world: Simulation, epoch: int) -> None:
        self._world, self._epoch = world, epoch
        self.takes_plain_frames = world.detector.takes_plain_frames

    def health(self) -> dict[str, Any]:
        return {"notes": "the simulated detector of `xiao-hei sim`"}

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        faults = self._world.faults
        done = time.monotonic() + (faults.detection_seconds if faults.on else 0.0)
        stamp = Stamp(sec=image.header.stamp.sec - self._epoch, nanosec=image.header.stamp.nanosec)
        frame = image.model_copy(update={"header": Header(stamp=stamp)})
        found = self._world.detector.detect(frame, labels)
        time.sleep(max(0.0, done - time.monotonic()))
        return found


class SimNode:
    def __init__(self, node: Any, config: RosSettings, world: World) -> None:
        self._world = world
        self.epoch = int(time.time())
        self._publishers = {
            sensor: node.create_publisher(kind, config.topic(sensor), _DEPTHS.get(sensor, 2))
            for sensor, kind in SENSOR_TYPES.items()
        }
        self._latest = world.snapshot(0)
        self._sent: dict[str, tuple[Stamp, Any]] = {}
        self._stepped = time.monotonic()
        node.create_subscription(Pose2D, config.waypoint_topic, self._on_waypoint, 5)

    def jobs(self) -> list[tuple[float, Callable[[], None]]]:
        """Each with its period, for a thread of its own: odometry cannot wait for a panorama."""
        return [
            (BEAT, self.drive),
            (REPEAT_SECONDS, self.publish_clouds),
            (REPEAT_SECONDS, self.publish_image),
        ]

    def drive(self) -> None:
        now = time.monotonic()
        self._world.step(min(now - self._stepped, LONGEST_STEP))
        self._stepped, self._latest = now, self._world.snapshot(0)
        if self._latest.pose is not None:
            message = sim_messages.odometry_message(self._latest.pose, self.epoch)
            self._publishers["odometry"].publish(message)

    def publish_clouds(self) -> None:
        for sensor, cloud in sim_messages.clouds_of(self._latest).items():
            self._publish(sensor, cloud, partial(sim_messages.cloud_message, sensor))

    def publish_image(self) -> None:
        if (image := self._latest.image) is not None:
            self._publish("image", image, sim_messages.image_message)

    def _publish(self, sensor: str, value: Any, build: Callable[[Any, int], Any]) -> None:
        if sensor not in self._sent or self._sent[sensor][0] != value.header.stamp:
            self._sent[sensor] = (value.header.stamp, build(value, self.epoch))
        self._publishers[sensor].publish(self._sent[sensor][1])

    def _on_waypoint(self, waypoint: Pose2D) -> None:
        if math.isfinite(waypoint.x) and math.isfinite(waypoint.y):
            self._world.command(waypoint.x, waypoint.y)
        else:
            log.warning("Ignoring the waypoint (%s, %s)", waypoint.x, waypoint.y)


class Evaluator:
    """Repeats the question, and logs each new answer."""

    def __init__(self, node: Any, config: RosSettings, world: Simulation, question: str) -> None:
        self._world, self._last_answer = world, ""
        self._questions = node.create_publisher(String, config.question_topic, 5)
        node.create_timer(1.0, lambda: self._questions.publish(String(data=question)))
        node.create_subscription(Int32, config.count_topic, self._on_count, 5)
        node.create_subscription(Marker, config.marker_topic, self._on_marker, 5)

    def _on_count(self, count: Int32) -> None:
        self._report(f"the count is {count.data}")

    def _on_marker(self, marker: Marker) -> None:
        at, size = marker.pose.position, marker.scale
        self._report(
            f"{marker.ns!r} at ({at.x:.2f}, {at.y:.2f}, {at.z:.2f}), "
            f"{size.x:.2f} x {size.y:.2f} x {size.z:.2f} m"
        )

    def _report(self, answer: str) -> None:
        if answer != self._last_answer:
            self._last_answer = answer
            log.info("Answer after %.1f s: %s", self._world.time, answer)


def _rgbd_node(node: Any, world: RgbdWorld) -> RgbdSimNode:
    """Imported late, since the challenge's ROS installation has no Nav2."""
    try:
        from xiao_hei_vln.ros.sim_rgbd import RgbdSimNode
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        raise InputError(
            f"the simulated RGB-D robot needs {package}. "
            f"Run `sudo apt-get install ros-$ROS_DISTRO-{package.replace('_', '-')}`"
        ) from None
    return RgbdSimNode(node, world)


def run_sim(
    world: World | RgbdWorld, ros_args: Sequence[str], *, question: str | None, host: str, port: int
) -> None:
    """Run in real time until SIGINT or SIGTERM."""
    start_logging()
    workers = Workers(stop_on_signal())
    with ros_node("xiao_hei_sim", ros_args) as node:
        config = resolve(given_parameters(node))[1]
        sim = SimNode(node, config, world) if isinstance(world, World) else _rgbd_node(node, world)
        if question is not None:
            Evaluator(node, config, world, question)
        workers.start(lambda: serve(WallClockDetector(world, sim.epoch), host, port))
        log.info(
            "Simulating %r. Start the node with XIAO_HEI_PERCEPTION_BASE_URL=http://%s:%d",
            world.scene.name,
            host,
            port,
        )
        with spinning(node):
            for thread in [workers.every(*job) for job in sim.jobs()]:
                thread.join()
    workers.raise_failure()
    x, y, _ = world.pose
    log.info("Stopped at (%.2f, %.2f) after %d collisions", x, y, world.collisions)
