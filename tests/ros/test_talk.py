"""The conversation on the nodes' topics, with no ROS."""

import json

import pytest

from tests.ros.fakes import Rig, go
from tests.ros.rgbd.fakes import PATH
from tests.ros.rgbd.test_loop import Rig as RgbdRig
from xiao_hei_vln.conversation.requests import Reply
from xiao_hei_vln.messages import NotFoundResponse, NumericalResponse, TextResponse
from xiao_hei_vln.mission.answers import OUTPUT
from xiao_hei_vln.ros.questions import QuestionStream
from xiao_hei_vln.ros.reports import as_said

ROUTE = "Go to the sofa."


def message(text=ROUTE, **more):
    return json.dumps({"text": text, **more})


def test_an_id_tells_a_second_asking_from_a_repeat():
    stream = QuestionStream()
    heard = [stream.hear(message("No, the other one", id=i), 0.1) for i in (1, 1, 2)]
    assert heard == [True, False, True] and stream.current.text == "No, the other one"


@pytest.mark.parametrize(
    ("sent", "cause", "its_id"),
    [
        (message(maydrive=False, id="a"), "maydrive", "a"),
        (message(may_drive="no", id=0), "may_drive", 0),
        (message(" "), "text", None),
        (message(id="x" * 201), "id", None),
        ("{text: Go to the sofa}", "Invalid JSON", None),
        ('{"text":' + "[" * 100_000, "Invalid JSON", None),
    ],
    ids=range(6),
)
def test_a_faulty_message_is_answered_and_never_driven(tmp_path, sent, cause, its_id):
    challenge, rgbd = Rig(tmp_path), RgbdRig()
    challenge.run(1, sent)
    rgbd.loop.hear(sent)
    rgbd.tick(PATH)
    for (report,) in (challenge.topics.reports, rgbd.reports):
        assert report["answer"] is None and f"({cause}" in report["rationale"]
        assert report.get("id") == its_id
    assert challenge.agent.asked == rgbd.seen == []


def test_the_node_itself_holds_back_a_robot_that_may_not_drive(tmp_path):
    challenge, rgbd, sent = Rig(tmp_path), RgbdRig(), message(may_drive=False)
    challenge.agent.output = go(3, 0)
    challenge.run(1, sent)
    challenge.agent.final = go(3, 0)
    challenge.run(2, sent)
    rgbd.loop.hear(sent)
    rgbd.tick(PATH)
    assert {*challenge.topics.waypoints} <= {(0, 0)} and not rgbd.servers.goals
    assert not challenge.agent.asked[0].question.may_drive and not rgbd.seen[0].question.may_drive


def test_a_stop_cancels_nav2s_goal_before_the_next_tick():
    rig = RgbdRig()
    rig.loop.hear(ROUTE)
    rig.tick(PATH)
    rig.loop.hear(ROUTE)
    assert not rig.servers.goals[0].cancels
    rig.loop.hear("stop")
    rig.loop.guard()
    assert rig.servers.goals[0].cancels


def test_the_evaluators_repeats_do_not_undo_a_stop(tmp_path):
    rig = Rig(tmp_path)
    rig.agent.output = go(3, 0)
    rig.run(2, ROUTE)
    rig.loop.talk("stop")
    rig.agent.final = TextResponse(value="Stopped.")
    rig.topics.waypoints.clear()
    rig.run(15, ROUTE)
    assert {*rig.topics.waypoints} == {(0, 0)}
    assert [(each["question"], each["answer"]) for each in rig.topics.reports] == [
        (ROUTE, None),
        ("stop", {"kind": "text", "value": "Stopped."}),
    ]


@pytest.mark.parametrize(
    "answer", [NumericalResponse(value=2), NotFoundResponse(rationale="Nowhere."), go(0, 0)]
)
def test_a_report_carries_the_whole_reply_to_the_client(tmp_path, answer):
    rig = Rig(tmp_path)
    rig.agent.final = answer
    rig.agent.reply = Reply(answer=answer, confidence=0.5, objects=[{"id": 4}], picture="UE5H")
    rig.run(0.5, message(id=7))
    (report,) = json.loads(json.dumps(rig.topics.reports))
    said = as_said(report)
    assert report["id"] == 7 and OUTPUT.validate_python(said["answer"]) == answer
    assert (said["confidence"], said["objects"], said["picture"]) == (0.5, [{"id": 4}], "UE5H")
    assert rig.topics.answers == [answer] * (answer.kind == "numerical")


def test_a_competition_run_reads_no_json_and_sends_no_report(tmp_path):
    rig = Rig(tmp_path, competition=True)
    rig.run(1, "Find the sofa.")
    rig.agent.final = NumericalResponse(value=2)
    rig.run(0.5, message(may_drive=False))
    assert rig.agent.asked[-1].question.text == message(may_drive=False)
    assert len(rig.topics.answers) == 1 and rig.topics.reports == []


def test_a_restarted_node_does_not_give_an_old_answer_to_a_new_asking(tmp_path):
    first = Rig(tmp_path)
    first.agent.final = NumericalResponse(value=2)
    first.run(2, message("How many cups?", id=1))
    second = Rig(tmp_path, start=5)
    second.run(1, message("How many cups?", id=2))
    assert second.agent.asked and not second.topics.reports
