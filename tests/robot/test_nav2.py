"""The Nav2 navigator, given snapshots by hand."""

import math

import numpy as np
import pytest

from xiao_hei_vln.messages import FollowPath, LidarScan, OdomPose, Spin, Stop, TerrainMap, VLMInput
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.robot.nav2 import Nav2Navigator
from xiao_hei_vln.robot.profile import RobotProfile

EAST = np.array([[0.0, 0.0], [8.0, 0.0]])


def snapshot(seconds, x=0.0, yaw=0.0, status="idle", obstacle=None, returns=200):
    rows = [[*obstacle, 0.5, 0.5]] if obstacle else []
    return VLMInput(
        tick_id=0,
        tick_time=seconds,
        pose=OdomPose.planar(x, 0.0, yaw),
        goal_status=status,
        registered_scan=LidarScan(points=np.ones((returns, 4))),
        terrain_local=TerrainMap(points=rows),
    )


def navigator(path=EAST, heading=None):
    made = Nav2Navigator(RobotProfile())
    made.follow(Leg(1, path, heading))
    return made


def test_a_long_leg_is_sent_a_few_metres_at_a_time():
    nav = navigator()
    sent = [nav.steer(snapshot(t / 2, t / 4, status="active")) for t in range(33)]
    pieces = [(t / 4, each) for t, each in enumerate(sent) if isinstance(each, FollowPath)]
    assert 4 <= len(pieces) <= 9
    assert all(piece.waypoints[-1].x - x <= 2.55 for x, piece in pieces)
    assert nav.status == "arrived" and isinstance(sent[-1], Stop)


def test_it_faces_the_way_before_it_drives():
    nav = navigator()
    turn = nav.steer(snapshot(0, yaw=math.pi))
    assert isinstance(turn, Spin) and turn.waypoints[0].heading == pytest.approx(0)
    assert nav.steer(snapshot(1, yaw=2.0, status="active")) is None
    assert isinstance(nav.steer(snapshot(3, status="succeeded")), FollowPath)


def test_a_leg_of_one_point_is_a_turn_on_the_spot():
    nav = navigator(EAST[:1], heading=2.0)
    assert isinstance(nav.steer(snapshot(0)), Spin) and nav.status == "driving"
    nav.steer(snapshot(2, yaw=2.0, status="succeeded"))
    assert nav.status == "arrived" and nav.at_rest


@pytest.mark.parametrize(
    "trouble", [{"status": "aborted"}, {"obstacle": (1.0, 0.1)}, {"returns": 0}], ids=str
)
def test_an_abort_an_obstacle_or_a_blind_camera_ends_the_leg(trouble):
    nav = navigator()
    nav.steer(snapshot(0))
    command = nav.steer(snapshot(1, 0.4, **{"status": "active", **trouble}))
    assert nav.status == "stalled" and nav.at_rest
    assert isinstance(command, Stop) or trouble == {"status": "aborted"}


def test_an_obstacle_that_has_left_the_picture_is_remembered():
    nav = navigator()
    assert isinstance(nav.steer(snapshot(0, obstacle=(1.8, 0.0))), FollowPath)
    assert isinstance(nav.steer(snapshot(2, 1.0, status="active")), Stop)


def test_success_short_of_the_end_is_no_arrival():
    nav = navigator()
    nav.steer(snapshot(0))
    assert isinstance(nav.steer(snapshot(1, 0.5, status="succeeded")), FollowPath)


def test_a_rejected_goal_is_sent_again_until_patience_ends():
    nav = navigator()
    sent = [nav.steer(snapshot(t / 2, status="rejected" if t else "idle")) for t in range(16)]
    assert 5 <= sum(isinstance(each, FollowPath) for each in sent) <= 8
    assert nav.status == "stalled"


def test_a_held_robot_is_stopped_and_then_drives_on():
    nav = navigator()
    nav.steer(snapshot(0))
    assert isinstance(nav.steer(snapshot(1, status="active"), held=True), Stop)
    assert isinstance(nav.steer(snapshot(60)), FollowPath)


def test_a_robot_that_cannot_turn_is_not_sent_backwards():
    nav = navigator()
    sent = [nav.steer(snapshot(t / 2, yaw=math.pi, status="aborted")) for t in range(4)]
    assert nav.status == "stalled" and not any(isinstance(each, FollowPath) for each in sent)


def test_a_slow_turn_is_no_stall():
    nav = navigator(EAST[:1], heading=0.0)
    for t in range(18):
        nav.steer(snapshot(t / 2, yaw=math.pi - 0.15 * t, status="active"))
    assert nav.status == "driving"


def test_a_controller_that_swerves_towards_a_table_is_stopped():
    nav = navigator()
    nav.steer(snapshot(0, obstacle=(1.2, 0.6)))
    swerved = snapshot(2, status="active")
    swerved.pose = OdomPose.planar(0.8, 0.4, 0.46)
    assert isinstance(nav.steer(swerved), Stop)
