from types import SimpleNamespace

import pytest

from tests.ros.fakes import Rig
from xiao_hei_vln.messages import NumericalResponse
from xiao_hei_vln.ros.resume import FILE_NAME

COUNT = "How many cups are there?"
SAVED = SimpleNamespace(question=COUNT, finished=False)
THERE = (3.0, 1.0, 0.5)


@pytest.fixture
def killed(tmp_path):
    """A node that worked on the question for 50 s, and was never shut down."""
    rig = Rig(tmp_path, competition=True, launch_margin=20)
    rig.pose = THERE
    rig.run(50, COUNT)
    return rig


def restarted(tmp_path, *, start=55.0, pose=THERE, saved=SAVED):
    rig = Rig(tmp_path, start=start, saved=saved, competition=True, launch_margin=20)
    rig.pose = pose
    return rig


def seconds_used(rig):
    return rig.agent.asked[-1].seconds - rig.agent.clocks[-1]


def test_a_restarted_node_resumes_with_the_time_that_is_left(killed, tmp_path):
    rig = restarted(tmp_path, pose=(5.0, 2.0, 0.0))
    rig.sensors.remove("odometry")
    rig.run(2, COUNT)
    assert rig.agent.asked == rig.agent.ingested == []  # resume must come before the first tick
    rig.sensors.add("odometry")
    rig.run(1, COUNT)
    assert rig.agent.resumed == [SAVED]
    assert seconds_used(rig) == pytest.approx(20 + 58)
    assert rig.agent.asked[0].tick_id > killed.loop.tick_id
    assert rig.topics.waypoints[0] == (5, 2)


@pytest.mark.parametrize(
    ("change", "question"),
    [
        ({}, "How many chairs are there?"),
        ({"start": 200.0}, COUNT),
        ({"start": 10.0}, COUNT),
        ({"pose": (0.0, 0.0, 0.0)}, COUNT),
        ({"pose": (13.0, 1.0, 0.5)}, COUNT),
        ({"stamp_offset": 0}, COUNT),
    ],
    ids=["other text", "old", "from the future", "relaunched", "moved", "odometry restarted"],
)
def test_it_starts_afresh_when_the_run_is_not_the_same(killed, tmp_path, change, question):
    rig = restarted(tmp_path, **{k: v for k, v in change.items() if k != "stamp_offset"})
    rig.stamp_offset = change.get("stamp_offset", rig.stamp_offset)
    rig.run(1, question)
    assert rig.agent.resumed == []
    assert seconds_used(rig) == pytest.approx(20 + 1)


@pytest.mark.parametrize("wall_step", [-3600, 3600])
def test_a_wall_clock_that_was_set_meanwhile_changes_nothing(killed, tmp_path, wall_step):
    rig = Rig(tmp_path, start=55.0, wall_step=wall_step, saved=SAVED, competition=True)
    rig.pose = THERE
    rig.run(1, COUNT)
    assert (rig.agent.resumed, seconds_used(rig)) == ([SAVED], pytest.approx(20 + 56))


def test_with_no_saved_maps_the_deadline_still_holds(killed, tmp_path):
    rig = restarted(tmp_path, saved=None)
    rig.run(1, COUNT)
    assert (rig.agent.resumed, seconds_used(rig)) == ([], pytest.approx(20 + 56))


def test_a_node_killed_after_its_answer_repeats_it_and_does_not_drive_again(killed, tmp_path):
    killed.agent.final = NumericalResponse(value=2)
    killed.run(0.5, COUNT)
    rig = restarted(tmp_path)
    rig.run(3, COUNT)
    assert [answer.value for answer in rig.topics.answers] == [2, 2, 2]
    assert rig.agent.asked == []


def test_a_node_shut_down_after_its_answer_leaves_nothing_to_resume(killed, tmp_path):
    killed.agent.final = NumericalResponse(value=2)
    killed.run(0.5, COUNT)
    killed.loop.shut_down(killed.agent)
    rig = restarted(tmp_path)
    rig.run(1, COUNT)
    assert (rig.topics.answers, len(rig.agent.asked)) == ([], 2)


@pytest.mark.parametrize("text", ["", '{"version": 1', '{"version": 2}', "\x00\xff"])
def test_a_damaged_note_is_reported_and_ignored(tmp_path, caplog, text):
    (tmp_path / FILE_NAME).write_text(text)
    rig = restarted(tmp_path)
    rig.run(1, COUNT)
    assert len(rig.agent.asked) == 2
    assert "cannot be read" in caplog.text
