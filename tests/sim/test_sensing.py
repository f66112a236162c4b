import numpy as np
import pytest

from tests.sim.driving import drive, room, scene_of
from xiao_hei_vln.sim.sensing import scan_at
from xiao_hei_vln.sim.world import World

# Measured in the challenge's simulator: the lowest elevation returned, at 7, 22, ... 172 degrees.
LOWEST = [-32.4, -31.3, -28.9, -25.5, -20.6, -15.5, -11.0, -4.7, -0.2, 4.0, 7.6, 9.1]


def near(points, x, y, radius):
    return points[np.hypot(points[:, 0] - x, points[:, 1] - y) < radius]


def test_lidar_coverage_matches_the_measured_table():
    # Behind the robot the figure depends on the range of the walls, so this is a small room.
    scan = World(scene_of(*room(-2.2, -2.5, 6, 2.5))).snapshot(0).registered_scan
    points = scan.points[:, :3] - (0, 0, 0.75)
    azimuth = np.degrees(np.abs(np.arctan2(points[:, 1], points[:, 0])))
    elevation = np.degrees(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])))
    lowest = [elevation[np.abs(azimuth - 7.5 - 15 * i) <= 7.5].min() for i in range(12)]
    assert lowest == pytest.approx(LOWEST, abs=3)


def test_a_closed_room_returns_every_ray_and_no_floor_behind():
    scan, _ = scan_at(scene_of(*room(), ("ceiling", (1, 0, 3), (11, 9, 0.1))), 0, 0, 0, 7.25)
    floor = scan.points[scan.points[:, 2] < 0.01]
    assert len(scan.points) == 41 * 259
    assert scan.header.seconds == 7.25
    assert np.hypot(floor[:, 0], floor[:, 1]).min() == pytest.approx(1.17, abs=0.03)
    assert np.degrees(np.abs(np.arctan2(floor[:, 1], floor[:, 0]))).max() < 120


def test_the_pose_is_that_of_the_lidar():
    world = World(scene_of(*room()))
    x, y, _ = drive(world, 2, 1.5)
    snapshot = world.snapshot(0)
    assert snapshot.pose.position.as_tuple() == (x, y, 0.75)


@pytest.mark.parametrize(("faults", "deviation"), [("none", 0), ("field", 0.01)])
def test_range_noise(faults, deviation):
    scene = scene_of(*room())
    sweeps = [scan_at(source, 0, 0, 0)[0].points for source in (scene, World(scene, faults=faults))]
    clean, noisy = (np.linalg.norm(points[:, :3] - (0, 0, 0.6), axis=1) for points in sweeps)
    assert np.std(noisy - clean) == pytest.approx(deviation, abs=5e-4)


def test_intensity_is_height_above_the_ground_which_is_estimated():
    rows = ("box", (3, 0, 0.15), (0.5, 0.5, 0.3)), ("carpet", (2.5, -2, 0.03), (1.5, 1.5, 0.06))
    snapshot = World(scene_of(*rows, *room(-4, -4, 12, 4))).snapshot(0)
    local, extended = snapshot.terrain_local.points, snapshot.terrain_ext.points
    assert near(local, 3, 0, 0.4)[:, 3].max() == pytest.approx(0.3, abs=0.02)
    assert near(local, 2.5, -2, 0.3)[:, 3].max() < 0.01
    assert near(local, 1.8, -2, 0.5)[:, 3].max() > 0.05  # the carpet's edge
    assert local[:, 0].max() < 5.5 < 11.9 < extended[:, 0].max()
    assert 1 < local[:, 2].max() <= 1.05 < extended[:, 2].max() <= 1.5


def test_a_table_top_with_no_floor_seen_around_it_reads_as_ground():
    _, terrain = scan_at(scene_of(("box", (2.5, 0, 0.2), (2, 3, 0.4))), 0, 0, 0)
    top = near(terrain.points, 2.6, 0, 0.5)
    assert top[:, 2].min() > 0.39 and top[:, 3].max() < 0.01


def test_the_maps_forget_all_but_what_is_low_and_near():
    boxes = ("box", (2.3, 0.7, 0.07), (0.2, 0.2, 0.14)), ("box", (1.8, -1, 0.15), (0.2, 0.2, 0.3))
    world = World(scene_of(*boxes, *room(-4, -4, 20, 4)))
    assert near(world.snapshot(0).terrain_local.points, 1.8, -1, 0.2)[:, 3].max() > 0.1
    drive(world, 3, 0)
    world.step(10)
    points = world.snapshot(0).terrain_local.points
    assert near(points, 2.3, 0.7, 0.2)[:, 3].max() > 0.1
    assert near(points, 1.8, -1, 0.2)[:, 3].max(initial=0) < 0.1  # dropped: the sweep missed it
    drive(world, 6, 0)
    world.step(4)
    snapshot = world.snapshot(0)
    assert not len(near(snapshot.terrain_local.points, 2.3, 0.7, 0.5))
    assert not len(near(snapshot.terrain_ext.points, 2.3, 0.7, 0.5))


def test_the_wide_map_remembers_for_four_seconds():
    world = World(scene_of())
    world.command(-20, 0)
    floor_ahead = []
    for seconds in (4, 7):
        world.step(seconds)
        floor_ahead.append((world.snapshot(0).terrain_ext.points[:, 0] > 5).any())
    assert floor_ahead == [True, False]
