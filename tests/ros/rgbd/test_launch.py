"""The launch file and the bundled profiles, as far as they go without `ros2 launch` or a robot."""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from xiao_hei_vln.robot.profile import load_profile


def test_the_launch_file_gives_the_node_options_that_it_takes(cli):
    path = Path(cli("node", "--launch-file")[1].strip())
    launch = ElementTree.parse(path)
    values = {arg.get("name"): "" for arg in launch.findall("arg")}
    assert set(re.findall(r"\$\(var (\w+)\)", path.read_text())) == values.keys()
    ours, _ = launch.findall("node")
    # launch splits each piece between the substitutions by itself, so no quote may span one.
    words = [
        word for text in re.split(r"\$\(.*?\)", ours.get("args")) for word in shlex.split(text)
    ]
    assert cli(*words, "--launch-file", "--ros-args", "-r", "__ns:=/")[0] == 0
    assert yaml.safe_load(path.with_name("robot.rviz").read_text())["Visualization Manager"]


@pytest.mark.parametrize("name", ["turtlebot4", "realsense", "zed"])
def test_a_bundled_profile_loads_and_its_topics_follow_a_namespace(name):
    profile = load_profile(name)
    assert profile.kind == "rgbd" and not profile.ros.color_topic.startswith("/")
