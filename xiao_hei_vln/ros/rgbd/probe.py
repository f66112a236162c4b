"""Prints the findings on an RGB-D robot as JSON. `xiao-hei check` runs it in a process of its own.

It only listens: no goal is sent.
"""

from __future__ import annotations

import json
import math
import sys
import time
from dataclasses import asdict

from xiao_hei_vln.models.diagnosis import Finding
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.rgbd.actions import ACTIONS
from xiao_hei_vln.ros.rgbd.health import sensor_findings
from xiao_hei_vln.ros.rgbd.link import RobotLink
from xiao_hei_vln.ros.rgbd.sensors import STAMPED
from xiao_hei_vln.ros.session import ros_node, spinning

FINDING_SECONDS = 15.0
MEASURING_SECONDS = 3.0
_PARTS = {"color_info": "color", "depth_info": "depth", "tf_static": "tf", "frames": "tf"}


def examine(names: RosNames, sensor_qos: str) -> list[Finding]:
    with ros_node("xiao_hei_check") as node:
        link = RobotLink(node, names, sensor_qos)
        with spinning(node):
            give_up = time.monotonic() + FINDING_SECONDS
            while not link.sensors.frames and time.monotonic() < give_up:
                time.sleep(0.1)
            measured = _measure(link) if link.sensors.frames else []
        link.servers.close()
    if not (link.found or link.servers.names):
        text = "No camera, TF or Nav2 is seen. Is the robot running, on this domain and middleware?"
        measured.append(Finding("FAIL", "topics", text))
    findings = [
        Finding("FAIL", "nav2" if part in ACTIONS else _PARTS.get(part, part), f"{text}.")
        for part, text in link.problems.items()
    ]
    if not link.sensors.frames:
        measured += [Finding("ok", s, f"{link.found[s]}.") for s in STAMPED if s in link.found]
    if served := [name for a, name in link.servers.names.items() if a not in link.problems]:
        measured.append(Finding("ok", "nav2", f"Served: {', '.join(sorted(served))}."))
    return measured + findings


def _measure(link: RobotLink) -> list[Finding]:
    sensors, started = link.sensors, time.monotonic()
    before, lags = sensors.received.copy(), dict[str, float]()
    while (seconds := time.monotonic() - started) < MEASURING_SECONDS:
        time.sleep(0.02)
        stamps = {sensors.topics[s]: r.seconds for s in STAMPED if (r := sensors.newest(s))}
        # The link nearest the base is the odometry's. A localiser's is dated ahead.
        stamps |= dict(list(sensors.tf_stamps().items())[:1])
        now = time.time() if link.clock.simulated is None else link.clock.simulated
        for name, stamp in stamps.items():
            lags[name] = min(lags.get(name, math.inf), now - stamp)
    hertz = {name: count / seconds for name, count in (sensors.received - before).items()}
    return list(sensor_findings(sensors, hertz, lags))


def main() -> None:
    findings = examine(RosNames.model_validate_json(sys.argv[1]), sys.argv[2])
    print(json.dumps([asdict(finding) for finding in findings]))
