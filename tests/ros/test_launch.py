"""ai_module/ as far as it goes without Docker and `ros2 launch`."""

import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

PACKAGE = "ai_module/src/dummy_vlm"


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """The install folder of a kit copy, with the dummy responder baked in."""
    pytest.importorskip("colcon_core", reason="needs colcon; run `make test-ros`")
    kit, programs = tmp_path_factory.mktemp("kit"), Path(sys.executable).parent
    subprocess.run([programs / "xiao-hei", "kit", kit, "--responder", "dummy"], cwd=kit, check=True)
    subprocess.run([programs / "colcon", "build"], cwd=kit / "ai_module", check=True)
    return kit / "ai_module/install"


def launch_command(install, **given):
    """What `ros2 launch dummy_vlm dummy_vlm.launch` would run."""
    launch = ElementTree.parse(install / "dummy_vlm/share/dummy_vlm/launch/dummy_vlm.launch")
    values = {arg.get("name"): arg.get("default") for arg in launch.findall("arg")}
    assert given.keys() <= values.keys()
    (node,) = launch.findall("node")
    words = [
        re.sub(r"\$\(var,(\w+)\)", lambda match: (values | given)[match[1]], word)
        for word in shlex.split(node.get("args").replace("$(var ", "$(var,"))
    ]
    program = install / node.get("pkg") / "lib" / node.get("pkg") / node.get("exec")
    return [program, *words, "--ros-args", "-r", f"__node:={node.get('name')}"]


@pytest.mark.ros
def test_colcon_installs_this_package_alone_where_ros_looks(install):
    assert [path.name for path in install.iterdir() if path.is_dir()] == ["dummy_vlm"]
    share = install / "dummy_vlm/share"
    assert (share / "ament_index/resource_index/packages/dummy_vlm").is_file()
    assert (share / "dummy_vlm/rviz/xiao_hei.rviz").is_file()


@pytest.mark.ros
def test_the_stock_launch_answers_from_an_empty_environment(stage, install):
    (stage.folder / "runs").touch()  # as good as a read-only working directory, even for root
    stage.sim()
    node = stage.run(launch_command(install), {})
    stage.wait_for_log(node, "The dummy responder is ready. It has 600 s from 20 s before launch")
    assert "Cannot record" not in node.log

    stage.ask_once("How many cups are there?")
    stage.wait(lambda: stage.counts, "a count")
    stage.ask_once("Find the cup.")
    stage.wait(lambda: stage.markers, "a marker")
    stage.ask_once("Go to the sofa.")
    stage.wait(lambda: stage.track and math.dist(stage.track[-1][1:], (1, 0)) < 0.5, "the robot")
    assert (stage.counts[0].data, stage.markers[0].ns) == (5, "dummy")
    assert "dummyVLM" in stage.node.get_node_names()
    assert node.stop(signal.SIGINT) == 0
    assert (stage.folder / "xiao_hei_runs/node.log").is_file()


@pytest.mark.ros
def test_launch_arguments_beat_the_baked_settings(stage, install):
    (stage.folder / "xiao_hei.env").write_text(
        f"XIAO_HEI_PERCEPTION_BASE_URL=http://127.0.0.1:{stage.port}\r\n", encoding="utf-8-sig"
    )
    given = {"responder": "perception", "detector": "sidecar", "camera": "-0.1,0,0.3"}
    node = stage.run(launch_command(install, **given, time_limit="90", competition="false"), {})
    stage.wait_for_log(node, "The perception responder is ready. It has 90 s from the question")
    stage.wait_for_log(node, f"sidecar at http://127.0.0.1:{stage.port} cannot be reached")
    assert "(-0.1, 0.0, 0.3)" in node.log


@pytest.mark.ros
@pytest.mark.skipif(find_spec("torch") is not None, reason="torch gives it a detector")
def test_with_no_detector_the_node_fails_loudly_unless_it_is_competing(stage, install):
    competing = stage.run(launch_command(install, responder="perception"), {})
    stage.wait_for_log(competing, "The robot is blind")
    stage.wait_for_log(competing, "The perception responder is ready")
    node = stage.run(launch_command(install, responder="perception", competition="false"), {})
    assert node.child.wait(240) == 2
    assert "error: there is no detector" in node.log
    assert "Traceback" not in node.log


def test_in_the_image_the_launcher_sources_ros_and_enters_the_venv(root, tmp_path):
    python = tmp_path / "opt/xiao-hei/venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\necho "$AMENT_PREFIX_PATH|$RMW_IMPLEMENTATION|$2|$3"\n')
    python.chmod(0o755)
    (tmp_path / "opt/ros/jazzy").mkdir(parents=True)
    (tmp_path / "opt/ros/jazzy/setup.bash").write_text("export AMENT_PREFIX_PATH=sourced\n")
    launcher = tmp_path / "dummyVLM"
    script = (root / PACKAGE / "scripts/dummyVLM").read_text()
    launcher.write_text(script.replace('Path("/opt/', f'Path("{tmp_path}/opt/'))

    def start(**environment):
        command = [sys.executable, launcher, "model=a $b", "camera="]
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert start() == "sourced|rmw_cyclonedds_cpp|model=a $b|camera="
    assert start(AMENT_PREFIX_PATH="ours", RMW_IMPLEMENTATION="own").startswith("ours|own|")


def test_rviz_shows_the_topics_that_the_node_publishes(root):
    rviz = yaml.safe_load((root / PACKAGE / "rviz/xiao_hei.rviz").read_text())
    displays = rviz["Visualization Manager"]["Displays"]
    shown = {display["Topic"]["Value"] for display in displays if "Topic" in display}
    ours = re.findall(r'"(/xiao_hei/\w+)"', (root / "xiao_hei_vln/ros/topics.py").read_text())
    assert len(ours) == 3
    assert shown >= {*ours, "/selected_object_marker"}


@pytest.fixture(scope="module")
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        found = shutil.which(command[0])
        if found and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            return command
    pytest.skip("needs Docker Compose, though no engine")


@pytest.mark.ros
@pytest.mark.parametrize(
    ("name", "services"),
    [("compose.yml", {"ai_module"}), ("compose_gpu.yml", {"ai_module", "perception", "vllm"})],
)
def test_compose_accepts_the_files(compose, root, name, services):
    command = [*compose, "-f", root / "ai_module/docker" / name, "config", "--format", "json"]
    environment = {**os.environ, "GEMINI_API_KEY": "from-the-shell"}
    config = json.loads(subprocess.check_output(command, env=environment))["services"]
    assert config.keys() == services
    assert all(service["network_mode"] == "host" for service in config.values())
    assert config["ai_module"]["build"]["context"] == str(root / "ai_module")
    assert config["ai_module"]["environment"]["GEMINI_API_KEY"] == "from-the-shell"
