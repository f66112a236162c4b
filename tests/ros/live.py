"""Real processes on a ROS domain of their own, and an observer that knows only the topics."""

import fcntl
import itertools
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import rclpy
from geometry_msgs.msg import Pose2D
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Int32, String
from visualization_msgs.msg import Marker

# For things that take seconds on an idle machine.
PATIENCE = 240.0
# The first would reach beyond this machine, and the second makes every start compile again.
_NOT_INHERITED = ("ROS_STATIC_PEERS", "PYTHONDONTWRITEBYTECODE")


@contextmanager
def own_domain():
    """A domain id that no other test on this machine has, and never a robot's usual 0."""
    for domain in range(40, 100):
        with open(
            Path(tempfile.gettempdir()) / f"xiao-hei-{os.getuid()}-{domain}.lock", "w"
        ) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield domain
            return
    raise RuntimeError("no ROS domain is free")


class Process:
    def __init__(self, command, folder, environment, name):
        self.path = folder / f"{name}.out"
        with self.path.open("w") as output:
            self.child = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT
            )

    @property
    def log(self):
        return self.path.read_text()

    def stop(self, how=signal.SIGINT):
        self.child.send_signal(how)
        return self.child.wait(PATIENCE)

    def close(self):
        with suppress(subprocess.TimeoutExpired):
            self.child.terminate()
            self.child.wait(10)
        self.child.kill()
        self.child.wait()


class Stage:
    """`track` has rows of t, x, y, with t on this process's monotonic clock."""

    def __init__(self, folder, stack: ExitStack):
        self.folder, self._stack, self.processes = folder, stack, []
        self.domain = stack.enter_context(own_domain())
        self.isolation = {
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_DOMAIN_ID": str(self.domain),
            "HOME": str(folder),
        }
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

        context = rclpy.Context()
        rclpy.init(context=context, args=[], domain_id=self.domain)
        stack.callback(context.try_shutdown)
        self.node = rclpy.create_node("observer", context=context, enable_rosout=False)
        stack.callback(self.node.destroy_node)
        self.track = []
        self.counts = self.listen(Int32, "/numerical_response")
        self.markers = self.listen(Marker, "/selected_object_marker")
        self.waypoints = self.listen(Pose2D, "/way_point_with_heading")
        self.node.create_subscription(Odometry, "/state_estimation", self._on_odometry, 50)
        self._questions = self.node.create_publisher(String, "/challenge_question", 5)
        self._spin(SingleThreadedExecutor(context=context))

    def _spin(self, executor):
        executor.add_node(self.node)
        over = threading.Event()

        def spin():
            while not over.is_set():
                executor.spin_once(0.1)

        thread = threading.Thread(target=spin, daemon=True)
        thread.start()
        for step in (executor.shutdown, thread.join, over.set):
            self._stack.callback(step)

    def _on_odometry(self, message):
        position = message.pose.pose.position
        self.track.append((time.monotonic(), position.x, position.y))

    def listen(self, kind, topic, qos=5):
        heard = []
        self.node.create_subscription(kind, topic, lambda message: heard.append(message), qos)
        return heard

    def run(self, command, environment):
        name = f"process-{len(self.processes)}"
        self.processes.append(Process(command, self.folder, environment | self.isolation, name))
        self._stack.callback(self.processes[-1].close)
        return self.processes[-1]

    def xiao_hei(self, *words, **environment):
        inherited = {k: v for k, v in os.environ.items() if k not in _NOT_INHERITED}
        program = Path(sys.executable).with_name("xiao-hei")
        return self.run([program, *map(str, words)], inherited | environment)

    def sim(self, question=None, *options):
        asking = ["--question", question] if question else []
        return self.xiao_hei("sim", "--port", self.port, *asking, *options)

    def agent(self, *options, **environment):
        sidecar = {"XIAO_HEI_PERCEPTION_BASE_URL": f"http://127.0.0.1:{self.port}"}
        return self.xiao_hei("node", *options, **sidecar | environment)

    def ask_once(self, text):
        self.wait(self._questions.get_subscription_count, "a subscriber to the question")
        self._questions.publish(String(data=text))

    def wait(self, condition, what, seconds=PATIENCE):
        """Fails at once if a process that nobody stopped has ended."""
        give_up = time.monotonic() + seconds
        running = [process for process in self.processes if process.child.returncode is None]
        while not condition():
            if time.monotonic() > give_up or any(p.child.poll() is not None for p in running):
                pytest.fail(f"gave up waiting for {what}\n{self.logs()}", pytrace=False)
            time.sleep(0.05)

    def wait_for_log(self, process, text, times=1):
        self.wait(lambda: process.log.count(text) >= times, f"{text!r} in the log")

    def wait_for_rest(self, messages=40):
        """Counted in messages, so that a starved simulator does not pass for one at rest.

        Only those since the latest waypoint count, as even a stop nudges the robot on by 2 cm.
        """
        since = {}

        def resting():
            start = since.setdefault(len(self.waypoints), len(self.track))
            recent = self.track[start:][-messages:]
            return len(recent) == messages and self.metres(recent) < 0.01

        self.wait(resting, "the robot to come to rest")

    def logs(self):
        return "\n".join(f"--- {p.path.name}\n{p.log[-4000:]}" for p in self.processes)

    def metres(self, track=None):
        rows = list(self.track) if track is None else track
        return sum(math.dist(a[1:], b[1:]) for a, b in itertools.pairwise(rows))
