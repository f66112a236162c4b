"""Messages as rosbags builds them, and stand-ins for the topics and the agent. No rclpy."""

import math
from types import SimpleNamespace

import numpy as np
from rosbags.typesys import Stores, get_typestore

from xiao_hei_vln.messages import Waypoint, WaypointPathResponse
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.loop import NodeLoop
from xiao_hei_vln.settings import Settings

TYPES = get_typestore(Stores.ROS2_JAZZY).types
DATATYPES = {"u1": 2, "u2": 4, "f4": 7, "f8": 8}
SCAN = {"x": (0, "f4"), "y": (4, "f4"), "z": (8, "f4"), "intensity": (12, "f4")}
TERRAIN = {**SCAN, "intensity": (16, "f4")}
EPOCH = 1_800_000_000


def header(seconds, frame_id="map"):
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return TYPES["std_msgs/msg/Header"](
        TYPES["builtin_interfaces/msg/Time"](sec, nanosec), frame_id
    )


def cloud(points, layout=SCAN, *, step=16, height=1, row_padding=0, order="<", seconds=0.0):
    """Every byte that no field covers is part of a float 1.0, as in the real terrain maps."""
    points = np.asarray(points, float).reshape(-1, 4)
    width = len(points) // height
    row_step = width * step + row_padding
    data = bytearray((np.float32(1).tobytes() * (height * row_step // 4 + 1))[: height * row_step])
    for index, point in enumerate(points):
        start = index // width * row_step + index % width * step
        for name, (offset, kind) in layout.items():
            value = np.array(point[list(SCAN).index(name)]).astype(order + kind).tobytes()
            data[start + offset : start + offset + len(value)] = value
    fields = [
        TYPES["sensor_msgs/msg/PointField"](name, offset, DATATYPES[kind], 1)
        for name, (offset, kind) in layout.items()
    ]
    return TYPES["sensor_msgs/msg/PointCloud2"](
        *(header(seconds), height, width, fields, order == ">", step, row_step),
        *(np.frombuffer(data, np.uint8), False),
    )


def image(pixels, encoding="bgr8", *, row_padding=0, seconds=0.0):
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (0, row_padding)), constant_values=99)
    return TYPES["sensor_msgs/msg/Image"](
        header(seconds, "camera"), height, width, encoding, 0, rows.shape[1], rows.ravel()
    )


def odometry(seconds, x=0.0, y=0.0, yaw=0.0):
    def vector(x=0.0, y=0.0, z=0.0, **more):
        return SimpleNamespace(x=x, y=y, z=z, **more)

    turn = vector(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    return SimpleNamespace(
        header=header(seconds),
        pose=SimpleNamespace(pose=SimpleNamespace(position=vector(x, y, 0.75), orientation=turn)),
        twist=SimpleNamespace(twist=SimpleNamespace(linear=vector(), angular=vector())),
    )


def go(x, y):
    return WaypointPathResponse(waypoints=[Waypoint(x=x, y=y)])


class Topics:
    def __init__(self):
        self.waypoints, self.answers, self.views = [], [], []
        self.withdrawals, self.rviz, self.reports = 0, False, []

    def waypoint(self, waypoint):
        self.waypoints.append((waypoint.x, waypoint.y))

    def answer(self, answer):
        self.answers.append(answer)

    def report(self, report):
        self.reports.append(report)

    def withdraw_answer(self):
        self.withdrawals += 1

    def watched(self):
        return self.rviz

    def view(self, view):
        self.views.append(view)


class ScriptedAgent:
    """Gives `output` every tick (or raises it), and `final` once that has been set."""

    def __init__(self):
        self.output = self.final = None
        self.asked, self.ingested, self.clocks, self.resumed = [], [], [], []
        self.resets, self.closed, self._done = 0, False, False

    def respond(self, snapshot):
        self.asked.append(snapshot)
        if isinstance(self.output, Exception):
            raise self.output
        final, self.final = self.final, None
        self._done = final is not None
        return final or self.output

    def ingest(self, snapshot):
        self.ingested.append(snapshot)

    def is_done(self):
        return self._done

    def reset(self):
        self.resets, self._done = self.resets + 1, False

    def close(self):
        self.closed = True

    def start_clock(self, seconds):
        self.clocks.append(seconds)

    def view(self):
        return "a view"

    def resume(self, saved):
        self.resumed.append(saved)


class Rig:
    """A NodeLoop on a clock of its own, fed by a robot that stands at `pose`."""

    def __init__(self, folder, *, start=0.0, wall_step=0.0, saved=None, time_limit=600.0, **config):
        self.time, self.pose, self.stamp_offset = start, (0.0, 0.0, 0.0), EPOCH
        self.sensors = {"odometry", "terrain", "registered_scan", "image"}
        self.topics, self.agent = Topics(), ScriptedAgent()
        self.loop = NodeLoop(
            Settings(vlm_log_dir=folder, time_limit=time_limit),
            RosSettings(**config),
            self.topics,
            launched=5000 + start,
            latest_save=lambda: saved,
            monotonic=lambda: 5000 + self.time,
            wall=lambda: EPOCH + self.time + wall_step,
        )

    def run(self, seconds, question=None):
        """Ticks at 2 Hz. A question is repeated throughout, as the evaluator does."""
        for _ in range(round(seconds * 2)):
            self.time += 0.5
            stamp = self.stamp_offset + self.time
            messages = {
                "odometry": odometry(stamp, *self.pose),
                "terrain": cloud([1, 0, 0, 0], TERRAIN, step=32, seconds=stamp),
                "registered_scan": cloud([1, 0, 0, 0], seconds=stamp),
                "image": image(np.zeros((2, 6, 3), np.uint8), seconds=stamp),
            }
            for sensor in self.sensors:
                self.loop.sense(sensor, messages[sensor])
            if question is not None:
                self.loop.hear(question)
            self.loop.tick(self.agent)
