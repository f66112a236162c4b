"""Depth images as clouds and terrain, and a plain frame's place among the directions."""

import math

import numpy as np
import pytest

from xiao_hei_vln.detection import Detection
from xiao_hei_vln.messages import (
    DepthFrame,
    Header,
    ImageFrame,
    Intrinsics,
    LaserScan,
    OdomPose,
    Quaternion,
    TerrainMap,
    VLMInput,
)
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.perception.cameras import Pinhole, detect
from xiao_hei_vln.robot.depth import DepthSensing, depth_points
from xiao_hei_vln.robot.profile import RobotProfile

LENS = Intrinsics(fx=80, fy=80, cx=79.5, cy=59.5)


def before_a_wall(metres=3.0, floor_z=0.0, yaw=0.0):
    """A level camera 1 m above the floor."""
    down = (np.arange(120) - LENS.cy) / LENS.fy
    column = np.minimum(metres, 1 / np.maximum(down, 1e-6))
    pose = OdomPose.planar(0, 0, yaw, z=floor_z + 1)
    return DepthFrame(metres=np.tile(column[:, None], 160), intrinsics=LENS, pose=pose)


@pytest.mark.parametrize("floor_z", [0.0, 4.2, -3.0])
def test_floor_and_wall_are_told_apart_at_any_height_of_the_map(floor_z):
    base, depth = OdomPose.planar(0, 0, 0, z=floor_z), before_a_wall(floor_z=floor_z)
    sensed = DepthSensing(RobotProfile())(VLMInput(tick_id=0, tick_time=0, pose=base, depth=depth))
    rows = sensed.terrain_local.points
    floor, solid = rows[rows[:, 3] == 0], rows[rows[:, 3] > 0]
    assert len(floor) > 200 and floor[:, 2] == pytest.approx(floor_z, abs=0.02)
    assert len(solid) > 20 and solid[:, 0] == pytest.approx(3.0, abs=0.02)


def terrain_of(depth, base_z=0.0, sensing=None):
    snapshot = VLMInput(
        tick_id=0, tick_time=0, pose=OdomPose.planar(0, 0, 0, z=base_z), depth=depth
    )
    return (sensing or DepthSensing(RobotProfile()))(snapshot).terrain_local.points


@pytest.mark.parametrize("degrees", [-3, 3])
def test_a_mount_that_tf_has_a_few_degrees_wrong_makes_no_obstacle(degrees):
    depth, half = before_a_wall(5.0), math.radians(degrees) / 2
    depth.pose.orientation = Quaternion(y=math.sin(half), w=math.cos(half))
    rows = terrain_of(depth)
    assert len(rows) > 200 and not rows[:, 3].any()


def test_the_floor_follows_a_base_whose_height_drifts():
    sensing = DepthSensing(RobotProfile())
    for z in np.linspace(0, 0.3, 30):
        rows = terrain_of(before_a_wall(5.0, floor_z=z), z, sensing)
    assert not rows[:, 3].any() and rows[:, 2] == pytest.approx(0.3, abs=0.02)


def test_a_step_down_is_an_obstacle_at_its_edge():
    depth = before_a_wall(5.0)
    depth.metres[(depth.metres > 2) & (depth.metres < 5)] *= 1.18
    rows = terrain_of(depth)
    assert rows[rows[:, 3] > 0, 0].min() == pytest.approx(2.0, abs=0.15)


def test_the_scan_clears_legs_that_have_gone_and_no_table():
    def scan(ahead):
        angles = np.radians(np.arange(360))
        ranges = np.where(np.cos(angles) > 0.99, ahead, 3.0)
        return np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), 0 * angles + 0.3])

    floor, legs, table = FloorMap(), (1.05, 0.05), (0.05, 1.05)
    ground = [[x / 20, 0, 0, 0] for x in range(-20, 5)]
    terrain = TerrainMap(points=[*ground, [*legs, 0.2, 0.2], [*table, 0.7, 0.7]])
    floor.update(OdomPose.planar(0, 0, 0), None, terrain)
    for ahead in (1.05, 3.0, 3.0, 3.0):
        floor.add_laser(scan(ahead), (0, 0))
    assert floor.occupied[floor.grid.index(np.array([legs, table]))].tolist() == [False, True]


def test_a_scan_that_has_stopped_is_not_used():
    pose, depth = OdomPose.planar(0, 0, 0, z=0), before_a_wall()
    laser = LaserScan(
        header=Header.at(1), angle_min=0, angle_increment=0.1, ranges=np.ones(60), pose=pose
    )
    for seconds, is_used in ((1.2, True), (9, False)):
        depth.header = Header.at(seconds)
        given = VLMInput(tick_id=0, tick_time=seconds, pose=pose, depth=depth, laser_scan=laser)
        assert (DepthSensing(RobotProfile())(given).laser_scan is not None) == is_used


def test_points_follow_the_cameras_pose():
    points = depth_points(before_a_wall(yaw=math.pi / 2), (0.3, 6))
    assert points[points[:, 2] > 0.1][:, 1] == pytest.approx(3.0, abs=0.01)


def test_unknown_stray_and_far_readings_give_no_points():
    depth = before_a_wall(8.0)
    depth.metres[60:] = np.resize([0.0, np.nan, np.inf], (60, 160))
    depth.metres[20, 20] = 1.0
    assert len(depth_points(depth, (0.3, 6))) == 0


def test_a_box_at_the_frames_edge_is_known_to_be_cut():
    camera = Pinhole(LENS, 160, 120)
    middle, whole = camera.to_grid(Detection("cup", 0.9, (70, 50, 90, 70)))
    _, cut = camera.to_grid(Detection("cup", 0.9, (0, 50, 20, 120)))
    assert (whole, cut) == ((False,) * 4, (True, False, False, True))
    assert np.reshape(middle.bbox_xyxy, (2, 2)).mean(axis=0) == pytest.approx((960, 320), abs=1)


def test_a_detector_written_for_panoramas_finds_a_thing_in_a_plain_frame():
    class FindsRed:
        def detect(self, image, labels):
            assert (image.width, image.height, image.intrinsics) == (1920, 640, None)
            rows, columns = np.nonzero(image.rgb()[..., 0] == 255)
            box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            return [Detection(labels[0], 0.9, tuple(map(float, box)))]

    rgb = np.zeros((120, 160, 3), np.uint8)
    rgb[50:70, 100:120, 0] = 255
    (found,) = detect(FindsRed(), ImageFrame.from_rgb(rgb, intrinsics=LENS), ["cup"])
    assert found.bbox_xyxy == pytest.approx((100, 50, 120, 70), abs=2)
