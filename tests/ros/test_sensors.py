import math

import numpy as np
import pytest

from tests.ros.fakes import EPOCH, cloud, image, odometry
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.poses import PoseHistory
from xiao_hei_vln.ros.sensors import SensorCache

PIXELS = np.zeros((2, 6, 3), np.uint8)


def history(*rows):
    poses = PoseHistory()
    for row in rows:
        poses.add(odometry(*row))
    return poses


def drive(cache, start, end, *, speed=0.5, epoch=EPOCH):
    for seconds in np.arange(start, end + 0.01, 0.05):
        cache.put("odometry", odometry(epoch + seconds, speed * seconds), seconds)


def test_a_pose_is_interpolated_the_short_way_round():
    pose = history((1.0, 0, 0, 3.0), (1.2, 1, 2, -3.0)).at(1.1)
    assert pose.xy == pytest.approx((0.5, 1.0))
    assert abs(pose.yaw) == pytest.approx(math.pi)


def test_no_pose_is_made_up_outside_the_history_or_across_a_gap():
    poses = history((10.0, 0), (10.5, 1), (14.0, 3), (17.0, 3))
    assert [poses.at(seconds) for seconds in (9.0, 12.0, 18.0)] == [None] * 3
    assert poses.at(17.05).xy == poses.at(15.5).xy == (3, 0)
    assert PoseHistory().at(0.0) is PoseHistory().latest() is None


def test_the_history_forgets_old_poses_and_a_clock_that_restarts():
    poses = history(*((seconds, seconds) for seconds in range(100)))
    assert poses.at(50.0) is None
    poses.add(odometry(98.5, -1))  # merely overtaken
    assert poses.latest().xy == (99, 0)
    poses.add(odometry(1.0, 7))
    assert (poses.latest().xy, poses.at(99.0)) == ((7, 0), None)


def test_odometry_with_no_usable_pose_is_not_kept():
    poses, unset = PoseHistory(), odometry(2.0)
    unset.pose.pose.orientation.w = 0.0
    assert not poses.add(odometry(1.0, math.nan))
    assert not poses.add(unset)
    assert poses.latest() is None


def test_turning_on_the_spot_is_not_standing_still():
    assert history((0.0, 1), (1.0, 1), (2.0, 1)).still_for(1.5)
    assert not history((0.0, 1), (1.0, 1), (2.0, 1, 0, 0.2)).still_for(1.5)
    assert not history((2.0, 1)).still_for(1.5)


def test_a_late_image_gets_the_pose_at_its_stamp():
    cache = SensorCache(RosSettings())
    drive(cache, 0, 5)
    cache.put("image", image(PIXELS, seconds=EPOCH + 3.82), 5.0)
    snapshot = cache.snapshot(1, 5.0)
    assert snapshot.image_pose.xy == pytest.approx((1.91, 0), abs=1e-3)
    assert snapshot.pose.xy == pytest.approx((2.5, 0))
    assert snapshot.seconds == 5.0


def test_odometry_that_lags_the_camera_costs_a_tick_and_not_every_image(caplog):
    cache, placed = SensorCache(RosSettings()), []
    for now in (1.0, 1.5, 2.0):
        drive(cache, now - 0.8, now - 0.3)
        cache.put("image", image(PIXELS, seconds=EPOCH + now), now)
        snapshot = cache.snapshot(1, now)
        placed.append(snapshot.image and (snapshot.image.header.seconds, *snapshot.image_pose.xy))
    assert placed[0] is None
    assert np.subtract(placed[1:], (EPOCH, 0, 0)) == pytest.approx(
        np.array([(1.0, 0.5, 0), (1.5, 0.75, 0)]), abs=1e-3
    )
    assert caplog.text == ""


def test_a_scan_in_the_lidars_own_frame_gets_a_warning(caplog):
    cache, scan = SensorCache(RosSettings()), cloud([1, 2, 3, 0])
    drive(cache, 0, 1)
    scan.header.frame_id = "livox_frame"
    cache.put("registered_scan", scan, 1.0)
    cache.put("terrain", cloud([1, 2, 3, 0]), 1.0)
    cache.snapshot(1, 1.0)
    (warning,) = caplog.messages
    assert warning.startswith("/registered_scan has the frame 'livox_frame'")


def test_a_frame_that_is_sent_again_keeps_its_pose():
    cache = SensorCache(RosSettings())
    for start, end in ((0, 2), (2, 40)):
        drive(cache, start, end)
        cache.put("image", image(PIXELS, seconds=EPOCH + 1.0), end)
        assert cache.snapshot(1, end).image_pose.xy == pytest.approx((0.5, 0))


@pytest.mark.parametrize("stamp", [0.0, EPOCH + 3600.0])
def test_a_camera_on_another_clock_is_used_only_at_rest(stamp, caplog):
    cache = SensorCache(RosSettings())
    drive(cache, 0, 3)
    for warned in (False, True):
        cache.put("image", image(PIXELS, seconds=stamp), 3.0)
        assert cache.snapshot(1, 3.0).image is None
        assert ("/camera/image is stamped" in caplog.text) == warned
    for seconds in (3.5, 4.0, 4.5, 5.0):
        cache.put("odometry", odometry(EPOCH + seconds, 1.5), seconds)
    assert cache.snapshot(2, 5.0).image_pose.xy == (1.5, 0)


def test_an_unreadable_sensor_is_left_out_and_reported_once(caplog):
    cache = SensorCache(RosSettings())
    drive(cache, 0, 1)
    for tick in range(3):
        cache.put("image", image(PIXELS, "32FC1", seconds=EPOCH + 1), 1.0)
        cache.put("registered_scan", cloud([1, 2, 3, 0]), 1.0)
        snapshot = cache.snapshot(tick, 1.0)
        assert snapshot.image is None
        assert len(snapshot.registered_scan.points) == 1
    assert caplog.text.count("/camera/image cannot be read") == 1


def test_an_image_that_is_no_panorama_and_a_jump_in_odometry_get_warnings(caplog):
    cache = SensorCache(RosSettings())
    cache.put("odometry", odometry(1.0, 6), 1.0)
    cache.put("image", image(np.zeros((4, 4, 3), np.uint8), seconds=1.0), 1.0)
    cache.snapshot(1, 1.0)
    cache.put("odometry", odometry(1.5, 0), 1.5)
    cache.snapshot(2, 1.5)
    assert "at 4 x 4 it is no panorama" in caplog.text
    assert "/state_estimation jumped by 6.0 m" in caplog.text
