"""Bags as people have them: a tilted map frame, no stamps, or an ordinary camera."""

import math
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.perception.test_seam import photo
from tests.replay import bag_writer as ros
from tests.replay.bag_writer import EPOCH, write_bag
from tests.replay.test_bags import read, turning_robot
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import Header, ImageFrame, LidarScan
from xiao_hei_vln.ros.bags import Bag
from xiao_hei_vln.ros.config import RosSettings
from xiao_hei_vln.ros.level import levelled, levelling
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.sim.world import World

UP = np.array([0.0, 0.0, 1.0])


@pytest.fixture(scope="module")
def snapshot():
    return World(open_scene(None)).snapshot(0, None)


@pytest.mark.parametrize("angles", [(0, 30, 0), (-12, 7, 0), (0, 3, 0), (180, 0, 0), (0, 70, 0)])
def test_a_tilted_map_frame_is_levelled(snapshot, tmp_path, caplog, angles):
    tilted = levelled(snapshot, Rotation.from_euler("xyz", angles, degrees=True))
    path = write_bag(tmp_path / "bag", ros.rows_of([tilted]))
    [played] = read(path)
    heights = snapshot.registered_scan.points[:, 2]
    assert np.abs(played.registered_scan.points[:, 2] - heights).max() < 0.05
    assert played.pose.position.z == pytest.approx(snapshot.pose.position.z, abs=0.01)
    assert math.hypot(played.image_pose.orientation.x, played.image_pose.orientation.y) < 0.005
    assert played.terrain_local is None and "tilted by" in caplog.text


@pytest.mark.parametrize("camera_pitch", [0, 30, 50])
def test_a_level_map_frame_is_left_alone_however_the_camera_leans(snapshot, tmp_path, camera_pitch):
    path = write_bag(tmp_path / "bag", ros.rows_of([snapshot]))
    with closing(Bag(path, RosSettings(_env_file=None), (0, 0, 0, 0, camera_pitch, 0))) as bag:
        assert bag.levelling is None and "terrain" in bag.topics


def test_a_sloping_ceiling_is_no_tilt():
    a, b = np.random.default_rng(0).uniform(0, 1, (2, 4000))
    floor, ceiling = np.c_[3 * a, 4 * b, 0 * a], np.c_[5 * a, 4 * b, 2 + 2 * a]
    wall = np.c_[0 * a + 5, 4 * b, 4 * a]
    assert levelling(np.vstack([floor, ceiling, wall]), UP) is None


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_real_sweep_tells_its_tilt(data, number):
    points = np.load(data / f"scenes/livingroom_3/sweeps/lidar_view_{number}.npy")
    tilt = Rotation.from_euler("y", 20, degrees=True)
    assert levelling(points, UP) is None
    assert levelling(tilt.apply(points), UP).apply(tilt.apply(UP))[2] > math.cos(math.radians(1))


@pytest.mark.parametrize(
    ("topics", "second", "odometry_shift"),
    [
        (["/camera/image"], 0, 0),
        (["/camera/image"], 0, -EPOCH + 50),
        (["/camera/image"], EPOCH, 0),
        (["/camera/image", "/registered_scan", "/state_estimation"], 0, 0),
    ],
)
def test_messages_with_no_stamp_get_the_time_of_their_recording(
    tmp_path, caplog, topics, second, odometry_shift
):
    rows = turning_robot(camera_delay=0.0)
    for seconds, topic, message in rows:
        stamp = message.header.stamp
        stamp.sec += odometry_shift
        if topic in topics:
            stamp.sec, stamp.nanosec = second, 0
        if topic == "/camera/image":
            message.data = np.full_like(message.data, round(seconds * 50))
    seen = [each for each in read(write_bag(tmp_path / "bag", rows)) if each.image]
    assert len(seen) >= 4 and "lacks stamps" in caplog.text
    for each in seen:
        assert each.image_pose.xy[0] == pytest.approx(each.image.rgb()[0, 0, 0] / 50, abs=0.03)


def test_a_pinhole_camera_is_refused_though_one_picture_would_pass(tmp_path):
    rows = [row for row in turning_robot() if row[1] != "/camera/image"]
    for seconds, pixels in enumerate([np.zeros((60, 120, 3), np.uint8), *[photo(60, 120)] * 2]):
        rows.append((3 + 2 * seconds, "/camera/image", ros.image(ImageFrame.from_rgb(pixels))))
    with pytest.raises(InputError, match=r"/camera/image: .* not a panorama"):
        read(write_bag(tmp_path / "bag", rows))


def test_camera_info_tells_a_pinhole_camera(tmp_path):
    def bag(focal_length):
        zeros = dict.fromkeys(["x_offset", "y_offset", "height", "width", "do_rectify"], 0)
        info = ros.make(
            "sensor_msgs/CameraInfo",
            header=ros.header(LidarScan(header=Header.at(3), points=[(1, 1, 1, 0)]), "camera"),
            height=10,
            width=30,
            binning_x=0,
            binning_y=0,
            d=np.zeros(5),
            r=np.zeros(9),
            p=np.zeros(12),
            distortion_model="plumb_bob",
            k=np.diag([focal_length, focal_length, 1.0]).ravel(),
            roi=ros.make("sensor_msgs/RegionOfInterest", **zeros),
        )
        rows = [*turning_robot(), (4, "/camera/camera_info", info)]
        return write_bag(tmp_path / str(focal_length), rows)

    pinhole = bag(20)
    with pytest.raises(InputError, match="describes a pinhole camera"):
        read(pinhole)
    assert read(pinhole, image_vertical_fov=120) and read(bag(0))
