import logging
import re
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from xiao_hei_vln.cli.ros_args import takes_ros_args
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.ros.config import RosSettings, resolve
from xiao_hei_vln.ros.logs import start_logging, writable_folder


def test_a_flag_beats_a_parameter_which_beats_the_environment_and_then_dotenv(monkeypatch):
    Path(".env").write_text("XIAO_HEI_ROS_IMAGE_TOPIC=/a\nXIAO_HEI_ROS_TERRAIN_TOPIC=/b\n")
    monkeypatch.setenv("XIAO_HEI_ROS_TERRAIN_TOPIC", "/c")
    monkeypatch.setenv("XIAO_HEI_TIME_LIMIT", "100")
    monkeypatch.setenv("XIAO_HEI_CAMERA", "real")
    parameters = {"time_limit": 50, "responder": "qwen", "camera": "", "competition": True}
    settings, ros = resolve(parameters, responder="dummy", competition=None)
    assert (ros.image_topic, ros.terrain_topic, ros.competition) == ("/a", "/c", True)
    assert (settings.time_limit, settings.responder, settings.camera) == (50, "dummy", "real")


def test_the_camera_may_be_a_list():
    assert resolve({"camera": [0.1, 0.0, 0.25]})[0].camera_offset == (0.1, 0.0, 0.25)


def test_the_model_goes_to_the_chosen_provider():
    assert resolve({}, responder="qwen", model="small")[0].qwen_model == "small"
    assert resolve({}, responder="scene_gemini", model="big")[0].gemini_model == "big"


def test_unknown_names_get_the_nearest_known_one(monkeypatch, caplog):
    monkeypatch.setenv("XIAO_HEI_ROS_IMAG_TOPIC", "/a")
    monkeypatch.setenv("XIAO_HEI_ROS_TIME_LIMIT", "5")
    resolve({"tim_limit": 3})
    assert "Did you mean time_limit?" in caplog.text
    assert "Did you mean XIAO_HEI_ROS_IMAGE_TOPIC?" in caplog.text
    assert "Did you mean XIAO_HEI_TIME_LIMIT?" in caplog.text


@pytest.mark.parametrize(
    ("parameters", "flags", "message"),
    [
        ({"image_topic": "/camera image"}, {}, "the parameter image_topic: should be a topic"),
        ({"stale_seconds": -1}, {}, "stale_seconds"),
        ({"camera": "front"}, {}, "CAMERA: should be simulator"),
        ({"gemini_api_key": "secret-key"}, {}, "cannot be a ROS parameter; set [A-Z_]+$"),
        ({"competition": True, "time_limit": 10}, {}, "LAUNCH_MARGIN .* leaves nothing"),
        ({}, {"model": "x"}, "the perception responder uses neither"),
    ],
)
def test_a_bad_setting_is_named(parameters, flags, message):
    with pytest.raises(InputError, match=message):
        resolve(parameters, **flags)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_dotenv_from_windows_gives_the_same_settings(tmp_path, encoding):
    text = "XIAO_HEI_TIME_LIMIT=90\r\n# d\u00e9part\r\nXIAO_HEI_ROS_LAUNCH_MARGIN=5\r\n"
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    settings, ros = resolve({})
    assert (settings.time_limit, ros.launch_margin) == (90, 5)


def test_every_setting_is_documented(root):
    documented = set(re.findall(r"`(\w+)`", (root / "docs/ros.md").read_text()))
    assert set(RosSettings.model_fields) <= documented


def test_ros_arguments_are_handed_on():
    app, got = typer.Typer(), []

    @app.command()
    @takes_ros_args
    def command(ros_args: list[str], responder: str = ""):
        got.extend([responder, " ".join(ros_args)])

    words = "--ros-args -p a:=1 -r __node:=n --ros-args --params-file f --disable-stdout-logs --"
    assert CliRunner().invoke(app, ["--responder", "dummy", *words.split()]).exit_code == 0
    expected = "--ros-args --params-file f --param a:=1 --remap __node:=n --disable-stdout-logs"
    assert got == ["dummy", expected]


@pytest.mark.parametrize("command", ["node", "sim"])
def test_without_ros_the_commands_say_how_to_get_it(cli, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "rclpy.node", None)
    status, _, error = cli(command)
    assert status == 2
    assert "source /opt/ros/jazzy/setup.bash" in error


def test_runs_go_to_the_home_folder_when_theirs_cannot_be_made(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("file").touch()
    assert writable_folder(Path("file/runs")) == tmp_path / "xiao_hei_runs"
    assert "Cannot record in file/runs" in caplog.text


def test_a_key_in_a_traceback_never_reaches_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    monkeypatch.setattr(logging.getLogger("xiao_hei_vln"), "level", logging.NOTSET)
    start_logging(tmp_path, ["secret-key"])
    logging.getLogger("xiao_hei_vln.ros").error("Failed", exc_info=ValueError("bad secret-key"))
    logging.getLogger().handlers[0].close()
    assert "ValueError: bad [key]" in (tmp_path / "node.log").read_text()
