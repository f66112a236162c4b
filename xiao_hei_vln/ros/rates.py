"""Prints the rate of each input topic as JSON. `xiao-hei check` runs it as a process of its own."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xiao_hei_vln.messages import VLMInput
from xiao_hei_vln.perception.mapping.calibration.alignment import CameraEstimate
from xiao_hei_vln.perception.mapping.object_map import ObjectMap
from xiao_hei_vln.ros.config import RosSettings, load_ros_settings
from xiao_hei_vln.ros.reliability import WINDOW_SECONDS
from xiao_hei_vln.ros.sensors import SENSORS, SensorCache
from xiao_hei_vln.ros.session import ros_node, spinning
from xiao_hei_vln.ros.topics import subscribe
from xiao_hei_vln.settings import load_settings

DISCOVERY_SECONDS = 4.0
MEASURING_SECONDS = 4.0
CAMERA_TICKS = 6


class _Counter:
    def __init__(self, config: RosSettings) -> None:
        self.sensors = SensorCache(config)
        self._counts = dict.fromkeys([*SENSORS, "question"], 0)

    def sense(self, sensor: str, message: Any) -> None:
        self._counts[sensor] += 1
        self.sensors.put(sensor, message, time.monotonic())

    def hear(self, text: str) -> None:
        self._counts["question"] += 1

    def received(self) -> dict[str, int]:
        return dict(self._counts)


def measure() -> dict[str, float | str]:
    """Hertz by sensor, with the node's own subscriptions, once those have settled on their QoS.

    `camera` holds the camera's estimated yaw and delay, if there was an image to tell them.
    """
    counter = _Counter(load_ros_settings())
    with ros_node("xiao_hei_check") as node:
        subscribe(node, load_ros_settings(), counter)
        with spinning(node):
            time.sleep(DISCOVERY_SECONDS)
            if not any(counter.received().values()):
                return dict.fromkeys(counter.received(), 0.0)
            time.sleep(WINDOW_SECONDS)
            before, started = counter.received(), time.monotonic()
            time.sleep(MEASURING_SECONDS)
            after, seconds = counter.received(), time.monotonic() - started
            camera = estimate_camera(_snapshots(counter.sensors), load_settings().camera_offset)
    rates = {name: (after[name] - before[name]) / seconds for name in after}
    return {**rates, **({"camera": str(camera)} if camera.looks else {})}


def _snapshots(sensors: SensorCache) -> Iterator[VLMInput]:
    for tick in range(CAMERA_TICKS):
        yield sensors.snapshot(tick, time.monotonic())
        time.sleep(0.5)


def estimate_camera(snapshots: Iterable[VLMInput], mounting: Sequence[float]) -> CameraEstimate:
    objects = ObjectMap(mounting)
    for snapshot in snapshots:
        if snapshot.pose and snapshot.registered_scan:
            objects.add_scan(snapshot.registered_scan, snapshot.pose)
            if snapshot.image and snapshot.image_pose:
                objects.align(snapshot.image, snapshot.image_pose)
    return objects.camera_estimate


def main() -> None:
    print(json.dumps(measure()))
