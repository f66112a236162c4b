import numpy as np
import pytest

from tests.ros.rgbd import messages as m
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.rgbd.discovery import Discovery

GREY = m.image(np.zeros((48, 64), np.uint8), "mono8")
TF = m.tf("odom", "base_link")
REALSENSE = {
    "/camera/color/image_raw": m.color(),
    "/camera/color/image_raw/compressed": m.compressed(np.zeros((4, 4, 3), np.uint8), "rgb8; png"),
    "/camera/color/camera_info": m.info(),
    "/camera/infra1/image_rect_raw": GREY,
    "/camera/infra1/camera_info": m.info(frame="depth"),
    "/camera/depth/image_rect_raw": m.depth(frame="depth"),
    "/camera/depth/camera_info": m.info(frame="depth"),
    "/tf": TF,
}


def discover(topics, **names):
    types = {topic: message.__msgtype__ for topic, message in topics.items()}
    return Discovery(types, topics.get, RosNames(**names))


def test_a_drivers_other_topics_are_no_candidates():
    found = discover(REALSENSE | {"/scan": m.scan([1]), "/scan_raw": m.scan([1])})
    assert not found.problems
    assert found.topics == {
        "color": "/camera/color/image_raw",
        "color_info": "/camera/color/camera_info",
        "depth": "/camera/depth/image_rect_raw",
        "depth_info": "/camera/depth/camera_info",
        "tf": "/tf",
        "scan": "/scan",
    }
    assert "scan" not in discover(REALSENSE | {"/scan": m.scan([1])}, scan_topic="").topics


def test_two_cameras_are_listed_with_the_key_that_chooses():
    topics = REALSENSE | {"/rear/image": m.color(), "/rear/camera_info": m.info()}
    problem = discover(topics).problems["color"]
    assert "ros.color_topic" in problem and "/camera/color/image_raw, /rear/image" in problem
    assert discover(topics, color_topic="rear/image").topics["color_info"] == "/rear/camera_info"


def test_a_namespace_keeps_to_its_own_robot():
    topics = {f"/{robot}{topic}": v for robot in "ab" for topic, v in REALSENSE.items()}
    found = discover(topics | {"/tf": TF, "/tf_static": TF}, namespace="b").topics
    assert found.pop("tf_static") == "/tf_static"
    assert len(found) == 5 and all(topic.startswith("/b/") for topic in found.values())


@pytest.mark.parametrize(
    ("without", "names", "sensor", "cause"),
    [
        ("/camera/depth/image_rect_raw", {}, "depth", "Turn depth on"),
        ("/camera/color/camera_info", {}, "color_info", "It belongs on /camera/color/camera_info"),
        ("/tf", {}, "tf", "No transform"),
        ("", {"depth_topic": "/deep"}, "depth", "/deep is not published"),
        ("", {"depth_topic": "/camera/color/image_raw"}, "depth", "holds bgr8"),
    ],
)
def test_what_is_missing_is_named(without, names, sensor, cause):
    topics = {topic: message for topic, message in REALSENSE.items() if topic != without}
    assert cause in discover(topics, **names).problems[sensor]
