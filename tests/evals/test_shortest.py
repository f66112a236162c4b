import math

import pytest

from xiao_hei_vln.evals.drive.shortest import TrueFloor
from xiao_hei_vln.scenes.load import parse_object_list
from xiao_hei_vln.scenes.scene import Scene

# Hung too high to be in the way, so that the distances are plain geometry.
MARKS = [
    f'{i} {x} {y} 2 0.01 0.01 0.01 0 "sign"'
    for i, (x, y) in enumerate([(10, 0), (5, 0), (5, 3), (5, 5), (5, -3), (-4, 0)])
]
GOAL = {"stop": [0]}


def floor(*steps, avoid=(), walls=()):
    scene = Scene("s", parse_object_list([*MARKS, *walls], "s"))
    return TrueFloor({"steps": list(steps), "avoid": list(avoid)}, scene)


def shortest(*steps, **more):
    return floor(*steps, **more).shortest_route()


def about(metres):
    return pytest.approx(metres, rel=0.03, abs=0.15)


def test_it_ends_where_the_step_is_first_met():
    assert shortest(GOAL) == about(8.5)


def test_it_goes_round_a_wall():
    wall = '9 5 0 1.2 0.1 8 2.4 0 "wall"'
    assert shortest(GOAL, walls=[wall]) == about(2 * math.hypot(5, 4.2) - 1.5)


def test_it_keeps_the_order_of_the_steps():
    assert shortest({"near": [5]}, GOAL) == about(2.5 + 11)
    assert shortest({"near": [0]}, {"stop": [5]}) == about(8.5 + 11)


def test_it_goes_through_a_passage():
    assert shortest({"between": [[2], [3]]}, GOAL) == about(2 * math.hypot(5, 3) - 1.5)


def test_it_stays_out_of_keep_outs():
    assert shortest(GOAL, avoid=[{"between": [[3], [4]]}]) == about(2 * math.hypot(5, 3) - 1.5)
    assert 8.65 < shortest(GOAL, avoid=[{"near": [1]}]) < 9.1


def test_there_is_none_out_of_a_closed_room():
    sides = ["2 0 1.2 0.1 4.2", "-2 0 1.2 0.1 4.2", "0 2 1.2 4.2 0.1", "0 -2 1.2 4.2 0.1"]
    assert shortest(GOAL, walls=[f'{9 + i} {s} 2.4 0 "wall"' for i, s in enumerate(sides)]) is None


def test_a_route_that_goes_as_near_as_the_track_is_longer():
    track = [(0, 0), (-3.5, 0), (9.4, 0)]
    assert floor({"near": [5]}, GOAL).route_as_near(track) == about(3.5 + 12.9)
    assert floor(GOAL).route_as_near([(0, 0), (1, 0)]) == shortest(GOAL)


def test_the_least_stop_is_on_the_object_s_side_of_its_wall():
    things = [
        '7 3.6 0 0.4 0.8 6 0.8 0 "box"',
        '8 3.98 0 1.5 0.04 0.5 0.5 0 "picture"',
        '9 4.05 0 1.2 0.1 6 2.4 0 "wall"',
    ]
    over_a_box = floor({"stop": [8]}, walls=things)
    assert over_a_box.least_stop() == pytest.approx(0.76 + 0.39, abs=0.02)
    assert over_a_box.nearest_goal() == pytest.approx(0.76 + 0.75, abs=0.02)
    assert floor({"near": [8]}, walls=things).least_stop() is None
