import pytest

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.robot.profile import RosNames
from xiao_hei_vln.ros.sim_names import SimNames


def test_relative_names_are_in_the_namespace_and_camera_info_is_beside_its_image():
    names = SimNames(RosNames(namespace="/r1/", color_topic="oak/rgb/image", tf_topic="/tf"))
    assert (names.color, names.color_info) == ("/r1/oak/rgb/image", "/r1/oak/rgb/camera_info")
    assert (names.tf, names.tf_static, names.spin) == ("/tf", "/r1/tf_static", "/r1/spin")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"color_topic": "/"}, "no ROS name"),
        ({"color_topic": "/cam/rgb", "depth_topic": "/cam/depth"}, "both /cam/camera_info"),
        ({"depth_topic": "/d/image/compressedDepth"}, "only raw images"),
        ({"map_frame": "odom"}, "differ"),
    ],
)
def test_names_that_cannot_be_played_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        SimNames(RosNames(**given))
