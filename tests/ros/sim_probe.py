"""What a test may know of, and do to, `xiao-hei sim --robot rgbd`."""

import itertools
import json
import math

from std_msgs.msg import String


class Probe:
    """`states` has the simulator's true state at each beat, which is 20 times a second."""

    def __init__(self, stage):
        self._stage, self.states = stage, []
        stage.node.create_subscription(
            String, "/xiao_hei_sim/truth", lambda m: self.states.append(json.loads(m.data)), 100
        )
        self._inject = stage.node.create_publisher(String, "/xiao_hei_sim/inject", 10)

    @property
    def now(self):
        """time, stamp, x, y, yaw, at_rest, goal_status, collisions, conflicts and off."""
        self._stage.wait(lambda: self.states, "the simulator's true state")
        return self.states[-1]

    @property
    def track(self):
        """Rows of t, x, y, with t on the simulator's clock."""
        return [(state["time"], state["x"], state["y"]) for state in list(self.states)]

    def metres_since(self, time):
        rows = [row[1:] for row in self.track if row[0] >= time]
        return sum(itertools.starmap(math.dist, itertools.pairwise(rows)))

    def inject(self, text):
        """`abort`, or tf, color, depth, scan or nav2 followed by `off` or `on`."""
        self._stage.wait(self._inject.get_subscription_count, "the simulator to listen")
        self._inject.publish(String(data=text))

    def let_pass(self, seconds):
        until = self.now["time"] + seconds
        self._stage.wait(lambda: self.now["time"] >= until, "simulated time to pass")

    def wait_for_rest(self):
        self._stage.wait(lambda: self.now["at_rest"], "the robot to come to rest")
