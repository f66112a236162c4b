"""The floor map, the approach and the follower, on the simulator's base stack."""

import cmath
import math
import tracemalloc

import numpy as np
import pytest

from tests.navigation.rooms import block, drive, survey, two_rooms
from tests.sim.test_traces import degrees_off, static_cases
from xiao_hei_vln.messages import OdomPose, TerrainMap
from xiao_hei_vln.navigation.approach import lined_up, path_near, path_through
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.local_planner import LocalPlanner, Motion
from xiao_hei_vln.navigation.planner import Planner, is_blocked
from xiao_hei_vln.navigation.steering import Steering, obstacles_around
from xiao_hei_vln.navigation.zones import Gap, KeepOut
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.sensing import scan_at
from xiao_hei_vln.sim.world import World


@pytest.fixture(scope="module")
def floor():
    return survey(two_rooms())


def test_the_forecast_chooses_the_real_planner_s_direction(data):
    errors = []
    for case, frame in static_cases(data):
        here, yaw = complex(*case["pose"][:2]), case["pose"][2]
        path = LocalPlanner(frame).stretch(here, yaw, complex(*case["first_goal"]))
        end = None if path is None else (path[-1] - here) * cmath.rect(1, -yaw)
        errors.append(degrees_off(case, end))
    print(f"\n{np.sum(np.less(errors, 30))} of {len(errors)} within 30 degrees")
    assert np.mean(np.less(errors, 30)) > 0.95


def test_a_rug_s_edge_is_no_wall_and_a_10_cm_obstacle_is():
    rug, step = block(1, "rug", 2.6, 1, 2, 1.5, 0.04), block(2, "box", 2.5, -1.2, 1.2, 1, 0.1)
    world, floor, noisy = World(Scene("s", (rug, step)), faults="field"), FloorMap(), 0
    for x in np.arange(-1, 1.2, 0.1):
        scan, terrain = scan_at(world, x, 0, 0, 10 + 5 * x)
        floor.update(OdomPose.planar(x, 0, 0), scan, terrain)
        noisy += (terrain.points[rug.box.distance_xy(terrain.points) < 0.1, 3] >= 0.05).sum()
    cells = floor.grid.centers(np.argwhere(floor.occupied))
    assert noisy > 0
    assert (step.box.distance_xy(cells) < 0.1).all()
    assert is_blocked(floor, np.linspace((1, -1.2), (2.2, -1.2), 7))


def test_a_table_top_that_passes_for_ground_is_an_obstacle():
    floor = survey(two_rooms(block(1, "bed", -1.8, -1.5, 2, 2, 0.3)), [(0.5, 0)])
    assert floor.occupied[floor.grid.window((-2.2, -1.9), (-1.4, -1.1))].sum() > 8


@pytest.mark.parametrize("far", [300, 3000, 1e12, math.nan])
def test_one_wild_pose_changes_nothing(floor, far):
    copy = FloorMap.from_arrays(floor.to_arrays())
    assert not copy.update(
        OdomPose.planar(0, 0, 0).model_copy(update={"position": _at(far)}), None, None
    )
    assert copy.grid == floor.grid and (copy.open == floor.open).all()


def _at(far):
    return OdomPose.planar(0, 0, 0).position.model_copy(update={"x": far, "y": far})


def test_poses_that_stay_far_off_start_a_new_map_in_little_memory(floor):
    copy = FloorMap.from_arrays(floor.to_arrays())
    tracemalloc.start()
    believed = [copy.update(OdomPose.planar(3000, 3000 + i / 4, 0), None, None) for i in range(5)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert believed == [False, False, False, True, True]
    assert copy.open[copy.grid.index((3000, 3001))] and peak < 5e6


def test_furniture_that_the_lidar_misses_is_driven_round(floor):
    glass = block(1, "table", -1.3, 0, 0.6, 1.2, 0.45).box
    planner = Planner(floor, (0, 0), furniture=[glass])
    path = planner.path_to((-2.4, 0.0))
    status, track = drive(
        World(two_rooms()), Leg(1, path, slack=0.6, hazards=planner.hazards_along(path))
    )
    assert status == "arrived"
    assert glass.distance_xy(track).min() > 0.25
    assert is_blocked(floor, np.linspace((0, 0), (-2.4, 0), 13), [glass])


def test_floor_seen_inside_a_box_that_is_too_large_stays_free():
    chest = block(1, "box", 4.5, -1.5, 0.6, 0.6, 0.6)
    floor = survey(two_rooms(chest), [(3, 0), (6, 0), (4.5, 1)])
    blocked = floor.blocked([block(1, "box", 4.5, -1.2, 0.6, 1.2, 0.6).box])
    assert not blocked[floor.grid.index((4.5, -0.75))]


def test_the_robot_ends_nearer_than_the_converter_would_allow(floor):
    picture = block(1, "picture", -0.5, -2.94, 0.6, 0.02, 0.5, 1.2)
    world = World(two_rooms())
    status, track = drive(world, Leg(1, path_near(Planner(floor, (0, 0)), picture)))
    assert (status, world.collisions) == ("arrived", 0)
    assert picture.box.distance_xy(track[-1]) < 0.7


def test_a_side_where_the_robot_stalled_is_not_tried_again(floor):
    stool = block(1, "stool", 4.5, 0, 0.4, 0.4, 0.5)
    first = path_near(Planner(floor, (3, 2), furniture=[stool.box]), stool)[-1]
    second = path_near(Planner(floor, (3, 2), (), [tuple(first)], [stool.box]), stool)[-1]
    assert math.dist(first, second) > 0.7 and stool.box.distance_xy(second) < 0.6


def test_a_door_that_the_robot_has_got_through_is_no_longer_dear(floor):
    def cost(track):
        planner = Planner(floor, (0, 2), stall_points=[(2, 2)], track=track)
        return planner.cost[planner.grid.index((4, 2))]

    assert cost([(x, 2) for x in np.arange(4, 0, -0.3)]) < 10 < cost([])


def test_a_plinth_runs_on_along_its_face():
    face = [(x, 1.0, 0.4, 0.4) for x in np.arange(-0.5, 0.5, 0.01)]
    ground = [(x, 0.0, 0.0, 0.0) for x in np.arange(-0.5, 0.5, 0.02)]
    terrain = TerrainMap(points=np.array([*face, *ground, (0.0, 0.87, 0.06, 0.06)]))
    solid, _ = obstacles_around(terrain, 0j, np.empty(0, complex))
    assert np.abs(solid - (0.2 + 0.87j)).min() < 0.05 < np.abs(solid - (0.45 + 0.87j)).min()


def test_a_robot_that_faces_a_corner_does_not_bet_on_a_gap_being_too_narrow_for_the_planner():
    walls = [(x, y, 0.5, 0.5) for x in np.arange(0.45, 4, 0.05) for y in (-0.28, 0.28)]
    walls += [(0.45, y, 0.5, 0.5) for y in np.arange(-4, 4, 0.05) if abs(y) > 0.28]
    terrain, ahead = TerrainMap(points=np.array(walls)), np.linspace(0, 1, 6) + 0j
    assert not LocalPlanner(terrain.points).sets_off(0j, 0.0, 6 + 0j, room=0.0)

    def first_goal(solid):
        steering = Steering(terrain, Motion(0j, 0.0), ahead, np.array([solid]), [])
        return steering.best(0.0, lambda _: 0.0, 1e3, near=False).goal

    assert cmath.phase(first_goal(0.3 + 0.4j)) == 0
    assert abs(cmath.phase(first_goal(0.3 + 0.2j))) > 0.3


def test_after_a_stall_before_a_door_the_robot_backs_off_and_lines_up(floor):
    planner = Planner(floor, (1.2, 1.4), stall_points=[(1.6, 1.8)])
    path = lined_up(planner, planner.path_to((6, 2)))
    assert path[:, 0].min() < 0.5 and math.dist(path[-1], (6, 2)) < 0.3
    assert planner.room_at(path).min() > 0.35


def test_a_time_out_near_the_end_is_a_stall(floor):
    world = World(two_rooms())
    status, track = drive(world, Leg(1, np.linspace((0, 0), (1.85, 0), 10)))
    assert (status, world.collisions) == ("stalled", 0)
    assert track[-1, 0] > 0.9


def test_a_passage_is_crossed_through_its_middle(floor):
    sides = [
        block(1, "sofa", 4.5, -2.2, 1, 1.4, 0.8).box,
        block(2, "stool", 4.5, 1, 0.4, 0.4, 0.5).box,
    ]
    path = path_through(Planner(floor, (3, 2), furniture=sides), Gap(sides[0].xy, sides[1].xy))
    assert path[np.abs(path[:, 0] - 4.5).argmin(), 1] == pytest.approx(-0.35, abs=0.25)


def test_a_keep_out_gets_a_wider_berth_where_that_is_cheap(floor):
    zone = KeepOut(block(1, "plant", 4.5, -1, 0.3, 0.3, 1).box)
    path = Planner(floor, (2.8, 1), [zone]).path_to((6.3, 0.8))
    assert zone.place.distance_xy(path).min() > zone.radius + 0.5


@pytest.mark.parametrize("door", [0.7, pytest.param(0.8, marks=pytest.mark.slow)])
def test_a_narrow_door_is_passed(door):
    scene = two_rooms(door=door)
    world = World(scene, faults="field")
    world.step(12)
    status, _ = drive(world, Leg(1, Planner(survey(scene), (0, 0)).path_to((4.5, -1)), slack=0.6))
    assert (status, world.collisions) == ("arrived", 0)
