import logging
import threading

import pytest

from tests.ros.fakes import Rig, go
from xiao_hei_vln.messages import NumericalResponse
from xiao_hei_vln.ros.outputs import MOST_REPEATS

COUNT, OTHER = "How many cups are there?", "How many chairs are there?"
TWO = NumericalResponse(value=2)


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def answered(rig):
    rig.agent.final = TWO
    rig.run(1, COUNT)
    return rig


def test_the_repeated_question_never_restarts_the_agent(rig):
    rig.run(30, COUNT)
    rig.run(5, f"  {COUNT.replace(' ', '  ')}\n")
    assert (len(rig.agent.clocks), rig.agent.resets) == (1, 0)
    asked = len(answered(rig).agent.asked)
    rig.run(60, COUNT)
    assert (len(rig.agent.clocks), rig.agent.resets, len(rig.agent.asked)) == (1, 1, asked)
    assert rig.agent.ingested[-1].question is None


def test_a_question_sent_once_after_a_long_idle_time_gets_its_whole_time(rig):
    rig.run(700)
    rig.loop.hear(COUNT)
    rig.run(40)
    assert rig.agent.clocks == [700]
    assert [snapshot.question.text for snapshot in rig.agent.asked] == [COUNT] * 80
    rig.agent.final = TWO
    rig.run(0.5)
    assert rig.topics.answers == [TWO]


def test_a_silence_before_the_answer_does_not_restart(rig):
    rig.run(1, COUNT)
    rig.run(30)
    rig.run(1, COUNT)
    assert len(rig.agent.clocks) == 1


@pytest.mark.parametrize(("silence", "questions"), [(9, 1), (10, 2)])
def test_the_same_text_starts_afresh_after_the_answer_and_ten_silent_seconds(
    rig, silence, questions
):
    answered(rig).run(silence)
    rig.run(5, COUNT)
    assert len(rig.agent.clocks) == questions
    assert rig.topics.withdrawals == questions - 1


def test_another_text_starts_afresh_and_stops_the_robot(rig):
    rig.agent.output, rig.pose = go(6, 0), (1.0, 0.0, 0.0)
    rig.run(2, COUNT)
    rig.agent.output = None
    rig.run(0.5, OTHER)
    assert (rig.agent.resets, rig.agent.clocks) == (1, [0.5, 2.5])
    assert rig.agent.asked[-1].question.text == OTHER
    assert rig.topics.waypoints[-1] == (1, 0)


def test_a_blank_text_is_no_question(rig):
    rig.run(1, COUNT)
    rig.run(1, " \n")
    assert rig.agent.asked[-1].question.text == COUNT
    assert len(rig.agent.clocks) == 1


def test_the_answer_is_repeated_every_second_until_the_next_question(rig):
    answered(rig).run(10)
    assert rig.topics.answers == [TWO] * 11
    rig.run(5, OTHER)
    assert len(rig.topics.answers) == 11


def test_after_the_answer_the_robot_is_stopped_where_it_comes_to_rest_and_then_let_go(rig):
    rig.agent.output = go(6, 0)
    rig.run(2, COUNT)
    rig.pose, rig.agent.final = (1.0, 0.0, 0.0), TWO
    rig.run(0.5, COUNT)
    assert rig.topics.waypoints[-1] == (1, 0)
    rig.pose = (1.25, 0.0, 0.0)
    rig.run(3, COUNT)
    sent = list(rig.topics.waypoints)
    rig.pose = (4.0, 0.0, 0.0)
    rig.run(5, COUNT)
    assert sent[-1] == (1.25, 0)
    assert rig.topics.waypoints == sent


def test_a_final_waypoint_elsewhere_is_driven_to_and_not_overruled_by_a_stop(rig):
    rig.agent.final = go(1, 0)
    rig.run(30, "Go to the sofa.")
    assert rig.topics.waypoints == [(1, 0)] * MOST_REPEATS


def test_no_waypoint_is_sent_before_terrain_and_none_is_lost(rig):
    rig.sensors.remove("terrain")
    rig.agent.output = go(2, 0)
    rig.run(5, COUNT)
    rig.agent.output = None
    assert rig.topics.waypoints == []
    rig.sensors.add("terrain")
    rig.run(2, COUNT)
    assert rig.topics.waypoints == [(2, 0)]


@pytest.mark.parametrize("silent", [False, True])
def test_the_agent_s_stop_on_dead_odometry_is_not_overruled_by_the_last_pose(rig, silent):
    rig.agent.output = go(6, 0)
    rig.run(1, COUNT)
    rig.sensors -= {"odometry"} if silent else set()
    rig.agent.output = go(0.55, 0)
    for _ in range(10):
        rig.stamp_offset -= 0.5
        rig.run(0.5, COUNT)
        rig.agent.output = None
    assert rig.agent.asked[-1].pose is None
    rig.stamp_offset -= 0.5
    rig.agent.final = TWO
    rig.run(0.5, COUNT)
    assert rig.topics.waypoints[2:] == [(0.55, 0)]


def test_an_answer_goes_out_with_no_sensor_at_all(rig):
    rig.sensors.clear()
    assert (answered(rig).topics.answers, rig.topics.waypoints) == ([TWO], [])


def test_sensors_that_start_late_or_stop_are_none_and_are_named_in_the_log(rig, caplog):
    caplog.set_level(logging.INFO)
    everything, rig.sensors = rig.sensors, {"odometry"}
    rig.run(12, COUNT)
    assert rig.agent.asked[-1].terrain_local is None
    assert caplog.messages.count("Waiting for /terrain_map, /registered_scan, /camera/image") == 2
    rig.sensors = everything
    rig.run(1, COUNT)
    assert caplog.messages[-1] == "Every topic is arriving"
    rig.sensors = everything - {"image"}
    rig.run(4, COUNT)
    assert rig.agent.asked[-1].image is None
    assert rig.agent.asked[-1].terrain_local is not None
    assert caplog.messages[-1] == "Waiting for /camera/image"


def test_an_exception_skips_the_tick_and_a_run_of_them_stops_the_robot(rig, caplog):
    rig.agent.output = go(6, 0)
    rig.run(1, COUNT)
    rig.agent.output = ZeroDivisionError("a bug")
    rig.run(1, COUNT)
    assert rig.topics.waypoints[-1] == (6, 0)
    rig.run(4, COUNT)
    assert rig.topics.waypoints[-1] == (0, 0)
    assert caplog.text.count("ZeroDivisionError: a bug") == 1
    rig.agent.output = None
    assert answered(rig).topics.answers == [TWO]


def test_a_log_folder_that_vanishes_costs_no_answer(tmp_path, caplog):
    assert answered(Rig(tmp_path / "gone")).topics.answers == [TWO]
    assert "failed" not in caplog.text


def test_in_competition_the_first_clock_starts_before_launch(tmp_path):
    rig = Rig(tmp_path, competition=True, launch_margin=15)
    rig.run(100)
    rig.run(1, COUNT)
    rig.run(1, OTHER)
    assert rig.agent.clocks == [-15, 101.5]


def test_in_competition_a_question_after_the_limit_is_still_worked_on(tmp_path, caplog):
    rig = Rig(tmp_path, competition=True, time_limit=60)
    rig.run(100)
    rig.run(1, COUNT)
    assert rig.agent.clocks == [100.5]
    assert "ran out before any question" in caplog.text


def test_the_view_is_computed_only_for_a_watcher(rig):
    rig.run(2, COUNT)
    assert rig.topics.views == []
    rig.topics.rviz = True
    rig.run(2, COUNT)
    assert rig.topics.views == ["a view"] * 2


@pytest.mark.parametrize("odometry_stops", [False, True])
def test_shutting_down_stops_the_robot_and_closes_the_agent(rig, odometry_stops):
    rig.agent.output, rig.pose = go(6, 0), (2.0, 1.0, 0.0)
    rig.run(2, COUNT)
    if odometry_stops:
        rig.sensors.clear()
        rig.run(5, COUNT)
    stopped = threading.Event()
    stopped.set()
    rig.loop.run(rig.agent, stopped)
    assert rig.topics.waypoints[-1] == (2, 1)
    assert rig.agent.closed
