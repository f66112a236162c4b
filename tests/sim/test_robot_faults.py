import math
from collections import Counter

import numpy as np
import pytest

from tests.sim.driving import drive, room, scene_of
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import ImageFrame, ObjectReferenceResponse, Vector3
from xiao_hei_vln.sim.faults import Faults
from xiao_hei_vln.sim.sensing import scan_at
from xiao_hei_vln.sim.sensors.detector import SimDetector
from xiao_hei_vln.sim.sensors.frames import Camera
from xiao_hei_vln.sim.sensors.odometry import Odometry
from xiao_hei_vln.sim.solids.stage import stage_of
from xiao_hei_vln.sim.world import World

BLANK = ImageFrame.from_rgb(np.zeros((1, 3, 3)))
RED = {"color_rgb": (250, 0, 0)}


def detections(scene, labels, seed, poses):
    stage, faults = stage_of(scene), Faults("robot", seed=seed)
    camera = Camera(stage, faults)
    return [
        SimDetector(stage, camera, faults, lambda _, p=p: p).detect(BLANK, labels) for p in poses
    ]


def ahead(found):
    """The labels of the boxes that fit a tall thing straight ahead."""
    boxes = [(d.label, *d.bbox_xyxy) for d in found]
    return {name for name, x1, y1, x2, y2 in boxes if x1 < 960 < x2 and y2 - y1 > 1.5 * (x2 - x1)}


def test_the_constants_keep_to_their_ranges_and_only_the_robot_has_them():
    robots = [Faults("robot", seed=seed) for seed in range(100)]
    stamps, yaws = [f.stamp_error for f in robots], [math.degrees(f.camera_yaw) for f in robots]
    assert -0.2 <= min(stamps) < -0.15 and 0.15 < max(stamps) <= 0.2
    assert -2.5 <= min(yaws) < -2 and 2 < max(yaws) <= 2.5
    field = Faults("field")
    assert not (field.stamp_error or field.camera_yaw or field.odometry_turn or field.black_loss)
    costs = [(f.detection_seconds, f.model_seconds) for f in (Faults(), field, robots[0])]
    assert costs == [(1, 1), (1, 1), (4, 3)]


def test_a_picture_is_turned_and_mistimed_but_its_pose_is_not_told_so():
    world = World(scene_of(("pole", (0, 6, 1), (0.3, 0.3, 2), RED)), faults="robot", seed=2)
    faults = world.faults

    def error_in_pixels():
        snapshot = world.snapshot(0)
        (x, y), yaw = snapshot.image_pose.xy, snapshot.image_pose.yaw
        rgb = snapshot.image.rgb()[300].astype(int)
        column = np.flatnonzero(rgb[:, 0] - rgb[:, 1] > 100).mean()
        return column - (960 - (math.atan2(6 - y, -x) - yaw) * 1920 / math.tau)

    world.step(14)
    mount = faults.camera_yaw * 1920 / math.tau
    assert abs(mount) > 3 and error_in_pixels() == pytest.approx(mount, abs=2)
    world.step(0.4)
    world.command(-9, 2.5)  # It turns left at full rate.
    world.step(1.85)
    lag = -faults.stamp_error * math.radians(80) * 1920 / math.tau
    assert abs(lag) > 10 and error_in_pixels() == pytest.approx(mount + lag, abs=4)
    assert world.snapshot(0).image.rgb()[:50].std() == pytest.approx(5, abs=0.3)


def test_odometry_drifts_at_the_stated_rates():
    poses = [(step / 10, 0.0, 0.0) for step in range(201)]
    x, y, yaw = Odometry(Faults("robot"), poses).drifts[-1].believed_pose(poses[-1])
    assert abs(math.degrees(yaw)) == pytest.approx(20 * 0.05)
    assert abs(x - 20) == pytest.approx(0.1, abs=0.005)
    assert y == pytest.approx(20 * yaw / 2, rel=0.02)


def test_clouds_waypoints_and_the_judged_box_share_the_drifted_frame():
    world = World(scene_of(*room(-2, -3, 17, 3)), faults="robot")
    world.step(12)
    drive(world, 14, 0)
    snapshot, drift = world.snapshot(0), world.drift
    assert math.dist(snapshot.pose.xy, world.pose[:2]) > 0.08
    points = snapshot.registered_scan.points
    end = points[(points[:, 0] > 16.5) & (np.abs(points[:, 1]) < 1) & (points[:, 2] > 0.2)]
    face = drift.believed(16.95 + 0j)
    assert end[:, 0].mean() == pytest.approx(face.real, abs=0.01) != 16.95
    centre, size = Vector3(x=face.real, y=face.imag), Vector3.of((1, 1, 1))
    answer = ObjectReferenceResponse(label="wall", object_id=0, center=centre, size=size)
    assert drift.true_answer(answer).center.as_tuple() == pytest.approx((16.95, 0, 0))
    assert drift.true_box(Box((0, 0, 0), (1, 1, 1))).heading == -drift.turn


def test_black_objects_return_a_fifth_of_the_lidar():
    def returns(color, faults):
        scene = scene_of(("box", (2, 0, 0.5), (1, 2, 1), {"color_name": color}))
        return (scan_at(World(scene, faults=faults), 0, 0, 0)[0].points[:, 2] > 0.1).sum()

    assert returns("black", "robot") / returns("black", "field") == pytest.approx(0.2, abs=0.05)
    assert returns("brown", "robot") == returns("brown", "field")


def test_a_kindred_label_sticks_at_every_range_and_there_are_no_masks():
    scene = scene_of(("wardrobe", (4, 0, 1), (0.1, 0.6, 2)))
    names = Counter()
    for seed in range(150):
        views = detections(scene, ["wardrobe", "cabinet"], seed, [(x, 0, 0) for x in (0, 3)])
        assert all(d.mask is None for found in views for d in found)
        names[frozenset(name for found in views for name in ahead(found))] += 1
    assert names[frozenset({"wardrobe", "cabinet"})] == 0
    assert 0.33 < names[frozenset({"cabinet"})] / 150 < 0.53  # A third, and 15% of the rest.


def test_half_the_false_boxes_are_real_things_under_a_lasting_name():
    others = [("jar", (0, y, 0.85), (0.3, 0.3, 0.3)) for y in (-3, 3)]
    scene = scene_of(("statue", (4, 0, 1), (0.1, 0.6, 2)), *others)
    on_things = []
    for seed in range(20):
        views = detections(scene, ["cup", "sofa", "tv"], seed, [(x, 0, 0) for x in (0, 0.6, 1.2)])
        assert {len(found) for found in views} == {3}
        assert len({name for found in views for name in ahead(found)}) <= 1
        on_things += [d.bbox_xyxy[1] < 310 for found in views for d in found]
    assert np.mean(on_things) == pytest.approx(0.5, abs=0.1)
