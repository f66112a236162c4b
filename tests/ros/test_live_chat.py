"""`xiao-hei chat --node` against a running node and the simulator."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.ros


def test_chat_follows_up_and_stops_a_running_node(stage, cli, monkeypatch):
    from std_msgs.msg import String

    reports = stage.listen(String, "/xiao_hei/answer")
    stage.sim()
    node = stage.agent("--memory", "kept", XIAO_HEI_PATIENCE="0")
    for name, value in stage.isolation.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("ROS_STATIC_PEERS", raising=False)
    stage.wait_for_log(node, "Waiting for /challenge_question")
    command = [Path(sys.executable).with_name("xiao-hei"), "chat", "--node", "--json"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as chat:

        def answer(line=None):
            if line:
                print(line, file=chat.stdin, flush=True)
            return json.loads(chat.stdout.readline())["answer"]

        assert answer("Where did you last see the sofa?")["label"] == "sofa"
        assert answer("Is it purple?")["value"] is False
        assert answer("What do you know?")["value"] == "1 sofa"
        assert stage.metres() < 0.2
        print("Go to the bed.", file=chat.stdin, flush=True)
        stage.wait(lambda: stage.metres(stage.track[-10:]) > 0.3, "the robot to be at speed")
        assert answer("stop")["value"] == answer()["value"] == "Stopped."
        stage.wait(lambda: stage.metres(stage.track[-20:]) < 0.05, "the robot to stop")
        chat.terminate()
    stage.wait(lambda: len(reports) == 7, "the stop that is sent at the exit", 30)
    dropped, *stops = (json.loads(each.data) for each in reports[3:])
    assert dropped["answer"] is None and {each["question"] for each in stops} == {"stop"}
    assert [marker.ns for marker in stage.markers[:1]] == ["sofa"]
    assert node.stop() == 0 and "Traceback" not in node.log
    assert "sofa" in cli("memory", stage.folder / "kept")[1]


def test_chat_says_that_there_is_no_node(stage, monkeypatch):
    from xiao_hei_vln.errors import XiaoHeiError
    from xiao_hei_vln.ros import talk_client
    from xiao_hei_vln.settings import Settings

    monkeypatch.setenv("ROS_DOMAIN_ID", str(stage.domain))
    monkeypatch.delenv("ROS_STATIC_PEERS", raising=False)
    monkeypatch.setattr(talk_client, "DISCOVERY_SECONDS", 0.5)
    partner = talk_client.NodePartner(Settings())
    with pytest.raises(XiaoHeiError, match="no node answers on /xiao_hei/answer"):
        partner.say("How many chairs are there?")
    partner.close()
