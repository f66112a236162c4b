import pytest

from tests.ros.rgbd.fakes import PATH, Servers, spin_to
from xiao_hei_vln.messages import OdomPose
from xiao_hei_vln.ros.rgbd.nav2 import Nav2Client


class Rig:
    def __init__(self):
        self.servers, self.now, self.yaw = Servers(), 0.0, 0.0
        self.goals = self.servers.goals
        pose = lambda: OdomPose.planar(0, 0, self.yaw)  # noqa: E731
        self.client = Nav2Client(self.servers, pose, lambda: self.now)

    def send(self, command):
        self.client.send(command)
        assert self.client.status == "active"
        return self.after(0.05)

    def after(self, seconds):
        for _ in range(round(seconds / 0.05)):
            self.now += 0.05
            self.client.poll()
        return self.client.status


@pytest.fixture
def rig():
    return Rig()


def test_a_path_replaces_the_last_with_no_cancel_and_its_abort_is_not_reported(rig):
    rig.send(PATH)
    rig.send(PATH)
    rig.goals[0].now = "aborted"
    assert rig.after(1) == "active"
    rig.goals[1].now = "succeeded"
    assert rig.after(0.05) == "succeeded"
    assert [goal.cancels for goal in rig.goals] == [0, 0] and rig.client.is_quiet


def test_a_spin_waits_for_the_cancel_and_turns_the_short_way_from_where_it_then_faces(rig):
    rig.send(PATH)
    assert rig.send(spin_to(3.0)) == "active"
    assert [goal.cancels for goal in rig.goals] == [1]
    rig.goals[0].now, rig.yaw = "canceled", -3.0
    assert rig.after(0.05) == "active"
    assert rig.goals[1].request == pytest.approx(-0.283, abs=1e-3)


def test_a_spin_is_never_sent_beside_a_path_that_will_not_end(rig):
    rig.send(PATH)
    rig.send(spin_to(1.0))
    assert rig.after(3.5) == "rejected"
    assert len(rig.goals) == 1 and rig.goals[0].cancels > 3


def test_when_a_new_path_is_refused_the_old_one_is_cancelled(rig):
    rig.send(PATH)
    rig.servers.first_state = "rejected"
    rig.send(PATH)
    assert rig.after(0.05) == "rejected"
    assert rig.goals[0].cancels == 1


def test_a_goal_that_is_accepted_after_the_stop_is_cancelled_then(rig):
    rig.servers.first_state = "pending"
    rig.send(PATH)
    assert rig.after(20) == "rejected"
    rig.client.stop()
    rig.goals[0].now = "running"
    assert rig.after(0.05) == "idle"
    assert rig.goals[0].cancels == 1 and not rig.client.is_quiet


def test_a_server_may_be_a_little_late_but_not_absent(rig, caplog):
    rig.servers.absent = "/follow_path has no action server"
    rig.send(PATH)
    assert rig.after(3.5) == "rejected"
    assert "/follow_path has no action server" in caplog.text
    rig.send(PATH)
    rig.servers.absent = None
    assert rig.after(0.05) == "active" and len(rig.goals) == 1


@pytest.mark.parametrize("how", ["aborted", "canceled", "silent", "gone"])
def test_a_goal_that_nav2_drops_is_aborted_and_the_next_is_sent(rig, how):
    rig.send(PATH)
    for _ in range(10):
        rig.goals[0].feedbacks += 1
        assert rig.after(1) == "active"
    if how == "gone":
        rig.servers.absent = "gone"
    elif how != "silent":
        rig.goals[0].now = how
    assert rig.after(3.5) == "aborted"
    rig.servers.absent = None
    rig.after(6)
    assert rig.send(PATH) == "active" and len(rig.goals) == 2
