import math

import numpy as np
import pytest

from tests.navigation.rooms import all_round, block, drive, survey, two_rooms
from xiao_hei_vln.exploration.stakes import Region, Stakes
from xiao_hei_vln.exploration.viewpoints import Price, best_views
from xiao_hei_vln.geometry import wrap_angle
from xiao_hei_vln.messages import LidarScan, OdomPose, TerrainMap
from xiao_hei_vln.navigation.approach import path_near, path_through
from xiao_hei_vln.navigation.converter import Converter
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.planner import FORBIDDEN, Planner, is_blocked
from xiao_hei_vln.navigation.zones import Gap, KeepOut
from xiao_hei_vln.sim.sensing import scan_at
from xiao_hei_vln.sim.world import World

NOWHERE = np.empty((0, 2))
CHEST = block(1, "box", 4.5, -1.5, 0.6, 0.6, 0.6)


@pytest.fixture(scope="module")
def floor():
    return survey(two_rooms(CHEST))


def occupied(floor, x, y):
    return floor.occupied[floor.grid.window((x - 0.1, y - 0.1), (x + 0.1, y + 0.1))].any()


def test_the_floor_map_remembers_what_terrain_forgets(floor):
    assert occupied(floor, -3, 0)
    assert occupied(floor, 4.5, -1.2)
    assert not occupied(floor, 2, 2)


def test_the_floor_height_is_measured_not_assumed():
    scan, terrain = scan_at(two_rooms(), 0, 0, 0, 0.0)
    lower = np.array([0, 0, 0.75, 0], np.float32)
    floor = FloorMap()
    floor.update(
        OdomPose.planar(0, 0, 0, z=0),
        LidarScan(points=scan.points - lower),
        TerrainMap(points=terrain.points - lower),
    )
    assert floor.floor_z == pytest.approx(-0.75, abs=0.03)
    assert floor.height.max() > 1.2


def test_an_obstacle_that_has_gone_fades():
    floor, here = FloorMap(), OdomPose.planar(0, 0, 0)
    ground = [[x, y, 0, 0] for x in np.arange(0.05, 2, 0.1) for y in (0.05, 0.15)]
    floor.update(here, None, TerrainMap(points=[*ground, [1.05, 0.05, 1, 1]]))
    assert occupied(floor, 1.05, 0.05)
    for _ in range(4):
        floor.update(here, None, TerrainMap(points=ground))
    assert not occupied(floor, 1.05, 0.05)


def test_the_map_grows_without_moving_what_it_holds():
    floor = survey(two_rooms(), [(0, 0)])
    floor.update(OdomPose.planar(-60, -45, 0), LidarScan(points=[]), TerrainMap(points=[]))
    assert occupied(floor, 2, 0)
    assert not occupied(floor, 1, 0)


def test_a_goal_that_the_converter_model_finds_legal_is_driven_to():
    world = World(two_rooms())
    legal = Converter(world.snapshot(0).terrain_local, (0, 0)).legal
    goal = legal[np.hypot(*(legal - (1.9, 0.0)).T).argmin()]
    world.command(*goal)
    world.step(6)
    assert goal[0] < 1.3
    assert math.dist(goal, world.pose[:2]) < 0.3


@pytest.mark.parametrize("door", [0.9, 1.4])
def test_the_robot_finds_the_doorway_and_stops_at_the_end(door):
    scene = two_rooms(door=door)
    world, path = World(scene), Planner(survey(scene), (0, 0)).path_to((4.5, -1))
    status, track = drive(world, Leg(1, path, heading=math.pi / 2))
    assert (status, world.collisions, world.at_rest) == ("arrived", 0, True)
    assert math.dist(track[-1], (4.5, -1)) < 0.6
    assert abs(wrap_angle(world.pose[2] - math.pi / 2)) < 0.8


def test_a_path_into_a_wall_ends_as_a_stall():
    world = World(two_rooms())
    status, _ = drive(world, Leg(1, np.linspace((0, -1e-3), (5, -1), 26)))
    assert (status, world.collisions) == ("stalled", 0)


def test_a_path_is_blocked_by_what_is_seen_later(floor):
    assert is_blocked(floor, np.linspace((3, -1.5), (6, -1.5), 16))
    assert not is_blocked(floor, np.linspace((3, 0), (6, 0), 16))


def test_a_keep_out_is_driven_round(floor):
    start, goal, zone = (3.0, 2.0), (6.2, -2.2), KeepOut(Gap((4.5, -1.5), (4.5, 1.0)))
    path = Planner(floor, start, [zone]).path_to(goal)
    assert zone.place.first_crossing(Planner(floor, start).path_to(goal)) is not None
    assert zone.place.distance_xy(path).min() > zone.radius


def test_what_lies_beyond_a_keep_out_is_not_explored(floor):
    planner = Planner(floor, (0, 0), [KeepOut(Gap((2, 1.4), (2, 2.6)))])
    assert planner.cost[planner.grid.index((4.5, 0))] >= FORBIDDEN
    views = best_views(
        planner, Stakes([Region(1, 3)]), Price(0.001), {}, all_round(np.zeros((1, 2))), NOWHERE
    )
    assert views and all(view.xy[0] < 2 for view in views)


def test_an_object_is_approached_from_its_own_room(floor):
    picture = block(2, "picture", 2.07, 0, 0.02, 0.6, 0.5, 1.2, seen_from=((4.5, 0.0),))
    end = path_near(Planner(floor, (0, 0)), picture, 0.6)[-1]
    assert 2.4 < end[0] < 3.2


def test_a_passage_is_driven_right_through(floor):
    gap = Gap((4.5, -1.5), (4.5, 1.0))
    assert gap.first_crossing(path_through(Planner(floor, (3, 0)), gap)) is not None


def test_passing_the_end_of_a_gap_or_touching_it_is_no_crossing():
    gap = Gap((0, -1), (0, 1))
    assert gap.first_crossing(np.linspace((-1, 1.5), (1, 1.5), 20)) is None
    assert gap.first_crossing(np.linspace((-1, 0), (0.1, 0), 20)) is None


def test_stalls_on_a_roomy_way_do_not_send_the_robot_through_a_gap_between_furniture():
    sofas = (
        block(1, "sofa", -1.2, 0.2, 0.8, 2.2, 0.8),
        block(2, "cabinet", -1.2, -2.25, 0.8, 1.4, 0.8),
    )
    floor = survey(two_rooms(*sofas), [(0.5, -1.2), (0.5, 2), (-2.3, 2), (-2.3, -1.2)])
    stalls = [(-1.2, y) for y in (1.7, 2.1, 2.5)] * 4
    path = Planner(floor, (0.5, -1.2), stall_points=stalls).path_to((-2.3, -1.2))
    assert path[:, 1].max() > 1.3
