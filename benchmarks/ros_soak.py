"""Ten minutes of `xiao-hei node` under canned messages at the robot's full rates.

    .venv-ros/bin/python benchmarks/ros_soak.py [--seconds 600]

A drive through the bundled flat is recorded once, then played forwards and backwards with fresh
stamps: camera and clouds at 10 Hz, odometry at 200 Hz. The node gets a new question every minute,
and its detector runs in this process. Exits 1 unless ticks hold 2 Hz and memory levels off under
1 GB, or if the machine was too busy to deliver the load. Linux only.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import String

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.messages import Header, ImageFrame, OdomPose, Stamp
from xiao_hei_vln.perception.sidecar.server import serve
from xiao_hei_vln.ros import sim_messages as build
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.session import ros_node
from xiao_hei_vln.ros.topics import SENSOR_TYPES
from xiao_hei_vln.ros.workers import Workers
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.sim.world import World

LAP_SECONDS = 30
GOALS = [(9, 0), (0, 9), (-9, 0), (0, -9), (9, 0)]
QUESTION_SECONDS = 60
MAX_MEGABYTES = 1000
LEAST_CAMERA_HERTZ = 8
MAX_GROWTH = 1.1  # of the last quarter's median over the one before


class Recording:
    """One set of messages for each second of the lap, and the poses between them."""

    def __init__(self) -> None:
        self.world = World(open_scene())
        self.messages: list[dict[str, Any]] = []
        poses = []
        for step in range(10 * LAP_SECONDS + 1):
            poses.append(self.world.pose)
            if step % 10 == 0:
                snapshot = self.world.snapshot(step)
                clouds = build.clouds_of(snapshot).items()
                self.messages.append({name: build.cloud_message(name, c) for name, c in clouds})
                self.messages[-1]["image"] = build.image_message(snapshot.image)
            self.world.command(*GOALS[min(step // 60, len(GOALS) - 1)])
            self.world.step(0.1)
        self._poses = np.array(poses).T
        self._poses[2] = np.unwrap(self._poses[2])
        self.epoch = int(time.time())

    def lap_time(self, stamp: float) -> float:
        return LAP_SECONDS - abs((stamp - self.epoch) % (2 * LAP_SECONDS) - LAP_SECONDS)

    def odometry(self) -> Any:
        now, steps = time.time(), np.arange(self._poses.shape[1])
        x, y, yaw = (np.interp(10 * self.lap_time(now), steps, row) for row in self._poses)
        return build.odometry_message(OdomPose.planar(x, y, yaw, seconds=now))

    def latest(self, sensor: str) -> Any:
        second = int(time.time())
        message = self.messages[round(self.lap_time(second))][sensor]
        message.header = build.header(Stamp(sec=second), message.header.frame_id)
        return message

    def detect(self, image: ImageFrame, labels: Sequence[str]) -> list[Detection]:
        header = Header.at(self.lap_time(image.header.seconds))
        return self.world.detector.detect(image.model_copy(update={"header": header}), labels)


def play(node: Any, recording: Recording, workers: Workers) -> list[threading.Thread]:
    def publish(publisher: Any, make: Any) -> None:
        publisher.publish(make())

    def question() -> String:
        number = int(time.time() - recording.epoch) // QUESTION_SECONDS
        return String(data=cases[number % len(cases)].question)

    cases, topics = bundled_cases(), RosSettings.model_construct()
    streams = [(String, "question", 1.0, question)]
    for sensor, kind in SENSOR_TYPES.items():
        make = recording.odometry if sensor == "odometry" else partial(recording.latest, sensor)
        streams.append((kind, sensor, 0.005 if sensor == "odometry" else 0.1, make))
    return [
        workers.every(
            period, partial(publish, node.create_publisher(kind, topics.topic(name), 2), make)
        )
        for kind, name, period, make in streams
    ]


def usage(pid: int) -> tuple[float, float]:
    """Resident megabytes, and CPU seconds so far."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6, seconds


def soak(seconds: float, folder: Path) -> tuple[str, list[tuple[float, float, float]]]:
    """The node's log, and a sample each second of its memory, its CPU time and the load."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("XIAO_HEI_")}
    environment["XIAO_HEI_PERCEPTION_BASE_URL"] = f"http://127.0.0.1:{port}"
    # Best effort would drop most of the panoramas on the way, and spare the node their cost.
    environment["XIAO_HEI_ROS_SENSOR_QOS"] = "reliable"
    recording, workers, samples = Recording(), Workers(threading.Event()), []
    output = folder / "output"
    with ros_node("soak") as node, output.open("w") as log:
        workers.start(lambda: serve(recording, port=port))
        command = [sys.executable, "-m", "xiao_hei_vln", "node"]
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        threads = []
        try:
            while "responder is ready" not in output.read_text() and child.poll() is None:
                time.sleep(0.1)
            threads, end = play(node, recording, workers), time.monotonic() + seconds
            while time.monotonic() < end and child.poll() is None and not workers.stopped.wait(1):
                samples.append((*usage(child.pid), os.getloadavg()[0]))
        finally:
            child.send_signal(signal.SIGINT)
            child.wait()
            workers.stopped.set()
            for thread in threads:
                thread.join()
    workers.raise_failure()
    return output.read_text(), samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--domain", default="39", help="a ROS domain that no robot uses")
    args = parser.parse_args()
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=args.domain)
    with tempfile.TemporaryDirectory() as folder:
        log, samples = soak(args.seconds, Path(folder))
    stopped = re.search(r"Stopped after (\d+) ticks in (\S+) s (\(.*?\))\. Messages: (.*)", log)
    if not stopped or len(samples) < 8:
        sys.exit(f"{log}\nThe node did not last.")

    seconds = float(stopped[2])
    hertz = (int(stopped[1]) - 1) / seconds
    memory, cpu, load = np.array(samples).T
    quarters = [statistics.median(part) for part in np.array_split(memory, 4)]
    errors = re.findall(r"(?ms)^\S+ ERROR: .*?(?=^\d\d:|\Z)", log)
    rates = {topic: int(n) / seconds for topic, n in map(str.split, stopped[4].split(", "))}
    print(f"ticks     {hertz:.2f} Hz over {seconds:.0f} s {stopped[3]}")
    for topic, rate in rates.items():
        print(f"received  {rate:5.1f} Hz  {topic}")
    print(f"memory    peak {memory.max():.0f} MB; by quarter", *(f"{q:.0f}" for q in quarters))
    print(f"node CPU  {(cpu[-1] - cpu[0]) / seconds:.2f} cores")
    print(f"load      {load.mean():.1f} on {os.cpu_count()} cores")
    print(f"work      {log.count('Question, with')} questions, {len(errors)} errors", *errors[:1])
    level = memory.max() < MAX_MEGABYTES and quarters[3] < MAX_GROWTH * quarters[2]
    delivered = rates["/camera/image"] >= LEAST_CAMERA_HERTZ
    if not delivered:
        print("Too few images arrived for this to be the full load. Run it on an idle machine.")
    return 0 if hertz >= 1.95 and level and delivered and not errors else 1


if __name__ == "__main__":
    sys.exit(main())
