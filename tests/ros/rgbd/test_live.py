"""The node against `xiao-hei sim --robot rgbd`, which has names that the node is not told."""

import json
import math
import re
import signal
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

pytest.importorskip("rclpy", reason="needs rclpy; run `make test-ros`")
pytestmark = pytest.mark.ros

from nav2_msgs.action import FollowPath  # noqa: E402
from std_msgs.msg import Empty, String  # noqa: E402

from tests.ros.sim_probe import Probe  # noqa: E402
from xiao_hei_vln.evals.core.scoring import score_instruction  # noqa: E402
from xiao_hei_vln.messages import Waypoint  # noqa: E402
from xiao_hei_vln.robot.profile import RosNames  # noqa: E402
from xiao_hei_vln.ros.rgbd import actions  # noqa: E402
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene  # noqa: E402

ROVER = """
ros:
  namespace: rover
  color_topic: eye/picture
  depth_topic: ranger/millimetres
  scan_topic: lidar
  follow_path_action: pilot/track
  spin_action: pilot/turn
  base_frame: rover/base_link
"""
COUNT = bundled_cases()[0]
ROUTE = next(case for case in bundled_cases() if "avoiding the path" in case.question)


class Rover:
    def __init__(self, stage, profile=ROVER):
        (stage.folder / "rover.yaml").write_text(profile)
        self.stage, self.sim = stage, stage.sim(None, "--robot", "rover.yaml")
        self.truth = Probe(stage)
        kind = FollowPath.Impl.FeedbackMessage
        self._feedback = stage.listen(kind, "/rover/pilot/track/_action/feedback")

    def start(self, *options, namespace=""):
        stage = self.stage
        self.answers = stage.listen(String, f"{namespace}/xiao_hei/answer")
        self._questions = stage.node.create_publisher(String, f"{namespace}/xiao_hei/question", 5)
        self.node = stage.agent("--robot", "rgbd", *options)
        stage.wait_for_log(self.node, "The robot is ready for a question")
        return self

    def ask(self, text):
        self.stage.wait(self._questions.get_subscription_count, "the node to listen")
        self._questions.publish(String(data=text))

    def answer(self, number=1):
        self.stage.wait(lambda: len(self.answers) >= number, "the answer", 600)
        return json.loads(self.answers[number - 1].data)

    def wait_for_speed(self, metres_left=1.5):
        """With path enough left that it would not stop in time by itself."""
        self._feedback.clear()

        def is_under_way():
            latest = [message.feedback for message in self._feedback[-1:]]
            return any(f.speed > 0.4 and f.distance_to_goal > metres_left for f in latest)

        self.stage.wait(is_under_way, "the robot to drive at full speed")

    def stopping_distance(self, cause):
        self.wait_for_speed()
        since = self.truth.now["time"]
        cause()
        self.stage.wait(lambda: self.truth.now["goal_status"] != "active", "the goal to end")
        self.truth.wait_for_rest()
        self.truth.let_pass(2)
        print(f"It stopped in {self.truth.metres_since(since):.2f} m")
        return self.truth.metres_since(since)

    def is_unharmed(self):
        state = self.truth.now
        return state["collisions"] == state["conflicts"] == 0 and not re.search(
            "Traceback|jumped", self.node.log
        )


def test_it_replans_after_an_abort_and_stops_for_dead_tf_and_for_ctrl_c(stage):
    rover = Rover(stage).start()
    rover.ask("How many bowls are there?")
    rover.wait_for_speed(metres_left=0.6)
    rover.truth.inject("abort")
    stage.wait_for_log(rover.node, "The follow_path goal is aborted: UNKNOWN (error 100)")
    rover.truth.let_pass(1)

    assert rover.stopping_distance(lambda: rover.truth.inject("tf off")) < 1.0
    rover.truth.inject("tf on")
    assert rover.stopping_distance(lambda: rover.node.stop(signal.SIGINT)) < 0.5
    assert rover.node.child.returncode == 0
    assert rover.is_unharmed() and not rover.answers


def test_a_goal_has_only_the_fields_that_humble_knows(monkeypatch):
    class Goal:
        __slots__ = ("controller_id", "goal_checker_id", "path")

        def __init__(self, path):
            self.path, self.controller_id, self.goal_checker_id = path, "", ""

    monkeypatch.setattr(actions, "FollowPath", SimpleNamespace(Goal=Goal))
    monkeypatch.setattr(actions, "LockedClient", client := MagicMock())
    names = RosNames(controller_id="Pursuit", progress_checker_id="unknown_to_humble")
    servers = actions.Nav2Servers(None, names, lambda: "map")
    servers.survey({"/follow_path/_action/feedback": "nav2_msgs/action/FollowPath_FeedbackMessage"})
    servers.follow_path([Waypoint(x=1, y=2, heading=math.pi)])
    (goal,) = client.return_value.send_goal_async.call_args.args
    assert (goal.controller_id, goal.path.header.frame_id) == ("Pursuit", "map")
    assert goal.path.poses[0].pose.orientation.z == 1
    assert actions.error_name(SimpleNamespace(result=Empty())) == ""


def test_check_passes_a_whole_robot_and_names_what_another_lacks(stage):
    rover = Rover(stage)
    rover.truth.let_pass(1)
    (stage.folder / "wrong.yaml").write_text("ros: {map_frame: world, spin_action: twirl}")
    whole, wrong = (
        stage.xiao_hei("check", "--responder", "dummy", "--robot", robot)
        for robot in ("rgbd", "wrong.yaml")
    )
    assert whole.child.wait(120) == 0, whole.log
    assert "/rover/ranger/millimetres at" in whole.log
    assert "1.00 m above the base, and looks 8 degrees down" in whole.log
    assert wrong.child.wait(120) == 1
    assert "TF has no transform from world to" in wrong.log
    assert "/twirl has no action server. Set ros.spin_action to one of: /rover/pilot/" in wrong.log


@pytest.mark.slow
def test_a_count_gets_full_points_in_a_namespace_on_simulated_time(stage):
    rover = Rover(stage, ROVER + "  use_sim_time: true\n")
    rover.start("--ros-args", "-r", "__ns:=/rover", namespace="/rover")
    rover.ask(COUNT.question)
    report = rover.answer()
    assert report["answer"] == {"kind": "numerical", "value": COUNT.answer}
    assert report["rationale"] and 0.5 < report["confidence"] <= 1
    assert rover.is_unharmed()


@pytest.mark.slow
def test_a_route_with_a_keep_out_gets_full_points(stage):
    rover = Rover(stage).start()
    rover.ask(ROUTE.question)
    assert rover.answer()["answer"]["kind"] == "route"
    rover.truth.wait_for_rest()
    assert score_instruction(ROUTE.answer, open_scene(), rover.truth.track).full
    assert rover.is_unharmed()


@pytest.mark.slow
def test_it_waits_for_nav2_and_stops_on_a_cancel_on_sigterm_and_soon_after_kill_9(stage):
    rover = Rover(stage).start()
    cancel = stage.node.create_publisher(Empty, "/xiao_hei/cancel", 1)
    rover.truth.inject("nav2 off")
    rover.ask("How many bowls are there?")
    stage.wait_for_log(rover.node, "Is Nav2 active yet?")
    rover.truth.inject("nav2 on")
    assert rover.stopping_distance(lambda: cancel.publish(Empty())) < 0.5
    assert rover.answer()["rationale"] == "It was cancelled."
    rover.ask("How many cups are there?")
    assert rover.stopping_distance(lambda: rover.node.stop(signal.SIGTERM)) < 0.5

    rover.start().ask("How many bowls are there?")
    assert rover.stopping_distance(lambda: rover.node.stop(signal.SIGKILL)) < 3.0
    assert rover.is_unharmed()
