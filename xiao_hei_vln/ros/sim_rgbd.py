"""The simulated RGB-D robot as a ROS 2 node: its drivers, its localisation and Nav2."""

from __future__ import annotations

import json
import logging
import math
import time
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from xiao_hei_vln.messages import Stamp
from xiao_hei_vln.ros import sim_messages as build
from xiao_hei_vln.ros.sim_names import COLOR_FRAME, DEPTH_FRAME, SCAN_FRAME, SimNames
from xiao_hei_vln.ros.sim_nav2 import Nav2Servers
from xiao_hei_vln.ros.sim_tf import TransformTree
from xiao_hei_vln.sim.base_stack.stack import BEAT
from xiao_hei_vln.sim.base_stack.terrain import SWEEP_SECONDS
from xiao_hei_vln.sim.rgbd.ranges import SCAN_RANGE
from xiao_hei_vln.sim.rgbd.world import RgbdWorld

log = logging.getLogger(__name__)

SWITCHES = ("tf", "color", "depth", "scan", "nav2")
SIM_TIME_EPOCH = 100  # A stamp of 0 means "the latest" to TF.
_MOST_BEATS = 100  # Caught up at a time, so that a signal is not kept waiting.


class RgbdSimNode:
    """Its stamps keep up with the wall clock, as a real robot's do, or else it publishes /clock.

    `~/inject` takes `abort`, or one of SWITCHES followed by `off` or `on`. `~/truth` gives JSON.
    """

    def __init__(self, node: Any, world: RgbdWorld) -> None:
        self._world, names = world, SimNames(world.profile.ros)
        now = time.time()
        self.epoch = SIM_TIME_EPOCH if world.profile.ros.use_sim_time else math.ceil(now)
        self._zero = time.monotonic() + math.ceil(now) - now
        self._tree = TransformTree(world, names, self.epoch)
        self._servers = Nav2Servers(node, world, names, self._tree)
        self._off: set[str] = set()
        self._sent: dict[str, Stamp] = {}
        publisher = node.create_publisher
        self._color = publisher(Image, names.color, 5), publisher(CameraInfo, names.color_info, 5)
        self._depth = publisher(Image, names.depth, 5), publisher(CameraInfo, names.depth_info, 5)
        self._scan = self._clock = None
        if world.profile.sim.scan_height is not None:
            self._scan = publisher(LaserScan, names.scan, qos_profile_sensor_data)
        if world.profile.ros.use_sim_time:
            self._clock = publisher(Clock, "/clock", 10)
        self._tf = publisher(TFMessage, names.tf, 100)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        publisher(TFMessage, names.tf_static, latched).publish(
            TFMessage(transforms=self._tree.fixed())
        )
        self._truth = publisher(String, "~/truth", 100)
        node.create_subscription(String, "~/inject", self._on_inject, 10)

    def jobs(self) -> list[tuple[float, Callable[[], None]]]:
        """Each with its period, for a thread of its own: a picture must not hold TF up."""
        return [(BEAT / 2, self.drive), (2 * BEAT, self.publish_sensors)]

    def drive(self) -> None:
        world = self._world
        due = int((time.monotonic() - self._zero - world.time) / BEAT)
        for _ in range(min(due, _MOST_BEATS)):
            world.step(BEAT)
            self._tree.follow()
            if self._clock:
                now = build.header(Stamp.from_seconds(world.time), "", self.epoch).stamp
                self._clock.publish(Clock(clock=now))
            if world.started and "tf" not in self._off:
                for transform in self._tree.moving():  # Two nodes publish these on a robot.
                    self._tf.publish(TFMessage(transforms=[transform]))
            if self._truth.get_subscription_count():
                self._truth.publish(String(data=json.dumps(self._true_state())))

    def publish_sensors(self) -> None:
        seen, epoch = self._world.snapshot(0), self.epoch
        if self._scan and seen.laser_scan and self._is_due("scan", seen.laser_scan.header.stamp):
            scan = build.scan_message(seen.laser_scan, SCAN_FRAME, SCAN_RANGE, epoch)
            scan.scan_time = SWEEP_SECONDS
            self._scan.publish(scan)
        if seen.depth and self._is_due("depth", seen.depth.header.stamp):
            image = build.depth_message(seen.depth, DEPTH_FRAME, epoch)
            self._depth[1].publish(build.info_message(image, seen.depth.intrinsics))
            self._depth[0].publish(image)
        if seen.image and self._is_due("color", seen.image.header.stamp):
            image = build.color_message(seen.image, COLOR_FRAME, epoch)
            self._color[1].publish(build.info_message(image, self._world.color_lens.intrinsics))
            self._color[0].publish(image)

    def _is_due(self, sensor: str, stamp: Stamp) -> bool:
        fresh, self._sent[sensor] = self._sent.get(sensor) != stamp, stamp
        return fresh and sensor not in self._off

    def _true_state(self) -> dict[str, Any]:
        world = self._world
        return {
            "time": world.time,
            "stamp": self.epoch + world.time,
            **dict(zip(("x", "y", "yaw"), world.pose, strict=True)),
            "at_rest": world.at_rest,
            "goal_status": world.goal_status,
            "collisions": world.collisions,
            "conflicts": self._servers.conflicts,
            "off": sorted(self._off),
        }

    def _on_inject(self, message: String) -> None:
        match message.data.lower().split():
            case ["abort"]:
                self._servers.abort()
            case [part, "off" | "on" as state] if part in SWITCHES:
                self._off = self._off | {part} if state == "off" else self._off - {part}
                self._servers.active = "nav2" not in self._off
                if not self._servers.active:
                    self._servers.abort()
            case _:
                log.warning(
                    "Ignoring %.80r. Send abort, or one of %s and then off or on",
                    message.data,
                    ", ".join(SWITCHES),
                )
                return
        log.info("Injected: %s", " ".join(message.data.split()))
