"""The RGB-D robot: its sensors against geometry worked out here, and its controller."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.sim.driving import room, scene_of
from tests.sim.test_furnished import OBJ, write_archive
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.messages import FollowPath, Spin, Stop, Waypoint, WaypointPathResponse
from xiao_hei_vln.robot.profile import RobotProfile, load_profile
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.rgbd.world import RgbdWorld
from xiao_hei_vln.sim.robots import make_world
from xiao_hei_vln.sim.world import World

ROBOT = RobotProfile()
CRATE = ("crate", (3, 0.8, 0.4), (0.02, 0.6, 0.8))


@pytest.fixture(params=["boxes", "furnished"])
def look(request, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_archive(tmp_path / "test.sh3f", cone=OBJ)
    return {"world": request.param, "furniture": tmp_path}


def world_of(*rows, profile=ROBOT, **options):
    world = RgbdWorld(scene_of(*room(), *rows), profile, **options)
    world.step(world.faults.startup_seconds + 2 * world.faults.on)
    return world


def finish(world, seconds=40):
    """The true poses, a beat apart, until the robot rests."""
    poses = [world.pose]
    while not world.at_rest and len(poses) < seconds * 20:
        world.step(0.05)
        poses.append(world.pose)
    return np.array(poses)


def rotation(pose):
    return Rotation.from_quat([value for _, value in pose.orientation])


def depth_points(depth):
    rows, columns = np.nonzero(np.isfinite(depth.metres))
    k, z = depth.intrinsics, depth.metres[rows, columns]
    body = np.column_stack([z, (k.cx - columns) / k.fx * z, (k.cy - rows) / k.fy * z])
    return rotation(depth.pose).apply(body) + depth.pose.position.as_tuple()


def test_a_snapshot_has_a_plain_frame_depth_and_a_scan_and_no_clouds():
    seen = world_of().snapshot(0, "How many?")
    assert seen.image.rgb().shape == (480, 640, 3)
    assert 2 * math.degrees(math.atan(320 / seen.image.intrinsics.fx)) == pytest.approx(70)
    assert rotation(seen.image_pose).apply([1, 0, 0])[2] == pytest.approx(
        -math.sin(math.radians(8))
    )
    assert (seen.pose.position.z, seen.image_pose.position.z) == (0, 1)
    assert seen.laser_scan.ranges[[0, 90, 180]] == pytest.approx([3.95, 3.95, 5.95], abs=1e-3)
    assert seen.registered_scan is seen.terrain_local is None
    assert (seen.goal_status, seen.question.text) == ("idle", "How many?")
    blind = RobotProfile(sim={"scan_height": None})
    assert world_of(profile=blind).snapshot(0).laser_scan is None


def test_clean_depth_lands_on_the_floor_and_the_walls_within_its_range():
    world = world_of(profile=RobotProfile(depth_range=(1.6, 5)))
    world.spin(0.9)
    finish(world)
    world.step(0.5)
    depth = world.snapshot(0).depth
    x, y, z = depth_points(depth).T
    assert np.abs([z + 0.004, y - 3.95, x - 5.95]).min(0).max() < 0.002 and (z > 1).any()
    assert [np.nanmin(depth.metres), np.nanmax(depth.metres)] == pytest.approx([1.6, 5], abs=0.03)


def test_faulty_depth_has_noise_that_grows_with_the_square_and_holes():
    black = ("crate", (3, -1, 0.6), (0.1, 0.6, 1.2), {"color_name": "black"})
    clean = world_of(CRATE, black).snapshot(0).depth.metres
    noisy = world_of(CRATE, black, faults="field").snapshot(0).depth.metres
    for low in (1.5, 4):
        band = (clean > low) & (clean < low + 1)
        assert np.nanstd((noisy - clean)[band] / clean[band] ** 2) == pytest.approx(0.004, rel=0.15)
    holes = np.isnan(noisy) & np.isfinite(clean)
    assert 0.35 < holes[45:75, 110:125].mean() < 0.65  # The black crate.
    assert not holes[60:75, 42:56].any()  # The other.
    assert holes[55:70, 59:63].any(1).mean() > 0.4  # The floor behind its edge.


def test_a_low_camera_loses_the_far_floor():
    low = RobotProfile(sim={"camera_height": 0.24, "camera_pitch": 0})
    clean, noisy = (
        depth_points(world_of(profile=low, faults=faults).snapshot(0).depth)
        for faults in ("none", "field")
    )
    far = [((p[:, 0] > 3) & (p[:, 0] < 5)).sum() for p in (clean, noisy)]
    assert far[1] < 0.4 * far[0]


def test_a_detection_is_in_the_frames_own_pixels(look):
    panel = ("column", (3, 0.8, 0.4), (0.02, 0.6, 0.8), {"color_name": "red"})
    world = world_of(panel, ("column", (-3, 0, 0.4), (0.5, 0.5, 0.8)), **look)
    seen = world.snapshot(0)
    (found,) = world.detector.detect(seen.image, ["column"])
    corners = np.array([(2.99, y, z) for y in (0.5, 1.1) for z in (0, 0.8)]) - (0, 0, 1)
    x, y, z = rotation(seen.image_pose).inv().apply(corners).T
    k = seen.image.intrinsics
    u, v = k.cx - k.fx * y / x, k.cy - k.fy * z / x
    assert found.bbox_xyxy == pytest.approx((u.min(), v.min(), u.max(), v.max()), abs=3)
    x1, y1, x2, y2 = found.window
    red, green, _ = seen.image.rgb()[y1:y2, x1:x2][found.mask].mean(0)
    assert red > 2 * green
    assert world.detector.takes_plain_frames and world.reported_ids == {104}


@pytest.mark.parametrize(("side", "count"), [(0.08, 0), (0.12, 1)])
def test_the_smallest_object_has_the_same_angular_size_for_both_robots(side, count):
    scene = scene_of(*room(), ("clock", (3, 0, 0.9), (0.01, side, side)))
    for world in (World(scene), RgbdWorld(scene, ROBOT)):
        assert len(world.detector.detect(world.snapshot(0).image, ["clock"])) == count


def test_false_boxes_come_by_the_share_of_the_view_and_stay_in_the_frame():
    found = []
    for seed in range(60):
        world = world_of(faults="field", seed=seed)
        found += world.detector.detect(world.snapshot(0).image, ["vase"])
    assert len(found) / 60 == pytest.approx(3 * 70 / 360, rel=0.35)
    for detection in found:
        x1, y1, x2, y2 = detection.window
        assert 0 <= x1 < x2 <= 640 and 0 <= y1 < y2 <= 480
        assert detection.mask.shape == (y2 - y1, x2 - x1)
    assert world.faults.detection_seconds == 0.25


def test_it_turns_to_a_path_follows_it_and_ends_within_the_tolerances():
    world = world_of()
    world.follow_path([(0, 0), (0, 2), (3, 2)], math.pi)
    poses = finish(world)
    x, y, yaw = poses.T
    assert world.goal_status == "succeeded" and not world.collisions
    assert np.minimum(abs(x), abs(y - 2)).max() < 0.12
    assert 0.15 < math.dist(poses[-1, :2], (3, 2)) <= 0.25 and math.cos(yaw[-1]) < -0.96
    steps = np.diff(x + 1j * y) / 0.05
    assert abs(steps).max() == pytest.approx(0.5, abs=0.01)
    assert abs(np.diff(abs(steps))).max() < 2.6 * 0.05
    assert abs((steps * np.exp(-1j * yaw[1:])).imag).max() < 0.03  # It never slides.


def test_a_new_goal_replaces_the_old_and_a_spin_stops_first():
    world = world_of()
    world.follow_path([(0, 0), (4, 0)], 0)
    world.step(2)
    world.follow_path([world.pose[:2], (5, 0)], 0)
    world.step(0.05)
    assert world.snapshot(0).pose.linear_velocity.x == pytest.approx(0.5)
    world.spin(-4)
    x, _, yaw = finish(world).T
    assert x[-1] - x[0] < 0.06 and np.unwrap(yaw)[-1] == pytest.approx(-4, abs=0.03)
    assert world.goal_status == "succeeded"


def test_send_dispatches_in_the_robots_own_frame():
    world = world_of(faults="robot", fault_scale=0)
    world.send(FollowPath(waypoints=[Waypoint(x=0, y=0), Waypoint(x=5, y=0, heading=1)]))
    finish(world)
    world.send(Spin(waypoints=[Waypoint(x=0, y=0, heading=-2)]))
    finish(world)
    assert world.snapshot(0).pose.yaw == pytest.approx(-2, abs=0.03)
    world.spin(3)
    world.send(Stop(waypoints=[Waypoint(x=0, y=0)]))
    assert world.at_rest and world.snapshot(0).goal_status == "idle"
    challenge = make_world(world.scene, load_profile("challenge"))
    challenge.send(WaypointPathResponse(waypoints=[Waypoint(x=2, y=0), Waypoint(x=-2, y=0)]))
    challenge.step(6)
    assert challenge.pose[0] > 1.5


@pytest.mark.parametrize(
    ("bottom", "top", "status", "collisions"),
    [(0, 1, "aborted", 0), (0, 0.12, "succeeded", 1), (0.7, 1.08, "succeeded", 1),
     (1.05, 1.5, "succeeded", 1), (1.15, 1.5, "succeeded", 0)],
)  # fmt: skip
def test_it_stops_only_for_what_the_scan_shows(bottom, top, status, collisions):
    world = world_of(("crate", (2, 0, (bottom + top) / 2), (0.4, 1, top - bottom)))
    world.follow_path([(0, 0), (4, 0)], 0)
    finish(world)
    assert (world.goal_status, world.collisions) == (status, collisions)
    if status == "aborted":
        assert world.goal.error_code == 104
        world.follow_path([world.pose[:2], (0, 0)], 0)
        finish(world)
        assert world.goal_status == "succeeded"


def test_goals_fail_as_nav2s_do():
    world = RgbdWorld(scene_of(*room()), RobotProfile(speed=0.04), faults="field")
    world.spin(1)
    assert world.snapshot(0).goal_status == "rejected" and world.snapshot(0).depth is None
    world.step(12)
    for path in ([], [(3, 0), (4, 0)]):
        world.follow_path(path, 0)
        finish(world)
        assert (world.goal_status, world.goal.error_code) == ("aborted", 103)
    for _ in range(4):  # Replacing the path does not reset the progress check.
        world.follow_path([(0, 0), (3, 0)], 0)
        world.step(3)
    assert (world.goal_status, world.goal.error_code) == ("aborted", 105)
    for path in ([(0, math.nan)], [1, 2, 3], [(0, 0), (1e9, 0)]):
        with pytest.raises(InputError, match="a path"):
            world.follow_path(path, 0)


def test_a_restored_world_has_the_same_future_however_time_is_cut():
    world, twin = (world_of(CRATE, faults="robot", seed=3) for _ in range(2))
    world.follow_path([(0, 0), (1, -1), (4, -1)], 2)
    world.step(3.3)
    twin.restore(json.loads(json.dumps(world.state())))
    world.step(4)
    for _ in range(40):
        twin.step(0.1)
    ours, theirs = world.snapshot(0), twin.snapshot(0)
    assert world.state() == twin.state() and ours.image == theirs.image
    assert np.array_equal(ours.depth.metres, theirs.depth.metres, equal_nan=True)
    with pytest.raises(InputError, match="another"):
        world_of(CRATE, faults="robot", seed=3, profile=RobotProfile(radius=0.3)).restore(
            twin.state()
        )
    with pytest.raises(InputError, match="damaged"):
        twin.restore(world.state() | {"controller": {}})


@pytest.mark.parametrize("robot", ["challenge", "rgbd"])
def test_everything_follows_a_change_of_scene(robot):
    world = make_world(scene_of(*room(), CRATE), load_profile(robot))
    world.step(1)
    detector, before = world.detector, world.snapshot(0)
    assert detector.detect(before.image, ["crate"])
    world.change_scene(scene_of(*room(), ("vase", (1.5, 0, 0.5), (0.4, 0.4, 1))))
    world.step(1)
    after = world.snapshot(0)
    assert [found.label for found in detector.detect(after.image, ["crate", "vase"])] == ["vase"]
    assert world.time == 2 and after.image.data != before.image.data
    points = depth_points(after.depth) if after.depth else after.registered_scan.points[:, :3]
    assert np.linalg.norm(points - (1.4, 0, 0.5), axis=1).min() < 0.15
    world.change_scene(scene_of(*room(), ("crate", (0.3, 0, 0.06), (0.2, 0.2, 0.12))))
    world.send(FollowPath(waypoints=[Waypoint(x=-1, y=0), Waypoint(x=-2, y=0)]))
    world.step(6)
    assert world.collisions == 1


def test_an_object_looks_the_same_after_another_is_removed(look):
    scene = scene_of(CRATE, ("picture", (2, 0, 1), (0.03, 0.8, 0.6)), *room())
    behind = replace(scene.objects[0], box=replace(scene.objects[0].box, center=(-3, 0, 0.4)))
    world = RgbdWorld(Scene("a", (behind, *scene.objects[1:])), ROBOT, faults="field", **look)
    world.step(14)
    before = world.snapshot(0).image.rgb().astype(int)
    world.change_scene(Scene("b", scene.objects[1:]))
    assert np.abs(world.snapshot(0).image.rgb() - before).mean() < 2  # The shade moves a little.
