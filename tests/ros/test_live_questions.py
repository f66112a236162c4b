"""The node and the simulator as separate processes, judged from the topics."""

import json
import math
import signal
import time

import pytest

from xiao_hei_vln.evals.core.scoring import score_instruction, true_boxes
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.ros.questions import SILENCE_SECONDS
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene

pytestmark = pytest.mark.ros

PERMITTED = {
    "/camera/image",
    "/registered_scan",
    "/terrain_map",
    "/terrain_map_ext",
    "/state_estimation",
    "/challenge_question",
}


def runs(stage):
    return [path.parent for path in stage.folder.glob("runs/2*/session.json")]


def topics_read(stage):
    read = stage.node.get_subscriber_names_and_types_by_node("xiao_hei", "/")
    return {topic for topic, _ in read}


def wait_until_followed(stage, case):
    """An instruction has no answer message: it is over when the robot stays at its last step."""
    scene = open_scene()

    def followed():
        track = list(stage.track)
        still = len(track) > 60 and stage.metres(track[-60:]) < 0.01
        return still and score_instruction(case.answer, scene, track).full

    stage.wait(followed, "the instruction to be carried out")


def test_a_repeated_count_is_answered_once_and_reaches_late_subscribers(stage):
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from std_msgs.msg import Int32

    case = bundled_cases()[0]
    stage.sim(case.question)
    node = stage.agent("--competition")
    stage.wait(lambda: stage.counts, "a count")
    stage.wait_for_rest()
    driven = stage.metres()

    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    late = [stage.listen(Int32, "/numerical_response", qos) for qos in (5, latched)]
    stage.wait(lambda: min(map(len, late)) >= 3, "late subscribers to get the answer")
    assert {count.data for count in stage.counts + late[0] + late[1]} == {case.answer}
    # Each repeat of the stop nudges it by 2 cm. Setting off again would take it metres.
    assert stage.metres() == pytest.approx(driven, abs=0.2)
    assert stage.markers == []
    # A sensor is off the graph for a moment when the node subscribes to it again as reliable.
    stage.wait(lambda: topics_read(stage) == PERMITTED, "the permitted topics, and no others", 30)

    assert node.stop(signal.SIGINT) == 0
    (run,) = runs(stage)
    assert json.loads((run / "answer.json").read_text())["answer"]["value"] == case.answer
    assert "The perception responder is ready" in node.log
    assert "Traceback" not in node.log


def test_a_reference_sent_once_after_a_long_idle_time_is_answered(stage):
    from nav_msgs.msg import Path
    from visualization_msgs.msg import Marker, MarkerArray

    case = bundled_cases()[1]
    objects = stage.listen(MarkerArray, "/xiao_hei/objects")
    plans = stage.listen(Path, "/xiao_hei/plan")
    stage.sim()
    node = stage.agent()
    stage.wait_for_log(node, "Waiting for /challenge_question")
    time.sleep(SILENCE_SECONDS + 1)
    assert stage.waypoints == []
    stage.ask_once(case.question)
    stage.wait(lambda: stage.markers, "a marker")

    marker = stage.markers[0]
    assert (marker.header.frame_id, marker.type, marker.action) == ("map", Marker.CUBE, Marker.ADD)
    assert marker.ns == case.answer["label"]
    at, size, turn = marker.pose.position, marker.scale, marker.pose.orientation
    box = Box((at.x, at.y, at.z), (size.x, size.y, size.z), 2 * math.atan2(turn.z, turn.w))
    assert box.iou(true_boxes(open_scene())[case.answer["object_id"]]) >= 0.5
    assert any("plant" in shown.text for array in objects for shown in array.markers)
    assert any(plan.poses for plan in plans)
    stage.wait_for_rest()


def test_an_instruction_is_driven(stage):
    case = bundled_cases()[2]
    sim = stage.sim(case.question)
    node = stage.agent()
    stage.wait_for_log(node, "Answer after")
    wait_until_followed(stage, case)
    assert stage.counts == stage.markers == []
    assert sim.stop(signal.SIGTERM) == 0
    assert "after 0 collisions" in sim.log


def test_a_killed_node_resumes_its_run(stage):
    case = bundled_cases()[2]
    stage.sim(case.question)
    first = stage.agent()
    stage.wait(
        lambda: stage.metres() > 0.3 and any(stage.folder.glob("runs/2*/saves/*.npz")),
        "the robot to set off",
    )
    first.stop(signal.SIGKILL)
    second = stage.agent()
    stage.wait_for_log(second, "Resuming the run")
    stage.wait_for_log(second, "Answer after")
    wait_until_followed(stage, case)
    assert len(runs(stage)) == 1


@pytest.mark.parametrize(
    "how",
    [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.slow)],
    ids=lambda how: how.name,
)
def test_a_signal_stops_the_moving_robot_and_exits_cleanly(stage, how):
    stage.sim("Go to the bed.")
    node = stage.agent()
    stage.wait(lambda: stage.metres(stage.track[-10:]) > 0.3, "the robot to be at speed")
    assert node.stop(how) == 0
    stage.wait_for_rest(20)
    last = stage.waypoints[-1]
    assert math.dist((last.x, last.y), stage.track[-1][1:]) < 0.3
    assert "Stopped after" in (stage.folder / "runs/node.log").read_text()
    assert "Traceback" not in node.log
    assert "Answer after" not in node.log
