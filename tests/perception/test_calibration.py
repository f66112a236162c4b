"""The camera's delay and yaw, and the odometry's drift and jumps."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

from tests.perception.room import OFFSET, Room, Thing
from xiao_hei_vln.detection import Detection
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import ImageFrame, LidarScan, OdomPose
from xiao_hei_vln.perception.detectors.inputs import read_panorama
from xiao_hei_vln.perception.mapping.calibration.registration import Shift
from xiao_hei_vln.perception.mapping.object_map import ObjectMap

POSTS = [
    Thing("post", Box((x, y, 0.7), (0.3, 0.3, 1.4)))
    for x, y in [(2.6, 0.4), (1.0, 2.0), (0.4, -1.8), (-1.6, 1.5), (2.0, -2.2)]
]


def worst_iou(found, move=lambda box: box):
    return min(max(item.box.iou(move(post.box)) for item in found) for post in POSTS)


def drive(delay=0.0, yaw=0.0, offset=OFFSET):
    """Along an arc, looking once a second at an image that is a second old."""

    def place(seconds):
        return 0.6 * seconds - 1, 0.0, 0.3 * seconds

    room = Room(*POSTS)
    room.map = ObjectMap(offset)
    for seconds in np.arange(0, 4.1, 0.5):
        room.map.add_scan(room.scan(*place(seconds)), room.pose(*place(seconds), seconds))
        if seconds >= 2 and seconds % 1 == 0:
            x, y, heading = place(seconds - 1 - delay)
            frame, found = room.see(x, y, heading + math.radians(yaw))
            room.map.observe(frame, room.pose(*place(seconds - 1), seconds - 1), found, ["post"], 0)
    return room


@pytest.mark.parametrize(("delay", "yaw"), [(0.0, 0.0), (0.2, -3.0), (-0.15, 2.0)])
def test_a_camera_that_is_late_and_turned_still_gives_good_boxes(delay, yaw):
    room = drive(delay, yaw)
    estimate = room.map.camera_estimate
    assert estimate.delay == pytest.approx(delay, abs=0.03)
    assert estimate.yaw == pytest.approx(yaw, abs=0.6)
    assert len(room.confirmed()) == 5 and worst_iou(room.confirmed()) > 0.6


def test_a_configured_rotation_leaves_nothing_to_estimate():
    room = drive(yaw=40, offset=(*OFFSET, 0, 0, 40))
    assert room.map.camera_estimate.yaw == 0 and worst_iou(room.confirmed()) > 0.6


def test_real_pixels_and_a_real_sweep_show_the_yaw(data):
    folder = data / "scenes/livingroom_3/sweeps"
    view = json.loads((folder / "views.json").read_text())[0]
    rgb, points = read_panorama(folder / view["image"]), np.load(folder / view["scan"])
    pose = OdomPose.planar(view["x"], view["y"], view["yaw"])
    for pixels in (0, 16, -16):
        objects = ObjectMap(OFFSET)
        objects.add_scan(LidarScan(points=np.pad(points, ((0, 0), (0, 1)))), pose)
        frame = ImageFrame.from_rgb(np.roll(rgb, pixels, axis=1))
        objects.observe(frame, pose, [Detection("a", 1, (0, 0, 9, 9))], ["a"], 0)
        assert objects.camera_estimate.yaw == pytest.approx(pixels * 360 / 1920, abs=0.5)
        assert "unknown" in str(objects.camera_estimate)


@pytest.mark.parametrize("jump", [False, True])
def test_boxes_follow_the_odometry_as_it_drifts_or_jumps(jump, caplog):
    room = Room(*POSTS)
    for step, x in enumerate(np.arange(-1, 1.7, 0.35)):
        size = 10 * (step >= 4) if jump else step / 3
        drift = Shift(size * complex(0.04, -0.03), size * math.radians(0.3))
        scan, pose = room.scan(x, 0), room.pose(*drift((x, 0)), drift.turn, step / 2)
        scan.points[:, :3] = drift.points(scan.points[:, :3])
        room.map.add_scan(scan, pose)
        if step in (1, 3, 5):
            frame, found = room.see(x, 0)
            room.map.observe(frame, pose, [replace(d, mask=None) for d in found], ["post"], step)
    assert ("and 3.0 degrees" in caplog.text) == jump
    assert len(room.confirmed()) == 5 and worst_iou(room.confirmed(), drift.box) > 0.6
    restored = ObjectMap.from_arrays(room.map.to_arrays(), OFFSET)
    assert worst_iou(restored.objects(), drift.box) > 0.6
    assert restored.camera_estimate == room.map.camera_estimate
