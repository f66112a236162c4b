import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sim.driving import drive, room, scene_of, wall
from xiao_hei_vln.scenes.catalog import open_scene
from xiao_hei_vln.sim.base_stack.converter import Converter
from xiao_hei_vln.sim.world import World

GRID = (np.arange(-60, 61)[:, None] / 10 + 1j * np.arange(-60, 61) / 10).astype("c8").ravel()


def converted(waypoint, obstacles=(), ground=GRID, vehicle=0j):
    converter = Converter()
    converter.see(np.array(ground, "c8"), np.array(obstacles, "c8"))
    converter.command(waypoint)
    converter.tick(vehicle)
    return converter


def test_a_legal_goal_is_kept_and_an_illegal_one_moves_towards_the_vehicle():
    assert converted(2 + 1j, [3 + 1j]).goal == pytest.approx(2 + 1j)
    assert converted(3 + 0j, [3]).goal == pytest.approx(2.2, abs=0.11)


def test_a_far_goal_passes_unchanged_until_the_vehicle_is_within_five_metres():
    converter = converted(5.5 + 0j, [5.5])
    assert converter.goal == 5.5
    converter.tick(0.6 + 0j)
    assert abs(converter.goal - 5.5) >= 0.75
    converter.see(GRID, np.empty(0, "c8"))
    converter.tick(0j)  # Adjusting has latched, and only ground within 5 m will do.
    assert converter.goal == pytest.approx(5)


def test_with_no_candidate_the_goal_stays():
    assert converted(2 + 0j, [2], ground=[2.1]).goal == 2


def test_reached_latches_until_the_next_waypoint():
    converter = converted(0.29 + 0j)
    converter.tick(3 + 0j)
    assert converter.reached
    converter.command(1 + 0j)
    assert not converter.reached


@given(st.integers(0, 10**6))
def test_the_quick_search_finds_what_trying_every_point_does(seed):
    rng = np.random.default_rng(seed)
    ground, obstacles = (
        rng.uniform(-5, 5, (n, 2)).astype("f4").view("c8")[:, 0] for n in (400, 60)
    )
    waypoint = complex(*rng.uniform(1, 3, 2))
    legal = ground[(np.abs(ground[:, None] - obstacles).min(1) >= 0.75) & (np.abs(ground) <= 5)]
    best = legal[(np.abs(legal - waypoint) + 0.5 * np.abs(legal)).argmin()]
    assert converted(waypoint, obstacles, ground).goal == best


def test_a_goal_on_unseen_ground_behind_is_not_reached():
    x, y, _ = drive(World(scene_of(*room(-3, -2, 6, 2))), -1.5, 0, seconds=1)
    assert math.hypot(x + 1.5, y) > 1


def test_it_turns_in_place_first_and_keeps_to_the_real_speeds():
    world = World(scene_of())
    world.command(-10, 20)
    poses = []
    for _ in range(80):
        world.step(0.1)
        poses.append(world.pose)
    x, y, yaw = np.array(poses).T
    speed = np.hypot(np.diff(x), np.diff(y)) / 0.1
    assert not y[yaw < 0.4].any()
    assert np.diff(yaw).max() / 0.1 == pytest.approx(math.radians(80), abs=0.01)
    assert speed[-20:].mean() == pytest.approx(0.78, abs=0.01)
    assert np.diff(speed).max() / 0.1 == pytest.approx(2, abs=0.05)
    assert world.snapshot(0).pose.linear_velocity.x == pytest.approx(0.78, abs=0.07)
    coast = math.dist(drive(world, *world.pose[:2])[:2], (x[-1], y[-1]))
    assert coast == pytest.approx(0.26, abs=0.04)


def test_a_far_goal_behind_a_wall_leaves_it_swinging_and_a_near_one_does_not():
    far, near = (World(scene_of(wall(1.7, -6, 1.7, 6))) for _ in range(2))
    far.command(6.5, 0)
    turns = []
    for _ in range(80):
        far.step(0.1)
        turns.append(far.snapshot(0).pose.angular_velocity.z)
    assert far.pose[0] < 0.5 and not far.at_rest
    assert np.count_nonzero(np.diff(np.sign(turns))) > 5
    drive(near, 1.6, 0)
    assert near.at_rest


def test_it_drives_round_a_chair_and_stops_just_short_of_the_goal():
    world = World(scene_of(("chair", (2, 0, 0.45), (0.5, 0.5, 0.9)), *room()))
    assert 0.2 < math.dist(drive(world, 4.5, 0)[:2], (4.5, 0)) < 0.5
    assert world.at_rest
    assert world.collisions == 0


@pytest.mark.parametrize(("gap", "passes"), [(0.5, False), (0.7, True), (0.9, True)])
def test_gaps(gap, passes):
    world = World(scene_of(wall(0.9, gap / 2, 0.9, 20), wall(0.9, -gap / 2, 0.9, -20)))
    assert (drive(world, 9, 0, seconds=12)[0] > 2) == passes
    assert world.collisions == 0


def test_it_cannot_leave_a_dead_end():
    world = World(scene_of(wall(-2, 1, 2, 1), wall(-2, -1, 2, -1), wall(2, -1, 2, 1)))
    assert 0 < drive(world, 9, 0, seconds=20)[0] < 1.7
    assert world.collisions == 0


def test_a_thing_too_low_and_near_for_the_lidar_is_hit_and_counts_once():
    world = World(scene_of(("box", (0.6, 0, 0.04), (0.2, 0.2, 0.08))))
    drive(world, 3, 0)
    assert world.collisions == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flat", "generated:1", "generated:2"])
def test_random_waypoints_cause_no_collision(name):
    world, dice = World(open_scene(name), faults="field"), random.Random(0)
    for _ in range(40):
        world.command(world.pose[0] + dice.uniform(-6, 6), world.pose[1] + dice.uniform(-6, 6))
        world.step(dice.uniform(1, 8))
    assert np.hypot(*np.diff(np.array(world.trajectory)[:, 1:], axis=0).T).sum() > 20
    assert world.collisions == 0
