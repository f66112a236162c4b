import pytest

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.robot.profile import load_profile


def load(tmp_path, text):
    (tmp_path / "robot.yaml").write_text(text, encoding="utf-8")
    return load_profile(tmp_path / "robot.yaml")


def test_a_profile_is_read_as_people_type_it(tmp_path):
    text = 'version: "1"\nkind: RGB-D\nradius:\xa00.3\nspeed:\nros:\nsim:\n  scan_height:\n'
    profile = load(tmp_path, text)
    assert (profile.kind, profile.radius, profile.speed) == ("rgbd", 0.3, 0.5)
    assert profile.ros.namespace == "" and profile.sim.scan_height is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ros:\n  namespace: a\nros:\n  scan_topic: b\n", "line 3: ros is given twice"),
        ("ros:\n\tnamespace: a\n", "line 2: indent with spaces"),
        ("ros: {namespace: my-robot}", "ros.namespace: 'my-robot' is no ROS name"),
        ("depth_topic:\n", "Did you mean ros.depth_topic"),
        ("version: 2\n", "upgrade Xiao Hei"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


def test_a_dotted_key_means_the_same_as_a_nested_one(tmp_path):
    (tmp_path / "a.yaml").write_text("sim.camera_fov: 90\nros.namespace: a\nros:\n  map_frame: m\n")
    (tmp_path / "b.yaml").write_text("sim: {camera_fov: 90}\nros: {namespace: a, map_frame: m}\n")
    assert load_profile(tmp_path / "a.yaml") == load_profile(tmp_path / "b.yaml")


def test_the_simulated_camera_is_never_above_the_robot(tmp_path):
    (path := tmp_path / "low.yaml").write_text("height: 0.6\n")
    assert load_profile(path).sim.camera_height == 0.6
    path.write_text("height: 0.6\nsim.camera_height: 0.9\n")
    with pytest.raises(InputError, match="above the robot's height"):
        load_profile(path)
