"""Prints the rate of each input topic as JSON. `xiao-hei check` runs it as a process of its own."""

from __future__ import annotations

import json
import time
from typing import Any

from xiao_hei_vln.ros.config import load_ros_settings
from xiao_hei_vln.ros.reliability import WINDOW_SECONDS
from xiao_hei_vln.ros.sensors import SENSORS
from xiao_hei_vln.ros.session import ros_node, spinning
from xiao_hei_vln.ros.topics import subscribe

DISCOVERY_SECONDS = 4.0
MEASURING_SECONDS = 4.0


class _Counter:
    def __init__(self) -> None:
        self._counts = dict.fromkeys([*SENSORS, "question"], 0)

    def sense(self, sensor: str, message: Any) -> None:
        self._counts[sensor] += 1

    def hear(self, text: str) -> None:
        self._counts["question"] += 1

    def received(self) -> dict[str, int]:
        return dict(self._counts)


def measure() -> dict[str, float]:
    """Hertz by sensor, with the node's own subscriptions, once those have settled on their QoS."""
    counter = _Counter()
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
    return {name: (after[name] - before[name]) / seconds for name in after}


def main() -> None:
    print(json.dumps(measure()))
